#include "broker/group/classic.h"

#include "common/base/clock.h"
#include "common/base/say.h"

const char *mr_classic_state(const struct mr_group *group)
{
    return group->stage == MR_GROUP_JOINING   ? "PreparingRebalance"
           : group->stage == MR_GROUP_SYNCING ? "CompletingRebalance"
           : group->members                   ? "Stable"
                                              : "Empty";
}

int mr_classic_rebalancing(struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_REBALANCE_IN_PROGRESS, "the group is rebalancing; join again");
}

int mr_classic_identify(const struct mr_group *group, const char *id, const char *instance_id,
                        int32_t generation, struct mr_member **member, struct mr_err *err)
{
    if (mr_member_identify(group && group->record->is_classic ? group : NULL, id, instance_id,
                           member, err) != MR_OK)
        return mr_err_failed(err);
    if (generation != (*member)->group->record->epoch)
        return mr_err_set(err, MR_ERR_ILLEGAL_GENERATION,
                          "the group's generation is %d, not %d; join again",
                          (*member)->group->record->epoch, generation);
    return MR_OK;
}

void mr_classic_keep_alive(struct mr_member *member)
{
    mr_timer_start(&member->session, member->record->session_timeout_ms);
}

const ProtobufCBinaryData *mr_classic_metadata(const Mr__MemberRecord *record, const char *protocol)
{
    for (size_t i = 0; i < record->n_protocols; i++)
        if (strcmp(record->protocols[i]->name, protocol) == 0)
            return &record->protocols[i]->metadata;
    return NULL;
}

bool mr_classic_all_speak(const struct mr_group *group, const char *protocol,
                          const struct mr_member *except)
{
    MR_EACH_MEMBER(member, group)
        if (member != except && !mr_classic_metadata(member->record, protocol))
            return false;
    return true;
}

char *mr_classic_vote(const struct mr_group *group)
{
    const Mr__MemberRecord *first = group->members->record;
    size_t *votes = mr_calloc(first->n_protocols, sizeof *votes), best = 0;
    for (size_t i = 0; i < first->n_protocols; i++) /* One to stand at all. */
        votes[i] = mr_classic_all_speak(group, first->protocols[i]->name, NULL);
    MR_EACH_MEMBER(member, group) {
        bool has_voted = false;
        for (size_t own = 0; !has_voted && own < member->record->n_protocols; own++)
            for (size_t i = 0; !has_voted && i < first->n_protocols; i++)
                if (votes[i] &&
                    !strcmp(first->protocols[i]->name, member->record->protocols[own]->name))
                    has_voted = ++votes[i];
    }
    for (size_t i = 0; i < first->n_protocols; i++)
        best = votes[i] > votes[best] ? i : best;
    free(votes);
    return first->protocols[best]->name;
}

/* A consumer's metadata starts with a version and its topics. One that does not might read any. */
bool mr_classic_subscribes(const struct mr_member *member, const char *topic)
{
    const ProtobufCBinaryData *metadata = &member->record->protocols[0]->metadata;
    struct mr_reader r = mr_reader(metadata->data, metadata->len);
    mr_read16(&r);
    for (int32_t left = mr_read32(&r); left > 0 && !r.failed; left--) {
        size_t len = (size_t)mr_read16(&r);
        const uint8_t *name = mr_read_bytes(&r, len);
        if (name && len == strlen(topic) && memcmp(name, topic, len) == 0)
            return true;
    }
    return r.failed;
}

void mr_classic_welcome(const struct mr_member *member, struct mr_job *job)
{
    const struct mr_group *group = member->group;
    Mr__JoinGroupResponse *out = job->out;
    out->generation = group->record->epoch;
    out->protocol_type = mr_arena_strdup(job->arena, group->record->protocol_type);
    out->protocol = mr_arena_strdup(job->arena, group->record->protocol);
    out->leader = mr_arena_strdup(job->arena, group->record->leader);
    out->member_id = mr_arena_strdup(job->arena, member->id);
    if (strcmp(member->id, out->leader) != 0)
        return;
    MR_REPEAT(job->arena, out, members, classic_member, HASH_COUNT(group->members));
    Mr__ClassicMember **listed = out->members;
    MR_EACH_MEMBER(other, group) {
        (*listed)->member_id = mr_arena_strdup(job->arena, other->id);
        (*listed)->instance_id = mr_arena_strdup(job->arena, other->record->instance_id);
        (*listed++)->metadata =
            mr_binary_copy(job->arena, mr_classic_metadata(other->record, out->protocol));
    }
}

void mr_classic_hand_out(const struct mr_member *member, struct mr_job *job)
{
    Mr__SyncGroupResponse *out = job->out;
    out->protocol_type = mr_arena_strdup(job->arena, member->group->record->protocol_type);
    out->protocol = mr_arena_strdup(job->arena, member->group->record->protocol);
    out->assignment = mr_binary_copy(job->arena, &member->record->assignment);
}

void mr_classic_answer(struct mr_member *member, const struct mr_err *err)
{
    if (!member->parked)
        return;
    member->group->joined_count -= member->group->stage == MR_GROUP_JOINING;
    mr_member_answer(member, err);
    mr_classic_keep_alive(member);
}

void mr_classic_remove(struct mr_member *member)
{
    struct mr_err err;
    mr_member_unknown(member->id, &err);
    mr_classic_answer(member, &err);
    mr_member_erase(member);
}

static void enter(struct mr_group *group, enum mr_classic_stage stage, Mr__GroupRecord *draft)
{
    int32_t timeout_ms = 0;
    MR_EACH_MEMBER(member, group)
        timeout_ms = MR_MAX(timeout_ms, member->record->rebalance_timeout_ms);
    if (group->members)
        mr_timer_start(&group->deadline, timeout_ms);
    else
        mr_timer_stop(&group->deadline);
    group->stage = stage;
    group->joined_count = 0;
    draft->is_rebalancing = stage != MR_GROUP_SETTLED;
    mr_group_store(group, draft);
}

/* Static members that have not joined stay in, until their sessions end. */
static void end_joining(struct mr_group *group)
{
    Mr__GroupRecord draft = *group->record;
    draft.epoch++;
    group->is_gathering = false;
    if (!group->members) {
        draft.protocol = draft.leader = "";
        draft.empty_since_ms = mr_wall_ms();
        enter(group, MR_GROUP_SETTLED, &draft);
        return;
    }
    struct mr_member *leader = mr_member_find(group->members, draft.leader);
    for (struct mr_member *next = group->members; !leader || !leader->parked; next = next->hh.next)
        leader = next;
    draft.leader = leader->id;
    draft.protocol = mr_classic_vote(group);
    enter(group, MR_GROUP_SYNCING, &draft);
    MR_EACH_MEMBER(member, group) {
        member->has_synced = false;
        if (member->parked)
            mr_classic_welcome(member, member->parked);
        mr_classic_answer(member, NULL);
    }
}

void mr_classic_end_joining_if_done(struct mr_group *group)
{
    if (group->stage == MR_GROUP_JOINING && group->joined_count == HASH_COUNT(group->members) &&
        ((!group->newcomers && !group->is_gathering) || !group->members))
        end_joining(group);
}

static void start_joining(struct mr_group *group)
{
    if (group->stage == MR_GROUP_JOINING)
        return;
    struct mr_err err;
    mr_classic_rebalancing(&err);
    MR_EACH_MEMBER(member, group)
        mr_classic_answer(member, &err);
    Mr__GroupRecord draft = *group->record;
    enter(group, MR_GROUP_JOINING, &draft);
}

void mr_classic_rebalance(struct mr_group *group)
{
    start_joining(group);
    mr_classic_end_joining_if_done(group);
}

void mr_classic_park_join(struct mr_member *member, struct mr_job *job)
{
    struct mr_err err;
    mr_classic_rebalancing(&err);
    start_joining(member->group);
    mr_classic_answer(member, &err);
    member->parked = job;
    member->group->joined_count++;
    mr_classic_end_joining_if_done(member->group);
}

/* The deadline runs on, for members that have yet to fetch their assignments. */
void mr_classic_settle(struct mr_group *group)
{
    Mr__GroupRecord draft = *group->record;
    enter(group, MR_GROUP_SETTLED, &draft);
    MR_EACH_MEMBER(member, group) {
        if (member->parked)
            mr_classic_hand_out(member, member->parked);
        mr_classic_answer(member, NULL);
    }
}

void mr_classic_on_deadline(struct mr_timer *timer)
{
    struct mr_group *group = MR_CONTAINER(timer, struct mr_group, deadline);
    bool is_joining = group->stage == MR_GROUP_JOINING, any_removed = false;
    group->is_gathering = false;
    for (struct mr_member *member = group->members, *next; member; member = next) {
        next = member->hh.next;
        if (is_joining ? member->parked || member->record->instance_id : member->has_synced)
            continue;
        mr_info("%s leaves the group %s: it held up a rebalance for too long", member->id,
                group->id);
        mr_classic_remove(member);
        any_removed = true;
    }
    if (is_joining && (group->joined_count || !group->members))
        end_joining(group);
    else if (!is_joining && any_removed)
        mr_classic_rebalance(group);
    else if (is_joining) /* Only absent static members are left. Their sessions end the wait. */
        mr_timer_start(timer, group->members->record->session_timeout_ms);
}

void mr_classic_on_silence(struct mr_member *member)
{
    struct mr_group *group = member->group;
    if (!member->record) {
        mr_member_free(&group->newcomers, member);
        mr_classic_end_joining_if_done(group);
    } else if (!member->parked) {
        mr_info("%s leaves the group %s: no heartbeat for %d ms", member->id, group->id,
                member->record->session_timeout_ms);
        mr_classic_remove(member);
        mr_classic_rebalance(group);
    }
}

void mr_classic_resume(struct mr_group *group)
{
    MR_EACH_MEMBER(member, group) {
        member->has_synced = true;
        mr_classic_keep_alive(member);
    }
    if (group->record->is_rebalancing)
        start_joining(group);
}
