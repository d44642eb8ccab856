#include "broker/cluster/copier.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/say.h"
#include "common/base/thread.h"
#include "common/metadata/copy.h"

/* Resting after each write leaves the disk to the logs, however large the image. */
enum { REST_PER_WORK = 9, LONGEST_REST_MS = 2000 };

struct mr_copier {
    int dir_fd;
    pthread_t thread;
    bool is_failing; /* The thread's. */

    pthread_mutex_t lock;
    pthread_cond_t news;
    const struct mr_image *unwritten; /* Or NULL. */
    bool is_stopping;
};

static bool store(struct mr_copier *copier, const struct mr_image *image)
{
    struct mr_err err;
    bool is_stored = mr_copy_store(copier->dir_fd, image, &err) == MR_OK;
    if (!is_stored && !copier->is_failing)
        mr_warn("the copy of the cluster's metadata is falling behind: %s", err.message);
    if (is_stored && copier->is_failing)
        mr_info("the copy of the cluster's metadata is up to date again");
    copier->is_failing = !is_stored;
    return is_stored;
}

/* Called, and returns, with the lock held. */
static void write_and_rest(struct mr_copier *copier)
{
    const struct mr_image *image = mr_image_retain(copier->unwritten);
    pthread_mutex_unlock(&copier->lock);
    int64_t began_ms = mr_now_ms();
    bool is_stored = store(copier, image);
    int64_t now_ms = mr_now_ms(), rest_ms = REST_PER_WORK * (now_ms - began_ms);
    struct timespec until =
        mr_timespec(now_ms + (is_stored ? MR_MIN(rest_ms, LONGEST_REST_MS) : LONGEST_REST_MS));
    pthread_mutex_lock(&copier->lock);
    if (copier->unwritten == image && (is_stored || copier->is_stopping)) {
        mr_image_release(copier->unwritten);
        copier->unwritten = NULL;
    }
    mr_image_release(image);
    while (!copier->is_stopping &&
           pthread_cond_clockwait(&copier->news, &copier->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
}

static void *run(void *argument)
{
    struct mr_copier *copier = argument;
    pthread_mutex_lock(&copier->lock);
    while (copier->unwritten || !copier->is_stopping) {
        if (copier->unwritten)
            write_and_rest(copier);
        else
            pthread_cond_wait(&copier->news, &copier->lock);
    }
    pthread_mutex_unlock(&copier->lock);
    return NULL;
}

static int64_t stored_version(int dir_fd)
{
    const struct mr_image *image;
    struct mr_err err;
    if (!mr_file_exists(dir_fd, MR_COPY_FILE))
        return 0;
    if (mr_copy_load(dir_fd, MR_COPY_FILE, &image, &err) != MR_OK) {
        mr_warn("%s; it will be written afresh", err.message);
        return 0;
    }
    int64_t version = image->version;
    mr_image_release(image);
    return version;
}

struct mr_copier *mr_copier_start(int dir_fd, int64_t *version)
{
    struct mr_copier *copier = MR_NEW(struct mr_copier);
    copier->dir_fd = dir_fd;
    *version = stored_version(dir_fd);
    pthread_mutex_init(&copier->lock, NULL);
    pthread_cond_init(&copier->news, NULL);
    copier->thread = mr_thread_start("mr-copier", run, copier);
    return copier;
}

void mr_copier_offer(struct mr_copier *copier, const struct mr_image *image)
{
    if (!copier)
        return;
    pthread_mutex_lock(&copier->lock);
    const struct mr_image *passed_over = copier->unwritten;
    copier->unwritten = mr_image_retain(image);
    pthread_cond_signal(&copier->news);
    pthread_mutex_unlock(&copier->lock);
    mr_image_release(passed_over);
}

void mr_copier_stop(struct mr_copier *copier)
{
    if (!copier)
        return;
    pthread_mutex_lock(&copier->lock);
    copier->is_stopping = true;
    pthread_cond_signal(&copier->news);
    pthread_mutex_unlock(&copier->lock);
    pthread_join(copier->thread, NULL);
    free(copier);
}
