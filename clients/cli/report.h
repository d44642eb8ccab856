/* What commands print: tables for people, JSON for scripts, and complaints. Control characters are
 * escaped, so that text from a user or a broker cannot forge a line or drive the terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/base/arena.h"

/* One line on standard error, after the program's name. From any thread. */
MR_PRINTF(1, 2) void mr_complain(const char *format, ...);

/* Makes room for a later failure, when a command goes on after one: rc is that of the earlier. */
void mr_complain_if(int rc, const struct mr_err *err);
const char *mr_printable(const char *text, struct mr_arena *arena);

/* Null for NULL. If the text is not UTF-8, which JSON needs, its bytes from 128 up are escaped. */
json_t *mr_json_text(const char *text);
/* Null for a number that is negative, because it is not known. */
json_t *mr_json_known(int64_t number);
json_t *mr_json_seconds(int64_t ms);
/* Unknown if the time is, and 0 if it is ahead of our clock. */
static inline int64_t mr_age_ms(int64_t then_ms, int64_t now_ms)
{
    return then_ms < 0 ? -1 : MR_MAX(now_ms - then_ms, 0);
}

/* Prints an array of objects in columns, which are the named members, in a list that ends with
 * NULL. So a table and its --json form cannot disagree. */
void mr_print_table(const json_t *rows, const char *const *columns);
#define MR_COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* As a table or as JSON. Takes the reference. */
void mr_print_rows(json_t *rows, bool as_json, const char *const *columns);
/* Prints the named members of an object, one on each line. */
void mr_print_fields(const json_t *object, const char *const *names);
void mr_print_json(json_t *value); /* On one line. Takes the reference. */
