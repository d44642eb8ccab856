#include "broker/replica/partition.h"

#include "common/record/batch.h"

static void check_watch(const struct mr_partition *partition, struct mr_watch *watch)
{
    if (!partition->is_leader || partition->leader_epoch != watch->leader_epoch)
        watch->state = MR_WATCH_DEPOSED;
    else if (partition->committed.offset >= watch->offset)
        watch->state = MR_WATCH_REACHED;
    else
        return;
    LIST_REMOVE(watch, link);
    watch->fire(watch);
}

/* With one replica, a record is committed once this broker has stored it as the topic demands. */
static void advance(void *owner)
{
    struct mr_partition *partition = owner;
    struct mr_log_end stored = partition->syncs ? partition->log->durable_end : partition->log->end;
    if (stored.offset > partition->committed.offset)
        partition->committed = stored;
    for (struct mr_watch *watch = LIST_FIRST(&partition->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        check_watch(partition, watch);
    }
}

struct mr_partition *mr_partition_new(struct mr_log *log)
{
    struct mr_partition *partition = MR_NEW(struct mr_partition);
    partition->references = 1;
    partition->log = mr_log_retain(log);
    pthread_mutex_lock(&log->lock);
    partition->committed = log->durable_end;
    log->on_durable = advance;
    log->owner = partition;
    pthread_mutex_unlock(&log->lock);
    return partition;
}

struct mr_partition *mr_partition_retain(struct mr_partition *partition)
{
    atomic_fetch_add_explicit(&partition->references, 1, memory_order_relaxed);
    return partition;
}

void mr_partition_release(struct mr_partition *partition)
{
    if (atomic_fetch_sub(&partition->references, 1) != 1)
        return;
    struct mr_log *log = partition->log;
    pthread_mutex_lock(&log->lock);
    if (log->owner == partition)
        log->on_durable = NULL;
    pthread_mutex_unlock(&log->lock);
    mr_log_release(log);
    free(partition);
}

void mr_partition_set_role(struct mr_partition *partition, bool is_leader, int32_t leader_epoch,
                           bool syncs)
{
    pthread_mutex_lock(&partition->log->lock);
    partition->is_leader = is_leader;
    partition->leader_epoch = leader_epoch;
    partition->syncs = syncs;
    advance(partition);
    pthread_mutex_unlock(&partition->log->lock);
}

static int check_leads(const struct mr_partition *partition, int32_t client_epoch,
                       struct mr_err *err)
{
    if (client_epoch >= 0 && client_epoch != partition->leader_epoch)
        return mr_err_set(err,
                          client_epoch < partition->leader_epoch ? MR_ERR_FENCED_LEADER_EPOCH
                                                                 : MR_ERR_UNKNOWN_LEADER_EPOCH,
                          "the leader epoch is %d here, not %d; refresh the metadata",
                          partition->leader_epoch, client_epoch);
    if (!partition->is_leader)
        return mr_err_set(err, MR_ERR_NOT_LEADER_OR_FOLLOWER,
                          "this broker does not lead the partition; refresh the metadata");
    if (partition->log->damage)
        return mr_err_set(err, MR_ERR_KAFKA_STORAGE_ERROR, "the partition is offline: %s",
                          partition->log->damage);
    return MR_OK;
}

int mr_partition_bounds(struct mr_partition *partition, int32_t client_epoch,
                        struct mr_bounds *bounds, struct mr_err *err)
{
    struct mr_log *log = partition->log;
    pthread_mutex_lock(&log->lock);
    int rc = check_leads(partition, client_epoch, err);
    *bounds = (struct mr_bounds){partition->leader_epoch, mr_log_start_offset(log), log->end.offset,
                                 partition->committed};
    pthread_mutex_unlock(&log->lock);
    return rc;
}

static int append(struct mr_partition *partition, uint8_t *batch,
                  const struct mr_topic_config *config, int64_t now_ms,
                  struct mr_placement *placement, struct mr_err *err)
{
    struct mr_log *log = partition->log;
    if (check_leads(partition, -1, err) != MR_OK ||
        mr_producers_check(&log->producers, batch, placement, err) != MR_OK)
        return err->code;
    if (placement->base_offset >= 0)
        return MR_OK;
    struct mr_log_policy policy = {partition->syncs, config->segment_bytes, config->segment_ms};
    mr_batch_set_leader_epoch(batch, partition->leader_epoch);
    if (mr_log_append(log, batch, &policy, now_ms, err) != MR_OK)
        return err->code;
    *placement = (struct mr_placement){mr_batch_base_offset(batch), mr_batch_max_timestamp(batch)};
    if (!partition->syncs)
        advance(partition);
    return MR_OK;
}

int mr_partition_append(struct mr_partition *partition, uint8_t *batch,
                        const struct mr_topic_config *config, int64_t now_ms,
                        struct mr_appended *appended, struct mr_err *err)
{
    pthread_mutex_lock(&partition->log->lock);
    int rc = append(partition, batch, config, now_ms, &appended->placement, err);
    appended->start_offset = mr_log_start_offset(partition->log);
    appended->leader_epoch = partition->leader_epoch;
    appended->is_committed =
        rc == MR_OK && partition->committed.offset > appended->placement.base_offset;
    pthread_mutex_unlock(&partition->log->lock);
    return rc;
}

void mr_watch_start(struct mr_watch *watch)
{
    struct mr_partition *partition = mr_partition_retain(watch->partition);
    watch->state = MR_WATCH_WAITING;
    pthread_mutex_lock(&partition->log->lock);
    LIST_INSERT_HEAD(&partition->watches, watch, link);
    check_watch(partition, watch);
    pthread_mutex_unlock(&partition->log->lock);
}

void mr_watch_stop(struct mr_watch *watch)
{
    pthread_mutex_lock(&watch->partition->log->lock);
    if (watch->state == MR_WATCH_WAITING)
        LIST_REMOVE(watch, link);
    pthread_mutex_unlock(&watch->partition->log->lock);
    mr_partition_release(watch->partition);
}
