/* A broker's tie to its cluster: it registers, finds the controller, keeps a heartbeat open, builds
 * images from the changes that come back, and carries admin requests. Use it only on its loop,
 * and do not close it inside one of its callbacks. */
#pragma once

#include "common/metadata/topic_config.h"
#include "common/rpc/channel.h"
#include "common/zk/settings.h"

struct mr_link;

struct mr_link_config {
    struct mr_loop *loop;
    struct mr_pool *pool;
    struct mr_zk_settings zookeeper; /* No address if standalone: then controller_fd is given. */
    int controller_fd;

    int32_t broker_id;
    struct mr_address address; /* These four are as in struct mr_broker_info. */
    const char *endpoints, *own_host, *interfaces;
    const char *rack;        /* Or NULL. */
    struct mr_id cluster_id; /* Unset until the data directory has joined a cluster. */
    int64_t seen_version;    /* Of the last image that an earlier process stored, or 0. */
    struct mr_id disk_id, process_id;
    struct mr_id clean_process_id; /* That of the process before, if it stopped cleanly. */
    Mr__PartitionName **damaged;   /* Borrowed. */
    size_t damaged_count;
    const struct mr_topic_config *topic_defaults; /* The broker's own, or NULL. */

    /* The first image is one in which this process is live. The controller hears that an image is
     * in use once this returns. Retain the image to keep it. */
    void (*on_image)(void *owner, const struct mr_image *image);
    /* The broker must stop: ZooKeeper cannot be reached at the start, the id or the data belongs to
     * another, or a newer process has taken over. */
    void (*on_refused)(void *owner, const struct mr_err *err);
    void *owner;
};

struct mr_link *mr_link_open(const struct mr_link_config *config); /* Borrows the strings. */
void mr_link_close(struct mr_link *link); /* Fails the calls in flight. Accepts NULL. */

/* Sends CreateTopics, DeleteTopics, CreatePartitions, ElectLeaders or either AlterConfigs to the
 * controller. The response has one result for each item, in order, and comes once every live broker
 * uses the change. The body must live until on_reply, which runs exactly once and never inside this
 * call. Without a controller it waits a few seconds for one, and then fails with
 * MR_ERR_NOT_CONTROLLER.
 */
void mr_link_call(struct mr_link *link, mr_api api, void *body, mr_reply_fn *on_reply,
                  void *context);

/* Sends reports if a controller is in touch, and otherwise drops them. */
void mr_link_report(struct mr_link *link, Mr__PartitionReport **reports, size_t count);
/* Asks the controller, at once, to move this broker's leaderships and in-sync places to others
 * wherever it can, or takes that back. An image in which the broker is leaving has them moved. */
void mr_link_set_leaving(struct mr_link *link, bool is_leaving);
/* Whether a controller has answered in the last few heartbeats. Always true when standalone. */
bool mr_link_is_in_touch(const struct mr_link *link);
bool mr_link_is_joined(const struct mr_link *link); /* Whether it is connected to one just now. */
