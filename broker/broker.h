/* Puts a broker together: its disk, its link to the cluster, and the loops that serve clients. */
#pragma once

#include "broker/config.h"
#include "broker/log/disk.h"
#include "common/net/loop.h"

struct mr_broker;

/* Takes the ports and the data directory, and recovers the logs. The calling thread must run the
 * loop, which accepts connections and talks to the controller. Borrows the config. */
MR_MUST_USE int mr_broker_open(struct mr_broker_config *config, struct mr_loop *loop,
                               struct mr_broker **out, struct mr_err *err);
struct mr_disk *mr_broker_disk(struct mr_broker *broker);
/* Joins the cluster, and serves once admitted. A standalone broker passes the socket to its
 * controller, and any other -1. If the broker cannot go on, it stops the loop. */
void mr_broker_start(struct mr_broker *broker, int controller_fd, void (*on_ready)(void));
/* Whether it stopped the loop because it has met damage, which a new process will repair. */
bool mr_broker_must_restart(const struct mr_broker *broker);
/* Asks for its leaderships to be moved. If this returns true, run the loop again until it stops. */
bool mr_broker_hand_over(struct mr_broker *broker);
/* Call once the loop has stopped. Fails with the reason, if it was the broker that stopped it. */
MR_MUST_USE int mr_broker_close(struct mr_broker *broker, struct mr_err *err);
