/* The requests that a transaction's coordinator serves. */
#include "broker/txn/run.h"
#include "common/base/clock.h"

enum { FIRST_END_TXN_THAT_RENEWS = 5, MAX_DESCRIBED_BYTES = 64 << 20 };

/* Kafka's, by phase. It has two more, which a filter may name. */
static const char *const state_names[] = {"Empty",        "Ongoing",          "PrepareCommit",
                                          "PrepareAbort", "CompleteCommit",   "CompleteAbort",
                                          "Dead",         "PrepareEpochFence"};

/* A client that is told to try again backs off for far longer than the markers take. */
static int conclude(struct mr_job *job, struct mr_txn_table *table, struct mr_txn_entry *entry,
                    int rc)
{
    mr_txn_table_store(table, entry);
    if (rc != MR_ERR_CONCURRENT_TRANSACTIONS)
        return rc;
    mr_txn_run_park(entry->run, job);
    return MR_JOB_PARKED;
}

/* NULL, with the cause, if there is none. */
static struct mr_txn_entry *find(struct mr_job *job, const struct mr_txn_table *table,
                                 struct mr_txn_producer who)
{
    struct mr_txn_entry *entry = mr_txn_table_find(table, job->key);
    const struct mr_txn unused = mr_txn_unused();
    if (!*job->key)
        mr_err_format(&job->err, MR_ERR_INVALID_REQUEST, "the transactional id is empty");
    else if (!entry)
        mr_txn_check(&unused, who, &job->err);
    return entry;
}

int mr_txn_job_init_producer_id(struct mr_job *job, void *data)
{
    struct mr_txn_table *table = data;
    const Mr__InitProducerIdRequest *in = job->in;
    Mr__InitProducerIdResponse *out = job->out;
    int64_t max_ms = table->txns->config.max_timeout_ms;
    if (in->transaction_timeout_ms <= 0 || in->transaction_timeout_ms > max_ms)
        return mr_err_set(&job->err, MR_ERR_INVALID_TRANSACTION_TIMEOUT,
                          "transaction.timeout.ms is %d; make it 1 to %" PRId64
                          ", or raise the broker's transaction.max.timeout.ms",
                          in->transaction_timeout_ms, max_ms);
    struct mr_txn_entry *entry = mr_txn_table_find(table, job->key);
    const struct mr_txn unused = mr_txn_unused();
    struct mr_txn_moment now;
    if (mr_txn_table_moment(table, entry ? &entry->txn : &unused, &now, &job->err) != MR_OK)
        return job->err.code;
    if (!entry)
        entry = mr_txn_table_add(table, job->key);
    int rc = mr_txn_init(&entry->txn, (struct mr_txn_producer){in->producer_id, in->producer_epoch},
                         in->transaction_timeout_ms, now, &job->err);
    out->producer_id = entry->txn.producer.id;
    out->producer_epoch = entry->txn.producer.epoch;
    return conclude(job, table, entry, rc);
}

int mr_txn_job_end_txn(struct mr_job *job, void *data)
{
    const Mr__EndTxnRequest *in = job->in;
    Mr__EndTxnResponse *out = job->out;
    struct mr_txn_producer who = {in->producer_id, in->producer_epoch};
    struct mr_txn_entry *entry = find(job, data, who);
    struct mr_txn_moment now;
    if (!entry || mr_txn_table_moment(data, &entry->txn, &now, &job->err) != MR_OK)
        return job->err.code;
    int rc = mr_txn_end(&entry->txn, who, in->commit, job->version >= FIRST_END_TXN_THAT_RENEWS,
                        now, &job->err);
    out->producer_id = entry->txn.producer.id;
    out->producer_epoch = entry->txn.producer.epoch;
    return conclude(job, data, entry, rc);
}

/* Either all are added or none. */
static bool all_exist(const struct mr_image *image, const Mr__JoinTxnRequest *in, int32_t *errors)
{
    bool all = true;
    for (size_t i = 0; i < in->n_places; i++) {
        ptrdiff_t at = mr_image_find_topic(image, in->places[i]->topic);
        bool exists = at >= 0 && in->places[i]->index >= 0 &&
                      in->places[i]->index < image->topics[at]->partition_count;
        errors[i] = exists ? MR_ERR_OPERATION_NOT_ATTEMPTED : MR_ERR_UNKNOWN_TOPIC_OR_PARTITION;
        all &= exists;
    }
    return all;
}

int mr_txn_job_join_txn(struct mr_job *job, void *data)
{
    struct mr_txn_table *table = data;
    const Mr__JoinTxnRequest *in = job->in;
    Mr__TxnPlaceResults *out = job->out;
    out->n_errors = in->n_places;
    out->errors = MR_ARENA_NEW(job->arena, int32_t, in->n_places);
    if (in->adds && !all_exist(table->txns->view->image, in, out->errors))
        return MR_OK;
    struct mr_txn_producer who = {in->producer_id, in->producer_epoch};
    struct mr_txn_entry *entry = find(job, table, who);
    if (!entry)
        return job->err.code;
    struct mr_txn *txn = &entry->txn;
    int rc = in->adds ? mr_txn_add(txn, who, in->places, in->n_places,
                                   (struct mr_txn_moment){mr_wall_ms(), -1}, &job->err)
                      : mr_txn_check(txn, who, &job->err);
    out->number = txn->number;
    for (size_t i = 0; i < in->n_places; i++)
        out->errors[i] = txn->phase == MR_TXN_ONGOING &&
                                 mr_txn_find(txn, in->places[i]->topic, in->places[i]->index)
                             ? MR_OK
                             : MR_ERR_TRANSACTION_ABORTABLE;
    return conclude(job, table, entry, rc);
}

int mr_txn_job_describe(struct mr_job *job, void *data)
{
    const struct mr_txn_entry *entry = mr_txn_table_find(data, job->key);
    Mr__TransactionState *out = job->out;
    if (!*job->key)
        return mr_err_set(&job->err, MR_ERR_INVALID_REQUEST, "the transactional id is empty");
    if (!entry)
        return mr_err_set(&job->err, MR_ERR_TRANSACTIONAL_ID_NOT_FOUND,
                          "no producer has used this transactional id, or it has expired");
    if (job->arena->used_bytes > MAX_DESCRIBED_BYTES)
        return mr_err_set(&job->err, MR_ERR_INVALID_REQUEST, "ask about fewer ids at once");
    out->state = (char *)state_names[entry->txn.phase];
    out->timeout_ms = entry->txn.timeout_ms;
    out->start_time_ms = entry->txn.start_time_ms;
    out->producer_id = entry->txn.producer.id;
    out->producer_epoch = entry->txn.producer.epoch;
    out->n_topics = mr_txn_topics(&entry->txn, job->arena, &out->topics);
    return MR_OK;
}

static unsigned phase_bit(const char *name)
{
    for (size_t i = 0; i < MR_COUNT(state_names); i++)
        if (strcmp(name, state_names[i]) == 0)
            return 1u << i;
    return 0;
}

bool mr_txn_is_state_name(const char *name)
{
    return phase_bit(name);
}

int mr_compare_ids(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int mr_txn_job_list_transactions(struct mr_job *job, void *data)
{
    const struct mr_txn_table *table = data;
    const Mr__ListTransactionsRequest *in = job->in;
    Mr__ListTransactionsResponse *out = job->out;
    unsigned phases = in->n_states ? 0 : ~0u;
    for (size_t i = 0; i < in->n_states; i++)
        phases |= phase_bit(in->states[i]);
    int64_t now_ms = mr_wall_ms();
    for (const struct mr_txn_entry *entry = table->entries; entry; entry = entry->hh.next) {
        const struct mr_txn *txn = &entry->txn;
        if (!(phases >> txn->phase & 1) ||
            (in->longer_than_ms >= 0 && now_ms - txn->start_time_ms <= in->longer_than_ms) ||
            (in->n_producer_ids && !bsearch(&txn->producer.id, in->producer_ids, in->n_producer_ids,
                                            sizeof(int64_t), mr_compare_ids)))
            continue;
        Mr__TransactionState *listed = MR_MESSAGE(job->arena, transaction_state);
        listed->transactional_id = mr_arena_strdup(job->arena, entry->id);
        listed->producer_id = txn->producer.id;
        listed->state = (char *)state_names[txn->phase];
        MR_PUSH(out->transactions, out->n_transactions, listed);
    }
    return MR_OK;
}
