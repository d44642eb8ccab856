#include "controller/core.h"

enum {
    REVIEW_MS = 500,
    STEADY_MS = 5000, /* How long a broker must have been back before leadership returns to it. */
};

/* What we know of a broker beyond its record. Every broker that has been live has one. */
struct peer {
    int32_t id;
    const void *connection;    /* NULL if there is none. */
    struct mr_call *heartbeat; /* Held, or NULL. While it is, the broker is not silent. */
    int64_t version;           /* In use there. */
    int64_t since_ms;          /* When the heartbeat came, or else when the silence began. */
    bool has_hung_up, has_lost_node;
    int64_t changed_ms; /* When its record last changed. */
};

struct mr_core {
    struct mr_core_config config;
    struct mr_ledger ledger;
    struct peer *peers;
    size_t peer_count;
    int64_t heard_ms;         /* From any broker. */
    int64_t excused_until_ms; /* No broker is fenced before. */
    struct mr_ballots ballots;
    int64_t review_at_ms, step_at_ms; /* Or INT64_MAX. */
    struct mr_calls deferred; /* Unclean elections that wait for replicas to report, by due_ms. */
    struct mr_calls waiting;  /* Admin calls, by version. */
    struct mr_calls answers;
};

static struct peer *find_peer(const struct mr_core *core, int32_t id)
{
    for (size_t i = 0; i < core->peer_count; i++)
        if (core->peers[i].id == id)
            return &core->peers[i];
    return NULL;
}

static struct peer *add_peer(struct mr_core *core, int32_t id, int64_t now_ms)
{
    MR_PUSH(core->peers, core->peer_count,
            (struct peer){.id = id, .since_ms = now_ms, .changed_ms = now_ms});
    return &core->peers[core->peer_count - 1];
}

int mr_core_open(const struct mr_core_config *config, struct mr_bytes log, int64_t now_ms,
                 struct mr_core **out, struct mr_err *err)
{
    struct mr_core *core = MR_NEW(struct mr_core);
    if (mr_ledger_open(&core->ledger, log, err) != MR_OK) {
        free(core);
        return mr_err_failed(err);
    }
    core->config = *config;
    core->heard_ms = now_ms;
    core->review_at_ms = now_ms + REVIEW_MS;
    core->step_at_ms = INT64_MAX;
    TAILQ_INIT(&core->deferred);
    TAILQ_INIT(&core->waiting);
    TAILQ_INIT(&core->answers);
    for (size_t i = 0; i < core->ledger.stored->broker_count; i++)
        add_peer(core, core->ledger.stored->brokers[i].id, now_ms);
    *out = core;
    return MR_OK;
}

const struct mr_image *mr_core_image(const struct mr_core *core)
{
    return core->ledger.stored;
}

/* With err, or with its response if that is NULL. */
static void answer(struct mr_core *core, struct mr_call *call, const struct mr_err *err)
{
    if (err)
        call->err = *err;
    TAILQ_INSERT_TAIL(&core->answers, call, link);
}

static void release_heartbeat(struct mr_core *core, struct peer *peer, const struct mr_err *err)
{
    if (peer->heartbeat)
        answer(core, peer->heartbeat, err);
    peer->heartbeat = NULL;
}

static void fail_calls_after(struct mr_core *core, int64_t version, const struct mr_err *err)
{
    for (struct mr_call *call = TAILQ_FIRST(&core->waiting), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->version > version) {
            TAILQ_REMOVE(&core->waiting, call, link);
            answer(core, call, err);
        }
    }
    for (struct peer *peer = core->peers; peer < core->peers + core->peer_count; peer++)
        if (peer->heartbeat && peer->heartbeat->version > version)
            release_heartbeat(core, peer, err);
}

void mr_core_close(struct mr_core *core, const char *reason, struct mr_calls *answers)
{
    if (!core)
        return;
    struct mr_err err;
    mr_err_format(&err, MR_ERR_NOT_CONTROLLER, "%s", reason);
    for (size_t i = 0; i < core->peer_count; i++)
        release_heartbeat(core, &core->peers[i], &err);
    for (struct mr_call *call; (call = TAILQ_FIRST(&core->deferred));) {
        TAILQ_REMOVE(&core->deferred, call, link);
        answer(core, call, &err);
    }
    mr_err_format(&err, MR_ERR_REQUEST_TIMED_OUT, "%s; check whether the change was made", reason);
    fail_calls_after(core, -1, &err);
    TAILQ_CONCAT(answers, &core->answers, link);
    mr_ballots_prune(&core->ballots, NULL);
    mr_ledger_close(&core->ledger);
    free(core->peers);
    free(core);
}

static struct mr_plan begin_plan(struct mr_core *core, struct mr_arena *arena, int64_t now_ms)
{
    return (struct mr_plan){.image = core->ledger.latest,
                            .stored_version = core->ledger.stored->version,
                            .ids = core->config.ids,
                            .arena = arena,
                            .ballots = &core->ballots,
                            .now_ms = now_ms,
                            .patience_ms = core->config.silence_ms,
                            .change = MR__CHANGE__INIT};
}

static void end_plan(struct mr_core *core, struct mr_plan *plan)
{
    if (plan->is_waiting || plan->broker || (plan->topic_drafts && plan->change.n_topics))
        core->review_at_ms = MR_MIN(core->review_at_ms, plan->now_ms + REVIEW_MS);
    if (plan->forced_count && core->config.say)
        core->config.say("WARN",
                         "electing leaders that may lack acknowledged records, for %zu partitions",
                         plan->forced_count);
    mr_ledger_add(&core->ledger, &plan->change);
    mr_arena_free(plan->arena);
}

static int take_heartbeat(struct mr_core *core, struct mr_plan *plan, struct mr_call *call)
{
    const Mr__BrokerHeartbeatRequest *in = call->in;
    if (!in->broker || in->broker->id < 0)
        return mr_err_set(&call->err, MR_ERR_INVALID_REQUEST, "the heartbeat names no broker");
    struct peer *peer = find_peer(core, in->broker->id);
    if (mr_plan_admit(plan, in, call->joined_version, peer && peer->connection, &call->err) !=
        MR_OK)
        return call->err.code;
    if (plan->broker && core->config.say)
        core->config.say("INFO", "%s broker %d at %s:%d",
                         in->broker->is_leaving ? "moving leadership off" : "admitting",
                         in->broker->id, in->broker->host, in->broker->port);
    if (!peer)
        peer = add_peer(core, in->broker->id, plan->now_ms);
    release_heartbeat(core, peer, NULL);
    *peer =
        (struct peer){peer->id,     call->connection,
                      call,         in->version,
                      plan->now_ms, .changed_ms = plan->broker ? plan->now_ms : peer->changed_ms};
    core->heard_ms = plan->now_ms;
    return MR_OK;
}

static int take_admin_call(struct mr_core *core, struct mr_plan *plan, struct mr_call *call)
{
    switch (call->api) {
    case MR_API_OF(CREATE_TOPICS): mr_plan_create_topics(plan, call->in, call->out); break;
    case MR_API_OF(CREATE_PARTITIONS): mr_plan_create_partitions(plan, call->in, call->out); break;
    case MR_API_OF(DELETE_TOPICS): mr_plan_delete_topics(plan, call->in, call->out); break;
    case MR_API_OF(ALTER_CONFIGS):
    case MR_API_OF(INCREMENTAL_ALTER_CONFIGS):
        mr_plan_alter_configs(plan, call->in, call->api != MR_API_OF(ALTER_CONFIGS), call->out);
        if (!plan->change.n_topics && !plan->change.topic_defaults)
            break;
        /* The records that follow from the settings are drafted now, so they share their write. */
        end_plan(core, plan);
        *plan = begin_plan(core, plan->arena, plan->now_ms);
        mr_plan_review(plan, NULL);
        break;
    case MR_API_OF(ELECT_LEADERS):
        return mr_plan_elect_leaders(plan, call->in, call->out, &call->err);
    default:
        return mr_err_set(&call->err, MR_ERR_MISMATCHED_ENDPOINT_TYPE,
                          "this is a controller; send the request to a broker");
    }
    return MR_OK;
}

static void decide(struct mr_core *core, struct mr_call *call, int64_t now_ms)
{
    struct mr_plan plan = begin_plan(core, &(struct mr_arena){0}, now_ms);
    plan.reply_arena = call->arena;
    if (call->api == MR_API_OF(BROKER_HEARTBEAT)) {
        if (take_heartbeat(core, &plan, call) != MR_OK)
            answer(core, call, NULL);
    } else if (call->api == MR_API_OF(PARTITION_REPORTS)) {
        mr_plan_reports(&plan, call->in);
        ((Mr__PartitionReportsResponse *)call->out)->version = plan.stored_version;
        answer(core, call, NULL);
    } else if (take_admin_call(core, &plan, call) != MR_OK) {
        answer(core, call, NULL);
    } else if (plan.lacks_log_ends && now_ms < call->due_ms) {
        TAILQ_INSERT_TAIL(&core->deferred, call, link);
        mr_arena_free(plan.arena);
        return;
    } else {
        TAILQ_INSERT_TAIL(&core->waiting, call, link);
    }
    end_plan(core, &plan);
    call->version = core->ledger.latest->version;
}

void mr_core_call(struct mr_core *core, struct mr_call *call, int64_t now_ms)
{
    call->err.code = MR_OK;
    call->due_ms = now_ms + core->config.silence_ms;
    decide(core, call, now_ms);
}

void mr_core_written(struct mr_core *core, const struct mr_err *err)
{
    int64_t drafted = core->ledger.latest->version;
    mr_ledger_end_write(&core->ledger, !err);
    if (err && core->ledger.latest->version < drafted) {
        struct mr_err failure = *err;
        failure.code = MR_ERR_KAFKA_STORAGE_ERROR;
        mr_err_prefix(&failure, "cannot store the change");
        fail_calls_after(core, core->ledger.latest->version, &failure);
    }
}

void mr_core_disconnected(struct mr_core *core, const void *connection)
{
    for (struct peer *peer = core->peers; peer < core->peers + core->peer_count; peer++) {
        if (peer->connection == connection) {
            release_heartbeat(core, peer, NULL);
            peer->connection = NULL;
            peer->has_hung_up = true;
        }
    }
}

void mr_core_node_gone(struct mr_core *core, int32_t broker_id)
{
    struct peer *peer = find_peer(core, broker_id);
    if (peer && !peer->connection)
        peer->has_lost_node = true;
}

/* This and the next return when the peer needs another look. */
static int64_t serve_heartbeat(struct mr_core *core, struct peer *peer, int64_t now_ms)
{
    struct mr_call *call = peer->heartbeat;
    int64_t stored = core->ledger.stored->version;
    int64_t due_ms = core->config.hold_ms ? peer->since_ms + core->config.hold_ms : INT64_MAX;
    if (call->version > stored) /* It may be waiting for its own admission. */
        return INT64_MAX;
    if (peer->version == stored && now_ms < due_ms)
        return due_ms;
    struct mr_buf changes = {0};
    mr_ledger_read(&core->ledger, peer->version, &changes);
    if (changes.len)
        ((Mr__BrokerHeartbeatResponse *)call->out)->changes = (ProtobufCBinaryData){
            changes.len, mr_arena_copy(call->arena, changes.data, changes.len)};
    mr_buf_free(&changes);
    release_heartbeat(core, peer, NULL);
    peer->since_ms = now_ms;
    return INT64_MAX;
}

static int64_t watch_silence(struct mr_core *core, struct peer *peer, int64_t now_ms)
{
    const struct mr_broker_info *broker = mr_image_broker(core->ledger.latest, peer->id);
    /* A lost node is no proof: sessions can expire all at once, with the brokers on their way. */
    int64_t silence_ms = core->config.silence_ms / (peer->has_lost_node ? 2 : 1);
    int64_t due_ms = peer->since_ms + silence_ms;
    if (!silence_ms || !broker || !broker->is_live)
        return INT64_MAX;
    if (now_ms < core->excused_until_ms)
        return core->excused_until_ms;
    /* If all are silent, the fault may well be ours. */
    if (now_ms >= due_ms && now_ms - core->heard_ms > silence_ms / 2)
        due_ms += silence_ms;
    if (!peer->has_hung_up && now_ms < due_ms)
        return MR_MIN(due_ms, now_ms + silence_ms);
    if (core->config.say)
        core->config.say("WARN", "fencing broker %d: %s", peer->id,
                         peer->has_hung_up ? "its connection closed" : "it is silent");
    struct mr_plan plan = begin_plan(core, &(struct mr_arena){0}, now_ms);
    mr_plan_fence(&plan, broker);
    end_plan(core, &plan);
    peer->has_hung_up = false; /* If the write fails, silence brings another try. */
    peer->since_ms = now_ms;
    return INT64_MAX;
}

static void review(struct mr_core *core, int64_t now_ms)
{
    struct mr_plan plan = begin_plan(core, &(struct mr_arena){0}, now_ms);
    bool *is_steady = MR_ARENA_NEW(plan.arena, bool, plan.image->broker_count);
    for (size_t b = 0; b < plan.image->broker_count; b++) {
        const struct peer *peer = find_peer(core, plan.image->brokers[b].id);
        is_steady[b] = peer->heartbeat && now_ms - peer->changed_ms >= STEADY_MS;
    }
    core->review_at_ms = INT64_MAX;
    mr_plan_review(&plan, core->config.keeps_leaders ? NULL : is_steady);
    end_plan(core, &plan);
    mr_ballots_prune(&core->ballots, core->ledger.latest);
}

/* The newest version that is stored and that every live broker uses. */
static int64_t version_in_use(const struct mr_core *core)
{
    const struct mr_image *stored = core->ledger.stored;
    int64_t version = stored->version;
    for (const struct peer *peer = core->peers; peer < core->peers + core->peer_count; peer++) {
        const struct mr_broker_info *broker = mr_image_broker(stored, peer->id);
        if (broker && broker->is_live)
            version = MR_MIN(version, peer->version);
    }
    return version;
}

struct mr_core_actions mr_core_step(struct mr_core *core, int64_t now_ms, struct mr_calls *answers)
{
    struct mr_core_actions actions = {.step_at_ms = INT64_MAX};
    /* We were paused, perhaps with answers unsent or for so long that brokers hung up. */
    if (now_ms - core->config.hold_ms > core->step_at_ms)
        core->excused_until_ms = now_ms + core->config.hold_ms;
    for (struct mr_call *call; (call = TAILQ_FIRST(&core->deferred)) && call->due_ms <= now_ms;) {
        TAILQ_REMOVE(&core->deferred, call, link);
        decide(core, call, now_ms);
    }
    if (now_ms >= core->review_at_ms)
        review(core, now_ms);
    for (size_t i = 0; i < core->peer_count; i++) {
        struct peer *peer = &core->peers[i];
        int64_t due_ms = peer->heartbeat ? serve_heartbeat(core, peer, now_ms) : INT64_MAX;
        if (!peer->heartbeat)
            due_ms = watch_silence(core, peer, now_ms);
        actions.step_at_ms = MR_MIN(actions.step_at_ms, due_ms);
    }
    int64_t in_use = version_in_use(core);
    mr_ledger_forget(&core->ledger, in_use);
    for (struct mr_call *call; (call = TAILQ_FIRST(&core->waiting)) && call->version <= in_use;) {
        TAILQ_REMOVE(&core->waiting, call, link);
        answer(core, call, NULL);
    }
    TAILQ_CONCAT(answers, &core->answers, link);
    actions.step_at_ms = MR_MIN(actions.step_at_ms, core->review_at_ms);
    if (!TAILQ_EMPTY(&core->deferred))
        actions.step_at_ms = MR_MIN(actions.step_at_ms, TAILQ_FIRST(&core->deferred)->due_ms);
    core->step_at_ms = actions.step_at_ms;
    actions.must_write = mr_ledger_next_write(&core->ledger, &actions.write);
    return actions;
}
