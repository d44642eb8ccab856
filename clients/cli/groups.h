/* What `millrace groups` shares with kafka-consumer-groups: where groups stand. */
#pragma once

#include "clients/cli/places.h"

#define MR_GROUP_STATES \
    "Empty|Assigning|Stable|PreparingRebalance|CompletingRebalance|Dead|Reconciling"

/* A partition that a group owns or has an offset in. A number that is not known is -1. */
struct mr_progress {
    const char *topic;
    int32_t partition, leader_epoch;
    int64_t committed, start, end;
    int64_t missed;    /* Records that were deleted before the group read them. */
    int64_t oldest_ms; /* The time of the oldest unread record. */
    bool is_caught_up; /* There is known to be no such record. */
    const struct mr_member_info *owner;
};

struct mr_standing {
    const struct mr_group_info *info;
    struct mr_progress *rows; /* Sorted. */
    size_t count;
};

/* Each level includes those before it. */
enum mr_depth { MR_WITH_MEMBERS, MR_WITH_OFFSETS, MR_WITH_ENDS, MR_WITH_TIMES };

struct mr_standings {
    struct mr_standing *groups; /* Sorted by name. */
    size_t count;
    struct mr_err trouble; /* Why some partition's numbers are not known, or MR_OK. */
    const struct mr_group_list *list;
    const struct mr_group_offsets *offsets;
};

/* Kafka lists groups of other kinds too, such as Connect's workers. */
bool mr_group_has_consumers(const struct mr_group_info *group);
/* The names as given, sorted and each once; or, with `all`, those of every group of consumers. */
MR_MUST_USE int mr_group_names(struct mr_cli *cli, struct mr_words given, bool all,
                               struct mr_words *names, struct mr_err *err);
/* Takes a handful of requests to each broker, however many groups there are. Free it even if this
 * fails. A group that cannot be described has its failure in its info. */
MR_MUST_USE int mr_standings_load(struct mr_cli *cli, struct mr_words names, enum mr_depth depth,
                                  struct mr_standings *standings, struct mr_err *err);
void mr_standings_free(struct mr_standings *standings);

/* Rewords a failure about the group, with the nearest name if it does not exist. */
int mr_explain_group(struct mr_cli *cli, const char *group, const struct mr_err *cause,
                     struct mr_err *err);
