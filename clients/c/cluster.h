/* A client's view of the brokers, and of who leads the topics that it has asked about. */
#pragma once

#include "clients/c/refresh.h"

enum { MR_ANY_BROKER = -1, MR_GROUP_COORDINATOR = -2, MR_TXN_COORDINATOR = -3 };

void mr_cluster_init(struct mr_client *client, const struct mr_address *seeds);
void mr_cluster_free(struct mr_client *client);

/* On the loop, or under the lock. Each is NULL if unknown. */
struct mr_broker *mr_cluster_broker(struct mr_client *client, int32_t id);
struct mr_topic *mr_cluster_topic(struct mr_client *client, const char *name);
static inline struct mr_broker *mr_topic_leader(const struct mr_topic *topic, int32_t partition)
{
    return !topic->missing && partition < topic->partition_count ? topic->leaders[partition].broker
                                                                 : NULL;
}

/* The rest only on the loop. */

/* Also gives up on overdue requests to brokers that have left or lost a partition. */
void mr_cluster_learn(struct mr_client *client, const Mr__MetadataResponse *metadata);
void mr_cluster_learn_coordinator(struct mr_client *client, const Mr__Coordinator *news);
/* The channel for a partition's records. If there is none, sets about getting one. */
struct mr_channel *mr_cluster_route(struct mr_client *client, struct mr_topic *topic,
                                    int32_t partition);
/* Why a partition has no route; empty if it has. */
const char *mr_cluster_obstacle(const struct mr_topic *topic, int32_t partition);

/* Fills err from a reply's code, which must not be MR_OK, and its message, which may be NULL. */
static inline int mr_err_from_reply(struct mr_err *err, int code, const char *message)
{
    return mr_err_set(err, code, "%s", message && *message ? message : mr_code_meaning(code));
}
