/* One pass of compaction over a log: it learns as many new keys as fit its memory, and writes new
 * segments in place of those that change or are small. It waits for the disk throughout. */
#pragma once

#include "broker/log/log.h"

struct mr_pass {
    struct mr_log *log;
    const struct mr_topic_config *config;
    struct mr_compaction_plan plan;
    size_t max_map_bytes;
    const atomic_bool *must_stop;
    int64_t now_ms;
    int64_t bytes_before, bytes_after; /* Set by the pass, for the segments that it has seen. */
};

/* Call with the lock held, in the same hold that made the plan; it is given up while the pass runs.
 * A failure leaves the log whole, though perhaps partly compacted. */
MR_MUST_USE int mr_log_compact(struct mr_pass *pass, struct mr_err *err);
