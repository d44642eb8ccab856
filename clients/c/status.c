/* What one server says of itself and its cluster. */
#include "clients/c/admin.h"

enum { BROKERS = 1, CONTROLLERS = 2 }; /* Kafka's types of endpoint. */

static int judge(MR_UNUSED void *context, void *body, struct mr_err *err)
{
    const Mr__DescribeClusterResponse *response = body;
    if (!response->error)
        return MR_OK;
    return mr_err_set(err, response->error, "%s",
                      response->error_message ? response->error_message
                                              : mr_code_meaning(response->error));
}

static struct mr_broker_status broker_status(struct mr_arena *arena, const Mr__Broker *broker)
{
    size_t count = MR_MAX(broker->n_listeners, 1);
    struct mr_listener_info *listeners = MR_ARENA_NEW(arena, struct mr_listener_info, count);
    listeners[0] =
        (struct mr_listener_info){"", broker->host, broker->port}; /* Kafka's only one. */
    for (size_t i = 0; i < broker->n_listeners; i++)
        listeners[i] = (struct mr_listener_info){
            broker->listeners[i]->name, broker->listeners[i]->host, broker->listeners[i]->port};
    return (struct mr_broker_status){broker->id, broker->is_leaving, listeners, count};
}

const struct mr_server_status *mr_admin_server_status(mr_admin *admin, enum mr_server_kind kind,
                                                      struct mr_err *err)
{
    struct mr_client *client = &admin->client;
    Mr__DescribeClusterRequest request = MR__DESCRIBE_CLUSTER_REQUEST__INIT;
    request.endpoint_type = kind == MR_SERVER_CONTROLLER ? CONTROLLERS : BROKERS;
    request.include_listeners = true;
    struct mr_question question = {MR_API_OF(DESCRIBE_CLUSTER), &request, MR_ANY_BROKER,
                                   .judge = judge};
    struct mr_response *response = NULL;
    for (size_t i = 0; !response && i < client->seed_count; i++)
        response = mr_ask_once(client, &question,
                               mr_deadline_ms(client->config.client.connect_timeout_ms), err);
    if (!response)
        return NULL;

    const Mr__DescribeClusterResponse *body = response->body;
    struct mr_broker_status *members =
        MR_ARENA_NEW(&response->arena, struct mr_broker_status, body->n_brokers + 1);
    for (size_t i = 0; i < body->n_brokers; i++)
        members[i] = broker_status(&response->arena, body->brokers[i]);
    qsort(members, body->n_brokers, sizeof *members, mr_by_number);
    struct mr_server_status *status = MR_RESULT_NEW(response, struct mr_server_status);
    *status = (struct mr_server_status){.cluster_id = body->cluster_id,
                                        .broker_id = *body->listener ? body->controller_id : -1,
                                        .listener = body->listener,
                                        .trouble = body->trouble,
                                        .brokers = members,
                                        .broker_count = body->n_brokers};
    return status;
}
