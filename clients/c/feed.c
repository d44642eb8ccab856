/* A partition's life in a consumer. All of it under the lock. */
#include "clients/c/seat.h"

struct mr_feed *mr_feed_get(mr_consumer *consumer, struct mr_topic *topic, int32_t index)
{
    struct mr_feed *feed = mr_feed_find(topic, index);
    if (feed)
        return feed;
    if (!topic->slots[index]) {
        topic->slots[index] = MR_NEW(struct mr_feed);
        *(struct mr_feed *)topic->slots[index] = (struct mr_feed){topic, .index = index};
    }
    /* The position and generation of one that was read before are the user's to set. */
    feed = topic->slots[index];
    feed->tenure = MR_TENURE_READING;
    feed->topic_id = topic->id;
    feed->fresh = true;
    feed->paused = feed->stopped = false;
    feed->is_target = false;
    feed->missed = feed->stalled_since_ms = 0;
    feed->start_offset = feed->end_offset = -1;
    feed->noted = feed->wanted = feed->sent = feed->committed = -1;
    TAILQ_INSERT_TAIL(&consumer->feeds, feed, link);
    return feed;
}

static void discard_fetched(mr_consumer *consumer, struct mr_feed *feed)
{
    feed->generation++;
    feed->fetch = NULL;
    if (consumer->piece && consumer->piece->feed == feed)
        consumer->batch = NULL;
}

void mr_feed_restart(mr_consumer *consumer, struct mr_feed *feed, int64_t offset)
{
    discard_fetched(consumer, feed);
    feed->position = feed->fetch_offset = offset;
    if (!mr_seat_is_subscribed(consumer->seat)) /* A group assigns a recreated topic anew. */
        feed->topic_id = feed->topic->id;
    feed->fresh = true;
    feed->stopped = false;
    if (feed->follower) /* Only the leader knows where the end is. */
        feed->detour_until_ms = 0;
}

void mr_feed_abandon(mr_consumer *consumer, struct mr_feed *feed)
{
    discard_fetched(consumer, feed);
    consumer->left_work_behind |= feed->position != feed->start_at;
}

void mr_feed_drop(mr_consumer *consumer, struct mr_feed *feed)
{
    TAILQ_REMOVE(&consumer->feeds, feed, link);
    feed->tenure = MR_TENURE_NONE;
    feed->chore = NULL;
    if (consumer->seat)
        consumer->seat->has_claims = consumer->seat->owes_owned = true;
}
