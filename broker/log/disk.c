#include "broker/log/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/log/disk_state.h"
#include "broker/log/recovery.h"
#include "common/base/file.h"
#include "common/base/say.h"

#define CLEAN_STOP_FILE "stopped"

static int lock_dir(struct mr_disk *disk, struct mr_err *err)
{
    if (mr_dir_make(disk->config.path, err) != MR_OK)
        return err->code;
    disk->dir_fd = open(disk->config.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (disk->dir_fd >= 0 && flock(disk->dir_fd, LOCK_EX | LOCK_NB) == 0)
        return MR_OK;
    if (errno == EWOULDBLOCK)
        return mr_err_set(
            err, MR_ERR_SYSTEM,
            "another broker has it locked; stop that one, or pick another --data-dir");
    return mr_err_errno(err, "open it");
}

static int check_identity(struct mr_disk *disk, struct mr_err *err)
{
    const struct mr_identity *found = &disk->identity;
    if (mr_identity_load(disk->config.path, &disk->identity, err) != MR_OK)
        return err->code;
    if (found->is_standalone != disk->config.is_standalone)
        return mr_err_set(err, MR_ERR_INCONSISTENT_CLUSTER_ID,
                          "it belongs to %s; start with %s, or pick another --data-dir",
                          found->is_standalone ? "a standalone broker" : "a cluster",
                          found->is_standalone ? "--standalone" : "--zookeeper");
    if (found->broker_id != disk->config.broker_id)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "it belongs to broker %d, not %d; start with --id %d, or pick another "
                          "--data-dir",
                          found->broker_id, disk->config.broker_id, found->broker_id);
    return MR_OK;
}

static int check_unused(struct mr_disk *disk, struct mr_err *err)
{
    disk->identity = (struct mr_identity){disk->config.broker_id, .disk_id = mr_id_random(),
                                          .is_standalone = disk->config.is_standalone};
    if (mr_file_exists(disk->dir_fd, "meta.properties"))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "it holds Kafka's data, which Millrace does not read; pick an empty one");
    if (unlinkat(disk->dir_fd, MR_LOGS_DIR, AT_REMOVEDIR) != 0 && errno == ENOTEMPTY)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "it has logs but no \"" MR_IDENTITY_FILE
                          "\" file; restore that, or pick an empty directory");
    return MR_OK;
}

/* The first checkpoint makes the removal durable, before anything can be appended. */
static int take_clean_stop_marker(struct mr_disk *disk, struct mr_err *err)
{
    struct mr_buf text = {0};
    if (mr_file_read_all(disk->dir_fd, CLEAN_STOP_FILE, sizeof(struct mr_id_text), &text, err) ==
        MR_OK) {
        mr_put8(&text, '\0');
        mr_id_parse((char *)text.data, &disk->identity.clean_process_id);
    }
    mr_buf_free(&text);
    disk->identity.process_id = mr_id_random();
    if (unlinkat(disk->dir_fd, CLEAN_STOP_FILE, 0) != 0 && errno != ENOENT)
        return mr_err_errno(err, "remove " CLEAN_STOP_FILE);
    return MR_OK;
}

static int open_disk(struct mr_disk *disk, struct mr_err *err)
{
    if (lock_dir(disk, err) != MR_OK)
        return err->code;
    bool is_new = !mr_file_exists(disk->dir_fd, MR_IDENTITY_FILE);
    if ((is_new ? check_unused(disk, err) : check_identity(disk, err)) != MR_OK)
        return err->code;
    if (mkdirat(disk->dir_fd, MR_LOGS_DIR, 0750) != 0 && errno != EEXIST)
        return mr_err_errno(err, "create " MR_LOGS_DIR);
    mr_space_init(&disk->space, disk->dir_fd);
    if (take_clean_stop_marker(disk, err) != MR_OK || mr_disk_recover(disk, is_new, err) != MR_OK)
        return err->code;
    mr_checkpointer_start(&disk->checkpointer, disk);
    mr_syncer_start(&disk->syncer, disk->journal);
    disk->is_running = true;
    return MR_OK;
}

int mr_disk_open(const struct mr_disk_config *config, struct mr_disk **out, struct mr_err *err)
{
    struct mr_disk *disk = MR_NEW(struct mr_disk);
    disk->config = *config;
    disk->dir_fd = -1;
    disk->janitor = mr_pool_new(1);
    mr_open_files_init(&disk->open_files, config->max_open_files);
    pthread_mutex_init(&disk->logs_lock, NULL);
    if (open_disk(disk, err) != MR_OK) {
        mr_disk_close(disk);
        return mr_err_wrap(err, "data directory %s", config->path);
    }
    *out = disk;
    return MR_OK;
}

void mr_disk_stop(struct mr_disk *disk)
{
    if (!disk || !disk->is_running)
        return;
    disk->is_running = false;
    mr_syncer_stop(&disk->syncer);
    mr_checkpointer_stop(&disk->checkpointer);
    struct mr_id_text id = mr_id_text(&disk->identity.process_id);
    struct mr_err err;
    if (!disk->space.checkpoint_is_stuck &&
        mr_file_replace(disk->dir_fd, CLEAN_STOP_FILE, id.text, strlen(id.text), &err) != MR_OK)
        mr_warn("the next start will count as one after a crash: %s", err.message);
}

void mr_disk_forget_logs(struct mr_disk *disk)
{
    struct mr_log *log = disk->logs;
    HASH_CLEAR(listed, disk->logs);
    for (struct mr_log *next; log; log = next) {
        next = log->listed.next;
        mr_log_release(log);
    }
}

void mr_disk_close(struct mr_disk *disk)
{
    if (!disk)
        return;
    mr_disk_stop(disk);
    mr_disk_forget_logs(disk);
    mr_pool_free(disk->janitor);
    mr_journal_close(disk->journal);
    if (disk->dir_fd >= 0)
        close(disk->dir_fd);
    free(disk);
}

int mr_disk_dir_fd(const struct mr_disk *disk)
{
    return disk->dir_fd;
}

const struct mr_identity *mr_disk_identity(const struct mr_disk *disk)
{
    return &disk->identity;
}

int mr_disk_join(struct mr_disk *disk, const struct mr_id *cluster_id, struct mr_err *err)
{
    if (!mr_id_is_set(&disk->identity.cluster_id)) {
        disk->identity.cluster_id = *cluster_id;
        if (mr_identity_store(disk->dir_fd, &disk->identity, err) != MR_OK)
            return mr_err_wrap(err, "data directory %s", disk->config.path);
    }
    struct mr_err full;
    if (mr_space_check(&disk->space, &full) != MR_OK)
        mr_error("%s", full.message);
    return MR_OK;
}

struct mr_log *mr_disk_log(struct mr_disk *disk, const struct mr_log_name *name)
{
    struct mr_log *log;
    pthread_mutex_lock(&disk->logs_lock);
    HASH_FIND(listed, disk->logs, name, sizeof *name, log);
    if (!log) {
        log = mr_log_new(disk, name);
        HASH_ADD(listed, disk->logs, name, sizeof *name, log);
    }
    pthread_mutex_unlock(&disk->logs_lock);
    return log;
}

void mr_disk_delete_log(struct mr_disk *disk, struct mr_log *log)
{
    pthread_mutex_lock(&disk->logs_lock);
    HASH_DELETE(listed, disk->logs, log);
    pthread_mutex_unlock(&disk->logs_lock);
    pthread_mutex_lock(&log->lock);
    log->doomed = true;
    if (log->compaction.swap)
        pthread_cond_signal(&log->compaction.swap->decided);
    pthread_mutex_unlock(&log->lock);
    mr_log_release(log);
}

size_t mr_disk_retain_logs(struct mr_disk *disk, struct mr_log ***logs)
{
    size_t count = 0;
    *logs = NULL;
    pthread_mutex_lock(&disk->logs_lock);
    for (struct mr_log *log = disk->logs; log; log = log->listed.next)
        MR_PUSH(*logs, count, mr_log_retain(log));
    pthread_mutex_unlock(&disk->logs_lock);
    return count;
}

void mr_disk_release_logs(struct mr_log **logs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        mr_log_release(logs[i]);
    free(logs);
}

void mr_disk_start_sync(struct mr_disk *disk)
{
    mr_syncer_wake(&disk->syncer);
}

uint64_t mr_disk_sync_round(const struct mr_disk *disk)
{
    return disk->syncer.current_round;
}

bool mr_disk_is_full(struct mr_disk *disk)
{
    return mr_space_check(&disk->space, &(struct mr_err){0}) != MR_OK;
}
