/* Logs in a page cache and on a disk, and the harm that comes to them. */
#include "tests/sim/sim.h"

struct mr_log_state mr_sim_log_state(const struct mr_sim *sim, int id, int topic)
{
    const struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    bool syncs = sim->topics[topic].syncs;
    return (struct mr_log_state){log->end,
                                 syncs ? log->durable_end : log->end,
                                 &sim->brokers[id].process.replicas[topic].epochs,
                                 syncs,
                                 log->start,
                                 log->durable_start,
                                 log->compacted};
}

void mr_sim_append(struct mr_sim *sim, int id, int t, uint8_t index, uint8_t sifted_to)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    struct mr_sim_log *log = &sim->brokers[id].logs[t];
    struct mr_sim_record *record = &topic->records[index];
    /* So two logs that hold the same record are the same up to it. */
    MR_REQUIRE(sim, record->previous == (log->end ? log->records[log->end - 1] : 0),
               "I4: broker %d appends to a log of %s that differs from its leader's below %d", id,
               topic->name, log->end);
    mr_epochs_note(&sim->brokers[id].process.replicas[t].epochs, record->epoch, log->end);
    log->sifted_to[log->end] = sifted_to;
    log->records[log->end++] = index;
    if (!topic->syncs)
        record->stored_on |= (uint8_t)(1 << id);
}

static void make_durable(struct mr_sim *sim, int id, int topic, int end)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    for (; log->durable_end < end; log->durable_end++)
        sim->topics[topic].records[log->records[log->durable_end]].stored_on |= (uint8_t)(1 << id);
}

static void shorten(struct mr_sim_log *log, int end)
{
    log->end = end;
    log->start = MR_MIN(log->start, end);
    log->durable_start = MR_MIN(log->durable_start, end);
    log->compacted = MR_MIN(log->compacted, end);
    log->durable_end = MR_MIN(log->durable_end, end);
    log->high_watermark = MR_MIN(log->high_watermark, end);
    if (log->rot_offset >= end)
        log->rot_offset = -1;
}

bool mr_sim_waits_for_disk(struct mr_sim *sim, int id, const struct mr_sim_event *event)
{
    bool is_stuck = sim->now_ms < sim->brokers[id].stuck_until_ms;
    if (is_stuck)
        mr_sim_at(sim, sim->brokers[id].stuck_until_ms, event);
    return is_stuck;
}

static void on_synced(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int id = event->node;
    struct mr_sim_process *process = &sim->brokers[id].process;
    if (mr_sim_waits_for_disk(sim, id, event))
        return;
    process->is_syncing = false;
    process->busy_ticks = 0;
    for (int t = 0; t < sim->topic_count; t++) {
        struct mr_sim_replica *replica = &process->replicas[t];
        struct mr_sim_log *stored = &sim->brokers[id].logs[t];
        if (replica->syncing_end <= stored->durable_end &&
            replica->syncing_start <= stored->durable_start)
            continue;
        stored->durable_start = MR_MAX(stored->durable_start, replica->syncing_start);
        MR_TRACE(sim, id, "%s: synced to %d", sim->topics[t].name, replica->syncing_end);
        make_durable(sim, id, t, replica->syncing_end);
        struct mr_log_state log = mr_sim_log_state(sim, id, t);
        mr_replica_on_stored(&replica->state, &log);
        mr_sim_settle(sim, id, t);
    }
    mr_sim_sync(sim, id);
}

void mr_sim_sync(struct mr_sim *sim, int id)
{
    struct mr_sim_broker *broker = &sim->brokers[id];
    if (broker->process.is_syncing)
        return;
    for (int t = 0; t < sim->topic_count; t++) {
        if (sim->topics[t].syncs && broker->logs[t].durable_end < broker->logs[t].end) {
            broker->process.replicas[t].syncing_end = broker->logs[t].end;
            broker->process.is_syncing = true;
        }
        broker->process.replicas[t].syncing_start = broker->logs[t].start;
        broker->process.is_syncing |= broker->logs[t].durable_start < broker->logs[t].start;
    }
    if (broker->process.is_syncing)
        mr_sim_after(sim, id, mr_sim_delay(sim, sim->weather.sync_ms), MR_EVENT(on_synced));
}

void mr_sim_checkpoint(struct mr_sim *sim, int id)
{
    for (int t = 0; t < sim->topic_count; t++) {
        struct mr_sim_log *log = &sim->brokers[id].logs[t];
        struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[t];
        make_durable(sim, id, t, log->end);
        mr_epochs_trim(&replica->epochs, log->durable_start);
        if (replica->is_open)
            log->high_watermark = (int)MR_MIN(replica->state.high_watermark, log->end);
    }
}

static void reset(struct mr_sim *sim, int id, int t)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[t];
    struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[t];
    int start = replica->cut_offset;
    shorten(log, 0);
    uint8_t index = replica->reset_record;
    for (int offset = start; offset--; index = sim->topics[t].records[index].previous)
        log->records[offset] = index;
    log->start = log->durable_start = log->end = log->durable_end = log->high_watermark = start;
    mr_epochs_reset(&replica->epochs, (struct mr_epoch_end){replica->reset_epoch, start});
    replica->resets = false;
}

void mr_sim_finish_cut(struct mr_sim *sim, int id, int topic)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[topic];
    MR_TRACE(sim, id, "%s: has cut from %d to %d", sim->topics[topic].name, log->end,
             replica->cut_offset);
    MR_REQUIRE(sim, replica->resets || replica->cut_offset >= log->start,
               "T6: broker %d cuts %s before its start", id, sim->topics[topic].name);
    if (replica->resets)
        reset(sim, id, topic);
    shorten(log, replica->cut_offset);
    make_durable(sim, id, topic, log->end);
    mr_epochs_cut(&replica->epochs, log->end);
    log->is_damaged = log->is_damaged && log->rot_offset >= 0;
    replica->syncing_end = replica->syncing_start = 0;
    replica->cut_offset = -1;
}

static void on_cut(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int id = event->node;
    if (mr_sim_waits_for_disk(sim, id, event))
        return;
    mr_sim_finish_cut(sim, id, event->topic);
    struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[event->topic];
    struct mr_log_state log = mr_sim_log_state(sim, id, event->topic);
    mr_replica_on_cut(&replica->state, &log);
    mr_sim_settle(sim, id, event->topic);
    mr_sim_ambush(sim, id);
}

void mr_sim_start_cut(struct mr_sim *sim, int id, int topic, int offset)
{
    MR_TRACE(sim, id, "%s: starts to cut to %d", sim->topics[topic].name, offset);
    sim->brokers[id].process.replicas[topic].cut_offset = offset;
    mr_sim_after(sim, id, mr_sim_delay(sim, 4 * sim->weather.sync_ms),
                 MR_EVENT(on_cut, .topic = topic));
}

bool mr_sim_read(struct mr_sim *sim, int id, int topic, int offset)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    MR_REQUIRE(sim, offset >= log->start, "T6: broker %d reads %s before its start", id,
               sim->topics[topic].name);
    if (offset != log->rot_offset)
        return true;
    if (!log->is_damaged) {
        MR_TRACE(sim, id, "%s: finds rot at %d", sim->topics[topic].name, offset);
        MR_REACHED(sim, FOUND_ROT);
        log->is_damaged = true;
        mr_sim_stop(sim, id);
    }
    return false;
}

static void lose_from(struct mr_sim *sim, int id, int topic, int offset)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    MR_TRACE(sim, id, "%s: loses records %d to %d", sim->topics[topic].name, offset, log->end);
    if (offset < MR_MIN(log->end, sim->topics[topic].committed_end))
        MR_REACHED(sim, LOST_COMMITTED);
    log->is_lost = true;
    shorten(log, offset);
}

void mr_sim_recover(struct mr_sim *sim, int id, int t)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[t];
    struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[t];
    log->start = log->durable_start;
    /* Recovery reads only part of a log. */
    if (log->rot_offset >= 0 && (log->is_damaged || mr_sim_one_in(sim, 2))) {
        log->is_damaged = true;
        lose_from(sim, id, t, MR_MAX(log->rot_offset, log->start));
        log->rot_offset = -1;
    }
    log->high_watermark = MR_MAX(log->high_watermark, log->start);
    replica->cut_offset = -1;
    for (int offset = 0; offset < log->end; offset++)
        mr_epochs_note(&replica->epochs, sim->topics[t].records[log->records[offset]].epoch,
                       offset);
}

/* Whether fewer than min.insync.replicas copies would be lost, with this broker's. */
static bool is_promised(const struct mr_sim *sim, int id, int t)
{
    const struct mr_sim_topic *topic = &sim->topics[t];
    int lost = 0;
    for (int slot = 0; slot < topic->replica_count; slot++) {
        const struct mr_sim_log *log = &sim->brokers[topic->replicas[slot]].logs[t];
        lost += topic->replicas[slot] == id || log->is_lost || log->rot_offset >= 0;
    }
    return lost < topic->least_minimum;
}

static bool holds(const struct mr_sim *sim, int id, int topic)
{
    return mr_partition_slot(sim->topics[topic].record, id) >= 0;
}

static bool may_harm(struct mr_sim *sim, int id, int topic)
{
    if (is_promised(sim, id, topic))
        return true;
    if (sim->weather.is_reckless) {
        MR_TRACE(sim, MR_SIM_WORLD, "%s: goes beyond the promise", sim->topics[topic].name);
        MR_REACHED(sim, BEYOND_PROMISE);
        sim->topics[topic].is_beyond_promise = true;
    }
    return sim->weather.is_reckless;
}

void mr_sim_drop_cache(struct mr_sim *sim, int id)
{
    for (int t = 0; t < sim->topic_count; t++) {
        struct mr_sim_log *log = &sim->brokers[id].logs[t];
        if (log->durable_end == log->end)
            continue;
        int end = log->durable_end + mr_sim_below(sim, log->end - log->durable_end);
        end = MR_MAX(end, log->durable_start);
        if (sim->topics[t].syncs) {
            MR_TRACE(sim, id, "%s: loses its unsynced tail from %d", sim->topics[t].name, end);
            MR_REACHED(sim, LOST_TAIL);
            shorten(log, end);
        } else if (may_harm(sim, id, t)) {
            lose_from(sim, id, t, end);
        }
        make_durable(sim, id, t, log->end);
    }
}

/* A disk that has lost only its journal or checkpoint takes a new id too, and keeps some records.
 */
void mr_sim_wipe(struct mr_sim *sim, int id)
{
    struct mr_sim_broker *broker = &sim->brokers[id];
    for (int t = 0; t < sim->topic_count; t++)
        if (holds(sim, id, t) && !may_harm(sim, id, t))
            return;
    mr_sim_crash(sim, id, mr_sim_one_in(sim, 2));
    MR_TRACE(sim, id, "gets a new disk id");
    bool is_empty = !mr_sim_one_in(sim, 4);
    broker->disk_id = mr_sim_id(sim);
    broker->clean_marker = (struct mr_id){{0}};
    if (is_empty)
        broker->cluster_id = (struct mr_id){{0}};
    for (int t = 0; t < sim->topic_count; t++) {
        if (holds(sim, id, t))
            lose_from(sim, id, t, is_empty ? 0 : mr_sim_below(sim, broker->logs[t].end + 1));
        broker->logs[t].compacted = 0;
        broker->logs[t].is_damaged &= !is_empty;
    }
}

void mr_sim_rot(struct mr_sim *sim, int id, int topic)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    if (log->durable_end <= log->start || log->rot_offset >= 0 || log->is_damaged ||
        !may_harm(sim, id, topic))
        return;
    log->rot_offset = log->durable_end - mr_sim_spread(sim, log->durable_end - log->start);
    MR_TRACE(sim, id, "%s: record %d rots", sim->topics[topic].name, log->rot_offset);
}
