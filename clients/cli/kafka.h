/* What the commands that take Kafka's spelling have in common. Each turns its arguments into the
 * call that the millrace command makes, and prints the result as Kafka 4.4's tool would. */
#pragma once

#include "clients/cli/cli.h"

/* As mr_cli_match_topics; but as in Kafka, a comma also means "or". NULL matches all. */
MR_MUST_USE int mr_kafka_match_topics(struct mr_cli *cli, const char *pattern,
                                      const struct mr_topic_list *list, bool **matches,
                                      struct mr_err *err);

/* What both console tools take: settings for the client, and for the reader or formatter. */
struct mr_console_options {
    const char *topic;
    struct mr_words client_settings, properties;
    const char *client_file, *properties_file;
};

/* Passes the client's settings to cli, and fills config from the properties through the table. */
MR_MUST_USE int mr_kafka_console_setup(struct mr_cli *cli, const struct mr_console_options *options,
                                       const struct mr_option *table, void *config,
                                       struct mr_err *err);

/* A row of such a table, for a field of the struct that the file has named MR_PROPERTIES_FILL. */
#define MR_PROPERTY(kind, member, key, value)                        \
    {                                                                \
        .name = (key), .type = MR_OPTION_##kind, .initial = (value), \
        .field = offsetof(MR_PROPERTIES_FILL, member)                \
    }

/* Fails for a Java class that is not, in any package, one of the built-in ones: "A|B". */
MR_MUST_USE int mr_kafka_check_class(const char *name, const char *built_in, struct mr_err *err);
