/* The loop keeps one fetch in flight to each broker and queues what comes back (fetcher.c). The
 * user's thread walks the queue (consumer.c) and says what to read (assignment.c). A seek or a
 * pause starts a new generation of its partition, and what was fetched for an earlier one is
 * skipped. In a group, the coordinator says what to read: see seat.h. */
#pragma once

#include <semaphore.h>

#include "clients/c/cluster.h"
#include "common/record/abort_filter.h"
#include "common/record/records.h"

enum { MR_MAX_HELD_FETCHES = 3 }; /* From each broker. */

/* How far a partition has come. Outside a group it is only ever read, or not. */
enum mr_tenure {
    MR_TENURE_NONE,     /* It is in no list. */
    MR_TENURE_RESUMING, /* The loop asks for the group's offset. */
    MR_TENURE_LOCATING, /* There is none, so it asks the leader for the beginning or the end. */
    MR_TENURE_PLACED,   /* The user has yet to hear. */
    MR_TENURE_READING,
    MR_TENURE_REVOKED,   /* The user has yet to hear. */
    MR_TENURE_LOST,      /* The same. */
    MR_TENURE_RELEASING, /* The loop commits, and then tells the coordinator. */
};

/* A partition being read. It fills a topic's slot. */
struct mr_feed {
    struct mr_topic *topic;
    int32_t index;
    /* The user's thread owns these two once it has heard of the partition. */
    int64_t position;
    int64_t start_at; /* Where reading began, or the user last committed. */

    /* The rest is under the client's lock. */
    enum mr_tenure tenure;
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
    struct {
        const struct mr_broker *broker;
        int64_t serial, offset;
        int32_t leader_epoch;
    } told; /* What that broker's fetch session has for it. */
    int64_t missed;
    TAILQ_ENTRY(mr_feed) link;

    /* For a group. An offset is -1 where there is none. */
    bool is_target;
    int64_t noted; /* The position that was last made the wanted offset. */
    int64_t wanted, sent, committed;
    struct mr_chore *chore; /* The one in flight that asks about it. */
};

/* A topic's state. */
struct mr_interest {
    bool subscribed;       /* Without a group. */
    struct mr_id first_id; /* With its partition count, when the consumer first saw it. */
    int32_t first_count;
    Mr__FetchTopic *asked; /* While a request is being built. */
};

/* Whole batches of one partition, or an error in its place in the stream. */
struct mr_piece {
    struct mr_feed *feed;
    uint64_t generation;
    struct mr_reader batches;
    struct mr_abort_filter aborts;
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
    struct mr_seat *seat; /* NULL without group.id. */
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
    struct mr_offset *assignment;
    bool left_work_behind; /* A partition has gone with records read but not committed. */
};

static inline int64_t mr_consumer_reset_point(const mr_consumer *consumer)
{
    return consumer->config->reset == MR_RESET_EARLIEST ? MR_OFFSET_BEGINNING : MR_OFFSET_END;
}

/* ---- These under the lock. */

/* Accepts NULL and any index. */
static inline struct mr_feed *mr_feed_find(const struct mr_topic *topic, int32_t index)
{
    struct mr_feed *feed =
        topic && index >= 0 && index < topic->slot_count ? topic->slots[index] : NULL;
    return feed && feed->tenure != MR_TENURE_NONE ? feed : NULL;
}

/* As far as the user has heard, the consumer reads it. */
static inline bool mr_feed_is_users(const struct mr_feed *feed)
{
    return feed && feed->tenure >= MR_TENURE_READING && feed->tenure <= MR_TENURE_LOST;
}

static inline bool mr_feed_at_end(const struct mr_feed *feed)
{
    return !feed->fresh && feed->position >= feed->end_offset;
}

/* Adds the partition unless it is there. One that was never read is at offset 0. */
struct mr_feed *mr_feed_get(mr_consumer *consumer, struct mr_topic *topic, int32_t index);
/* On the user's thread, these two discard what was fetched. The second comes before a drop. */
void mr_feed_restart(mr_consumer *consumer, struct mr_feed *feed, int64_t offset);
void mr_feed_abandon(mr_consumer *consumer, struct mr_feed *feed);
void mr_feed_drop(mr_consumer *consumer, struct mr_feed *feed);
/* Fetches no more, and puts the error behind the records that are queued. */
void mr_feed_stop(mr_consumer *consumer, struct mr_feed *feed, int code, const char *message);

void mr_fetcher_on_topic(struct mr_client *client, struct mr_topic *topic);
void mr_consumer_nudge(mr_consumer *consumer); /* Ends the user's sleep. */
/* Waits for a nudge. False if the wait is over: by the deadline, or by mr_consumer_wake. */
bool mr_consumer_sleep(mr_consumer *consumer, int64_t deadline_ms);

/* ---- These without. */

int64_t mr_fetcher_pump(mr_consumer *consumer); /* Returns when to be called again. */
void mr_haul_free(struct mr_haul *haul);        /* Accepts NULL. */
/* Goes on from an offset that is out of range, as far as auto.offset.reset allows. */
int mr_feed_recover(mr_consumer *consumer, struct mr_feed *feed, struct mr_err *err);
