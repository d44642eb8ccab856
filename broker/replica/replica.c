#include "broker/replica/replica.h"

static bool has(uint16_t set, int slot)
{
    return set >> slot & 1;
}

void mr_replica_init(struct mr_replica *replica, int32_t broker_id, int64_t high_watermark,
                     bool is_damaged)
{
    *replica = (struct mr_replica){
        .broker_id = broker_id,
        .record = {.leader = MR_NO_BROKER, .leader_epoch = -1, .partition_epoch = -1},
        .high_watermark = high_watermark,
        .health = is_damaged ? MR_REPLICA_DAMAGED : MR_REPLICA_WHOLE};
}

static void drop_proposal(struct mr_replica *replica)
{
    free(replica->proposal);
    replica->proposal = NULL;
}

void mr_replica_free(struct mr_replica *replica)
{
    drop_proposal(replica);
    free(replica->followers);
    replica->followers = NULL;
}

/* Until the controller has ruled on a proposal, it may elect a leader from either set. */
static bool is_awaited(const struct mr_replica *replica, int slot)
{
    uint16_t members = replica->record.in_sync;
    if (replica->proposal)
        members |= replica->proposal->in_sync;
    return replica->record.replicas[slot] != replica->broker_id &&
           (has(members, slot) || replica->followers[slot].is_joining);
}

static int64_t committed_offset(const struct mr_replica *replica, const struct mr_log_state *log)
{
    if (!mr_replica_has_quorum(replica))
        return replica->high_watermark;
    int64_t offset = log->stored_offset;
    for (int i = 0; i < replica->record.replica_count; i++)
        if (is_awaited(replica, i))
            offset = MR_MIN(offset, replica->followers[i].stored_offset);
    return offset;
}

static void raise_cleaning(struct mr_cleaning *cleaning, struct mr_cleaning to)
{
    cleaning->start_offset = MR_MAX(cleaning->start_offset, to.start_offset);
    cleaning->compacted_offset = MR_MAX(cleaning->compacted_offset, to.compacted_offset);
    cleaning->purgeable_offset = MR_MAX(cleaning->purgeable_offset, to.purgeable_offset);
}

static void review_cleaning(struct mr_replica *replica, const struct mr_log_state *log)
{
    int64_t low = log->stored_start_offset, purgeable = log->compacted_offset;
    for (int i = 0; i < replica->record.replica_count; i++) {
        const struct mr_follower *follower = &replica->followers[i];
        if (is_awaited(replica, i))
            low = MR_MIN(low, follower->start_offset);
        if (replica->record.replicas[i] != replica->broker_id)
            purgeable = MR_MIN(purgeable, follower->compacted_offset);
    }
    replica->low_watermark = MR_MAX(replica->low_watermark, low);
    raise_cleaning(&replica->cleaning,
                   (struct mr_cleaning){log->start_offset, log->compacted_offset, purgeable});
}

void mr_replica_on_stored(struct mr_replica *replica, const struct mr_log_state *log)
{
    if (replica->health == MR_REPLICA_CUTTING) /* The log may end below the high watermark. */
        return;
    if (mr_replica_leads(replica))
        review_cleaning(replica, log);
    int64_t offset = mr_replica_leads(replica)
                         ? committed_offset(replica, log)
                         : MR_MIN(replica->leader_high_watermark, log->stored_offset);
    replica->high_watermark = MR_MAX(replica->high_watermark, offset);
    MR_ASSERT(replica->high_watermark <= log->end_offset);
}

static void take_role(struct mr_replica *replica, const struct mr_log_state *log)
{
    mr_replica_free(replica);
    replica->fetch_id++;
    replica->leader_high_watermark = -1;
    replica->cleaning = (struct mr_cleaning){0};
    replica->low_watermark = 0;
    if (replica->health != MR_REPLICA_WHOLE || replica->record.leader != replica->broker_id)
        return;
    replica->epoch_start_offset = log->end_offset;
    replica->first_start_offset = log->start_offset;
    replica->followers = mr_calloc(replica->record.replica_count, sizeof *replica->followers);
    for (int i = 0; i < replica->record.replica_count; i++)
        replica->followers[i] = (struct mr_follower){
            .stored_offset = -1, .end_at_last_fetch = INT64_MAX, .target_offset = log->end_offset};
}

bool mr_replica_on_record(struct mr_replica *replica, const struct mr_partition_info *record,
                          const struct mr_log_state *log)
{
    if (record->partition_epoch <= replica->record.partition_epoch)
        return false;
    bool is_new_term = record->leader_epoch != replica->record.leader_epoch;
    replica->record = *record;
    drop_proposal(replica);
    if (is_new_term && replica->health == MR_REPLICA_HALTED)
        replica->health = MR_REPLICA_WHOLE;
    if (is_new_term)
        take_role(replica, log);
    mr_replica_on_stored(replica, log);

    /* Until there is a leader, what is left of a damaged log may be the best copy there is. */
    if (replica->health != MR_REPLICA_DAMAGED || record->leader == MR_NO_BROKER)
        return false;
    replica->health = MR_REPLICA_CUTTING;
    return true;
}

void mr_replica_on_cut(struct mr_replica *replica, const struct mr_log_state *log)
{
    MR_ASSERT(replica->health == MR_REPLICA_CUTTING);
    replica->health = MR_REPLICA_WHOLE;
    /* A cut can end before the offset asked for, at a gap, and a reset starts at a committed one.
     */
    replica->high_watermark =
        MR_MAX(MR_MIN(replica->high_watermark, log->end_offset), log->start_offset);
    take_role(replica, log);
    mr_replica_on_stored(replica, log);
}

/* The controller has the last word; this only spares it proposals that it would refuse. */
static bool is_welcome(const struct mr_replica *replica, const struct mr_image *image, int slot)
{
    const struct mr_broker_info *broker = mr_image_broker(image, replica->record.replicas[slot]);
    return broker && broker->is_live && !broker->is_leaving &&
           broker->epoch == replica->followers[slot].broker_epoch;
}

/* A new leader's high watermark can be below what its predecessor committed, but its log cannot. */
static bool has_all_committed(const struct mr_replica *replica, const struct mr_follower *follower)
{
    return follower->stored_offset >= MR_MAX(replica->high_watermark, replica->epoch_start_offset);
}

/* Or electing it would bring deleted records back. */
static bool has_deleted_all(const struct mr_replica *replica, const struct mr_follower *follower)
{
    return follower->start_offset >= MR_MAX(replica->low_watermark, replica->first_start_offset);
}

static void propose(struct mr_replica *replica, const struct mr_image *image)
{
    if (replica->proposal)
        return;
    const struct mr_partition_info *record = &replica->record;
    struct mr_report report = {MR_REPORT_IN_SYNC, record->leader_epoch, record->partition_epoch,
                               .in_sync = record->in_sync};
    for (int i = 0; i < record->replica_count; i++) {
        struct mr_follower *follower = &replica->followers[i];
        if (has(record->in_sync, i) && follower->late_ticks >= MR_TICKS_OF_LAG) {
            report.in_sync ^= (uint16_t)(1 << i);
            follower->may_be_proposed = false;
        } else if (!has(record->in_sync, i) && follower->may_be_proposed &&
                   has_all_committed(replica, follower) && has_deleted_all(replica, follower) &&
                   is_welcome(replica, image, i)) {
            report.in_sync ^= (uint16_t)(1 << i);
            report.broker_epochs[i] = follower->broker_epoch;
            follower->late_ticks = 0;
        }
    }
    if (report.in_sync != record->in_sync)
        *(replica->proposal = MR_NEW(struct mr_report)) = report;
}

/* Lag is counted in ticks, and only while the leader has itself stored what the follower has not.
 * So a leader that was paused, or whose disk is stuck, blames no one. */
void mr_replica_on_tick(struct mr_replica *replica, const struct mr_image *image,
                        const struct mr_log_state *log)
{
    if (!mr_replica_leads(replica))
        return;
    for (int i = 0; i < replica->record.replica_count; i++) {
        struct mr_follower *follower = &replica->followers[i];
        follower->is_joining = false;
        if (replica->record.replicas[i] == replica->broker_id ||
            follower->stored_offset >= follower->target_offset) {
            follower->target_offset = log->end_offset;
            follower->late_ticks = 0;
        } else if (log->stored_offset >= follower->target_offset) {
            follower->late_ticks = MR_MIN(follower->late_ticks + 1, MR_TICKS_OF_LAG);
        }
    }
    propose(replica, image);
    mr_replica_on_stored(replica, log);
}

static struct mr_epoch_end end_of(const struct mr_log_state *log)
{
    return (struct mr_epoch_end){mr_epochs_last(log->epochs), log->end_offset};
}

struct mr_report mr_replica_report(const struct mr_replica *replica, const struct mr_log_state *log)
{
    const struct mr_partition_info *record = &replica->record;
    int slot = mr_partition_slot(record, replica->broker_id);
    if (replica->proposal)
        return *replica->proposal;
    /* A damaged log ends before the damage. It counts only if a loss is accepted. */
    if (record->leader == MR_NO_BROKER && slot >= 0 &&
        (replica->health == MR_REPLICA_WHOLE || replica->health == MR_REPLICA_DAMAGED))
        return (struct mr_report){MR_REPORT_LOG_END, record->leader_epoch, record->partition_epoch,
                                  .log_end = end_of(log)};
    return (struct mr_report){MR_REPORT_NOTHING};
}

int mr_replica_on_fetch(struct mr_replica *replica, const struct mr_image *image,
                        const struct mr_log_state *log, const struct mr_replica_fetch *fetch,
                        struct mr_replica_reply *reply)
{
    if (fetch->leader_epoch != replica->record.leader_epoch)
        return fetch->leader_epoch < replica->record.leader_epoch ? MR_ERR_FENCED_LEADER_EPOCH
                                                                  : MR_ERR_UNKNOWN_LEADER_EPOCH;
    int slot = mr_partition_slot(&replica->record, fetch->broker_id);
    if (!mr_replica_leads(replica) || slot < 0 || fetch->broker_id == replica->broker_id)
        return MR_ERR_NOT_LEADER_OR_FOLLOWER;
    struct mr_follower *follower = &replica->followers[slot];
    if (fetch->broker_epoch < follower->broker_epoch)
        return MR_ERR_STALE_BROKER_EPOCH;
    if (fetch->broker_epoch > follower->broker_epoch) {
        follower->broker_epoch = fetch->broker_epoch;
        follower->stored_offset = -1;
        follower->start_offset = follower->compacted_offset = 0;
        follower->may_be_proposed = follower->is_joining = false;
    }

    struct mr_epoch_end ours = mr_epochs_end(log->epochs, fetch->log_end.epoch, log->end_offset);
    *reply = (struct mr_replica_reply){fetch->id, .common_end = ours};
    reply->diverges = ours.epoch < fetch->log_end.epoch || ours.offset < fetch->log_end.offset;
    if (MR_MIN(ours.offset, fetch->log_end.offset) < log->start_offset ||
        (reply->diverges && log->start_offset && ours.epoch == MR_NO_EPOCH)) {
        reply->diverges = reply->resets = true;
        reply->common_end = (struct mr_epoch_end){mr_epochs_at(log->epochs, log->start_offset - 1),
                                                  log->start_offset};
    }
    if (reply->diverges)
        return MR_OK;

    follower->stored_offset = MR_MAX(follower->stored_offset, fetch->log_end.offset);
    follower->start_offset = MR_MAX(follower->start_offset, fetch->start_offset);
    follower->compacted_offset = MR_MAX(follower->compacted_offset, fetch->compacted_offset);
    follower->may_be_proposed = true;
    /* One that is removed for lag must have records to fetch, since only a fetch brings it back. */
    if (follower->stored_offset >= follower->target_offset)
        follower->late_ticks = 0;
    if (!has(replica->record.in_sync, slot)) {
        /* Under load it would trail the high watermark for ever, so that waits until the next tick.
         */
        follower->is_joining = follower->stored_offset >= follower->end_at_last_fetch &&
                               is_welcome(replica, image, slot);
        propose(replica, image);
    }
    follower->end_at_last_fetch = log->end_offset;
    mr_replica_on_stored(replica, log);
    reply->high_watermark = replica->high_watermark;
    reply->cleaning = replica->cleaning;
    return MR_OK;
}

struct mr_replica_fetch mr_replica_standing_fetch(const struct mr_replica *replica,
                                                  const struct mr_log_state *log)
{
    return (struct mr_replica_fetch){replica->fetch_id,
                                     replica->broker_id,
                                     replica->record.leader_epoch,
                                     .log_end = end_of(log),
                                     .start_offset = log->stored_start_offset,
                                     .compacted_offset = log->compacted_offset};
}

bool mr_replica_next_fetch(struct mr_replica *replica, const struct mr_log_state *log,
                           struct mr_replica_fetch *fetch)
{
    int32_t leader = replica->record.leader;
    if (replica->health != MR_REPLICA_WHOLE || leader == MR_NO_BROKER ||
        leader == replica->broker_id || log->stored_offset < log->end_offset)
        return false;
    replica->fetch_id++;
    *fetch = mr_replica_standing_fetch(replica, log);
    return true;
}

enum mr_reply_action mr_replica_on_reply(struct mr_replica *replica, const struct mr_log_state *log,
                                         const struct mr_replica_reply *reply, bool has_records,
                                         int64_t *cut_offset)
{
    if (reply->fetch_id != replica->fetch_id)
        return MR_REPLY_IGNORE;
    if (has_records || reply->diverges)
        replica->fetch_id++;
    if (!reply->diverges) {
        replica->leader_high_watermark =
            MR_MAX(replica->leader_high_watermark, reply->high_watermark);
        raise_cleaning(&replica->cleaning, reply->cleaning);
        mr_replica_on_stored(replica, log);
        return MR_REPLY_APPEND;
    }
    struct mr_epoch_end ours = mr_epochs_end(log->epochs, reply->common_end.epoch, log->end_offset);
    *cut_offset = MR_MIN(reply->common_end.offset, ours.offset);
    bool resets = reply->resets || *cut_offset < log->start_offset;
    if (reply->resets)
        *cut_offset = reply->common_end.offset;
    /* An accepted loss covers what came before it, even once later records lie on top. */
    struct mr_epoch_end given_up =
        mr_epochs_end(log->epochs, replica->record.forced_epoch - 1, log->end_offset);
    bool loss_is_accepted = !log->syncs || replica->high_watermark <= given_up.offset;
    if (*cut_offset < replica->high_watermark && !loss_is_accepted) {
        replica->health = MR_REPLICA_HALTED;
        return MR_REPLY_HALT;
    }
    replica->health = MR_REPLICA_CUTTING;
    replica->high_watermark = MR_MIN(replica->high_watermark, *cut_offset);
    replica->leader_high_watermark = -1;
    replica->cleaning = (struct mr_cleaning){0};
    if (resets && !reply->resets) /* It has deleted what the two have in common. */
        *cut_offset = replica->high_watermark = 0;
    return resets ? MR_REPLY_RESET : MR_REPLY_CUT;
}
