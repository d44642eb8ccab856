/* A broker's listening sockets, and what it tells the cluster about them. */
#pragma once

#include "broker/config.h"
#include "common/net/listener.h"

struct mr_entrance {
    struct mr_door {
        struct mr_entrance *entrance;
        struct mr_listener *listener;
        struct mr_endpoint bound;
    } doors[MR_MAX_LISTENERS];
    size_t count;
    void (*accepted)(void *owner, int fd, const char *listener);
    void *owner;

    /* As in struct mr_broker_info. */
    struct mr_address inter_broker;
    const char *endpoints, *own_host, *interfaces;
    const char *summary; /* For the log. */
    struct mr_arena arena;
};

/* Fills in a zeroed entrance. Close it even after a failure. May wait for DNS. */
MR_MUST_USE int mr_entrance_bind(struct mr_entrance *entrance,
                                 const struct mr_broker_config *config, struct mr_err *err);
/* Set accepted and owner first. */
MR_MUST_USE int mr_entrance_open(struct mr_entrance *entrance, struct mr_loop *loop,
                                 struct mr_err *err);
void mr_entrance_close(struct mr_entrance *entrance); /* The texts stay until the arena is freed. */
