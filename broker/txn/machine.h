/* One transactional id, as a state machine that does no I/O and reads no clock.
 *
 *   Empty ──add──> Ongoing ──end──> PrepareCommit ──markers──> CompleteCommit ──add──> Ongoing
 *                     '──end, timeout, new producer──> PrepareAbort ──> CompleteAbort
 */
#pragma once

#include "common/base/err.h"
#include "common/proto/message.h"

/* The numbers of these two are stored. */
enum mr_txn_phase {
    MR_TXN_EMPTY,
    MR_TXN_ONGOING,
    MR_TXN_PREPARE_COMMIT,
    MR_TXN_PREPARE_ABORT,
    MR_TXN_COMPLETE_COMMIT,
    MR_TXN_COMPLETE_ABORT,
    MR_TXN_PHASES,
};

/* Why the epoch last rose, which says what the producer that has the old one may still do. */
enum mr_txn_cause {
    MR_TXN_BY_RIVAL,   /* Nothing. */
    MR_TXN_BY_INIT,    /* Ask again. */
    MR_TXN_BY_END,     /* Ask again, or start afresh. */
    MR_TXN_BY_TIMEOUT, /* Abort, or start afresh. */
};

struct mr_txn_producer {
    int64_t id;
    int32_t epoch;
};

struct mr_txn_place {
    char *topic;
    int32_t index;
    bool is_marked;
};

struct mr_txn {
    struct mr_txn_producer producer, last, marker;
    int64_t number; /* Of the current or last transaction, from 1. */
    int64_t start_time_ms, update_time_ms;
    struct mr_txn_place *places; /* Sorted. */
    size_t place_count;
    int32_t timeout_ms;
    uint8_t phase, cause;
    bool has_changed; /* The caller stores it, and clears this. */
};

/* What an event may use. */
struct mr_txn_moment {
    int64_t wall_ms;
    int64_t fresh_id; /* An unused producer id. It counts only if mr_txn_needs_id. */
};

struct mr_txn mr_txn_unused(void);
void mr_txn_free(struct mr_txn *txn);
bool mr_txn_needs_id(const struct mr_txn *txn);
bool mr_txn_is_ending(const struct mr_txn *txn);
struct mr_txn_place *mr_txn_find(const struct mr_txn *txn, const char *topic, int32_t index);

/* These give CONCURRENT_TRANSACTIONS when they must be tried again after mr_txn_complete. Even
 * then the transaction may have changed. */

/* The id in had is -1 for a producer that has just started. */
int mr_txn_init(struct mr_txn *txn, struct mr_txn_producer had, int32_t timeout_ms,
                struct mr_txn_moment now, struct mr_err *err);
int mr_txn_add(struct mr_txn *txn, struct mr_txn_producer who, Mr__TxnPlace *const *places,
               size_t count, struct mr_txn_moment now, struct mr_err *err);
/* With renews the producer gets a new epoch, so nothing that it sent before can count later. */
int mr_txn_end(struct mr_txn *txn, struct mr_txn_producer who, bool commits, bool renews,
               struct mr_txn_moment now, struct mr_err *err);

int mr_txn_check(const struct mr_txn *txn, struct mr_txn_producer who, struct mr_err *err);
void mr_txn_time_out(struct mr_txn *txn, struct mr_txn_moment now); /* While it is ongoing. */
void mr_txn_complete(struct mr_txn *txn);                           /* Every place is marked. */

/* The stored form. */
void mr_txn_pack(const struct mr_txn *txn, struct mr_buf *out);
bool mr_txn_unpack(struct mr_bytes value, struct mr_txn *txn);
/* The places that have no marker yet. The names are copied. */
size_t mr_txn_topics(const struct mr_txn *txn, struct mr_arena *arena, Mr__TxnTopic ***topics);
