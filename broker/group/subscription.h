/* Turns a member's names and pattern into the topics that it bids for. */
#pragma once

#include "broker/group/assignor.h"
#include "common/proto/stored_groups.pb-c.h"

MR_MUST_USE int mr_pattern_check(const char *pattern, struct mr_err *err);
void mr_subscription_sort(char **names, size_t *count); /* And drops repeats. */
bool mr_subscription_equal(const Mr__MemberRecord *a, const Mr__MemberRecord *b);
void mr_subscription_resolve(const Mr__MemberRecord *record, const struct mr_image *image,
                             struct mr_bid *bid);
