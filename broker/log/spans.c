#include "broker/log/spans.h"

#include <utlist.h>

/* A log that is being read again has more. Letting one go early shows no wrong record, since a
 * marker is written only once its outcome is final. */
enum { MAX_CLOSED = 1024 };

struct mr_span *mr_spans_open(struct mr_spans *spans, int64_t producer_id, int16_t producer_epoch,
                              int64_t first_offset)
{
    struct mr_span *span = MR_NEW(struct mr_span), *before = spans->open ? spans->open->prev : NULL;
    *span = (struct mr_span){producer_id, first_offset, -1, .producer_epoch = producer_epoch};
    while (before && before->first_offset > first_offset)
        before = before == spans->open ? NULL : before->prev;
    DL_APPEND_ELEM(spans->open, before, span);
    return span;
}

static void drop_closed(struct mr_spans *spans, struct mr_span *span)
{
    DL_DELETE(spans->closed, span);
    spans->closed_count--;
    free(span);
}

void mr_spans_close(struct mr_spans *spans, struct mr_span *span, int64_t marker_offset)
{
    DL_DELETE(spans->open, span);
    DL_APPEND(spans->closed, span);
    span->marker_offset = marker_offset;
    if (++spans->closed_count > MAX_CLOSED)
        drop_closed(spans, spans->closed);
}

void mr_spans_drop_open(struct mr_spans *spans, struct mr_span *span)
{
    DL_DELETE(spans->open, span);
    free(span);
}

bool mr_spans_unclose(struct mr_spans *spans, int64_t offset, struct mr_span *span)
{
    if (!spans->closed || spans->closed->prev->marker_offset < offset)
        return false;
    *span = *spans->closed->prev;
    drop_closed(spans, spans->closed->prev);
    return true;
}

int64_t mr_spans_settle(struct mr_spans *spans, int64_t high_watermark)
{
    while (spans->closed && spans->closed->marker_offset < high_watermark)
        drop_closed(spans, spans->closed);
    int64_t stable = MR_MIN(high_watermark, spans->open ? spans->open->first_offset : INT64_MAX);
    for (const struct mr_span *span = spans->closed; span; span = span->next)
        stable = MR_MIN(stable, span->first_offset);
    return stable;
}

void mr_spans_free(struct mr_spans *spans)
{
    while (spans->open)
        mr_spans_drop_open(spans, spans->open);
    mr_spans_settle(spans, INT64_MAX);
}
