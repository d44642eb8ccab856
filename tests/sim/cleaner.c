/* Retention and compaction, as offsets that move, and what must hold of them. */
#include "tests/sim/sim.h"

void mr_sim_set_start(struct mr_sim *sim, int id, int topic, int offset)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    if (offset <= log->start)
        return;
    MR_TRACE(sim, id, "%s: starts at %d", sim->topics[topic].name, offset);
    log->start = offset;
    if (log->rot_offset < offset && !log->is_damaged)
        log->rot_offset = -1;
    mr_sim_sync(sim, id);
}

static void compact(struct mr_sim *sim, int id, int topic, int end)
{
    struct mr_sim_log *log = &sim->brokers[id].logs[topic];
    if (end <= log->compacted || sim->now_ms < sim->brokers[id].stuck_until_ms ||
        sim->brokers[id].process.is_syncing)
        return;
    MR_TRACE(sim, id, "%s: is compacted to %d", sim->topics[topic].name, end);
    for (int offset = 0; offset < end; offset++)
        log->sifted_to[offset] = (uint8_t)MR_MAX(log->sifted_to[offset], end);
    log->compacted = end;
    mr_sim_checkpoint(sim, id);
}

void mr_sim_clean(struct mr_sim *sim, int id, int topic)
{
    struct mr_replica *state = &sim->brokers[id].process.replicas[topic].state;
    int odds = sim->weather.clean_odds, mark = (int)state->high_watermark;
    if (!odds || state->health != MR_REPLICA_WHOLE)
        return;
    if (!mr_replica_leads(state)) {
        if (state->cleaning.compacted_offset <= mark && mr_sim_one_in(sim, 3))
            compact(sim, id, topic, (int)state->cleaning.compacted_offset);
    } else if (sim->now_ms < sim->heal_at_ms && mr_sim_one_in(sim, odds)) {
        int offset = mark + 1 - mr_sim_spread(sim, mark + 1);
        if (mr_sim_one_in(sim, 2))
            mr_sim_set_start(sim, id, topic, offset);
        else
            compact(sim, id, topic, offset);
        mr_sim_ambush(sim, id);
    }
}

/* A record that a purged tombstone overruled would now be served for ever. */
static void check_purge(struct mr_sim *sim, int id, int t)
{
    const struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_sim_log *log = &sim->brokers[id].logs[t];
    for (int offset = log->start; offset < MR_MIN(log->end, topic->purged_end); offset++)
        MR_REQUIRE(sim, log->sifted_to[offset] >= topic->purged_end,
                   "I8: tombstones of %s are gone up to %d, but broker %d has not compacted %d",
                   topic->name, topic->purged_end, id, offset);
}

static void check_deletion(struct mr_sim *sim, int id, int t, const struct mr_replica *state)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    int start = sim->brokers[id].logs[t].start;
    MR_REQUIRE(sim,
               start >= topic->deleted_end || state->record.leader_epoch < topic->deleted_epoch,
               "I9: broker %d leads %s from offset %d, which was deleted", id, topic->name, start);
    if (state->low_watermark > topic->deleted_end && mr_replica_has_quorum(state)) {
        MR_REACHED(sim, DELETED);
        topic->deleted_end = (int)state->low_watermark;
        topic->deleted_epoch = MR_MAX(topic->deleted_epoch, state->record.leader_epoch);
    }
}

void mr_sim_check_cleaning(struct mr_sim *sim, int id, int t)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_sim_log *log = &sim->brokers[id].logs[t];
    const struct mr_replica *state = &sim->brokers[id].process.replicas[t].state;
    MR_REQUIRE(sim, state->health != MR_REPLICA_WHOLE || log->start <= state->high_watermark,
               "I5: %s starts past its high watermark on broker %d", topic->name, id);
    if (topic->is_beyond_promise)
        return;
    int purged = (int)MR_MIN(state->cleaning.purgeable_offset, log->compacted);
    if (purged > topic->purged_end) {
        MR_REACHED(sim, PURGED);
        topic->purged_end = purged;
        for (int other = 0; other < sim->broker_count; other++)
            check_purge(sim, other, t);
    }
    check_purge(sim, id, t);
    if (!mr_replica_leads(state))
        return;
    check_deletion(sim, id, t, state);
    if (purged < log->compacted &&
        __builtin_popcount(state->record.in_sync) < state->record.replica_count)
        MR_REACHED(sim, PURGE_HELD);
}

const char *mr_sim_find_uncleaned(const struct mr_sim *sim, int t, unsigned healthy_slots)
{
    const struct mr_partition_info *record = sim->topics[t].record;
    const struct mr_sim_broker *leader = &sim->brokers[record->leader];
    bool all_are_healthy = __builtin_popcount(healthy_slots) == record->replica_count;
    if (record->in_sync == healthy_slots &&
        leader->process.replicas[t].state.low_watermark < leader->logs[t].start)
        return "a deletion is not acknowledged";
    for (int slot = 0; all_are_healthy && slot < record->replica_count; slot++)
        if (sim->brokers[record->replicas[slot]]
                .process.replicas[t]
                .state.cleaning.purgeable_offset < leader->logs[t].compacted)
            return "its tombstones cannot be purged";
    return NULL;
}
