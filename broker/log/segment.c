#include "broker/log/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/log/disk_state.h"
#include "common/base/file.h"
#include "common/base/options.h"
#include "common/base/say.h"
#include "common/record/batch.h"

enum { ID_CHARS = 36, OFFSET_DIGITS = 20 };

struct mr_path mr_log_path(const struct mr_log_name *name)
{
    struct mr_path path;
    snprintf(path.text, sizeof path.text, MR_LOGS_DIR "/%s-%" PRId32,
             mr_id_text(&name->topic_id).text, name->partition);
    return path;
}

struct mr_path mr_segment_path(const struct mr_segment *segment, enum mr_segment_file which)
{
    struct mr_path path = mr_log_path(&segment->log->name);
    size_t len = strlen(path.text);
    char generation[16] = "";
    if (segment->generation)
        snprintf(generation, sizeof generation, ".%" PRId32, segment->generation);
    snprintf(path.text + len, sizeof path.text - len, "/%0*" PRId64 "%s.%s", OFFSET_DIGITS,
             segment->base_offset, generation,
             which == MR_SEGMENT_INDEX ? "index"
             : segment->is_draft       ? "draft"
                                       : "log");
    return path;
}

bool mr_log_name_parse(const char *dir_name, struct mr_log_name *name)
{
    char id[ID_CHARS + 1] = "";
    int64_t partition;
    if (strlen(dir_name) <= ID_CHARS || dir_name[ID_CHARS] != '-' ||
        !mr_id_parse(memcpy(id, dir_name, ID_CHARS), &name->topic_id) ||
        !mr_parse_int(dir_name + ID_CHARS + 1, 0, INT32_MAX, &partition))
        return false;
    name->partition = (int32_t)partition;
    return true;
}

bool mr_segment_name_parse(const char *file_name, struct mr_segment_name *name)
{
    char offset[OFFSET_DIGITS + 1], digits[11] = "0", kind[7];
    int64_t generation;
    if ((sscanf(file_name, "%20[0-9].%10[0-9].%6s", offset, digits, kind) != 3 &&
         sscanf(file_name, "%20[0-9].%6s", offset, kind) != 2) ||
        strlen(offset) != OFFSET_DIGITS ||
        !mr_parse_int(offset, 0, INT64_MAX, &name->base_offset) ||
        !mr_parse_int(digits, 0, INT32_MAX, &generation))
        return false;
    name->generation = (int32_t)generation;
    name->is_draft = strcmp(kind, "draft") == 0;
    return name->is_draft || strcmp(kind, "log") == 0;
}

struct mr_segment *mr_segment_new(struct mr_log *log, int64_t base_offset)
{
    struct mr_segment *segment = MR_NEW(struct mr_segment);
    segment->log = log;
    segment->references = 1;
    segment->serial = ++log->last_serial;
    segment->base_offset = base_offset;
    pthread_mutex_init(&segment->sync_lock, NULL);
    mr_segment_forget_batches(segment);
    return segment;
}

struct mr_segment *mr_segment_retain(struct mr_segment *segment)
{
    atomic_fetch_add_explicit(&segment->references, 1, memory_order_relaxed);
    return segment;
}

void mr_segment_close_files(struct mr_segment *segment)
{
    for (size_t i = 0; i < MR_COUNT(segment->files); i++)
        mr_open_files_forget(&segment->log->disk->open_files, &segment->files[i]);
}

static void destroy(struct mr_segment *segment)
{
    mr_segment_close_files(segment);
    free(segment->entries);
    free(segment);
}

static void dispose(struct mr_task *task)
{
    struct mr_segment *segment = MR_CONTAINER(task, struct mr_segment, disposal);
    struct mr_log *log = segment->log;
    destroy(segment);
    mr_log_release(log);
}

/* The last close of a removed file frees its blocks, which a loop must not wait for. */
void mr_segment_release(struct mr_segment *segment)
{
    if (atomic_fetch_sub(&segment->references, 1) != 1)
        return;
    if (segment->is_dropped && segment->log->references) {
        segment->disposal.run = dispose;
        mr_pool_run(mr_log_retain(segment->log)->disk->janitor, &segment->disposal);
    } else {
        destroy(segment);
    }
}

int mr_segment_unlink(struct mr_segment *segment, struct mr_err *err)
{
    /* The index goes first, since only the other file is looked for at the start. */
    const enum mr_segment_file order[] = {MR_SEGMENT_INDEX, MR_SEGMENT_LOG};
    mr_segment_close_files(segment);
    for (size_t i = 0; i < MR_COUNT(order); i++) {
        struct mr_path path = mr_segment_path(segment, order[i]);
        if (unlinkat(segment->log->disk->dir_fd, path.text, 0) != 0 && errno != ENOENT)
            return mr_err_errno(err, "remove %s", path.text);
    }
    return MR_OK;
}

bool mr_segment_admits(const struct mr_segment *segment, int64_t offset, const uint8_t *batch)
{
    int64_t base_offset = mr_batch_base_offset(batch);
    if (!segment->generation)
        return base_offset == offset;
    return (base_offset >= offset || offset == segment->base_offset) &&
           mr_batch_next_offset(batch) > offset;
}

int64_t mr_segment_time_ms(const struct mr_segment *segment)
{
    return segment->max_timestamp_ms >= 0 ? segment->max_timestamp_ms : segment->appended_ms;
}

void mr_segment_forget_batches(struct mr_segment *segment)
{
    segment->end_offset = segment->base_offset;
    segment->max_timestamp_ms = INT64_MIN;
    segment->size = segment->synced_size = segment->filed_entry_count = 0;
    segment->entry_count = 0;
    segment->unchecked_size = 0;
    segment->is_suspect = false;
}

void mr_segment_note_batch(struct mr_segment *segment, const uint8_t *batch, int64_t now_ms)
{
    size_t count = segment->entry_count;
    int64_t indexed = count ? mr_index_get(&segment->entries[count - 1], MR_INDEX_POSITION) : 0;
    if (segment->size - indexed >= MR_INDEX_INTERVAL_BYTES)
        MR_PUSH(segment->entries, segment->entry_count,
                mr_index_entry(segment->end_offset, segment->size, segment->max_timestamp_ms));
    if (!segment->size)
        segment->started_ms = now_ms;
    segment->appended_ms = now_ms;
    segment->size += (int64_t)mr_batch_size(batch);
    segment->end_offset = mr_batch_next_offset(batch);
    segment->max_timestamp_ms = MR_MAX(segment->max_timestamp_ms, mr_batch_max_timestamp(batch));
}

int mr_segment_open(struct mr_segment *segment, enum mr_segment_file which, bool create,
                    struct mr_err *err)
{
    struct mr_open_file *file = &segment->files[which];
    if (mr_open_file_pin(file))
        return file->fd;
    struct mr_disk *disk = segment->log->disk;
    struct mr_path path = mr_segment_path(segment, which);
    int fd = -1;
    if (segment->is_dropped) /* Another may have its name by now. */
        errno = ENOENT;
    else if (!create || mkdirat(disk->dir_fd, mr_log_path(&segment->log->name).text, 0750) == 0 ||
             errno == EEXIST)
        fd = openat(disk->dir_fd, path.text, O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0640);
    if (fd < 0) {
        mr_err_format_errno(err, "open %s", path.text);
        return -1;
    }
    fcntl(fd, F_SETFL, O_NOATIME); /* Or each read after a write would dirty the inode. */
    return mr_open_files_add(&disk->open_files, file, fd);
}

void mr_segment_close(struct mr_segment *segment, enum mr_segment_file which)
{
    mr_open_file_unpin(&segment->files[which]);
}

int mr_segment_fail(struct mr_segment *segment, struct mr_err *err)
{
    if (!atomic_exchange(&segment->has_failed, true))
        mr_error("%s", err->message);
    return err->code = MR_ERR_KAFKA_STORAGE_ERROR;
}

void mr_segment_suspect(struct mr_segment *segment)
{
    const struct mr_disk_config *config = &segment->log->disk->config;
    segment->is_suspect = true;
    config->on_suspicion(config->owner);
}

void mr_segment_start_sync(struct mr_segment *segment)
{
    int fd = mr_segment_open(segment, MR_SEGMENT_LOG, false, &(struct mr_err){0});
    if (fd < 0)
        return; /* mr_segment_sync reports it. */
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    mr_segment_close(segment, MR_SEGMENT_LOG);
}

static int sync_file(struct mr_segment *segment, enum mr_segment_file which, struct mr_err *err)
{
    int fd = mr_segment_open(segment, which, false, err);
    if (fd < 0)
        return mr_err_failed(err);
    int rc = MR_OK;
    if (fdatasync(fd) != 0)
        rc = mr_err_errno(err, "sync %s", mr_segment_path(segment, which).text);
    mr_segment_close(segment, which);
    return rc;
}

void mr_segment_sync(struct mr_segment *segment, enum mr_segment_file which, bool with_name)
{
    int dir_fd = segment->log->disk->dir_fd;
    struct mr_err err = {0};
    pthread_mutex_lock(&segment->sync_lock);
    if (sync_file(segment, which, &err) != MR_OK ||
        (with_name && (mr_dir_sync(dir_fd, mr_log_path(&segment->log->name).text, &err) != MR_OK ||
                       mr_dir_sync(dir_fd, MR_LOGS_DIR, &err) != MR_OK)))
        mr_fatal("%s; stopping, so as to acknowledge nothing that may not be on disk", err.message);
    pthread_mutex_unlock(&segment->sync_lock);
}
