/* The inside of a state: one partition's shard, for one leader epoch. */
#pragma once

#include "broker/state/state.h"
#include "common/record/builder.h"

TAILQ_HEAD(mr_jobs, mr_job);

struct mr_state {
    struct mr_state_config config;
    struct mr_view *view;
    struct mr_shard **shards; /* By partition. NULL where this broker does not lead. */
    size_t shard_count;
    struct mr_codecs codecs;
};

struct mr_shard {
    struct mr_state *state;
    int references; /* The state's, and one for each task that is queued. */
    struct mr_partition *partition;
    int32_t index, leader_epoch;
    enum { MR_SHARD_LOADING, MR_SHARD_LOADED, MR_SHARD_FAILED, MR_SHARD_CLOSED } stage;
    void *data;
    struct mr_jobs unstarted, parked, uncommitted;

    struct mr_builder unwritten;
    int64_t end_offset, committed_offset;
    struct mr_watch watch;
    bool is_watching, flush_is_queued;
    struct mr_task flush, on_commit;
    struct mr_timer timer; /* For the oldest uncommitted job; or after a failure, to load again. */
};

struct mr_shard *mr_shard_open(struct mr_state *state, struct mr_partition *partition,
                               int32_t index, const struct mr_bounds *bounds);
void mr_shard_close(struct mr_shard *shard); /* Accepts NULL. */
void mr_shard_release(struct mr_shard *shard);
void mr_shard_run(struct mr_shard *shard, struct mr_job *job);
void mr_shard_on_loaded(struct mr_shard *shard);
/* Serves nothing more, and is replaced a little later. */
void mr_shard_fail(struct mr_shard *shard, const struct mr_err *err);
void mr_state_reload(struct mr_state *state, int32_t index);

void mr_shard_load(struct mr_shard *shard, int64_t start_offset);
MR_MUST_USE int mr_shard_apply(struct mr_shard *shard, const uint8_t *batch, struct mr_err *err);
