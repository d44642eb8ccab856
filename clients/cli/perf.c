#include "clients/cli/cli.h"
#include "clients/cli/payload.h"
#include "clients/cli/report.h"
#include "common/base/clock.h"

enum { DEFAULT_RECORDS = 1000000, DEFAULT_SIZE_BYTES = 100, IDLE_LIMIT_MS = 10000 };

struct options {
    int64_t records, size_bytes;
    int payload;
    const char *compression, *group;
};

struct tally {
    int64_t records, bytes, started_ns;
};

static void report(const struct mr_cli *cli, const char *verb, const struct tally *tally)
{
    double seconds = (double)(mr_clock_ns(CLOCK_MONOTONIC) - tally->started_ns) / 1e9;
    double rate = (double)tally->records / seconds, megabytes = (double)tally->bytes / 1e6;
    if (cli->json)
        mr_print_json(json_pack("{sI sI sf sf sf}", "records", (json_int_t)tally->records, "bytes",
                                (json_int_t)tally->bytes, "seconds", seconds, "records_per_second",
                                rate, "mb_per_second", megabytes / seconds));
    else
        printf("%s %" PRId64 " records (%.1f MB) in %.3f s: %.0f records/s, %.1f MB/s\n", verb,
               tally->records, megabytes, seconds, rate, megabytes / seconds);
}

static int run_produce(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    int64_t records = options->records < 0 ? DEFAULT_RECORDS : options->records;
    mr_cli_set(cli, "compression.type", options->compression);
    mr_producer *producer = mr_producer_open(mr_cli_client_options(cli), err);
    if (!producer)
        return err->code;
    struct mr_payloads payloads;
    mr_payloads_init(&payloads, (enum mr_payload_kind)options->payload,
                     options->size_bytes < 0 ? DEFAULT_SIZE_BYTES : (size_t)options->size_bytes,
                     records);

    struct tally tally = {.started_ns = mr_clock_ns(CLOCK_MONOTONIC)};
    struct mr_record record = {.topic = cli->operands.items[0]};
    int rc = MR_OK;
    for (int64_t i = 0; rc == MR_OK && i < records; i++) {
        record.value = mr_payloads_next(&payloads);
        tally.bytes += (int64_t)record.value.len;
        rc = mr_producer_send(producer, &record, err);
    }
    if (rc == MR_OK)
        rc = mr_producer_flush(producer, MR_FOREVER, err);
    tally.records = mr_producer_counts(producer).stored;
    if (rc == MR_OK)
        report(cli, "Stored", &tally);
    else
        mr_err_prefix(err, "%" PRId64 " of %" PRId64 " records were stored", tally.records,
                      records);
    mr_producer_close(producer, 0, &(struct mr_err){0});
    mr_payloads_free(&payloads);
    return rc;
}

static int run_consume(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    const char *topic = cli->operands.items[0];
    int64_t wanted = options->records < 0 ? INT64_MAX : options->records;
    mr_cli_set(cli, "auto.offset.reset", "earliest");
    mr_cli_set(cli, "enable.partition.eof", options->records < 0 ? "true" : "false");
    mr_cli_set(cli, "group.id", options->group);
    mr_consumer *consumer = mr_consumer_open(mr_cli_client_options(cli), err);
    if (!consumer)
        return err->code;

    /* This look-up connects. Fetching starts only with the subscription, which is timed. */
    int64_t start;
    int rc = mr_consumer_offset_at(consumer, topic, 0, MR_OFFSET_BEGINNING, &start, err);
    struct tally tally = {.started_ns = mr_clock_ns(CLOCK_MONOTONIC)};
    if (rc == MR_OK)
        rc = mr_consumer_subscribe(consumer, topic, err);
    while (rc == MR_OK && tally.records < wanted) {
        const struct mr_record *record = mr_consumer_next(consumer, IDLE_LIMIT_MS, err);
        if (record) {
            tally.records++;
            tally.bytes += (int64_t)(record->key.len + record->value.len);
        } else if (err->code == MR_ERR_RECORDS_MISSED) {
            mr_complain("%s", err->message);
        } else if (err->code != MR_OK) {
            rc = err->code;
        } else if (options->records < 0 && mr_consumer_at_end(consumer)) {
            break;
        } else {
            rc = mr_err_set(err, MR_ERR_TIMED_OUT,
                            "nothing came for %d s after %" PRId64
                            " records; produce more, or leave out --records",
                            IDLE_LIMIT_MS / 1000, tally.records);
        }
    }
    if (rc == MR_OK && options->group)
        rc = mr_consumer_commit(consumer, NULL, 0, err);
    if (rc == MR_OK)
        report(cli, "Read", &tally);
    mr_consumer_close(consumer);
    return rc == MR_OK ? rc : mr_cli_explain_topic(cli, topic, err);
}

#define MR_FLAGS_FILL struct options
#define ON_A_TOPIC                                             \
    .operands = "TOPIC", .min_operands = 1, .max_operands = 1, \
    .options_size = sizeof(struct options)

const struct mr_command mr_perf_produce_command = {
    .name = "perf produce",
    .summary = "Measure how fast records are stored",
    .details =
        "It sends one record a call, and times from connecting to the last acknowledgement.\n\n"
        "Example:\n"
        "  millrace perf produce bench --records 10000000 --payload json --compression lz4\n",
    .flags = MR_FLAGS(
        {MR_NUMBER(records, "--records", "-n", 1, INT64_MAX, "How many (default 1000000)")},
        {MR_NUMBER(size_bytes, "--size", "-s", 0, 100 * MR_MIB, "Bytes in a value (default 100)")},
        {MR_FLAG(MR_OPTION_CHOICE, payload, "--payload", NULL,
                 "Random bytes (default), or events of about that size", .choices = "random|json"),
         .argument = "random|json"},
        {MR_TEXT(compression, "--compression", "-z", "CODEC", "none, gzip, snappy, lz4 or zstd")}),
    .run = run_produce,
    ON_A_TOPIC,
};

const struct mr_command mr_perf_consume_command = {
    .name = "perf consume",
    .summary = "Measure how fast records are read",
    .details =
        "It reads from the beginning, and does not time connecting. With --group it reads from\n"
        "the group's offsets, and also times joining and the last commit.\n\n"
        "Example:\n  millrace perf consume bench --records 10000000 --json\n",
    .flags = MR_FLAGS(
        {MR_NUMBER(records, "--records", "-n", 1, INT64_MAX, "How many (default: all there are)")},
        {MR_TEXT(group, "--group", "-g", "NAME", "Read as a member of this group")}),
    .run = run_consume,
    ON_A_TOPIC,
};
