/* What a classic member does once it has joined: sync, send heartbeats, and leave. */
#include "broker/group/classic.h"

enum { FIRST_VERSION_WITH_PROTOCOL = 5 };

static void take_assignments(struct mr_group *group, const Mr__SyncGroupRequest *in)
{
    MR_EACH_MEMBER(member, group)
        member->is_assigned = false;
    for (size_t i = 0; i < in->n_members; i++) {
        struct mr_member *member = mr_member_find(group->members, in->members[i]->member_id);
        if (!member)
            continue;
        Mr__MemberRecord draft = *member->record;
        draft.assignment = in->members[i]->assignment;
        mr_member_store(member, &draft);
        member->is_assigned = true;
    }
    MR_EACH_MEMBER(member, group) {
        Mr__MemberRecord draft = *member->record;
        draft.assignment = (ProtobufCBinaryData){0};
        if (!member->is_assigned)
            mr_member_store(member, &draft);
    }
}

int mr_group_sync(struct mr_job *job, void *data)
{
    const Mr__SyncGroupRequest *in = job->in;
    struct mr_member *member;
    struct mr_err err;
    if (job->version >= FIRST_VERSION_WITH_PROTOCOL && !(in->protocol_type && in->protocol))
        return mr_err_set(&job->err, MR_ERR_INCONSISTENT_GROUP_PROTOCOL,
                          "name the protocol and its type");
    if (mr_group_check_id(in->group, &job->err) != MR_OK ||
        mr_classic_identify(mr_group_find(data, in->group), in->member_id, in->instance_id,
                            in->generation, &member, &job->err) != MR_OK)
        return job->err.code;
    struct mr_group *group = member->group;
    if ((in->protocol_type && strcmp(in->protocol_type, group->record->protocol_type) != 0) ||
        (in->protocol && strcmp(in->protocol, group->record->protocol) != 0))
        return mr_err_set(&job->err, MR_ERR_INCONSISTENT_GROUP_PROTOCOL,
                          "that is not the protocol that the group chose");
    if (group->stage == MR_GROUP_JOINING)
        return mr_classic_rebalancing(&job->err);
    member->has_synced = true;
    mr_classic_keep_alive(member);
    if (group->stage == MR_GROUP_SETTLED) {
        mr_classic_hand_out(member, job);
        return MR_OK;
    }
    mr_classic_rebalancing(&err);
    mr_classic_answer(member, &err);
    member->parked = job;
    if (strcmp(member->id, group->record->leader) == 0) {
        take_assignments(group, in);
        mr_classic_settle(group);
    }
    return MR_JOB_PARKED;
}

int mr_group_classic_heartbeat(struct mr_job *job, void *data)
{
    const Mr__HeartbeatRequest *in = job->in;
    struct mr_member *member;
    if (mr_group_check_id(in->group, &job->err) != MR_OK ||
        mr_classic_identify(mr_group_find(data, in->group), in->member_id, in->instance_id,
                            in->generation, &member, &job->err) != MR_OK)
        return job->err.code;
    mr_classic_keep_alive(member);
    return member->group->stage == MR_GROUP_JOINING ? mr_classic_rebalancing(&job->err) : MR_OK;
}

/* An operator removes a static member by its instance id alone. */
static int remove_member(struct mr_group *group, const Mr__LeavingMember *leaving,
                         struct mr_err *err)
{
    struct mr_member *member = mr_member_find_instance(group, leaving->instance_id);
    if ((!member || *leaving->member_id) &&
        mr_member_identify(group, leaving->member_id, leaving->instance_id, &member, err) != MR_OK)
        return err->code;
    if (group->record->is_classic)
        mr_classic_remove(member);
    else
        mr_consumer_remove(member);
    return MR_OK;
}

int mr_group_leave(struct mr_job *job, void *data)
{
    const Mr__LeaveGroupResponse *out = job->out;
    struct mr_group *group = mr_group_find(data, job->key);
    if (mr_group_check_id(job->key, &job->err) != MR_OK)
        return job->err.code;
    if (!group)
        return mr_err_set(&job->err, MR_ERR_UNKNOWN_MEMBER_ID, "the group does not exist");
    bool any_left = false;
    for (size_t i = 0; i < out->n_members; i++) {
        Mr__LeavingMember *leaving = out->members[i];
        struct mr_member *newcomer = mr_member_find(group->newcomers, leaving->member_id);
        struct mr_err err;
        if (newcomer) {
            mr_member_free(&group->newcomers, newcomer);
        } else if (remove_member(group, leaving, &err) == MR_OK) {
            any_left = true;
        } else {
            leaving->error = err.code;
            leaving->error_message = mr_arena_strdup(job->arena, err.message);
        }
    }
    if (any_left && group->record->is_classic)
        mr_classic_rebalance(group);
    else
        mr_classic_end_joining_if_done(group);
    return MR_OK;
}
