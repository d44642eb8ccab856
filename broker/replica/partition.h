/* A partition that this broker holds: a log, the replica that rules it, and whoever waits for it.
 * Any thread may use one that it holds a reference to. The log's lock guards it. */
#pragma once

#include "broker/log/disk.h"
#include "broker/replica/cleaner.h"
#include "broker/replica/replica.h"
#include "common/metadata/topic_config.h"

struct mr_partition {
    atomic_int references;
    struct mr_log *log;
    struct mr_replica replica;
    struct mr_log_policy policy;
    /* The greatest timestamp that is committed, and the end whose commit will raise it next. */
    int64_t max_timestamp_ms;
    struct mr_log_end next_end;
    LIST_HEAD(, mr_watch) watches;
    struct mr_cleaner *cleaner;
    struct mr_chores chores;
};

enum mr_mark {
    MR_MARK_APPENDED,
    MR_MARK_STORED,
    MR_MARK_COMMITTED,
    MR_MARK_ACKNOWLEDGED, /* Committed; but it gives up when too few replicas are in sync. */
    MR_MARK_MAY_FETCH,    /* A follower is ready for more. The offset does not count. */
    MR_MARK_DELETED,      /* The start of every replica that is in sync. */
    MR_MARK_NEWS,         /* Committed; or else the news is no longer what the watch knows. */
};

/* Fires once: when the mark reaches the offset, or no longer can in this leader epoch. */
struct mr_watch {
    struct mr_partition *partition;
    enum mr_mark mark;
    int64_t offset;
    int32_t leader_epoch;
    void (*fire)(struct mr_watch *watch); /* From any thread, with the partition locked. */
    enum { MR_WATCH_WAITING, MR_WATCH_REACHED, MR_WATCH_DEPOSED, MR_WATCH_NO_QUORUM } state;
    /* On a leader, mr_cleaning_sum. On a follower, its stored start plus its compacted offset. */
    int64_t news;
    LIST_ENTRY(mr_watch) link;
};

/* The watch may fire before this returns. It holds a reference until it is stopped. */
void mr_watch_start(struct mr_watch *watch);
void mr_watch_stop(struct mr_watch *watch); /* Afterwards its state is final. */

struct mr_partition *mr_partition_new(struct mr_log *log, int32_t broker_id,
                                      struct mr_cleaner *cleaner);
struct mr_partition *mr_partition_retain(struct mr_partition *partition);
void mr_partition_release(struct mr_partition *partition);

/* From the controller. */

void mr_partition_update(struct mr_partition *partition, const struct mr_partition_info *record,
                         const struct mr_topic_config *config);
void mr_partition_retire(struct mr_partition *partition); /* Its topic is gone. */
struct mr_report mr_partition_report(struct mr_partition *partition, const struct mr_image *image,
                                     bool is_tick);

/* From clients. These fail unless this broker leads, and a client's epoch of -1 matches any. */

struct mr_bounds {
    int32_t leader_epoch;
    int64_t start_offset, stable_offset, high_watermark, end_offset, max_timestamp_ms;
    bool is_leader, has_quorum;
    struct mr_cleaning cleaning;
    bool is_current; /* The high watermark is at least what any earlier leader showed. */
};

/* With or_follower, a follower that is in sync will do as well. */
MR_MUST_USE int mr_partition_bounds(struct mr_partition *partition, int32_t client_epoch,
                                    bool or_follower, struct mr_bounds *bounds, struct mr_err *err);
MR_MUST_USE int mr_partition_epoch_end(struct mr_partition *partition, int32_t client_epoch,
                                       struct mr_epoch_end *end, struct mr_err *err);

struct mr_appended {
    struct mr_placement placement; /* Of this batch, or of the one that it repeats. */
    int64_t start_offset;
    struct mr_watch watch; /* For the acknowledgement. Its state says whether that is due now. */
};

MR_MUST_USE int mr_partition_append(struct mr_partition *partition, uint8_t *batch, bool to_all,
                                    int64_t now_ms, struct mr_appended *appended,
                                    struct mr_err *err);

/* Moves the start up to the offset, or to the high watermark for -1, and sets the watch that tells
 * when that is done. */
MR_MUST_USE int mr_partition_delete_records(struct mr_partition *partition, int64_t offset,
                                            struct mr_watch *watch, struct mr_err *err);

/* From other replicas. These wrap the functions of replica.h. */

int mr_partition_on_fetch(struct mr_partition *partition, const struct mr_image *image,
                          const struct mr_replica_fetch *fetch, struct mr_replica_reply *reply);

struct mr_heard {
    int64_t high_watermark, news; /* What the leader need not say again. */
};

/* With is_report it gives the fetch that stands, and makes no new one. */
bool mr_partition_next_fetch(struct mr_partition *partition, int32_t leader_epoch, bool is_report,
                             struct mr_replica_fetch *fetch, struct mr_heard *heard);
/* Acts on the reply, whose batches it checks first. */
MR_MUST_USE int mr_partition_on_reply(struct mr_partition *partition,
                                      const struct mr_replica_reply *reply, const uint8_t *batches,
                                      size_t len, bool allows_gaps, struct mr_err *err);
