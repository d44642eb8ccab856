/* The parts of kafka-consumer-groups. */
#pragma once

#include "clients/cli/groups.h"

#define MR_JAVA_ERRORS "org.apache.kafka.common.errors."

struct mr_kafka_groups_options {
    bool list, describe, delete, reset, delete_offsets;
    struct mr_words groups, topics;
    bool all_groups, all_topics;
    bool offsets, members, verbose;
    const char *state, *type; /* "" if given without a value. */
    const char *to_offset, *to_datetime, *by_duration, *shift_by, *from_file;
    bool to_earliest, to_latest, to_current, dry_run, execute, export;
    int64_t timeout_ms;
};

typedef int mr_kafka_groups_fn(struct mr_cli *cli, const struct mr_kafka_groups_options *options,
                               struct mr_err *err);
mr_kafka_groups_fn mr_kafka_groups_list, mr_kafka_groups_describe, mr_kafka_groups_reset;

/* A table in Kafka's style: a space between columns, each as wide as `least` or, if it grows, as
 * its longest cell. A column with no title is left out. */
struct mr_kafka_column {
    const char *title;
    int least;
    bool grows;
};

struct mr_kafka_table {
    struct mr_kafka_column *columns;
    size_t column_count;
    struct mr_words cells; /* Row by row, for every column. */
    struct mr_arena *arena;
};

#define MR_KAFKA_TABLE(columns, arena)             \
    {                                              \
        (columns), MR_COUNT(columns), {0}, (arena) \
    }
#define MR_KAFKA_ROW(table, ...) mr_kafka_row((table), (const char *const[]){__VA_ARGS__})
void mr_kafka_row(struct mr_kafka_table *table, const char *const *cells);
const char *mr_kafka_number(struct mr_arena *arena, int64_t number); /* "-" if it is negative. */
void mr_kafka_print(struct mr_kafka_table *table, const char *line_end);
