/* Stands for election in ZooKeeper, and has the service lead, over the log there, while it holds
 * the ephemeral node. At any doubt (a lost connection, a failed write) the service resigns, and it
 * leads again only from a fresh reading of the log. */
#pragma once

#include "common/zk/nodes.h"
#include "controller/config.h"
#include "controller/service.h"

struct mr_election;

struct mr_candidate {
    struct mr_loop *loop;
    const struct mr_controller_config *config; /* Borrowed. */
    struct mr_zk_member self;
    struct mr_service *service;
    void (*on_reached)(void *owner); /* Once, when it first leads or stands by. */
    void (*on_failed)(void *owner, const struct mr_err *err); /* The controller must stop. */
    void *owner;
};

struct mr_election *mr_election_enter(const struct mr_candidate *candidate);
void mr_election_leave(struct mr_election *election); /* Free the service first. Accepts NULL. */
