#include "broker/group/group.h"

#include "broker/group/holdings.h"

struct mr_group *mr_group_find(const struct mr_catalog *catalog, const char *id)
{
    struct mr_group *group;
    HASH_FIND_STR(catalog->groups, id, group);
    return group;
}

struct mr_group *mr_group_get(struct mr_catalog *catalog, const char *id)
{
    struct mr_group *group = mr_group_find(catalog, id);
    if (group)
        return group;
    size_t len = strlen(id);
    group = mr_calloc(1, sizeof *group + len + 1);
    memcpy(group->id, id, len + 1);
    group->catalog = catalog;
    group->record = mr_alloc(sizeof *group->record);
    mr__group_record__init(group->record);
    mr_timer_init(&group->deadline, mr_shard_loop(catalog->shard), mr_classic_on_deadline);
    HASH_ADD_KEYPTR(hh, catalog->groups, group->id, len, group);
    return group;
}

static void destroy_member(struct mr_member *member)
{
    mr_member_set_record(member, NULL);
    mr_timer_stop(&member->session);
    mr_bid_free(&member->bid);
    free(member);
}

static void free_members(struct mr_member **table)
{
    struct mr_member *member = *table;
    HASH_CLEAR(hh, *table);
    for (struct mr_member *next; member; member = next) {
        next = member->hh.next;
        destroy_member(member);
    }
}

void mr_group_free(struct mr_group *group)
{
    HASH_DELETE(hh, group->catalog->groups, group);
    free_members(&group->members);
    free_members(&group->newcomers);
    mr_claims_free(group);
    mr_offsets_free(&group->offsets);
    mr_timer_stop(&group->deadline);
    mr__group_record__free_unpacked(group->record, NULL);
    free(group);
}

struct mr_member *mr_member_find(const struct mr_member *table, const char *id)
{
    struct mr_member *member;
    HASH_FIND_STR(table, id, member);
    return member;
}

struct mr_member *mr_member_find_instance(const struct mr_group *group, const char *instance_id)
{
    struct mr_member *member = NULL;
    if (instance_id)
        HASH_FIND(by_instance, group->instances, instance_id, strlen(instance_id), member);
    return member;
}

static void on_timer(struct mr_timer *timer)
{
    struct mr_member *member = MR_CONTAINER(timer, struct mr_member, session);
    if (!member->record || member->group->record->is_classic)
        mr_classic_on_silence(member);
    else
        mr_consumer_on_timer(member);
}

struct mr_member *mr_member_new(struct mr_group *group, struct mr_member **table, const char *id)
{
    size_t len = strlen(id);
    struct mr_member *member = mr_calloc(1, sizeof *member + len + 1);
    memcpy(member->id, id, len + 1);
    member->group = group;
    mr_timer_init(&member->session, mr_shard_loop(group->catalog->shard), on_timer);
    HASH_ADD_KEYPTR(hh, *table, member->id, len, member);
    return member;
}

void mr_member_set_record(struct mr_member *member, Mr__MemberRecord *record)
{
    struct mr_group *group = member->group;
    if (member->record && member->record->instance_id)
        HASH_DELETE(by_instance, group->instances, member);
    if (member->record)
        mr__member_record__free_unpacked(member->record, NULL);
    member->record = record;
    if (record && record->instance_id)
        HASH_ADD_KEYPTR(by_instance, group->instances, record->instance_id,
                        strlen(record->instance_id), member);
}

void mr_member_free(struct mr_member **table, struct mr_member *member)
{
    HASH_DELETE(hh, *table, member);
    destroy_member(member);
}

void mr_member_answer(struct mr_member *member, const struct mr_err *err)
{
    struct mr_job *job = member->parked;
    member->parked = NULL;
    if (job && err)
        job->err = *err;
    if (job)
        mr_job_finish(job);
}

int mr_group_not_found(const char *id, struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_GROUP_ID_NOT_FOUND, "the group \"%.249s\" does not exist", id);
}

int mr_member_unknown(const char *id, struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_UNKNOWN_MEMBER_ID,
                      "\"%.249s\" is not, or no longer, a member of the group; join again", id);
}

int mr_group_check_id(const char *id, struct mr_err *err)
{
    return *id ? MR_OK : mr_err_set(err, MR_ERR_INVALID_GROUP_ID, "the group's id is empty");
}

int mr_group_check_room(const struct mr_group *group, int64_t max, struct mr_err *err)
{
    if (group && (int64_t)HASH_COUNT(group->members) + HASH_COUNT(group->newcomers) >= max)
        return mr_err_set(err, MR_ERR_GROUP_MAX_SIZE_REACHED,
                          "the group already has the %" PRId64 " members that the broker allows",
                          max);
    return MR_OK;
}

int mr_member_identify(const struct mr_group *group, const char *id, const char *instance_id,
                       struct mr_member **member, struct mr_err *err)
{
    *member = !group        ? NULL
              : instance_id ? mr_member_find_instance(group, instance_id)
                            : mr_member_find(group->members, id);
    if (!*member) {
        mr_member_unknown(id, err);
        return mr_err_failed(err);
    }
    if (strcmp((*member)->id, id) != 0)
        return mr_err_set(err, MR_ERR_FENCED_INSTANCE_ID,
                          "another consumer now has the group.instance.id \"%.249s\"", instance_id);
    return MR_OK;
}
