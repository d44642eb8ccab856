#include "broker/cluster/registry.h"

struct mr_registry {
    struct mr_zk *zk;
    const struct mr_registry_owner *calls;
    void *owner;
    int32_t broker_id;
    struct mr_zk_member self;
    bool was_registered; /* The thread's. */
    bool has_reported;   /* The loop's, like reported_id. */
    struct mr_id reported_id;

    pthread_mutex_t lock;
    struct mr_zk_member controller; /* Zeros if there is none. */
};

/* A node left by an earlier process on our disk is replaced, since we hold that disk's lock. It is
 * done only once, so that two copies of one disk do not take turns. Any other node is left to
 * expire: whether we may have the id is for the controller to say. */
static int keep_node(struct mr_zk *zk, struct mr_registry *registry)
{
    struct mr_zk_member_text text = mr_zk_member_text(&registry->self);
    struct mr_zk_op ops[] = {{.kind = MR_ZK_DELETE},
                             {.kind = MR_ZK_CREATE_EPHEMERAL, .data = MR_STR(text.text)}};
    for (size_t i = 0; i < MR_COUNT(ops); i++)
        snprintf(ops[i].path, sizeof ops[i].path, MR_ZK_BROKERS "/%d", registry->broker_id);
    struct mr_zk_node node;
    struct mr_zk_member holder;
    int rc = mr_zk_watch_member(zk, ops[0].path, &node, &holder);
    if (rc == ZNONODE) {
        rc = mr_zk_multi(zk, &ops[1], 1);
    } else if (rc == ZOK && !node.is_ours) {
        if (registry->was_registered || !mr_id_equal(&holder.key, &registry->self.key))
            return ZOK;
        ops[0].version = node.version;
        rc = mr_zk_multi(zk, ops, 2);
    }
    registry->was_registered |= rc == ZOK;
    return rc;
}

static int reconcile(struct mr_zk *zk, void *owner)
{
    struct mr_registry *registry = owner;
    int rc = mr_zk_prepare(zk);
    if (rc != ZOK || (rc = keep_node(zk, registry)) != ZOK)
        return rc;
    struct mr_zk_member controller = {0};
    rc = mr_zk_watch_member(zk, MR_ZK_CONTROLLER, &(struct mr_zk_node){0}, &controller);
    if (rc != ZOK && rc != ZNONODE)
        return rc;
    pthread_mutex_lock(&registry->lock);
    registry->controller = controller;
    pthread_mutex_unlock(&registry->lock);
    mr_zk_notify(zk);
    return ZOK;
}

static void on_news(void *owner)
{
    struct mr_registry *registry = owner;
    pthread_mutex_lock(&registry->lock);
    struct mr_zk_member controller = registry->controller;
    pthread_mutex_unlock(&registry->lock);
    if (registry->has_reported && mr_id_equal(&registry->reported_id, &controller.process_id))
        return;
    registry->has_reported = true;
    registry->reported_id = controller.process_id;
    registry->calls->on_controller(registry->owner,
                                   mr_id_is_set(&controller.process_id) ? &controller : NULL);
}

static void on_failed(void *owner, const struct mr_err *err)
{
    struct mr_registry *registry = owner;
    registry->calls->on_failed(registry->owner, err);
}

struct mr_registry *mr_registry_open(const struct mr_link_config *config,
                                     const struct mr_id *process_id,
                                     const struct mr_registry_owner *calls, void *owner)
{
    struct mr_registry *registry = MR_NEW(struct mr_registry);
    registry->calls = calls;
    registry->owner = owner;
    registry->broker_id = config->broker_id;
    registry->self = (struct mr_zk_member){config->address, *process_id, config->disk_id};
    pthread_mutex_init(&registry->lock, NULL);
    registry->zk = mr_zk_start(&(struct mr_zk_config){.settings = config->zookeeper,
                                                      .loop = config->loop,
                                                      .owner = registry,
                                                      .reconcile = reconcile,
                                                      .on_news = on_news,
                                                      .on_failed = on_failed});
    return registry;
}

void mr_registry_close(struct mr_registry *registry)
{
    if (!registry)
        return;
    mr_zk_stop(registry->zk);
    free(registry);
}
