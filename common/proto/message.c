#include "common/proto/message.h"

struct records {
    Mr__Records message;
    struct mr_slice slice;
};

static const ProtobufCMessageDescriptor *body_type(const ProtobufCMessageDescriptor *envelope,
                                                   mr_api api)
{
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(envelope, api);
    return field ? field->descriptor : NULL;
}

const ProtobufCMessageDescriptor *mr_request_type(mr_api api)
{
    return body_type(&mr__request__descriptor, api);
}

const ProtobufCMessageDescriptor *mr_response_type(mr_api api)
{
    return body_type(&mr__response__descriptor, api);
}

void *mr_message_new(struct mr_arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = mr_arena_alloc(arena, type->sizeof_message);
    type->message_init(message);
    return message;
}

void *mr_messages_new(struct mr_arena *arena, const ProtobufCMessageDescriptor *type, size_t count)
{
    if (!count)
        return NULL;
    void **messages = mr_arena_alloc(arena, count * (sizeof(void *) + type->sizeof_message));
    for (size_t i = 0; i < count; i++) {
        messages[i] = (char *)(messages + count) + i * type->sizeof_message;
        type->message_init(messages[i]);
    }
    return messages;
}

Mr__Records *mr_records_new(struct mr_arena *arena, struct mr_slice slice)
{
    struct records *records = mr_arena_alloc(arena, sizeof *records);
    *records = (struct records){MR__RECORDS__INIT, slice};
    records->message.length = (uint32_t)slice.len;
    return &records->message;
}

struct mr_slice mr_records_slice(const Mr__Records *records)
{
    return records ? ((const struct records *)records)->slice : (struct mr_slice){0};
}

ProtobufCBinaryData mr_binary_copy(struct mr_arena *arena, const ProtobufCBinaryData *bytes)
{
    size_t len = bytes ? bytes->len : 0;
    return (ProtobufCBinaryData){len, mr_arena_copy(arena, len ? bytes->data : (uint8_t *)"", len)};
}

ProtobufCBinaryData mr_id_bytes(struct mr_arena *arena, const struct mr_id *id)
{
    return (ProtobufCBinaryData){sizeof *id, mr_arena_copy(arena, id, sizeof *id)};
}

struct mr_id mr_id_from(ProtobufCBinaryData bytes)
{
    struct mr_id id = {{0}};
    if (bytes.len == sizeof id)
        memcpy(&id, bytes.data, sizeof id);
    return id;
}

bool mr_secret_matches(const struct mr_id *secret, ProtobufCBinaryData shown)
{
    struct mr_id id = mr_id_from(shown);
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < sizeof id.bytes; i++)
        difference |= id.bytes[i] ^ secret->bytes[i];
    return !difference && shown.len == sizeof id.bytes;
}
