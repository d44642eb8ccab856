/* Serves requests on one loop, in both protocols: decodes each, hands it to the one handler, and
 * encodes the reply. Everything here is used on that loop's thread. */
#pragma once

#include "common/base/err.h"
#include "common/net/address.h"
#include "common/net/loop.h"
#include "common/proto/message.h"

struct mr_server;
struct mr_session; /* One client's connection. */

struct mr_request {
    struct mr_envelope head;
    bool is_kafka;
    /* The request, whose records are valid only until the handler returns, and its response. */
    void *in, *out;
    struct mr_arena arena; /* Lives until the request is answered. */
    struct mr_loop *loop;
    void *context;              /* The server's. */
    struct mr_session *session; /* NULL once the connection has closed. */

    /* For a handler that waits. Every request must still be answered, but once its connection
     * closes nobody hears the answer, and this is the cue to give it early. */
    void (*on_abandoned)(struct mr_request *request);
    void *state;
};

struct mr_server_config {
    struct mr_loop *loop;
    size_t max_frame_bytes, max_buffered_bytes;
    bool speaks_kafka;
    /* Sets no limit on a connection's open requests. For where a later one completes them. */
    bool reads_ahead;
    /* Must answer, now or later, with exactly one of the four calls below. */
    void (*handle)(struct mr_request *request);
    void (*on_session_closed)(void *context, struct mr_session *session); /* Optional. */
    void *context;
};

/* How a connection came in. */
struct mr_origin {
    const char *listener;
    struct mr_ip local, client;
    int client_port;
};

/* Valid during this turn. Its texts are empty once the connection has closed. */
const struct mr_origin *mr_request_origin(const struct mr_request *request);

static inline const char *mr_request_client_host(const struct mr_request *request)
{
    return mr_request_origin(request)->client.text;
}

/* Each of these frees the request. */
void mr_request_reply(struct mr_request *request);
void mr_request_finish_silently(struct mr_request *request);
void mr_request_hang_up(struct mr_request *request, const struct mr_err *err); /* And logs why. */
/* Refuses it as a whole. Kafka's protocol has no way to, so there the connection is closed. */
void mr_request_fail(struct mr_request *request, const struct mr_err *err);

struct mr_server *mr_server_new(const struct mr_server_config *config);
/* The socket must not block. Borrows the name of the listener that accepted it. */
void mr_server_adopt(struct mr_server *server, int fd, const char *listener);
/* Closes every connection. Requests that wait may be answered afterwards. Accepts NULL. */
void mr_server_free(struct mr_server *server);
/* A request that takes more memory than this to decode is refused. */
size_t mr_server_max_decoded_bytes(size_t frame_bytes);

void mr_session_close(struct mr_session *session);
/* A place for the handlers' own state, NULL at first. */
void **mr_session_data(struct mr_session *session);
