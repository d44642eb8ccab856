/* Threads, and a small pool of them for work that may wait: cold reads, DNS, removing files. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "common/base/base.h"

/* Work for a pool or a loop. Embed it in its owner; it is in at most one queue at a time. */
struct mr_task {
    void (*run)(struct mr_task *task);
    TAILQ_ENTRY(mr_task) link;
};
TAILQ_HEAD(mr_tasks, mr_task);

/* The thread has every signal blocked. The name, of at most 15 characters, shows in top. */
pthread_t mr_thread_start(const char *name, void *(*run)(void *), void *argument);

/* Starts its threads only as work needs them. */
struct mr_pool *mr_pool_new(size_t max_threads);
void mr_pool_run(struct mr_pool *pool, struct mr_task *task); /* From any thread. */
void mr_pool_free(struct mr_pool *pool); /* Finishes the queued work first. Accepts NULL. */
