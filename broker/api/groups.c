/* The requests about a group's members, on their way to its coordinator. */
#include "broker/api/coordinators.h"
#include "broker/api/visit.h"
#include "common/metadata/internal.h"

static struct mr_state *state_of(const struct mr_request *req)
{
    return mr_coordinators_of(req)->groups->state;
}

static void after_join(struct mr_request *req)
{
    enum { FIRST_VERSION_WITH_NULL_PROTOCOL = 7 };
    Mr__JoinGroupResponse *out = req->out;
    if (out->error) /* It may have been filled in before the write failed. */
        out->n_members = 0;
    if (!out->protocol && req->is_kafka &&
        req->head.kafka_version < FIRST_VERSION_WITH_NULL_PROTOCOL)
        out->protocol = "";
    mr_request_reply(req);
}

void mr_api_join_group(struct mr_request *req, Mr__JoinGroupRequest *in, Mr__JoinGroupResponse *out)
{
    out->member_id = in->member_id;
    mr_visit(req, state_of(req), MR_VISIT_JOB(in->group, mr_group_join, in, out), after_join);
}

void mr_api_sync_group(struct mr_request *req, Mr__SyncGroupRequest *in, Mr__SyncGroupResponse *out)
{
    mr_visit(req, state_of(req), MR_VISIT_JOB(in->group, mr_group_sync, in, out), NULL);
}

void mr_api_heartbeat(struct mr_request *req, Mr__HeartbeatRequest *in, Mr__HeartbeatResponse *out)
{
    mr_visit(req, state_of(req), MR_VISIT_JOB(in->group, mr_group_classic_heartbeat, in, out),
             NULL);
}

static void after_leave(struct mr_request *req)
{
    Mr__LeaveGroupResponse *out = req->out;
    for (size_t i = 0; out->error && i < out->n_members; i++)
        out->members[i]->error = out->error;
    mr_request_reply(req);
}

void mr_api_leave_group(struct mr_request *req, Mr__LeaveGroupRequest *in,
                        Mr__LeaveGroupResponse *out)
{
    MR_REPEAT(&req->arena, out, members, leaving_member, in->n_members);
    for (size_t i = 0; i < in->n_members; i++) {
        out->members[i]->member_id = in->members[i]->member_id;
        out->members[i]->instance_id = in->members[i]->instance_id;
    }
    mr_visit(req, state_of(req), MR_VISIT_JOB(in->group, mr_group_leave, in, out), after_leave);
}

static void after_consumer_heartbeat(struct mr_request *req)
{
    Mr__ConsumerGroupHeartbeatResponse *out = req->out;
    if (out->error)
        out->assignment = NULL;
    mr_request_reply(req);
}

void mr_api_consumer_heartbeat(struct mr_request *req, Mr__ConsumerGroupHeartbeatRequest *in,
                               Mr__ConsumerGroupHeartbeatResponse *out)
{
    mr_visit(req, state_of(req), MR_VISIT_JOB(in->group, mr_group_heartbeat, in, out),
             after_consumer_heartbeat);
}

static int32_t operations_for(const Mr__DescribeGroupsRequest *in)
{
    return in->include_authorized_operations ? MR_ALL_GROUP_OPERATIONS : INT32_MIN;
}

void mr_api_describe_groups(struct mr_request *req, Mr__DescribeGroupsRequest *in,
                            Mr__DescribeGroupsResponse *out)
{
    struct mr_visit *visit = mr_visit_new(req, state_of(req), NULL);
    MR_REPEAT(&req->arena, out, groups, classic_group, in->n_groups);
    for (size_t i = 0; i < in->n_groups; i++) {
        out->groups[i]->group = in->groups[i];
        out->groups[i]->authorized_operations = operations_for(in);
        mr_visit_add(visit,
                     MR_VISIT_JOB(in->groups[i], mr_group_describe_classic, in, out->groups[i]));
    }
    mr_visit_start(visit);
}

void mr_api_describe_consumer_groups(struct mr_request *req, Mr__DescribeGroupsRequest *in,
                                     Mr__ConsumerGroupDescribeResponse *out)
{
    struct mr_visit *visit = mr_visit_new(req, state_of(req), NULL);
    MR_REPEAT(&req->arena, out, groups, consumer_group, in->n_groups);
    for (size_t i = 0; i < in->n_groups; i++) {
        out->groups[i]->group = in->groups[i];
        out->groups[i]->authorized_operations = operations_for(in);
        mr_visit_add(visit, MR_VISIT_JOB(in->groups[i], mr_group_describe, in, out->groups[i]));
    }
    mr_visit_start(visit);
}

void mr_api_delete_groups(struct mr_request *req, Mr__DeleteGroupsRequest *in,
                          Mr__DeleteGroupsResponse *out)
{
    struct mr_visit *visit = mr_visit_new(req, state_of(req), NULL);
    MR_REPEAT(&req->arena, out, groups, deleted_group, in->n_groups);
    for (size_t i = 0; i < in->n_groups; i++) {
        out->groups[i]->group = in->groups[i];
        mr_visit_add(visit, MR_VISIT_JOB(in->groups[i], mr_group_delete, in, out->groups[i]));
    }
    mr_visit_start(visit);
}

/* The jobs have gathered the list on the heap. */
static void after_list(struct mr_request *req)
{
    Mr__ListGroupsResponse *out = req->out;
    Mr__ListedGroup **groups = out->groups;
    if (out->error == MR_ERR_NOT_COORDINATOR) /* That would not make a client ask again. */
        out->error = MR_ERR_COORDINATOR_LOAD_IN_PROGRESS;
    mr_request_reply(req);
    free(groups);
}

void mr_api_list_groups(struct mr_request *req, Mr__ListGroupsRequest *in,
                        Mr__ListGroupsResponse *out)
{
    struct mr_visit *visit = mr_visit_new(req, state_of(req), after_list);
    mr_visit_add_led(visit, MR_OFFSETS_TOPIC, MR_VISIT_JOB(NULL, mr_group_list, in, out));
    mr_visit_start(visit);
}
