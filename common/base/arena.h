/* Memory that is freed all at once. A zeroed struct is an empty arena. One thread at a time. */
#pragma once

#include "common/base/base.h"

struct mr_arena {
    struct mr_arena_block *blocks;
    char *next, *end;
    size_t used_bytes;
};

/* Starts with the caller's storage, which must be aligned to 8 bytes and outlive the arena. */
void mr_arena_init(struct mr_arena *arena, void *storage, size_t size);
void mr_arena_free(struct mr_arena *arena); /* Leaves it empty and usable. */

__attribute__((returns_nonnull)) void *mr_arena_alloc(struct mr_arena *arena, size_t size);
__attribute__((returns_nonnull)) void *mr_arena_calloc(struct mr_arena *arena, size_t count,
                                                       size_t size);
/* Adds a terminator, so it copies strings too. */
void *mr_arena_copy(struct mr_arena *arena, const void *data, size_t len);
char *mr_arena_strdup(struct mr_arena *arena, const char *text); /* NULL stays NULL. */
MR_PRINTF(2, 3) char *mr_arena_printf(struct mr_arena *arena, const char *format, ...);

/* A zeroed array. */
#define MR_ARENA_NEW(arena, type, count) ((type *)mr_arena_calloc((arena), (count), sizeof(type)))
