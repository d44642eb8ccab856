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
    mr_request_reply(req);
}
