/* A file of offsets, as Kafka's tool exports it: rows of "[group,]topic,partition,offset". */
#pragma once

#include <stdio.h>

#include "common/base/arena.h"
#include "common/base/err.h"

struct mr_plan_row {
    const char *topic;
    int32_t partition;
    int64_t offset;
    const char *group; /* Or NULL. */
    size_t line;
};

/* Takes it as a spreadsheet saves it: with a byte-order mark, any line ends, quotes, semicolons or
 * tabs, empty rows and a row of headings. The rows are in the arena, sorted by group, topic and
 * partition. Fails with the line's number. */
MR_MUST_USE int mr_plan_parse(struct mr_bytes text, struct mr_arena *arena,
                              struct mr_plan_row **rows, size_t *count, struct mr_err *err);
void mr_plan_print(const struct mr_plan_row *row, FILE *out);
