/* A leader appends a transaction's markers, and waits until they are committed. */
#include "broker/txn/gate.h"
#include "broker/txn/txn.h"
#include "common/base/clock.h"
#include "common/metadata/internal.h"

enum { COMMIT_TIMEOUT_MS = 5000 };

struct mark {
    struct mr_marking *marking;
    const Mr__TxnPlace *place;
    int32_t *error;
    struct mr_watch watch;
    bool is_watching;
    struct mr_task on_commit;
};

struct offsets_mark {
    struct mr_job job;
    struct mark *mark;
};

struct mr_marking {
    struct mr_txns *txns;
    struct mr_txn_call *call;
    struct mark *marks;
    size_t unfinished;
    struct mr_timer deadline;
    struct mr_task end;
    LIST_ENTRY(mr_marking) link;
};

static void end(struct mr_task *task)
{
    struct mr_txn_call *call = MR_CONTAINER(task, struct mr_marking, end)->call;
    call->done(call);
}

static void count_down(struct mr_marking *self)
{
    if (--self->unfinished)
        return;
    LIST_REMOVE(self, link);
    mr_timer_stop(&self->deadline);
    mr_loop_post(self->txns->config.state.loop, &self->end);
}

/* Builds the marker. Returns the partition, if this broker leads it. */
static struct mr_partition *prepare(const struct mark *mark, uint8_t *batch, bool *is_needed,
                                    struct mr_err *err)
{
    const Mr__MarkTxnRequest *in = mark->marking->call->in;
    struct mr_marker marker = {in->producer_id, (int16_t)in->producer_epoch, in->coordinator_epoch,
                               in->commit};
    struct mr_partition *partition =
        mr_txn_led_partition(mark->marking->txns->view, mark->place, err);
    *is_needed = partition && mr_gate_close(partition, &marker, in->number);
    mr_marker_build(&marker, mr_wall_ms(), batch);
    return partition;
}

/* The groups' coordinator must see the marker, to apply or drop the offsets that wait for it. */
static int mark_offsets(struct mr_job *job, MR_UNUSED void *data)
{
    uint8_t batch[MR_MARKER_BYTES];
    bool is_needed;
    if (!prepare(MR_CONTAINER(job, struct offsets_mark, job)->mark, batch, &is_needed, &job->err))
        return job->err.code;
    return is_needed ? mr_shard_append(job->shard, batch, &job->err) : MR_OK;
}

static void on_offsets_marked(struct mr_job *job)
{
    struct mark *mark = MR_CONTAINER(job, struct offsets_mark, job)->mark;
    *mark->error = job->err.code;
    count_down(mark->marking);
}

static void stop_watching(struct mark *mark)
{
    if (!mark->is_watching)
        return;
    mark->is_watching = false;
    mr_watch_stop(&mark->watch);
    *mark->error = mark->watch.state == MR_WATCH_REACHED   ? MR_OK
                   : mark->watch.state == MR_WATCH_DEPOSED ? MR_ERR_NOT_LEADER_OR_FOLLOWER
                                                           : MR_ERR_REQUEST_TIMED_OUT;
    if (mark->watch.state == MR_WATCH_WAITING) /* So it has not posted the task. */
        mr_loop_post(mark->marking->txns->config.state.loop, &mark->on_commit);
}

static void on_commit(struct mr_task *task)
{
    struct mark *mark = MR_CONTAINER(task, struct mark, on_commit);
    stop_watching(mark);
    count_down(mark->marking);
}

static void on_fired(struct mr_watch *watch)
{
    struct mark *mark = MR_CONTAINER(watch, struct mark, watch);
    mr_loop_post(mark->marking->txns->config.state.loop, &mark->on_commit);
}

static void mark_records(struct mark *mark)
{
    uint8_t batch[MR_MARKER_BYTES];
    struct mr_appended appended;
    struct mr_err err;
    bool is_needed;
    struct mr_partition *partition = prepare(mark, batch, &is_needed, &err);
    if (!partition || (is_needed && mr_partition_append(partition, batch, true, mr_wall_ms(),
                                                        &appended, &err) != MR_OK))
        *mark->error = MR_MAX(err.code, MR_ERR_UNKNOWN_SERVER_ERROR);
    if (*mark->error != MR_OK || !is_needed)
        return;
    mark->watch = appended.watch;
    mark->watch.fire = on_fired;
    mark->is_watching = true;
    mark->marking->unfinished++;
    mr_watch_start(&mark->watch);
}

static void give_up(struct mr_timer *timer)
{
    struct mr_marking *self = MR_CONTAINER(timer, struct mr_marking, deadline);
    for (size_t i = 0; i < self->call->out.n_errors; i++)
        stop_watching(&self->marks[i]);
}

void mr_txns_stop_marking(struct mr_txns *txns)
{
    struct mr_marking *marking;
    LIST_FOREACH(marking, &txns->markings, link)
        give_up(&marking->deadline);
}

void mr_txns_mark(struct mr_txns *txns, struct mr_txn_call *call)
{
    const Mr__MarkTxnRequest *in = call->in;
    struct mr_marking *self = mr_arena_alloc(call->arena, sizeof *self);
    *self = (struct mr_marking){txns, call, MR_ARENA_NEW(call->arena, struct mark, in->n_places),
                                .unfinished = 1, .end.run = end};
    LIST_INSERT_HEAD(&txns->markings, self, link);
    mr_timer_init(&self->deadline, txns->config.state.loop, give_up);
    mr_timer_start(&self->deadline, COMMIT_TIMEOUT_MS);
    call->out.n_errors = in->n_places;
    call->out.errors = MR_ARENA_NEW(call->arena, int32_t, in->n_places);
    for (size_t i = 0; i < in->n_places; i++) {
        struct mark *mark = &self->marks[i];
        *mark =
            (struct mark){self, in->places[i], &call->out.errors[i], .on_commit.run = on_commit};
        if (strcmp(mark->place->topic, MR_OFFSETS_TOPIC) != 0) {
            mark_records(mark);
            continue;
        }
        struct offsets_mark *offsets = mr_arena_alloc(call->arena, sizeof *offsets);
        *offsets = (struct offsets_mark){
            {.partition = mark->place->index, .run = mark_offsets, .done = on_offsets_marked},
            mark};
        self->unfinished++;
        mr_state_run(txns->config.offsets, &offsets->job);
    }
    if (txns->view)
        mr_disk_start_sync(txns->config.state.disk);
    count_down(self);
}
