/* A topic's settings. Most have a second name, the alias, under which a broker or the whole cluster
 * sets its default. */
#pragma once

#include "common/base/options.h"
#include "common/metadata/image.h"

enum { MR_CLEANUP_DELETE = 1, MR_CLEANUP_COMPACT = 2 };
enum { MR_TIMESTAMP_CREATE, MR_TIMESTAMP_LOG_APPEND };

struct mr_topic_config {
    bool sync_before_ack;
    int64_t max_message_bytes, segment_bytes, segment_ms;
    int64_t min_in_sync_replicas; /* 0 if unset. Obey the partition's record, not this. */
    bool unclean_election;
    int cleanup_policy, timestamp_type;
    int64_t timestamp_before_max_ms, timestamp_after_max_ms;
    int64_t retention_ms, retention_bytes;
    int64_t delete_retention_ms, min_compaction_lag_ms, max_compaction_lag_ms;
    double min_cleanable_ratio;

    /* Checked, stored and described, but not acted on. Text points into the settings. */
    int64_t local_retention_ms, local_retention_bytes;
    int compression;
    int64_t gzip_level, lz4_level, zstd_level;
    int64_t flush_messages, flush_ms, file_delete_delay_ms;
    int64_t segment_jitter_ms, segment_index_bytes, index_interval_bytes;
    bool preallocate, remote_storage;
    bool remote_copy_disabled, remote_delete_on_disable, takes_dead_letters;
    int64_t remote_copy_lag_ms, remote_copy_lag_bytes, max_decompressed_bytes;
    const char *throttled_leaders, *throttled_followers;
};

extern const struct mr_option mr_topic_options[];

/* For a row of mr_topic_options, under either name. Fails with MR_ERR_INVALID_CONFIG. */
MR_MUST_USE int mr_topic_option_check(const struct mr_option *option, const char *value,
                                      struct mr_err *err);

/* Lays the cluster's defaults, and then the topic's own settings, over a broker's. */
struct mr_topic_config mr_topic_config_resolve(const struct mr_topic_config *broker,
                                               const struct mr_settings *cluster,
                                               const struct mr_settings *topic);
