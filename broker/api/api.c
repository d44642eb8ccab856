#include "broker/api/api.h"

#include "broker/api/fetch_session.h"

#define HANDLERS(X)                                                \
    X(PRODUCE, mr_api_produce)                                     \
    X(FETCH, mr_api_fetch)                                         \
    X(LIST_OFFSETS, mr_api_list_offsets)                           \
    X(METADATA, mr_api_metadata)                                   \
    X(FIND_COORDINATOR, mr_api_find_coordinator)                   \
    X(OFFSET_COMMIT, mr_api_offset_commit)                         \
    X(OFFSET_FETCH, mr_api_offset_fetch)                           \
    X(JOIN_GROUP, mr_api_join_group)                               \
    X(HEARTBEAT, mr_api_heartbeat)                                 \
    X(LEAVE_GROUP, mr_api_leave_group)                             \
    X(SYNC_GROUP, mr_api_sync_group)                               \
    X(DESCRIBE_GROUPS, mr_api_describe_groups)                     \
    X(LIST_GROUPS, mr_api_list_groups)                             \
    X(DELETE_GROUPS, mr_api_delete_groups)                         \
    X(OFFSET_DELETE, mr_api_offset_delete)                         \
    X(CONSUMER_GROUP_HEARTBEAT, mr_api_consumer_heartbeat)         \
    X(CONSUMER_GROUP_DESCRIBE, mr_api_describe_consumer_groups)    \
    X(API_VERSIONS, mr_api_versions)                               \
    X(CREATE_TOPICS, mr_api_create_topics)                         \
    X(DELETE_TOPICS, mr_api_delete_topics)                         \
    X(DELETE_RECORDS, mr_api_delete_records)                       \
    X(INIT_PRODUCER_ID, mr_api_init_producer_id)                   \
    X(OFFSET_FOR_LEADER_EPOCH, mr_api_epoch_ends)                  \
    X(DESCRIBE_ACLS, mr_api_describe_acls)                         \
    X(CREATE_ACLS, mr_api_change_acls)                             \
    X(DELETE_ACLS, mr_api_change_acls)                             \
    X(ALTER_REPLICA_LOG_DIRS, mr_api_alter_replica_log_dirs)       \
    X(DESCRIBE_LOG_DIRS, mr_api_describe_log_dirs)                 \
    X(LIST_PARTITION_REASSIGNMENTS, mr_api_list_reassignments)     \
    X(LIST_CONFIG_RESOURCES, mr_api_list_config_resources)         \
    X(DESCRIBE_TOPIC_PARTITIONS, mr_api_describe_topic_partitions) \
    X(ADD_PARTITIONS_TO_TXN, mr_api_add_partitions_to_txn)         \
    X(ADD_OFFSETS_TO_TXN, mr_api_add_offsets_to_txn)               \
    X(TXN_OFFSET_COMMIT, mr_api_txn_offset_commit)                 \
    X(END_TXN, mr_api_end_txn)                                     \
    X(WRITE_TXN_MARKERS, mr_api_write_txn_markers)                 \
    X(DESCRIBE_PRODUCERS, mr_api_describe_producers)               \
    X(DESCRIBE_TRANSACTIONS, mr_api_describe_transactions)         \
    X(LIST_TRANSACTIONS, mr_api_list_transactions)                 \
    X(DESCRIBE_CONFIGS, mr_api_describe_configs)                   \
    X(ALTER_CONFIGS, mr_api_alter_configs)                         \
    X(CREATE_PARTITIONS, mr_api_create_partitions)                 \
    X(ELECT_LEADERS, mr_api_elect_leaders)                         \
    X(INCREMENTAL_ALTER_CONFIGS, mr_api_alter_configs)             \
    X(DESCRIBE_CLUSTER, mr_api_describe_cluster)

#define NAME(api, handler) MR_API_OF(api),
const mr_api mr_api_served[] = {HANDLERS(NAME) 0};

#define CASE(api, handler) \
    case MR_API_OF(api): handler(request, request->in, request->out); break;

void mr_api_handle(struct mr_request *request)
{
    switch (request->head.api) {
        HANDLERS(CASE)
        CASE(REPLICATE, mr_api_replicate)
        CASE(LOG_STARTS, mr_api_log_starts)
        CASE(JOIN_TXN, mr_api_join_txn)
        CASE(MARK_TXN, mr_api_mark_txn)
    default:
        mr_request_fail(request, &(struct mr_err){MR_ERR_UNSUPPORTED_VERSION,
                                                  "this request is for the controller"});
    }
}

struct mr_caller *mr_caller_of(const struct mr_request *request)
{
    void **data = mr_session_data(request->session);
    return *data = *data ? *data : MR_NEW(struct mr_caller);
}

void mr_api_end_session(MR_UNUSED void *worker, struct mr_session *session)
{
    struct mr_caller *caller = *mr_session_data(session);
    if (!caller)
        return;
    mr_peer_free(caller->peer);
    mr_fetch_session_close(caller->fetch_session);
    free(caller);
}

bool mr_api_admit_broker(struct mr_request *req, ProtobufCBinaryData secret)
{
    if (mr_secret_matches(&mr_worker_view(mr_worker_of(req))->image->secret, secret))
        return true;
    mr_request_fail(
        req,
        &(struct mr_err){MR_ERR_CLUSTER_AUTHORIZATION_FAILED,
                         "only a broker of this cluster may act as a replica or a coordinator"});
    return false;
}

struct mr_view *mr_worker_view(struct mr_worker *worker)
{
    struct mr_services *services = worker->services;
    struct mr_view *old = worker->view;
    if (old != services->view) {
        pthread_mutex_lock(&services->view_lock);
        worker->view = mr_view_retain(services->view);
        pthread_mutex_unlock(&services->view_lock);
        mr_view_release(old);
    }
    return worker->view;
}

static void start_sync(struct mr_task *task)
{
    struct mr_worker *worker = MR_CONTAINER(task, struct mr_worker, start_sync);
    worker->start_sync_is_queued = false;
    mr_disk_start_sync(worker->services->disk);
}

void mr_worker_sync_soon(struct mr_worker *worker)
{
    if (worker->start_sync_is_queued)
        return;
    worker->start_sync_is_queued = true;
    worker->start_sync.run = start_sync;
    mr_loop_post(worker->loop, &worker->start_sync);
}
