/* A consumer's place in its group, on Kafka's broker-side protocol (KIP-848).
 *
 * The loop does all the talking, so none of it holds up records: it heartbeats (heartbeat.c), takes
 * up and gives back partitions as the coordinator says (claims.c), and commits (commits.c). The
 * user's thread joins and leaves, and hears of each change between two records (seat.c). A
 * partition's tenure tells whose turn it is. All of this is under the client's lock. */
#pragma once

#include "clients/c/consumer.h"

/* How stale the loop's idea of the user's progress, and of its last call, can be. */
enum { MR_ATTEND_EVERY_MS = 50 };

enum mr_seat_phase {
    MR_SEAT_OUTSIDE, /* It may still commit for partitions that the user assigned. */
    MR_SEAT_INSIDE,  /* Or joining, while the epoch is 0. */
    MR_SEAT_LEAVING, /* The last heartbeat is yet to be answered. */
};

struct mr_seat {
    /* When the user's thread must next look up from the records. Read without the lock. */
    _Atomic int64_t attend_at_ms;
    uint64_t calls;       /* Since it last did. The user's. */
    uint64_t stride_mask; /* Only the user changes it. */
    bool has_news;
    struct mr_err report; /* For mr_consumer_next to return. */
    int64_t seen_ms;      /* When the user last asked for a record; INT64_MAX while it waits. */
    pthread_cond_t progress;

    /* What the user wants. */
    struct mr_topic **topics;
    size_t topic_count;
    char *pattern;
    struct mr_id *old_topics; /* Those that existed before the pattern, sorted. */
    size_t old_topic_count;
    uint64_t wishes, wishes_sent, wishes_heard; /* Changes to the above, counted. */
    bool quitting;                              /* It takes up no more partitions. */
    mr_rebalance_fn *notify;
    void *notify_context;
    bool notifying;

    /* The coordinator. */
    struct mr_address address;
    struct mr_link link;
    bool is_found, is_finding;
    int64_t retry_at_ms; /* No request goes to it before. */
    struct mr_backoff backoff;
    struct mr_err trouble; /* The latest failure. */
    struct mr_err refusal; /* The latest that retrying will not cure, until a heartbeat succeeds. */
    int64_t troubled_since_ms;

    /* The session. */
    enum mr_seat_phase phase;
    struct mr_id_text member_id;
    int32_t epoch;
    uint64_t beats, first_valid_beat; /* Answers to earlier ones are out of date. */
    int beats_in_flight;
    bool is_held, owes_all, owes_owned;
    int64_t beat_at_ms, beat_pause_ms, interval_ms;
    int64_t lease_until_ms; /* The coordinator cannot have dropped the member before. */

    /* The assignment. */
    struct mr_buf target;       /* Packed. */
    bool has_claims, is_naming; /* Some partition may need the loop's next step. */
    int64_t claim_at_ms;
    struct mr_backoff claim_backoff;

    /* Commits. */
    bool has_offsets, is_urgent, is_committing;
    uint64_t commits_asked, commits_done;
    int64_t auto_commit_at_ms;
    struct mr_err commit_failure;
};

/* A request of the loop's. on_end runs under the lock, with a body or else an error. */
struct mr_chore {
    mr_consumer *consumer;
    void (*on_end)(struct mr_chore *chore, void *body, const struct mr_err *err);
    uint64_t serial;
    int64_t sent_ms;
    struct mr_arena arena;
    struct mr_errand errand;
};

/* ---- chore.c, on the loop. */

struct mr_chore *mr_chore_new(mr_consumer *consumer,
                              void (*on_end)(struct mr_chore *, void *, const struct mr_err *));
/* The body must last as long as the chore's arena. A timeout of 0 is request.timeout.ms. */
void mr_chore_send(struct mr_chore *chore, struct mr_link *link, mr_api api, void *body,
                   int64_t timeout_ms);
/* The partition that an answer names, if it still waits for this chore. */
struct mr_feed *mr_chore_feed(const struct mr_chore *chore, const char *topic, int32_t index);
/* Whether the coordinator can be asked now. If not, sets about finding it. */
bool mr_seat_can_ask(mr_consumer *consumer, int64_t now_ms);
/* Pauses after a failed request, and looks for the coordinator again if it may have moved. */
void mr_seat_stumble(mr_consumer *consumer, const struct mr_err *err);
void mr_seat_alert(mr_consumer *consumer); /* Has the user's thread attend soon. */
void mr_seat_report(mr_consumer *consumer, const struct mr_err *err);

/* ---- The pumps do what has become possible, and return when to be called again at the latest. */

int64_t mr_seat_pump(mr_consumer *consumer); /* Takes the lock, and runs the others. */
int64_t mr_heartbeat_pump(mr_consumer *consumer, int64_t now_ms);
int64_t mr_claims_pump(mr_consumer *consumer, int64_t now_ms);
int64_t mr_commits_pump(mr_consumer *consumer, int64_t now_ms);

void mr_claims_aim(mr_consumer *consumer, Mr__GroupAssignment *target); /* Copies it. */
Mr__GroupAssignment *mr_claims_unpack(const struct mr_seat *seat, struct mr_arena *arena);
/* Gives up everything, uncommitted, and has the next heartbeat join afresh. */
void mr_seat_lose(mr_consumer *consumer, const struct mr_err *cause);
/* Whether the code says that the group has dropped the member. */
bool mr_seat_is_dropped(const struct mr_seat *seat, int code);

/* ---- commits.c */

/* Under enable.auto.commit, counts every record handed out as passed. On the user's thread. */
void mr_commits_note_progress(mr_consumer *consumer);
/* Lists the partitions for which pick gives an offset, in the form that commits carry. */
Mr__CommitTopic **mr_commits_list(mr_consumer *consumer, int64_t (*pick)(struct mr_feed *, void *),
                                  void *context, struct mr_arena *arena, size_t *count);
/* Takes the failure that has yet to be reported, if any. */
int mr_commits_take_failure(mr_consumer *consumer, struct mr_err *err);

/* ---- seat.c, on the user's thread and without the lock. */

void mr_seat_open(mr_consumer *consumer);
void mr_seat_free(struct mr_seat *seat); /* Once the client is freed. Accepts NULL. */
int mr_seat_subscribe(mr_consumer *consumer, struct mr_topic *topic, struct mr_err *err);
int mr_seat_leave(mr_consumer *consumer, struct mr_err *err);
int mr_seat_require(const mr_consumer *consumer, const char *purpose, struct mr_err *err);
/* Tells the user what has changed. False on an error, or if at the deadline the session may still
 * have lapsed. */
bool mr_seat_attend(mr_consumer *consumer, int64_t deadline_ms, struct mr_err *err);
/* Under the lock. Waits for the loop to get somewhere; false at the deadline. */
bool mr_seat_await(mr_consumer *consumer, int64_t deadline_ms);

/* Asked before every record. The clock is read, since the whole process may have been frozen since
 * the last. Only where records follow each other so fast that this would show do a few share one
 * reading, and then the loop watches the time as well. */
static inline bool mr_seat_needs_attention(struct mr_seat *seat)
{
    int64_t at_ms = atomic_load_explicit(&seat->attend_at_ms, memory_order_relaxed);
    if ((++seat->calls & seat->stride_mask) && at_ms)
        return false;
    return mr_clock_ns(CLOCK_MONOTONIC_COARSE) / 1000000 >= at_ms;
}

static inline int mr_ids_order(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct mr_id));
}

static inline bool mr_seat_is_subscribed(const struct mr_seat *seat)
{
    return seat && (seat->topic_count || seat->pattern);
}
