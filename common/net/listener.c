#include "common/net/listener.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/say.h"

enum { ACCEPTS_PER_TURN = 64, PAUSE_MS = 500 };

struct mr_listener {
    int fd;
    struct mr_address address;
    mr_accepted_fn *accepted; /* NULL until started. */
    void *owner;
    struct event ready;
    struct mr_timer pause;
};

static int refuse(const struct mr_address *address, struct mr_err *err)
{
    const char *fix = errno == EADDRINUSE ? "stop the program that has the port, or pick another"
                                          : "pick another address";
    return mr_err_set(err, MR_ERR_SYSTEM, "cannot listen on %s: %s; %s with --listen or listeners",
                      mr_address_text(address).text, strerror(errno), fix);
}

static const struct addrinfo *prefer(const struct addrinfo *list, int family)
{
    while (list->ai_family != family && list->ai_next)
        list = list->ai_next;
    return list;
}

static int open_socket(const struct addrinfo *at)
{
    return socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int mr_listener_bind(struct mr_address *address, struct mr_listener **out, struct mr_err *err)
{
    struct addrinfo *list;
    if (mr_address_resolve(address, &list, err) != MR_OK)
        return mr_err_wrap(err, "cannot listen on %s", mr_address_text(address).text);
    /* Java's clients try IPv4 first, so a name with both kinds of address gets that. With no host,
     * one socket of IPv6 takes both kinds, if the kernel has IPv6. */
    const struct addrinfo *at = prefer(list, *address->host ? AF_INET : AF_INET6);
    int rc = MR_OK, fd = open_socket(at);
    if (fd < 0)
        fd = open_socket(at = prefer(list, AF_INET));

    struct sockaddr_in6 bound = {0}; /* Its port is where that of IPv4 is. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        (at->ai_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) != 0) ||
        bind(fd, at->ai_addr, at->ai_addrlen) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) != 0) {
        rc = refuse(address, err);
        if (fd >= 0)
            close(fd);
    } else {
        address->port = ntohs(bound.sin6_port);
        *out = MR_NEW(struct mr_listener);
        **out = (struct mr_listener){.fd = fd, .address = *address};
    }
    freeaddrinfo(list);
    return rc;
}

static void on_ready(int listening_fd, MR_UNUSED short what, void *argument)
{
    struct mr_listener *listener = argument;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            listener->accepted(listener->owner, fd);
            continue;
        }
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
            mr_warn("cannot accept connections for now: %s; raise ulimit -n", strerror(errno));
            event_del(&listener->ready);
            mr_timer_start(&listener->pause, PAUSE_MS);
        }
        return;
    }
}

static void watch(struct mr_timer *pause)
{
    MR_ASSERT(event_add(&MR_CONTAINER(pause, struct mr_listener, pause)->ready, NULL) == 0);
}

int mr_listener_start(struct mr_listener *listener, struct mr_loop *loop, mr_accepted_fn *accepted,
                      void *owner, struct mr_err *err)
{
    if (listen(listener->fd, SOMAXCONN) != 0)
        return refuse(&listener->address, err);
    listener->accepted = accepted;
    listener->owner = owner;
    event_assign(&listener->ready, mr_loop_base(loop), listener->fd, EV_READ | EV_PERSIST, on_ready,
                 listener);
    mr_timer_init(&listener->pause, loop, watch);
    watch(&listener->pause);
    return MR_OK;
}

void mr_listener_close(struct mr_listener *listener)
{
    if (!listener)
        return;
    if (listener->accepted) {
        event_del(&listener->ready);
        mr_timer_stop(&listener->pause);
    }
    close(listener->fd);
    free(listener);
}
