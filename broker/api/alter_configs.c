#include "broker/api/wait.h"

static void on_altered(struct mr_request *req, void *response, const struct mr_err *err)
{
    const Mr__AlterConfigsRequest *in = req->in;
    Mr__ConfigResults *out = req->out;
    if (response)
        req->out = response;
    else
        MR_REPEAT(&req->arena, out, resources, config_resource, in->n_resources);
    for (size_t i = 0; i < out->n_resources; i++) {
        out->resources[i]->type = in->resources[i]->type;
        out->resources[i]->name = in->resources[i]->name;
        MR_REPORT(req, out->resources[i], err);
    }
    mr_request_reply(req);
}

void mr_api_alter_configs(struct mr_request *req, Mr__AlterConfigsRequest *in,
                          MR_UNUSED Mr__ConfigResults *out)
{
    mr_forward(req, req->head.api, in, on_altered);
}
