/* What the broker and the controller do alike as processes: flags, settings files and signals. */
#pragma once

#include "common/base/options.h"
#include "common/net/loop.h"

/* A short way to give one setting: --data-dir DIR for log.dirs. */
struct mr_flag {
    const char *name;
    const char *value_name; /* NULL for a switch, which sets "true". */
    const char *setting;
    const char *doc;
    struct mr_words *values; /* In place of a setting: collects the words up to the next flag. */
};

struct mr_settings_group {
    const char *title; /* In --help. */
    const struct mr_option *options;
    void *config;
    bool by_alias; /* Its options go by their aliases here, as topic defaults do. */
};

struct mr_program {
    const char *name, *usage;
    const struct mr_flag *flags;            /* Ends with a zeroed row. */
    const struct mr_settings_group *groups; /* The same. */
};

/* Fills each group's config from its defaults, then --config, then --set and the flags. Keys of
 * Kafka's that mean nothing here are logged once as ignored. Exits for --help and --version, and
 * with status 2 on a bad flag, a misspelt key or a security setting that cannot be honoured. Text
 * values live in the arena. */
void mr_program_configure(const struct mr_program *program, int argc, char **argv,
                          struct mr_arena *arena);

/* Runs the loop until mr_loop_stop, SIGTERM or SIGINT. Ignores SIGPIPE. Returns whether a signal
 * came. */
bool mr_program_run(struct mr_loop *loop);
