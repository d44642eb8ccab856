#include "common/base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
enum { SHARE_BLOCKS = 0 }; /* A block for each allocation lets ASan see overruns and late uses. */
#else
enum { SHARE_BLOCKS = 1 };
#endif

struct mr_arena_block {
    struct mr_arena_block *older;
    char data[];
};

void mr_arena_init(struct mr_arena *arena, void *storage, size_t size)
{
    *arena = (struct mr_arena){.next = storage, .end = (char *)storage + (SHARE_BLOCKS ? size : 0)};
}

void mr_arena_free(struct mr_arena *arena)
{
    while (arena->blocks) {
        struct mr_arena_block *block = arena->blocks;
        arena->blocks = block->older;
        free(block);
    }
    *arena = (struct mr_arena){0};
}

static char *add_block(struct mr_arena *arena, size_t size)
{
    struct mr_arena_block *block = mr_alloc(sizeof *block + size);
    block->older = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *mr_arena_alloc(struct mr_arena *arena, size_t size)
{
    size_t rounded = size ? (size + 7) & ~(size_t)7 : 8;
    arena->used_bytes += rounded;
    if (rounded > (size_t)(arena->end - arena->next)) {
        size_t block_size = MR_MIN(MR_MAX(arena->used_bytes, 2048), 65536);
        if (!SHARE_BLOCKS || rounded > block_size / 2)
            return add_block(arena, size);
        arena->next = add_block(arena, block_size);
        arena->end = arena->next + block_size;
    }
    arena->next += rounded;
    return arena->next - rounded;
}

void *mr_arena_calloc(struct mr_arena *arena, size_t count, size_t size)
{
    size_t total;
    MR_ASSERT(!__builtin_mul_overflow(count, size, &total));
    return memset(mr_arena_alloc(arena, total), 0, total);
}

void *mr_arena_copy(struct mr_arena *arena, const void *data, size_t len)
{
    char *copy = mr_arena_alloc(arena, len + 1);
    if (len)
        memcpy(copy, data, len);
    copy[len] = '\0';
    return copy;
}

char *mr_arena_strdup(struct mr_arena *arena, const char *text)
{
    return text ? mr_arena_copy(arena, text, strlen(text)) : NULL;
}

char *mr_arena_printf(struct mr_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text;
    MR_ASSERT(vasprintf(&text, format, args) >= 0);
    va_end(args);
    char *copy = mr_arena_strdup(arena, text);
    free(text);
    return copy;
}
