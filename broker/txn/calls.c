/* What a partition's leader and a transaction's coordinator need to call each other. */
#include "broker/txn/txn.h"

struct mr_partition *mr_txn_led_partition(const struct mr_view *view, const Mr__TxnPlace *place,
                                          struct mr_err *err)
{
    if (!view) {
        mr_err_format(err, MR_ERR_NOT_LEADER_OR_FOLLOWER, "the broker is not serving");
        return NULL;
    }
    const struct mr_topic *topic = mr_view_topic(view, place->topic, NULL, err);
    struct mr_partition *partition = topic ? mr_topic_partition(topic, place->index, err) : NULL;
    if (partition && mr_partition_bounds(partition, place->leader_epoch, false,
                                         &(struct mr_bounds){0}, err) != MR_OK)
        return NULL;
    return partition;
}

static void on_reply(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct mr_txn_call *call = context;
    if (response) {
        const Mr__TxnPlaceResults *results = response->body;
        call->out = *results;
        call->out.error_message = mr_arena_strdup(call->arena, results->error_message);
        call->out.errors =
            mr_arena_copy(call->arena, results->errors, results->n_errors * sizeof(int32_t));
    } else {
        call->out.error = MR_ERR_COORDINATOR_NOT_AVAILABLE;
        call->out.error_message = mr_arena_strdup(call->arena, err->message);
    }
    mr_response_free(response);
    call->done(call);
}

void mr_txns_call_broker(struct mr_txns *txns, int32_t broker_id, mr_api api,
                         struct mr_txn_call *call)
{
    mr_mesh_call(txns->config.mesh, txns->view ? txns->view->image : NULL, broker_id, api, call->in,
                 on_reply, call);
}
