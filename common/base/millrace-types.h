/* The types that libmillrace shares with the servers. Programs include <millrace.h>. */
#ifndef MILLRACE_TYPES_H
#define MILLRACE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MR_API __attribute__((visibility("default")))

/* Borrowed bytes. A NULL data is Kafka's null, which differs from empty. */
struct mr_bytes {
    const char *data;
    size_t len;
};

#define MR_STR(text) ((struct mr_bytes){(text), strlen(text)})
#define MR_BYTES(data, len) ((struct mr_bytes){(const char *)(data), (len)})

struct mr_header {
    struct mr_bytes key; /* Never null. */
    struct mr_bytes value;
};

/* Name, code, whether trying again can help, and meaning. Codes from -1 up are Kafka's; those
 * below arise in the calling process and never cross the network. */
#define MR_ERRORS(X)                                                                          \
    X(MAX_POLL_EXCEEDED, -105, 1, "the program outstayed max.poll.interval.ms")               \
    X(RECORDS_MISSED, -104, 1, "records were deleted before they were read")                  \
    X(TIMED_OUT, -103, 1, "the wait timed out")                                               \
    X(INVALID_ARGUMENT, -102, 0, "an argument is not valid")                                  \
    X(NO_SPACE, -101, 1, "the disk is full")                                                  \
    X(SYSTEM, -100, 0, "a system call failed")                                                \
    X(UNKNOWN_SERVER_ERROR, -1, 0, "the server met an unexpected error")                      \
    X(OFFSET_OUT_OF_RANGE, 1, 0, "the offset is outside the partition's range")               \
    X(CORRUPT_MESSAGE, 2, 1, "a record batch is damaged")                                     \
    X(UNKNOWN_TOPIC_OR_PARTITION, 3, 1, "the topic or partition does not exist")              \
    X(LEADER_NOT_AVAILABLE, 5, 1, "the partition has no leader, because its broker is down")  \
    X(NOT_LEADER_OR_FOLLOWER, 6, 1, "this broker does not lead the partition")                \
    X(REQUEST_TIMED_OUT, 7, 1, "the request timed out")                                       \
    X(BROKER_NOT_AVAILABLE, 8, 0, "the broker is not available")                              \
    X(REPLICA_NOT_AVAILABLE, 9, 1, "the replica is not available")                            \
    X(MESSAGE_TOO_LARGE, 10, 0, "the record is larger than the topic's max.message.bytes")    \
    X(OFFSET_METADATA_TOO_LARGE, 12, 0, "the offset's metadata is too large")                 \
    X(NETWORK_EXCEPTION, 13, 1, "the connection failed")                                      \
    X(COORDINATOR_LOAD_IN_PROGRESS, 14, 1, "the coordinator is still loading")                \
    X(COORDINATOR_NOT_AVAILABLE, 15, 1, "the coordinator is not available")                   \
    X(NOT_COORDINATOR, 16, 1, "this broker is not the coordinator")                           \
    X(INVALID_TOPIC_EXCEPTION, 17, 0, "the topic name is not valid")                          \
    X(RECORD_LIST_TOO_LARGE, 18, 0, "the batch is larger than the topic's segment.bytes")     \
    X(NOT_ENOUGH_REPLICAS, 19, 1, "fewer replicas are in sync than min.insync.replicas")      \
    X(NOT_ENOUGH_REPLICAS_AFTER_APPEND, 20, 1, "the write reached too few replicas")          \
    X(INVALID_REQUIRED_ACKS, 21, 0, "acks must be 0, 1 or -1 (all)")                          \
    X(ILLEGAL_GENERATION, 22, 0, "the group has moved on to another generation")              \
    X(INCONSISTENT_GROUP_PROTOCOL, 23, 0, "the member's protocol is not the group's")         \
    X(INVALID_GROUP_ID, 24, 0, "the group's name is not valid")                               \
    X(UNKNOWN_MEMBER_ID, 25, 0, "the group has no such member")                               \
    X(INVALID_SESSION_TIMEOUT, 26, 0, "the broker does not allow this session timeout")       \
    X(REBALANCE_IN_PROGRESS, 27, 0, "the group is rebalancing")                               \
    X(INVALID_COMMIT_OFFSET_SIZE, 28, 0, "the commit is too large")                           \
    X(TOPIC_AUTHORIZATION_FAILED, 29, 0, "access to the topic is denied")                     \
    X(GROUP_AUTHORIZATION_FAILED, 30, 0, "access to the group is denied")                     \
    X(CLUSTER_AUTHORIZATION_FAILED, 31, 0, "access to the cluster is denied")                 \
    X(INVALID_TIMESTAMP, 32, 0, "a timestamp is outside the range that the topic allows")     \
    X(UNSUPPORTED_VERSION, 35, 0, "the broker does not serve this request")                   \
    X(TOPIC_ALREADY_EXISTS, 36, 0, "the topic already exists")                                \
    X(INVALID_PARTITIONS, 37, 0, "the number of partitions is not valid")                     \
    X(INVALID_REPLICATION_FACTOR, 38, 0, "the replication factor is not valid")               \
    X(INVALID_REPLICA_ASSIGNMENT, 39, 0, "the replica assignment is not valid")               \
    X(INVALID_CONFIG, 40, 0, "a setting is not valid")                                        \
    X(NOT_CONTROLLER, 41, 1, "no controller is active")                                       \
    X(INVALID_REQUEST, 42, 0, "the request is malformed")                                     \
    X(POLICY_VIOLATION, 44, 0, "the request is against the cluster's policy")                 \
    X(OUT_OF_ORDER_SEQUENCE_NUMBER, 45, 0, "the producer skipped a sequence number")          \
    X(DUPLICATE_SEQUENCE_NUMBER, 46, 0, "the producer repeated a sequence number")            \
    X(INVALID_PRODUCER_EPOCH, 47, 0, "a newer producer has the same id")                      \
    X(INVALID_TXN_STATE, 48, 0, "the request does not fit the transaction's state")           \
    X(INVALID_PRODUCER_ID_MAPPING, 49, 0, "the transactional id has another producer id")     \
    X(INVALID_TRANSACTION_TIMEOUT, 50, 0, "the timeout is over transaction.max.timeout.ms")   \
    X(CONCURRENT_TRANSACTIONS, 51, 1, "the last transaction is still being completed")        \
    X(TRANSACTION_COORDINATOR_FENCED, 52, 0, "the transaction has a newer coordinator")       \
    X(TRANSACTIONAL_ID_AUTHORIZATION_FAILED, 53, 0, "the transactional id may not be used")   \
    X(SECURITY_DISABLED, 54, 0, "the broker has no access rules")                             \
    X(OPERATION_NOT_ATTEMPTED, 55, 0, "another part of the request failed")                   \
    X(KAFKA_STORAGE_ERROR, 56, 1, "the broker's disk is full or failing")                     \
    X(LOG_DIR_NOT_FOUND, 57, 0, "the broker has no such data directory")                      \
    X(UNKNOWN_PRODUCER_ID, 59, 0, "the broker does not know the producer")                    \
    X(NON_EMPTY_GROUP, 68, 0, "the group still has members")                                  \
    X(GROUP_ID_NOT_FOUND, 69, 0, "the group does not exist, or is of another kind")           \
    X(FETCH_SESSION_ID_NOT_FOUND, 70, 1, "the fetch session does not exist")                  \
    X(INVALID_FETCH_SESSION_EPOCH, 71, 1, "the fetch is not the next of its session")         \
    X(LISTENER_NOT_FOUND, 72, 1, "the leader lacks the listener that the client came in on")  \
    X(TOPIC_DELETION_DISABLED, 73, 0, "delete.topic.enable is false")                         \
    X(FENCED_LEADER_EPOCH, 74, 1, "the client's leader epoch is older than the broker's")     \
    X(UNKNOWN_LEADER_EPOCH, 75, 1, "the client's leader epoch is newer than the broker's")    \
    X(UNSUPPORTED_COMPRESSION_TYPE, 76, 0, "the request's version does not allow this codec") \
    X(STALE_BROKER_EPOCH, 77, 0, "a newer process has this broker's id")                      \
    X(OFFSET_NOT_AVAILABLE, 78, 1, "the new leader does not know its end offset yet")         \
    X(MEMBER_ID_REQUIRED, 79, 0, "the member must join again with its new id")                \
    X(PREFERRED_LEADER_NOT_AVAILABLE, 80, 1, "the preferred replica is down or not in sync")  \
    X(GROUP_MAX_SIZE_REACHED, 81, 0, "the group is full")                                     \
    X(FENCED_INSTANCE_ID, 82, 0, "another member has this group.instance.id")                 \
    X(ELIGIBLE_LEADERS_NOT_AVAILABLE, 83, 1, "no replica of the partition is live")           \
    X(ELECTION_NOT_NEEDED, 84, 1, "the partition already has the leader asked for")           \
    X(GROUP_SUBSCRIBED_TO_TOPIC, 86, 0, "the group is subscribed to the topic")               \
    X(INVALID_RECORD, 87, 0, "a record is malformed")                                         \
    X(UNSTABLE_OFFSET_COMMIT, 88, 1, "an open transaction holds the offset")                  \
    X(PRODUCER_FENCED, 90, 0, "a newer producer has the same transactional id")               \
    X(UNKNOWN_TOPIC_ID, 100, 1, "no topic has this id")                                       \
    X(DUPLICATE_BROKER_REGISTRATION, 101, 0, "another broker has this id")                    \
    X(INCONSISTENT_CLUSTER_ID, 104, 0, "the data belongs to another cluster")                 \
    X(TRANSACTIONAL_ID_NOT_FOUND, 105, 0, "the transactional id does not exist")              \
    X(FENCED_MEMBER_EPOCH, 110, 0, "the member has lost its place in the group")              \
    X(UNRELEASED_INSTANCE_ID, 111, 0, "a live member has this group.instance.id")             \
    X(UNSUPPORTED_ASSIGNOR, 112, 0, "the broker has no such assignor")                        \
    X(STALE_MEMBER_EPOCH, 113, 1, "the member's epoch is out of date")                        \
    X(MISMATCHED_ENDPOINT_TYPE, 114, 0, "the request is meant for another kind of server")    \
    X(UNSUPPORTED_ENDPOINT_TYPE, 115, 0, "the request is for an unknown kind of server")      \
    X(TRANSACTION_ABORTABLE, 120, 0, "the transaction has failed, and must be aborted")       \
    X(INVALID_REGULAR_EXPRESSION, 128, 0, "the pattern is not valid")

enum mr_code {
    MR_OK = 0,
#define MR_ERROR_CONSTANT(name, code, retriable, meaning) MR_ERR_##name = (code),
    MR_ERRORS(MR_ERROR_CONSTANT)
#undef MR_ERROR_CONSTANT
};

/* Why a call failed: an mr_code, and a sentence for people. */
struct mr_err {
    int code;
    char message[508];
};

/* "OFFSET_OUT_OF_RANGE" for 1, and so on. */
MR_API const char *mr_code_name(int code);
/* What a code means, for when no better sentence came with it. */
MR_API const char *mr_code_meaning(int code);
MR_API bool mr_code_is_retriable(int code);

#ifdef __cplusplus
}
#endif
#endif
