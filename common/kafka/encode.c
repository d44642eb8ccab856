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
    case MR_KAFKA_STRING:
        put_string(e, *(char *const *)value,
                   !f->count && mr_kafka_may_be_null(f, e->dialect.version));
        break;
    case MR_KAFKA_RECORDS: { /* Never null, which librdkafka cannot read. */
        struct mr_slice slice = mr_records_slice(*(Mr__Records *const *)value);
        put_length(e, (int64_t)slice.len, false);
        mr_out_add(e->out, slice);
        break;
    }
    case MR_KAFKA_STRUCT: put_struct(e, f->element, *(void *const *)value, f->bare); break;
    }
}

static void put_array(const struct encoder *e, const struct mr_kafka_field *f, const void *message)
{
    size_t count = MR_MEMBER(size_t, message, f->count);
    if (f->single) {
        MR_ASSERT(count == 1);
    } else if (f->null_flag ? MR_MEMBER(int32_t, message, f->null_flag) : !count) {
        put_length(e, mr_kafka_may_be_null(f, e->dialect.version) ? -1 : 0, false);
        return;
    } else {
        put_length(e, (int64_t)count, false);
    }
    size_t stride = f->type == MR_KAFKA_INT32 ? sizeof(int32_t) : sizeof(void *);
    for (size_t i = 0; i < count; i++)
        put_value(e, f, MR_MEMBER(char *, message, f->member) + i * stride);
}

static void put_struct(const struct encoder *e, const struct mr_kafka_layout *layout,
                       const void *message, bool bare)
{
    for (const struct mr_kafka_field *f = layout->fields; f->name; f++) {
        if (f->tagged || !mr_kafka_has(f, e->dialect.version))
            continue;
        if (f->count)
            put_array(e, f, message);
        else
            put_value(e, f, f->member ? (const char *)message + f->member : (void *)&f->constant);
    }
    if (e->dialect.flexible && !bare)
        mr_put8(&e->out->bytes, 0);
}

void mr_kafka_encode(struct mr_out *out, struct mr_kafka_dialect dialect,
                     const struct mr_kafka_layout *layout, const void *message)
{
    put_struct(&(struct encoder){out, dialect}, layout, message, false);
}
