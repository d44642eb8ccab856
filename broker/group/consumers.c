#include "broker/group/consumers.h"

#include "broker/group/subscription.h"
#include "common/base/clock.h"
#include "common/base/say.h"

static const char *const assignor_names[] = {
    [MR_ASSIGN_UNIFORM] = "uniform", [MR_ASSIGN_RANGE] = "range"};

bool mr_assignor_parse(const char *name, enum mr_assignor *assignor)
{
    *assignor =
        strcmp(name, assignor_names[MR_ASSIGN_RANGE]) == 0 ? MR_ASSIGN_RANGE : MR_ASSIGN_UNIFORM;
    return strcmp(name, assignor_names[*assignor]) == 0;
}

static enum mr_assignor vote(const struct mr_group *group)
{
    size_t votes[MR_COUNT(assignor_names)] = {0};
    enum mr_assignor choice;
    MR_EACH_MEMBER(member, group)
        if (member->record->assignor && mr_assignor_parse(member->record->assignor, &choice))
            votes[choice]++;
    return votes[MR_ASSIGN_RANGE] > votes[MR_ASSIGN_UNIFORM] ? MR_ASSIGN_RANGE : MR_ASSIGN_UNIFORM;
}

const char *mr_consumers_assignor(const struct mr_group *group)
{
    return assignor_names[vote(group)];
}

/* A static member keeps its place in the order when it restarts. */
static const char *lasting_name(const void *bid)
{
    const struct mr_member *member =
        MR_CONTAINER(*(struct mr_bid *const *)bid, struct mr_member, bid);
    return member->record->instance_id ? member->record->instance_id : member->id;
}

static int compare_bids(const void *a, const void *b)
{
    return strcmp(lasting_name(a), lasting_name(b));
}

static bool assign(struct mr_group *group)
{
    struct mr_bid **bids = NULL;
    size_t count = 0;
    MR_EACH_MEMBER(member, group)
        MR_PUSH(bids, count, &member->bid);
    if (count)
        qsort(bids, count, sizeof(struct mr_bid *), compare_bids);
    bool has_changed = mr_assign(vote(group), mr_catalog_image(group->catalog), bids, count);
    free(bids);
    return has_changed;
}

static void raise_epoch(struct mr_group *group)
{
    Mr__GroupRecord draft = MR__GROUP_RECORD__INIT;
    draft.is_classic = false;
    draft.epoch = group->record->epoch + 1;
    draft.empty_since_ms = group->members ? 0 : mr_wall_ms();
    mr_group_store(group, &draft);
}

void mr_consumers_reassign(struct mr_group *group)
{
    assign(group);
    raise_epoch(group);
}

static void set_timer(struct mr_member *member)
{
    int64_t due_ms = member->session_end_ms;
    if (member->revoke_by_ms)
        due_ms = MR_MIN(due_ms, member->revoke_by_ms);
    if (member->parked)
        due_ms = MR_MIN(due_ms, member->hold_until_ms);
    mr_timer_start(&member->session, MR_MAX(due_ms - mr_now_ms(), 0));
}

static void time_revocation(struct mr_member *member)
{
    if (!mr_member_is_revoking(member))
        member->revoke_by_ms = 0;
    else if (!member->revoke_by_ms)
        member->revoke_by_ms = mr_now_ms() + member->record->rebalance_timeout_ms;
}

static struct mr_group_config config_of(const struct mr_group *group)
{
    return mr_group_config_resolve(mr_catalog_image(group->catalog), group->id,
                                   group->catalog->config->each);
}

void mr_consumer_keep_alive(struct mr_member *member)
{
    int32_t own_ms = member->record->session_timeout_ms;
    member->session_end_ms =
        mr_now_ms() + (own_ms ? own_ms : config_of(member->group).session_timeout_ms);
    set_timer(member);
}

struct mr_progress mr_consumer_advance(struct mr_member *member, struct mr_owned owned)
{
    struct mr_progress progress = mr_member_reconcile(member, owned);
    if (progress.has_freed)
        member->revoke_by_ms = 0;
    time_revocation(member);
    return progress;
}

void mr_consumer_respond(const struct mr_member *member, struct mr_job *job, bool with_assignment)
{
    Mr__ConsumerGroupHeartbeatResponse *out = job->out;
    out->member_id = mr_arena_strdup(job->arena, member->id);
    out->member_epoch = member->record->epoch;
    out->heartbeat_interval_ms = (int32_t)config_of(member->group).heartbeat_interval_ms;
    if (with_assignment)
        out->assignment = mr_member_assignment(member, NULL, job->arena);
}

/* A held heartbeat tells nothing new of what its member owns, so none frees anything here. */
void mr_consumers_wake(struct mr_group *group)
{
    MR_EACH_MEMBER(member, group) {
        if (member->parked && mr_consumer_advance(member, (struct mr_owned){0}).has_news) {
            mr_consumer_respond(member, member->parked, true);
            mr_member_answer(member, NULL);
            set_timer(member);
        }
    }
}

void mr_consumer_remove(struct mr_member *member)
{
    struct mr_group *group = member->group;
    struct mr_err err;
    mr_member_unknown(member->id, &err);
    mr_member_answer(member, &err);
    mr_member_release_holdings(member);
    mr_member_erase(member);
    mr_consumers_reassign(group);
    mr_consumers_wake(group);
}

void mr_consumer_on_timer(struct mr_member *member)
{
    int64_t now_ms = mr_now_ms();
    bool is_silent = now_ms >= member->session_end_ms;
    if (is_silent || (member->revoke_by_ms && now_ms >= member->revoke_by_ms)) {
        mr_info("%s leaves the group %s: %s", member->id, member->group->id,
                is_silent ? "its heartbeats have stopped"
                          : "it did not give up partitions in time");
        mr_consumer_remove(member);
        return;
    }
    if (member->parked && now_ms >= member->hold_until_ms)
        mr_member_answer(member, NULL);
    set_timer(member);
}

/* Members mostly ask for the same, which need then be looked up only once. */
void mr_consumers_on_topics(struct mr_group *group)
{
    const struct mr_member *previous = NULL;
    MR_EACH_MEMBER(member, group) {
        struct mr_bid *bid = &member->bid;
        bid->topic_count = 0;
        if (!previous || !mr_subscription_equal(previous->record, member->record))
            mr_subscription_resolve(member->record, mr_catalog_image(group->catalog), bid);
        else
            for (size_t i = 0; i < previous->bid.topic_count; i++)
                MR_PUSH(bid->topics, bid->topic_count, previous->bid.topics[i]);
        previous = member;
    }
    if (assign(group)) {
        raise_epoch(group);
        mr_consumers_wake(group);
    }
}

void mr_consumers_resume(struct mr_group *group)
{
    MR_EACH_MEMBER(member, group) {
        mr_member_resume_holdings(member);
        time_revocation(member);
        mr_consumer_keep_alive(member);
    }
    mr_consumers_on_topics(group);
}
