#pragma once

#include "common/base/bytes.h"

/* The partition that Kafka's Java producer picks for a key: 32-bit MurmurHash2 with Kafka's seed.
 */
static inline int32_t mr_partition_of_key(struct mr_bytes key, int32_t partition_count)
{
    const uint32_t seed = 0x9747b28c, mix = 0x5bd1e995;
    uint32_t hash = seed ^ (uint32_t)key.len, word;
    size_t at = 0;
    for (; key.len - at >= sizeof word; at += sizeof word) {
        memcpy(&word, key.data + at, sizeof word);
        word = le32toh(word) * mix;
        hash = hash * mix ^ (word ^ word >> 24) * mix;
    }
    if (at < key.len) {
        for (int shift = 0; at < key.len; shift += 8)
            hash ^= (uint32_t)(uint8_t)key.data[at++] << shift;
        hash *= mix;
    }
    hash = (hash ^ hash >> 13) * mix;
    return (int32_t)((hash ^ hash >> 15) & INT32_MAX) % partition_count;
}
