#include "common/metadata/group_config.h"

#define FIELD(member) .field = offsetof(struct mr_group_config, member)

const struct mr_option mr_group_options[] = {
    {"consumer.session.timeout.ms", "group.consumer.session.timeout.ms", MR_OPTION_INT, "45000",
     1000, INT32_MAX, FIELD(session_timeout_ms),
     "How long a member on the consumer protocol may be silent before it is removed."},
    {"consumer.heartbeat.interval.ms", "group.consumer.heartbeat.interval.ms", MR_OPTION_INT,
     "5000", 100, INT32_MAX, FIELD(heartbeat_interval_ms),
     "How often such a member reports. It is capped at half of the session timeout."},
    {0},
};

const char *mr_group_setting_owner(const struct mr_setting *listed)
{
    const char *space = strchr(listed->name, ' ');
    return space ? space + 1 : "";
}

/* The part of the list that is the group's, or the empty part where it would go. */
static struct mr_settings find(const struct mr_settings *all, const char *group)
{
    size_t first = 0;
    for (size_t high = all->count; first < high;) {
        size_t middle = (first + high) / 2;
        if (strcmp(mr_group_setting_owner(&all->items[middle]), group) < 0)
            first = middle + 1;
        else
            high = middle;
    }
    size_t end = first;
    while (end < all->count && strcmp(mr_group_setting_owner(&all->items[end]), group) == 0)
        end++;
    return (struct mr_settings){all->count ? all->items + first : all->items, end - first};
}

struct mr_settings mr_group_settings_of(const struct mr_settings *all, const char *group,
                                        struct mr_arena *arena)
{
    struct mr_settings own = find(all, group);
    if (own.count)
        own.items = mr_arena_copy(arena, own.items, own.count * sizeof *own.items);
    for (size_t i = 0; i < own.count; i++)
        own.items[i].name =
            mr_arena_copy(arena, own.items[i].name, strcspn(own.items[i].name, " "));
    return own;
}

struct mr_group_config mr_group_config_resolve(const struct mr_image *image, const char *group,
                                               struct mr_group_config broker)
{
    struct mr_arena arena = {0};
    struct mr_settings own = mr_group_settings_of(&image->group_settings, group, &arena);
    struct mr_group_config config = broker;
    for (size_t i = 0; i < own.count; i++) {
        struct mr_group_config changed = config;
        if (mr_options_set(mr_group_options, &changed, own.items[i].name, own.items[i].value,
                           &(struct mr_err){0}) == MR_OK)
            config = changed;
    }
    mr_arena_free(&arena);
    if (own.count)
        config.heartbeat_interval_ms =
            MR_MIN(config.heartbeat_interval_ms, config.session_timeout_ms / 2);
    return config;
}

int mr_group_settings_replace(struct mr_settings *all, const char *group,
                              const struct mr_settings *own, struct mr_arena *arena,
                              struct mr_err *err)
{
    struct mr_settings old = find(all, group);
    size_t before = all->count ? (size_t)(old.items - all->items) : 0, bytes = 0;
    size_t count = all->count - old.count + own->count;
    struct mr_setting *items = MR_ARENA_NEW(arena, struct mr_setting, count);
    for (size_t i = 0; i < count; i++) {
        if (i < before) {
            items[i] = all->items[i];
        } else if (i < before + own->count) {
            items[i] = own->items[i - before];
            items[i].name = mr_arena_printf(arena, "%s %s", items[i].name, group);
            if (strlen(items[i].name) > INT16_MAX)
                return mr_err_set(err, MR_ERR_INVALID_REQUEST, "the group's name is too long");
        } else {
            items[i] = all->items[i - own->count + old.count];
        }
        bytes += strlen(items[i].name) + strlen(items[i].value);
    }
    if (bytes > MR_MAX_GROUP_SETTINGS_BYTES)
        return mr_err_set(err, MR_ERR_POLICY_VIOLATION,
                          "all groups' settings would be over %d bytes; delete those of old groups",
                          MR_MAX_GROUP_SETTINGS_BYTES);
    *all = (struct mr_settings){items, count};
    return MR_OK;
}
