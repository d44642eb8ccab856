#include "common/metadata/change.h"

#include <stdio.h>

#include "common/proto/native.h"

static ProtobufCBinaryData borrow_id(const struct mr_id *id)
{
    return (ProtobufCBinaryData){sizeof *id, (uint8_t *)id->bytes};
}

Mr__BrokerRecord *mr_broker_record(struct mr_arena *arena, const struct mr_broker_info *broker)
{
    Mr__BrokerRecord *record = MR_MESSAGE(arena, broker_record);
    record->id = broker->id;
    record->epoch = broker->epoch;
    record->is_live = broker->is_live;
    record->host = (char *)broker->address.host;
    record->port = broker->address.port;
    record->endpoints = (char *)broker->endpoints;
    record->own_host = (char *)broker->own_host;
    record->interfaces = (char *)broker->interfaces;
    record->rack = (char *)broker->rack;
    record->process_id = borrow_id(&broker->process_id);
    record->disk_id = borrow_id(&broker->disk_id);
    record->is_leaving = broker->is_leaving;
    record->min_in_sync = broker->min_in_sync;
    record->skips_sync = broker->skips_sync;
    record->unclean_election = broker->unclean_election;
    return record;
}

struct mr_broker_info mr_broker_from(const Mr__BrokerRecord *record)
{
    struct mr_broker_info broker = {.id = record->id,
                                    .epoch = record->epoch,
                                    .is_live = record->is_live,
                                    .is_leaving = record->is_leaving,
                                    .address.port = record->port,
                                    .endpoints = record->endpoints,
                                    .own_host = record->own_host,
                                    .interfaces = record->interfaces,
                                    .rack = record->rack,
                                    .process_id = mr_id_from(record->process_id),
                                    .disk_id = mr_id_from(record->disk_id),
                                    .min_in_sync = record->min_in_sync,
                                    .skips_sync = record->skips_sync,
                                    .unclean_election = record->unclean_election};
    snprintf(broker.address.host, sizeof broker.address.host, "%s", record->host);
    return broker;
}

Mr__SettingsRecord *mr_settings_record(struct mr_arena *arena, const struct mr_settings *settings)
{
    Mr__SettingsRecord *record = MR_MESSAGE(arena, settings_record);
    MR_REPEAT(arena, record, settings, setting, settings->count);
    for (size_t i = 0; i < settings->count; i++) {
        record->settings[i]->name = (char *)settings->items[i].name;
        record->settings[i]->value = (char *)settings->items[i].value;
    }
    return record;
}

Mr__TopicRecord *mr_topic_record(struct mr_arena *arena, const struct mr_id *id, size_t room)
{
    Mr__TopicRecord *record = MR_MESSAGE(arena, topic_record);
    record->id = borrow_id(id);
    record->partitions = mr_arena_alloc(arena, room * sizeof(void *));
    return record;
}

void mr_topic_record_add(struct mr_arena *arena, Mr__TopicRecord *topic, int32_t index,
                         const struct mr_partition_info *partition)
{
    Mr__PartitionRecord *record = MR_MESSAGE(arena, partition_record);
    record->index = index;
    record->leader = partition->leader;
    record->leader_epoch = partition->leader_epoch;
    record->partition_epoch = partition->partition_epoch;
    record->in_sync = partition->in_sync;
    record->eligible = partition->eligible;
    record->last_known = partition->last_known;
    record->min_in_sync = partition->min_in_sync;
    record->is_rebuilt = partition->is_rebuilt;
    record->forced_epoch = partition->forced_epoch;
    record->n_replicas = partition->replica_count;
    record->replicas =
        mr_arena_copy(arena, partition->replicas, record->n_replicas * sizeof(int32_t));
    topic->partitions[topic->n_partitions++] = record;
}

void mr_change_pack(Mr__Change *change, struct mr_buf *out)
{
    Mr__Changes one = MR__CHANGES__INIT;
    one.n_changes = 1;
    one.changes = &change;
    mr_message_pack(&one, out);
}

static Mr__TopicRecord *whole_topic(struct mr_arena *arena, const struct mr_topic_info *topic)
{
    Mr__TopicRecord *record = mr_topic_record(arena, &topic->id, (size_t)topic->partition_count);
    record->name = (char *)topic->name;
    record->settings = mr_settings_record(arena, &topic->settings);
    for (int32_t i = 0; i < topic->partition_count; i++)
        mr_topic_record_add(arena, record, i, &topic->partitions[i]);
    return record;
}

void mr_image_pack(const struct mr_image *image, struct mr_buf *out)
{
    struct mr_arena arena = {0};
    Mr__Change change = MR__CHANGE__INIT;
    change.version = image->version;
    change.is_snapshot = true;
    change.cluster_id = borrow_id(&image->cluster_id);
    change.secret = borrow_id(&image->secret);
    change.topic_defaults = mr_settings_record(&arena, &image->topic_defaults);
    change.group_settings = mr_settings_record(&arena, &image->group_settings);

    change.n_brokers = image->broker_count;
    change.brokers = MR_ARENA_NEW(&arena, Mr__BrokerRecord *, change.n_brokers);
    for (size_t i = 0; i < change.n_brokers; i++)
        change.brokers[i] = mr_broker_record(&arena, &image->brokers[i]);

    change.n_topics = image->topic_count;
    change.topics = MR_ARENA_NEW(&arena, Mr__TopicRecord *, change.n_topics);
    for (size_t i = 0; i < change.n_topics; i++)
        change.topics[i] = whole_topic(&arena, image->topics[i]);

    change.n_deleted_topics = image->deleted ? image->deleted->count : 0;
    change.deleted_topics = MR_ARENA_NEW(&arena, ProtobufCBinaryData, change.n_deleted_topics);
    for (size_t i = 0; i < change.n_deleted_topics; i++)
        change.deleted_topics[i] = borrow_id(&image->deleted->ids[i]);

    mr_change_pack(&change, out);
    mr_arena_free(&arena);
}

int mr_image_replay(const struct mr_image *image, struct mr_bytes packed,
                    const struct mr_image **out, struct mr_err *err)
{
    struct mr_arena arena = {0};
    void *unpacked;
    int rc = mr_message_unpack((struct mr_decoding){&arena, 65536 + 128 * packed.len},
                               &mr__changes__descriptor, (const uint8_t *)packed.data, packed.len,
                               &unpacked, err);
    const Mr__Changes *log = unpacked;
    mr_image_retain(image);
    for (size_t i = 0; rc == MR_OK && i < log->n_changes; i++) {
        const struct mr_image *next = NULL;
        rc = mr_image_apply(image, log->changes[i], &next, err);
        mr_image_release(image);
        image = next;
    }
    mr_arena_free(&arena);
    if (rc == MR_OK)
        *out = image;
    else
        mr_image_release(image);
    return rc;
}
