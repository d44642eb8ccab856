/* What the controller has decided, at one version. An image never changes, so any thread that
 * holds a reference may read it. A change makes a new image, which shares the topics that it
 * leaves alone with the old one. */
#pragma once

#include <stdatomic.h>

#include "common/metadata/id_index.h"
#include "common/net/address.h"

enum { MR_MAX_REPLICAS = 16, MR_NO_BROKER = -1, MR_MAX_DELETED_TOPICS = 10000 };

/* Kafka's numbers for what can have settings. */
enum { MR_RESOURCE_TOPIC = 2, MR_RESOURCE_BROKER = 4, MR_RESOURCE_GROUP = 32 };

struct mr_settings {
    struct mr_setting {
        const char *name, *value;
    } * items;
    size_t count;
};

struct mr_broker_info {
    int32_t id;
    int64_t epoch; /* The version that first admitted its process. No two processes share one. */
    bool is_live;
    bool is_leaving;           /* It is stopping or its disk is stuck, so others should lead. */
    struct mr_address address; /* For other brokers. */
    /* Its advertised listeners, as NAME://HOST:PORT[,...], with the one for brokers first. */
    const char *endpoints;
    /* What may stand for a wildcard among them: its likeliest host, and its mr_interfaces_list. */
    const char *own_host, *interfaces;
    const char *rack; /* Or NULL. */
    struct mr_id process_id, disk_id;
    /* Its start-up defaults for topics, as far as they bear on elections. */
    int32_t min_in_sync; /* 0 if it has none. */
    bool skips_sync, unclean_election;
    int64_t replica_count; /* Over all topics. */
};

struct mr_partition_info {
    int32_t leader; /* Or MR_NO_BROKER. */
    int32_t leader_epoch, partition_epoch;
    int32_t forced_epoch; /* The leader epoch of the last election that accepted a loss, or 0. */
    uint16_t replica_count, min_in_sync;
    /* Three disjoint sets, with a bit for each of the replicas. The eligible left the in-sync set
     * while nothing could be committed; the last known were eligible until they crashed. */
    uint16_t in_sync, eligible, last_known;
    bool is_rebuilt; /* From a copy that may be old, so any one of the last known may be stale. */
    int32_t replicas[MR_MAX_REPLICAS];
};

struct mr_topic_info {
    atomic_size_t references;
    const char *name;
    struct mr_id id;
    struct mr_settings settings;
    struct mr_partition_info *partitions;
    int32_t partition_count;
};

struct mr_deleted_topics {
    atomic_size_t references;
    struct mr_id_index index;
    size_t count;
    struct mr_id ids[]; /* The oldest first. */
};

struct mr_image {
    atomic_size_t references;
    int64_t version;
    struct mr_id cluster_id;
    struct mr_id secret; /* With which brokers prove to each other that they are members. */
    struct mr_broker_info *brokers; /* By id. */
    size_t broker_count;
    struct mr_topic_info **topics; /* By name. */
    size_t topic_count;
    struct mr_settings topic_defaults; /* For the whole cluster, under their broker-level names. */
    struct mr_settings group_settings; /* See group_config.h. */
    int64_t partition_count;
    struct mr_id_index topics_by_id;
    struct mr_deleted_topics *deleted; /* Or NULL. */
};

struct mr_image *mr_image_new(void);         /* Empty, at version 0. */
void mr_image_index(struct mr_image *image); /* The last step in making one. */
const struct mr_image *mr_image_retain(const struct mr_image *image);
void mr_image_release(const struct mr_image *image);     /* Accepts NULL. */
void mr_broker_info_free(struct mr_broker_info *broker); /* The texts of one in an image. */
void mr_topic_info_release(struct mr_topic_info *topic); /* Accepts NULL. */

/* These two give an index in topics, or -1. */
ptrdiff_t mr_image_find_topic(const struct mr_image *image, const char *name);
ptrdiff_t mr_image_find_topic_id(const struct mr_image *image, const struct mr_id *id);
const struct mr_broker_info *mr_image_broker(const struct mr_image *image,
                                             int32_t id); /* Or NULL. */
/* Where other brokers reach it. NULL if there is no such broker. */
const struct mr_address *mr_image_inter_broker_address(const struct mr_image *image, int32_t id);
/* True for the last 10,000 topics deleted. Only this lets a broker remove a log, so that metadata
 * that is wrong or empty can never delete data. */
bool mr_image_was_deleted(const struct mr_image *image, const struct mr_id *topic_id);

/* The broker's place among the replicas, or -1. */
static inline int mr_partition_slot(const struct mr_partition_info *partition, int32_t broker_id)
{
    int slot = partition->replica_count - 1;
    while (slot >= 0 && partition->replicas[slot] != broker_id)
        slot--;
    return slot;
}

const char *mr_settings_get(const struct mr_settings *settings, const char *name); /* Or NULL. */

/* Fails with MR_ERR_INVALID_TOPIC_EXCEPTION. */
MR_MUST_USE int mr_topic_name_check(const char *name, struct mr_err *err);
