#include "broker/log/log.h"

#include <unistd.h>

#include "broker/log/disk_state.h"
#include "broker/log/transactions.h"
#include "common/base/file.h"
#include "common/base/say.h"
#include "common/record/batch.h"

struct mr_log *mr_log_new(struct mr_disk *disk, const struct mr_log_name *name)
{
    struct mr_log *log = MR_NEW(struct mr_log);
    log->disk = disk;
    log->name = *name;
    log->references = 1;
    log->start_epoch = MR_NO_EPOCH;
    log->end.max_timestamp_ms = log->durable_end.max_timestamp_ms = INT64_MIN;
    pthread_mutex_init(&log->lock, NULL);
    return log;
}

struct mr_log *mr_log_retain(struct mr_log *log)
{
    atomic_fetch_add_explicit(&log->references, 1, memory_order_relaxed);
    return log;
}

static void destroy(struct mr_log *log)
{
    for (size_t i = 0; i < log->segment_count; i++)
        mr_segment_release(log->segments[i]);
    for (size_t i = 0; i < log->dropped_count; i++)
        mr_segment_release(log->dropped[i]);
    free(log->segments);
    free(log->dropped);
    free(log->epochs.starts);
    free(log->compaction.graves);
    mr_log_reset_producers(log);
    free(log->damage);
    free(log);
}

struct removal {
    struct mr_task task;
    struct mr_log *log;
};

static void remove_files(struct mr_task *task)
{
    struct mr_log *log = MR_CONTAINER(task, struct removal, task)->log;
    struct mr_err err;
    if (mr_dir_remove(log->disk->dir_fd, mr_log_path(&log->name).text, &err) != MR_OK)
        mr_warn("a deleted topic's files stay until the next start: %s", err.message);
    destroy(log);
    free(task);
}

void mr_log_release(struct mr_log *log)
{
    if (atomic_fetch_sub(&log->references, 1) != 1)
        return;
    if (log->doomed) {
        struct removal *removal = MR_NEW(struct removal);
        *removal = (struct removal){{.run = remove_files}, log};
        mr_pool_run(log->disk->janitor, &removal->task);
    } else {
        destroy(log);
    }
}

void mr_log_replace_segments(struct mr_log *log, size_t first, size_t count,
                             struct mr_segment *replacement)
{
    size_t end = first + count;
    for (size_t i = first; i < end; i++) {
        log->segments[i]->is_dropped = true;
        MR_PUSH(log->dropped, log->dropped_count, log->segments[i]);
    }
    if (replacement)
        log->segments[first++] = replacement;
    while (end < log->segment_count)
        log->segments[first++] = log->segments[end++];
    log->segment_count = first;
}

struct mr_epoch_end mr_log_start(const struct mr_log *log)
{
    int32_t epoch = mr_epochs_at(&log->epochs, log->start_offset - 1);
    return (struct mr_epoch_end){MR_MAX(epoch, log->start_epoch), log->start_offset};
}

void mr_log_recount_time(struct mr_log *log)
{
    log->end.max_timestamp_ms = INT64_MIN;
    for (size_t i = 0; i < log->segment_count; i++)
        log->end.max_timestamp_ms =
            MR_MAX(log->end.max_timestamp_ms, log->segments[i]->max_timestamp_ms);
}

static size_t count_based_up_to(const struct mr_log *log, int64_t base_offset)
{
    size_t at = 0;
    for (size_t end = log->segment_count; at < end;) {
        size_t middle = (at + end) / 2;
        if (log->segments[middle]->base_offset <= base_offset)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

size_t mr_log_segment_index(const struct mr_log *log, int64_t offset)
{
    return MR_MAX(count_based_up_to(log, offset), 1) - 1;
}

struct mr_segment *mr_log_find_segment(const struct mr_log *log, int64_t base_offset)
{
    size_t at = count_based_up_to(log, base_offset);
    return at && log->segments[at - 1]->base_offset == base_offset ? log->segments[at - 1] : NULL;
}

struct mr_segment *mr_log_segment(struct mr_log *log, int64_t base_offset)
{
    struct mr_segment *found = mr_log_find_segment(log, base_offset);
    if (found)
        return found;
    size_t at = count_based_up_to(log, base_offset);
    MR_PUSH(log->segments, log->segment_count, NULL);
    for (size_t i = log->segment_count - 1; i > at; i--)
        log->segments[i] = log->segments[i - 1];
    return log->segments[at] = mr_segment_new(log, base_offset);
}

void mr_log_note_batch(struct mr_log *log, struct mr_segment *segment, const uint8_t *batch,
                       int64_t now_ms)
{
    mr_segment_note_batch(segment, batch, now_ms);
    mr_log_note_producer(log, batch, now_ms);
    mr_epochs_note(&log->epochs, mr_batch_leader_epoch(batch), mr_batch_base_offset(batch));
    log->end.offset = segment->end_offset;
    log->end.max_timestamp_ms = MR_MAX(log->end.max_timestamp_ms, segment->max_timestamp_ms);
}

static struct mr_segment *last_segment(const struct mr_log *log)
{
    return log->segment_count ? log->segments[log->segment_count - 1] : NULL;
}

int64_t mr_log_room(const struct mr_log *log, const struct mr_log_policy *policy)
{
    return policy->segment_bytes - (log->segment_count ? last_segment(log)->size : 0);
}

void mr_log_roll(struct mr_log *log)
{
    if (log->segment_count && log->cut_stage == MR_CUT_NONE)
        mr_log_segment(log, log->end.offset);
}

static bool has_gaps(int64_t offset, const uint8_t *batches, size_t len)
{
    for (size_t at = 0; at < len; at += mr_batch_size(batches + at)) {
        if (mr_batch_base_offset(batches + at) != offset)
            return true;
        offset = mr_batch_next_offset(batches + at);
    }
    return false;
}

static struct mr_segment *segment_for(struct mr_log *log, const uint8_t *batches, size_t len,
                                      const struct mr_log_policy *policy, int64_t now_ms)
{
    struct mr_segment *last = last_segment(log);
    bool needs_gaps = has_gaps(log->end.offset, batches, len);
    if (!last || (int64_t)len > mr_log_room(log, policy) ||
        now_ms - last->started_ms >= policy->segment_ms || (needs_gaps && !last->generation))
        last = mr_log_segment(log, log->end.offset);
    if (needs_gaps && !last->generation) {
        mr_segment_close_files(last); /* A failed write can leave it an empty one. */
        last->generation = ++log->last_generation;
    }
    return last;
}

static int write_batches(struct mr_segment *segment, const uint8_t *batches, size_t len,
                         struct mr_err *err)
{
    int fd = mr_segment_open(segment, MR_SEGMENT_LOG, segment->size == 0, err), rc = MR_OK;
    if (fd < 0)
        return err->code;
    if (!mr_pwrite_all(fd, batches, len, segment->size)) {
        rc = mr_err_errno(err, "write %s", mr_segment_path(segment, MR_SEGMENT_LOG).text);
        if (ftruncate(fd, segment->size) != 0)
            mr_fatal("%s, and the part written cannot be cut off", err->message);
    }
    mr_segment_close(segment, MR_SEGMENT_LOG);
    return rc;
}

int mr_log_append(struct mr_log *log, const uint8_t *batches, size_t len,
                  const struct mr_log_policy *policy, int64_t now_ms, struct mr_err *err)
{
    struct mr_disk *disk = log->disk;
    MR_ASSERT(mr_batch_next_offset(batches) > log->end.offset && log->cut_stage == MR_CUT_NONE);
    if (mr_space_check(&disk->space, err) != MR_OK)
        return err->code;
    struct mr_segment *segment = segment_for(log, batches, len, policy, now_ms);
    if (write_batches(segment, batches, len, err) != MR_OK) {
        if (err->code == MR_ERR_NO_SPACE)
            return mr_space_ran_out(&disk->space, err);
        return mr_segment_fail(segment, err);
    }
    for (size_t at = 0; at < len; at += mr_batch_size(batches + at))
        mr_log_note_batch(log, segment, batches + at, now_ms);
    mr_checkpointer_note_append(&disk->checkpointer, len);
    if (policy->sync)
        mr_log_sync(log);
    return MR_OK;
}

static void join_round(struct mr_log *log)
{
    if (log->awaits_sync)
        return;
    log->awaits_sync = true;
    log->syncs_under_way++;
    mr_syncer_add(&log->disk->syncer, mr_log_retain(log));
}

void mr_log_sync(struct mr_log *log)
{
    if (log->durable_end.offset >= log->end.offset || log->cut_stage != MR_CUT_NONE)
        return;
    log->syncs_records = true;
    join_round(log);
}

void mr_log_set_start(struct mr_log *log, int64_t offset)
{
    MR_ASSERT(offset <= log->end.offset);
    if (offset <= log->start_offset || log->cut_stage != MR_CUT_NONE)
        return;
    log->start_offset = offset;
    if (offset == log->end.offset)
        mr_log_roll(log);
    join_round(log);
    mr_syncer_wake(&log->disk->syncer);
}

void mr_log_cut(struct mr_log *log, int64_t offset)
{
    log->cut_offset = offset;
    log->cut_stage = MR_CUT_ASKED;
    log->compaction.is_overtaken = true;
    mr_checkpointer_wake(&log->disk->checkpointer);
}

void mr_log_reset(struct mr_log *log, struct mr_epoch_end start)
{
    log->cut_resets = true;
    log->start_epoch = start.epoch;
    mr_log_cut(log, start.offset);
}
