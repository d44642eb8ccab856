/* How far a log is compacted, when more is due, and how a pass's new segments take the place of the
 * old. The log's lock guards all of it.
 *
 *   start        purge offset            offset              goal
 *     | no tombstones | one record a key | to be compacted   | left alone ...
 *
 * A swap is made in memory, a checkpoint stores it, and only then do the old files go. A crash
 * before that leaves the log as it was, and recovery removes the new files. */
#pragma once

#include <pthread.h>

#include "common/base/bytes.h"
#include "common/metadata/topic_config.h"

struct mr_log;

/* What a pass fails with when nothing is wrong: it was stopped, or its log changed under it. */
enum { MR_PASS_CALLED_OFF = MR_ERR_NOT_LEADER_OR_FOLLOWER };

/* A zeroed struct is that of a log that was never compacted. */
struct mr_compaction {
    int64_t offset, durable_offset; /* No record below it has a successor below it. */
    int64_t goal_offset;            /* It can take several passes to get there. */
    /* Passes that left tombstones or markers, the oldest first. Their time to go counts from then.
     */
    struct mr_grave {
        int64_t end_offset, since_ms;
    } * graves;
    size_t grave_count;
    bool is_running;
    _Atomic bool is_overtaken; /* By a cut, since the pass began. */
    struct mr_swap *swap;      /* One that waits for the checkpoint thread, or NULL. */
};

/* What replication allows. */
struct mr_compaction_limits {
    int64_t stable_offset;    /* Everything below it is committed, and in no open transaction. */
    int64_t purgeable_offset; /* Every replica is compacted up to here. */
    int64_t leaders_offset;   /* How far the leader is compacted, or -1 on the leader. */
};

struct mr_compaction_plan {
    int64_t end_offset;   /* Compact up to here. */
    int64_t purge_offset; /* Remove the tombstones and markers below here. */
};

/* Whether a pass is due. If not, lowers *due_ms to when time alone could make one so. It ends the
 * last segment if that holds the pass up. */
bool mr_log_plan_compaction(struct mr_log *log, const struct mr_topic_config *config,
                            const struct mr_compaction_limits *limits, int64_t now_ms,
                            struct mr_compaction_plan *plan, int64_t *due_ms);

struct mr_swap {
    struct mr_segment **segments; /* Each takes the place of those that it spans. */
    size_t count;
    bool ends_pass, leaves_graves;
    struct mr_compaction_plan done; /* If it ends a pass. */
    int64_t now_ms;
    enum { MR_SWAP_WAITING, MR_SWAP_MADE, MR_SWAP_REFUSED } state;
    pthread_cond_t decided;
};

/* Has the checkpoint thread make the swap, whose files must be durable, and waits for that. If it
 * returns true, the log has taken the segments over. Call without the lock. */
bool mr_log_swap(struct mr_log *log, struct mr_swap *swap);
/* For the checkpoint thread. False if it must be tried again, because a sync is in the way. */
bool mr_log_swap_in_memory(struct mr_log *log);
void mr_log_note_swap_stored(struct mr_log *log); /* Call without the lock. */

void mr_compaction_cut(struct mr_compaction *compaction, int64_t end_offset);
void mr_compaction_save(const struct mr_compaction *compaction, struct mr_buf *out);
void mr_compaction_load(struct mr_compaction *compaction, struct mr_reader *r);
