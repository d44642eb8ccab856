#include "broker/api/txn_calls.h"

enum { FIRST_VERSION_WITH_FENCED = 4 };

/* An id is this process's broker epoch, which no other process ever has, and a count. So ids are
 * unique with nothing stored, and are given out even while the controller is down. Metadata that is
 * restored from a backup does repeat an epoch, so the count starts at random. */
int mr_api_new_producer_id(void *worker, int64_t *id, struct mr_err *err)
{
    enum { COUNT_BITS = 32 };
    struct mr_services *services = ((struct mr_worker *)worker)->services;
    const struct mr_broker_info *self =
        mr_image_broker(mr_worker_view(worker)->image, (int32_t)services->config->id);
    uint64_t count = services->next_producer_number++;
    if (!self || count >> COUNT_BITS)
        return mr_err_set(err, MR_ERR_COORDINATOR_NOT_AVAILABLE,
                          "this broker can give out no more producer ids until it restarts");
    *id = self->epoch << COUNT_BITS | (int64_t)count;
    return MR_OK;
}

static void reply(struct mr_request *req)
{
    Mr__InitProducerIdResponse *out = req->out;
    out->error = mr_api_fenced_since(req, FIRST_VERSION_WITH_FENCED, out->error);
    if (out->error)
        out->producer_id = out->producer_epoch = -1;
    mr_request_reply(req);
}

static int check(const Mr__InitProducerIdRequest *in, struct mr_err *err)
{
    if (in->transactional_id && !*in->transactional_id)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "the transactional id is empty; give one, or leave it out");
    if ((in->producer_id == -1) != (in->producer_epoch == -1))
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "give both the producer's id and its epoch, or neither");
    return MR_OK;
}

void mr_api_init_producer_id(struct mr_request *req, Mr__InitProducerIdRequest *in,
                             Mr__InitProducerIdResponse *out)
{
    struct mr_err err;
    int rc = check(in, &err);
    if (rc == MR_OK && in->transactional_id) {
        mr_visit(req, mr_txns_of(req)->state,
                 MR_VISIT_JOB(in->transactional_id, mr_txn_job_init_producer_id, in, out), reply);
        return;
    }
    out->producer_epoch = 0;
    if (rc != MR_OK || mr_api_new_producer_id(mr_worker_of(req), &out->producer_id, &err) != MR_OK)
        MR_REPORT(req, out, &err);
    reply(req);
}
