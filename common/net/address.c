#include "common/net/address.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "common/base/options.h"

int mr_address_parse(const char *text, int default_port, struct mr_address *address,
                     struct mr_err *err)
{
    char copy[sizeof(struct mr_address_text) + 32];
    text += strspn(text, " ");
    int len = (int)strcspn(text, ",");
    while (len && text[len - 1] == ' ')
        len--;
    snprintf(copy, sizeof copy, "%.*s", len, text);

    char *scheme_end = strstr(copy, "://"), *host = scheme_end ? scheme_end + 3 : copy;
    bool bracketed = *host == '[';
    host += bracketed;
    char *end = host + strcspn(host, bracketed ? "]" : ":"), *rest = end + (*end == ']');
    int64_t port = default_port;
    if ((bracketed && *end != ']') || (size_t)(end - host) >= sizeof address->host ||
        (*rest && (*rest != ':' || !mr_parse_int(rest + 1, 0, 65535, &port))))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "\"%.100s\" is not an address; write HOST:PORT, with a port up to 65535",
                          copy);
    *address = (struct mr_address){.port = (int)port};
    memcpy(address->host, host, (size_t)(end - host));
    return MR_OK;
}

struct mr_address_text mr_address_text(const struct mr_address *address)
{
    struct mr_address_text out;
    snprintf(out.text, sizeof out.text, strchr(address->host, ':') ? "[%s]:%d" : "%s:%d",
             address->host, address->port);
    return out;
}

bool mr_address_is_wildcard(const struct mr_address *address)
{
    const char *host = address->host;
    return strcmp(host, "0.0.0.0") == 0 || !*host ||
           (strchr(host, ':') && !host[strspn(host, ":0")]);
}

int mr_address_resolve(const struct mr_address *address, struct addrinfo **list, struct mr_err *err)
{
    char port[12];
    snprintf(port, sizeof port, "%d", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    int failure = getaddrinfo(*address->host ? address->host : NULL, port, &hints, list);
    if (failure)
        return mr_err_set(err, MR_ERR_NETWORK_EXCEPTION, "look up %s: %s", address->host,
                          gai_strerror(failure));
    return MR_OK;
}

struct mr_ip mr_ip_of(const struct sockaddr *address)
{
    struct mr_ip ip = {""};
    if (address->sa_family == AF_INET) {
        inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, ip.text,
                  sizeof ip.text);
    } else if (address->sa_family == AF_INET6) {
        const struct in6_addr *number = &((const struct sockaddr_in6 *)address)->sin6_addr;
        if (IN6_IS_ADDR_V4MAPPED(number))
            inet_ntop(AF_INET, &number->s6_addr[12], ip.text, sizeof ip.text);
        else
            inet_ntop(AF_INET6, number, ip.text, sizeof ip.text);
    }
    return ip;
}
