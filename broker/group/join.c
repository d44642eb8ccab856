/* JoinGroup: the way into a classic group, and into each of its generations. */
#include "broker/group/classic.h"

enum {
    FIRST_VERSION_WITH_ID_FIRST = 4,
    FIRST_VERSION_THAT_SKIPS = 9,
    MAX_PROTOCOLS = 64,
    MAX_ID_PREFIX = 1000,
};

static int check_request(const struct mr_catalog *catalog, const struct mr_group *group,
                         const Mr__JoinGroupRequest *in, struct mr_err *err)
{
    const struct mr_groups_config *config = catalog->config;
    if (mr_group_check_id(in->group, err) != MR_OK)
        return err->code;
    if (in->session_timeout_ms < config->min_session_ms ||
        in->session_timeout_ms > config->max_session_ms)
        return mr_err_set(err, MR_ERR_INVALID_SESSION_TIMEOUT,
                          "session.timeout.ms must be from %" PRId64 " to %" PRId64 ", not %d",
                          config->min_session_ms, config->max_session_ms, in->session_timeout_ms);
    if (!group && *in->member_id)
        return mr_member_unknown(in->member_id, err);
    if (!*in->protocol_type || !in->n_protocols || in->n_protocols > MAX_PROTOCOLS)
        return mr_err_set(err, MR_ERR_INCONSISTENT_GROUP_PROTOCOL,
                          "give a protocol type, and 1 to %d protocols", MAX_PROTOCOLS);
    if (!group || !group->members)
        return MR_OK;
    if (!group->record->is_classic)
        return mr_err_set(err, MR_ERR_INCONSISTENT_GROUP_PROTOCOL,
                          "the group's members use group.protocol=consumer; do so too");
    const struct mr_member *self = in->instance_id ? mr_member_find_instance(group, in->instance_id)
                                                   : mr_member_find(group->members, in->member_id);
    if (strcmp(in->protocol_type, group->record->protocol_type) == 0)
        for (size_t i = 0; i < in->n_protocols; i++)
            if (mr_classic_all_speak(group, in->protocols[i]->name, self))
                return MR_OK;
    return mr_err_set(err, MR_ERR_INCONSISTENT_GROUP_PROTOCOL,
                      "the other members share no partition.assignment.strategy with this one");
}

static char *new_id(struct mr_job *job)
{
    const Mr__JoinGroupRequest *in = job->in;
    const char *prefix = in->instance_id ? in->instance_id : job->client_id;
    struct mr_id id = mr_id_random();
    return mr_arena_printf(job->arena, "%s-%s", strlen(prefix) > MAX_ID_PREFIX ? "member" : prefix,
                           mr_id_text(&id).text);
}

/* Returns whether its protocols differ from those that it had. */
static bool take_terms(struct mr_member *member, struct mr_job *job)
{
    const Mr__JoinGroupRequest *in = job->in;
    Mr__MemberRecord draft = MR__MEMBER_RECORD__INIT;
    if (member->record)
        draft = *member->record;
    else
        draft.instance_id = in->instance_id;
    bool differs = draft.n_protocols != in->n_protocols;
    for (size_t i = 0; !differs && i < in->n_protocols; i++) {
        const Mr__GroupProtocol *a = draft.protocols[i], *b = in->protocols[i];
        differs =
            strcmp(a->name, b->name) != 0 || a->metadata.len != b->metadata.len ||
            (a->metadata.len && memcmp(a->metadata.data, b->metadata.data, a->metadata.len) != 0);
    }
    draft.client_id = (char *)job->client_id;
    draft.client_host = (char *)job->client_host;
    draft.session_timeout_ms = in->session_timeout_ms;
    draft.rebalance_timeout_ms =
        in->rebalance_timeout_ms < 0 ? in->session_timeout_ms : in->rebalance_timeout_ms;
    draft.protocols = in->protocols;
    draft.n_protocols = in->n_protocols;
    mr_member_store(member, &draft);
    mr_classic_keep_alive(member);
    return differs;
}

static int park(struct mr_member *member, struct mr_job *job)
{
    mr_classic_park_join(member, job);
    return MR_JOB_PARKED;
}

static int admit(struct mr_group *group, const char *id, struct mr_job *job)
{
    Mr__GroupRecord draft = *group->record;
    draft.is_classic = true;
    draft.protocol_type = ((const Mr__JoinGroupRequest *)job->in)->protocol_type;
    mr_group_store(group, &draft);
    int64_t delay_ms = group->members ? 0 : group->catalog->config->initial_delay_ms;
    group->is_gathering |= delay_ms > 0;
    struct mr_member *member = mr_member_new(group, &group->members, id);
    take_terms(member, job);
    int rc = park(member, job);
    if (delay_ms)
        mr_timer_start(&group->deadline, delay_ms);
    return rc;
}

/* A static member that has restarted takes its own place, and a settled group goes on as it was. */
static int readmit(struct mr_member *old, struct mr_job *job)
{
    struct mr_group *group = old->group;
    Mr__JoinGroupResponse *out = job->out;
    char *old_leader = mr_arena_strdup(job->arena, group->record->leader);
    bool leads = strcmp(old->id, old_leader) == 0;
    mr_classic_answer(old,
                      &(struct mr_err){MR_ERR_FENCED_INSTANCE_ID,
                                       "another consumer has joined with this group.instance.id"});
    struct mr_member *member = mr_member_replace(old, new_id(job));
    take_terms(member, job);
    if (leads) {
        Mr__GroupRecord draft = *group->record;
        draft.leader = member->id;
        mr_group_store(group, &draft);
    }
    if (group->stage != MR_GROUP_SETTLED ||
        strcmp(mr_classic_vote(group), group->record->protocol) != 0)
        return park(member, job);
    mr_classic_welcome(member, job);
    out->skip_assignment = leads && job->version >= FIRST_VERSION_THAT_SKIPS;
    if (!out->skip_assignment) { /* An older client that knew it led would assign afresh. */
        out->leader = old_leader;
        out->n_members = 0;
    }
    return MR_OK;
}

static int join_anew(struct mr_catalog *catalog, struct mr_group *group, struct mr_job *job)
{
    const Mr__JoinGroupRequest *in = job->in;
    struct mr_member *old = group ? mr_member_find_instance(group, in->instance_id) : NULL;
    if (old)
        return readmit(old, job);
    if (mr_group_check_room(group, catalog->config->max_classic_members, &job->err) != MR_OK)
        return job->err.code;
    group = mr_group_get(catalog, in->group);
    if (in->instance_id || job->version < FIRST_VERSION_WITH_ID_FIRST)
        return admit(group, new_id(job), job);
    /* Knowing its id first, a client that gives up on a join leaves no ghost behind. */
    char *id = ((Mr__JoinGroupResponse *)job->out)->member_id = new_id(job);
    mr_timer_start(&mr_member_new(group, &group->newcomers, id)->session, in->session_timeout_ms);
    return mr_err_set(&job->err, MR_ERR_MEMBER_ID_REQUIRED, "join again, with this member id");
}

int mr_group_join(struct mr_job *job, void *data)
{
    const Mr__JoinGroupRequest *in = job->in;
    struct mr_group *group = mr_group_find(data, in->group);
    if (check_request(data, group, in, &job->err) != MR_OK)
        return job->err.code;
    if (!group || !*in->member_id)
        return join_anew(data, group, job);
    struct mr_member *member =
        in->instance_id ? NULL : mr_member_find(group->newcomers, in->member_id);
    if (member) {
        mr_member_free(&group->newcomers, member);
        return admit(group, in->member_id, job);
    }
    if (mr_member_identify(group, in->member_id, in->instance_id, &member, &job->err) != MR_OK)
        return job->err.code;
    /* A leader joins when it wants to assign again. Any other has only missed its answer. */
    if (take_terms(member, job) || group->stage == MR_GROUP_JOINING ||
        (group->stage == MR_GROUP_SETTLED && strcmp(member->id, group->record->leader) == 0))
        return park(member, job);
    mr_classic_welcome(member, job);
    return MR_OK;
}
