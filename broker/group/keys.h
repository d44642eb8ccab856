/* The keys in __consumer_offsets: a kind, and strings with 16-bit lengths. An offset's key and
 * value are Kafka's, so tools that read the topic understand them; they skip the other kinds. */
#pragma once

#include "common/base/bytes.h"

enum mr_key_kind { MR_KEY_OFFSET = 1, MR_KEY_GROUP = 1000, MR_KEY_MEMBER = 1001 };

struct mr_key {
    int kind;
    const char *group;
    const char *name; /* The topic's or the member's. NULL for a group. */
    int32_t index;
};

struct mr_bytes mr_key_write(const struct mr_key *key, struct mr_buf *room);
/* Its strings live in room. */
bool mr_key_read(struct mr_reader *r, struct mr_key *key, struct mr_buf *room);
