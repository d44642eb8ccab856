#include "common/metadata/change.h"

/* The copy is one allocation, which starts at its items. */
static struct mr_settings copy_settings(const Mr__SettingsRecord *record,
                                        const struct mr_settings *otherwise)
{
    struct mr_arena arena = {0};
    if (!record && otherwise->count)
        record = mr_settings_record(&arena, otherwise);
    if (!record || !record->n_settings)
        return (struct mr_settings){0};
    size_t count = record->n_settings, size = count * sizeof(struct mr_setting);
    for (size_t i = 0; i < count; i++)
        size += strlen(record->settings[i]->name) + strlen(record->settings[i]->value) + 2;
    struct mr_settings copy = {mr_alloc(size), count};
    char *text = (char *)(copy.items + count);
    for (size_t i = 0; i < count; i++) {
        copy.items[i].name = text;
        text = stpcpy(text, record->settings[i]->name) + 1;
        copy.items[i].value = text;
        text = stpcpy(text, record->settings[i]->value) + 1;
    }
    mr_arena_free(&arena);
    return copy;
}

static struct mr_broker_info with_own_texts(struct mr_broker_info broker)
{
    broker.endpoints = mr_strdup(broker.endpoints ? broker.endpoints : "");
    broker.own_host = mr_strdup(broker.own_host ? broker.own_host : "");
    broker.interfaces = mr_strdup(broker.interfaces ? broker.interfaces : "");
    broker.rack = broker.rack ? mr_strdup(broker.rack) : NULL;
    return broker;
}

static void put_broker(struct mr_image *image, const Mr__BrokerRecord *record)
{
    struct mr_broker_info *at = image->brokers, *end = at + image->broker_count;
    while (at < end && at->id < record->id)
        at++;
    if (at == end || at->id != record->id) {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        *at = (struct mr_broker_info){.id = record->id};
        image->broker_count++;
    }
    int64_t replica_count = at->replica_count;
    mr_broker_info_free(at);
    *at = with_own_texts(mr_broker_from(record));
    at->replica_count = replica_count;
}

static void apply_brokers(struct mr_image *image, const struct mr_image *old,
                          const Mr__Change *change)
{
    image->brokers = mr_calloc(old->broker_count + change->n_brokers + 1, sizeof *image->brokers);
    for (size_t i = 0; i < old->broker_count; i++)
        image->brokers[image->broker_count++] = with_own_texts(old->brokers[i]);
    for (size_t i = 0; i < change->n_brokers; i++)
        put_broker(image, change->brokers[i]);
}

static void tally(struct mr_image *image, const struct mr_partition_info *partition, int sign)
{
    image->partition_count += sign;
    for (int i = 0; i < partition->replica_count; i++) {
        struct mr_broker_info *broker =
            (struct mr_broker_info *)mr_image_broker(image, partition->replicas[i]);
        if (broker)
            broker->replica_count += sign;
    }
}

/* How many partitions the record leaves the topic with, or -1 if it is malformed. */
static int32_t count_partitions(const Mr__TopicRecord *record, int32_t count)
{
    for (size_t i = 0; i < record->n_partitions; i++) {
        const Mr__PartitionRecord *partition = record->partitions[i];
        if (partition->index < 0 || partition->index > count || !partition->n_replicas ||
            partition->n_replicas > MR_MAX_REPLICAS)
            return -1;
        count += partition->index == count;
    }
    return count;
}

/* A topic's partitions and name share its allocation. NULL if the record is malformed. */
static struct mr_topic_info *make_topic(struct mr_image *image, const struct mr_topic_info *old,
                                        const Mr__TopicRecord *record)
{
    int32_t count = count_partitions(record, old->partition_count);
    const char *name = old->name ? old->name : record->name;
    struct mr_id id = mr_id_from(record->id);
    if (count <= 0 || !name || !mr_id_is_set(&id))
        return NULL;
    size_t name_size = strlen(name) + 1, each = sizeof(struct mr_partition_info);
    struct mr_topic_info *topic = mr_alloc(sizeof *topic + (size_t)count * each + name_size);
    struct mr_partition_info *partitions = (void *)(topic + 1);
    *topic = (struct mr_topic_info){.references = 1,
                                    .name = memcpy(partitions + count, name, name_size),
                                    .id = id,
                                    .settings = copy_settings(record->settings, &old->settings),
                                    .partitions = partitions,
                                    .partition_count = old->partition_count};
    if (old->partition_count)
        memcpy(partitions, old->partitions, (size_t)old->partition_count * each);
    for (size_t i = 0; i < record->n_partitions; i++) {
        const Mr__PartitionRecord *from = record->partitions[i];
        struct mr_partition_info *to = &partitions[from->index];
        if (from->index == topic->partition_count)
            topic->partition_count++;
        else
            tally(image, to, -1);
        *to = (struct mr_partition_info){.leader = from->leader,
                                         .leader_epoch = from->leader_epoch,
                                         .partition_epoch = from->partition_epoch,
                                         .replica_count = (uint16_t)from->n_replicas,
                                         .is_rebuilt = from->is_rebuilt,
                                         .forced_epoch = from->forced_epoch,
                                         .min_in_sync = (uint16_t)from->min_in_sync,
                                         .in_sync = (uint16_t)from->in_sync,
                                         .eligible = (uint16_t)from->eligible,
                                         .last_known = (uint16_t)from->last_known};
        memcpy(to->replicas, from->replicas, from->n_replicas * sizeof(int32_t));
        tally(image, to, 1);
    }
    return topic;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct mr_topic_info *const *)a)->name,
                  (*(struct mr_topic_info *const *)b)->name);
}

/* The first old_count topics are in order, with holes; those after them are new. Returns false if
 * two share a name. */
static bool sort_topics(struct mr_image *image, size_t old_count)
{
    struct mr_topic_info **kept = image->topics, **added = kept + old_count;
    struct mr_topic_info **kept_end = added, **added_end = kept + image->topic_count;
    struct mr_topic_info **sorted = mr_calloc(image->topic_count + 1, sizeof(void *));
    size_t count = 0;
    bool distinct = true;
    qsort(added, (size_t)(added_end - added), sizeof(void *), by_name);
    while (kept < kept_end || added < added_end) {
        if (kept < kept_end && !*kept) {
            kept++;
        } else if (added == added_end || (kept < kept_end && by_name(kept, added) <= 0)) {
            sorted[count++] = *kept++;
        } else {
            distinct &= !count || by_name(&sorted[count - 1], added) != 0;
            sorted[count++] = *added++;
        }
    }
    free(image->topics);
    image->topics = sorted;
    image->topic_count = count;
    return distinct;
}

static bool apply_topics(struct mr_image *image, const struct mr_image *old,
                         const Mr__Change *change)
{
    image->topics = mr_calloc(old->topic_count + change->n_topics + 1, sizeof(void *));
    image->topic_count = old->topic_count;
    for (size_t i = 0; i < old->topic_count; i++)
        (image->topics[i] = old->topics[i])->references++;

    for (size_t i = 0; i < change->n_deleted_topics; i++) {
        struct mr_id id = mr_id_from(change->deleted_topics[i]);
        ptrdiff_t at = mr_image_find_topic_id(old, &id);
        if (at < 0 || !image->topics[at])
            continue;
        for (int32_t p = 0; p < old->topics[at]->partition_count; p++)
            tally(image, &old->topics[at]->partitions[p], -1);
        mr_topic_info_release(image->topics[at]);
        image->topics[at] = NULL;
    }
    for (size_t i = 0; i < change->n_topics; i++) {
        static const struct mr_topic_info none;
        struct mr_id id = mr_id_from(change->topics[i]->id);
        ptrdiff_t at = mr_image_find_topic_id(old, &id);
        struct mr_topic_info **slot = &image->topics[at < 0 ? image->topic_count++ : (size_t)at];
        struct mr_topic_info *before = *slot;
        *slot = make_topic(image, before ? before : &none, change->topics[i]);
        mr_topic_info_release(before);
        if (!*slot)
            return false;
    }
    return sort_topics(image, old->topic_count);
}

static struct mr_deleted_topics *apply_deletions(struct mr_deleted_topics *old,
                                                 const Mr__Change *change)
{
    if (!change->n_deleted_topics) {
        if (old)
            old->references++;
        return old;
    }
    size_t old_count = old ? old->count : 0, total = old_count + change->n_deleted_topics;
    size_t count = MR_MIN(total, MR_MAX_DELETED_TOPICS);
    struct mr_deleted_topics *deleted =
        mr_calloc(1, sizeof *deleted + count * sizeof(struct mr_id));
    deleted->references = 1;
    for (size_t i = total - count; i < total; i++)
        deleted->ids[deleted->count++] =
            i < old_count ? old->ids[i] : mr_id_from(change->deleted_topics[i - old_count]);
    return deleted;
}

int mr_image_apply(const struct mr_image *old, const Mr__Change *change,
                   const struct mr_image **out, struct mr_err *err)
{
    static const struct mr_image empty;
    if (change->is_snapshot)
        old = &empty;
    else if (change->version != old->version + 1)
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                          "change %" PRId64 " does not follow version %" PRId64, change->version,
                          old->version);
    struct mr_image *image = mr_image_new();
    image->version = change->version;
    image->cluster_id = change->cluster_id.len ? mr_id_from(change->cluster_id) : old->cluster_id;
    image->secret = change->secret.len ? mr_id_from(change->secret) : old->secret;
    image->partition_count = old->partition_count;
    image->topic_defaults = copy_settings(change->topic_defaults, &old->topic_defaults);
    image->group_settings = copy_settings(change->group_settings, &old->group_settings);
    image->deleted = apply_deletions(old->deleted, change);
    apply_brokers(image, old, change);
    if (!apply_topics(image, old, change)) {
        mr_image_release(image);
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                          "change %" PRId64 " holds a malformed or repeated topic",
                          change->version);
    }
    mr_image_index(image);
    *out = image;
    return MR_OK;
}
