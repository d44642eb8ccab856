#include <unistd.h>

#include "clients/cli/kafka.h"
#include "clients/cli/produce.h"

struct options {
    struct mr_console_options console;
    const char *reader, *codec, *acks, *batch_bytes, *linger_ms, *block_ms, *memory_bytes;
    const char *request_timeout_ms, *backoff_ms, *metadata_age_ms, *retries;
    bool sync;
};

struct reader {
    bool parse_key, parse_headers, ignore_error;
    const char *key_separator, *headers_delimiter, *header_separator, *header_key_separator;
    const char *null_marker;
};

#define MR_PROPERTIES_FILL struct reader
static const struct mr_option properties[] = {
    MR_PROPERTY(BOOL, parse_key, "parse.key", "false"),
    MR_PROPERTY(BOOL, parse_headers, "parse.headers", "false"),
    MR_PROPERTY(BOOL, ignore_error, "ignore.error", "false"),
    MR_PROPERTY(TEXT, key_separator, "key.separator", "\t"),
    MR_PROPERTY(TEXT, headers_delimiter, "headers.delimiter", "\t"),
    MR_PROPERTY(TEXT, header_separator, "headers.separator", ","),
    MR_PROPERTY(TEXT, header_key_separator, "headers.key.separator", ":"),
    MR_PROPERTY(TEXT, null_marker, "null.marker", NULL),
    {0},
};

static struct mr_bytes text_if(bool wanted, const char *text)
{
    return wanted && text ? MR_STR(text) : (struct mr_bytes){0};
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *o = values;
    if (!o->console.topic)
        return mr_usage_error(err, "Missing required argument \"[topic]\"");
    struct reader r = {0};
    if (mr_kafka_check_class(o->reader, "LineMessageReader", err) != MR_OK ||
        mr_kafka_console_setup(cli, &o->console, properties, &r, err) != MR_OK)
        return err->code;
    if (!*r.key_separator || !*r.headers_delimiter || !*r.header_separator ||
        !*r.header_key_separator)
        return mr_usage_error(err, "a separator cannot be empty; give one, as in key.separator=:");
    mr_cli_set(cli, "compression.type", o->codec);
    mr_cli_set(cli, "acks", o->acks);
    mr_cli_set(cli, "batch.size", o->batch_bytes);
    mr_cli_set(cli, "linger.ms", o->linger_ms);
    mr_cli_set(cli, "max.block.ms", o->block_ms);
    mr_cli_set(cli, "buffer.memory", o->memory_bytes);
    mr_cli_set(cli, "request.timeout.ms", o->request_timeout_ms);
    mr_cli_set(cli, "retry.backoff.ms", o->backoff_ms);
    mr_cli_set(cli, "metadata.max.age.ms", o->metadata_age_ms);
    mr_cli_set(cli, "retries", o->retries);

    struct mr_produce_job job = {
        .topic = o->console.topic,
        .form = MR_FORM_JAVA,
        .delimiter = '\n',
        .syntax = {.key_separator = text_if(r.parse_key, r.key_separator),
                   .headers_delimiter = text_if(r.parse_headers, r.headers_delimiter),
                   .header_separator = MR_STR(r.header_separator),
                   .header_key_separator = MR_STR(r.header_key_separator),
                   .null_text = text_if(true, r.null_marker),
                   .lenient = r.ignore_error},
        .partition = -1,
        .one_at_a_time = o->sync,
        .prompt = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? ">" : NULL,
    };
    return mr_produce(cli, &job, err);
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_kafka_producer_command = {
    .name = "kafka-console-producer",
    .summary = "Send each line of standard input as a record, with Kafka's spelling",
    .details = "The reader's properties are parse.key, key.separator, parse.headers,\n"
               "headers.delimiter, headers.separator, headers.key.separator, null.marker and\n"
               "ignore.error.\n\n"
               "Example:\n"
               "  kafka-console-producer --topic t --property parse.key=true --property "
               "key.separator=:\n",
    .flags = MR_FLAGS(
        {MR_TEXT(console.topic, "--topic", NULL, "NAME", "Required")},
        {MR_TEXTS(console.properties, "--reader-property", "--property", "KEY=VALUE", "See below")},
        {MR_TEXT(console.properties_file, "--reader-config", NULL, "FILE", "A file of those")},
        {MR_TEXTS(console.client_settings, "--producer-property", NULL, "KEY=VALUE",
                  "The same as --command-property")},
        {MR_TEXT(console.client_file, "--producer.config", NULL, "FILE",
                 "The same as --command-config")},
        {MR_TEXT(reader, "--line-reader", NULL, "CLASS", "Only LineMessageReader")},
        {MR_SWITCH(sync, "--sync", NULL, "Wait for each record to be stored")},
        {MR_TEXT(codec, "--compression-codec", NULL, "[CODEC]", "compression.type; alone, gzip"),
         .implied = "gzip"},
        {MR_TEXT(acks, "--request-required-acks", NULL, "N", "acks")},
        {MR_TEXT(batch_bytes, "--batch-size", "--max-partition-memory-bytes", "N", "batch.size")},
        {MR_TEXT(linger_ms, "--timeout", NULL, "N", "linger.ms")},
        {MR_TEXT(block_ms, "--max-block-ms", NULL, "N", "max.block.ms")},
        {MR_TEXT(memory_bytes, "--max-memory-bytes", NULL, "N", "buffer.memory")},
        {MR_TEXT(request_timeout_ms, "--request-timeout-ms", NULL, "N", "request.timeout.ms")},
        {MR_TEXT(backoff_ms, "--retry-backoff-ms", NULL, "N", "retry.backoff.ms")},
        {MR_TEXT(metadata_age_ms, "--metadata-expiry-ms", NULL, "N", "metadata.max.age.ms")},
        {MR_TEXT(retries, "--message-send-max-retries", NULL, "N", "retries")}),
    .options_size = sizeof(struct options),
    .run = run,
};
