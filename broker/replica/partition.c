#include "broker/replica/partition.h"

#include "broker/log/transactions.h"
#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/record/check.h"

static struct mr_log_state state_of(const struct mr_partition *partition)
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

static struct mr_log_state lock(struct mr_partition *partition)
{
    pthread_mutex_lock(&partition->log->lock);
    return state_of(partition);
}

static void unlock(struct mr_partition *partition)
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

/* Follows every event that may have moved a mark. */
static void publish(struct mr_partition *partition)
{
    struct mr_log *log = partition->log;
    log->high_watermark = partition->replica.high_watermark;
    mr_log_set_start(log, mr_replica_due_start(&partition->replica));
    mr_cleaner_notice(partition);
    struct mr_log_state state = state_of(partition);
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

static void on_log_changed(void *owner)
{
    struct mr_partition *partition = owner;
    struct mr_log_state state = state_of(partition);
    if (partition->replica.health == MR_REPLICA_CUTTING &&
        partition->log->cut_stage == MR_CUT_NONE) {
        partition->next_end = partition->log->end;
        partition->max_timestamp_ms =
            MR_MIN(partition->max_timestamp_ms, partition->next_end.max_timestamp_ms);
        mr_replica_on_cut(&partition->replica, &state);
    } else {
        mr_replica_on_stored(&partition->replica, &state);
    }
    publish(partition);
}

void mr_watch_start(struct mr_watch *watch)
{
    struct mr_partition *partition = mr_partition_retain(watch->partition);
    struct mr_log_state state = lock(partition);
    if (judge(&partition->replica, &state, watch))
        watch->fire(watch);
    else
        LIST_INSERT_HEAD(&partition->watches, watch, link);
    unlock(partition);
}

void mr_watch_stop(struct mr_watch *watch)
{
    lock(watch->partition);
    if (watch->state == MR_WATCH_WAITING)
        LIST_REMOVE(watch, link);
    unlock(watch->partition);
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
    lock(partition);
    partition->next_end = log->end;
    mr_replica_init(&partition->replica, broker_id, log->high_watermark, log->damage);
    log->on_durable = on_log_changed;
    log->owner = partition;
    unlock(partition);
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
    lock(partition);
    if (partition->log->owner == partition)
        partition->log->on_durable = NULL;
    unlock(partition);
    mr_log_release(partition->log);
    mr_replica_free(&partition->replica);
    free(partition);
}

void mr_partition_update(struct mr_partition *partition, const struct mr_partition_info *record,
                         const struct mr_topic_config *config)
{
    struct mr_log *log = partition->log;
    lock(partition);
    partition->policy =
        (struct mr_log_policy){config->sync_before_ack, config->segment_bytes, config->segment_ms};
    log->has_copies = record->replica_count > 1;
    if (config->sync_before_ack)
        mr_log_sync(log); /* It may have begun to sync only now. */
    struct mr_log_state state = state_of(partition);
    if (mr_replica_on_record(&partition->replica, record, &state)) {
        mr_warn("cutting the damaged %s back to offset %" PRId64 "%s", mr_log_path(&log->name).text,
                log->end.offset,
                record->leader == partition->replica.broker_id
                    ? ", as the loss was accepted"
                    : ", to copy the rest from its leader");
        mr_log_cut(log, log->end.offset);
    }
    on_log_changed(partition);
    unlock(partition);
}

void mr_partition_retire(struct mr_partition *partition)
{
    struct mr_log_state state = lock(partition);
    struct mr_partition_info none = {MR_NO_BROKER, -1, .partition_epoch = INT32_MAX};
    mr_replica_on_record(&partition->replica, &none, &state);
    publish(partition);
    unlock(partition);
}

struct mr_report mr_partition_report(struct mr_partition *partition, const struct mr_image *image,
                                     bool is_tick)
{
    struct mr_log_state state = lock(partition);
    if (is_tick) {
        mr_replica_on_tick(&partition->replica, image, &state);
        publish(partition);
    }
    struct mr_report report = mr_replica_report(&partition->replica, &state);
    unlock(partition);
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
    struct mr_log_state state = lock(partition);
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
    unlock(partition);
    return rc;
}

int mr_partition_epoch_end(struct mr_partition *partition, int32_t client_epoch,
                           struct mr_epoch_end *end, struct mr_err *err)
{
    struct mr_log_state state = lock(partition);
    int rc = check_serves(partition, client_epoch, false, err);
    int32_t asked = end->epoch, current = partition->replica.record.leader_epoch;
    *end = mr_epochs_end(state.epochs, asked, state.end_offset);
    if (asked < 0 || asked > current)
        *end = (struct mr_epoch_end){MR_NO_EPOCH, -1};
    else if (asked == current || end->epoch == MR_NO_EPOCH)
        end->epoch = asked;
    unlock(partition);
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
        on_log_changed(partition);
    return MR_OK;
}

int mr_partition_append(struct mr_partition *partition, uint8_t *batch, bool to_all, int64_t now_ms,
                        struct mr_appended *appended, struct mr_err *err)
{
    lock(partition);
    int rc = append(partition, batch, to_all, now_ms, &appended->placement, err);
    if (rc == MR_OK) {
        struct mr_log_state state = state_of(partition);
        appended->start_offset = partition->log->start_offset;
        appended->watch = (struct mr_watch){
            partition, to_all ? MR_MARK_ACKNOWLEDGED : MR_MARK_STORED,
            appended->placement.base_offset + mr_batch_last_offset_delta(batch) + 1,
            .leader_epoch = partition->replica.record.leader_epoch};
        judge(&partition->replica, &state, &appended->watch);
    }
    unlock(partition);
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
    on_log_changed(partition);
    return MR_OK;
}

int mr_partition_delete_records(struct mr_partition *partition, int64_t offset,
                                struct mr_watch *watch, struct mr_err *err)
{
    lock(partition);
    int rc = delete_records(partition, offset, err);
    *watch = (struct mr_watch){partition, MR_MARK_DELETED, partition->log->start_offset,
                               .leader_epoch = partition->replica.record.leader_epoch};
    unlock(partition);
    return rc;
}

int mr_partition_on_fetch(struct mr_partition *partition, const struct mr_image *image,
                          const struct mr_replica_fetch *fetch, struct mr_replica_reply *reply)
{
    struct mr_log_state state = lock(partition);
    const struct mr_replica *replica = &partition->replica;
    int64_t cleaned = replica->low_watermark + replica->cleaning.purgeable_offset;
    int rc = mr_replica_on_fetch(&partition->replica, image, &state, fetch, reply);
    if (replica->high_watermark != partition->log->high_watermark ||
        replica->low_watermark + replica->cleaning.purgeable_offset != cleaned)
        publish(partition);
    unlock(partition);
    return rc;
}

bool mr_partition_next_fetch(struct mr_partition *partition, int32_t leader_epoch, bool is_report,
                             struct mr_replica_fetch *fetch, struct mr_heard *heard)
{
    struct mr_replica *replica = &partition->replica;
    struct mr_log_state state = lock(partition);
    *heard = (struct mr_heard){replica->high_watermark, mr_cleaning_sum(&replica->cleaning)};
    *fetch = mr_replica_standing_fetch(replica, &state);
    bool may = replica->record.leader_epoch == leader_epoch &&
               (is_report ? state.stored_offset == state.end_offset
                          : mr_replica_next_fetch(replica, &state, fetch));
    unlock(partition);
    return may;
}

/* The checksums cover neither offsets nor epochs. Only compaction leaves a gap, and only the batch
 * that holds the log's start can begin before its end. */
static int check_order(const struct mr_partition *partition, const uint8_t *batches, size_t len,
                       bool allows_gaps, struct mr_err *err)
{
    const struct mr_log *log = partition->log;
    struct mr_epoch_end end = {mr_epochs_last(&log->epochs), log->end.offset};
    for (const uint8_t *batch = batches; batch < batches + len; batch += mr_batch_size(batch)) {
        int64_t offset = mr_batch_base_offset(batch);
        int32_t epoch = mr_batch_leader_epoch(batch);
        if ((offset > end.offset && !allows_gaps) || mr_batch_next_offset(batch) <= end.offset ||
            (offset < end.offset && end.offset != log->start_offset) || epoch < end.epoch ||
            epoch > partition->replica.record.leader_epoch)
            return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                              "the leader's batch does not follow offset %" PRId64, end.offset);
        end = (struct mr_epoch_end){epoch, mr_batch_next_offset(batch)};
    }
    return MR_OK;
}

/* Segments fill as the leader's did, so that retention frees as much here as there. */
static int copy_batches(struct mr_partition *partition, const uint8_t *batches, size_t len,
                        bool allows_gaps, struct mr_err *err)
{
    const struct mr_log_policy *policy = &partition->policy;
    int rc = check_order(partition, batches, len, allows_gaps, err);
    for (size_t run; rc == MR_OK && len; batches += run, len -= run) {
        int64_t room = mr_log_room(partition->log, policy);
        run = mr_batch_size(batches);
        if ((int64_t)run > room)
            room = policy->segment_bytes;
        while (run < len && (int64_t)(run + mr_batch_size(batches + run)) <= room)
            run += mr_batch_size(batches + run);
        rc = mr_log_append(partition->log, batches, run, policy, mr_wall_ms(), err);
    }
    if (rc != MR_OK) /* The next fetch waits for whatever was appended. */
        mr_disk_start_sync(partition->log->disk);
    return rc;
}

int mr_partition_on_reply(struct mr_partition *partition, const struct mr_replica_reply *reply,
                          const uint8_t *batches, size_t len, bool allows_gaps, struct mr_err *err)
{
    for (size_t at = 0; at < len; at += mr_batch_size(batches + at))
        if (mr_batch_check_crc(batches + at, len - at, err) != MR_OK)
            return err->code;
    struct mr_log *log = partition->log;
    struct mr_log_state state = lock(partition);
    int64_t cut_offset;
    int rc = MR_OK;
    switch (mr_replica_on_reply(&partition->replica, &state, reply, len > 0, &cut_offset)) {
    case MR_REPLY_IGNORE: break;
    case MR_REPLY_APPEND: rc = copy_batches(partition, batches, len, allows_gaps, err); break;
    case MR_REPLY_CUT:
        mr_info("cutting %s from offset %" PRId64 " back to %" PRId64 ", to match its leader",
                mr_log_path(&log->name).text, log->end.offset, cut_offset);
        mr_log_cut(log, cut_offset);
        break;
    case MR_REPLY_RESET:
        mr_info("emptying %s, which ends at offset %" PRId64 ", to copy its leader's from %" PRId64,
                mr_log_path(&log->name).text, log->end.offset, cut_offset);
        mr_log_reset(log, (struct mr_epoch_end){reply->common_end.epoch, cut_offset});
        break;
    case MR_REPLY_HALT:
        mr_error("%s has committed records from offset %" PRId64 " that its leader lacks, so it "
                 "stops following; to give them up, remove it while this broker is stopped",
                 mr_log_path(&log->name).text, cut_offset);
        break;
    }
    on_log_changed(partition);
    unlock(partition);
    return rc;
}
