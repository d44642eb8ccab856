#include "broker/cluster/numbering.h"

#include <stdatomic.h>

#include "common/program/program.h"
#include "common/zk/nodes.h"

enum { LAST_RESERVED_ID = 1000 }; /* As in Kafka. */

struct numbering {
    struct mr_loop *loop;
    _Atomic int64_t id; /* 0 until it is drawn. */
    struct mr_err *err;
};

/* The counter is the version of the brokers' parent node, which nothing else writes. */
static int draw(struct mr_zk *zk, void *owner)
{
    struct numbering *numbering = owner;
    int rc = mr_zk_prepare(zk);
    while (rc == ZOK && !numbering->id) {
        struct mr_zk_op count = {MR_ZK_SET, MR_ZK_BROKERS, MR_STR(""), .version = -1};
        if ((rc = mr_zk_multi(zk, &count, 1)) != ZOK)
            break;
        char path[32];
        snprintf(path, sizeof path, MR_ZK_BROKERS "/%d", LAST_RESERVED_ID + count.version);
        if ((rc = mr_zk_get(zk, path, false, &(struct mr_zk_node){0})) == ZNONODE) {
            numbering->id = LAST_RESERVED_ID + count.version;
            mr_zk_notify(zk);
            rc = ZOK;
        }
    }
    return rc;
}

static void on_drawn(void *owner)
{
    mr_loop_stop(((struct numbering *)owner)->loop);
}

static void on_failed(void *owner, const struct mr_err *err)
{
    struct numbering *numbering = owner;
    *numbering->err = *err;
    mr_loop_stop(numbering->loop);
}

int mr_number_broker(const struct mr_zk_settings *zookeeper, struct mr_loop *loop, int64_t *id,
                     struct mr_err *err)
{
    struct numbering numbering = {loop, 0, err};
    err->code = MR_OK;
    struct mr_zk *zk = mr_zk_start(&(struct mr_zk_config){.settings = *zookeeper,
                                                          .loop = loop,
                                                          .owner = &numbering,
                                                          .reconcile = draw,
                                                          .on_news = on_drawn,
                                                          .on_failed = on_failed});
    bool was_signalled = mr_program_run(loop);
    mr_zk_stop(zk);
    if (!was_signalled && err->code == MR_OK)
        *id = numbering.id;
    return err->code;
}
