/* Finds batches in a log, by offset or by time. Call without the log's lock. */
#pragma once

#include "broker/log/log.h"
#include "common/net/out.h"
#include "common/record/compress.h"

/* What a read that may not wait returns when the bytes are not in the page cache. */
enum { MR_READ_WOULD_WAIT = MR_ERR_TIMED_OUT };

struct mr_read {
    int64_t offset;     /* In the log, and below end_offset. */
    int64_t end_offset; /* The first batch that must not be read, or the log's end. */
    size_t max_bytes;
    bool at_least_one; /* Even if that batch exceeds max_bytes. */
    bool may_wait;
};

/* Whole batches in one segment. It is valid while the caller holds a reference to the log. */
struct mr_range {
    struct mr_segment *segment;
    int64_t position;
    size_t len;
    bool more_follow;
    int64_t end_offset; /* No record in it reaches that. */
};

MR_MUST_USE int mr_log_find_range(struct mr_log *log, const struct mr_read *read,
                                  struct mr_range *range, struct mr_err *err);
MR_MUST_USE int mr_range_copy(const struct mr_range *range, uint8_t *to, bool may_wait,
                              struct mr_err *err);
/* Gets a range ready to send, as memory or, if it is large and in the page cache, as a part of its
 * file. Bytes that have come back from the disk are checked, and the slice ends before a bad batch.
 * It keeps the log alive until it is released. */
MR_MUST_USE int mr_range_load(const struct mr_range *range, bool as_memory, bool may_wait,
                              struct mr_slice *slice, struct mr_err *err);

/* Has all that the log now holds checked when it is read, even from the page cache. */
void mr_log_distrust_cache(struct mr_log *log);

/* The last index entry at or before a position, and how many there are up to it. May wait. */
MR_MUST_USE int mr_segment_find_entry(struct mr_segment *segment, int64_t position,
                                      struct mr_index_entry *entry, int64_t *count,
                                      struct mr_err *err);

/* Finds the first record whose timestamp is from_ms or later, or sets both to -1. May wait. */
MR_MUST_USE int mr_log_find_time(struct mr_log *log, struct mr_codecs *codecs, int64_t from_ms,
                                 int64_t *offset, int64_t *timestamp_ms, struct mr_err *err);
