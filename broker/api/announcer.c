#include "broker/api/announcer.h"

#include "broker/api/coordinators.h"
#include "broker/group/starts.h"
#include "common/metadata/internal.h"

enum { MAX_STARTS_A_CALL = 10000, RETRY_MS = 1000 };

/* One broker, and how much its process has been told. */
struct hearer {
    struct mr_announcer *announcer;
    int32_t broker_id;
    int64_t broker_epoch, told_serial;
    int64_t calling_epoch, calling_serial; /* The epoch is 0 while there is no call. */
    struct mr_arena call;
};

struct mr_announcer {
    struct mr_coordinators *coordinators;
    struct mr_log_start *starts;
    int64_t serial;
    struct hearer **hearers;
    size_t hearer_count;
    struct mr_timer timer;
};

static void tell_soon(struct mr_announcer *self, int64_t after_ms)
{
    if (!self->coordinators->is_stopped && !(after_ms && mr_timer_is_running(&self->timer)))
        mr_timer_start(&self->timer, after_ms);
}

static void on_told(void *context, struct mr_response *response, MR_UNUSED const struct mr_err *err)
{
    struct hearer *hearer = context;
    if (response && hearer->calling_epoch == hearer->broker_epoch)
        hearer->told_serial = hearer->calling_serial;
    hearer->calling_epoch = 0;
    mr_arena_free(&hearer->call);
    tell_soon(hearer->announcer, response ? 0 : RETRY_MS);
    mr_response_free(response);
}

static void tell(struct hearer *hearer, const struct mr_image *image)
{
    struct mr_announcer *self = hearer->announcer;
    const struct mr_log_start *start = NULL;
    size_t count = 0;
    for (const struct mr_log_start *older =
             ELMT_FROM_HH(self->starts->hh.tbl, self->starts->hh.tbl->tail);
         older && older->serial > hearer->told_serial; older = older->hh.prev, count++)
        start = older;
    if (!start)
        return;
    Mr__LogStartsRequest *body = MR_MESSAGE(&hearer->call, log_starts_request);
    body->secret = mr_id_bytes(&hearer->call, &image->secret);
    MR_REPEAT(&hearer->call, body, starts, log_start, MR_MIN(count, MAX_STARTS_A_CALL));
    for (size_t i = 0; i < body->n_starts; i++, start = start->hh.next) {
        body->starts[i]->topic_id = mr_id_bytes(&hearer->call, &start->name.topic_id);
        body->starts[i]->index = start->name.partition;
        body->starts[i]->offset = start->offset;
        hearer->calling_serial = start->serial;
    }
    hearer->calling_epoch = hearer->broker_epoch;
    mr_mesh_call(self->coordinators->mesh, image, hearer->broker_id, MR_API_OF(LOG_STARTS), body,
                 on_told, hearer);
}

static struct hearer *hearer_for(struct mr_announcer *self, int32_t broker_id)
{
    for (size_t i = 0; i < self->hearer_count; i++)
        if (self->hearers[i]->broker_id == broker_id)
            return self->hearers[i];
    struct hearer *hearer = MR_NEW(struct hearer);
    *hearer = (struct hearer){self, .broker_id = broker_id};
    MR_PUSH(self->hearers, self->hearer_count, hearer);
    return hearer;
}

static void tell_all(struct mr_timer *timer)
{
    struct mr_announcer *self = MR_CONTAINER(timer, struct mr_announcer, timer);
    const struct mr_image *image = mr_worker_view(self->coordinators->worker)->image;
    if (!self->starts || mr_image_find_topic(image, MR_OFFSETS_TOPIC) < 0)
        return;
    for (size_t i = 0; i < image->broker_count; i++) {
        struct hearer *hearer = hearer_for(self, image->brokers[i].id);
        if (hearer->broker_epoch != image->brokers[i].epoch)
            hearer->told_serial = 0;
        hearer->broker_epoch = image->brokers[i].epoch;
        if (image->brokers[i].is_live && !hearer->calling_epoch)
            tell(hearer, image);
    }
}

struct news {
    struct mr_task task;
    struct mr_announcer *announcer;
    struct mr_log_name name;
    int64_t offset;
};

static void take_news(struct mr_task *task)
{
    struct news *news = MR_CONTAINER(task, struct news, task);
    struct mr_announcer *self = news->announcer;
    mr_starts_raise(&self->starts, &news->name, news->offset)->serial = ++self->serial;
    tell_soon(self, 0);
    free(news);
}

void mr_announce_start(struct mr_announcer *self, const struct mr_log_name *name, int64_t offset)
{
    struct news *news = MR_NEW(struct news);
    *news = (struct news){{.run = take_news}, self, *name, offset};
    mr_loop_post(self->coordinators->worker->loop, &news->task);
}

struct mr_announcer *mr_announcer_new(struct mr_coordinators *coordinators)
{
    struct mr_announcer *self = MR_NEW(struct mr_announcer);
    self->coordinators = coordinators;
    mr_timer_init(&self->timer, coordinators->worker->loop, tell_all);
    return self;
}

void mr_announcer_update(struct mr_announcer *self, const struct mr_image *image)
{
    mr_starts_prune(&self->starts, image);
    if (!image)
        mr_timer_stop(&self->timer);
    else if (self->starts)
        tell_soon(self, 0);
}

void mr_announcer_free(struct mr_announcer *self)
{
    mr_starts_prune(&self->starts, NULL);
    for (size_t i = 0; i < self->hearer_count; i++)
        free(self->hearers[i]);
    free(self->hearers);
    free(self);
}

/* The other end. */

struct hearing {
    struct mr_task task;
    struct mr_request *req;
};

static void end_hearing(struct mr_task *task)
{
    mr_request_reply(MR_CONTAINER(task, struct hearing, task)->req);
}

static void hear(struct mr_task *task)
{
    struct mr_request *req = MR_CONTAINER(task, struct hearing, task)->req;
    const Mr__LogStartsRequest *in = req->in;
    for (size_t i = 0; i < in->n_starts; i++)
        mr_starts_raise(
            &mr_coordinators_of(req)->groups->starts,
            &(struct mr_log_name){mr_id_from(in->starts[i]->topic_id), in->starts[i]->index},
            in->starts[i]->offset);
    task->run = end_hearing;
    mr_loop_post(req->loop, task);
}

void mr_api_log_starts(struct mr_request *req, const Mr__LogStartsRequest *in,
                       MR_UNUSED Mr__LogStartsResponse *out)
{
    if (!mr_api_admit_broker(req, in->secret))
        return;
    struct hearing *hearing = MR_ARENA_NEW(&req->arena, struct hearing, 1);
    *hearing = (struct hearing){{.run = hear}, req};
    mr_loop_post(mr_coordinators_of(req)->worker->loop, &hearing->task);
}
