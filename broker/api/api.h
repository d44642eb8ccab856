/* The broker's requests, a file each, and what their handlers have to work with. A handler runs on
 * the loop that read its request, and knows neither protocol. */
#pragma once

#include "broker/cluster/link.h"
#include "broker/config.h"
#include "broker/replica/fetcher.h"
#include "common/record/compress.h"
#include "common/rpc/server.h"

/* Shared by all loops. */
struct mr_services {
    const struct mr_broker_config *config;
    struct mr_disk *disk;
    struct mr_pool *pool;
    struct mr_loop *control_loop;
    struct mr_coordinators *coordinators;
    struct mr_link *link; /* Only for the control loop. NULL while the broker stops. */
    atomic_uint_least64_t next_producer_number;
    _Atomic int64_t lease_end_ms; /* Until then the controller is taken to be in touch. */
    atomic_bool has_controller;   /* As of the last second; for reports of health. */

    pthread_mutex_t peers_lock;
    LIST_HEAD(, mr_peer) peers; /* The followers that are connected. */

    pthread_mutex_t view_lock; /* Held to replace the view or to take a reference to it. */
    struct mr_view *_Atomic view;
};

/* One loop's own: a request's context. */
struct mr_worker {
    struct mr_services *services;
    struct mr_loop *loop;
    struct mr_view *view;
    struct mr_codecs codecs;
    struct mr_task start_sync;
    bool start_sync_is_queued;
    size_t fetch_entry_count;      /* The partitions in its connections' fetch sessions. */
    struct mr_held_produces *held; /* By transactional id. */
    size_t held_bytes;
};

/* What the handlers keep for one connection. */
struct mr_caller {
    struct mr_peer *peer; /* If it is a follower's. */
    struct mr_fetch_session *fetch_session;
};
struct mr_caller *mr_caller_of(const struct mr_request *request); /* While it is connected. */
void mr_peer_free(struct mr_peer *peer);                          /* Accepts NULL. */

void mr_api_handle(struct mr_request *request);
void mr_api_end_session(void *worker, struct mr_session *session);
/* Every request that clients may send. Ends with 0. */
extern const mr_api mr_api_served[];

/* The newest view. It is valid until the next call on this loop. */
struct mr_view *mr_worker_view(struct mr_worker *worker);
/* Starts a sync round once this turn's appends are all made. */
void mr_worker_sync_soon(struct mr_worker *worker);

static inline struct mr_worker *mr_worker_of(const struct mr_request *request)
{
    return request->context;
}

static inline const struct mr_broker_config *mr_config_of(const struct mr_request *request)
{
    return mr_worker_of(request)->services->config;
}

/* Puts an error into a part of the response. */
#define MR_REPORT(request, part, err)                                  \
    ((part)->error = MR_MAX((err)->code, MR_ERR_UNKNOWN_SERVER_ERROR), \
     (part)->error_message = mr_arena_strdup(&(request)->arena, (err)->message))

void mr_api_produce(struct mr_request *req, const Mr__ProduceRequest *in, Mr__ProduceResponse *out);
void mr_api_fetch(struct mr_request *req, const Mr__FetchRequest *in, Mr__FetchResponse *out);
void mr_api_list_offsets(struct mr_request *req, const Mr__ListOffsetsRequest *in,
                         Mr__ListOffsetsResponse *out);
void mr_api_metadata(struct mr_request *req, Mr__MetadataRequest *in, Mr__MetadataResponse *out);
void mr_api_find_coordinator(struct mr_request *req, const Mr__FindCoordinatorRequest *in,
                             Mr__FindCoordinatorResponse *out);
void mr_api_offset_commit(struct mr_request *req, Mr__OffsetCommitRequest *in,
                          Mr__OffsetCommitResponse *out);
void mr_api_offset_fetch(struct mr_request *req, Mr__OffsetFetchRequest *in,
                         Mr__OffsetFetchResponse *out);
void mr_api_join_group(struct mr_request *req, Mr__JoinGroupRequest *in,
                       Mr__JoinGroupResponse *out);
void mr_api_heartbeat(struct mr_request *req, Mr__HeartbeatRequest *in, Mr__HeartbeatResponse *out);
void mr_api_leave_group(struct mr_request *req, Mr__LeaveGroupRequest *in,
                        Mr__LeaveGroupResponse *out);
void mr_api_sync_group(struct mr_request *req, Mr__SyncGroupRequest *in,
                       Mr__SyncGroupResponse *out);
void mr_api_describe_groups(struct mr_request *req, Mr__DescribeGroupsRequest *in,
                            Mr__DescribeGroupsResponse *out);
void mr_api_list_groups(struct mr_request *req, Mr__ListGroupsRequest *in,
                        Mr__ListGroupsResponse *out);
void mr_api_delete_groups(struct mr_request *req, Mr__DeleteGroupsRequest *in,
                          Mr__DeleteGroupsResponse *out);
void mr_api_offset_delete(struct mr_request *req, Mr__OffsetDeleteRequest *in,
                          Mr__OffsetDeleteResponse *out);
void mr_api_consumer_heartbeat(struct mr_request *req, Mr__ConsumerGroupHeartbeatRequest *in,
                               Mr__ConsumerGroupHeartbeatResponse *out);
void mr_api_describe_consumer_groups(struct mr_request *req, Mr__DescribeGroupsRequest *in,
                                     Mr__ConsumerGroupDescribeResponse *out);
void mr_api_log_starts(struct mr_request *req, const Mr__LogStartsRequest *in,
                       Mr__LogStartsResponse *out);
void mr_api_versions(struct mr_request *req, const Mr__ApiVersionsRequest *in,
                     Mr__ApiVersionsResponse *out);
void mr_api_create_topics(struct mr_request *req, Mr__CreateTopicsRequest *in,
                          Mr__TopicResults *out);
void mr_api_delete_topics(struct mr_request *req, Mr__DeleteTopicsRequest *in,
                          Mr__TopicResults *out);
void mr_api_create_partitions(struct mr_request *req, Mr__CreatePartitionsRequest *in,
                              Mr__TopicResults *out);
void mr_api_init_producer_id(struct mr_request *req, Mr__InitProducerIdRequest *in,
                             Mr__InitProducerIdResponse *out);
void mr_api_describe_configs(struct mr_request *req, const Mr__DescribeConfigsRequest *in,
                             Mr__ConfigResults *out);
void mr_api_alter_configs(struct mr_request *req, Mr__AlterConfigsRequest *in,
                          Mr__ConfigResults *out);
void mr_api_list_config_resources(struct mr_request *req, const Mr__ListConfigResourcesRequest *in,
                                  Mr__ListConfigResourcesResponse *out);
void mr_api_describe_topic_partitions(struct mr_request *req,
                                      Mr__DescribeTopicPartitionsRequest *in,
                                      Mr__DescribeTopicPartitionsResponse *out);
void mr_api_describe_log_dirs(struct mr_request *req, const Mr__DescribeLogDirsRequest *in,
                              Mr__DescribeLogDirsResponse *out);
void mr_api_alter_replica_log_dirs(struct mr_request *req, const Mr__AlterReplicaLogDirsRequest *in,
                                   Mr__AlterReplicaLogDirsResponse *out);
void mr_api_list_reassignments(struct mr_request *req,
                               const Mr__ListPartitionReassignmentsRequest *in,
                               Mr__ListPartitionReassignmentsResponse *out);
void mr_api_describe_acls(struct mr_request *req, const Mr__Acl *in, Mr__DescribeAclsResponse *out);
void mr_api_change_acls(struct mr_request *req, const Mr__Acls *in, Mr__AclResults *out);
void mr_api_elect_leaders(struct mr_request *req, Mr__ElectLeadersRequest *in,
                          Mr__ElectLeadersResponse *out);
void mr_api_describe_cluster(struct mr_request *req, const Mr__DescribeClusterRequest *in,
                             Mr__DescribeClusterResponse *out);
void mr_api_delete_records(struct mr_request *req, Mr__DeleteRecords *in, Mr__DeleteRecords *out);
void mr_api_epoch_ends(struct mr_request *req, Mr__EpochEnds *in, Mr__EpochEnds *out);
void mr_api_replicate(struct mr_request *req, const Mr__ReplicateRequest *in,
                      Mr__ReplicateResponse *out);

void mr_api_add_partitions_to_txn(struct mr_request *req, const Mr__AddPartitionsToTxnRequest *in,
                                  Mr__AddPartitionsToTxnResponse *out);
void mr_api_add_offsets_to_txn(struct mr_request *req, const Mr__AddOffsetsToTxnRequest *in,
                               Mr__AddOffsetsToTxnResponse *out);
void mr_api_txn_offset_commit(struct mr_request *req, Mr__TxnOffsetCommitRequest *in,
                              Mr__OffsetCommitResponse *out);
void mr_api_end_txn(struct mr_request *req, Mr__EndTxnRequest *in, Mr__EndTxnResponse *out);
void mr_api_write_txn_markers(struct mr_request *req, const Mr__WriteTxnMarkersRequest *in,
                              Mr__WriteTxnMarkersResponse *out);
void mr_api_describe_producers(struct mr_request *req, const Mr__DescribeProducersRequest *in,
                               Mr__DescribeProducersResponse *out);
void mr_api_describe_transactions(struct mr_request *req, const Mr__DescribeTransactionsRequest *in,
                                  Mr__DescribeTransactionsResponse *out);
void mr_api_list_transactions(struct mr_request *req, Mr__ListTransactionsRequest *in,
                              Mr__ListTransactionsResponse *out);
void mr_api_join_txn(struct mr_request *req, Mr__JoinTxnRequest *in, Mr__TxnPlaceResults *out);
void mr_api_mark_txn(struct mr_request *req, Mr__MarkTxnRequest *in, Mr__TxnPlaceResults *out);

/* For handlers that share a part of their answer. */

/* Names the topic, and describes its partitions from first up to end. */
void mr_api_describe_partitions(struct mr_request *req, const struct mr_image *image,
                                const struct mr_topic_info *info, int32_t first, int32_t end,
                                Mr__MetadataTopic *out);
/* Repeats are dropped, or a small request could ask for a huge answer. */
void mr_api_sort_topic_names(Mr__TopicName **names, size_t *count);
MR_MUST_USE int mr_api_new_producer_id(void *worker, int64_t *id, struct mr_err *err);
/* Lists the records of a well-formed batch whose key or time the topic does not allow. */
void mr_api_blame_records(struct mr_request *req, const struct mr_topic_config *config,
                          const uint8_t *batch, int64_t now_ms, Mr__ProducedPartition *out);
void mr_api_apply_topic_defaults(struct mr_request *req, Mr__TopicSpec *spec);
/* For a request that only brokers may send. Otherwise it refuses the request, and is false. */
bool mr_api_admit_broker(struct mr_request *req, ProtobufCBinaryData secret);
/* The same topics and partitions, for a response. */
Mr__CommitTopic **mr_api_mirror_topics(struct mr_request *req, Mr__CommitTopic *const *asked,
                                       size_t count);
void mr_api_spread_error(Mr__CommitTopic *const *topics, size_t count, int error, char *message);
/* Every setting of a topic that has these of its own. Sets the array, and returns its length. */
size_t mr_api_describe_topic(struct mr_request *req, const struct mr_settings *own, int min_in_sync,
                             Mr__ConfigEntry ***entries);
/* Where this request's client reaches a broker. False if there is no such broker, or it lacks the
 * listener that the client came in on. */
bool mr_api_broker_address(const struct mr_request *req, const struct mr_image *image, int32_t id,
                           struct mr_address *address);
/* Takes the next off a list that starts as broker->endpoints, with a host that suits the client. */
bool mr_api_next_endpoint(const struct mr_request *req, const struct mr_image *image,
                          const struct mr_broker_info *broker, const char **list,
                          struct mr_endpoint *endpoint);
/* Those that have the client's listener. */
size_t mr_api_list_brokers(struct mr_request *req, const struct mr_image *image, bool with_fenced,
                           Mr__Broker ***brokers);
/* Kafka's bits for the operations that a client may perform, which today are all of them. */
enum {
    MR_ALL_TOPIC_OPERATIONS = 0xdf8,
    MR_ALL_CLUSTER_OPERATIONS = 0x1fa0,
    MR_ALL_GROUP_OPERATIONS = 0xd48
};
/* Fails for a leader that hears neither the controller nor all its followers, and so may have been
 * replaced. It must then not acknowledge alone. */
enum { MR_LEASE_MS = 3 * MR_REPLICATE_KEEPALIVE_MS };
MR_MUST_USE int mr_api_check_lease(struct mr_services *services,
                                   const struct mr_partition_info *info, struct mr_err *err);
