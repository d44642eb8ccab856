/* Reads a .properties file as Java does: comments, any line ending, continued lines, escapes, and
 * "=", ":" or space after the key. The file is UTF-8, and a byte-order mark is skipped. */
#pragma once

#include "common/base/arena.h"
#include "common/base/err.h"

typedef int mr_property_fn(void *context, const char *key, const char *value, struct mr_err *err);

/* Keys and values live in the arena. An error from each gains the file's name and line. */
MR_MUST_USE int mr_properties_read(const char *path, struct mr_arena *arena, mr_property_fn *each,
                                   void *context, struct mr_err *err);
/* The same, with *line_number set before each call. */
MR_MUST_USE int mr_properties_read_lines(const char *path, struct mr_arena *arena, int *line_number,
                                         mr_property_fn *each, void *context, struct mr_err *err);
