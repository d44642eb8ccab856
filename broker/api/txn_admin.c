/* What an operator asks about transactions, and the abort of one that hangs. */
#include "broker/api/txn_calls.h"
#include "common/metadata/internal.h"

enum { MAX_ASKED = 10000, MAX_DESCRIBED_BYTES = 64 << 20 };

static bool is_too_much(struct mr_request *req, size_t count)
{
    struct mr_err err;
    if (count <= MAX_ASKED)
        return false;
    mr_err_format(&err, MR_ERR_INVALID_REQUEST, "name at most %d transactions at once", MAX_ASKED);
    mr_request_fail(req, &err);
    return true;
}

static int describe_producers(struct mr_request *req, char *topic, Mr__ProducersPartition *out,
                              struct mr_err *err)
{
    struct mr_partition *partition = mr_txn_led_partition(
        mr_worker_view(mr_worker_of(req)), mr_api_new_place(req, topic, out->index), err);
    if (!partition)
        return err->code;
    if (req->arena.used_bytes > MAX_DESCRIBED_BYTES)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "ask about fewer partitions at once");
    struct mr_log *log = partition->log;
    pthread_mutex_lock(&log->lock);
    const struct mr_producer_state *state = log->producers.table;
    out->producers = MR_ARENA_NEW(&req->arena, Mr__ProducerState *, HASH_COUNT(state));
    for (; state; state = state->hh.next) {
        if (state->epoch < 0 && !state->open)
            continue;
        Mr__ProducerState *p = out->producers[out->n_producers++] =
            MR_MESSAGE(&req->arena, producer_state);
        p->producer_id = state->id;
        p->producer_epoch = state->epoch;
        p->last_sequence = mr_producer_last_sequence(state);
        p->last_timestamp_ms = mr_producer_last_timestamp_ms(state);
        p->coordinator_epoch = state->coordinator_epoch;
        p->transaction_offset = state->open ? state->open->first_offset : -1;
    }
    pthread_mutex_unlock(&log->lock);
    return MR_OK;
}

void mr_api_describe_producers(struct mr_request *req, const Mr__DescribeProducersRequest *in,
                               Mr__DescribeProducersResponse *out)
{
    MR_REPEAT(&req->arena, out, topics, producers_topic, in->n_topics);
    for (size_t t = 0; t < in->n_topics; t++) {
        const Mr__TxnTopic *asked = in->topics[t];
        out->topics[t]->name = asked->name;
        MR_REPEAT(&req->arena, out->topics[t], partitions, producers_partition,
                  asked->n_partitions);
        for (size_t p = 0; p < asked->n_partitions; p++) {
            Mr__ProducersPartition *result = out->topics[t]->partitions[p];
            struct mr_err err;
            result->index = asked->partitions[p];
            if (describe_producers(req, asked->name, result, &err) != MR_OK)
                MR_REPORT(req, result, &err);
        }
    }
    mr_request_reply(req);
}

void mr_api_describe_transactions(struct mr_request *req, const Mr__DescribeTransactionsRequest *in,
                                  Mr__DescribeTransactionsResponse *out)
{
    if (is_too_much(req, in->n_transactional_ids))
        return;
    struct mr_visit *visit = mr_visit_new(req, mr_txns_of(req)->state, NULL);
    MR_REPEAT(&req->arena, out, transactions, transaction_state, in->n_transactional_ids);
    for (size_t i = 0; i < in->n_transactional_ids; i++) {
        Mr__TransactionState *state = out->transactions[i];
        state->transactional_id = in->transactional_ids[i];
        mr_visit_add(visit,
                     MR_VISIT_JOB(state->transactional_id, mr_txn_job_describe, NULL, state));
    }
    mr_visit_start(visit);
}

static void reply_with_list(struct mr_request *req)
{
    Mr__ListTransactionsResponse *out = req->out;
    Mr__TransactionState **list = out->transactions;
    if (out->error == MR_ERR_NOT_COORDINATOR) /* Clients ask this broker again only after this. */
        out->error = MR_ERR_COORDINATOR_LOAD_IN_PROGRESS;
    if (out->error)
        out->n_transactions = 0;
    out->transactions =
        mr_arena_copy(&req->arena, list, out->n_transactions * sizeof(Mr__TransactionState *));
    free(list);
    mr_request_reply(req);
}

void mr_api_list_transactions(struct mr_request *req, Mr__ListTransactionsRequest *in,
                              Mr__ListTransactionsResponse *out)
{
    out->unknown_states = MR_ARENA_NEW(&req->arena, char *, in->n_states);
    for (size_t i = 0; i < in->n_states; i++)
        if (!mr_txn_is_state_name(in->states[i]))
            out->unknown_states[out->n_unknown_states++] = in->states[i];
    if (in->n_producer_ids)
        qsort(in->producer_ids, in->n_producer_ids, sizeof *in->producer_ids, mr_compare_ids);

    struct mr_visit *visit = mr_visit_new(req, mr_txns_of(req)->state, reply_with_list);
    mr_visit_add_led(visit, MR_TRANSACTIONS_TOPIC,
                     MR_VISIT_JOB(NULL, mr_txn_job_list_transactions, in, out));
    mr_visit_start(visit);
}

static void reply_with_markers(struct mr_request *req)
{
    const Mr__WriteTxnMarkersRequest *in = req->in;
    const Mr__WriteTxnMarkersResponse *out = req->out;
    const struct mr_txn_call *calls = req->state;
    for (size_t m = 0; m < out->n_markers; m++) {
        const Mr__TxnMarkerResult *marker = out->markers[m];
        for (size_t t = 0, place = 0; t < marker->n_topics; t++) {
            for (size_t p = 0; p < marker->topics[t]->n_partitions; p++) {
                Mr__TxnPartitionResult *result = marker->topics[t]->partitions[p];
                result->error = in->markers[m]->commit ? MR_ERR_CLUSTER_AUTHORIZATION_FAILED
                                                       : mr_txn_result(&calls[m].out, place++);
                if (in->markers[m]->commit)
                    result->error_message = "only a transaction's coordinator may commit it";
            }
        }
    }
    mr_request_reply(req);
}

void mr_api_write_txn_markers(struct mr_request *req, const Mr__WriteTxnMarkersRequest *in,
                              Mr__WriteTxnMarkersResponse *out)
{
    if (is_too_much(req, in->n_markers))
        return;
    struct mr_txn_call *calls = req->state =
        MR_ARENA_NEW(&req->arena, struct mr_txn_call, in->n_markers);
    MR_REPEAT(&req->arena, out, markers, txn_marker_result, in->n_markers);
    for (size_t m = 0; m < in->n_markers; m++) {
        const Mr__TxnMarker *asked = in->markers[m];
        Mr__MarkTxnRequest *mark = calls[m].in = MR_MESSAGE(&req->arena, mark_txn_request);
        out->markers[m]->producer_id = mark->producer_id = asked->producer_id;
        out->markers[m]->n_topics = asked->n_topics;
        mark->producer_epoch = MR_MAX(MR_MIN(asked->producer_epoch, INT16_MAX), -1);
        mark->coordinator_epoch = asked->coordinator_epoch;
        mark->number = MR_TXN_BY_OPERATOR;
        size_t count = mr_api_list_places(req, asked->topics, asked->n_topics, &mark->places,
                                          &out->markers[m]->topics);
        mark->n_places = asked->commit ? 0 : count;
    }
    mr_api_call_txns(req, mr_txns_mark, calls, in->n_markers, reply_with_markers);
}
