#include "clients/cli/produce.h"

struct options {
    const char *key_separator, *key, *delimiter, *null_text, *compression, *acks;
    struct mr_words headers;
    int64_t partition;
    bool binary, keep_partition;
};

static int read_syntax(struct mr_cli *cli, const struct options *options,
                       struct mr_produce_job *job, struct mr_err *err)
{
    struct mr_bytes delimiter = MR_STR("\n"), *separator = &job->syntax.key_separator;
    if (mr_unescape(options->delimiter, &cli->arena, &delimiter, err) != MR_OK ||
        mr_unescape(options->key_separator, &cli->arena, separator, err) != MR_OK ||
        mr_unescape(options->null_text, &cli->arena, &job->syntax.null_text, err) != MR_OK)
        return err->code;
    if (delimiter.len != 1)
        return mr_usage_error(err, "--delimiter must be one byte, such as '\\0'");
    if (separator->data && !separator->len)
        return mr_usage_error(err, "--key-separator cannot be empty; try ':' or '\\t'");
    job->delimiter = *delimiter.data;

    bool has_syntax = options->key_separator || options->null_text;
    if (cli->json + options->binary + (has_syntax || options->delimiter) > 1)
        return mr_usage_error(err, "choose one form of input: --json, --binary, or text with "
                                   "--key-separator, --null and --delimiter");
    job->form = cli->json         ? MR_FORM_JSON
                : options->binary ? MR_FORM_BINARY
                : has_syntax      ? MR_FORM_TEXT
                                  : MR_FORM_EXACT;
    return MR_OK;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    struct mr_header *headers = MR_ARENA_NEW(&cli->arena, struct mr_header, options->headers.count);
    struct mr_produce_job job = {
        .topic = cli->operands.items[0],
        .key = options->key ? MR_STR(options->key) : (struct mr_bytes){0},
        .headers = headers,
        .header_count = options->headers.count,
        .partition = (int32_t)options->partition,
        .keep_partition = options->keep_partition,
    };
    struct mr_setting *pairs;
    if (read_syntax(cli, options, &job, err) != MR_OK ||
        mr_cli_parse_settings(cli, options->headers, &pairs, err) != MR_OK)
        return err->code;
    if (job.keep_partition && (job.partition >= 0 || !(cli->json || options->binary)))
        return mr_usage_error(err, "--keep-partition needs --json or --binary, and no --partition");
    for (size_t i = 0; i < job.header_count; i++)
        headers[i] = (struct mr_header){MR_STR(pairs[i].name), MR_STR(pairs[i].value)};
    mr_cli_set(cli, "compression.type", options->compression);
    mr_cli_set(cli, "acks", options->acks);
    return mr_produce(cli, &job, err);
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_produce_command = {
    .name = "produce",
    .operands = "TOPIC",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Send each line of standard input as a record",
    .details =
        "A bad line is reported and the rest go on. The exit code is 0 only if all were stored.\n"
        "--json and --binary read what `millrace consume` prints with the same option.\n\n"
        "Examples:\n"
        "  millrace produce logs --compression zstd < app.log\n"
        "  echo 'alice:signed in' | millrace produce logins --key-separator :\n"
        "  echo '{\"key\": \"alice\", \"value\": null}' | millrace produce users --json\n"
        "  millrace consume orders -e --binary | millrace produce orders-copy --binary\n",
    .flags = MR_FLAGS(
        {MR_TEXT(key_separator, "--key-separator", "-K", "TEXT", "Each line is key, TEXT, value")},
        {MR_TEXT(key, "--key", "-k", "KEY", "The key of records that have none")},
        {MR_TEXTS(headers, "--header", "-H", "KEY=VALUE", "Add it to every record; repeatable")},
        {MR_NUMBER(partition, "--partition", "-p", 0, INT32_MAX, "Default: by key, or spread")},
        {MR_TEXT(compression, "--compression", "-z", "CODEC", "none, gzip, snappy, lz4 or zstd")},
        {MR_TEXT(acks, "--acks", NULL, "all|1|0", "Default: all")},
        {MR_TEXT(delimiter, "--delimiter", "-D", "BYTE", "What ends a record (default '\\n')")},
        {MR_TEXT(null_text, "--null", NULL, "TEXT", "A key or value equal to TEXT is null")},
        {MR_SWITCH(binary, "--binary", NULL, "Read whole records in binary frames")},
        {MR_SWITCH(keep_partition, "--keep-partition", NULL,
                   "Use the partitions in JSON or binary input")}),
    .options_size = sizeof(struct options),
    .run = run,
};
