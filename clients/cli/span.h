/* Turns a job's places to start and stop into offsets, and points the consumer at the first. */
#pragma once

#include "clients/cli/consume.h"

/* What remains to be read of one topic. */
struct mr_span {
    const char *topic;
    int64_t *stops; /* For each partition, the first offset not wanted; NULL if there is no end. */
    size_t partition_count;
    size_t unfinished; /* Partitions that have not reached their stop. */
};

/* A stop time in the past is looked up here. One that is still ahead is left to the caller. */
MR_MUST_USE int mr_span_open(struct mr_cli *cli, mr_consumer *consumer,
                             const struct mr_consume_job *job, bool until_is_past,
                             struct mr_span *span, struct mr_err *err);
