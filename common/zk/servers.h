/* A ZooKeeper address: HOST:PORT[,...][/chroot]. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/err.h"

/* Sets *chroot to "" or to a path without a final slash, which the caller frees. */
MR_MUST_USE int mr_zk_address_parse(const char *address, char **chroot, struct mr_err *err);
/* Appends the servers as numbers, and a terminator. The client would look names up again on every
 * turn, and fail even while connected if that did. Succeeds if any of the names resolves. */
MR_MUST_USE int mr_zk_address_resolve(const char *address, struct mr_buf *out, struct mr_err *err);
