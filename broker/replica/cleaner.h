/* Runs retention and compaction. One thread sleeps until a partition changes or its time comes, and
 * then moves leaders' starts and queues compactions. Another runs those, one pass at a time, so no
 * compaction holds retention up and all of them share one budget of memory. */
#pragma once

#include "broker/log/log.h"

struct mr_cleaner;
struct mr_partition;
struct mr_view;

/* The cleaner's part of a partition. The partition's lock guards it. */
struct mr_chores {
    _Atomic int64_t due_ms; /* When to look at it next, by the wall clock. */
    int64_t noticed;        /* A sum of the offsets that cleaning depends on. */
    int64_t announced_start_offset;
    int64_t retry_at_ms;
    int failures;
    bool is_queued;
};

struct mr_cleaner_config {
    size_t max_map_bytes;
    /* The start of a log that this broker leads has moved, or it has begun to lead one whose start
     * is above 0. From any thread, with the partition locked, and only once there is a view. */
    void (*on_start_moved)(void *owner, const struct mr_log_name *name, int64_t start_offset);
    void *owner;
};

struct mr_cleaner *mr_cleaner_start(const struct mr_cleaner_config *config);
void mr_cleaner_stop(struct mr_cleaner *cleaner); /* Before the disk stops. Lets go of its view. */
void mr_cleaner_free(struct mr_cleaner *cleaner); /* After the last partition is released. */

void mr_cleaner_take_view(struct mr_cleaner *cleaner, struct mr_view *view);
/* Call with the partition locked, after anything that may have changed it. */
void mr_cleaner_notice(struct mr_partition *partition);
