#include "broker/log/transactions.h"

#include "broker/log/roster.h"
#include "common/base/say.h"
#include "common/record/batch.h"

void mr_log_note_producer(struct mr_log *log, const uint8_t *batch, int64_t now_ms)
{
    struct mr_producers *producers = &log->producers;
    if (mr_batch_producer_id(batch) < 0 || mr_batch_base_offset(batch) < log->noted_offset)
        return;
    log->noted_offset = mr_batch_next_offset(batch);
    size_t bytes = producers->bytes;
    const struct mr_span *span = mr_producers_note(producers, batch, now_ms);
    const struct mr_span *oldest = producers->spans.open;
    if (span && span->marker_offset >= log->aborts.from_offset)
        MR_PUSH(log->aborts.recent, log->aborts.recent_count,
                (struct mr_abort){span->producer_id, span->first_offset, span->marker_offset,
                                  oldest ? oldest->first_offset : log->noted_offset});
    if (mr_batch_has(batch, MR_BATCH_CONTROL))
        mr_spans_settle(&producers->spans, log->high_watermark);
    if (producers->bytes > bytes)
        mr_roster_note_growth(log->disk, producers->bytes - bytes);
}

void mr_log_cut_producers(struct mr_log *log, int64_t end_offset)
{
    log->noted_offset = MR_MIN(log->noted_offset, end_offset);
    mr_producers_cut(&log->producers, end_offset);
    for (struct mr_abort abort; mr_log_unabort(log, end_offset, &abort);)
        if (abort.first_offset < end_offset)
            mr_producers_reopen(
                &log->producers,
                &(struct mr_span){abort.producer_id, abort.first_offset, .producer_epoch = -1});
}

void mr_log_reset_producers(struct mr_log *log)
{
    log->noted_offset = log->aborts.from_offset = 0;
    mr_producers_free(&log->producers);
    mr_log_clear_aborts(log);
}

void mr_log_save_producers(const struct mr_log *log, struct mr_buf *out)
{
    mr_put64(out, log->noted_offset);
    mr_producers_save(&log->producers, out);
    mr_aborts_save(&log->aborts, out);
}

void mr_log_load_producers(struct mr_log *log, struct mr_reader *r)
{
    log->noted_offset = mr_read64(r);
    mr_producers_load(&log->producers, r);
    mr_aborts_load(&log->aborts, r);
}

int64_t mr_log_stable_offset(struct mr_log *log)
{
    int64_t stable = mr_spans_settle(&log->producers.spans, log->high_watermark);
    return MR_MAX(stable, MR_MIN(log->start_offset, log->high_watermark));
}

void mr_log_check_aborts(struct mr_log *log)
{
    if (mr_log_aborts_are_whole(log))
        return;
    mr_warn("reading all of %s, since its list of aborted transactions is damaged",
            mr_log_path(&log->name).text);
    mr_log_reset_producers(log);
    for (size_t i = 0; i < log->segment_count; i++)
        log->segments[i]->is_suspect = true;
}

static uint32_t era_of(struct mr_log *log, bool *has_any)
{
    pthread_mutex_lock(&log->lock);
    uint32_t era = log->aborts.era;
    *has_any = log->aborts.recent_count || log->aborts.first < log->aborts.filed;
    pthread_mutex_unlock(&log->lock);
    return era;
}

/* Compaction may drop aborted records, and their entries, between the two look-ups. */
int mr_log_find_committed(struct mr_log *log, const struct mr_read *read, struct mr_range *range,
                          struct mr_abort **aborts, size_t *count, struct mr_err *err)
{
    *aborts = NULL;
    for (bool has_any;;) {
        uint32_t era = era_of(log, &has_any);
        *count = 0;
        int rc = mr_log_find_range(log, read, range, err);
        if (rc != MR_OK || !has_any || !range->len)
            return rc;
        free(*aborts);
        rc = mr_log_find_aborts(log, read->offset, range->end_offset, read->may_wait, aborts, count,
                                err);
        if (rc != MR_OK || era == era_of(log, &has_any))
            return rc;
    }
}
