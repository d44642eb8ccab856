/* Tells which batches of one fetched partition belong to aborted transactions. Show it every
 * transactional batch, in order. */
#pragma once

#include "common/proto/message.h"
#include "common/record/batch.h"

struct mr_aborts {
    struct mr_abort *list; /* By producer, then offset. */
    size_t count;
};

struct mr_aborts mr_aborts_new(struct mr_arena *arena, const Mr__FetchedPartition *fetched);
bool mr_aborts_cover(struct mr_aborts *aborts, const uint8_t *batch);
