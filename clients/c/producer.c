#include "clients/c/producer.h"

#include "clients/c/admin.h"
#include "clients/c/murmur2.h"
#include "common/base/resources.h"

enum { SHORTEST_RUN_BYTES = 16 * 1024, MAX_PACKERS = 8, CLOCK_STRIDE = 64 };

static void on_topic(struct mr_client *client, struct mr_topic *topic)
{
    if (!topic->state) {
        struct mr_spread *spread = topic->state = MR_NEW(struct mr_spread);
        spread->batch_bytes = (size_t)client->config.producer.batch_bytes;
        /* Or short-lived producers would all write to the same partition. */
        spread->partition = (mr_load32(mr_id_random().bytes) & INT32_MAX) % topic->partition_count;
    }
}

static size_t packer_count(void)
{
    int64_t cores = mr_usable_cores();
    return (size_t)MR_MIN(cores, MAX_PACKERS);
}

mr_producer *mr_producer_open(const char *options, struct mr_err *err)
{
    static const struct mr_client_role role = {mr_delivery_pump, on_topic};
    mr_producer *producer = MR_NEW(mr_producer);
    if (mr_client_open(&producer->client, options, &role, err) != MR_OK) {
        free(producer);
        return NULL;
    }
    producer->config = &producer->client.config.producer;
    producer->client.create_topics = producer->config->create_topics;
    pthread_cond_init(&producer->progress, NULL);
    TAILQ_INIT(&producer->open);
    TAILQ_INIT(&producer->closed);
    TAILQ_INIT(&producer->spare);
    TAILQ_INIT(&producer->unsettled);
    TAILQ_INIT(&producer->active);
    producer->packers = mr_pool_new(packer_count());
    producer->id = -1;
    return producer;
}

void mr_producer_on_delivery(mr_producer *producer, mr_delivery_fn *report, void *context)
{
    producer->report = report;
    producer->report_context = context;
}

void mr_producer_set_partitioner(mr_producer *producer, mr_partitioner_fn *choose, void *context)
{
    producer->choose = choose;
    producer->choose_context = context;
}

struct mr_parcel *mr_parcel_new(mr_producer *producer, struct mr_lane *lane)
{
    struct mr_parcel *parcel = TAILQ_FIRST(&producer->spare);
    if (parcel) {
        TAILQ_REMOVE(&producer->spare, parcel, link);
        producer->spare_bytes -= mr_parcel_capacity(parcel);
    } else {
        parcel = MR_NEW(struct mr_parcel);
    }
    parcel->plain.count = 0;
    parcel->plain.buf.len = parcel->packed.len = parcel->tags.len = parcel->charged_bytes = 0;
    parcel->producer = producer;
    parcel->lane = lane;
    parcel->sequence = -1;
    parcel->attempts = parcel->answer.code = 0;
    return parcel;
}

void mr_parcel_free(struct mr_parcel *parcel)
{
    mr_buf_free(&parcel->plain.buf);
    mr_buf_free(&parcel->packed);
    mr_buf_free(&parcel->tags);
    free(parcel);
}

/* Waits for some batches to settle. False at the deadline. */
static bool await_progress(mr_producer *producer, int64_t deadline_ms)
{
    struct timespec until = mr_timespec(deadline_ms);
    return pthread_cond_clockwait(&producer->progress, &producer->client.lock, CLOCK_MONOTONIC,
                                  &until) == 0;
}

/* A record larger than the whole buffer gets it to itself. */
static bool has_room(const mr_producer *producer, size_t size)
{
    return producer->buffered_bytes + size <= (size_t)producer->config->buffer_bytes ||
           producer->buffered_bytes == 0;
}

static int await_room(mr_producer *producer, size_t size, struct mr_err *err)
{
    int64_t deadline_ms = mr_deadline_ms(producer->config->max_block_ms);
    producer->blocked_senders++;
    if (producer->config->linger_ms)
        mr_client_poke(&producer->client);
    while (!has_room(producer, size) && await_progress(producer, deadline_ms)) {
    }
    producer->blocked_senders--;
    if (!has_room(producer, size))
        return mr_err_set(err, MR_ERR_TIMED_OUT,
                          "buffer.memory stayed full for max.block.ms (%" PRId64
                          " ms): the brokers are down, or slower than this producer",
                          producer->config->max_block_ms);
    return MR_OK;
}

/* With acks=0 a broker refuses a batch by hanging up, which loses others too. So we must know the
 * topic's limit, or else assume Kafka's default. */
static size_t ask_limit(mr_producer *producer, const char *topic)
{
    if (producer->config->acks != MR_ACKS_NONE)
        return SIZE_MAX;
    int64_t limit = MR_MIB + MR_BATCH_PREFIX_BYTES;
    const struct mr_config_list *list =
        mr_ask_configs(&producer->client, MR_SCOPE_TOPIC, topic, &(struct mr_err){0});
    for (size_t i = 0; list && i < list->count; i++)
        if (list->configs[i].value && strcmp(list->configs[i].name, "max.message.bytes") == 0)
            mr_parse_int(list->configs[i].value, 1, INT32_MAX, &limit);
    mr_result_free(list);
    return (size_t)limit;
}

/* Lets go of the lock if it has to ask. */
static struct mr_topic *find_topic(mr_producer *producer, const char *name, int32_t partition,
                                   struct mr_err *err)
{
    struct mr_client *client = &producer->client;
    struct mr_topic *topic = name ? mr_cluster_topic(client, name) : NULL;
    if (topic && partition < topic->partition_count && mr_spread_of(topic)->limit_bytes)
        return producer->last_topic = topic;
    pthread_mutex_unlock(&client->lock);
    struct mr_response *response = mr_ask_topic(client, name, producer->config->create_topics,
                                                producer->config->max_block_ms, err);
    size_t limit_bytes = response ? ask_limit(producer, name) : 0;
    pthread_mutex_lock(&client->lock);
    if (!response)
        return NULL;
    mr_response_free(response);
    topic = mr_cluster_topic(client, name);
    if (!topic) {
        mr_err_strange_reply(err);
        return NULL;
    }
    struct mr_spread *spread = topic->state;
    spread->limit_bytes = limit_bytes;
    spread->batch_bytes = MR_MIN(spread->batch_bytes, limit_bytes);
    return topic;
}

static int32_t next_partition(const struct mr_topic *topic, int32_t partition)
{
    for (int32_t tries = topic->partition_count; tries > 0; tries--) {
        partition = partition + 1 < topic->partition_count ? partition + 1 : 0;
        if (topic->leaders[partition].broker)
            break;
    }
    return partition;
}

/* Keyless records go to one partition for a run, which grows with the backlog to keep batches
 * large, and ends early once its batch has left. */
static int32_t spread_record(mr_producer *producer, struct mr_topic *topic, size_t size)
{
    struct mr_spread *spread = topic->state;
    const struct mr_lane *lane = topic->slots[spread->partition];
    if (spread->run_left_bytes <= 0 || !lane || !lane->open ||
        spread->partition >= topic->partition_count) {
        spread->partition = next_partition(topic, spread->partition);
        spread->run_left_bytes = (int64_t)MR_MAX(producer->buffered_bytes / 8, SHORTEST_RUN_BYTES);
    }
    spread->run_left_bytes -= (int64_t)size;
    return spread->partition;
}

static int32_t pick_partition(mr_producer *producer, struct mr_topic *topic,
                              const struct mr_record *record, size_t size)
{
    if (producer->choose) {
        int32_t chosen = producer->choose(producer->choose_context, record, topic->partition_count);
        if (chosen != -1)
            return chosen;
    }
    if (producer->config->partitioner == MR_PARTITIONER_ROUND_ROBIN) {
        struct mr_spread *spread = topic->state;
        return spread->partition = next_partition(topic, spread->partition);
    }
    if (record->key.data)
        return mr_partition_of_key(record->key, topic->partition_count);
    return spread_record(producer, topic, size);
}

/* Closes the lane's open batch, if any, and opens another. Returns whether to poke the loop. */
static bool open_batch(mr_producer *producer, struct mr_topic *topic, int32_t partition)
{
    struct mr_lane *lane = topic->slots[partition];
    if (!lane) {
        lane = topic->slots[partition] = MR_NEW(struct mr_lane);
        *lane = (struct mr_lane){topic, partition, .last_producer_id = -1};
        mr_outbox_init(&lane->outbox);
    }
    struct mr_parcel *full = lane->open;
    if (full) {
        TAILQ_REMOVE(&producer->open, full, link);
        TAILQ_INSERT_TAIL(&producer->closed, full, link);
    }
    struct mr_parcel *parcel = lane->open = mr_parcel_new(producer, lane);
    producer->has_written = true;
    parcel->serial = ++producer->last_serial;
    parcel->opened_ms = mr_now_ms();
    producer->buffered_bytes += parcel->charged_bytes = sizeof *parcel;
    TAILQ_INSERT_TAIL(&producer->open, parcel, link);
    TAILQ_INSERT_TAIL(&producer->unsettled, parcel, by_age);
    return full || !producer->alarm_covers_open;
}

/* The exact clock costs as much as the rest of a send. In a batch that is filling fast, most
 * records make do with the last exact time, or the kernel's last tick if that is later. */
static int64_t stamp(mr_producer *producer, int32_t index)
{
    if (index < CLOCK_STRIDE || index % CLOCK_STRIDE == 0)
        return producer->last_timestamp_ms = mr_wall_ms();
    int64_t tick_ms = mr_clock_ns(CLOCK_REALTIME_COARSE) / 1000000;
    return MR_MAX(tick_ms, producer->last_timestamp_ms);
}

static int refuse_record(const mr_producer *producer, struct mr_err *err)
{
    if (producer->stage != MR_STAGE_FAILED)
        return mr_ongoing_refuse(producer, err);
    *err = producer->first_failure;
    return mr_err_wrap(err, "the transaction has failed, so abort it");
}

static int append(mr_producer *producer, const struct mr_record *record, struct mr_content *content,
                  size_t size, bool *poke, struct mr_err *err)
{
    if (producer->config->transactional_id && producer->stage != MR_STAGE_OPEN)
        return refuse_record(producer, err);
    bool named = record->partition > 0 || (record->has_partition && record->partition != -1);
    int32_t partition = named ? record->partition : -1;
    struct mr_topic *topic = producer->last_topic;
    if (!MR_LIKELY(topic && record->topic && partition < topic->partition_count &&
                   strcmp(topic->name, record->topic) == 0) &&
        !(topic = find_topic(producer, record->topic, partition, err)))
        return err->code;
    size_t most = size + MR_RECORD_OVERHEAD_BYTES;
    if (!MR_LIKELY(has_room(producer, most)) && await_room(producer, most, err) != MR_OK)
        return err->code;
    if (!named)
        partition = pick_partition(producer, topic, record, size);
    if (!MR_LIKELY(partition >= 0 && partition < topic->partition_count))
        return mr_err_no_partition(err, topic->name, partition, topic->partition_count);

    const struct mr_lane *lane = topic->slots[partition];
    if (!MR_LIKELY(lane && lane->open &&
                   lane->open->plain.buf.len + most <= mr_spread_of(topic)->batch_bytes)) {
        if (MR_BATCH_HEADER_BYTES + most > mr_spread_of(topic)->limit_bytes)
            return mr_err_set(err, MR_ERR_MESSAGE_TOO_LARGE,
                              "a record of %zu bytes does not fit in the max.message.bytes of %s "
                              "(%zu); raise that",
                              size, topic->name, mr_spread_of(topic)->limit_bytes);
        *poke = open_batch(producer, topic, partition);
        lane = topic->slots[partition];
    }
    struct mr_parcel *parcel = lane->open;
    if (!record->has_timestamp && !record->timestamp_ms)
        content->timestamp_ms = stamp(producer, parcel->plain.count);
    size_t before = parcel->plain.buf.len + parcel->tags.len;
    mr_builder_add_sized(&parcel->plain, content, size);
    if (producer->report)
        mr_put_bytes(&parcel->tags, &record->tag, sizeof record->tag);
    size_t added = parcel->plain.buf.len + parcel->tags.len - before;
    parcel->charged_bytes += added;
    producer->buffered_bytes += added;
    producer->counts.taken++;
    return MR_OK;
}

int mr_producer_send(mr_producer *producer, const struct mr_record *record, struct mr_err *err)
{
    struct mr_content content = {record->timestamp_ms, record->key, record->value, record->headers,
                                 record->header_count};
    size_t size = mr_content_size(&content);
    if (!MR_LIKELY(size <= (size_t)producer->config->max_request_bytes))
        return mr_err_set(err, MR_ERR_MESSAGE_TOO_LARGE,
                          "the record has %zu bytes, more than max.request.size (%" PRId64
                          "); raise that, and the topic's max.message.bytes",
                          size, producer->config->max_request_bytes);
    if (!MR_LIKELY(record->timestamp_ms >= -1))
        return mr_err_set(err, MR_ERR_INVALID_TIMESTAMP, "the timestamp %" PRId64 " is before 1970",
                          record->timestamp_ms);
    for (size_t i = 0; i < record->header_count; i++)
        if (!record->headers[i].key.data)
            return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "a header's key must not be null");
    bool poke = false;
    pthread_mutex_lock(&producer->client.lock);
    int rc = append(producer, record, &content, size, &poke, err);
    pthread_mutex_unlock(&producer->client.lock);
    if (poke)
        mr_client_poke(&producer->client);
    return rc;
}

static int report_failures(mr_producer *producer, struct mr_err *err)
{
    int64_t count = producer->unreported_failures;
    if (!count)
        return MR_OK;
    producer->unreported_failures = 0;
    *err = producer->first_failure;
    return count == 1 ? mr_err_wrap(err, "1 record was not stored")
                      : mr_err_wrap(err, "%" PRId64 " records were not stored; the first", count);
}

static bool is_settled(const mr_producer *producer, uint64_t serial)
{
    const struct mr_parcel *oldest = TAILQ_FIRST(&producer->unsettled);
    return !oldest || oldest->serial > serial;
}

int mr_producer_flush(mr_producer *producer, int timeout_ms, struct mr_err *err)
{
    int64_t deadline_ms = mr_deadline_ms(timeout_ms);
    const struct mr_producer_counts *counts = &producer->counts;
    pthread_mutex_lock(&producer->client.lock);
    uint64_t serial = producer->urgent_serial = producer->last_serial;
    if (!TAILQ_EMPTY(&producer->open))
        mr_client_poke(&producer->client);
    while (!is_settled(producer, serial) && await_progress(producer, deadline_ms)) {
    }
    int rc = is_settled(producer, serial)
                 ? report_failures(producer, err)
                 : mr_err_set(err, MR_ERR_TIMED_OUT,
                              "after %d ms, %" PRId64
                              " of the records still await their acknowledgement",
                              timeout_ms, counts->taken - counts->stored - counts->failed);
    pthread_mutex_unlock(&producer->client.lock);
    return rc;
}

struct mr_producer_counts mr_producer_counts(mr_producer *producer)
{
    pthread_mutex_lock(&producer->client.lock);
    struct mr_producer_counts counts = producer->counts;
    pthread_mutex_unlock(&producer->client.lock);
    return counts;
}

int mr_producer_close(mr_producer *producer, int timeout_ms, struct mr_err *err)
{
    if (!producer)
        return MR_OK;
    bool is_transactional = producer->config->transactional_id;
    int rc = is_transactional ? mr_ongoing_close(producer, timeout_ms, err)
                              : mr_producer_flush(producer, timeout_ms, err);
    mr_client_stop(&producer->client);
    mr_pool_free(producer->packers);
    mr_delivery_abandon(producer);
    mr_client_free(&producer->client);
    if (rc == MR_ERR_TIMED_OUT && !is_transactional)
        rc = report_failures(producer, err);
    for (struct mr_parcel *parcel = TAILQ_FIRST(&producer->spare), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        mr_parcel_free(parcel);
    }
    for (size_t i = 0; i < producer->idle_codec_count; i++) {
        mr_codecs_free(producer->idle_codecs[i]);
        free(producer->idle_codecs[i]);
    }
    free(producer->idle_codecs);
    pthread_cond_destroy(&producer->progress);
    free(producer);
    return rc;
}
