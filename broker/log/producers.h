/* What one log remembers of its producers: enough to know a batch that is sent again, to notice one
 * that is missing, and to keep each write inside its transaction. Of a batch that is no marker only
 * the header is read. */
#pragma once

#include <uthash.h>

#include "broker/log/spans.h"
#include "common/base/bytes.h"
#include "common/base/err.h"

/* Where a batch is in its log. */
struct mr_placement {
    int64_t base_offset, max_timestamp_ms;
};

struct mr_producer_state {
    int64_t id, last_seen_ms;
    struct mr_sent_batch *batches; /* The newest first. */
    struct mr_span *open;          /* Its transaction, or NULL. */
    int64_t marker_offset;         /* Of its last marker, or -1. */
    int64_t stage;                 /* The gate's, and not stored. See broker/txn/gate.h. */
    int32_t next_sequence;         /* While is_loose, the greatest that it may start at. */
    /* How many numbers before that are known to be stored, and how many of them in leader_epoch. */
    int32_t run_count, newest_count, leader_epoch;
    int32_t coordinator_epoch; /* Of its last marker, or -1. */
    int16_t epoch;             /* -1 if it has written nothing. */
    int16_t admitted_epoch;    /* In which it may open a transaction, or -1. A marker resets it. */
    int8_t batch_count;
    bool is_loose; /* None of its sequence numbers is known. */
    UT_hash_handle hh;
};

/* A zeroed struct is empty. */
struct mr_producers {
    struct mr_producer_state *table;
    struct mr_spans spans;
    size_t bytes;
    uint32_t era; /* Changes whenever a stage is forgotten. */
};

struct mr_producer_state *mr_producers_find(const struct mr_producers *producers, int64_t id);
struct mr_producer_state *mr_producers_find_or_add(struct mr_producers *producers, int64_t id);
/* Whether a transactional batch in this epoch may be appended. Accepts NULL. */
bool mr_producer_is_inside(const struct mr_producer_state *state, int16_t epoch);
int32_t mr_producer_last_sequence(const struct mr_producer_state *state); /* Or -1. */
int64_t mr_producer_last_timestamp_ms(const struct mr_producer_state *state);
/* Fails if the producer has a newer epoch than this. Accepts NULL. */
MR_MUST_USE int mr_producer_check_epoch(const struct mr_producer_state *state, int16_t epoch,
                                        struct mr_err *err);

/* Sets earlier->base_offset to -1 for a batch that is new and in order. A producer that is not
 * known may start at any sequence number, since it may have been forgotten. With
 * DUPLICATE_SEQUENCE_NUMBER the batch is in the log, at some place before *earlier. */
MR_MUST_USE int mr_producers_check(const struct mr_producers *producers, const uint8_t *batch,
                                   struct mr_placement *earlier, struct mr_err *err);
/* Returns the transaction that the batch aborts, or NULL. */
const struct mr_span *mr_producers_note(struct mr_producers *producers, const uint8_t *batch,
                                        int64_t now_ms);
/* Whether a follower that copies the log needs the batch to learn its producer's state. */
bool mr_producers_need(const struct mr_producers *producers, const uint8_t *batch);
void mr_producers_cut(struct mr_producers *producers, int64_t end_offset);
/* For a transaction whose marker is cut off. Does nothing if the producer has one open. */
void mr_producers_reopen(struct mr_producers *producers, const struct mr_span *span);

size_t mr_producer_bytes(const struct mr_producer_state *state);
void mr_producers_forget(struct mr_producers *producers, struct mr_producer_state *state);
void mr_producers_free(struct mr_producers *producers); /* Leaves it empty. */

void mr_producers_save(const struct mr_producers *producers, struct mr_buf *out);
void mr_producers_load(struct mr_producers *producers, struct mr_reader *r);
