#include "clients/c/seat.h"

enum { FOLLOWER_REST_MS = 5000 };

struct mr_fetch {
    mr_consumer *consumer;
    struct mr_broker *broker;
    struct mr_feed **feeds;
    size_t feed_count;
    struct mr_topic **topics;
    size_t topic_count;
    bool is_partial; /* It and its answer name only what has changed. */
};

void mr_haul_free(struct mr_haul *haul)
{
    if (!haul)
        return;
    for (size_t i = 0; i < haul->piece_count; i++)
        free(haul->pieces[i].err);
    mr_response_free(haul->response);
    free(haul->pieces);
    free(haul);
}

void mr_consumer_nudge(mr_consumer *consumer)
{
    if (consumer->waiting)
        sem_post(&consumer->news);
    consumer->waiting = false;
}

static void queue_error(mr_consumer *consumer, struct mr_feed *feed, const struct mr_err *err)
{
    struct mr_haul *haul = MR_NEW(struct mr_haul);
    struct mr_piece piece = {feed, feed->generation, .err = MR_NEW(struct mr_err)};
    *piece.err = *err;
    MR_PUSH(haul->pieces, haul->piece_count, piece);
    TAILQ_INSERT_TAIL(&consumer->hauls, haul, link);
    mr_consumer_nudge(consumer);
}

void mr_feed_stop(mr_consumer *consumer, struct mr_feed *feed, int code, const char *message)
{
    struct mr_err err;
    mr_err_from_reply(&err, code, message);
    queue_error(consumer, feed, &err);
    feed->stopped = true;
    feed->fetch = NULL;
}

void mr_fetcher_on_topic(struct mr_client *client, struct mr_topic *topic)
{
    mr_consumer *consumer = MR_CONTAINER(client, mr_consumer, client);
    struct mr_interest *interest = topic->state;
    if (!interest) {
        interest = topic->state = MR_NEW(struct mr_interest);
        interest->first_id = topic->id;
        interest->first_count = topic->partition_count;
    }
    if (consumer->seat)
        consumer->seat->has_claims = true;
    for (int32_t i = 0; i < topic->slot_count; i++) {
        struct mr_feed *feed = mr_feed_find(topic, i);
        if (!topic->slots[i] && interest->subscribed && i < topic->partition_count)
            mr_feed_get(consumer, topic, i);
        if (mr_feed_is_users(feed) && !feed->stopped &&
            (topic->missing || !mr_id_equal(&feed->topic_id, &topic->id)))
            mr_feed_stop(consumer, feed, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                         "the topic was deleted");
    }
}

/* Keeps the whole batches, since a broker may cut the last one short, and moves past them. */
static void take_batches(struct mr_haul *haul, struct mr_feed *feed,
                         const Mr__FetchedPartition *result)
{
    struct mr_slice records = mr_records_slice(result->records);
    size_t whole = 0;
    while (records.len - whole >= MR_BATCH_PREFIX_BYTES) {
        const uint8_t *batch = records.data + whole;
        if (mr_batch_size(batch) > records.len - whole)
            break;
        if (mr_batch_size(batch) < MR_BATCH_HEADER_BYTES) { /* The reader will say so, and stop. */
            whole = records.len;
            break;
        }
        whole += mr_batch_size(batch);
        feed->fetch_offset = MR_MAX(feed->fetch_offset, mr_batch_next_offset(batch));
    }
    struct mr_piece piece = {feed, feed->generation, .batches = mr_reader(records.data, whole),
                             .aborts = mr_abort_filter_new(&haul->response->arena, result)};
    if (whole)
        MR_PUSH(haul->pieces, haul->piece_count, piece);
}

static void back_off(mr_consumer *consumer, struct mr_feed *feed)
{
    feed->retry_at_ms = mr_deadline_ms(consumer->client.config.client.retry_backoff_ms);
    mr_refresh_soon(&consumer->client);
}

/* Returns whether the feed had a follower to leave. Only the leader's word on an error counts. */
static bool leave_follower(struct mr_feed *feed)
{
    if (!feed->follower)
        return false;
    feed->follower = NULL;
    feed->detour_until_ms = mr_deadline_ms(FOLLOWER_REST_MS);
    return true;
}

static void take_referral(mr_consumer *consumer, struct mr_feed *feed, int32_t broker_id)
{
    feed->referrer = feed->last_source;
    feed->follower = mr_cluster_broker(&consumer->client, broker_id);
    feed->detour_until_ms = mr_deadline_ms(consumer->client.config.client.metadata_max_age_ms);
    if (!feed->follower)
        mr_refresh_soon(&consumer->client);
    if (!feed->follower || feed->follower == feed->referrer) {
        feed->follower = NULL;
        feed->detour_until_ms = mr_deadline_ms(FOLLOWER_REST_MS);
    }
}

/* Where to fetch from, or NULL. */
static struct mr_broker *find_source(struct mr_feed *feed, int64_t now_ms)
{
    struct mr_broker *leader = mr_topic_leader(feed->topic, feed->index);
    if (feed->follower && (now_ms >= feed->detour_until_ms || leader != feed->referrer)) {
        feed->follower = NULL;
        feed->detour_until_ms = 0;
    }
    if (feed->follower &&
        (!feed->follower->is_listed || mr_timer_is_running(&feed->follower->data.rest)))
        leave_follower(feed);
    return feed->follower ? feed->follower : leader;
}

static void take_partition(mr_consumer *consumer, struct mr_haul *haul, struct mr_feed *feed,
                           const Mr__FetchedPartition *result)
{
    feed->fetch = NULL;
    if (result->error && leave_follower(feed))
        return;
    if (result->error && mr_code_is_retriable(result->error) &&
        result->error != MR_ERR_CORRUPT_MESSAGE) {
        back_off(consumer, feed);
        return;
    }
    if (result->error) {
        mr_feed_stop(consumer, feed, result->error, result->error_message);
        return;
    }
    if (result->preferred_read_replica >= 0)
        take_referral(consumer, feed, result->preferred_read_replica);
    feed->stalled_since_ms = 0;
    feed->start_offset = result->log_start_offset;
    int64_t end = consumer->client.read_committed && result->last_stable_offset >= 0
                      ? result->last_stable_offset
                      : result->high_watermark;
    /* A follower or a new leader may not know all that is committed. */
    feed->end_offset = MR_MAX(end, feed->fresh ? -1 : feed->end_offset);
    feed->fresh = false;
    int64_t before = feed->fetch_offset;
    take_batches(haul, feed, result);
    if (feed->fetch_offset != before) {
        TAILQ_REMOVE(&consumer->feeds, feed, link);
        TAILQ_INSERT_TAIL(&consumer->feeds, feed, link);
    }
}

/* Answers tend to come in the order asked, so the search starts there. */
static struct mr_topic *find_topic(const struct mr_fetch *fetch, size_t hint,
                                   const Mr__FetchedTopic *result)
{
    struct mr_id id = mr_id_from(result->topic_id);
    for (size_t i = 0; i < fetch->topic_count; i++) {
        struct mr_topic *topic = fetch->topics[(hint + i) % fetch->topic_count];
        if (mr_id_is_set(&id) ? mr_id_equal(&id, &topic->id) : !strcmp(result->name, topic->name))
            return topic;
    }
    return NULL;
}

static void take_response(struct mr_fetch *fetch, struct mr_haul *haul)
{
    const Mr__FetchResponse *body = haul->response->body;
    for (size_t t = 0; t < body->n_topics; t++) {
        struct mr_topic *topic = find_topic(fetch, t, body->topics[t]);
        for (size_t p = 0; topic && p < body->topics[t]->n_partitions; p++) {
            const Mr__FetchedPartition *result = body->topics[t]->partitions[p];
            struct mr_feed *feed = mr_feed_find(topic, result->index);
            if (feed && feed->fetch == fetch)
                take_partition(fetch->consumer, haul, feed, result);
        }
    }
}

static void note_session(struct mr_broker *broker, const Mr__FetchResponse *body)
{
    bool goes_on =
        body && !body->error && body->session_id && broker->fetch_session.epoch < INT32_MAX;
    broker->fetch_session.epoch = goes_on ? broker->fetch_session.epoch + 1 : 0;
    if (goes_on)
        broker->fetch_session.id = body->session_id;
}

static void on_fetched(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct mr_fetch *fetch = context;
    mr_consumer *consumer = fetch->consumer;
    struct mr_haul *haul = MR_NEW(struct mr_haul);
    *haul = (struct mr_haul){fetch->broker, .response = response};
    pthread_mutex_lock(&consumer->client.lock);
    const Mr__FetchResponse *body = response ? response->body : NULL;
    if (body)
        take_response(fetch, haul);
    note_session(fetch->broker, body);
    for (size_t i = 0; i < fetch->feed_count; i++) {
        struct mr_feed *feed = fetch->feeds[i];
        if (feed->fetch != fetch)
            continue;
        feed->fetch = NULL;
        if (body && fetch->is_partial) { /* Nothing is new, or else the session has gone. */
            feed->stalled_since_ms = 0;
            continue;
        }
        if (leave_follower(feed))
            continue;
        if (!response && !mr_code_is_retriable(err->code))
            mr_feed_stop(consumer, feed, err->code, err->message);
        else if (fetch->broker->data.channel) /* If not, the link has its own pause. */
            back_off(consumer, feed);
    }
    if (haul->piece_count) {
        TAILQ_INSERT_TAIL(&consumer->hauls, haul, link);
        fetch->broker->held++;
    } else {
        mr_haul_free(haul);
    }
    bool waiting = consumer->waiting;
    consumer->waiting = false;
    pthread_mutex_unlock(&consumer->client.lock);
    if (waiting)
        sem_post(&consumer->news);
    fetch->broker->in_flight = 0;
    mr_link_arrive(&fetch->broker->data);
    free(fetch->feeds);
    free(fetch->topics);
    free(fetch);
    mr_client_poke(&consumer->client);
}

static bool wants_fetch(const struct mr_feed *feed, int64_t now_ms)
{
    return feed->tenure == MR_TENURE_READING && !feed->fetch && !feed->paused && !feed->stopped &&
           feed->retry_at_ms <= now_ms;
}

/* A session goes on for as long as the same partitions are read and none has jumped. */
static void choose_session(struct mr_fetch *fetch, Mr__FetchRequest *request)
{
    struct mr_broker *broker = fetch->broker;
    fetch->is_partial =
        broker->fetch_session.epoch && broker->fetch_session.feed_count == fetch->feed_count;
    for (size_t i = 0; fetch->is_partial && i < fetch->feed_count; i++) {
        const struct mr_feed *feed = fetch->feeds[i];
        fetch->is_partial = !feed->fresh && feed->told.broker == broker &&
                            feed->told.serial == broker->fetch_session.serial;
    }
    if (!fetch->is_partial) {
        broker->fetch_session.epoch = 0;
        broker->fetch_session.serial++;
        broker->fetch_session.feed_count = fetch->feed_count;
    }
    request->session_id = broker->fetch_session.id;
    request->session_epoch = broker->fetch_session.epoch;
}

/* Returns whether the session lacks where the feed now is, and takes it as told. */
static bool must_tell(const struct mr_fetch *fetch, struct mr_feed *feed)
{
    int32_t leader_epoch = feed->topic->leaders[feed->index].epoch;
    if (fetch->is_partial && feed->told.offset == feed->fetch_offset &&
        feed->told.leader_epoch == leader_epoch)
        return false;
    feed->told.broker = fetch->broker;
    feed->told.serial = fetch->broker->fetch_session.serial;
    feed->told.offset = feed->fetch_offset;
    feed->told.leader_epoch = leader_epoch;
    return true;
}

/* Lists each topic once, in the order of its longest unserved partition. */
static void list_feeds(struct mr_fetch *fetch, Mr__FetchRequest *request, struct mr_arena *arena)
{
    request->topics = mr_arena_alloc(arena, fetch->feed_count * sizeof(Mr__FetchTopic *));
    for (size_t i = 0; i < fetch->feed_count; i++) {
        struct mr_feed *feed = fetch->feeds[i];
        struct mr_interest *interest = feed->topic->state;
        if (!interest->asked) {
            interest->asked = MR_MESSAGE(arena, fetch_topic);
            interest->asked->name = feed->topic->name;
            interest->asked->topic_id = mr_id_bytes(arena, &feed->topic->id);
            interest->asked->partitions = mr_arena_alloc(arena, (size_t)feed->topic->slot_count *
                                                                    sizeof(Mr__FetchPartition *));
            MR_PUSH(fetch->topics, fetch->topic_count, feed->topic);
        }
        if (!must_tell(fetch, feed))
            continue;
        if (!interest->asked->n_partitions)
            request->topics[request->n_topics++] = interest->asked;
        Mr__FetchPartition *partition = MR_MESSAGE(arena, fetch_partition);
        partition->index = feed->index;
        partition->offset = feed->fetch_offset;
        partition->leader_epoch = feed->told.leader_epoch;
        partition->max_bytes = (int32_t)fetch->consumer->config->partition_max_bytes;
        interest->asked->partitions[interest->asked->n_partitions++] = partition;
    }
    for (size_t i = 0; i < fetch->topic_count; i++)
        ((struct mr_interest *)fetch->topics[i]->state)->asked = NULL;
}

static void send_fetch(mr_consumer *consumer, struct mr_broker *broker, int64_t now_ms)
{
    const struct mr_consumer_config *config = consumer->config;
    struct mr_fetch *fetch = MR_NEW(struct mr_fetch);
    *fetch = (struct mr_fetch){consumer, .broker = broker};
    bool fresh = false, behind = false, names_rack = config->rack;
    struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link) {
        if (wants_fetch(feed, now_ms) && find_source(feed, now_ms) == broker) {
            feed->last_source = broker;
            names_rack &= feed->follower || now_ms >= feed->detour_until_ms;
            feed->fetch = fetch;
            fresh |= feed->fresh;
            behind |= feed->fetch_offset < feed->end_offset;
            MR_PUSH(fetch->feeds, fetch->feed_count, feed);
        }
    }
    struct mr_arena arena = {0};
    Mr__FetchRequest *request = MR_MESSAGE(&arena, fetch_request);
    /* The first answer tells where the end is, so it must not wait for records. */
    request->max_wait_ms = fresh ? 0 : (int32_t)config->fetch_wait_ms;
    request->min_bytes = (int32_t)config->fetch_min_bytes;
    request->max_bytes = (int32_t)config->fetch_max_bytes;
    request->read_committed = consumer->client.read_committed;
    if (names_rack)
        request->rack = (char *)config->rack;
    choose_session(fetch, request);
    list_feeds(fetch, request, &arena);
    broker->in_flight = 1;
    broker->may_be_parked = !fresh && !behind;
    mr_link_await(&broker->data, request->max_wait_ms);
    mr_channel_call(broker->data.channel, MR_API_OF(FETCH), request,
                    request->max_wait_ms + consumer->client.config.client.request_timeout_ms,
                    on_fetched, fetch);
    mr_arena_free(&arena);
}

/* Tells the user, once in each request.timeout.ms, of a partition that cannot be reached. */
static void note_stall(mr_consumer *consumer, struct mr_feed *feed, int64_t now_ms)
{
    int64_t patience_ms = consumer->client.config.client.request_timeout_ms;
    if (!feed->stalled_since_ms)
        feed->stalled_since_ms = now_ms;
    if (now_ms - feed->stalled_since_ms < patience_ms || !TAILQ_EMPTY(&consumer->hauls))
        return;
    struct mr_err err;
    mr_err_format(&err, MR_ERR_NETWORK_EXCEPTION,
                  "out of reach for %" PRId64 " ms, and the consumer keeps trying: %s", patience_ms,
                  mr_cluster_obstacle(feed->topic, feed->index));
    queue_error(consumer, feed, &err);
    TAILQ_FOREACH(feed, &consumer->feeds, link)
        feed->stalled_since_ms = 0;
}

int64_t mr_fetcher_pump(mr_consumer *consumer)
{
    struct mr_client *client = &consumer->client;
    int64_t now_ms = mr_now_ms(), alarm_ms = INT64_MAX;
    struct mr_broker *parked = NULL;
    pthread_mutex_lock(&client->lock);
    for (struct mr_feed *feed = consumer->started ? TAILQ_FIRST(&consumer->feeds) : NULL; feed;
         feed = TAILQ_NEXT(feed, link)) {
        if (feed->retry_at_ms > now_ms)
            alarm_ms = MR_MIN(alarm_ms, feed->retry_at_ms);
        if (!wants_fetch(feed, now_ms))
            continue;
        struct mr_broker *source = find_source(feed, now_ms);
        if (feed->follower ? !mr_link_channel(&source->data)
                           : !mr_cluster_route(client, feed->topic, feed->index))
            note_stall(consumer, feed, now_ms);
        else if (!source->in_flight && source->held < MR_MAX_HELD_FETCHES)
            send_fetch(consumer, source, now_ms);
        else if (source->in_flight && source->may_be_parked &&
                 (feed->fresh || source != feed->last_source))
            parked = source;
    }
    pthread_mutex_unlock(&client->lock);
    if (parked) /* Neither protocol has another way to call off a fetch that waits for records. */
        mr_link_reset(&parked->data);
    return alarm_ms;
}
