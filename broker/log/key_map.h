/* The keys of a run of records, and which of those records a later one replaces. It holds whole
 * keys and compares them, so no two can be taken for each other. Keys come in groups, so that their
 * cache misses overlap. */
#pragma once

#include "common/base/bytes.h"

enum { MR_KEY_GROUP = 64 };

struct mr_key_map {
    size_t max_bytes;
    uint64_t seed;
    struct mr_key_slot {
        uint32_t hash, place; /* The second counts words of keys, and is 0 in a free slot. */
    } * slots;
    size_t slot_count, key_count;
    struct mr_buf keys;     /* For each, its latest record's number, its length and its bytes. */
    struct mr_buf replaced; /* A bit for each record. */
    size_t record_count;
};

void mr_key_map_init(struct mr_key_map *map, size_t max_bytes);
void mr_key_map_free(struct mr_key_map *map);

/* Whether it stays within max_bytes if that many records, of that size together, all have new keys.
 * It takes them either way. */
bool mr_key_map_has_room(const struct mr_key_map *map, size_t records, size_t bytes);
/* The keys of the next records, which are numbered from 0. A null key is never replaced. */
void mr_key_map_add(struct mr_key_map *map, const struct mr_bytes *keys, size_t count);
/* Returns a bit for each of the keys that it holds. */
uint64_t mr_key_map_find(const struct mr_key_map *map, const struct mr_bytes *keys, size_t count);

static inline bool mr_key_map_is_replaced(const struct mr_key_map *map, size_t record)
{
    return map->replaced.data[record / 8] >> record % 8 & 1;
}
