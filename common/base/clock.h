#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t mr_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* For deadlines and durations. */
static inline int64_t mr_now_ms(void)
{
    return mr_clock_ns(CLOCK_MONOTONIC) / 1000000;
}

/* Since 1970, for timestamps. It can step back. */
static inline int64_t mr_wall_ms(void)
{
    return mr_clock_ns(CLOCK_REALTIME) / 1000000;
}

static inline struct timespec mr_timespec(int64_t ms)
{
    return (struct timespec){ms / 1000, ms % 1000 * 1000000};
}

/* Stops at the end of time. The duration must not be negative. */
static inline int64_t mr_later_ms(int64_t at_ms, int64_t duration_ms)
{
    return at_ms > INT64_MAX - duration_ms ? INT64_MAX : at_ms + duration_ms;
}
