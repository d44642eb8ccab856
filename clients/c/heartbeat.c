/* Keeps the member's session. Our coordinator holds a heartbeat until it has news, so one is always
 * out, and a second is sent past it when the member has something to say. Kafka answers at once, so
 * there the pauses start short after each change and grow to the interval. */
#include "clients/c/seat.h"

enum {
    FIRST_PAUSE_MS = 20,
    CLOCK_SLACK_MS = 20, /* The coarse clock, against which the lease is checked, runs late. */
    LEAVE = -1,
    LEAVE_FOR_NOW = -2,
};

bool mr_seat_is_dropped(const struct mr_seat *seat, int code)
{
    return seat->epoch > 0 &&
           (code == MR_ERR_UNKNOWN_MEMBER_ID || code == MR_ERR_FENCED_MEMBER_EPOCH ||
            code == MR_ERR_FENCED_INSTANCE_ID || code == MR_ERR_GROUP_ID_NOT_FOUND);
}

static int64_t interval_ms(const mr_consumer *consumer)
{
    int64_t ms = MR_MIN(consumer->config->heartbeat_ms, consumer->config->session_timeout_ms / 4);
    return consumer->seat->interval_ms > 0 ? MR_MIN(ms, consumer->seat->interval_ms) : ms;
}

static void take_answer(struct mr_chore *chore, Mr__ConsumerGroupHeartbeatResponse *answer)
{
    mr_consumer *consumer = chore->consumer;
    struct mr_seat *seat = consumer->seat;
    if (seat->lease_until_ms <= mr_now_ms() || !seat->epoch)
        mr_seat_alert(consumer);
    /* The coordinator counts from the heartbeat's arrival, which is later still. */
    seat->lease_until_ms = chore->sent_ms + consumer->config->session_timeout_ms - CLOCK_SLACK_MS;
    seat->first_valid_beat = chore->serial;
    seat->troubled_since_ms = 0;
    seat->refusal.code = MR_OK;
    seat->interval_ms = answer->heartbeat_interval_ms;
    if (answer->member_epoch != seat->epoch)
        seat->beat_pause_ms = 0;
    seat->epoch = answer->member_epoch;
    if (answer->assignment)
        mr_claims_aim(consumer, answer->assignment);
    if (chore->serial == seat->beats)
        seat->wishes_heard = seat->wishes_sent;
    seat->beat_at_ms = chore->sent_ms + seat->beat_pause_ms;
    seat->beat_pause_ms = MR_MAX(2 * seat->beat_pause_ms, FIRST_PAUSE_MS);
    seat->beat_pause_ms = MR_MIN(seat->beat_pause_ms, interval_ms(consumer));
}

static void on_beat(struct mr_chore *chore, void *body, const struct mr_err *err)
{
    mr_consumer *consumer = chore->consumer;
    struct mr_seat *seat = consumer->seat;
    Mr__ConsumerGroupHeartbeatResponse *answer = body;
    seat->beats_in_flight--;
    if (chore->serial < seat->first_valid_beat || seat->phase != MR_SEAT_INSIDE)
        return;
    if (answer && !answer->error) {
        take_answer(chore, answer);
        return;
    }
    struct mr_err failure;
    mr_err_from_reply(&failure, answer ? answer->error : err->code,
                      answer ? answer->error_message : err->message);
    seat->owes_all = true;
    bool is_dropped = mr_seat_is_dropped(seat, failure.code);
    if (is_dropped)
        mr_seat_lose(consumer, &failure);
    if (!is_dropped || failure.code == MR_ERR_FENCED_INSTANCE_ID)
        mr_seat_stumble(consumer, &failure);
}

static void on_left(struct mr_chore *chore, MR_UNUSED void *body,
                    MR_UNUSED const struct mr_err *err)
{
    struct mr_seat *seat = chore->consumer->seat;
    seat->beats_in_flight--;
    if (seat->phase == MR_SEAT_LEAVING) {
        seat->phase = MR_SEAT_OUTSIDE;
        mr_seat_alert(chore->consumer);
    }
}

static Mr__ConsumerGroupHeartbeatRequest *new_request(struct mr_chore *chore)
{
    mr_consumer *consumer = chore->consumer;
    Mr__ConsumerGroupHeartbeatRequest *request =
        MR_MESSAGE(&chore->arena, consumer_group_heartbeat_request);
    request->group = (char *)consumer->config->group_id;
    request->instance_id = (char *)consumer->config->instance_id;
    request->member_id = consumer->seat->member_id.text;
    request->member_epoch = consumer->seat->epoch;
    request->session_timeout_ms = (int32_t)consumer->config->session_timeout_ms;
    request->same_topics = request->same_owned = true;
    chore->serial = ++consumer->seat->beats;
    consumer->seat->beats_in_flight++;
    return request;
}

/* A coordinator that is frozen must be given up while its successor still expects the member. */
static void send_beat(struct mr_chore *chore, Mr__ConsumerGroupHeartbeatRequest *request)
{
    mr_chore_send(chore, &chore->consumer->seat->link, MR_API_OF(CONSUMER_GROUP_HEARTBEAT), request,
                  request->max_wait_ms + chore->consumer->config->session_timeout_ms / 2);
}

static void state_wishes(struct mr_chore *chore, Mr__ConsumerGroupHeartbeatRequest *request)
{
    const struct mr_consumer_config *config = chore->consumer->config;
    struct mr_seat *seat = chore->consumer->seat;
    request->same_topics = false;
    request->topics = MR_ARENA_NEW(&chore->arena, char *, seat->topic_count);
    for (; request->n_topics < seat->topic_count; request->n_topics++)
        request->topics[request->n_topics] = seat->topics[request->n_topics]->name;
    request->pattern = mr_arena_strdup(&chore->arena, seat->pattern ? seat->pattern : "");
    request->rack = (char *)config->rack;
    request->assignor = (char *)config->assignor;
    request->rebalance_timeout_ms = (int32_t)config->max_poll_ms;
    seat->wishes_sent = seat->wishes;
}

/* All of the target counts, taken up or not, or the coordinator could hand on what is about to be
 * read here. */
static void state_owned(struct mr_chore *chore, Mr__ConsumerGroupHeartbeatRequest *request)
{
    struct mr_arena *arena = &chore->arena;
    const struct mr_seat *seat = chore->consumer->seat;
    struct mr_topic *topics = chore->consumer->client.topics;
    Mr__GroupAssignment *target = mr_claims_unpack(seat, arena);
    request->same_owned = false;
    request->owned = MR_ARENA_NEW(arena, Mr__GroupTopic *, target->n_topics + HASH_COUNT(topics));
    for (; request->n_owned < target->n_topics; request->n_owned++)
        request->owned[request->n_owned] = target->topics[request->n_owned];
    for (struct mr_topic *topic = topics; topic; topic = topic->hh.next) {
        Mr__GroupTopic *owned = NULL;
        for (int32_t i = 0; i < topic->slot_count; i++) {
            const struct mr_feed *feed = mr_feed_find(topic, i);
            if (!feed || feed->is_target || feed->tenure == MR_TENURE_LOST)
                continue;
            if (!owned) {
                owned = request->owned[request->n_owned++] = MR_MESSAGE(arena, group_topic);
                owned->topic_id = mr_id_bytes(arena, &feed->topic_id);
                owned->partitions = MR_ARENA_NEW(arena, int32_t, (size_t)topic->slot_count);
            }
            owned->partitions[owned->n_partitions++] = i;
        }
    }
}

static void beat(mr_consumer *consumer, int64_t now_ms)
{
    struct mr_seat *seat = consumer->seat;
    struct mr_chore *chore = mr_chore_new(consumer, on_beat);
    Mr__ConsumerGroupHeartbeatRequest *request = new_request(chore);
    if (seat->owes_all || seat->wishes != seat->wishes_sent)
        state_wishes(chore, request);
    if (seat->owes_all || seat->owes_owned)
        state_owned(chore, request);
    seat->owes_all = seat->owes_owned = false;
    /* Only an answer renews the lease, so one that is running out cannot wait. */
    seat->is_held = consumer->client.config.client.protocol == MR_PROTOCOL_NATIVE &&
                    request->same_topics && request->same_owned &&
                    seat->lease_until_ms - now_ms > 2 * interval_ms(consumer);
    request->max_wait_ms = seat->is_held ? (int32_t)interval_ms(consumer) : 0;
    send_beat(chore, request);
}

/* One try: if it fails, the session runs out. */
static void leave(mr_consumer *consumer)
{
    struct mr_chore *chore = mr_chore_new(consumer, on_left);
    Mr__ConsumerGroupHeartbeatRequest *request = new_request(chore);
    request->member_epoch = request->instance_id ? LEAVE_FOR_NOW : LEAVE;
    consumer->seat->is_held = false;
    send_beat(chore, request);
}

static void outstay(mr_consumer *consumer)
{
    struct mr_err err;
    mr_err_format(&err, MR_ERR_MAX_POLL_EXCEEDED,
                  "no record was asked for within max.poll.interval.ms (%" PRId64
                  " ms), so the consumer gave up its partitions, and now joins again; raise that "
                  "if a record can take so long",
                  consumer->config->max_poll_ms);
    mr_seat_lose(consumer, &err);
    mr_seat_report(consumer, &err);
    consumer->seat->phase = MR_SEAT_LEAVING;
}

int64_t mr_heartbeat_pump(mr_consumer *consumer, int64_t now_ms)
{
    struct mr_seat *seat = consumer->seat;
    int64_t patience_ms = consumer->config->max_poll_ms + MR_ATTEND_EVERY_MS;
    int64_t outstay_at_ms = seat->seen_ms == INT64_MAX ? INT64_MAX : seat->seen_ms + patience_ms;
    if (seat->phase == MR_SEAT_INSIDE && now_ms >= outstay_at_ms)
        outstay(consumer);
    if (seat->phase == MR_SEAT_OUTSIDE)
        return INT64_MAX;
    bool has_news = seat->phase == MR_SEAT_LEAVING || seat->owes_all || seat->owes_owned ||
                    seat->wishes != seat->wishes_sent;
    bool is_due =
        seat->beats_in_flight ? has_news && seat->is_held : has_news || now_ms >= seat->beat_at_ms;
    if (seat->phase == MR_SEAT_LEAVING) {
        if (is_due && mr_seat_can_ask(consumer, now_ms))
            leave(consumer);
        return INT64_MAX;
    }
    if (is_due && mr_seat_can_ask(consumer, now_ms))
        beat(consumer, now_ms);
    return is_due || seat->beats_in_flight ? outstay_at_ms
                                           : MR_MIN(seat->beat_at_ms, outstay_at_ms);
}
