#include "clients/cli/topics.h"

#include "clients/cli/report.h"
#include "common/base/id.h"

size_t mr_topic_replication_factor(const struct mr_topic_info *topic)
{
    return topic->partition_count ? topic->partitions[0].replicas.count : 0;
}

static int parse_assignment(const char *text, struct mr_arena *arena, struct mr_new_topic *topic,
                            struct mr_err *err)
{
    if (topic->partitions || topic->replication_factor)
        return mr_usage_error(err, "--replica-assignment already gives the partitions and the "
                                   "replication factor; leave those options out");
    int32_t *ids = MR_ARENA_NEW(arena, int32_t, strlen(text) + 1);
    topic->assignment = ids;
    for (char *rest = mr_arena_strdup(arena, text), *group; (group = strsep(&rest, ","));) {
        int32_t replicas = 0;
        int64_t id = 0;
        bool valid = true;
        for (char *word; valid && (word = strsep(&group, ":")); replicas++) {
            valid = mr_parse_int(word, 0, INT32_MAX, &id);
            *ids++ = (int32_t)id;
        }
        if (!valid || (topic->partitions++ && replicas != topic->replication_factor))
            return mr_usage_error(err, "--replica-assignment needs the same number of broker ids "
                                       "for each partition, as in 1:2,2:3");
        topic->replication_factor = replicas;
    }
    return MR_OK;
}

int mr_topic_create(struct mr_cli *cli, const char *name, const struct mr_topic_options *options,
                    bool *changed, struct mr_err *err)
{
    struct mr_setting *settings;
    if (mr_cli_parse_settings(cli, options->settings, &settings, err) != MR_OK)
        return err->code;
    struct mr_new_topic topic = {
        .name = name,
        .partitions = (int32_t)MR_MAX(options->partitions, 0),
        .replication_factor = (int32_t)MR_MAX(options->replication_factor, 0),
        .settings = settings,
        .setting_count = options->settings.count,
    };
    if (options->assignment && parse_assignment(options->assignment, &cli->arena, &topic, err))
        return err->code;
    int rc = mr_admin_create_topic(cli->admin, &topic, err);
    *changed = rc == MR_OK;
    return rc == MR_ERR_TOPIC_ALREADY_EXISTS && options->if_not_exists ? MR_OK : rc;
}

static int settle(struct mr_cli *cli, const char *name, const struct mr_topic_options *options,
                  int rc, bool *changed, struct mr_err *err)
{
    *changed = rc == MR_OK;
    if (rc == MR_OK || (rc == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION && options->if_exists))
        return MR_OK;
    return mr_cli_explain_topic(cli, name, err);
}

int mr_topic_alter(struct mr_cli *cli, const char *name, const struct mr_topic_options *options,
                   bool *changed, struct mr_err *err)
{
    struct mr_setting *settings;
    int rc = mr_cli_parse_settings(cli, options->settings, &settings, err);
    /* Growing comes last, because it cannot be undone. */
    if (rc == MR_OK && options->settings.count)
        rc = mr_admin_alter_configs(cli->admin, MR_SCOPE_TOPIC, name, settings,
                                    options->settings.count, err);
    if (rc == MR_OK && options->partitions > 0) {
        rc = mr_admin_grow_topic(cli->admin, name, (int32_t)options->partitions, err);
        if (rc != MR_OK && options->settings.count)
            mr_err_prefix(err, "the settings were changed, but not the partitions");
    }
    return settle(cli, name, options, rc, changed, err);
}

int mr_topic_delete(struct mr_cli *cli, const char *name, const struct mr_topic_options *options,
                    bool *changed, struct mr_err *err)
{
    return settle(cli, name, options, mr_admin_delete_topic(cli->admin, name, err), changed, err);
}

/* One topic's failure does not hold up the others, as with rm. */
static int change_each(struct mr_cli *cli, const struct mr_topic_options *options,
                       mr_topic_change_fn *change, const char *done, struct mr_err *err)
{
    int rc = MR_OK;
    for (size_t i = 0; i < cli->operands.count; i++) {
        const char *name = cli->operands.items[i];
        struct mr_err failure = {0};
        bool changed = false;
        if (change(cli, name, options, &changed, &failure) != MR_OK) {
            mr_complain_if(rc, err);
            *err = failure;
            rc = failure.code;
            if (rc < 0 || rc == MR_ERR_NETWORK_EXCEPTION)
                break; /* The rest would fail in the same way. */
        } else if (cli->json) {
            mr_print_json(json_pack("{ss sb}", "name", name, "changed", changed));
        } else if (changed) {
            printf("%s topic %s.\n", done, name);
        }
    }
    return rc;
}

static int run_create(struct mr_cli *cli, void *options, struct mr_err *err)
{
    return change_each(cli, options, mr_topic_create, "Created", err);
}

static int run_alter(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct mr_topic_options *options = values;
    if (options->partitions < 0 && !options->settings.count)
        return mr_usage_error(err, "say what to change, with --partitions or --config");
    return change_each(cli, options, mr_topic_alter, "Altered", err);
}

static int run_delete(struct mr_cli *cli, void *options, struct mr_err *err)
{
    return change_each(cli, options, mr_topic_delete, "Deleted", err);
}

static json_t *summarize(const struct mr_topic_info *topic)
{
    struct mr_id id; /* Shown as in the names of the brokers' directories. */
    memcpy(&id, topic->id, sizeof id);
    return json_pack("{ss ss sI sI sb}", "name", topic->name, "id", mr_id_text(&id).text,
                     "partitions", (json_int_t)topic->partition_count, "replication_factor",
                     (json_int_t)mr_topic_replication_factor(topic), "internal", topic->internal);
}

static int run_list(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct mr_topic_options *options = values;
    const struct mr_topic_list *list = mr_admin_list_topics(cli->admin, err);
    if (!list)
        return err->code;
    json_t *rows = json_array();
    for (size_t i = 0; i < list->count; i++) {
        if (options->names_only && !cli->json)
            puts(list->topics[i].name);
        else
            json_array_append_new(rows, summarize(&list->topics[i]));
    }
    if (cli->json || !options->names_only)
        mr_print_rows(json_incref(rows), cli->json,
                      MR_COLUMNS("name", "partitions", "replication_factor"));
    json_decref(rows);
    mr_result_free(list);
    return MR_OK;
}

static json_t *ids_to_json(struct mr_broker_ids brokers)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < brokers.count; i++)
        json_array_append_new(ids, json_integer(brokers.ids[i]));
    return ids;
}

static json_t *offset_to_json(const struct mr_offset_list *list, size_t partition)
{
    return list && partition < list->count ? json_integer(list->offsets[partition]) : json_null();
}

static const char *state_of(const struct mr_partition_info *partition)
{
    if (partition->leader < 0)
        return "offline";
    return partition->in_sync.count < partition->replicas.count ? "under-replicated" : "ok";
}

static int add_partitions(struct mr_cli *cli, const struct mr_topic_info *topic, json_t *out,
                          struct mr_err *err)
{
    /* Offsets come from the leaders, and a sick topic is the one most in need of describing. */
    bool led = true;
    for (size_t i = 0; i < topic->partition_count; i++)
        led = led && topic->partitions[i].leader >= 0;
    const struct mr_offset_list *starts = NULL, *ends = NULL;
    if (led && (starts = mr_admin_list_offsets(cli->admin, topic->name, MR_OFFSET_BEGINNING, err)))
        ends = mr_admin_list_offsets(cli->admin, topic->name, MR_OFFSET_END, err);

    json_t *rows = json_array();
    for (size_t i = 0; i < topic->partition_count; i++) {
        const struct mr_partition_info *p = &topic->partitions[i];
        json_array_append_new(
            rows,
            json_pack("{si ss so so so so so}", "partition", p->partition, "state", state_of(p),
                      "leader", p->leader < 0 ? json_null() : json_integer(p->leader), "replicas",
                      ids_to_json(p->replicas), "in_sync", ids_to_json(p->in_sync), "start_offset",
                      offset_to_json(starts, i), "end_offset", offset_to_json(ends, i)));
    }
    json_object_set_new(out, "partition_details", rows);
    int rc = led && !ends && err->code != MR_ERR_OFFSET_NOT_AVAILABLE ? err->code : MR_OK;
    mr_result_free(starts);
    mr_result_free(ends);
    return rc;
}

static int add_settings(struct mr_cli *cli, const char *name, json_t *out, struct mr_err *err)
{
    const struct mr_config_list *list =
        mr_admin_describe_configs(cli->admin, MR_SCOPE_TOPIC, name, err);
    if (!list)
        return err->code;
    json_t *settings = json_object();
    for (const struct mr_config_info *c = list->configs; c < list->configs + list->count; c++)
        if (c->origin == MR_ORIGIN_TOPIC)
            json_object_set_new(settings, c->name, json_pack("s?", c->value));
    json_object_set_new(out, "configs", settings);
    mr_result_free(list);
    return MR_OK;
}

static int run_describe(struct mr_cli *cli, MR_UNUSED void *options, struct mr_err *err)
{
    int rc = MR_OK;
    for (size_t i = 0; rc == MR_OK && i < cli->operands.count; i++) {
        const char *name = cli->operands.items[i];
        const struct mr_topic_info *topic = mr_admin_describe_topic(cli->admin, name, err);
        if (!topic)
            return mr_cli_explain_topic(cli, name, err);
        json_t *out = summarize(topic);
        rc = add_settings(cli, name, out, err);
        if (rc == MR_OK)
            rc = add_partitions(cli, topic, out, err);
        if (rc == MR_OK && cli->json) {
            mr_print_json(json_incref(out));
        } else if (rc == MR_OK) {
            fputs(i ? "\n" : "", stdout);
            mr_print_fields(
                out, MR_COLUMNS("name", "id", "partitions", "replication_factor", "configs"));
            putchar('\n');
            mr_print_table(json_object_get(out, "partition_details"),
                           MR_COLUMNS("partition", "leader", "replicas", "in_sync", "start_offset",
                                      "end_offset", "state"));
        }
        json_decref(out);
        mr_result_free(topic);
    }
    return rc;
}

#define MR_FLAGS_FILL struct mr_topic_options
#define IF_EXISTS MR_SWITCH(if_exists, "--if-exists", NULL, "Succeed if there is no such topic")
#define ON_TOPICS                                                       \
    .operands = "NAME...", .min_operands = 1, .max_operands = SIZE_MAX, \
    .options_size = sizeof(struct mr_topic_options), .uses_admin = true

const struct mr_command mr_topics_list_command = {
    .name = "topics list",
    .summary = "List the topics",
    .details = "Example:\n  millrace topics list --names | grep '^test-'\n",
    .flags = MR_FLAGS({MR_SWITCH(names_only, "--names", "-q", "Print only the names")}),
    .options_size = sizeof(struct mr_topic_options),
    .uses_admin = true,
    .run = run_list,
};

const struct mr_command mr_topics_create_command = {
    .name = "topics create",
    .summary = "Create topics",
    .details =
        "Example:\n"
        "  millrace topics create orders --partitions 6 --config max.message.bytes=5000000\n",
    .flags = MR_FLAGS(MR_NEW_TOPIC_FLAGS()),
    .run = run_create,
    ON_TOPICS,
};

const struct mr_command mr_topics_describe_command = {
    .name = "topics describe",
    .summary = "Show a topic's settings, partitions and offsets",
    .details = "Example:\n"
               "  millrace topics describe orders --json | jq '.partition_details[].end_offset'\n",
    .run = run_describe,
    ON_TOPICS,
};

const struct mr_command mr_topics_alter_command = {
    .name = "topics alter",
    .summary = "Add partitions to a topic, or change its settings",
    .details = "More partitions change where new records with a given key go.\n\n"
               "Example:\n  millrace topics alter orders --partitions 12\n",
    .flags = MR_FLAGS({MR_NUMBER(partitions, "--partitions", "-p", 1, INT32_MAX, "The new total")},
                      {MR_TEXTS(settings, "--config", "-c", "KEY=VALUE", "A setting; repeatable")},
                      {IF_EXISTS}),
    .run = run_alter,
    ON_TOPICS,
};

const struct mr_command mr_topics_delete_command = {
    .name = "topics delete",
    .summary = "Delete topics, with all their records",
    .details = "Example:\n  millrace topics delete orders --if-exists\n",
    .flags = MR_FLAGS({IF_EXISTS}),
    .run = run_delete,
    ON_TOPICS,
};
