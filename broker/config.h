/* A broker's settings. */
#pragma once

#include "broker/group/groups.h"
#include "common/metadata/topic_config.h"
#include "common/program/listeners.h"
#include "common/zk/settings.h"

struct mr_internal_topic_config {
    int64_t partitions, replicas, segment_bytes;
};

struct mr_broker_config {
    bool standalone, generates_id;
    int64_t id; /* -1 until it is generated. */
    const char *data_dir, *rack;
    struct mr_listener_settings listener_settings;
    struct mr_zk_settings zookeeper;
    int64_t network_threads, io_threads;
    int64_t max_request_bytes, max_queued_bytes, max_fetch_bytes, journal_bytes, compaction_bytes;
    int64_t max_txn_timeout_ms, txn_id_expiry_ms;
    int64_t least_stay_ms;
    int64_t default_partitions, default_replicas, producer_expiry_ms, max_producer_bytes,
        max_lag_ms;
    bool auto_create_topics, delete_topics;
    struct mr_topic_config topic_defaults;
    struct mr_internal_topic_config offsets_topic, transactions_topic;
    struct mr_groups_config groups;

    /* Set by mr_broker_config_finish. */
    struct mr_listener_plans listeners;
};

extern const struct mr_option mr_broker_options[];

/* Checks the settings against each other, and fills in those whose default depends on another. */
MR_MUST_USE int mr_broker_config_finish(struct mr_broker_config *config, struct mr_err *err);
