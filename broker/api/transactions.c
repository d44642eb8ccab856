/* What a producer asks of its transaction's coordinator. */
#include "broker/api/txn_calls.h"
#include "broker/api/wait.h"
#include "common/metadata/internal.h"

enum { FIRST_VERSION_WITH_FENCED = 2 };

static void join(struct mr_request *req, Mr__JoinTxnRequest *in, void (*done)(struct mr_request *))
{
    Mr__TxnPlaceResults *results = req->state = MR_MESSAGE(&req->arena, txn_place_results);
    mr_visit(req, mr_txns_of(req)->state,
             MR_VISIT_JOB(in->transactional_id, mr_txn_job_join_txn, in, results), done);
}

static void reply_for_partitions(struct mr_request *req)
{
    const Mr__TxnPlaceResults *results = req->state;
    Mr__AddPartitionsToTxnResponse *out = req->out;
    for (size_t t = 0, place = 0; t < out->n_topics; t++) {
        for (size_t p = 0; p < out->topics[t]->n_partitions; p++) {
            Mr__TxnPartitionResult *result = out->topics[t]->partitions[p];
            result->error = mr_api_fenced_since(req, FIRST_VERSION_WITH_FENCED,
                                                mr_txn_result(results, place++));
            result->error_message = results->error_message;
        }
    }
    mr_request_reply(req);
}

void mr_api_add_partitions_to_txn(struct mr_request *req, const Mr__AddPartitionsToTxnRequest *in,
                                  Mr__AddPartitionsToTxnResponse *out)
{
    Mr__JoinTxnRequest *add =
        mr_api_new_join(req, in->transactional_id, in->producer_id, in->producer_epoch, 0);
    add->n_places = mr_api_list_places(req, in->topics, in->n_topics, &add->places, &out->topics);
    out->n_topics = in->n_topics;
    bool any_is_internal = false;
    for (size_t t = 0; t < in->n_topics; t++)
        any_is_internal |= mr_topic_is_internal(in->topics[t]->name);
    if (!any_is_internal) {
        join(req, add, reply_for_partitions);
        return;
    }
    for (size_t t = 0; t < out->n_topics; t++)
        for (size_t p = 0; p < out->topics[t]->n_partitions; p++)
            out->topics[t]->partitions[p]->error = mr_topic_is_internal(out->topics[t]->name)
                                                       ? MR_ERR_TOPIC_AUTHORIZATION_FAILED
                                                       : MR_ERR_OPERATION_NOT_ATTEMPTED;
    mr_request_reply(req);
}

static void reply_for_offsets(struct mr_request *req)
{
    const Mr__TxnPlaceResults *results = req->state;
    Mr__AddOffsetsToTxnResponse *out = req->out;
    out->error = mr_api_fenced_since(req, FIRST_VERSION_WITH_FENCED, mr_txn_result(results, 0));
    out->error_message = results->error_message;
    mr_request_reply(req);
}

static void add_offsets(struct mr_request *req, MR_UNUSED void *response,
                        MR_UNUSED const struct mr_err *failure)
{
    const Mr__AddOffsetsToTxnRequest *in = req->in;
    Mr__JoinTxnRequest *add =
        mr_api_new_join(req, in->transactional_id, in->producer_id, in->producer_epoch, 1);
    if (req->session && (add->places[add->n_places++] = mr_api_place_of_group(req, in->group))) {
        join(req, add, reply_for_offsets);
        return;
    }
    Mr__AddOffsetsToTxnResponse *out = req->out;
    out->error = MR_ERR_COORDINATOR_NOT_AVAILABLE;
    out->error_message = MR_OFFSETS_TOPIC " cannot be created yet";
    mr_request_reply(req);
}

Mr__TxnPlace *mr_api_place_of_group(struct mr_request *req, const char *group)
{
    const struct mr_image *image = mr_worker_view(mr_worker_of(req))->image;
    ptrdiff_t at = mr_image_find_topic(image, MR_OFFSETS_TOPIC);
    return at < 0 ? NULL
                  : mr_api_new_place(req, MR_OFFSETS_TOPIC,
                                     mr_state_partition(group, image->topics[at]->partition_count));
}

/* A producer sends this before it looks for the group's coordinator. */
void mr_api_add_offsets_to_txn(struct mr_request *req, const Mr__AddOffsetsToTxnRequest *in,
                               MR_UNUSED Mr__AddOffsetsToTxnResponse *out)
{
    if (mr_api_place_of_group(req, in->group))
        add_offsets(req, NULL, NULL);
    else
        mr_api_create_internal_topic(req, MR_OFFSETS_TOPIC, add_offsets);
}

static void reply_for_end(struct mr_request *req)
{
    Mr__EndTxnResponse *out = req->out;
    out->error = mr_api_fenced_since(req, FIRST_VERSION_WITH_FENCED, out->error);
    if (out->error)
        out->producer_id = out->producer_epoch = -1;
    mr_request_reply(req);
}

void mr_api_end_txn(struct mr_request *req, Mr__EndTxnRequest *in, Mr__EndTxnResponse *out)
{
    mr_visit(req, mr_txns_of(req)->state,
             MR_VISIT_JOB(in->transactional_id, mr_txn_job_end_txn, in, out), reply_for_end);
}
