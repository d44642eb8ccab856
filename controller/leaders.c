/* Elections and in-sync sets: what brokers report, what time brings and what operators ask for. */
#include "controller/draft.h"

enum { ELECT_PREFERRED, ELECT_UNCLEAN };

/* A refusal raises the epoch too. Only that lets the leader drop its proposal, and keeps a delayed
 * copy from being accepted later. */
static void take_proposal(struct mr_draft *draft, const Mr__PartitionReportsRequest *in,
                          const Mr__PartitionReport *report)
{
    if (report->partition_epoch != draft->record.partition_epoch)
        return;
    draft->raises_partition_epoch = true;
    if (mr_rule_allows_proposal(&draft->record, &draft->standing, in->broker_id, in->broker_epoch,
                                report))
        mr_rule_set_in_sync(&draft->record, (uint16_t)report->in_sync);
}

static void take_log_end(struct mr_draft *draft, const Mr__PartitionReportsRequest *in,
                         const Mr__PartitionReport *report)
{
    int slot = mr_partition_slot(&draft->record, in->broker_id);
    if (slot < 0 || in->broker_epoch != draft->standing.broker_epochs[slot] ||
        draft->record.leader != MR_NO_BROKER || report->leader_epoch != draft->record.leader_epoch)
        return;
    struct mr_ballot *ballot = mr_draft_ballot(draft);
    ballot->broker_epochs[slot] = in->broker_epoch;
    ballot->ends[slot] = (struct mr_reported_end){report->last_epoch, report->end_offset};
}

void mr_plan_reports(struct mr_plan *plan, const Mr__PartitionReportsRequest *in)
{
    for (size_t i = 0; i < in->n_reports; i++) {
        const Mr__PartitionReport *report = in->reports[i];
        struct mr_id topic_id = mr_id_from(report->topic_id);
        struct mr_draft draft;
        if (!mr_draft_open(&draft, plan, mr_image_find_topic_id(plan->image, &topic_id),
                           report->index))
            continue;
        (report->in_sync ? take_proposal : take_log_end)(&draft, in, report);
        mr_draft_settle(&draft);
        mr_draft_close(&draft);
    }
}

static bool preferred_could_lead(const struct mr_draft *draft)
{
    return draft->record.leader != draft->record.replicas[0] &&
           draft->record.in_sync & draft->standing.willing & 1;
}

void mr_plan_review(struct mr_plan *plan, const bool *is_steady)
{
    const struct mr_image *image = plan->image;
    struct mr_draft draft;
    for (size_t t = 0; t < image->topic_count; t++) {
        for (int32_t p = 0; mr_draft_open(&draft, plan, (ptrdiff_t)t, p); p++) {
            mr_draft_settle(&draft);
            if (is_steady && preferred_could_lead(&draft)) {
                if (is_steady[mr_image_broker(image, draft.record.replicas[0]) - image->brokers])
                    mr_rule_lead(&draft.record, 0);
                else
                    plan->is_waiting = true;
            }
            mr_draft_close(&draft);
        }
    }
}

static int elect_preferred(struct mr_draft *draft, struct mr_err *err)
{
    int32_t preferred = draft->record.replicas[0];
    if (draft->record.leader == preferred)
        return mr_err_set(err, MR_ERR_ELECTION_NOT_NEEDED, "broker %d leads already", preferred);
    if (!preferred_could_lead(draft))
        return mr_err_set(err, MR_ERR_PREFERRED_LEADER_NOT_AVAILABLE,
                          "the preferred replica, on broker %d, is %s", preferred,
                          draft->standing.live & 1 ? "not in sync" : "down");
    mr_rule_lead(&draft->record, 0);
    return MR_OK;
}

static int elect_unclean(struct mr_draft *draft, struct mr_err *err)
{
    if (draft->record.leader != MR_NO_BROKER)
        return mr_err_set(err, MR_ERR_ELECTION_NOT_NEEDED, "broker %d leads", draft->record.leader);
    mr_draft_settle(draft);
    if (draft->record.leader != MR_NO_BROKER)
        return MR_OK;
    uint16_t live = draft->standing.live;
    if (__builtin_popcount(live) > 1 &&
        live & ~mr_ballot_count(mr_draft_ballot(draft), &draft->standing).known)
        draft->plan->lacks_log_ends = true;
    if (!mr_draft_accept_loss(draft))
        return mr_err_set(err, MR_ERR_ELIGIBLE_LEADERS_NOT_AVAILABLE,
                          "no broker that holds a replica is live; start one");
    return MR_OK;
}

static int elect(struct mr_plan *plan, int type, ptrdiff_t topic_at, int32_t index,
                 struct mr_err *err)
{
    if (topic_at < 0 || index < 0 || index >= plan->image->topics[topic_at]->partition_count)
        return mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION, "there is no such %s",
                          topic_at < 0 ? "topic" : "partition");
    struct mr_draft draft;
    if (!mr_draft_open(&draft, plan, topic_at, index))
        return MR_OK; /* It is named twice. */
    int rc = type == ELECT_PREFERRED ? elect_preferred(&draft, err) : elect_unclean(&draft, err);
    mr_draft_close(&draft);
    return rc;
}

/* For the partitions named or, without that, for all of the topic's that need it. */
static Mr__ElectionTopic *elect_in_topic(struct mr_plan *plan, int type, ptrdiff_t topic_at,
                                         const Mr__ElectionTopic *named)
{
    struct mr_arena *arena = plan->reply_arena;
    size_t count =
        named ? named->n_partitions : (size_t)plan->image->topics[topic_at]->partition_count;
    Mr__ElectionTopic *topic = MR_MESSAGE(arena, election_topic);
    topic->name = named ? named->name : mr_arena_strdup(arena, plan->image->topics[topic_at]->name);
    topic->results = MR_ARENA_NEW(arena, Mr__ElectionResult *, count);
    for (size_t i = 0; i < count; i++) {
        struct mr_err err;
        int32_t index = named ? named->partitions[i] : (int32_t)i;
        int rc = elect(plan, type, topic_at, index, &err);
        if (!named && rc == MR_ERR_ELECTION_NOT_NEEDED)
            continue;
        Mr__ElectionResult *result = MR_MESSAGE(arena, election_result);
        result->index = index;
        result->error = rc;
        result->error_message = rc == MR_OK ? NULL : mr_arena_strdup(arena, err.message);
        topic->results[topic->n_results++] = result;
    }
    return topic;
}

int mr_plan_elect_leaders(struct mr_plan *plan, const Mr__ElectLeadersRequest *in,
                          Mr__ElectLeadersResponse *out, struct mr_err *err)
{
    if (in->type != ELECT_PREFERRED && in->type != ELECT_UNCLEAN)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "an election is of type 0 (preferred) or 1 (unclean), not %d", in->type);
    size_t named_count = 0;
    for (size_t t = 0; t < in->n_topics; t++)
        named_count += in->topics[t]->n_partitions;
    if (named_count > MR_MAX_REQUEST_PARTITIONS)
        return mr_err_set(err, MR_ERR_POLICY_VIOLATION,
                          "one request may name at most %d partitions; send the rest in another",
                          MR_MAX_REQUEST_PARTITIONS);
    out->n_topics = in->all_topics ? plan->image->topic_count : in->n_topics;
    out->topics = MR_ARENA_NEW(plan->reply_arena, Mr__ElectionTopic *, out->n_topics);
    for (size_t t = 0; t < out->n_topics; t++) {
        const Mr__ElectionTopic *named = in->all_topics ? NULL : in->topics[t];
        ptrdiff_t at = named ? mr_image_find_topic(plan->image, named->name) : (ptrdiff_t)t;
        out->topics[t] = elect_in_topic(plan, in->type, at, named);
    }
    return MR_OK;
}
