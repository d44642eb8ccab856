#include "broker/log/open_files.h"

#include <unistd.h>

void mr_open_files_init(struct mr_open_files *files, size_t max_count)
{
    pthread_mutex_init(&files->lock, NULL);
    TAILQ_INIT(&files->files);
    files->max_count = max_count;
}

bool mr_open_file_pin(struct mr_open_file *file)
{
    int pins = file->pins;
    while (pins && !atomic_compare_exchange_weak(&file->pins, &pins, pins + 1))
        ;
    atomic_store_explicit(&file->used_lately, true, memory_order_relaxed);
    return pins != 0;
}

void mr_open_file_unpin(struct mr_open_file *file)
{
    file->pins--;
}

/* Returns the descriptor to close, or -1 if the file is closed or in use. */
static int evict(struct mr_open_files *files, struct mr_open_file *file)
{
    if (!atomic_compare_exchange_strong(&file->pins, &(int){1}, 0))
        return -1;
    TAILQ_REMOVE(&files->files, file, link);
    files->count--;
    return file->fd;
}

/* A file that was used since its last turn gets another. */
static void make_room(struct mr_open_files *files)
{
    for (size_t tries = 2 * files->count; tries && files->count >= files->max_count; tries--) {
        struct mr_open_file *file = TAILQ_FIRST(&files->files);
        int fd = atomic_exchange(&file->used_lately, false) ? -1 : evict(files, file);
        if (fd >= 0) {
            close(fd);
        } else {
            TAILQ_REMOVE(&files->files, file, link);
            TAILQ_INSERT_TAIL(&files->files, file, link);
        }
    }
}

int mr_open_files_add(struct mr_open_files *files, struct mr_open_file *file, int fd)
{
    pthread_mutex_lock(&files->lock);
    if (mr_open_file_pin(file)) { /* Another thread opened it meanwhile. */
        close(fd);
    } else {
        make_room(files);
        TAILQ_INSERT_TAIL(&files->files, file, link);
        files->count++;
        file->fd = fd;
        file->pins = 2;
    }
    pthread_mutex_unlock(&files->lock);
    return file->fd;
}

void mr_open_files_forget(struct mr_open_files *files, struct mr_open_file *file)
{
    pthread_mutex_lock(&files->lock);
    int fd = evict(files, file);
    pthread_mutex_unlock(&files->lock);
    if (fd >= 0)
        close(fd); /* Outside the lock: the last close of a removed file frees its blocks. */
}
