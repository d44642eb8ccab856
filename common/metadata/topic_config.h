/* A topic's settings. Each has a second name, the alias, under which a broker or the whole cluster
 * sets its default. */
#pragma once

#include "common/base/options.h"
#include "common/metadata/image.h"

enum { MR_CLEANUP_DELETE = 1, MR_CLEANUP_COMPACT = 2 };
enum { MR_TIMESTAMP_CREATE, MR_TIMESTAMP_LOG_APPEND };

struct mr_topic_config {
    bool sync_before_ack;
    int64_t max_message_bytes, segment_bytes, segment_ms, min_in_sync_replicas;
    int cleanup_policy, timestamp_type;
    int64_t timestamp_before_max_ms, timestamp_after_max_ms;
};

extern const struct mr_option mr_topic_options[];

/* Lays the cluster's defaults, and then the topic's own settings, over a broker's. */
struct mr_topic_config mr_topic_config_resolve(const struct mr_topic_config *broker,
                                               const struct mr_settings *cluster,
                                               const struct mr_settings *topic);
