/* What replicas have said of their logs, for each partition that has no leader. None of it is
 * stored: they repeat it to a new controller. A zeroed struct is empty. */
#pragma once

#include <sys/queue.h>

#include "controller/rules.h"

/* Logs stand still while there is no leader, so an answer holds for as long as the leader epoch
 * and the process that gave it. */
struct mr_ballot {
    struct mr_id topic_id;
    int32_t index, leader_epoch;
    int64_t opened_ms;
    int64_t broker_epochs[MR_MAX_REPLICAS]; /* 0 where there is no answer. */
    struct mr_reported_end ends[MR_MAX_REPLICAS];
    LIST_ENTRY(mr_ballot) link;
};

struct mr_ballots {
    void *tree;
    LIST_HEAD(, mr_ballot) all;
};

/* That of the partition's present leader epoch, which is opened if need be. */
struct mr_ballot *mr_ballots_get(struct mr_ballots *ballots, const struct mr_topic_info *topic,
                                 int32_t index, int64_t now_ms);
/* Frees those that the image has no use for. With NULL, all. */
void mr_ballots_prune(struct mr_ballots *ballots, const struct mr_image *image);

struct mr_log_ends mr_ballot_count(const struct mr_ballot *ballot,
                                   const struct mr_standing *standing);
