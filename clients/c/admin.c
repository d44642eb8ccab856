#include "clients/c/admin.h"

/* A result points into the response that it came from, and both go at once. */
struct result {
    struct mr_response *response;
    max_align_t value[];
};

void *mr_result_new(struct mr_response *response, size_t size)
{
    struct result *result = mr_calloc(1, sizeof *result + size);
    result->response = response;
    return result->value;
}

void mr_result_free(const void *value)
{
    if (!value)
        return;
    struct result *result = MR_CONTAINER(value, struct result, value);
    mr_response_free(result->response);
    free(result);
}

mr_admin *mr_admin_open(const char *options, struct mr_err *err)
{
    mr_admin *admin = MR_NEW(mr_admin);
    if (mr_client_open(&admin->client, options, NULL, err) == MR_OK)
        return admin;
    free(admin);
    return NULL;
}

void mr_admin_close(mr_admin *admin)
{
    if (!admin)
        return;
    mr_client_stop(&admin->client);
    mr_client_free(&admin->client);
    free(admin);
}

static int64_t timeout_ms(const mr_admin *admin)
{
    return admin->client.config.client.api_timeout_ms;
}

int32_t mr_admin_broker_timeout_ms(const mr_admin *admin)
{
    return (int32_t)(MR_MIN(timeout_ms(admin), admin->client.config.client.request_timeout_ms) * 4 /
                     5);
}

int mr_admin_command(mr_admin *admin, const struct mr_question *question, struct mr_arena *arena,
                     struct mr_err *err)
{
    struct mr_response *response = mr_ask(&admin->client, question, timeout_ms(admin), err);
    int rc = response ? MR_OK : mr_err_failed(err);
    mr_response_free(response);
    mr_arena_free(arena);
    return rc;
}

static int judge_topics(MR_UNUSED void *context, void *body, struct mr_err *err)
{
    const Mr__TopicResults *results = body;
    if (results->n_topics != 1)
        return mr_err_strange_reply(err);
    const Mr__TopicResult *result = results->topics[0];
    return result->error ? mr_err_from_reply(err, result->error, result->error_message) : MR_OK;
}

static int topic_command(mr_admin *admin, mr_api api, void *request, struct mr_arena *arena,
                         struct mr_err *err)
{
    return mr_admin_command(
        admin, &(struct mr_question){api, request, MR_ANY_BROKER, .judge = judge_topics}, arena,
        err);
}

int mr_admin_create_topic(mr_admin *admin, const struct mr_new_topic *topic, struct mr_err *err)
{
    if (mr_check_text("the topic's name", topic->name, err) != MR_OK ||
        mr_settings_check(topic->settings, topic->setting_count, err) != MR_OK)
        return err->code;
    if (topic->replication_factor != (int16_t)topic->replication_factor)
        return mr_err_set(err, MR_ERR_INVALID_REPLICATION_FACTOR,
                          "the replication factor must be from 1 to the number of brokers");
    if (topic->assignment && (topic->partitions < 1 || topic->replication_factor < 1))
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "an assignment needs the number of partitions and of replicas");
    struct mr_arena arena = {0};
    Mr__CreateTopicsRequest *request = MR_MESSAGE(&arena, create_topics_request);
    request->timeout_ms = mr_admin_broker_timeout_ms(admin);
    request->validate_only = topic->validate_only;
    Mr__TopicSpec *spec = *MR_REPEAT(&arena, request, topics, topic_spec, 1);
    spec->name = (char *)topic->name;
    mr_settings_copy(MR_REPEAT(&arena, spec, configs, config_entry, topic->setting_count),
                     topic->settings, topic->setting_count);
    if (topic->assignment) {
        MR_REPEAT(&arena, spec, assignments, assignment, (size_t)topic->partitions);
    } else {
        spec->partition_count = topic->partitions ? topic->partitions : -1;
        spec->replication_factor = topic->replication_factor ? topic->replication_factor : -1;
    }
    for (size_t i = 0, replicas = (size_t)topic->replication_factor; i < spec->n_assignments; i++) {
        spec->assignments[i]->partition = (int32_t)i;
        spec->assignments[i]->n_brokers = replicas;
        spec->assignments[i]->brokers = (int32_t *)topic->assignment + i * replicas;
    }
    return topic_command(admin, MR_API_OF(CREATE_TOPICS), request, &arena, err);
}

int mr_admin_delete_topic(mr_admin *admin, const char *topic, struct mr_err *err)
{
    if (mr_check_text("the topic's name", topic, err) != MR_OK)
        return err->code;
    struct mr_arena arena = {0};
    Mr__DeleteTopicsRequest *request = MR_MESSAGE(&arena, delete_topics_request);
    request->timeout_ms = mr_admin_broker_timeout_ms(admin);
    Mr__TopicName *name = *MR_REPEAT(&arena, request, topics, topic_name, 1);
    name->name = (char *)topic;
    return topic_command(admin, MR_API_OF(DELETE_TOPICS), request, &arena, err);
}

int mr_admin_grow_topic(mr_admin *admin, const char *topic, int32_t partitions, struct mr_err *err)
{
    if (mr_check_text("the topic's name", topic, err) != MR_OK)
        return err->code;
    struct mr_arena arena = {0};
    Mr__CreatePartitionsRequest *request = MR_MESSAGE(&arena, create_partitions_request);
    request->timeout_ms = mr_admin_broker_timeout_ms(admin);
    Mr__TopicSpec *spec = *MR_REPEAT(&arena, request, topics, topic_spec, 1);
    spec->name = (char *)topic;
    spec->partition_count = partitions;
    return topic_command(admin, MR_API_OF(CREATE_PARTITIONS), request, &arena, err);
}

int mr_by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int mr_by_number(const void *a, const void *b)
{
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

static struct mr_topic_info topic_info(struct mr_arena *arena, const Mr__MetadataTopic *topic)
{
    struct mr_partition_info *partitions =
        MR_ARENA_NEW(arena, struct mr_partition_info, topic->n_partitions + 1);
    for (size_t i = 0; i < topic->n_partitions; i++) {
        const Mr__MetadataPartition *p = topic->partitions[i];
        partitions[i] = (struct mr_partition_info){
            .partition = p->index,
            .leader = p->leader,
            .leader_epoch = p->leader_epoch,
            .replicas = {p->replicas, p->n_replicas},
            .in_sync = {p->in_sync_replicas, p->n_in_sync_replicas},
            .offline = {p->offline_replicas, p->n_offline_replicas},
        };
    }
    qsort(partitions, topic->n_partitions, sizeof *partitions, mr_by_number);
    struct mr_topic_info info = {topic->name, .internal = topic->is_internal,
                                 .partitions = partitions, .partition_count = topic->n_partitions};
    struct mr_id id = mr_id_from(topic->topic_id);
    memcpy(info.id, id.bytes, sizeof info.id);
    return info;
}

static struct mr_response *ask_metadata(mr_admin *admin, bool all_topics, struct mr_err *err)
{
    Mr__MetadataRequest request = MR__METADATA_REQUEST__INIT;
    request.all_topics = all_topics;
    struct mr_question question = {MR_API_OF(METADATA), &request, .broker_id = MR_ANY_BROKER};
    return mr_ask(&admin->client, &question, timeout_ms(admin), err);
}

const struct mr_topic_list *mr_admin_list_topics(mr_admin *admin, struct mr_err *err)
{
    struct mr_response *response = ask_metadata(admin, true, err);
    if (!response)
        return NULL;
    const Mr__MetadataResponse *metadata = response->body;
    struct mr_topic_info *topics =
        MR_ARENA_NEW(&response->arena, struct mr_topic_info, metadata->n_topics + 1);
    for (size_t i = 0; i < metadata->n_topics; i++)
        topics[i] = topic_info(&response->arena, metadata->topics[i]);
    qsort(topics, metadata->n_topics, sizeof *topics, mr_by_name);
    struct mr_topic_list *list = MR_RESULT_NEW(response, struct mr_topic_list);
    *list = (struct mr_topic_list){topics, metadata->n_topics};
    return list;
}

const struct mr_topic_info *mr_admin_describe_topic(mr_admin *admin, const char *topic,
                                                    struct mr_err *err)
{
    struct mr_response *response =
        mr_ask_topic(&admin->client, topic, false, timeout_ms(admin), err);
    if (!response)
        return NULL;
    struct mr_topic_info *info = MR_RESULT_NEW(response, struct mr_topic_info);
    *info = topic_info(&response->arena, ((Mr__MetadataResponse *)response->body)->topics[0]);
    return info;
}

const struct mr_offset_list *mr_admin_list_offsets(mr_admin *admin, const char *topic,
                                                   int64_t timestamp_ms, struct mr_err *err)
{
    struct mr_response *response =
        mr_ask_topic(&admin->client, topic, false, timeout_ms(admin), err);
    if (!response)
        return NULL;
    size_t count = ((Mr__MetadataResponse *)response->body)->topics[0]->n_partitions;
    int64_t *offsets = MR_ARENA_NEW(&response->arena, int64_t, count);
    struct mr_offset_list *list = MR_RESULT_NEW(response, struct mr_offset_list);
    *list = (struct mr_offset_list){offsets, count};
    if (mr_ask_offsets(&admin->client, topic, 0, (int32_t)count, timestamp_ms, offsets, err) ==
        MR_OK)
        return list;
    mr_result_free(list);
    return NULL;
}

const struct mr_cluster_info *mr_admin_describe_cluster(mr_admin *admin, struct mr_err *err)
{
    struct mr_response *response = ask_metadata(admin, false, err);
    if (!response)
        return NULL;
    const Mr__MetadataResponse *metadata = response->body;
    struct mr_broker_info *brokers =
        MR_ARENA_NEW(&response->arena, struct mr_broker_info, metadata->n_brokers + 1);
    for (size_t i = 0; i < metadata->n_brokers; i++) {
        const Mr__Broker *broker = metadata->brokers[i];
        brokers[i] = (struct mr_broker_info){broker->id, broker->host, broker->port, broker->rack};
    }
    qsort(brokers, metadata->n_brokers, sizeof *brokers, mr_by_number);
    struct mr_cluster_info *info = MR_RESULT_NEW(response, struct mr_cluster_info);
    *info = (struct mr_cluster_info){metadata->cluster_id ? metadata->cluster_id : "",
                                     metadata->controller_id, brokers, metadata->n_brokers};
    return info;
}
