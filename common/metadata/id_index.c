#include "common/metadata/id_index.h"

#include "common/base/bytes.h"

/* The controller draws ids at random, so they need no hashing. */
static size_t home(const struct mr_id_index *index, const struct mr_id *id)
{
    return (size_t)mr_load32(id->bytes) & index->mask;
}

struct mr_id_index mr_id_index_build(const void *array, size_t count, mr_id_at_fn *id_at)
{
    size_t size = 1;
    while (size <= 2 * count)
        size *= 2;
    struct mr_id_index index = {mr_calloc(size, sizeof *index.slots), size - 1};
    for (size_t i = 0; i < count; i++) {
        size_t slot = home(&index, id_at(array, i));
        while (index.slots[slot])
            slot = (slot + 1) & index.mask;
        index.slots[slot] = (uint32_t)i + 1;
    }
    return index;
}

ptrdiff_t mr_id_index_find(const struct mr_id_index *index, const void *array, mr_id_at_fn *id_at,
                           const struct mr_id *id)
{
    if (!index->slots)
        return -1;
    for (size_t slot = home(index, id); index->slots[slot]; slot = (slot + 1) & index->mask)
        if (mr_id_equal(id_at(array, index->slots[slot] - 1), id))
            return (ptrdiff_t)index->slots[slot] - 1;
    return -1;
}
