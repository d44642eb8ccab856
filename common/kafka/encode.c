#include "common/kafka/layout.h"

struct encoder {
    struct mr_out *out;
    struct mr_kafka_dialect dialect;
};

/* A length of -1 is null. */
static void put_length(const struct encoder *e, int64_t len, bool is_short)
{
    if (e->dialect.flexible)
        mr_put_uvarint(&e->out->bytes, (uint64_t)(len + 1));
    else if (is_short)
        mr_put16(&e->out->bytes, (int16_t)len);
    else
        mr_put32(&e->out->bytes, (int32_t)len);
}

static void put_string(const struct encoder *e, const char *text, bool nullable)
{
    size_t len = text ? strnlen(text, MR_STRING_MAX_BYTES) : 0;
    put_length(e, !text && nullable ? -1 : (int64_t)len, true);
    mr_put_bytes(&e->out->bytes, text, len);
}

static void put_bytes(const struct encoder *e, ProtobufCBinaryData bytes, bool is_string,
                      bool nullable)
{
    size_t len = bytes.data ? MR_MIN(bytes.len, is_string ? MR_STRING_MAX_BYTES : SIZE_MAX) : 0;
    put_length(e, !bytes.data && nullable ? -1 : (int64_t)len, is_string);
    mr_put_bytes(&e->out->bytes, bytes.data, len);
}

/* A number too large for its field becomes the nearest that fits, which the peer will refuse. */
static int32_t clamp(const void *value, int32_t max)
{
    return MR_MAX(MR_MIN(*(const int32_t *)value, max), -max - 1);
}

static void put_struct(const struct encoder *e, const struct mr_kafka_layout *layout,
                       const void *message, bool bare);

static void put_value(const struct encoder *e, const struct mr_kafka_field *f, const void *value)
{
    struct mr_buf *bytes = &e->out->bytes;
    bool nullable = !f->count && mr_kafka_may_be_null(f, e->dialect.version);
    switch (f->type) {
    case MR_KAFKA_BOOL: mr_put8(bytes, *(const int32_t *)value != 0); break;
    case MR_KAFKA_INT8: mr_put8(bytes, clamp(value, INT8_MAX)); break;
    case MR_KAFKA_INT16: mr_put16(bytes, (int16_t)clamp(value, INT16_MAX)); break;
    case MR_KAFKA_INT32: mr_put32(bytes, *(const int32_t *)value); break;
    case MR_KAFKA_INT64:
        mr_put64(bytes, f->member ? *(const int64_t *)value : (int64_t)f->constant);
        break;
    case MR_KAFKA_UUID:
        mr_put_bytes(bytes, mr_id_from(*(const ProtobufCBinaryData *)value).bytes, 16);
        break;
    case MR_KAFKA_STRING: put_string(e, f->member ? *(char *const *)value : NULL, nullable); break;
    case MR_KAFKA_RAW_STRING:
    case MR_KAFKA_BYTES:
        put_bytes(e, *(const ProtobufCBinaryData *)value, f->type == MR_KAFKA_RAW_STRING, nullable);
        break;
    case MR_KAFKA_RECORDS: { /* Never null, which librdkafka cannot read. */
        struct mr_slice slice = mr_records_slice(*(Mr__Records *const *)value);
        put_length(e, (int64_t)slice.len, false);
        mr_out_add(e->out, slice);
        break;
    }
    case MR_KAFKA_STRUCT: {
        const void *nested = *(void *const *)value;
        if (nullable)
            mr_put8(bytes, nested ? 1 : -1);
        if (nested) {
            put_struct(e, f->element, nested, f->bare);
        } else if (!nullable) {
            struct mr_arena arena = {0};
            put_struct(e, f->element, mr_message_new(&arena, f->element->type), f->bare);
            mr_arena_free(&arena);
        }
        break;
    }
    }
}

static void put_array(const struct encoder *e, const struct mr_kafka_field *f, const void *message)
{
    size_t count = MR_MEMBER(size_t, message, f->count);
    if (f->single) {
        MR_ASSERT(count == 1);
    } else if (f->null_flag ? MR_MEMBER(int32_t, message, f->null_flag) : !count) {
        put_length(e, mr_kafka_may_be_null(f, e->dialect.version) && !f->writes_empty ? -1 : 0,
                   false);
        return;
    } else {
        put_length(e, (int64_t)count, false);
    }
    size_t stride = mr_kafka_stride(f);
    for (size_t i = 0; i < count; i++)
        put_value(e, f, MR_MEMBER(char *, message, f->member) + i * stride);
}

static void put_field(const struct encoder *e, const struct mr_kafka_field *f, const void *message)
{
    if (f->count)
        put_array(e, f, message);
    else
        put_value(e, f, f->member ? (const char *)message + f->member : (void *)&f->constant);
}

static bool has_tag(const struct encoder *e, const struct mr_kafka_field *f, const void *message)
{
    if (!f->tagged || !f->member || !mr_kafka_has(f, e->dialect.version))
        return false;
    if (f->count)
        return MR_MEMBER(size_t, message, f->count);
    if (f->type <= MR_KAFKA_INT32)
        return MR_MEMBER(int32_t, message, f->member) != f->constant;
    if (f->type == MR_KAFKA_INT64)
        return MR_MEMBER(int64_t, message, f->member) != f->constant;
    if (f->type == MR_KAFKA_STRING || f->type == MR_KAFKA_STRUCT)
        return MR_MEMBER(void *, message, f->member);
    return MR_MEMBER(ProtobufCBinaryData, message, f->member).data;
}

static void put_tags(const struct encoder *e, const struct mr_kafka_field *first,
                     const void *message)
{
    uint64_t count = 0;
    for (const struct mr_kafka_field *f = first; f->name; f++)
        count += has_tag(e, f, message);
    mr_put_uvarint(&e->out->bytes, count);
    for (const struct mr_kafka_field *f = first; count && f->name; f++) {
        if (!has_tag(e, f, message))
            continue;
        struct mr_out value = {0}; /* Its size goes first. No tagged field holds records. */
        put_field(&(struct encoder){&value, e->dialect}, f, message);
        mr_put_uvarint(&e->out->bytes, f->tag);
        mr_put_uvarint(&e->out->bytes, value.bytes.len);
        mr_put_bytes(&e->out->bytes, value.bytes.data, value.bytes.len);
        mr_buf_free(&value.bytes);
    }
}

static void put_struct(const struct encoder *e, const struct mr_kafka_layout *layout,
                       const void *message, bool bare)
{
    const struct mr_kafka_field *f = layout->fields;
    for (; f->name && !f->tagged; f++)
        if (mr_kafka_has(f, e->dialect.version))
            put_field(e, f, message);
    if (e->dialect.flexible && !bare)
        put_tags(e, f, message);
}

void mr_kafka_encode(struct mr_out *out, struct mr_kafka_dialect dialect,
                     const struct mr_kafka_layout *layout, const void *message)
{
    put_struct(&(struct encoder){out, dialect}, layout, message, false);
}
