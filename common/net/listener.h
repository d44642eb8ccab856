/* A listening socket. Binding and accepting are apart, so that a server learns at once that its
 * port is taken, and its clients are refused rather than kept waiting until it is ready. */
#pragma once

#include "common/net/address.h"
#include "common/net/loop.h"

struct mr_listener;
typedef void mr_accepted_fn(void *owner, int fd);

/* Replaces port 0 in the address with the one that the kernel picked. */
MR_MUST_USE int mr_listener_bind(struct mr_address *address, struct mr_listener **out,
                                 struct mr_err *err);
MR_MUST_USE int mr_listener_start(struct mr_listener *listener, struct mr_loop *loop,
                                  mr_accepted_fn *accepted, void *owner, struct mr_err *err);
void mr_listener_close(struct mr_listener *listener); /* Accepts NULL. */
