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
        mr_segment_free(log->segments[i]);
    for (size_t i = 0; i < log->dropped_count; i++)
        mr_segment_free(log->dropped[i]);
    free(log->segments);
    free(log->dropped);
    free(log->epochs.starts);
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

int64_t mr_log_start_offset(const struct mr_log *log)
{
    return log->segment_count ? log->segments[0]->base_offset : log->end.offset;
}

struct mr_segment *mr_log_segment(struct mr_log *log, int64_t base_offset)
{
    size_t at = 0;
    for (size_t end = log->segment_count; at < end;) {
        size_t middle = (at + end) / 2;
        if (log->segments[middle]->base_offset <= base_offset)
            at = middle + 1;
        else
            end = middle;
    }
    if (at && log->segments[at - 1]->base_offset == base_offset)
        return log->segments[at - 1];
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

static struct mr_segment *segment_for(struct mr_log *log, size_t len,
                                      const struct mr_log_policy *policy, int64_t now_ms)
{
    struct mr_segment *last = log->segment_count ? log->segments[log->segment_count - 1] : NULL;
    if (last && last->size + (int64_t)len <= policy->segment_bytes &&
        now_ms - last->started_ms < policy->segment_ms)
        return last;
    return mr_log_segment(log, log->end.offset);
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
    MR_ASSERT(mr_batch_base_offset(batches) == log->end.offset && log->cut_stage == MR_CUT_NONE);
    if (mr_space_check(&disk->space, err) != MR_OK)
        return err->code;
    struct mr_segment *segment = segment_for(log, len, policy, now_ms);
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

void mr_log_sync(struct mr_log *log)
{
    if (log->awaits_sync || log->durable_end.offset >= log->end.offset ||
        log->cut_stage != MR_CUT_NONE)
        return;
    log->awaits_sync = true;
    log->syncs_under_way++;
    mr_syncer_add(&log->disk->syncer, mr_log_retain(log));
}

void mr_log_cut(struct mr_log *log, int64_t offset)
{
    log->cut_offset = offset;
    log->cut_stage = MR_CUT_ASKED;
    mr_checkpointer_wake(&log->disk->checkpointer);
}
