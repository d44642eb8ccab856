#include "broker/txn/run.h"

#include "common/base/clock.h"
#include "common/base/say.h"

enum { FIRST_RETRY_MS = 10, LAST_RETRY_MS = 1000, MAX_PARKED_MS = 2000, WARN_AFTER_MS = 30000 };

struct mr_txn_run {
    struct mr_txn_table *table; /* NULL once it has stopped, and only waits for its calls. */
    struct mr_txn_entry *entry;
    enum { OPEN, DECIDING, MARKING } stage;
    struct mr_timer timer; /* For the timeout, and then for retries. */
    int64_t retry_ms, warn_at_ms;
    struct mr_job decision;
    size_t open_calls;
    struct mr_arena arena; /* For those. */
    struct mr_job **parked;
    size_t parked_count;
    struct mr_timer patience;
    LIST_ENTRY(mr_txn_run) link;
};

static void free_if_done(struct mr_txn_run *run)
{
    if (run->table || run->open_calls)
        return;
    mr_arena_free(&run->arena);
    free(run->parked);
    free(run);
}

static void detach(struct mr_txn_run *run)
{
    mr_timer_stop(&run->timer);
    mr_timer_stop(&run->patience);
    LIST_REMOVE(run, link);
    run->entry->run = NULL;
    run->table = NULL;
}

static void complete(struct mr_txn_run *run)
{
    struct mr_txn_table *table = run->table;
    struct mr_txn_entry *entry = run->entry;
    detach(run);
    mr_txn_complete(&entry->txn);
    mr_txn_table_store(table, entry);
    for (size_t i = 0; i < run->parked_count; i++) {
        struct mr_job *job = run->parked[i];
        job->err.code = MR_OK;
        if (job->run(job, table) != MR_JOB_PARKED)
            mr_job_finish(job);
    }
    free_if_done(run);
}

static void retry_later(struct mr_txn_run *run)
{
    run->retry_ms = MR_MIN(MR_MAX(2 * run->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
    mr_timer_start(&run->timer, run->retry_ms);
}

static void end_round(struct mr_txn_run *run)
{
    const struct mr_txn *txn = &run->entry->txn;
    const struct mr_txn_place *place = txn->places, *end = place + txn->place_count;
    while (place < end && place->is_marked)
        place++;
    if (place == end) {
        complete(run);
        return;
    }
    if (mr_now_ms() >= run->warn_at_ms) {
        run->warn_at_ms = INT64_MAX;
        mr_warn("the transaction of \"%s\" cannot end until partition %d of %s takes writes",
                run->entry->id, place->index, place->topic);
    }
    retry_later(run);
}

/* A partition that has a newer epoch of the producer has nothing open in this one. */
static void on_marked(struct mr_txn_call *call)
{
    struct mr_txn_run *run = call->owner;
    const Mr__MarkTxnRequest *in = call->in;
    for (size_t i = 0; run->table && i < in->n_places; i++) {
        int rc = mr_txn_result(&call->out, i);
        mr_txn_find(&run->entry->txn, in->places[i]->topic, in->places[i]->index)->is_marked =
            rc == MR_OK || rc == MR_ERR_INVALID_PRODUCER_EPOCH;
    }
    if (--run->open_calls == 0 && run->table)
        end_round(run);
    else
        free_if_done(run);
}

static Mr__MarkTxnRequest *new_request(struct mr_txn_run *run, const struct mr_image *image)
{
    const struct mr_txn *txn = &run->entry->txn;
    Mr__MarkTxnRequest *request = MR_MESSAGE(&run->arena, mark_txn_request);
    request->producer_id = txn->marker.id;
    request->producer_epoch = txn->marker.epoch;
    request->commit = txn->phase == MR_TXN_PREPARE_COMMIT;
    request->coordinator_epoch = mr_shard_leader_epoch(run->table->shard);
    request->number = txn->number;
    request->secret = mr_id_bytes(&run->arena, &image->secret);
    return request;
}

struct errand {
    int32_t leader;
    Mr__TxnPlace *place;
};

static int compare_leaders(const void *left, const void *right)
{
    const struct errand *a = left, *b = right;
    return (a->leader > b->leader) - (a->leader < b->leader);
}

/* A partition is added only if the coordinator knows it, so one that is unknown has been deleted.
 */
static size_t list_errands(struct mr_txn_run *run, const struct mr_image *image,
                           struct errand *errands)
{
    struct mr_txn *txn = &run->entry->txn;
    size_t count = 0;
    for (struct mr_txn_place *p = txn->places; p < txn->places + txn->place_count; p++) {
        ptrdiff_t at = mr_image_find_topic(image, p->topic);
        p->is_marked |= at < 0 || p->index >= image->topics[at]->partition_count;
        if (p->is_marked || image->topics[at]->partitions[p->index].leader == MR_NO_BROKER)
            continue;
        const struct mr_partition_info *info = &image->topics[at]->partitions[p->index];
        Mr__TxnPlace *place = MR_MESSAGE(&run->arena, txn_place);
        place->topic = mr_arena_strdup(&run->arena, p->topic);
        place->index = p->index;
        place->leader_epoch = info->leader_epoch;
        errands[count++] = (struct errand){info->leader, place};
    }
    qsort(errands, count, sizeof *errands, compare_leaders);
    return count;
}

static void send_markers(struct mr_txn_run *run)
{
    struct mr_txns *txns = run->table->txns;
    const struct mr_image *image = txns->view->image;
    mr_arena_free(&run->arena);
    struct errand *errands = MR_ARENA_NEW(&run->arena, struct errand, run->entry->txn.place_count);
    size_t count = list_errands(run, image, errands);
    Mr__TxnPlace **places = MR_ARENA_NEW(&run->arena, Mr__TxnPlace *, count);
    for (size_t i = 0; i < count;) {
        int32_t leader = errands[i].leader;
        Mr__MarkTxnRequest *request = new_request(run, image);
        for (request->places = places + i; i < count && errands[i].leader == leader; i++)
            request->places[request->n_places++] = errands[i].place;
        struct mr_txn_call *call = mr_arena_alloc(&run->arena, sizeof *call);
        *call =
            (struct mr_txn_call){&run->arena, request, MR__TXN_PLACE_RESULTS__INIT, on_marked, run};
        run->open_calls++;
        if (leader == txns->config.broker_id)
            mr_txns_mark(txns, call);
        else
            mr_txns_call_broker(txns, leader, MR_API_OF(MARK_TXN), call);
    }
    if (!count)
        end_round(run);
}

static int do_nothing(MR_UNUSED struct mr_job *job, MR_UNUSED void *data)
{
    return MR_OK;
}

static void on_decided(struct mr_job *job)
{
    struct mr_txn_run *run = MR_CONTAINER(job, struct mr_txn_run, decision);
    run->open_calls--;
    if (!run->table) {
        free_if_done(run);
    } else if (job->err.code != MR_OK) {
        retry_later(run);
    } else {
        run->stage = MARKING;
        send_markers(run);
    }
}

/* No marker may be written for an outcome that the next coordinator could lack. */
static void await_decision(struct mr_txn_run *run)
{
    run->decision = (struct mr_job){
        .partition = mr_shard_index(run->table->shard), .run = do_nothing, .done = on_decided};
    run->open_calls++;
    mr_state_run(run->table->txns->state, &run->decision);
}

static void time_out(struct mr_txn_run *run)
{
    struct mr_txn_entry *entry = run->entry;
    struct mr_txn_moment now;
    struct mr_err err;
    if (mr_txn_table_moment(run->table, &entry->txn, &now, &err) != MR_OK) {
        retry_later(run);
        return;
    }
    mr_info("aborting the transaction of \"%s\", which has outlasted its %d ms", entry->id,
            entry->txn.timeout_ms);
    mr_txn_time_out(&entry->txn, now);
    mr_txn_table_store(run->table, entry);
}

static void on_timer(struct mr_timer *timer)
{
    struct mr_txn_run *run = MR_CONTAINER(timer, struct mr_txn_run, timer);
    switch (run->stage) {
    case OPEN: time_out(run); break;
    case DECIDING: await_decision(run); break;
    case MARKING: send_markers(run); break;
    }
}

static void lose_patience(struct mr_timer *timer)
{
    struct mr_txn_run *run = MR_CONTAINER(timer, struct mr_txn_run, patience);
    for (size_t i = 0; i < run->parked_count; i++)
        mr_job_finish(run->parked[i]);
    run->parked_count = 0;
}

/* The wall clock says only what an earlier coordinator has used up, and cannot add to the time. */
static struct mr_txn_run *start(struct mr_txn_table *table, struct mr_txn_entry *entry)
{
    const struct mr_txn *txn = &entry->txn;
    struct mr_txn_run *run = MR_NEW(struct mr_txn_run);
    run->table = table;
    run->entry = entry;
    LIST_INSERT_HEAD(&table->runs, run, link);
    mr_timer_init(&run->timer, mr_shard_loop(table->shard), on_timer);
    mr_timer_init(&run->patience, mr_shard_loop(table->shard), lose_patience);
    int64_t used_ms = MR_MAX(mr_wall_ms() - txn->start_time_ms, 0);
    mr_timer_start(&run->timer, MR_MAX(txn->timeout_ms - used_ms, 0));
    return run;
}

void mr_txn_run_update(struct mr_txn_table *table, struct mr_txn_entry *entry)
{
    bool is_ending = mr_txn_is_ending(&entry->txn);
    if (!entry->run && (is_ending || entry->txn.phase == MR_TXN_ONGOING))
        entry->run = start(table, entry);
    struct mr_txn_run *run = entry->run;
    if (is_ending && run->stage == OPEN) {
        run->stage = DECIDING;
        run->warn_at_ms = mr_now_ms() + WARN_AFTER_MS;
        mr_timer_stop(&run->timer);
        await_decision(run);
    }
}

void mr_txn_run_park(struct mr_txn_run *run, struct mr_job *job)
{
    if (!run->parked_count)
        mr_timer_start(&run->patience, MAX_PARKED_MS);
    MR_PUSH(run->parked, run->parked_count, job);
}

void mr_txn_runs_retry(struct mr_txn_table *table)
{
    struct mr_txn_run *run;
    LIST_FOREACH(run, &table->runs, link)
        if (run->stage != OPEN && !run->open_calls)
            mr_timer_start(&run->timer, 0);
}

void mr_txn_runs_stop(struct mr_txn_table *table)
{
    for (struct mr_txn_run *run = LIST_FIRST(&table->runs), *next; run; run = next) {
        next = LIST_NEXT(run, link);
        detach(run);
        free_if_done(run);
    }
}
