#include "common/net/endpoint.h"

#include <ctype.h>

#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."
#define SEPARATORS ", \t\r\n"

bool mr_endpoint_next(const char **list, int default_port, struct mr_endpoint *endpoint,
                      struct mr_err *err)
{
    const char *text = *list + strspn(*list, SEPARATORS);
    size_t len = strcspn(text, ","), name_len = strspn(text, WORD);
    *list = text + len;
    err->code = MR_OK;
    if (!len)
        return false;
    *endpoint = (struct mr_endpoint){0};
    bool is_named = memmem(text, len, "://", 3);
    bool is_valid = !is_named || (name_len && name_len < sizeof endpoint->name &&
                                  strncmp(text + name_len, "://", 3) == 0);
    for (size_t i = 0; is_valid && is_named && i < name_len; i++)
        endpoint->name[i] = (char)toupper((uint8_t)text[i]);
    const char *host = endpoint->address.host;
    if (is_valid && mr_address_parse(text, default_port, &endpoint->address, err) == MR_OK &&
        !host[strspn(host, WORD ":%")])
        return true;
    mr_err_format(err, MR_ERR_INVALID_CONFIG,
                  "\"%.*s\" is not an address; write HOST:PORT or NAME://HOST:PORT, with a port up "
                  "to 65535, an IPv6 host in brackets, and commas between several",
                  (int)MR_MIN(len, 100), text);
    return false;
}
