/* Both codecs, on messages that are filled at random through their descriptors. */
#include "common/kafka/kafka.h"
#include "common/proto/native.h"
#include "tests/unit/unit.h"

enum { KAFKA_KEYS = 100, MAX_DEPTH = 12 };

static void *random_message(struct mr_arena *arena, const ProtobufCMessageDescriptor *type,
                            uint64_t *seed, int depth);

static size_t fill_value(struct mr_arena *arena, const ProtobufCFieldDescriptor *field, void *value,
                         uint64_t *seed, int depth)
{
    uint64_t number = mr_test_random(seed, 100) + 1;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)value = random_message(arena, field->descriptor, seed, depth + 1);
        return sizeof(void *);
    case PROTOBUF_C_TYPE_STRING:
        *(char **)value = mr_arena_printf(arena, "text %d", (int)number);
        return sizeof(char *);
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)value = mr_id_bytes(arena, &(struct mr_id){{(uint8_t)number}});
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_BOOL: *(int32_t *)value = (int32_t)(number % 2); return sizeof(int32_t);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64: *(int64_t *)value = (int64_t)number << 40; return sizeof(int64_t);
    default: *(int32_t *)value = (int32_t)number; return sizeof(int32_t);
    }
}

static void *random_message(struct mr_arena *arena, const ProtobufCMessageDescriptor *type,
                            uint64_t *seed, int depth)
{
    /* protobuf-c recurses without limit, so a message that could hold itself would crash it. */
    ck_assert_msg(depth < MAX_DEPTH, "%s contains itself", type->name);
    if (type == &mr__records__descriptor)
        return mr_records_new(arena, (struct mr_slice){(const uint8_t *)"some batches",
                                                       .len = 1 + mr_test_random(seed, 12)});
    char *message = mr_message_new(arena, type);
    for (const ProtobufCFieldDescriptor *f = type->fields; f < type->fields + type->n_fields; f++) {
        char *value = message + f->offset;
        size_t count = 1;
        if (f->label == PROTOBUF_C_LABEL_REPEATED) {
            bool is_single = strstr(type->name, "FindCoordinator") ||
                             strstr(type->name, "OffsetFetchRe") ||
                             strstr(type->name, "LeaveGroup");
            count = is_single ? 1 : 1 + mr_test_random(seed, 2);
            memcpy(message + f->quantifier_offset, &count, sizeof count);
            value = *(char **)(void *)value = mr_arena_alloc(arena, 16 * count);
        }
        while (count--)
            value += fill_value(arena, f, value, seed, depth);
    }
    return message;
}

struct codec {
    void (*write)(struct mr_out *, const struct mr_envelope *);
    int (*read)(struct mr_decoding, const uint8_t *, struct mr_envelope *, struct mr_err *);
    const ProtobufCMessageDescriptor *(*type)(mr_api);
    size_t header_bytes;
};

static const struct codec codecs[] = {
    {mr_kafka_write_request, mr_kafka_read_request, mr_request_type, MR_KAFKA_HEADER_BYTES},
    {mr_kafka_write_response, mr_kafka_read_response, mr_response_type, MR_KAFKA_HEADER_BYTES},
    {mr_native_write_request, mr_native_read_request, mr_request_type, MR_NATIVE_HEADER_BYTES},
    {mr_native_write_response, mr_native_read_response, mr_response_type, MR_NATIVE_HEADER_BYTES},
};

static void check_codec(const struct codec *codec, mr_api api, int version, uint64_t seed)
{
    struct mr_arena arena = {0};
    struct mr_decoding to = {&arena, 64 << 20};
    struct mr_envelope sent = {api, 77, version, "me",
                               .body = random_message(&arena, codec->type(api), &seed, 0)};
    struct mr_envelope got = {.api = api, .kafka_version = version};
    struct mr_out first = {0}, second = {0};
    codec->write(&first, &sent);
    ASSERT_OK(codec->read(to, first.bytes.data, &got, &err));
    ck_assert_int_eq(got.id, 77);
    codec->write(&second, &got);
    ck_assert_uint_eq(second.bytes.len, first.bytes.len);
    ck_assert_mem_eq(second.bytes.data, first.bytes.data, first.bytes.len);

    /* A frame of its exact size lets the sanitizers see a read past the end. */
    for (int i = 0; i < 40; i++) {
        size_t len = first.bytes.len - codec->header_bytes;
        uint8_t *frame = memcpy(mr_alloc(first.bytes.len), first.bytes.data, first.bytes.len);
        frame[codec->header_bytes + mr_test_random(&seed, len)] =
            (uint8_t)mr_test_random(&seed, 256);
        struct mr_err err = {0};
        got = (struct mr_envelope){.api = api, .kafka_version = version};
        if (codec->read(to, frame, &got, &err) != MR_OK && !*err.message)
            ck_abort_msg("a failure without a cause");
        free(frame);
    }
    mr_out_free(&first);
    mr_out_free(&second);
    mr_arena_free(&arena);
}

TEST_EACH(every_version_round_trips_and_survives_damage, MR_COUNT(codecs))
{
    int checked = 0;
    for (int key = 0; key < KAFKA_KEYS; key++) {
        const struct mr_kafka_api *api = mr_kafka_api((mr_api)(MR_API_FIRST + key));
        if (!api)
            continue;
        for (int version = api->min_version; version <= api->max_version; version++)
            check_codec(&codecs[_i], api->api, version, (uint64_t)checked++);
    }
    ck_assert_int_gt(checked, 90);
}

TEST(a_native_string_cannot_hide_text_behind_a_nul)
{
    struct mr_arena arena = {0};
    void *message;
    ASSERT_FAILS(mr_message_unpack((struct mr_decoding){&arena, 4096}, &mr__topic_name__descriptor,
                                   (const uint8_t *)"\x0a\x03x\0y", 5, &message, &err),
                 MR_ERR_INVALID_REQUEST, "name holds a NUL");
    mr_arena_free(&arena);
}
