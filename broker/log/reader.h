/* Finds batches in a log, by offset or by time. Call without the log's lock. */
#pragma once

#include "broker/log/segment_reader.h"
#include "common/net/out.h"
#include "common/record/compress.h"

struct mr_read {
    int64_t offset;     /* Below end_offset. If compaction has taken it, the next batch is read. */
    int64_t end_offset; /* The first batch that must not be read, or the log's end. */
    size_t max_bytes;
    bool at_least_one; /* Even if that batch exceeds max_bytes. */
    bool may_wait;
};

/* Whole batches in one segment. It is valid while the caller holds a reference to the log. */
struct mr_range {
    struct mr_log *log;
    int64_t offset, end_offset; /* The read's, and one that none of its batches reaches past. */
    uint64_t segment_serial;
    int64_t position;
    size_t len;
    bool more_follow;
};

/* Fails with MR_ERR_OFFSET_OUT_OF_RANGE before the log's start. */
MR_MUST_USE int mr_log_find_range(struct mr_log *log, const struct mr_read *read,
                                  struct mr_range *range, struct mr_err *err);
/* Gets a range ready to send, as memory or, if it is large and in the page cache, as a part of its
 * file. Bytes that have come back from the disk are checked, and the slice ends before a bad batch.
 * If the segment has been compacted meanwhile, it has what is left of the range, which can be
 * nothing. It keeps the log and the file alive until it is released. */
MR_MUST_USE int mr_range_load(const struct mr_range *range, bool as_memory, bool may_wait,
                              struct mr_slice *slice, struct mr_err *err);

bool mr_log_may_have_gaps(struct mr_log *log, int64_t offset); /* In the segment that holds it. */

/* Has all that the log now holds checked when it is read, even from the page cache. */
void mr_log_distrust_cache(struct mr_log *log);

/* These two may wait, and set both results to -1 if there is no such record. */

/* Finds the first record whose timestamp is from_ms or later. */
MR_MUST_USE int mr_log_find_time(struct mr_log *log, struct mr_codecs *codecs, int64_t from_ms,
                                 int64_t *offset, int64_t *timestamp_ms, struct mr_err *err);
/* Finds the first record with the greatest timestamp, given one that is at least that. */
MR_MUST_USE int mr_log_find_newest(struct mr_log *log, struct mr_codecs *codecs, int64_t bound_ms,
                                   int64_t *offset, int64_t *timestamp_ms, struct mr_err *err);
