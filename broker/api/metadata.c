#include "broker/api/wait.h"
#include "common/metadata/internal.h"

static void describe_partition(struct mr_arena *arena, const struct mr_image *image,
                               const struct mr_partition_info *info, Mr__MetadataPartition *out)
{
    out->leader = info->leader;
    out->leader_epoch = info->leader_epoch;
    if (info->leader == MR_NO_BROKER)
        out->error = MR_ERR_LEADER_NOT_AVAILABLE;
    out->replicas = MR_ARENA_NEW(arena, int32_t, (size_t)3 * info->replica_count);
    out->in_sync_replicas = out->replicas + info->replica_count;
    out->offline_replicas = out->in_sync_replicas + info->replica_count;
    for (size_t i = 0; i < info->replica_count; i++) {
        int32_t id = out->replicas[out->n_replicas++] = info->replicas[i];
        const struct mr_broker_info *broker = mr_image_broker(image, id);
        if (info->in_sync >> i & 1)
            out->in_sync_replicas[out->n_in_sync_replicas++] = id;
        if (!broker || !broker->is_live)
            out->offline_replicas[out->n_offline_replicas++] = id;
    }
}

void mr_api_describe_partitions(struct mr_request *req, const struct mr_image *image,
                                const struct mr_topic_info *info, int32_t first, int32_t end,
                                Mr__MetadataTopic *out)
{
    out->name = mr_arena_strdup(&req->arena, info->name);
    out->topic_id = mr_id_bytes(&req->arena, &info->id);
    out->is_internal = mr_topic_is_internal(info->name);
    MR_REPEAT(&req->arena, out, partitions, metadata_partition, (size_t)(end - first));
    for (int32_t i = first; i < end; i++) {
        out->partitions[i - first]->index = i;
        describe_partition(&req->arena, image, &info->partitions[i], out->partitions[i - first]);
    }
}

/* Why a topic is still missing after the controller was asked for it. */
static void explain_creation(const Mr__TopicResults *created, size_t *next, const char *name,
                             const struct mr_err *call_failure, struct mr_err *err)
{
    while (created && *next < created->n_topics && strcmp(created->topics[*next]->name, name) < 0)
        ++*next;
    const Mr__TopicResult *result =
        created && *next < created->n_topics ? created->topics[*next] : NULL;
    if (!created)
        mr_err_format(err, MR_ERR_LEADER_NOT_AVAILABLE, "cannot create \"%s\" now: %s", name,
                      call_failure->message);
    else if (result && strcmp(result->name, name) == 0 && result->error &&
             result->error != MR_ERR_TOPIC_ALREADY_EXISTS)
        mr_err_format(
            err, mr_code_is_retriable(result->error) ? MR_ERR_LEADER_NOT_AVAILABLE : result->error,
            "cannot create \"%s\": %s", name, result->error_message ? result->error_message : "");
}

static int compare_broker(const void *id, const void *broker)
{
    int32_t wanted = *(const int32_t *)id, other = (*(Mr__Broker *const *)broker)->id;
    return (wanted > other) - (wanted < other);
}

/* A leader that lacks the client's listener is none that the client can use. */
static void hide_unlisted_leaders(const struct mr_request *req, Mr__MetadataResponse *out)
{
    bool knows_code = !req->is_kafka || req->head.kafka_version >= 6;
    for (size_t t = 0; t < out->n_topics; t++) {
        for (size_t p = 0; p < out->topics[t]->n_partitions; p++) {
            Mr__MetadataPartition *partition = out->topics[t]->partitions[p];
            if (partition->leader != MR_NO_BROKER &&
                !bsearch(&partition->leader, out->brokers, out->n_brokers, sizeof(Mr__Broker *),
                         compare_broker)) {
                partition->leader = MR_NO_BROKER;
                partition->error =
                    knows_code ? MR_ERR_LISTENER_NOT_FOUND : MR_ERR_LEADER_NOT_AVAILABLE;
            }
        }
    }
}

/* Both arguments are NULL unless the controller was asked to create topics. */
static void reply(struct mr_request *req, void *created, const struct mr_err *call_failure)
{
    const Mr__MetadataRequest *in = req->in;
    Mr__MetadataResponse *out = req->out;
    const struct mr_view *view = mr_worker_view(mr_worker_of(req));
    const struct mr_image *image = view->image;
    out->n_brokers = mr_api_list_brokers(req, image, false, &out->brokers);
    out->cluster_id = mr_arena_strdup(&req->arena, mr_id_text(&image->cluster_id).text);
    out->controller_id = (int32_t)mr_config_of(req)->id;
    if (in->include_cluster_operations)
        out->authorized_operations = MR_ALL_CLUSTER_OPERATIONS;

    MR_REPEAT(&req->arena, out, topics, metadata_topic,
              in->all_topics ? image->topic_count : in->n_topics);
    for (size_t i = 0, next_created = 0; i < out->n_topics; i++) {
        if (in->include_topic_operations)
            out->topics[i]->authorized_operations = MR_ALL_TOPIC_OPERATIONS;
        if (in->all_topics) {
            mr_api_describe_partitions(req, image, image->topics[i], 0,
                                       image->topics[i]->partition_count, out->topics[i]);
            continue;
        }
        const Mr__TopicName *asked = in->topics[i];
        struct mr_id id = mr_id_from(asked->topic_id);
        struct mr_err err;
        const struct mr_topic *topic = mr_view_topic(view, asked->name, &id, &err);
        if (topic) {
            mr_api_describe_partitions(req, image, topic->info, 0, topic->info->partition_count,
                                       out->topics[i]);
            continue;
        }
        if (!mr_id_is_set(&id) && mr_topic_name_check(asked->name, &err) == MR_OK && call_failure)
            explain_creation(created, &next_created, asked->name, call_failure, &err);
        if (mr_id_is_set(&id))
            out->topics[i]->authorized_operations = INT32_MIN;
        out->topics[i]->name = mr_id_is_set(&id) ? NULL : asked->name;
        out->topics[i]->topic_id = asked->topic_id;
        MR_REPORT(req, out->topics[i], &err);
    }
    if (out->n_brokers < image->broker_count)
        hide_unlisted_leaders(req, out);
    mr_request_reply(req);
}

static int compare_topics(const void *left, const void *right)
{
    const Mr__TopicName *a = *(Mr__TopicName *const *)left, *b = *(Mr__TopicName *const *)right;
    struct mr_id a_id = mr_id_from(a->topic_id), b_id = mr_id_from(b->topic_id);
    int order = memcmp(&a_id, &b_id, sizeof a_id);
    return order || mr_id_is_set(&a_id) ? order : strcmp(a->name, b->name);
}

void mr_api_sort_topic_names(Mr__TopicName **names, size_t *count)
{
    size_t kept = 0;
    if (*count)
        qsort(names, *count, sizeof(Mr__TopicName *), compare_topics);
    for (size_t i = 0; i < *count; i++)
        if (!kept || compare_topics(&names[kept - 1], &names[i]) != 0)
            names[kept++] = names[i];
    *count = kept;
}

static Mr__CreateTopicsRequest *missing_topics(struct mr_request *req,
                                               const Mr__MetadataRequest *in)
{
    const struct mr_image *image = mr_worker_view(mr_worker_of(req))->image;
    Mr__CreateTopicsRequest *create = MR_MESSAGE(&req->arena, create_topics_request);
    create->topics = MR_ARENA_NEW(&req->arena, Mr__TopicSpec *, in->n_topics);
    for (size_t i = 0; i < in->n_topics; i++) {
        const Mr__TopicName *asked = in->topics[i];
        if (asked->topic_id.len || mr_image_find_topic(image, asked->name) >= 0 ||
            mr_topic_name_check(asked->name, &(struct mr_err){0}) != MR_OK)
            continue;
        Mr__TopicSpec *spec = create->topics[create->n_topics++] =
            MR_MESSAGE(&req->arena, topic_spec);
        spec->name = asked->name;
        mr_api_apply_topic_defaults(req, spec);
    }
    return create->n_topics ? create : NULL;
}

void mr_api_metadata(struct mr_request *req, Mr__MetadataRequest *in,
                     MR_UNUSED Mr__MetadataResponse *out)
{
    mr_api_sort_topic_names(in->topics, &in->n_topics);
    bool may_create = in->allow_auto_create && mr_config_of(req)->auto_create_topics;
    Mr__CreateTopicsRequest *create = may_create ? missing_topics(req, in) : NULL;
    if (create)
        mr_forward(req, MR_API_OF(CREATE_TOPICS), create, reply);
    else
        reply(req, NULL, NULL);
}
