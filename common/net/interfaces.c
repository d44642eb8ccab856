#include "common/net/interfaces.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_LISTED = 32 };

struct number {
    uint8_t bytes[16];
    int bits; /* 32, 128, or 0 for what is no address. */
};

static struct number number_of(const char *text)
{
    struct number number = {0};
    bool is_v6 = strchr(text, ':');
    if (inet_pton(is_v6 ? AF_INET6 : AF_INET, text, number.bytes) == 1)
        number.bits = is_v6 ? 128 : 32;
    return number;
}

static bool is_usable_elsewhere(const struct mr_ip *ip)
{
    return *ip->text && strncmp(ip->text, "127.", 4) != 0 && strcmp(ip->text, "::1") != 0 &&
           strncmp(ip->text, "fe80:", 5) != 0;
}

static int prefix_bits(const struct sockaddr *netmask)
{
    struct number mask = number_of(mr_ip_of(netmask).text);
    int bits = 0;
    for (size_t i = 0; i < sizeof mask.bytes; i++)
        bits += __builtin_popcount(mask.bytes[i]);
    return bits;
}

const char *mr_interfaces_list(struct mr_arena *arena)
{
    const char *list = "";
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return list;
    size_t count = 0;
    for (const struct ifaddrs *one = all; one && count < MAX_LISTED; one = one->ifa_next) {
        if (!one->ifa_addr || !one->ifa_netmask || !(one->ifa_flags & IFF_UP))
            continue;
        struct mr_ip ip = mr_ip_of(one->ifa_addr);
        if (is_usable_elsewhere(&ip))
            list = mr_arena_printf(arena, "%s%s%s/%d", list, count++ ? "," : "", ip.text,
                                   prefix_bits(one->ifa_netmask));
    }
    freeifaddrs(all);
    return list;
}

static int common_bits(const struct number *a, const struct number *b)
{
    int bits = 0;
    while (bits < a->bits && !((a->bytes[bits / 8] ^ b->bytes[bits / 8]) & 0x80 >> bits % 8))
        bits++;
    return bits;
}

/* An address that both machines have, such as a container bridge's, leads to neither. */
bool mr_interfaces_find_neighbour(const char *list, const struct mr_ip *ours, struct mr_ip *found)
{
    struct number own = number_of(ours->text);
    for (; *(list += strspn(list, ",")); list += strcspn(list, ",")) {
        size_t len = strcspn(list, "/,");
        snprintf(found->text, sizeof found->text, "%.*s", (int)len, list);
        struct number other = number_of(found->text);
        int shared = common_bits(&own, &other);
        if (own.bits == other.bits && shared < own.bits && list[len] == '/' &&
            shared >= strtol(list + len + 1, NULL, 10))
            return true;
    }
    return false;
}

struct mr_ip mr_interfaces_route(const struct addrinfo *peer)
{
    struct sockaddr_in6 source = {0};
    int fd = socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, peer->ai_addr, peer->ai_addrlen) == 0)
        getsockname(fd, (struct sockaddr *)&source, &(socklen_t){sizeof source});
    if (fd >= 0)
        close(fd);
    struct mr_ip ip = mr_ip_of((struct sockaddr *)&source);
    return is_usable_elsewhere(&ip) ? ip : (struct mr_ip){""};
}

void mr_interfaces_guess_host(struct mr_address *address)
{
    struct mr_arena arena = {0};
    size_t count = 0;
    const char *list = mr_interfaces_list(&arena);
    if (!*list)
        snprintf(address->host, sizeof address->host, "localhost");
    for (const char *at = list; *(at += strspn(at, ",")); at += strcspn(at, ",")) {
        size_t len = strcspn(at, "/:");
        if (at[len] == '/' && !count++)
            snprintf(address->host, sizeof address->host, "%.*s", (int)len, at);
    }
    if (*list && count != 1)
        gethostname(address->host, sizeof address->host);
    mr_arena_free(&arena);
}
