#include "common/kafka/layout.h"

struct decoder {
    struct mr_decoding to;
    struct mr_reader r;
    struct mr_kafka_dialect dialect;
    const char *bad_field;
};

void mr_kafka_skip_tags(struct mr_reader *r)
{
    for (uint64_t count = mr_read_uvarint(r); count && !r->failed; count--) {
        mr_read_uvarint(r);
        mr_read_bytes(r, mr_read_uvarint(r));
    }
}

/* Returns -1 for null. What is counted takes a byte or more, so no length exceeds what is left. */
static int64_t read_length(struct decoder *d, bool is_short, bool nullable)
{
    int64_t len = d->dialect.flexible ? (int64_t)(mr_read_uvarint(&d->r) - 1)
                  : is_short          ? mr_read16(&d->r)
                                      : mr_read32(&d->r);
    if (len < (nullable ? -1 : 0) || len > (int64_t)mr_reader_left(&d->r))
        mr_reader_fail(&d->r);
    return d->r.failed ? -1 : len;
}

static void read_string(struct decoder *d, bool nullable, char **text)
{
    int64_t len = read_length(d, true, nullable);
    if (len < 0)
        return;
    *text = mr_arena_copy(d->to.arena, mr_read_bytes(&d->r, (size_t)len), (size_t)len);
    if (len > MR_STRING_MAX_BYTES || strlen(*text) != (size_t)len)
        mr_reader_fail(&d->r);
}

static void read_bytes(struct decoder *d, bool is_string, bool nullable, ProtobufCBinaryData *bytes)
{
    int64_t len = read_length(d, is_string, nullable);
    if (is_string && len > MR_STRING_MAX_BYTES)
        mr_reader_fail(&d->r);
    else if (len >= 0)
        *bytes = (ProtobufCBinaryData){
            (size_t)len,
            mr_arena_copy(d->to.arena, mr_read_bytes(&d->r, (size_t)len), (size_t)len)};
}

static void *read_struct(struct decoder *d, const struct mr_kafka_layout *layout, bool bare);

static void read_value(struct decoder *d, const struct mr_kafka_field *f, void *value)
{
    bool nullable = !f->count && mr_kafka_may_be_null(f, d->dialect.version);
    switch (f->type) {
    case MR_KAFKA_BOOL: *(int32_t *)value = mr_read8(&d->r) != 0; break;
    case MR_KAFKA_INT8: *(int32_t *)value = (int32_t)mr_read8(&d->r); break;
    case MR_KAFKA_INT16: *(int32_t *)value = mr_read16(&d->r); break;
    case MR_KAFKA_INT32: *(int32_t *)value = mr_read32(&d->r); break;
    case MR_KAFKA_INT64: *(int64_t *)value = mr_read64(&d->r); break;
    case MR_KAFKA_UUID: {
        const struct mr_id *id = (const void *)mr_read_bytes(&d->r, sizeof *id);
        if (id && mr_id_is_set(id))
            *(ProtobufCBinaryData *)value = mr_id_bytes(d->to.arena, id);
        break;
    }
    case MR_KAFKA_STRING: read_string(d, nullable, value); break;
    case MR_KAFKA_RAW_STRING:
    case MR_KAFKA_BYTES: read_bytes(d, f->type == MR_KAFKA_RAW_STRING, nullable, value); break;
    case MR_KAFKA_RECORDS: {
        int64_t len = read_length(d, false, true);
        if (len > 0)
            *(Mr__Records **)value =
                mr_records_new(d->to.arena, (struct mr_slice){mr_read_bytes(&d->r, (size_t)len),
                                                              .len = (size_t)len});
        break;
    }
    case MR_KAFKA_STRUCT:
        if (!nullable || mr_read8(&d->r) >= 0)
            *(void **)value = read_struct(d, f->element, f->bare);
        break;
    }
}

static bool has_room(struct decoder *d, size_t bytes)
{
    if (d->to.arena->used_bytes + bytes > d->to.max_arena_bytes)
        mr_reader_fail(&d->r);
    return !d->r.failed;
}

static void read_array(struct decoder *d, const struct mr_kafka_field *f, void *message)
{
    bool nullable = mr_kafka_may_be_null(f, d->dialect.version);
    int64_t count = f->single ? 1 : read_length(d, false, nullable);
    if (f->null_flag) /* A version that has no null says it with an empty array. */
        MR_MEMBER(int32_t, message, f->null_flag) = count == (nullable ? -1 : 0);
    size_t stride = mr_kafka_stride(f);
    if (count <= 0 || !has_room(d, (size_t)count * stride))
        return;
    char *elements = mr_arena_alloc(d->to.arena, (size_t)count * stride);
    MR_MEMBER(char *, message, f->member) = elements;
    MR_MEMBER(size_t, message, f->count) = (size_t)count;
    for (size_t i = 0; i < (size_t)count && has_room(d, 0); i++)
        read_value(d, f, elements + i * stride);
}

static void read_field(struct decoder *d, const struct mr_kafka_field *f, void *message)
{
    union {
        int32_t narrow;
        int64_t wide;
        char *text;
    } ignored;
    if (f->count)
        read_array(d, f, message);
    else
        read_value(d, f, f->member ? (char *)message + f->member : (void *)&ignored);
}

static void read_tags(struct decoder *d, const struct mr_kafka_layout *layout, void *message)
{
    for (uint64_t count = mr_read_uvarint(&d->r); count && !d->r.failed; count--) {
        uint64_t tag = mr_read_uvarint(&d->r), len = mr_read_uvarint(&d->r);
        const uint8_t *data = mr_read_bytes(&d->r, len);
        for (const struct mr_kafka_field *f = layout->fields; f->name && !d->r.failed; f++) {
            if (!f->tagged || f->tag != tag || !mr_kafka_has(f, d->dialect.version))
                continue;
            struct decoder inner = {d->to, mr_reader(data, len), d->dialect, NULL};
            read_field(&inner, f, message);
            if (inner.r.failed)
                mr_reader_fail(&d->r);
        }
    }
}

static void *read_struct(struct decoder *d, const struct mr_kafka_layout *layout, bool bare)
{
    void *message = mr_message_new(d->to.arena, layout->type);
    for (const struct mr_kafka_field *f = layout->fields; f->name; f++) {
        if (f->tagged || !mr_kafka_has(f, d->dialect.version))
            continue;
        read_field(d, f, message);
        if (d->r.failed) {
            d->bad_field = d->bad_field ? d->bad_field : f->name;
            return message;
        }
    }
    if (d->dialect.flexible && !bare)
        read_tags(d, layout, message);
    return message;
}

int mr_kafka_decode(struct mr_decoding to, struct mr_reader *r, struct mr_kafka_dialect dialect,
                    const struct mr_kafka_layout *layout, void **message, struct mr_err *err)
{
    struct decoder d = {to, *r, dialect, r->failed ? "header" : NULL};
    *message = read_struct(&d, layout, false);
    if (d.r.failed)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "%s version %d is cut short, malformed or too large at its %s",
                          layout->type->short_name, dialect.version,
                          d.bad_field ? d.bad_field : "tagged fields");
    return MR_OK;
}
