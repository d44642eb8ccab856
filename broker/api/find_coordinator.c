#include "broker/api/api.h"

/* No broker coordinates groups or transactions, but librdkafka uses lz4 only if this request is
 * served. Naming this broker lets a client go on to learn that the others are not, and say so,
 * where an error would have it ask again for ever. */
void mr_api_find_coordinator(struct mr_request *req, const Mr__FindCoordinatorRequest *in,
                             Mr__FindCoordinatorResponse *out)
{
    const struct mr_broker_config *config = mr_config_of(req);
    MR_REPEAT(&req->arena, out, coordinators, coordinator, in->n_keys);
    for (size_t i = 0; i < in->n_keys; i++) {
        out->coordinators[i]->key = in->keys[i];
        out->coordinators[i]->broker_id = (int32_t)config->id;
        out->coordinators[i]->host = (char *)config->advertised.host;
        out->coordinators[i]->port = config->advertised.port;
    }
    mr_request_reply(req);
}
