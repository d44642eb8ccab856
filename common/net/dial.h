/* Opens a TCP connection without blocking the loop, trying each address that the host has. */
#pragma once

#include "common/net/address.h"
#include "common/net/loop.h"

/* Gets the socket, or -1 and the cause. The dial is gone by then. */
typedef void mr_dialed_fn(void *owner, int fd, const struct mr_err *err);

/* The pool looks the name up. Free the pool before the loop. */
struct mr_dial *mr_dial_start(struct mr_loop *loop, struct mr_pool *pool,
                              const struct mr_address *address, mr_dialed_fn *done, void *owner);
void mr_dial_cancel(struct mr_dial *dial); /* Accepts NULL. */
