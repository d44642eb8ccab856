/* Keeps a shard for each partition that this broker leads, and takes jobs to them. */
#include "broker/state/shard.h"

struct mr_state *mr_state_new(const struct mr_state_config *config)
{
    struct mr_state *state = MR_NEW(struct mr_state);
    state->config = *config;
    return state;
}

void mr_state_free(struct mr_state *state)
{
    MR_ASSERT(!state->view);
    mr_codecs_free(&state->codecs);
    free(state->shards);
    free(state);
}

static const struct mr_topic *find_topic(const struct mr_state *state)
{
    ptrdiff_t at =
        state->view ? mr_image_find_topic(state->view->image, state->config.kind->topic) : -1;
    return at < 0 ? NULL : state->view->topics[at];
}

static void drop_shard(struct mr_state *state, int32_t index)
{
    struct mr_shard *shard = state->shards[index];
    state->shards[index] = NULL;
    mr_shard_close(shard);
}

static void update_shard(struct mr_state *state, const struct mr_topic *topic, int32_t index)
{
    struct mr_partition *partition =
        topic && index < topic->info->partition_count ? topic->partitions[index] : NULL;
    struct mr_shard *shard = state->shards[index];
    struct mr_bounds bounds;
    struct mr_err err;
    bool leads = partition && mr_partition_bounds(partition, -1, false, &bounds, &err) == MR_OK;
    if (leads && shard && shard->partition == partition &&
        shard->leader_epoch == bounds.leader_epoch) {
        if (shard->stage == MR_SHARD_LOADED && state->config.kind->on_view)
            state->config.kind->on_view(shard->data);
        return;
    }
    drop_shard(state, index);
    if (leads)
        state->shards[index] = mr_shard_open(state, partition, index, &bounds);
}

void mr_state_update(struct mr_state *state, struct mr_view *view)
{
    struct mr_view *old = state->view;
    if (view == old)
        return;
    state->view = view ? mr_view_retain(view) : NULL;
    const struct mr_topic *topic = find_topic(state);
    while (topic && state->shard_count < (size_t)topic->info->partition_count)
        MR_PUSH(state->shards, state->shard_count, NULL);
    for (size_t i = 0; i < state->shard_count; i++)
        update_shard(state, topic, (int32_t)i);
    mr_view_release(old);
}

void mr_state_reload(struct mr_state *state, int32_t index)
{
    drop_shard(state, index);
    update_shard(state, find_topic(state), index);
}

/* Java's String.hashCode, which runs over UTF-16. */
int32_t mr_state_partition(const char *key, int32_t partition_count)
{
    uint32_t hash = 0;
    for (const uint8_t *at = (const uint8_t *)key; *at;) {
        uint32_t point = *at++;
        if (point >= 0xc0)
            point &= point >= 0xf0 ? 0x07 : point >= 0xe0 ? 0x0f : 0x1f;
        for (; (*at & 0xc0) == 0x80; at++)
            point = point << 6 | (*at & 0x3fu);
        if (point > 0xffff)
            hash = 31 * hash + 0xd7c0 + (point >> 10);
        hash = 31 * hash + (point > 0xffff ? 0xdc00 + (point & 0x3ff) : point);
    }
    return (int32_t)((hash > INT32_MAX ? -hash & INT32_MAX : hash) % (uint32_t)partition_count);
}

void mr_state_run(struct mr_state *state, struct mr_job *job)
{
    const struct mr_topic *topic = find_topic(state);
    if (topic && job->key)
        job->partition = mr_state_partition(job->key, topic->info->partition_count);
    /* A partition that has just been cut leads only some time after the view that says so. */
    bool exists = topic && job->partition >= 0 && job->partition < topic->info->partition_count;
    if (exists && !state->shards[job->partition])
        update_shard(state, topic, job->partition);
    if (exists && state->shards[job->partition]) {
        mr_shard_run(state->shards[job->partition], job);
        return;
    }
    mr_err_format(&job->err, MR_ERR_NOT_COORDINATOR,
                  "this broker is not the coordinator; ask again which is");
    job->done(job);
}

int mr_job_check_room(struct mr_job *job)
{
    enum { MAX_ANSWER_BYTES = 256 << 20 };
    if (job->arena->used_bytes > MAX_ANSWER_BYTES)
        return mr_err_set(&job->err, MR_ERR_INVALID_REQUEST,
                          "the answer is over 256 MiB; ask about less at once");
    return MR_OK;
}

const struct mr_partition_info *mr_shard_info(const struct mr_shard *shard)
{
    return &find_topic(shard->state)->info->partitions[shard->index];
}
