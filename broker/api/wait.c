#include "broker/api/wait.h"

#include "common/proto/native.h"

static void finish(struct mr_task *task)
{
    struct mr_wait *wait = MR_CONTAINER(task, struct mr_wait, task);
    mr_timer_stop(&wait->deadline);
    wait->request->on_abandoned = NULL;
    for (size_t i = 0; i < wait->count; i++)
        mr_watch_stop(&wait->items[i].watch);
    wait->done(wait);
}

/* Whoever takes unfired down from above zero posts the task, so it is posted once. */
static void on_fired(struct mr_watch *watch)
{
    struct mr_wait *wait = MR_CONTAINER(watch, struct mr_wait_item, watch)->wait;
    if (atomic_fetch_sub(&wait->unfired, 1) == 1)
        mr_loop_post(wait->request->loop, &wait->task);
}

static void give_up(struct mr_wait *wait)
{
    if (atomic_exchange(&wait->unfired, 0) > 0)
        mr_loop_post(wait->request->loop, &wait->task);
}

static void on_deadline(struct mr_timer *timer)
{
    give_up(MR_CONTAINER(timer, struct mr_wait, deadline));
}

static void on_abandoned(struct mr_request *request)
{
    give_up(request->state);
}

void mr_wait_init(struct mr_wait *wait, struct mr_request *request, size_t max_items,
                  void (*done)(struct mr_wait *wait))
{
    wait->request = request;
    wait->done = done;
    wait->items = mr_arena_alloc(&request->arena, max_items * sizeof *wait->items);
    wait->count = 0;
}

void mr_wait_add(struct mr_wait *wait, struct mr_watch watch, void *tag)
{
    watch.fire = on_fired;
    wait->items[wait->count++] = (struct mr_wait_item){watch, wait, tag};
}

void mr_wait_start(struct mr_wait *wait, enum mr_wait_for which, int64_t timeout_ms)
{
    struct mr_request *request = wait->request;
    MR_ASSERT(request->session && wait->count);
    request->state = wait;
    request->on_abandoned = on_abandoned;
    wait->task.run = finish;
    atomic_init(&wait->unfired, which == MR_WAIT_FOR_ALL ? (long)wait->count : 1);
    mr_timer_init(&wait->deadline, request->loop, on_deadline);
    mr_timer_start(&wait->deadline, timeout_ms);
    for (size_t i = 0; i < wait->count; i++)
        mr_watch_start(&wait->items[i].watch);
}

static void end_errand(struct mr_task *task)
{
    struct mr_errand *errand = MR_CONTAINER(task, struct mr_errand, task);
    struct mr_view *view = errand->view;
    errand->done(errand);
    mr_view_release(view);
}

static void run_errand(struct mr_task *task)
{
    struct mr_errand *errand = MR_CONTAINER(task, struct mr_errand, task);
    errand->work(errand);
    task->run = end_errand;
    mr_loop_post(errand->request->loop, task);
}

void mr_errand_start(struct mr_errand *errand)
{
    struct mr_worker *worker = mr_worker_of(errand->request);
    errand->view = mr_view_retain(mr_worker_view(worker));
    errand->task.run = run_errand;
    mr_pool_run(worker->services->pool, &errand->task);
}

static void reply(struct mr_errand *errand)
{
    mr_request_reply(errand->request);
}

void mr_reply_from_pool(struct mr_request *request, void (*work)(struct mr_errand *errand))
{
    struct mr_errand *errand = MR_ARENA_NEW(&request->arena, struct mr_errand, 1);
    *errand = (struct mr_errand){request, work, .done = reply};
    mr_errand_start(errand);
}

struct forwarded {
    struct mr_request *request;
    mr_api api;
    void *body;
    mr_forwarded_fn *done;
    struct mr_response *response;
    struct mr_err err;
    struct mr_task task;
};

static void end_forward(struct mr_task *task)
{
    struct forwarded *call = MR_CONTAINER(task, struct forwarded, task);
    struct mr_response *response = call->response;
    call->done(call->request, response ? response->body : NULL, &call->err);
    mr_response_free(response);
}

static void on_controller_reply(void *context, struct mr_response *response,
                                const struct mr_err *err)
{
    struct forwarded *call = context;
    call->response = response;
    if (!response)
        call->err = *err;
    call->task.run = end_forward;
    mr_loop_post(call->request->loop, &call->task);
}

static void call_controller(struct mr_task *task)
{
    struct forwarded *call = MR_CONTAINER(task, struct forwarded, task);
    struct mr_link *link = mr_worker_of(call->request)->services->link;
    if (link)
        mr_link_call(link, call->api, call->body, on_controller_reply, call);
    else
        on_controller_reply(call, NULL,
                            &(struct mr_err){MR_ERR_NOT_CONTROLLER, "the broker is stopping"});
}

/* A request that the controller cannot decode would cost the broker its link, and one that came in
 * Kafka's protocol takes more memory there than it did here. */
static int check_fits(ProtobufCMessage *body, struct mr_err *err)
{
    enum { ENVELOPE_BYTES = 4096 };
    struct mr_buf packed = {0};
    struct mr_arena arena = {0};
    mr_message_pack(body, &packed);
    struct mr_decoding to = {&arena, mr_server_max_decoded_bytes(packed.len) - ENVELOPE_BYTES};
    int rc = mr_message_unpack(to, body->descriptor, packed.data, packed.len, &(void *){0}, err);
    mr_arena_free(&arena);
    mr_buf_free(&packed);
    return rc == MR_OK ? MR_OK
                       : mr_err_set(err, rc, "the request is too large; ask for less at once");
}

void mr_forward(struct mr_request *request, mr_api api, void *body, mr_forwarded_fn *done)
{
    struct forwarded *call = MR_ARENA_NEW(&request->arena, struct forwarded, 1);
    *call = (struct forwarded){request, api, body, done, .task.run = call_controller};
    struct mr_err err;
    if (check_fits(body, &err) != MR_OK)
        on_controller_reply(call, NULL, &err);
    else
        mr_loop_post(mr_worker_of(request)->services->control_loop, &call->task);
}
