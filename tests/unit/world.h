/* A controller's core with brokers, a store and a clock that the test moves by hand. */
#pragma once

#include "controller/core.h"
#include "tests/unit/unit.h"

enum { MR_WORLD_BROKERS = 6, MR_WORLD_SILENCE_MS = 3000, MR_WORLD_HOLD_MS = 500 };

struct mr_world_call {
    struct mr_call call;
    bool is_answered;
};

struct mr_world_broker {
    struct mr_broker_info self;
    struct mr_id cluster_id, clean_process_id;
    Mr__PartitionName *damaged;   /* Or NULL. */
    const struct mr_image *image; /* NULL while its process is not running. */
    struct mr_world_call *heartbeat;
    int64_t joined_version;
    bool is_frozen;
    struct mr_err refusal; /* It sends no more heartbeats while this is set. */
};

struct mr_world {
    struct mr_core *core;
    struct mr_arena arena;
    uint64_t seed;
    int32_t replication_factor; /* What new topics ask for: 1 at first. */
    int64_t now_ms, step_at_ms;
    struct mr_world_broker brokers[MR_WORLD_BROKERS];

    struct mr_buf log;
    bool store_is_slow, is_writing; /* A slow store waits for mr_world_finish_write. */
    struct mr_write write;
    int appends, snapshots;
};

/* With that many brokers admitted, whose ids and disks start at 0. */
struct mr_world *mr_world_new(int broker_count);
void mr_world_free(struct mr_world *world);
void mr_world_replace_controller(struct mr_world *world);

/* These run until nothing more happens. */
void mr_world_settle(struct mr_world *world);
void mr_world_pass(struct mr_world *world, int64_t ms);
void mr_world_finish_write(struct mr_world *world, const struct mr_err *err);
struct mr_world_broker *mr_world_start(struct mr_world *world, int slot, int32_t id, int disk);
/* A process that sends nothing until the world next runs, so that it can be set up first. */
struct mr_world_broker *mr_world_launch(struct mr_world *world, int slot, int32_t id, int disk);
void mr_world_kill(struct mr_world *world, int slot);
struct mr_world_call *mr_world_call(struct mr_world *world, mr_api api, void *request);

/* A request for the topics in a list such as "a b c", with that many partitions each. */
Mr__CreateTopicsRequest *mr_world_topics(struct mr_world *world, const char *names, int32_t count);
struct mr_world_call *mr_world_create(struct mr_world *world, const char *names, int32_t count);
struct mr_world_call *mr_world_delete(struct mr_world *world, const char *names);
/* Changes one setting, with Kafka's numbers for the resource and the operation. Gives the error. */
int mr_world_alter(struct mr_world *world, int type, const char *name, int operation,
                   const char *key, const char *value);
/* Of a call that must have been answered. */
const Mr__TopicResult *mr_world_result(const struct mr_world_call *call, size_t position);
/* As stored, or NULL. */
const struct mr_topic_info *mr_world_topic(const struct mr_world *world, const char *name);
