/* A group's offsets, from outside the group. */
#include "clients/c/gather.h"
#include "clients/c/survey.h"

struct gathering {
    struct mr_arena *arena;
    struct mr_group_offsets *groups;
};

static void *build_fetch(struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__OffsetFetchRequest *request = MR_MESSAGE(arena, offset_fetch_request);
    MR_REPEAT(arena, request, groups, offset_fetch_group, survey->run_count);
    for (size_t i = 0; i < survey->run_count; i++) {
        request->groups[i]->group = survey->runs[i].name;
        request->groups[i]->all_topics = true;
    }
    return request;
}

static struct mr_group_offsets copy_offsets(const Mr__GroupOffsets *group, struct mr_arena *arena)
{
    struct mr_group_offset *offsets = NULL;
    size_t count = 0;
    for (size_t t = 0; t < group->n_topics; t++) {
        const char *topic = mr_arena_strdup(arena, group->topics[t]->name);
        for (size_t i = 0; i < group->topics[t]->n_partitions; i++) {
            const Mr__CommitPartition *p = group->topics[t]->partitions[i];
            if (p->error == MR_OK && p->offset >= 0)
                MR_PUSH(offsets, count,
                        (struct mr_group_offset){topic, p->index, p->leader_epoch, p->offset,
                                                 p->missed});
        }
    }
    return (struct mr_group_offsets){
        mr_keep_sorted(arena, offsets, count, sizeof *offsets, mr_by_partition), count};
}

static void take_offsets(struct mr_survey *survey, const void *body)
{
    const struct gathering *all = survey->context;
    const Mr__OffsetFetchResponse *response = body;
    for (size_t g = 0; g < response->n_groups; g++) {
        const Mr__GroupOffsets *group = response->groups[g];
        int code = group->error == MR_ERR_GROUP_ID_NOT_FOUND ? MR_OK : group->error;
        const struct mr_item *item =
            mr_survey_answer(survey, group->group, 0, code, group->error_message);
        if (item)
            all->groups[item->index] = copy_offsets(group, all->arena);
    }
}

const struct mr_group_offsets *mr_admin_list_group_offsets(mr_admin *admin,
                                                           const char *const *groups, size_t count,
                                                           struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(OFFSET_FETCH), MR_TO_GROUP, 100,
                                               build_fetch, take_offsets};
    struct gathering all = {0};
    all.groups = mr_result_with_arena(count * sizeof *all.groups, &all.arena);
    struct mr_survey survey = {&kind, admin, .context = &all};
    int rc = mr_survey_names(&survey, groups, count, err);
    if (rc == MR_OK)
        rc = mr_survey_run(&survey, err);
    return mr_result_unless(all.groups, mr_survey_end(&survey, rc, err));
}

static Mr__CommitTopic **list_places(const struct mr_survey *survey, struct mr_arena *arena)
{
    const struct mr_place *places = survey->context;
    Mr__CommitTopic **topics =
        mr_messages_new(arena, &mr__commit_topic__descriptor, survey->run_count);
    for (size_t t = 0; t < survey->run_count; t++) {
        const struct mr_item_run *run = &survey->runs[t];
        topics[t]->name = run->name;
        MR_REPEAT(arena, topics[t], partitions, commit_partition, run->count);
        for (size_t p = 0; p < run->count; p++) {
            topics[t]->partitions[p]->index = run->items[p]->partition;
            topics[t]->partitions[p]->offset = places[run->items[p]->index].offset;
        }
    }
    return topics;
}

static void take_outcomes(struct mr_survey *survey, Mr__CommitTopic *const *topics, size_t count)
{
    for (size_t t = 0; t < count; t++) {
        for (size_t i = 0; i < topics[t]->n_partitions; i++) {
            const Mr__CommitPartition *p = topics[t]->partitions[i];
            if (p->error == MR_ERR_UNKNOWN_MEMBER_ID) /* How a live group refuses an outsider. */
                mr_survey_answer(survey, topics[t]->name, p->index, MR_ERR_NON_EMPTY_GROUP,
                                 "the group has members; stop them first");
            else
                mr_survey_answer(survey, topics[t]->name, p->index, p->error, p->error_message);
        }
    }
}

static void *build_commit(struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__OffsetCommitRequest *request = MR_MESSAGE(arena, offset_commit_request);
    request->group = (char *)survey->group;
    request->topics = list_places(survey, arena);
    request->n_topics = survey->run_count;
    return request;
}

static void take_committed(struct mr_survey *survey, const void *body)
{
    const Mr__OffsetCommitResponse *response = body;
    take_outcomes(survey, response->topics, response->n_topics);
}

static void *build_deletion(struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__OffsetDeleteRequest *request = MR_MESSAGE(arena, offset_delete_request);
    request->group = (char *)survey->group;
    request->topics = list_places(survey, arena);
    request->n_topics = survey->run_count;
    return request;
}

static void take_deleted(struct mr_survey *survey, const void *body)
{
    const Mr__OffsetDeleteResponse *response = body;
    take_outcomes(survey, response->topics, response->n_topics);
    if (response->error)
        mr_survey_answer_all(survey, response->error, response->error_message);
}

/* In one request, so that a member that joins meanwhile finds all of the change or none. */
static int change(struct mr_survey survey, int rc, struct mr_place *places, size_t count,
                  struct mr_err *err)
{
    if (rc == MR_OK)
        rc = mr_check_text("the group's name", survey.group, err);
    return rc == MR_OK ? mr_survey_over_places(&survey, places, count, err)
                       : mr_survey_end_places(&survey, rc, places, count, err);
}

int mr_admin_set_group_offsets(mr_admin *admin, const char *group, struct mr_place *places,
                               size_t count, struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(OFFSET_COMMIT), MR_TO_GROUP, SIZE_MAX,
                                               build_commit, take_committed};
    int rc = MR_OK;
    for (size_t i = 0; rc == MR_OK && i < count; i++)
        if (places[i].offset < 0)
            rc = mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                            "cannot commit offset %" PRId64
                            "; look the beginning or the end up with mr_admin_find_offsets",
                            places[i].offset);
    return change((struct mr_survey){&kind, admin, .group = group}, rc, places, count, err);
}

int mr_admin_delete_group_offsets(mr_admin *admin, const char *group, struct mr_place *places,
                                  size_t count, struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(OFFSET_DELETE), MR_TO_GROUP, SIZE_MAX,
                                               build_deletion, take_deleted};
    return change((struct mr_survey){&kind, admin, .group = group}, MR_OK, places, count, err);
}
