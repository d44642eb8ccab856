/* Describes topics a page at a time, with the replicas that may be elected. */
#include "broker/api/api.h"

enum { MAX_PAGE_PARTITIONS = 2000 };

static int check_cursor(const Mr__DescribeTopicPartitionsRequest *in, struct mr_err *err)
{
    if (!in->cursor)
        return MR_OK;
    bool is_asked = !in->n_topics;
    for (size_t i = 0; i < in->n_topics; i++)
        is_asked |= strcmp(in->topics[i]->name, in->cursor->topic) == 0;
    if (!is_asked || in->cursor->index < 0)
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "the cursor must name a partition of one of the topics asked for");
    return MR_OK;
}

static int32_t *members(struct mr_arena *arena, const struct mr_partition_info *info, uint16_t set,
                        size_t *count)
{
    int32_t *ids = set ? MR_ARENA_NEW(arena, int32_t, info->replica_count) : NULL;
    for (size_t i = 0; i < info->replica_count; i++)
        if (set >> i & 1)
            ids[(*count)++] = info->replicas[i];
    return ids;
}

static void describe(struct mr_request *req, const struct mr_image *image,
                     const struct mr_topic_info *info, int32_t first, int32_t end,
                     Mr__MetadataTopic *out)
{
    mr_api_describe_partitions(req, image, info, first, end, out);
    for (size_t i = 0; i < out->n_partitions; i++) {
        Mr__MetadataPartition *to = out->partitions[i];
        const struct mr_partition_info *from = &info->partitions[to->index];
        to->error = MR_OK; /* Here only its leader of -1 says that it has none. */
        to->eligible_replicas =
            members(&req->arena, from, from->eligible, &to->n_eligible_replicas);
        to->last_known_replicas =
            members(&req->arena, from, from->last_known, &to->n_last_known_replicas);
    }
}

static void set_cursor(struct mr_request *req, const char *topic, int32_t index)
{
    Mr__DescribeTopicPartitionsResponse *out = req->out;
    out->next_cursor = MR_MESSAGE(&req->arena, partition_cursor);
    out->next_cursor->topic = (char *)topic;
    out->next_cursor->index = index;
}

/* Returns how much room the page has left. */
static int32_t add_topic(struct mr_request *req, const struct mr_view *view, const char *name,
                         int32_t first, int32_t room)
{
    Mr__DescribeTopicPartitionsResponse *out = req->out;
    Mr__MetadataTopic *result = out->topics[out->n_topics++] =
        MR_MESSAGE(&req->arena, metadata_topic);
    result->name = (char *)name;
    result->authorized_operations = MR_ALL_TOPIC_OPERATIONS;
    struct mr_err err;
    const struct mr_topic *topic = mr_view_topic(view, name, NULL, &err);
    if (mr_topic_name_check(name, &err) != MR_OK || !topic) {
        MR_REPORT(req, result, &err);
        return room;
    }
    int32_t count = topic->info->partition_count;
    first = MR_MIN(first, count);
    int32_t taken = MR_MIN(count - first, room);
    describe(req, view->image, topic->info, first, first + taken, result);
    if (first + taken < count)
        set_cursor(req, name, first + taken);
    return room - taken;
}

static void fill_page(struct mr_request *req, const Mr__DescribeTopicPartitionsRequest *in,
                      Mr__DescribeTopicPartitionsResponse *out)
{
    const struct mr_view *view = mr_worker_view(mr_worker_of(req));
    size_t count = in->n_topics ? in->n_topics : view->image->topic_count;
    int32_t room = MR_MAX(MR_MIN(in->max_partitions, MAX_PAGE_PARTITIONS), 1);
    out->topics = MR_ARENA_NEW(&req->arena, Mr__MetadataTopic *, count);
    for (size_t i = 0; i < count && !out->next_cursor; i++) {
        const char *name = in->n_topics ? in->topics[i]->name : view->image->topics[i]->name;
        int order = in->cursor ? strcmp(name, in->cursor->topic) : 1;
        if (order < 0)
            continue;
        if (room)
            room = add_topic(req, view, name, order ? 0 : in->cursor->index, room);
        else
            set_cursor(req, name, 0);
    }
}

void mr_api_describe_topic_partitions(struct mr_request *req,
                                      Mr__DescribeTopicPartitionsRequest *in,
                                      Mr__DescribeTopicPartitionsResponse *out)
{
    struct mr_err err;
    if (check_cursor(in, &err) == MR_OK) {
        for (size_t i = 0; i < in->n_topics; i++)
            in->topics[i]->topic_id.len = 0;
        mr_api_sort_topic_names(in->topics, &in->n_topics);
        fill_page(req, in, out);
    } else {
        MR_REPEAT(&req->arena, out, topics, metadata_topic, in->n_topics);
        for (size_t i = 0; i < in->n_topics; i++) {
            out->topics[i]->name = in->topics[i]->name;
            MR_REPORT(req, out->topics[i], &err);
        }
    }
    mr_request_reply(req);
}
