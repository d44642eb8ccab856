/* A leader asks a transaction's coordinator whether partitions are part of it. */
#include "broker/txn/gate.h"
#include "broker/txn/txn.h"
#include "common/metadata/internal.h"

struct admission {
    struct mr_txns *txns;
    struct mr_txn_call *call, question;
    struct mr_job job; /* If the coordinator is this broker. */
    struct mr_task task;
    struct entrance {
        struct mr_partition *partition;
        struct mr_ticket ticket;
    } * entrances;
};

static void open_gates(struct mr_txn_call *question)
{
    struct admission *self = question->owner;
    const Mr__JoinTxnRequest *in = question->in;
    Mr__TxnPlaceResults *out = &self->call->out;
    out->error = question->out.error;
    out->error_message = question->out.error_message;
    for (size_t i = 0; i < in->n_places; i++) {
        const struct entrance *entrance = &self->entrances[i];
        if (!entrance->partition)
            continue;
        out->errors[i] = mr_txn_result(&question->out, i);
        if (out->errors[i] == MR_OK)
            out->errors[i] = mr_gate_admit(entrance->partition, entrance->ticket, in->producer_id,
                                           (int16_t)in->producer_epoch, question->out.number);
        mr_partition_release(entrance->partition);
    }
    self->call->done(self->call);
}

static void after_job(struct mr_task *task)
{
    open_gates(&MR_CONTAINER(task, struct admission, task)->question);
}

static void on_job_done(struct mr_job *job)
{
    struct admission *self = MR_CONTAINER(job, struct admission, job);
    self->question.out.error = job->err.code;
    if (job->err.code != MR_OK)
        self->question.out.error_message = job->err.message;
    mr_loop_post(self->txns->config.state.loop, &self->task);
}

static int32_t find_coordinator(const struct mr_txns *txns, const char *transactional_id)
{
    ptrdiff_t at = txns->view ? mr_image_find_topic(txns->view->image, MR_TRANSACTIONS_TOPIC) : -1;
    if (at < 0)
        return txns->config.broker_id; /* Which refuses. */
    const struct mr_topic_info *topic = txns->view->image->topics[at];
    return topic->partitions[mr_state_partition(transactional_id, topic->partition_count)].leader;
}

void mr_txns_admit(struct mr_txns *txns, struct mr_txn_call *call)
{
    Mr__JoinTxnRequest *in = call->in;
    struct admission *self = mr_arena_alloc(call->arena, sizeof *self);
    *self = (struct admission){txns,
                               call,
                               {call->arena, in, MR__TXN_PLACE_RESULTS__INIT, open_gates, self},
                               {.key = in->transactional_id,
                                .run = mr_txn_job_join_txn,
                                .done = on_job_done,
                                .in = in,
                                .out = &self->question.out,
                                .arena = call->arena},
                               {.run = after_job},
                               MR_ARENA_NEW(call->arena, struct entrance, in->n_places)};
    call->out.n_errors = in->n_places;
    call->out.errors = MR_ARENA_NEW(call->arena, int32_t, in->n_places);
    for (size_t i = 0; i < in->n_places; i++) {
        struct mr_err err;
        struct mr_partition *partition = mr_txn_led_partition(txns->view, in->places[i], &err);
        if (partition)
            self->entrances[i] =
                (struct entrance){mr_partition_retain(partition), mr_gate_ticket(partition)};
        else
            call->out.errors[i] = err.code;
    }
    int32_t coordinator = find_coordinator(txns, in->transactional_id);
    if (coordinator == txns->config.broker_id) {
        mr_state_run(txns->state, &self->job);
    } else {
        in->secret = mr_id_bytes(call->arena, &txns->view->image->secret);
        mr_txns_call_broker(txns, coordinator, MR_API_OF(JOIN_TXN), &self->question);
    }
}
