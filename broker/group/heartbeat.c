/* ConsumerGroupHeartbeat, with which a member joins, stays, gives up partitions and leaves. */
#include "broker/group/consumers.h"
#include "broker/group/subscription.h"
#include "common/base/clock.h"

enum { MIN_OWN_SESSION_MS = 1000 };

static const char *find_flaw(const Mr__ConsumerGroupHeartbeatRequest *in, int version)
{
    if (!*in->group)
        return "the group's id is empty";
    if (!*in->member_id && (version > 0 || in->member_epoch != MR_EPOCH_JOIN))
        return "the member's id is empty";
    if ((in->instance_id && !*in->instance_id) || (in->rack && !*in->rack))
        return "an instance id or a rack must not be empty";
    if (in->member_epoch < MR_EPOCH_AWAY)
        return "the member's epoch is below -2";
    if (in->member_epoch == MR_EPOCH_AWAY && !in->instance_id)
        return "only a member with an instance id can keep its place";
    if (in->member_epoch != MR_EPOCH_JOIN)
        return NULL;
    if (in->rebalance_timeout_ms < 0)
        return "a member that joins must give its rebalance timeout";
    if (in->same_owned || in->n_owned)
        return "a member that joins must say that it owns nothing";
    return in->same_topics && !in->pattern ? "a member that joins must give topics or a pattern"
                                           : NULL;
}

static int check_request(const struct mr_catalog *catalog, struct mr_job *job)
{
    const Mr__ConsumerGroupHeartbeatRequest *in = job->in;
    const char *flaw = find_flaw(in, job->version);
    if (flaw)
        return mr_err_set(&job->err, MR_ERR_INVALID_REQUEST, "%s", flaw);
    if (in->assignor && !mr_assignor_parse(in->assignor, &(enum mr_assignor){0}))
        return mr_err_set(&job->err, MR_ERR_UNSUPPORTED_ASSIGNOR,
                          "there is no assignor \"%.100s\"; use uniform or range", in->assignor);
    if (in->session_timeout_ms && (in->session_timeout_ms < MIN_OWN_SESSION_MS ||
                                   in->session_timeout_ms > catalog->config->max_session_ms))
        return mr_err_set(&job->err, MR_ERR_INVALID_SESSION_TIMEOUT,
                          "session.timeout.ms must be from %d to %" PRId64 ", not %d",
                          MIN_OWN_SESSION_MS, catalog->config->max_session_ms,
                          in->session_timeout_ms);
    return in->pattern ? mr_pattern_check(in->pattern, &job->err) : MR_OK;
}

/* A member that joins again, or that takes its instance's place, gets back what it held. */
static int join(struct mr_catalog *catalog, struct mr_job *job, struct mr_member **out)
{
    const Mr__ConsumerGroupHeartbeatRequest *in = job->in;
    struct mr_group *group = mr_group_get(catalog, in->group);
    struct mr_id made_up = mr_id_random();
    const char *id =
        *in->member_id ? in->member_id : mr_arena_strdup(job->arena, mr_id_text(&made_up).text);
    struct mr_member *member = mr_member_find(group->members, id);
    struct mr_member *holder = mr_member_find_instance(group, in->instance_id);
    if (holder && holder != member && (member || holder->record->epoch != MR_EPOCH_AWAY))
        return mr_err_set(&job->err, MR_ERR_UNRELEASED_INSTANCE_ID,
                          "another consumer still has the group.instance.id \"%.249s\"",
                          in->instance_id);
    if (!member && !holder &&
        mr_group_check_room(group, catalog->config->max_members, &job->err) != MR_OK)
        return mr_err_failed(&job->err);
    *out = member   ? member
           : holder ? mr_member_replace(holder, id)
                    : mr_member_new(group, &group->members, id);
    return MR_OK;
}

/* The epoch before will do for a member that has missed an answer, or crossed one on its way. */
static int check_epoch(const struct mr_member *member, struct mr_job *job, struct mr_owned owned)
{
    int32_t epoch = ((const Mr__ConsumerGroupHeartbeatRequest *)job->in)->member_epoch;
    if (epoch == member->record->epoch ||
        (epoch == member->record->previous_epoch && member->record->epoch > 0 &&
         (owned.slots || job->version == MR_NATIVE_VERSION) &&
         mr_member_is_assigned_all(member, owned)))
        return MR_OK;
    return mr_err_set(&job->err, MR_ERR_FENCED_MEMBER_EPOCH,
                      "the member's epoch is %d, not %d; give up all partitions and join again",
                      member->record->epoch, epoch);
}

/* Returns whether the group must be assigned afresh. */
static bool take_terms(struct mr_member *member, struct mr_job *job)
{
    Mr__ConsumerGroupHeartbeatRequest *in = job->in;
    const Mr__MemberRecord *old = member->record;
    Mr__MemberRecord draft = MR__MEMBER_RECORD__INIT;
    if (old && in->member_epoch != MR_EPOCH_JOIN && in->same_topics && !in->pattern &&
        !in->assignor && !in->rack && in->rebalance_timeout_ms < 0 &&
        (!in->session_timeout_ms || in->session_timeout_ms == old->session_timeout_ms))
        return false;
    if (old)
        draft = *old;
    if (in->member_epoch == MR_EPOCH_JOIN) { /* It may be another program, with other terms. */
        draft.pattern = draft.assignor = draft.rack = NULL;
        draft.n_topics = 0;
        draft.session_timeout_ms = 0;
        draft.instance_id = in->instance_id;
        draft.client_id = (char *)job->client_id;
        draft.client_host = (char *)job->client_host;
        draft.epoch = MR_MAX(draft.epoch, MR_EPOCH_JOIN);
    }
    if (!in->same_topics) {
        mr_subscription_sort(in->topics, &in->n_topics);
        draft.topics = in->topics;
        draft.n_topics = in->n_topics;
    }
    draft.rack = in->rack ? in->rack : draft.rack;
    draft.pattern = in->pattern ? in->pattern : draft.pattern;
    draft.assignor = in->assignor ? in->assignor : draft.assignor;
    if (in->rebalance_timeout_ms >= 0)
        draft.rebalance_timeout_ms = in->rebalance_timeout_ms;
    if (in->session_timeout_ms)
        draft.session_timeout_ms = in->session_timeout_ms;
    bool differs =
        !old || !mr_subscription_equal(old, &draft) ||
        strcmp(old->assignor ? old->assignor : "", draft.assignor ? draft.assignor : "") != 0;
    mr_member_store(member, &draft);
    if (differs)
        mr_subscription_resolve(member->record, mr_catalog_image(member->group->catalog),
                                &member->bid);
    return differs;
}

/* A static member that is away keeps its target until its session ends, but holds up nobody. */
static void leave(struct mr_member *member, struct mr_job *job)
{
    const Mr__ConsumerGroupHeartbeatRequest *in = job->in;
    Mr__ConsumerGroupHeartbeatResponse *out = job->out;
    out->member_id = in->member_id;
    out->member_epoch = in->member_epoch;
    mr_member_answer(member, NULL);
    if (in->member_epoch == MR_EPOCH_LEAVE) {
        mr_consumer_remove(member);
        return;
    }
    Mr__MemberRecord draft = *member->record;
    draft.epoch = MR_EPOCH_AWAY;
    draft.holdings = (ProtobufCBinaryData){0};
    mr_member_release_holdings(member);
    mr_member_store(member, &draft);
    member->revoke_by_ms = 0;
    mr_consumer_keep_alive(member);
    mr_consumers_wake(member->group);
}

static int find_member(struct mr_catalog *catalog, struct mr_job *job, struct mr_member **member)
{
    const Mr__ConsumerGroupHeartbeatRequest *in = job->in;
    const struct mr_group *group = mr_group_find(catalog, in->group);
    if (group && group->members && group->record->is_classic)
        return mr_err_set(&job->err, MR_ERR_GROUP_ID_NOT_FOUND,
                          "the members of \"%.249s\" use Kafka's classic protocol; stop them all "
                          "first, or use another group",
                          in->group);
    if (in->member_epoch == MR_EPOCH_JOIN)
        return join(catalog, job, member);
    if (!group && job->version != MR_NATIVE_VERSION) {
        mr_group_not_found(in->group, &job->err);
        return mr_err_failed(&job->err);
    }
    return mr_member_identify(group, in->member_id, in->instance_id, member, &job->err);
}

int mr_group_heartbeat(struct mr_job *job, void *data)
{
    const Mr__ConsumerGroupHeartbeatRequest *in = job->in;
    struct mr_owned owned = mr_owned_read(job->arena, in);
    struct mr_member *member;
    if (check_request(data, job) != MR_OK || find_member(data, job, &member) != MR_OK ||
        (in->member_epoch > 0 && check_epoch(member, job, owned) != MR_OK))
        return job->err.code;
    if (in->member_epoch < 0) {
        leave(member, job);
        return MR_OK;
    }
    mr_member_answer(member, NULL);
    bool has_changed = take_terms(member, job);
    if (has_changed)
        mr_consumers_reassign(member->group);
    struct mr_progress progress = mr_consumer_advance(member, owned);
    if (has_changed || progress.has_freed)
        mr_consumers_wake(member->group);

    /* A client says everything again after an error, and may then have missed an assignment. */
    bool says_all =
        in->rebalance_timeout_ms >= 0 && (!in->same_topics || in->pattern) && owned.slots;
    bool has_news = progress.has_news || says_all || in->member_epoch != member->record->epoch;
    mr_consumer_respond(member, job, has_news);
    if (!has_news && in->max_wait_ms > 0) {
        member->parked = job;
        member->hold_until_ms = mr_now_ms() + in->max_wait_ms;
    }
    mr_consumer_keep_alive(member);
    return member->parked ? MR_JOB_PARKED : MR_OK;
}
