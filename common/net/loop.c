#include "common/net/loop.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct mr_loop {
    struct event_base *base;
    struct event wake_event;
    int wake_fd;
    atomic_bool stopping;
    struct mr_tasks own; /* Posted by the loop's thread, so without the lock. */
    uint8_t *scratch;

    pthread_mutex_t lock;
    struct mr_tasks posted;
    bool woken;
};

static _Thread_local struct mr_loop *running;
static _Thread_local struct {
    struct mr_loop *loops[64];
    size_t count;
    bool holding;
} held;

static void on_wake(MR_UNUSED int fd, MR_UNUSED short what, MR_UNUSED void *argument)
{
}

struct mr_loop *mr_loop_new(enum mr_timer_precision precision)
{
    struct mr_loop *loop = MR_NEW(struct mr_loop);
    struct event_config *config = event_config_new();
    event_config_set_flag(config,
                          EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                              (precision == MR_TIMERS_PRECISE ? EVENT_BASE_FLAG_PRECISE_TIMER : 0));
    loop->base = event_base_new_with_config(config);
    event_config_free(config);
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    MR_ASSERT(loop->base && loop->wake_fd >= 0);
    /* Edge-triggered, so that the counter need never be read. */
    event_assign(&loop->wake_event, loop->base, loop->wake_fd, EV_READ | EV_PERSIST | EV_ET,
                 on_wake, NULL);
    MR_ASSERT(event_add(&loop->wake_event, NULL) == 0);
    pthread_mutex_init(&loop->lock, NULL);
    TAILQ_INIT(&loop->own);
    TAILQ_INIT(&loop->posted);
    loop->scratch = mr_alloc(MR_LOOP_SCRATCH_BYTES);
    return loop;
}

static void run_tasks(struct mr_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    TAILQ_CONCAT(&loop->posted, &loop->own, link);
    TAILQ_CONCAT(&loop->own, &loop->posted, link);
    loop->woken = false;
    pthread_mutex_unlock(&loop->lock);
    for (struct mr_task *task; (task = TAILQ_FIRST(&loop->own));) {
        TAILQ_REMOVE(&loop->own, task, link);
        task->run(task);
    }
}

void mr_loop_run(struct mr_loop *loop)
{
    running = loop;
    for (run_tasks(loop); !atomic_exchange(&loop->stopping, false); run_tasks(loop))
        event_base_loop(loop->base, EVLOOP_ONCE);
    running = NULL;
}

static void wake(struct mr_loop *loop)
{
    eventfd_write(loop->wake_fd, 1);
}

void mr_loop_stop(struct mr_loop *loop)
{
    loop->stopping = true;
    wake(loop);
}

void mr_loop_drain(struct mr_loop *loop)
{
    struct mr_loop *outer = running;
    running = loop;
    run_tasks(loop);
    running = outer;
}

void mr_loop_free(struct mr_loop *loop)
{
    if (!loop)
        return;
    mr_loop_drain(loop);
    event_del(&loop->wake_event);
    close(loop->wake_fd);
    event_base_free(loop->base);
    free(loop->scratch);
    free(loop);
}

struct event_base *mr_loop_base(struct mr_loop *loop)
{
    return loop->base;
}

uint8_t *mr_loop_scratch(struct mr_loop *loop)
{
    return loop->scratch;
}

void mr_loop_post(struct mr_loop *loop, struct mr_task *task)
{
    if (running == loop) {
        TAILQ_INSERT_TAIL(&loop->own, task, link);
        return;
    }
    pthread_mutex_lock(&loop->lock);
    TAILQ_INSERT_TAIL(&loop->posted, task, link);
    bool must_wake = !loop->woken;
    loop->woken = true;
    pthread_mutex_unlock(&loop->lock);
    if (must_wake && held.holding && held.count < MR_COUNT(held.loops))
        held.loops[held.count++] = loop;
    else if (must_wake)
        wake(loop);
}

void mr_loop_hold_wakes(void)
{
    held.holding = true;
}

void mr_loop_release_wakes(void)
{
    held.holding = false;
    while (held.count)
        wake(held.loops[--held.count]);
}

static void on_timer(MR_UNUSED int fd, MR_UNUSED short what, void *argument)
{
    struct mr_timer *timer = argument;
    timer->fire(timer);
}

void mr_timer_init(struct mr_timer *timer, struct mr_loop *loop, void (*fire)(struct mr_timer *))
{
    timer->fire = fire;
    event_assign(&timer->event, loop->base, -1, 0, on_timer, timer);
}

void mr_timer_start(struct mr_timer *timer, int64_t after_ms)
{
    after_ms = MR_MAX(after_ms, 0);
    struct timeval after = {after_ms / 1000, after_ms % 1000 * 1000};
    MR_ASSERT(event_add(&timer->event, &after) == 0);
}

void mr_timer_stop(struct mr_timer *timer)
{
    event_del(&timer->event);
}

bool mr_timer_is_running(const struct mr_timer *timer)
{
    return event_pending(&timer->event, EV_TIMEOUT, NULL);
}
