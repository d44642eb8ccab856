#include "broker/log/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/log/checkpoint_file.h"
#include "broker/log/cut.h"
#include "broker/log/disk_state.h"
#include "broker/log/transactions.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/say.h"
#include "common/record/check.h"

enum { READ_BYTES = 512 * 1024 };

struct recovery {
    struct mr_disk *disk;
    struct mr_buf buf;
    bool found_damage;
    /* The checkpoint has the epochs of this segment's batches below it. */
    int64_t known_end_offset, known_size;
    /* Files that a crash kept from being removed. Those of a damaged log stay. */
    struct mr_segment **leftovers;
    size_t leftover_count;
};

/* A missing file is empty. */
static int file_size(const struct mr_segment *segment, enum mr_segment_file which, int64_t *size,
                     struct mr_err *err)
{
    struct stat info = {0};
    struct mr_path path = mr_segment_path(segment, which);
    if (fstatat(segment->log->disk->dir_fd, path.text, &info, 0) != 0 && errno != ENOENT)
        return mr_err_errno(err, "examine %s", path.text);
    *size = info.st_size;
    return MR_OK;
}

static int replay_entry(void *context, const struct mr_journal_entry *entry, const uint8_t *data,
                        struct mr_err *err)
{
    struct recovery *recovery = context;
    struct mr_log *log = mr_disk_log(recovery->disk, &entry->log);
    if (entry->base_offset == MR_JOURNAL_NEW_START) {
        if (entry->position > log->start_offset) {
            log->start_offset = entry->position;
            log->start_epoch = entry->generation;
        }
        return MR_OK;
    }
    struct mr_segment *segment = mr_log_segment(log, entry->base_offset);
    segment->generation = entry->generation;
    segment->durable_size = MR_MAX(segment->durable_size, entry->position + (int64_t)entry->len);
    if (!entry->len)
        return MR_OK;
    int fd = mr_segment_open(segment, MR_SEGMENT_LOG, true, err), rc = MR_OK;
    if (fd < 0)
        return err->code;
    /* Writing past the end would fill a gap with zeros, and hide that the file has lost bytes. */
    if (lseek(fd, 0, SEEK_END) >= entry->position &&
        !mr_pwrite_all(fd, data, entry->len, entry->position))
        rc = mr_err_errno(err, "write %s", mr_segment_path(segment, MR_SEGMENT_LOG).text);
    mr_segment_close(segment, MR_SEGMENT_LOG);
    return rc;
}

static void add_leftover(struct recovery *recovery, struct mr_log *log, struct mr_segment_name name)
{
    struct mr_segment *segment = mr_segment_new(log, name.base_offset);
    segment->generation = name.generation;
    segment->is_draft = name.is_draft;
    MR_PUSH(recovery->leftovers, recovery->leftover_count, segment);
}

/* Up to the last segment that they know, the checkpoint and the journal say which files count.
 * After it, of two with one base offset the later generation has replaced the other. */
static void take_file(struct recovery *recovery, struct mr_log *log, int64_t last_known_offset,
                      struct mr_segment_name name)
{
    log->last_generation = MR_MAX(log->last_generation, name.generation);
    struct mr_segment *rival = mr_log_find_segment(log, name.base_offset);
    if (rival && rival->generation == name.generation && !name.is_draft)
        return;
    if (name.is_draft || name.base_offset <= last_known_offset ||
        (rival && rival->generation > name.generation)) {
        add_leftover(recovery, log, name);
        return;
    }
    if (rival)
        add_leftover(recovery, log,
                     (struct mr_segment_name){rival->base_offset, rival->generation, false});
    mr_log_segment(log, name.base_offset)->generation = name.generation;
}

static int find_segments(struct recovery *recovery, struct mr_err *err)
{
    struct mr_disk *disk = recovery->disk;
    struct mr_arena arena = {0};
    char **dirs, **files;
    size_t dir_count = 0;
    int rc = mr_dir_list(disk->dir_fd, MR_LOGS_DIR, &arena, &dirs, &dir_count, err);
    for (size_t i = 0; rc == MR_OK && i < dir_count; i++) {
        struct mr_log_name name;
        if (!mr_log_name_parse(dirs[i], &name))
            continue;
        struct mr_log *log = mr_disk_log(disk, &name);
        size_t file_count = 0;
        int64_t last_known_offset =
            log->segment_count ? log->segments[log->segment_count - 1]->base_offset : -1;
        struct mr_segment_name file;
        rc = mr_dir_list(disk->dir_fd, mr_log_path(&name).text, &arena, &files, &file_count, err);
        for (size_t j = 0; j < file_count; j++)
            if (mr_segment_name_parse(files[j], &file))
                take_file(recovery, log, last_known_offset, file);
    }
    mr_arena_free(&arena);
    return rc;
}

/* Checks what the checksum does not cover. */
static bool is_in_place(const struct recovery *recovery, const struct mr_segment *segment,
                        const uint8_t *batch)
{
    int64_t next_offset = mr_batch_next_offset(batch);
    if (!mr_segment_admits(segment, segment->end_offset, batch))
        return false;
    return segment->size >= recovery->known_size || next_offset <= segment->log->start_offset ||
           (next_offset <= recovery->known_end_offset &&
            mr_batch_leader_epoch(batch) == mr_epochs_at(&segment->log->epochs, next_offset - 1));
}

/* Takes the good batches at the front of data. Returns the size of one that continues past its
 * end, or 0 at a bad one. */
static size_t take_batches(const struct recovery *recovery, struct mr_segment *segment,
                           const uint8_t *data, size_t len)
{
    int64_t now_ms = mr_wall_ms();
    for (size_t size; len >= MR_BATCH_HEADER_BYTES; data += size, len -= size) {
        size = mr_batch_size(data);
        if (!is_in_place(recovery, segment, data)) {
            /* Where gaps are allowed, the offset that rotted may be that of the batch before. */
            if (segment->generation && segment->size < segment->durable_size)
                mr_segment_forget_batches(segment);
            return 0;
        }
        if (size > len)
            return size;
        if (mr_batch_check_crc(data, size, &(struct mr_err){0}) != MR_OK)
            return 0;
        mr_log_note_batch(segment->log, segment, data, now_ms);
    }
    return MR_BATCH_HEADER_BYTES;
}

/* What was not known to be durable is written again: after a failed sync, the page cache can hold
 * bytes that the disk does not, and a new sync would pass them by. */
static bool scan(struct recovery *recovery, struct mr_segment *segment, int fd, int64_t file_bytes)
{
    for (size_t need = MR_BATCH_HEADER_BYTES;
         need && (int64_t)need <= file_bytes - segment->size;) {
        int64_t start = segment->size;
        size_t len = MR_MIN(MR_MAX(need, READ_BYTES), (size_t)(file_bytes - start));
        uint8_t *data = mr_buf_reserve(&recovery->buf, len);
        if (!mr_pread_all(fd, data, len, start)) /* A bad sector is damage like any other. */
            return errno == EIO && start < segment->durable_size;
        need = take_batches(recovery, segment, data, len);
        if (segment->size > segment->durable_size &&
            !mr_pwrite_all(fd, data, (size_t)(segment->size - start), start))
            return false;
    }
    return segment->size == file_bytes || segment->size < segment->durable_size ||
           ftruncate(fd, segment->size) == 0;
}

static int recover_segment(struct recovery *recovery, struct mr_segment *segment,
                           struct mr_err *err)
{
    int64_t file_bytes = 0, index_bytes = 0;
    int rc = file_size(segment, MR_SEGMENT_LOG, &file_bytes, err);
    if (rc == MR_OK && segment->filed_entry_count)
        rc = file_size(segment, MR_SEGMENT_INDEX, &index_bytes, err);
    recovery->known_end_offset = segment->end_offset;
    recovery->known_size = segment->size;
    if (segment->is_suspect || file_bytes < segment->size ||
        index_bytes < segment->filed_entry_count * MR_INDEX_ENTRY_BYTES)
        mr_segment_forget_batches(segment);
    if (rc == MR_OK && file_bytes > segment->size) {
        int fd = mr_segment_open(segment, MR_SEGMENT_LOG, false, err);
        if (fd < 0)
            return err->code;
        if (!scan(recovery, segment, fd, file_bytes))
            rc = mr_err_errno(err, "recover %s", mr_segment_path(segment, MR_SEGMENT_LOG).text);
        mr_segment_close(segment, MR_SEGMENT_LOG);
    }
    int64_t good_bytes = segment->size;
    if (rc == MR_OK && good_bytes < segment->durable_size)
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                          "%s is damaged: only %" PRId64 " of its %" PRId64 " bytes are intact",
                          mr_segment_path(segment, MR_SEGMENT_LOG).text, good_bytes,
                          segment->durable_size);
    if (rc == MR_OK && good_bytes < file_bytes)
        mr_info("cut an unfinished write of %" PRId64 " bytes off %s", file_bytes - good_bytes,
                mr_segment_path(segment, MR_SEGMENT_LOG).text);
    return rc;
}

/* A segment that follows a cut holds nothing that was acknowledged, as far as is known. It is
 * renamed and not removed, because without a checkpoint little is known. */
static int set_aside(struct mr_log *log, size_t first, struct mr_err *err)
{
    for (size_t i = first; i < log->segment_count; i++)
        if (log->segments[i]->durable_size)
            return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "the records before %s are missing",
                              mr_segment_path(log->segments[i], MR_SEGMENT_LOG).text);
    for (; log->segment_count > first; mr_segment_release(log->segments[--log->segment_count])) {
        struct mr_path path =
            mr_segment_path(log->segments[log->segment_count - 1], MR_SEGMENT_LOG);
        char aside[sizeof path + 8];
        snprintf(aside, sizeof aside, "%s.cut", path.text);
        if (renameat(log->disk->dir_fd, path.text, log->disk->dir_fd, aside) == 0)
            mr_warn("%s follows an unfinished write, and is no longer part of its log", aside);
        else if (errno != ENOENT)
            return mr_err_errno(err, "rename %s", path.text);
    }
    return mr_dir_sync(log->disk->dir_fd, mr_log_path(&log->name).text, err);
}

/* A segment before the start matters only for what it says of producers and epochs. A full disk
 * may have had it removed before a checkpoint could store that. */
static int pass_deleted(struct recovery *recovery, struct mr_segment *segment, int64_t end_offset,
                        struct mr_err *err)
{
    struct mr_log *log = segment->log;
    /* Even a suspect one is left unread if the checkpoint has all of it. Damage there would cost
     * the aborts of later segments, which are not read again. */
    int rc = segment->end_offset == end_offset ? MR_OK : recover_segment(recovery, segment, err);
    if (segment->end_offset != end_offset) {
        mr_log_reset_producers(log);
        if (end_offset == log->start_offset)
            mr_epochs_note(&log->epochs, log->start_epoch, end_offset - 1);
        segment->end_offset = end_offset;
    }
    /* Its file may be gone, and checkpoints must leave it alone. */
    segment->synced_size = segment->durable_size = segment->size;
    segment->entry_count = MR_MIN(segment->entry_count, 1);
    segment->is_suspect = false;
    return rc == MR_ERR_CORRUPT_MESSAGE ? MR_OK : rc;
}

/* Only without a checkpoint can the segments that compaction merged still be listed after it. */
static void drop_merged(struct recovery *recovery, struct mr_log *log, size_t merged)
{
    size_t kept = merged + 1;
    for (size_t i = kept; i < log->segment_count; i++) {
        struct mr_segment *segment = log->segments[i];
        if (segment->base_offset < log->segments[merged]->end_offset && !segment->durable_size)
            MR_PUSH(recovery->leftovers, recovery->leftover_count, segment);
        else
            log->segments[kept++] = segment;
    }
    log->segment_count = kept;
}

static int recover_segments(struct recovery *recovery, struct mr_log *log, struct mr_err *err)
{
    int rc = MR_OK;
    for (size_t i = 0; rc == MR_OK && i < log->segment_count; i++) {
        struct mr_segment *segment = log->segments[i];
        int64_t next_base =
            i + 1 < log->segment_count ? log->segments[i + 1]->base_offset : INT64_MAX;
        if (i && segment->base_offset != log->end.offset)
            return set_aside(log, i, err);
        if (next_base <= log->start_offset)
            rc = pass_deleted(recovery, segment, next_base, err);
        else
            rc = recover_segment(recovery, segment, err);
        if (segment->generation && next_base < segment->end_offset)
            drop_merged(recovery, log, i);
        log->end.offset = segment->end_offset;
        log->end.max_timestamp_ms = MR_MAX(log->end.max_timestamp_ms, segment->max_timestamp_ms);
    }
    return rc;
}

static int recover_log(struct recovery *recovery, struct mr_log *log, struct mr_err *err)
{
    for (size_t i = 0; i < log->segment_count; i++)
        log->last_generation = MR_MAX(log->last_generation, log->segments[i]->generation);
    if (log->segment_count)
        log->start_offset = MR_MAX(log->start_offset, log->segments[0]->base_offset);
    mr_log_check_aborts(log);
    int rc = recover_segments(recovery, log, err);
    /* A topic that does not sync can lose records that were deleted, but not their offsets. */
    if (rc == MR_OK && log->end.offset < log->start_offset)
        mr_log_empty(log, mr_log_start(log));
    if (rc == MR_OK && log->end.offset == log->start_offset)
        mr_log_roll(log);
    if (rc == MR_OK)
        mr_compaction_cut(&log->compaction, log->end.offset);
    log->durable_end = log->end;
    log->durable_start_offset = log->start_offset;
    log->high_watermark = MR_MIN(MR_MAX(log->high_watermark, log->start_offset), log->end.offset);
    if (rc != MR_ERR_CORRUPT_MESSAGE)
        return rc;
    log->damage = mr_strdup(err->message);
    recovery->found_damage = true;
    return MR_OK;
}

static int open_journal(struct mr_disk *disk, struct mr_err *err)
{
    int64_t size = MR_MIN(disk->config.journal_bytes, mr_space_total_bytes(disk->dir_fd) / 8);
    return mr_journal_open(disk->dir_fd, MR_MAX(size, MR_JOURNAL_MIN_BYTES), mr_checkpointer_wake,
                           &disk->checkpointer, &disk->journal, err);
}

static int replay(struct recovery *recovery, struct mr_err *err)
{
    struct mr_disk *disk = recovery->disk;
    struct stat journal = {0};
    fstatat(disk->dir_fd, MR_JOURNAL_FILE, &journal, 0);
    bool has_checkpoint = mr_file_exists(disk->dir_fd, MR_CHECKPOINT_FILE);
    if (!has_checkpoint || journal.st_size < MR_JOURNAL_MIN_BYTES)
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "the %s is missing or cut short",
                          has_checkpoint ? MR_JOURNAL_FILE : MR_CHECKPOINT_FILE);
    struct mr_journal_start start = {0};
    if (mr_checkpoint_load(disk, &start, err) != MR_OK || open_journal(disk, err) != MR_OK)
        return err->code;
    return mr_journal_replay(disk->journal, start, replay_entry, recovery, err);
}

/* Without its journal any log may lack acknowledged writes. In a cluster a new disk id says just
 * that, and the other replicas make it good. Alone, it takes the operator's word. */
static int do_without_journal(struct mr_disk *disk, struct mr_err *err)
{
    if (disk->config.is_standalone && (mr_file_exists(disk->dir_fd, MR_JOURNAL_FILE) ||
                                       mr_file_exists(disk->dir_fd, MR_CHECKPOINT_FILE)))
        return mr_err_set(
            err, MR_ERR_CORRUPT_MESSAGE,
            "%s; restore it, or remove both \"journal\" and \"checkpoint\" to start "
            "from the segments alone, which after a power cut can lack the last writes",
            err->message);
    mr_warn("%s, so the logs are read from their segments alone", err->message);
    mr_disk_forget_logs(disk);
    if (!disk->config.is_standalone) {
        disk->identity.disk_id = mr_id_random();
        if (mr_identity_store(disk->dir_fd, &disk->identity, err) != MR_OK)
            return err->code;
    }
    return disk->journal ? MR_OK : open_journal(disk, err);
}

int mr_disk_recover(struct mr_disk *disk, bool is_new, struct mr_err *err)
{
    struct recovery recovery = {.disk = disk};
    int rc = is_new ? open_journal(disk, err) : replay(&recovery, err);
    if (rc == MR_ERR_CORRUPT_MESSAGE)
        rc = do_without_journal(disk, err);
    if (rc == MR_OK)
        rc = find_segments(&recovery, err);
    for (struct mr_log *log = disk->logs; rc == MR_OK && log; log = log->listed.next)
        rc = recover_log(&recovery, log, err);
    for (size_t i = 0; i < recovery.leftover_count; i++) {
        if (rc == MR_OK && !recovery.leftovers[i]->log->damage)
            rc = mr_segment_unlink(recovery.leftovers[i], err);
        mr_segment_release(recovery.leftovers[i]);
    }
    free(recovery.leftovers);
    /* Checkpoints pass a damaged log by, so what the journal gave it is synced here. */
    if (rc == MR_OK && recovery.found_damage && syncfs(disk->dir_fd) != 0)
        rc = mr_err_errno(err, "sync");
    mr_buf_free(&recovery.buf);
    return rc;
}
