#include "broker/api/produce.h"

#include "broker/api/plain_records.h"
#include "broker/api/wait.h"
#include "common/base/clock.h"
#include "common/metadata/internal.h"
#include "common/record/check.h"

enum { FIRST_VERSION_WITH_ZSTD = 7, MIN_TIMEOUT_MS = 10000 };

struct produce {
    struct mr_wait wait;
    int32_t acks;
    int64_t now_ms;
    bool waits_for_followers;
};

static int check_size(const struct mr_topic *topic, size_t len, struct mr_err *err)
{
    if ((int64_t)len > topic->config.max_message_bytes)
        return mr_err_set(err, MR_ERR_MESSAGE_TOO_LARGE,
                          "a batch of %zu bytes is over the %" PRId64
                          " that %s allows; send less, or raise the topic's max.message.bytes",
                          len, topic->config.max_message_bytes, topic->info->name);
    if ((int64_t)len > topic->config.segment_bytes)
        return mr_err_set(err, MR_ERR_RECORD_LIST_TOO_LARGE,
                          "a batch of %zu bytes does not fit a segment of %s; send less, or raise "
                          "the topic's segment.bytes",
                          len, topic->info->name);
    return MR_OK;
}

/* The topic says whose time counts. A producer that claims the broker's is overruled, as in Kafka.
 */
static int check_records(struct mr_codecs *codecs, uint8_t *batch, size_t len,
                         struct mr_batch_summary *summary, struct mr_err *err)
{
    int rc = mr_batch_check(codecs, batch, len, summary, err);
    if (rc != MR_OK || !mr_batch_has(batch, MR_BATCH_LOG_APPEND_TIME))
        return rc;
    mr_batch_set_attributes(batch,
                            (int16_t)(mr_batch_attributes(batch) ^ MR_BATCH_LOG_APPEND_TIME));
    mr_batch_seal(batch);
    return mr_batch_check(codecs, batch, len, summary, err);
}

static int check_kind(const struct mr_request *req, const struct mr_topic_config *config,
                      const uint8_t *batch, const struct mr_batch_summary *summary,
                      struct mr_err *err)
{
    if (mr_batch_codec(batch) == MR_CODEC_ZSTD && req->is_kafka &&
        req->head.kafka_version < FIRST_VERSION_WITH_ZSTD)
        return mr_err_set(err, MR_ERR_UNSUPPORTED_COMPRESSION_TYPE, "zstd needs Produce version 7");
    if (mr_batch_has(batch, MR_BATCH_TRANSACTIONAL) &&
        !((const Mr__ProduceRequest *)req->in)->transactional_id)
        return mr_err_set(err, MR_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                          "a transactional batch needs a transactional id in its request");
    if (mr_batch_base_offset(batch) != 0)
        return mr_err_set(err, MR_ERR_INVALID_RECORD,
                          "a batch's base offset must be 0; the broker gives it its offsets");
    if (summary->has_null_key && config->cleanup_policy & MR_CLEANUP_COMPACT)
        return mr_err_set(err, MR_ERR_INVALID_RECORD,
                          "the topic is compacted, so every record needs a key");
    return MR_OK;
}

/* Makes the header's time right, since look-ups trust it and some clients leave it out. */
static int stamp(const struct mr_topic_config *config, uint8_t *batch,
                 const struct mr_batch_summary *summary, int64_t now_ms, struct mr_err *err)
{
    int attributes = mr_batch_attributes(batch);
    int64_t max_ms = summary->max_timestamp_ms, min_ms = summary->min_timestamp_ms;
    if (config->timestamp_type == MR_TIMESTAMP_LOG_APPEND) {
        attributes |= MR_BATCH_LOG_APPEND_TIME;
        max_ms = now_ms;
    } else if (max_ms > now_ms && max_ms - now_ms > config->timestamp_after_max_ms) {
        return mr_err_set(err, MR_ERR_INVALID_TIMESTAMP,
                          "the timestamp %" PRId64 " is too far ahead; check that it counts "
                          "milliseconds, or raise the topic's message.timestamp.after.max.ms",
                          max_ms);
    } else if (min_ms != -1 && min_ms < now_ms - config->timestamp_before_max_ms) {
        return mr_err_set(err, MR_ERR_INVALID_TIMESTAMP,
                          "the timestamp %" PRId64 " is too old; raise the topic's "
                          "message.timestamp.before.max.ms",
                          min_ms);
    }
    if (attributes != mr_batch_attributes(batch) || max_ms != mr_batch_max_timestamp(batch)) {
        mr_batch_set_attributes(batch, (int16_t)attributes);
        mr_batch_set_max_timestamp(batch, max_ms);
        mr_batch_seal(batch);
    }
    return MR_OK;
}

static int store_batch(struct produce *produce, const struct mr_topic *topic,
                       struct mr_partition *partition, uint8_t *batch, size_t len,
                       Mr__ProducedPartition *out, struct mr_err *err)
{
    struct mr_request *req = produce->wait.request;
    const struct mr_topic_config *config = &topic->config;
    struct mr_batch_summary summary;
    struct mr_appended appended;
    if (check_size(topic, len, err) != MR_OK ||
        check_records(&mr_worker_of(req)->codecs, batch, len, &summary, err) != MR_OK)
        return err->code;
    if (check_kind(req, config, batch, &summary, err) != MR_OK ||
        stamp(config, batch, &summary, produce->now_ms, err) != MR_OK) {
        mr_api_blame_records(req, config, batch, produce->now_ms, out);
        return err->code;
    }
    if (mr_partition_append(partition, batch, produce->acks == -1, produce->now_ms, &appended,
                            err) != MR_OK)
        return err->code;

    out->base_offset = appended.placement.base_offset;
    out->log_start_offset = appended.start_offset;
    if (config->timestamp_type == MR_TIMESTAMP_LOG_APPEND)
        out->log_append_time_ms = appended.placement.max_timestamp_ms;
    if (appended.watch.state != MR_WATCH_REACHED)
        mr_wait_add(&produce->wait, appended.watch, out);
    return MR_OK;
}

static int store(struct produce *produce, const struct mr_topic *topic,
                 const Mr__ProducePartition *in, Mr__ProducedPartition *out, struct mr_err *err)
{
    if (produce->acks < -1 || produce->acks > 1)
        return mr_err_set(err, MR_ERR_INVALID_REQUIRED_ACKS, "acks must be 0, 1 or -1 (all)");
    if (mr_topic_is_internal(topic->info->name))
        return mr_err_set(err, MR_ERR_INVALID_TOPIC_EXCEPTION,
                          "%s is internal, and only the brokers write to it", topic->info->name);
    struct mr_partition *partition = mr_topic_partition(topic, in->index, err);
    if (!partition)
        return err->code;
    const struct mr_partition_info *info = &topic->info->partitions[in->index];
    if (produce->acks == -1)
        produce->waits_for_followers |= info->replica_count > 1;
    else if (mr_api_check_lease(mr_worker_of(produce->wait.request)->services, info, err) != MR_OK)
        return err->code;
    if (!in->records || !in->records->n_list) {
        struct mr_slice batch = mr_records_slice(in->records);
        if (!batch.len)
            return mr_err_set(err, MR_ERR_INVALID_RECORD, "there are no records");
        return store_batch(produce, topic, partition, (uint8_t *)batch.data, batch.len, out, err);
    }
    struct mr_builder builder = {0};
    int rc = mr_plain_to_batch(in->records, produce->now_ms, &builder, err);
    if (rc == MR_OK)
        rc = store_batch(produce, topic, partition, builder.buf.data, builder.buf.len, out, err);
    mr_buf_free(&builder.buf);
    return rc;
}

static void reply(struct mr_wait *wait)
{
    static const struct mr_err causes[] = {
        [MR_WATCH_WAITING] =
            {MR_ERR_REQUEST_TIMED_OUT,
             "the records were not on every replica's disk in time, but may yet be"},
        [MR_WATCH_DEPOSED] = {MR_ERR_NOT_LEADER_OR_FOLLOWER,
                              "the partition's leader changed during the write"},
        [MR_WATCH_NO_QUORUM] = {MR_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND,
                                "fewer replicas are now in sync than min.insync.replicas"},
    };
    for (size_t i = 0; i < wait->count; i++) {
        Mr__ProducedPartition *out = wait->items[i].tag;
        if (wait->items[i].watch.state != MR_WATCH_REACHED) {
            MR_REPORT(wait->request, out, &causes[wait->items[i].watch.state]);
            out->base_offset = -1;
        }
    }
    mr_request_reply(wait->request);
}

void mr_produce_store(struct mr_request *req, const struct mr_err *const *refusals)
{
    const Mr__ProduceRequest *in = req->in;
    Mr__ProduceResponse *out = req->out;
    struct mr_worker *worker = mr_worker_of(req);
    const struct mr_view *view = mr_worker_view(worker);
    struct produce *produce = mr_arena_alloc(&req->arena, sizeof *produce);
    produce->acks = in->acks;
    produce->now_ms = mr_wall_ms();
    produce->waits_for_followers = false;
    size_t partition_count = 0;
    for (size_t t = 0; t < in->n_topics; t++)
        partition_count += in->topics[t]->n_partitions;
    mr_wait_init(&produce->wait, req, partition_count, reply);

    struct mr_err err; /* The latest failure. */
    bool any_failed = false;
    MR_REPEAT(&req->arena, out, topics, produced_topic, in->n_topics);
    for (size_t t = 0; t < in->n_topics; t++) {
        const Mr__ProduceTopic *asked = in->topics[t];
        const struct mr_topic *topic = mr_view_topic(view, asked->name, NULL, &err);
        out->topics[t]->name = asked->name;
        MR_REPEAT(&req->arena, out->topics[t], partitions, produced_partition, asked->n_partitions);
        for (size_t p = 0; p < asked->n_partitions; p++) {
            Mr__ProducedPartition *result = out->topics[t]->partitions[p];
            result->index = asked->partitions[p]->index;
            const struct mr_err *refusal = refusals ? *refusals++ : NULL;
            if (refusal && topic)
                err = *refusal;
            if (!topic || refusal ||
                store(produce, topic, asked->partitions[p], result, &err) != MR_OK) {
                MR_REPORT(req, result, &err);
                any_failed = true;
            }
        }
    }
    mr_codecs_trim(&worker->codecs);
    if (produce->wait.count)
        mr_worker_sync_soon(worker);

    if (in->acks == 0 && any_failed) /* Nothing else can tell this client. */
        mr_request_hang_up(req, &err);
    else if (in->acks == 0)
        mr_request_finish_silently(req);
    else if (produce->wait.count) /* A short timeout is for replicas, and never fails a sync. */
        mr_wait_start(&produce->wait, MR_WAIT_FOR_ALL,
                      MR_MAX(in->timeout_ms, produce->waits_for_followers ? 0 : MIN_TIMEOUT_MS));
    else
        mr_request_reply(req);
}

void mr_api_produce(struct mr_request *req, const Mr__ProduceRequest *in,
                    MR_UNUSED Mr__ProduceResponse *out)
{
    if (in->transactional_id)
        mr_produce_in_transaction(req);
    else
        mr_produce_store(req, NULL);
}
