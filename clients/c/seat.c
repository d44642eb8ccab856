#include "clients/c/seat.h"

#include "clients/c/ask.h"

enum { LEAVE_PATIENCE_MS = 1000, RUSH_CALLS_PER_MS = 2000, RUSH_STRIDE = 16 };

void mr_seat_open(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat = MR_NEW(struct mr_seat);
    struct mr_id id = mr_id_random();
    seat->member_id = mr_id_text(&id);
    pthread_cond_init(&seat->progress, NULL);
    mr_link_init(&seat->link, &consumer->client, &seat->address);
}

static void forget_wishes(struct mr_seat *seat)
{
    free(seat->pattern);
    free(seat->old_topics);
    seat->pattern = NULL;
    seat->old_topics = NULL;
    seat->topic_count = 0;
}

void mr_seat_free(struct mr_seat *seat)
{
    if (!seat)
        return;
    forget_wishes(seat);
    free(seat->topics);
    mr_buf_free(&seat->target);
    pthread_cond_destroy(&seat->progress);
    free(seat);
}

int mr_seat_require(const mr_consumer *consumer, const char *purpose, struct mr_err *err)
{
    if (!consumer->seat)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG, "%s needs a group; set group.id", purpose);
    return MR_OK;
}

static int refuse_in_callback(const struct mr_seat *seat, struct mr_err *err)
{
    if (seat->notifying)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "the rebalance callback must not read, subscribe or unsubscribe");
    return MR_OK;
}

bool mr_seat_await(mr_consumer *consumer, int64_t deadline_ms)
{
    struct timespec until = mr_timespec(deadline_ms);
    return pthread_cond_clockwait(&consumer->seat->progress, &consumer->client.lock,
                                  CLOCK_MONOTONIC, &until) == 0;
}

void mr_consumer_on_rebalance(mr_consumer *consumer, mr_rebalance_fn *notify, void *context)
{
    if (consumer->seat) {
        consumer->seat->notify = notify;
        consumer->seat->notify_context = context;
    }
}

static void start_reading(mr_consumer *consumer, struct mr_feed *feed)
{
    feed->tenure = MR_TENURE_READING;
    mr_feed_restart(consumer, feed, feed->start_at);
    if (feed->start_at < 0)
        mr_feed_stop(consumer, feed, MR_ERR_OFFSET_OUT_OF_RANGE,
                     "the group has no offset here, and auto.offset.reset is none; seek to one");
}

static void stop_reading(mr_consumer *consumer, struct mr_feed *feed)
{
    mr_feed_abandon(consumer, feed);
    if (feed->tenure == MR_TENURE_LOST) {
        mr_feed_drop(consumer, feed);
    } else {
        feed->tenure = MR_TENURE_RELEASING;
        consumer->seat->is_urgent = true;
    }
}

/* Tells the user of the partitions in one tenure, and moves them on. Lets go of the lock. */
static void announce(mr_consumer *consumer, enum mr_tenure tenure, enum mr_rebalance event)
{
    struct mr_seat *seat = consumer->seat;
    struct mr_offset *list = NULL;
    size_t count = 0;
    for (struct mr_topic *topic = consumer->client.topics; topic; topic = topic->hh.next) {
        for (int32_t i = 0; i < topic->slot_count; i++) {
            struct mr_feed *feed = topic->slots[i];
            if (!feed || feed->tenure != tenure)
                continue;
            if (event == MR_ASSIGNED)
                start_reading(consumer, feed);
            MR_PUSH(list, count, (struct mr_offset){topic->name, i, feed->position});
        }
    }
    if (!count)
        return;
    if (seat->notify) {
        seat->notifying = true;
        seat->attend_at_ms = 0;
        pthread_mutex_unlock(&consumer->client.lock);
        seat->notify(seat->notify_context, event, list, count);
        pthread_mutex_lock(&consumer->client.lock);
        seat->notifying = false;
    }
    mr_commits_note_progress(consumer);
    for (size_t i = 0; event != MR_ASSIGNED && i < count; i++)
        stop_reading(consumer, mr_feed_find(mr_cluster_topic(&consumer->client, list[i].topic),
                                            list[i].partition));
    free(list);
    mr_client_poke(&consumer->client);
}

static void announce_all(mr_consumer *consumer)
{
    while (consumer->seat->has_news) {
        consumer->seat->has_news = false;
        announce(consumer, MR_TENURE_LOST, MR_LOST);
        announce(consumer, MR_TENURE_REVOKED, MR_REVOKED);
        announce(consumer, MR_TENURE_PLACED, MR_ASSIGNED);
    }
}

static void enter(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat;
    seat->seen_ms = mr_now_ms();
    if (seat->phase != MR_SEAT_OUTSIDE || !mr_seat_is_subscribed(seat))
        return;
    seat->phase = MR_SEAT_INSIDE;
    seat->owes_all = true;
    seat->lease_until_ms = seat->seen_ms;
    mr_client_poke(&consumer->client);
}

static int take_report(mr_consumer *consumer, struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    if (seat->report.code == MR_OK)
        return mr_commits_take_failure(consumer, err);
    *err = seat->report;
    seat->report.code = MR_OK;
    return err->code;
}

bool mr_seat_attend(mr_consumer *consumer, int64_t deadline_ms, struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    if (refuse_in_callback(seat, err) != MR_OK)
        return false;
    bool may_read = false;
    pthread_mutex_lock(&consumer->client.lock);
    mr_commits_note_progress(consumer);
    bool is_rushing = seat->calls > (uint64_t)RUSH_CALLS_PER_MS * MR_ATTEND_EVERY_MS;
    seat->stride_mask = is_rushing ? RUSH_STRIDE - 1 : 0;
    seat->calls = 0;
    if (is_rushing)
        mr_client_poke(&consumer->client);
    err->code = MR_OK;
    err->message[0] = '\0';
    do {
        seat->seen_ms = mr_now_ms();
        announce_all(consumer);
        enter(consumer);
        if (take_report(consumer, err) != MR_OK)
            break;
        int64_t until_ms = mr_seat_is_subscribed(seat) ? seat->lease_until_ms : INT64_MAX;
        may_read = seat->seen_ms < until_ms;
        seat->attend_at_ms = may_read ? MR_MIN(until_ms, seat->seen_ms + MR_ATTEND_EVERY_MS) : 0;
    } while (!may_read && mr_consumer_sleep(consumer, deadline_ms));
    pthread_mutex_unlock(&consumer->client.lock);
    return may_read;
}

static bool holds_any(const mr_consumer *consumer)
{
    return !TAILQ_EMPTY(&consumer->feeds);
}

static int give_up_all(mr_consumer *consumer, int64_t deadline_ms, struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    for (struct mr_feed *feed = TAILQ_FIRST(&consumer->feeds), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        if (feed->tenure < MR_TENURE_READING)
            mr_feed_drop(consumer, feed);
        else if (feed->tenure == MR_TENURE_READING)
            feed->tenure = MR_TENURE_REVOKED;
    }
    seat->has_news = true;
    announce_all(consumer);
    while (holds_any(consumer) && mr_seat_await(consumer, deadline_ms)) {
    }
    if (!holds_any(consumer))
        return mr_commits_take_failure(consumer, err);
    while (holds_any(consumer))
        mr_feed_drop(consumer, TAILQ_FIRST(&consumer->feeds));
    return mr_err_set(
        err, MR_ERR_TIMED_OUT,
        "the last commit was not answered, so the group may read some records again: %.400s",
        seat->trouble.code ? seat->trouble.message : "the coordinator is slow");
}

/* Under the lock, with no partition held. */
static void depart(mr_consumer *consumer, int64_t deadline_ms)
{
    struct mr_seat *seat = consumer->seat;
    if (seat->phase == MR_SEAT_INSIDE)
        seat->phase = seat->beats ? MR_SEAT_LEAVING : MR_SEAT_OUTSIDE;
    mr_seat_lose(consumer, &(struct mr_err){0});
    mr_client_poke(&consumer->client);
    deadline_ms = MR_MIN(deadline_ms, mr_deadline_ms(LEAVE_PATIENCE_MS));
    while (seat->phase == MR_SEAT_LEAVING && mr_seat_await(consumer, deadline_ms)) {
    }
    seat->phase = MR_SEAT_OUTSIDE;
    seat->report.code = MR_OK;
}

int mr_seat_leave(mr_consumer *consumer, struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    if (refuse_in_callback(seat, err) != MR_OK)
        return err->code;
    int64_t deadline_ms = mr_deadline_ms(consumer->config->session_timeout_ms);
    pthread_mutex_lock(&consumer->client.lock);
    seat->quitting = true;
    seat->seen_ms = INT64_MAX;
    int rc = give_up_all(consumer, deadline_ms, err);
    depart(consumer, deadline_ms);
    forget_wishes(seat);
    seat->quitting = false;
    pthread_mutex_unlock(&consumer->client.lock);
    return rc;
}

/* Under the lock. Waits until the coordinator has taken a change of the subscription. */
static int await_heard(mr_consumer *consumer, struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    int64_t deadline_ms = mr_deadline_ms(consumer->client.config.client.api_timeout_ms);
    seat->wishes++;
    seat->refusal.code = seat->trouble.code = MR_OK;
    seat->retry_at_ms = 0;
    seat->attend_at_ms = 0;
    mr_client_poke(&consumer->client);
    do
        enter(consumer);
    while (seat->wishes_heard != seat->wishes && !seat->refusal.code &&
           mr_seat_await(consumer, deadline_ms));
    if (seat->wishes_heard == seat->wishes)
        return MR_OK;
    if (seat->trouble.code)
        *err = seat->trouble;
    else
        mr_err_format(err, MR_ERR_TIMED_OUT, "no answer within default.api.timeout.ms");
    return mr_err_wrap(err, "join group \"%.100s\"", consumer->config->group_id);
}

/* Under the lock, once a change that failed has been undone. */
static void retract(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat;
    seat->wishes++;
    seat->report.code = MR_OK;
    seat->retry_at_ms = 0;
    mr_client_poke(&consumer->client);
    if (!mr_seat_is_subscribed(seat))
        depart(consumer, INT64_MAX);
}

static int check_may_subscribe(mr_consumer *consumer, struct mr_err *err)
{
    if (!mr_seat_is_subscribed(consumer->seat) && holds_any(consumer))
        return mr_err_set(
            err, MR_ERR_INVALID_ARGUMENT,
            "a consumer with assigned partitions cannot join a group; unsubscribe first");
    return refuse_in_callback(consumer->seat, err);
}

int mr_seat_subscribe(mr_consumer *consumer, struct mr_topic *topic, struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    pthread_mutex_lock(&consumer->client.lock);
    size_t at = 0;
    while (at < seat->topic_count && seat->topics[at] != topic)
        at++;
    int rc = check_may_subscribe(consumer, err);
    if (rc == MR_OK && at == seat->topic_count) {
        MR_PUSH(seat->topics, seat->topic_count, topic);
        if ((rc = await_heard(consumer, err)) != MR_OK) {
            seat->topic_count--;
            retract(consumer);
        }
    }
    pthread_mutex_unlock(&consumer->client.lock);
    return rc;
}

static int note_old_topics(void *context, void *body, MR_UNUSED struct mr_err *err)
{
    mr_consumer *consumer = context;
    const Mr__MetadataResponse *metadata = body;
    struct mr_id *ids = mr_calloc(metadata->n_topics + 1, sizeof *ids);
    for (size_t i = 0; i < metadata->n_topics; i++)
        ids[i] = mr_id_from(metadata->topics[i]->topic_id);
    qsort(ids, metadata->n_topics, sizeof *ids, mr_ids_order);
    pthread_mutex_lock(&consumer->client.lock);
    free(consumer->seat->old_topics);
    consumer->seat->old_topics = ids;
    consumer->seat->old_topic_count = metadata->n_topics;
    pthread_mutex_unlock(&consumer->client.lock);
    return MR_OK;
}

int mr_consumer_subscribe_pattern(mr_consumer *consumer, const char *pattern, struct mr_err *err)
{
    if (mr_seat_require(consumer, "a pattern", err) != MR_OK ||
        mr_check_text("the pattern", pattern, err) != MR_OK)
        return err->code;
    if (!*pattern)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "the pattern is empty; .* matches all");
    Mr__MetadataRequest request = MR__METADATA_REQUEST__INIT;
    request.all_topics = true;
    struct mr_question question = {MR_API_OF(METADATA), &request, MR_ANY_BROKER, note_old_topics,
                                   .context = consumer};
    if (mr_ask_only(&consumer->client, &question, err) != MR_OK)
        return err->code;
    struct mr_seat *seat = consumer->seat;
    pthread_mutex_lock(&consumer->client.lock);
    int rc = check_may_subscribe(consumer, err);
    if (rc == MR_OK) {
        char *old = seat->pattern, *new = seat->pattern = mr_strdup(pattern);
        if ((rc = await_heard(consumer, err)) != MR_OK) {
            seat->pattern = old;
            retract(consumer);
        }
        free(rc == MR_OK ? old : new);
    }
    pthread_mutex_unlock(&consumer->client.lock);
    return rc;
}
