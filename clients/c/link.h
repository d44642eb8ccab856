/* A connection to a broker that is opened when it is needed, and again after it breaks. Use it on
 * the client's loop. */
#pragma once

#include "common/rpc/channel.h"

struct mr_client;

/* Pauses that double while failures follow each other, and start small again after a quiet time. */
struct mr_backoff {
    int64_t pause_ms, until_ms;
};
int64_t mr_backoff_next(struct mr_backoff *backoff, int64_t first_pause_ms);

/* One try at one request, which waits for its link to connect. */
struct mr_errand {
    mr_api api;
    void *body;
    int64_t deadline_ms;
    mr_reply_fn *on_reply;
    void *context;

    struct mr_link *link;
    struct mr_timer timer;
    TAILQ_ENTRY(mr_errand) waiting;
};

struct mr_link {
    struct mr_client *client;
    const struct mr_address *address;
    struct mr_channel *channel;
    TAILQ_HEAD(, mr_errand) errands;
    struct mr_backoff backoff;
    struct mr_timer rest;
    struct mr_err failure; /* Why it last broke; MR_OK while it is up. */
    int64_t awaited;       /* Requests. */
    int64_t due_ms;        /* For the next sign of life, while connecting or awaiting any. */
};

void mr_link_init(struct mr_link *link, struct mr_client *client, const struct mr_address *address);
/* Fails what is in flight or waiting. The link can be used again. */
void mr_link_reset(struct mr_link *link);
/* The channel, if it is ready. If not, the client is poked when that may have changed. */
struct mr_channel *mr_link_channel(struct mr_link *link);
/* Call these around each request on the channel. The broker may rightly hold it for hold_ms. */
void mr_link_await(struct mr_link *link, int64_t hold_ms);
void mr_link_arrive(struct mr_link *link);
/* When the broker will have kept us waiting suspiciously long, or INT64_MAX. */
int64_t mr_link_due_ms(const struct mr_link *link);
static inline bool mr_link_is_overdue(const struct mr_link *link, int64_t now_ms)
{
    return mr_link_due_ms(link) <= now_ms;
}
bool mr_link_has_just_failed(const struct mr_link *link, int64_t now_ms);
/* Borrows the errand and its body until on_reply, which never runs inside this call. */
void mr_link_send(struct mr_link *link, struct mr_errand *errand);
