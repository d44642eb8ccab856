/* The transactions of one log that hold read_committed readers back: those that are open, and those
 * whose marker is not committed yet, and so may be cut off. */
#pragma once

#include "common/base/base.h"

struct mr_span {
    int64_t producer_id, first_offset, marker_offset;
    int16_t producer_epoch;
    struct mr_span *prev, *next;
};

/* A zeroed struct is empty. */
struct mr_spans {
    struct mr_span *open;   /* By first offset. */
    struct mr_span *closed; /* By marker offset. */
    size_t closed_count;
};

struct mr_span *mr_spans_open(struct mr_spans *spans, int64_t producer_id, int16_t producer_epoch,
                              int64_t first_offset);
void mr_spans_close(struct mr_spans *spans, struct mr_span *span, int64_t marker_offset);
void mr_spans_drop_open(struct mr_spans *spans, struct mr_span *span);
/* Takes out the last closed one, if its marker is at the offset or after it. */
bool mr_spans_unclose(struct mr_spans *spans, int64_t offset, struct mr_span *span);
/* Forgets those whose markers are committed, and returns the last stable offset. */
int64_t mr_spans_settle(struct mr_spans *spans, int64_t high_watermark);
void mr_spans_free(struct mr_spans *spans);
