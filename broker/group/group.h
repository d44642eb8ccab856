/* Groups and their members, of either protocol. What must outlive a coordinator is in their
 * records, which change only by being stored. A group with members speaks one protocol. */
#pragma once

#include "broker/group/assignor.h"
#include "broker/group/groups.h"
#include "broker/group/offsets.h"
#include "common/proto/stored_groups.pb-c.h"

/* One shard's groups. */
struct mr_catalog {
    struct mr_groups *owner;
    const struct mr_groups_config *config;
    struct mr_shard *shard;
    struct mr_group *groups;
    struct mr_open_commit *open_commits; /* By producer. */
    uint64_t topics_digest;              /* As last acted on. */
    struct mr_timer sweep;
    struct mr_buf key, value; /* Scratch. */
};

struct mr_group {
    struct mr_catalog *catalog;
    Mr__GroupRecord *record;
    struct mr_member *members, *instances; /* By id, in the order of joining; by instance id. */
    struct mr_offsets offsets;

    /* Classic: */
    enum mr_classic_stage { MR_GROUP_SETTLED, MR_GROUP_JOINING, MR_GROUP_SYNCING } stage;
    struct mr_member *newcomers; /* Have been given an id, and have yet to join with it. */
    size_t joined_count;
    struct mr_timer deadline; /* For the stage. */
    bool is_gathering;        /* Its first member waits for others, until the deadline. */

    struct mr_claim *claims; /* Otherwise: the members' holdings, as a set. */

    UT_hash_handle hh;
    char id[];
};

struct mr_member {
    struct mr_group *group;
    Mr__MemberRecord *record; /* NULL in a newcomer. */
    struct mr_timer session;
    struct mr_job *parked; /* A join, a sync, or a heartbeat that is held. */

    bool has_synced, is_assigned; /* Classic. */

    /* Otherwise: */
    struct mr_bid bid;
    int64_t session_end_ms, revoke_by_ms, hold_until_ms; /* The session timer serves all three. */

    UT_hash_handle hh, by_instance;
    char id[];
};

#define MR_EACH_MEMBER(member, group) \
    for (struct mr_member * (member) = (group)->members; (member); (member) = (member)->hh.next)

static inline const struct mr_image *mr_catalog_image(const struct mr_catalog *catalog)
{
    return mr_shard_view(catalog->shard)->image;
}

/* group.c: these change only the memory. */

struct mr_group *mr_group_find(const struct mr_catalog *catalog, const char *id);
struct mr_group *mr_group_get(struct mr_catalog *catalog,
                              const char *id); /* Makes one if need be. */
void mr_group_free(struct mr_group *group);
struct mr_member *mr_member_find(const struct mr_member *table, const char *id);
struct mr_member *mr_member_find_instance(const struct mr_group *group, const char *instance_id);
struct mr_member *mr_member_new(struct mr_group *group, struct mr_member **table, const char *id);
void mr_member_set_record(struct mr_member *member, Mr__MemberRecord *record); /* Takes it over. */
void mr_member_free(struct mr_member **table, struct mr_member *member);
/* Ends the parked job, if there is one, with err or with what its response holds. */
void mr_member_answer(struct mr_member *member, const struct mr_err *err);

/* Each fails with the error that its name suggests, or returns MR_OK. */
int mr_group_not_found(const char *id, struct mr_err *err);
int mr_member_unknown(const char *id, struct mr_err *err);
MR_MUST_USE int mr_group_check_id(const char *id, struct mr_err *err);
MR_MUST_USE int mr_group_check_room(const struct mr_group *group, int64_t max, struct mr_err *err);
/* Finds a member that must be the current holder of its instance id, if it gives one. */
MR_MUST_USE int mr_member_identify(const struct mr_group *group, const char *id,
                                   const char *instance_id, struct mr_member **member,
                                   struct mr_err *err);

/* records.c: these write to the log as well. A draft is a shallow copy with changes. Storing it
 * frees the old record, and does nothing if they are equal. */

void mr_group_store(struct mr_group *group, Mr__GroupRecord *draft);
bool mr_member_store(struct mr_member *member, Mr__MemberRecord *draft); /* Whether it differed. */
void mr_member_erase(struct mr_member *member);
/* Returns the member that takes its place under a new id. */
struct mr_member *mr_member_replace(struct mr_member *old, const char *id);
void mr_group_erase(struct mr_group *group); /* With its offsets. It must have no members. */
bool mr_catalog_apply(void *data, const struct mr_state_record *record);

/* Each protocol's part in what the two share. */

void mr_classic_resume(struct mr_group *group); /* After loading. */
void mr_classic_on_silence(struct mr_member *member);
void mr_classic_on_deadline(struct mr_timer *timer);
const char *mr_classic_state(const struct mr_group *group);
/* The member's metadata for a protocol, or NULL if it does not speak that. */
const ProtobufCBinaryData *mr_classic_metadata(const Mr__MemberRecord *record,
                                               const char *protocol);

void mr_consumers_resume(struct mr_group *group);
void mr_consumers_on_topics(struct mr_group *group);
void mr_consumer_remove(struct mr_member *member);
void mr_consumer_on_timer(struct mr_member *member);
