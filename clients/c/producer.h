/* A record's way: senders append it to its lane's open batch, under the client's lock (producer.c).
 * The loop moves closed batches to the lane's outbox, has them compressed, and settles them once
 * they are answered (delivery.c). It gathers those that may go into requests (shipment.c).
 *
 * A batch closes when it is full, or when the loop finds nothing else in flight, or when it has
 * waited a few milliseconds and would not merely queue behind others. So batches grow with the
 * load. */
#pragma once

#include "clients/c/cluster.h"
#include "clients/c/outbox.h"

/* A partition. It fills a topic's slot. */
struct mr_lane {
    struct mr_topic *topic;
    int32_t index;
    struct mr_parcel *open; /* Under the lock. */

    struct mr_outbox outbox;
    int64_t last_producer_id;
    struct mr_broker *last_leader; /* Where its batches last went. */
    TAILQ_ENTRY(mr_lane) link;
};
TAILQ_HEAD(mr_lanes, mr_lane);

/* A topic's state. */
struct mr_spread {
    size_t batch_bytes; /* batch.size, or less if the broker has refused that. */
    size_t
        limit_bytes;   /* The topic's max.message.bytes. Only acks=0 needs to know; 0 until then. */
    int32_t partition; /* Where keyless records go now. */
    int64_t run_left_bytes;
};

static inline struct mr_spread *mr_spread_of(const struct mr_topic *topic)
{
    return topic->state;
}

/* Where a producer with transactional.id stands. */
enum mr_stage {
    MR_STAGE_NAMELESS, /* It has no producer id yet. */
    MR_STAGE_IDLE,
    MR_STAGE_OPEN,
    MR_STAGE_FAILED,     /* The transaction can only be aborted. */
    MR_STAGE_UNDONE,     /* The coordinator has done that, but the user has yet to ask. */
    MR_STAGE_ABORTING,   /* Batches are no longer sent. */
    MR_STAGE_COMMITTING, /* The outcome is not known. */
    MR_STAGE_FENCED,
};

struct mr_producer {
    struct mr_client client;
    const struct mr_producer_config *config;
    mr_delivery_fn *report;
    mr_partitioner_fn *choose;
    void *report_context, *choose_context;

    /* Under the client's lock. */
    pthread_cond_t progress;
    struct mr_topic *last_topic;
    struct mr_parcels open, closed, spare; /* By link. */
    struct mr_parcels unsettled;           /* By age. */
    size_t buffered_bytes, spare_bytes;
    uint64_t last_serial, urgent_serial; /* No batch up to the second may linger. */
    int blocked_senders;
    bool alarm_covers_open; /* The loop will look at a new batch unasked. */
    int64_t last_timestamp_ms;
    struct mr_producer_counts counts;
    int64_t unreported_failures;
    struct mr_err first_failure;
    struct mr_codecs **idle_codecs;
    size_t idle_codec_count;
    enum mr_stage stage;
    bool has_written; /* In this transaction. */

    /* The loop's. */
    struct mr_lanes active; /* Those with batches in their outbox, the longest unserved first. */
    int64_t busy;           /* Requests in flight, and batches being compressed. */
    struct mr_pool *packers;
    struct mr_task farewell;
    int64_t
        id; /* With transactional.id the user sets it and the epoch, while no batch is unsettled. */
    int16_t epoch;
    bool is_discarding;
    int64_t id_retry_at_ms;
    struct mr_errand id_errand;
    Mr__InitProducerIdRequest id_request;
    struct mr_err id_failure;
};

/* Under the lock. The parcel is in no list. */
struct mr_parcel *mr_parcel_new(mr_producer *producer, struct mr_lane *lane);
void mr_parcel_free(struct mr_parcel *parcel);

void mr_delivery_pump(struct mr_client *client);
/* Has mr_client_free fail all that is left, after the tasks that still point at batches. */
void mr_delivery_abandon(mr_producer *producer);
/* Under the lock. Fails with the reason why a call does not fit the stage. */
int mr_ongoing_refuse(const mr_producer *producer, struct mr_err *err);
/* Aborts a transaction that is open, and fails if that discards anything. */
int mr_ongoing_close(mr_producer *producer, int timeout_ms, struct mr_err *err);
/* Sends what may be sent. */
void mr_shipments_send(mr_producer *producer, int64_t now_ms);
