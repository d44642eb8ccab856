#include "broker/api/api.h"

enum { BROKER_ENDPOINT = 1 };

bool mr_api_broker_address(MR_UNUSED const struct mr_request *req, const struct mr_image *image,
                           int32_t id, struct mr_address *address)
{
    const struct mr_broker_info *broker = mr_image_broker(image, id);
    if (broker)
        *address = broker->address;
    return broker;
}

size_t mr_api_list_brokers(struct mr_request *req, const struct mr_image *image, bool with_fenced,
                           Mr__Broker ***brokers)
{
    size_t count = 0;
    *brokers = mr_messages_new(&req->arena, &mr__broker__descriptor, image->broker_count);
    for (size_t i = 0; i < image->broker_count; i++) {
        const struct mr_broker_info *info = &image->brokers[i];
        if (!info->is_live && !with_fenced)
            continue;
        Mr__Broker *broker = (*brokers)[count++];
        broker->id = info->id;
        broker->host = mr_arena_strdup(&req->arena, info->address.host);
        broker->port = info->address.port;
        broker->rack = mr_arena_strdup(&req->arena, info->rack);
        broker->is_fenced = !info->is_live;
    }
    return count;
}

/* Any broker carries admin requests to the controller, so each names itself for them. */
void mr_api_describe_cluster(struct mr_request *req, const Mr__DescribeClusterRequest *in,
                             Mr__DescribeClusterResponse *out)
{
    const struct mr_image *image = mr_worker_view(mr_worker_of(req))->image;
    if (in->endpoint_type != BROKER_ENDPOINT) {
        out->error = MR_ERR_MISMATCHED_ENDPOINT_TYPE;
        out->error_message = "this is a broker; connect to it as one";
    } else {
        out->cluster_id = mr_arena_strdup(&req->arena, mr_id_text(&image->cluster_id).text);
        out->controller_id = (int32_t)mr_config_of(req)->id;
        out->n_brokers = mr_api_list_brokers(req, image, in->include_fenced_brokers, &out->brokers);
        if (in->include_cluster_operations)
            out->authorized_operations = MR_ALL_CLUSTER_OPERATIONS;
    }
    mr_request_reply(req);
}
