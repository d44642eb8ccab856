/* Lets a filter end tidily on SIGINT, SIGTERM or SIGHUP, and then die of that signal, as its
 * caller expects. A thread waits for them, so no handler or global is needed. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "common/base/err.h"

struct mr_stop {
    /* Set these before starting. */
    int grace_ms;               /* After this long the process dies, tidy or not, */
    const char *overdue;        /* with this complaint, if it is set. */
    bool watch_output;          /* Take the loss of standard output's reader as SIGPIPE. */
    void (*wake)(void *target); /* If set, called on the thread when the signal comes. */
    void *target;

    atomic_int signal; /* 0 until one comes. */
    int stopped_fd;    /* Readable from then on. */
    int signal_fd, finished_fd;
    pthread_t thread;
};

MR_MUST_USE int mr_stop_watch(struct mr_stop *stop, struct mr_err *err);
/* Ends the watch. Returns the signal that came, or 0. */
int mr_stop_finish(struct mr_stop *stop);
_Noreturn void mr_die_of(int signal_number);

static inline bool mr_stop_wanted(struct mr_stop *stop)
{
    return atomic_load_explicit(&stop->signal, memory_order_relaxed);
}
