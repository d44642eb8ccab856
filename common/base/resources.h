/* How much of the machine this process may use: the tightest limit of its control groups, version
 * 1 or 2, and of those above them. */
#pragma once

#include "common/base/base.h"

struct mr_limits {
    int64_t cores;        /* A share of a core counts as a whole one. INT64_MAX for no limit. */
    int64_t memory_bytes; /* INT64_MAX for no limit. */
};

/* The directory is /proc/self, or one with the same cgroup and mountinfo files. */
struct mr_limits mr_cgroup_limits(const char *proc_dir);
/* Within the CPU affinity and the machine's memory as well. */
struct mr_limits mr_own_limits(void);

static inline int64_t mr_usable_cores(void)
{
    return mr_own_limits().cores;
}
