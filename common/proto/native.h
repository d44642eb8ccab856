/* The native protocol's frames: the envelope's length, the payload's length, and then both. */
#pragma once

#include "common/base/err.h"
#include "common/proto/message.h"

#define MR_NATIVE_GREETING "MILL"
enum { MR_NATIVE_GREETING_BYTES = 4, MR_NATIVE_HEADER_BYTES = 8 };

size_t mr_native_frame_size(const uint8_t *header);

void mr_native_write_request(struct mr_out *out, const struct mr_envelope *request);
void mr_native_write_response(struct mr_out *out, const struct mr_envelope *response);

/* These fill in the id, if it can be read, even when they fail. */
MR_MUST_USE int mr_native_read_request(struct mr_decoding to, const uint8_t *frame,
                                       struct mr_envelope *request, struct mr_err *err);
MR_MUST_USE int mr_native_read_response(struct mr_decoding to, const uint8_t *frame,
                                        struct mr_envelope *response, struct mr_err *err);

/* A message without records, for storing. Packing appends. */
void mr_message_pack(void *message, struct mr_buf *out);
MR_MUST_USE int mr_message_unpack(struct mr_decoding to, const ProtobufCMessageDescriptor *type,
                                  const uint8_t *data, size_t len, void **message,
                                  struct mr_err *err);
