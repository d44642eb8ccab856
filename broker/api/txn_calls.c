/* Takes requests to the coordinators' loop, and serves those that come from other brokers. */
#include "broker/api/txn_calls.h"

struct trip {
    struct mr_request *req;
    void (*start)(struct mr_txns *, struct mr_txn_call *);
    struct mr_txn_call *calls;
    size_t count, unfinished;
    void (*done)(struct mr_request *);
    struct mr_task task;
};

static void come_back(struct mr_task *task)
{
    struct trip *trip = MR_CONTAINER(task, struct trip, task);
    trip->done(trip->req);
}

static void count_down(struct trip *trip)
{
    if (--trip->unfinished)
        return;
    trip->task.run = come_back;
    mr_loop_post(trip->req->loop, &trip->task);
}

static void on_call_done(struct mr_txn_call *call)
{
    count_down(call->owner);
}

static void arrive(struct mr_task *task)
{
    struct trip *trip = MR_CONTAINER(task, struct trip, task);
    mr_coordinators_update(mr_coordinators_of(trip->req));
    for (struct mr_txn_call *call = trip->calls; call < trip->calls + trip->count; call++) {
        *call = (struct mr_txn_call){&trip->req->arena, call->in, MR__TXN_PLACE_RESULTS__INIT,
                                     on_call_done, trip};
        trip->start(mr_txns_of(trip->req), call);
    }
    count_down(trip);
}

void mr_api_call_txns(struct mr_request *req, void (*start)(struct mr_txns *, struct mr_txn_call *),
                      struct mr_txn_call *calls, size_t count, void (*done)(struct mr_request *))
{
    struct trip *trip = mr_arena_alloc(&req->arena, sizeof *trip);
    *trip = (struct trip){req, start, calls, count, count + 1, done, {.run = arrive}};
    mr_loop_post(mr_txns_of(req)->config.state.loop, &trip->task);
}

Mr__JoinTxnRequest *mr_api_new_join(struct mr_request *req, char *transactional_id,
                                    int64_t producer_id, int32_t producer_epoch, size_t max_places)
{
    Mr__JoinTxnRequest *join = MR_MESSAGE(&req->arena, join_txn_request);
    join->transactional_id = transactional_id;
    join->producer_id = producer_id;
    join->producer_epoch = producer_epoch;
    join->adds = true;
    join->places = MR_ARENA_NEW(&req->arena, Mr__TxnPlace *, max_places);
    return join;
}

Mr__TxnPlace *mr_api_new_place(struct mr_request *req, char *topic, int32_t index)
{
    Mr__TxnPlace *place = MR_MESSAGE(&req->arena, txn_place);
    place->topic = topic;
    place->index = index;
    return place;
}

size_t mr_api_list_places(struct mr_request *req, Mr__TxnTopic *const *topics, size_t topic_count,
                          Mr__TxnPlace ***places, Mr__TxnTopicResult ***results)
{
    size_t count = 0;
    for (size_t t = 0; t < topic_count; t++)
        count += topics[t]->n_partitions;
    Mr__TxnPlace **place = *places = MR_ARENA_NEW(&req->arena, Mr__TxnPlace *, count);
    *results = mr_messages_new(&req->arena, &mr__txn_topic_result__descriptor, topic_count);
    for (size_t t = 0; t < topic_count; t++) {
        Mr__TxnTopicResult *result = (*results)[t];
        result->name = topics[t]->name;
        MR_REPEAT(&req->arena, result, partitions, txn_partition_result, topics[t]->n_partitions);
        for (size_t p = 0; p < result->n_partitions; p++) {
            result->partitions[p]->index = topics[t]->partitions[p];
            *place++ = mr_api_new_place(req, result->name, topics[t]->partitions[p]);
        }
    }
    return count;
}

int mr_api_refusal(const struct mr_request *req, const Mr__TxnPlaceResults *results, size_t place,
                   int first_abortable_version, int code_to_retry, struct mr_err *err)
{
    int code = mr_txn_result(results, place);
    const char *cause = results->error_message ? results->error_message : mr_code_meaning(code);
    switch (code) {
    case MR_OK: return MR_OK;
    case MR_ERR_PRODUCER_FENCED: return mr_err_set(err, MR_ERR_INVALID_PRODUCER_EPOCH, "%s", cause);
    case MR_ERR_TRANSACTION_ABORTABLE:
        return mr_err_set(
            err, mr_api_is_since(req, first_abortable_version) ? code : MR_ERR_INVALID_TXN_STATE,
            "the partition is not part of an open transaction; add it before writing");
    case MR_ERR_CONCURRENT_TRANSACTIONS:
    case MR_ERR_NOT_COORDINATOR:
    case MR_ERR_COORDINATOR_NOT_AVAILABLE:
    case MR_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case MR_ERR_OPERATION_NOT_ATTEMPTED:
        return mr_err_set(err, code_to_retry, "cannot join the transaction yet: %s", cause);
    default: return mr_err_set(err, code, "%s", cause);
    }
}

void mr_api_join_txn(struct mr_request *req, Mr__JoinTxnRequest *in, Mr__TxnPlaceResults *out)
{
    if (mr_api_admit_broker(req, in->secret))
        mr_visit(req, mr_txns_of(req)->state,
                 MR_VISIT_JOB(in->transactional_id, mr_txn_job_join_txn, in, out), NULL);
}

static void reply_with_marks(struct mr_request *req)
{
    req->out = &((struct mr_txn_call *)req->state)->out;
    mr_request_reply(req);
}

void mr_api_mark_txn(struct mr_request *req, Mr__MarkTxnRequest *in,
                     MR_UNUSED Mr__TxnPlaceResults *out)
{
    if (!mr_api_admit_broker(req, in->secret))
        return;
    struct mr_txn_call *call = req->state = MR_ARENA_NEW(&req->arena, struct mr_txn_call, 1);
    call->in = in;
    mr_api_call_txns(req, mr_txns_mark, call, 1, reply_with_marks);
}
