#include "broker/state/mesh.h"

#include "common/base/err.h"

enum { CONNECT_TIMEOUT_MS = 3000, CALL_TIMEOUT_MS = 10000 };

struct call {
    struct mr_task task; /* Also its place among those that wait. */
    mr_api api;
    void *body;
    mr_reply_fn *on_reply;
    void *context;
    struct mr_err err;
};

/* To one process. */
struct line {
    struct mr_mesh *mesh;
    int32_t broker_id;
    int64_t broker_epoch;
    struct mr_channel *channel;
    struct mr_tasks waiting;
    LIST_ENTRY(line) link;
};

struct mr_mesh {
    struct mr_loop *loop;
    struct mr_pool *pool;
    bool is_stopped;
    LIST_HEAD(, line) lines;
};

struct mr_mesh *mr_mesh_new(struct mr_loop *loop, struct mr_pool *pool)
{
    struct mr_mesh *mesh = MR_NEW(struct mr_mesh);
    *mesh = (struct mr_mesh){.loop = loop, .pool = pool};
    return mesh;
}

static void tell_failure(struct mr_task *task)
{
    struct call *call = MR_CONTAINER(task, struct call, task);
    call->on_reply(call->context, NULL, &call->err);
    free(call);
}

static void fail(struct mr_mesh *mesh, struct call *call, const struct mr_err *err)
{
    call->err = *err;
    call->task.run = tell_failure;
    mr_loop_post(mesh->loop, &call->task);
}

static void on_answer(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct call *call = context;
    call->on_reply(call->context, response, err);
    free(call);
}

static void on_ready(void *owner)
{
    struct line *line = owner;
    for (struct mr_task *task; (task = TAILQ_FIRST(&line->waiting));) {
        struct call *call = MR_CONTAINER(task, struct call, task);
        TAILQ_REMOVE(&line->waiting, task, link);
        mr_channel_call(line->channel, call->api, call->body, CALL_TIMEOUT_MS, on_answer, call);
    }
}

static void on_closed(void *owner, const struct mr_err *err)
{
    struct line *line = owner;
    LIST_REMOVE(line, link);
    for (struct mr_task *task; (task = TAILQ_FIRST(&line->waiting));) {
        TAILQ_REMOVE(&line->waiting, task, link);
        fail(line->mesh, MR_CONTAINER(task, struct call, task), err);
    }
    free(line);
}

static const struct mr_err gone = {MR_ERR_NETWORK_EXCEPTION, "the broker has stopped"};

static void hang_up(struct line *line)
{
    struct mr_channel *channel = line->channel;
    on_closed(line, &gone);
    mr_channel_close(channel);
}

static bool is_current(const struct line *line, const struct mr_image *image)
{
    const struct mr_broker_info *broker = mr_image_broker(image, line->broker_id);
    return broker && broker->is_live && broker->epoch == line->broker_epoch;
}

/* The owner of a call that fails may add a line, which goes to the front, but can remove none. */
void mr_mesh_update(struct mr_mesh *mesh, const struct mr_image *image)
{
    mesh->is_stopped = !image;
    for (struct line *line = LIST_FIRST(&mesh->lines), *next; line; line = next) {
        next = LIST_NEXT(line, link);
        if (!image || !is_current(line, image))
            hang_up(line);
    }
}

void mr_mesh_free(struct mr_mesh *mesh)
{
    MR_ASSERT(LIST_EMPTY(&mesh->lines));
    free(mesh);
}

static struct line *find_line(struct mr_mesh *mesh, const struct mr_image *image, int32_t broker_id)
{
    const struct mr_broker_info *broker = mr_image_broker(image, broker_id);
    const struct mr_address *address = mr_image_inter_broker_address(image, broker_id);
    if (!broker || !broker->is_live || !address)
        return NULL;
    struct line *line;
    LIST_FOREACH(line, &mesh->lines, link)
        if (line->broker_id == broker_id && line->broker_epoch == broker->epoch)
            return line;
    line = MR_NEW(struct line);
    *line = (struct line){mesh, broker_id, .broker_epoch = broker->epoch};
    TAILQ_INIT(&line->waiting);
    LIST_INSERT_HEAD(&mesh->lines, line, link);
    line->channel = mr_channel_open(&(struct mr_channel_config){
        .loop = mesh->loop,
        .pool = mesh->pool,
        .address = *address,
        .connect_timeout_ms = CONNECT_TIMEOUT_MS,
        .on_ready = on_ready,
        .on_closed = on_closed,
        .owner = line,
    });
    return line;
}

void mr_mesh_call(struct mr_mesh *mesh, const struct mr_image *image, int32_t broker_id, mr_api api,
                  void *body, mr_reply_fn *on_reply, void *context)
{
    struct call *call = mr_alloc(sizeof *call);
    *call = (struct call){.api = api, .body = body, .on_reply = on_reply, .context = context};
    struct line *line = mesh->is_stopped ? NULL : find_line(mesh, image, broker_id);
    if (!line) {
        fail(mesh, call, &gone);
        return;
    }
    TAILQ_INSERT_TAIL(&line->waiting, &call->task, link);
    if (mr_channel_is_ready(line->channel))
        on_ready(line);
}
