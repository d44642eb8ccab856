/* Decides what one pass of compaction leaves of each batch. It first learns the keys of the batches
 * that are not compacted yet, and is then given all of the log's batches, in order.
 *
 * Offsets never change. A batch that loses every record stays as a bare header if a follower could
 * not rebuild the log's epochs or producers without it. */
#pragma once

#include "broker/log/key_map.h"
#include "broker/log/log.h"
#include "common/record/compress.h"

struct mr_sieve {
    struct mr_log *log;
    int64_t start_offset, purge_offset;
    int64_t dirty_offset, end_offset; /* It has learnt the keys between these. */
    struct mr_key_map map;
    size_t next_record;      /* The map's number for the next record to be sifted. */
    bool leaves_graves;      /* It has kept a tombstone or marker between those offsets. */
    struct mr_abort *aborts; /* Those that overlap these offsets, by producer. */
    size_t abort_count;
    int64_t aborts_from, aborts_to;
    struct mr_codecs codecs;
    struct mr_buf plain, packed;
    uint8_t bare[MR_BATCH_HEADER_BYTES];
};

void mr_sieve_free(struct mr_sieve *sieve);

/* Moves end_offset past the batch, unless there is no room for its keys. */
MR_MUST_USE int mr_sieve_learn(struct mr_sieve *sieve, const uint8_t *batch, struct mr_err *err);
/* Sets *left to the batch itself, to what is left of it, or to NULL. That lives until the next
 * call.
 */
MR_MUST_USE int mr_sieve_sift(struct mr_sieve *sieve, const uint8_t *batch, const uint8_t **left,
                              struct mr_err *err);
/* A batch of no records that spans the same offsets. Only the header is read. */
const uint8_t *mr_sieve_bare(struct mr_sieve *sieve, const uint8_t *batch, bool with_producer);
