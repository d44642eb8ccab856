/* Carries fetches and their replies between real replicas. Nothing is sent again unless a
 * connection breaks or a leader refuses, so a replica that waits for the wrong thing stays stuck.
 */
#include "tests/sim/sim.h"

static mr_sim_handler on_reply;

static struct mr_sim_replica *replica_at(struct mr_sim *sim, int id, int topic)
{
    return &sim->brokers[id].process.replicas[topic];
}

static void refuse(struct mr_sim *sim, struct mr_sim_connection *connection, int topic,
                   int64_t fetch_id, int error)
{
    mr_sim_send(
        sim, connection, connection->ends[1].node,
        MR_EVENT(on_reply, .topic = topic, .error = error, .reply.head.fetch_id = fetch_id));
}

void mr_sim_end_term(struct mr_sim *sim, int id, int topic)
{
    struct mr_sim_replica *replica = replica_at(sim, id, topic);
    for (int peer = 0; peer < sim->broker_count; peer++) {
        struct mr_sim_standing *standing = &replica->standing[peer];
        if (standing->connection)
            refuse(sim, standing->connection, topic, standing->fetch.id,
                   MR_ERR_FENCED_LEADER_EPOCH);
        standing->connection = NULL;
    }
    if (replica->awaits_commit < replica->written_end)
        MR_REACHED(sim, ABANDONED);
    replica->awaits_disk = replica->awaits_commit = replica->written_end = 0;
    replica->fetching_on = NULL;
    replica->backs_off = false;
    replica->cuts = 0;
}

static void serve(struct mr_sim *sim, int id, int topic, struct mr_sim_standing *standing)
{
    const struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    const struct mr_replica *state = &replica_at(sim, id, topic)->state;
    int offset = (int)standing->fetch.log_end.offset;
    int64_t news = mr_cleaning_sum(&state->cleaning);
    bool has_news =
        state->high_watermark != standing->sent_high_watermark || news != standing->sent_news;
    if (offset < log->start) {
        refuse(sim, standing->connection, topic, standing->fetch.id, MR_ERR_OFFSET_OUT_OF_RANGE);
        standing->connection = NULL;
        return;
    }
    if (offset >= log->end && !has_news)
        return;
    struct mr_sim_event event = {.run = on_reply,
                                 .topic = topic,
                                 .reply.head = {standing->fetch.id,
                                                .high_watermark = state->high_watermark,
                                                .cleaning = state->cleaning}};
    for (; offset < log->end && event.reply.count < sim->weather.batch &&
           mr_sim_read(sim, id, topic, offset);
         offset++) {
        event.reply.sifted_to[event.reply.count] = log->sifted_to[offset];
        event.reply.records[event.reply.count++] = log->records[offset];
    }
    if (event.reply.count || has_news)
        mr_sim_send(sim, standing->connection, id, &event);
    standing->sent_high_watermark = state->high_watermark;
    standing->sent_news = news;
    if (event.reply.count)
        standing->connection = NULL;
}

/* The event's number is 1 for a report. */
static void on_fetch(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int id = event->node, topic = event->topic;
    const struct mr_replica_fetch *fetch = &event->fetch;
    struct mr_sim_replica *replica = replica_at(sim, id, topic);
    struct mr_log_state log = mr_sim_log_state(sim, id, topic);
    struct mr_replica_reply reply;
    int error = replica->is_open
                    ? mr_replica_on_fetch(&replica->state, sim->brokers[id].process.image, &log,
                                          fetch, &reply)
                    : MR_ERR_UNKNOWN_TOPIC_OR_PARTITION;
    MR_TRACE(sim, id, "%s: broker %d fetches from %" PRId64 " after epoch %d%s",
             sim->topics[topic].name, fetch->broker_id, fetch->log_end.offset, fetch->log_end.epoch,
             error != MR_OK   ? ", and is refused"
             : reply.diverges ? ", and diverges"
                              : "");
    if (event->number) {
        if (error == MR_OK)
            mr_sim_settle(sim, id, topic);
        return;
    }
    if (error != MR_OK) {
        if (error == MR_ERR_STALE_BROKER_EPOCH)
            MR_REACHED(sim, STALE_FETCH);
        refuse(sim, event->connection, topic, fetch->id, error);
        return;
    }
    struct mr_sim_standing *standing = &replica->standing[fetch->broker_id];
    uint8_t before_start =
        log.start_offset ? sim->brokers[id].logs[topic].records[log.start_offset - 1] : 0;
    if (reply.diverges)
        mr_sim_send(
            sim, event->connection, id,
            MR_EVENT(on_reply, .topic = topic, .reply = {reply, .records = {before_start}}));
    else if (fetch->broker_epoch > standing->fetch.broker_epoch || fetch->id > standing->fetch.id)
        *standing = (struct mr_sim_standing){event->connection, *fetch, -1, -1};
    mr_sim_settle(sim, id, topic);
}

static void on_closed(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_process *process = &sim->brokers[event->node].process;
    process->leaders[event->connection->ends[1].node] = NULL;
    for (int t = 0; t < sim->topic_count; t++)
        if (process->replicas[t].fetching_on == event->connection)
            process->replicas[t].fetching_on = NULL;
}

/* Or reports, if a fetch stands and there is news. */
static void fetch_next(struct mr_sim *sim, int id, int topic)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    struct mr_sim_replica *replica = &process->replicas[topic];
    struct mr_log_state log = mr_sim_log_state(sim, id, topic);
    struct mr_replica_fetch fetch = mr_replica_standing_fetch(&replica->state, &log);
    int64_t news = fetch.start_offset + fetch.compacted_offset;
    bool is_report = replica->fetching_on;
    if (is_report ? news == replica->reported_news
                  : !mr_replica_next_fetch(&replica->state, &log, &fetch))
        return;
    replica->reported_news = news;
    fetch.broker_epoch = process->self.epoch;
    int leader = replica->state.record.leader;
    if (!process->leaders[leader])
        process->leaders[leader] = mr_sim_dial(sim, id, leader, on_closed, NULL);
    replica->fetching_on = process->leaders[leader];
    mr_sim_send(sim, replica->fetching_on, id,
                MR_EVENT(on_fetch, .topic = topic, .number = is_report, .fetch = fetch));
}

static void take_records(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int id = event->node, topic = event->topic;
    for (int i = 0; i < event->reply.count; i++)
        mr_sim_append(sim, id, topic, event->reply.records[i], event->reply.sifted_to[i]);
    MR_TRACE(sim, id, "%s: appends up to %d", sim->topics[topic].name,
             sim->brokers[id].logs[topic].end);
    struct mr_sim_replica *replica = replica_at(sim, id, topic);
    struct mr_log_state log = mr_sim_log_state(sim, id, topic);
    mr_replica_on_stored(&replica->state, &log);
    replica->fetching_on = NULL;
    mr_sim_sync(sim, id);
}

static void on_reply(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int id = event->node, topic = event->topic;
    struct mr_sim_replica *replica = replica_at(sim, id, topic);
    if (event->error) {
        if (event->reply.head.fetch_id == replica->state.fetch_id) {
            replica->fetching_on = NULL;
            replica->backs_off = true;
        }
        return;
    }
    struct mr_log_state log = mr_sim_log_state(sim, id, topic);
    int64_t cut_offset;
    enum mr_reply_action action = mr_replica_on_reply(&replica->state, &log, &event->reply.head,
                                                      event->reply.count, &cut_offset);
    switch (action) {
    case MR_REPLY_IGNORE: MR_REACHED(sim, STALE_REPLY); return;
    case MR_REPLY_APPEND:
        if (event->reply.count)
            take_records(sim, event);
        break;
    case MR_REPLY_RESET:
    case MR_REPLY_CUT:
        replica->resets = action == MR_REPLY_RESET;
        replica->reset_epoch = event->reply.head.common_end.epoch;
        replica->reset_record = event->reply.records[0];
        sim->paths[!replica->resets              ? MR_PATH_CUT
                   : cut_offset < log.end_offset ? MR_PATH_RESET_AHEAD
                                                 : MR_PATH_RESET]++;
        if (replica->cuts++)
            MR_REACHED(sim, SECOND_CUT);
        replica->fetching_on = NULL;
        mr_sim_start_cut(sim, id, topic, (int)cut_offset);
        mr_sim_ambush(sim, mr_sim_one_in(sim, 2) ? id : replica->state.record.leader);
        break;
    case MR_REPLY_HALT:
        mr_sim_fail(sim,
                    "T6: broker %d halts %s, told to cut to %" PRId64
                    " below its high watermark %" PRId64,
                    id, sim->topics[topic].name, cut_offset, replica->state.high_watermark);
    }
    mr_sim_settle(sim, id, topic);
}

/* A change of the in-sync set is a race between the leader, the controller and those it moves. */
static void ambush_proposal(struct mr_sim *sim, const struct mr_replica *state)
{
    int slot = __builtin_ctz(state->proposal->in_sync ^ state->record.in_sync);
    mr_sim_ambush(sim, state->record.replicas[slot]);
    mr_sim_ambush(sim, state->broker_id);
}

void mr_sim_settle(struct mr_sim *sim, int id, int topic)
{
    struct mr_sim_replica *replica = replica_at(sim, id, topic);
    const struct mr_replica *state = &replica->state;
    mr_sim_set_start(sim, id, topic, (int)mr_replica_due_start(state));
    mr_sim_check_replica(sim, id, topic);
    mr_sim_check_cleaning(sim, id, topic);
    if ((state->proposal || state->record.leader == MR_NO_BROKER) &&
        replica->reported_epoch != state->record.partition_epoch) {
        if (state->proposal && replica->proposed_epoch != state->record.partition_epoch + 1) {
            replica->proposed_epoch = state->record.partition_epoch + 1;
            ambush_proposal(sim, state);
        }
        replica->reported_epoch = state->record.partition_epoch;
        mr_sim_report(sim, id, topic);
    }
    if (mr_replica_leads(state)) {
        mr_sim_acknowledge(sim, id, topic);
        for (int peer = 0; peer < sim->broker_count; peer++)
            if (replica->standing[peer].connection)
                serve(sim, id, topic, &replica->standing[peer]);
    } else if (!replica->backs_off) {
        fetch_next(sim, id, topic);
    }
}
