#include "clients/c/seat.h"
#include "common/record/check.h"

static void pump(struct mr_client *client)
{
    mr_consumer *consumer = MR_CONTAINER(client, mr_consumer, client);
    int64_t seat_ms = consumer->seat ? mr_seat_pump(consumer) : INT64_MAX;
    int64_t fetch_ms = mr_fetcher_pump(consumer);
    mr_client_set_alarm(client, MR_MIN(seat_ms, fetch_ms));
}

mr_consumer *mr_consumer_open(const char *options, struct mr_err *err)
{
    static const struct mr_client_role role = {pump, mr_fetcher_on_topic};
    mr_consumer *consumer = MR_NEW(mr_consumer);
    if (mr_client_open(&consumer->client, options, &role, err) != MR_OK) {
        free(consumer);
        return NULL;
    }
    consumer->config = &consumer->client.config.consumer;
    consumer->client.read_committed = consumer->config->isolation == MR_READ_COMMITTED;
    sem_init(&consumer->news, 0, 0);
    TAILQ_INIT(&consumer->feeds);
    TAILQ_INIT(&consumer->hauls);
    if (consumer->config->group_id)
        mr_seat_open(consumer);
    return consumer;
}

void mr_consumer_close(mr_consumer *consumer)
{
    if (!consumer)
        return;
    mr_consumer_unsubscribe(consumer, &(struct mr_err){0});
    mr_client_stop(&consumer->client);
    if (consumer->seat)
        mr_link_reset(&consumer->seat->link);
    mr_client_free(&consumer->client);
    mr_seat_free(consumer->seat);
    free(consumer->assignment);
    for (struct mr_haul *haul = TAILQ_FIRST(&consumer->hauls), *next; haul; haul = next) {
        next = TAILQ_NEXT(haul, link);
        mr_haul_free(haul);
    }
    mr_haul_free(consumer->haul);
    mr_codecs_free(&consumer->codecs);
    mr_buf_free(&consumer->headers);
    sem_destroy(&consumer->news);
    free(consumer);
}

void mr_consumer_wake(mr_consumer *consumer)
{
    consumer->woken = true;
    sem_post(&consumer->news);
}

/* An error that is still queued counts as something to read. */
static bool all_at_end(const mr_consumer *consumer)
{
    const struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link)
        if (feed->tenure < MR_TENURE_READING ||
            (feed->tenure == MR_TENURE_READING && !feed->paused && !mr_feed_at_end(feed) &&
             !(feed->stopped && !consumer->batch && TAILQ_EMPTY(&consumer->hauls))))
            return false;
    return !mr_seat_is_subscribed(consumer->seat) ||
           (!TAILQ_EMPTY(&consumer->feeds) && !consumer->seat->is_naming);
}

bool mr_consumer_at_end(mr_consumer *consumer)
{
    pthread_mutex_lock(&consumer->client.lock);
    bool at_end = all_at_end(consumer);
    pthread_mutex_unlock(&consumer->client.lock);
    return at_end;
}

bool mr_consumer_sleep(mr_consumer *consumer, int64_t deadline_ms)
{
    if (mr_now_ms() >= deadline_ms || atomic_exchange(&consumer->woken, false))
        return false;
    consumer->waiting = true;
    if (consumer->seat)
        consumer->seat->seen_ms = INT64_MAX;
    pthread_mutex_unlock(&consumer->client.lock);
    struct timespec until = mr_timespec(deadline_ms);
    sem_clockwait(&consumer->news, CLOCK_MONOTONIC, &until);
    pthread_mutex_lock(&consumer->client.lock);
    consumer->waiting = false;
    if (consumer->seat)
        consumer->seat->seen_ms = mr_now_ms();
    return true;
}

/* Gives back the haul that was read, and takes the next. False if neither that nor news of the
 * group comes in time. */
static bool next_haul(mr_consumer *consumer, int64_t deadline_ms)
{
    struct mr_client *client = &consumer->client;
    struct mr_broker *source = consumer->haul ? consumer->haul->broker : NULL;
    mr_haul_free(consumer->haul);
    mr_codecs_trim(&consumer->codecs);
    consumer->haul = NULL;
    consumer->piece = NULL;
    pthread_mutex_lock(&client->lock);
    if ((source && source->held-- == MR_MAX_HELD_FETCHES) || !consumer->started)
        mr_client_poke(client);
    consumer->started = true;
    const struct mr_seat *seat = consumer->seat;
    if (seat && TAILQ_EMPTY(&consumer->hauls))
        mr_commits_note_progress(consumer);
    while (TAILQ_EMPTY(&consumer->hauls) && !(seat && seat->has_news) &&
           !(consumer->config->stop_at_end && all_at_end(consumer)) &&
           mr_consumer_sleep(consumer, deadline_ms)) {
    }
    bool has_news = seat && seat->has_news;
    consumer->haul = TAILQ_FIRST(&consumer->hauls);
    if (consumer->haul) {
        TAILQ_REMOVE(&consumer->hauls, consumer->haul, link);
        consumer->piece = consumer->haul->pieces;
    }
    pthread_mutex_unlock(&client->lock);
    return consumer->haul || has_news;
}

static int fail(const struct mr_feed *feed, struct mr_err *err)
{
    return mr_err_wrap(err, "read %s-%d at offset %" PRId64, feed->topic->name, feed->index,
                       feed->position);
}

static int stop_at_damage(mr_consumer *consumer, struct mr_err *err)
{
    struct mr_feed *feed = consumer->piece->feed;
    pthread_mutex_lock(&consumer->client.lock);
    feed->generation++;
    feed->stopped = true;
    feed->fetch = NULL;
    pthread_mutex_unlock(&consumer->client.lock);
    consumer->batch = NULL;
    return fail(feed, err);
}

static int take_error(mr_consumer *consumer, struct mr_piece *piece, struct mr_err *err)
{
    struct mr_feed *feed = piece->feed;
    *err = *piece->err;
    free(piece->err);
    piece->err = NULL;
    fail(feed, err);
    return err->code == MR_ERR_OFFSET_OUT_OF_RANGE ? mr_feed_recover(consumer, feed, err)
                                                   : err->code;
}

/* Leaves batch NULL if there is nothing in it for the user. */
static int open_batch(mr_consumer *consumer, struct mr_piece *piece, struct mr_err *err)
{
    const uint8_t *batch = piece->batches.at;
    size_t left = mr_reader_left(&piece->batches);
    bool suspect =
        mr_batch_size(batch) < MR_BATCH_HEADER_BYTES || mr_batch_magic(batch) != MR_BATCH_MAGIC;
    if ((consumer->config->check_crcs || suspect) && mr_batch_check_crc(batch, left, err) != MR_OK)
        return stop_at_damage(consumer, err);
    piece->batches.at += mr_batch_size(batch);
    struct mr_feed *feed = piece->feed;
    if (mr_abort_filter_hides(&piece->aborts, batch)) {
        bool is_untouched = feed->position == feed->start_at;
        feed->position = MR_MAX(feed->position, mr_batch_next_offset(batch));
        if (is_untouched)
            feed->start_at = feed->position;
        return MR_OK;
    }
    if (mr_records_open(&consumer->records, &consumer->codecs, batch, err) != MR_OK)
        return stop_at_damage(consumer, err);
    consumer->batch = batch;
    consumer->record = (struct mr_record){
        .topic = feed->topic->name,
        .partition = feed->index,
        .leader_epoch = mr_batch_leader_epoch(batch),
        .has_partition = true,
        .has_timestamp = true,
        .log_append_time = mr_batch_has(batch, MR_BATCH_LOG_APPEND_TIME),
    };
    return MR_OK;
}

/* The clock is read only if it may come to waiting. */
static int64_t deadline_of(int timeout_ms, int64_t *deadline_ms)
{
    if (!*deadline_ms)
        *deadline_ms = mr_deadline_ms(timeout_ms);
    return *deadline_ms;
}

/* Closes the batch that was read, and opens the next, unless the group needs attention first. False
 * on an error or at the deadline. */
static bool next_batch(mr_consumer *consumer, int timeout_ms, int64_t *deadline_ms,
                       struct mr_err *err)
{
    if (consumer->batch && consumer->records.reader.failed) {
        mr_records_malformed(consumer->batch, consumer->records.left, err);
        stop_at_damage(consumer, err);
        return false;
    }
    if (consumer->batch) { /* Compaction can remove its last records. */
        struct mr_feed *feed = consumer->piece->feed;
        feed->position = MR_MAX(feed->position, mr_batch_next_offset(consumer->batch));
        consumer->batch = NULL;
    }
    int rc = MR_OK;
    bool goes_on = true;
    while (rc == MR_OK && goes_on && !consumer->batch) {
        struct mr_piece *piece = consumer->piece;
        bool current = piece && piece->generation == piece->feed->generation;
        if (current && piece->err) {
            rc = take_error(consumer, piece, err);
        } else if (current && piece->batches.at != piece->batches.end) {
            rc = open_batch(consumer, piece, err);
        } else if (piece && piece + 1 < consumer->haul->pieces + consumer->haul->piece_count) {
            consumer->piece++;
        } else {
            goes_on = next_haul(consumer, deadline_of(timeout_ms, deadline_ms));
            if (!consumer->haul)
                break;
        }
    }
    err->code = rc;
    if (rc == MR_OK)
        err->message[0] = '\0';
    return rc == MR_OK && goes_on;
}

const struct mr_record *mr_consumer_next(mr_consumer *consumer, int timeout_ms, struct mr_err *err)
{
    int64_t deadline_ms = 0;
    do {
        if (consumer->seat && !MR_LIKELY(!mr_seat_needs_attention(consumer->seat)) &&
            !mr_seat_attend(consumer, deadline_of(timeout_ms, &deadline_ms), err))
            return NULL;
        for (struct mr_entry entry;
             consumer->batch && mr_records_next(&consumer->records, &entry);) {
            struct mr_feed *feed = consumer->piece->feed;
            if (!MR_LIKELY(entry.offset >= feed->position))
                continue;
            feed->position = mr_wrapping_add(entry.offset, 1);
            struct mr_record *record = &consumer->record;
            record->offset = entry.offset;
            record->timestamp_ms = entry.timestamp_ms;
            record->key = entry.key;
            record->value = entry.value;
            record->header_count = (size_t)entry.header_count;
            record->headers = mr_entry_headers(&entry, &consumer->headers);
            return record;
        }
    } while (next_batch(consumer, timeout_ms, &deadline_ms, err));
    return NULL;
}
