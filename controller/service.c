#include "controller/service.h"

#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/rpc/server.h"

enum { MAX_FRAME_BYTES = 128 << 20, HOLDS_PER_SILENCE = 6, CONTROLLER_ENDPOINT = 2 };

struct mr_service {
    struct mr_server *server;
    struct mr_id secret;
    struct mr_core_config config;
    struct mr_core *core; /* NULL while it stands by, for the reason. */
    const char *reason;
    struct mr_store *store;
    struct mr_timer step_timer;
};

/* The data of a session that has shown the secret. */
struct member {
    int64_t joined_version;
};

struct pending {
    struct mr_call call;
    struct mr_request *request;
};

static void send_answers(struct mr_calls *answers)
{
    for (struct mr_call *call; (call = TAILQ_FIRST(answers));) {
        TAILQ_REMOVE(answers, call, link);
        struct mr_request *request = MR_CONTAINER(call, struct pending, call)->request;
        if (call->err.code != MR_OK)
            mr_request_fail(request, &call->err);
        else
            mr_request_reply(request);
    }
}

static void step(struct mr_timer *timer)
{
    struct mr_service *service = MR_CONTAINER(timer, struct mr_service, step_timer);
    struct mr_calls answers = TAILQ_HEAD_INITIALIZER(answers);
    int64_t now_ms = mr_now_ms();
    struct mr_core_actions actions = mr_core_step(service->core, now_ms, &answers);
    if (actions.step_at_ms != INT64_MAX)
        mr_timer_start(timer, actions.step_at_ms - now_ms);
    send_answers(&answers);
    if (actions.must_write)
        service->store->write(service->store, &actions.write);
}

/* A timer fires after the sockets that are ready have been read, so one step serves them all, and
 * a pause of our own is not taken for a broker's silence. */
static void step_soon(struct mr_service *service)
{
    mr_timer_start(&service->step_timer, 0);
}

static void on_written(void *owner, const struct mr_err *err)
{
    struct mr_service *service = owner;
    if (err)
        mr_warn("cannot store metadata: %s", err->message);
    mr_core_written(service->core, err);
    step_soon(service);
}

static int check_access(struct mr_service *service, struct mr_request *request, struct mr_err *err)
{
    void **joined = mr_session_data(request->session);
    if (request->head.api == MR_API_OF(JOIN)) {
        free(*joined);
        *joined = NULL;
        if (mr_secret_matches(&service->secret, ((Mr__JoinRequest *)request->in)->secret)) {
            struct member *member = *joined = MR_NEW(struct member);
            member->joined_version = service->core ? mr_core_image(service->core)->version : 0;
        }
    }
    if (!*joined)
        return mr_err_set(err, MR_ERR_CLUSTER_AUTHORIZATION_FAILED,
                          "this is a controller, which serves only brokers that show its current "
                          "secret; clients connect to a broker");
    if (!service->core)
        return mr_err_set(err, MR_ERR_NOT_CONTROLLER, "%s", service->reason);
    return MR_OK;
}

/* Anyone may ask, so the answer says nothing of the cluster. */
static bool asks_for_health(const struct mr_request *request)
{
    return request->head.api == MR_API_OF(DESCRIBE_CLUSTER) &&
           ((Mr__DescribeClusterRequest *)request->in)->endpoint_type == CONTROLLER_ENDPOINT;
}

static void handle(struct mr_request *request)
{
    struct mr_service *service = request->context;
    struct mr_err err;
    if (asks_for_health(request)) {
        if (!service->core && strcmp(service->reason, MR_ANOTHER_LEADS) != 0)
            ((Mr__DescribeClusterResponse *)request->out)->trouble = (char *)service->reason;
        mr_request_reply(request);
    } else if (check_access(service, request, &err) != MR_OK) {
        mr_request_fail(request, &err);
    } else if (request->head.api == MR_API_OF(JOIN)) {
        mr_request_reply(request);
    } else {
        struct pending *pending = MR_ARENA_NEW(&request->arena, struct pending, 1);
        const struct member *member = *mr_session_data(request->session);
        pending->request = request;
        pending->call = (struct mr_call){.api = request->head.api,
                                         .connection = request->session,
                                         .in = request->in,
                                         .out = request->out,
                                         .arena = &request->arena,
                                         .joined_version = member->joined_version};
        mr_core_call(service->core, &pending->call, mr_now_ms());
        step_soon(service);
    }
}

static void on_session_closed(void *context, struct mr_session *session)
{
    struct mr_service *service = context;
    free(*mr_session_data(session));
    if (service->core) {
        mr_core_disconnected(service->core, session);
        step_soon(service);
    }
}

void mr_service_node_gone(struct mr_service *service, int32_t broker_id)
{
    if (service->core) {
        mr_core_node_gone(service->core, broker_id);
        step_soon(service);
    }
}

static struct mr_id draw_id(MR_UNUSED void *context)
{
    return mr_id_random();
}

struct mr_service *mr_service_new(struct mr_loop *loop, const struct mr_id *secret,
                                  int64_t silence_ms, bool keeps_leaders)
{
    struct mr_service *service = MR_NEW(struct mr_service);
    service->secret = *secret;
    service->config = (struct mr_core_config){.silence_ms = silence_ms,
                                              .hold_ms = silence_ms / HOLDS_PER_SILENCE,
                                              .ids = {.draw = draw_id},
                                              .say = silence_ms ? mr_say : NULL,
                                              .keeps_leaders = keeps_leaders};
    service->reason = "the controller is starting";
    mr_timer_init(&service->step_timer, loop, step);
    service->server = mr_server_new(&(struct mr_server_config){
        .loop = loop,
        .max_frame_bytes = MAX_FRAME_BYTES,
        .max_buffered_bytes = MAX_FRAME_BYTES,
        .reads_ahead = true, /* An admin call waits for the heartbeat behind it. */
        .handle = handle,
        .on_session_closed = on_session_closed,
        .context = service});
    return service;
}

void mr_service_free(struct mr_service *service)
{
    if (!service)
        return;
    mr_service_resign(service, "the controller is stopping");
    mr_server_free(service->server);
    free(service);
}

void mr_service_adopt(struct mr_service *service, int fd)
{
    mr_server_adopt(service->server, fd, "CONTROLLER");
}

int mr_service_lead(struct mr_service *service, struct mr_store *store, struct mr_bytes log,
                    struct mr_err *err)
{
    MR_ASSERT(!service->core);
    if (mr_core_open(&service->config, log, mr_now_ms(), &service->core, err) != MR_OK)
        return mr_err_wrap(err, "the stored metadata is damaged");
    service->store = store;
    store->on_done = on_written;
    store->owner = service;
    step_soon(service);
    return MR_OK;
}

void mr_service_resign(struct mr_service *service, const char *reason)
{
    struct mr_calls answers = TAILQ_HEAD_INITIALIZER(answers);
    mr_core_close(service->core, reason, &answers);
    service->core = NULL;
    service->reason = reason;
    mr_timer_stop(&service->step_timer);
    send_answers(&answers);
}
