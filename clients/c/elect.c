#include "clients/c/admin.h"

/* A partition's own failure is a result. One that Kafka reports there for the whole request is not.
 */
static int judge_elections(MR_UNUSED void *context, void *body, struct mr_err *err)
{
    const Mr__ElectLeadersResponse *response = body;
    if (response->error)
        return mr_err_from_reply(err, response->error, response->error_message);
    if (response->n_topics != 1)
        return mr_err_strange_reply(err);
    for (size_t i = 0; i < response->topics[0]->n_results; i++) {
        const Mr__ElectionResult *result = response->topics[0]->results[i];
        if (result->error == MR_ERR_NOT_CONTROLLER || result->error == MR_ERR_REQUEST_TIMED_OUT)
            return mr_err_from_reply(err, result->error, result->error_message);
    }
    return MR_OK;
}

static struct mr_election_list *list_elections(struct mr_response *response)
{
    const Mr__ElectionTopic *topic = ((Mr__ElectLeadersResponse *)response->body)->topics[0];
    struct mr_election_info *elections =
        MR_ARENA_NEW(&response->arena, struct mr_election_info, topic->n_results + 1);
    for (size_t i = 0; i < topic->n_results; i++) {
        const Mr__ElectionResult *result = topic->results[i];
        const char *message = result->error_message;
        elections[i] = (struct mr_election_info){
            result->index, result->error,
            message && *message ? message : mr_code_meaning(result->error)};
    }
    qsort(elections, topic->n_results, sizeof *elections, mr_by_number);
    struct mr_election_list *list = MR_RESULT_NEW(response, struct mr_election_list);
    *list = (struct mr_election_list){elections, topic->n_results};
    return list;
}

const struct mr_election_list *mr_admin_elect_leaders(mr_admin *admin, const char *topic,
                                                      int32_t partition, enum mr_election_kind kind,
                                                      struct mr_err *err)
{
    const struct mr_topic_info *info = mr_admin_describe_topic(admin, topic, err);
    if (!info)
        return NULL;
    int32_t count = (int32_t)info->partition_count;
    mr_result_free(info);
    bool is_all = partition == MR_ALL_PARTITIONS;
    if (!is_all && (partition < 0 || partition >= count)) {
        mr_err_no_partition(err, topic, partition, count);
        return NULL;
    }
    struct mr_arena arena = {0};
    Mr__ElectLeadersRequest *request = MR_MESSAGE(&arena, elect_leaders_request);
    request->type = (int32_t)kind;
    request->timeout_ms = mr_admin_broker_timeout_ms(admin);
    Mr__ElectionTopic *named = *MR_REPEAT(&arena, request, topics, election_topic, 1);
    named->name = (char *)topic;
    named->n_partitions = is_all ? (size_t)count : 1;
    named->partitions = MR_ARENA_NEW(&arena, int32_t, named->n_partitions);
    for (size_t i = 0; i < named->n_partitions; i++)
        named->partitions[i] = is_all ? (int32_t)i : partition;
    struct mr_question question = {MR_API_OF(ELECT_LEADERS), request, MR_ANY_BROKER,
                                   .judge = judge_elections};
    struct mr_response *response =
        mr_ask(&admin->client, &question, admin->client.config.client.api_timeout_ms, err);
    mr_arena_free(&arena);
    return response ? list_elections(response) : NULL;
}
