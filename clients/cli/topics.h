/* What `millrace topics` shares with kafka-topics. */
#pragma once

#include "clients/cli/cli.h"

struct mr_topic_options {
    int64_t partitions, replication_factor; /* -1 if not given. */
    struct mr_words settings;
    const char *assignment;
    bool if_exists, if_not_exists, names_only;
};

/* The flags for a new topic, for a table whose struct has these options at the given path. */
#define MR_NEW_TOPIC_FLAGS(path)                                                                 \
    {MR_NUMBER(path partitions, "--partitions", "-p", 1, INT32_MAX, "How many partitions")},     \
        {MR_NUMBER(path replication_factor, "--replication-factor", "-r", 1, INT16_MAX,          \
                   "How many copies of each partition; the cluster chooses, up to 3")},          \
        {MR_TEXTS(path settings, "--config", "-c", "KEY=VALUE", "A topic setting; repeatable")}, \
        {MR_TEXT(path assignment, "--replica-assignment", NULL, "1:2,2:3",                       \
                 "The brokers of each partition")},                                              \
    {                                                                                            \
        MR_SWITCH(path if_not_exists, "--if-not-exists", NULL, "Succeed if it already exists")   \
    }

/* Each sets *changed, unless --if-exists or --if-not-exists let it do nothing. */
typedef int mr_topic_change_fn(struct mr_cli *cli, const char *name,
                               const struct mr_topic_options *options, bool *changed,
                               struct mr_err *err);
mr_topic_change_fn mr_topic_create, mr_topic_alter, mr_topic_delete;

size_t mr_topic_replication_factor(const struct mr_topic_info *topic);
