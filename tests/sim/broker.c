/* The life of a broker's process. */
#include "tests/sim/sim.h"

enum { HAND_OVER_TICKS = 4, CHECKPOINT_ODDS = 6 };

void mr_sim_free_process(struct mr_sim_process *process)
{
    for (int t = 0; t < MR_SIM_TOPICS; t++) {
        mr_replica_free(&process->replicas[t].state);
        free(process->replicas[t].epochs.starts);
    }
    *process = (struct mr_sim_process){0};
}

static void end_process(struct mr_sim *sim, int id, bool says_farewell)
{
    mr_sim_free_process(&sim->brokers[id].process);
    mr_sim_end_process(sim, id, says_farewell);
    mr_sim_start_later(sim, id, mr_sim_spread(sim, sim->weather.fault_ms));
}

void mr_sim_crash(struct mr_sim *sim, int id, bool says_farewell)
{
    if (!sim->nodes[id].process)
        return;
    MR_TRACE(sim, id, "crashes");
    for (int t = 0; t < sim->topic_count; t++) {
        if (sim->brokers[id].process.replicas[t].cut_offset >= 0) {
            MR_REACHED(sim, CRASH_CUTTING);
            if (mr_sim_one_in(sim, 2))
                mr_sim_finish_cut(sim, id, t);
        }
    }
    end_process(sim, id, says_farewell);
}

void mr_sim_stop(struct mr_sim *sim, int id)
{
    if (!sim->nodes[id].process)
        return;
    sim->brokers[id].process.is_stopping = true;
    mr_sim_set_leaving(sim, id, true);
}

static void stop_if_ready(struct mr_sim *sim, int id)
{
    struct mr_sim_broker *broker = &sim->brokers[id];
    struct mr_sim_process *process = &broker->process;
    bool has_left = !process->image || mr_image_broker(process->image, id)->is_leaving;
    if (++process->stopping_ticks < HAND_OVER_TICKS && !has_left)
        return;
    /* A broker hangs up before its last checkpoint, so one that is stuck there looks dead. */
    if (sim->now_ms < broker->stuck_until_ms) {
        mr_sim_crash(sim, id, true);
        return;
    }
    MR_TRACE(sim, id, "stops cleanly");
    for (int t = 0; t < sim->topic_count; t++)
        if (process->replicas[t].cut_offset >= 0)
            mr_sim_finish_cut(sim, id, t);
    mr_sim_checkpoint(sim, id);
    broker->clean_marker = process->self.process_id;
    end_process(sim, id, true);
}

void mr_sim_tick(struct mr_sim *sim, int id)
{
    struct mr_sim_process *process = &sim->brokers[id].process;
    bool is_busy = process->is_syncing;
    mr_sim_tick_link(sim, id);
    for (int t = 0; t < sim->topic_count; t++) {
        struct mr_sim_replica *replica = &process->replicas[t];
        if (!replica->is_open)
            continue;
        mr_sim_clean(sim, id, t);
        struct mr_log_state log = mr_sim_log_state(sim, id, t);
        if (log.start_offset > replica->state.cleaning.start_offset ||
            log.compacted_offset > replica->state.cleaning.compacted_offset)
            mr_replica_on_stored(&replica->state, &log);
        mr_replica_on_tick(&replica->state, process->image, &log);
        replica->backs_off = false;
        replica->reported_epoch = -1;
        is_busy |= replica->cut_offset >= 0;
        mr_sim_settle(sim, id, t);
    }
    process->busy_ticks = is_busy ? process->busy_ticks + 1 : 0;
    mr_sim_set_leaving(sim, id, process->is_stopping || process->busy_ticks > MR_TICKS_OF_LAG / 2);
    if (process->is_stopping)
        stop_if_ready(sim, id);
}

static void on_tick(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int id = event->node;
    mr_sim_after(sim, id, MR_SIM_TICK_MS, MR_EVENT(on_tick));
    if (mr_sim_one_in(sim, CHECKPOINT_ODDS) && !sim->brokers[id].process.is_syncing &&
        sim->now_ms >= sim->brokers[id].stuck_until_ms)
        mr_sim_checkpoint(sim, id);
    mr_sim_tick(sim, id);
}

static void start_broker(struct mr_sim *sim, int id)
{
    struct mr_sim_broker *broker = &sim->brokers[id];
    broker->process = (struct mr_sim_process){
        .self = {.id = id, .process_id = mr_sim_id(sim), .disk_id = broker->disk_id},
        .clean_process_id = broker->clean_marker,
        .controller = MR_SIM_NOBODY};
    broker->clean_marker = (struct mr_id){{0}};
    for (int t = 0; t < sim->topic_count; t++)
        mr_sim_recover(sim, id, t);
    mr_sim_checkpoint(sim, id);
    mr_sim_notify(sim, id);
    mr_sim_after(sim, id, MR_SIM_TICK_MS, MR_EVENT(on_tick));
    mr_sim_ambush(sim, id);
}

static void on_start_due(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int node = (int)event->number;
    bool is_broker = node < MR_SIM_BROKERS;
    if ((node == sim->victim && sim->victim_is_dead) ||
        (is_broker && mr_sim_waits_for_disk(sim, node, event)))
        return;
    MR_TRACE(sim, node, "starts");
    sim->nodes[node].process = ++sim->process_count;
    if (is_broker)
        start_broker(sim, node);
    else
        mr_sim_start_controller(sim, node);
}

void mr_sim_start_later(struct mr_sim *sim, int node, int delay_ms)
{
    int until_healed_ms = MR_MAX(sim->heal_at_ms - sim->now_ms, 1);
    mr_sim_after(sim, MR_SIM_WORLD, MR_MIN(delay_ms, until_healed_ms),
                 MR_EVENT(on_start_due, .number = node));
}

static void take_record(struct mr_sim *sim, int id, int topic,
                        const struct mr_partition_info *record)
{
    struct mr_sim_broker *broker = &sim->brokers[id];
    struct mr_sim_replica *replica = &broker->process.replicas[topic];
    struct mr_replica *state = &replica->state;
    if (!replica->is_open)
        mr_replica_init(state, id, broker->logs[topic].high_watermark,
                        broker->logs[topic].is_damaged);
    else if (record->partition_epoch == state->record.partition_epoch)
        return;
    replica->is_open = true;
    MR_TRACE(sim, id, "%s: learns of partition epoch %d", sim->topics[topic].name,
             record->partition_epoch);
    if (record->leader_epoch != state->record.leader_epoch) {
        mr_sim_end_term(sim, id, topic);
        if (record->leader == id && state->health == MR_REPLICA_CUTTING)
            MR_REACHED(sim, ELECTED_CUTTING);
        if (record->leader == id)
            mr_sim_ambush(sim, id);
    }
    struct mr_log_state log = mr_sim_log_state(sim, id, topic);
    if (mr_replica_on_record(state, record, &log))
        mr_sim_start_cut(sim, id, topic, broker->logs[topic].end);
    mr_sim_settle(sim, id, topic);
}

void mr_sim_take_image(struct mr_sim *sim, int id, const struct mr_image *image)
{
    sim->brokers[id].process.image = image;
    for (size_t t = 0; t < image->topic_count; t++)
        if (mr_partition_slot(image->topics[t]->partitions, id) >= 0)
            take_record(sim, id, (int)t, image->topics[t]->partitions);
}
