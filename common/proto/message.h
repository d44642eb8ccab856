/* The protobuf-c structs that both protocols fill, kept in arenas.
 *
 * Ignore the has_ flags: the encoder derives them, an absent number has its default, and absent
 * bytes have NULL data. A string whose default is "" is never NULL in a decoded message. */
#pragma once

#include "common/base/arena.h"
#include "common/base/id.h"
#include "common/net/out.h"
#include "common/proto/millrace.pb-c.h"

/* A request is named by its field in the envelope: MR_API_OF(PRODUCE). */
typedef Mr__Request__BodyCase mr_api;
#define MR_API_OF(name) MR__REQUEST__BODY_##name
enum { MR_API_FIRST = 100 }; /* The field of Kafka's key 0. */

enum { MR_STRING_MAX_BYTES = INT16_MAX }; /* What Kafka's protocol can carry. */

/* NULL for a request that this version does not know. */
const ProtobufCMessageDescriptor *mr_request_type(mr_api api);
const ProtobufCMessageDescriptor *mr_response_type(mr_api api);

/* Messages with their defaults. The second returns an array of pointers. */
void *mr_message_new(struct mr_arena *arena, const ProtobufCMessageDescriptor *type);
void *mr_messages_new(struct mr_arena *arena, const ProtobufCMessageDescriptor *type, size_t count);
#define MR_MESSAGE(arena, type) mr_message_new((arena), &mr__##type##__descriptor)
/* Fills a repeated field: MR_REPEAT(arena, response, topics, fetched_topic, 3). */
#define MR_REPEAT(arena, message, field, type, count) \
    ((message)->n_##field = (count),                  \
     (message)->field = mr_messages_new((arena), &mr__##type##__descriptor, (message)->n_##field))

/* Batches travel beside a message, not in it. Encoding a message hands its slices to the output.
 * The slices of a decoded message point into the frame. */
Mr__Records *mr_records_new(struct mr_arena *arena, struct mr_slice slice);
/* Empty for NULL. The records must come from a decoder or from mr_records_new. */
struct mr_slice mr_records_slice(const Mr__Records *records);

ProtobufCBinaryData mr_binary_copy(struct mr_arena *arena, const ProtobufCBinaryData *bytes);
ProtobufCBinaryData mr_id_bytes(struct mr_arena *arena, const struct mr_id *id);
struct mr_id mr_id_from(ProtobufCBinaryData bytes); /* Unset unless there are 16 bytes. */
/* Takes the same time wherever the two differ. */
bool mr_secret_matches(const struct mr_id *secret, ProtobufCBinaryData shown);

/* A request or a response, as either protocol carries it. */
struct mr_envelope {
    mr_api api;
    int32_t id;
    int kafka_version;         /* Kafka's protocol only. */
    const char *client_id;     /* Requests only. */
    int error;                 /* Native responses only, in place of a body. */
    const char *error_message; /* The same. */
    void *body;
};

/* Where a decoder allocates, and how much: one byte from a peer can stand for a whole struct. */
struct mr_decoding {
    struct mr_arena *arena;
    size_t max_arena_bytes;
};
