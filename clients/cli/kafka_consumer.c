#include <strings.h>

#include "clients/cli/consume.h"
#include "clients/cli/kafka.h"

struct options {
    struct mr_console_options console;
    const char *include, *offset, *group, *isolation;
    const char *formatter, *key_class, *value_class;
    int64_t partition, max_records, timeout_ms;
    bool from_beginning, latest;
};

struct formatter {
    bool timestamp, partition, offset, epoch, headers, key, value;
    const char *key_separator, *line_separator, *header_separator, *null_literal;
    const char *key_class, *value_class, *header_class;
};

#define MR_PROPERTIES_FILL struct formatter
static const struct mr_option properties[] = {
    MR_PROPERTY(BOOL, timestamp, "print.timestamp", "false"),
    MR_PROPERTY(BOOL, partition, "print.partition", "false"),
    MR_PROPERTY(BOOL, offset, "print.offset", "false"),
    MR_PROPERTY(BOOL, epoch, "print.epoch", "false"),
    MR_PROPERTY(BOOL, headers, "print.headers", "false"),
    MR_PROPERTY(BOOL, key, "print.key", "false"),
    MR_PROPERTY(BOOL, value, "print.value", "true"),
    MR_PROPERTY(TEXT, key_separator, "key.separator", "\t"),
    MR_PROPERTY(TEXT, line_separator, "line.separator", "\n"),
    MR_PROPERTY(TEXT, header_separator, "headers.separator", ","),
    MR_PROPERTY(TEXT, null_literal, "null.literal", "null"),
    MR_PROPERTY(TEXT, key_class, "key.deserializer", NULL),
    MR_PROPERTY(TEXT, value_class, "value.deserializer", NULL),
    MR_PROPERTY(TEXT, header_class, "headers.deserializer", NULL),
    {0},
};

static int build_format(const struct options *o, const struct formatter *f,
                        struct mr_format *format, struct mr_err *err)
{
    const char *classes[] = {o->key_class, o->value_class, f->key_class, f->value_class,
                             f->header_class};
    for (size_t i = 0; i < MR_COUNT(classes); i++)
        if (mr_kafka_check_class(classes[i], "StringDeserializer", err) != MR_OK)
            return err->code;
    const struct {
        bool wanted;
        const char *format;
    } columns[] = {{f->timestamp, "%m"},     {f->partition, "Partition:%p"},
                   {f->offset, "Offset:%o"}, {f->epoch, "Epoch:NOT_PRESENT"},
                   {f->headers, "%h"},       {f->key, "%k"},
                   {f->value, "%s"}};
    *format = (struct mr_format){.null_text = MR_STR(f->null_literal),
                                 .no_headers_text = MR_STR("NO_HEADERS"),
                                 .header_separator = MR_STR(f->header_separator)};
    for (size_t i = 0; i < MR_COUNT(columns); i++) {
        if (columns[i].wanted && format->count)
            mr_format_add_text(format, MR_STR(f->key_separator));
        if (columns[i].wanted && mr_format_parse(format, MR_STR(columns[i].format), err) != MR_OK)
            return err->code;
    }
    if (format->count)
        mr_format_add_text(format, MR_STR(f->line_separator));
    return mr_kafka_check_class(o->formatter, "DefaultMessageFormatter", err);
}

static int read_start(const struct options *o, struct mr_consume_job *job, struct mr_err *err)
{
    if (o->from_beginning + o->latest + (o->offset != NULL) > 1)
        return mr_usage_error(err, "choose one of --from-beginning, --latest and --offset");
    if (o->from_beginning || (o->offset && strcasecmp(o->offset, "earliest") == 0))
        job->start = MR_START_BEGINNING;
    else if (o->latest || (o->offset && strcasecmp(o->offset, "latest") == 0))
        job->start = MR_START_END;
    else if (o->offset && mr_parse_int(o->offset, 0, INT64_MAX, &job->start_at))
        job->start = MR_START_OFFSET;
    else if (o->offset)
        return mr_usage_error(err, "--offset must be earliest, latest, or a number from 0");
    return MR_OK;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *o = values;
    if (!o->console.topic == !o->include)
        return mr_usage_error(err, "give exactly one of --topic and --include");
    mr_words_add(&cli->defaults, "isolation.level=read_uncommitted", &cli->arena);
    mr_words_add(&cli->defaults, "allow.auto.create.topics=true", &cli->arena);
    mr_cli_set(cli, "isolation.level", o->isolation);
    struct formatter formatter = {0};
    struct mr_consume_job job = {
        .topics = {(const char *[]){o->console.topic}, 1},
        .pattern = o->include,
        .group = o->group,
        .partitions = &(int32_t){(int32_t)o->partition},
        .partition_count = o->partition >= 0,
        .until_offset = -1,
        .until_time_ms = -1,
        .max_records = o->max_records,
        .idle_limit_ms = o->timeout_ms,
    };
    if (o->include)
        job.topics = (struct mr_words){0};
    bool failed = mr_kafka_console_setup(cli, &o->console, properties, &formatter, err) ||
                  build_format(o, &formatter, &job.format, err) || read_start(o, &job, err);
    if (!failed) {
        int64_t printed = 0;
        failed = mr_consume(cli, &job, &printed, err);
        fprintf(stderr, "Processed a total of %" PRId64 " messages\n", printed);
    }
    mr_format_free(&job.format);
    return failed ? err->code : MR_OK;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_kafka_consumer_command = {
    .name = "kafka-console-consumer",
    .summary = "Print a topic's records, with Kafka's spelling",
    .details = "The formatter's properties are print.timestamp, print.partition, print.offset,\n"
               "print.headers, print.key, print.value, key.separator, line.separator,\n"
               "headers.separator and null.literal.\n\n"
               "Example:\n"
               "  kafka-console-consumer --topic t --from-beginning --property print.key=true\n",
    .flags = MR_FLAGS(
        {MR_TEXT(console.topic, "--topic", NULL, "NAME", "The topic to read")},
        {MR_TEXT(include, "--include", "--whitelist", "REGEX", "Or all that match")},
        {MR_SWITCH(from_beginning, "--from-beginning", NULL, "Start at the oldest record")},
        {MR_SWITCH(latest, "--latest", NULL, "Print only new records (the default)")},
        {MR_NUMBER(partition, "--partition", NULL, 0, INT32_MAX, "Read only this partition")},
        {MR_TEXT(offset, "--offset", NULL, "OFFSET", "A number, earliest or latest")},
        {MR_NUMBER(max_records, "--max-messages", NULL, -1, INT64_MAX, "Stop after N records")},
        {MR_NUMBER(timeout_ms, "--timeout-ms", NULL, -1, INT64_MAX,
                   "Stop when none comes for this long")},
        {MR_TEXTS(console.properties, "--formatter-property", "--property", "KEY=VALUE",
                  "See below")},
        {MR_TEXT(console.properties_file, "--formatter-config", NULL, "FILE", "A file of those")},
        {MR_TEXTS(console.client_settings, "--consumer-property", NULL, "KEY=VALUE",
                  "The same as --command-property")},
        {MR_TEXT(console.client_file, "--consumer.config", NULL, "FILE",
                 "The same as --command-config")},
        {MR_TEXT(isolation, "--isolation-level", NULL, "LEVEL",
                 "read_uncommitted (default) or read_committed")},
        {MR_TEXT(formatter, "--formatter", NULL, "CLASS", "Only DefaultMessageFormatter")},
        {MR_TEXT(key_class, "--key-deserializer", NULL, "CLASS", "Only StringDeserializer")},
        {MR_TEXT(value_class, "--value-deserializer", NULL, "CLASS", "Likewise")},
        {MR_TEXT(group, "--group", NULL, "ID", "Join this group, and commit")}),
    .options_size = sizeof(struct options),
    .run = run,
};
