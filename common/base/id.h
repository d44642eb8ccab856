/* A random 128-bit name, for a topic, a cluster, a disk or a process. All zeros means none. */
#pragma once

#include "common/base/base.h"

struct mr_id {
    uint8_t bytes[16];
};

struct mr_id_text {
    char text[37];
};

struct mr_id mr_id_random(void);
struct mr_id_text mr_id_text(const struct mr_id *id); /* In the usual form of a UUID. */
bool mr_id_parse(const char *text, struct mr_id *id);

static inline bool mr_id_equal(const struct mr_id *a, const struct mr_id *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static inline bool mr_id_is_set(const struct mr_id *id)
{
    return !mr_id_equal(id, &(struct mr_id){{0}});
}
