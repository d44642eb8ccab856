#include "broker/replica/cleaner.h"

#include "broker/log/compactor.h"
#include "broker/log/retention.h"
#include "broker/log/transactions.h"
#include "broker/replica/view.h"
#include "common/base/clock.h"
#include "common/base/say.h"

enum {
    LOOK_GAP_MS = 500, /* However busy the partitions are, it looks no more often. */
    FIRST_RETRY_MS = 5000,
    MOST_DOUBLINGS = 7,
};

struct mr_cleaner {
    struct mr_cleaner_config config;
    pthread_t thread;
    struct mr_pool *compactor;
    atomic_bool is_stirred, is_stopping;
    pthread_mutex_t lock; /* Guards the view. A partition's lock is taken first. */
    pthread_cond_t wake;
    struct mr_view *_Atomic view;
};

struct job {
    struct mr_task task;
    struct mr_partition *partition;
};

static void stir(struct mr_cleaner *cleaner)
{
    if (atomic_exchange(&cleaner->is_stirred, true))
        return;
    pthread_mutex_lock(&cleaner->lock);
    pthread_cond_signal(&cleaner->wake);
    pthread_mutex_unlock(&cleaner->lock);
}

static void look_again(struct mr_partition *partition)
{
    if (!partition->chores.due_ms)
        return;
    partition->chores.due_ms = 0;
    stir(partition->cleaner);
}

void mr_cleaner_notice(struct mr_partition *partition)
{
    const struct mr_replica *replica = &partition->replica;
    const struct mr_cleaner_config *config = &partition->cleaner->config;
    struct mr_chores *chores = &partition->chores;
    bool announces = mr_replica_leads(replica) && partition->cleaner->view;
    int64_t start_offset = announces ? partition->log->start_offset : 0;
    if (start_offset > chores->announced_start_offset)
        config->on_start_moved(config->owner, &partition->log->name, start_offset);
    chores->announced_start_offset = start_offset;
    int64_t sum = replica->high_watermark + mr_cleaning_sum(&replica->cleaning) + replica->health;
    if (sum != chores->noticed)
        look_again(partition);
    chores->noticed = sum;
}

static struct mr_view *current_view(struct mr_cleaner *cleaner)
{
    pthread_mutex_lock(&cleaner->lock);
    struct mr_view *view = cleaner->view ? mr_view_retain(cleaner->view) : NULL;
    pthread_mutex_unlock(&cleaner->lock);
    return view;
}

static bool plan_pass(struct mr_partition *partition, const struct mr_topic_config *config,
                      int64_t now_ms, struct mr_compaction_plan *plan, int64_t *due_ms)
{
    const struct mr_replica *replica = &partition->replica;
    if (!(config->cleanup_policy & MR_CLEANUP_COMPACT) || replica->health != MR_REPLICA_WHOLE)
        return false;
    if (now_ms < partition->chores.retry_at_ms) {
        *due_ms = MR_MIN(*due_ms, partition->chores.retry_at_ms);
        return false;
    }
    struct mr_compaction_limits limits = {
        mr_log_stable_offset(partition->log), replica->cleaning.purgeable_offset,
        mr_replica_leads(replica) ? -1 : replica->cleaning.compacted_offset};
    return mr_log_plan_compaction(partition->log, config, &limits, now_ms, plan, due_ms);
}

/* Call with the partition locked. Returns whether a pass has run to its end. */
static bool compact(struct mr_partition *partition, const struct mr_topic *topic)
{
    struct mr_cleaner *cleaner = partition->cleaner;
    struct mr_chores *chores = &partition->chores;
    struct mr_log *log = partition->log;
    struct mr_pass pass = {log, &topic->config, .max_map_bytes = cleaner->config.max_map_bytes,
                           .must_stop = &cleaner->is_stopping, .now_ms = mr_wall_ms()};
    if (cleaner->is_stopping ||
        !plan_pass(partition, &topic->config, pass.now_ms, &pass.plan, &(int64_t){0}))
        return false;
    struct mr_err err;
    int64_t began_ms = mr_now_ms();
    int rc = mr_log_compact(&pass, &err);
    if (rc == MR_OK) {
        chores->failures = 0;
        mr_info("compacted partition %d of %s up to offset %" PRId64 ": %" PRId64
                " bytes to %" PRId64 " in %" PRId64 " ms",
                log->name.partition, topic->info->name, log->compaction.offset, pass.bytes_before,
                pass.bytes_after, mr_now_ms() - began_ms);
    } else if (rc != MR_PASS_CALLED_OFF) {
        int64_t pause_ms = (int64_t)FIRST_RETRY_MS << MR_MIN(chores->failures, MOST_DOUBLINGS);
        chores->failures++;
        chores->retry_at_ms = mr_wall_ms() + pause_ms;
        mr_error("cannot compact partition %d of %s: %s; trying again in %" PRId64 " s",
                 log->name.partition, topic->info->name, err.message, pause_ms / 1000);
    }
    return rc == MR_OK;
}

/* It plans afresh, with the settings of now. A further pass goes to the back of the queue. */
static void run_job(struct mr_task *task)
{
    struct job *job = MR_CONTAINER(task, struct job, task);
    struct mr_partition *partition = job->partition;
    struct mr_log *log = partition->log;
    struct mr_view *view = current_view(partition->cleaner);
    const struct mr_topic *topic =
        mr_view_topic(view, "", &log->name.topic_id, &(struct mr_err){0});
    pthread_mutex_lock(&log->lock);
    bool goes_on = partition->chores.is_queued =
        topic && compact(partition, topic) && log->compaction.goal_offset > log->compaction.offset;
    look_again(partition);
    pthread_mutex_unlock(&log->lock);
    mr_view_release(view);
    if (goes_on) {
        mr_pool_run(partition->cleaner->compactor, task);
    } else {
        mr_partition_release(partition);
        free(job);
    }
}

/* Only a leader applies retention, so every replica has the same start. */
static void look_at(struct mr_partition *partition, const struct mr_topic_config *config,
                    int64_t now_ms)
{
    struct mr_log *log = partition->log;
    int64_t due_ms = INT64_MAX;
    pthread_mutex_lock(&log->lock);
    if (config->cleanup_policy & MR_CLEANUP_DELETE && mr_replica_leads(&partition->replica))
        mr_log_set_start(log, mr_log_retained_offset(log, config, now_ms, &due_ms));
    mr_cleaner_notice(partition);
    if (!partition->chores.is_queued &&
        plan_pass(partition, config, now_ms, &(struct mr_compaction_plan){0}, &due_ms)) {
        struct job *job = MR_NEW(struct job);
        *job = (struct job){{.run = run_job}, mr_partition_retain(partition)};
        partition->chores.is_queued = true;
        mr_pool_run(partition->cleaner->compactor, &job->task);
    }
    partition->chores.due_ms = due_ms;
    pthread_mutex_unlock(&log->lock);
}

/* A topic that the last view does not share may have new settings or roles. Returns when to look
 * again. */
static int64_t look_at_all(const struct mr_view *view, const struct mr_view *last)
{
    int64_t now_ms = mr_wall_ms(), due_ms = INT64_MAX;
    for (size_t t = 0; t < view->image->topic_count; t++) {
        const struct mr_topic *topic = view->topics[t];
        bool is_new = view != last && (!last || topic != mr_view_topic(last, "", &topic->info->id,
                                                                       &(struct mr_err){0}));
        for (int32_t i = 0; i < topic->info->partition_count; i++) {
            struct mr_partition *partition = topic->partitions[i];
            if (!partition)
                continue;
            if (is_new || partition->chores.due_ms <= now_ms)
                look_at(partition, &topic->config, now_ms);
            due_ms = MR_MIN(due_ms, partition->chores.due_ms);
        }
    }
    return due_ms;
}

static void sleep_until(struct mr_cleaner *cleaner, clockid_t clock, int64_t at_ms, bool or_stirred)
{
    struct timespec until = mr_timespec(at_ms);
    pthread_mutex_lock(&cleaner->lock);
    while (!cleaner->is_stopping && !(or_stirred && cleaner->is_stirred) &&
           pthread_cond_clockwait(&cleaner->wake, &cleaner->lock, clock, &until) == 0)
        ;
    pthread_mutex_unlock(&cleaner->lock);
}

static void *run(void *argument)
{
    struct mr_cleaner *cleaner = argument;
    struct mr_view *last = NULL;
    while (!cleaner->is_stopping) {
        cleaner->is_stirred = false;
        struct mr_view *view = current_view(cleaner);
        int64_t due_ms = view ? look_at_all(view, last) : INT64_MAX;
        mr_view_release(last);
        last = view;
        sleep_until(cleaner, CLOCK_MONOTONIC, mr_now_ms() + LOOK_GAP_MS, false);
        sleep_until(cleaner, CLOCK_REALTIME, due_ms, true);
    }
    mr_view_release(last);
    return NULL;
}

struct mr_cleaner *mr_cleaner_start(const struct mr_cleaner_config *config)
{
    struct mr_cleaner *cleaner = MR_NEW(struct mr_cleaner);
    cleaner->config = *config;
    cleaner->compactor = mr_pool_new(1);
    pthread_mutex_init(&cleaner->lock, NULL);
    pthread_cond_init(&cleaner->wake, NULL);
    cleaner->thread = mr_thread_start("mr-cleaner", run, cleaner);
    return cleaner;
}

void mr_cleaner_take_view(struct mr_cleaner *cleaner, struct mr_view *view)
{
    pthread_mutex_lock(&cleaner->lock);
    struct mr_view *old = cleaner->view;
    cleaner->view = view ? mr_view_retain(view) : NULL;
    pthread_mutex_unlock(&cleaner->lock);
    mr_view_release(old);
    stir(cleaner);
}

void mr_cleaner_stop(struct mr_cleaner *cleaner)
{
    pthread_mutex_lock(&cleaner->lock);
    cleaner->is_stopping = true;
    pthread_cond_signal(&cleaner->wake);
    pthread_mutex_unlock(&cleaner->lock);
    pthread_join(cleaner->thread, NULL);
    mr_pool_free(cleaner->compactor);
    mr_cleaner_take_view(cleaner, NULL);
}

void mr_cleaner_free(struct mr_cleaner *cleaner)
{
    free(cleaner);
}
