/* Decisions. Each of these looks at an image and a request, and drafts the change that follows. */
#pragma once

#include "common/metadata/change.h"

enum {
    MR_MAX_TOPIC_PARTITIONS = 100000,
    MR_MAX_REQUEST_PARTITIONS = 100000,
    MR_MAX_CLUSTER_PARTITIONS = 1000000,
};

struct mr_id_source {
    struct mr_id (*draw)(void *context);
    void *context;
};

struct mr_plan {
    const struct mr_image *image;
    struct mr_id_source ids;
    struct mr_arena *arena;       /* For the change. */
    struct mr_arena *reply_arena; /* For the response. */
    Mr__Change change;
    int64_t *loads; /* Replicas on each broker, with those drafted. NULL until one is placed. */
    int64_t added_partitions;
};

/* These take any input, and give each item of the request its own result. */
void mr_plan_create_topics(struct mr_plan *plan, const Mr__CreateTopicsRequest *in,
                           Mr__TopicResults *out);
void mr_plan_create_partitions(struct mr_plan *plan, const Mr__CreatePartitionsRequest *in,
                               Mr__TopicResults *out);
void mr_plan_delete_topics(struct mr_plan *plan, const Mr__DeleteTopicsRequest *in,
                           Mr__TopicResults *out);
void mr_plan_alter_configs(struct mr_plan *plan, const Mr__AlterConfigsRequest *in,
                           bool incremental, Mr__ConfigResults *out);

/* Drafts nothing if the process is live already. is_heard says whether the process that has the
 * id now is in touch. A retriable error means that the broker should ask again. */
MR_MUST_USE int mr_plan_admit(struct mr_plan *plan, const Mr__BrokerHeartbeatRequest *in,
                              bool is_heard, struct mr_err *err);
void mr_plan_fence(struct mr_plan *plan, const struct mr_broker_info *broker);

/* The rest is what those share. */

/* The settings of a new topic. */
MR_MUST_USE int mr_plan_topic_settings(struct mr_plan *plan, const Mr__TopicSpec *spec,
                                       Mr__SettingsRecord **out, struct mr_err *err);
/* Makes a record of the partitions that take a topic to count, where the spec assigns them or else
 * spread evenly. old is NULL for a new topic, which gets its id here. */
MR_MUST_USE int mr_plan_place(struct mr_plan *plan, const struct mr_topic_info *old,
                              const Mr__TopicSpec *spec, int32_t count, Mr__TopicRecord **out,
                              struct mr_err *err);
MR_MUST_USE int mr_plan_check_factor(int64_t replication_factor, struct mr_err *err);
/* Fails with MR_ERR_UNKNOWN_TOPIC_OR_PARTITION. */
MR_MUST_USE int mr_plan_find_topic(const struct mr_plan *plan, const char *name,
                                   const struct mr_topic_info **out, struct mr_err *err);
/* For each key, whether another equals it. A NULL equals none. */
const bool *mr_plan_find_repeats(struct mr_plan *plan, const char *const *keys, size_t count);
