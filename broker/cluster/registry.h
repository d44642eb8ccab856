/* A broker's part in ZooKeeper: it keeps its own node there, and watches the controller's. */
#pragma once

#include "broker/cluster/link.h"
#include "common/zk/nodes.h"

struct mr_registry;

struct mr_registry_owner {
    /* Another controller is active, or none is (NULL). Not called while ZooKeeper is away. */
    void (*on_controller)(void *owner, const struct mr_zk_member *controller);
    void (*on_failed)(void *owner, const struct mr_err *err);
};

struct mr_registry *mr_registry_open(const struct mr_link_config *config,
                                     const struct mr_id *process_id,
                                     const struct mr_registry_owner *calls, void *owner);
void mr_registry_close(struct mr_registry *registry); /* Accepts NULL. */
