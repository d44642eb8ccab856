#include "common/base/thread.h"

#include <signal.h>

struct mr_pool {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct mr_tasks queue;
    size_t unfinished_tasks, thread_count, max_threads;
    bool stopping;
    pthread_t threads[];
};

pthread_t mr_thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    MR_ASSERT(failure == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, name);
    return thread;
}

struct mr_pool *mr_pool_new(size_t max_threads)
{
    struct mr_pool *pool = mr_calloc(1, sizeof *pool + max_threads * sizeof(pthread_t));
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    TAILQ_INIT(&pool->queue);
    pool->max_threads = max_threads;
    return pool;
}

static void *work(void *argument)
{
    struct mr_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping || !TAILQ_EMPTY(&pool->queue)) {
        struct mr_task *task = TAILQ_FIRST(&pool->queue);
        if (!task) {
            pthread_cond_wait(&pool->wake, &pool->lock);
            continue;
        }
        TAILQ_REMOVE(&pool->queue, task, link);
        pthread_mutex_unlock(&pool->lock);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
        pool->unfinished_tasks--;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void mr_pool_run(struct mr_pool *pool, struct mr_task *task)
{
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->queue, task, link);
    if (++pool->unfinished_tasks > pool->thread_count && pool->thread_count < pool->max_threads)
        pool->threads[pool->thread_count++] = mr_thread_start("mr-pool", work, pool);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->wake);
}

void mr_pool_free(struct mr_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}
