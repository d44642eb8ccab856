/* A file of batches, and its sparse index. The log's lock guards the fields.
 *
 * A segment of generation 0 has a batch for every offset. Any other may have gaps, and its first
 * batch may begin before it. Either kind ends with its last batch, where the next one begins.
 *
 * The index has an entry for the first batch that starts MR_INDEX_INTERVAL_BYTES or more after the
 * entry before. Checkpoints move entries to the .index file; the newest is always in memory. */
#pragma once

#include "broker/log/open_files.h"
#include "common/base/thread.h"

enum { MR_INDEX_INTERVAL_BYTES = 8192, MR_INDEX_ENTRY_BYTES = 24 };

/* An entry's numbers, each of which rises from one entry to the next. */
enum mr_index_key { MR_INDEX_OFFSET, MR_INDEX_POSITION, MR_INDEX_MAX_EARLIER_TIMESTAMP };

struct mr_index_entry {
    uint8_t bytes[MR_INDEX_ENTRY_BYTES]; /* As stored: big-endian. */
};

enum mr_segment_file { MR_SEGMENT_LOG, MR_SEGMENT_INDEX };

struct mr_log_name;

struct mr_segment {
    struct mr_log *log;
    atomic_int references;
    int32_t generation; /* Part of its name, so that it can lie beside the one that it replaces. */
    uint64_t serial;    /* No other segment of the log has had it in this process. */
    int64_t base_offset, end_offset, max_timestamp_ms;
    int64_t started_ms, appended_ms; /* When its first and its last batch arrived. */
    int64_t size;
    int64_t durable_size; /* Survives a power cut, in the file or in the journal. */
    int64_t synced_size;  /* As of the last checkpoint. */
    bool name_is_durable;
    bool is_in_round; /* The syncer is working on it. */
    bool is_draft;    /* Compaction is still writing it. */
    /* Up to here the bytes may have come back from the disk, so a reader checks them. */
    _Atomic int64_t unchecked_size;
    _Atomic bool has_failed, is_dropped;
    _Atomic bool is_suspect; /* The next start reads all of it again. */
    int64_t filed_entry_count;
    struct mr_index_entry *entries; /* Those after the ones in the file. */
    size_t entry_count;
    struct mr_open_file files[2];
    /* Held through a sync. Only one of two at once would hear of a failure, and the other must not
     * go on to acknowledge. */
    pthread_mutex_t sync_lock;
    struct mr_task disposal;
};

/* Relative to the data directory. */
struct mr_path {
    char text[104];
};

#define MR_LOGS_DIR "logs"
struct mr_path mr_log_path(const struct mr_log_name *name);
struct mr_path mr_segment_path(const struct mr_segment *segment, enum mr_segment_file which);
bool mr_log_name_parse(const char *dir_name, struct mr_log_name *name);

struct mr_segment_name {
    int64_t base_offset;
    int32_t generation;
    bool is_draft;
};
bool mr_segment_name_parse(const char *file_name, struct mr_segment_name *name);

struct mr_segment *mr_segment_new(struct mr_log *log, int64_t base_offset);
void mr_segment_forget_batches(struct mr_segment *segment);
void mr_segment_note_batch(struct mr_segment *segment, const uint8_t *batch, int64_t now_ms);

/* The time that retention and compaction go by: its newest record's, or else its last append's. */
int64_t mr_segment_time_ms(const struct mr_segment *segment);

/* The rest do not need the lock. */

/* Hold a reference to the log for as long as one to its segment. */
struct mr_segment *mr_segment_retain(struct mr_segment *segment);
void mr_segment_release(struct mr_segment *segment);
/* Whether the batch may come next, after batches that end at the offset. */
bool mr_segment_admits(const struct mr_segment *segment, int64_t offset, const uint8_t *batch);
MR_MUST_USE int mr_segment_unlink(struct mr_segment *segment, struct mr_err *err);

/* A descriptor that is good until mr_segment_close, or -1. */
int mr_segment_open(struct mr_segment *segment, enum mr_segment_file which, bool create,
                    struct mr_err *err);
void mr_segment_close(struct mr_segment *segment, enum mr_segment_file which);
void mr_segment_close_files(struct mr_segment *segment); /* Those that are not in use. */

/* Makes err a storage error, and logs a segment's first. Clients retry those in silence, and a
 * fetch in Kafka's protocol has no place for the message. */
int mr_segment_fail(struct mr_segment *segment, struct mr_err *err);

/* Marks it, and tells the disk's owner. */
void mr_segment_suspect(struct mr_segment *segment);

/* Asks the kernel to write the batches out, and does not wait. */
void mr_segment_start_sync(struct mr_segment *segment);
/* Makes a file and its name durable. The kernel reports a failed write only once, and then calls
 * the pages clean, so a failure ends the process and recovery writes them again. */
void mr_segment_sync(struct mr_segment *segment, enum mr_segment_file which, bool with_name);

static inline int64_t mr_index_get(const struct mr_index_entry *entry, enum mr_index_key key)
{
    return mr_load64(entry->bytes + (size_t)key * 8);
}

static inline struct mr_index_entry mr_index_entry(int64_t offset, int64_t position,
                                                   int64_t max_earlier_timestamp_ms)
{
    struct mr_index_entry entry;
    mr_store64(entry.bytes, offset);
    mr_store64(entry.bytes + 8, position);
    mr_store64(entry.bytes + 16, max_earlier_timestamp_ms);
    return entry;
}
