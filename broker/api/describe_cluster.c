#include "broker/api/api.h"

enum { BROKER_ENDPOINT = 1, CONTROLLER_ENDPOINT = 2 };

static void describe_broker(struct mr_request *req, const struct mr_broker_info *info,
                            Mr__Broker *out)
{
    out->id = info->id;
    out->rack = mr_arena_strdup(&req->arena, info->rack);
    out->is_fenced = !info->is_live;
}

size_t mr_api_list_brokers(struct mr_request *req, const struct mr_image *image, bool with_fenced,
                           Mr__Broker ***brokers)
{
    size_t count = 0;
    *brokers = mr_messages_new(&req->arena, &mr__broker__descriptor, image->broker_count);
    for (size_t i = 0; i < image->broker_count; i++) {
        const struct mr_broker_info *info = &image->brokers[i];
        struct mr_address address;
        if ((!info->is_live && !with_fenced) ||
            !mr_api_broker_address(req, image, info->id, &address))
            continue;
        Mr__Broker *broker = (*brokers)[count++];
        describe_broker(req, info, broker);
        broker->host = mr_arena_strdup(&req->arena, address.host);
        broker->port = address.port;
    }
    return count;
}

static void list_with_listeners(struct mr_request *req, const struct mr_image *image,
                                bool with_fenced, Mr__DescribeClusterResponse *out)
{
    out->brokers = mr_messages_new(&req->arena, &mr__broker__descriptor, image->broker_count);
    for (size_t i = 0; i < image->broker_count; i++) {
        const struct mr_broker_info *info = &image->brokers[i];
        if (!info->is_live && !with_fenced)
            continue;
        Mr__Broker *broker = out->brokers[out->n_brokers++];
        describe_broker(req, info, broker);
        broker->is_leaving = info->is_leaving;
        broker->listeners = MR_ARENA_NEW(&req->arena, Mr__Listener *, MR_MAX_LISTENERS);
        struct mr_endpoint next;
        for (const char *list = info->endpoints;
             broker->n_listeners < MR_MAX_LISTENERS &&
             mr_api_next_endpoint(req, image, info, &list, &next);) {
            Mr__Listener *listener = broker->listeners[broker->n_listeners++] =
                MR_MESSAGE(&req->arena, listener);
            listener->name = mr_arena_strdup(&req->arena, next.name);
            listener->host = mr_arena_strdup(&req->arena, next.address.host);
            listener->port = next.address.port;
        }
    }
}

/* Any broker carries admin requests to the controller, so each names itself for them. */
void mr_api_describe_cluster(struct mr_request *req, const Mr__DescribeClusterRequest *in,
                             Mr__DescribeClusterResponse *out)
{
    const struct mr_image *image = mr_worker_view(mr_worker_of(req))->image;
    if (in->endpoint_type != BROKER_ENDPOINT) {
        out->error = in->endpoint_type == CONTROLLER_ENDPOINT ? MR_ERR_MISMATCHED_ENDPOINT_TYPE
                                                              : MR_ERR_UNSUPPORTED_ENDPOINT_TYPE;
        out->error_message = "this is a broker; connect to it as one";
    } else {
        out->cluster_id = mr_arena_strdup(&req->arena, mr_id_text(&image->cluster_id).text);
        out->controller_id = (int32_t)mr_config_of(req)->id;
        out->listener = (char *)mr_request_origin(req)->listener;
        if (!mr_worker_of(req)->services->has_controller)
            out->trouble = "no controller is in touch with the broker; check that ZooKeeper and a "
                           "millrace-controller are running";
        if (in->include_listeners)
            list_with_listeners(req, image, in->include_fenced_brokers, out);
        else
            out->n_brokers =
                mr_api_list_brokers(req, image, in->include_fenced_brokers, &out->brokers);
        if (in->include_cluster_operations)
            out->authorized_operations = MR_ALL_CLUSTER_OPERATIONS;
    }
    mr_request_reply(req);
}
