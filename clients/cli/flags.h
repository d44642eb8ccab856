/* A command-line flag is one row of a table, which the parser and --help both read. */
#pragma once

#include "common/base/options.h"

/* A table ends with a zeroed row. */
struct mr_flag {
    struct mr_option option; /* Named with its dashes. The alias is often a letter: "-p". */
    const char *argument;    /* What --help calls the value; NULL for a switch. */
    const char *implied;     /* If set, the value may be left out and is then this. */
    bool repeats;            /* The field is a struct mr_words. */
};

/* These take a field of the struct that the file has named MR_FLAGS_FILL. */
#define MR_FLAG(kind, member, long_name, short_name, help, ...) \
    .option = {.name = (long_name),                             \
               .alias = (short_name),                           \
               .type = (kind),                                  \
               .field = offsetof(MR_FLAGS_FILL, member),        \
               .doc = (help),                                   \
               __VA_ARGS__}
#define MR_SWITCH(member, name, alias, help) MR_FLAG(MR_OPTION_BOOL, member, name, alias, help)
#define MR_TEXT(member, name, alias, value, help) \
    MR_FLAG(MR_OPTION_TEXT, member, name, alias, help), .argument = (value)
#define MR_TEXTS(member, name, alias, value, help) \
    MR_TEXT(member, name, alias, value, help), .repeats = true
/* The field is -1 unless the flag is given. */
#define MR_NUMBER(member, name, alias, least, most, help)                             \
    MR_FLAG(MR_OPTION_INT, member, name, alias, help, .min = (least), .max = (most)), \
        .argument = "N"

#define MR_FLAGS(...) ((const struct mr_flag[]){__VA_ARGS__, {.option = {0}}})

/* A table, and the struct that it fills. An array of these ends with a zeroed one. */
struct mr_flag_set {
    const struct mr_flag *flags;
    void *values;
};

/* Takes "--name value", "--name=value", "-n value", "-nvalue" and "-ab", among the operands and
 * up to "--". The words end with NULL and are borrowed. Fails with MR_ERR_INVALID_ARGUMENT. */
MR_MUST_USE int mr_flags_parse(const struct mr_flag_set *sets, char *const *words,
                               struct mr_arena *arena, struct mr_words *operands,
                               struct mr_err *err);
void mr_flags_print(const struct mr_flag *flags, FILE *out);

/* Splits "key=value" at the first "=". */
MR_MUST_USE int mr_split_setting(const char *text, struct mr_arena *arena, const char **key,
                                 const char **value, struct mr_err *err);
/* Turns \n, \r, \t, \0, \\ and \xHH into bytes. A NULL text leaves *out alone. */
MR_MUST_USE int mr_unescape(const char *text, struct mr_arena *arena, struct mr_bytes *out,
                            struct mr_err *err);

/* Finds what a mistyped word was meant to be. Set typed, then offer each known word. */
struct mr_guess {
    const char *typed, *best;
    size_t distance;
};

void mr_guess_offer(struct mr_guess *guess, const char *word);
/* "; did you mean WORD?" if one was close, or else the advice after a semicolon. */
const char *mr_guess_hint(const struct mr_guess *guess, const char *advice, struct mr_arena *arena);

#define mr_usage_error(err, ...) mr_err_set((err), MR_ERR_INVALID_ARGUMENT, __VA_ARGS__)
