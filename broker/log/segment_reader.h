/* Finds and reads the batches of one segment. Call with a reference to it, and without the log's
 * lock. A read of a segment that has left its log may fail, and then blames no one. */
#pragma once

#include "broker/log/log.h"

/* What a read that may not wait returns when the bytes are not in the page cache. */
enum { MR_READ_WOULD_WAIT = MR_ERR_TIMED_OUT };

/* A segment as it was at one moment. Those bytes never change, so reading them needs no lock. */
struct mr_snapshot {
    struct mr_segment *segment;
    int64_t size, end_offset;
    bool may_wait;
};

/* This one needs the lock, unless the segment can no longer change. */
static inline struct mr_snapshot mr_segment_snapshot(struct mr_segment *segment, bool may_wait)
{
    return (struct mr_snapshot){segment, segment->size, segment->end_offset, may_wait};
}

struct mr_batch_place {
    int64_t position, size, base_offset, next_offset;
};

/* Finds the first batch that reaches past an offset, position or time. There must be one. */
MR_MUST_USE int mr_snapshot_find(const struct mr_snapshot *s, enum mr_index_key key, int64_t value,
                                 struct mr_batch_place *place, struct mr_err *err);
/* The last index entry at or before a position, and how many there are up to it. May wait. */
MR_MUST_USE int mr_segment_find_entry(struct mr_segment *segment, int64_t position,
                                      struct mr_index_entry *entry, int64_t *count,
                                      struct mr_err *err);
MR_MUST_USE int mr_segment_read(struct mr_segment *segment, void *to, size_t len, int64_t position,
                                bool may_wait, struct mr_err *err);
/* Shortens *len to the good batches at the start of data, and fails if there are none. */
MR_MUST_USE int mr_segment_check(struct mr_segment *segment, const uint8_t *data, size_t *len,
                                 struct mr_err *err);

/* Goes through a snapshot's batches in order, and checks each. It may wait. A zeroed struct can be
 * started, and started again; free buf when done. */
struct mr_walk {
    struct mr_snapshot snapshot;
    int64_t position; /* Of the buffer's first byte. */
    int64_t offset;   /* Where the batches so far end. */
    struct mr_buf buf;
    size_t at;
    size_t read_bytes; /* It grows, since a look-up wants only one batch. */
};

/* Its first batch is the first that reaches past the offset. */
MR_MUST_USE int mr_walk_start(struct mr_walk *walk, struct mr_snapshot snapshot, int64_t offset,
                              struct mr_err *err);
/* The batch is valid until the next call. NULL at the end, or with err->code set on failure. */
const uint8_t *mr_walk_next(struct mr_walk *walk, struct mr_err *err);
