/* The names of the internal topics. Clients may read them, but only coordinators write. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define MR_OFFSETS_TOPIC "__consumer_offsets"
#define MR_TRANSACTIONS_TOPIC "__transaction_state"

static inline bool mr_topic_is_internal(const char *name)
{
    return name[0] == '_' &&
           (strcmp(name, MR_OFFSETS_TOPIC) == 0 || strcmp(name, MR_TRANSACTIONS_TOPIC) == 0);
}
