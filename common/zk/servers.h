/* A ZooKeeper address: HOST:PORT[,...][/chroot]. */
#pragma once

#include "common/base/bytes.h"
#include "common/net/address.h"

/* Sets *chroot to "" or to a path without a final slash, which the caller frees. */
MR_MUST_USE int mr_zk_address_parse(const char *address, char **chroot, struct mr_err *err);
/* Appends the servers as numbers, and a terminator. The client would look names up again on every
 * turn, and fail even while connected if that did. Succeeds if any of the names resolves. */
MR_MUST_USE int mr_zk_address_resolve(const char *address, struct mr_buf *out, struct mr_err *err);
/* Checks the form of zookeeper.connect, and names it in the error. */
MR_MUST_USE int mr_zk_address_check(const char *address, struct mr_err *err);
/* Sets the host to this machine's, as the rest of the cluster is likeliest to reach it: the one
 * from which it reaches ZooKeeper. The ZooKeeper address may be NULL. May wait for DNS. */
void mr_zk_find_own_host(const char *address, bool needs_v4, struct mr_address *own);
