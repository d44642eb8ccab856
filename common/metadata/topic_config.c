#include "common/metadata/topic_config.h"

#define FIELD(member) .field = offsetof(struct mr_topic_config, member)
#define STORED_ONLY "Stored only, with no effect. "

const struct mr_option mr_topic_options[] = {
    {"sync.before.ack", "log.sync.before.ack", MR_OPTION_BOOL, "true", FIELD(sync_before_ack),
     "Whether a write must be on disk before it is acknowledged. If false, a power cut can lose "
     "acknowledged records."},
    {"max.message.bytes", "message.max.bytes", MR_OPTION_INT, "1048588", 0, INT32_MAX,
     FIELD(max_message_bytes), "The largest record batch accepted, after compression."},
    {"segment.bytes", "log.segment.bytes", MR_OPTION_INT, "1073741824", 1024, INT32_MAX,
     FIELD(segment_bytes), "The size at which a partition starts a new segment file."},
    {"segment.ms", "log.roll.ms", MR_OPTION_INT, "604800000", 1, INT64_MAX, FIELD(segment_ms),
     "The age at which a partition starts a new segment file."},
    {"min.insync.replicas", "min.insync.replicas", MR_OPTION_INT, NULL, 1, INT32_MAX,
     FIELD(min_in_sync_replicas),
     "How many replicas must be in sync for a write with acks=all, and for new records to become "
     "readable. Defaults to a majority of the replicas, and is capped at all of them."},
    {"cleanup.policy", "log.cleanup.policy", MR_OPTION_LIST, "delete", .choices = "delete|compact",
     FIELD(cleanup_policy),
     "Whether old segments are deleted, whether each key keeps only its last record, or both. With "
     "compact, every record needs a key."},
    {"message.timestamp.type", "log.message.timestamp.type", MR_OPTION_CHOICE, "CreateTime",
     .choices = "CreateTime|LogAppendTime", FIELD(timestamp_type),
     "Whether a record keeps the producer's timestamp or gets the broker's."},
    {"message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", MR_OPTION_INT,
     "9223372036854775807", 0, INT64_MAX, FIELD(timestamp_before_max_ms),
     "How far a producer's timestamp may be behind the broker's clock."},
    {"message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", MR_OPTION_INT,
     "3600000", 0, INT64_MAX, FIELD(timestamp_after_max_ms),
     "How far a producer's timestamp may be ahead of the broker's clock."},
    {"retention.ms", "log.retention.ms", MR_OPTION_INT, "604800000", -1, INT64_MAX,
     FIELD(retention_ms),
     "How long a segment stays after its newest record's timestamp; -1 is for ever."},
    {"retention.bytes", "log.retention.bytes", MR_OPTION_INT, "-1", -1, INT64_MAX,
     FIELD(retention_bytes), "How much of each partition to keep, to within a segment; -1 is all."},
    {"delete.retention.ms", "log.cleaner.delete.retention.ms", MR_OPTION_INT, "86400000", 0,
     INT64_MAX, FIELD(delete_retention_ms),
     "How long a tombstone stays after it is first compacted."},
    {"min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", MR_OPTION_INT, "0", 0, INT64_MAX,
     FIELD(min_compaction_lag_ms), "How long a record is safe from compaction."},
    {"max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", MR_OPTION_INT,
     "9223372036854775807", 1, INT64_MAX, FIELD(max_compaction_lag_ms),
     "How long a record may go uncompacted."},
    {"min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio", MR_OPTION_RATIO, "0.5",
     FIELD(min_cleanable_ratio), "The uncompacted share of a log that starts a compaction."},
    {"compression.type", "compression.type", MR_OPTION_CHOICE, "producer",
     .choices = "producer|uncompressed|gzip|snappy|lz4|zstd", FIELD(compression),
     STORED_ONLY "Batches always keep the producer's codec."},
    {"compression.gzip.level", "compression.gzip.level", MR_OPTION_INT, "-1", -1, 9,
     FIELD(gzip_level), STORED_ONLY "The level for compression.type=gzip."},
    {"compression.lz4.level", "compression.lz4.level", MR_OPTION_INT, "9", 1, 17, FIELD(lz4_level),
     STORED_ONLY "The level for compression.type=lz4."},
    {"compression.zstd.level", "compression.zstd.level", MR_OPTION_INT, "3", -131072, 22,
     FIELD(zstd_level), STORED_ONLY "The level for compression.type=zstd."},
    {"flush.messages", "log.flush.interval.messages", MR_OPTION_INT, "9223372036854775807", 1,
     INT64_MAX, FIELD(flush_messages), STORED_ONLY "Syncing follows sync.before.ack."},
    {"flush.ms", "log.flush.interval.ms", MR_OPTION_INT, "9223372036854775807", 0, INT64_MAX,
     FIELD(flush_ms), STORED_ONLY "Syncing follows sync.before.ack."},
    {"file.delete.delay.ms", "log.segment.delete.delay.ms", MR_OPTION_INT, "60000", 0, INT64_MAX,
     FIELD(file_delete_delay_ms), STORED_ONLY "How long a deleted segment stays on disk."},
    {"segment.jitter.ms", "log.roll.jitter.ms", MR_OPTION_INT, "0", 0, INT64_MAX,
     FIELD(segment_jitter_ms), STORED_ONLY "The most that is taken off segment.ms at random."},
    {"segment.index.bytes", "log.index.size.max.bytes", MR_OPTION_INT, "10485760", 4, INT32_MAX,
     FIELD(segment_index_bytes), STORED_ONLY "The largest size of a segment's index."},
    {"index.interval.bytes", "log.index.interval.bytes", MR_OPTION_INT, "4096", 0, INT32_MAX,
     FIELD(index_interval_bytes), STORED_ONLY "The distance between index entries."},
    {"preallocate", "log.preallocate", MR_OPTION_BOOL, "false", FIELD(preallocate),
     STORED_ONLY "Whether a new segment takes its full size at once."},
    {"unclean.leader.election.enable", "unclean.leader.election.enable", MR_OPTION_BOOL, "false",
     FIELD(unclean_election),
     "Whether a replica that may lack acknowledged records leads when no other can."},
    {"leader.replication.throttled.replicas", NULL, MR_OPTION_TEXT, "", FIELD(throttled_leaders),
     STORED_ONLY "PARTITION:BROKER pairs to throttle as leaders, or *."},
    {"follower.replication.throttled.replicas", NULL, MR_OPTION_TEXT, "",
     FIELD(throttled_followers),
     STORED_ONLY "PARTITION:BROKER pairs to throttle as followers, or *."},
    {"remote.storage.enable", NULL, MR_OPTION_BOOL, "false", FIELD(remote_storage),
     STORED_ONLY "Whether old segments move to remote storage."},
    {"local.retention.ms", "log.local.retention.ms", MR_OPTION_INT, "-2", -2, INT64_MAX,
     FIELD(local_retention_ms),
     STORED_ONLY "Like retention.ms, for the local copy of remote segments."},
    {"local.retention.bytes", "log.local.retention.bytes", MR_OPTION_INT, "-2", -2, INT64_MAX,
     FIELD(local_retention_bytes),
     STORED_ONLY "Like retention.bytes, for the local copy of remote segments."},
    {"remote.log.copy.disable", NULL, MR_OPTION_BOOL, "false", FIELD(remote_copy_disabled),
     STORED_ONLY "Whether copying to remote storage has stopped."},
    {"remote.log.delete.on.disable", NULL, MR_OPTION_BOOL, "false", FIELD(remote_delete_on_disable),
     STORED_ONLY "Whether remote segments go when remote storage is turned off."},
    {"remote.copy.lag.ms", "log.remote.copy.lag.ms", MR_OPTION_INT, "0", -1, INT64_MAX,
     FIELD(remote_copy_lag_ms),
     STORED_ONLY "How old a segment is before it is copied to remote storage."},
    {"remote.copy.lag.bytes", "log.remote.copy.lag.bytes", MR_OPTION_INT, "-1", -1, INT64_MAX,
     FIELD(remote_copy_lag_bytes),
     STORED_ONLY "How far behind the end a segment is before it is copied."},
    {"max.decompressed.message.bytes", "max.decompressed.message.bytes", MR_OPTION_INT,
     "2147483639", 1, INT32_MAX, FIELD(max_decompressed_bytes),
     STORED_ONLY "A batch may always have up to 128 MiB once decompressed."},
    {"errors.deadletterqueue.group.enable", NULL, MR_OPTION_BOOL, "false",
     FIELD(takes_dead_letters),
     STORED_ONLY "Whether share groups may put failed records in this topic."},
    {0},
};

static bool is_replica_list(const char *text)
{
    if (strcmp(text, "*") == 0)
        return true;
    for (const char *gaps = ", "; *(text += strspn(text, gaps));) {
        size_t partition = strspn(text, "0123456789");
        size_t broker = text[partition] == ':' ? strspn(text + partition + 1, "0123456789") : 0;
        if (!partition || !broker)
            return false;
        text += partition + 1 + broker;
    }
    return true;
}

int mr_topic_option_check(const struct mr_option *option, const char *value, struct mr_err *err)
{
    if (option->type == MR_OPTION_TEXT && !is_replica_list(value))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%s must be a list of PARTITION:BROKER, or *, not \"%.100s\"",
                          option->name, value);
    return mr_option_set(option, &(struct mr_topic_config){0}, value, err);
}

/* The controller checked each one, so only a newer version's settings can fail here. */
static void overlay(struct mr_topic_config *config, const struct mr_settings *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        struct mr_topic_config changed = *config;
        if (mr_options_set(mr_topic_options, &changed, settings->items[i].name,
                           settings->items[i].value, &(struct mr_err){0}) == MR_OK)
            *config = changed;
    }
}

struct mr_topic_config mr_topic_config_resolve(const struct mr_topic_config *broker,
                                               const struct mr_settings *cluster,
                                               const struct mr_settings *topic)
{
    struct mr_topic_config config = *broker;
    overlay(&config, cluster);
    overlay(&config, topic);
    return config;
}
