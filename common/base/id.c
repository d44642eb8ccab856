#include "common/base/id.h"

#include <uuid/uuid.h>

struct mr_id mr_id_random(void)
{
    struct mr_id id;
    uuid_generate_random(id.bytes);
    id.bytes[0] &= 0x7f; /* Kafka's tools show ids in base64, where one must not start with "-". */
    return id;
}

struct mr_id_text mr_id_text(const struct mr_id *id)
{
    struct mr_id_text out;
    uuid_unparse_lower(id->bytes, out.text);
    return out;
}

bool mr_id_parse(const char *text, struct mr_id *id)
{
    return uuid_parse(text, id->bytes) == 0;
}
