#include "controller/rules.h"

static uint16_t only(int slot)
{
    return (uint16_t)(1U << slot);
}

static uint16_t without(unsigned set, unsigned others)
{
    return (uint16_t)(set & ~others);
}

static int first_of(unsigned set)
{
    return set ? __builtin_ctz(set) : MR_NO_SLOT;
}

/* One that is leaving is better than none: with a full disk it still serves reads. */
static int first_fit(const struct mr_standing *standing, unsigned set)
{
    return first_of(set & (set & standing->willing ? standing->willing : standing->live));
}

/* The leader saw the replica catch up, but perhaps in a process that has since lost its log. */
static bool may_join(const struct mr_standing *standing, const Mr__PartitionReport *proposal,
                     int slot)
{
    return standing->willing & only(slot) && (size_t)slot < proposal->n_broker_epochs &&
           proposal->broker_epochs[slot] == standing->broker_epochs[slot];
}

bool mr_rule_allows_proposal(const struct mr_partition_info *partition,
                             const struct mr_standing *standing, int32_t broker_id,
                             int64_t broker_epoch, const Mr__PartitionReport *proposal)
{
    int leader = mr_partition_slot(partition, partition->leader);
    if (leader < 0 || broker_id != partition->leader ||
        broker_epoch != standing->broker_epochs[leader] ||
        proposal->leader_epoch != partition->leader_epoch || !(proposal->in_sync & only(leader)) ||
        proposal->in_sync >> partition->replica_count)
        return false;
    uint16_t added = without(proposal->in_sync, partition->in_sync);
    for (int slot = 0; slot < partition->replica_count; slot++)
        if (added & only(slot) && !may_join(standing, proposal, slot))
            return false;
    return true;
}

/* Below the minimum nothing is committed, so those that leave the set stay complete. */
void mr_rule_set_in_sync(struct mr_partition_info *partition, uint16_t in_sync)
{
    partition->last_known = without(partition->last_known, in_sync);
    partition->eligible = without(partition->eligible | partition->in_sync, in_sync);
    partition->in_sync = in_sync;
    if (__builtin_popcount(in_sync) >= partition->min_in_sync)
        partition->eligible = partition->last_known = 0;
    int leader = mr_partition_slot(partition, partition->leader);
    if (leader < 0 || !(in_sync & only(leader)))
        partition->leader = MR_NO_BROKER;
}

void mr_rule_drop_absent(struct mr_partition_info *partition, const struct mr_standing *standing)
{
    uint16_t staying = partition->in_sync & standing->willing;
    bool has_heir = staying || partition->eligible & standing->willing;
    mr_rule_set_in_sync(partition, has_heir ? staying : partition->in_sync & standing->live);
}

void mr_rule_restart(struct mr_partition_info *partition, int slot, enum mr_restart how)
{
    mr_rule_set_in_sync(partition, without(partition->in_sync, only(slot)));
    if (how == MR_RESTART_CLEAN)
        return;
    partition->last_known |= partition->eligible & only(slot);
    partition->eligible = without(partition->eligible, only(slot));
    if (how == MR_RESTART_DAMAGED)
        partition->last_known = without(partition->last_known, only(slot));
}

static bool is_ahead(struct mr_reported_end a, struct mr_reported_end b)
{
    return a.epoch != b.epoch ? a.epoch > b.epoch : a.offset > b.offset;
}

/* Those of the set that have told of their logs, and that no other such is ahead of. */
static uint16_t furthest(const struct mr_log_ends *ends, unsigned set)
{
    uint16_t best = 0;
    for (set &= ends->known; set; set &= set - 1) {
        int slot = first_of(set);
        if (!best || is_ahead(ends->of[slot], ends->of[first_of(best)]))
            best = only(slot);
        else if (!is_ahead(ends->of[first_of(best)], ends->of[slot]))
            best |= only(slot);
    }
    return best;
}

/* A replica outside the three sets is never ranked: a higher epoch there may be an abandoned
 * branch. A synced log loses nothing in a crash, so then one of the last known is enough. */
int mr_rule_choose(const struct mr_partition_info *partition, const struct mr_standing *standing,
                   const struct mr_log_ends *ends, bool is_overdue)
{
    if (partition->in_sync)
        return first_of(partition->in_sync);
    if (partition->eligible & standing->live)
        return first_fit(standing, partition->eligible);
    uint16_t last_known = partition->last_known;
    if (is_overdue && !partition->is_rebuilt && standing->syncs &&
        last_known & standing->live & ends->known)
        return first_fit(standing, furthest(ends, last_known & standing->live));
    if (partition->eligible)
        return MR_NO_SLOT;
    if (__builtin_popcount(last_known) == 1)
        return first_fit(standing, last_known);
    if (without(last_known, ends->known))
        return MR_NO_SLOT;
    return first_fit(standing, furthest(ends, last_known));
}

/* What is left of a damaged log competes with those that are whole but behind. */
int mr_rule_choose_despite_loss(const struct mr_partition_info *partition,
                                const struct mr_standing *standing, const struct mr_log_ends *ends)
{
    uint16_t once_complete = partition->last_known & standing->live;
    uint16_t choices = once_complete ? once_complete : standing->live;
    return first_fit(standing, choices & ends->known ? furthest(ends, choices) : choices);
}

void mr_rule_lead(struct mr_partition_info *partition, int slot)
{
    mr_rule_set_in_sync(partition, partition->in_sync | only(slot));
    partition->leader = partition->replicas[slot];
    partition->is_rebuilt = false;
}

/* The new leader's log now defines what is committed, and no other is known to hold that. */
void mr_rule_lead_despite_loss(struct mr_partition_info *partition, int slot)
{
    partition->eligible = partition->last_known = 0;
    partition->forced_epoch = partition->leader_epoch + 1;
    mr_rule_lead(partition, slot);
}
