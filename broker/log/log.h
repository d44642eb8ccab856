/* One partition's records, kept in segment files. Only the last segment grows, and only compaction
 * leaves gaps between offsets. Any thread may use a log that it holds a reference to. Segments
 * leave it only on the checkpoint thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "broker/log/aborts.h"
#include "broker/log/compaction.h"
#include "broker/log/epochs.h"
#include "broker/log/producers.h"
#include "broker/log/segment.h"
#include "common/base/id.h"

struct mr_log_name {
    struct mr_id topic_id;
    int32_t partition;
};

struct mr_log_end {
    int64_t offset; /* That of the next record. */
    int64_t max_timestamp_ms;
};

struct mr_log {
    struct mr_disk *disk;
    struct mr_log_name name;
    atomic_int references;
    atomic_bool doomed;    /* Its files go with its last reference. */
    UT_hash_handle listed; /* In the disk's table. */

    pthread_mutex_t lock; /* Guards the rest, and the segments. Never held to sync or read. */
    struct mr_segment **segments;
    size_t segment_count;
    uint64_t last_serial;
    int32_t last_generation;
    struct mr_producers producers;
    struct mr_aborts aborts;
    int64_t noted_offset; /* Those two account for the batches before it. */
    struct mr_epochs epochs;
    struct mr_log_end end, durable_end;
    int64_t start_offset, durable_start_offset; /* They can lie inside a segment, or a batch. */
    struct mr_compaction compaction;
    char *damage; /* Why it can be neither read nor written until it is cut, or NULL. */
    bool awaits_sync, syncs_records; /* Without the second, the round stores only the start. */
    int syncs_under_way;

    _Atomic enum { MR_CUT_NONE, MR_CUT_ASKED, MR_CUT_IN_MEMORY } cut_stage;
    int64_t cut_offset, last_cut_ms;
    bool cut_resets;
    int32_t start_epoch; /* Of the record before the start, for a reset and during recovery. */
    struct mr_segment **dropped; /* Out of the log. Their files go after the next checkpoint. */
    size_t dropped_count;

    /* The owner's to set: */
    int64_t high_watermark; /* Kept over a restart. */
    bool has_copies;        /* Whether other brokers can repair it. */
    /* Called with the lock held, on another thread, when anything has become durable. */
    void (*on_durable)(void *owner);
    void *owner;
};

struct mr_log_policy {
    bool sync; /* Whether to make each append durable at once, or leave it to a checkpoint. */
    int64_t segment_bytes, segment_ms;
};

struct mr_log *mr_log_new(struct mr_disk *disk, const struct mr_log_name *name);
struct mr_log *mr_log_retain(struct mr_log *log);
void mr_log_release(struct mr_log *log);

/* These need the lock. */

/* Writes checked batches, whose offsets rise past its end, to the page cache. If the policy syncs,
 * they become durable in the round that follows mr_disk_start_sync. On failure the log is as it
 * was. */
MR_MUST_USE int mr_log_append(struct mr_log *log, const uint8_t *batches, size_t len,
                              const struct mr_log_policy *policy, int64_t now_ms,
                              struct mr_err *err);
void mr_log_sync(struct mr_log *log); /* Has the next round make all of it durable. */
/* Starts to remove, durably, the batch that holds the offset and all after it, and so any damage.
 * Nothing may be appended until on_durable finds the cut_stage back at MR_CUT_NONE. */
void mr_log_cut(struct mr_log *log, int64_t offset);
/* The same, but it removes everything, producers too, and the log starts anew. */
void mr_log_reset(struct mr_log *log, struct mr_epoch_end start);
/* Moves the start forward, no further than the end. The next round makes that durable, and then the
 * segments before it go. */
void mr_log_set_start(struct mr_log *log, int64_t offset);
void mr_log_roll(struct mr_log *log); /* Ends the last segment, unless that is empty. */
/* How many more bytes the last segment has room for. */
int64_t mr_log_room(const struct mr_log *log, const struct mr_log_policy *policy);

/* For the files in this folder. */

/* Takes segments out, and puts one in their place unless that is NULL. */
void mr_log_replace_segments(struct mr_log *log, size_t first, size_t count,
                             struct mr_segment *replacement);
struct mr_epoch_end mr_log_start(const struct mr_log *log); /* With the epoch before it. */
void mr_log_recount_time(struct mr_log *log);               /* After records have gone. */
/* The index of the segment that holds the offset, or of the nearest. */
size_t mr_log_segment_index(const struct mr_log *log, int64_t offset);
struct mr_segment *mr_log_find_segment(const struct mr_log *log,
                                       int64_t base_offset); /* Or NULL. */
/* Finds the segment that starts there, or adds it in its place. Touches no file. */
struct mr_segment *mr_log_segment(struct mr_log *log, int64_t base_offset);
/* Accounts for a batch that is now at the segment's end. Only a marker is read past its header. */
void mr_log_note_batch(struct mr_log *log, struct mr_segment *segment, const uint8_t *batch,
                       int64_t now_ms);
