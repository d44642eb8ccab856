/* An image of the cluster, joined with this broker's partitions and each topic's settings. Like an
 * image it never changes, and shares what it can with the one before. */
#pragma once

#include "broker/replica/partition.h"

struct mr_topic {
    atomic_int references;
    const struct mr_topic_info *info;
    struct mr_topic_config config;
    struct mr_partition *partitions[]; /* NULL for those that this broker does not hold. */
};

struct mr_view {
    atomic_int references;
    const struct mr_image *image;
    struct mr_topic *topics[]; /* In the image's order. */
};

/* What a view is built from, besides the image. */
struct mr_host {
    int32_t broker_id;
    struct mr_disk *disk;
    const struct mr_topic_config *topic_defaults;
    struct mr_cleaner *cleaner;
};

/* Also puts the image into effect: sets each partition's role, and deletes the logs of deleted
 * topics. The previous view is NULL the first time. One thread at a time. */
struct mr_view *mr_view_next(const struct mr_host *host, const struct mr_view *previous,
                             const struct mr_image *image);
struct mr_view *mr_view_retain(struct mr_view *view);
void mr_view_release(struct mr_view *view); /* Accepts NULL. */

/* By id if that is set, and otherwise by name. NULL, with the cause, if there is none. */
const struct mr_topic *mr_view_topic(const struct mr_view *view, const char *name,
                                     const struct mr_id *id, struct mr_err *err);
/* NULL, with the cause, unless this broker holds it. */
struct mr_partition *mr_topic_partition(const struct mr_topic *topic, int32_t index,
                                        struct mr_err *err);
