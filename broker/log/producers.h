/* What one log remembers of its idempotent producers: enough to know a batch that is sent again,
 * and to notice one that is missing. Only the headers of batches are read. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/err.h"

/* A zeroed struct is empty. */
struct mr_producers {
    struct mr_producer_state *table;
};

/* Where a batch is in its log. */
struct mr_placement {
    int64_t base_offset, max_timestamp_ms;
};

/* Sets earlier->base_offset to -1 for a batch that is new and in order. A producer that is not
 * known may start at any sequence number, since it may have been forgotten. With
 * DUPLICATE_SEQUENCE_NUMBER the batch is in the log, at some place before *earlier. */
MR_MUST_USE int mr_producers_check(const struct mr_producers *producers, const uint8_t *batch,
                                   struct mr_placement *earlier, struct mr_err *err);
void mr_producers_note(struct mr_producers *producers, const uint8_t *batch, int64_t now_ms);
void mr_producers_cut(struct mr_producers *producers, int64_t end_offset);
void mr_producers_expire(struct mr_producers *producers, int64_t idle_since_ms);
void mr_producers_free(struct mr_producers *producers); /* Leaves it empty. */

void mr_producers_save(const struct mr_producers *producers, struct mr_buf *out);
void mr_producers_load(struct mr_producers *producers, struct mr_reader *r);
