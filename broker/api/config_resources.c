/* Lists what has settings. */
#include "broker/api/api.h"
#include "common/metadata/group_config.h"

/* Kafka's other kinds, of which there are never any here. */
enum { RESOURCE_BROKER_LOGGER = 8, RESOURCE_CLIENT_METRICS = 16 };
/* Each kind's number is a bit. */
enum {
    ALL_KINDS = MR_RESOURCE_TOPIC | MR_RESOURCE_BROKER | RESOURCE_BROKER_LOGGER |
                RESOURCE_CLIENT_METRICS | MR_RESOURCE_GROUP
};

static void add(struct mr_request *req, int32_t type, const char *name)
{
    Mr__ListConfigResourcesResponse *out = req->out;
    Mr__ConfigResource *resource = out->resources[out->n_resources++] =
        MR_MESSAGE(&req->arena, config_resource);
    resource->type = type;
    resource->name = (char *)name;
}

static void list(struct mr_request *req, int32_t kinds, Mr__ListConfigResourcesResponse *out)
{
    const struct mr_image *image = mr_worker_view(mr_worker_of(req))->image;
    out->resources =
        MR_ARENA_NEW(&req->arena, Mr__ConfigResource *,
                     image->topic_count + image->broker_count + image->group_settings.count);
    for (size_t i = 0; kinds & MR_RESOURCE_TOPIC && i < image->topic_count; i++)
        add(req, MR_RESOURCE_TOPIC, image->topics[i]->name);
    for (size_t i = 0; kinds & MR_RESOURCE_BROKER && i < image->broker_count; i++)
        if (image->brokers[i].is_live)
            add(req, MR_RESOURCE_BROKER, mr_arena_printf(&req->arena, "%d", image->brokers[i].id));
    const char *last = NULL;
    for (size_t i = 0; kinds & MR_RESOURCE_GROUP && i < image->group_settings.count; i++) {
        const char *group = mr_group_setting_owner(&image->group_settings.items[i]);
        if (!last || strcmp(last, group) != 0)
            add(req, MR_RESOURCE_GROUP, last = group);
    }
}

void mr_api_list_config_resources(struct mr_request *req, const Mr__ListConfigResourcesRequest *in,
                                  Mr__ListConfigResourcesResponse *out)
{
    bool only_metrics = req->is_kafka && req->head.kafka_version == 0;
    int32_t kinds = in->n_types || only_metrics ? 0 : ALL_KINDS;
    for (size_t i = 0; i < in->n_types; i++) {
        if (in->types[i] & ~ALL_KINDS || __builtin_popcount((unsigned)in->types[i]) != 1)
            out->error = MR_ERR_UNSUPPORTED_VERSION;
        kinds |= in->types[i];
    }
    if (!out->error)
        list(req, kinds, out);
    mr_request_reply(req);
}
