/* Turns plain protobuf records into a batch and back, so that handlers see only batches. */
#pragma once

#include "common/proto/message.h"
#include "common/record/builder.h"

/* Builds a sealed batch in the builder, which the caller frees even on failure. */
MR_MUST_USE int mr_plain_to_batch(const Mr__Records *records, int64_t now_ms,
                                  struct mr_builder *builder, struct mr_err *err);

/* Lists the records of whole batches, from an offset on, but for markers and those of out's aborted
 * transactions. After the first it stops once the arena has grown by max_bytes. */
MR_MUST_USE int mr_plain_from_batches(struct mr_arena *arena, const uint8_t *batches, size_t len,
                                      int64_t from_offset, size_t max_bytes,
                                      Mr__FetchedPartition *out, struct mr_err *err);
