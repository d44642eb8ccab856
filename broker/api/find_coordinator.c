/* A key's coordinator is the leader of its partition of an internal topic, which the first such
 * request creates. */
#include "broker/api/wait.h"
#include "broker/state/state.h"
#include "common/metadata/internal.h"

static const char *const topics_by_key_type[] = {MR_OFFSETS_TOPIC, MR_TRANSACTIONS_TOPIC};

static int locate(struct mr_request *req, const struct mr_image *image,
                  const struct mr_topic_info *topic, Mr__Coordinator *out, struct mr_err *err)
{
    int32_t index = mr_state_partition(out->key, topic->partition_count);
    struct mr_address address;
    if (!mr_api_broker_address(req, image, topic->partitions[index].leader, &address))
        return mr_err_set(err, MR_ERR_COORDINATOR_NOT_AVAILABLE,
                          "partition %d of %s has no leader that this listener reaches", index,
                          topic->name);
    out->broker_id = topic->partitions[index].leader;
    out->host = mr_arena_strdup(&req->arena, address.host);
    out->port = address.port;
    return MR_OK;
}

/* Err says why, if there is no topic. */
static void reply(struct mr_request *req, const char *topic, struct mr_err *err)
{
    const Mr__FindCoordinatorRequest *in = req->in;
    Mr__FindCoordinatorResponse *out = req->out;
    const struct mr_image *image = mr_worker_view(mr_worker_of(req))->image;
    ptrdiff_t at = mr_image_find_topic(image, topic);
    MR_REPEAT(&req->arena, out, coordinators, coordinator, in->n_keys);
    for (size_t i = 0; i < in->n_keys; i++) {
        out->coordinators[i]->key = in->keys[i];
        if (at < 0 || locate(req, image, image->topics[at], out->coordinators[i], err) != MR_OK)
            MR_REPORT(req, out->coordinators[i], err);
    }
    mr_request_reply(req);
}

static void on_created(struct mr_request *req, void *response, const struct mr_err *failure)
{
    const char *topic = topics_by_key_type[((const Mr__FindCoordinatorRequest *)req->in)->key_type];
    const Mr__TopicResults *results = response;
    const char *cause = results ? results->topics[0]->error_message : failure->message;
    struct mr_err err;
    mr_err_format(&err, MR_ERR_COORDINATOR_NOT_AVAILABLE, "cannot create %s: %s", topic,
                  cause ? cause : "it was deleted");
    reply(req, topic, &err);
}

void mr_api_create_internal_topic(struct mr_request *req, const char *topic, mr_forwarded_fn *done)
{
    Mr__CreateTopicsRequest *create = MR_MESSAGE(&req->arena, create_topics_request);
    MR_REPEAT(&req->arena, create, topics, topic_spec, 1);
    create->topics[0]->name = (char *)topic;
    mr_api_apply_topic_defaults(req, create->topics[0]);
    mr_forward(req, MR_API_OF(CREATE_TOPICS), create, done);
}

void mr_api_find_coordinator(struct mr_request *req, const Mr__FindCoordinatorRequest *in,
                             MR_UNUSED Mr__FindCoordinatorResponse *out)
{
    struct mr_err err = {MR_ERR_INVALID_REQUEST,
                         "the key type must be 0, for a group, or 1, for a transactional id"};
    const char *topic =
        (size_t)in->key_type < MR_COUNT(topics_by_key_type) ? topics_by_key_type[in->key_type] : "";
    if (!*topic || mr_image_find_topic(mr_worker_view(mr_worker_of(req))->image, topic) >= 0) {
        reply(req, topic, &err);
        return;
    }
    mr_api_create_internal_topic(req, topic, on_created);
}
