#include "clients/cli/consume.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "clients/cli/report.h"
#include "clients/cli/span.h"
#include "clients/cli/stop.h"
#include "common/base/clock.h"

enum { FLUSH_BYTES = 64 * 1024, GRACE_MS = 1000, CATCH_UP_MS = 500 };

struct run {
    const struct mr_consume_job *job;
    mr_consumer *consumer;
    struct mr_stop stop;
    struct mr_span *spans;
    struct mr_buf out; /* Whole records only. */
    int64_t printed;
    int64_t deadline_ms; /* A stop time that was still ahead at the start, or INT64_MAX. */
    bool ends_in_log;    /* Every stop lies within what the log held at the start. */
    bool done;
};

static int flush(struct run *run, struct mr_err *err)
{
    size_t len = run->out.len;
    run->out.len = 0;
    for (size_t sent = 0; sent < len;) {
        ssize_t wrote = write(STDOUT_FILENO, run->out.data + sent, len - sent);
        if (wrote >= 0)
            sent += (size_t)wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return mr_err_errno(err, "write to standard output");
    }
    return MR_OK;
}

static bool all_finished(const struct run *run)
{
    for (size_t i = 0; i < run->job->topics.count; i++)
        if (run->spans[i].unfinished)
            return false;
    return true;
}

static int take(struct run *run, const struct mr_record *record, struct mr_err *err)
{
    const struct mr_consume_job *job = run->job;
    struct mr_span *span = run->spans;
    int64_t stop = INT64_MAX;
    if (span->stops) {
        while (job->topics.count > 1 && strcmp(span->topic, record->topic) != 0)
            span++;
        stop = record->timestamp_ms >= run->deadline_ms ? 0 : span->stops[record->partition];
    }
    if (record->offset < stop) {
        if (job->put)
            job->put(record, &run->out);
        else
            mr_format_record(&job->format, record, &run->out);
        run->done = ++run->printed == job->max_records;
    }
    if (record->offset + 1 >= stop) {
        span->unfinished--;
        run->done = run->done || all_finished(run);
        if (mr_consumer_pause(run->consumer, span->topic, record->partition, err) != MR_OK)
            return err->code;
    }
    return run->out.len >= FLUSH_BYTES ? flush(run, err) : MR_OK;
}

/* Returns NULL, with run->done or err set, if the wait ends the run. */
static const struct mr_record *wait_for_record(struct run *run, struct mr_err *err)
{
    int64_t limit_ms = run->job->idle_limit_ms, started_ms = mr_now_ms();
    while (!mr_stop_wanted(&run->stop)) {
        int64_t to_deadline_ms = run->deadline_ms - mr_wall_ms();
        int64_t to_limit_ms = limit_ms < 0 ? INT64_MAX : limit_ms - (mr_now_ms() - started_ms);
        /* The offset before a stop may be no record, but a gap or a transaction's marker. */
        bool can_end = run->ends_in_log || to_deadline_ms <= 0;
        if (to_limit_ms <= 0 || (can_end && mr_consumer_at_end(run->consumer)))
            break;
        int64_t wait_ms = MR_MIN(to_limit_ms, to_deadline_ms > 0 ? to_deadline_ms : CATCH_UP_MS);
        const struct mr_record *record =
            mr_consumer_next(run->consumer, wait_ms > INT32_MAX ? MR_FOREVER : (int)wait_ms, err);
        if (record || err->code != MR_OK)
            return record;
    }
    run->done = true;
    return NULL;
}

/* A reader that follows a topic outlasts a broker's restart. One that has an end must not hang. */
static bool rides_out(const struct run *run, int code)
{
    return !run->spans->stops && code == MR_ERR_NETWORK_EXCEPTION;
}

static int print_all(struct run *run, struct mr_err *err)
{
    run->done = run->job->max_records == 0 || all_finished(run);
    while (!run->done && !mr_stop_wanted(&run->stop)) {
        const struct mr_record *record = mr_consumer_next(run->consumer, 0, err);
        if (!record && err->code == MR_OK && flush(run, err) == MR_OK)
            record = wait_for_record(run, err);
        if (record && take(run, record, err) != MR_OK)
            return err->code;
        if (!record && rides_out(run, err->code))
            mr_complain("%s; still trying", err->message);
        else if (!record && err->code != MR_OK)
            return err->code;
    }
    return MR_OK;
}

static void wake(void *consumer)
{
    mr_consumer_wake(consumer);
}

static int watch_and_print(struct mr_cli *cli, struct run *run, struct mr_err *err)
{
    run->stop = (struct mr_stop){
        .grace_ms = GRACE_MS, .watch_output = true, .wake = wake, .target = run->consumer};
    if (mr_stop_watch(&run->stop, err) != MR_OK)
        return err->code;
    int rc = print_all(run, err);
    struct mr_err second_failure;
    if (flush(run, rc == MR_OK ? err : &second_failure) != MR_OK)
        rc = err->code;
    cli->signal = mr_stop_finish(&run->stop);
    if (cli->signal == SIGPIPE && (run->printed == run->job->max_records || all_finished(run)))
        cli->signal = 0; /* The reader left only after everything was written. */
    return rc;
}

int mr_consume(struct mr_cli *cli, const struct mr_consume_job *job, int64_t *printed,
               struct mr_err *err)
{
    bool until_is_past = job->until_time_ms >= 0 && job->until_time_ms <= mr_wall_ms();
    struct run run = {
        .job = job,
        .spans = MR_ARENA_NEW(&cli->arena, struct mr_span, job->topics.count),
        .deadline_ms = job->until_time_ms < 0 || until_is_past ? INT64_MAX : job->until_time_ms,
        .ends_in_log = job->exit_at_end || until_is_past,
    };
    if (job->start != MR_START_DEFAULT)
        mr_cli_set(cli, "auto.offset.reset", job->start == MR_START_END ? "latest" : "earliest");
    mr_cli_set(cli, "enable.partition.eof", run.ends_in_log ? "true" : "false");
    if (!(run.consumer = mr_consumer_open(mr_cli_client_options(cli), err)))
        return err->code;

    int rc = MR_OK;
    for (size_t i = 0; rc == MR_OK && i < job->topics.count; i++) {
        run.spans[i].topic = job->topics.items[i];
        if (mr_span_open(cli, run.consumer, job, until_is_past, &run.spans[i], err) != MR_OK)
            rc = mr_cli_explain_topic(cli, run.spans[i].topic, err);
    }
    if (rc == MR_OK)
        rc = watch_and_print(cli, &run, err);
    *printed = run.printed;
    mr_consumer_close(run.consumer);
    mr_buf_free(&run.out);
    return rc;
}
