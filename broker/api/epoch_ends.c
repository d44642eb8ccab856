/* OffsetForLeaderEpoch. */
#include "broker/api/api.h"

static int find_end(const struct mr_topic *topic, Mr__EpochEnd *item, struct mr_err *err)
{
    struct mr_partition *partition = topic ? mr_topic_partition(topic, item->index, err) : NULL;
    struct mr_epoch_end end = {.epoch = item->epoch};
    item->epoch = MR_NO_EPOCH;
    item->end_offset = -1;
    if (!partition || mr_partition_epoch_end(partition, item->leader_epoch, &end, err) != MR_OK)
        return err->code;
    item->epoch = end.epoch;
    item->end_offset = end.offset;
    return MR_OK;
}

void mr_api_epoch_ends(struct mr_request *req, Mr__EpochEnds *in, Mr__EpochEnds *out)
{
    const struct mr_view *view = mr_worker_view(mr_worker_of(req));
    *out = *in;
    for (size_t t = 0; t < out->n_topics; t++) {
        struct mr_err err;
        const struct mr_topic *topic = mr_view_topic(view, out->topics[t]->name, NULL, &err);
        for (size_t p = 0; p < out->topics[t]->n_partitions; p++)
            if (find_end(topic, out->topics[t]->partitions[p], &err) != MR_OK)
                MR_REPORT(req, out->topics[t]->partitions[p], &err);
    }
    mr_request_reply(req);
}
