#include <resolv.h>

#include "clients/cli/kafka.h"
#include "clients/cli/topics.h"

struct options {
    bool list, create, describe, alter, delete;
    const char *name, *id;
    struct mr_topic_options topic;
    bool exclude_internal, with_overrides;
    bool under_replicated, unavailable, under_min_isr, at_min_isr;
};

/* In URL-safe base64, as Kafka shows it. */
static const char *id_text(const struct mr_topic_info *topic, struct mr_arena *arena)
{
    char text[25];
    b64_ntop(topic->id, sizeof topic->id, text, sizeof text);
    for (char *c = text; (c = strpbrk(c, "+/"));)
        *c = *c == '+' ? '-' : '_';
    return mr_arena_copy(arena, text, strcspn(text, "="));
}

static void print_ids(const char *label, struct mr_broker_ids brokers)
{
    fputs(label, stdout);
    for (size_t i = 0; i < brokers.count; i++)
        printf("%s%d", i ? "," : "", brokers.ids[i]);
}

static void print_partition(const char *topic, const struct mr_partition_info *p)
{
    printf("\tTopic: %s\tPartition: %d\tLeader: ", topic, p->partition);
    if (p->leader < 0)
        fputs("none", stdout);
    else
        printf("%d", p->leader);
    print_ids("\tReplicas: ", p->replicas);
    print_ids("\tIsr: ", p->in_sync);
    puts("\tElr: \tLastKnownElr: ");
}

static bool asks_for_trouble(const struct options *o)
{
    return o->under_replicated || o->unavailable || o->under_min_isr || o->at_min_isr;
}

static bool is_shown(const struct options *o, const struct mr_partition_info *p, size_t min_isr)
{
    return !asks_for_trouble(o) || (o->under_replicated && p->in_sync.count < p->replicas.count) ||
           (o->unavailable && p->leader < 0) ||
           (o->under_min_isr && (p->leader < 0 || p->in_sync.count < min_isr)) ||
           (o->at_min_isr && p->in_sync.count == min_isr);
}

static int describe(struct mr_cli *cli, const struct options *o, const struct mr_topic_info *topic,
                    struct mr_err *err)
{
    const struct mr_config_list *list =
        mr_admin_describe_configs(cli->admin, MR_SCOPE_TOPIC, topic->name, err);
    if (!list)
        return err->code;
    const char *overrides = "";
    int64_t min_isr = 1;
    for (const struct mr_config_info *c = list->configs; c < list->configs + list->count; c++) {
        if (c->origin != MR_ORIGIN_DEFAULT)
            overrides = mr_arena_printf(&cli->arena, "%s%s%s=%s", overrides, *overrides ? "," : "",
                                        c->name, c->value ? c->value : "null");
        if (c->value && strcmp(c->name, "min.insync.replicas") == 0)
            mr_parse_int(c->value, 1, INT32_MAX, &min_isr);
    }
    mr_result_free(list);

    if (!asks_for_trouble(o) && (*overrides || !o->with_overrides))
        printf("Topic: %s\tTopicId: %s\tPartitionCount: %zu\tReplicationFactor: %zu\tConfigs: %s\n",
               topic->name, id_text(topic, &cli->arena), topic->partition_count,
               mr_topic_replication_factor(topic), overrides);
    for (size_t i = 0; !o->with_overrides && i < topic->partition_count; i++)
        if (is_shown(o, &topic->partitions[i], (size_t)min_isr))
            print_partition(topic->name, &topic->partitions[i]);
    return MR_OK;
}

static int act_on_matches(struct mr_cli *cli, const struct options *o, struct mr_err *err)
{
    const struct mr_topic_list *list = mr_admin_list_topics(cli->admin, err);
    if (!list)
        return err->code;
    bool *matches = NULL, found = false, changed;
    int rc = mr_kafka_match_topics(cli, o->id ? NULL : o->name, list, &matches, err);
    for (size_t i = 0; rc == MR_OK && i < list->count; i++) {
        const struct mr_topic_info *topic = &list->topics[i];
        if (!matches[i] || (topic->internal && o->exclude_internal) ||
            (o->id && strcmp(o->id, id_text(topic, &cli->arena)) != 0))
            continue;
        found = true;
        if (o->list)
            puts(topic->name);
        else if (o->describe)
            rc = describe(cli, o, topic, err);
        else
            rc = (o->alter ? mr_topic_alter : mr_topic_delete)(cli, topic->name, &o->topic,
                                                               &changed, err);
    }
    mr_result_free(list);
    if (rc == MR_OK && !found && o->list)
        putchar('\n');
    else if (rc == MR_OK && !found && (o->name || o->id) && !o->topic.if_exists)
        rc = mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                        "%s '%.250s' does not exist as expected", o->id ? "TopicId" : "Topic",
                        o->id ? o->id : o->name);
    return rc;
}

static int create(struct mr_cli *cli, const struct options *o, struct mr_err *err)
{
    bool created = false;
    int rc = mr_topic_create(cli, o->name, &o->topic, &created, err);
    if (created)
        printf("Created topic %s.\n", o->name);
    if (rc == MR_ERR_TOPIC_ALREADY_EXISTS) /* Scripts look for these words. */
        mr_err_format(err, rc, "Topic '%s' already exists.", o->name);
    return rc;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *o = values;
    if (o->list + o->create + o->describe + o->alter + o->delete != 1)
        return mr_usage_error(err, "Command must include exactly one action: --list, --describe, "
                                   "--create, --alter or --delete");
    if (!o->name && !o->list && !o->describe)
        return mr_usage_error(err, "Missing required argument \"[topic]\"");
    if (o->id && !o->describe)
        return mr_usage_error(err, "--topic-id goes only with --describe; use --topic");
    if (o->alter && (o->topic.partitions < 0 || o->topic.settings.count || o->topic.assignment ||
                     o->topic.replication_factor > 0))
        return mr_usage_error(err, "--alter takes --partitions and nothing else; change settings "
                                   "with kafka-configs");
    int rc = o->create ? create(cli, o, err) : act_on_matches(cli, o, err);
    if (rc != MR_OK)
        printf("Error while executing topic command : %s\n", err->message);
    return rc;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_kafka_topics_command = {
    .name = "kafka-topics",
    .summary = "Create, delete, describe or change topics, with Kafka's spelling",
    .details =
        "Example:\n"
        "  kafka-topics --bootstrap-server localhost:9092 --create --topic t --partitions 3\n",
    .flags = MR_FLAGS(
        {MR_SWITCH(list, "--list", NULL, "List topics")},
        {MR_SWITCH(create, "--create", NULL, "Create a topic")},
        {MR_SWITCH(describe, "--describe", NULL, "Show partitions and settings")},
        {MR_SWITCH(alter, "--alter", NULL, "Add partitions")},
        {MR_SWITCH(delete, "--delete", NULL, "Delete topics")},
        {MR_TEXT(name, "--topic", NULL, "NAME", "A regular expression, except with --create")},
        {MR_TEXT(id, "--topic-id", NULL, "ID", "The topic to describe")},
        MR_NEW_TOPIC_FLAGS(topic.),
        {MR_SWITCH(topic.if_exists, "--if-exists", NULL, "Succeed if there is no such topic")},
        {MR_SWITCH(exclude_internal, "--exclude-internal", NULL, "Leave out internal topics")},
        {MR_SWITCH(with_overrides, "--topics-with-overrides", NULL, "Only those with settings")},
        {MR_SWITCH(under_replicated, "--under-replicated-partitions", NULL,
                   "Only partitions with a replica out of sync")},
        {MR_SWITCH(unavailable, "--unavailable-partitions", NULL, "Only those with no leader")},
        {MR_SWITCH(under_min_isr, "--under-min-isr-partitions", NULL,
                   "Only those below min.insync.replicas")},
        {MR_SWITCH(at_min_isr, "--at-min-isr-partitions", NULL, "Only those exactly at it")}),
    .options_size = sizeof(struct options),
    .uses_admin = true,
    .run = run,
};
