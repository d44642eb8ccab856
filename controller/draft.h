/* One partition's record, while a plan changes it. */
#pragma once

#include "controller/plan.h"

struct mr_draft {
    struct mr_plan *plan;
    size_t topic_at;
    int32_t index;
    struct mr_standing standing;
    struct mr_partition_info record;
    bool raises_partition_epoch, raises_leader_epoch; /* Even if all else stays as it was. */
};

/* False if there is no such partition, or the plan has changed it already. */
bool mr_draft_open(struct mr_draft *draft, struct mr_plan *plan, ptrdiff_t topic_at, int32_t index);
/* Brings the record in line with the brokers and the settings, and holds an election if it can. */
void mr_draft_settle(struct mr_draft *draft);
struct mr_ballot *mr_draft_ballot(const struct mr_draft *draft);
/* For a settled record with no leader. False if no replica can lead. */
bool mr_draft_accept_loss(struct mr_draft *draft);
/* Adds the record to the change, with its epochs raised, unless it is as it was. */
void mr_draft_close(struct mr_draft *draft);
