#include "broker/entrance.h"

#include "common/net/interfaces.h"
#include "common/zk/servers.h"

static const char *append(struct mr_arena *arena, const char *list, const char *name,
                          const struct mr_address *address)
{
    return mr_arena_printf(arena, "%s%s%s://%s", list, *list ? "," : "", name,
                           mr_address_text(address).text);
}

int mr_entrance_bind(struct mr_entrance *entrance, const struct mr_broker_config *config,
                     struct mr_err *err)
{
    struct mr_arena *arena = &entrance->arena;
    entrance->endpoints = entrance->own_host = entrance->interfaces = entrance->summary = "";
    bool needs_host = false, needs_v4 = false;
    for (size_t i = 0; i < config->listeners.count; i++) {
        struct mr_door *door = &entrance->doors[entrance->count++];
        struct mr_address advertised = config->listeners.items[i].advertised;
        *door = (struct mr_door){entrance, .bound = config->listeners.items[i].bound};
        if (mr_listener_bind(&door->bound.address, &door->listener, err) != MR_OK)
            return err->code;
        if (!advertised.port)
            advertised.port = door->bound.address.port;
        if (i == 0)
            entrance->inter_broker = advertised;
        needs_host |= mr_address_is_wildcard(&advertised);
        needs_v4 |= strcmp(advertised.host, "0.0.0.0") == 0;
        entrance->endpoints = append(arena, entrance->endpoints, door->bound.name, &advertised);
        entrance->summary =
            append(arena, entrance->summary, door->bound.name, &door->bound.address);
    }
    if (entrance->count == 1)
        entrance->summary = strstr(entrance->summary, "://") + strlen("://");
    if (needs_host) {
        struct mr_address own = {.port = entrance->inter_broker.port};
        mr_zk_find_own_host(config->zookeeper.address, needs_v4, &own);
        entrance->own_host = mr_arena_strdup(arena, own.host);
        entrance->interfaces = mr_interfaces_list(arena);
        if (mr_address_is_wildcard(&entrance->inter_broker))
            entrance->inter_broker = own;
    }
    return MR_OK;
}

static void on_accepted(void *owner, int fd)
{
    const struct mr_door *door = owner;
    door->entrance->accepted(door->entrance->owner, fd, door->bound.name);
}

int mr_entrance_open(struct mr_entrance *entrance, struct mr_loop *loop, struct mr_err *err)
{
    for (struct mr_door *door = entrance->doors; door < entrance->doors + entrance->count; door++)
        if (mr_listener_start(door->listener, loop, on_accepted, door, err) != MR_OK)
            return err->code;
    return MR_OK;
}

void mr_entrance_close(struct mr_entrance *entrance)
{
    for (; entrance->count; entrance->count--)
        mr_listener_close(entrance->doors[entrance->count - 1].listener);
}
