/* Where the cluster's logs start, as their leaders have told. It is how a coordinator knows that a
 * group has lost records, and that an offset points at nothing any more. */
#pragma once

#include "broker/log/log.h"
#include "common/metadata/image.h"

/* A table is a pointer to its first entry, and NULL if it is empty. The order is that of change. */
struct mr_log_start {
    struct mr_log_name name;
    int64_t offset;
    int64_t serial; /* The owner's. */
    UT_hash_handle hh;
};

/* Returns the entry, which it has moved to the end. */
struct mr_log_start *mr_starts_raise(struct mr_log_start **table, const struct mr_log_name *name,
                                     int64_t offset);
int64_t mr_starts_get(const struct mr_log_start *table, const struct mr_id *topic_id,
                      int32_t partition); /* Or 0. */
/* Forgets the topics that were deleted. With NULL, all. */
void mr_starts_prune(struct mr_log_start **table, const struct mr_image *image);
