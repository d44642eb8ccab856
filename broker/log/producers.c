/* Ids differ in their low bits, and a multiplication spreads those over the result. */
#define HASH_FUNCTION(key, len, hash) \
    ((hash) = (unsigned)(*(const uint64_t *)(key)*0x9e3779b97f4a7c15 >> 32))
#include "broker/log/producers.h"

#include "common/record/marker.h"

enum {
    WINDOW_BATCHES = 5, /* As many as a producer may have in flight to one leader. */
    /* A cut can take what was in flight to two leaders, and must leave a whole window. */
    REMEMBERED_BATCHES = 3 * WINDOW_BATCHES,
    LONGEST_RUN = 1 << 30, /* Half of all sequence numbers, which wrap. */
    OVERHEAD_BYTES = 24,   /* Of a state, in the allocator and the table. */
};

struct mr_sent_batch {
    int32_t first_sequence, last_sequence;
    struct mr_placement placement;
};

struct mr_producer_state *mr_producers_find(const struct mr_producers *producers, int64_t id)
{
    struct mr_producer_state *state;
    HASH_FIND(hh, producers->table, &id, sizeof id, state);
    return state;
}

size_t mr_producer_bytes(const struct mr_producer_state *state)
{
    return sizeof *state + OVERHEAD_BYTES + (size_t)state->batch_count * sizeof *state->batches;
}

struct mr_producer_state *mr_producers_find_or_add(struct mr_producers *producers, int64_t id)
{
    struct mr_producer_state *state = mr_producers_find(producers, id);
    if (!state) {
        state = mr_alloc(sizeof *state);
        *state = (struct mr_producer_state){.id = id,
                                            .marker_offset = -1,
                                            .next_sequence = INT32_MAX,
                                            .coordinator_epoch = -1,
                                            .epoch = -1,
                                            .admitted_epoch = -1,
                                            .is_loose = true};
        HASH_ADD(hh, producers->table, id, sizeof id, state);
        producers->bytes += mr_producer_bytes(state);
    }
    return state;
}

/* Most producers that pass by write one batch, so a state has room only for what it holds. */
static void set_batch_count(struct mr_producers *producers, struct mr_producer_state *state,
                            int count)
{
    if (count > state->batch_count)
        state->batches = mr_realloc(state->batches, (size_t)count, sizeof *state->batches);
    if (!count) {
        free(state->batches);
        state->batches = NULL;
    }
    producers->bytes -= mr_producer_bytes(state);
    state->batch_count = (int8_t)count;
    producers->bytes += mr_producer_bytes(state);
}

bool mr_producer_is_inside(const struct mr_producer_state *state, int16_t epoch)
{
    return state && epoch >= 0 &&
           epoch == (state->open ? state->open->producer_epoch : state->admitted_epoch);
}

int32_t mr_producer_last_sequence(const struct mr_producer_state *state)
{
    return state->batch_count ? state->batches[0].last_sequence : -1;
}

int64_t mr_producer_last_timestamp_ms(const struct mr_producer_state *state)
{
    bool marker_is_last = !state->open && state->coordinator_epoch >= 0;
    return state->batch_count && !marker_is_last ? state->batches[0].placement.max_timestamp_ms
                                                 : state->last_seen_ms;
}

static struct mr_sent_batch describe(const uint8_t *batch)
{
    int32_t first = mr_batch_base_sequence(batch);
    return (struct mr_sent_batch){first,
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
static bool was_overtaken(const struct mr_producer_state *state, const struct mr_sent_batch *sent)
{
    if (!state->batch_count)
        return false;
    int32_t remembered = count_since(state, state->batches[window(state) - 1].first_sequence);
    int32_t from_first = count_since(state, sent->first_sequence);
    int32_t from_last = count_since(state, sent->last_sequence);
    return from_first <= state->run_count && from_last <= from_first &&
           from_last > MR_MAX(remembered, state->newest_count);
}

static int check_sequence(const struct mr_producer_state *state, const uint8_t *batch,
                          struct mr_placement *earlier, struct mr_err *err)
{
    int16_t epoch = mr_batch_producer_epoch(batch);
    struct mr_sent_batch sent = describe(batch);
    for (int i = 0; epoch == state->epoch && i < window(state); i++) {
        const struct mr_sent_batch *known = &state->batches[i];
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
    int32_t next = epoch == state->epoch || state->epoch < 0 ? state->next_sequence : 0;
    if (state->is_loose ? sent.first_sequence > next : sent.first_sequence != next)
        return mr_err_set(err, MR_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER,
                          "producer %" PRId64 " sent sequence number %d, but %d comes next",
                          state->id, sent.first_sequence, next);
    return MR_OK;
}

int mr_producer_check_epoch(const struct mr_producer_state *state, int16_t epoch,
                            struct mr_err *err)
{
    if (state && epoch < state->epoch)
        return mr_err_set(err, MR_ERR_INVALID_PRODUCER_EPOCH,
                          "producer %" PRId64 " sent epoch %d after epoch %d", state->id, epoch,
                          state->epoch);
    return MR_OK;
}

int mr_producers_check(const struct mr_producers *producers, const uint8_t *batch,
                       struct mr_placement *earlier, struct mr_err *err)
{
    earlier->base_offset = -1;
    int64_t id = mr_batch_producer_id(batch);
    int16_t epoch = mr_batch_producer_epoch(batch);
    const struct mr_producer_state *state = mr_producers_find(producers, id);
    if (mr_producer_check_epoch(state, epoch, err) != MR_OK)
        return err->code;
    if (mr_batch_has(batch, MR_BATCH_CONTROL)) {
        struct mr_marker marker;
        if (state && mr_marker_read(batch, &marker) &&
            marker.coordinator_epoch < state->coordinator_epoch)
            return mr_err_set(err, MR_ERR_TRANSACTION_COORDINATOR_FENCED,
                              "producer %" PRId64 " has a marker from coordinator epoch %d", id,
                              state->coordinator_epoch);
        return MR_OK;
    }
    bool is_transactional = mr_batch_has(batch, MR_BATCH_TRANSACTIONAL);
    if (is_transactional && !mr_producer_is_inside(state, epoch))
        return mr_err_set(err, MR_ERR_INVALID_TXN_STATE,
                          "the transaction of producer %" PRId64 " has ended here", id);
    if (!is_transactional && state && state->open)
        return mr_err_set(
            err, MR_ERR_INVALID_TXN_STATE,
            "producer %" PRId64 " must end its transaction before it writes outside one", id);
    /* A group's coordinator numbers nothing. */
    return state && mr_batch_base_sequence(batch) >= 0 ? check_sequence(state, batch, earlier, err)
                                                       : MR_OK;
}

static void note_sequence(struct mr_producers *producers, struct mr_producer_state *state,
                          const uint8_t *batch)
{
    if (!state->batch_count || mr_batch_base_sequence(batch) != state->next_sequence)
        state->run_count = 0;
    if (!state->run_count || state->leader_epoch != mr_batch_leader_epoch(batch))
        state->newest_count = 0;
    int64_t count = (int64_t)mr_batch_last_offset_delta(batch) + 1;
    state->run_count = (int32_t)MR_MIN(state->run_count + count, LONGEST_RUN);
    state->newest_count = (int32_t)MR_MIN(state->newest_count + count, LONGEST_RUN);
    state->leader_epoch = mr_batch_leader_epoch(batch);
    if (state->batch_count < REMEMBERED_BATCHES)
        set_batch_count(producers, state, state->batch_count + 1);
    MR_ASSERT(state->batches);
    memmove(state->batches + 1, state->batches,
            (size_t)(state->batch_count - 1) * sizeof *state->batches);
    state->batches[0] = describe(batch);
    state->next_sequence = mr_sequence_add(state->batches[0].last_sequence, 1);
    state->is_loose = false;
}

static const struct mr_span *note_marker(struct mr_producers *producers,
                                         struct mr_producer_state *state, const uint8_t *batch)
{
    struct mr_span *span = state->open;
    struct mr_marker marker;
    if (!mr_marker_read(batch, &marker))
        return NULL;
    state->coordinator_epoch = marker.coordinator_epoch;
    state->marker_offset = mr_batch_base_offset(batch);
    state->admitted_epoch = -1;
    state->open = NULL;
    if (span)
        mr_spans_close(&producers->spans, span, mr_batch_base_offset(batch));
    return marker.commits ? NULL : span;
}

const struct mr_span *mr_producers_note(struct mr_producers *producers, const uint8_t *batch,
                                        int64_t now_ms)
{
    int64_t id = mr_batch_producer_id(batch);
    int16_t epoch = mr_batch_producer_epoch(batch);
    if (id < 0)
        return NULL;
    struct mr_producer_state *state = mr_producers_find_or_add(producers, id);
    if (state->epoch != epoch && state->epoch >= 0) {
        set_batch_count(producers, state, 0);
        state->next_sequence = 0;
    }
    state->epoch = epoch;
    state->last_seen_ms = now_ms;
    if (mr_batch_has(batch, MR_BATCH_CONTROL))
        return note_marker(producers, state, batch);
    if (mr_batch_base_sequence(batch) >= 0)
        note_sequence(producers, state, batch);
    if (state->open)
        state->open->producer_epoch = epoch;
    else if (mr_batch_has(batch, MR_BATCH_TRANSACTIONAL))
        state->open = mr_spans_open(&producers->spans, id, epoch, mr_batch_base_offset(batch));
    return NULL;
}

bool mr_producers_need(const struct mr_producers *producers, const uint8_t *batch)
{
    const struct mr_producer_state *state =
        mr_producers_find(producers, mr_batch_producer_id(batch));
    int64_t offset = mr_batch_base_offset(batch);
    return state && (offset == state->marker_offset ||
                     (state->batch_count && offset == state->batches[0].placement.base_offset));
}

void mr_producers_reopen(struct mr_producers *producers, const struct mr_span *span)
{
    struct mr_producer_state *state = mr_producers_find_or_add(producers, span->producer_id);
    if (!state->open)
        state->open = mr_spans_open(&producers->spans, span->producer_id, span->producer_epoch,
                                    span->first_offset);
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
                    (size_t)(state->batch_count - 1) * sizeof *state->batches);
            set_batch_count(producers, state, state->batch_count - 1);
        }
        if (state->open && state->open->first_offset >= end_offset) {
            mr_spans_drop_open(&producers->spans, state->open);
            state->open = NULL;
        }
    }
    for (struct mr_span span; mr_spans_unclose(&producers->spans, end_offset, &span);)
        if (span.first_offset < end_offset)
            mr_producers_reopen(producers, &span);
}

void mr_producers_forget(struct mr_producers *producers, struct mr_producer_state *state)
{
    producers->era += state->stage || state->coordinator_epoch >= 0;
    producers->bytes -= mr_producer_bytes(state);
    HASH_DELETE(hh, producers->table, state);
    free(state->batches);
    free(state);
}

void mr_producers_free(struct mr_producers *producers)
{
    struct mr_producer_state *state = producers->table;
    HASH_CLEAR(hh, producers->table);
    for (struct mr_producer_state *next; state; state = next) {
        next = state->hh.next;
        free(state->batches);
        free(state);
    }
    mr_spans_free(&producers->spans);
    *producers = (struct mr_producers){.era = producers->era + 1};
}

static void save_spans(const struct mr_span *span, struct mr_buf *out)
{
    for (; span; span = span->next) {
        mr_put8(out, true);
        mr_put_uvarint(out, (uint64_t)span->producer_id);
        mr_put16(out, span->producer_epoch);
        mr_put64(out, span->first_offset);
        mr_put64(out, span->marker_offset);
    }
}

void mr_producers_save(const struct mr_producers *producers, struct mr_buf *out)
{
    mr_put32(out, (int32_t)HASH_COUNT(producers->table));
    for (const struct mr_producer_state *state = producers->table; state; state = state->hh.next) {
        mr_put64(out, state->id);
        mr_put_uvarint(out, (uint64_t)state->last_seen_ms);
        mr_put_uvarint(out, (uint32_t)state->next_sequence);
        mr_put_uvarint(out, (uint32_t)state->run_count);
        mr_put_uvarint(out, (uint32_t)state->newest_count);
        mr_put_uvarint(out, (uint32_t)state->leader_epoch);
        mr_put_uvarint(out, (uint64_t)(state->marker_offset + 1));
        mr_put32(out, state->coordinator_epoch);
        mr_put16(out, state->epoch);
        mr_put8(out, state->is_loose);
        mr_put8(out, state->batch_count);
        for (int i = 0; i < state->batch_count; i++) {
            mr_put_uvarint(out, (uint32_t)state->batches[i].first_sequence);
            mr_put_uvarint(out, (uint32_t)state->batches[i].last_sequence);
            mr_put_uvarint(out, (uint64_t)state->batches[i].placement.base_offset);
            mr_put_uvarint(out, (uint64_t)state->batches[i].placement.max_timestamp_ms);
        }
    }
    save_spans(producers->spans.closed, out);
    save_spans(producers->spans.open, out);
    mr_put8(out, false);
}

static void load_state(struct mr_producers *producers, struct mr_reader *r)
{
    struct mr_producer_state *state = mr_producers_find_or_add(producers, mr_read64(r));
    state->last_seen_ms = (int64_t)mr_read_uvarint(r);
    state->next_sequence = (int32_t)mr_read_uvarint(r);
    state->run_count = (int32_t)mr_read_uvarint(r);
    state->newest_count = (int32_t)mr_read_uvarint(r);
    state->leader_epoch = (int32_t)mr_read_uvarint(r);
    state->marker_offset = (int64_t)mr_read_uvarint(r) - 1;
    state->coordinator_epoch = mr_read32(r);
    state->epoch = mr_read16(r);
    state->is_loose = mr_read8(r);
    uint8_t count = (uint8_t)mr_read8(r);
    if (count > REMEMBERED_BATCHES)
        mr_reader_fail(r);
    else
        set_batch_count(producers, state, count);
    for (int i = 0; i < state->batch_count; i++) {
        state->batches[i].first_sequence = (int32_t)mr_read_uvarint(r);
        state->batches[i].last_sequence = (int32_t)mr_read_uvarint(r);
        state->batches[i].placement.base_offset = (int64_t)mr_read_uvarint(r);
        state->batches[i].placement.max_timestamp_ms = (int64_t)mr_read_uvarint(r);
    }
}

void mr_producers_load(struct mr_producers *producers, struct mr_reader *r)
{
    for (int32_t left = mr_read32(r); left > 0 && !r->failed; left--)
        load_state(producers, r);
    while (mr_read8(r)) {
        int64_t id = (int64_t)mr_read_uvarint(r);
        int16_t epoch = mr_read16(r);
        struct mr_span *span = mr_spans_open(&producers->spans, id, epoch, mr_read64(r));
        int64_t marker_offset = mr_read64(r);
        if (marker_offset >= 0)
            mr_spans_close(&producers->spans, span, marker_offset);
        else
            mr_producers_find_or_add(producers, id)->open = span;
    }
}
