#include "common/base/base.h"

#include <stdio.h>

void mr_assert_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "millrace: bug at %s:%d: expected %s\n", file, line, condition);
    abort();
}

static void *checked(void *memory)
{
    if (!memory) {
        fputs("millrace: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *mr_alloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *mr_calloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *mr_realloc(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size));
}

char *mr_strdup(const char *text)
{
    return checked(strdup(text));
}
