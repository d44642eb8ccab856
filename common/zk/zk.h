/* A ZooKeeper session on a thread of its own, so that no work of ours delays its pings. The owner
 * gives a function that brings ZooKeeper and itself into agreement, with calls that block. It is
 * run again whenever anything may have changed, so it need not tell one event from another. */
#pragma once

#include <zookeeper/zookeeper.h>

#include "common/base/bytes.h"
#include "common/base/err.h"
#include "common/net/loop.h"
#include "common/zk/settings.h"

struct mr_zk;

struct mr_zk_config {
    struct mr_zk_settings settings; /* Its text is borrowed. */
    struct mr_loop *loop;
    void *owner;

    /* On the thread: after a connection, a watch or mr_zk_poke. Returns the result of the call that
     * stopped it, or ZOK. It is run again after a lost connection or a lost race (ZNONODE,
     * ZNODEEXISTS, ZBADVERSION); any other result is a failure. */
    int (*reconcile)(struct mr_zk *zk, void *owner);
    void (*on_cut_off)(struct mr_zk *zk, void *owner); /* On the thread. Optional. */

    /* On the loop: after mr_zk_notify, and at most once if the thread gives up. */
    void (*on_news)(void *owner);
    void (*on_failed)(void *owner, const struct mr_err *err);
};

struct mr_zk *mr_zk_start(const struct mr_zk_config *config);
void mr_zk_stop(struct mr_zk *zk); /* Ends the session, and so its nodes. Accepts NULL. */
void mr_zk_poke(struct mr_zk *zk);

/* The rest is for the thread. Paths are below the chroot, which is made if it is missing. */

void mr_zk_notify(struct mr_zk *zk);
/* Gives up, with a better cause than a code. Return the result from reconcile. */
MR_PRINTF(2, 3) int mr_zk_fail(struct mr_zk *zk, const char *format, ...);

struct mr_zk_node {
    const char *data; /* With a terminator. Valid until the next call. */
    size_t len;
    int32_t version;
    bool is_ours; /* It is an ephemeral node of this session. */
};

/* A watch is set even if the node is missing. */
int mr_zk_get(struct mr_zk *zk, const char *path, bool watch, struct mr_zk_node *node);
/* The children whose names are numbers. The caller frees them, even on failure. */
int mr_zk_list(struct mr_zk *zk, const char *path, bool watch, int64_t **numbers, size_t *count);

/* With a credential, every node that we make is closed to others. This closes one that is open to
 * all, as it is if it was made without. "" is the chroot; ZooKeeper's own root is left alone. */
int mr_zk_close_node(struct mr_zk *zk, const char *path);

struct mr_zk_op {
    enum { MR_ZK_CREATE, MR_ZK_CREATE_EPHEMERAL, MR_ZK_SET, MR_ZK_DELETE } kind;
    char path[32];
    struct mr_bytes data;
    int32_t version; /* To expect, or -1. A set replaces it with the new one. */
};

/* All or none. Keep the data under 900 KB: the server drops the connection at 1 MB. After a lost
 * connection the outcome is unknown, and on_cut_off follows. */
int mr_zk_multi(struct mr_zk *zk, struct mr_zk_op *ops, size_t count);
