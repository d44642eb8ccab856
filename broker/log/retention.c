#include "broker/log/retention.h"

#include <fcntl.h>
#include <unistd.h>

#include "broker/log/disk_state.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/say.h"

/* Records that arrive already expired stay a while. Programs that replay old events count on that,
 * and a segment would otherwise be started and removed every second. */
static int64_t expiry_ms(const struct mr_segment *segment, int64_t retention_ms)
{
    if (retention_ms < 0)
        return INT64_MAX;
    int64_t least_stay_ms = segment->log->disk->config.least_stay_ms;
    return MR_MAX(mr_later_ms(mr_segment_time_ms(segment), retention_ms),
                  segment->appended_ms + MR_MIN(retention_ms, least_stay_ms));
}

int64_t mr_log_retained_offset(const struct mr_log *log, const struct mr_topic_config *config,
                               int64_t now_ms, int64_t *due_ms)
{
    int64_t offset = log->start_offset, excess_bytes = -1;
    if (config->retention_bytes >= 0) {
        excess_bytes = -config->retention_bytes;
        for (size_t i = 0; i < log->segment_count; i++)
            excess_bytes += log->segments[i]->size;
    }
    for (size_t i = 0; i < log->segment_count; i++) {
        const struct mr_segment *segment = log->segments[i];
        if (segment->end_offset > log->high_watermark)
            break;
        int64_t at_ms = expiry_ms(segment, config->retention_ms);
        if (segment->end_offset > offset && segment->size > excess_bytes && at_ms > now_ms) {
            *due_ms = MR_MIN(*due_ms, at_ms);
            break;
        }
        offset = MR_MAX(offset, segment->end_offset);
        excess_bytes = MR_MAX(excess_bytes, 0) - segment->size;
    }
    return offset;
}

static bool is_passed(const struct mr_log *log, size_t index)
{
    return index + 1 < log->segment_count && !log->damage && log->cut_stage == MR_CUT_NONE &&
           !log->compaction.is_running &&
           log->segments[index]->end_offset <= log->durable_start_offset;
}

void mr_log_trim_soon(struct mr_log *log)
{
    if (is_passed(log, 0))
        mr_checkpointer_wake(&log->disk->checkpointer);
}

bool mr_log_trim_in_memory(struct mr_log *log)
{
    size_t count = 0;
    while (is_passed(log, count) && !log->segments[count]->is_in_round)
        count++;
    if (count) {
        mr_log_replace_segments(log, 0, count, NULL);
        mr_epochs_trim(&log->epochs, log->segments[0]->base_offset);
        mr_log_recount_time(log);
    }
    return !is_passed(log, 0);
}

/* With its last record gone, only an empty file tells where a log ends if the checkpoint is lost.
 */
static bool mark_end(struct mr_log *log)
{
    pthread_mutex_lock(&log->lock);
    bool is_empty = !log->segments[0]->size;
    struct mr_path path = mr_segment_path(log->segments[0], MR_SEGMENT_LOG);
    pthread_mutex_unlock(&log->lock);
    if (!is_empty)
        return true;
    int dir_fd = log->disk->dir_fd;
    int fd = openat(dir_fd, path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
    return fd >= 0 && close(fd) == 0 &&
           mr_dir_sync(dir_fd, mr_log_path(&log->name).text, &(struct mr_err){0}) == MR_OK;
}

void mr_log_remove_dropped(struct mr_log *log, bool is_stored)
{
    if (!log->dropped_count || log->cut_stage == MR_CUT_IN_MEMORY)
        return;
    pthread_mutex_lock(&log->lock);
    int64_t start_offset = log->durable_start_offset;
    pthread_mutex_unlock(&log->lock);
    int64_t limit = mark_end(log) ? start_offset : start_offset - 1;
    size_t kept = 0;
    for (size_t i = 0; i < log->dropped_count; i++) {
        struct mr_segment *segment = log->dropped[i];
        struct mr_err err;
        if (!is_stored && segment->end_offset > limit) {
            log->dropped[kept++] = segment;
            continue;
        }
        if (mr_segment_unlink(segment, &err) != MR_OK)
            mr_warn("%s; it is no longer part of its log", err.message);
        mr_segment_release(segment);
    }
    log->dropped_count = kept;
}
