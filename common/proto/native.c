#include "common/proto/native.h"

#define MEMBER(type, message, offset) ((type *)(void *)((char *)(message) + (offset)))

/* The values that a field holds: how many, and where the first is. */
struct values {
    size_t count;
    void *first;
};

static struct values values_of(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    void *member = MEMBER(void, message, field->offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return (struct values){*MEMBER(size_t, message, field->quantifier_offset),
                               *(void **)member};
    bool absent = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
                  *MEMBER(uint32_t, message, field->quantifier_offset) != field->id;
    return (struct values){!absent, member};
}

static bool differs_from_default(const ProtobufCFieldDescriptor *field, const void *value)
{
    static const int64_t zero;
    const void *initial = field->default_value ? field->default_value : &zero;
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES: return ((const ProtobufCBinaryData *)value)->data;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE: return memcmp(value, initial, 8) != 0;
    default: return memcmp(value, initial, 4) != 0;
    }
}

struct payload {
    struct mr_slice *slices;
    size_t count, bytes;
};

/* protobuf-c silently drops a value whose has_ flag is unset, so the flags are all set here. */
static void prepare(ProtobufCMessage *message, struct payload *payload)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (type == &mr__records__descriptor) {
        MR_PUSH(payload->slices, payload->count, mr_records_slice((Mr__Records *)message));
        payload->bytes += ((Mr__Records *)message)->length;
    }
    for (const ProtobufCFieldDescriptor *f = type->fields; f < type->fields + type->n_fields; f++) {
        struct values values = values_of(message, f);
        if (f->type == PROTOBUF_C_TYPE_MESSAGE) {
            for (size_t i = 0; i < values.count; i++)
                if (((void **)values.first)[i])
                    prepare(((void **)values.first)[i], payload);
        } else if (f->type != PROTOBUF_C_TYPE_STRING && f->label == PROTOBUF_C_LABEL_OPTIONAL &&
                   !(f->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) {
            *MEMBER(protobuf_c_boolean, message, f->quantifier_offset) =
                differs_from_default(f, values.first);
        }
    }
}

static size_t pack(ProtobufCMessage *message, struct mr_buf *out, struct payload *payload)
{
    prepare(message, payload);
    return protobuf_c_message_pack(message,
                                   mr_buf_extend(out, protobuf_c_message_get_packed_size(message)));
}

void mr_message_pack(void *message, struct mr_buf *out)
{
    struct payload payload = {0};
    pack(message, out, &payload);
    MR_ASSERT(!payload.slices);
}

static void write_frame(struct mr_out *out, ProtobufCMessage *envelope)
{
    struct payload payload = {0};
    size_t header_at = out->bytes.len;
    mr_buf_extend(&out->bytes, MR_NATIVE_HEADER_BYTES);
    size_t envelope_bytes = pack(envelope, &out->bytes, &payload);
    mr_store32(out->bytes.data + header_at, (int32_t)envelope_bytes);
    mr_store32(out->bytes.data + header_at + 4, (int32_t)payload.bytes);
    for (size_t i = 0; i < payload.count; i++)
        mr_out_add(out, payload.slices[i]);
    free(payload.slices);
}

/* The bodies share a union, so any one of them stands for all. */
void mr_native_write_request(struct mr_out *out, const struct mr_envelope *request)
{
    Mr__Request message = MR__REQUEST__INIT;
    message.id = request->id;
    message.client_id = (char *)request->client_id;
    message.body_case = request->api;
    message.produce = request->body;
    write_frame(out, &message.base);
}

void mr_native_write_response(struct mr_out *out, const struct mr_envelope *response)
{
    Mr__Response message = MR__RESPONSE__INIT;
    message.id = response->id;
    message.error = response->error;
    message.error_message = (char *)response->error_message;
    message.body_case = (Mr__Response__BodyCase)(response->body ? response->api : 0);
    message.produce = response->body;
    write_frame(out, &message.base);
}

size_t mr_native_frame_size(const uint8_t *header)
{
    return MR_NATIVE_HEADER_BYTES + (size_t)(uint32_t)mr_load32(header) +
           (uint32_t)mr_load32(header + 4);
}

/* Stores each size before its allocation, which is the only way to learn a string's true length. */
static void *allocate(void *context, size_t size)
{
    struct mr_decoding *to = context;
    if (to->arena->used_bytes + size > to->max_arena_bytes)
        return NULL;
    size_t *header = mr_arena_alloc(to->arena, sizeof size + size);
    *header = size;
    return header + 1;
}

static void keep(MR_UNUSED void *context, MR_UNUSED void *memory)
{
}

static int check_string(const ProtobufCFieldDescriptor *field, const char *text, struct mr_err *err)
{
    if (!text || text == field->default_value)
        return MR_OK;
    size_t len = ((const size_t *)(const void *)text)[-1] - 1;
    if (len > MR_STRING_MAX_BYTES || strlen(text) != len)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST, "%s holds a NUL or is over %d bytes",
                          field->name, MR_STRING_MAX_BYTES);
    return MR_OK;
}

/* Checks what protobuf-c does not, and gives each Records its part of the payload. */
static int finish(struct mr_arena *arena, void **slot, struct mr_reader *payload,
                  struct mr_err *err)
{
    ProtobufCMessage *message = *slot;
    const ProtobufCMessageDescriptor *type = message->descriptor;
    int rc = MR_OK;
    for (const ProtobufCFieldDescriptor *f = type->fields; f < type->fields + type->n_fields; f++) {
        struct values values = values_of(message, f);
        void **pointers = values.first;
        if (f->type == PROTOBUF_C_TYPE_MESSAGE) {
            for (size_t i = 0; rc == MR_OK && i < values.count; i++)
                rc = pointers[i] ? finish(arena, &pointers[i], payload, err) : MR_OK;
        } else if (f->type == PROTOBUF_C_TYPE_STRING) {
            for (size_t i = 0; rc == MR_OK && i < values.count; i++)
                rc = check_string(f, pointers[i], err);
        } else if (f->type == PROTOBUF_C_TYPE_BYTES && f->label == PROTOBUF_C_LABEL_OPTIONAL) {
            ProtobufCBinaryData *bytes = values.first;
            if (*MEMBER(protobuf_c_boolean, message, f->quantifier_offset) && !bytes->len)
                bytes->data = (uint8_t *)"";
        }
    }
    if (rc == MR_OK && type == &mr__records__descriptor) {
        const Mr__Records *plain = *slot;
        const uint8_t *data = mr_read_bytes(payload, plain->length);
        if (payload->failed)
            return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                              "the records' lengths add up to more than the frame's payload");
        *slot = mr_records_new(arena, (struct mr_slice){.data = data, .len = plain->length});
        *(Mr__Records *)*slot = *plain;
    }
    return rc;
}

static int unpack(struct mr_decoding to, const ProtobufCMessageDescriptor *type,
                  const uint8_t *data, size_t len, size_t payload_len, void **message,
                  struct mr_err *err)
{
    ProtobufCAllocator allocator = {allocate, keep, &to};
    if (!(*message = protobuf_c_message_unpack(type, &allocator, len, data)))
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "the bytes are not a valid %s, or it has too many parts", type->name);
    struct mr_reader payload = mr_reader(len ? data + len : data, payload_len);
    int rc = finish(to.arena, message, &payload, err);
    if (rc == MR_OK && mr_reader_left(&payload))
        rc = mr_err_set(err, MR_ERR_INVALID_REQUEST,
                        "no records claim the payload's last %zu bytes", mr_reader_left(&payload));
    return rc;
}

int mr_message_unpack(struct mr_decoding to, const ProtobufCMessageDescriptor *type,
                      const uint8_t *data, size_t len, void **message, struct mr_err *err)
{
    return unpack(to, type, data, len, 0, message, err);
}

static int read_frame(struct mr_decoding to, const ProtobufCMessageDescriptor *type,
                      const uint8_t *frame, void **message, struct mr_err *err)
{
    return unpack(to, type, frame + MR_NATIVE_HEADER_BYTES, (uint32_t)mr_load32(frame),
                  (uint32_t)mr_load32(frame + 4), message, err);
}

int mr_native_read_request(struct mr_decoding to, const uint8_t *frame, struct mr_envelope *request,
                           struct mr_err *err)
{
    void *unpacked;
    int rc = read_frame(to, &mr__request__descriptor, frame, &unpacked, err);
    const Mr__Request *m = unpacked;
    if (m)
        *request = (struct mr_envelope){
            .api = m->body_case, .id = m->id, .client_id = m->client_id, .body = m->produce};
    if (rc == MR_OK && !request->api)
        rc = mr_err_set(err, MR_ERR_UNSUPPORTED_VERSION,
                        "the request has no body that this version knows");
    return rc;
}

int mr_native_read_response(struct mr_decoding to, const uint8_t *frame,
                            struct mr_envelope *response, struct mr_err *err)
{
    void *unpacked;
    int rc = read_frame(to, &mr__response__descriptor, frame, &unpacked, err);
    const Mr__Response *m = unpacked;
    if (m)
        *response = (struct mr_envelope){.api = (mr_api)m->body_case,
                                         .id = m->id,
                                         .error = m->error,
                                         .error_message = m->error_message,
                                         .body = m->produce};
    return rc;
}
