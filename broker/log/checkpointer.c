#include "broker/log/checkpointer.h"

#include <errno.h>
#include <unistd.h>

#include "broker/log/checkpoint_file.h"
#include "broker/log/cut.h"
#include "broker/log/disk_state.h"
#include "broker/log/retention.h"
#include "broker/log/roster.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/say.h"

enum {
    BYTES_BETWEEN_CHECKPOINTS = 256 << 20,
    MAX_FILES_SYNCED_SINGLY = 128, /* Past this, syncing the whole file system is quicker. */
    MIN_ENTRIES_TO_FILE = 32,      /* Fewer stay in the checkpoint, which saves a file's sync. */
    RETRY_MS = 500,
};

/* What is new in one segment since the last checkpoint. */
struct change {
    struct mr_segment *segment;
    int64_t size;
    bool name_is_durable;
    struct mr_index_entry *entries; /* To add to the index file. */
    size_t entry_count;
};

struct draft {
    struct mr_buf file;
    struct change *changes;
    size_t change_count;
    struct mr_arena arena;
};

static void add_log(struct draft *draft, struct mr_log *log)
{
    pthread_mutex_lock(&log->lock);
    if (log->segment_count)
        mr_checkpoint_put_log(&draft->file, log);
    for (size_t i = 0; i < log->segment_count; i++) {
        struct mr_segment *s = log->segments[i];
        size_t enough = i + 1 < log->segment_count ? 1 : MIN_ENTRIES_TO_FILE;
        size_t moving = s->entry_count > enough && !log->damage ? s->entry_count - 1 : 0;
        mr_checkpoint_put_segment(&draft->file, s, moving);
        if (!log->damage && (s->size > s->synced_size || moving))
            MR_PUSH(draft->changes, draft->change_count,
                    (struct change){
                        s, s->size, s->name_is_durable,
                        mr_arena_copy(&draft->arena, s->entries, moving * sizeof *s->entries),
                        moving});
    }
    pthread_mutex_unlock(&log->lock);
}

static int extend_index(const struct change *change, struct mr_err *err)
{
    struct mr_segment *segment = change->segment;
    int fd = mr_segment_open(segment, MR_SEGMENT_INDEX, true, err), rc = MR_OK;
    if (fd < 0)
        return err->code;
    if (!mr_pwrite_all(fd, change->entries, change->entry_count * sizeof *change->entries,
                       segment->filed_entry_count * MR_INDEX_ENTRY_BYTES))
        rc = mr_err_errno(err, "write %s", mr_segment_path(segment, MR_SEGMENT_INDEX).text);
    mr_segment_close(segment, MR_SEGMENT_INDEX);
    return rc;
}

static void sync_changes(const struct mr_disk *disk, const struct draft *draft, bool with_indexes)
{
    if (draft->change_count > MAX_FILES_SYNCED_SINGLY) {
        if (syncfs(disk->dir_fd) != 0)
            mr_fatal("sync the data directory: %s; stopping, to recover from the journal",
                     strerror(errno));
        return;
    }
    for (size_t i = 0; i < draft->change_count; i++)
        mr_segment_start_sync(draft->changes[i].segment);
    for (size_t i = 0; i < draft->change_count; i++) {
        const struct change *change = &draft->changes[i];
        mr_segment_sync(change->segment, MR_SEGMENT_LOG, !change->name_is_durable);
        if (with_indexes && change->entry_count)
            mr_segment_sync(change->segment, MR_SEGMENT_INDEX, !change->segment->filed_entry_count);
    }
}

static void note_stored(const struct change *change)
{
    struct mr_segment *s = change->segment;
    pthread_mutex_lock(&s->log->lock);
    s->synced_size = change->size;
    s->durable_size = MR_MAX(s->durable_size, change->size);
    s->name_is_durable = true;
    if (change->entry_count) {
        struct mr_index_entry *old = s->entries;
        size_t old_count = s->entry_count;
        s->filed_entry_count += (int64_t)change->entry_count;
        s->entries = NULL;
        s->entry_count = 0;
        for (size_t i = change->entry_count; i < old_count; i++)
            MR_PUSH(s->entries, s->entry_count, old[i]);
        free(old);
    }
    pthread_mutex_unlock(&s->log->lock);
}

/* Segments leave a log before the journal turns, so the checkpoint overrules every entry that
 * names them. False if a sync is in the way. */
static bool change_in_memory(struct mr_log *log)
{
    bool is_done = mr_log_cut_in_memory(log);
    pthread_mutex_lock(&log->lock);
    is_done &= mr_log_swap_in_memory(log);
    is_done &= mr_log_trim_in_memory(log);
    pthread_mutex_unlock(&log->lock);
    return is_done;
}

static void change_files(struct mr_log *log, bool is_stored)
{
    if (is_stored && log->cut_stage == MR_CUT_IN_MEMORY)
        mr_log_cut_files(log);
    else
        mr_log_remove_dropped(log, is_stored);
    if (is_stored)
        mr_log_note_swap_stored(log);
}

static int take_checkpoint(struct mr_disk *disk, struct mr_err *err)
{
    struct draft draft = {0};
    struct mr_log **logs;
    size_t log_count = mr_disk_retain_logs(disk, &logs);
    for (size_t i = 0; i < log_count; i++)
        if (!change_in_memory(logs[i]))
            mr_checkpointer_wake(&disk->checkpointer);
    mr_roster_trim(disk, logs, log_count);
    for (size_t i = 0; i < log_count; i++)
        mr_log_file_aborts(logs[i]);
    mr_disk_release_logs(logs, log_count);

    /* The journal turns first, so the logs as they are then read hold all that it did. */
    mr_checkpoint_begin(&draft.file, mr_journal_turn(disk->journal));
    log_count = mr_disk_retain_logs(disk, &logs);
    for (size_t i = 0; i < log_count; i++)
        add_log(&draft, logs[i]);

    int rc = MR_OK;
    for (size_t i = 0; rc == MR_OK && i < draft.change_count; i++)
        if (draft.changes[i].entry_count)
            rc = extend_index(&draft.changes[i], err);
    sync_changes(disk, &draft, rc == MR_OK); /* Whatever happens, since recovery counts on it. */
    if (rc == MR_OK)
        rc = mr_checkpoint_store(disk->dir_fd, &draft.file, err);
    if (rc == MR_OK)
        mr_journal_free_half(disk->journal);
    for (size_t i = 0; rc == MR_OK && i < draft.change_count; i++)
        note_stored(&draft.changes[i]);
    for (size_t i = 0; i < log_count; i++)
        change_files(logs[i], rc == MR_OK);
    for (size_t i = 0; rc == MR_OK && i < log_count; i++)
        mr_log_trim_aborts(logs[i]);

    mr_disk_release_logs(logs, log_count);
    free(draft.changes);
    mr_buf_free(&draft.file);
    mr_arena_free(&draft.arena);
    return rc;
}

/* Without space, the last checkpoint and the journal still hold everything. */
static void try_checkpoint(struct mr_disk *disk)
{
    struct mr_err err;
    int rc = take_checkpoint(disk, &err);
    disk->space.checkpoint_is_stuck = rc != MR_OK;
    if (rc == MR_ERR_NO_SPACE)
        mr_space_ran_out(&disk->space, &err);
    else if (rc != MR_OK)
        mr_fatal("checkpoint: %s; stopping, to recover from the journal", err.message);
}

static void *run(void *argument)
{
    struct mr_checkpointer *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        if (self->disk->space.checkpoint_is_stuck) {
            struct timespec until = mr_timespec(mr_now_ms() + RETRY_MS);
            pthread_cond_clockwait(&self->wake, &self->lock, CLOCK_MONOTONIC, &until);
        } else if (!self->is_due) {
            pthread_cond_wait(&self->wake, &self->lock);
            continue;
        }
        self->is_due = false;
        self->appended_bytes = 0;
        pthread_mutex_unlock(&self->lock);
        try_checkpoint(self->disk);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

void mr_checkpointer_start(struct mr_checkpointer *checkpointer, struct mr_disk *disk)
{
    checkpointer->disk = disk;
    pthread_mutex_init(&checkpointer->lock, NULL);
    pthread_cond_init(&checkpointer->wake, NULL);
    try_checkpoint(disk);
    checkpointer->thread = mr_thread_start("mr-checkpoint", run, checkpointer);
}

static void raise_flag(struct mr_checkpointer *checkpointer, bool *flag)
{
    pthread_mutex_lock(&checkpointer->lock);
    *flag = true;
    pthread_mutex_unlock(&checkpointer->lock);
    pthread_cond_signal(&checkpointer->wake);
}

void mr_checkpointer_stop(struct mr_checkpointer *checkpointer)
{
    raise_flag(checkpointer, &checkpointer->stopping);
    pthread_join(checkpointer->thread, NULL);
    try_checkpoint(checkpointer->disk);
}

void mr_checkpointer_wake(void *checkpointer)
{
    raise_flag(checkpointer, &((struct mr_checkpointer *)checkpointer)->is_due);
}

void mr_checkpointer_note_append(struct mr_checkpointer *checkpointer, size_t bytes)
{
    size_t before =
        atomic_fetch_add_explicit(&checkpointer->appended_bytes, bytes, memory_order_relaxed);
    if (before < BYTES_BETWEEN_CHECKPOINTS && before + bytes >= BYTES_BETWEEN_CHECKPOINTS)
        mr_checkpointer_wake(checkpointer);
}
