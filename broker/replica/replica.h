/* One replica of a partition, as a state machine: the rules of docs/replication.md for leaders and
 * followers. It does no I/O and reads no clock. Each event comes with the state of the log, and
 * afterwards the caller reads high_watermark and asks what there is to fetch or report. */
#pragma once

#include "broker/log/epochs.h"
#include "common/metadata/image.h"

/* A follower leaves the in-sync set when it has not reached the log's end of this many ticks ago.
 */
enum { MR_TICKS_OF_LAG = 10 };

struct mr_log_state {
    int64_t end_offset;
    int64_t stored_offset; /* The durable end if the topic syncs, and otherwise end_offset. */
    const struct mr_epochs *epochs;
    bool syncs;
    int64_t start_offset;
    int64_t stored_start_offset, compacted_offset; /* Both durable. */
};

/* What a leader tells its followers of cleaning. Within a leader epoch each only rises. */
struct mr_cleaning {
    int64_t start_offset, compacted_offset;
    /* Every replica, even one that is not in sync, is compacted up to here. So none has a record
     * that a tombstone or marker below it overrules, and those can go. */
    int64_t purgeable_offset;
};

/* Changes whenever one of them does. */
static inline int64_t mr_cleaning_sum(const struct mr_cleaning *cleaning)
{
    return cleaning->start_offset + cleaning->compacted_offset + cleaning->purgeable_offset;
}

/* What a leader knows of another replica, in this leader epoch. */
struct mr_follower {
    int64_t broker_epoch;
    int64_t stored_offset; /* -1 until it has fetched without diverging. */
    int64_t end_at_last_fetch, target_offset;
    int64_t start_offset, compacted_offset;
    int late_ticks;
    bool may_be_proposed, is_joining;
};

/* What a broker tells the controller about a partition, again and again until its record changes.
 */
struct mr_report {
    enum { MR_REPORT_NOTHING, MR_REPORT_IN_SYNC, MR_REPORT_LOG_END } kind;
    int32_t leader_epoch, partition_epoch;
    uint16_t in_sync;                       /* A leader's proposal. */
    int64_t broker_epochs[MR_MAX_REPLICAS]; /* Of the replicas that it adds. */
    struct mr_epoch_end log_end;            /* For an election among the last known. */
};

struct mr_replica {
    int32_t broker_id;
    struct mr_partition_info record; /* The newest from the controller. */
    int64_t high_watermark;
    struct mr_cleaning cleaning; /* Its own if it leads, and otherwise its leader's. */
    /* In any state but the first it neither leads nor follows. */
    enum { MR_REPLICA_WHOLE, MR_REPLICA_DAMAGED, MR_REPLICA_CUTTING, MR_REPLICA_HALTED } health;

    /* As a leader: */
    struct mr_follower *followers; /* In the order of the replicas. NULL unless it leads. */
    int64_t epoch_start_offset,
        first_start_offset; /* The log's end and start when it was elected. */
    int64_t low_watermark;  /* Every in-sync replica has stored a start that is at least this. */
    struct mr_report *proposal; /* Or NULL. */

    /* As a follower: */
    int64_t fetch_id, leader_high_watermark;
};

/* A follower asks for what follows its log, all of which it has stored. */
struct mr_replica_fetch {
    int64_t id;
    int32_t broker_id, leader_epoch;
    int64_t broker_epoch; /* The caller's to fill in. */
    struct mr_epoch_end log_end;
    int64_t start_offset, compacted_offset;
};

struct mr_replica_reply {
    int64_t fetch_id;
    bool diverges;
    struct mr_epoch_end common_end; /* If it diverges. */
    int64_t high_watermark;         /* If not. */
    struct mr_cleaning cleaning;    /* The same. */
    bool resets; /* It diverges before the leader's start, which common_end then names. */
};

/* The high watermark is one that this replica has had before, or the log's start. */
void mr_replica_init(struct mr_replica *replica, int32_t broker_id, int64_t high_watermark,
                     bool is_damaged);
void mr_replica_free(struct mr_replica *replica);

static inline bool mr_replica_leads(const struct mr_replica *replica)
{
    return replica->followers;
}

/* Whether an acks=all write may be taken, and the high watermark may move. */
static inline bool mr_replica_has_quorum(const struct mr_replica *replica)
{
    return __builtin_popcount(replica->record.in_sync) >= replica->record.min_in_sync;
}

/* Where a follower's log should start, as far as it knows. */
static inline int64_t mr_replica_due_start(const struct mr_replica *replica)
{
    return MR_MIN(replica->cleaning.start_offset, replica->high_watermark);
}

/* Records must come from images in which this process has been admitted. Returns true if the
 * damaged part of the log must now be cut off; report that with mr_replica_on_cut. */
bool mr_replica_on_record(struct mr_replica *replica, const struct mr_partition_info *record,
                          const struct mr_log_state *log);
/* Also when the log has grown, its start has moved, or more of it is compacted. */
void mr_replica_on_stored(struct mr_replica *replica, const struct mr_log_state *log);
/* A cut is durable. */
void mr_replica_on_cut(struct mr_replica *replica, const struct mr_log_state *log);
void mr_replica_on_tick(struct mr_replica *replica, const struct mr_image *image,
                        const struct mr_log_state *log);
struct mr_report mr_replica_report(const struct mr_replica *replica,
                                   const struct mr_log_state *log);

/* For a leader. Returns an error code, or fills in the reply. Unless that diverges, the records
 * from the fetch's offset may go with it, now or later, for as long as the leader epoch lasts.
 * Replies without records, which carry a newer high watermark or cleaning, may go before. */
int mr_replica_on_fetch(struct mr_replica *replica, const struct mr_image *image,
                        const struct mr_log_state *log, const struct mr_replica_fetch *fetch,
                        struct mr_replica_reply *reply);

/* For a follower. False if it has no leader or must first store or cut its log. Otherwise this
 * fetch replaces any earlier one. */
bool mr_replica_next_fetch(struct mr_replica *replica, const struct mr_log_state *log,
                           struct mr_replica_fetch *fetch);

/* The fetch that stands, brought up to date. The leader takes it as one, but does not answer. */
struct mr_replica_fetch mr_replica_standing_fetch(const struct mr_replica *replica,
                                                  const struct mr_log_state *log);

enum mr_reply_action {
    MR_REPLY_IGNORE,
    MR_REPLY_APPEND, /* Its records, if it has any, and fetch again once they are stored. */
    MR_REPLY_CUT,    /* Durably, to *cut_offset, and then call mr_replica_on_cut. */
    MR_REPLY_RESET,  /* The same, to an empty log that starts there, after common_end's epoch. */
    MR_REPLY_HALT,   /* The leader lacks committed records. Keep them, and tell the operator. */
};
enum mr_reply_action mr_replica_on_reply(struct mr_replica *replica, const struct mr_log_state *log,
                                         const struct mr_replica_reply *reply, bool has_records,
                                         int64_t *cut_offset);
