/* Gives a broker that was started without an id one that no other has had. */
#pragma once

#include "common/net/loop.h"
#include "common/zk/settings.h"

/* Runs the loop until ZooKeeper has answered. Leaves *id alone if a signal comes first. */
MR_MUST_USE int mr_number_broker(const struct mr_zk_settings *zookeeper, struct mr_loop *loop,
                                 int64_t *id, struct mr_err *err);
