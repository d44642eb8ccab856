#include "tests/unit/world.h"

static struct mr_id draw(void *context)
{
    struct mr_id id;
    for (size_t i = 0; i < sizeof id.bytes; i++)
        id.bytes[i] = (uint8_t)mr_test_random(&((struct mr_world *)context)->seed, 256);
    return id;
}

static void mark_answered(struct mr_calls *answers)
{
    struct mr_call *call;
    TAILQ_FOREACH(call, answers, link)
        MR_CONTAINER(call, struct mr_world_call, call)->is_answered = true;
}

void mr_world_replace_controller(struct mr_world *world)
{
    struct mr_calls answers = TAILQ_HEAD_INITIALIZER(answers);
    mr_core_close(world->core, "replaced", &answers);
    mark_answered(&answers);
    world->is_writing = false;
    for (int i = 0; i < MR_WORLD_BROKERS; i++)
        world->brokers[i].heartbeat = NULL;
    struct mr_core_config config = {MR_WORLD_SILENCE_MS, MR_WORLD_HOLD_MS, .ids = {draw, world}};
    ASSERT_OK(mr_core_open(&config, MR_BYTES(world->log.data, world->log.len), world->now_ms,
                           &world->core, &err));
    mr_world_settle(world);
}

struct mr_world *mr_world_new(int broker_count)
{
    struct mr_world *world = MR_NEW(struct mr_world);
    world->replication_factor = 1;
    mr_world_replace_controller(world);
    for (int i = 0; i < broker_count; i++)
        mr_world_start(world, i, i, i);
    return world;
}

void mr_world_free(struct mr_world *world)
{
    struct mr_calls answers = TAILQ_HEAD_INITIALIZER(answers);
    mr_core_close(world->core, "done", &answers);
    for (int i = 0; i < MR_WORLD_BROKERS; i++)
        mr_image_release(world->brokers[i].image);
    mr_arena_free(&world->arena);
    mr_buf_free(&world->log);
    free(world);
}

static struct mr_world_call *submit(struct mr_world *world, mr_api api, void *request,
                                    const void *connection, int64_t joined_version)
{
    struct mr_world_call *call = MR_ARENA_NEW(&world->arena, struct mr_world_call, 1);
    call->call = (struct mr_call){api,
                                  connection,
                                  request,
                                  mr_message_new(&world->arena, mr_response_type(api)),
                                  .arena = &world->arena,
                                  .joined_version = joined_version};
    mr_core_call(world->core, &call->call, world->now_ms);
    return call;
}

/* Returns whether it sent a heartbeat. */
static bool run_broker(struct mr_world *world, struct mr_world_broker *broker)
{
    struct mr_world_call *last = broker->heartbeat;
    if (!broker->image || broker->is_frozen || broker->refusal.code || (last && !last->is_answered))
        return false;
    broker->heartbeat = NULL;
    if (last && last->call.err.code) {
        broker->refusal = last->call.err;
        broker->joined_version = mr_core_image(world->core)->version; /* It connects again. */
        return false;
    }
    if (last) {
        ProtobufCBinaryData changes = ((Mr__BrokerHeartbeatResponse *)last->call.out)->changes;
        const struct mr_image *old = broker->image;
        ASSERT_OK(mr_image_replay(old, MR_BYTES(changes.data, changes.len), &broker->image, &err));
        mr_image_release(old);
        ck_assert_int_le(broker->image->version, mr_core_image(world->core)->version);
        if (changes.len) {
            broker->self.epoch = mr_image_broker(broker->image, broker->self.id)->epoch;
            broker->cluster_id = broker->image->cluster_id;
        }
    }
    Mr__BrokerHeartbeatRequest *request = MR_MESSAGE(&world->arena, broker_heartbeat_request);
    request->broker = mr_broker_record(&world->arena, &broker->self);
    request->cluster_id = mr_id_bytes(&world->arena, &broker->cluster_id);
    request->version = broker->image->version;
    request->clean_process_id = mr_id_bytes(&world->arena, &broker->clean_process_id);
    request->damaged = &broker->damaged;
    request->n_damaged = broker->damaged != NULL;
    broker->heartbeat =
        submit(world, MR_API_OF(BROKER_HEARTBEAT), request, broker, broker->joined_version);
    return true;
}

static void end_write(struct mr_world *world, const struct mr_err *err)
{
    ck_assert(world->is_writing);
    if (!err && world->write.replaces_log)
        world->log.len = 0;
    if (!err)
        mr_put_bytes(&world->log, world->write.bytes.data, world->write.bytes.len);
    ++*(world->write.replaces_log ? &world->snapshots : &world->appends);
    world->is_writing = false;
    mr_core_written(world->core, err);
}

void mr_world_settle(struct mr_world *world)
{
    for (bool is_busy = true; is_busy;) {
        struct mr_calls answers = TAILQ_HEAD_INITIALIZER(answers);
        struct mr_core_actions actions = mr_core_step(world->core, world->now_ms, &answers);
        mark_answered(&answers);
        world->step_at_ms = actions.step_at_ms;
        if (actions.must_write) {
            ck_assert(!world->is_writing);
            world->is_writing = true;
            world->write = actions.write;
        }
        if ((is_busy = world->is_writing && !world->store_is_slow))
            end_write(world, NULL);
        for (int i = 0; i < MR_WORLD_BROKERS; i++)
            is_busy |= run_broker(world, &world->brokers[i]);
    }
}

void mr_world_finish_write(struct mr_world *world, const struct mr_err *err)
{
    end_write(world, err);
    mr_world_settle(world);
}

/* Steps only when the core asked for it, so a forgotten deadline shows. */
void mr_world_pass(struct mr_world *world, int64_t ms)
{
    int64_t until_ms = world->now_ms + ms;
    while (world->step_at_ms <= until_ms) {
        ck_assert_int_gt(world->step_at_ms, world->now_ms);
        world->now_ms = world->step_at_ms;
        mr_world_settle(world);
    }
    world->now_ms = until_ms;
}

struct mr_world_broker *mr_world_launch(struct mr_world *world, int slot, int32_t id, int disk)
{
    struct mr_world_broker *broker = &world->brokers[slot];
    mr_image_release(broker->image);
    *broker = (struct mr_world_broker){.joined_version = mr_core_image(world->core)->version,
                                       .self = {.id = id,
                                                .address = {"host", 9000 + slot},
                                                .rack = "rack",
                                                .process_id = draw(world),
                                                .disk_id = {{(uint8_t)(disk + 1)}}},
                                       .cluster_id = broker->cluster_id,
                                       .image = mr_image_new()};
    return broker;
}

struct mr_world_broker *mr_world_start(struct mr_world *world, int slot, int32_t id, int disk)
{
    struct mr_world_broker *broker = mr_world_launch(world, slot, id, disk);
    mr_world_settle(world);
    return broker;
}

void mr_world_kill(struct mr_world *world, int slot)
{
    struct mr_world_broker *broker = &world->brokers[slot];
    mr_image_release(broker->image);
    broker->image = NULL;
    mr_core_disconnected(world->core, broker);
    mr_world_settle(world);
}

struct mr_world_call *mr_world_call(struct mr_world *world, mr_api api, void *request)
{
    struct mr_world_call *call = submit(world, api, request, world, 0);
    mr_world_settle(world);
    return call;
}

Mr__CreateTopicsRequest *mr_world_topics(struct mr_world *world, const char *names, int32_t count)
{
    Mr__CreateTopicsRequest *request = MR_MESSAGE(&world->arena, create_topics_request);
    size_t topic_count = 1;
    for (const char *c = names; *c; c++)
        topic_count += *c == ' ';
    MR_REPEAT(&world->arena, request, topics, topic_spec, topic_count);
    char *rest = mr_arena_strdup(&world->arena, names);
    for (size_t i = 0; i < topic_count; i++) {
        request->topics[i]->name = strsep(&rest, " ");
        request->topics[i]->partition_count = count;
        request->topics[i]->replication_factor = world->replication_factor;
    }
    return request;
}

struct mr_world_call *mr_world_create(struct mr_world *world, const char *names, int32_t count)
{
    return mr_world_call(world, MR_API_OF(CREATE_TOPICS), mr_world_topics(world, names, count));
}

struct mr_world_call *mr_world_delete(struct mr_world *world, const char *names)
{
    const Mr__CreateTopicsRequest *named = mr_world_topics(world, names, 0);
    Mr__DeleteTopicsRequest *request = MR_MESSAGE(&world->arena, delete_topics_request);
    MR_REPEAT(&world->arena, request, topics, topic_name, named->n_topics);
    for (size_t i = 0; i < named->n_topics; i++)
        request->topics[i]->name = named->topics[i]->name;
    return mr_world_call(world, MR_API_OF(DELETE_TOPICS), request);
}

int mr_world_alter(struct mr_world *world, int type, const char *name, int operation,
                   const char *key, const char *value)
{
    Mr__AlterConfigsRequest request = MR__ALTER_CONFIGS_REQUEST__INIT;
    MR_REPEAT(&world->arena, &request, resources, config_resource, 1);
    Mr__ConfigResource *resource = request.resources[0];
    resource->type = type;
    resource->name = (char *)name;
    MR_REPEAT(&world->arena, resource, configs, config_entry, 1);
    resource->configs[0]->name = (char *)key;
    resource->configs[0]->value = (char *)value;
    resource->configs[0]->operation = operation;
    struct mr_world_call *call =
        mr_world_call(world, MR_API_OF(INCREMENTAL_ALTER_CONFIGS), &request);
    ck_assert(call->is_answered);
    return ((Mr__ConfigResults *)call->call.out)->resources[0]->error;
}

const Mr__TopicResult *mr_world_result(const struct mr_world_call *call, size_t position)
{
    ck_assert(call->is_answered);
    ck_assert_msg(call->call.err.code == MR_OK, "%s", call->call.err.message);
    return ((const Mr__TopicResults *)call->call.out)->topics[position];
}

const struct mr_topic_info *mr_world_topic(const struct mr_world *world, const char *name)
{
    const struct mr_image *image = mr_core_image(world->core);
    ptrdiff_t at = mr_image_find_topic(image, name);
    return at < 0 ? NULL : image->topics[at];
}
