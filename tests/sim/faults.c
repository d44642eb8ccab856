/* What goes wrong, and when. Each seed draws its own mix, since a fault that is always on hides
 * those that need a calm moment. All but the victim's end by heal_at_ms. */
#include "tests/sim/sim.h"

enum { STORM_MS = 1000 };

/* Most aim at the broker that they are given. */
typedef void fault_fn(struct mr_sim *sim, int id, int until_ms);

static void extend(int *until_ms, int to_ms)
{
    *until_ms = MR_MAX(*until_ms, to_ms);
}

static int any_topic(struct mr_sim *sim)
{
    return mr_sim_below(sim, sim->topic_count);
}

static int other_broker(struct mr_sim *sim, int id)
{
    return (id + 1 + mr_sim_below(sim, sim->broker_count - 1)) % sim->broker_count;
}

static int active_controller(struct mr_sim *sim)
{
    return sim->zookeeper.holder == MR_SIM_NOBODY ? MR_SIM_BROKERS : sim->zookeeper.holder;
}

static void pause_node(struct mr_sim *sim, int node, int until_ms)
{
    if (!sim->nodes[node].process)
        return;
    MR_TRACE(sim, node, "is paused until %d", until_ms);
    extend(&sim->nodes[node].paused_until_ms, until_ms);
    if (node != MR_SIM_ZOOKEEPER)
        mr_sim_watch_session(sim, node);
}

static void block(struct mr_sim *sim, int from, int to, int until_ms)
{
    MR_TRACE(sim, from, "cannot reach %d until %d", to, until_ms);
    extend(&sim->nodes[from].blocked_until_ms[to], until_ms);
    if (to == MR_SIM_ZOOKEEPER)
        mr_sim_watch_session(sim, from);
    else if (from != MR_SIM_ZOOKEEPER && mr_sim_one_in(sim, 3))
        mr_sim_break(sim, from, to, mr_sim_spread(sim, MR_SIM_SILENCE_MS));
}

/* From the nodes first to last, in one direction or in both. */
static void cut_off(struct mr_sim *sim, int node, int first, int last, int until_ms)
{
    int directions = 1 + mr_sim_below(sim, 3);
    for (int peer = first; peer <= last; peer++) {
        if (peer == node || (peer >= sim->broker_count && peer < MR_SIM_BROKERS))
            continue;
        if (directions & 1)
            block(sim, node, peer, until_ms);
        if (directions & 2)
            block(sim, peer, node, until_ms);
    }
}

static void kill_broker(struct mr_sim *sim, int id, MR_UNUSED int until_ms)
{
    mr_sim_crash(sim, id, true);
}

static void stop_broker(struct mr_sim *sim, int id, MR_UNUSED int until_ms)
{
    mr_sim_stop(sim, id);
}

static void cut_power(struct mr_sim *sim, int id, MR_UNUSED int until_ms)
{
    mr_sim_crash(sim, id, false);
    mr_sim_drop_cache(sim, id);
}

static void end_controller(struct mr_sim *sim, int node, bool says_farewell)
{
    if (!sim->nodes[node].process)
        return;
    MR_TRACE(sim, node, "crashes");
    mr_sim_end_process(sim, node, says_farewell);
    mr_sim_resign(sim, node);
    mr_sim_start_later(sim, node, mr_sim_spread(sim, sim->weather.fault_ms));
}

static void cut_all_power(struct mr_sim *sim, int first, int until_ms)
{
    for (int i = 0; i < sim->broker_count; i++)
        cut_power(sim, (first + i) % sim->broker_count, until_ms);
    if (mr_sim_one_in(sim, 2))
        return;
    for (int node = MR_SIM_BROKERS; node < MR_SIM_ZOOKEEPER; node++)
        end_controller(sim, node, false);
    pause_node(sim, MR_SIM_ZOOKEEPER, until_ms);
}

static void wipe_disk(struct mr_sim *sim, int id, MR_UNUSED int until_ms)
{
    mr_sim_wipe(sim, id);
}

static void rot_record(struct mr_sim *sim, int id, MR_UNUSED int until_ms)
{
    mr_sim_rot(sim, id, any_topic(sim));
}

static void stick_disk(struct mr_sim *sim, int id, int until_ms)
{
    MR_TRACE(sim, id, "has its disk stuck until %d", until_ms);
    extend(&sim->brokers[id].stuck_until_ms, until_ms);
}

static void cut_from_peer(struct mr_sim *sim, int id, int until_ms)
{
    int peer = other_broker(sim, id);
    cut_off(sim, id, peer, peer, until_ms);
    if (until_ms == MR_SIM_NEVER)
        sim->victims_peer = peer;
}

static void cut_from_brokers(struct mr_sim *sim, int id, int until_ms)
{
    cut_off(sim, id, 0, MR_SIM_BROKERS - 1, until_ms);
}

static void cut_from_controllers(struct mr_sim *sim, int id, int until_ms)
{
    cut_off(sim, id, MR_SIM_BROKERS, MR_SIM_ZOOKEEPER - mr_sim_below(sim, 2), until_ms);
}

static void cut_from_all(struct mr_sim *sim, int id, int until_ms)
{
    cut_off(sim, id, 0, MR_SIM_ZOOKEEPER, until_ms);
}

static void break_connections(struct mr_sim *sim, int id, MR_UNUSED int until_ms)
{
    mr_sim_break(sim, id, MR_SIM_NOBODY, 0);
}

static void kill_controller(struct mr_sim *sim, MR_UNUSED int id, MR_UNUSED int until_ms)
{
    end_controller(sim, active_controller(sim), mr_sim_one_in(sim, 2));
}

static void pause_controller(struct mr_sim *sim, MR_UNUSED int id, int until_ms)
{
    pause_node(sim, mr_sim_one_in(sim, 4) ? MR_SIM_ZOOKEEPER : active_controller(sim), until_ms);
}

/* If it hears nothing, it goes on as a zombie. */
static void expire_controller(struct mr_sim *sim, MR_UNUSED int id, int until_ms)
{
    cut_off(sim, active_controller(sim), MR_SIM_ZOOKEEPER, MR_SIM_ZOOKEEPER, until_ms);
    if (mr_sim_one_in(sim, 2))
        mr_sim_expire_lock(sim);
}

static void on_doubt(struct mr_sim *sim, const struct mr_sim_event *event)
{
    mr_sim_claim(sim, event->node);
}

static void drop_zookeeper_connection(struct mr_sim *sim, MR_UNUSED int id, MR_UNUSED int until_ms)
{
    if (sim->nodes[active_controller(sim)].process)
        mr_sim_after(sim, active_controller(sim), 0, MR_EVENT(on_doubt));
}

/* These two are I7: any timeout may fire at any moment. */
static void jump_controller_clock(struct mr_sim *sim, MR_UNUSED int id, MR_UNUSED int until_ms)
{
    int node = active_controller(sim), jump_ms = MR_SIM_SILENCE_MS << mr_sim_below(sim, 3);
    MR_TRACE(sim, node, "sees its clock jump by %d ms", jump_ms);
    sim->controllers[node - MR_SIM_BROKERS].clock_skew_ms += jump_ms;
    if (sim->now_ms > sim->nodes[node].paused_until_ms)
        mr_sim_step_controller(sim, node);
}

static void race_broker_clock(struct mr_sim *sim, int id, MR_UNUSED int until_ms)
{
    MR_TRACE(sim, id, "sees its clock race");
    for (int i = 0; i <= MR_TICKS_OF_LAG; i++)
        if (sim->nodes[id].process && sim->now_ms > sim->nodes[id].paused_until_ms)
            mr_sim_tick(sim, id);
}

static void change_minimum(struct mr_sim *sim, MR_UNUSED int id, MR_UNUSED int until_ms)
{
    int t = any_topic(sim), least = sim->topics[t].least_minimum;
    mr_sim_set_minimum(sim, t, least + mr_sim_below(sim, sim->topics[t].replica_count + 2 - least));
}

static void elect(struct mr_sim *sim, MR_UNUSED int id, MR_UNUSED int until_ms)
{
    int t = any_topic(sim);
    sim->topics[t].is_beyond_promise |= sim->weather.is_reckless;
    mr_sim_elect(sim, t, sim->weather.is_reckless);
}

static const struct {
    fault_fn *strike;
    int weight;
} faults[] = {
    {kill_broker, 4},
    {stop_broker, 3},
    {cut_power, 4},
    {cut_all_power, 1},
    {pause_node, 3},
    {wipe_disk, 3},
    {rot_record, 3},
    {stick_disk, 3},
    {cut_from_peer, 3},
    {cut_from_brokers, 4},
    {cut_from_all, 3},
    {cut_from_controllers, 4},
    {break_connections, 3},
    {mr_sim_hold, 4},
    {kill_controller, 1},
    {pause_controller, 1},
    {expire_controller, 1},
    {race_broker_clock, 4},
    {drop_zookeeper_connection, 1},
    {jump_controller_clock, 1},
    {change_minimum, 2},
    {elect, 2},
};
_Static_assert(MR_COUNT(faults) <= MR_SIM_FAULT_KINDS, "there is a weight for each");

static void on_fault(struct mr_sim *sim, const struct mr_sim_event *event)
{
    if (sim->now_ms >= sim->heal_at_ms)
        return;
    const int *sums = sim->weather.fault_weights;
    int drawn = mr_sim_below(sim, sums[MR_COUNT(faults) - 1]), kind = 0;
    while (sums[kind] <= drawn)
        kind++;
    int until_ms = sim->now_ms + mr_sim_spread(sim, sim->weather.fault_ms);
    faults[kind].strike(sim, (int)event->number, MR_MIN(until_ms, sim->heal_at_ms));
}

void mr_sim_ambush(struct mr_sim *sim, int id)
{
    if (sim->now_ms < sim->heal_at_ms && sim->weather.ambushes &&
        mr_sim_one_in(sim, sim->weather.ambush_odds)) {
        sim->weather.ambushes--;
        mr_sim_after(sim, MR_SIM_WORLD, mr_sim_below(sim, 2 * sim->weather.latency_ms),
                     MR_EVENT(on_fault, .number = id));
    }
}

/* Leaders and those in sync matter most. */
static void on_fault_due(struct mr_sim *sim, MR_UNUSED const struct mr_sim_event *event)
{
    if (sim->now_ms >= sim->heal_at_ms)
        return;
    const struct mr_partition_info *record = sim->topics[any_topic(sim)].record;
    int id = record->replicas[mr_sim_below(sim, record->replica_count)];
    if (record->leader != MR_NO_BROKER && mr_sim_one_in(sim, 3))
        id = record->leader;
    on_fault(sim, MR_EVENT(on_fault, .number = id));
    mr_sim_after(sim, MR_SIM_WORLD, mr_sim_spread(sim, sim->weather.fault_gap_ms),
                 MR_EVENT(on_fault_due));
}

static void on_doom(struct mr_sim *sim, MR_UNUSED const struct mr_sim_event *event)
{
    static fault_fn *const lasting[] = {cut_power,        pause_node,    stick_disk,
                                        cut_from_brokers, cut_from_peer, cut_from_controllers};
    fault_fn *strike = lasting[mr_sim_below(sim, MR_COUNT(lasting))];
    sim->victim = mr_sim_below(sim, sim->broker_count);
    sim->victim_is_dead = strike == cut_power || strike == pause_node;
    sim->victim_is_shunned = strike == cut_from_brokers;
    MR_TRACE(sim, sim->victim, "meets a fault that never heals");
    strike(sim, sim->victim, MR_SIM_NEVER);
}

void mr_sim_plan_faults(struct mr_sim *sim)
{
    struct mr_sim_weather *weather = &sim->weather;
    int sum = 1, odds = 2 + mr_sim_below(sim, 3);
    for (size_t kind = 0; kind < MR_COUNT(faults); kind++) {
        if (mr_sim_one_in(sim, odds))
            sum += faults[kind].weight * mr_sim_spread(sim, 16);
        weather->fault_weights[kind] = sum;
    }
    sim->heal_at_ms = sim->now_ms + STORM_MS;
    mr_sim_after(sim, MR_SIM_WORLD, mr_sim_spread(sim, weather->fault_gap_ms),
                 MR_EVENT(on_fault_due));
    weather->is_reckless = mr_sim_one_in(sim, 8);
    if (!weather->is_reckless && mr_sim_one_in(sim, 4))
        mr_sim_after(sim, MR_SIM_WORLD, mr_sim_below(sim, STORM_MS), MR_EVENT(on_doom));
}
