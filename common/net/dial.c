#include "common/net/dial.h"

#include <errno.h>
#include <unistd.h>

enum { SECONDS_BEFORE_NEXT_ADDRESS = 2 };

struct mr_dial {
    struct mr_loop *loop;
    struct mr_address address;
    mr_dialed_fn *done; /* NULL once cancelled. */
    void *owner;
    struct mr_task task;
    struct addrinfo *addresses, *next;
    struct event connected;
    int fd; /* -1 while the pool has the dial. */
    struct mr_err err;
};

static void destroy(struct mr_dial *dial)
{
    if (dial->addresses)
        freeaddrinfo(dial->addresses);
    free(dial);
}

static void finish(struct mr_dial *dial, int fd)
{
    if (dial->done)
        dial->done(dial->owner, fd, &dial->err);
    destroy(dial);
}

static void note_failure(struct mr_dial *dial, int cause)
{
    mr_err_format(&dial->err, MR_ERR_NETWORK_EXCEPTION, "%s", strerror(cause));
    if (dial->fd >= 0)
        close(dial->fd);
}

static void try_next(struct mr_dial *dial);

static void on_connected(int fd, short what, void *argument)
{
    struct mr_dial *dial = argument;
    int cause = ETIMEDOUT;
    if (what & EV_WRITE)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    if (cause) {
        note_failure(dial, cause);
        try_next(dial);
    } else {
        finish(dial, fd);
    }
}

static void try_next(struct mr_dial *dial)
{
    for (const struct addrinfo *to; dial->done && (to = dial->next);) {
        dial->next = to->ai_next;
        dial->fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (dial->fd >= 0 &&
            (connect(dial->fd, to->ai_addr, to->ai_addrlen) == 0 || errno == EINPROGRESS)) {
            struct timeval patience = {SECONDS_BEFORE_NEXT_ADDRESS, 0};
            event_assign(&dial->connected, mr_loop_base(dial->loop), dial->fd, EV_WRITE,
                         on_connected, dial);
            MR_ASSERT(event_add(&dial->connected, dial->next ? &patience : NULL) == 0);
            return;
        }
        note_failure(dial, errno);
    }
    finish(dial, -1);
}

static void on_resolved(struct mr_task *task)
{
    try_next(MR_CONTAINER(task, struct mr_dial, task));
}

static void resolve(struct mr_task *task)
{
    struct mr_dial *dial = MR_CONTAINER(task, struct mr_dial, task);
    if (mr_address_resolve(&dial->address, &dial->addresses, &dial->err) == MR_OK)
        dial->next = dial->addresses;
    task->run = on_resolved;
    mr_loop_post(dial->loop, task);
}

struct mr_dial *mr_dial_start(struct mr_loop *loop, struct mr_pool *pool,
                              const struct mr_address *address, mr_dialed_fn *done, void *owner)
{
    struct mr_dial *dial = MR_NEW(struct mr_dial);
    *dial = (struct mr_dial){loop, *address, done, owner, .task.run = resolve, .fd = -1};
    mr_pool_run(pool, &dial->task);
    return dial;
}

void mr_dial_cancel(struct mr_dial *dial)
{
    if (!dial)
        return;
    dial->done = NULL;
    if (dial->fd >= 0) {
        event_del(&dial->connected);
        close(dial->fd);
        destroy(dial);
    }
}
