/* A controller's process around the real core, as in controller/service.c and election.c. */
#include "tests/sim/sim.h"

/* The core has some fixed delays, so its clock runs fast enough for a usual timeout of about 3 s.
 */
enum { CLOCK_RATE = 16 };

static struct mr_sim_controller *controller_at(struct mr_sim *sim, int node)
{
    return &sim->controllers[node - MR_SIM_BROKERS];
}

static int64_t clock_ms(struct mr_sim *sim, int node)
{
    return CLOCK_RATE * ((int64_t)sim->now_ms + controller_at(sim, node)->clock_skew_ms);
}

static void reply(struct mr_sim *sim, int node, const struct mr_sim_call *call)
{
    if (call->call.api != MR_API_OF(BROKER_HEARTBEAT))
        return;
    const Mr__BrokerHeartbeatResponse *response = call->call.out;
    int64_t version = 0;
    if (call->call.err.code != MR_OK)
        MR_TRACE(sim, node, "refuses broker %d: %s", call->connection->ends[0].node,
                 call->call.err.message);
    else if (response->changes.len)
        version = mr_core_image(controller_at(sim, node)->core)->version;
    MR_REQUIRE(sim, version <= mr_sim_stored(sim)->version,
               "T1: version %" PRId64 " is announced before it is stored", version);
    mr_sim_send(
        sim, call->connection, node,
        MR_EVENT(mr_sim_on_heartbeat_reply, .error = call->call.err.code, .number = version));
}

static void send_answers(struct mr_sim *sim, int node, struct mr_calls *answers)
{
    for (struct mr_call *call; (call = TAILQ_FIRST(answers));) {
        TAILQ_REMOVE(answers, call, link);
        reply(sim, node, MR_CONTAINER(call, struct mr_sim_call, call));
    }
}

static void on_step_due(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_controller *controller = controller_at(sim, event->node);
    if (controller->step_at_ms == event->number) {
        controller->step_at_ms = INT64_MAX;
        mr_sim_step_controller(sim, event->node);
    }
}

void mr_sim_step_controller(struct mr_sim *sim, int node)
{
    struct mr_sim_controller *controller = controller_at(sim, node);
    if (!controller->core)
        return;
    struct mr_calls answers = TAILQ_HEAD_INITIALIZER(answers);
    struct mr_core_actions actions = mr_core_step(controller->core, clock_ms(sim, node), &answers);
    send_answers(sim, node, &answers);
    int64_t wait_ms =
        MR_MIN((actions.step_at_ms - clock_ms(sim, node)) / CLOCK_RATE + 1, MR_SIM_NEVER);
    if (sim->now_ms + wait_ms < controller->step_at_ms) {
        controller->step_at_ms = sim->now_ms + wait_ms;
        mr_sim_after(sim, node, (int)wait_ms,
                     MR_EVENT(on_step_due, .number = controller->step_at_ms));
    }
    if (!actions.must_write)
        return;
    struct mr_bytes bytes = actions.write.bytes;
    bytes.data = mr_arena_copy(&sim->arena, bytes.data, bytes.len);
    controller->is_writing = true;
    mr_sim_post(sim, node, MR_SIM_ZOOKEEPER,
                MR_EVENT(mr_sim_on_write, .number = controller->fence,
                         .store = {bytes, node, .replaces_log = actions.write.replaces_log}));
}

struct mr_sim_call *mr_sim_call_new(struct mr_sim *sim, mr_api api, void *request)
{
    struct mr_sim_call *call = mr_arena_alloc(&sim->arena, sizeof *call);
    call->connection = NULL;
    call->call.api = api;
    call->call.in = request;
    call->call.out = mr_message_new(&sim->arena, mr_response_type(api));
    call->call.arena = &sim->arena;
    return call;
}

void mr_sim_on_join(struct mr_sim *sim, const struct mr_sim_event *event)
{
    const struct mr_core *core = controller_at(sim, event->node)->core;
    event->connection->joined_version = core ? mr_core_image(core)->version : 0;
    mr_sim_send(sim, event->connection, event->node, MR_EVENT(mr_sim_on_joined, .error = !core));
}

void mr_sim_on_call(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_core *core = controller_at(sim, event->node)->core;
    struct mr_sim_call *call = event->call;
    call->call.connection = call->connection = event->connection;
    call->call.joined_version = event->connection ? event->connection->joined_version : 0;
    if (core) {
        mr_core_call(core, &call->call, clock_ms(sim, event->node));
        mr_sim_step_controller(sim, event->node);
    } else {
        call->call.err = (struct mr_err){MR_ERR_NOT_CONTROLLER, "it stands by"};
        reply(sim, event->node, call);
    }
}

void mr_sim_operate(struct mr_sim *sim, mr_api api, void *request)
{
    if (sim->zookeeper.holder != MR_SIM_NOBODY)
        mr_sim_post(sim, MR_SIM_WORLD, sim->zookeeper.holder,
                    MR_EVENT(mr_sim_on_call, .call = mr_sim_call_new(sim, api, request)));
}

void mr_sim_on_link_closed(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_core *core = controller_at(sim, event->node)->core;
    if (core)
        mr_core_disconnected(core, event->connection);
    mr_sim_step_controller(sim, event->node);
}

void mr_sim_on_node_gone(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_core *core = controller_at(sim, event->node)->core;
    if (core)
        mr_core_node_gone(core, (int32_t)event->number);
    mr_sim_step_controller(sim, event->node);
}

void mr_sim_resign(struct mr_sim *sim, int node)
{
    struct mr_sim_controller *controller = controller_at(sim, node);
    if (!controller->core)
        return;
    MR_TRACE(sim, node, "resigns");
    if (controller->is_writing)
        MR_REACHED(sim, UNKNOWN_WRITE);
    struct mr_calls answers = TAILQ_HEAD_INITIALIZER(answers);
    mr_core_close(controller->core, "it has resigned", &answers);
    controller->core = NULL;
    controller->is_writing = false;
    send_answers(sim, node, &answers);
}

void mr_sim_claim(struct mr_sim *sim, int node)
{
    mr_sim_resign(sim, node);
    mr_sim_post(sim, node, MR_SIM_ZOOKEEPER,
                MR_EVENT(mr_sim_on_claim, .number = sim->nodes[node].process, .store.from = node));
}

void mr_sim_start_controller(struct mr_sim *sim, int node)
{
    *controller_at(sim, node) = (struct mr_sim_controller){.step_at_ms = INT64_MAX};
    mr_sim_claim(sim, node);
}

void mr_sim_on_lock_news(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_controller *controller = controller_at(sim, event->node);
    if (event->store.term <= controller->term)
        return;
    controller->term = event->store.term;
    if (event->store.from == MR_SIM_NOBODY)
        mr_sim_claim(sim, event->node);
    else
        mr_sim_resign(sim, event->node);
}

void mr_sim_on_granted(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_controller *controller = controller_at(sim, event->node);
    if (event->store.term < controller->term || event->number <= controller->fence)
        return;
    mr_sim_resign(sim, event->node);
    MR_TRACE(sim, event->node, "leads");
    if (sim->heal_at_ms)
        MR_REACHED(sim, FAILOVER);
    controller->term = event->store.term;
    controller->fence = event->number;
    struct mr_core_config config = {.silence_ms = (int64_t)CLOCK_RATE * MR_SIM_SILENCE_MS,
                                    .hold_ms = (int64_t)CLOCK_RATE * MR_SIM_SILENCE_MS / 3,
                                    .ids = {mr_sim_id, sim}};
    struct mr_err err;
    if (mr_core_open(&config, event->store.bytes, clock_ms(sim, event->node), &controller->core,
                     &err) != MR_OK)
        mr_sim_fail(sim, "T1: a controller cannot load the log: %s", err.message);
    mr_sim_step_controller(sim, event->node);
}

void mr_sim_on_written(struct mr_sim *sim, const struct mr_sim_event *event)
{
    struct mr_sim_controller *controller = controller_at(sim, event->node);
    if (!controller->is_writing || event->number != controller->fence)
        return;
    controller->is_writing = false;
    if (event->error) {
        mr_sim_claim(sim, event->node);
        return;
    }
    controller->fence++;
    mr_core_written(controller->core, NULL);
    mr_sim_step_controller(sim, event->node);
}
