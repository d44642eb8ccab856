#include <ctype.h>

#include "clients/c/gather.h"
#include "clients/c/survey.h"
#include "common/base/bytes.h"

enum { MOST_GROUPS = 500 };

struct gathering {
    struct mr_arena *arena;
    struct mr_group_info *groups;
    size_t count;
};

static int judge_list(void *context, void *body, struct mr_err *err)
{
    struct gathering *all = context;
    const Mr__ListGroupsResponse *response = body;
    if (response->error)
        return mr_err_from_reply(err, response->error, response->error_message);
    for (size_t i = 0; i < response->n_groups; i++) {
        const Mr__ListedGroup *group = response->groups[i];
        char *type = mr_arena_strdup(all->arena, *group->type ? group->type : "classic");
        *type = (char)tolower((uint8_t)*type);
        MR_PUSH(all->groups, all->count,
                (struct mr_group_info){mr_arena_strdup(all->arena, group->group),
                                       mr_arena_strdup(all->arena, group->state), type,
                                       .protocol_type =
                                           mr_arena_strdup(all->arena, group->protocol_type)});
    }
    return MR_OK;
}

const struct mr_group_list *mr_admin_list_groups(mr_admin *admin, struct mr_err *err)
{
    struct gathering all = {0};
    struct mr_group_list *list = mr_result_with_arena(sizeof *list, &all.arena);
    Mr__ListGroupsRequest request = MR__LIST_GROUPS_REQUEST__INIT;
    struct mr_question question = {MR_API_OF(LIST_GROUPS), &request, 0, judge_list,
                                   .context = &all};
    int rc = mr_ask_every_broker(admin, question, &all.count, err);
    list->count = all.count;
    list->groups = mr_keep_by_name(all.arena, all.groups, &list->count, sizeof *all.groups);
    return mr_result_unless(list, rc);
}

static void *build_description(struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__DescribeGroupsRequest *request = MR_MESSAGE(arena, describe_groups_request);
    request->groups = mr_survey_run_names(survey, arena);
    request->n_groups = survey->run_count;
    return request;
}

static struct mr_member_info member_info(struct mr_arena *arena, const char *id,
                                         const char *client_id, const char *host,
                                         const char *instance_id)
{
    return (struct mr_member_info){mr_arena_strdup(arena, id), mr_arena_strdup(arena, client_id),
                                   mr_arena_strdup(arena, host + (*host == '/')),
                                   mr_arena_strdup(arena, instance_id), .epoch = -1};
}

static void copy_assignment(struct mr_partition_ids *set, const Mr__GroupAssignment *assignment,
                            struct mr_arena *arena)
{
    for (size_t i = 0; assignment && i < assignment->n_topics; i++) {
        const Mr__GroupTopic *topic = assignment->topics[i];
        mr_partition_ids_add(set, topic->name, topic->partitions, topic->n_partitions, arena);
    }
    mr_partition_ids_keep(set, arena);
}

static void take_consumer_groups(struct mr_survey *survey, const void *body)
{
    const struct gathering *all = survey->context;
    const Mr__ConsumerGroupDescribeResponse *response = body;
    for (size_t g = 0; g < response->n_groups; g++) {
        const Mr__ConsumerGroup *group = response->groups[g];
        const struct mr_item *item =
            mr_survey_answer(survey, group->group, 0, group->error, group->error_message);
        if (!item)
            continue;
        struct mr_member_info *members =
            MR_ARENA_NEW(all->arena, struct mr_member_info, group->n_members + 1);
        for (size_t i = 0; i < group->n_members; i++) {
            const Mr__ConsumerGroupMember *m = group->members[i];
            members[i] =
                member_info(all->arena, m->member_id, m->client_id, m->client_host, m->instance_id);
            members[i].is_classic = m->member_type == 0;
            members[i].epoch = m->member_epoch;
            copy_assignment(&members[i].assigned, m->assignment, all->arena);
            copy_assignment(&members[i].target, m->target, all->arena);
        }
        qsort(members, group->n_members, sizeof *members, mr_by_name);
        all->groups[item->index] = (struct mr_group_info){
            .state = mr_arena_strdup(all->arena, group->state),
            .type = "consumer",
            .protocol_type = "consumer",
            .assignor = mr_arena_strdup(all->arena, group->assignor),
            .epoch = group->epoch,
            .target_epoch = group->assignment_epoch,
            .members = members,
            .member_count = group->n_members,
        };
    }
}

/* What a classic consumer's leader wrote: a version, then topics with their partitions. The
 * coordinator does not check it, and bytes that make no sense mean no partitions. */
static void read_assignment(struct mr_partition_ids *set, ProtobufCBinaryData bytes,
                            struct mr_arena *arena)
{
    struct mr_reader r = mr_reader(bytes.data ? bytes.data : (const uint8_t *)"", bytes.len);
    struct mr_partition_id *ids = NULL;
    mr_read16(&r);
    for (int32_t topics = mr_read32(&r); topics > 0 && !r.failed; topics--) {
        size_t len = (uint16_t)mr_read16(&r);
        const uint8_t *name = mr_read_bytes(&r, len);
        const char *topic = name ? mr_arena_copy(arena, name, len) : "";
        for (int32_t partitions = mr_read32(&r); partitions > 0 && !r.failed; partitions--)
            MR_PUSH(ids, set->count, (struct mr_partition_id){topic, mr_read32(&r)});
    }
    *set = (struct mr_partition_ids){ids, r.failed ? 0 : set->count};
    mr_partition_ids_keep(set, arena);
}

static void take_classic_groups(struct mr_survey *survey, const void *body)
{
    const struct gathering *all = survey->context;
    const Mr__DescribeGroupsResponse *response = body;
    for (size_t g = 0; g < response->n_groups; g++) {
        const Mr__ClassicGroup *group = response->groups[g];
        bool is_dead = !group->error && strcmp(group->state, "Dead") == 0; /* Before Kafka 4. */
        const struct mr_item *item = mr_survey_answer(
            survey, group->group, 0, is_dead ? MR_ERR_GROUP_ID_NOT_FOUND : group->error,
            group->error_message);
        if (!item)
            continue;
        struct mr_member_info *members =
            MR_ARENA_NEW(all->arena, struct mr_member_info, group->n_members + 1);
        for (size_t i = 0; i < group->n_members; i++) {
            const Mr__ClassicMember *m = group->members[i];
            members[i] =
                member_info(all->arena, m->member_id, m->client_id, m->client_host, m->instance_id);
            members[i].is_classic = true;
            if (strcmp(group->protocol_type, "consumer") == 0)
                read_assignment(&members[i].assigned, m->assignment, all->arena);
        }
        qsort(members, group->n_members, sizeof *members, mr_by_name);
        all->groups[item->index] = (struct mr_group_info){
            .state = mr_arena_strdup(all->arena, group->state),
            .type = "classic",
            .protocol_type = mr_arena_strdup(all->arena, group->protocol_type),
            .assignor = mr_arena_strdup(all->arena, group->protocol),
            .epoch = -1,
            .target_epoch = -1,
            .members = members,
            .member_count = group->n_members,
        };
    }
}

const struct mr_group_list *mr_admin_describe_groups(mr_admin *admin, const char *const *groups,
                                                     size_t count, struct mr_err *err)
{
    static const struct mr_survey_kind kinds[] = {
        {MR_API_OF(CONSUMER_GROUP_DESCRIBE), MR_TO_GROUP, MOST_GROUPS, build_description,
         take_consumer_groups},
        {MR_API_OF(DESCRIBE_GROUPS), MR_TO_GROUP, MOST_GROUPS, build_description,
         take_classic_groups},
    };
    struct gathering all = {0};
    struct mr_group_list *list = mr_result_with_arena(sizeof *list, &all.arena);
    list->groups = all.groups = MR_ARENA_NEW(all.arena, struct mr_group_info, count + 1);
    list->count = count;
    struct mr_survey survey = {&kinds[0], admin, .context = &all};
    int rc = mr_survey_names(&survey, groups, count, err);
    if (rc == MR_OK && (rc = mr_survey_run(&survey, err)) == MR_OK) {
        survey.kind = &kinds[1]; /* Each request denies the groups that are the other's. */
        for (struct mr_item *item = survey.items; item < survey.items + count; item++)
            item->is_settled =
                item->code != MR_ERR_GROUP_ID_NOT_FOUND && item->code != MR_ERR_UNSUPPORTED_VERSION;
        rc = mr_survey_run(&survey, err);
    }
    for (size_t i = 0; rc == MR_OK && i < count; i++) {
        struct mr_group_info *group = &all.groups[i];
        if (survey.items[i].code)
            *group = (struct mr_group_info){
                .state = "", .type = "", .protocol_type = "", .assignor = ""};
        group->name = mr_arena_strdup(all.arena, groups[i]);
        group->failure = mr_survey_failure(&survey, &survey.items[i], all.arena);
        group->coordinator_id = survey.items[i].broker_id;
    }
    mr_arena_free(&survey.arena);
    return mr_result_unless(list, rc);
}

static void *build_deletion(struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__DeleteGroupsRequest *request = MR_MESSAGE(arena, delete_groups_request);
    request->groups = mr_survey_run_names(survey, arena);
    request->n_groups = survey->run_count;
    return request;
}

static void take_deleted(struct mr_survey *survey, const void *body)
{
    const Mr__DeleteGroupsResponse *response = body;
    for (size_t i = 0; i < response->n_groups; i++) {
        const Mr__DeletedGroup *group = response->groups[i];
        mr_survey_answer(survey, group->group, 0, group->error, group->error_message);
    }
}

int mr_admin_delete_groups(mr_admin *admin, const char *const *groups, size_t count, int *codes,
                           struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(DELETE_GROUPS), MR_TO_GROUP, MOST_GROUPS,
                                               build_deletion, take_deleted};
    struct mr_survey survey = {&kind, .admin = admin};
    int rc = mr_survey_names(&survey, groups, count, err);
    if (rc == MR_OK)
        rc = mr_survey_run(&survey, err);
    for (size_t i = 0; i < count; i++)
        codes[i] = survey.items[i].is_settled ? survey.items[i].code : rc;
    return mr_survey_end(&survey, rc, err);
}
