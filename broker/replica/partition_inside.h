/* For the files that make up a partition. */
#pragma once

#include "broker/replica/partition.h"

struct mr_log_state mr_partition_lock(struct mr_partition *partition);
void mr_partition_unlock(struct mr_partition *partition);

/* These need the lock. */

struct mr_log_state mr_partition_state(const struct mr_partition *partition);
/* Follows every event that may have moved a mark. */
void mr_partition_publish(struct mr_partition *partition);
void mr_partition_on_log_changed(void *owner); /* Tells the replica, and publishes. */
