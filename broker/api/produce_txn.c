/* Holds a transaction's first write to a partition until the coordinator has admitted it. Later
 * writes with the same transactional id wait behind it, to keep their order. */
#include "broker/api/produce.h"
#include "broker/api/txn_calls.h"
#include "broker/txn/gate.h"
#include "common/metadata/internal.h"

enum { FIRST_VERSION_WITH_ABORTABLE = 11, FIRST_VERSION_THAT_ADDS = 12 };

struct held {
    struct mr_request *req;
    size_t partition_count, bytes;
    struct mr_txn_call call;
    size_t *positions; /* Of the call's places, among the request's partitions. */
    STAILQ_ENTRY(held) link;
};

struct mr_held_produces {
    STAILQ_HEAD(, held) queue;
    UT_hash_handle hh;
    char transactional_id[];
};

static const uint8_t *transactional_batch(const Mr__ProducePartition *in)
{
    struct mr_slice slice = mr_records_slice(in->records);
    return slice.len >= MR_BATCH_HEADER_BYTES && mr_batch_magic(slice.data) == MR_BATCH_MAGIC &&
                   mr_batch_has(slice.data, MR_BATCH_TRANSACTIONAL) &&
                   mr_batch_producer_id(slice.data) >= 0
               ? slice.data
               : NULL;
}

/* A request speaks for one producer. A batch of another is not admitted, and the log refuses it. */
static void add_place(struct held *held, char *topic, const Mr__ProducePartition *in,
                      struct mr_partition *partition, size_t position)
{
    struct mr_request *req = held->req;
    const uint8_t *batch = transactional_batch(in);
    bool adds = mr_api_is_since(req, FIRST_VERSION_THAT_ADDS);
    if (!batch ||
        !mr_gate_is_shut(partition, mr_batch_producer_id(batch), mr_batch_producer_epoch(batch),
                         adds ? 0 : mr_batch_base_sequence(batch)))
        return;
    if (!held->call.in) {
        held->call.in = mr_api_new_join(req, ((Mr__ProduceRequest *)req->in)->transactional_id,
                                        mr_batch_producer_id(batch), mr_batch_producer_epoch(batch),
                                        held->partition_count);
        held->positions = MR_ARENA_NEW(&req->arena, size_t, held->partition_count);
    }
    Mr__JoinTxnRequest *join = held->call.in;
    join->adds = adds;
    if (join->producer_id != mr_batch_producer_id(batch) ||
        join->producer_epoch != mr_batch_producer_epoch(batch))
        return;
    held->positions[join->n_places] = position;
    join->places[join->n_places++] = mr_api_new_place(req, topic, in->index);
}

static bool needs_admission(struct held *held)
{
    const Mr__ProduceRequest *in = held->req->in;
    const struct mr_view *view = mr_worker_view(mr_worker_of(held->req));
    struct mr_err err;
    for (size_t t = 0, position = 0; t < in->n_topics; t++) {
        const Mr__ProduceTopic *asked = in->topics[t];
        const struct mr_topic *topic =
            mr_topic_is_internal(asked->name) ? NULL : mr_view_topic(view, asked->name, NULL, &err);
        for (size_t p = 0; p < asked->n_partitions; p++, position++) {
            struct mr_partition *partition =
                topic ? mr_topic_partition(topic, asked->partitions[p]->index, &err) : NULL;
            if (partition)
                add_place(held, asked->name, asked->partitions[p], partition, position);
        }
    }
    return held->call.in;
}

static const struct mr_err **list_refusals(const struct held *held)
{
    struct mr_request *req = held->req;
    const Mr__JoinTxnRequest *join = held->call.in;
    const struct mr_err **refusals =
        MR_ARENA_NEW(&req->arena, const struct mr_err *, held->partition_count);
    const struct mr_err *last = NULL;
    for (size_t i = 0; i < join->n_places; i++) {
        struct mr_err err;
        if (mr_api_refusal(req, &held->call.out, i, FIRST_VERSION_WITH_ABORTABLE,
                           MR_ERR_NOT_ENOUGH_REPLICAS, &err) == MR_OK)
            continue;
        if (!last || last->code != err.code)
            last = mr_arena_copy(&req->arena, &err, sizeof err);
        refusals[held->positions[i]] = last;
    }
    return refusals;
}

static void on_admitted(struct mr_request *req)
{
    struct mr_worker *worker = mr_worker_of(req);
    struct mr_held_produces *line = req->state;
    for (struct held *held; (held = STAILQ_FIRST(&line->queue));) {
        if (held->req->session && !held->call.in && needs_admission(held)) {
            mr_api_call_txns(held->req, mr_txns_admit, &held->call, 1, on_admitted);
            return;
        }
        STAILQ_REMOVE_HEAD(&line->queue, link);
        worker->held_bytes -= held->bytes;
        if (!held->req->session) /* Its client sends it again, and the broker may be stopping. */
            mr_request_finish_silently(held->req);
        else
            mr_produce_store(held->req, held->call.in ? list_refusals(held) : NULL);
    }
    HASH_DELETE(hh, worker->held, line);
    free(line);
}

/* The frame that the records are in is gone once the handler returns. */
static size_t keep_records(struct mr_request *req)
{
    const Mr__ProduceRequest *in = req->in;
    for (size_t t = 0; t < in->n_topics; t++) {
        for (size_t p = 0; p < in->topics[t]->n_partitions; p++) {
            Mr__ProducePartition *partition = in->topics[t]->partitions[p];
            struct mr_slice slice = mr_records_slice(partition->records);
            if (!slice.len)
                continue;
            slice = (struct mr_slice){mr_arena_copy(&req->arena, slice.data, slice.len),
                                      .len = slice.len};
            partition->records = mr_records_new(&req->arena, slice);
        }
    }
    return req->arena.used_bytes;
}

static void refuse_for_now(const struct held *held)
{
    static const struct mr_err full = {
        MR_ERR_NOT_ENOUGH_REPLICAS,
        "too many writes are waiting for their transactions' coordinators; try again"};
    const struct mr_err **refusals =
        MR_ARENA_NEW(&held->req->arena, const struct mr_err *, held->partition_count);
    for (size_t i = 0; i < held->partition_count; i++)
        refusals[i] = &full;
    mr_produce_store(held->req, refusals);
}

void mr_produce_in_transaction(struct mr_request *req)
{
    const Mr__ProduceRequest *in = req->in;
    struct mr_worker *worker = mr_worker_of(req);
    struct held *held = MR_ARENA_NEW(&req->arena, struct held, 1);
    held->req = req;
    for (size_t t = 0; t < in->n_topics; t++)
        held->partition_count += in->topics[t]->n_partitions;
    struct mr_held_produces *line;
    HASH_FIND_STR(worker->held, in->transactional_id, line);
    if (!line && !needs_admission(held)) {
        mr_produce_store(req, NULL);
        return;
    }
    int64_t limit = mr_config_of(req)->max_queued_bytes;
    if (limit >= 0 && (int64_t)worker->held_bytes > limit) {
        if (line) /* The gate must see its sequence numbers, or a later batch could go first. */
            needs_admission(held);
        refuse_for_now(held);
        return;
    }
    worker->held_bytes += held->bytes = keep_records(req);
    if (!line) {
        line = mr_alloc(sizeof *line + strlen(in->transactional_id) + 1);
        STAILQ_INIT(&line->queue);
        memcpy(line->transactional_id, in->transactional_id, strlen(in->transactional_id) + 1);
        HASH_ADD_STR(worker->held, transactional_id, line);
        mr_api_call_txns(req, mr_txns_admit, &held->call, 1, on_admitted);
    }
    req->state = line;
    STAILQ_INSERT_TAIL(&line->queue, held, link);
}
