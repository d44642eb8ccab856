#include "clients/c/ask.h"
#include "clients/c/consumer.h"

struct mr_feed *mr_feed_get(mr_consumer *consumer, struct mr_topic *topic, int32_t index)
{
    struct mr_feed *feed = topic->slots[index];
    if (feed)
        return feed;
    feed = topic->slots[index] = MR_NEW(struct mr_feed);
    *feed = (struct mr_feed){
        topic, index, .topic_id = topic->id, .fresh = true, .start_offset = -1, .end_offset = -1};
    TAILQ_INSERT_TAIL(&consumer->feeds, feed, link);
    return feed;
}

static void restart(mr_consumer *consumer, struct mr_feed *feed, int64_t offset)
{
    feed->generation++;
    feed->position = feed->fetch_offset = offset;
    feed->topic_id = feed->topic->id;
    feed->fresh = true;
    feed->stopped = false;
    feed->fetch = NULL;
    if (feed->follower) /* Only the leader knows where the end is. */
        feed->detour_until_ms = 0;
    if (consumer->piece && consumer->piece->feed == feed)
        consumer->batch = NULL;
}

/* Partitions of one topic. */
struct range {
    struct mr_topic *topic;
    int32_t first, count;
};

/* All of a topic as it was last seen; no partitions if it was not. */
static struct range recall(mr_consumer *consumer, const char *name)
{
    pthread_mutex_lock(&consumer->client.lock);
    struct mr_topic *topic = name ? mr_cluster_topic(&consumer->client, name) : NULL;
    struct range all = {topic, 0, topic && !topic->missing ? topic->partition_count : 0};
    pthread_mutex_unlock(&consumer->client.lock);
    return all;
}

static int look_up(mr_consumer *consumer, const char *name, struct range *all, struct mr_err *err)
{
    struct mr_response *response =
        mr_ask_topic(&consumer->client, name, consumer->config->create_topics,
                     consumer->client.config.client.api_timeout_ms, err);
    if (!response)
        return mr_err_failed(err);
    mr_response_free(response);
    *all = recall(consumer, name);
    if (!all->count)
        return mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                          "the topic \"%.250s\" was just deleted", name);
    return MR_OK;
}

/* Finds partitions that were added; with MR_ALL_PARTITIONS, the range may have gaps. */
static int find_added(mr_consumer *consumer, const char *name, int32_t partition,
                      struct range *range, struct mr_err *err)
{
    pthread_mutex_lock(&consumer->client.lock);
    struct mr_topic *topic = name ? mr_cluster_topic(&consumer->client, name) : NULL;
    bool all = partition == MR_ALL_PARTITIONS, found = false;
    *range = (struct range){topic, all ? 0 : partition, all && topic ? topic->partition_count : 1};
    if (topic && range->first >= 0 && range->first < topic->slot_count)
        for (int32_t i = 0; i < range->count; i++)
            found |= topic->slots[range->first + i] != NULL;
    pthread_mutex_unlock(&consumer->client.lock);
    if (!found)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "the consumer does not read partition %d of \"%.250s\"; subscribe to the "
                          "topic or assign the partition first",
                          range->first, name ? name : "");
    return MR_OK;
}

enum placing { MOVE_ADDED, ADD_OR_MOVE, SUBSCRIBE };

/* To the offset if it is not negative, or else to where the time is found. */
static int place(mr_consumer *consumer, struct range range, enum placing placing, int64_t offset,
                 int64_t timestamp_ms, struct mr_err *err)
{
    int64_t *offsets = mr_calloc((size_t)range.count, sizeof *offsets);
    if (offset < 0 && mr_ask_offsets(&consumer->client, range.topic->name, range.first, range.count,
                                     timestamp_ms, offsets, err) != MR_OK) {
        free(offsets);
        return err->code;
    }
    pthread_mutex_lock(&consumer->client.lock);
    for (int32_t i = 0; i < range.count; i++) {
        bool added = range.topic->slots[range.first + i] != NULL;
        if (placing == ADD_OR_MOVE || added == (placing == MOVE_ADDED))
            restart(consumer, mr_feed_get(consumer, range.topic, range.first + i),
                    offset < 0 ? offsets[i] : offset);
    }
    if (placing == SUBSCRIBE) {
        ((struct mr_interest *)range.topic->state)->subscribed = true;
        mr_fetcher_on_topic(&consumer->client, range.topic);
    }
    pthread_mutex_unlock(&consumer->client.lock);
    mr_client_poke(&consumer->client);
    free(offsets);
    return MR_OK;
}

int mr_consumer_subscribe(mr_consumer *consumer, const char *topic, struct mr_err *err)
{
    struct range all;
    if (look_up(consumer, topic, &all, err) != MR_OK)
        return err->code;
    int64_t start = mr_consumer_reset_point(consumer);
    return place(consumer, all, SUBSCRIBE, start, start, err);
}

int mr_consumer_assign(mr_consumer *consumer, const char *topic, int32_t partition, int64_t offset,
                       struct mr_err *err)
{
    struct range all = recall(consumer, topic);
    if ((partition < 0 || partition >= all.count) && look_up(consumer, topic, &all, err) != MR_OK)
        return err->code;
    if (partition < 0 || partition >= all.count)
        return mr_err_no_partition(err, topic, partition, all.count);
    return place(consumer, (struct range){all.topic, partition, 1}, ADD_OR_MOVE, offset, offset,
                 err);
}

int mr_consumer_seek(mr_consumer *consumer, const char *topic, int32_t partition, int64_t offset,
                     struct mr_err *err)
{
    struct range range;
    if (find_added(consumer, topic, partition, &range, err) != MR_OK)
        return err->code;
    return place(consumer, range, MOVE_ADDED, offset, offset, err);
}

int mr_consumer_seek_time(mr_consumer *consumer, const char *topic, int32_t partition,
                          int64_t timestamp_ms, struct mr_err *err)
{
    struct range range;
    if (find_added(consumer, topic, partition, &range, err) != MR_OK)
        return err->code;
    return place(consumer, range, MOVE_ADDED, -1, timestamp_ms, err);
}

static int set_paused(mr_consumer *consumer, const char *topic, int32_t partition, bool paused,
                      struct mr_err *err)
{
    struct range range;
    if (find_added(consumer, topic, partition, &range, err) != MR_OK)
        return err->code;
    pthread_mutex_lock(&consumer->client.lock);
    for (int32_t i = 0; i < range.count; i++) {
        struct mr_feed *feed = range.topic->slots[range.first + i];
        if (feed && (feed->paused != paused || feed->stopped)) {
            feed->paused = paused;
            restart(consumer, feed, feed->position);
        }
    }
    pthread_mutex_unlock(&consumer->client.lock);
    mr_client_poke(&consumer->client);
    return MR_OK;
}

int mr_consumer_pause(mr_consumer *consumer, const char *topic, int32_t partition,
                      struct mr_err *err)
{
    return set_paused(consumer, topic, partition, true, err);
}

int mr_consumer_resume(mr_consumer *consumer, const char *topic, int32_t partition,
                       struct mr_err *err)
{
    return set_paused(consumer, topic, partition, false, err);
}

int mr_consumer_position(mr_consumer *consumer, const char *topic, int32_t partition,
                         struct mr_position *position, struct mr_err *err)
{
    struct range range;
    if (partition == MR_ALL_PARTITIONS)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "a position is that of one partition");
    if (find_added(consumer, topic, partition, &range, err) != MR_OK)
        return err->code;
    pthread_mutex_lock(&consumer->client.lock);
    const struct mr_feed *feed = range.topic->slots[partition];
    *position = (struct mr_position){feed->position,       feed->start_offset, feed->end_offset,
                                     mr_feed_at_end(feed), feed->paused,       .missed = 0};
    pthread_mutex_unlock(&consumer->client.lock);
    return MR_OK;
}

int mr_consumer_partition_count(mr_consumer *consumer, const char *topic, int32_t *count,
                                struct mr_err *err)
{
    struct range all;
    if (look_up(consumer, topic, &all, err) != MR_OK)
        return err->code;
    *count = all.count;
    return MR_OK;
}

int mr_consumer_offset_at(mr_consumer *consumer, const char *topic, int32_t partition,
                          int64_t timestamp_ms, int64_t *offset, struct mr_err *err)
{
    return mr_ask_offsets(&consumer->client, topic, partition, 1, timestamp_ms, offset, err);
}
