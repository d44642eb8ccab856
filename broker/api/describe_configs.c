#include "broker/api/api.h"
#include "common/metadata/group_config.h"

enum { MAX_RESPONSE_BYTES = 256 << 20 };
enum source { FROM_TOPIC = 1, FROM_CLUSTER = 3, FROM_BROKER = 4, BUILT_IN = 5, FROM_GROUP = 8 };
enum kafka_type { BOOLEAN = 1, STRING = 2, INT = 3, LONG = 5, DOUBLE = 6, LIST = 7, PASSWORD = 9 };

struct description {
    struct mr_request *req;
    const struct mr_view *view;
    const Mr__DescribeConfigsRequest *wants; /* NULL: no synonyms or documentation. */
    const Mr__ConfigResource *resource;      /* NULL: every key. */
    int min_in_sync;                         /* In force for the topic. */
    Mr__ConfigEntry **entries;
    size_t count;
};

/* A place that may give a setting its value. */
struct layer {
    enum source source;
    const char *name, *value;
};

static enum kafka_type type_of(const struct mr_option *option)
{
    switch (option->type) {
    case MR_OPTION_BOOL: return BOOLEAN;
    case MR_OPTION_INT: return option->max > INT32_MAX ? LONG : INT;
    case MR_OPTION_RATIO: return DOUBLE;
    case MR_OPTION_LIST: return LIST;
    case MR_OPTION_SECRET: return PASSWORD;
    case MR_OPTION_TEXT: return mr_options_find(mr_topic_options, option->name) ? LIST : STRING;
    case MR_OPTION_CHOICE: break;
    }
    return STRING;
}

static bool is_wanted(const struct description *d, const char *name)
{
    for (size_t i = 0; d->resource && i < d->resource->n_keys; i++)
        if (strcmp(d->resource->keys[i], name) == 0)
            return true;
    return !d->resource || !d->resource->n_keys;
}

/* The layers come strongest first. */
static void add(struct description *d, const struct mr_option *option, const char *name,
                bool read_only, const struct layer *layers, size_t layer_count)
{
    struct mr_arena *arena = &d->req->arena;
    if (!is_wanted(d, name))
        return;
    Mr__ConfigEntry *entry = MR_MESSAGE(arena, config_entry);
    MR_PUSH(d->entries, d->count, entry);
    entry->name = (char *)name;
    entry->read_only = read_only;
    entry->is_sensitive = option->type == MR_OPTION_SECRET;
    entry->source = BUILT_IN;
    entry->type = (int32_t)type_of(option);
    if (d->wants && d->wants->include_documentation)
        entry->documentation = (char *)option->doc;
    if (d->wants && d->wants->include_synonyms)
        entry->synonyms = mr_messages_new(arena, &mr__config_synonym__descriptor, layer_count);
    for (const struct layer *layer = layers; layer < layers + layer_count; layer++) {
        if (layer->value && !entry->value) {
            entry->value = mr_arena_strdup(arena, layer->value);
            entry->source = (int32_t)layer->source;
        }
        if (layer->value && entry->synonyms) {
            Mr__ConfigSynonym *synonym = entry->synonyms[entry->n_synonyms++];
            synonym->name = (char *)layer->name;
            synonym->value = mr_arena_strdup(arena, layer->value);
            synonym->source = (int32_t)layer->source;
        }
    }
}

/* What the broker started with, or NULL if that is what is built in. */
static const char *start_up_value(struct mr_arena *arena, const struct mr_option *option,
                                  const void *config, const void *built_in)
{
    const char *value = mr_option_get(option, config, arena);
    const char *initial = mr_option_get(option, built_in, arena);
    return value && initial && strcmp(value, initial) == 0 ? NULL : value;
}

/* Unless the topic or the cluster sets it, the minimum follows from the replicas and from their
 * brokers' defaults, which need not be this broker's. */
static void show_minimum_in_force(const struct description *d, struct layer layers[4])
{
    if (layers[0].value || layers[1].value)
        return;
    const char *in_force = mr_arena_printf(&d->req->arena, "%d", d->min_in_sync);
    if (!layers[2].value || strcmp(layers[2].value, in_force) != 0) {
        layers[2].value = NULL;
        layers[3].value = in_force;
    }
}

/* A topic's settings or, if own is NULL, the defaults for them under their broker-level names. */
static void add_topic_settings(struct description *d, const struct mr_settings *own,
                               bool only_cluster)
{
    const struct mr_image *image = d->view->image;
    struct mr_topic_config built_in = {0};
    mr_options_init(mr_topic_options, &built_in);
    for (const struct mr_option *option = mr_topic_options; option->name; option++) {
        const char *alias = option->alias ? option->alias : option->name;
        struct layer layers[] = {
            {FROM_TOPIC, option->name, own ? mr_settings_get(own, option->name) : NULL},
            {FROM_CLUSTER, alias, mr_settings_get(&image->topic_defaults, alias)},
            {FROM_BROKER, alias,
             start_up_value(&d->req->arena, option, &mr_config_of(d->req)->topic_defaults,
                            &built_in)},
            {BUILT_IN, alias, option->initial},
        };
        if (own && option->field == offsetof(struct mr_topic_config, min_in_sync_replicas))
            show_minimum_in_force(d, layers);
        if (own || (only_cluster ? layers[1].value : option->alias))
            add(d, option, own ? option->name : alias, false, layers,
                only_cluster ? 2 : MR_COUNT(layers));
    }
}

static void add_broker_settings(struct description *d)
{
    struct mr_broker_config built_in = {0};
    mr_options_init(mr_broker_options, &built_in);
    for (const struct mr_option *option = mr_broker_options; option->name; option++) {
        const struct layer layers[] = {
            {FROM_BROKER, option->name,
             start_up_value(&d->req->arena, option, mr_config_of(d->req), &built_in)},
            {BUILT_IN, option->name, option->initial},
        };
        add(d, option, option->name, true, layers, MR_COUNT(layers));
    }
    add_topic_settings(d, NULL, false);
    /* Consoles choose the requests that they send by this. */
    static const struct mr_option release = {
        "inter.broker.protocol.version", .type = MR_OPTION_TEXT, .initial = "4.0",
        .doc = "The release of Kafka whose clients' protocol is served."};
    add(d, &release, release.name, true, &(struct layer){BUILT_IN, release.name, release.initial},
        1);
}

static void add_group_settings(struct description *d, const char *group)
{
    struct mr_arena *arena = &d->req->arena;
    struct mr_settings own = mr_group_settings_of(&d->view->image->group_settings, group, arena);
    struct mr_broker_config built_in = {0};
    mr_options_init(mr_broker_options, &built_in);
    for (const struct mr_option *option = mr_group_options; option->name; option++) {
        const struct mr_option *of_broker = mr_options_find(mr_broker_options, option->alias);
        const struct layer layers[] = {
            {FROM_GROUP, option->name, mr_settings_get(&own, option->name)},
            {FROM_BROKER, option->alias,
             of_broker ? start_up_value(arena, of_broker, mr_config_of(d->req), &built_in) : NULL},
            {BUILT_IN, option->alias, (of_broker ? of_broker : option)->initial},
        };
        add(d, option, option->name, false, layers, MR_COUNT(layers));
    }
}

static size_t finish(struct description *d, Mr__ConfigEntry ***entries)
{
    *entries = mr_arena_copy(&d->req->arena, d->entries, d->count * sizeof(Mr__ConfigEntry *));
    free(d->entries);
    return d->count;
}

size_t mr_api_describe_topic(struct mr_request *req, const struct mr_settings *own, int min_in_sync,
                             Mr__ConfigEntry ***entries)
{
    struct description d = {req, mr_worker_view(mr_worker_of(req)), .min_in_sync = min_in_sync};
    add_topic_settings(&d, own, false);
    return finish(&d, entries);
}

static int describe(struct description *d, struct mr_err *err)
{
    const char *name = d->resource->name;
    int64_t own_id = mr_config_of(d->req)->id, id;
    if (d->req->arena.used_bytes > MAX_RESPONSE_BYTES)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "ask about fewer resources at a time");
    if (d->resource->type == MR_RESOURCE_TOPIC) {
        const struct mr_topic *topic = mr_view_topic(d->view, name, NULL, err);
        if (mr_topic_name_check(name, err) != MR_OK || !topic)
            return err->code;
        d->min_in_sync = topic->info->partitions[0].min_in_sync;
        add_topic_settings(d, &topic->info->settings, false);
        return MR_OK;
    }
    if (d->resource->type == MR_RESOURCE_GROUP) {
        if (!*name)
            return mr_err_set(err, MR_ERR_INVALID_REQUEST, "name the group");
        add_group_settings(d, name);
        return MR_OK;
    }
    if (d->resource->type != MR_RESOURCE_BROKER)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "only topics, brokers and groups have settings");
    if (!*name)
        add_topic_settings(d, NULL, true);
    else if (mr_parse_int(name, own_id, own_id, &id))
        add_broker_settings(d);
    else
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "this is broker %" PRId64 "; ask broker \"%.20s\" for its own settings",
                          own_id, name);
    return MR_OK;
}

void mr_api_describe_configs(struct mr_request *req, const Mr__DescribeConfigsRequest *in,
                             Mr__ConfigResults *out)
{
    MR_REPEAT(&req->arena, out, resources, config_resource, in->n_resources);
    for (size_t i = 0; i < in->n_resources; i++) {
        Mr__ConfigResource *result = out->resources[i];
        struct description d = {req, mr_worker_view(mr_worker_of(req)), in,
                                .resource = in->resources[i]};
        struct mr_err err;
        result->type = d.resource->type;
        result->name = d.resource->name;
        if (describe(&d, &err) != MR_OK)
            MR_REPORT(req, result, &err);
        result->n_configs = finish(&d, &result->configs);
    }
    mr_request_reply(req);
}
