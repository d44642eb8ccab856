/* What every file needs: assertions, small macros and allocation. */
#pragma once

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/millrace-types.h"

#define MR_MUST_USE __attribute__((warn_unused_result))
#define MR_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define MR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MR_UNUSED __attribute__((unused))

#define MR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define MR_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define MR_KIB ((int64_t)1024)
#define MR_MIB (1024 * MR_KIB)

/* For our own bugs, never for input. On in every build. */
#define MR_ASSERT(condition) \
    (MR_LIKELY(condition) ? (void)0 : mr_assert_failed(#condition, __FILE__, __LINE__))
_Noreturn void mr_assert_failed(const char *condition, const char *file, int line);

/* These abort when memory runs out, so bound a size that comes from a peer before passing it. */
__attribute__((returns_nonnull)) void *mr_alloc(size_t size); /* Not zeroed. */
__attribute__((returns_nonnull)) void *mr_calloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *mr_realloc(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *mr_strdup(const char *text);
#define MR_NEW(type) ((type *)mr_calloc(1, sizeof(type)))

/* Appends to a heap array that is described by its pointer and count alone: the capacity is the
 * next power of two. The count may be lowered at any time. */
#define MR_PUSH(array, count, ...)                                      \
    ((array) = mr_grow((array), (count), sizeof(__typeof__(*(array)))), \
     (array)[(count)] = (__VA_ARGS__), (void)(count)++)

static inline void *mr_grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : mr_realloc(array, count ? 2 * count : 1, size);
}
