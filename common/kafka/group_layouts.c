/* The wire layouts of the requests of consumer groups. */
#define MR_KAFKA_LAYOUT_ROWS
#include "common/kafka/layout.h"

#define T Mr__CommitPartition
LAYOUT(offset_to_commit, commit_partition, INT32(index), INT64(offset),
       INT32(leader_epoch, .since = 6), RAW_STRING(metadata, NULLABLE(0)));
#undef T

#define T Mr__CommitTopic
LAYOUT(offsets_to_commit, commit_topic, STRING(name), STRUCTS(partitions, offset_to_commit));
#undef T

#define T Mr__OffsetCommitRequest
LAYOUT(offset_commit_request, offset_commit_request, STRING(group), INT32(member_epoch),
       STRING(member_id), STRING(instance_id, .since = 7, NULLABLE(0)),
       CONSTANT(INT64, retention_time_ms, -1, .before = 5), STRUCTS(topics, offsets_to_commit));
#undef T

#define T Mr__CommitPartition
LAYOUT(offset_result, commit_partition, INT32(index), INT16(error));
#undef T

#define T Mr__CommitTopic
LAYOUT(offset_results, commit_topic, STRING(name), STRUCTS(partitions, offset_result));
#undef T

#define T Mr__OffsetCommitResponse
LAYOUT(offset_commit_response, offset_commit_response, THROTTLE(3),
       STRUCTS(topics, offset_results));
#undef T

#define T Mr__OffsetFetchTopic
LAYOUT(offset_fetch_topic, offset_fetch_topic, STRING(name), INT32S(partitions));
#undef T

#define T Mr__OffsetFetchGroup
LAYOUT(offset_fetch_group, offset_fetch_group, STRING(group),
       STRING(member_id, .since = 9, NULLABLE(0)), INT32(member_epoch, .since = 9),
       STRUCTS(topics, offset_fetch_topic, .before = 2),
       STRUCTS(topics, offset_fetch_topic, .since = 2, NULLABLE(0),
               .null_flag = offsetof(T, all_topics)));
#undef T

#define T Mr__OffsetFetchRequest
LAYOUT(offset_fetch_request, offset_fetch_request,
       STRUCTS(groups, offset_fetch_group, .before = 8, .single = true, .bare = true),
       STRUCTS(groups, offset_fetch_group, .since = 8), BOOL(require_stable, .since = 7));
#undef T

#define T Mr__CommitPartition
LAYOUT(committed_offset, commit_partition, INT32(index), INT64(offset),
       INT32(leader_epoch, .since = 5), RAW_STRING(metadata, NULLABLE(0)), INT16(error));
#undef T

#define T Mr__CommitTopic
LAYOUT(committed_offsets, commit_topic, STRING(name), STRUCTS(partitions, committed_offset));
#undef T

#define T Mr__GroupOffsets
LAYOUT(group_offsets, group_offsets, STRING(group, .since = 8), STRUCTS(topics, committed_offsets),
       INT16(error, .since = 2));
#undef T

#define T Mr__OffsetFetchResponse
LAYOUT(offset_fetch_response, offset_fetch_response, THROTTLE(3),
       STRUCTS(groups, group_offsets, .before = 8, .single = true, .bare = true),
       STRUCTS(groups, group_offsets, .since = 8));
#undef T

#define T Mr__CommitPartition
LAYOUT(offset_to_delete, commit_partition, INT32(index));
#undef T

#define T Mr__CommitTopic
LAYOUT(offsets_to_delete, commit_topic, STRING(name), STRUCTS(partitions, offset_to_delete));
#undef T

#define T Mr__OffsetDeleteRequest
LAYOUT(offset_delete_request, offset_delete_request, STRING(group),
       STRUCTS(topics, offsets_to_delete));
#undef T

#define T Mr__OffsetDeleteResponse
LAYOUT(offset_delete_response, offset_delete_response, INT16(error), THROTTLE(0),
       STRUCTS(topics, offset_results));
#undef T

#define T Mr__GroupTopic
LAYOUT(group_topic, group_topic, UUID(topic_id), INT32S(partitions));
#undef T

#define T Mr__GroupAssignment
LAYOUT(group_assignment, group_assignment, STRUCTS(topics, group_topic));
#undef T

#define T Mr__ConsumerGroupHeartbeatRequest
LAYOUT(consumer_group_heartbeat_request, consumer_group_heartbeat_request, STRING(group),
       STRING(member_id), INT32(member_epoch), STRING(instance_id, NULLABLE(0)),
       STRING(rack, NULLABLE(0)), INT32(rebalance_timeout_ms),
       STRINGS(topics, NULLABLE(0), .null_flag = offsetof(T, same_topics)),
       STRING(pattern, .since = 1, NULLABLE(0)), STRING(assignor, NULLABLE(0)),
       STRUCTS(owned, group_topic, NULLABLE(0), .null_flag = offsetof(T, same_owned)));
#undef T

#define T Mr__ConsumerGroupHeartbeatResponse
LAYOUT(consumer_group_heartbeat_response, consumer_group_heartbeat_response, THROTTLE(0),
       INT16(error), STRING(error_message, NULLABLE(0)), STRING(member_id, NULLABLE(0)),
       INT32(member_epoch), INT32(heartbeat_interval_ms),
       STRUCT(assignment, group_assignment, NULLABLE(0)));
#undef T

#define T Mr__GroupTopic
LAYOUT(described_topic, group_topic, UUID(topic_id), STRING(name), INT32S(partitions));
#undef T

#define T Mr__GroupAssignment
LAYOUT(described_assignment, group_assignment, STRUCTS(topics, described_topic));
#undef T

#define T Mr__ConsumerGroupMember
LAYOUT(consumer_group_member, consumer_group_member, STRING(member_id),
       STRING(instance_id, NULLABLE(0)), STRING(rack, NULLABLE(0)), INT32(member_epoch),
       STRING(client_id), STRING(client_host), STRINGS(topics), STRING(pattern, NULLABLE(0)),
       STRUCT(assignment, described_assignment), STRUCT(target, described_assignment),
       INT8(member_type, .since = 1));
#undef T

#define T Mr__ConsumerGroup
LAYOUT(consumer_group, consumer_group, INT16(error), STRING(error_message, NULLABLE(0)),
       STRING(group), STRING(state), INT32(epoch), INT32(assignment_epoch), STRING(assignor),
       STRUCTS(members, consumer_group_member), INT32(authorized_operations));
#undef T

#define T Mr__DescribeGroupsRequest
LAYOUT(consumer_group_describe_request, describe_groups_request, STRINGS(groups),
       BOOL(include_authorized_operations));
#undef T

#define T Mr__ConsumerGroupDescribeResponse
LAYOUT(consumer_group_describe_response, consumer_group_describe_response, THROTTLE(0),
       STRUCTS(groups, consumer_group));
#undef T

#define T Mr__GroupProtocol
LAYOUT(group_protocol, group_protocol, STRING(name), BYTES(metadata));
#undef T

#define T Mr__JoinGroupRequest
LAYOUT(join_group_request, join_group_request, STRING(group), INT32(session_timeout_ms),
       INT32(rebalance_timeout_ms, .since = 1), STRING(member_id),
       STRING(instance_id, .since = 5, NULLABLE(0)), STRING(protocol_type),
       STRUCTS(protocols, group_protocol), STRING(reason, .since = 8, NULLABLE(0)));
#undef T

#define T Mr__ClassicMember
LAYOUT(joined_member, classic_member, STRING(member_id),
       STRING(instance_id, .since = 5, NULLABLE(0)), BYTES(metadata));
#undef T

#define T Mr__JoinGroupResponse
LAYOUT(join_group_response, join_group_response, THROTTLE(2), INT16(error), INT32(generation),
       STRING(protocol_type, .since = 7, NULLABLE(0)), STRING(protocol, NULLABLE(7)),
       STRING(leader), BOOL(skip_assignment, .since = 9), STRING(member_id),
       STRUCTS(members, joined_member));
#undef T

#define T Mr__ClassicMember
LAYOUT(assigned_member, classic_member, STRING(member_id), BYTES(assignment));
#undef T

#define T Mr__SyncGroupRequest
LAYOUT(sync_group_request, sync_group_request, STRING(group), INT32(generation), STRING(member_id),
       STRING(instance_id, .since = 3, NULLABLE(0)), STRING(protocol_type, .since = 5, NULLABLE(0)),
       STRING(protocol, .since = 5, NULLABLE(0)), STRUCTS(members, assigned_member));
#undef T

#define T Mr__SyncGroupResponse
LAYOUT(sync_group_response, sync_group_response, THROTTLE(1), INT16(error),
       STRING(protocol_type, .since = 5, NULLABLE(0)), STRING(protocol, .since = 5, NULLABLE(0)),
       BYTES(assignment));
#undef T

#define T Mr__HeartbeatRequest
LAYOUT(heartbeat_request, heartbeat_request, STRING(group), INT32(generation), STRING(member_id),
       STRING(instance_id, .since = 3, NULLABLE(0)));
#undef T

#define T Mr__HeartbeatResponse
LAYOUT(heartbeat_response, heartbeat_response, THROTTLE(1), INT16(error));
#undef T

#define T Mr__LeavingMember
LAYOUT(leaving_member, leaving_member, STRING(member_id),
       STRING(instance_id, .since = 3, NULLABLE(0)), STRING(reason, .since = 5, NULLABLE(0)));
#undef T

#define T Mr__LeaveGroupRequest
LAYOUT(leave_group_request, leave_group_request, STRING(group),
       STRUCTS(members, leaving_member, .before = 3, .single = true),
       STRUCTS(members, leaving_member, .since = 3));
#undef T

#define T Mr__LeavingMember
LAYOUT(left_member, leaving_member, STRING(member_id, .since = 3),
       STRING(instance_id, .since = 3, NULLABLE(0)), INT16(error));
#undef T

#define T Mr__LeaveGroupResponse
LAYOUT(leave_group_response, leave_group_response, THROTTLE(1),
       STRUCTS(members, left_member, .before = 3, .single = true), INT16(error, .since = 3),
       STRUCTS(members, left_member, .since = 3));
#undef T

#define T Mr__DescribeGroupsRequest
LAYOUT(describe_groups_request, describe_groups_request, STRINGS(groups),
       BOOL(include_authorized_operations, .since = 3));
#undef T

#define T Mr__ClassicMember
LAYOUT(classic_member, classic_member, STRING(member_id),
       STRING(instance_id, .since = 4, NULLABLE(0)), STRING(client_id), STRING(client_host),
       BYTES(metadata), BYTES(assignment));
#undef T

#define T Mr__ClassicGroup
LAYOUT(classic_group, classic_group, INT16(error), STRING(error_message, .since = 6, NULLABLE(0)),
       STRING(group), STRING(state), STRING(protocol_type), STRING(protocol),
       STRUCTS(members, classic_member), INT32(authorized_operations, .since = 3));
#undef T

#define T Mr__DescribeGroupsResponse
LAYOUT(describe_groups_response, describe_groups_response, THROTTLE(1),
       STRUCTS(groups, classic_group));
#undef T

#define T Mr__ListGroupsRequest
LAYOUT(list_groups_request, list_groups_request, STRINGS(states, .since = 4),
       STRINGS(types, .since = 5));
#undef T

#define T Mr__ListedGroup
LAYOUT(listed_group, listed_group, STRING(group), STRING(protocol_type), STRING(state, .since = 4),
       STRING(type, .since = 5));
#undef T

#define T Mr__ListGroupsResponse
LAYOUT(list_groups_response, list_groups_response, THROTTLE(1), INT16(error),
       STRUCTS(groups, listed_group));
#undef T

#define T Mr__DeleteGroupsRequest
LAYOUT(delete_groups_request, delete_groups_request, STRINGS(groups));
#undef T

#define T Mr__DeletedGroup
LAYOUT(deleted_group, deleted_group, STRING(group), INT16(error));
#undef T

#define T Mr__DeleteGroupsResponse
LAYOUT(delete_groups_response, delete_groups_response, THROTTLE(0), STRUCTS(groups, deleted_group));
#undef T

const struct mr_kafka_api mr_kafka_group_apis[] = {
    {MR_API_OF(OFFSET_COMMIT), 2, 9, 8, &offset_commit_request, &offset_commit_response},
    {MR_API_OF(OFFSET_FETCH), 1, 9, 6, &offset_fetch_request, &offset_fetch_response},
    {MR_API_OF(JOIN_GROUP), 0, 9, 6, &join_group_request, &join_group_response},
    {MR_API_OF(HEARTBEAT), 0, 4, 4, &heartbeat_request, &heartbeat_response},
    {MR_API_OF(LEAVE_GROUP), 0, 5, 4, &leave_group_request, &leave_group_response},
    {MR_API_OF(SYNC_GROUP), 0, 5, 4, &sync_group_request, &sync_group_response},
    {MR_API_OF(DESCRIBE_GROUPS), 0, 6, 5, &describe_groups_request, &describe_groups_response},
    {MR_API_OF(LIST_GROUPS), 0, 5, 3, &list_groups_request, &list_groups_response},
    {MR_API_OF(DELETE_GROUPS), 0, 2, 2, &delete_groups_request, &delete_groups_response},
    {MR_API_OF(OFFSET_DELETE), 0, 0, INT16_MAX, &offset_delete_request, &offset_delete_response},
    {MR_API_OF(CONSUMER_GROUP_HEARTBEAT), 0, 1, 0, &consumer_group_heartbeat_request,
     &consumer_group_heartbeat_response},
    {MR_API_OF(CONSUMER_GROUP_DESCRIBE), 0, 1, 0, &consumer_group_describe_request,
     &consumer_group_describe_response},
    {0},
};
