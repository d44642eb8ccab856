/* Tells which batches of one fetched partition a reader must not see: markers, and those of
 * aborted transactions. Show it every batch, in order. */
#pragma once

#include "common/proto/message.h"
#include "common/record/batch.h"

struct mr_abort_filter {
    struct mr_aborted *list; /* By producer, then offset. */
    size_t count;
};

struct mr_abort_filter mr_abort_filter_new(struct mr_arena *arena,
                                           const Mr__FetchedPartition *fetched);
bool mr_abort_filter_hides(struct mr_abort_filter *aborts, const uint8_t *batch);
