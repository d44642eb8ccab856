#include "broker/log/cut.h"

#include <errno.h>
#include <unistd.h>

#include "broker/log/disk_state.h"
#include "broker/log/reader.h"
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
           mr_batch_base_offset(plan->headers + at) == offset) {
        offset = mr_batch_next_offset(plan->headers + at);
        at += (int64_t)mr_batch_size(plan->headers + at);
    }
    if (at != len || offset != end_offset)
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "%s is damaged before offset %" PRId64,
                          mr_segment_path(segment, MR_SEGMENT_LOG).text, end_offset);
    return MR_OK;
}

/* Nothing else changes the segment meanwhile, so this reads it without the lock. */
static int plan_rewind(struct mr_segment *segment, int64_t offset, struct rewind *plan,
                       struct mr_err *err)
{
    struct mr_range range;
    struct mr_read read = {offset, segment->end_offset, .may_wait = true};
    if (mr_log_find_range(segment->log, &read, &range, err) != MR_OK)
        return err->code;
    uint8_t first_cut[MR_BATCH_PREFIX_BYTES];
    range.len = sizeof first_cut;
    if (mr_range_copy(&range, first_cut, true, err) != MR_OK)
        return err->code;
    int64_t kept;
    plan->position = range.position;
    if (mr_segment_find_entry(segment, range.position - 1, &plan->last_entry, &kept, err) != MR_OK)
        return err->code;
    plan->filed_entry_count = MR_MAX(kept - 1, 0);
    range.position = mr_index_get(&plan->last_entry, MR_INDEX_POSITION);
    range.len = MR_MIN((size_t)(plan->position - range.position), sizeof plan->headers);
    if (mr_range_copy(&range, plan->headers, true, err) != MR_OK)
        return err->code;
    return check_headers(segment, plan, mr_batch_base_offset(first_cut), err);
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
        mr_segment_note_batch(segment, plan->headers + segment->size - start, segment->started_ms);
}

static void drop_segments_from(struct mr_log *log, int64_t offset)
{
    while (log->segment_count && log->segments[log->segment_count - 1]->base_offset >= offset) {
        struct mr_segment *segment = log->segments[--log->segment_count];
        segment->is_dropped = true;
        MR_PUSH(log->dropped, log->dropped_count, segment);
    }
}

bool mr_log_cut_in_memory(struct mr_log *log)
{
    pthread_mutex_lock(&log->lock);
    bool is_asked = log->cut_stage == MR_CUT_ASKED, must_wait = log->syncs_under_way > 0;
    int64_t offset = log->cut_offset;
    struct mr_segment *last = NULL;
    for (size_t i = 0; is_asked && i < log->segment_count; i++)
        if (log->segments[i]->base_offset < offset)
            last = log->segments[i];
    pthread_mutex_unlock(&log->lock);
    if (!is_asked || must_wait)
        return !is_asked;

    struct rewind plan;
    struct mr_err err;
    bool rewinds = last && offset < last->end_offset;
    if (rewinds && plan_rewind(last, offset, &plan, &err) != MR_OK) {
        /* The checkpoint that follows has the next start check the segment. */
        mr_error("cannot cut a log: %s", err.message);
        mr_segment_suspect(last);
        return true;
    }
    pthread_mutex_lock(&log->lock);
    drop_segments_from(log, offset);
    if (rewinds) {
        rewind_segment(last, &plan);
        offset = last->end_offset;
    }
    if (last) {
        last->durable_size = MR_MIN(last->durable_size, last->size);
        last->synced_size = MR_MIN(last->synced_size, last->size);
    }
    mr_log_segment(log, offset);
    log->end = (struct mr_log_end){offset, INT64_MIN};
    for (size_t i = 0; i < log->segment_count; i++)
        log->end.max_timestamp_ms =
            MR_MAX(log->end.max_timestamp_ms, log->segments[i]->max_timestamp_ms);
    log->durable_end.offset = MR_MIN(log->durable_end.offset, offset);
    log->high_watermark = MR_MIN(log->high_watermark, offset);
    mr_epochs_cut(&log->epochs, offset);
    mr_log_cut_producers(log, offset);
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
    for (; log->unlinked_count < log->dropped_count; log->unlinked_count++) {
        struct mr_segment *segment = log->dropped[log->unlinked_count];
        for (enum mr_segment_file which = MR_SEGMENT_LOG; which <= MR_SEGMENT_INDEX; which++) {
            mr_open_files_forget(&log->disk->open_files, &segment->files[which]);
            if (unlinkat(dir_fd, mr_segment_path(segment, which).text, 0) != 0 && errno != ENOENT)
                return mr_err_errno(err, "remove %s", mr_segment_path(segment, which).text);
        }
    }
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
    if (log->cut_stage != MR_CUT_IN_MEMORY)
        return;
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
