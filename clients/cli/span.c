#include "clients/cli/span.h"

/* Each is indexed by partition. */
struct marks {
    int64_t *beginnings, *ends, *since, *until;
};

/* The first look-up fixes the number of partitions, in case the topic grows meanwhile. */
static int look_up(struct mr_cli *cli, struct mr_span *span, int64_t time_ms, int64_t **offsets,
                   struct mr_err *err)
{
    const struct mr_offset_list *list =
        mr_admin_list_offsets(cli->admin, span->topic, time_ms, err);
    if (!list)
        return mr_err_failed(err);
    if (!span->partition_count)
        span->partition_count = list->count;
    *offsets = MR_ARENA_NEW(&cli->arena, int64_t, span->partition_count);
    memcpy(*offsets, list->offsets, MR_MIN(list->count, span->partition_count) * sizeof(int64_t));
    mr_result_free(list);
    return MR_OK;
}

static int64_t start_of(const struct mr_consume_job *job, const struct marks *marks, size_t p)
{
    int64_t beginning = marks->beginnings[p], end = marks->ends[p];
    switch (job->start) {
    case MR_START_DEFAULT:
    case MR_START_END: break;
    case MR_START_BEGINNING: return beginning;
    case MR_START_OFFSET: return MR_MAX(beginning, MR_MIN(job->start_at, end));
    case MR_START_TAIL: return MR_MAX(beginning, end - job->start_at);
    case MR_START_TIME: return marks->since[p];
    }
    return end;
}

static int64_t stop_of(const struct mr_consume_job *job, const struct marks *marks, size_t p)
{
    int64_t stop = job->exit_at_end ? marks->ends[p] : INT64_MAX;
    if (job->until_offset >= 0)
        stop = MR_MIN(stop, job->until_offset);
    return marks->until ? MR_MIN(stop, marks->until[p]) : stop;
}

static bool is_wanted(const struct mr_consume_job *job, size_t partition)
{
    for (size_t i = 0; i < job->partition_count; i++)
        if ((size_t)job->partitions[i] == partition)
            return true;
    return !job->partition_count;
}

static int check_range(const struct mr_consume_job *job, const struct mr_span *span,
                       const struct marks *marks, struct mr_err *err)
{
    for (size_t i = 0; i < job->partition_count; i++)
        if ((size_t)job->partitions[i] >= span->partition_count)
            return mr_err_set(err, MR_ERR_INVALID_PARTITIONS,
                              "topic %s has no partition %d; choose from 0 to %zu", span->topic,
                              job->partitions[i], span->partition_count - 1);
    int64_t furthest = 0;
    for (size_t p = 0; p < span->partition_count; p++)
        if (is_wanted(job, p))
            furthest = MR_MAX(furthest, marks->ends[p]);
    if (job->start == MR_START_OFFSET && job->start_at > furthest)
        return mr_err_set(err, MR_ERR_OFFSET_OUT_OF_RANGE,
                          "offset %" PRId64 " is past the end of %s; choose one up to %" PRId64,
                          job->start_at, span->topic, furthest);
    return MR_OK;
}

int mr_span_open(struct mr_cli *cli, mr_consumer *consumer, const struct mr_consume_job *job,
                 bool until_is_past, struct mr_span *span, struct mr_err *err)
{
    bool bounded = mr_consume_is_bounded(job);
    /* This also follows new partitions. */
    bool subscribed = job->group || (!bounded && !job->partition_count);
    if (subscribed && mr_consumer_subscribe(consumer, span->topic, err) != MR_OK)
        return err->code;
    span->unfinished = subscribed;
    if (subscribed && !bounded && job->start <= MR_START_END)
        return MR_OK;

    struct marks marks = {0};
    if (mr_cli_open_admin(cli, err) != MR_OK ||
        look_up(cli, span, MR_OFFSET_BEGINNING, &marks.beginnings, err) != MR_OK ||
        look_up(cli, span, MR_OFFSET_END, &marks.ends, err) != MR_OK ||
        (job->start == MR_START_TIME && look_up(cli, span, job->start_at, &marks.since, err)) ||
        (until_is_past && look_up(cli, span, job->until_time_ms, &marks.until, err)) ||
        check_range(job, span, &marks, err) != MR_OK)
        return err->code;

    if (bounded)
        span->stops = MR_ARENA_NEW(&cli->arena, int64_t, span->partition_count);
    for (size_t p = 0; p < span->partition_count; p++) {
        int64_t start = start_of(job, &marks, p), stop = stop_of(job, &marks, p);
        if (bounded)
            span->stops[p] = stop;
        if (job->group || !is_wanted(job, p) || start >= stop)
            continue;
        span->unfinished++;
        if ((subscribed ? mr_consumer_seek : mr_consumer_assign)(consumer, span->topic, (int32_t)p,
                                                                 start, err) != MR_OK)
            return err->code;
    }
    return MR_OK;
}
