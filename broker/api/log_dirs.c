/* Where replicas are kept. A broker has one directory, and a partition keeps its brokers. */
#include <sys/statvfs.h>

#include "broker/api/wait.h"

static char *data_path(struct mr_request *req)
{
    const char *given = mr_config_of(req)->data_dir;
    char *resolved = realpath(given, NULL);
    char *path = mr_arena_strdup(&req->arena, resolved ? resolved : given);
    free(resolved);
    return path;
}

/* For each topic of the view, NULL or a flag for each partition. Repeats thus count once. */
static bool **mark_asked(struct mr_request *req, const struct mr_image *image)
{
    const Mr__DescribeLogDirsRequest *in = req->in;
    bool **asked = MR_ARENA_NEW(&req->arena, bool *, image->topic_count);
    for (size_t t = 0; t < in->n_topics; t++) {
        const Mr__NamedPartitions *named = in->topics[t];
        ptrdiff_t at = mr_image_find_topic(image, named->name);
        if (at < 0)
            continue;
        int32_t count = image->topics[at]->partition_count;
        if (!asked[at])
            asked[at] = MR_ARENA_NEW(&req->arena, bool, (size_t)count);
        for (size_t p = 0; p < named->n_partitions; p++)
            if (named->partitions[p] >= 0 && named->partitions[p] < count)
                asked[at][named->partitions[p]] = true;
    }
    return asked;
}

static int64_t size_bytes(struct mr_log *log)
{
    int64_t size = 0;
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->segment_count; i++)
        size += log->segments[i]->size;
    pthread_mutex_unlock(&log->lock);
    return size;
}

/* With asked NULL, every replica that this broker holds. Returns NULL if that leaves none. */
static Mr__StoredTopic *describe_topic(struct mr_arena *arena, const struct mr_topic *topic,
                                       const bool *asked)
{
    Mr__StoredTopic *out = MR_MESSAGE(arena, stored_topic);
    out->name = (char *)topic->info->name;
    out->partitions =
        MR_ARENA_NEW(arena, Mr__StoredPartition *, (size_t)topic->info->partition_count);
    for (int32_t i = 0; i < topic->info->partition_count; i++) {
        if (!topic->partitions[i] || (asked && !asked[i]))
            continue;
        Mr__StoredPartition *stored = MR_MESSAGE(arena, stored_partition);
        stored->index = i;
        stored->size_bytes = size_bytes(topic->partitions[i]->log);
        out->partitions[out->n_partitions++] = stored;
    }
    return out->n_partitions ? out : NULL;
}

static void describe(struct mr_errand *errand)
{
    struct mr_request *req = errand->request;
    const Mr__DescribeLogDirsRequest *in = req->in;
    Mr__DescribeLogDirsResponse *out = req->out;
    const struct mr_image *image = errand->view->image;
    MR_REPEAT(&req->arena, out, dirs, log_dir, 1);
    Mr__LogDir *dir = out->dirs[0];
    dir->path = data_path(req);
    struct statvfs fs;
    if (fstatvfs(mr_disk_dir_fd(mr_worker_of(req)->services->disk), &fs) == 0) {
        dir->total_bytes = (int64_t)(fs.f_blocks * fs.f_frsize);
        dir->usable_bytes = (int64_t)(fs.f_bavail * fs.f_frsize);
    }
    bool **asked = in->all_topics ? NULL : mark_asked(req, image);
    dir->topics = MR_ARENA_NEW(&req->arena, Mr__StoredTopic *, image->topic_count);
    for (size_t t = 0; t < image->topic_count; t++) {
        if (asked && !asked[t])
            continue;
        Mr__StoredTopic *topic =
            describe_topic(&req->arena, errand->view->topics[t], asked ? asked[t] : NULL);
        if (topic)
            dir->topics[dir->n_topics++] = topic;
    }
}

static void answer_move(struct mr_errand *errand, const Mr__NamedPartitions *in, bool stays,
                        Mr__StoredTopic *out)
{
    struct mr_err err;
    const struct mr_topic *topic = mr_view_topic(errand->view, in->name, NULL, &err);
    out->name = in->name;
    MR_REPEAT(&errand->request->arena, out, partitions, stored_partition, in->n_partitions);
    for (size_t p = 0; p < in->n_partitions; p++) {
        out->partitions[p]->index = in->partitions[p];
        if (!stays)
            out->partitions[p]->error = MR_ERR_LOG_DIR_NOT_FOUND;
        else if (!topic || !mr_topic_partition(topic, in->partitions[p], &err))
            out->partitions[p]->error =
                err.code == MR_ERR_NOT_LEADER_OR_FOLLOWER ? MR_ERR_REPLICA_NOT_AVAILABLE : err.code;
    }
}

static void move(struct mr_errand *errand)
{
    struct mr_request *req = errand->request;
    const Mr__AlterReplicaLogDirsRequest *in = req->in;
    Mr__AlterReplicaLogDirsResponse *out = req->out;
    const char *path = data_path(req);
    size_t count = 0;
    for (size_t m = 0; m < in->n_moves; m++)
        count += in->moves[m]->n_topics;
    MR_REPEAT(&req->arena, out, topics, stored_topic, count);
    for (size_t m = 0, next = 0; m < in->n_moves; m++)
        for (size_t t = 0; t < in->moves[m]->n_topics; t++)
            answer_move(errand, in->moves[m]->topics[t], strcmp(in->moves[m]->path, path) == 0,
                        out->topics[next++]);
}

void mr_api_describe_log_dirs(struct mr_request *req,
                              MR_UNUSED const Mr__DescribeLogDirsRequest *in,
                              MR_UNUSED Mr__DescribeLogDirsResponse *out)
{
    mr_reply_from_pool(req, describe);
}

void mr_api_alter_replica_log_dirs(struct mr_request *req,
                                   MR_UNUSED const Mr__AlterReplicaLogDirsRequest *in,
                                   MR_UNUSED Mr__AlterReplicaLogDirsResponse *out)
{
    mr_reply_from_pool(req, move);
}

void mr_api_list_reassignments(struct mr_request *req,
                               MR_UNUSED const Mr__ListPartitionReassignmentsRequest *in,
                               MR_UNUSED Mr__ListPartitionReassignmentsResponse *out)
{
    mr_request_reply(req);
}
