/* Changing the settings of topics, the cluster's defaults for them, and those of groups. */
#include "common/metadata/group_config.h"
#include "common/metadata/topic_config.h"
#include "controller/plan.h"

enum { SET, DELETE, APPEND, SUBTRACT };
enum { MAX_OPTIONS = 64 };

/* Settings while they are changed: a value, or NULL, for each row of the table. */
struct draft {
    struct mr_arena *arena;
    const struct mr_option *table;
    const char *values[MAX_OPTIONS];
    bool named[MAX_OPTIONS];
    struct mr_settings revised; /* The outcome, in items. */
    struct mr_setting items[MAX_OPTIONS];
};

/* Goes by the name alone, since a topic does not take a broker's name for a setting. */
static ptrdiff_t find_row(const struct draft *draft, const char *name)
{
    const struct mr_option *option = mr_options_find(draft->table, name);
    MR_ASSERT(!option || option - draft->table < MAX_OPTIONS);
    return option && strcmp(option->name, name) == 0 ? option - draft->table : -1;
}

static int unknown(const struct draft *draft, const char *name, struct mr_err *err)
{
    const struct mr_option *option = mr_options_find(mr_topic_options, name);
    bool of_topic = draft->table == mr_topic_options;
    if (option && draft->table != mr_group_options && (of_topic || option->alias))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG, "for %s, %s is called %s",
                          of_topic ? "a topic" : "the cluster", name,
                          of_topic ? option->name : option->alias);
    return mr_options_unknown((const struct mr_option *[]){draft->table, NULL}, name, err);
}

/* Moves to the next item of a list, and returns its length. */
static size_t next_item(const char **list)
{
    *list += strspn(*list, ", ");
    return strcspn(*list, ", ");
}

static bool contains(const char *list, const char *item, size_t item_len)
{
    for (size_t len; (len = next_item(&list)); list += len)
        if (len == item_len && memcmp(list, item, len) == 0)
            return true;
    return false;
}

/* Appends to out the items that are not in except, which may be out itself. */
static void add_missing(char *out, const char *items, const char *except)
{
    char *end = out + strlen(out);
    for (size_t len; (len = next_item(&items)); items += len)
        if (!contains(except, items, len))
            end = mempcpy(stpcpy(end, *out ? "," : ""), items, len);
}

static int edit_list(struct draft *draft, ptrdiff_t row, const Mr__ConfigEntry *entry,
                     const char **value, struct mr_err *err)
{
    const struct mr_option *option = &draft->table[row];
    if (option->type != MR_OPTION_LIST && option->type != MR_OPTION_TEXT)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%s is not a list, so it can only be set or deleted", option->name);
    const char *list = draft->values[row] ? draft->values[row] : option->initial;
    char *edited = MR_ARENA_NEW(draft->arena, char, strlen(list) + strlen(entry->value) + 2);
    add_missing(edited, list, entry->operation == SUBTRACT ? entry->value : "");
    if (entry->operation == APPEND)
        add_missing(edited, entry->value, edited);
    if (strlen(edited) > MR_STRING_MAX_BYTES)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG, "%s would be over %d bytes", option->name,
                          MR_STRING_MAX_BYTES);
    *value = edited;
    return MR_OK;
}

/* A number, flag or choice is kept in its plain spelling, since clients parse it strictly. */
static int check_value(const struct draft *draft, const struct mr_option *option,
                       const char **value, struct mr_err *err)
{
    union {
        struct mr_topic_config topic;
        struct mr_group_config group;
    } config = {0};
    if (option->type == MR_OPTION_TEXT)
        return mr_topic_option_check(option, *value, err);
    if (mr_option_set(option, &config, *value, err) != MR_OK)
        return mr_err_failed(err);
    if (option->type != MR_OPTION_LIST && option->type != MR_OPTION_RATIO)
        *value = mr_option_get(option, &config, draft->arena);
    return MR_OK;
}

static int edit(struct draft *draft, const Mr__ConfigEntry *entry, int operation,
                struct mr_err *err)
{
    if (operation < SET || operation > SUBTRACT)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "%d is not an operation on a setting",
                          operation);
    const char *value = operation == DELETE ? NULL : entry->value;
    if (!value && operation != DELETE)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "%.100s has no value; give it one",
                          entry->name);
    ptrdiff_t row = find_row(draft, entry->name);
    if (row < 0)
        return operation == DELETE ? MR_OK : unknown(draft, entry->name, err);
    if (draft->named[row])
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "the request names %s more than once",
                          entry->name);
    if ((operation >= APPEND && edit_list(draft, row, entry, &value, err) != MR_OK) ||
        (value && check_value(draft, &draft->table[row], &value, err) != MR_OK))
        return mr_err_failed(err);
    draft->named[row] = true;
    draft->values[row] = value;
    return MR_OK;
}

/* With old settings the entries are operations on those; without, they are the whole set. */
static int revise(struct draft *draft, const struct mr_settings *old,
                  Mr__ConfigEntry *const *entries, size_t count, Mr__SettingsRecord **out,
                  struct mr_err *err)
{
    for (size_t i = 0; old && i < old->count; i++) {
        ptrdiff_t row = find_row(draft, old->items[i].name);
        if (row >= 0)
            draft->values[row] = old->items[i].value;
    }
    for (size_t i = 0; i < count; i++)
        if (edit(draft, entries[i], old ? entries[i]->operation : SET, err) != MR_OK)
            return mr_err_failed(err);
    draft->revised = (struct mr_settings){draft->items, 0};
    for (size_t row = 0; row < MAX_OPTIONS; row++)
        if (draft->values[row])
            draft->items[draft->revised.count++] =
                (struct mr_setting){draft->table[row].name, draft->values[row]};
    *out = mr_settings_record(draft->arena, &draft->revised);
    return MR_OK;
}

int mr_plan_topic_settings(struct mr_plan *plan, const Mr__TopicSpec *spec,
                           Mr__SettingsRecord **out, struct mr_err *err)
{
    struct draft draft = {.arena = plan->arena, .table = mr_topic_options};
    if (revise(&draft, NULL, spec->configs, spec->n_configs, out, err) == MR_OK)
        return MR_OK;
    return err->code = MR_ERR_INVALID_CONFIG;
}

static int alter_topic(struct mr_plan *plan, const Mr__ConfigResource *in, bool incremental,
                       struct mr_err *err)
{
    struct draft draft = {.arena = plan->arena, .table = mr_topic_options};
    const struct mr_topic_info *topic;
    if (mr_plan_find_topic(plan, in->name, &topic, err) != MR_OK)
        return mr_err_failed(err);
    Mr__TopicRecord *record = mr_topic_record(plan->arena, &topic->id, 0);
    int rc = revise(&draft, incremental ? &topic->settings : NULL, in->configs, in->n_configs,
                    &record->settings, err);
    if (rc == MR_OK)
        plan->change.topics[plan->change.n_topics++] = record;
    return rc;
}

/* Each change copies the list of all groups' settings. */
enum { MAX_GROUPS_AT_ONCE = 256 };
struct groups {
    struct mr_settings all;
    size_t named_count;
    bool is_changed;
};

static int alter_group(struct mr_plan *plan, const Mr__ConfigResource *in, bool incremental,
                       struct groups *groups, struct mr_err *err)
{
    if (!*in->name)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "name the group");
    if (++groups->named_count > MAX_GROUPS_AT_ONCE)
        return mr_err_set(err, MR_ERR_POLICY_VIOLATION, "change at most %d groups at a time",
                          MAX_GROUPS_AT_ONCE);
    struct draft draft = {.arena = plan->arena, .table = mr_group_options};
    struct mr_settings old = mr_group_settings_of(&groups->all, in->name, plan->arena);
    if (revise(&draft, incremental ? &old : NULL, in->configs, in->n_configs,
               &(Mr__SettingsRecord *){0}, err) != MR_OK ||
        mr_group_settings_replace(&groups->all, in->name, &draft.revised, plan->arena, err) !=
            MR_OK)
        return mr_err_failed(err);
    groups->is_changed = true;
    return MR_OK;
}

static int alter(struct mr_plan *plan, const Mr__ConfigResource *in, bool incremental,
                 struct groups *groups, struct mr_err *err)
{
    if (in->type == MR_RESOURCE_GROUP)
        return alter_group(plan, in, incremental, groups, err);
    if (in->type == MR_RESOURCE_TOPIC)
        return alter_topic(plan, in, incremental, err);
    if (in->type != MR_RESOURCE_BROKER)
        return mr_err_set(
            err, MR_ERR_INVALID_REQUEST,
            "resources of type %d have no settings; topics (2), brokers (4) and groups (32) do",
            in->type);
    if (*in->name)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "one broker's settings cannot change while it runs; restart it with new "
                          "ones, or set a topic default for all brokers");
    struct draft draft = {.arena = plan->arena,
                          .table = mr_options_by_alias(mr_topic_options, plan->arena)};
    return revise(&draft, incremental ? &plan->image->topic_defaults : NULL, in->configs,
                  in->n_configs, &plan->change.topic_defaults, err);
}

void mr_plan_alter_configs(struct mr_plan *plan, const Mr__AlterConfigsRequest *in,
                           bool incremental, Mr__ConfigResults *out)
{
    size_t count = in->n_resources;
    const char **keys = MR_ARENA_NEW(plan->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        keys[i] =
            mr_arena_printf(plan->arena, "%d %s", in->resources[i]->type, in->resources[i]->name);
    const bool *repeated = mr_plan_find_repeats(plan, keys, count);

    struct groups groups = {.all = plan->image->group_settings};
    plan->change.topics = MR_ARENA_NEW(plan->arena, Mr__TopicRecord *, count);
    MR_REPEAT(plan->reply_arena, out, resources, config_resource, count);
    for (size_t i = 0; i < count; i++) {
        Mr__ConfigResource *result = out->resources[i];
        struct mr_err err;
        result->type = in->resources[i]->type;
        result->name = in->resources[i]->name;
        result->error = repeated[i] ? mr_err_set(&err, MR_ERR_INVALID_REQUEST,
                                                 "the request names this resource more than once")
                                    : alter(plan, in->resources[i], incremental, &groups, &err);
        if (result->error)
            result->error_message = mr_arena_strdup(plan->reply_arena, err.message);
    }
    if (in->validate_only) {
        plan->change.n_topics = 0;
        plan->change.topic_defaults = NULL;
    } else if (groups.is_changed) {
        plan->change.group_settings = mr_settings_record(plan->arena, &groups.all);
    }
}
