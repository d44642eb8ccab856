#include "clients/cli/consume.h"

#include <strings.h>

#include "clients/cli/outlet.h"
#include "clients/cli/report.h"
#include "clients/cli/span.h"
#include "clients/cli/stop.h"
#include "common/base/clock.h"
#include "common/base/id.h"
#include "common/metadata/internal.h"

enum { FLUSH_BYTES = 64 * 1024, GRACE_MS = 1000, GROUP_GRACE_MS = 3000, CATCH_UP_MS = 500 };

struct run {
    const struct mr_consume_job *job;
    mr_consumer *consumer;
    struct mr_stop stop;
    struct mr_span *spans, *span; /* The second is that of the last record. */
    struct mr_outlet out;
    int64_t printed;
    int64_t deadline_ms; /* A stop time that was still ahead at the start, or INT64_MAX. */
    bool ends_in_log;    /* Every stop lies within what the log held at the start. */
    bool is_bounded, done;
};

/* A member cannot tell, because its partitions come and go. */
static bool all_finished(const struct run *run)
{
    for (size_t i = 0; i < run->job->topics.count; i++)
        if (run->spans[i].unfinished)
            return false;
    return !run->job->group;
}

static int64_t stop_of(struct run *run, const struct mr_record *record)
{
    if (!run->is_bounded)
        return INT64_MAX;
    if (run->job->topics.count > 1 && strcmp(run->span->topic, record->topic) != 0)
        for (run->span = run->spans; strcmp(run->span->topic, record->topic) != 0;)
            run->span++;
    bool is_new = (size_t)record->partition >= run->span->partition_count;
    if (record->timestamp_ms >= run->deadline_ms || (is_new && run->ends_in_log))
        return 0;
    return is_new ? INT64_MAX : run->span->stops[record->partition];
}

static int take(struct run *run, const struct mr_record *record, struct mr_err *err)
{
    const struct mr_consume_job *job = run->job;
    if (job->pattern && mr_topic_is_internal(record->topic)) /* Kafka matches those too. */
        return mr_consumer_pause(run->consumer, record->topic, MR_ALL_PARTITIONS, err);
    int64_t stop = stop_of(run, record);
    if (record->offset < stop) {
        if (job->put)
            job->put(record, &run->out.buf);
        else
            mr_format_record(&job->format, record, &run->out.buf);
        run->done = ++run->printed == job->max_records;
    }
    /* A member reads on to the first record that it does not want, so that its commit passes any
     * markers before that one, and then steps back. */
    if (job->group ? record->offset >= stop : record->offset + 1 >= stop) {
        const char *topic = run->span->topic;
        run->span->unfinished--;
        run->done = run->done || all_finished(run);
        if (job->group && mr_consumer_seek(run->consumer, topic, record->partition, record->offset,
                                           err) != MR_OK) {
            run->out.commits = false;
            return err->code;
        }
        if (mr_consumer_pause(run->consumer, topic, record->partition, err) != MR_OK)
            return err->code;
    }
    return run->out.buf.len >= FLUSH_BYTES ? mr_outlet_flush(&run->out, err) : MR_OK;
}

/* Returns NULL, with run->done or err set, if the wait ends the run. */
static const struct mr_record *wait_for_record(struct run *run, struct mr_err *err)
{
    int64_t limit_ms = run->job->idle_limit_ms, started_ms = mr_now_ms();
    while (!mr_stop_wanted(&run->stop)) {
        if (mr_outlet_flush(&run->out, err) != MR_OK)
            return NULL;
        int64_t to_deadline_ms = run->deadline_ms - mr_wall_ms();
        int64_t to_limit_ms = limit_ms < 0 ? INT64_MAX : limit_ms - (mr_now_ms() - started_ms);
        /* The offset before a stop may be no record, but a gap or a transaction's marker. */
        bool can_end = run->ends_in_log || to_deadline_ms <= 0;
        if (to_limit_ms <= 0 || (can_end && mr_consumer_at_end(run->consumer)))
            break;
        int64_t wait_ms = MR_MIN(to_limit_ms, to_deadline_ms > 0 ? to_deadline_ms : CATCH_UP_MS);
        wait_ms = MR_MIN(wait_ms, MR_MAX(run->out.commit_at_ms - mr_now_ms(), 0));
        const struct mr_record *record =
            mr_consumer_next(run->consumer, wait_ms > INT32_MAX ? MR_FOREVER : (int)wait_ms, err);
        if (record || err->code != MR_OK)
            return record;
    }
    run->done = true;
    return NULL;
}

/* A reader that follows a topic outlasts an outage; one that has an end must not hang. Either
 * outlasts lost records, and being dropped from its group, which it joins again. */
static bool goes_on(const struct run *run, int code)
{
    if (run->out.failure.code != MR_OK)
        return false;
    if (code == MR_ERR_RECORDS_MISSED || code == MR_ERR_UNKNOWN_MEMBER_ID ||
        code == MR_ERR_STALE_MEMBER_EPOCH || code == MR_ERR_FENCED_MEMBER_EPOCH)
        return true;
    if (code == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION)
        return run->job->pattern;
    return !run->is_bounded && mr_code_is_retriable(code) && code != MR_ERR_CORRUPT_MESSAGE;
}

static int print_all(struct run *run, struct mr_err *err)
{
    run->done = run->job->max_records == 0 || all_finished(run);
    while (!run->done && !mr_stop_wanted(&run->stop)) {
        const struct mr_record *record = mr_consumer_next(run->consumer, 0, err);
        if (!record && err->code == MR_OK)
            record = wait_for_record(run, err);
        if (record && take(run, record, err) != MR_OK)
            return err->code;
        if (!record && goes_on(run, err->code))
            mr_complain("%s", err->message);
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
    run->stop = (struct mr_stop){.grace_ms = run->job->group ? GROUP_GRACE_MS : GRACE_MS,
                                 .watch_output = true,
                                 .wake = wake,
                                 .target = run->consumer};
    if (mr_stop_watch(&run->stop, err) != MR_OK)
        return err->code;
    int rc = print_all(run, err);
    struct mr_err later;
    if (mr_outlet_close(&run->out, rc == MR_OK ? err : &later) != MR_OK)
        rc = err->code;
    /* It leaves while a signal can still end the wait. Nothing is left to commit, or to fail. */
    mr_consumer_unsubscribe(run->consumer, &later);
    cli->signal = mr_stop_finish(&run->stop);
    if (cli->signal == SIGPIPE && (run->printed == run->job->max_records || all_finished(run)))
        cli->signal = 0; /* The reader left only after everything was written. */
    if (run->out.reader_left && !cli->signal)
        cli->signal = SIGPIPE;
    return run->out.reader_left && rc == MR_ERR_SYSTEM ? MR_OK : rc;
}

static int check_group(const struct mr_consume_job *job, struct mr_err *err)
{
    if (job->group && !*job->group)
        return mr_usage_error(err, "the group's name is empty; give one");
    if (job->group && job->partition_count)
        return mr_usage_error(err, "a group shares out the partitions; leave out --partition");
    if (job->group && (job->start > MR_START_END || job->until_offset >= 0))
        return mr_usage_error(err,
                              "a group resumes where it stopped, so it takes no offset or time "
                              "to start at or offset to stop at; `millrace groups reset` moves it");
    return MR_OK;
}

/* A run that only follows leaves the pattern to the broker, and so sees topics that come later.
 * That takes a group, if only one of its own. */
static int read_pattern(struct mr_cli *cli, struct mr_consume_job *job, bool follows,
                        struct mr_err *err)
{
    if (follows) {
        struct mr_id id = mr_id_random();
        if (!job->group)
            job->group = mr_arena_printf(&cli->arena, "millrace-consume-%s", mr_id_text(&id).text);
        return MR_OK;
    }
    const struct mr_topic_list *list = NULL;
    if (mr_cli_open_admin(cli, err) != MR_OK || !(list = mr_admin_list_topics(cli->admin, err)))
        return err->code;
    bool *matches = NULL;
    int rc = mr_cli_match_topics(cli, job->pattern, list, &matches, err);
    for (size_t i = 0; rc == MR_OK && i < list->count; i++)
        if (matches[i] && !list->topics[i].internal)
            mr_words_add(&job->topics, mr_arena_strdup(&cli->arena, list->topics[i].name),
                         &cli->arena);
    mr_result_free(list);
    if (rc == MR_OK && !job->topics.count)
        return mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                          "no topic's whole name matches %.200s; `millrace topics list` shows them",
                          job->pattern);
    job->pattern = NULL;
    return rc;
}

int mr_consume(struct mr_cli *cli, struct mr_consume_job *job, int64_t *printed, struct mr_err *err)
{
    bool until_is_past = job->until_time_ms >= 0 && job->until_time_ms <= mr_wall_ms();
    struct run run = {
        .job = job,
        .deadline_ms = job->until_time_ms < 0 || until_is_past ? INT64_MAX : job->until_time_ms,
        .ends_in_log = job->exit_at_end || until_is_past,
        .is_bounded = mr_consume_is_bounded(job),
    };
    if (!job->group)
        job->group = mr_cli_setting(cli, "group.id");
    const char *auto_commit = mr_cli_setting(cli, "enable.auto.commit");
    bool commits =
        job->group && !job->no_commit && !(auto_commit && !strcasecmp(auto_commit, "false"));
    bool follows = !run.is_bounded && !job->partition_count && job->start <= MR_START_END;
    if (check_group(job, err) != MR_OK || (job->pattern && read_pattern(cli, job, follows, err)))
        return err->code;
    if (job->start != MR_START_DEFAULT)
        mr_cli_set(cli, "auto.offset.reset", job->start == MR_START_END ? "latest" : "earliest");
    mr_cli_set(cli, "enable.partition.eof", run.ends_in_log ? "true" : "false");
    mr_cli_set(cli, "group.id", job->group);
    mr_cli_set(cli, "enable.auto.commit", "false"); /* It would commit what is still unwritten. */
    if (!(run.consumer = mr_consumer_open(mr_cli_client_options(cli), err)))
        return err->code;
    mr_outlet_open(&run.out, run.consumer, commits);

    run.spans = run.span = MR_ARENA_NEW(&cli->arena, struct mr_span, job->topics.count + 1);
    int rc = job->pattern ? mr_consumer_subscribe_pattern(run.consumer, job->pattern, err) : MR_OK;
    for (size_t i = 0; rc == MR_OK && i < job->topics.count; i++) {
        run.spans[i].topic = job->topics.items[i];
        if (mr_span_open(cli, run.consumer, job, until_is_past, &run.spans[i], err) != MR_OK)
            rc = mr_cli_explain_topic(cli, run.spans[i].topic, err);
    }
    if (rc == MR_OK)
        rc = watch_and_print(cli, &run, err);
    *printed = run.printed;
    mr_consumer_close(run.consumer);
    return rc;
}
