/* Takes a program's settings one at a time, from wherever they come, and remembers where. */
#pragma once

#include "common/program/program.h"

enum { MR_MAX_SETTINGS_GROUPS = 8 };

struct mr_setup {
    const struct mr_program *program;
    struct mr_arena *arena;
    const struct mr_option *tables[MR_MAX_SETTINGS_GROUPS + 1]; /* One for each group. */
    /* Files, the environment and flags are each a layer, and a later one wins. */
    int layer;
    struct mr_given *given;
    const char *ignored; /* Each name between spaces. */
};

void mr_setup_init(struct mr_setup *setup, const struct mr_program *program,
                   struct mr_arena *arena);
/* The origin is a file and line, a variable, or NULL. The caller adds it to an error. */
MR_MUST_USE int mr_setup_set(struct mr_setup *setup, const char *key, const char *value,
                             const char *origin, struct mr_err *err);
bool mr_setup_knows(const struct mr_setup *setup, const char *key); /* As one of the program's. */
bool mr_setup_was_given(const struct mr_setup *setup, const char *key);
/* The nearest of the program's names and Kafka's. */
const char *mr_setup_nearest(const struct mr_setup *setup, const char *key);
void mr_setup_ignore(struct mr_setup *setup, const char *name);
/* If the message starts with a setting's name, puts that setting's origin before it. */
void mr_setup_locate(const struct mr_setup *setup, struct mr_err *err);
