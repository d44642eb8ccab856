#include "clients/c/consumer.h"

#include "common/record/check.h"

mr_consumer *mr_consumer_open(const char *options, struct mr_err *err)
{
    static const struct mr_client_role role = {mr_fetcher_pump, mr_fetcher_on_topic};
    mr_consumer *consumer = MR_NEW(mr_consumer);
    if (mr_client_open(&consumer->client, options, &role, err) != MR_OK) {
        free(consumer);
        return NULL;
    }
    consumer->config = &consumer->client.config.consumer;
    sem_init(&consumer->news, 0, 0);
    TAILQ_INIT(&consumer->feeds);
    TAILQ_INIT(&consumer->hauls);
    if (!consumer->config->group_id)
        return consumer;
    mr_consumer_close(consumer);
    mr_err_format(err, MR_ERR_INVALID_CONFIG,
                  "consumer groups are not supported yet; leave group.id out, and a subscription "
                  "reads all of its topic's partitions");
    return NULL;
}

void mr_consumer_close(mr_consumer *consumer)
{
    if (!consumer)
        return;
    mr_client_stop(&consumer->client);
    mr_client_free(&consumer->client);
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
        if (!feed->paused && !mr_feed_at_end(feed) &&
            !(feed->stopped && !consumer->batch && TAILQ_EMPTY(&consumer->hauls)))
            return false;
    return true;
}

bool mr_consumer_at_end(mr_consumer *consumer)
{
    pthread_mutex_lock(&consumer->client.lock);
    bool at_end = all_at_end(consumer);
    pthread_mutex_unlock(&consumer->client.lock);
    return at_end;
}

/* Gives back the haul that was read, and takes the next. False if none comes in time. */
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
    while (TAILQ_EMPTY(&consumer->hauls) && mr_now_ms() < deadline_ms &&
           !(consumer->config->stop_at_end && all_at_end(consumer)) &&
           !atomic_exchange(&consumer->woken, false)) {
        consumer->waiting = true;
        pthread_mutex_unlock(&client->lock);
        struct timespec until = mr_timespec(deadline_ms);
        sem_clockwait(&consumer->news, CLOCK_MONOTONIC, &until);
        pthread_mutex_lock(&client->lock);
    }
    consumer->waiting = false;
    consumer->haul = TAILQ_FIRST(&consumer->hauls);
    if (consumer->haul) {
        TAILQ_REMOVE(&consumer->hauls, consumer->haul, link);
        consumer->piece = consumer->haul->pieces;
    }
    pthread_mutex_unlock(&client->lock);
    return consumer->haul;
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
    const struct mr_feed *feed = piece->feed;
    *err = *piece->err;
    free(piece->err);
    piece->err = NULL;
    if (err->code == MR_ERR_OFFSET_OUT_OF_RANGE && consumer->config->reset != MR_RESET_NONE &&
        mr_consumer_seek(consumer, feed->topic->name, feed->index,
                         mr_consumer_reset_point(consumer), err) == MR_OK)
        return MR_OK;
    return fail(feed, err);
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
    if (mr_batch_has(batch, MR_BATCH_CONTROL)) {
        feed->position = MR_MAX(feed->position, mr_batch_next_offset(batch));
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

/* Closes the batch that was read, and opens the next. False on an error or at the deadline. */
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
    while (rc == MR_OK && !consumer->batch) {
        struct mr_piece *piece = consumer->piece;
        bool current = piece && piece->generation == piece->feed->generation;
        if (current && piece->err) {
            rc = take_error(consumer, piece, err);
        } else if (current && piece->batches.at != piece->batches.end) {
            rc = open_batch(consumer, piece, err);
        } else if (piece && piece + 1 < consumer->haul->pieces + consumer->haul->piece_count) {
            consumer->piece++;
        } else {
            if (!*deadline_ms)
                *deadline_ms = mr_deadline_ms(timeout_ms);
            if (!next_haul(consumer, *deadline_ms))
                break;
        }
    }
    err->code = rc;
    if (rc == MR_OK)
        err->message[0] = '\0';
    return consumer->batch;
}

const struct mr_record *mr_consumer_next(mr_consumer *consumer, int timeout_ms, struct mr_err *err)
{
    int64_t deadline_ms = 0; /* The clock is read only if it comes to waiting. */
    do {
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
