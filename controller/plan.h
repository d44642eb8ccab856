/* Decisions. Each of these looks at an image and a request, and drafts the change that follows. */
#pragma once

#include "common/metadata/change.h"
#include "controller/ballots.h"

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
    int64_t stored_version; /* The image may hold drafts beyond it. */
    struct mr_id_source ids;
    struct mr_arena *arena;       /* For the change. */
    struct mr_arena *reply_arena; /* For the response. */
    struct mr_ballots *ballots;
    int64_t now_ms, patience_ms; /* How long an election waits for a better replica. */

    Mr__Change change;
    bool is_waiting;     /* Time alone may bring more, so review again. */
    bool lacks_log_ends; /* It accepts a loss without having heard from every live replica. */
    size_t forced_count; /* Elections that accept a loss. */

    /* Each of these is NULL until it is needed. */
    const struct mr_broker_info *broker; /* As the change leaves it. */
    struct mr_topic_draft **topic_drafts;
    struct mr_loads *loads;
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
/* Fails for a request that is wrong as a whole. */
MR_MUST_USE int mr_plan_elect_leaders(struct mr_plan *plan, const Mr__ElectLeadersRequest *in,
                                      Mr__ElectLeadersResponse *out, struct mr_err *err);

void mr_plan_reports(struct mr_plan *plan, const Mr__PartitionReportsRequest *in);
/* Brings every partition in line with the settings, and holds the elections that are overdue.
 * Leadership returns to the brokers that are steady, by their place in the image; NULL is none. */
void mr_plan_review(struct mr_plan *plan, const bool *is_steady);

/* Drafts nothing if the heartbeat has no news. is_heard says whether the process that has the
 * id now is in touch. A retriable error means that the broker should ask again. */
MR_MUST_USE int mr_plan_admit(struct mr_plan *plan, const Mr__BrokerHeartbeatRequest *in,
                              int64_t joined_version, bool is_heard, struct mr_err *err);
void mr_plan_fence(struct mr_plan *plan, const struct mr_broker_info *broker);

/* The rest is what those share. */

/* What a topic's and the cluster's settings say about elections. Brokers have a say in the rest. */
struct mr_policy {
    int64_t min_in_sync; /* 0 if unset. */
    struct {
        bool if_brokers_do, otherwise;
    } syncs, accepts_loss;
};
struct mr_policy mr_policy_of(const struct mr_settings *cluster, const struct mr_settings *topic);
struct mr_standing mr_plan_standing(const struct mr_plan *plan, const struct mr_policy *policy,
                                    const struct mr_partition_info *partition);

/* The settings of a new topic. */
MR_MUST_USE int mr_plan_topic_settings(struct mr_plan *plan, const Mr__TopicSpec *spec,
                                       Mr__SettingsRecord **out, struct mr_err *err);
/* Makes a record of the partitions that take a topic to count, where the spec assigns them or else
 * spread evenly. old is NULL for a new topic, which gets its id here. */
MR_MUST_USE int mr_plan_place(struct mr_plan *plan, const struct mr_topic_info *old,
                              const Mr__TopicSpec *spec, int32_t count, Mr__TopicRecord **out,
                              struct mr_err *err);
/* Fails with MR_ERR_UNKNOWN_TOPIC_OR_PARTITION. */
MR_MUST_USE int mr_plan_find_topic(const struct mr_plan *plan, const char *name,
                                   const struct mr_topic_info **out, struct mr_err *err);
/* For each key, whether another equals it. A NULL equals none. */
const bool *mr_plan_find_repeats(struct mr_plan *plan, const char *const *keys, size_t count);
