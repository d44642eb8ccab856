/* The loop keeps one fetch in flight to each broker and queues what comes back (fetcher.c). The
 * user's thread walks the queue (consumer.c) and says what to read (assignment.c). A seek or a
 * pause starts a new generation of its partition, and what was fetched for an earlier one is
 * skipped. */
#pragma once

#include <semaphore.h>

#include "clients/c/cluster.h"
#include "common/record/records.h"

enum { MR_MAX_HELD_FETCHES = 3 }; /* From each broker. */

/* A partition being read. It fills a topic's slot. */
struct mr_feed {
    struct mr_topic *topic;
    int32_t index;
    int64_t position; /* The user's thread owns it. The rest is under the client's lock. */

    uint64_t generation; /* Only the user's thread changes it. */
    struct mr_id topic_id;
    bool paused, stopped;
    bool fresh; /* This generation has had no answer yet. */
    int64_t fetch_offset, start_offset, end_offset;
    int64_t retry_at_ms, stalled_since_ms;
    struct mr_broker *last_source;
    /* Until then it reads from the follower that this leader named or, if that is NULL because it
     * failed, from the leader, whatever the rack. */
    int64_t detour_until_ms;
    struct mr_broker *follower, *referrer;
    struct mr_fetch *fetch; /* The one in flight that asks for this generation. */
    TAILQ_ENTRY(mr_feed) link;
};

/* A topic's state. */
struct mr_interest {
    bool subscribed;
    Mr__FetchTopic *asked; /* While a request is being built. */
};

/* Whole batches of one partition, or an error in its place in the stream. */
struct mr_piece {
    struct mr_feed *feed;
    uint64_t generation;
    struct mr_reader batches;
    struct mr_err *err;
};

struct mr_haul {
    struct mr_broker *broker; /* Both NULL if the pieces come from no fetch. */
    struct mr_response *response;
    struct mr_piece *pieces;
    size_t piece_count;
    TAILQ_ENTRY(mr_haul) link;
};

struct mr_consumer {
    struct mr_client client;
    const struct mr_consumer_config *config;
    sem_t news;
    atomic_bool woken;

    /* Under the client's lock. */
    TAILQ_HEAD(, mr_feed) feeds; /* The longest unserved first. */
    TAILQ_HEAD(, mr_haul) hauls;
    bool started, waiting; /* Nothing is fetched until a record is asked for. */

    /* The user's. */
    struct mr_haul *haul;
    struct mr_piece *piece;
    const uint8_t *batch; /* NULL between batches. */
    struct mr_records records;
    struct mr_codecs codecs;
    struct mr_buf headers;
    struct mr_record record;
};

static inline int64_t mr_consumer_reset_point(const mr_consumer *consumer)
{
    return consumer->config->reset == MR_RESET_EARLIEST ? MR_OFFSET_BEGINNING : MR_OFFSET_END;
}

/* These three under the lock. */
static inline bool mr_feed_at_end(const struct mr_feed *feed)
{
    return !feed->fresh && feed->position >= feed->end_offset;
}
/* Adds the partition, at offset 0, unless it is there. */
struct mr_feed *mr_feed_get(mr_consumer *consumer, struct mr_topic *topic, int32_t index);
void mr_fetcher_on_topic(struct mr_client *client, struct mr_topic *topic);

void mr_fetcher_pump(struct mr_client *client);
void mr_haul_free(struct mr_haul *haul); /* Accepts NULL. */
