/* A command, and what all commands share: the connection flags, the operands and an arena. */
#pragma once

#include <millrace.h>

#include "clients/cli/flags.h"

struct mr_cli {
    struct mr_arena arena;
    struct mr_words operands;
    bool json, help, version;
    /* The client's settings, from weakest to strongest. */
    struct mr_words defaults; /* "key=value", from the command. */
    const char *settings_file;
    struct mr_words settings; /* "key=value" */
    const char *brokers;

    mr_admin *admin; /* Opened for a command that asks for it, or by mr_cli_open_admin. */
    int signal;      /* If set, the process dies of it once the command has returned. */
    int status;      /* The exit status, if the command returns MR_OK. */
};

struct mr_command {
    const char *name;     /* "produce", "topics list" or "kafka-topics". */
    const char *operands; /* For the usage line. */
    size_t min_operands, max_operands;
    const char *summary;
    const char *details; /* The rest of --help: notes and examples. */
    const struct mr_flag *flags;
    size_t options_size; /* Of the struct that the flags fill. */
    bool uses_admin;
    /* An error of MR_ERR_INVALID_ARGUMENT means that the command line is wrong. */
    int (*run)(struct mr_cli *cli, void *options, struct mr_err *err);
};

extern const struct mr_command mr_topics_list_command, mr_topics_create_command,
    mr_topics_describe_command, mr_topics_alter_command, mr_topics_delete_command,
    mr_topics_elect_command, mr_produce_command, mr_consume_command, mr_configs_describe_command,
    mr_configs_get_command, mr_configs_set_command, mr_configs_unset_command, mr_cluster_command,
    mr_perf_produce_command, mr_perf_consume_command, mr_kafka_topics_command,
    mr_kafka_configs_command, mr_kafka_producer_command, mr_kafka_consumer_command;
extern const struct mr_command mr_groups_list_command, mr_groups_describe_command,
    mr_groups_reset_command, mr_groups_delete_command, mr_records_delete_command,
    mr_transactions_command, mr_transactions_list_command, mr_transactions_describe_command,
    mr_transactions_producers_command, mr_transactions_abort_command, mr_kafka_groups_command;
extern const struct mr_command mr_cluster_check_command, mr_cluster_health_command;

/* Adds a client setting that overrides the earlier ones. A NULL value adds nothing. */
void mr_cli_set(struct mr_cli *cli, const char *key, const char *value);
/* The value that the user gave, in a file or a flag, or NULL. */
const char *mr_cli_setting(struct mr_cli *cli, const char *key);
/* All the settings, as mr_producer_open and its like take them. */
const char *mr_cli_client_options(struct mr_cli *cli);
MR_MUST_USE int mr_cli_open_admin(struct mr_cli *cli, struct mr_err *err);
/* If err says that the topic does not exist, rewords it with the nearest one that does. */
int mr_cli_explain_topic(struct mr_cli *cli, const char *topic, struct mr_err *err);
/* Tells, for each topic of the list, whether the pattern matches its whole name. */
MR_MUST_USE int mr_cli_match_topics(struct mr_cli *cli, const char *pattern,
                                    const struct mr_topic_list *list, bool **matches,
                                    struct mr_err *err);
/* Makes an array in the arena from "key=value" words. */
MR_MUST_USE int mr_cli_parse_settings(struct mr_cli *cli, struct mr_words words,
                                      struct mr_setting **settings, struct mr_err *err);
void mr_cli_free(struct mr_cli *cli);
