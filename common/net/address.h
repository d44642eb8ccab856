#pragma once

#include <netdb.h>

#include "common/base/err.h"

struct mr_address {
    char host[256]; /* A name or a number. An IPv6 number has no brackets here. */
    int port;
};

struct mr_address_text {
    char text[272];
};

/* Takes HOST:PORT, [IPV6]:PORT, or either without the port, after an optional SCHEME://. The text
 * ends at its terminator or at a comma. The host may be empty. */
MR_MUST_USE int mr_address_parse(const char *text, int default_port, struct mr_address *address,
                                 struct mr_err *err);
struct mr_address_text mr_address_text(const struct mr_address *address);
bool mr_address_is_wildcard(const struct mr_address *address); /* Empty, 0.0.0.0 or ::. */
/* May wait for DNS. An empty host is every interface. Free the list with freeaddrinfo. */
MR_MUST_USE int mr_address_resolve(const struct mr_address *address, struct addrinfo **list,
                                   struct mr_err *err);

/* An IP address as text. One of IPv4 is dotted, even on a socket of IPv6. */
struct mr_ip {
    char text[INET6_ADDRSTRLEN];
};

struct mr_ip mr_ip_of(const struct sockaddr *address); /* Empty for any other family. */
