/* One partition's records, kept in segment files. Offsets have no gaps, and only the last segment
 * grows. Any thread may use a log that it holds a reference to. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "broker/log/aborts.h"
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
    bool doomed;           /* Its files go with its last reference. */
    UT_hash_handle listed; /* In the disk's table. */

    pthread_mutex_t lock; /* Guards the rest, and the segments. Never held to sync or read. */
    struct mr_segment **segments;
    size_t segment_count;
    struct mr_producers producers;
    struct mr_aborts aborts;
    int64_t noted_offset; /* Those two account for the batches before it. */
    struct mr_epochs epochs;
    struct mr_log_end end, durable_end;
    char *damage; /* Why it can be neither read nor written until it is cut, or NULL. */
    bool awaits_sync;
    int syncs_under_way;

    _Atomic enum { MR_CUT_NONE, MR_CUT_ASKED, MR_CUT_IN_MEMORY } cut_stage;
    int64_t cut_offset, last_cut_ms;
    struct mr_segment **dropped; /* Cut off, and kept for readers that may still hold them. */
    size_t dropped_count, unlinked_count;

    /* The owner's to set: */
    int64_t high_watermark; /* Kept over a restart. */
    bool has_copies;        /* Whether other brokers can repair it. */
    /* Called with the lock held, on another thread, when durable_end has moved or a cut is done. */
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

/* Writes checked batches, which have the next offsets, to the page cache. If the policy syncs, they
 * become durable in the round that follows mr_disk_start_sync. On failure the log is as it was. */
MR_MUST_USE int mr_log_append(struct mr_log *log, const uint8_t *batches, size_t len,
                              const struct mr_log_policy *policy, int64_t now_ms,
                              struct mr_err *err);
void mr_log_sync(struct mr_log *log); /* Has the next round make all of it durable. */
/* Starts to remove, durably, the batch that holds the offset and all after it, and so any damage.
 * Nothing may be appended until on_durable finds the cut_stage back at MR_CUT_NONE. */
void mr_log_cut(struct mr_log *log, int64_t offset);
int64_t mr_log_start_offset(const struct mr_log *log);
/* Finds the segment that starts there, or adds it in its place. Touches no file. */
struct mr_segment *mr_log_segment(struct mr_log *log, int64_t base_offset);
/* Accounts for a batch that is now at the segment's end. Only a marker is read past its header. */
void mr_log_note_batch(struct mr_log *log, struct mr_segment *segment, const uint8_t *batch,
                       int64_t now_ms);
