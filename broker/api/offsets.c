/* The requests about a group's offsets, on their way to its coordinator. */
#include "broker/api/coordinators.h"
#include "broker/api/visit.h"

Mr__CommitTopic **mr_api_mirror_topics(struct mr_request *req, Mr__CommitTopic *const *asked,
                                       size_t count)
{
    Mr__CommitTopic **topics = mr_messages_new(&req->arena, &mr__commit_topic__descriptor, count);
    for (size_t t = 0; t < count; t++) {
        topics[t]->name = asked[t]->name;
        MR_REPEAT(&req->arena, topics[t], partitions, commit_partition, asked[t]->n_partitions);
        for (size_t p = 0; p < asked[t]->n_partitions; p++)
            topics[t]->partitions[p]->index = asked[t]->partitions[p]->index;
    }
    return topics;
}

void mr_api_spread_error(Mr__CommitTopic *const *topics, size_t count, int error, char *message)
{
    for (size_t t = 0; error && t < count; t++) {
        for (size_t p = 0; p < topics[t]->n_partitions; p++) {
            topics[t]->partitions[p]->error = error;
            topics[t]->partitions[p]->error_message = message;
        }
    }
}

static int commit(struct mr_job *job, void *data)
{
    return mr_group_commit(job, data, job->in, job->out, NULL);
}

static void after_commit(struct mr_request *req)
{
    const Mr__OffsetCommitResponse *out = req->out;
    const Mr__CommitPartition *whole = req->state;
    mr_api_spread_error(out->topics, out->n_topics, whole->error, whole->error_message);
    mr_request_reply(req);
}

void mr_api_offset_commit(struct mr_request *req, Mr__OffsetCommitRequest *in,
                          Mr__OffsetCommitResponse *out)
{
    Mr__CommitPartition *whole = req->state = MR_MESSAGE(&req->arena, commit_partition);
    out->topics = mr_api_mirror_topics(req, in->topics, out->n_topics = in->n_topics);
    mr_visit(
        req, mr_coordinators_of(req)->groups->state,
        (struct mr_visit_job){in->group, 0, commit, in, out, &whole->error, &whole->error_message},
        after_commit);
}

static void after_delete(struct mr_request *req)
{
    Mr__OffsetDeleteResponse *out = req->out;
    if (out->error)
        out->n_topics = 0;
    mr_request_reply(req);
}

void mr_api_offset_delete(struct mr_request *req, Mr__OffsetDeleteRequest *in,
                          Mr__OffsetDeleteResponse *out)
{
    out->topics = mr_api_mirror_topics(req, in->topics, out->n_topics = in->n_topics);
    mr_visit(req, mr_coordinators_of(req)->groups->state,
             MR_VISIT_JOB(in->group, mr_group_delete_offsets, in, out), after_delete);
}

static int fetch(struct mr_job *job, void *data)
{
    return mr_group_fetch_offsets(job, data, job->in, false, job->out);
}

static int fetch_stable(struct mr_job *job, void *data)
{
    return mr_group_fetch_offsets(job, data, job->in, true, job->out);
}

/* Version 1 has nowhere else to put a group's error. */
static void after_fetch(struct mr_request *req)
{
    const Mr__OffsetFetchResponse *out = req->out;
    for (size_t i = 0; i < out->n_groups; i++) {
        Mr__GroupOffsets *group = out->groups[i];
        if (req->is_kafka && req->head.kafka_version < 2)
            mr_api_spread_error(group->topics, group->n_topics, group->error, NULL);
        else if (group->error)
            group->n_topics = 0;
    }
    mr_request_reply(req);
}

static void list_asked(struct mr_arena *arena, const Mr__OffsetFetchGroup *in,
                       Mr__GroupOffsets *out)
{
    MR_REPEAT(arena, out, topics, commit_topic, in->all_topics ? 0 : in->n_topics);
    for (size_t t = 0; t < out->n_topics; t++) {
        Mr__CommitTopic *topic = out->topics[t];
        topic->name = in->topics[t]->name;
        MR_REPEAT(arena, topic, partitions, commit_partition, in->topics[t]->n_partitions);
        for (size_t p = 0; p < topic->n_partitions; p++) {
            topic->partitions[p]->index = in->topics[t]->partitions[p];
            topic->partitions[p]->metadata.data = (uint8_t *)""; /* Some clients fail on null. */
        }
    }
}

void mr_api_offset_fetch(struct mr_request *req, Mr__OffsetFetchRequest *in,
                         Mr__OffsetFetchResponse *out)
{
    struct mr_visit *visit = mr_visit_new(req, mr_coordinators_of(req)->groups->state, after_fetch);
    MR_REPEAT(&req->arena, out, groups, group_offsets, in->n_groups);
    for (size_t i = 0; i < in->n_groups; i++) {
        out->groups[i]->group = in->groups[i]->group;
        list_asked(&req->arena, in->groups[i], out->groups[i]);
        mr_visit_add(visit,
                     MR_VISIT_JOB(in->groups[i]->group, in->require_stable ? fetch_stable : fetch,
                                  in->groups[i], out->groups[i]));
    }
    mr_visit_start(visit);
}
