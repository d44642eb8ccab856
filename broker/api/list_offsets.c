#include "broker/api/wait.h"
#include "broker/log/reader.h"

enum {
    LATEST = -1,
    EARLIEST = -2,
    GREATEST_TIMESTAMP = -3,
    EARLIEST_LOCAL = -4,
    LATEST_TIERED = -5
};
enum { FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE = 5 };

/* Only a question about time reads the log. */
static bool is_about_time(int64_t question)
{
    return question >= 0 || question == GREATEST_TIMESTAMP;
}

static int answer(const struct mr_topic *topic, struct mr_codecs *codecs, bool read_committed,
                  const Mr__OffsetsPartition *in, Mr__OffsetsPartition *out, struct mr_err *err)
{
    struct mr_partition *partition = mr_topic_partition(topic, in->index, err);
    struct mr_bounds bounds;
    if (!partition ||
        mr_partition_bounds(partition, in->leader_epoch, false, &bounds, err) != MR_OK)
        return err->code;
    int64_t question = in->timestamp_ms;
    int64_t end_offset = read_committed ? bounds.stable_offset : bounds.high_watermark;
    if (question == LATEST) {
        out->offset = end_offset;
    } else if (question == EARLIEST || question == EARLIEST_LOCAL) {
        out->offset = bounds.start_offset;
    } else if (is_about_time(question)) {
        if ((question >= 0 ? mr_log_find_time(partition->log, codecs, question, &out->offset,
                                              &out->timestamp_ms, err)
                           : mr_log_find_newest(partition->log, codecs, bounds.max_timestamp_ms,
                                                &out->offset, &out->timestamp_ms, err)) != MR_OK)
            return err->code;
        if (out->offset >= end_offset)
            out->offset = out->timestamp_ms = -1;
    }
    if (!bounds.is_current && (question == LATEST || out->offset < 0)) {
        out->offset = -1;
        return mr_err_set(err, MR_ERR_OFFSET_NOT_AVAILABLE,
                          "the new leader does not yet know how much is committed; try again");
    }
    if (out->offset >= 0)
        out->leader_epoch = bounds.leader_epoch;
    return MR_OK;
}

struct question {
    const struct mr_topic *topic;
    const Mr__OffsetsPartition *in;
    Mr__OffsetsPartition *out;
};

static int compare_partitions(const void *left, const void *right)
{
    const struct question *a = left, *b = right;
    if (a->topic != b->topic)
        return (uintptr_t)a->topic < (uintptr_t)b->topic ? -1 : 1;
    return (a->in->index > b->in->index) - (a->in->index < b->in->index);
}

/* Each negative question came with a version of Kafka's request. */
static int check_question(const struct mr_request *req, int64_t question, struct mr_err *err)
{
    int since = question >= EARLIEST        ? 0
                : question >= LATEST_TIERED ? (int)(4 - question)
                                            : INT32_MAX;
    if (since == INT32_MAX || (req->is_kafka && req->head.kafka_version < since))
        return mr_err_set(err, MR_ERR_UNSUPPORTED_VERSION,
                          "%" PRId64 " is neither a time nor a known place in the log", question);
    return MR_OK;
}

/* Lays out the response, and returns the questions about topics that exist, sorted. */
static size_t list_questions(struct mr_request *req, const struct mr_view *view,
                             struct question **questions)
{
    const Mr__ListOffsetsRequest *in = req->in;
    Mr__ListOffsetsResponse *out = req->out;
    size_t count = 0;
    for (size_t t = 0; t < in->n_topics; t++) {
        const Mr__OffsetsTopic *asked = in->topics[t];
        struct mr_err err;
        const struct mr_topic *topic = mr_view_topic(view, asked->name, NULL, &err);
        out->topics[t]->name = asked->name;
        MR_REPEAT(&req->arena, out->topics[t], partitions, offsets_partition, asked->n_partitions);
        for (size_t p = 0; p < asked->n_partitions; p++) {
            Mr__OffsetsPartition *result = out->topics[t]->partitions[p];
            result->index = asked->partitions[p]->index;
            struct mr_err refusal;
            if (check_question(req, asked->partitions[p]->timestamp_ms, &refusal) != MR_OK)
                MR_REPORT(req, result, &refusal);
            else if (topic)
                MR_PUSH(*questions, count, (struct question){topic, asked->partitions[p], result});
            else
                MR_REPORT(req, result, &err);
        }
    }
    if (count)
        qsort(*questions, count, sizeof **questions, compare_partitions);
    return count;
}

/* Repeats are refused, as in Kafka, or one request could have a batch unpacked a million times. */
static void answer_all(struct mr_request *req, const struct mr_view *view)
{
    const Mr__ListOffsetsRequest *in = req->in;
    struct question *questions = NULL;
    size_t count = list_questions(req, view, &questions);
    struct mr_codecs codecs = {0};
    for (size_t i = 0; i < count; i++) {
        const struct question *q = &questions[i];
        struct mr_err err;
        bool repeats = (i && !compare_partitions(q - 1, q)) ||
                       (i + 1 < count && !compare_partitions(q, q + 1));
        if (repeats)
            mr_err_format(&err, MR_ERR_INVALID_REQUEST, "name each partition only once");
        if (repeats || answer(q->topic, &codecs, in->read_committed, q->in, q->out, &err) != MR_OK)
            MR_REPORT(req, q->out, &err);
        if (q->out->error == MR_ERR_OFFSET_NOT_AVAILABLE && req->is_kafka &&
            req->head.kafka_version < FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE)
            q->out->error = MR_ERR_LEADER_NOT_AVAILABLE;
    }
    free(questions);
    mr_codecs_free(&codecs);
}

static void answer_on_pool(struct mr_errand *errand)
{
    answer_all(errand->request, errand->view);
}

void mr_api_list_offsets(struct mr_request *req, const Mr__ListOffsetsRequest *in,
                         Mr__ListOffsetsResponse *out)
{
    MR_REPEAT(&req->arena, out, topics, offsets_topic, in->n_topics);
    bool reads_logs = false;
    for (size_t t = 0; t < in->n_topics; t++)
        for (size_t p = 0; p < in->topics[t]->n_partitions; p++)
            reads_logs |= is_about_time(in->topics[t]->partitions[p]->timestamp_ms);
    if (reads_logs) {
        mr_reply_from_pool(req, answer_on_pool);
    } else {
        answer_all(req, mr_worker_view(mr_worker_of(req)));
        mr_request_reply(req);
    }
}
