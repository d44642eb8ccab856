#include "controller/draft.h"

#include "common/metadata/topic_config.h"

struct mr_topic_draft {
    struct mr_policy policy;
    Mr__TopicRecord *record; /* This and the next are NULL until a partition changes. */
    bool *is_changed;
};

struct mr_policy mr_policy_of(const struct mr_settings *cluster, const struct mr_settings *topic)
{
    struct mr_topic_config on = {.sync_before_ack = true, .unclean_election = true};
    struct mr_topic_config off = {0};
    on = mr_topic_config_resolve(&on, cluster, topic);
    off = mr_topic_config_resolve(&off, cluster, topic);
    return (struct mr_policy){
        .min_in_sync = off.min_in_sync_replicas,
        .syncs = {.if_brokers_do = on.sync_before_ack, .otherwise = off.sync_before_ack},
        .accepts_loss = {.if_brokers_do = on.unclean_election, .otherwise = off.unclean_election}};
}

/* Where the brokers that hold a partition started with different defaults, the safest counts. */
struct mr_standing mr_plan_standing(const struct mr_plan *plan, const struct mr_policy *policy,
                                    const struct mr_partition_info *partition)
{
    struct mr_standing standing = {0};
    int count = partition->replica_count;
    int64_t brokers_minimum = 0;
    bool all_sync = true, all_accept_loss = true;
    for (int i = 0; i < count; i++) {
        static const struct mr_broker_info unknown;
        int32_t id = partition->replicas[i];
        const struct mr_broker_info *broker = plan->broker && plan->broker->id == id
                                                  ? plan->broker
                                                  : mr_image_broker(plan->image, id);
        broker = broker ? broker : &unknown;
        standing.live |= (uint16_t)(broker->is_live << i);
        standing.willing |= (uint16_t)((broker->is_live && !broker->is_leaving) << i);
        standing.broker_epochs[i] = broker->epoch;
        brokers_minimum =
            MR_MAX(brokers_minimum, broker->min_in_sync > 0 ? broker->min_in_sync : count / 2 + 1);
        all_sync &= !broker->skips_sync;
        all_accept_loss &= broker->unclean_election;
    }
    standing.min_in_sync =
        (uint16_t)MR_MIN(policy->min_in_sync ? policy->min_in_sync : brokers_minimum, count);
    standing.syncs = all_sync ? policy->syncs.if_brokers_do : policy->syncs.otherwise;
    standing.accepts_loss =
        all_accept_loss ? policy->accepts_loss.if_brokers_do : policy->accepts_loss.otherwise;
    return standing;
}

static struct mr_topic_draft *topic_draft(struct mr_plan *plan, size_t at)
{
    const struct mr_image *image = plan->image;
    if (!plan->topic_drafts) {
        plan->topic_drafts = MR_ARENA_NEW(plan->arena, struct mr_topic_draft *, image->topic_count);
        plan->change.topics = MR_ARENA_NEW(plan->arena, Mr__TopicRecord *, image->topic_count);
    }
    if (!plan->topic_drafts[at]) {
        plan->topic_drafts[at] = MR_ARENA_NEW(plan->arena, struct mr_topic_draft, 1);
        plan->topic_drafts[at]->policy =
            mr_policy_of(&image->topic_defaults, &image->topics[at]->settings);
    }
    return plan->topic_drafts[at];
}

static const struct mr_topic_info *topic_of(const struct mr_draft *draft)
{
    return draft->plan->image->topics[draft->topic_at];
}

bool mr_draft_open(struct mr_draft *draft, struct mr_plan *plan, ptrdiff_t topic_at, int32_t index)
{
    if (topic_at < 0 || index < 0 || index >= plan->image->topics[topic_at]->partition_count)
        return false;
    const struct mr_topic_draft *topic = topic_draft(plan, (size_t)topic_at);
    if (topic->is_changed && topic->is_changed[index])
        return false;
    const struct mr_partition_info *old = &plan->image->topics[topic_at]->partitions[index];
    *draft = (struct mr_draft){plan, (size_t)topic_at, index,
                               mr_plan_standing(plan, &topic->policy, old), .record = *old};
    return true;
}

struct mr_ballot *mr_draft_ballot(const struct mr_draft *draft)
{
    return mr_ballots_get(draft->plan->ballots, topic_of(draft), draft->index, draft->plan->now_ms);
}

bool mr_draft_accept_loss(struct mr_draft *draft)
{
    struct mr_log_ends ends = mr_ballot_count(mr_draft_ballot(draft), &draft->standing);
    int slot = mr_rule_choose_despite_loss(&draft->record, &draft->standing, &ends);
    if (slot == MR_NO_SLOT)
        return false;
    mr_rule_lead_despite_loss(&draft->record, slot);
    draft->plan->forced_count++;
    return true;
}

static bool elect(struct mr_draft *draft, const struct mr_log_ends *ends, bool is_overdue)
{
    int slot = mr_rule_choose(&draft->record, &draft->standing, ends, is_overdue);
    if (slot != MR_NO_SLOT)
        mr_rule_lead(&draft->record, slot);
    return slot != MR_NO_SLOT;
}

static void elect_by_ballot(struct mr_draft *draft)
{
    struct mr_plan *plan = draft->plan;
    const struct mr_ballot *ballot = mr_draft_ballot(draft);
    struct mr_log_ends ends = mr_ballot_count(ballot, &draft->standing);
    bool is_overdue = plan->now_ms - ballot->opened_ms >= plan->patience_ms;
    if (elect(draft, &ends, is_overdue))
        return;
    if (!is_overdue)
        plan->is_waiting = true;
    else if (draft->standing.accepts_loss)
        mr_draft_accept_loss(draft);
}

void mr_draft_settle(struct mr_draft *draft)
{
    struct mr_partition_info *record = &draft->record;
    mr_rule_drop_absent(record, &draft->standing);
    record->min_in_sync = draft->standing.min_in_sync;
    mr_rule_set_in_sync(record, record->in_sync);
    if (record->leader != MR_NO_BROKER || elect(draft, &(struct mr_log_ends){0}, false))
        return;
    /* Logs can be compared only once their brokers have heard that there is no leader. */
    if (draft->standing.live && topic_of(draft)->partitions[draft->index].leader == MR_NO_BROKER)
        elect_by_ballot(draft);
}

void mr_draft_close(struct mr_draft *draft)
{
    struct mr_plan *plan = draft->plan;
    const struct mr_topic_info *info = topic_of(draft);
    const struct mr_partition_info *old = &info->partitions[draft->index];
    struct mr_partition_info *record = &draft->record;
    bool is_new_term = draft->raises_leader_epoch || record->leader != old->leader;
    if (!is_new_term && !draft->raises_partition_epoch && record->in_sync == old->in_sync &&
        record->eligible == old->eligible && record->last_known == old->last_known &&
        record->min_in_sync == old->min_in_sync)
        return;
    record->leader_epoch += is_new_term;
    record->partition_epoch++;

    struct mr_topic_draft *topic = topic_draft(plan, draft->topic_at);
    if (!topic->record) {
        topic->record = mr_topic_record(plan->arena, &info->id, (size_t)info->partition_count);
        topic->is_changed = MR_ARENA_NEW(plan->arena, bool, (size_t)info->partition_count);
        plan->change.topics[plan->change.n_topics++] = topic->record;
    }
    topic->is_changed[draft->index] = true;
    mr_topic_record_add(plan->arena, topic->record, draft->index, record);
}
