#include "clients/cli/kafka.h"

struct options {
    bool describe, alter, all, entity_default, broker_defaults;
    const char *type, *name, *topic, *broker, *add, *delete;
};

struct entity {
    enum mr_config_scope scope;
    const char *name;
};

static const char *kind_of(struct entity entity)
{
    return entity.scope == MR_SCOPE_TOPIC ? "topic" : "broker";
}

static void print_config(const struct mr_config_info *c)
{
    static const char *const origins[] = {"UNKNOWN",
                                          "DYNAMIC_TOPIC_CONFIG",
                                          "DYNAMIC_BROKER_CONFIG",
                                          "DYNAMIC_DEFAULT_BROKER_CONFIG",
                                          "STATIC_BROKER_CONFIG",
                                          "DEFAULT_CONFIG"};
    printf("  %s=%s sensitive=%s synonyms={", c->name, c->value ? c->value : "null",
           c->sensitive ? "true" : "false");
    for (size_t i = 0; i < c->synonym_count; i++) {
        const struct mr_config_info *s = &c->synonyms[i];
        printf("%s%s:%s=%s", i ? ", " : "",
               origins[(size_t)s->origin < MR_COUNT(origins) ? s->origin : 0], s->name,
               s->value ? s->value : "null");
    }
    puts("}");
}

static int describe(struct mr_cli *cli, bool all, struct entity entity, struct mr_err *err)
{
    static const enum mr_config_origin own[] = {[MR_SCOPE_TOPIC] = MR_ORIGIN_TOPIC,
                                                [MR_SCOPE_BROKER] = MR_ORIGIN_BROKER,
                                                [MR_SCOPE_CLUSTER] = MR_ORIGIN_CLUSTER};
    const struct mr_config_list *list =
        mr_admin_describe_configs(cli->admin, entity.scope, entity.name, err);
    if (!list)
        return mr_cli_explain_topic(cli, entity.name, err);
    if (entity.scope == MR_SCOPE_CLUSTER)
        puts("Default configs for brokers in the cluster are:");
    else
        printf("%s configs for %s %s are:\n", all ? "All" : "Dynamic", kind_of(entity),
               entity.name);
    for (size_t i = 0; i < list->count; i++)
        if (all || list->configs[i].origin == own[entity.scope])
            print_config(&list->configs[i]);
    mr_result_free(list);
    return MR_OK;
}

static int describe_every_topic(struct mr_cli *cli, bool all, struct mr_err *err)
{
    const struct mr_topic_list *list = mr_admin_list_topics(cli->admin, err);
    int rc = list ? MR_OK : err->code;
    for (size_t i = 0; list && rc == MR_OK && i < list->count; i++)
        rc = describe(cli, all, (struct entity){MR_SCOPE_TOPIC, list->topics[i].name}, err);
    mr_result_free(list);
    return rc;
}

/* Splits "a=1, b=[x,y]" at the commas outside brackets, and drops the brackets. */
static struct mr_words split_list(const char *list, struct mr_arena *arena)
{
    struct mr_words words = {0};
    for (const char *c = list; c && *(c += strspn(c, ", "));) {
        char *word = mr_arena_strdup(arena, c), *end = word;
        for (bool inside = false; *c && (inside || *c != ','); c++) {
            if (*c == '[' || *c == ']')
                inside = *c == '[';
            else
                *end++ = *c;
        }
        *end = '\0';
        mr_words_add(&words, word, arena);
    }
    return words;
}

static int alter(struct mr_cli *cli, const struct options *o, struct entity entity,
                 struct mr_err *err)
{
    struct mr_words words = split_list(o->add, &cli->arena);
    struct mr_words deleted = split_list(o->delete, &cli->arena);
    size_t added = words.count;
    for (size_t i = 0; i < deleted.count; i++)
        mr_words_add(&words, mr_arena_printf(&cli->arena, "%s=", deleted.items[i]), &cli->arena);
    struct mr_setting *changes;
    if (!words.count)
        return mr_usage_error(err, "--alter needs --add-config or --delete-config");
    if (mr_cli_parse_settings(cli, words, &changes, err) != MR_OK)
        return err->code;
    for (size_t i = added; i < words.count; i++)
        changes[i].op = MR_SETTING_DELETE;
    if (mr_admin_alter_configs(cli->admin, entity.scope, entity.name, changes, words.count, err))
        return mr_cli_explain_topic(cli, entity.name, err);
    if (entity.scope == MR_SCOPE_CLUSTER)
        puts("Completed updating default config for brokers in the cluster.");
    else
        printf("Completed updating config for %s %s.\n", kind_of(entity), entity.name);
    return MR_OK;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *o = values;
    bool topics = o->topic || (o->type && strcmp(o->type, "topics") == 0);
    bool brokers = o->broker || o->broker_defaults || (o->type && strcmp(o->type, "brokers") == 0);
    struct entity entity = {topics ? MR_SCOPE_TOPIC : MR_SCOPE_BROKER,
                            o->topic ? o->topic : (o->broker ? o->broker : o->name)};
    if (o->describe == o->alter)
        return mr_usage_error(err, "Command must include exactly one action: --describe, --alter");
    if (topics == brokers)
        return mr_usage_error(err, "give --entity-type topics or --entity-type brokers");
    if (brokers && (o->entity_default || o->broker_defaults))
        entity = (struct entity){MR_SCOPE_CLUSTER, ""};
    if (!entity.name && topics && o->describe)
        return describe_every_topic(cli, o->all, err);
    if (!entity.name)
        return mr_usage_error(err, "give --entity-name or, for brokers, --entity-default");
    return o->alter ? alter(cli, o, entity, err) : describe(cli, o->all, entity, err);
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_kafka_configs_command = {
    .name = "kafka-configs",
    .summary = "Show or change the settings of topics and brokers, with Kafka's spelling",
    .details =
        "Example:\n  kafka-configs --topic t --alter --add-config max.message.bytes=5000000\n",
    .flags = MR_FLAGS(
        {MR_SWITCH(describe, "--describe", NULL, "Show the settings made on the entity")},
        {MR_SWITCH(all, "--all", NULL, "Also show those it inherits")},
        {MR_SWITCH(alter, "--alter", NULL, "Change settings")},
        {MR_TEXT(add, "--add-config", NULL, "K=V,K=[V,V]", "The settings to make")},
        {MR_TEXT(delete, "--delete-config", NULL, "K,K", "The settings to remove")},
        {MR_TEXT(type, "--entity-type", NULL, "TYPE", "topics or brokers")},
        {MR_TEXT(name, "--entity-name", NULL, "NAME", "A topic's name or a broker's id")},
        {MR_SWITCH(entity_default, "--entity-default", NULL, "The defaults of all brokers")},
        {MR_TEXT(topic, "--topic", NULL, "NAME", "Short for the type and name")},
        {MR_TEXT(broker, "--broker", NULL, "ID", "Likewise")},
        {MR_SWITCH(broker_defaults, "--broker-defaults", NULL, "Likewise")}),
    .options_size = sizeof(struct options),
    .uses_admin = true,
    .run = run,
};
