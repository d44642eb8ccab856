#include "broker/log/compactor.h"

#include <stdio.h>
#include <unistd.h>

#include "broker/log/disk_state.h"
#include "broker/log/retention.h"
#include "broker/log/segment_reader.h"
#include "broker/log/sieve.h"
#include "common/base/clock.h"
#include "common/base/file.h"

enum {
    WRITE_BYTES = 512 * 1024,
    WRITE_BACK_BYTES = 8 << 20, /* Starting early spreads the writes out, and shortens the sync. */
    /* A swap costs a checkpoint, and until it is made the old files take their space. */
    SWAP_SEGMENTS = 64,
    SWAP_BYTES = 256 << 20,
    SMALL_BYTES = 1 << 20,
};

struct work {
    struct mr_pass *pass;
    struct mr_log *log;
    int64_t began_ms;
    struct mr_segment **inputs;
    size_t input_count;
    struct mr_sieve sieve;
    struct mr_walk walk;

    struct mr_segment *output; /* Or NULL. It is the swap's last segment. */
    struct mr_buf unwritten;
    uint8_t last_header[MR_BATCH_HEADER_BYTES]; /* Of the last batch that was sifted. */
    struct mr_swap swap;
    int64_t swap_bytes;
};

static int give_up(struct mr_err *err)
{
    return mr_err_set(err, MR_PASS_CALLED_OFF, "the pass was called off");
}

static const uint8_t *next_batch(struct work *work, struct mr_err *err)
{
    if (*work->pass->must_stop || work->log->doomed || work->log->compaction.is_overtaken) {
        give_up(err);
        return NULL;
    }
    return mr_walk_next(&work->walk, err);
}

static int start_walk(struct work *work, struct mr_segment *segment, int64_t offset,
                      struct mr_err *err)
{
    pthread_mutex_lock(&work->log->lock);
    struct mr_snapshot snapshot = mr_segment_snapshot(segment, true);
    pthread_mutex_unlock(&work->log->lock);
    return mr_walk_start(&work->walk, snapshot, offset, err);
}

/* Leaves the sieve's end at the plan's, or earlier if the keys do not fit. */
static int learn_keys(struct work *work, struct mr_err *err)
{
    struct mr_sieve *sieve = &work->sieve;
    int64_t goal_offset = work->pass->plan.end_offset;
    for (size_t i = 0; i < work->input_count && sieve->end_offset < goal_offset; i++) {
        if (start_walk(work, work->inputs[i], sieve->end_offset, err) != MR_OK)
            return mr_err_failed(err);
        const uint8_t *batch;
        while ((batch = next_batch(work, err)) && mr_batch_next_offset(batch) <= goal_offset) {
            if (mr_sieve_learn(sieve, batch, err) != MR_OK)
                return mr_err_failed(err);
            if (sieve->end_offset < mr_batch_next_offset(batch))
                return MR_OK;
        }
        if (err->code != MR_OK)
            return err->code;
    }
    sieve->end_offset = goal_offset;
    return MR_OK;
}

/* Sifts up to the first batch that changes. If there is one, the sieve is put back. */
static int find_change(struct work *work, struct mr_segment *input, bool *changes,
                       struct mr_err *err)
{
    size_t first_record = work->sieve.next_record;
    if (start_walk(work, input, 0, err) != MR_OK)
        return mr_err_failed(err);
    for (const uint8_t *batch, *left; !*changes && (batch = next_batch(work, err));) {
        if (mr_batch_base_offset(batch) >= work->sieve.end_offset ||
            mr_sieve_sift(&work->sieve, batch, &left, err) != MR_OK)
            break;
        if (!left && mr_batch_next_offset(batch) == work->walk.snapshot.end_offset)
            left = mr_sieve_bare(&work->sieve, batch, false);
        *changes = !left || memcmp(left, batch, MR_BATCH_HEADER_BYTES) != 0;
    }
    if (*changes)
        work->sieve.next_record = first_record;
    return err->code;
}

static int flush(struct work *work, struct mr_err *err)
{
    struct mr_segment *output = work->output;
    int64_t position = output->size - (int64_t)work->unwritten.len;
    int fd = mr_segment_open(output, MR_SEGMENT_LOG, true, err), rc = MR_OK;
    if (fd < 0)
        return mr_err_failed(err);
    if (!mr_pwrite_all(fd, work->unwritten.data, work->unwritten.len, position))
        rc = mr_err_errno(err, "write %s", mr_segment_path(output, MR_SEGMENT_LOG).text);
    mr_segment_close(output, MR_SEGMENT_LOG);
    if (position / WRITE_BACK_BYTES != output->size / WRITE_BACK_BYTES)
        mr_segment_start_sync(output);
    work->unwritten.len = 0;
    return rc;
}

static void put(struct work *work, const uint8_t *batch)
{
    mr_put_bytes(&work->unwritten, batch, mr_batch_size(batch));
    mr_segment_note_batch(work->output, batch, work->output->appended_ms);
}

static void begin_output(struct work *work, const struct mr_segment *input)
{
    struct mr_log *log = work->log;
    pthread_mutex_lock(&log->lock);
    work->output = mr_segment_new(log, input->base_offset);
    work->output->generation = ++log->last_generation;
    pthread_mutex_unlock(&log->lock);
    work->output->is_draft = true;
    work->output->started_ms = input->started_ms;
    MR_PUSH(work->swap.segments, work->swap.count, work->output);
}

static int copy(struct work *work, struct mr_segment *input, struct mr_err *err)
{
    struct mr_segment *output = work->output;
    int64_t started_ms = output->started_ms;
    output->appended_ms = MR_MAX(output->appended_ms, input->appended_ms);
    work->swap_bytes += input->size;
    if (start_walk(work, input, 0, err) != MR_OK)
        return mr_err_failed(err);
    for (const uint8_t *batch, *left; (batch = next_batch(work, err));) {
        memcpy(work->last_header, batch, sizeof work->last_header);
        if (mr_sieve_sift(&work->sieve, batch, &left, err) != MR_OK)
            break;
        if (left)
            put(work, left);
        if (work->unwritten.len >= WRITE_BYTES && flush(work, err) != MR_OK)
            break;
    }
    output->started_ms = started_ms;
    return err->code;
}

/* It ends where its inputs did, so a read at any offset finds a batch that moves its reader on. */
static int end_output(struct work *work, struct mr_err *err)
{
    struct mr_segment *output = work->output;
    if (!output)
        return MR_OK;
    if (output->end_offset != mr_batch_next_offset(work->last_header))
        put(work, mr_sieve_bare(&work->sieve, work->last_header, false));
    int rc = flush(work, err);
    mr_segment_start_sync(output);
    work->pass->bytes_after += output->size;
    work->output = NULL;
    return rc;
}

/* Only a whole file gets a segment's name, so even without a checkpoint no part is taken for one.
 */
static int finish_draft(struct mr_segment *draft, struct mr_err *err)
{
    int dir_fd = draft->log->disk->dir_fd;
    struct mr_path from = mr_segment_path(draft, MR_SEGMENT_LOG);
    int fd = mr_segment_open(draft, MR_SEGMENT_LOG, false, err);
    if (fd < 0)
        return mr_err_failed(err);
    draft->is_draft = false;
    int rc = MR_OK;
    if (fdatasync(fd) != 0 ||
        renameat(dir_fd, from.text, dir_fd, mr_segment_path(draft, MR_SEGMENT_LOG).text) != 0) {
        rc = mr_err_errno(err, "store %s", from.text);
        draft->is_draft = true;
    }
    mr_segment_close(draft, MR_SEGMENT_LOG);
    draft->durable_size = draft->synced_size = draft->size;
    draft->name_is_durable = true;
    return rc;
}

static int swap(struct work *work, struct mr_err *err)
{
    struct mr_log *log = work->log;
    for (size_t i = 0; i < work->swap.count; i++)
        if (finish_draft(work->swap.segments[i], err) != MR_OK)
            return mr_err_failed(err);
    if (work->swap.count &&
        mr_dir_sync(log->disk->dir_fd, mr_log_path(&log->name).text, err) != MR_OK)
        return mr_err_failed(err);
    work->swap.now_ms = work->pass->now_ms + mr_now_ms() - work->began_ms;
    if (!mr_log_swap(log, &work->swap))
        return give_up(err);
    work->swap.count = 0;
    work->swap_bytes = 0;
    return MR_OK;
}

/* A segment expires with its newest record, so merging must not keep old ones alive for long. One
 * that is about to be compacted for the first time is expected to shrink. */
static bool may_merge(const struct work *work, const struct mr_segment *first,
                      const struct mr_segment *next)
{
    const struct mr_topic_config *config = work->pass->config;
    if (config->cleanup_policy & MR_CLEANUP_DELETE && config->retention_ms >= 0 &&
        next->appended_ms - first->started_ms > config->retention_ms / 2)
        return false;
    return first->size + next->size <= config->segment_bytes ||
           (first == work->output && first->size <= config->segment_bytes / 8 &&
            next->end_offset > work->sieve.dirty_offset);
}

static int rewrite(struct work *work, size_t count, struct mr_err *err)
{
    for (size_t i = 0; i < count; i++) {
        struct mr_segment *input = work->inputs[i],
                          *next = i + 1 < count ? work->inputs[i + 1] : NULL;
        work->pass->bytes_before += input->size;
        if (work->output && !may_merge(work, work->output, input) && end_output(work, err) != MR_OK)
            return mr_err_failed(err);
        if (!work->output) {
            if ((work->swap.count >= SWAP_SEGMENTS || work->swap_bytes >= SWAP_BYTES) &&
                swap(work, err) != MR_OK)
                return mr_err_failed(err);
            /* A large one is not copied merely to take in a small one. */
            bool changes = next && may_merge(work, input, next) &&
                           input->size <= MR_MAX(2 * next->size, SMALL_BYTES);
            if (!changes && find_change(work, input, &changes, err) != MR_OK)
                return mr_err_failed(err);
            if (!changes) {
                work->pass->bytes_after += input->size;
                continue;
            }
            begin_output(work, input);
        }
        if (copy(work, input, err) != MR_OK)
            return mr_err_failed(err);
    }
    return end_output(work, err);
}

static int run(struct work *work, struct mr_err *err)
{
    if (learn_keys(work, err) != MR_OK)
        return mr_err_failed(err);
    size_t count = work->input_count;
    while (count && work->inputs[count - 1]->base_offset >= work->sieve.end_offset)
        count--;
    if (rewrite(work, count, err) != MR_OK)
        return mr_err_failed(err);
    work->swap.ends_pass = true;
    work->swap.leaves_graves = work->sieve.leaves_graves;
    work->swap.done = (struct mr_compaction_plan){work->sieve.end_offset, work->sieve.purge_offset};
    return swap(work, err);
}

static void clear_away(struct work *work)
{
    for (size_t i = 0; i < work->swap.count; i++) {
        /* The next start removes one that stays. */
        MR_UNUSED int rc = mr_segment_unlink(work->swap.segments[i], &(struct mr_err){0});
        mr_segment_release(work->swap.segments[i]);
    }
    for (size_t i = 0; i < work->input_count; i++)
        mr_segment_release(work->inputs[i]);
    free(work->swap.segments);
    free(work->inputs);
    mr_sieve_free(&work->sieve);
    mr_buf_free(&work->walk.buf);
    mr_buf_free(&work->unwritten);
}

int mr_log_compact(struct mr_pass *pass, struct mr_err *err)
{
    struct mr_log *log = pass->log;
    int64_t dirty_offset = MR_MAX(log->compaction.offset, log->start_offset);
    struct work work = {pass, log, mr_now_ms(),
                        .sieve = {log, log->start_offset, pass->plan.purge_offset, dirty_offset,
                                  .end_offset = dirty_offset}};
    for (size_t i = mr_log_segment_index(log, log->start_offset);
         i + 1 < log->segment_count && log->segments[i]->base_offset < pass->plan.end_offset; i++)
        MR_PUSH(work.inputs, work.input_count, mr_segment_retain(log->segments[i]));
    log->compaction.is_running = true;
    log->compaction.is_overtaken = false;
    pthread_mutex_unlock(&log->lock);

    mr_key_map_init(&work.sieve.map, pass->max_map_bytes);
    int rc = run(&work, err);
    clear_away(&work);

    pthread_mutex_lock(&log->lock);
    log->compaction.is_running = false;
    mr_log_trim_soon(log);
    return rc != MR_OK && log->compaction.is_overtaken ? give_up(err) : rc;
}
