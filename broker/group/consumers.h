/* A group whose partitions the coordinator assigns (Kafka's KIP-848). Each change of members,
 * subscriptions or topics gives a new epoch and new targets. Targets are not stored: a new
 * coordinator works them out from what the members hold. */
#pragma once

#include "broker/group/holdings.h"

enum { MR_EPOCH_JOIN = 0, MR_EPOCH_LEAVE = -1, MR_EPOCH_AWAY = -2 };

bool mr_assignor_parse(const char *name, enum mr_assignor *assignor);
const char *mr_consumers_assignor(const struct mr_group *group);
void mr_consumers_reassign(struct mr_group *group); /* In a new epoch. */
void mr_consumers_wake(struct mr_group *group);     /* Answers held heartbeats that have news. */

struct mr_progress mr_consumer_advance(struct mr_member *member, struct mr_owned owned);
void mr_consumer_respond(const struct mr_member *member, struct mr_job *job, bool with_assignment);
void mr_consumer_keep_alive(struct mr_member *member);
