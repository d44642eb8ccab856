#include "broker/api/wait.h"
#include "common/metadata/internal.h"

/* A short timeout is for replicas, and never fails this broker's own sync. */
enum { MIN_TIMEOUT_MS = 1000 };

static int delete_from(struct mr_wait *wait, const struct mr_topic *topic,
                       Mr__DeleteRecordsPartition *item, struct mr_err *err)
{
    const char *name = topic->info->name;
    if (mr_topic_is_internal(name))
        return mr_err_set(err, MR_ERR_INVALID_TOPIC_EXCEPTION,
                          "%s holds the cluster's own state, and its records cannot be deleted",
                          name);
    struct mr_partition *partition = mr_topic_partition(topic, item->index, err);
    if (!partition)
        return err->code;
    if (topic->config.cleanup_policy == MR_CLEANUP_COMPACT)
        return mr_err_set(err, MR_ERR_POLICY_VIOLATION,
                          "%s is only compacted; to delete its records, set its cleanup.policy to "
                          "compact,delete",
                          name);
    struct mr_watch watch;
    if (mr_partition_delete_records(partition, item->offset, &watch, err) != MR_OK)
        return err->code;
    item->offset = watch.offset;
    mr_wait_add(wait, watch, item);
    return MR_OK;
}

static void fail(struct mr_request *req, Mr__DeleteRecordsPartition *item, const struct mr_err *err)
{
    MR_REPORT(req, item, err);
    item->offset = -1;
}

static void reply(struct mr_wait *wait)
{
    static const struct mr_err causes[] = {
        [MR_WATCH_WAITING] = {MR_ERR_REQUEST_TIMED_OUT,
                              "the leader has deleted the records, but not yet every replica"},
        [MR_WATCH_DEPOSED] = {MR_ERR_NOT_LEADER_OR_FOLLOWER,
                              "the partition's leader changed during the deletion"},
    };
    for (const struct mr_wait_item *item = wait->items; item < wait->items + wait->count; item++)
        if (item->watch.state != MR_WATCH_REACHED)
            fail(wait->request, item->tag, &causes[item->watch.state]);
    mr_request_reply(wait->request);
}

void mr_api_delete_records(struct mr_request *req, Mr__DeleteRecords *in, Mr__DeleteRecords *out)
{
    const struct mr_view *view = mr_worker_view(mr_worker_of(req));
    *out = *in;
    size_t count = 0;
    for (size_t t = 0; t < out->n_topics; t++)
        count += out->topics[t]->n_partitions;
    struct mr_wait *wait = MR_ARENA_NEW(&req->arena, struct mr_wait, 1);
    mr_wait_init(wait, req, count, reply);
    for (size_t t = 0; t < out->n_topics; t++) {
        struct mr_err err;
        const struct mr_topic *topic = mr_view_topic(view, out->topics[t]->name, NULL, &err);
        for (size_t p = 0; p < out->topics[t]->n_partitions; p++) {
            Mr__DeleteRecordsPartition *item = out->topics[t]->partitions[p];
            item->error = MR_OK;
            item->error_message = NULL;
            if (!topic || delete_from(wait, topic, item, &err) != MR_OK)
                fail(req, item, &err);
        }
    }
    if (wait->count)
        mr_wait_start(wait, MR_WAIT_FOR_ALL, MR_MAX(in->timeout_ms, MIN_TIMEOUT_MS));
    else
        mr_request_reply(req);
}
