/* Chance, the clock and the trace. */
#include <stdarg.h>

#include "tests/sim/sim.h"

static uint64_t draw(struct mr_sim *sim)
{
    sim->random = sim->random * 6364136223846793005 + 1442695040888963407;
    return (sim->random ^ sim->random >> 29) * 0xbf58476d1ce4e5b9 >> 32;
}

int mr_sim_below(struct mr_sim *sim, int limit)
{
    return (int)(draw(sim) * (uint64_t)limit >> 32);
}

bool mr_sim_one_in(struct mr_sim *sim, int odds)
{
    return mr_sim_below(sim, odds) == 0;
}

int mr_sim_spread(struct mr_sim *sim, int limit)
{
    return 1 + mr_sim_below(sim, limit >> mr_sim_below(sim, 6));
}

struct mr_id mr_sim_id(void *sim)
{
    struct mr_id id;
    for (size_t i = 0; i < sizeof id.bytes; i += 4)
        mr_store32(id.bytes + i, (int32_t)(draw(sim) | 1));
    return id;
}

static void push(struct mr_sim *sim, struct mr_sim_due due)
{
    if (sim->queue_count == sim->queue_room) {
        sim->queue_room += 256;
        sim->queue = mr_realloc(sim->queue, sim->queue_room, sizeof *sim->queue);
    }
    size_t at = sim->queue_count++;
    for (; at && sim->queue[(at - 1) / 2].order > due.order; at = (at - 1) / 2)
        sim->queue[at] = sim->queue[(at - 1) / 2];
    sim->queue[at] = due;
}

static struct mr_sim_due pop(struct mr_sim *sim)
{
    struct mr_sim_due *queue = sim->queue, first = queue[0], last = queue[--sim->queue_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < sim->queue_count; at = child) {
        child += queue[child + 1].order < queue[child].order;
        if (queue[child].order >= last.order)
            break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    return first;
}

void mr_sim_at(struct mr_sim *sim, int at_ms, const struct mr_sim_event *event)
{
    if (at_ms >= MR_SIM_NEVER)
        return;
    struct mr_sim_event *copy = sim->free_events;
    if (copy)
        sim->free_events = copy->next_free;
    else
        copy = mr_arena_alloc(&sim->arena, sizeof *copy);
    *copy = *event;
    push(sim, (struct mr_sim_due){(uint64_t)at_ms << 32 | sim->event_count++, copy});
}

void mr_sim_after(struct mr_sim *sim, int node, int delay_ms, struct mr_sim_event *event)
{
    event->node = node;
    event->process = sim->nodes[node].process;
    mr_sim_at(sim, sim->now_ms + delay_ms, event);
}

void mr_sim_step(struct mr_sim *sim)
{
    struct mr_sim_due due = pop(sim);
    struct mr_sim_event *event = due.event;
    const struct mr_sim_node *node = &sim->nodes[event->node];
    struct mr_sim_connection *connection = event->connection;
    int awake_ms = node->paused_until_ms + (connection ? connection->waking_ms : 1);
    sim->now_ms = (int)(due.order >> 32);
    if (event->process == node->process) {
        if (sim->now_ms < awake_ms) {
            push(sim, (struct mr_sim_due){(uint64_t)awake_ms << 32 | (uint32_t)due.order, event});
            return;
        }
        if (!connection || !mr_sim_end_at(connection, event->node)->is_closed)
            event->run(sim, event);
    }
    event->next_free = sim->free_events;
    sim->free_events = event;
}

void mr_sim_say(const struct mr_sim *sim, int node, const char *format, ...)
{
    if (node < MR_SIM_ZOOKEEPER)
        printf("%5d %10s %d  ", sim->now_ms, node < MR_SIM_BROKERS ? "broker" : "controller", node);
    else
        printf("%5d %12s  ", sim->now_ms, node == MR_SIM_WORLD ? "*" : "ZooKeeper");
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

void mr_sim_fail(const struct mr_sim *sim, const char *format, ...)
{
    printf("seed %" PRIu64 " fails at %d ms: ", sim->seed, sim->now_ms);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    fflush(stdout);
    _Exit(1);
}
