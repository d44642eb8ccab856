#include "broker/log/cut.h"

#include <unistd.h>

#include "broker/log/disk_state.h"
#include "broker/log/segment_reader.h"
#include "broker/log/transactions.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/say.h"
#include "common/record/batch.h"

/* Where a segment is to end, and what its index and totals are rebuilt from. */
struct rewind {
    int64_t position, filed_entry_count;
    struct mr_index_entry last_entry;
    uint8_t headers[MR_INDEX_INTERVAL_BYTES + MR_BATCH_HEADER_BYTES]; /* From that entry on. */
};

/* The index and the log's end are rebuilt from these headers, and nothing has checked them. */
static int check_headers(const struct mr_segment *segment, const struct rewind *plan,
                         int64_t end_offset, struct mr_err *err)
{
    int64_t len = plan->position - mr_index_get(&plan->last_entry, MR_INDEX_POSITION), at = 0;
    int64_t offset = mr_index_get(&plan->last_entry, MR_INDEX_OFFSET);
    while (at < MR_INDEX_INTERVAL_BYTES && at + MR_BATCH_HEADER_BYTES <= len &&
           mr_segment_admits(segment, offset, plan->headers + at)) {
        offset = mr_batch_next_offset(plan->headers + at);
        at += (int64_t)mr_batch_size(plan->headers + at);
    }
    if (at != len || offset > end_offset || (offset < end_offset && !segment->generation))
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "%s is damaged before offset %" PRId64,
                          mr_segment_path(segment, MR_SEGMENT_LOG).text, end_offset);
    return MR_OK;
}

/* Nothing else changes the segment meanwhile, so this reads it without the lock. */
static int plan_rewind(struct mr_segment *segment, int64_t offset, struct rewind *plan,
                       struct mr_err *err)
{
    struct mr_batch_place first_cut;
    struct mr_snapshot s = mr_segment_snapshot(segment, true);
    if (mr_snapshot_find(&s, MR_INDEX_OFFSET, offset, &first_cut, err) != MR_OK)
        return err->code;
    int64_t kept;
    if (!(plan->position = first_cut.position))
        return MR_OK;
    if (mr_segment_find_entry(segment, plan->position - 1, &plan->last_entry, &kept, err) != MR_OK)
        return err->code;
    plan->filed_entry_count = MR_MAX(kept - 1, 0);
    int64_t start = mr_index_get(&plan->last_entry, MR_INDEX_POSITION);
    size_t len = MR_MIN((size_t)(plan->position - start), sizeof plan->headers);
    if (mr_segment_read(segment, plan->headers, len, start, true, err) != MR_OK)
        return err->code;
    return check_headers(segment, plan, first_cut.base_offset, err);
}

static void rewind_segment(struct mr_segment *segment, const struct rewind *plan)
{
    int64_t start = mr_index_get(&plan->last_entry, MR_INDEX_POSITION);
    size_t earlier_in_memory =
        (size_t)MR_MAX(plan->filed_entry_count - segment->filed_entry_count, 0);
    segment->filed_entry_count = MR_MIN(segment->filed_entry_count, plan->filed_entry_count);
    segment->entry_count = earlier_in_memory;
    if (start)
        MR_PUSH(segment->entries, segment->entry_count, plan->last_entry);
    segment->size = start;
    segment->end_offset = mr_index_get(&plan->last_entry, MR_INDEX_OFFSET);
    segment->max_timestamp_ms = mr_index_get(&plan->last_entry, MR_INDEX_MAX_EARLIER_TIMESTAMP);
    while (segment->size < plan->position)
        mr_segment_note_batch(segment, plan->headers + segment->size - start, segment->appended_ms);
}

/* The new generation keeps recovery from taking an old file for the new segment. */
void mr_log_empty(struct mr_log *log, struct mr_epoch_end start)
{
    mr_log_replace_segments(log, 0, log->segment_count, NULL);
    mr_log_segment(log, start.offset)->generation = ++log->last_generation;
    log->end = log->durable_end = (struct mr_log_end){start.offset, INT64_MIN};
    log->start_offset = log->durable_start_offset = log->high_watermark = start.offset;
    mr_epochs_reset(&log->epochs, start);
    mr_log_reset_producers(log);
    mr_compaction_cut(&log->compaction, 0);
}

static void cut_to(struct mr_log *log, int64_t offset)
{
    size_t kept = log->segment_count;
    while (kept && log->segments[kept - 1]->base_offset >= offset)
        kept--;
    mr_log_replace_segments(log, kept, log->segment_count - kept, NULL);
    if (kept) {
        struct mr_segment *last = log->segments[kept - 1];
        last->durable_size = MR_MIN(last->durable_size, last->size);
        last->synced_size = MR_MIN(last->synced_size, last->size);
    }
    mr_log_segment(log, offset);
    log->end.offset = offset;
    mr_log_recount_time(log);
    log->durable_end.offset = MR_MIN(log->durable_end.offset, offset);
    log->high_watermark = MR_MIN(log->high_watermark, offset);
    mr_epochs_cut(&log->epochs, offset);
    mr_log_cut_producers(log, offset);
    mr_compaction_cut(&log->compaction, offset);
}

bool mr_log_cut_in_memory(struct mr_log *log)
{
    pthread_mutex_lock(&log->lock);
    bool is_asked = log->cut_stage == MR_CUT_ASKED, must_wait = log->syncs_under_way > 0;
    int64_t offset = log->cut_offset;
    struct mr_segment *last = NULL;
    for (size_t i = 0; is_asked && !log->cut_resets && i < log->segment_count; i++)
        if (log->segments[i]->base_offset < offset)
            last = log->segments[i];
    pthread_mutex_unlock(&log->lock);
    if (!is_asked || must_wait)
        return !is_asked;

    struct rewind plan = {0};
    struct mr_err err;
    bool rewinds = last && offset < last->end_offset;
    if (rewinds && plan_rewind(last, offset, &plan, &err) != MR_OK) {
        /* The checkpoint that follows has the next start check the segment. */
        mr_error("cannot cut a log: %s", err.message);
        mr_segment_suspect(last);
        return true;
    }
    pthread_mutex_lock(&log->lock);
    if (rewinds && plan.position)
        rewind_segment(last, &plan);
    if (rewinds)
        offset = plan.position ? last->end_offset : last->base_offset;
    if (log->cut_resets)
        mr_log_empty(log, (struct mr_epoch_end){log->start_epoch, offset});
    else if (offset < log->start_offset) /* Damage took all that it had. */
        mr_log_empty(log, mr_log_start(log));
    else
        cut_to(log, offset);
    log->cut_resets = false;
    log->start_epoch = MR_NO_EPOCH;
    free(log->damage);
    log->damage = NULL;
    log->cut_stage = MR_CUT_IN_MEMORY;
    pthread_mutex_unlock(&log->lock);
    return true;
}

/* The newest go first, so that a crash leaves no gap. */
static int cut_files(struct mr_log *log, struct mr_err *err)
{
    int dir_fd = log->disk->dir_fd;
    for (; log->dropped_count; mr_segment_release(log->dropped[--log->dropped_count]))
        if (mr_segment_unlink(log->dropped[log->dropped_count - 1], err) != MR_OK)
            return err->code;
    if (log->segment_count > 1) {
        struct mr_segment *last = log->segments[log->segment_count - 2];
        int fd = mr_segment_open(last, MR_SEGMENT_LOG, false, err);
        if (fd < 0)
            return err->code;
        if (ftruncate(fd, last->size) != 0 || fsync(fd) != 0)
            return mr_err_errno(err, "cut %s", mr_segment_path(last, MR_SEGMENT_LOG).text);
        mr_segment_close(last, MR_SEGMENT_LOG);
    }
    struct mr_path dir = mr_log_path(&log->name);
    return mr_file_exists(dir_fd, dir.text) ? mr_dir_sync(dir_fd, dir.text, err) : MR_OK;
}

void mr_log_cut_files(struct mr_log *log)
{
    struct mr_err err;
    if (cut_files(log, &err) != MR_OK)
        mr_fatal("%s; stopping, since the log cannot be made to match its leader's", err.message);
    pthread_mutex_lock(&log->lock);
    log->durable_end = log->end;
    log->cut_stage = MR_CUT_NONE;
    log->last_cut_ms = mr_now_ms();
    if (log->on_durable)
        log->on_durable(log->owner);
    pthread_mutex_unlock(&log->lock);
}
