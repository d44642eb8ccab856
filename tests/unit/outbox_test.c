#include "clients/c/outbox.h"
#include "tests/unit/unit.h"

enum { BATCHES = 300, BACKOFF_MS = 3 };

/* A request, as it travels. A copy can arrive long after the producer gave up on it. */
struct request {
    struct mr_parcel *parcel; /* NULL once the producer has been told that it was lost. */
    int serial;
    int64_t id;
    int32_t epoch, sequence;
};

/* A producer, and a broker that checks sequence numbers by Kafka's rules. */
struct world {
    uint64_t seed;
    int64_t now_ms, ids_given;
    struct mr_producer_config config;
    struct mr_outbox box;
    struct mr_parcel parcels[BATCHES];
    struct request *wire;
    size_t wire_count;
    struct request *log;
    size_t log_count;
    bool poisoned[BATCHES], acknowledged[BATCHES], expired[BATCHES];
};

static int append(struct world *w, struct request request)
{
    if (w->poisoned[request.serial])
        return MR_ERR_MESSAGE_TOO_LARGE;
    for (size_t back = 1; back <= MR_MIN(w->log_count, MR_OUTBOX_WINDOW); back++) {
        const struct request *old = &w->log[w->log_count - back];
        if (old->id == request.id && old->epoch == request.epoch &&
            old->sequence == request.sequence)
            return MR_OK;
    }
    const struct request *last = w->log_count ? &w->log[w->log_count - 1] : NULL;
    if (last && request.epoch < last->epoch)
        return MR_ERR_INVALID_PRODUCER_EPOCH;
    if (last && request.sequence != (request.epoch == last->epoch ? last->sequence + 1 : 0))
        return MR_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
    MR_PUSH(w->log, w->log_count, request);
    return MR_OK;
}

static void answer(struct world *w, struct request *request, int code)
{
    if (!request->parcel)
        return;
    request->parcel->answer.code = code;
    mr_outbox_answered(&w->box, request->parcel);
    request->parcel = NULL;
}

/* Delivers, drops, refuses or times out any request, in any order. */
static void disturb(struct world *w)
{
    size_t at = mr_test_random(&w->seed, 3) ? 0 : mr_test_random(&w->seed, w->wire_count);
    struct request *request = &w->wire[at];
    switch (mr_test_random(&w->seed, 12)) {
    case 0: answer(w, request, MR_ERR_REQUEST_TIMED_OUT); return;
    case 1: append(w, *request); /* fall through */
    case 2: answer(w, request, MR_ERR_NETWORK_EXCEPTION); break;
    case 3: answer(w, request, MR_ERR_NOT_LEADER_OR_FOLLOWER); break;
    default: answer(w, request, append(w, *request));
    }
    memmove(request, request + 1, (--w->wire_count - at) * sizeof *request);
}

static void pump(struct world *w)
{
    for (enum mr_verdict verdict;
         (verdict = mr_outbox_judge(&w->box, &w->config, BACKOFF_MS, w->now_ms));) {
        struct mr_parcel *first = TAILQ_FIRST(&w->box.parcels);
        w->expired[first->serial] = verdict == MR_VERDICT_EXPIRED;
        w->acknowledged[first->serial] = verdict == MR_VERDICT_DONE && first->answer.code == MR_OK;
        TAILQ_REMOVE(&w->box.parcels, first, link);
    }
    if (w->box.producer_id < 0)
        w->box.producer_id = w->ids_given++;
    for (struct mr_parcel *parcel; (parcel = mr_outbox_peek(&w->box, w->now_ms));) {
        mr_outbox_send(&w->box, parcel);
        const uint8_t *batch = parcel->plain.buf.data;
        struct request request = {parcel, (int)parcel->serial, mr_batch_producer_id(batch),
                                  mr_batch_producer_epoch(batch), mr_batch_base_sequence(batch)};
        MR_PUSH(w->wire, w->wire_count, request);
    }
}

static struct world *world_new(uint64_t seed, int64_t delivery_timeout_ms)
{
    struct world *w = MR_NEW(struct world);
    w->seed = seed;
    w->config = (struct mr_producer_config){.acks = MR_ACKS_ALL,
                                            .idempotent = true,
                                            .retries = INT32_MAX,
                                            .delivery_timeout_ms = delivery_timeout_ms};
    mr_outbox_init(&w->box);
    for (int i = 0; i < BATCHES; i++) {
        struct mr_parcel *parcel = &w->parcels[i];
        *parcel = (struct mr_parcel){.serial = (uint64_t)i,
                                     .opened_ms = 4 * (int64_t)i,
                                     .state = MR_PARCEL_READY,
                                     .sequence = -1};
        mr_builder_add(&parcel->plain, &(struct mr_content){0});
        mr_builder_close(&parcel->plain);
        TAILQ_INSERT_TAIL(&w->box.parcels, parcel, link);
    }
    return w;
}

static void world_free(struct world *w)
{
    for (int i = 0; i < BATCHES; i++)
        mr_buf_free(&w->parcels[i].plain.buf);
    free(w->wire);
    free(w->log);
    free(w);
}

TEST_EACH(each_batch_is_stored_once_and_in_order_whatever_the_network_does, 200)
{
    struct world *w = world_new((uint64_t)_i, _i % 2 ? 30 : INT32_MAX);
    for (int i = 0; i < BATCHES; i++)
        w->poisoned[i] = mr_test_random(&w->seed, 20) == 0;
    for (; !TAILQ_EMPTY(&w->box.parcels) || w->wire_count; w->now_ms++) {
        pump(w);
        if (w->wire_count)
            disturb(w);
    }
    bool stored[BATCHES] = {0};
    int wrong = -1;
    for (size_t i = 0; i < w->log_count; i++) {
        stored[w->log[i].serial] = true;
        if (i && w->log[i].serial <= w->log[i - 1].serial)
            wrong = w->log[i].serial;
    }
    for (int i = 0; i < BATCHES; i++)
        if (!w->expired[i] && (stored[i] != w->acknowledged[i] || stored[i] == w->poisoned[i]))
            wrong = i;
    ck_assert_int_eq(wrong, -1);
    world_free(w);
}

TEST(one_batch_goes_first_and_then_five_at_a_time)
{
    struct world *w = world_new(0, INT32_MAX);
    pump(w);
    ck_assert_int_eq(w->box.in_flight, 1);
    answer(w, &w->wire[0], MR_OK);
    pump(w);
    ck_assert_int_eq(w->box.in_flight, 5);
    answer(w, &w->wire[2], MR_OK); /* The broker must still know the unanswered one before it. */
    pump(w);
    ck_assert_int_eq(w->box.in_flight, 4);
    world_free(w);
}

TEST(a_producer_out_of_epochs_takes_a_new_id)
{
    struct world *w = world_new(0, INT32_MAX);
    w->box.epoch = INT16_MAX - 1;
    w->box.next_sequence = 7;
    pump(w);
    answer(w, &w->wire[0], MR_ERR_UNKNOWN_PRODUCER_ID);
    pump(w);
    ck_assert(w->wire[1].id == 1 && w->wire[1].epoch == 0 && w->wire[1].sequence == 0);
    world_free(w);
}

TEST(retries_pause_and_run_out)
{
    struct world *w = world_new(0, INT32_MAX);
    w->config.retries = 1;
    pump(w);
    answer(w, &w->wire[0], MR_ERR_NETWORK_EXCEPTION);
    pump(w);
    ck_assert_int_eq(w->box.in_flight, 0);
    w->now_ms = BACKOFF_MS;
    pump(w);
    answer(w, &w->wire[1], MR_ERR_NETWORK_EXCEPTION);
    pump(w);
    ck_assert(w->wire[1].serial == 0 && w->wire[2].serial == 1 && !w->acknowledged[0]);
    world_free(w);
}
