#include "common/zk/servers.h"

#include <stdio.h>

#include "common/net/interfaces.h"

enum { DEFAULT_PORT = 2181 };

/* Takes one server off the front. Returns false after the last, or with err set. */
static bool next_server(const char **list, struct mr_address *server, struct mr_err *err)
{
    if (!**list || **list == '/')
        return false;
    size_t len = strcspn(*list, ",/");
    char *one = strndup(*list, len);
    MR_ASSERT(one);
    *list += len + ((*list)[len] == ',');
    int rc = mr_address_parse(one, DEFAULT_PORT, server, err);
    free(one);
    return rc == MR_OK;
}

static bool is_path(const char *path)
{
    for (size_t len; *path++ == '/'; path += len) {
        len = strcspn(path, "/");
        if (len <= 2 && strspn(path, ".") == len)
            return !len && !*path;
        for (size_t i = 0; i < len; i++)
            if ((uint8_t)path[i] < ' ')
                return false;
    }
    return true;
}

int mr_zk_address_parse(const char *address, char **chroot, struct mr_err *err)
{
    const char *rest = address;
    struct mr_address server = {0};
    err->code = MR_OK;
    while (next_server(&rest, &server, err) && *server.host)
        continue;
    if (err->code != MR_OK || !*server.host || !is_path(rest))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "\"%.200s\" is not a ZooKeeper address; write HOST:PORT[,...][/chroot]",
                          address);
    *chroot = mr_strdup(rest);
    size_t len = strlen(rest);
    if (len && rest[len - 1] == '/')
        (*chroot)[len - 1] = '\0';
    return MR_OK;
}

int mr_zk_address_resolve(const char *address, struct mr_buf *out, struct mr_err *err)
{
    for (struct mr_address server; next_server(&address, &server, err);) {
        struct addrinfo *list;
        if (mr_address_resolve(&server, &list, err) != MR_OK)
            continue;
        for (const struct addrinfo *one = list; one; one = one->ai_next) {
            if (getnameinfo(one->ai_addr, one->ai_addrlen, server.host, sizeof server.host, NULL, 0,
                            NI_NUMERICHOST) != 0)
                continue;
            /* The client splits at the last colon, and takes no brackets. */
            char text[sizeof(struct mr_address_text)];
            int len = snprintf(text, sizeof text, "%s:%d,", server.host, server.port);
            mr_put_bytes(out, text, (size_t)len);
        }
        freeaddrinfo(list);
    }
    if (!out->len)
        return mr_err_set(err, MR_ERR_NETWORK_EXCEPTION, "%s", err->message);
    out->data[out->len - 1] = '\0';
    return MR_OK;
}

int mr_zk_address_check(const char *address, struct mr_err *err)
{
    char *chroot;
    if (mr_zk_address_parse(address, &chroot, err) != MR_OK)
        return mr_err_wrap(err, "zookeeper.connect");
    free(chroot);
    return MR_OK;
}

void mr_zk_find_own_host(const char *address, bool needs_v4, struct mr_address *own)
{
    struct mr_ip v4 = {""}, v6 = {""};
    struct mr_err err;
    for (struct mr_address server; address && !*v4.text && next_server(&address, &server, &err);) {
        struct addrinfo *list;
        if (mr_address_resolve(&server, &list, &err) != MR_OK)
            continue;
        for (const struct addrinfo *one = list; one; one = one->ai_next) {
            struct mr_ip *ip = one->ai_family == AF_INET ? &v4 : &v6;
            if (!*ip->text)
                *ip = mr_interfaces_route(one);
        }
        freeaddrinfo(list);
    }
    if (*v4.text || (*v6.text && !needs_v4))
        snprintf(own->host, sizeof own->host, "%s", *v4.text ? v4.text : v6.text);
    else
        mr_interfaces_guess_host(own);
}
