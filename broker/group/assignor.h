/* Decides which member should have which partition. It does nothing but compute. */
#pragma once

#include "common/base/bytes.h"
#include "common/metadata/image.h"

/* A partition. As bytes, so that memcmp sorts them by topic and then by index. */
struct mr_slot {
    struct mr_id topic_id;
    uint8_t index[4];
};

static inline struct mr_slot mr_slot(const struct mr_id *topic_id, int32_t index)
{
    struct mr_slot slot = {.topic_id = *topic_id};
    mr_store32(slot.index, index);
    return slot;
}

int mr_slot_compare(const void *a, const void *b);

/* One member's wish and share. A zeroed struct is empty. */
struct mr_bid {
    size_t *topics; /* Places in the image, in rising order. */
    size_t topic_count;
    struct mr_slot *target; /* Sorted. */
    size_t target_count;
};

void mr_bid_free(struct mr_bid *bid);
bool mr_bid_has_topic(const struct mr_bid *bid, size_t topic);

enum mr_assignor {
    MR_ASSIGN_UNIFORM, /* As even as the subscriptions allow, moving as little as it can. */
    MR_ASSIGN_RANGE,   /* Each topic in runs, in the order of the bids, so that topics line up. */
};

/* Replaces each bid's target. Returns whether any has changed. */
bool mr_assign(enum mr_assignor assignor, const struct mr_image *image, struct mr_bid *const *bids,
               size_t bid_count);
