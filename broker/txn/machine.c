#include "broker/txn/machine.h"

#include "common/proto/native.h"

static const struct mr_txn_producer nobody = {-1, -1};

struct mr_txn mr_txn_unused(void)
{
    return (struct mr_txn){nobody, nobody, nobody, .start_time_ms = -1};
}

void mr_txn_free(struct mr_txn *txn)
{
    while (txn->place_count)
        free(txn->places[--txn->place_count].topic);
    free(txn->places);
    txn->places = NULL;
}

/* The greatest epoch is kept for the marker that fences the one before. */
bool mr_txn_needs_id(const struct mr_txn *txn)
{
    return txn->producer.id < 0 || txn->producer.epoch >= INT16_MAX - 1;
}

bool mr_txn_is_ending(const struct mr_txn *txn)
{
    return txn->phase == MR_TXN_PREPARE_COMMIT || txn->phase == MR_TXN_PREPARE_ABORT;
}

static bool same(struct mr_txn_producer a, struct mr_txn_producer b)
{
    return a.id >= 0 && a.id == b.id && a.epoch == b.epoch;
}

static int compare_places(const void *left, const void *right)
{
    const struct mr_txn_place *a = left, *b = right;
    int order = strcmp(a->topic, b->topic);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

struct mr_txn_place *mr_txn_find(const struct mr_txn *txn, const char *topic, int32_t index)
{
    const struct mr_txn_place key = {(char *)topic, .index = index};
    return txn->place_count
               ? bsearch(&key, txn->places, txn->place_count, sizeof key, compare_places)
               : NULL;
}

static void renew(struct mr_txn *txn, enum mr_txn_cause cause, struct mr_txn_moment now)
{
    txn->last = txn->producer;
    txn->cause = (uint8_t)cause;
    txn->marker = (struct mr_txn_producer){txn->last.id, txn->last.epoch + 1};
    txn->producer = mr_txn_needs_id(txn) ? (struct mr_txn_producer){now.fresh_id, 0} : txn->marker;
    txn->has_changed = true;
}

static void prepare(struct mr_txn *txn, bool commits)
{
    txn->phase = commits ? MR_TXN_PREPARE_COMMIT : MR_TXN_PREPARE_ABORT;
    txn->has_changed = true;
    if (!txn->place_count)
        mr_txn_complete(txn);
}

void mr_txn_complete(struct mr_txn *txn)
{
    txn->phase =
        txn->phase == MR_TXN_PREPARE_COMMIT ? MR_TXN_COMPLETE_COMMIT : MR_TXN_COMPLETE_ABORT;
    txn->has_changed = true;
    mr_txn_free(txn);
}

void mr_txn_time_out(struct mr_txn *txn, struct mr_txn_moment now)
{
    renew(txn, MR_TXN_BY_TIMEOUT, now);
    prepare(txn, false);
}

static int must_wait(struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_CONCURRENT_TRANSACTIONS,
                      "the last transaction is not yet marked in all its partitions; try again");
}

static int timed_out(const struct mr_txn *txn, int code, struct mr_err *err)
{
    return mr_err_set(err, code,
                      "the transaction was aborted, as it outlasted its transaction.timeout.ms of "
                      "%d; abort it, and commit the next one sooner",
                      txn->timeout_ms);
}

static int fenced(struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_PRODUCER_FENCED,
                      "a newer producer has this transactional.id; give each producer its own");
}

int mr_txn_check(const struct mr_txn *txn, struct mr_txn_producer who, struct mr_err *err)
{
    if (same(who, txn->producer))
        return MR_OK;
    if (same(who, txn->last) && txn->cause == MR_TXN_BY_TIMEOUT)
        return timed_out(txn, MR_ERR_PRODUCER_FENCED, err);
    if (who.id >= 0 && (who.id == txn->producer.id || who.id == txn->last.id))
        return fenced(err);
    return mr_err_set(err, MR_ERR_INVALID_PRODUCER_ID_MAPPING,
                      "producer %" PRId64 " does not have this transactional.id, or it has "
                      "expired; start a new producer",
                      who.id);
}

int mr_txn_init(struct mr_txn *txn, struct mr_txn_producer had, int32_t timeout_ms,
                struct mr_txn_moment now, struct mr_err *err)
{
    bool was_last = same(had, txn->last) && txn->cause != MR_TXN_BY_RIVAL;
    if (had.id >= 0 && txn->producer.id >= 0 && !was_last && !same(had, txn->producer))
        return fenced(err);
    if (txn->phase == MR_TXN_ONGOING) {
        renew(txn, had.id >= 0 ? MR_TXN_BY_END : MR_TXN_BY_RIVAL, now);
        prepare(txn, false);
        return must_wait(err);
    }
    if (mr_txn_is_ending(txn))
        return must_wait(err);
    if (was_last && txn->cause == MR_TXN_BY_INIT)
        return MR_OK;
    renew(txn, had.id >= 0 ? MR_TXN_BY_INIT : MR_TXN_BY_RIVAL, now);
    if (had.id >= 0)
        txn->last = had;
    txn->phase = MR_TXN_EMPTY;
    txn->timeout_ms = timeout_ms;
    txn->start_time_ms = -1;
    return MR_OK;
}

static void sort_places(struct mr_txn *txn)
{
    size_t kept = 1;
    qsort(txn->places, txn->place_count, sizeof *txn->places, compare_places);
    for (size_t i = 1; i < txn->place_count; i++) {
        if (compare_places(&txn->places[kept - 1], &txn->places[i]))
            txn->places[kept++] = txn->places[i];
        else
            free(txn->places[i].topic);
    }
    txn->place_count = kept;
}

int mr_txn_add(struct mr_txn *txn, struct mr_txn_producer who, Mr__TxnPlace *const *places,
               size_t count, struct mr_txn_moment now, struct mr_err *err)
{
    if (mr_txn_check(txn, who, err) != MR_OK)
        return err->code;
    if (mr_txn_is_ending(txn))
        return must_wait(err);
    size_t total = txn->place_count;
    for (size_t i = 0; i < count; i++)
        if (!mr_txn_find(txn, places[i]->topic, places[i]->index))
            MR_PUSH(txn->places, total,
                    (struct mr_txn_place){mr_strdup(places[i]->topic), .index = places[i]->index});
    if (total == txn->place_count)
        return MR_OK;
    txn->place_count = total;
    sort_places(txn);
    txn->has_changed = true;
    if (txn->phase != MR_TXN_ONGOING) {
        txn->phase = MR_TXN_ONGOING;
        txn->cause = MR_TXN_BY_RIVAL; /* The producer has shown that it has the new epoch. */
        txn->number++;
        txn->start_time_ms = now.wall_ms;
    }
    return MR_OK;
}

static int end_again(const struct mr_txn *txn, bool commits, struct mr_err *err)
{
    bool has_committed =
        txn->phase == MR_TXN_PREPARE_COMMIT || txn->phase == MR_TXN_COMPLETE_COMMIT;
    if (txn->phase == MR_TXN_EMPTY)
        return mr_err_set(err, MR_ERR_INVALID_TXN_STATE, "no transaction is open");
    if (commits && txn->cause == MR_TXN_BY_TIMEOUT)
        return timed_out(txn, MR_ERR_INVALID_TXN_STATE, err);
    if (commits != has_committed)
        return mr_err_set(err, MR_ERR_INVALID_TXN_STATE, "the transaction has already been %s",
                          has_committed ? "committed" : "aborted");
    return MR_OK;
}

int mr_txn_end(struct mr_txn *txn, struct mr_txn_producer who, bool commits, bool renews,
               struct mr_txn_moment now, struct mr_err *err)
{
    if (renews && same(who, txn->last) &&
        (txn->cause == MR_TXN_BY_END || txn->cause == MR_TXN_BY_TIMEOUT))
        return end_again(txn, commits, err);
    if (mr_txn_check(txn, who, err) != MR_OK)
        return err->code;
    if (txn->phase != MR_TXN_ONGOING && !renews)
        return end_again(txn, commits, err);
    if (mr_txn_is_ending(txn))
        return must_wait(err);
    /* An abort needs no transaction: its producer cannot tell whether a write has begun one. */
    if (txn->phase != MR_TXN_ONGOING && commits)
        return mr_err_set(err, MR_ERR_INVALID_TXN_STATE, "no transaction is open");
    txn->marker = txn->producer;
    if (renews)
        renew(txn, MR_TXN_BY_END, now);
    prepare(txn, commits);
    return MR_OK;
}

size_t mr_txn_topics(const struct mr_txn *txn, struct mr_arena *arena, Mr__TxnTopic ***topics)
{
    int32_t *indexes = MR_ARENA_NEW(arena, int32_t, txn->place_count);
    Mr__TxnTopic *topic = NULL;
    size_t count = 0;
    *topics = MR_ARENA_NEW(arena, Mr__TxnTopic *, txn->place_count);
    for (size_t i = 0; i < txn->place_count; i++) {
        const struct mr_txn_place *place = &txn->places[i];
        if (place->is_marked)
            continue;
        if (!topic || strcmp(topic->name, place->topic) != 0) {
            topic = (*topics)[count++] = MR_MESSAGE(arena, txn_topic);
            topic->name = mr_arena_strdup(arena, place->topic);
            topic->partitions = indexes + i;
        }
        topic->partitions[topic->n_partitions++] = place->index;
    }
    return count;
}

void mr_txn_pack(const struct mr_txn *txn, struct mr_buf *out)
{
    _Alignas(8) char storage[512];
    struct mr_arena arena;
    mr_arena_init(&arena, storage, sizeof storage);
    Mr__TxnRecord record = MR__TXN_RECORD__INIT;
    record.phase = txn->phase;
    record.cause = txn->cause;
    record.producer_id = txn->producer.id;
    record.producer_epoch = txn->producer.epoch;
    record.last_producer_id = txn->last.id;
    record.last_producer_epoch = txn->last.epoch;
    record.marker_producer_id = txn->marker.id;
    record.marker_producer_epoch = txn->marker.epoch;
    record.number = txn->number;
    record.timeout_ms = txn->timeout_ms;
    record.start_time_ms = txn->start_time_ms;
    record.update_time_ms = txn->update_time_ms;
    record.n_topics = mr_txn_topics(txn, &arena, &record.topics);
    mr_message_pack(&record.base, out);
    mr_arena_free(&arena);
}

static struct mr_txn from_record(const Mr__TxnRecord *record)
{
    struct mr_txn txn = {{record->producer_id, record->producer_epoch},
                         {record->last_producer_id, record->last_producer_epoch},
                         {record->marker_producer_id, record->marker_producer_epoch},
                         .number = record->number,
                         .start_time_ms = record->start_time_ms,
                         .update_time_ms = record->update_time_ms,
                         .timeout_ms = record->timeout_ms,
                         .phase = (uint8_t)record->phase,
                         .cause = (uint8_t)record->cause};
    for (size_t t = 0; t < record->n_topics; t++)
        for (size_t p = 0; p < record->topics[t]->n_partitions; p++)
            MR_PUSH(txn.places, txn.place_count,
                    (struct mr_txn_place){mr_strdup(record->topics[t]->name),
                                          .index = record->topics[t]->partitions[p]});
    return txn;
}

bool mr_txn_unpack(struct mr_bytes value, struct mr_txn *txn)
{
    struct mr_arena arena = {0};
    void *message;
    bool is_good = mr_message_unpack((struct mr_decoding){&arena, SIZE_MAX / 2},
                                     &mr__txn_record__descriptor, (const uint8_t *)value.data,
                                     value.len, &message, &(struct mr_err){0}) == MR_OK &&
                   (uint32_t)((Mr__TxnRecord *)message)->phase < MR_TXN_PHASES;
    if (is_good)
        *txn = from_record(message);
    mr_arena_free(&arena);
    return is_good;
}
