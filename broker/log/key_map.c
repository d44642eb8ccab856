#include "broker/log/key_map.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/base/id.h"

enum { FIRST_SLOTS = 1024, WORD_BYTES = 4, SHORT_KEY_BYTES = 64 };

struct key {
    uint32_t record, len;
    char bytes[];
};

static uint64_t mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The seed is random, so that a producer cannot choose keys that crowd into one place. */
static uint32_t hash_of(uint64_t seed, struct mr_bytes key)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = mix(seed ^ key.len, odd), word = 0;
    if (key.len < sizeof word) {
        for (size_t i = 0; i < key.len; i++)
            word = word << 8 | (uint8_t)key.data[i];
    } else {
        for (size_t at = 0; at + sizeof word < key.len; at += sizeof word)
            hash = mix(hash ^ (uint64_t)mr_load64((const uint8_t *)key.data + at), odd);
        word = (uint64_t)mr_load64((const uint8_t *)key.data + key.len - sizeof word);
    }
    return (uint32_t)mix(mix(hash ^ word, odd), odd);
}

/* Mapped, so that it goes back to the system at once, and can have large pages. */
static void *map_zeros(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MR_ASSERT(memory != MAP_FAILED);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void mr_key_map_init(struct mr_key_map *map, size_t max_bytes)
{
    *map =
        (struct mr_key_map){max_bytes, (uint64_t)mr_load64(mr_id_random().bytes + 8),
                            map_zeros(FIRST_SLOTS * sizeof *map->slots), .slot_count = FIRST_SLOTS};
    /* Only the pages that it touches count. Small ones would make each look-up miss the TLB too. */
    uint8_t *keys = mr_buf_reserve(&map->keys, max_bytes);
    size_t page_bytes = (size_t)getpagesize(), skipped = -(uintptr_t)keys % page_bytes;
    madvise(keys + skipped, (max_bytes - skipped) / page_bytes * page_bytes, MADV_HUGEPAGE);
    map->keys.len = WORD_BYTES;
}

void mr_key_map_free(struct mr_key_map *map)
{
    munmap(map->slots, map->slot_count * sizeof *map->slots);
    mr_buf_free(&map->keys);
    mr_buf_free(&map->replaced);
}

static size_t slots_for(const struct mr_key_map *map, size_t more_keys)
{
    size_t count = map->slot_count;
    while (map->key_count + more_keys > count / 4 * 3)
        count *= 2;
    return count;
}

bool mr_key_map_has_room(const struct mr_key_map *map, size_t records, size_t bytes)
{
    size_t slots = slots_for(map, records);
    if (slots > map->slot_count) /* The old table lives while the new one is filled. */
        slots += slots / 2;
    return map->record_count + records <= UINT32_MAX &&
           slots * sizeof *map->slots + map->keys.len + bytes + records * sizeof(struct key) +
                   (map->record_count + records) / 8 <=
               map->max_bytes;
}

static void grow(struct mr_key_map *map, size_t slot_count)
{
    struct mr_key_slot *slots = map_zeros(slot_count * sizeof *slots);
    for (size_t i = 0; i < map->slot_count; i++) {
        if (!map->slots[i].place)
            continue;
        size_t at = map->slots[i].hash & (slot_count - 1);
        while (slots[at].place)
            at = (at + 1) & (slot_count - 1);
        slots[at] = map->slots[i];
    }
    munmap(map->slots, map->slot_count * sizeof *slots);
    map->slots = slots;
    map->slot_count = slot_count;
}

static struct key *key_in(const struct mr_key_map *map, const struct mr_key_slot *slot)
{
    return (void *)(map->keys.data + (size_t)slot->place * WORD_BYTES);
}

/* The first slot from that one on that is free or has the hash. */
static struct mr_key_slot *candidate(const struct mr_key_map *map, size_t from, uint32_t hash)
{
    for (;; from++) {
        struct mr_key_slot *slot = &map->slots[from & (map->slot_count - 1)];
        if (slot->hash == hash || !slot->place)
            return slot;
    }
}

/* Over a short key, memcmp would wait for cache lines that lie past it. */
static bool is_same(const struct key *held, struct mr_bytes key)
{
    if (held->len != key.len)
        return false;
    if (key.len < sizeof(int64_t) || key.len > SHORT_KEY_BYTES)
        return memcmp(held->bytes, key.data, key.len) == 0;
    const uint8_t *a = (const uint8_t *)held->bytes, *b = (const uint8_t *)key.data;
    size_t last = key.len - sizeof(int64_t);
    int64_t difference = mr_load64(a + last) ^ mr_load64(b + last);
    for (size_t at = 0; at < last; at += sizeof(int64_t))
        difference |= mr_load64(a + at) ^ mr_load64(b + at);
    return !difference;
}

/* The key's slot, or the free one that it would get. */
static struct mr_key_slot *slot_of(const struct mr_key_map *map, struct mr_bytes key, uint32_t hash)
{
    for (size_t from = hash;;) {
        struct mr_key_slot *slot = candidate(map, from, hash);
        if (!slot->place || is_same(key_in(map, slot), key))
            return slot;
        from = (size_t)(slot - map->slots) + 1;
    }
}

static void hash_and_prefetch(const struct mr_key_map *map, const struct mr_bytes *keys,
                              size_t count, uint32_t *hashes)
{
    MR_ASSERT(count <= MR_KEY_GROUP);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_of(map->seed, keys[i]);
        __builtin_prefetch(&map->slots[hashes[i] & (map->slot_count - 1)]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct key *held = key_in(map, candidate(map, hashes[i], hashes[i]));
        __builtin_prefetch(held);
        __builtin_prefetch(held->bytes + MR_MIN(keys[i].len, SHORT_KEY_BYTES) - 1);
    }
}

void mr_key_map_add(struct mr_key_map *map, const struct mr_bytes *keys, size_t count)
{
    if (slots_for(map, count) > map->slot_count)
        grow(map, slots_for(map, count));
    while (map->replaced.len * 8 < map->record_count + count)
        mr_put64(&map->replaced, 0);
    uint32_t hashes[MR_KEY_GROUP], replaced[MR_KEY_GROUP];
    size_t replaced_count = 0;
    hash_and_prefetch(map, keys, count, hashes);
    for (size_t i = 0; i < count; i++, map->record_count++) {
        if (!keys[i].data)
            continue;
        struct mr_key_slot *slot = slot_of(map, keys[i], hashes[i]);
        struct key *held = key_in(map, slot);
        if (slot->place) {
            replaced[replaced_count++] = held->record;
            __builtin_prefetch(&map->replaced.data[held->record / 8]);
        } else {
            *slot = (struct mr_key_slot){hashes[i], (uint32_t)(map->keys.len / WORD_BYTES)};
            size_t words = (sizeof *held + keys[i].len + WORD_BYTES - 1) / WORD_BYTES;
            held = (void *)mr_buf_extend(&map->keys, words * WORD_BYTES);
            held->len = (uint32_t)keys[i].len;
            memcpy(held->bytes, keys[i].data, keys[i].len);
            map->key_count++;
        }
        held->record = (uint32_t)map->record_count;
    }
    for (size_t i = 0; i < replaced_count; i++)
        map->replaced.data[replaced[i] / 8] |= (uint8_t)(1 << replaced[i] % 8);
}

uint64_t mr_key_map_find(const struct mr_key_map *map, const struct mr_bytes *keys, size_t count)
{
    uint32_t hashes[MR_KEY_GROUP];
    uint64_t found = 0;
    if (!map->key_count)
        return 0;
    hash_and_prefetch(map, keys, count, hashes);
    for (size_t i = 0; i < count; i++)
        if (keys[i].data && slot_of(map, keys[i], hashes[i])->place)
            found |= (uint64_t)1 << i;
    return found;
}
