/* Runs a shard's jobs, writes what they put, and ends them when that is committed. */
#include "broker/state/shard.h"

#include "common/base/clock.h"
#include "common/base/say.h"

enum { FULL_BATCH_BYTES = 256 << 10, COMMIT_TIMEOUT_MS = 5000, RELOAD_AFTER_MS = 1000 };

static const struct mr_err moved = {MR_ERR_NOT_COORDINATOR,
                                    "the coordinator has changed; ask again which broker it is"};
static const struct mr_err unavailable = {
    MR_ERR_COORDINATOR_NOT_AVAILABLE,
    "the coordinator cannot store anything now; check its log, its disk and its followers"};

/* With err, or with its own outcome if that is NULL. */
static void end_first(struct mr_jobs *jobs, const struct mr_err *err)
{
    struct mr_job *job = TAILQ_FIRST(jobs);
    TAILQ_REMOVE(jobs, job, link);
    if (err)
        job->err = *err;
    job->done(job);
}

static void end_all(struct mr_jobs *jobs, const struct mr_err *err)
{
    struct mr_jobs ending = TAILQ_HEAD_INITIALIZER(ending);
    TAILQ_CONCAT(&ending, jobs, link);
    while (!TAILQ_EMPTY(&ending))
        end_first(&ending, err);
}

void mr_shard_release(struct mr_shard *shard)
{
    if (--shard->references)
        return;
    mr_partition_release(shard->partition);
    mr_buf_free(&shard->unwritten.buf);
    free(shard);
}

static void flush_soon(struct mr_shard *shard)
{
    if (shard->flush_is_queued)
        return;
    shard->flush_is_queued = true;
    shard->references++;
    mr_loop_post(mr_shard_loop(shard), &shard->flush);
}

static bool is_deposed(int code)
{
    return code == MR_ERR_NOT_LEADER_OR_FOLLOWER || code == MR_ERR_FENCED_LEADER_EPOCH;
}

void mr_shard_fail(struct mr_shard *shard, const struct mr_err *err)
{
    if (!is_deposed(err->code))
        mr_error("partition %d of %s must be loaded again: %s", shard->index,
                 shard->state->config.kind->topic, err->message);
    shard->stage = MR_SHARD_FAILED;
    mr_timer_start(&shard->timer, RELOAD_AFTER_MS);
    flush_soon(shard);
}

/* The memory stands for the log only in the epoch that it was loaded in. A newer one may begin
 * between the check and the append, but then no other leader can have come between. */
static int append(struct mr_shard *shard, uint8_t *batch, struct mr_err *err)
{
    struct mr_bounds bounds;
    struct mr_appended appended;
    if (mr_partition_bounds(shard->partition, shard->leader_epoch, false, &bounds, err) != MR_OK ||
        mr_partition_append(shard->partition, batch, false, mr_wall_ms(), &appended, err) != MR_OK)
        return err->code;
    shard->end_offset = MR_MAX(shard->end_offset, appended.watch.offset);
    flush_soon(shard);
    return MR_OK;
}

static void write_batch(struct mr_shard *shard)
{
    struct mr_err err;
    if (!shard->unwritten.count || shard->stage != MR_SHARD_LOADED)
        return;
    mr_builder_finish(&shard->unwritten, NULL, MR_CODEC_NONE);
    if (append(shard, shard->unwritten.buf.data, &err) != MR_OK)
        mr_shard_fail(shard, &err);
    shard->unwritten.count = 0;
    if (shard->unwritten.buf.capacity > FULL_BATCH_BYTES / 16)
        mr_buf_free(&shard->unwritten.buf);
}

void mr_shard_put(struct mr_shard *shard, struct mr_bytes key, struct mr_bytes value)
{
    mr_builder_add(&shard->unwritten,
                   &(struct mr_content){.timestamp_ms = mr_wall_ms(), .key = key, .value = value});
    flush_soon(shard);
}

void mr_shard_end_batch_if_full(struct mr_shard *shard)
{
    if (shard->unwritten.buf.len >= FULL_BATCH_BYTES)
        write_batch(shard);
}

int mr_shard_append(struct mr_shard *shard, uint8_t *batch, struct mr_err *err)
{
    write_batch(shard);
    if (shard->stage != MR_SHARD_LOADED)
        return (*err = unavailable).code;
    int rc = append(shard, batch, err);
    if (rc == MR_OK && mr_shard_apply(shard, batch, err) != MR_OK)
        mr_shard_fail(shard, err);
    if (is_deposed(rc))
        return (*err = moved).code;
    return rc == MR_ERR_KAFKA_STORAGE_ERROR ? (*err = unavailable).code : rc;
}

static void on_watch_fired(struct mr_watch *watch)
{
    struct mr_shard *shard = MR_CONTAINER(watch, struct mr_shard, watch);
    mr_loop_post(mr_shard_loop(shard), &shard->on_commit);
}

static void end_committed_jobs(struct mr_shard *shard)
{
    struct mr_job *job;
    while (shard->stage == MR_SHARD_LOADED && (job = TAILQ_FIRST(&shard->uncommitted)) &&
           job->offset <= shard->committed_offset)
        end_first(&shard->uncommitted, NULL);
    if (shard->stage != MR_SHARD_LOADED)
        return;
    if (!(job = TAILQ_FIRST(&shard->uncommitted))) {
        mr_timer_stop(&shard->timer);
        return;
    }
    mr_timer_start(&shard->timer, MR_MAX(job->deadline_ms - mr_now_ms(), 0));
    if (shard->is_watching || job->offset > shard->end_offset)
        return;
    shard->is_watching = true;
    shard->references++;
    shard->watch = (struct mr_watch){shard->partition, MR_MARK_ACKNOWLEDGED, job->offset,
                                     shard->leader_epoch, .fire = on_watch_fired};
    mr_watch_start(&shard->watch);
}

static void on_commit(struct mr_task *task)
{
    struct mr_shard *shard = MR_CONTAINER(task, struct mr_shard, on_commit);
    if (shard->is_watching) {
        shard->is_watching = false;
        mr_watch_stop(&shard->watch);
        if (shard->watch.state == MR_WATCH_REACHED)
            shard->committed_offset = shard->watch.offset;
        else
            end_all(&shard->uncommitted,
                    shard->watch.state == MR_WATCH_DEPOSED ? &moved : &unavailable);
        end_committed_jobs(shard);
    }
    mr_shard_release(shard);
}

static void shut(struct mr_shard *shard, const struct mr_err *err)
{
    void *data = shard->data;
    shard->data = NULL;
    if (data)
        shard->state->config.kind->close(data);
    end_all(&shard->uncommitted, err);
    end_all(&shard->parked, err);
    end_all(&shard->unstarted, err);
}

static void flush(struct mr_task *task)
{
    struct mr_shard *shard = MR_CONTAINER(task, struct mr_shard, flush);
    write_batch(shard);
    shard->flush_is_queued = false;
    if (shard->stage == MR_SHARD_FAILED) {
        shut(shard, &unavailable);
    } else if (shard->stage == MR_SHARD_LOADED) {
        mr_disk_start_sync(shard->state->config.disk);
        end_committed_jobs(shard);
    }
    mr_shard_release(shard);
}

static void on_timer(struct mr_timer *timer)
{
    struct mr_shard *shard = MR_CONTAINER(timer, struct mr_shard, timer);
    if (shard->stage == MR_SHARD_FAILED)
        mr_state_reload(shard->state, shard->index);
    else
        end_all(&shard->uncommitted, &unavailable);
}

void mr_job_finish(struct mr_job *job)
{
    struct mr_shard *shard = job->shard;
    TAILQ_REMOVE(&shard->parked, job, link);
    TAILQ_INSERT_TAIL(&shard->uncommitted, job, link);
    /* A batch is committed whole, so it does no harm that more may be put into this one. */
    job->offset = shard->end_offset + shard->unwritten.count;
    job->deadline_ms = mr_now_ms() + COMMIT_TIMEOUT_MS;
    flush_soon(shard);
}

/* Retries must not fill a log that cannot commit. */
static bool can_commit(const struct mr_shard *shard)
{
    struct mr_bounds bounds;
    struct mr_err err;
    return mr_partition_bounds(shard->partition, -1, false, &bounds, &err) != MR_OK ||
           bounds.has_quorum;
}

void mr_shard_run(struct mr_shard *shard, struct mr_job *job)
{
    job->shard = shard;
    job->err.code = MR_OK;
    mr_shard_end_batch_if_full(shard);
    if (shard->stage == MR_SHARD_LOADING) {
        TAILQ_INSERT_TAIL(&shard->unstarted, job, link);
    } else if (shard->stage != MR_SHARD_LOADED || !can_commit(shard)) {
        job->err = unavailable;
        job->done(job);
    } else {
        TAILQ_INSERT_TAIL(&shard->parked, job, link);
        if (job->run(job, shard->data) != MR_JOB_PARKED)
            mr_job_finish(job);
    }
}

void mr_shard_on_loaded(struct mr_shard *shard)
{
    shard->stage = MR_SHARD_LOADED;
    shard->state->config.kind->on_loaded(shard->data);
    for (struct mr_job *job; (job = TAILQ_FIRST(&shard->unstarted));) {
        TAILQ_REMOVE(&shard->unstarted, job, link);
        mr_shard_run(shard, job);
    }
}

struct mr_shard *mr_shard_open(struct mr_state *state, struct mr_partition *partition,
                               int32_t index, const struct mr_bounds *bounds)
{
    struct mr_shard *shard = MR_NEW(struct mr_shard);
    *shard = (struct mr_shard){.state = state,
                               .references = 1,
                               .partition = mr_partition_retain(partition),
                               .index = index,
                               .leader_epoch = bounds->leader_epoch,
                               .end_offset = bounds->end_offset,
                               .committed_offset = bounds->high_watermark,
                               .flush.run = flush,
                               .on_commit.run = on_commit};
    TAILQ_INIT(&shard->unstarted);
    TAILQ_INIT(&shard->parked);
    TAILQ_INIT(&shard->uncommitted);
    mr_timer_init(&shard->timer, state->config.loop, on_timer);
    shard->data = state->config.kind->open(state->config.owner, shard);
    mr_shard_load(shard, bounds->start_offset);
    return shard;
}

void mr_shard_close(struct mr_shard *shard)
{
    if (!shard)
        return;
    shard->stage = MR_SHARD_CLOSED;
    mr_timer_stop(&shard->timer);
    if (shard->is_watching) {
        shard->is_watching = false;
        mr_watch_stop(&shard->watch);
        shard->references -= shard->watch.state == MR_WATCH_WAITING; /* No task is queued. */
    }
    shut(shard, &moved);
    mr_shard_release(shard);
}

const struct mr_view *mr_shard_view(const struct mr_shard *shard)
{
    return shard->state->view;
}

struct mr_loop *mr_shard_loop(const struct mr_shard *shard)
{
    return shard->state->config.loop;
}

int32_t mr_shard_index(const struct mr_shard *shard)
{
    return shard->index;
}

int32_t mr_shard_leader_epoch(const struct mr_shard *shard)
{
    return shard->leader_epoch;
}
