#include "clients/cli/consume.h"
#include "clients/cli/forms.h"
#include "clients/cli/places.h"
#include "clients/cli/when.h"
#include "common/base/clock.h"

struct options {
    int64_t offset, tail, until_offset, max_records;
    const char *since, *until, *timeout, *partitions;
    const char *format, *key_separator, *delimiter, *null_text;
    const char *pattern, *group, *isolation;
    bool no_commit, from_beginning, exit_at_end, binary;
};

static int read_start(const struct options *o, struct mr_consume_job *job, struct mr_err *err)
{
    if (o->from_beginning + (o->offset >= 0) + (o->tail >= 0) + (o->since != NULL) > 1)
        return mr_usage_error(err, "choose one of --from-beginning, --offset, --tail and --since");
    /* Started at the end, a run that has a place to stop would print nothing. */
    bool looks_back = o->exit_at_end || o->until || o->until_offset >= 0;
    job->start = o->since                          ? MR_START_TIME
                 : o->offset >= 0                  ? MR_START_OFFSET
                 : o->tail >= 0                    ? MR_START_TAIL
                 : o->from_beginning || looks_back ? MR_START_BEGINNING
                                                   : MR_START_DEFAULT;
    job->start_at = MR_MAX(o->offset, o->tail);
    if (o->since && mr_parse_time(o->since, mr_wall_ms(), &job->start_at, err) != MR_OK)
        return mr_err_wrap(err, "--since");
    return MR_OK;
}

static int read_stop(const struct options *o, struct mr_consume_job *job, struct mr_err *err)
{
    job->exit_at_end = o->exit_at_end;
    job->until_offset = o->until_offset;
    job->max_records = o->max_records;
    job->until_time_ms = job->idle_limit_ms = -1;
    if (o->until && mr_parse_time(o->until, mr_wall_ms(), &job->until_time_ms, err) != MR_OK)
        return mr_err_wrap(err, "--until");
    if (o->timeout && !mr_parse_duration(o->timeout, &job->idle_limit_ms))
        return mr_usage_error(err,
                              "--timeout needs a duration with its unit, such as 500ms or 10s");
    if ((o->since && o->until && job->until_time_ms < job->start_at) ||
        (o->until_offset >= 0 && o->until_offset < o->offset))
        return mr_usage_error(err, "the place to stop comes before the place to start; swap them");
    return MR_OK;
}

static int read_form(struct mr_cli *cli, const struct options *o, struct mr_consume_job *job,
                     struct mr_err *err)
{
    bool lines = o->key_separator || o->delimiter;
    if (cli->json + o->binary + (o->format != NULL) + lines > 1 ||
        (o->null_text && (cli->json || o->binary)))
        return mr_usage_error(err, "choose one form of output: --json, --binary, --format, or "
                                   "--key-separator and --delimiter");
    job->put = cli->json ? mr_put_json : o->binary ? mr_put_frame : NULL;
    struct mr_bytes format = {0}, separator = {0}, delimiter = MR_STR("\n");
    if (mr_unescape(o->format, &cli->arena, &format, err) != MR_OK ||
        mr_unescape(o->key_separator, &cli->arena, &separator, err) != MR_OK ||
        mr_unescape(o->delimiter, &cli->arena, &delimiter, err) != MR_OK ||
        mr_unescape(o->null_text, &cli->arena, &job->format.null_text, err) != MR_OK)
        return err->code;
    if (o->format)
        return mr_format_parse(&job->format, format, err);
    if (o->key_separator) {
        mr_format_add_field(&job->format, 'k');
        mr_format_add_text(&job->format, separator);
    }
    mr_format_add_field(&job->format, 's');
    mr_format_add_text(&job->format, delimiter);
    return MR_OK;
}

static int read_topics(struct mr_cli *cli, struct mr_consume_job *job, struct mr_err *err)
{
    job->topics = cli->operands;
    if (!job->topics.count == !job->pattern)
        return mr_usage_error(err, "name the topics, or else give --pattern");
    for (size_t i = 0; i < job->topics.count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(job->topics.items[i], job->topics.items[j]) == 0)
                return mr_usage_error(err, "name topic %.250s only once", job->topics.items[i]);
    return MR_OK;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    struct mr_consume_job job = {
        .pattern = options->pattern, .group = options->group, .no_commit = options->no_commit};
    mr_words_add(&cli->defaults, "isolation.level=read_committed", &cli->arena);
    mr_cli_set(cli, "isolation.level", options->isolation);
    int64_t printed;
    bool failed =
        read_topics(cli, &job, err) || read_start(options, &job, err) ||
        read_stop(options, &job, err) ||
        mr_parse_partitions(cli, options->partitions, &job.partitions, &job.partition_count, err) ||
        read_form(cli, options, &job, err) || mr_consume(cli, &job, &printed, err);
    mr_format_free(&job.format);
    return failed ? err->code : MR_OK;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_consume_command = {
    .name = "consume",
    .operands = "[TOPIC...]",
    .max_operands = SIZE_MAX,
    .summary = "Print records, one on each line",
    .details =
        "It waits for new records, unless given a place to start. With only a place to stop\n"
        "(-e, --until, --until-offset), it starts at the beginning.\n\n"
        "With --group it shares the partitions with the group's other members, resumes where the\n"
        "group stopped, and commits what it has written out.\n\n"
        "TIME is like 15m, '2h ago', +10s, yesterday, 14:30, 2027-01-04, 2027-01-04T14:30:00Z,\n"
        "or Unix seconds or milliseconds. Without a zone it is local.\n\n"
        "FORMAT holds \\n, \\t, \\r, \\0, \\xHH, %% and these fields:\n"
        "  %s value    %S its length   %t topic       %T timestamp in milliseconds\n"
        "  %k key      %K its length   %p partition   %d timestamp as a date, in UTC\n"
        "  %h headers                  %o offset      %m timestamp with its type\n\n"
        "Examples:\n"
        "  millrace consume orders --from-beginning --max-messages 5\n"
        "  millrace consume orders --group archive --exit-at-end >> orders.log\n"
        "  millrace consume orders --tail 10 --format '%d %k %s\\n'\n"
        "  millrace consume orders --since yesterday --until today --json | jq -r .key\n",
    .flags = MR_FLAGS(
        {MR_TEXT(pattern, "--pattern", NULL, "REGEX", "Read every topic whose whole name matches")},
        {MR_TEXT(group, "--group", "-g", "NAME", "Read as a member of this group")},
        {MR_SWITCH(no_commit, "--no-commit", NULL, "Leave the group's offsets as they are")},
        {MR_TEXT(isolation, "--isolation-level", NULL, "LEVEL",
                 "read_committed (default) or read_uncommitted")},
        {MR_SWITCH(from_beginning, "--from-beginning", NULL, "Start at the oldest record")},
        {MR_NUMBER(offset, "--offset", "-o", 0, INT64_MAX, "Start at this offset")},
        {MR_NUMBER(tail, "--tail", NULL, 0, INT64_MAX, "Start N before each partition's end")},
        {MR_TEXT(since, "--since", NULL, "TIME", "Start at this time")},
        {MR_SWITCH(exit_at_end, "--exit-at-end", "-e", "Stop at the present end")},
        {MR_NUMBER(max_records, "--max-messages", "-n", 0, INT64_MAX, "Stop after N records")},
        {MR_NUMBER(until_offset, "--until-offset", NULL, 0, INT64_MAX, "Stop before this offset")},
        {MR_TEXT(until, "--until", NULL, "TIME", "Stop before this time")},
        {MR_TEXT(timeout, "--timeout", NULL, "DURATION", "Stop when none comes for this long")},
        {MR_TEXT(partitions, "--partition", "-p", "N[,...]", "Read only these partitions")},
        {MR_TEXT(format, "--format", "-f", "FORMAT", "What to print (default '%s\\n')")},
        {MR_TEXT(key_separator, "--key-separator", "-K", "TEXT", "Print key, TEXT, value")},
        {MR_TEXT(delimiter, "--delimiter", "-D", "TEXT", "What ends a record (default '\\n')")},
        {MR_TEXT(null_text, "--null", NULL, "TEXT", "What to print for null (default nothing)")},
        {MR_SWITCH(binary, "--binary", NULL, "Print whole records, for `produce --binary`")}),
    .options_size = sizeof(struct options),
    .run = run,
};
