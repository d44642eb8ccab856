/* An event loop, run by one thread. A turn handles every ready socket and timer, and then the
 * queued tasks, so work that is queued during a turn (such as sending) is done once for all of it.
 * Only mr_loop_post and mr_loop_stop may be called from other threads. */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>

#include "common/base/thread.h"

struct mr_loop;

/* Coarse timers are off by up to 4 ms, and save a system call in each turn. */
enum mr_timer_precision { MR_TIMERS_COARSE, MR_TIMERS_PRECISE };

struct mr_loop *mr_loop_new(enum mr_timer_precision precision);
void mr_loop_run(struct mr_loop *loop);
void mr_loop_stop(struct mr_loop *loop); /* mr_loop_run returns after the current turn. */
/* These two run the tasks that are still queued, on a loop that is not running. */
void mr_loop_drain(struct mr_loop *loop);
void mr_loop_free(struct mr_loop *loop); /* Accepts NULL. */
struct event_base *mr_loop_base(struct mr_loop *loop);
/* Space for reads, shared by all of the loop's connections. */
uint8_t *mr_loop_scratch(struct mr_loop *loop);
enum { MR_LOOP_SCRATCH_BYTES = 256 * 1024 };

/* Runs the task on the loop's thread, at the end of a turn. Tasks from one thread keep their
 * order. The task must not be queued already. */
void mr_loop_post(struct mr_loop *loop, struct mr_task *task);

/* Between these two calls, this thread's posts wake no loop, so a loop sees them all at once. */
void mr_loop_hold_wakes(void);
void mr_loop_release_wakes(void);

/* Embed it in its owner, and stop it before freeing that. */
struct mr_timer {
    struct event event;
    void (*fire)(struct mr_timer *timer);
};

void mr_timer_init(struct mr_timer *timer, struct mr_loop *loop, void (*fire)(struct mr_timer *));
void mr_timer_start(struct mr_timer *timer, int64_t after_ms); /* Or restarts it. */
void mr_timer_stop(struct mr_timer *timer);
bool mr_timer_is_running(const struct mr_timer *timer);
