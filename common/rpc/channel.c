#include "common/rpc/channel.h"

#include "common/kafka/kafka.h"
#include "common/net/conn.h"
#include "common/net/dial.h"
#include "common/proto/native.h"

enum { MAX_RESPONSE_BYTES = 1 << 30, KAFKA_KEYS = 128 };

struct call {
    struct mr_channel *channel;
    struct mr_envelope head;
    mr_reply_fn *on_reply;
    void *context;
    int64_t timeout_ms;
    bool unsupported; /* Never sent; its timer reports that. */
    struct mr_timer timer;
    TAILQ_ENTRY(call) link;
};
TAILQ_HEAD(calls, call);

struct mr_channel {
    struct mr_channel_config config;
    struct mr_dial *dial;
    struct mr_conn *conn;
    struct mr_timer timer; /* Limits the connecting, or announces an adopted socket. */
    bool ready;
    uint32_t last_id;
    struct calls calls;
    int kafka_versions[KAFKA_KEYS]; /* -1 where the two sides share none. */
};

void mr_response_free(struct mr_response *response)
{
    if (!response)
        return;
    mr_arena_free(&response->arena);
    free(response->frame);
    free(response);
}

static bool is_kafka(const struct mr_channel *channel)
{
    return channel->config.protocol == MR_PROTOCOL_KAFKA;
}

static void complete(struct calls *calls, struct call *call, struct mr_response *response,
                     const struct mr_err *err)
{
    TAILQ_REMOVE(calls, call, link);
    mr_timer_stop(&call->timer);
    call->on_reply(call->context, response, err);
    free(call);
}

static void destroy(struct mr_channel *channel, const struct mr_err *err, bool tell_owner)
{
    channel->ready = false;
    mr_dial_cancel(channel->dial);
    mr_conn_close(channel->conn);
    mr_timer_stop(&channel->timer);
    if (tell_owner)
        channel->config.on_closed(channel->config.owner, err);
    for (struct call *call = TAILQ_FIRST(&channel->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        complete(&channel->calls, call, NULL, err);
    }
    free(channel);
}

static void fail(struct mr_channel *channel, int code, const char *cause)
{
    struct mr_err err;
    mr_err_format(&err, code, "%s %s: %s",
                  channel->ready ? "lost the connection to" : "cannot connect to",
                  mr_address_text(&channel->config.address).text, cause);
    destroy(channel, &err, true);
}

void mr_channel_close(struct mr_channel *channel)
{
    if (channel)
        destroy(channel, &(struct mr_err){MR_ERR_NETWORK_EXCEPTION, "the connection was closed"},
                false);
}

static size_t frame_size(void *owner, const uint8_t *data, size_t len)
{
    struct mr_channel *channel = owner;
    if (len < (is_kafka(channel) ? MR_KAFKA_HEADER_BYTES : MR_NATIVE_HEADER_BYTES))
        return 0;
    size_t size = is_kafka(channel) ? mr_kafka_frame_size(data) : mr_native_frame_size(data);
    if (size <= MAX_RESPONSE_BYTES)
        return size;
    fail(channel, MR_ERR_NETWORK_EXCEPTION, "its answer is not a broker's; check the port");
    return 0;
}

/* Returns the call that the frame answers. Kafka's protocol answers in order. */
static struct call *decode(struct mr_channel *channel, struct mr_response *response,
                           struct mr_envelope *head, struct mr_err *err)
{
    struct mr_decoding to = {&response->arena, MAX_RESPONSE_BYTES};
    struct call *call = TAILQ_FIRST(&channel->calls);
    while (call && call->unsupported)
        call = TAILQ_NEXT(call, link);
    if (call) {
        *head = call->head;
        if ((is_kafka(channel) ? mr_kafka_read_response(to, response->frame, head, err)
                               : mr_native_read_response(to, response->frame, head, err)) != MR_OK)
            return NULL;
    }
    while (call && call->head.id != head->id && !is_kafka(channel))
        call = TAILQ_NEXT(call, link);
    if (call && call->head.id == head->id && (head->error || head->api == call->head.api))
        return call;
    mr_err_format(err, MR_ERR_NETWORK_EXCEPTION, "%s",
                  head->error_message ? head->error_message : "its answer fits no request");
    return NULL;
}

static bool on_frame(void *owner, uint8_t *frame, size_t len)
{
    struct mr_channel *channel = owner;
    struct mr_response *response = MR_NEW(struct mr_response);
    response->frame = mr_conn_take_frame(channel->conn, frame, len);
    response->frame_bytes = len;
    struct mr_envelope head = {0};
    struct mr_err err;
    struct call *call = decode(channel, response, &head, &err);
    if (call && !head.error) {
        response->body = head.body;
        complete(&channel->calls, call, response, NULL);
        return true;
    }
    if (call) {
        mr_err_format(&err, head.error, "%s",
                      head.error_message ? head.error_message : mr_code_meaning(head.error));
        complete(&channel->calls, call, NULL, &err);
    } else {
        fail(channel, MR_ERR_NETWORK_EXCEPTION, err.message);
    }
    mr_response_free(response);
    return true;
}

static void on_broken(void *owner, int cause)
{
    fail(owner, MR_ERR_NETWORK_EXCEPTION, cause ? strerror(cause) : "the server closed it");
}

static void on_call_timer(struct mr_timer *timer)
{
    struct call *call = MR_CONTAINER(timer, struct call, timer);
    struct mr_err err;
    if (call->unsupported) {
        mr_err_format(&err, MR_ERR_UNSUPPORTED_VERSION, "%s serves no version of %s that we speak",
                      mr_address_text(&call->channel->config.address).text,
                      mr_request_type(call->head.api)->short_name);
        complete(&call->channel->calls, call, NULL, &err);
    } else {
        mr_err_format(&err, MR_ERR_REQUEST_TIMED_OUT, "no answer in %" PRId64 " ms",
                      call->timeout_ms);
        fail(call->channel, err.code, err.message);
    }
}

void mr_channel_call(struct mr_channel *channel, mr_api api, void *body, int64_t timeout_ms,
                     mr_reply_fn *on_reply, void *context)
{
    struct mr_envelope head = {.api = api,
                               .id = (int32_t)(channel->last_id++ % INT32_MAX) + 1,
                               .client_id = channel->config.client_id,
                               .body = body};
    bool unsupported = is_kafka(channel) && channel->kafka_versions[api - MR_API_FIRST] < 0;
    if (!is_kafka(channel)) {
        mr_native_write_request(mr_conn_out(channel->conn), &head);
    } else if (!unsupported) {
        head.kafka_version = channel->kafka_versions[api - MR_API_FIRST];
        mr_kafka_write_request(mr_conn_out(channel->conn), &head);
    } else { /* Writing it somewhere releases its slices. */
        struct mr_out nowhere = {0};
        mr_native_write_request(&nowhere, &head);
        mr_out_free(&nowhere);
    }
    if (!on_reply)
        return;
    struct call *call = mr_alloc(sizeof *call);
    *call = (struct call){channel, head, on_reply, context, timeout_ms, .unsupported = unsupported};
    TAILQ_INSERT_TAIL(&channel->calls, call, link);
    mr_timer_init(&call->timer, channel->config.loop, on_call_timer);
    mr_timer_start(&call->timer, unsupported ? 0 : timeout_ms);
}

static void become_ready(struct mr_channel *channel)
{
    mr_timer_stop(&channel->timer);
    channel->ready = true;
    channel->config.on_ready(channel->config.owner);
}

static void on_versions(void *context, struct mr_response *response,
                        MR_UNUSED const struct mr_err *err)
{
    struct mr_channel *channel = context;
    if (!response)
        return;
    const Mr__ApiVersionsResponse *versions = response->body;
    memset(channel->kafka_versions, -1, sizeof channel->kafka_versions);
    for (size_t i = 0; i < versions->n_apis; i++) {
        const Mr__ApiVersion *theirs = versions->apis[i];
        const struct mr_kafka_api *ours = mr_kafka_api((mr_api)(MR_API_FIRST + theirs->key));
        if (ours && theirs->min_version <= ours->max_version &&
            theirs->max_version >= ours->min_version)
            channel->kafka_versions[theirs->key] = MR_MIN(ours->max_version, theirs->max_version);
    }
    mr_response_free(response);
    become_ready(channel);
}

static void on_channel_timer(struct mr_timer *timer)
{
    struct mr_channel *channel = MR_CONTAINER(timer, struct mr_channel, timer);
    if (channel->conn && !is_kafka(channel))
        become_ready(channel);
    else
        fail(channel, MR_ERR_NETWORK_EXCEPTION, "it does not answer");
}

static void greet(struct mr_channel *channel, int fd)
{
    static const struct mr_conn_owner calls = {frame_size, on_frame, NULL, on_broken};
    channel->conn = mr_conn_new(channel->config.loop, fd, NULL, &calls, channel);
    if (is_kafka(channel)) {
        Mr__ApiVersionsRequest request = MR__API_VERSIONS_REQUEST__INIT;
        mr_channel_call(channel, MR_API_OF(API_VERSIONS), &request,
                        channel->config.connect_timeout_ms, on_versions, channel);
    } else {
        mr_put_bytes(&mr_conn_out(channel->conn)->bytes, MR_NATIVE_GREETING,
                     MR_NATIVE_GREETING_BYTES);
        mr_timer_start(&channel->timer, 0);
    }
}

static void on_dialed(void *owner, int fd, const struct mr_err *err)
{
    struct mr_channel *channel = owner;
    channel->dial = NULL;
    if (fd >= 0)
        greet(channel, fd);
    else
        fail(channel, err->code, err->message);
}

static struct mr_channel *create(const struct mr_channel_config *config)
{
    struct mr_channel *channel = MR_NEW(struct mr_channel);
    channel->config = *config;
    TAILQ_INIT(&channel->calls);
    mr_timer_init(&channel->timer, config->loop, on_channel_timer);
    mr_timer_start(&channel->timer, config->connect_timeout_ms);
    return channel;
}

struct mr_channel *mr_channel_open(const struct mr_channel_config *config)
{
    struct mr_channel *channel = create(config);
    channel->dial = mr_dial_start(config->loop, config->pool, &config->address, on_dialed, channel);
    return channel;
}

struct mr_channel *mr_channel_adopt(const struct mr_channel_config *config, int fd)
{
    struct mr_channel *channel = create(config);
    greet(channel, fd);
    return channel;
}

bool mr_channel_is_ready(const struct mr_channel *channel)
{
    return channel->ready;
}
