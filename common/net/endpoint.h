/* An address with a listener's name, in Kafka's form: NAME://HOST:PORT. */
#pragma once

#include "common/net/address.h"

struct mr_endpoint {
    char name[64]; /* In capitals. Empty if the text has none. */
    struct mr_address address;
};

/* Takes the first off a list with commas. Returns false at the end, with err->code MR_OK, or at a
 * malformed one. A missing port is the default. */
bool mr_endpoint_next(const char **list, int default_port, struct mr_endpoint *endpoint,
                      struct mr_err *err);
