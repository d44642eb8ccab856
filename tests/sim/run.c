/* One seed: build a cluster, let the faults loose, heal, and demand progress. */
#include "tests/sim/sim.h"

enum { LOOK_MS = 20, PATIENCE_MS = 20000, MAX_EVENTS = 1000000 };

static void draw_topic(struct mr_sim *sim, struct mr_sim_topic *topic, const char *name)
{
    static const int counts[] = {1, 2, 2, 3, 3, 3, 3, 3, 3, 3, 4, 4, 5, 5};
    int count = counts[mr_sim_below(sim, MR_COUNT(counts))];
    topic->name = name;
    topic->syncs = !mr_sim_one_in(sim, 4);
    topic->replica_count = count = MR_MIN(count, sim->broker_count);
    topic->least_minimum = mr_sim_one_in(sim, 3) ? 1 + mr_sim_below(sim, count) : count / 2 + 1;
    for (int id = 0; id < sim->broker_count; id++) {
        int slot = mr_sim_below(sim, id + 1);
        topic->replicas[id] = topic->replicas[slot];
        topic->replicas[slot] = id;
    }
    MR_TRACE(sim, MR_SIM_WORLD, "%s: replicas %s, sync.before.ack=%s", name,
             mr_sim_set_text(topic, ~0u).text, topic->syncs ? "true" : "false");
}

static void draw_cluster(struct mr_sim *sim)
{
    struct mr_sim_weather *weather = &sim->weather;
    weather->latency_ms = 1 + mr_sim_spread(sim, 12);
    weather->sync_ms = 1 + mr_sim_spread(sim, 30);
    weather->write_gap_ms = 10 << mr_sim_below(sim, 4);
    weather->fault_gap_ms = 50 << mr_sim_below(sim, 4);
    weather->fault_ms = 100 << mr_sim_below(sim, 5);
    weather->batch = 1 << mr_sim_below(sim, 4);
    weather->stall_odds = 16 << mr_sim_below(sim, 8);
    weather->ambush_odds = 1 << mr_sim_below(sim, 4);
    weather->ambushes = 32;
    weather->clean_odds = mr_sim_one_in(sim, 2) ? 0 : 2 << mr_sim_below(sim, 4);
    sim->broker_count = mr_sim_one_in(sim, 2) ? 3 : 4 + mr_sim_below(sim, 2);
    sim->topic_count = mr_sim_one_in(sim, 8) ? 2 : 1;
    for (int t = 0; t < sim->topic_count; t++)
        draw_topic(sim, &sim->topics[t], t ? "b" : "a");
    for (int id = 0; id < sim->broker_count; id++) {
        sim->brokers[id].disk_id = mr_sim_id(sim);
        for (int t = 0; t < MR_SIM_TOPICS; t++)
            sim->brokers[id].logs[t].rot_offset = -1;
    }
}

/* The slots of the replicas that nothing keeps from working. Of two brokers that cannot talk, one
 * is left out. */
static unsigned healthy_slots(const struct mr_sim *sim, const struct mr_partition_info *record)
{
    bool victim_leads = sim->victims_peer != MR_SIM_NOBODY && record->leader == sim->victim;
    int slot = mr_partition_slot(record, victim_leads ? sim->victims_peer : sim->victim);
    return ((1u << record->replica_count) - 1) & ~(slot < 0 ? 0 : 1u << slot);
}

/* Whether the rules themselves forbid progress while the victim's fault lasts. */
static bool is_excused(const struct mr_sim *sim, int t)
{
    const struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_partition_info *record = topic->record;
    unsigned healthy = healthy_slots(sim, record);
    unsigned candidates = record->in_sync | record->eligible | record->last_known;
    if (sim->victim == MR_SIM_NOBODY)
        return false;
    /* Nothing deposes a leader that the controller hears, unless it asks to leave. */
    if (record->leader == sim->victim && sim->victim_is_shunned)
        return true;
    /* One that does ask needs an heir, and while it is stuck in a cut none can catch up. */
    if (record->leader == sim->victim && !((record->in_sync | record->eligible) & healthy) &&
        sim->brokers[sim->victim].process.replicas[t].state.health == MR_REPLICA_CUTTING)
        return true;
    return __builtin_popcount(healthy) < record->min_in_sync || !(candidates & healthy) ||
           (!topic->syncs && record->leader == MR_NO_BROKER && candidates & ~healthy);
}

/* What keeps the partition from being at rest, or NULL. */
static const char *find_unrest(const struct mr_sim *sim, int t)
{
    const struct mr_partition_info *record = sim->topics[t].record;
    unsigned healthy = healthy_slots(sim, record);
    if (record->leader == MR_NO_BROKER)
        return "it has no leader";
    if (healthy & ~record->in_sync)
        return "a healthy replica is not in sync";
    const struct mr_sim_broker *leader = &sim->brokers[record->leader];
    const struct mr_replica *state = &leader->process.replicas[t].state;
    if (!mr_replica_leads(state) || state->record.partition_epoch != record->partition_epoch ||
        sim->now_ms < sim->nodes[record->leader].paused_until_ms)
        return "its leader does not lead";
    for (int slot = 0; slot < record->replica_count; slot++) {
        const struct mr_sim_broker *broker = &sim->brokers[record->replicas[slot]];
        if (healthy >> slot & 1 &&
            (broker->logs[t].end != leader->logs[t].end ||
             broker->process.replicas[t].state.high_watermark != leader->logs[t].end))
            return "a high watermark is short of the leader's end";
    }
    return mr_sim_find_uncleaned(sim, t, healthy);
}

static bool is_owed(const struct mr_sim_topic *topic, int index)
{
    return topic->records[index].is_acked &&
           topic->records[index].epoch >= topic->record->forced_epoch;
}

static void check_acknowledged(struct mr_sim *sim, int t)
{
    const struct mr_sim_topic *topic = &sim->topics[t];
    int acked = 0;
    for (int index = 1; index <= topic->record_count; index++)
        acked += is_owed(topic, index);
    for (int slot = 0; slot < topic->replica_count && !mr_sim_may_lose(topic); slot++) {
        const struct mr_sim_log *log = &sim->brokers[topic->replicas[slot]].logs[t];
        int kept = 0;
        for (int offset = 0; offset < log->end; offset++)
            kept += is_owed(topic, log->records[offset]);
        MR_REQUIRE(sim, kept == acked || !(healthy_slots(sim, topic->record) >> slot & 1),
                   "loss: broker %d has %d of the %d acknowledged records of %s",
                   topic->replicas[slot], kept, acked, topic->name);
    }
}

/* It must come to rest with no write to nudge it, and then take one. Returns why not, or NULL. */
static const char *probe(struct mr_sim *sim, int t)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    if (topic->is_beyond_promise && topic->record->leader == MR_NO_BROKER && mr_sim_one_in(sim, 8))
        mr_sim_elect(sim, t, true);
    const char *unrest = find_unrest(sim, t);
    if (unrest || topic->records[topic->probe].is_acked)
        return unrest;
    if (mr_sim_write(sim, topic->record->leader, t, true))
        topic->probe = topic->record_count;
    return "it acknowledges no write";
}

static void on_look(struct mr_sim *sim, MR_UNUSED const struct mr_sim_event *event)
{
    sim->is_done = true;
    for (int t = 0; t < sim->topic_count; t++) {
        const char *unrest = is_excused(sim, t) ? NULL : probe(sim, t);
        MR_REQUIRE(sim, !unrest || sim->now_ms < sim->heal_at_ms + PATIENCE_MS,
                   "progress: %s stays stuck: %s", sim->topics[t].name, unrest);
        sim->is_done &= !unrest;
    }
    for (int t = 0; t < sim->topic_count && sim->is_done; t++) {
        if (is_excused(sim, t)) {
            MR_REACHED(sim, EXCUSED);
            continue;
        }
        check_acknowledged(sim, t);
        if (sim->victim != MR_SIM_NOBODY)
            MR_REACHED(sim, UNHEALED);
    }
    mr_sim_after(sim, MR_SIM_WORLD, LOOK_MS, MR_EVENT(on_look));
}

static void on_setup_due(struct mr_sim *sim, MR_UNUSED const struct mr_sim_event *event)
{
    const struct mr_image *image = mr_sim_stored(sim);
    MR_REQUIRE(sim, sim->now_ms < PATIENCE_MS, "progress: the topics cannot be created");
    if (!image->topic_count) {
        if ((int)image->broker_count == sim->broker_count)
            mr_sim_create_topics(sim);
        mr_sim_after(sim, MR_SIM_WORLD, 2 * sim->weather.latency_ms + 1, MR_EVENT(on_setup_due));
        return;
    }
    mr_sim_plan_faults(sim);
    for (int t = 0; t < sim->topic_count; t++)
        mr_sim_after(sim, MR_SIM_WORLD, 0, MR_EVENT(mr_sim_use_cluster, .topic = t));
    mr_sim_after(sim, MR_SIM_WORLD, sim->heal_at_ms - sim->now_ms, MR_EVENT(on_look));
}

static void clean_up(struct mr_sim *sim)
{
    sim->is_tracing = false;
    for (int node = MR_SIM_BROKERS; node < MR_SIM_ZOOKEEPER; node++)
        mr_sim_resign(sim, node);
    for (int id = 0; id < sim->broker_count; id++)
        mr_sim_free_process(&sim->brokers[id].process);
    for (int t = 0; t < sim->topic_count; t++)
        free(sim->topics[t].leaders);
    for (size_t version = 0; version < sim->zookeeper.image_count; version++)
        mr_image_release(sim->zookeeper.images[version]);
    free(sim->zookeeper.images);
    mr_buf_free(&sim->zookeeper.log);
    free(sim->queue);
    mr_arena_free(&sim->arena);
}

void mr_sim_run(struct mr_sim *sim, uint64_t seed, bool is_tracing)
{
    *sim = (struct mr_sim){.seed = seed,
                           .random = seed * 0x9e3779b97f4a7c15,
                           .is_tracing = is_tracing,
                           .zookeeper.holder = MR_SIM_NOBODY,
                           .victim = MR_SIM_NOBODY,
                           .victims_peer = MR_SIM_NOBODY};
    MR_PUSH(sim->zookeeper.images, sim->zookeeper.image_count, mr_image_new());
    sim->nodes[MR_SIM_ZOOKEEPER].process = ++sim->process_count;
    sim->nodes[MR_SIM_WORLD].process = ++sim->process_count;
    draw_cluster(sim);
    for (int node = 0; node < MR_SIM_ZOOKEEPER; node++)
        if (node < sim->broker_count || node >= MR_SIM_BROKERS)
            mr_sim_start_later(sim, node, 1);
    mr_sim_after(sim, MR_SIM_WORLD, 1, MR_EVENT(on_setup_due));
    while (!sim->is_done) {
        MR_REQUIRE(sim, sim->event_count < MAX_EVENTS, "progress: the cluster spins");
        mr_sim_step(sim);
    }
    clean_up(sim);
}
