/* Kafka's frames, read into and written from the same structs as the native ones. */
#pragma once

#include "common/base/err.h"
#include "common/proto/message.h"

enum { MR_KAFKA_HEADER_BYTES = 4 };

struct mr_kafka_api {
    mr_api api;
    int min_version, max_version, first_flexible_version;
    const struct mr_kafka_layout *request, *response;
};

const struct mr_kafka_api *mr_kafka_api(mr_api api); /* NULL if it has no layout. */

size_t mr_kafka_frame_size(const uint8_t *header);

void mr_kafka_write_request(struct mr_out *out, const struct mr_envelope *request);
void mr_kafka_write_response(struct mr_out *out, const struct mr_envelope *response);

/* An ApiVersions request that is too new reads as an empty one with its own version. Its
 * response is written in version 0, which every client can read. */
MR_MUST_USE int mr_kafka_read_request(struct mr_decoding to, const uint8_t *frame,
                                      struct mr_envelope *request, struct mr_err *err);
/* The response must hold the api and version of the request that it answers. */
MR_MUST_USE int mr_kafka_read_response(struct mr_decoding to, const uint8_t *frame,
                                       struct mr_envelope *response, struct mr_err *err);
