#include "common/program/setup.h"

#include <ctype.h>

#include "common/program/kafka_keys.h"

enum { MAX_IGNORED_BYTES = 2000 };

/* Kafka's coarser ways to give a duration. Of those for one setting, the first given here wins. */
static const struct duration {
    const char *key, *setting;
    int64_t unit_ms;
} durations[] = {
    {"log.retention.minutes", "log.retention.ms", 60000},
    {"log.retention.hours", "log.retention.ms", 3600000},
    {"log.roll.hours", "log.roll.ms", 3600000},
};

struct mr_given {
    const struct mr_option *option;
    const char *origin;
    int layer;
    size_t
        rank; /* Within a layer: 0 for its name, which beats its alias, and then the durations. */
    struct mr_given *next;
};

void mr_setup_init(struct mr_setup *setup, const struct mr_program *program, struct mr_arena *arena)
{
    *setup = (struct mr_setup){program, arena, .ignored = " "};
    for (size_t i = 0; program->groups[i].options; i++) {
        const struct mr_settings_group *group = &program->groups[i];
        MR_ASSERT(i < MR_MAX_SETTINGS_GROUPS);
        mr_options_init(group->options, group->config);
        setup->tables[i] =
            group->by_alias ? mr_options_by_alias(group->options, arena) : group->options;
    }
}

static const struct duration *find_duration(const char *key)
{
    for (size_t i = 0; i < MR_COUNT(durations); i++)
        if (strcmp(key, durations[i].key) == 0)
            return &durations[i];
    return NULL;
}

static const struct mr_option *find(const struct mr_setup *setup, const char *key, void **config)
{
    const struct duration *duration = find_duration(key);
    for (size_t i = 0; setup->tables[i]; i++) {
        const struct mr_option *option =
            mr_options_find(setup->tables[i], duration ? duration->setting : key);
        *config = setup->program->groups[i].config;
        if (option)
            return option;
    }
    return NULL;
}

static struct mr_given *find_given(const struct mr_setup *setup, const char *key)
{
    const struct mr_option *option = find(setup, key, &(void *){0});
    struct mr_given *given = setup->given;
    while (given && given->option != option)
        given = given->next;
    return given;
}

bool mr_setup_knows(const struct mr_setup *setup, const char *key)
{
    return find(setup, key, &(void *){0});
}

bool mr_setup_was_given(const struct mr_setup *setup, const char *key)
{
    return find_given(setup, key);
}

const char *mr_setup_nearest(const struct mr_setup *setup, const char *key)
{
    const char *ours = mr_options_nearest(setup->tables, key);
    const char *kafkas = mr_kafka_key_nearest(key, setup->arena);
    return mr_edit_distance(key, kafkas) < mr_edit_distance(key, ours) ? kafkas : ours;
}

void mr_setup_ignore(struct mr_setup *setup, const char *name)
{
    if (strlen(setup->ignored) < MAX_IGNORED_BYTES &&
        !strstr(setup->ignored, mr_arena_printf(setup->arena, " %.100s ", name)))
        setup->ignored = mr_arena_printf(setup->arena, "%s%.100s ", setup->ignored, name);
}

static int set_foreign(struct mr_setup *setup, const char *key, const char *value,
                       struct mr_err *err)
{
    switch (mr_kafka_key_kind(key, value)) {
    case MR_KAFKA_KEY_UNKNOWN: return mr_options_refuse(key, mr_setup_nearest(setup, key), err);
    case MR_KAFKA_KEY_SECURITY:
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%.100s is a security setting that this version cannot honour; remove "
                          "it to run without that protection",
                          key);
    case MR_KAFKA_KEY_HARMLESS: break;
    }
    mr_setup_ignore(setup, key);
    return MR_OK;
}

static int to_milliseconds(const struct duration *duration, const char **value,
                           struct mr_arena *arena, struct mr_err *err)
{
    int64_t count;
    if (!mr_parse_int(*value, -1, INT64_MAX / duration->unit_ms, &count))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%s must be a whole number from -1, not \"%.100s\"", duration->key,
                          *value);
    *value = mr_arena_printf(arena, "%" PRId64, count < 0 ? count : count * duration->unit_ms);
    return MR_OK;
}

int mr_setup_set(struct mr_setup *setup, const char *key, const char *value, const char *origin,
                 struct mr_err *err)
{
    while (isspace((uint8_t)*value))
        value++;
    size_t len = strlen(value);
    while (len && isspace((uint8_t)value[len - 1]))
        len--;
    value = mr_arena_copy(setup->arena, value, len);

    void *config = NULL;
    const struct mr_option *option = find(setup, key, &config);
    if (!option)
        return set_foreign(setup, key, value, err);
    const struct duration *duration = find_duration(key);
    if (duration && to_milliseconds(duration, &value, setup->arena, err) != MR_OK)
        return err->code;

    size_t rank = duration ? 2 + (size_t)(duration - durations) : strcmp(key, option->name) != 0;
    struct mr_given *given = find_given(setup, key);
    if (given && given->layer == setup->layer && given->rank < rank)
        return MR_OK;
    if (!given) {
        given = MR_ARENA_NEW(setup->arena, struct mr_given, 1);
        given->next = setup->given;
        setup->given = given;
    }
    *given = (struct mr_given){option, origin, setup->layer, rank, given->next};
    return mr_option_set(option, config, value, err);
}

void mr_setup_locate(const struct mr_setup *setup, struct mr_err *err)
{
    const char *key = mr_arena_copy(setup->arena, err->message, strcspn(err->message, " :"));
    const struct mr_given *given = find_given(setup, key);
    if (given && given->origin)
        mr_err_prefix(err, "%s", given->origin);
}
