#include "broker/replica/view.h"

#include "common/base/say.h"

static struct mr_partition *open_partition(const struct mr_host *host,
                                           const struct mr_topic_info *info, int32_t index)
{
    struct mr_log *log = mr_disk_log(host->disk, &(struct mr_log_name){info->id, index});
    if (log->damage && info->partitions[index].replica_count == 1)
        mr_error(
            "partition %d of %s is offline: %s; if you can, restore its directory and restart; "
            "then run \"millrace topics elect %s --partition %d --accept-loss\", which gives up "
            "the records from offset %" PRId64 " on if they are still damaged",
            index, info->name, log->damage, info->name, index, log->end.offset);
    else if (log->damage)
        mr_warn("partition %d of %s needs repair from another replica: %s", index, info->name,
                log->damage);
    return mr_partition_new(log, host->broker_id, host->cleaner);
}

static struct mr_topic *build_topic(const struct mr_host *host, const struct mr_image *image,
                                    const struct mr_topic_info *info, const struct mr_topic *old)
{
    struct mr_topic *topic =
        mr_calloc(1, sizeof *topic + (size_t)info->partition_count * sizeof(struct mr_partition *));
    topic->references = 1;
    topic->info = info;
    topic->config =
        mr_topic_config_resolve(host->topic_defaults, &image->topic_defaults, &info->settings);
    for (int32_t i = 0; i < info->partition_count; i++) {
        const struct mr_partition_info *role = &info->partitions[i];
        struct mr_partition *held =
            old && i < old->info->partition_count ? old->partitions[i] : NULL;
        if (mr_partition_slot(role, host->broker_id) < 0)
            continue;
        topic->partitions[i] = held ? mr_partition_retain(held) : open_partition(host, info, i);
        mr_partition_update(topic->partitions[i], role, &topic->config);
    }
    return topic;
}

static bool settings_equal(const struct mr_settings *a, const struct mr_settings *b)
{
    for (size_t i = 0; i < a->count; i++) {
        const char *value = mr_settings_get(b, a->items[i].name);
        if (!value || strcmp(value, a->items[i].value) != 0)
            return false;
    }
    return a->count == b->count;
}

/* Deposes the partitions of a topic that the image no longer has. */
static void drop_topic(const struct mr_host *host, const struct mr_image *image,
                       const struct mr_topic *topic)
{
    bool was_deleted = mr_image_was_deleted(image, &topic->info->id);
    for (int32_t i = 0; i < topic->info->partition_count; i++) {
        struct mr_partition *partition = topic->partitions[i];
        if (partition)
            mr_partition_retire(partition);
        if (partition && was_deleted)
            mr_disk_delete_log(host->disk, partition->log);
    }
}

/* Deals with the logs of topics that went away while this broker was down. */
static void sweep_logs(const struct mr_host *host, const struct mr_image *image)
{
    struct mr_log **logs;
    size_t count = mr_disk_retain_logs(host->disk, &logs);
    for (size_t i = 0; i < count; i++) {
        if (mr_image_was_deleted(image, &logs[i]->name.topic_id))
            mr_disk_delete_log(host->disk, logs[i]);
        else if (mr_image_find_topic_id(image, &logs[i]->name.topic_id) < 0)
            mr_warn("%s belongs to no topic that the cluster knows, and is left as it is",
                    mr_log_path(&logs[i]->name).text);
    }
    mr_disk_release_logs(logs, count);
}

struct mr_view *mr_view_next(const struct mr_host *host, const struct mr_view *previous,
                             const struct mr_image *image)
{
    struct mr_view *view = mr_calloc(1, sizeof *view + image->topic_count * sizeof(void *));
    view->references = 1;
    view->image = mr_image_retain(image);
    if (!previous)
        sweep_logs(host, image);

    /* Both lists are sorted by name, so one pass pairs them. */
    size_t old_count = previous ? previous->image->topic_count : 0, at = 0;
    bool same_defaults =
        previous && settings_equal(&previous->image->topic_defaults, &image->topic_defaults);
    for (size_t i = 0; i < image->topic_count; i++) {
        const struct mr_topic_info *info = image->topics[i];
        struct mr_topic *old = NULL;
        while (!old && at < old_count) {
            struct mr_topic *next = previous->topics[at];
            if (next->info == info || mr_id_equal(&next->info->id, &info->id))
                old = next;
            else if (strcmp(next->info->name, info->name) <= 0)
                drop_topic(host, image, next);
            else
                break;
            at++;
        }
        if (old && old->info == info && same_defaults)
            (view->topics[i] = old)->references++;
        else
            view->topics[i] = build_topic(host, image, info, old);
    }
    for (; at < old_count; at++)
        drop_topic(host, image, previous->topics[at]);
    mr_disk_start_sync(host->disk); /* For topics that have just begun to sync. */
    return view;
}

struct mr_view *mr_view_retain(struct mr_view *view)
{
    view->references++;
    return view;
}

static void release_topic(struct mr_topic *topic)
{
    if (--topic->references)
        return;
    for (int32_t i = 0; i < topic->info->partition_count; i++)
        if (topic->partitions[i])
            mr_partition_release(topic->partitions[i]);
    free(topic);
}

void mr_view_release(struct mr_view *view)
{
    if (!view || --view->references)
        return;
    for (size_t i = 0; i < view->image->topic_count; i++)
        release_topic(view->topics[i]);
    mr_image_release(view->image);
    free(view);
}

const struct mr_topic *mr_view_topic(const struct mr_view *view, const char *name,
                                     const struct mr_id *id, struct mr_err *err)
{
    bool by_id = id && mr_id_is_set(id);
    ptrdiff_t at =
        by_id ? mr_image_find_topic_id(view->image, id) : mr_image_find_topic(view->image, name);
    if (at >= 0)
        return view->topics[at];
    if (by_id)
        mr_err_format(err, MR_ERR_UNKNOWN_TOPIC_ID, "no topic has the id %s", mr_id_text(id).text);
    else
        mr_err_format(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                      "the topic \"%.249s\" does not exist; create it first", name);
    return NULL;
}

struct mr_partition *mr_topic_partition(const struct mr_topic *topic, int32_t index,
                                        struct mr_err *err)
{
    const struct mr_topic_info *info = topic->info;
    if (index < 0 || index >= info->partition_count)
        mr_err_format(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                      "%s has no partition %d; it has 0 to %d", info->name, index,
                      info->partition_count - 1);
    else if (!topic->partitions[index])
        mr_err_format(err, MR_ERR_NOT_LEADER_OR_FOLLOWER,
                      "partition %d of %s is on another broker; refresh the metadata", index,
                      info->name);
    else
        return topic->partitions[index];
    return NULL;
}
