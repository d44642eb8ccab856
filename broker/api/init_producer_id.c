#include "broker/api/api.h"

/* An id is this process's broker epoch, which no other process ever has, and a count. So ids are
 * unique with nothing stored, and are given out even while the controller is down. Metadata that is
 * restored from a backup does repeat an epoch, so the count starts at random. */
void mr_api_init_producer_id(struct mr_request *req, const Mr__InitProducerIdRequest *in,
                             Mr__InitProducerIdResponse *out)
{
    enum { COUNT_BITS = 32 };
    struct mr_worker *worker = mr_worker_of(req);
    const struct mr_broker_info *self =
        mr_image_broker(mr_worker_view(worker)->image, (int32_t)mr_config_of(req)->id);
    uint64_t count = worker->services->next_producer_number++;
    if (in->transactional_id) {
        out->error = MR_ERR_INVALID_REQUEST;
        out->error_message = "this version has no transactions; do not set transactional.id";
    } else if (!self || count >> COUNT_BITS) {
        out->error = MR_ERR_COORDINATOR_NOT_AVAILABLE;
        out->error_message = "this broker can give out no more producer ids until it restarts";
    } else {
        out->producer_id = self->epoch << COUNT_BITS | (int64_t)count;
        out->producer_epoch = 0;
    }
    mr_request_reply(req);
}
