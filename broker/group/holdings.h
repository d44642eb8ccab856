/* Moves a member from what it holds to its target, where the coordinator assigns. It first gives up
 * what it must, then takes the group's epoch, and gains each new partition once no other member
 * holds that. So no partition ever has two owners, and those that stay are never touched. */
#pragma once

#include "broker/group/group.h"

/* What a member says that it owns: sorted slots, or NULL if it did not say. */
struct mr_owned {
    struct mr_slot *slots;
    size_t count;
};

struct mr_owned mr_owned_read(struct mr_arena *arena, const Mr__ConsumerGroupHeartbeatRequest *in);
bool mr_member_is_assigned_all(const struct mr_member *member, struct mr_owned owned);
bool mr_member_has_held(const struct mr_member *member, const struct mr_id *topic_id, int32_t index,
                        int32_t since_epoch);
bool mr_member_is_revoking(const struct mr_member *member);
bool mr_member_is_settled(const struct mr_member *member);

struct mr_progress {
    bool has_news;  /* The member's epoch or assignment has changed. */
    bool has_freed; /* Others may now take what it held. */
};
struct mr_progress mr_member_reconcile(struct mr_member *member, struct mr_owned owned);

/* After loading: claims its holdings, and makes them its target. */
void mr_member_resume_holdings(struct mr_member *member);
void mr_member_release_holdings(struct mr_member *member); /* Before it is erased. */
void mr_claims_free(struct mr_group *group);

/* With an image, topics get their names too. */
Mr__GroupAssignment *mr_member_assignment(const struct mr_member *member,
                                          const struct mr_image *image, struct mr_arena *arena);
Mr__GroupAssignment *mr_member_target(const struct mr_member *member, const struct mr_image *image,
                                      struct mr_arena *arena);
