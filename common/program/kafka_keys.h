/* What to make of a key from Kafka's server.properties that a program has no setting for. */
#pragma once

#include "common/base/arena.h"

enum mr_kafka_key {
    MR_KAFKA_KEY_UNKNOWN,
    MR_KAFKA_KEY_HARMLESS,
    MR_KAFKA_KEY_SECURITY, /* To ignore it would leave open what it was meant to guard. */
};

enum mr_kafka_key mr_kafka_key_kind(const char *key, const char *value);
const char *mr_kafka_key_nearest(const char *key, struct mr_arena *arena);
/* Whether it is one of the four with which Kafka 2 gave its only listener. */
bool mr_kafka_key_is_old_address(const char *key);
