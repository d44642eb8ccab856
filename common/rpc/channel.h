/* A client's connection to one server, in either protocol. Use it only on its loop. It never
 * reconnects: after on_closed, open another. No callback runs inside the call that caused it,
 * except that closing fails the calls in flight there and then. */
#pragma once

#include "common/net/address.h"
#include "common/net/loop.h"
#include "common/proto/message.h"

struct mr_channel;

enum mr_protocol { MR_PROTOCOL_NATIVE, MR_PROTOCOL_KAFKA };

struct mr_channel_config {
    struct mr_loop *loop;
    struct mr_pool *pool; /* For DNS. Free it before the loop. */
    struct mr_address address;
    enum mr_protocol protocol;
    const char *client_id; /* Borrowed. May be NULL. */
    int64_t connect_timeout_ms;
    void (*on_ready)(void *owner);
    /* The channel could not be opened, broke, or had a call time out. It is freed once this
     * returns, and must not be used or closed. The calls in flight fail just after, in order. The
     * message names the address. */
    void (*on_closed)(void *owner, const struct mr_err *err);
    void *owner;
};

/* Any thread may read it and free it. Its records point into its frame. */
struct mr_response {
    void *body; /* Of the request's response type. */
    uint8_t *frame;
    size_t frame_bytes;
    struct mr_arena arena;
};
void mr_response_free(struct mr_response *response); /* Accepts NULL. */

/* Gets a response, which it must free, or NULL and the cause. */
typedef void mr_reply_fn(void *context, struct mr_response *response, const struct mr_err *err);

struct mr_channel *mr_channel_open(const struct mr_channel_config *config);
/* Over a socket that is connected already and does not block. */
struct mr_channel *mr_channel_adopt(const struct mr_channel_config *config, int fd);
/* Fails the calls in flight, and does not call on_closed. Accepts NULL. */
void mr_channel_close(struct mr_channel *channel);

bool mr_channel_is_ready(const struct mr_channel *channel);

/* Encodes the body at once; the channel must be ready. on_reply runs exactly once, and is NULL for
 * a request that gets no response (acks=0). Kafka's protocol uses the newest version that both
 * sides know, so give a topic both its name and its id, and expect only one of them back. */
void mr_channel_call(struct mr_channel *channel, mr_api api, void *body, int64_t timeout_ms,
                     mr_reply_fn *on_reply, void *context);
