/* A partition that this broker holds: its log, its role, and how far its records are committed.
 * Any thread may use one that it holds a reference to. The log's lock guards it. */
#pragma once

#include "broker/log/disk.h"
#include "common/metadata/topic_config.h"

struct mr_partition {
    atomic_int references;
    struct mr_log *log;
    bool is_leader, syncs;
    int32_t leader_epoch;
    struct mr_log_end committed; /* Its offset is the high watermark. */
    LIST_HEAD(, mr_watch) watches;
};

/* Fires once: when the high watermark reaches the offset, or the leadership ends. */
struct mr_watch {
    struct mr_partition *partition;
    int64_t offset;
    int32_t leader_epoch;
    void (*fire)(struct mr_watch *watch); /* From any thread, with the partition locked. */
    enum { MR_WATCH_WAITING, MR_WATCH_REACHED, MR_WATCH_DEPOSED } state;
    LIST_ENTRY(mr_watch) link;
};

/* What a leader tells its clients. */
struct mr_bounds {
    int32_t leader_epoch;
    int64_t start_offset, end_offset;
    struct mr_log_end committed;
};

struct mr_appended {
    struct mr_placement placement; /* Of this batch, or of the one that it repeats. */
    int64_t start_offset;
    int32_t leader_epoch;
    bool is_committed;
};

struct mr_partition *mr_partition_new(struct mr_log *log);
struct mr_partition *mr_partition_retain(struct mr_partition *partition);
void mr_partition_release(struct mr_partition *partition);

void mr_partition_set_role(struct mr_partition *partition, bool is_leader, int32_t leader_epoch,
                           bool syncs);

/* These two fail unless this broker leads. A client's epoch of -1 matches any. */
MR_MUST_USE int mr_partition_bounds(struct mr_partition *partition, int32_t client_epoch,
                                    struct mr_bounds *bounds, struct mr_err *err);
MR_MUST_USE int mr_partition_append(struct mr_partition *partition, uint8_t *batch,
                                    const struct mr_topic_config *config, int64_t now_ms,
                                    struct mr_appended *appended, struct mr_err *err);

/* The watch may fire before this returns. It holds a reference until it is stopped. */
void mr_watch_start(struct mr_watch *watch);
void mr_watch_stop(struct mr_watch *watch); /* Afterwards its state is final. */
