#include "clients/cli/cli.h"
#include "clients/cli/report.h"

struct options {
    int64_t broker;
    bool cluster, changed_only;
};

/* Whose settings are meant, and the operands after that. */
struct owner {
    enum mr_config_scope scope;
    const char *name, *title;
    struct mr_words rest;
};

static int find_owner(struct mr_cli *cli, const struct options *options, size_t min_rest,
                      size_t max_rest, struct owner *owner, struct mr_err *err)
{
    *owner = (struct owner){MR_SCOPE_CLUSTER, "", "the cluster", cli->operands};
    bool named = options->cluster != (options->broker >= 0);
    if (options->broker >= 0) {
        owner->scope = MR_SCOPE_BROKER;
        owner->name = mr_arena_printf(&cli->arena, "%" PRId64, options->broker);
        owner->title = mr_arena_printf(&cli->arena, "broker %s", owner->name);
    } else if (!options->cluster && owner->rest.count) {
        named = true;
        owner->scope = MR_SCOPE_TOPIC;
        owner->name = *owner->rest.items++;
        owner->rest.count--;
        owner->title = mr_arena_printf(&cli->arena, "topic %s", owner->name);
    }
    if (!named || owner->rest.count < min_rest || owner->rest.count > max_rest)
        return mr_usage_error(err, "give one of TOPIC, --broker N and --cluster%s; see --help",
                              min_rest ? ", and then the setting" : "");
    return MR_OK;
}

static const char *origin_name(enum mr_config_origin origin)
{
    static const char *const names[] = {"unknown", "topic",   "broker",
                                        "cluster", "startup", "default"};
    return names[(size_t)origin < MR_COUNT(names) ? origin : 0];
}

static json_t *to_json(const struct mr_config_info *config)
{
    return json_pack("{ss ss? ss sb sb ss?}", "name", config->name, "value", config->value,
                     "source", origin_name(config->origin), "read_only", config->read_only,
                     "sensitive", config->sensitive, "doc", config->doc);
}

static const struct mr_config_list *fetch(struct mr_cli *cli, const struct options *options,
                                          size_t keys, struct owner *owner, struct mr_err *err)
{
    if (find_owner(cli, options, keys, keys, owner, err) != MR_OK)
        return NULL;
    const struct mr_config_list *list =
        mr_admin_describe_configs(cli->admin, owner->scope, owner->name, err);
    if (!list)
        mr_cli_explain_topic(cli, owner->name, err);
    return list;
}

static int run_describe(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    struct owner owner;
    const struct mr_config_list *list = fetch(cli, options, 0, &owner, err);
    if (!list)
        return err->code;
    json_t *rows = json_array();
    for (size_t i = 0; i < list->count; i++)
        if (!options->changed_only || list->configs[i].origin != MR_ORIGIN_DEFAULT)
            json_array_append_new(rows, to_json(&list->configs[i]));
    if (cli->json)
        mr_print_json(json_incref(rows));
    else
        mr_print_table(rows, MR_COLUMNS("name", "source", "value"));
    json_decref(rows);
    mr_result_free(list);
    return MR_OK;
}

static int run_get(struct mr_cli *cli, void *options, struct mr_err *err)
{
    struct owner owner;
    const struct mr_config_list *list = fetch(cli, options, 1, &owner, err);
    if (!list)
        return err->code;
    struct mr_guess guess = {.typed = owner.rest.items[0]};
    const struct mr_config_info *found = NULL;
    for (size_t i = 0; i < list->count; i++) {
        mr_guess_offer(&guess, list->configs[i].name);
        if (strcmp(list->configs[i].name, guess.typed) == 0)
            found = &list->configs[i];
    }
    int rc = MR_OK;
    if (!found)
        rc = mr_err_set(
            err, MR_ERR_INVALID_CONFIG, "%s has no setting \"%.100s\"%s", owner.title, guess.typed,
            mr_guess_hint(&guess, "`millrace configs describe` lists them", &cli->arena));
    else if (cli->json)
        mr_print_json(to_json(found));
    else
        puts(found->value ? found->value : "");
    mr_result_free(list);
    return rc;
}

static int alter(struct mr_cli *cli, const struct owner *owner, const struct mr_setting *changes,
                 struct mr_err *err)
{
    if (mr_admin_alter_configs(cli->admin, owner->scope, owner->name, changes, owner->rest.count,
                               err) != MR_OK)
        return mr_cli_explain_topic(cli, owner->name, err);
    if (cli->json)
        mr_print_json(json_pack("{ss sb}", "name", owner->name, "changed", true));
    else
        printf("Updated the settings of %s.\n", owner->title);
    return MR_OK;
}

static int run_set(struct mr_cli *cli, void *options, struct mr_err *err)
{
    struct owner owner;
    struct mr_setting *changes;
    if (find_owner(cli, options, 1, SIZE_MAX, &owner, err) != MR_OK ||
        mr_cli_parse_settings(cli, owner.rest, &changes, err) != MR_OK)
        return err->code;
    return alter(cli, &owner, changes, err);
}

static int run_unset(struct mr_cli *cli, void *options, struct mr_err *err)
{
    struct owner owner;
    if (find_owner(cli, options, 1, SIZE_MAX, &owner, err) != MR_OK)
        return err->code;
    struct mr_setting *changes = MR_ARENA_NEW(&cli->arena, struct mr_setting, owner.rest.count);
    for (size_t i = 0; i < owner.rest.count; i++)
        changes[i] = (struct mr_setting){.name = owner.rest.items[i], .op = MR_SETTING_DELETE};
    return alter(cli, &owner, changes, err);
}

#define MR_FLAGS_FILL struct options
#define ON_CONFIGS(...)                                                                          \
    .max_operands = SIZE_MAX, .options_size = sizeof(struct options), .uses_admin = true,        \
    .flags = MR_FLAGS(                                                                           \
        {MR_NUMBER(broker, "--broker", NULL, 0, INT32_MAX, "This broker, in place of a topic")}, \
        {MR_SWITCH(cluster, "--cluster", NULL, "The defaults of all brokers, likewise")},        \
        ##__VA_ARGS__)

const struct mr_command mr_configs_describe_command = {
    .name = "configs describe",
    .operands = "TOPIC",
    .summary = "Show settings, and where each value comes from",
    .details = "Examples:\n"
               "  millrace configs describe orders\n"
               "  millrace configs describe --broker 1 --changed\n",
    .run = run_describe,
    ON_CONFIGS({MR_SWITCH(changed_only, "--changed", NULL, "Leave out the built-in defaults")}),
};

const struct mr_command mr_configs_get_command = {
    .name = "configs get",
    .operands = "TOPIC KEY",
    .summary = "Print the value of one setting",
    .details = "Example:\n  millrace configs get orders max.message.bytes\n",
    .run = run_get,
    ON_CONFIGS(),
};

const struct mr_command mr_configs_set_command = {
    .name = "configs set",
    .operands = "TOPIC KEY=VALUE...",
    .summary = "Change settings: all of them or none",
    .details = "Example:\n  millrace configs set orders max.message.bytes=5000000\n",
    .run = run_set,
    ON_CONFIGS(),
};

const struct mr_command mr_configs_unset_command = {
    .name = "configs unset",
    .operands = "TOPIC KEY...",
    .summary = "Return settings to their defaults",
    .details = "Example:\n  millrace configs unset orders max.message.bytes\n",
    .run = run_unset,
    ON_CONFIGS(),
};
