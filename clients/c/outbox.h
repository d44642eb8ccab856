/* One partition's closed batches, on their way to its leader. A state machine with no I/O, which
 * stores each batch once and in order, whatever is lost or refused.
 *
 * A batch keeps its sequence number until a broker proves that it never stored it; then it and all
 * behind it are numbered afresh under a new epoch, which also fences any request still under way.
 * Only the first batch is ever judged, and a failure only when nothing is in flight: what the
 * others were told may merely follow from its fate. */
#pragma once

#include "clients/c/options.h"
#include "common/base/thread.h"
#include "common/record/builder.h"

/* A broker remembers this many of a producer's batches, to know them again. */
enum { MR_OUTBOX_WINDOW = 5 };

enum mr_parcel_state { MR_PARCEL_PACKING, MR_PARCEL_READY, MR_PARCEL_SENT, MR_PARCEL_ANSWERED };

/* A batch, with what is known of its delivery. */
struct mr_parcel {
    struct mr_builder plain;
    struct mr_buf packed; /* The compressed batch; empty if the plain one is sent. */
    struct mr_buf tags;   /* A pointer for each record, if there is a delivery callback. */
    struct mr_producer *producer;
    struct mr_lane *lane;
    uint64_t serial;
    int64_t opened_ms;
    size_t charged_bytes; /* Against buffer.memory. */

    enum mr_parcel_state state;
    int32_t sequence; /* -1 until it is numbered. */
    int64_t attempts;
    int64_t base_offset, append_time_ms;
    struct mr_err answer;

    struct mr_task task;
    TAILQ_ENTRY(mr_parcel) link, by_age;
};
TAILQ_HEAD(mr_parcels, mr_parcel);

struct mr_outbox {
    struct mr_parcels parcels; /* The owner appends. */
    int in_flight;
    int64_t producer_id; /* -1 until the owner gives it one, and again when the epochs run out. */
    int16_t epoch;
    int32_t next_sequence;
    /* A broker takes any sequence from a producer that it does not know, so a second batch could
     * pass a first that failed. Batches go one at a time until one is stored. */
    bool known;
    bool is_transactional;
    int64_t retry_at_ms;
};

enum mr_verdict {
    MR_VERDICT_WAIT,
    MR_VERDICT_DONE,    /* Its answer is final, good or bad. */
    MR_VERDICT_EXPIRED, /* It may or may not be stored. */
    MR_VERDICT_SPLIT,   /* Some of its records may pass: put smaller batches at the front. */
};

static inline struct mr_buf *mr_parcel_batch(struct mr_parcel *parcel)
{
    return parcel->packed.len ? &parcel->packed : &parcel->plain.buf;
}

static inline size_t mr_parcel_capacity(const struct mr_parcel *parcel)
{
    return sizeof *parcel + parcel->plain.buf.capacity + parcel->packed.capacity +
           parcel->tags.capacity;
}

void mr_outbox_init(struct mr_outbox *box);
/* Puts its batches in a transaction. Only the coordinator can change that epoch, so from then on a
 * gap in the sequence is a failure. */
void mr_outbox_enlist(struct mr_outbox *box, int64_t producer_id, int16_t epoch);
/* The batch that may be sent now, or NULL. */
struct mr_parcel *mr_outbox_peek(const struct mr_outbox *box, int64_t now_ms);
/* Numbers and seals the batch that peek gave. */
void mr_outbox_send(struct mr_outbox *box, struct mr_parcel *parcel);
/* Call with the parcel's answer set. */
void mr_outbox_answered(struct mr_outbox *box, struct mr_parcel *parcel);
/* Judges the first batch. Unless told to wait, the owner removes it and calls again. */
enum mr_verdict mr_outbox_judge(struct mr_outbox *box, const struct mr_producer_config *config,
                                int64_t backoff_ms, int64_t now_ms);
