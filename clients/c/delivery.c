#include "clients/c/producer.h"

enum {
    BUSY_LINGER_MS = 5, /* How long a batch waits for the requests in flight to end. */
    CROWDED_REQUESTS = 4,
    FEW_BATCHES = 32,
};

static void on_packed(struct mr_task *task)
{
    struct mr_parcel *parcel = MR_CONTAINER(task, struct mr_parcel, task);
    parcel->state = MR_PARCEL_READY;
    parcel->producer->busy--;
    mr_client_poke(&parcel->producer->client);
}

static void pack(struct mr_task *task)
{
    struct mr_parcel *parcel = MR_CONTAINER(task, struct mr_parcel, task);
    mr_producer *producer = parcel->producer;
    pthread_mutex_lock(&producer->client.lock);
    struct mr_codecs *codecs = producer->idle_codec_count
                                   ? producer->idle_codecs[--producer->idle_codec_count]
                                   : MR_NEW(struct mr_codecs);
    size_t limit = mr_spread_of(parcel->lane->topic)->batch_bytes;
    pthread_mutex_unlock(&producer->client.lock);
    mr_batch_compress(codecs, (enum mr_codec)producer->config->codec,
                      (int)producer->config->compression_level, parcel->plain.buf.data,
                      &parcel->packed);
    /* What does not compress grows a little, which could take it past the topic's limit. */
    if (parcel->packed.len > MR_MAX(limit, parcel->plain.buf.len))
        parcel->packed.len = 0;
    pthread_mutex_lock(&producer->client.lock);
    MR_PUSH(producer->idle_codecs, producer->idle_codec_count, codecs);
    pthread_mutex_unlock(&producer->client.lock);
    task->run = on_packed;
    mr_loop_post(producer->client.loop, task);
}

static void prepare(mr_producer *producer, struct mr_parcel *parcel)
{
    mr_builder_close(&parcel->plain);
    parcel->state = MR_PARCEL_READY;
    if (producer->config->codec == MR_CODEC_NONE || producer->client.stopped)
        return;
    parcel->state = MR_PARCEL_PACKING;
    parcel->task.run = pack;
    producer->busy++;
    mr_pool_run(producer->packers, &parcel->task);
}

static void take(mr_producer *producer, struct mr_parcels *from, struct mr_parcel *parcel)
{
    struct mr_lane *lane = parcel->lane;
    TAILQ_REMOVE(from, parcel, link);
    if (lane->open == parcel)
        lane->open = NULL;
    if (TAILQ_EMPTY(&lane->outbox.parcels))
        TAILQ_INSERT_TAIL(&producer->active, lane, link);
    TAILQ_INSERT_TAIL(&lane->outbox.parcels, parcel, link);
    prepare(producer, parcel);
}

/* A broker's work goes by batches, so one that is not full had better grow than stand in a queue.
 */
static bool would_queue(const mr_producer *producer, const struct mr_lane *lane)
{
    if (TAILQ_EMPTY(&lane->outbox.parcels))
        return false;
    return producer->busy >= CROWDED_REQUESTS ||
           TAILQ_LAST(&lane->outbox.parcels, mr_parcels)->state < MR_PARCEL_SENT;
}

/* Moves the batches that are full or due to their outboxes. Returns when the next one is due. */
static int64_t collect(mr_producer *producer, int64_t now_ms)
{
    while (!TAILQ_EMPTY(&producer->closed))
        take(producer, &producer->closed, TAILQ_FIRST(&producer->closed));
    int64_t linger_ms = MR_MAX(producer->blocked_senders ? 0 : producer->config->linger_ms,
                               producer->busy ? BUSY_LINGER_MS : 0);
    for (struct mr_parcel *parcel = TAILQ_FIRST(&producer->open), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        if (linger_ms && parcel->serial > producer->urgent_serial &&
            now_ms < parcel->opened_ms + linger_ms)
            return parcel->opened_ms + linger_ms;
        if (!would_queue(producer, parcel->lane) || producer->client.stopped)
            take(producer, &producer->open, parcel);
    }
    return INT64_MAX;
}

/* Walks the records of a batch that we built. */
struct walk {
    struct mr_parcel *parcel;
    struct mr_records records;
    struct mr_buf headers;
    struct mr_record record; /* Its offset counts from the batch's start. */
};

static struct walk walk_start(struct mr_parcel *parcel)
{
    struct walk walk = {.parcel = parcel};
    int rc = mr_records_open(&walk.records, NULL, parcel->plain.buf.data, &(struct mr_err){0});
    MR_ASSERT(rc == MR_OK);
    return walk;
}

static bool walk_next(struct walk *walk)
{
    struct mr_entry entry;
    if (!mr_records_next(&walk->records, &entry)) {
        mr_buf_free(&walk->headers);
        return false;
    }
    const struct mr_parcel *parcel = walk->parcel;
    walk->record = (struct mr_record){
        .topic = parcel->lane->topic->name,
        .key = entry.key,
        .value = entry.value,
        .headers = mr_entry_headers(&entry, &walk->headers),
        .header_count = (size_t)entry.header_count,
        .timestamp_ms = entry.timestamp_ms,
        .offset = entry.offset,
        .partition = parcel->lane->index,
        .leader_epoch = -1,
        .has_partition = true,
        .has_timestamp = true,
        .tag = parcel->tags.len ? ((void **)(void *)parcel->tags.data)[entry.offset] : NULL,
    };
    return true;
}

static void report(mr_producer *producer, struct mr_parcel *parcel)
{
    const struct mr_err *failure = parcel->answer.code == MR_OK ? NULL : &parcel->answer;
    for (struct walk walk = walk_start(parcel); walk_next(&walk);) {
        struct mr_record *record = &walk.record;
        record->offset =
            failure || parcel->base_offset < 0 ? -1 : parcel->base_offset + record->offset;
        record->log_append_time = !failure && parcel->append_time_ms >= 0;
        if (record->log_append_time)
            record->timestamp_ms = parcel->append_time_ms;
        producer->report(producer->report_context, record, failure);
    }
}

/* Keeps its memory for another batch, unless that could leave many small ones in large buffers. */
static void retire(mr_producer *producer, struct mr_parcel *parcel)
{
    TAILQ_REMOVE(&producer->unsettled, parcel, by_age);
    producer->buffered_bytes -= parcel->charged_bytes;
    size_t capacity = mr_parcel_capacity(parcel);
    bool wasteful = capacity > 8 * parcel->charged_bytes &&
                    producer->last_serial - parcel->serial > FEW_BATCHES;
    if (wasteful || producer->spare_bytes + capacity > (size_t)producer->config->buffer_bytes) {
        mr_parcel_free(parcel);
        return;
    }
    producer->spare_bytes += capacity;
    TAILQ_INSERT_HEAD(&producer->spare, parcel, link);
}

/* Puts batches of at most half its size where a refused one was. */
static void split(mr_producer *producer, struct mr_parcel *whole)
{
    struct mr_lane *lane = whole->lane;
    struct mr_spread *spread = lane->topic->state;
    struct mr_parcel *piece = NULL;
    pthread_mutex_lock(&producer->client.lock);
    size_t limit = MR_MIN(spread->batch_bytes, whole->plain.buf.len / 2);
    if (whole->answer.code == MR_ERR_MESSAGE_TOO_LARGE ||
        whole->answer.code == MR_ERR_RECORD_LIST_TOO_LARGE)
        spread->batch_bytes = limit;
    for (struct walk walk = walk_start(whole); walk_next(&walk);) {
        const struct mr_record *r = &walk.record;
        struct mr_content content = {r->timestamp_ms, r->key, r->value, r->headers,
                                     r->header_count};
        if (!piece ||
            piece->plain.buf.len + mr_content_size(&content) + MR_RECORD_OVERHEAD_BYTES > limit) {
            if (piece)
                prepare(producer, piece);
            piece = mr_parcel_new(producer, lane);
            piece->serial = whole->serial;
            piece->opened_ms = whole->opened_ms;
            TAILQ_INSERT_BEFORE(whole, piece, link);
            TAILQ_INSERT_BEFORE(whole, piece, by_age);
        }
        mr_builder_add(&piece->plain, &content);
        if (producer->report)
            mr_put_bytes(&piece->tags, &r->tag, sizeof r->tag);
    }
    MR_ASSERT(piece);
    prepare(producer, piece);
    piece->charged_bytes = whole->charged_bytes;
    whole->charged_bytes = 0;
    TAILQ_REMOVE(&lane->outbox.parcels, whole, link);
    retire(producer, whole);
    pthread_mutex_unlock(&producer->client.lock);
}

/* Fails a batch that ran out of time, with the best guess at why. */
static void give_up(mr_producer *producer, struct mr_parcel *parcel, int code, const char *when)
{
    const char *why = mr_cluster_obstacle(parcel->lane->topic, parcel->lane->index);
    struct mr_err last = parcel->answer.code != MR_OK ? parcel->answer : producer->id_failure;
    if (last.code != MR_OK && !*why)
        why = last.message;
    mr_err_format(&parcel->answer, code, "no acknowledgement %s%s%s", when, *why ? ": " : "", why);
}

static void finish(mr_producer *producer, struct mr_parcel *parcel, struct mr_parcels *finished)
{
    struct mr_lane *lane = parcel->lane;
    TAILQ_REMOVE(&lane->outbox.parcels, parcel, link);
    TAILQ_INSERT_TAIL(finished, parcel, link);
    if (TAILQ_EMPTY(&lane->outbox.parcels))
        TAILQ_REMOVE(&producer->active, lane, link);
    if (parcel->answer.code != MR_OK)
        mr_err_prefix(&parcel->answer, "%s-%d", lane->topic->name, lane->index);
    if (producer->report)
        report(producer, parcel);
}

static void judge(mr_producer *producer, struct mr_lane *lane, int64_t now_ms,
                  struct mr_parcels *finished)
{
    for (;;) {
        struct mr_parcel *first = TAILQ_FIRST(&lane->outbox.parcels);
        if (producer->is_discarding && first && !lane->outbox.in_flight &&
            first->state == MR_PARCEL_READY) {
            mr_err_format(&first->answer, MR_ERR_TRANSACTION_ABORTABLE,
                          "its transaction will not commit");
            finish(producer, first, finished);
            continue;
        }
        switch (mr_outbox_judge(&lane->outbox, producer->config,
                                producer->client.config.client.retry_backoff_ms, now_ms)) {
        case MR_VERDICT_WAIT: return;
        case MR_VERDICT_SPLIT: split(producer, first); break;
        case MR_VERDICT_EXPIRED:
            give_up(producer, first, MR_ERR_REQUEST_TIMED_OUT, "within delivery.timeout.ms");
            /* fall through */
        case MR_VERDICT_DONE: finish(producer, first, finished); break;
        }
    }
}

static void settle(mr_producer *producer, struct mr_parcels *finished)
{
    for (struct mr_parcel *parcel = TAILQ_FIRST(finished), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        if (parcel->answer.code == MR_OK) {
            producer->counts.stored += parcel->plain.count;
        } else {
            if (!producer->unreported_failures)
                producer->first_failure = parcel->answer;
            producer->unreported_failures += parcel->plain.count;
            producer->counts.failed += parcel->plain.count;
            if (producer->stage == MR_STAGE_OPEN)
                producer->stage = MR_STAGE_FAILED;
        }
        retire(producer, parcel);
    }
}

/* When the next pause or delivery timeout ends, or by at_ms. */
static int64_t next_alarm_ms(const mr_producer *producer, int64_t now_ms, int64_t at_ms)
{
    if (producer->id_retry_at_ms > now_ms)
        at_ms = MR_MIN(at_ms, producer->id_retry_at_ms);
    const struct mr_lane *lane;
    TAILQ_FOREACH(lane, &producer->active, link) {
        int64_t expiry_ms =
            TAILQ_FIRST(&lane->outbox.parcels)->opened_ms + producer->config->delivery_timeout_ms;
        if (expiry_ms > now_ms)
            at_ms = MR_MIN(at_ms, expiry_ms);
        if (lane->outbox.retry_at_ms > now_ms)
            at_ms = MR_MIN(at_ms, lane->outbox.retry_at_ms);
    }
    return at_ms;
}

void mr_delivery_pump(struct mr_client *client)
{
    mr_producer *producer = MR_CONTAINER(client, mr_producer, client);
    int64_t now_ms = mr_now_ms();
    struct mr_parcels finished = TAILQ_HEAD_INITIALIZER(finished);
    for (struct mr_lane *lane = TAILQ_FIRST(&producer->active), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        judge(producer, lane, now_ms, &finished);
    }
    bool progressed = !TAILQ_EMPTY(&finished);
    pthread_mutex_lock(&client->lock);
    settle(producer, &finished);
    int64_t due_ms = collect(producer, now_ms);
    producer->alarm_covers_open = due_ms != INT64_MAX;
    producer->is_discarding =
        producer->stage == MR_STAGE_ABORTING || producer->stage == MR_STAGE_FAILED;
    pthread_mutex_unlock(&client->lock);
    if (progressed)
        pthread_cond_broadcast(&producer->progress);
    if (!producer->is_discarding)
        mr_shipments_send(producer, now_ms);
    else if (!producer->busy && !TAILQ_EMPTY(&producer->active))
        mr_client_poke(client);
    mr_client_set_alarm(client, next_alarm_ms(producer, now_ms, due_ms));
}

static void abandon(struct mr_task *task)
{
    mr_producer *producer = MR_CONTAINER(task, mr_producer, farewell);
    struct mr_parcels finished = TAILQ_HEAD_INITIALIZER(finished);
    producer->urgent_serial = UINT64_MAX;
    collect(producer, 0);
    for (struct mr_lane *lane; (lane = TAILQ_FIRST(&producer->active));) {
        struct mr_parcel *first = TAILQ_FIRST(&lane->outbox.parcels);
        if (first->state != MR_PARCEL_ANSWERED || first->answer.code != MR_OK)
            give_up(producer, first, MR_ERR_TIMED_OUT, "before the producer closed");
        finish(producer, first, &finished);
    }
    settle(producer, &finished);
}

void mr_delivery_abandon(mr_producer *producer)
{
    producer->farewell.run = abandon;
    mr_loop_post(producer->client.loop, &producer->farewell);
}
