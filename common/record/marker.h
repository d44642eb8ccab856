/* The control batch that ends a producer's transaction in one partition. */
#pragma once

#include "common/record/batch.h"

struct mr_marker {
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t coordinator_epoch;
    bool commits;
};

enum { MR_MARKER_BYTES = 78 };

void mr_marker_build(const struct mr_marker *marker, int64_t now_ms,
                     uint8_t batch[static MR_MARKER_BYTES]);
/* False for any other batch, of which only the header is read unless it is a control batch. */
bool mr_marker_read(const uint8_t *batch, struct mr_marker *marker);
