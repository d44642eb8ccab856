#include "tests/bench/load.h"

#include <signal.h>
#include <sys/prctl.h>

#include "common/base/options.h"
#include "common/base/say.h"

#define NUMBER(option, member, start, most, text)                                             \
    {                                                                                         \
        .name = (option), .type = MR_OPTION_INT, .initial = (start), .min = 1, .max = (most), \
        .field = offsetof(struct mr_load, member), .doc = (text)                              \
    }

static const struct mr_option options[] = {
    {.name = "topic",
     .type = MR_OPTION_TEXT,
     .initial = "bench",
     .field = offsetof(struct mr_load, topic),
     .doc = "The topic."},
    {.name = "create",
     .type = MR_OPTION_BOOL,
     .field = offsetof(struct mr_load, create),
     .doc = "Whether await asks the broker to create the topic."},
    {.name = "last_only",
     .type = MR_OPTION_BOOL,
     .field = offsetof(struct mr_load, last_only),
     .doc = "Whether await writes to the last partition alone."},
    {.name = "read_committed",
     .type = MR_OPTION_BOOL,
     .field = offsetof(struct mr_load, read_committed),
     .doc = "Whether fetch asks for the aborted transactions too."},
    NUMBER("port", port, "9092", UINT16_MAX, "The broker's port on 127.0.0.1."),
    NUMBER("partitions", partitions, "1", 1000000, "How many the topic has."),
    NUMBER("connections", connections, "1", 10000, "How many produce at once."),
    NUMBER("in_flight", in_flight, "1", 1000, "Requests that a connection keeps unanswered."),
    NUMBER("batches", batches, "1", 10000, "Batches in a request, each for another partition."),
    NUMBER("records", records, "1", 100000, "Records in a batch."),
    NUMBER("size", size, "100", 100 * MR_MIB, "Random bytes in a record's value."),
    NUMBER("duration_ms", duration_ms, "1000", 3600000, "When produce and latency stop sending."),
    NUMBER("max_records", max_records, "1000000000000", INT64_MAX, "Stops produce sooner."),
    NUMBER("rate", rate, "1000", 1000000, "Records that latency sends each second."),
    {0},
};

static const struct {
    const char *name;
    void (*run)(const struct mr_load *load);
    const char *doc;
} commands[] = {
    {"await", mr_load_await, "Tries until every partition has acknowledged a write."},
    {"produce", mr_load_produce, "Writes as fast as the broker acknowledges."},
    {"flood", mr_load_flood, "Writes max_records batches, each as a producer of its own."},
    {"end", mr_load_end, "Adds the partitions' end offsets up."},
    {"fetch", mr_load_fetch, "Reads the topic from its start to its end."},
    {"latency", mr_load_latency, "Times records from when each is due until it is fetched."},
};

static int usage(void)
{
    fprintf(stderr, "Usage: load COMMAND [KEY=VALUE]...\n\n");
    for (size_t i = 0; i < MR_COUNT(commands); i++)
        fprintf(stderr, "  %-9s%s\n", commands[i].name, commands[i].doc);
    fprintf(stderr, "\n");
    mr_options_print_help(options, stderr);
    return 2;
}

int main(int argc, char **argv)
{
    struct mr_load load = {0};
    struct mr_err err;
    mr_options_init(options, &load);
    for (int i = 2; i < argc; i++) {
        char *value = argv[i], *name = strsep(&value, "=");
        if (!value)
            return usage();
        if (mr_options_set(options, &load, name, value, &err))
            mr_fatal("%s", err.message);
    }
    if (load.batches > load.partitions)
        mr_fatal("batches must not exceed partitions: a request holds one batch for a partition");

    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_TIMERSLACK, 1); /* The default would add up to 50 us to every latency. */
    for (size_t i = 0; argc > 1 && i < MR_COUNT(commands); i++) {
        if (!strcmp(argv[1], commands[i].name)) {
            commands[i].run(&load);
            return 0;
        }
    }
    return usage();
}
