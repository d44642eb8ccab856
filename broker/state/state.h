/* State that lives in a compacted internal topic. The leader of each partition keeps that
 * partition's *shard* in memory: it loads it when elected, changes it as it appends, answers once
 * the log is committed, and loads it again if an append is lost. All of it is used on one loop. */
#pragma once

#include "broker/replica/view.h"
#include "common/net/loop.h"

struct mr_state; /* One topic's. */
struct mr_shard;

struct mr_state_record {
    const uint8_t *batch;       /* For its header. */
    struct mr_bytes key, value; /* A tombstone's value has NULL data. */
};

/* What a coordinator does with a shard. "data" is what its open returned. */
struct mr_state_kind {
    const char *topic;
    void *(*open)(void *owner, struct mr_shard *shard);
    /* Gets each record of the log in order, transactional ones and markers too. Returns false for
     * one that it cannot read, and the shard then serves nothing. */
    bool (*apply)(void *data, const struct mr_state_record *record);
    void (*on_loaded)(void *data);
    void (*on_view)(void *data); /* Optional. Only once it is loaded. */
    /* Forget the parked jobs, which fail afterwards. Never runs inside a call from the owner. */
    void (*close)(void *data);
};

struct mr_state_config {
    const struct mr_state_kind *kind;
    void *owner;
    struct mr_loop *loop;
    struct mr_pool *pool;
    struct mr_disk *disk;
};

struct mr_state *mr_state_new(const struct mr_state_config *config);
/* With NULL it closes every shard. Free it only after that, once the pool and loop have drained. */
void mr_state_update(struct mr_state *state, struct mr_view *view);
void mr_state_free(struct mr_state *state);

/* The partition that holds a key, as Kafka chooses it. */
int32_t mr_state_partition(const char *key, int32_t partition_count);

/* A piece of work for one shard. It waits for the shard to load, runs, and is done when all that
 * the shard has written until then is committed. So no answer rests on what could yet be lost. */
enum { MR_JOB_PARKED = INT16_MIN };
struct mr_job {
    const char *key; /* Chooses the shard. If it is NULL, partition does. */
    int32_t partition;
    /* Returns MR_OK, an error that it has put in err, or MR_JOB_PARKED to finish it later. */
    int (*run)(struct mr_job *job, void *data);
    /* Exactly once, perhaps inside mr_state_run. Err is what run left there, or else
     * NOT_COORDINATOR or COORDINATOR_NOT_AVAILABLE. */
    void (*done)(struct mr_job *job);
    struct mr_err err;

    /* For a job that serves a client. The strings and messages live until it is done. */
    void *in, *out;
    struct mr_arena *arena;
    const char *client_id, *client_host;
    int version; /* Of Kafka's protocol, or MR_NATIVE_VERSION. */

    struct mr_shard *shard;
    int64_t offset, deadline_ms;
    TAILQ_ENTRY(mr_job) link;
};
enum { MR_NATIVE_VERSION = INT16_MAX };

void mr_state_run(struct mr_state *state, struct mr_job *job);
void mr_job_finish(struct mr_job *job); /* A parked one, with whatever its err holds. */
/* Fails the job once its request's answer is too large, as it gets if one thing is named often. */
MR_MUST_USE int mr_job_check_room(struct mr_job *job);

/* These change a loaded shard's log. Change the memory to match. */

/* What is put before the loop's turn ends is one batch, or several that each end between jobs. */
void mr_shard_put(struct mr_shard *shard, struct mr_bytes key, struct mr_bytes value);
/* Lets a batch end here too, within a long run of changes that each make sense alone. */
void mr_shard_end_batch_if_full(struct mr_shard *shard);
/* Appends a sealed batch now, and then passes its records to apply. If that is refused, nothing
 * has changed. For batches of a transaction. */
MR_MUST_USE int mr_shard_append(struct mr_shard *shard, uint8_t *batch, struct mr_err *err);

const struct mr_view *mr_shard_view(const struct mr_shard *shard); /* Until this turn's end. */
const struct mr_partition_info *mr_shard_info(const struct mr_shard *shard); /* The same. */
struct mr_loop *mr_shard_loop(const struct mr_shard *shard);
int32_t mr_shard_index(const struct mr_shard *shard);
int32_t mr_shard_leader_epoch(const struct mr_shard *shard);
