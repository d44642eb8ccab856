/* The wire layouts of the requests that find brokers, and manage topics and settings. */
#define MR_KAFKA_LAYOUT_ROWS
#include "common/kafka/layout.h"

#define T Mr__ApiVersionsRequest
LAYOUT(api_versions_request, api_versions_request, STRING(software_name, .since = 3),
       STRING(software_version, .since = 3));
#undef T

#define T Mr__ApiVersion
LAYOUT(api_version, api_version, INT16(key), INT16(min_version), INT16(max_version));
#undef T

#define T Mr__Feature
LAYOUT(supported_feature, feature, STRING(name), INT16(min_level), INT16(max_level));
LAYOUT(finalized_feature, feature, STRING(name), INT16(max_level), INT16(min_level));
#undef T

#define T Mr__ApiVersionsResponse
LAYOUT(api_versions_response, api_versions_response, INT16(error), STRUCTS(apis, api_version),
       THROTTLE(1), STRUCTS(supported_features, supported_feature, .since = 3, TAGGED(0)),
       INT64(features_epoch, .since = 3, TAGGED(1), .constant = -1),
       STRUCTS(finalized_features, finalized_feature, .since = 3, TAGGED(2)));
#undef T

#define T Mr__TopicName
LAYOUT(asked_topic, topic_name, UUID(topic_id, .since = 10), STRING(name, NULLABLE(10)));
#undef T

#define T Mr__MetadataRequest
LAYOUT(metadata_request, metadata_request,
       STRUCTS(topics, asked_topic, NULLABLE(1), .null_flag = offsetof(T, all_topics)),
       BOOL(allow_auto_create, .since = 4),
       BOOL(include_cluster_operations, .since = 8, .before = 11),
       BOOL(include_topic_operations, .since = 8));
#undef T

#define T Mr__Broker
LAYOUT(metadata_broker, broker, INT32(id), STRING(host), INT32(port),
       STRING(rack, .since = 1, NULLABLE(0)));
#undef T

#define T Mr__MetadataPartition
LAYOUT(metadata_partition, metadata_partition, INT16(error), INT32(index), INT32(leader),
       INT32(leader_epoch, .since = 7), INT32S(replicas), INT32S(in_sync_replicas),
       INT32S(offline_replicas, .since = 5));
#undef T

#define T Mr__MetadataTopic
LAYOUT(metadata_topic, metadata_topic, INT16(error), STRING(name, NULLABLE(12)),
       UUID(topic_id, .since = 10), BOOL(is_internal, .since = 1),
       STRUCTS(partitions, metadata_partition), INT32(authorized_operations, .since = 8));
#undef T

#define T Mr__MetadataResponse
LAYOUT(metadata_response, metadata_response, THROTTLE(3), STRUCTS(brokers, metadata_broker),
       STRING(cluster_id, .since = 2, NULLABLE(0)), INT32(controller_id, .since = 1),
       STRUCTS(topics, metadata_topic), INT32(authorized_operations, .since = 8, .before = 11),
       INT16(error, .since = 13));
#undef T

#define T Mr__DescribeClusterRequest
LAYOUT(describe_cluster_request, describe_cluster_request, BOOL(include_cluster_operations),
       INT8(endpoint_type, .since = 1), BOOL(include_fenced_brokers, .since = 2));
#undef T

#define T Mr__Broker
LAYOUT(cluster_broker, broker, INT32(id), STRING(host), INT32(port), STRING(rack, NULLABLE(0)),
       BOOL(is_fenced, .since = 2));
#undef T

#define T Mr__DescribeClusterResponse
LAYOUT(describe_cluster_response, describe_cluster_response, THROTTLE(0), INT16(error),
       STRING(error_message, NULLABLE(0)), CONSTANT(INT8, endpoint_type, 1, .since = 1),
       STRING(cluster_id), INT32(controller_id), STRUCTS(brokers, cluster_broker),
       INT32(authorized_operations));
#undef T

#define T Mr__FindCoordinatorRequest
LAYOUT(find_coordinator_request, find_coordinator_request,
       STRINGS(keys, .before = 4, .single = true), INT8(key_type, .since = 1),
       STRINGS(keys, .since = 4));
#undef T

#define T Mr__Coordinator
LAYOUT(only_coordinator, coordinator, INT16(error), STRING(error_message, .since = 1, NULLABLE(0)),
       INT32(broker_id), STRING(host), INT32(port));
#undef T

#define T Mr__Coordinator
LAYOUT(coordinator, coordinator, STRING(key), INT32(broker_id), STRING(host), INT32(port),
       INT16(error), STRING(error_message, NULLABLE(0)));
#undef T

#define T Mr__FindCoordinatorResponse
LAYOUT(find_coordinator_response, find_coordinator_response, THROTTLE(1),
       STRUCTS(coordinators, only_coordinator, .before = 4, .single = true, .bare = true),
       STRUCTS(coordinators, coordinator, .since = 4));
#undef T

#define T Mr__ConfigEntry
LAYOUT(setting, config_entry, STRING(name), STRING(value, NULLABLE(0)));
#undef T

#define T Mr__Assignment
LAYOUT(assignment, assignment, INT32(partition), INT32S(brokers));
#undef T

#define T Mr__TopicSpec
LAYOUT(new_topic, topic_spec, STRING(name), INT32(partition_count), INT16(replication_factor),
       STRUCTS(assignments, assignment), STRUCTS(configs, setting));
#undef T

#define T Mr__CreateTopicsRequest
LAYOUT(create_topics_request, create_topics_request, STRUCTS(topics, new_topic), INT32(timeout_ms),
       BOOL(validate_only));
#undef T

#define T Mr__ConfigEntry
LAYOUT(created_setting, config_entry, STRING(name), STRING(value, NULLABLE(0)), BOOL(read_only),
       INT8(source), BOOL(is_sensitive));
#undef T

#define T Mr__TopicResult
LAYOUT(created_topic, topic_result, STRING(name), UUID(topic_id, .since = 7), INT16(error),
       STRING(error_message, NULLABLE(0)), INT32(partition_count, .since = 5),
       INT16(replication_factor, .since = 5),
       STRUCTS(configs, created_setting, .since = 5, NULLABLE(0)));
#undef T

#define T Mr__TopicResults
LAYOUT(create_topics_response, topic_results, THROTTLE(0), STRUCTS(topics, created_topic));
#undef T

#define T Mr__TopicName
LAYOUT(doomed_topic, topic_name, STRING(name, NULLABLE(6)), UUID(topic_id, .since = 6));
#undef T

#define T Mr__DeleteTopicsRequest
LAYOUT(delete_topics_request, delete_topics_request,
       STRUCTS(topics, doomed_topic, .before = 6, .bare = true),
       STRUCTS(topics, doomed_topic, .since = 6), INT32(timeout_ms));
#undef T

#define T Mr__TopicResult
LAYOUT(deleted_topic, topic_result, STRING(name, NULLABLE(6)), UUID(topic_id, .since = 6),
       INT16(error), STRING(error_message, .since = 5, NULLABLE(0)));
#undef T

#define T Mr__TopicResults
LAYOUT(delete_topics_response, topic_results, THROTTLE(0), STRUCTS(topics, deleted_topic));
#undef T

#define T Mr__Assignment
LAYOUT(added_partition, assignment, INT32S(brokers));
#undef T

#define T Mr__TopicSpec
LAYOUT(growing_topic, topic_spec, STRING(name), INT32(partition_count),
       STRUCTS(assignments, added_partition, NULLABLE(0)));
#undef T

#define T Mr__CreatePartitionsRequest
LAYOUT(create_partitions_request, create_partitions_request, STRUCTS(topics, growing_topic),
       INT32(timeout_ms), BOOL(validate_only));
#undef T

#define T Mr__TopicResult
LAYOUT(grown_topic, topic_result, STRING(name), INT16(error), STRING(error_message, NULLABLE(0)));
#undef T

#define T Mr__TopicResults
LAYOUT(create_partitions_response, topic_results, THROTTLE(0), STRUCTS(topics, grown_topic));
#undef T

#define T Mr__ConfigResource
LAYOUT(asked_resource, config_resource, INT8(type), STRING(name), STRINGS(keys, NULLABLE(0)));
#undef T

#define T Mr__DescribeConfigsRequest
LAYOUT(describe_configs_request, describe_configs_request, STRUCTS(resources, asked_resource),
       BOOL(include_synonyms), BOOL(include_documentation, .since = 3));
#undef T

#define T Mr__ConfigSynonym
LAYOUT(config_synonym, config_synonym, STRING(name), STRING(value, NULLABLE(0)), INT8(source));
#undef T

#define T Mr__ConfigEntry
LAYOUT(described_setting, config_entry, STRING(name), STRING(value, NULLABLE(0)), BOOL(read_only),
       INT8(source), BOOL(is_sensitive), STRUCTS(synonyms, config_synonym), INT8(type, .since = 3),
       STRING(documentation, .since = 3, NULLABLE(0)));
#undef T

#define T Mr__ConfigResource
LAYOUT(described_resource, config_resource, INT16(error), STRING(error_message, NULLABLE(0)),
       INT8(type), STRING(name), STRUCTS(configs, described_setting));
#undef T

#define T Mr__ConfigResults
LAYOUT(describe_configs_response, config_results, THROTTLE(0),
       STRUCTS(resources, described_resource));
#undef T

#define T Mr__ConfigResource
LAYOUT(replaced_resource, config_resource, INT8(type), STRING(name), STRUCTS(configs, setting));
#undef T

#define T Mr__AlterConfigsRequest
LAYOUT(alter_configs_request, alter_configs_request, STRUCTS(resources, replaced_resource),
       BOOL(validate_only));
#undef T

#define T Mr__ConfigEntry
LAYOUT(setting_edit, config_entry, STRING(name), INT8(operation), STRING(value, NULLABLE(0)));
#undef T

#define T Mr__ConfigResource
LAYOUT(edited_resource, config_resource, INT8(type), STRING(name), STRUCTS(configs, setting_edit));
#undef T

#define T Mr__AlterConfigsRequest
LAYOUT(edit_configs_request, alter_configs_request, STRUCTS(resources, edited_resource),
       BOOL(validate_only));
#undef T

#define T Mr__ConfigResource
LAYOUT(altered_resource, config_resource, INT16(error), STRING(error_message, NULLABLE(0)),
       INT8(type), STRING(name));
#undef T

#define T Mr__ConfigResults
LAYOUT(alter_configs_response, config_results, THROTTLE(0), STRUCTS(resources, altered_resource));
#undef T

#define T Mr__ElectionTopic
LAYOUT(election_topic, election_topic, STRING(name), INT32S(partitions));
#undef T

#define T Mr__ElectLeadersRequest
LAYOUT(elect_leaders_request, elect_leaders_request, INT8(type, .since = 1),
       STRUCTS(topics, election_topic, NULLABLE(0), .null_flag = offsetof(T, all_topics)),
       INT32(timeout_ms));
#undef T

#define T Mr__ElectionResult
LAYOUT(election_result, election_result, INT32(index), INT16(error),
       STRING(error_message, NULLABLE(0)));
#undef T

#define T Mr__ElectionTopic
LAYOUT(elected_topic, election_topic, STRING(name), STRUCTS(results, election_result));
#undef T

#define T Mr__ElectLeadersResponse
LAYOUT(elect_leaders_response, elect_leaders_response, THROTTLE(0), INT16(error, .since = 1),
       STRUCTS(topics, elected_topic));
#undef T

const struct mr_kafka_api mr_kafka_admin_apis[] = {
    {MR_API_OF(METADATA), 0, 13, 9, &metadata_request, &metadata_response},
    {MR_API_OF(FIND_COORDINATOR), 0, 6, 3, &find_coordinator_request, &find_coordinator_response},
    {MR_API_OF(API_VERSIONS), 0, 4, 3, &api_versions_request, &api_versions_response},
    {MR_API_OF(CREATE_TOPICS), 2, 7, 5, &create_topics_request, &create_topics_response},
    {MR_API_OF(DELETE_TOPICS), 1, 6, 4, &delete_topics_request, &delete_topics_response},
    {MR_API_OF(DESCRIBE_CONFIGS), 1, 4, 4, &describe_configs_request, &describe_configs_response},
    {MR_API_OF(ALTER_CONFIGS), 0, 2, 2, &alter_configs_request, &alter_configs_response},
    {MR_API_OF(CREATE_PARTITIONS), 0, 3, 2, &create_partitions_request,
     &create_partitions_response},
    {MR_API_OF(ELECT_LEADERS), 0, 2, 2, &elect_leaders_request, &elect_leaders_response},
    {MR_API_OF(INCREMENTAL_ALTER_CONFIGS), 0, 1, 1, &edit_configs_request, &alter_configs_response},
    {MR_API_OF(DESCRIBE_CLUSTER), 0, 2, 0, &describe_cluster_request, &describe_cluster_response},
    {0},
};
