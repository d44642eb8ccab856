/* The controllers' lock, and their log behind its fence, as in controller/zk_log.h. */
#include "tests/sim/sim.h"

void mr_sim_notify(struct mr_sim *sim, int node)
{
    const struct mr_sim_zookeeper *zk = &sim->zookeeper;
    mr_sim_post(sim, MR_SIM_ZOOKEEPER, node,
                MR_EVENT(node < MR_SIM_BROKERS ? mr_sim_on_controller_news : mr_sim_on_lock_news,
                         .store = {.from = zk->holder, .term = zk->term}));
}

static void hand_lock(struct mr_sim *sim, int holder, int process)
{
    struct mr_sim_zookeeper *zk = &sim->zookeeper;
    zk->holder = holder;
    zk->holder_process = process;
    zk->term++;
    MR_TRACE(sim, MR_SIM_ZOOKEEPER, "the lock goes to %d", holder);
    for (int node = 0; node < MR_SIM_ZOOKEEPER; node++)
        if (node != holder)
            mr_sim_notify(sim, node);
}

void mr_sim_expire_lock(struct mr_sim *sim)
{
    if (sim->zookeeper.holder != MR_SIM_NOBODY)
        hand_lock(sim, MR_SIM_NOBODY, 0);
}

static void on_session_due(struct mr_sim *sim, const struct mr_sim_event *event)
{
    const struct mr_sim_zookeeper *zk = &sim->zookeeper;
    int from = event->store.from;
    const struct mr_sim_node *node = &sim->nodes[from];
    if (node->process == event->number && node->paused_until_ms <= sim->now_ms &&
        node->blocked_until_ms[MR_SIM_ZOOKEEPER] <= sim->now_ms)
        return;
    if (zk->holder_process == event->number)
        mr_sim_expire_lock(sim);
    else if (from < MR_SIM_BROKERS && zk->holder != MR_SIM_NOBODY)
        mr_sim_post(sim, MR_SIM_ZOOKEEPER, zk->holder,
                    MR_EVENT(mr_sim_on_node_gone, .number = from));
}

void mr_sim_watch_session(struct mr_sim *sim, int node)
{
    if (sim->nodes[node].process)
        mr_sim_after(
            sim, MR_SIM_ZOOKEEPER, mr_sim_spread(sim, MR_SIM_SILENCE_MS),
            MR_EVENT(on_session_due, .number = sim->nodes[node].process, .store.from = node));
}

void mr_sim_on_claim(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_zookeeper *zk = &sim->zookeeper;
    int from = event->store.from, process = sim->nodes[from].process;
    if (process != event->number)
        return;
    if (zk->holder == MR_SIM_NOBODY)
        hand_lock(sim, from, process);
    if (zk->holder_process != process)
        return;
    struct mr_bytes log =
        MR_BYTES(mr_arena_copy(&sim->arena, zk->log.data, zk->log.len), zk->log.len);
    mr_sim_post(sim, MR_SIM_ZOOKEEPER, from,
                MR_EVENT(mr_sim_on_granted, .number = ++zk->fence,
                         .store = {.bytes = log, .term = zk->term}));
}

/* Brokers get these images, so what they act on has been through the product's encoding. */
static void decode_changes(struct mr_sim *sim, struct mr_bytes bytes)
{
    struct mr_sim_zookeeper *zk = &sim->zookeeper;
    for (struct mr_reader changes = mr_reader(bytes.data, bytes.len); mr_reader_left(&changes);) {
        const uint8_t *start = changes.at;
        mr_read_uvarint(&changes);
        mr_read_bytes(&changes, mr_read_uvarint(&changes));
        const struct mr_image *old = mr_sim_stored(sim), *image;
        struct mr_err err;
        if (mr_image_replay(old, MR_BYTES(start, (size_t)(changes.at - start)), &image, &err) !=
            MR_OK)
            mr_sim_fail(sim, "T1: the stored log cannot be read: %s", err.message);
        MR_PUSH(zk->images, zk->image_count, image);
        mr_sim_check_image(sim, old);
    }
    mr_sim_check_minimums(sim);
}

void mr_sim_on_write(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_zookeeper *zk = &sim->zookeeper;
    bool is_fenced = event->number != zk->fence;
    if (is_fenced) {
        MR_TRACE(sim, MR_SIM_ZOOKEEPER, "refuses a write from %d", event->store.from);
        MR_REACHED(sim, FENCED_WRITE);
    } else {
        zk->fence++;
        if (event->store.replaces_log)
            zk->log.len = 0;
        else
            decode_changes(sim, event->store.bytes);
        mr_put_bytes(&zk->log, event->store.bytes.data, event->store.bytes.len);
    }
    mr_sim_post(sim, MR_SIM_ZOOKEEPER, event->store.from,
                MR_EVENT(mr_sim_on_written, .number = event->number, .error = is_fenced));
}
