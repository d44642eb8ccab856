/* Standard output, for a consumer. A group's offsets follow what has been written there, and never
 * run ahead of it. */
#pragma once

#include <millrace.h>

#include "common/base/bytes.h"
#include "common/base/err.h"

struct mr_outlet {
    mr_consumer *consumer;
    bool commits;
    /* Whole records: all that the consumer's positions have passed, and that are not written. */
    struct mr_buf buf;
    int64_t commit_at_ms;  /* When a commit is due, or INT64_MAX. */
    struct mr_err failure; /* Of a write. Nothing is written or committed after it. */
    bool reader_left;      /* That was the failure. */
};

void mr_outlet_open(struct mr_outlet *outlet, mr_consumer *consumer, bool commits);
/* Writes, and starts a commit if one is due. */
MR_MUST_USE int mr_outlet_flush(struct mr_outlet *outlet, struct mr_err *err);
/* Writes, commits and frees. Close the consumer before the outlet's memory goes. */
MR_MUST_USE int mr_outlet_close(struct mr_outlet *outlet, struct mr_err *err);
