/* The rules of docs/replication.md for one partition's record. They set no epochs but
 * forced_epoch, and keep this true: a partition has a leader if and only if a replica is in sync,
 * and every running replica that is in sync or eligible holds every committed record. */
#pragma once

#include "common/metadata/image.h"
#include "common/proto/message.h"

enum { MR_NO_SLOT = -1 };

/* What the brokers' records and the settings say about a partition. */
struct mr_standing {
    uint16_t live, willing; /* A bit for each replica. The willing are live and not leaving. */
    int64_t broker_epochs[MR_MAX_REPLICAS];
    uint16_t min_in_sync;
    bool syncs, accepts_loss;
};

/* Where the logs of a partition that has no leader end, as their present processes have said. */
struct mr_log_ends {
    uint16_t known;
    struct mr_reported_end {
        int32_t epoch;
        int64_t offset;
    } of[MR_MAX_REPLICAS];
};

enum mr_restart { MR_RESTART_CLEAN, MR_RESTART_CRASHED, MR_RESTART_DAMAGED };

/* For a proposal that was made at the record's partition epoch. */
bool mr_rule_allows_proposal(const struct mr_partition_info *partition,
                             const struct mr_standing *standing, int32_t broker_id,
                             int64_t broker_epoch, const Mr__PartitionReport *proposal);
/* Also after a change of min_in_sync. Leaves no leader if the leader is not in the new set. */
void mr_rule_set_in_sync(struct mr_partition_info *partition, uint16_t in_sync);
/* Takes out of the in-sync set those that are fenced, and those that are leaving if another
 * replica can lead. */
void mr_rule_drop_absent(struct mr_partition_info *partition, const struct mr_standing *standing);
/* A new process has taken over the replica. */
void mr_rule_restart(struct mr_partition_info *partition, int slot, enum mr_restart how);

/* These two give the slot of the next leader of a partition that has none, or MR_NO_SLOT. */
int mr_rule_choose(const struct mr_partition_info *partition, const struct mr_standing *standing,
                   const struct mr_log_ends *ends, bool is_overdue);
int mr_rule_choose_despite_loss(const struct mr_partition_info *partition,
                                const struct mr_standing *standing, const struct mr_log_ends *ends);
void mr_rule_lead(struct mr_partition_info *partition, int slot);
void mr_rule_lead_despite_loss(struct mr_partition_info *partition, int slot);
