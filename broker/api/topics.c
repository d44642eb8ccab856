/* Creating, growing and deleting topics. The controller decides; the broker carries. */
#include "broker/api/wait.h"
#include "common/metadata/internal.h"

/* A creation lists its settings, as long as the response has not grown past this. */
enum { MAX_DESCRIBED_BYTES = 16 << 20 };

static void refuse_specs(struct mr_request *req, Mr__TopicSpec *const *specs, size_t count,
                         const struct mr_err *err)
{
    Mr__TopicResults *out = req->out;
    MR_REPEAT(&req->arena, out, topics, topic_result, count);
    for (size_t i = 0; i < count; i++) {
        out->topics[i]->name = specs[i]->name;
        MR_REPORT(req, out->topics[i], err);
    }
}

static void add_settings(struct mr_request *req, const Mr__TopicSpec *spec, Mr__TopicResult *result)
{
    struct mr_settings own = {MR_ARENA_NEW(&req->arena, struct mr_setting, spec->n_configs), 0};
    for (size_t i = 0; i < spec->n_configs; i++)
        own.items[own.count++] =
            (struct mr_setting){spec->configs[i]->name, spec->configs[i]->value};
    result->n_configs = mr_api_describe_topic(req, &own, result->min_in_sync, &result->configs);
}

static void on_created(struct mr_request *req, void *response, const struct mr_err *err)
{
    const Mr__CreateTopicsRequest *in = req->in;
    Mr__TopicResults *results = response;
    if (!results)
        refuse_specs(req, in->topics, in->n_topics, err);
    else
        req->out = results;
    for (size_t i = 0; results && i < MR_MIN(results->n_topics, in->n_topics); i++)
        if (!results->topics[i]->error && req->arena.used_bytes < MAX_DESCRIBED_BYTES)
            add_settings(req, in->topics[i], results->topics[i]);
    mr_request_reply(req);
}

/* The cluster's defaults are meant for users' topics. This one is made once and for all, so it
 * waits for brokers that are down, where another would do with fewer replicas. */
static void specify_internal_topic(struct mr_request *req, Mr__TopicSpec *spec)
{
    const struct mr_broker_config *config = mr_config_of(req);
    const struct mr_internal_topic_config *own = strcmp(spec->name, MR_OFFSETS_TOPIC) == 0
                                                     ? &config->offsets_topic
                                                     : &config->transactions_topic;
    const struct mr_setting settings[] = {
        {"cleanup.policy", "compact"},
        {"sync.before.ack", "true"},
        {"unclean.leader.election.enable", "false"},
        {"segment.bytes", mr_arena_printf(&req->arena, "%" PRId64, own->segment_bytes)},
    };
    size_t broker_count = mr_worker_view(mr_worker_of(req))->image->broker_count;
    if (!spec->n_assignments && spec->partition_count == -1)
        spec->partition_count = (int32_t)own->partitions;
    if (!spec->n_assignments && spec->replication_factor == -1)
        spec->replication_factor =
            own->replicas > 0 ? (int32_t)own->replicas : (int32_t)MR_MIN(broker_count, 3);
    MR_REPEAT(&req->arena, spec, configs, config_entry, MR_COUNT(settings));
    for (size_t i = 0; i < MR_COUNT(settings); i++) {
        spec->configs[i]->name = (char *)settings[i].name;
        spec->configs[i]->value = (char *)settings[i].value;
    }
}

void mr_api_apply_topic_defaults(struct mr_request *req, Mr__TopicSpec *spec)
{
    const struct mr_broker_config *config = mr_config_of(req);
    if (mr_topic_is_internal(spec->name))
        specify_internal_topic(req, spec);
    if (!spec->n_assignments && spec->partition_count == -1)
        spec->partition_count = (int32_t)config->default_partitions;
    if (!spec->n_assignments && spec->replication_factor == -1)
        spec->replication_factor = (int32_t)config->default_replicas;
}

void mr_api_create_topics(struct mr_request *req, Mr__CreateTopicsRequest *in,
                          MR_UNUSED Mr__TopicResults *out)
{
    for (size_t i = 0; i < in->n_topics; i++)
        mr_api_apply_topic_defaults(req, in->topics[i]);
    mr_forward(req, req->head.api, in, on_created);
}

static void on_grown(struct mr_request *req, void *response, const struct mr_err *err)
{
    const Mr__CreatePartitionsRequest *in = req->in;
    if (response)
        req->out = response;
    else
        refuse_specs(req, in->topics, in->n_topics, err);
    mr_request_reply(req);
}

void mr_api_create_partitions(struct mr_request *req, Mr__CreatePartitionsRequest *in,
                              MR_UNUSED Mr__TopicResults *out)
{
    mr_forward(req, req->head.api, in, on_grown);
}

static void on_deleted(struct mr_request *req, void *response, const struct mr_err *err)
{
    const Mr__DeleteTopicsRequest *in = req->in;
    Mr__TopicResults *out = req->out;
    if (response)
        req->out = response;
    else
        MR_REPEAT(&req->arena, out, topics, topic_result, in->n_topics);
    for (size_t i = 0; i < out->n_topics; i++) {
        out->topics[i]->name = in->topics[i]->name;
        out->topics[i]->topic_id = in->topics[i]->topic_id;
        MR_REPORT(req, out->topics[i], err);
    }
    mr_request_reply(req);
}

void mr_api_delete_topics(struct mr_request *req, Mr__DeleteTopicsRequest *in,
                          MR_UNUSED Mr__TopicResults *out)
{
    if (mr_config_of(req)->delete_topics)
        mr_forward(req, req->head.api, in, on_deleted);
    else
        on_deleted(req, NULL,
                   &(struct mr_err){MR_ERR_TOPIC_DELETION_DISABLED,
                                    "this broker has delete.topic.enable=false"});
}
