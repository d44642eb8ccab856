/* Finds an id's position in an array that never changes. A zeroed struct is empty. */
#pragma once

#include "common/base/id.h"

struct mr_id_index {
    uint32_t *slots; /* A position plus one, or 0. Free it with free. */
    size_t mask;
};

typedef const struct mr_id *mr_id_at_fn(const void *array, size_t position);

struct mr_id_index mr_id_index_build(const void *array, size_t count, mr_id_at_fn *id_at);
ptrdiff_t mr_id_index_find(const struct mr_id_index *index, const void *array, mr_id_at_fn *id_at,
                           const struct mr_id *id); /* Or -1. */
