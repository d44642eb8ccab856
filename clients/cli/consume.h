/* Prints topics on standard output, for `millrace consume` and kafka-console-consumer. */
#pragma once

#include "clients/cli/cli.h"
#include "clients/cli/format.h"

enum mr_start {
    MR_START_DEFAULT, /* Where auto.offset.reset says. */
    MR_START_BEGINNING,
    MR_START_END,
    MR_START_OFFSET,
    MR_START_TAIL, /* That many records before each partition's end. */
    MR_START_TIME,
};

struct mr_consume_job {
    struct mr_words topics;
    const char *pattern; /* In place of the topics. */
    const char *group;   /* If NULL, that of the client's settings, if any. */
    bool no_commit;
    int32_t *partitions; /* None means all. */
    size_t partition_count;
    enum mr_start start;
    int64_t start_at;

    /* The first of these to be met ends the run. A number is -1 if it does not apply. */
    bool exit_at_end; /* The end as it was at the start, so a topic can be piped into itself. */
    int64_t until_offset, until_time_ms; /* Both exclusive. */
    int64_t max_records, idle_limit_ms;

    void (*put)(const struct mr_record *record, struct mr_buf *out); /* If NULL, the format. */
    struct mr_format format;
};

static inline bool mr_consume_is_bounded(const struct mr_consume_job *job)
{
    return job->exit_at_end || job->until_offset >= 0 || job->until_time_ms >= 0;
}

/* Fills in the job's topics and group, where a pattern or a setting gives them. */
MR_MUST_USE int mr_consume(struct mr_cli *cli, struct mr_consume_job *job, int64_t *printed,
                           struct mr_err *err);
