#include "broker/log/space.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/say.h"

#define RESERVE_FILE "reserve"
#define FULL "the broker's disk is full; delete a topic or free some space, and writes will resume"

int64_t mr_space_total_bytes(int dir_fd)
{
    struct statvfs fs;
    return fstatvfs(dir_fd, &fs) == 0 ? (int64_t)(fs.f_blocks * fs.f_frsize) : 0;
}

void mr_space_init(struct mr_space *space, int dir_fd)
{
    space->dir_fd = dir_fd;
    space->reserve_bytes = MR_MAX(MR_MIN(mr_space_total_bytes(dir_fd) / 32, 64 * MR_MIB), MR_MIB);
    space->is_full = true;
    pthread_mutex_init(&space->lock, NULL);
    unlinkat(dir_fd, RESERVE_FILE, 0);
}

/* Wants half as much again to be free, so that writes do not stop and start with each batch. */
static bool make_reserve(const struct mr_space *space)
{
    int64_t wanted_bytes = space->reserve_bytes * 3 / 2;
    struct statvfs fs;
    if (fstatvfs(space->dir_fd, &fs) != 0 ||
        (int64_t)((geteuid() ? fs.f_bavail : fs.f_bfree) * fs.f_frsize) < wanted_bytes)
        return false;
    int fd = openat(space->dir_fd, RESERVE_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
    if (fd < 0)
        return false;
    /* The count of free blocks can include some that no one may use, so only taking them tells. */
    bool made =
        posix_fallocate(fd, 0, wanted_bytes) == 0 && ftruncate(fd, space->reserve_bytes) == 0;
    close(fd);
    if (!made)
        unlinkat(space->dir_fd, RESERVE_FILE, 0);
    return made;
}

int mr_space_check(struct mr_space *space, struct mr_err *err)
{
    if (MR_LIKELY(!space->is_full))
        return MR_OK;
    pthread_mutex_lock(&space->lock);
    bool is_full = space->is_full && (space->checkpoint_is_stuck || !make_reserve(space));
    space->is_full = is_full;
    pthread_mutex_unlock(&space->lock);
    return is_full ? mr_err_set(err, MR_ERR_KAFKA_STORAGE_ERROR, FULL) : MR_OK;
}

int mr_space_ran_out(struct mr_space *space, struct mr_err *err)
{
    pthread_mutex_lock(&space->lock);
    if (!atomic_exchange(&space->is_full, true)) {
        mr_error("%s: " FULL, err->message);
        unlinkat(space->dir_fd, RESERVE_FILE, 0);
    }
    pthread_mutex_unlock(&space->lock);
    return mr_err_set(err, MR_ERR_KAFKA_STORAGE_ERROR, FULL);
}
