#include "broker/log/producers.h"

/* Ids differ in their low bits, and a multiplication spreads those over the result. */
#define HASH_FUNCTION(key, len, hash) \
    ((hash) = (unsigned)(*(const uint64_t *)(key)*0x9e3779b97f4a7c15 >> 32))
#include <uthash.h>

#include "common/record/batch.h"

enum {
    WINDOW_BATCHES = 5, /* As many as a producer may have in flight to one leader. */
    /* A cut can take what was in flight to two leaders, and must leave a whole window. */
    REMEMBERED_BATCHES = 3 * WINDOW_BATCHES,
    LONGEST_RUN = 1 << 30, /* Half of all sequence numbers, which wrap. */
};

struct sent_batch {
    int32_t first_sequence, last_sequence;
    struct mr_placement placement;
};

struct mr_producer_state {
    int64_t id, last_seen_ms;
    int32_t next_sequence;
    /* How many numbers before that are known to be stored, and how many of them in leader_epoch. */
    int32_t run_count, newest_count, leader_epoch;
    int16_t epoch;
    int8_t batch_count;
    struct sent_batch batches[REMEMBERED_BATCHES]; /* The newest first. */
    UT_hash_handle hh;
};

static struct mr_producer_state *find(const struct mr_producers *producers, int64_t id)
{
    struct mr_producer_state *state;
    HASH_FIND(hh, producers->table, &id, sizeof id, state);
    return state;
}

static struct mr_producer_state *find_or_add(struct mr_producers *producers, int64_t id)
{
    struct mr_producer_state *state = find(producers, id);
    if (!state) {
        state = MR_NEW(struct mr_producer_state);
        state->id = id;
        HASH_ADD(hh, producers->table, id, sizeof id, state);
    }
    return state;
}

static struct sent_batch describe(const uint8_t *batch)
{
    int32_t first = mr_batch_base_sequence(batch);
    return (struct sent_batch){first,
                               mr_sequence_add(first, mr_batch_last_offset_delta(batch)),
                               {mr_batch_base_offset(batch), mr_batch_max_timestamp(batch)}};
}

static int window(const struct mr_producer_state *state)
{
    return MR_MIN(state->batch_count, WINDOW_BATCHES);
}

static int32_t count_since(const struct mr_producer_state *state, int32_t sequence)
{
    return (int32_t)(((int64_t)state->next_sequence - sequence) & INT32_MAX);
}

/* Java's producer limits what is in flight to each broker, not to each partition. So while one
 * leader holds a batch unanswered, its successor can store any number of later ones. */
static bool was_overtaken(const struct mr_producer_state *state, const struct sent_batch *sent)
{
    if (!state->batch_count)
        return false;
    int32_t remembered = count_since(state, state->batches[window(state) - 1].first_sequence);
    int32_t from_first = count_since(state, sent->first_sequence);
    int32_t from_last = count_since(state, sent->last_sequence);
    return from_first <= state->run_count && from_last <= from_first &&
           from_last > MR_MAX(remembered, state->newest_count);
}

int mr_producers_check(const struct mr_producers *producers, const uint8_t *batch,
                       struct mr_placement *earlier, struct mr_err *err)
{
    earlier->base_offset = -1;
    const struct mr_producer_state *state = find(producers, mr_batch_producer_id(batch));
    if (!state)
        return MR_OK;
    int16_t epoch = mr_batch_producer_epoch(batch);
    if (epoch < state->epoch)
        return mr_err_set(err, MR_ERR_INVALID_PRODUCER_EPOCH,
                          "producer %" PRId64 " sent epoch %d after epoch %d", state->id, epoch,
                          state->epoch);
    struct sent_batch sent = describe(batch);
    for (int i = 0; epoch == state->epoch && i < window(state); i++) {
        const struct sent_batch *known = &state->batches[i];
        if (known->first_sequence == sent.first_sequence &&
            known->last_sequence == sent.last_sequence) {
            *earlier = known->placement;
            return MR_OK;
        }
    }
    if (epoch == state->epoch && was_overtaken(state, &sent)) {
        *earlier = state->batches[window(state) - 1].placement;
        return mr_err_set(err, MR_ERR_DUPLICATE_SEQUENCE_NUMBER,
                          "an earlier leader stored sequence number %d of producer %" PRId64,
                          sent.first_sequence, state->id);
    }
    int32_t next = epoch == state->epoch ? state->next_sequence : 0;
    if (sent.first_sequence != next)
        return mr_err_set(err, MR_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER,
                          "producer %" PRId64 " sent sequence number %d, but %d comes next",
                          state->id, sent.first_sequence, next);
    return MR_OK;
}

void mr_producers_note(struct mr_producers *producers, const uint8_t *batch, int64_t now_ms)
{
    if (mr_batch_producer_id(batch) < 0)
        return;
    struct mr_producer_state *state = find_or_add(producers, mr_batch_producer_id(batch));
    if (state->batch_count &&
        state->batches[0].placement.base_offset >= mr_batch_base_offset(batch))
        return; /* A segment is being read again. */
    if (state->epoch != mr_batch_producer_epoch(batch))
        state->batch_count = 0;
    if (!state->batch_count || mr_batch_base_sequence(batch) != state->next_sequence)
        state->run_count = 0;
    if (!state->run_count || state->leader_epoch != mr_batch_leader_epoch(batch))
        state->newest_count = 0;
    int64_t count = (int64_t)mr_batch_last_offset_delta(batch) + 1;
    state->run_count = (int32_t)MR_MIN(state->run_count + count, LONGEST_RUN);
    state->newest_count = (int32_t)MR_MIN(state->newest_count + count, LONGEST_RUN);
    state->leader_epoch = mr_batch_leader_epoch(batch);
    state->epoch = mr_batch_producer_epoch(batch);
    state->last_seen_ms = now_ms;
    memmove(state->batches + 1, state->batches, sizeof state->batches - sizeof state->batches[0]);
    state->batches[0] = describe(batch);
    state->next_sequence = mr_sequence_add(state->batches[0].last_sequence, 1);
    if (state->batch_count < REMEMBERED_BATCHES)
        state->batch_count++;
}

void mr_producers_cut(struct mr_producers *producers, int64_t end_offset)
{
    for (struct mr_producer_state *state = producers->table; state; state = state->hh.next) {
        while (state->batch_count && state->batches[0].placement.base_offset >= end_offset) {
            int32_t count = count_since(state, state->batches[0].first_sequence);
            state->run_count = MR_MAX(state->run_count - count, 0);
            state->newest_count = MR_MAX(state->newest_count - count, 0);
            state->next_sequence = state->batches[0].first_sequence;
            memmove(state->batches, state->batches + 1,
                    (size_t)--state->batch_count * sizeof state->batches[0]);
        }
    }
}

void mr_producers_expire(struct mr_producers *producers, int64_t idle_since_ms)
{
    struct mr_producer_state *state, *next, *expired = NULL;
    HASH_ITER(hh, producers->table, state, next) {
        if (state->last_seen_ms < idle_since_ms) {
            HASH_DELETE(hh, producers->table, state);
            state->hh.next = expired;
            expired = state;
        }
    }
    for (; expired; expired = next) {
        next = expired->hh.next;
        free(expired);
    }
}

void mr_producers_free(struct mr_producers *producers)
{
    mr_producers_expire(producers, INT64_MAX);
}

void mr_producers_save(const struct mr_producers *producers, struct mr_buf *out)
{
    mr_put32(out, (int32_t)HASH_COUNT(producers->table));
    for (const struct mr_producer_state *state = producers->table; state; state = state->hh.next) {
        mr_put64(out, state->id);
        mr_put64(out, state->last_seen_ms);
        mr_put32(out, state->next_sequence);
        mr_put32(out, state->run_count);
        mr_put32(out, state->newest_count);
        mr_put32(out, state->leader_epoch);
        mr_put16(out, state->epoch);
        mr_put8(out, state->batch_count);
        for (int i = 0; i < state->batch_count; i++) {
            mr_put32(out, state->batches[i].first_sequence);
            mr_put32(out, state->batches[i].last_sequence);
            mr_put64(out, state->batches[i].placement.base_offset);
            mr_put64(out, state->batches[i].placement.max_timestamp_ms);
        }
    }
}

void mr_producers_load(struct mr_producers *producers, struct mr_reader *r)
{
    for (int32_t left = mr_read32(r); left > 0 && !r->failed; left--) {
        struct mr_producer_state *state = find_or_add(producers, mr_read64(r));
        state->last_seen_ms = mr_read64(r);
        state->next_sequence = mr_read32(r);
        state->run_count = mr_read32(r);
        state->newest_count = mr_read32(r);
        state->leader_epoch = mr_read32(r);
        state->epoch = mr_read16(r);
        state->batch_count = mr_read8(r);
        if (state->batch_count > REMEMBERED_BATCHES)
            mr_reader_fail(r);
        for (int i = 0; i < state->batch_count && !r->failed; i++) {
            state->batches[i].first_sequence = mr_read32(r);
            state->batches[i].last_sequence = mr_read32(r);
            state->batches[i].placement.base_offset = mr_read64(r);
            state->batches[i].placement.max_timestamp_ms = mr_read64(r);
        }
    }
}
