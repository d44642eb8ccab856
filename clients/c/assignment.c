#include "clients/c/ask.h"
#include "clients/c/seat.h"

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
    for (int32_t i = 0; i < range->count; i++)
        found |= mr_feed_is_users(mr_feed_find(topic, range->first + i));
    pthread_mutex_unlock(&consumer->client.lock);
    if (!found)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "the consumer does not read partition %d of \"%.250s\"; %s", range->first,
                          name ? name : "",
                          mr_seat_is_subscribed(consumer->seat)
                              ? "wait until the group assigns it"
                              : "subscribe to the topic or assign the partition first");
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
        bool added = mr_feed_is_users(mr_feed_find(range.topic, range.first + i));
        if (placing != ADD_OR_MOVE && added != (placing == MOVE_ADDED))
            continue;
        struct mr_feed *feed = mr_feed_get(consumer, range.topic, range.first + i);
        bool is_untouched = !added || feed->position == feed->start_at;
        mr_feed_restart(consumer, feed, offset < 0 ? offsets[i] : offset);
        if (is_untouched)
            feed->start_at = feed->position;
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
    if (consumer->seat)
        return mr_seat_subscribe(consumer, all.topic, err);
    int64_t start = mr_consumer_reset_point(consumer);
    return place(consumer, all, SUBSCRIBE, start, start, err);
}

int mr_consumer_unsubscribe(mr_consumer *consumer, struct mr_err *err)
{
    if (consumer->seat)
        return mr_seat_leave(consumer, err);
    pthread_mutex_lock(&consumer->client.lock);
    for (struct mr_feed *feed; (feed = TAILQ_FIRST(&consumer->feeds));) {
        ((struct mr_interest *)feed->topic->state)->subscribed = false;
        mr_feed_abandon(consumer, feed);
        mr_feed_drop(consumer, feed);
    }
    pthread_mutex_unlock(&consumer->client.lock);
    return MR_OK;
}

int mr_consumer_assign(mr_consumer *consumer, const char *topic, int32_t partition, int64_t offset,
                       struct mr_err *err)
{
    if (mr_seat_is_subscribed(consumer->seat))
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "a member of a group cannot pick its partitions; unsubscribe first");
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
        if (mr_feed_is_users(feed) && (feed->paused != paused || feed->stopped)) {
            feed->paused = paused;
            mr_feed_restart(consumer, feed, feed->position);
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
                                     mr_feed_at_end(feed), feed->paused,       feed->missed};
    pthread_mutex_unlock(&consumer->client.lock);
    return MR_OK;
}

const struct mr_offset *mr_consumer_assignment(mr_consumer *consumer, size_t *count)
{
    *count = 0;
    pthread_mutex_lock(&consumer->client.lock);
    for (const struct mr_topic *topic = consumer->client.topics; topic; topic = topic->hh.next) {
        for (int32_t i = 0; i < topic->slot_count; i++) {
            const struct mr_feed *feed = topic->slots[i];
            if (mr_feed_is_users(feed))
                MR_PUSH(consumer->assignment, *count,
                        (struct mr_offset){topic->name, i, feed->position});
        }
    }
    pthread_mutex_unlock(&consumer->client.lock);
    return consumer->assignment;
}

/* What is left after a deletion is read whatever the policy, or more would be lost than must be. */
int mr_feed_recover(mr_consumer *consumer, struct mr_feed *feed, struct mr_err *err)
{
    struct range one = {feed->topic, feed->index, 1};
    const char *name = feed->topic->name;
    int64_t from = feed->position, start, point = mr_consumer_reset_point(consumer);
    if (consumer->config->reset == MR_RESET_NONE)
        return err->code;
    int rc =
        mr_ask_offsets(&consumer->client, name, one.first, 1, MR_OFFSET_BEGINNING, &start, err);
    if (rc == MR_OK)
        rc = place(consumer, one, MOVE_ADDED, from < start ? start : point, point, err);
    if (rc != MR_OK && mr_code_is_retriable(rc)) /* The next fetch brings it back here. */
        place(consumer, one, MOVE_ADDED, from, 0, err);
    if (rc != MR_OK || from >= start)
        return rc;
    pthread_mutex_lock(&consumer->client.lock);
    feed->missed += start - from;
    pthread_mutex_unlock(&consumer->client.lock);
    return mr_err_set(err, MR_ERR_RECORDS_MISSED,
                      "%" PRId64 " record%s of %s-%d (offsets %" PRId64 " to %" PRId64
                      ") %s deleted before being read; reading goes on at %" PRId64
                      ". Keep up, or raise the topic's retention",
                      start - from, start - from == 1 ? "" : "s", name, one.first, from, start - 1,
                      start - from == 1 ? "was" : "were", start);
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
