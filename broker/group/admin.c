/* Listing, describing and deleting groups. */
#include <strings.h>

#include "broker/group/classic.h"
#include "broker/group/consumers.h"

enum { FIRST_VERSION_THAT_REFUSES_UNKNOWN_GROUPS = 6 };

static const char *state_of(const struct mr_group *group)
{
    if (group->record->is_classic || !group->members)
        return mr_classic_state(group);
    MR_EACH_MEMBER(member, group)
        if (member->record->epoch != MR_EPOCH_AWAY && !mr_member_is_settled(member))
            return "Reconciling";
    return "Stable";
}

static bool passes(const char *value, char *const *filter, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(value, filter[i]) == 0)
            return true;
    return !count;
}

int mr_group_list(struct mr_job *job, void *data)
{
    const struct mr_catalog *catalog = data;
    const Mr__ListGroupsRequest *in = job->in;
    Mr__ListGroupsResponse *out = job->out;
    for (const struct mr_group *group = catalog->groups; group; group = group->hh.next) {
        const char *state = state_of(group);
        const char *type = group->record->is_classic ? "classic" : "consumer";
        if (!passes(state, in->states, in->n_states) || !passes(type, in->types, in->n_types))
            continue;
        Mr__ListedGroup *listed = MR_MESSAGE(job->arena, listed_group);
        listed->group = mr_arena_strdup(job->arena, group->id);
        listed->protocol_type = group->record->is_classic
                                    ? mr_arena_strdup(job->arena, group->record->protocol_type)
                                    : MR_CONSUMER_PROTOCOL;
        listed->state = (char *)state;
        listed->type = (char *)type;
        MR_PUSH(out->groups, out->n_groups, listed);
    }
    return MR_OK;
}

static int find_to_describe(struct mr_job *job, const struct mr_catalog *catalog, bool is_classic,
                            const struct mr_group **group)
{
    *group = mr_group_find(catalog, job->key);
    if (!*group) {
        mr_group_not_found(job->key, &job->err);
        return mr_err_failed(&job->err);
    }
    if ((bool)(*group)->record->is_classic != is_classic)
        return mr_err_set(&job->err, MR_ERR_GROUP_ID_NOT_FOUND, "\"%.249s\" is not a %s group",
                          job->key, is_classic ? "classic" : "consumer");
    return MR_OK;
}

/* Kafka shows an address as Java prints it. */
static char *host_of(const struct mr_member *member, const struct mr_job *job)
{
    return mr_arena_printf(job->arena, "%s%s", job->version == MR_NATIVE_VERSION ? "" : "/",
                           member->record->client_host);
}

int mr_group_describe_classic(struct mr_job *job, void *data)
{
    Mr__ClassicGroup *out = job->out;
    const struct mr_group *group;
    if (find_to_describe(job, data, true, &group) != MR_OK) {
        out->state = "Dead";
        if (job->version < FIRST_VERSION_THAT_REFUSES_UNKNOWN_GROUPS)
            job->err.code = MR_OK;
        return job->err.code;
    }
    bool is_settled = group->stage == MR_GROUP_SETTLED;
    out->state = (char *)state_of(group);
    out->protocol_type = mr_arena_strdup(job->arena, group->record->protocol_type);
    out->protocol = is_settled ? mr_arena_strdup(job->arena, group->record->protocol) : "";
    MR_REPEAT(job->arena, out, members, classic_member, HASH_COUNT(group->members));
    Mr__ClassicMember **next = out->members;
    MR_EACH_MEMBER(member, group) {
        Mr__ClassicMember *listed = *next++;
        listed->member_id = mr_arena_strdup(job->arena, member->id);
        listed->instance_id = mr_arena_strdup(job->arena, member->record->instance_id);
        listed->client_id = mr_arena_strdup(job->arena, member->record->client_id);
        listed->client_host = host_of(member, job);
        if (is_settled)
            listed->metadata =
                mr_binary_copy(job->arena, mr_classic_metadata(member->record, out->protocol));
        listed->assignment = mr_binary_copy(job->arena, &member->record->assignment);
    }
    return MR_OK;
}

static void describe_member(const struct mr_member *member, struct mr_job *job,
                            Mr__ConsumerGroupMember *out)
{
    const Mr__MemberRecord *record = member->record;
    const struct mr_image *image = mr_catalog_image(member->group->catalog);
    out->member_id = mr_arena_strdup(job->arena, member->id);
    out->instance_id = mr_arena_strdup(job->arena, record->instance_id);
    out->rack = mr_arena_strdup(job->arena, record->rack);
    out->member_epoch = record->epoch;
    out->client_id = mr_arena_strdup(job->arena, record->client_id);
    out->client_host = host_of(member, job);
    out->topics = MR_ARENA_NEW(job->arena, char *, record->n_topics);
    for (; out->n_topics < record->n_topics; out->n_topics++)
        out->topics[out->n_topics] = mr_arena_strdup(job->arena, record->topics[out->n_topics]);
    out->pattern = record->pattern ? mr_arena_strdup(job->arena, record->pattern) : "";
    out->target = mr_member_target(member, image, job->arena);
    out->assignment = record->epoch == MR_EPOCH_AWAY
                          ? out->target
                          : mr_member_assignment(member, image, job->arena);
    out->member_type = 1;
}

int mr_group_describe(struct mr_job *job, void *data)
{
    Mr__ConsumerGroup *out = job->out;
    const struct mr_group *group;
    if (mr_group_check_id(job->key, &job->err) != MR_OK ||
        find_to_describe(job, data, false, &group) != MR_OK)
        return job->err.code;
    out->state = (char *)state_of(group);
    out->epoch = out->assignment_epoch = group->record->epoch;
    out->assignor = (char *)mr_consumers_assignor(group);
    MR_REPEAT(job->arena, out, members, consumer_group_member, HASH_COUNT(group->members));
    Mr__ConsumerGroupMember **next = out->members;
    MR_EACH_MEMBER(member, group)
        describe_member(member, job, *next++);
    return MR_OK;
}

int mr_group_delete(struct mr_job *job, void *data)
{
    struct mr_group *group = mr_group_find(data, job->key);
    if (!group)
        return mr_group_not_found(job->key, &job->err);
    if (group->members)
        return mr_err_set(&job->err, MR_ERR_NON_EMPTY_GROUP,
                          "the group has live members; stop them first");
    mr_group_erase(group);
    return MR_OK;
}
