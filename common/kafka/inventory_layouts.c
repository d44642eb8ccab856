/* The wire layouts of the requests that list partitions, their files, and what has settings. */
#define MR_KAFKA_LAYOUT_ROWS
#include "common/kafka/layout.h"

#define T Mr__NamedPartitions
LAYOUT(named_partitions, named_partitions, STRING(name), INT32S(partitions));
#undef T

#define T Mr__PartitionCursor
LAYOUT(cursor, partition_cursor, STRING(topic), INT32(index));
#undef T

#define T Mr__TopicName
LAYOUT(asked_topic, topic_name, STRING(name));
#undef T

#define T Mr__DescribeTopicPartitionsRequest
LAYOUT(page_request, describe_topic_partitions_request, STRUCTS(topics, asked_topic),
       INT32(max_partitions), STRUCT(cursor, cursor, NULLABLE(0)));
#undef T

#define T Mr__MetadataPartition
LAYOUT(paged_partition, metadata_partition, INT16(error), INT32(index), INT32(leader),
       INT32(leader_epoch), INT32S(replicas), INT32S(in_sync_replicas),
       INT32S(eligible_replicas, NULLABLE(0), .writes_empty = true),
       INT32S(last_known_replicas, NULLABLE(0), .writes_empty = true), INT32S(offline_replicas));
#undef T

#define T Mr__MetadataTopic
LAYOUT(paged_topic, metadata_topic, INT16(error), STRING(name, NULLABLE(0)), UUID(topic_id),
       BOOL(is_internal), STRUCTS(partitions, paged_partition), INT32(authorized_operations));
#undef T

#define T Mr__DescribeTopicPartitionsResponse
LAYOUT(page_response, describe_topic_partitions_response, THROTTLE(0), STRUCTS(topics, paged_topic),
       STRUCT(next_cursor, cursor, NULLABLE(0)));
#undef T

#define T Mr__DescribeLogDirsRequest
LAYOUT(log_dirs_request, describe_log_dirs_request,
       STRUCTS(topics, named_partitions, NULLABLE(0), .null_flag = offsetof(T, all_topics)));
#undef T

#define T Mr__StoredPartition
LAYOUT(stored_partition, stored_partition, INT32(index), INT64(size_bytes),
       CONSTANT(INT64, offset_lag, 0), CONSTANT(BOOL, is_future, false));
#undef T

#define T Mr__StoredTopic
LAYOUT(stored_topic, stored_topic, STRING(name), STRUCTS(partitions, stored_partition));
#undef T

#define T Mr__LogDir
LAYOUT(log_dir, log_dir, INT16(error), STRING(path), STRUCTS(topics, stored_topic),
       INT64(total_bytes, .since = 4), INT64(usable_bytes, .since = 4));
#undef T

#define T Mr__DescribeLogDirsResponse
LAYOUT(log_dirs_response, describe_log_dirs_response, THROTTLE(0), INT16(error, .since = 3),
       STRUCTS(dirs, log_dir));
#undef T

#define T Mr__LogDirMove
LAYOUT(move, log_dir_move, STRING(path), STRUCTS(topics, named_partitions));
#undef T

#define T Mr__AlterReplicaLogDirsRequest
LAYOUT(move_request, alter_replica_log_dirs_request, STRUCTS(moves, move));
#undef T

#define T Mr__StoredPartition
LAYOUT(moved_partition, stored_partition, INT32(index), INT16(error));
#undef T

#define T Mr__StoredTopic
LAYOUT(moved_topic, stored_topic, STRING(name), STRUCTS(partitions, moved_partition));
#undef T

#define T Mr__AlterReplicaLogDirsResponse
LAYOUT(move_response, alter_replica_log_dirs_response, THROTTLE(0), STRUCTS(topics, moved_topic));
#undef T

#define T Mr__ListPartitionReassignmentsRequest
LAYOUT(reassignments_request, list_partition_reassignments_request, INT32(timeout_ms),
       STRUCTS(topics, named_partitions, NULLABLE(0), .null_flag = offsetof(T, all_topics)));
#undef T

#define T Mr__MovingPartition
LAYOUT(moving_partition, moving_partition, INT32(index), INT32S(replicas), INT32S(adding_replicas),
       INT32S(removing_replicas));
#undef T

#define T Mr__MovingTopic
LAYOUT(moving_topic, moving_topic, STRING(name), STRUCTS(partitions, moving_partition));
#undef T

#define T Mr__ListPartitionReassignmentsResponse
LAYOUT(reassignments_response, list_partition_reassignments_response, THROTTLE(0), INT16(error),
       STRING(error_message, NULLABLE(0)), STRUCTS(topics, moving_topic));
#undef T

#define T Mr__ListConfigResourcesRequest
LAYOUT(resources_request, list_config_resources_request, INT8S(types, .since = 1));
#undef T

#define T Mr__ConfigResource
LAYOUT(listed_resource, config_resource, STRING(name), INT8(type, .since = 1));
#undef T

#define T Mr__ListConfigResourcesResponse
LAYOUT(resources_response, list_config_resources_response, THROTTLE(0), INT16(error),
       STRUCTS(resources, listed_resource));
#undef T

const struct mr_kafka_api mr_kafka_inventory_apis[] = {
    {MR_API_OF(ALTER_REPLICA_LOG_DIRS), 1, 2, 2, &move_request, &move_response},
    {MR_API_OF(DESCRIBE_LOG_DIRS), 1, 4, 2, &log_dirs_request, &log_dirs_response},
    {MR_API_OF(LIST_PARTITION_REASSIGNMENTS), 0, 0, 0, &reassignments_request,
     &reassignments_response},
    {MR_API_OF(LIST_CONFIG_RESOURCES), 0, 1, 0, &resources_request, &resources_response},
    {MR_API_OF(DESCRIBE_TOPIC_PARTITIONS), 0, 0, 0, &page_request, &page_response},
    {0},
};
