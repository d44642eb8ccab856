/* The wire layouts of the requests about transactions. */
#define MR_KAFKA_LAYOUT_ROWS
#include "common/kafka/layout.h"

#define PRODUCER INT64(producer_id), INT16(producer_epoch)

#define T Mr__TxnTopic
LAYOUT(txn_topic, txn_topic, STRING(name), INT32S(partitions));
#undef T

#define T Mr__TxnPartitionResult
LAYOUT(partition_result, txn_partition_result, INT32(index), INT16(error));
#undef T

#define T Mr__TxnTopicResult
LAYOUT(topic_result, txn_topic_result, STRING(name), STRUCTS(partitions, partition_result));
#undef T

#define T Mr__AddPartitionsToTxnRequest
LAYOUT(add_partitions_request, add_partitions_to_txn_request, STRING(transactional_id), PRODUCER,
       STRUCTS(topics, txn_topic));
#undef T

#define T Mr__AddPartitionsToTxnResponse
LAYOUT(add_partitions_response, add_partitions_to_txn_response, THROTTLE(0),
       STRUCTS(topics, topic_result));
#undef T

#define T Mr__AddOffsetsToTxnRequest
LAYOUT(add_offsets_request, add_offsets_to_txn_request, STRING(transactional_id), PRODUCER,
       STRING(group));
#undef T

#define T Mr__AddOffsetsToTxnResponse
LAYOUT(add_offsets_response, add_offsets_to_txn_response, THROTTLE(0), INT16(error));
#undef T

#define T Mr__EndTxnRequest
LAYOUT(end_request, end_txn_request, STRING(transactional_id), PRODUCER, BOOL(commit));
#undef T

#define T Mr__EndTxnResponse
LAYOUT(end_response, end_txn_response, THROTTLE(0), INT16(error), INT64(producer_id, .since = 5),
       INT16(producer_epoch, .since = 5));
#undef T

#define T Mr__TxnMarker
LAYOUT(marker, txn_marker, PRODUCER, BOOL(commit), STRUCTS(topics, txn_topic),
       INT32(coordinator_epoch));
#undef T

#define T Mr__WriteTxnMarkersRequest
LAYOUT(markers_request, write_txn_markers_request, STRUCTS(markers, marker));
#undef T

#define T Mr__TxnMarkerResult
LAYOUT(marker_result, txn_marker_result, INT64(producer_id), STRUCTS(topics, topic_result));
#undef T

#define T Mr__WriteTxnMarkersResponse
LAYOUT(markers_response, write_txn_markers_response, STRUCTS(markers, marker_result));
#undef T

#define T Mr__CommitPartition
LAYOUT(pending_offset, commit_partition, INT32(index), INT64(offset),
       INT32(leader_epoch, .since = 2), RAW_STRING(metadata, NULLABLE(0)));
LAYOUT(offset_result, commit_partition, INT32(index), INT16(error));
#undef T

#define T Mr__CommitTopic
LAYOUT(pending_offsets, commit_topic, STRING(name), STRUCTS(partitions, pending_offset));
LAYOUT(offset_results, commit_topic, STRING(name), STRUCTS(partitions, offset_result));
#undef T

#define T Mr__TxnOffsetCommitRequest
LAYOUT(offsets_request, txn_offset_commit_request, STRING(transactional_id), STRING(group),
       PRODUCER, INT32(member_epoch, .since = 3), STRING(member_id, .since = 3),
       STRING(instance_id, .since = 3, NULLABLE(0)), STRUCTS(topics, pending_offsets));
#undef T

#define T Mr__OffsetCommitResponse
LAYOUT(offsets_response, offset_commit_response, THROTTLE(0), STRUCTS(topics, offset_results));
#undef T

#define T Mr__DescribeProducersRequest
LAYOUT(producers_request, describe_producers_request, STRUCTS(topics, txn_topic));
#undef T

#define T Mr__ProducerState
LAYOUT(producer_state, producer_state, INT64(producer_id), INT32(producer_epoch),
       INT32(last_sequence), INT64(last_timestamp_ms), INT32(coordinator_epoch),
       INT64(transaction_offset));
#undef T

#define T Mr__ProducersPartition
LAYOUT(producers_partition, producers_partition, INT32(index), INT16(error),
       STRING(error_message, NULLABLE(0)), STRUCTS(producers, producer_state));
#undef T

#define T Mr__ProducersTopic
LAYOUT(producers_topic, producers_topic, STRING(name), STRUCTS(partitions, producers_partition));
#undef T

#define T Mr__DescribeProducersResponse
LAYOUT(producers_response, describe_producers_response, THROTTLE(0),
       STRUCTS(topics, producers_topic));
#undef T

#define T Mr__DescribeTransactionsRequest
LAYOUT(describe_request, describe_transactions_request, STRINGS(transactional_ids));
#undef T

#define T Mr__TransactionState
LAYOUT(described, transaction_state, INT16(error), STRING(transactional_id), STRING(state),
       INT32(timeout_ms), INT64(start_time_ms), PRODUCER, STRUCTS(topics, txn_topic));
LAYOUT(listed, transaction_state, STRING(transactional_id), INT64(producer_id), STRING(state));
#undef T

#define T Mr__DescribeTransactionsResponse
LAYOUT(describe_response, describe_transactions_response, THROTTLE(0),
       STRUCTS(transactions, described));
#undef T

#define T Mr__ListTransactionsRequest
LAYOUT(list_request, list_transactions_request, STRINGS(states), INT64S(producer_ids),
       INT64(longer_than_ms, .since = 1));
#undef T

#define T Mr__ListTransactionsResponse
LAYOUT(list_response, list_transactions_response, THROTTLE(0), INT16(error),
       STRINGS(unknown_states), STRUCTS(transactions, listed));
#undef T

const struct mr_kafka_api mr_kafka_txn_apis[] = {
    {MR_API_OF(ADD_PARTITIONS_TO_TXN), 0, 3, 3, &add_partitions_request, &add_partitions_response},
    {MR_API_OF(ADD_OFFSETS_TO_TXN), 0, 4, 3, &add_offsets_request, &add_offsets_response},
    {MR_API_OF(END_TXN), 0, 5, 3, &end_request, &end_response},
    {MR_API_OF(WRITE_TXN_MARKERS), 1, 1, 1, &markers_request, &markers_response},
    {MR_API_OF(TXN_OFFSET_COMMIT), 0, 5, 3, &offsets_request, &offsets_response},
    {MR_API_OF(DESCRIBE_PRODUCERS), 0, 0, 0, &producers_request, &producers_response},
    {MR_API_OF(DESCRIBE_TRANSACTIONS), 0, 0, 0, &describe_request, &describe_response},
    {MR_API_OF(LIST_TRANSACTIONS), 0, 1, 0, &list_request, &list_response},
    {0},
};
