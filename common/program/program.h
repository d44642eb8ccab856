/* What the broker and the controller do alike as processes: flags, settings files and signals. */
#pragma once

#include "common/base/options.h"
#include "common/net/address.h"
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
    /* Checks the settings against each other, and gives an address that the program will listen on.
     * An error that starts with a setting's name gains the place where that was set. */
    int (*check)(void *config, struct mr_address *listen, struct mr_err *err);
    /* For --from-env: the variables describe a broker, and the defaults are keys and values in
     * turn, up to a NULL. */
    bool is_broker;
    const char *const *environment_defaults;
};

/* Fills each group's config from its defaults, then --config, then the environment if asked, then
 * --set and the flags, and has the first group's checked. Keys of Kafka's that mean nothing here
 * are logged once as ignored. Exits for --help, --version and --check-config, and with status 2 on
 * a bad flag or setting. Text values live in the arena. */
void mr_program_configure(const struct mr_program *program, char **argv, struct mr_arena *arena);

/* Runs the loop until mr_loop_stop, SIGTERM or SIGINT. Ignores SIGPIPE. Returns whether a signal
 * came. */
bool mr_program_run(struct mr_loop *loop);
