#include "broker/api/wait.h"

/* Version 0 of Kafka's response has no error of its own, so each partition gets it too. */
static void refuse(struct mr_request *req, const struct mr_err *err)
{
    const Mr__ElectLeadersRequest *in = req->in;
    Mr__ElectLeadersResponse *out = req->out;
    MR_REPORT(req, out, err);
    MR_REPEAT(&req->arena, out, topics, election_topic, in->n_topics);
    for (size_t t = 0; t < in->n_topics; t++) {
        Mr__ElectionTopic *topic = out->topics[t];
        topic->name = in->topics[t]->name;
        MR_REPEAT(&req->arena, topic, results, election_result, in->topics[t]->n_partitions);
        for (size_t p = 0; p < topic->n_results; p++) {
            topic->results[p]->index = in->topics[t]->partitions[p];
            topic->results[p]->error = out->error;
        }
    }
}

static void on_elected(struct mr_request *req, void *response, const struct mr_err *err)
{
    if (response)
        req->out = response;
    else
        refuse(req, err);
    mr_request_reply(req);
}

void mr_api_elect_leaders(struct mr_request *req, Mr__ElectLeadersRequest *in,
                          MR_UNUSED Mr__ElectLeadersResponse *out)
{
    mr_forward(req, req->head.api, in, on_elected);
}
