/* As with TCP, a blocked path holds messages back, and only a connection's end loses them. */
#include "tests/sim/sim.h"

int mr_sim_delay(struct mr_sim *sim, int usual_ms)
{
    if (sim->now_ms < sim->heal_at_ms && mr_sim_one_in(sim, sim->weather.stall_odds))
        return mr_sim_spread(sim, 2 * MR_SIM_SILENCE_MS);
    return mr_sim_below(sim, usual_ms + 1);
}

static int arrival_ms(struct mr_sim *sim, int from, int to)
{
    return MR_MAX(sim->now_ms, sim->nodes[from].blocked_until_ms[to]) +
           mr_sim_delay(sim, sim->weather.latency_ms);
}

void mr_sim_post(struct mr_sim *sim, int from, int to, struct mr_sim_event *event)
{
    if (sim->nodes[to].process)
        mr_sim_after(sim, to, arrival_ms(sim, from, to) - sim->now_ms, event);
}

static struct mr_sim_end *far_end(struct mr_sim_connection *connection, int node)
{
    return &connection->ends[connection->ends[0].node == node];
}

void mr_sim_send(struct mr_sim *sim, struct mr_sim_connection *connection, int from,
                 struct mr_sim_event *event)
{
    struct mr_sim_end *to = far_end(connection, from);
    if (to->is_closed || mr_sim_end_at(connection, from)->is_closed)
        return;
    int at_ms = arrival_ms(sim, from, to->node);
    to->last_arrival_ms = MR_MAX(to->last_arrival_ms, at_ms);
    event->node = to->node;
    event->process = to->process;
    event->connection = connection;
    mr_sim_at(sim, to->last_arrival_ms, event);
}

static void on_broken(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_end *end = mr_sim_end_at(event->connection, event->node);
    MR_TRACE(sim, event->node, "loses a connection to %d",
             far_end(event->connection, event->node)->node);
    mr_sim_hang_up(sim, event->connection, event->node);
    if (end->on_closed)
        end->on_closed(sim, event);
}

void mr_sim_hang_up(struct mr_sim *sim, struct mr_sim_connection *connection, int node)
{
    mr_sim_send(sim, connection, node, MR_EVENT(on_broken));
    mr_sim_end_at(connection, node)->is_closed = true;
}

struct mr_sim_connection *mr_sim_dial(struct mr_sim *sim, int from, int to,
                                      mr_sim_handler *on_closed, mr_sim_handler *on_closed_there)
{
    struct mr_sim_connection *connection = mr_arena_alloc(&sim->arena, sizeof *connection);
    *connection = (struct mr_sim_connection){
        .ends = {{from, sim->nodes[from].process, .on_closed = on_closed},
                 {to, sim->nodes[to].process, .on_closed = on_closed_there}},
        .waking_ms = mr_sim_below(sim, 3),
        .next = sim->connections};
    sim->connections = connection;
    if (!sim->nodes[to].process) {
        connection->ends[1].is_closed = true;
        mr_sim_after(sim, from, sim->weather.latency_ms,
                     MR_EVENT(on_broken, .connection = connection));
    }
    return connection;
}

/* The next connection that is open at the node. Forgets those that are closed at both ends. */
static struct mr_sim_connection *next_open(struct mr_sim_connection **at, int node)
{
    for (struct mr_sim_connection *connection; (connection = *at);) {
        const struct mr_sim_end *end = mr_sim_end_at(connection, node);
        if (end->node == node && !end->is_closed)
            return connection;
        if (connection->ends[0].is_closed && connection->ends[1].is_closed)
            *at = connection->next;
        else
            at = &connection->next;
    }
    return NULL;
}

void mr_sim_break(struct mr_sim *sim, int node, int peer, int delay_ms)
{
    for (struct mr_sim_connection *connection = next_open(&sim->connections, node); connection;
         connection = next_open(&connection->next, node))
        if (peer == MR_SIM_NOBODY || far_end(connection, node)->node == peer)
            mr_sim_after(sim, node, delay_ms, MR_EVENT(on_broken, .connection = connection));
}

void mr_sim_hold(struct mr_sim *sim, int node, int until_ms)
{
    for (struct mr_sim_connection *connection = next_open(&sim->connections, node); connection;
         connection = next_open(&connection->next, node)) {
        if (mr_sim_one_in(sim, 2))
            continue;
        struct mr_sim_end *to = far_end(connection, node);
        MR_TRACE(sim, node, "has a connection to %d held until %d", to->node, until_ms);
        to->last_arrival_ms = MR_MAX(to->last_arrival_ms, until_ms);
        mr_sim_after(sim, node, mr_sim_spread(sim, MR_SIM_SILENCE_MS),
                     MR_EVENT(on_broken, .connection = connection));
    }
}

void mr_sim_end_process(struct mr_sim *sim, int node, bool says_farewell)
{
    for (struct mr_sim_connection *connection = next_open(&sim->connections, node); connection;
         connection = next_open(&connection->next, node)) {
        const struct mr_sim_end *peer = far_end(connection, node);
        if (says_farewell)
            mr_sim_hang_up(sim, connection, node);
        if (!peer->is_closed)
            mr_sim_after(sim, peer->node, mr_sim_spread(sim, 2 * MR_SIM_SILENCE_MS),
                         MR_EVENT(on_broken, .connection = connection));
        mr_sim_end_at(connection, node)->is_closed = true;
    }
    mr_sim_watch_session(sim, node);
    sim->nodes[node].process = sim->nodes[node].paused_until_ms = 0;
}
