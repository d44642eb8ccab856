/* The wire layouts of the requests that write and read records. */
#define MR_KAFKA_LAYOUT_ROWS
#include "common/kafka/layout.h"

#define T Mr__ProducePartition
LAYOUT(produce_partition, produce_partition, INT32(index), RECORDS(records));
#undef T

#define T Mr__ProduceTopic
LAYOUT(produce_topic, produce_topic, STRING(name), STRUCTS(partitions, produce_partition));
#undef T

#define T Mr__ProduceRequest
LAYOUT(produce_request, produce_request, STRING(transactional_id, NULLABLE(0)), INT16(acks),
       INT32(timeout_ms), STRUCTS(topics, produce_topic));
#undef T

#define T Mr__RecordError
LAYOUT(record_error, record_error, INT32(index), STRING(error_message, NULLABLE(0)));
#undef T

#define T Mr__ProducedPartition
LAYOUT(produced_partition, produced_partition, INT32(index), INT16(error), INT64(base_offset),
       INT64(log_append_time_ms), INT64(log_start_offset, .since = 5),
       STRUCTS(record_errors, record_error, .since = 8),
       STRING(error_message, .since = 8, NULLABLE(0)));
#undef T

#define T Mr__ProducedTopic
LAYOUT(produced_topic, produced_topic, STRING(name), STRUCTS(partitions, produced_partition));
#undef T

#define T Mr__ProduceResponse
LAYOUT(produce_response, produce_response, STRUCTS(topics, produced_topic), THROTTLE(0));
#undef T

#define T Mr__FetchPartition
LAYOUT(fetch_partition, fetch_partition, INT32(index), INT32(leader_epoch, .since = 9),
       INT64(offset), CONSTANT(INT32, last_fetched_epoch, -1, .since = 12),
       CONSTANT(INT64, log_start_offset, -1, .since = 5), INT32(max_bytes));
#undef T

#define T Mr__FetchTopic
LAYOUT(fetch_topic, fetch_topic, STRING(name, .before = 13), UUID(topic_id, .since = 13),
       STRUCTS(partitions, fetch_partition));
#undef T

#define T Mr__ForgottenTopic
LAYOUT(forgotten_topic, forgotten_topic, STRING(name, .before = 13), UUID(topic_id, .since = 13),
       INT32S(partitions));
#undef T

#define T Mr__FetchRequest
LAYOUT(fetch_request, fetch_request, INT32(replica_id, .before = 15), INT32(max_wait_ms),
       INT32(min_bytes), INT32(max_bytes), BOOL(read_committed), INT32(session_id, .since = 7),
       INT32(session_epoch, .since = 7), STRUCTS(topics, fetch_topic),
       STRUCTS(forgotten_topics, forgotten_topic, .since = 7), STRING(rack, .since = 11),
       INT32(replica_id, .since = 15, TAGGED(1), .constant = -1));
#undef T

#define T Mr__AbortedTransaction
LAYOUT(aborted_transaction, aborted_transaction, INT64(producer_id), INT64(first_offset));
#undef T

#define T Mr__FetchedPartition
LAYOUT(fetched_partition, fetched_partition, INT32(index), INT16(error), INT64(high_watermark),
       INT64(last_stable_offset), INT64(log_start_offset, .since = 5),
       STRUCTS(aborted_transactions, aborted_transaction, NULLABLE(0)),
       INT32(preferred_read_replica, .since = 11), RECORDS(records));
#undef T

#define T Mr__FetchedTopic
LAYOUT(fetched_topic, fetched_topic, STRING(name, .before = 13), UUID(topic_id, .since = 13),
       STRUCTS(partitions, fetched_partition));
#undef T

#define T Mr__FetchResponse
LAYOUT(fetch_response, fetch_response, THROTTLE(0), INT16(error, .since = 7),
       INT32(session_id, .since = 7), STRUCTS(topics, fetched_topic));
#undef T

#define T Mr__OffsetsPartition
LAYOUT(asked_offset, offsets_partition, INT32(index), INT32(leader_epoch, .since = 4),
       INT64(timestamp_ms));
#undef T

#define T Mr__OffsetsTopic
LAYOUT(asked_offsets, offsets_topic, STRING(name), STRUCTS(partitions, asked_offset));
#undef T

#define T Mr__ListOffsetsRequest
LAYOUT(list_offsets_request, list_offsets_request, CONSTANT(INT32, replica_id, -1),
       BOOL(read_committed, .since = 2), STRUCTS(topics, asked_offsets));
#undef T

#define T Mr__OffsetsPartition
LAYOUT(found_offset, offsets_partition, INT32(index), INT16(error), INT64(timestamp_ms),
       INT64(offset), INT32(leader_epoch, .since = 4));
#undef T

#define T Mr__OffsetsTopic
LAYOUT(found_offsets, offsets_topic, STRING(name), STRUCTS(partitions, found_offset));
#undef T

#define T Mr__ListOffsetsResponse
LAYOUT(list_offsets_response, list_offsets_response, THROTTLE(2), STRUCTS(topics, found_offsets));
#undef T

#define T Mr__InitProducerIdRequest
LAYOUT(init_producer_id_request, init_producer_id_request, STRING(transactional_id, NULLABLE(0)),
       INT32(transaction_timeout_ms), INT64(producer_id, .since = 3),
       INT16(producer_epoch, .since = 3));
#undef T

#define T Mr__InitProducerIdResponse
LAYOUT(init_producer_id_response, init_producer_id_response, THROTTLE(0), INT16(error),
       INT64(producer_id), INT16(producer_epoch));
#undef T

#define T Mr__EpochEnd
LAYOUT(asked_epoch, epoch_end, INT32(index), INT32(leader_epoch), INT32(epoch));
#undef T

#define T Mr__EpochEndsTopic
LAYOUT(asked_epochs, epoch_ends_topic, STRING(name), STRUCTS(partitions, asked_epoch));
#undef T

#define T Mr__EpochEnds
LAYOUT(epoch_request, epoch_ends, CONSTANT(INT32, replica_id, -1, .since = 3),
       STRUCTS(topics, asked_epochs));
#undef T

#define T Mr__EpochEnd
LAYOUT(found_epoch, epoch_end, INT16(error), INT32(index), INT32(epoch), INT64(end_offset));
#undef T

#define T Mr__EpochEndsTopic
LAYOUT(found_epochs, epoch_ends_topic, STRING(name), STRUCTS(partitions, found_epoch));
#undef T

#define T Mr__EpochEnds
LAYOUT(epoch_response, epoch_ends, THROTTLE(0), STRUCTS(topics, found_epochs));
#undef T

#define T Mr__DeleteRecordsPartition
LAYOUT(asked_start, delete_records_partition, INT32(index), INT64(offset));
LAYOUT(moved_start, delete_records_partition, INT32(index), INT64(offset), INT16(error));
#undef T

#define T Mr__DeleteRecordsTopic
LAYOUT(asked_starts, delete_records_topic, STRING(name), STRUCTS(partitions, asked_start));
LAYOUT(moved_starts, delete_records_topic, STRING(name), STRUCTS(partitions, moved_start));
#undef T

#define T Mr__DeleteRecords
LAYOUT(delete_records_request, delete_records, STRUCTS(topics, asked_starts), INT32(timeout_ms));
LAYOUT(delete_records_response, delete_records, THROTTLE(0), STRUCTS(topics, moved_starts));
#undef T

const struct mr_kafka_api mr_kafka_data_apis[] = {
    {MR_API_OF(PRODUCE), 3, 12, 9, &produce_request, &produce_response},
    {MR_API_OF(FETCH), 4, 18, 12, &fetch_request, &fetch_response},
    {MR_API_OF(LIST_OFFSETS), 1, 9, 6, &list_offsets_request, &list_offsets_response},
    {MR_API_OF(DELETE_RECORDS), 0, 2, 2, &delete_records_request, &delete_records_response},
    {MR_API_OF(INIT_PRODUCER_ID), 0, 5, 2, &init_producer_id_request, &init_producer_id_response},
    {MR_API_OF(OFFSET_FOR_LEADER_EPOCH), 2, 4, 4, &epoch_request, &epoch_response},
    {0},
};
