/* A classic group's rebalance:
 *
 *   SETTLED --a member comes, goes or changes--> JOINING --all have joined--> SYNCING
 *      ^------------------------- the leader sends the assignments -------------'
 *
 * It waits for no fixed time. A member that is parked in a join or a sync counts as alive. */
#pragma once

#include "broker/group/group.h"

#define MR_CONSUMER_PROTOCOL "consumer"

void mr_classic_keep_alive(struct mr_member *member);
/* Starts a rebalance if none is gathering members, and ends the gathering if all are there. */
void mr_classic_rebalance(struct mr_group *group);
void mr_classic_end_joining_if_done(struct mr_group *group);
void mr_classic_settle(struct mr_group *group);

void mr_classic_park_join(struct mr_member *member, struct mr_job *job);
void mr_classic_answer(struct mr_member *member, const struct mr_err *err);
void mr_classic_remove(struct mr_member *member); /* Rebalance afterwards. */

/* These fill in a response for the current generation. */
void mr_classic_welcome(const struct mr_member *member, struct mr_job *job);
void mr_classic_hand_out(const struct mr_member *member, struct mr_job *job);

/* The protocol that most members prefer, among those that all speak. It lives in a member's record.
 */
char *mr_classic_vote(const struct mr_group *group);
bool mr_classic_all_speak(const struct mr_group *group, const char *protocol,
                          const struct mr_member *except);
bool mr_classic_subscribes(const struct mr_member *member, const char *topic);

int mr_classic_rebalancing(struct mr_err *err);
MR_MUST_USE int mr_classic_identify(const struct mr_group *group, const char *id,
                                    const char *instance_id, int32_t generation,
                                    struct mr_member **member, struct mr_err *err);
