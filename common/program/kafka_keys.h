/* What to make of a key from Kafka's server.properties that a program has no setting for. */
#pragma once

#include "common/base/err.h"

enum mr_kafka_key {
    MR_KAFKA_KEY_UNKNOWN,
    MR_KAFKA_KEY_HARMLESS,
    MR_KAFKA_KEY_SECURITY, /* To ignore it would leave open what it was meant to guard. */
};

enum mr_kafka_key mr_kafka_key_kind(const char *key, const char *value);

/* Fails unless each of the listeners is plain text, going by its name and by the value of
 * listener.security.protocol.map. */
MR_MUST_USE int mr_kafka_listeners_check(const char *listeners, const char *protocols,
                                         struct mr_err *err);
