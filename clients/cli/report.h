/* What commands print: tables for people, JSON for scripts, and complaints. Control characters are
 * escaped, so that text from a user or a broker cannot forge a line or drive the terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/base/base.h"

/* One line on standard error, after the program's name. From any thread. */
MR_PRINTF(1, 2) void mr_complain(const char *format, ...);

/* Prints an array of objects in columns, which are the named members, in a list that ends with
 * NULL. So a table and its --json form cannot disagree. */
void mr_print_table(const json_t *rows, const char *const *columns);
#define MR_COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Prints the named members of an object, one on each line. */
void mr_print_fields(const json_t *object, const char *const *names);
void mr_print_json(json_t *value); /* On one line. Takes the reference. */
