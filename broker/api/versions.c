#include "broker/api/api.h"
#include "common/kafka/kafka.h"

void mr_api_versions(struct mr_request *req, MR_UNUSED const Mr__ApiVersionsRequest *in,
                     Mr__ApiVersionsResponse *out)
{
    if (req->head.kafka_version > mr_kafka_api(req->head.api)->max_version)
        out->error = MR_ERR_UNSUPPORTED_VERSION;
    size_t count = 0;
    while (mr_api_served[count])
        count++;
    MR_REPEAT(&req->arena, out, apis, api_version, count);
    for (size_t i = 0; i < count; i++) {
        const struct mr_kafka_api *api = mr_kafka_api(mr_api_served[i]);
        out->apis[i]->key = (int32_t)api->api - MR_API_FIRST;
        /* librdkafka compresses only if Produce version 0 is listed. Kafka lists it and refuses it.
         */
        out->apis[i]->min_version = api->api == MR_API_OF(PRODUCE) ? 0 : api->min_version;
        out->apis[i]->max_version = api->max_version;
    }
    MR_REPEAT(&req->arena, out, supported_features, feature, 1);
    MR_REPEAT(&req->arena, out, finalized_features, feature, 1);
    Mr__Feature *supported = out->supported_features[0], *finalized = out->finalized_features[0];
    supported->name = finalized->name = "transaction.version";
    supported->max_level = finalized->min_level = finalized->max_level = 2;
    /* Before version 4, a client takes a level of 0 for an error. */
    supported->min_level = req->is_kafka && req->head.kafka_version < 4;
    out->features_epoch = 0;
    mr_request_reply(req);
}
