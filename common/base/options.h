/* A setting is one row of a table, which the parser, --help and the docs all read. */
#pragma once

#include <stdio.h>

#include "common/base/arena.h"
#include "common/base/err.h"

enum mr_option_type {
    MR_OPTION_BOOL,   /* bool */
    MR_OPTION_INT,    /* int64_t, from min to max */
    MR_OPTION_TEXT,   /* const char * */
    MR_OPTION_SECRET, /* const char *, which mr_option_get does not show */
    MR_OPTION_CHOICE, /* int: the index in choices, in any letter case */
    MR_OPTION_LIST,   /* int: a bit for each of the comma-separated choices */
    MR_OPTION_RATIO,  /* double, from 0 to 1 */
};

/* A table ends with a zeroed row. */
struct mr_option {
    const char *name;
    const char *alias; /* Another name that sets it, or NULL. */
    enum mr_option_type type;
    const char *initial; /* NULL leaves the field zero. */
    int64_t min, max;
    const char *choices; /* "a|b|c" */
    size_t field;        /* Its offset in the struct that the table fills. */
    const char *doc;
};

/* Text values point at the table's own strings. */
void mr_options_init(const struct mr_option *table, void *config);
const struct mr_option *mr_options_find(const struct mr_option *table, const char *name);
/* A table of the rows that have an alias, with that as their only name. */
const struct mr_option *mr_options_by_alias(const struct mr_option *table, struct mr_arena *arena);
/* A text value is borrowed, so it must outlive config. Fails with MR_ERR_INVALID_CONFIG. */
MR_MUST_USE int mr_option_set(const struct mr_option *option, void *config, const char *value,
                              struct mr_err *err);
/* Finds and sets. An unknown name fails with the nearest one. */
MR_MUST_USE int mr_options_set(const struct mr_option *table, void *config, const char *name,
                               const char *value, struct mr_err *err);
/* The nearest name in the NULL-terminated tables. */
const char *mr_options_nearest(const struct mr_option *const *tables, const char *name);
int mr_options_refuse(const char *name, const char *nearest, struct mr_err *err); /* As unknown. */
/* Fails for a name that is in none of the tables, and suggests the nearest. */
int mr_options_unknown(const struct mr_option *const *tables, const char *name, struct mr_err *err);
/* The value as mr_option_set would take it; NULL for text that is not set. */
const char *mr_option_get(const struct mr_option *option, const void *config,
                          struct mr_arena *arena);

void mr_options_print_help(const struct mr_option *table, FILE *out);
void mr_options_print_markdown(const struct mr_option *table, FILE *out);

/* Operands, or the values of a flag that may be repeated. */
struct mr_words {
    const char **items;
    size_t count;
};

void mr_words_add(struct mr_words *words, const char *word, struct mr_arena *arena);

/* How many single-character edits turn one word into the other. For "did you mean". */
size_t mr_edit_distance(const char *a, const char *b);
/* Parses a whole decimal integer from min to max. */
bool mr_parse_int(const char *text, int64_t min, int64_t max, int64_t *out);
