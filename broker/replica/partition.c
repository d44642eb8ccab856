#include "broker/replica/partition_inside.h"

#include "broker/log/transactions.h"
#include "common/base/say.h"
#include "common/record/batch.h"

struct mr_log_state mr_partition_state(const struct mr_partition *partition)
{
    const struct mr_log *log = partition->log;
    bool syncs = partition->policy.sync;
    return (struct mr_log_state){log->end.offset,
                                 (syncs ? log->durable_end : log->end).offset,
                                 &log->epochs,
                                 syncs,
                                 log->start_offset,
                                 log->durable_start_offset,
                                 log->compaction.durable_offset};
}

struct mr_log_state mr_partition_lock(struct mr_partition *partition)
{
    pthread_mutex_lock(&partition->log->lock);
    return mr_partition_state(partition);
}

void mr_partition_unlock(struct mr_partition *partition)
{
    pthread_mutex_unlock(&partition->log->lock);
}

static bool has_reached(const struct mr_replica *replica, const struct mr_log_state *log,
                        const struct mr_watch *watch)
{
    switch (watch->mark) {
    case MR_MARK_APPENDED: return log->end_offset >= watch->offset;
    case MR_MARK_STORED: return log->stored_offset >= watch->offset;
    case MR_MARK_COMMITTED:
    case MR_MARK_ACKNOWLEDGED: return replica->high_watermark >= watch->offset;
    case MR_MARK_MAY_FETCH:
        return replica->health == MR_REPLICA_WHOLE && log->stored_offset == log->end_offset;
    case MR_MARK_DELETED: return replica->low_watermark >= watch->offset;
    case MR_MARK_NEWS:
        return replica->high_watermark >= watch->offset ||
               watch->news != (mr_replica_leads(replica)
                                   ? mr_cleaning_sum(&replica->cleaning)
                                   : log->stored_start_offset + log->compacted_offset);
    }
    return false;
}

/* Sets the watch's state, and returns whether that is final. */
static bool judge(const struct mr_replica *replica, const struct mr_log_state *log,
                  struct mr_watch *watch)
{
    if (replica->record.leader_epoch != watch->leader_epoch)
        watch->state = MR_WATCH_DEPOSED;
    else if (has_reached(replica, log, watch))
        watch->state = MR_WATCH_REACHED;
    else if (watch->mark == MR_MARK_ACKNOWLEDGED && !mr_replica_has_quorum(replica))
        watch->state = MR_WATCH_NO_QUORUM;
    else
        watch->state = MR_WATCH_WAITING;
    return watch->state != MR_WATCH_WAITING;
}

void mr_partition_publish(struct mr_partition *partition)
{
    struct mr_log *log = partition->log;
    log->high_watermark = partition->replica.high_watermark;
    mr_log_set_start(log, mr_replica_due_start(&partition->replica));
    mr_cleaner_notice(partition);
    struct mr_log_state state = mr_partition_state(partition);
    if (log->high_watermark >= log->end.offset)
        partition->next_end = log->end;
    if (log->high_watermark >= partition->next_end.offset) {
        partition->max_timestamp_ms = partition->next_end.max_timestamp_ms;
        partition->next_end = log->end;
    }
    for (struct mr_watch *watch = LIST_FIRST(&partition->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        if (judge(&partition->replica, &state, watch)) {
            LIST_REMOVE(watch, link);
            watch->fire(watch);
        }
    }
}

void mr_partition_on_log_changed(void *owner)
{
    struct mr_partition *partition = owner;
    struct mr_log_state state = mr_partition_state(partition);
    if (partition->replica.health == MR_REPLICA_CUTTING &&
        partition->log->cut_stage == MR_CUT_NONE) {
        partition->next_end = partition->log->end;
        partition->max_timestamp_ms =
            MR_MIN(partition->max_timestamp_ms, partition->next_end.max_timestamp_ms);
        mr_replica_on_cut(&partition->replica, &state);
    } else {
        mr_replica_on_stored(&partition->replica, &state);
    }
    mr_partition_publish(partition);
}

void mr_watch_start(struct mr_watch *watch)
{
    struct mr_partition *partition = mr_partition_retain(watch->partition);
    struct mr_log_state state = mr_partition_lock(partition);
    if (judge(&partition->replica, &state, watch))
        watch->fire(watch);
    else
        LIST_INSERT_HEAD(&partition->watches, watch, link);
    mr_partition_unlock(partition);
}

void mr_watch_stop(struct mr_watch *watch)
{
    mr_partition_lock(watch->partition);
    if (watch->state == MR_WATCH_WAITING)
        LIST_REMOVE(watch, link);
    mr_partition_unlock(watch->partition);
    mr_partition_release(watch->partition);
}

struct mr_partition *mr_partition_new(struct mr_log *log, int32_t broker_id,
                                      struct mr_cleaner *cleaner)
{
    struct mr_partition *partition = MR_NEW(struct mr_partition);
    partition->references = 1;
    partition->log = mr_log_retain(log);
    partition->cleaner = cleaner;
    partition->max_timestamp_ms = INT64_MIN;
    mr_partition_lock(partition);
    partition->next_end = log->end;
    mr_replica_init(&partition->replica, broker_id, log->high_watermark, log->damage);
    log->on_durable = mr_partition_on_log_changed;
    log->owner = partition;
    mr_partition_unlock(partition);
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
    mr_partition_lock(partition);
    if (partition->log->owner == partition)
        partition->log->on_durable = NULL;
    mr_partition_unlock(partition);
    mr_log_release(partition->log);
    mr_replica_free(&partition->replica);
    free(partition);
}

void mr_partition_update(struct mr_partition *partition, const struct mr_partition_info *record,
                         const struct mr_topic_config *config)
{
    struct mr_log *log = partition->log;
    mr_partition_lock(partition);
    partition->policy =
        (struct mr_log_policy){config->sync_before_ack, config->segment_bytes, config->segment_ms};
    log->has_copies = record->replica_count > 1;
    if (config->sync_before_ack)
        mr_log_sync(log); /* It may have begun to sync only now. */
    struct mr_log_state state = mr_partition_state(partition);
    if (mr_replica_on_record(&partition->replica, record, &state)) {
        mr_warn("cutting the damaged %s back to offset %" PRId64 "%s", mr_log_path(&log->name).text,
                log->end.offset,
                record->leader == partition->replica.broker_id
                    ? ", as the loss was accepted"
                    : ", to copy the rest from its leader");
        mr_log_cut(log, log->end.offset);
    }
    mr_partition_on_log_changed(partition);
    mr_partition_unlock(partition);
}

void mr_partition_retire(struct mr_partition *partition)
{
    struct mr_log_state state = mr_partition_lock(partition);
    struct mr_partition_info none = {MR_NO_BROKER, -1, .partition_epoch = INT32_MAX};
    mr_replica_on_record(&partition->replica, &none, &state);
    mr_partition_publish(partition);
    mr_partition_unlock(partition);
}

struct mr_report mr_partition_report(struct mr_partition *partition, const struct mr_image *image,
                                     bool is_tick)
{
    struct mr_log_state state = mr_partition_lock(partition);
    if (is_tick) {
        mr_replica_on_tick(&partition->replica, image, &state);
        mr_partition_publish(partition);
    }
    struct mr_report report = mr_replica_report(&partition->replica, &state);
    mr_partition_unlock(partition);
    return report;
}

static int check_serves(const struct mr_partition *partition, int32_t client_epoch,
                        bool or_follower, struct mr_err *err)
{
    const struct mr_replica *replica = &partition->replica;
    const struct mr_partition_info *record = &replica->record;
    if (client_epoch >= 0 && client_epoch != record->leader_epoch)
        return mr_err_set(err,
                          client_epoch < record->leader_epoch ? MR_ERR_FENCED_LEADER_EPOCH
                                                              : MR_ERR_UNKNOWN_LEADER_EPOCH,
                          "the leader epoch is %d here, not %d; refresh the metadata",
                          record->leader_epoch, client_epoch);
    if (mr_replica_leads(replica))
        return MR_OK;
    if (replica->health == MR_REPLICA_DAMAGED)
        return mr_err_set(err, MR_ERR_KAFKA_STORAGE_ERROR, "the partition is offline: %s",
                          partition->log->damage);
    if (or_follower && replica->health == MR_REPLICA_WHOLE && record->leader != MR_NO_BROKER &&
        record->in_sync >> mr_partition_slot(record, replica->broker_id) & 1)
        return MR_OK;
    return mr_err_set(err, MR_ERR_NOT_LEADER_OR_FOLLOWER,
                      "this broker does not lead the partition; refresh the metadata");
}

int mr_partition_bounds(struct mr_partition *partition, int32_t client_epoch, bool or_follower,
                        struct mr_bounds *bounds, struct mr_err *err)
{
    const struct mr_replica *replica = &partition->replica;
    struct mr_log_state state = mr_partition_lock(partition);
    int rc = check_serves(partition, client_epoch, or_follower, err);
    *bounds =
        (struct mr_bounds){.leader_epoch = replica->record.leader_epoch,
                           .start_offset = partition->log->start_offset,
                           .stable_offset = mr_log_stable_offset(partition->log),
                           .high_watermark = replica->high_watermark,
                           .end_offset = state.end_offset,
                           .max_timestamp_ms = partition->max_timestamp_ms,
                           .cleaning = replica->cleaning,
                           .is_leader = mr_replica_leads(replica),
                           .has_quorum = mr_replica_has_quorum(replica),
                           .is_current = replica->high_watermark >= replica->epoch_start_offset};
    mr_partition_unlock(partition);
    return rc;
}

int mr_partition_epoch_end(struct mr_partition *partition, int32_t client_epoch,
                           struct mr_epoch_end *end, struct mr_err *err)
{
    struct mr_log_state state = mr_partition_lock(partition);
    int rc = check_serves(partition, client_epoch, false, err);
    int32_t asked = end->epoch, current = partition->replica.record.leader_epoch;
    *end = mr_epochs_end(state.epochs, asked, state.end_offset);
    if (asked < 0 || asked > current)
        *end = (struct mr_epoch_end){MR_NO_EPOCH, -1};
    else if (asked == current || end->epoch == MR_NO_EPOCH)
        end->epoch = asked;
    mr_partition_unlock(partition);
    return rc;
}

static int append(struct mr_partition *partition, uint8_t *batch, bool to_all, int64_t now_ms,
                  struct mr_placement *placement, struct mr_err *err)
{
    struct mr_log *log = partition->log;
    const struct mr_partition_info *record = &partition->replica.record;
    if (check_serves(partition, -1, false, err) != MR_OK)
        return err->code;
    if (to_all && !mr_replica_has_quorum(&partition->replica))
        return mr_err_set(err, MR_ERR_NOT_ENOUGH_REPLICAS,
                          "%d of the partition's replicas are in sync, and min.insync.replicas is "
                          "%d; bring the other brokers back",
                          __builtin_popcount(record->in_sync), record->min_in_sync);
    int rc = mr_producers_check(&log->producers, batch, placement, err);
    /* Producers take that error for an acknowledgement. */
    if (rc == MR_ERR_DUPLICATE_SEQUENCE_NUMBER &&
        placement->base_offset > partition->replica.high_watermark)
        return mr_err_set(err, MR_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND,
                          "the batch is stored, but not yet known to be committed");
    if (rc != MR_OK)
        return rc;
    if (placement->base_offset >= 0)
        return MR_OK;
    *placement = (struct mr_placement){log->end.offset, mr_batch_max_timestamp(batch)};
    mr_batch_set_base_offset(batch, log->end.offset);
    /* Epochs never fall within a log, even if the metadata has been restored from a backup. */
    mr_batch_set_leader_epoch(batch, MR_MAX(record->leader_epoch, mr_epochs_last(&log->epochs)));
    if (mr_log_append(log, batch, mr_batch_size(batch), &partition->policy, now_ms, err) != MR_OK)
        return err->code;
    if (!partition->policy.sync || record->replica_count > 1)
        mr_partition_on_log_changed(partition);
    return MR_OK;
}

int mr_partition_append(struct mr_partition *partition, uint8_t *batch, bool to_all, int64_t now_ms,
                        struct mr_appended *appended, struct mr_err *err)
{
    mr_partition_lock(partition);
    int rc = append(partition, batch, to_all, now_ms, &appended->placement, err);
    if (rc == MR_OK) {
        struct mr_log_state state = mr_partition_state(partition);
        appended->start_offset = partition->log->start_offset;
        appended->watch = (struct mr_watch){
            partition, to_all ? MR_MARK_ACKNOWLEDGED : MR_MARK_STORED,
            appended->placement.base_offset + mr_batch_last_offset_delta(batch) + 1,
            .leader_epoch = partition->replica.record.leader_epoch};
        judge(&partition->replica, &state, &appended->watch);
    }
    mr_partition_unlock(partition);
    return rc;
}

static int delete_records(struct mr_partition *partition, int64_t offset, struct mr_err *err)
{
    const struct mr_replica *replica = &partition->replica;
    if (check_serves(partition, -1, false, err) != MR_OK)
        return err->code;
    if (replica->high_watermark < replica->epoch_start_offset &&
        (offset == -1 || offset > replica->high_watermark))
        return mr_err_set(err, MR_ERR_LEADER_NOT_AVAILABLE,
                          "the new leader does not yet know how much is committed; try again");
    if (offset < -1 || offset > replica->high_watermark)
        return mr_err_set(err, MR_ERR_OFFSET_OUT_OF_RANGE,
                          "cannot delete up to offset %" PRId64 "; give one from 0 to %" PRId64
                          ", the partition's end",
                          offset, replica->high_watermark);
    mr_log_set_start(partition->log, offset == -1 ? replica->high_watermark : offset);
    mr_partition_on_log_changed(partition);
    return MR_OK;
}

int mr_partition_delete_records(struct mr_partition *partition, int64_t offset,
                                struct mr_watch *watch, struct mr_err *err)
{
    mr_partition_lock(partition);
    int rc = delete_records(partition, offset, err);
    *watch = (struct mr_watch){partition, MR_MARK_DELETED, partition->log->start_offset,
                               .leader_epoch = partition->replica.record.leader_epoch};
    mr_partition_unlock(partition);
    return rc;
}
