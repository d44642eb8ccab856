/* Clients, which talk to any broker that will have them, and a broker's side of that (T4). */
#include "tests/sim/sim.h"

enum { RECORDS_FOR_PROBES = 16 };

bool mr_sim_write(struct mr_sim *sim, int id, int t, bool wants_all)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_sim_log *log = &sim->brokers[id].logs[t];
    struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[t];
    if (wants_all && !mr_replica_has_quorum(&replica->state)) {
        MR_REACHED(sim, REFUSED);
        return false;
    }
    MR_REQUIRE(sim, topic->record_count < MR_SIM_RECORDS,
               "progress: write after write to %s goes unacknowledged", topic->name);
    int32_t epoch = replica->state.record.leader_epoch;
    MR_TRACE(sim, id, "%s: takes a write at %d in epoch %d, with acks=%s", topic->name, log->end,
             epoch, wants_all ? "all" : "1");
    if (epoch < topic->record->leader_epoch)
        MR_REACHED(sim, ZOMBIE_WRITE);
    if (!replica->written_end)
        replica->awaits_disk = replica->awaits_commit = log->end;
    topic->records[++topic->record_count] = (struct mr_sim_record){
        epoch, log->end ? log->records[log->end - 1] : 0, .wants_all = wants_all};
    mr_sim_append(sim, id, t, (uint8_t)topic->record_count, 0);
    replica->written_end = log->end;
    struct mr_log_state state = mr_sim_log_state(sim, id, t);
    mr_replica_on_stored(&replica->state, &state);
    mr_sim_sync(sim, id);
    mr_sim_settle(sim, id, t);
    return true;
}

void mr_sim_acknowledge(struct mr_sim *sim, int id, int t)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_sim_log *log = &sim->brokers[id].logs[t];
    struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[t];
    int stored_end = MR_MIN(topic->syncs ? log->durable_end : log->end, replica->written_end);
    for (; replica->awaits_disk < stored_end; replica->awaits_disk++)
        if (!topic->records[log->records[replica->awaits_disk]].wants_all)
            MR_REACHED(sim, ACKED_ONE);
    int64_t committed_end = MR_MIN(replica->state.high_watermark, replica->written_end);
    for (; replica->awaits_commit < committed_end; replica->awaits_commit++) {
        struct mr_sim_record *record = &topic->records[log->records[replica->awaits_commit]];
        record->is_acked = record->wants_all;
        if (record->is_acked)
            MR_REACHED(sim, ACKED_ALL);
    }
}

static void read_one(struct mr_sim *sim, int id, int t)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_replica *state = &sim->brokers[id].process.replicas[t].state;
    int readable = (int)state->high_watermark - sim->brokers[id].logs[t].start;
    if (readable <= 0 || state->health != MR_REPLICA_WHOLE)
        return;
    int offset = (int)state->high_watermark - mr_sim_spread(sim, readable);
    if (!mr_sim_read(sim, id, t, offset) || !mr_sim_is_bound(sim, id, t))
        return;
    uint8_t record = sim->brokers[id].logs[t].records[offset];
    MR_REQUIRE(sim, !topic->read[offset] || topic->read[offset] == record,
               "I4: offset %d of %s has changed since it was read", offset, topic->name);
    topic->read[offset] = record;
    sim->paths[mr_replica_leads(state) ? MR_PATH_LEADER_READ : MR_PATH_FOLLOWER_READ]++;
}

void mr_sim_use_cluster(struct mr_sim *sim, const struct mr_sim_event *event)
{
    int t = event->topic;
    if (sim->now_ms >= sim->heal_at_ms)
        return;
    mr_sim_after(sim, MR_SIM_WORLD, 1 + mr_sim_below(sim, 2 * sim->weather.write_gap_ms),
                 MR_EVENT(mr_sim_use_cluster, .topic = t));
    for (int id = 0; id < sim->broker_count; id++) {
        const struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[t];
        if (!replica->is_open || sim->now_ms < sim->nodes[id].paused_until_ms)
            continue;
        if (mr_sim_one_in(sim, 4))
            read_one(sim, id, t);
        if (mr_replica_leads(&replica->state))
            for (int left = mr_sim_spread(sim, 4); left; left--)
                if (sim->topics[t].record_count < MR_SIM_RECORDS - RECORDS_FOR_PROBES)
                    mr_sim_write(sim, id, t, mr_sim_one_in(sim, 2));
    }
}
