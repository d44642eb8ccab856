/* A partition's side of what its replicas say to each other. */
#include "broker/replica/partition_inside.h"
#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/record/check.h"

int mr_partition_on_fetch(struct mr_partition *partition, const struct mr_image *image,
                          const struct mr_replica_fetch *fetch, struct mr_replica_reply *reply)
{
    struct mr_log_state state = mr_partition_lock(partition);
    const struct mr_replica *replica = &partition->replica;
    int64_t cleaned = replica->low_watermark + replica->cleaning.purgeable_offset;
    int rc = mr_replica_on_fetch(&partition->replica, image, &state, fetch, reply);
    if (replica->high_watermark != partition->log->high_watermark ||
        replica->low_watermark + replica->cleaning.purgeable_offset != cleaned)
        mr_partition_publish(partition);
    mr_partition_unlock(partition);
    return rc;
}

bool mr_partition_next_fetch(struct mr_partition *partition, int32_t leader_epoch, bool is_report,
                             struct mr_replica_fetch *fetch, struct mr_heard *heard)
{
    struct mr_replica *replica = &partition->replica;
    struct mr_log_state state = mr_partition_lock(partition);
    *heard = (struct mr_heard){replica->high_watermark, mr_cleaning_sum(&replica->cleaning)};
    *fetch = mr_replica_standing_fetch(replica, &state);
    bool may = replica->record.leader_epoch == leader_epoch &&
               (is_report ? state.stored_offset == state.end_offset
                          : mr_replica_next_fetch(replica, &state, fetch));
    mr_partition_unlock(partition);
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
    struct mr_log_state state = mr_partition_lock(partition);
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
    mr_partition_on_log_changed(partition);
    mr_partition_unlock(partition);
    return rc;
}
