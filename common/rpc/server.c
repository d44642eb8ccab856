#include "common/rpc/server.h"

#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/kafka/kafka.h"
#include "common/net/conn.h"
#include "common/proto/native.h"

enum {
    MAX_ARENA_BYTES = 64 << 20,
    /* Past any of these, a connection is not read until it has taken some replies. */
    MAX_OPEN_REQUESTS = 1024,
    MAX_OPEN_BYTES = 16 << 20,
    MAX_UNSENT_BYTES = 4 << 20,
    /* A fetch is small until it is answered, which many can be at once. So each counts as this. */
    FETCH_CHARGE_BYTES = MAX_OPEN_BYTES / 16,
    WARNINGS_PER_SECOND = 20,
};

struct pending {
    struct mr_request request;
    TAILQ_ENTRY(pending) link;
    size_t charged_bytes;
    enum { WORKING, REPLY, SILENCE } outcome;
    /* Enough for a produce to a few partitions, and small enough for malloc's fast path. */
    _Alignas(8) char storage[816];
};

struct mr_session {
    struct mr_server *server;
    struct mr_conn *conn;
    enum { UNKNOWN, GREETING, NATIVE, KAFKA } protocol;
    TAILQ_HEAD(, pending) open; /* In the order of arrival. */
    size_t open_count, open_bytes;
    void *data;
    LIST_ENTRY(mr_session) link;
    struct mr_origin origin;
};

struct mr_server {
    struct mr_server_config config;
    struct mr_budget *budget;
    LIST_HEAD(, mr_session) sessions;
    int64_t warned_second, warnings;
};

static void write_reply(struct mr_out *out, struct mr_request *request)
{
    request->head.body = request->head.error ? NULL : request->out;
    if (request->is_kafka)
        mr_kafka_write_response(out, &request->head);
    else
        mr_native_write_response(out, &request->head);
}

static void retire(struct pending *pending)
{
    struct mr_session *session = pending->request.session;
    if (session) {
        TAILQ_REMOVE(&session->open, pending, link);
        session->open_count--;
        session->open_bytes -= pending->charged_bytes;
        if (pending->outcome == REPLY)
            write_reply(mr_conn_out(session->conn), &pending->request);
        mr_conn_resume(session->conn);
    } else if (pending->outcome == REPLY) { /* Writing it somewhere releases its slices. */
        struct mr_out nowhere = {0};
        write_reply(&nowhere, &pending->request);
        mr_out_free(&nowhere);
    }
    mr_arena_free(&pending->request.arena);
    free(pending);
}

static void answer(struct mr_request *request, bool with_reply)
{
    struct pending *pending = MR_CONTAINER(request, struct pending, request);
    struct mr_session *session = request->session;
    MR_ASSERT(pending->outcome == WORKING);
    pending->outcome = with_reply ? REPLY : SILENCE;
    if (!session || !request->is_kafka) {
        retire(pending);
        return;
    }
    for (struct pending *first = TAILQ_FIRST(&session->open), *next;
         first && first->outcome != WORKING; first = next) {
        next = TAILQ_NEXT(first, link);
        retire(first);
    }
}

void mr_request_reply(struct mr_request *request)
{
    answer(request, true);
}

void mr_request_finish_silently(struct mr_request *request)
{
    answer(request, false);
}

void mr_session_close(struct mr_session *session)
{
    const struct mr_server_config *config = &session->server->config;
    LIST_REMOVE(session, link);
    mr_conn_close(session->conn);
    for (struct pending *pending; (pending = TAILQ_FIRST(&session->open));) {
        TAILQ_REMOVE(&session->open, pending, link);
        pending->request.session = NULL;
        if (pending->outcome != WORKING)
            retire(pending);
        else if (pending->request.on_abandoned)
            pending->request.on_abandoned(&pending->request);
    }
    if (config->on_session_closed)
        config->on_session_closed(config->context, session);
    free(session);
}

/* A native client hears why, in a response without an id. */
static void hang_up(struct mr_session *session, const struct mr_err *err)
{
    struct mr_server *server = session->server;
    int64_t second = mr_now_ms() / 1000;
    server->warnings = second == server->warned_second ? server->warnings + 1 : 1;
    server->warned_second = second;
    if (server->warnings <= WARNINGS_PER_SECOND)
        mr_warn("closing the connection from %s:%d: %s", session->origin.client.text,
                session->origin.client_port, err->message);
    if (session->protocol == NATIVE)
        mr_native_write_response(
            mr_conn_out(session->conn),
            &(struct mr_envelope){.error = err->code, .error_message = err->message});
    mr_session_close(session);
}

void mr_request_hang_up(struct mr_request *request, const struct mr_err *err)
{
    request->on_abandoned = NULL;
    if (request->session)
        hang_up(request->session, err);
    answer(request, false);
}

void mr_request_fail(struct mr_request *request, const struct mr_err *err)
{
    if (request->is_kafka) {
        mr_request_hang_up(request, err);
        return;
    }
    request->head.error = MR_MAX(err->code, MR_ERR_UNKNOWN_SERVER_ERROR);
    request->head.error_message = err->message;
    answer(request, true);
}

static size_t frame_size(void *owner, const uint8_t *data, size_t len)
{
    struct mr_session *session = owner;
    const struct mr_server_config *config = &session->server->config;
    struct mr_err err;
    if (len < (session->protocol == NATIVE ? MR_NATIVE_HEADER_BYTES : MR_KAFKA_HEADER_BYTES))
        return 0;
    if (session->protocol == UNKNOWN)
        session->protocol =
            memcmp(data, MR_NATIVE_GREETING, MR_NATIVE_GREETING_BYTES) == 0 ? GREETING : KAFKA;
    if (session->protocol == GREETING)
        return MR_NATIVE_GREETING_BYTES;

    size_t size =
        session->protocol == KAFKA ? mr_kafka_frame_size(data) : mr_native_frame_size(data);
    if (session->protocol == KAFKA && !config->speaks_kafka)
        mr_err_format(&err, MR_ERR_INVALID_REQUEST, "this port is not for clients; use a broker's");
    else if (size > config->max_frame_bytes)
        mr_err_format(&err, MR_ERR_INVALID_REQUEST,
                      "a frame of %zu bytes is over socket.request.max.bytes (%zu); send less at "
                      "once, and check that the client speaks neither TLS nor HTTP",
                      size, config->max_frame_bytes);
    else
        return size;
    hang_up(session, &err);
    return 0;
}

/* Kafka's clients count on one request taking effect before the next starts. Produces take effect
 * on arrival, so those may overlap while they wait for the disk. */
static bool may_start(const struct mr_session *session, const uint8_t *frame, size_t len)
{
    bool is_full =
        session->open_count >= MAX_OPEN_REQUESTS || session->open_bytes >= MAX_OPEN_BYTES;
    if ((is_full && !session->server->config.reads_ahead) ||
        mr_conn_unsent_bytes(session->conn) >= MAX_UNSENT_BYTES)
        return false;
    if (session->protocol != KAFKA || !session->open_count)
        return true;
    return TAILQ_FIRST(&session->open)->request.head.api == MR_API_OF(PRODUCE) &&
           len >= MR_KAFKA_HEADER_BYTES + 2 &&
           mr_load16(frame + MR_KAFKA_HEADER_BYTES) == MR_API_OF(PRODUCE) - MR_API_FIRST;
}

size_t mr_server_max_decoded_bytes(size_t frame_bytes)
{
    return MR_MIN(MAX_ARENA_BYTES, 65536 + 128 * frame_bytes);
}

/* A produce's records leave memory at once, but count for half. A producer that outruns the
 * followers must be held back, or its writes time out and it sends them all again. */
static size_t charge_for(const struct mr_request *request, size_t frame_bytes)
{
    mr_api api = request->head.api;
    return request->arena.used_bytes + (api == MR_API_OF(FETCH)     ? FETCH_CHARGE_BYTES
                                        : api == MR_API_OF(PRODUCE) ? frame_bytes / 2
                                                                    : 0);
}

static bool on_frame(void *owner, uint8_t *frame, size_t len)
{
    struct mr_session *session = owner;
    const struct mr_server_config *config = &session->server->config;
    if (session->protocol == GREETING) {
        session->protocol = NATIVE;
        return true;
    }
    if (!may_start(session, frame, len))
        return false;

    struct pending *pending = mr_alloc(sizeof *pending);
    struct mr_request *request = &pending->request;
    *request = (struct mr_request){.is_kafka = session->protocol == KAFKA,
                                   .loop = config->loop,
                                   .context = config->context,
                                   .session = session};
    mr_arena_init(&request->arena, pending->storage, sizeof pending->storage);
    struct mr_decoding to = {&request->arena, mr_server_max_decoded_bytes(len)};
    struct mr_err err;
    int rc = request->is_kafka ? mr_kafka_read_request(to, frame, &request->head, &err)
                               : mr_native_read_request(to, frame, &request->head, &err);
    pending->outcome = WORKING;
    pending->charged_bytes = charge_for(request, len);
    TAILQ_INSERT_TAIL(&session->open, pending, link);
    session->open_count++;
    session->open_bytes += pending->charged_bytes;
    if (rc != MR_OK) {
        mr_request_fail(request, &err);
        return true;
    }
    request->in = request->head.body;
    request->out = mr_message_new(&request->arena, mr_response_type(request->head.api));
    config->handle(request);
    return true;
}

static void on_drained(void *owner)
{
    mr_conn_resume(((struct mr_session *)owner)->conn);
}

static void on_broken(void *owner, MR_UNUSED int cause)
{
    mr_session_close(owner);
}

void mr_server_adopt(struct mr_server *server, int fd, const char *listener)
{
    static const struct mr_conn_owner calls = {frame_size, on_frame, on_drained, on_broken};
    struct mr_session *session = MR_NEW(struct mr_session);
    session->server = server;
    TAILQ_INIT(&session->open);
    LIST_INSERT_HEAD(&server->sessions, session, link);
    session->conn = mr_conn_new(server->config.loop, fd, server->budget, &calls, session);

    struct sockaddr_in6 client = {0}, local = {0}; /* Their port is where that of IPv4 is. */
    getpeername(fd, (struct sockaddr *)&client, &(socklen_t){sizeof client});
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    session->origin =
        (struct mr_origin){listener, mr_ip_of((struct sockaddr *)&local),
                           mr_ip_of((struct sockaddr *)&client), ntohs(client.sin6_port)};
}

const struct mr_origin *mr_request_origin(const struct mr_request *request)
{
    static const struct mr_origin closed = {.listener = ""};
    return request->session ? &request->session->origin : &closed;
}

struct mr_server *mr_server_new(const struct mr_server_config *config)
{
    struct mr_server *server = MR_NEW(struct mr_server);
    server->config = *config;
    server->budget = mr_budget_new(config->loop, config->max_buffered_bytes);
    return server;
}

void mr_server_free(struct mr_server *server)
{
    if (!server)
        return;
    for (struct mr_session *session = LIST_FIRST(&server->sessions), *next; session;
         session = next) {
        next = LIST_NEXT(session, link);
        mr_session_close(session);
    }
    mr_budget_free(server->budget);
    free(server);
}

void **mr_session_data(struct mr_session *session)
{
    return &session->data;
}
