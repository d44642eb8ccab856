#include "broker/log/compaction.h"

#include "broker/log/disk_state.h"
#include "common/base/clock.h"

enum { MAX_GRAVES = 32 };

static bool has_come(int64_t at_ms, int64_t now_ms, int64_t *due_ms)
{
    if (at_ms > now_ms)
        *due_ms = MR_MIN(*due_ms, at_ms);
    return at_ms <= now_ms;
}

/* As in Kafka, the last segment is never compacted, and the lags count whole segments. */
static int64_t leaders_goal(struct mr_log *log, const struct mr_topic_config *config,
                            int64_t stable_offset, int64_t now_ms, int64_t *due_ms)
{
    const struct mr_segment *last = log->segments[log->segment_count - 1];
    int64_t longest_ms = MR_MIN(config->segment_ms, config->max_compaction_lag_ms);
    if (last->size && has_come(mr_later_ms(last->started_ms, longest_ms), now_ms, due_ms))
        mr_log_roll(log);

    int64_t clean_bytes = 0, dirty_bytes = 0, goal_offset = 0, oldest_ms = INT64_MAX;
    for (size_t i = mr_log_segment_index(log, log->start_offset); i + 1 < log->segment_count; i++) {
        const struct mr_segment *segment = log->segments[i];
        if (segment->end_offset <= log->compaction.offset) {
            clean_bytes += segment->size;
            continue;
        }
        if (segment->end_offset > stable_offset ||
            (config->min_compaction_lag_ms &&
             !has_come(mr_later_ms(mr_segment_time_ms(segment), config->min_compaction_lag_ms),
                       now_ms, due_ms)))
            break;
        dirty_bytes += segment->size;
        goal_offset = segment->end_offset;
        oldest_ms = MR_MIN(oldest_ms, segment->started_ms);
    }
    bool is_due =
        (double)dirty_bytes >= config->min_cleanable_ratio * (double)(clean_bytes + dirty_bytes) ||
        has_come(mr_later_ms(oldest_ms, config->max_compaction_lag_ms), now_ms, due_ms);
    return is_due ? goal_offset : 0;
}

/* A follower goes as far as its leader has, or a quiet topic's tombstones would wait for it for
 * ever. One that is catching up does that once, at the end. */
static int64_t followers_goal(struct mr_log *log, const struct mr_compaction_limits *limits)
{
    int64_t offset = limits->leaders_offset;
    if (offset <= log->compaction.offset || offset > limits->stable_offset)
        return 0;
    size_t index = mr_log_segment_index(log, offset - 1);
    if (index + 1 == log->segment_count)
        mr_log_roll(log);
    return log->segments[index]->end_offset <= log->high_watermark ? offset : 0;
}

bool mr_log_plan_compaction(struct mr_log *log, const struct mr_topic_config *config,
                            const struct mr_compaction_limits *limits, int64_t now_ms,
                            struct mr_compaction_plan *plan, int64_t *due_ms)
{
    struct mr_compaction *state = &log->compaction;
    if (!log->segment_count || log->damage || log->cut_stage != MR_CUT_NONE)
        return false;
    if (state->goal_offset <= state->offset)
        state->goal_offset = limits->leaders_offset < 0
                                 ? leaders_goal(log, config, limits->stable_offset, now_ms, due_ms)
                                 : followers_goal(log, limits);
    *plan = (struct mr_compaction_plan){MR_MAX(state->goal_offset, state->offset), 0};
    for (size_t i = 0; i < state->grave_count; i++) {
        const struct mr_grave *grave = &state->graves[i];
        if (grave->end_offset > limits->purgeable_offset ||
            !has_come(mr_later_ms(grave->since_ms, config->delete_retention_ms), now_ms, due_ms))
            break;
        plan->purge_offset = grave->end_offset;
    }
    return plan->end_offset > state->offset || plan->purge_offset;
}

static void remove_graves(struct mr_compaction *state, size_t first, size_t count)
{
    state->grave_count -= count;
    for (size_t i = first; i < state->grave_count; i++)
        state->graves[i] = state->graves[i + count];
}

/* A grave that is left out joins the next, and so only lasts longer. The one that goes is that
 * whose neighbours are the nearest in time, which keeps the rest evenly spread. */
static void add_grave(struct mr_compaction *state, struct mr_grave grave)
{
    MR_PUSH(state->graves, state->grave_count, grave);
    if (state->grave_count <= MAX_GRAVES)
        return;
    const struct mr_grave *graves = state->graves;
    size_t best = 1;
    for (size_t i = 2; i + 1 < state->grave_count; i++)
        if (graves[i + 1].since_ms - graves[i - 1].since_ms <
            graves[best + 1].since_ms - graves[best - 1].since_ms)
            best = i;
    remove_graves(state, best, 1);
}

static void end_pass(struct mr_compaction *state, const struct mr_swap *swap)
{
    size_t purged = 0;
    while (purged < state->grave_count &&
           state->graves[purged].end_offset <= swap->done.purge_offset)
        purged++;
    remove_graves(state, 0, purged);
    state->offset = swap->done.end_offset;
    if (swap->leaves_graves)
        add_grave(state, (struct mr_grave){state->offset, swap->now_ms});
}

bool mr_log_swap(struct mr_log *log, struct mr_swap *swap)
{
    pthread_cond_init(&swap->decided, NULL);
    swap->state = MR_SWAP_WAITING;
    pthread_mutex_lock(&log->lock);
    log->compaction.swap = swap;
    mr_checkpointer_wake(&log->disk->checkpointer);
    /* The checkpoint thread no longer sees a log that has been deleted. */
    while (swap->state == MR_SWAP_WAITING && !log->doomed)
        pthread_cond_wait(&swap->decided, &log->lock);
    log->compaction.swap = NULL;
    pthread_mutex_unlock(&log->lock);
    pthread_cond_destroy(&swap->decided);
    return swap->state == MR_SWAP_MADE;
}

bool mr_log_swap_in_memory(struct mr_log *log)
{
    struct mr_swap *swap = log->compaction.swap;
    if (!swap || swap->state != MR_SWAP_WAITING)
        return true;
    int64_t end_offset = swap->count ? swap->segments[swap->count - 1]->end_offset : 0;
    for (size_t i = 0; i < log->segment_count && log->segments[i]->base_offset < end_offset; i++)
        if (log->segments[i]->is_in_round)
            return false;
    swap->state = log->compaction.is_overtaken ? MR_SWAP_REFUSED : MR_SWAP_MADE;
    pthread_cond_signal(&swap->decided);
    if (swap->state == MR_SWAP_REFUSED)
        return true;
    for (size_t i = 0; i < swap->count; i++) {
        struct mr_segment *segment = swap->segments[i];
        size_t first = mr_log_segment_index(log, segment->base_offset);
        size_t last = mr_log_segment_index(log, segment->end_offset - 1);
        mr_log_replace_segments(log, first, last + 1 - first, segment);
    }
    mr_log_recount_time(log);
    if (swap->ends_pass) {
        end_pass(&log->compaction, swap);
        mr_log_forget_aborts(log, log->compaction.offset);
    }
    return true;
}

void mr_log_note_swap_stored(struct mr_log *log)
{
    struct mr_compaction *state = &log->compaction;
    if (state->durable_offset == state->offset) /* Only this thread changes them. */
        return;
    pthread_mutex_lock(&log->lock);
    state->durable_offset = state->offset;
    if (log->on_durable)
        log->on_durable(log->owner);
    pthread_mutex_unlock(&log->lock);
}

void mr_compaction_cut(struct mr_compaction *compaction, int64_t end_offset)
{
    compaction->offset = MR_MIN(compaction->offset, end_offset);
    compaction->durable_offset = MR_MIN(compaction->durable_offset, end_offset);
    compaction->goal_offset = 0;
    for (size_t i = 0; i < compaction->grave_count; i++)
        compaction->graves[i].end_offset = MR_MIN(compaction->graves[i].end_offset, end_offset);
    if (!end_offset)
        compaction->grave_count = 0;
}

void mr_compaction_save(const struct mr_compaction *compaction, struct mr_buf *out)
{
    mr_put64(out, compaction->offset);
    mr_put8(out, (int)compaction->grave_count);
    for (size_t i = 0; i < compaction->grave_count; i++) {
        mr_put64(out, compaction->graves[i].end_offset);
        mr_put64(out, compaction->graves[i].since_ms);
    }
}

void mr_compaction_load(struct mr_compaction *compaction, struct mr_reader *r)
{
    compaction->offset = compaction->durable_offset = mr_read64(r);
    for (int8_t left = mr_read8(r); left > 0; left--) {
        int64_t end_offset = mr_read64(r);
        add_grave(compaction, (struct mr_grave){end_offset, mr_read64(r)});
    }
}
