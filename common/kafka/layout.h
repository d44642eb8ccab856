/* A layout lists the fields of one of Kafka's structs in wire order, and says which member of a
 * protobuf-c struct each fills. Tagged fields come last, in the order of their tags. Those that a
 * layout does not list are skipped on reading. */
#pragma once

#include "common/kafka/kafka.h"

enum mr_kafka_type {
    MR_KAFKA_BOOL,
    MR_KAFKA_INT8,
    MR_KAFKA_INT16,
    MR_KAFKA_INT32,
    MR_KAFKA_INT64,
    MR_KAFKA_UUID,
    MR_KAFKA_STRING,
    MR_KAFKA_RAW_STRING, /* Kept as bytes, so it may hold a NUL. */
    MR_KAFKA_BYTES,
    MR_KAFKA_RECORDS,
    MR_KAFKA_STRUCT,
};

struct mr_kafka_field {
    const char *name; /* NULL ends the layout. */
    enum mr_kafka_type type;
    int since, before; /* The versions that have it. A before of 0 sets no end. */
    bool nullable;
    int nullable_since;
    size_t member; /* Its offset; 0 for a number or a string that is ignored on reading. */
    int constant;  /* What is written for that number. That string is written null or empty. */

    /* It is the start of the tagged field numbered tag, which is written unless it is NULL, an
     * empty array, or a number that equals constant. */
    bool tagged;
    uint32_t tag;

    const struct mr_kafka_layout *element; /* Of a struct, or of the structs of an array. */
    bool bare;                             /* That struct has no tagged fields. */

    /* For arrays: */
    size_t count;      /* The offset of the n_ member. */
    size_t null_flag;  /* The offset of a bool that stands for null. Without it, empty does. */
    bool writes_empty; /* Null may be read, but is never written. */
    bool single;       /* The wire holds only the first element, with no count. */
};

struct mr_kafka_layout {
    const ProtobufCMessageDescriptor *type;
    const struct mr_kafka_field *fields;
};

/* Each ends with a zeroed row. */
extern const struct mr_kafka_api mr_kafka_data_apis[], mr_kafka_admin_apis[], mr_kafka_txn_apis[],
    mr_kafka_group_apis[];
extern const struct mr_kafka_api mr_kafka_acl_apis[], mr_kafka_inventory_apis[];

struct mr_kafka_dialect {
    int version;
    bool flexible; /* Lengths are varints, and structs end with tagged fields. */
};

void mr_kafka_encode(struct mr_out *out, struct mr_kafka_dialect dialect,
                     const struct mr_kafka_layout *layout, const void *message);
MR_MUST_USE int mr_kafka_decode(struct mr_decoding to, struct mr_reader *r,
                                struct mr_kafka_dialect dialect,
                                const struct mr_kafka_layout *layout, void **message,
                                struct mr_err *err);
void mr_kafka_skip_tags(struct mr_reader *r);

static inline bool mr_kafka_has(const struct mr_kafka_field *field, int version)
{
    return version >= field->since && (!field->before || version < field->before);
}

static inline bool mr_kafka_may_be_null(const struct mr_kafka_field *field, int version)
{
    return field->nullable && version >= field->nullable_since;
}

/* The distance between the elements of an array. */
static inline size_t mr_kafka_stride(const struct mr_kafka_field *field)
{
    return field->type <= MR_KAFKA_INT32   ? sizeof(int32_t)
           : field->type == MR_KAFKA_INT64 ? sizeof(int64_t)
                                           : sizeof(void *);
}

#define MR_MEMBER(type, message, offset) (*(type *)(void *)((char *)(message) + (offset)))

/* The rows, for the struct that T names. A member of the wrong C type does not compile. */
#ifdef MR_KAFKA_LAYOUT_ROWS
#define AT(c_type, name) _Generic(((T *)0)->name, __typeof__(c_type) : offsetof(T, name))
#define ROW(kind, label, ...)                                 \
    {                                                         \
        .name = (label), .type = MR_KAFKA_##kind, __VA_ARGS__ \
    }
#define BOOL(name, ...) ROW(BOOL, #name, .member = AT(int32_t, name), __VA_ARGS__)
#define INT8(name, ...) ROW(INT8, #name, .member = AT(int32_t, name), __VA_ARGS__)
#define INT16(name, ...) ROW(INT16, #name, .member = AT(int32_t, name), __VA_ARGS__)
#define INT32(name, ...) ROW(INT32, #name, .member = AT(int32_t, name), __VA_ARGS__)
#define INT64(name, ...) ROW(INT64, #name, .member = AT(int64_t, name), __VA_ARGS__)
#define UUID(name, ...) ROW(UUID, #name, .member = AT(ProtobufCBinaryData, name), __VA_ARGS__)
#define STRING(name, ...) ROW(STRING, #name, .member = AT(char *, name), __VA_ARGS__)
#define RAW_STRING(name, ...) \
    ROW(RAW_STRING, #name, .member = AT(ProtobufCBinaryData, name), __VA_ARGS__)
#define BYTES(name, ...) ROW(BYTES, #name, .member = AT(ProtobufCBinaryData, name), __VA_ARGS__)
#define STRUCT(name, layout, ...) \
    ROW(STRUCT, #name, .member = AT(layout##_type *, name), .element = &(layout), __VA_ARGS__)
#define RECORDS(name) ROW(RECORDS, #name, .member = AT(Mr__Records *, name))
#define CONSTANT(kind, name, value, ...) ROW(kind, #name, .constant = (value), __VA_ARGS__)
#define LIST(kind, c_type, name, ...) \
    ROW(kind, #name, .member = AT(c_type, name), .count = offsetof(T, n_##name), __VA_ARGS__)
#define INT8S(name, ...) LIST(INT8, int32_t *, name, __VA_ARGS__)
#define INT32S(name, ...) LIST(INT32, int32_t *, name, __VA_ARGS__)
#define INT64S(name, ...) LIST(INT64, int64_t *, name, __VA_ARGS__)
#define STRINGS(name, ...) LIST(STRING, char **, name, __VA_ARGS__)
#define STRUCTS(name, layout, ...) \
    LIST(STRUCT, layout##_type **, name, .element = &(layout), __VA_ARGS__)
#define NULLABLE(version) .nullable = true, .nullable_since = (version)
#define TAGGED(number) .tagged = true, .tag = (number)
#define THROTTLE(version) CONSTANT(INT32, throttle_time_ms, 0, .since = (version))
#define LAYOUT(name, message, ...)                                            \
    typedef T name##_type MR_UNUSED;                                          \
    static const struct mr_kafka_layout name = {&mr__##message##__descriptor, \
                                                (const struct mr_kafka_field[]){__VA_ARGS__, {0}}}
#endif
