/* Makes small appends to many logs durable with one write.
 *
 *   | group 7 | group 8 | group 9 | stale ...    | group 10 | group 11 | stale ...    |
 *   '- one half, where replay starts             '- the other half
 *
 * A checkpoint turns to the other half, and frees the one it left once the segments hold all of
 * it. A group is padded to whole blocks, so a block that was acknowledged is never written again.
 * One thread adds and commits; another may turn and free. */
#pragma once

#include "broker/log/log.h"

#define MR_JOURNAL_FILE "journal"
enum { MR_JOURNAL_MAX_DATA_BYTES = 512 * 1024, MR_JOURNAL_MIN_BYTES = 4 << 20 };

struct mr_journal;

/* Where replay starts. A checkpoint stores it. */
struct mr_journal_start {
    int64_t generation;   /* Random, and new each time the broker starts. */
    int64_t sequence;     /* Of the half's first group. */
    int64_t first_needed; /* The checkpoint overrules the groups before this one. */
    int half;
};

/* Says that a segment is durable up to position + len. With no data, the segment was synced. */
struct mr_journal_entry {
    struct mr_log_name log;
    int64_t base_offset, position;
    int32_t generation;
    size_t len;
};
/* With this base offset, the position is the log's new start, and the generation is the leader
 * epoch of the record before that. The journal needs no new space, so a full disk can store it. */
enum { MR_JOURNAL_NEW_START = -1 };

typedef int mr_replay_fn(void *context, const struct mr_journal_entry *entry, const uint8_t *data,
                         struct mr_err *err);

/* A new file gets size_bytes; one that exists keeps its size. on_filling asks for a checkpoint. */
MR_MUST_USE int mr_journal_open(int dir_fd, int64_t size_bytes, void (*on_filling)(void *owner),
                                void *owner, struct mr_journal **out, struct mr_err *err);
void mr_journal_close(struct mr_journal *journal); /* Accepts NULL. */
/* A bad last group was torn, and is dropped. A bad group before a good one fails the replay. */
MR_MUST_USE int mr_journal_replay(struct mr_journal *journal, struct mr_journal_start start,
                                  mr_replay_fn *apply, void *context, struct mr_err *err);

/* Returns where the caller must put the entry's data. It commits first if the group is full. */
uint8_t *mr_journal_add(struct mr_journal *journal, const struct mr_journal_entry *entry);
/* Returns once what was added is durable. Waits while both halves are full, and ends the process
 * if the write fails. */
void mr_journal_commit(struct mr_journal *journal);

/* Returns what to store. The first call after opening starts a new generation, and nothing may be
 * committed until that is stored. */
struct mr_journal_start mr_journal_turn(struct mr_journal *journal);
void mr_journal_free_half(struct mr_journal *journal);
