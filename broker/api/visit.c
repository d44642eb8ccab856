#include "broker/api/visit.h"

#include "broker/api/coordinators.h"

struct part {
    struct mr_job job;
    struct mr_visit *visit;
    int (*run)(struct mr_job *job, void *data);
    int32_t *error;
    char **error_message;
    STAILQ_ENTRY(part) link;
};

struct mr_visit {
    struct mr_request *req;
    struct mr_state *state;
    void (*done)(struct mr_request *req);
    const char *client_host;
    STAILQ_HEAD(, part) parts;
    size_t unfinished;
    struct mr_task task;
};

static void come_back(struct mr_task *task)
{
    struct mr_visit *visit = MR_CONTAINER(task, struct mr_visit, task);
    visit->done(visit->req);
}

static void count_down(struct mr_visit *visit)
{
    if (--visit->unfinished)
        return;
    visit->task.run = come_back;
    mr_loop_post(visit->req->loop, &visit->task);
}

/* A job that writes nothing, such as a heartbeat, waits for no follower. A coordinator that is cut
 * off would thus go on renewing sessions that its successor has ended, and giving out old offsets.
 */
static int run_job(struct mr_job *job, void *data)
{
    struct part *part = MR_CONTAINER(job, struct part, job);
    struct mr_services *services = mr_worker_of(part->visit->req)->services;
    if (mr_api_check_lease(services, mr_shard_info(job->shard), &job->err) != MR_OK)
        return job->err.code = MR_ERR_COORDINATOR_NOT_AVAILABLE;
    if (job->key && mr_job_check_room(job) != MR_OK)
        return job->err.code;
    return part->run(job, data);
}

static void on_job_done(struct mr_job *job)
{
    struct part *part = MR_CONTAINER(job, struct part, job);
    if (job->err.code != MR_OK) {
        *part->error = MR_MAX(job->err.code, MR_ERR_UNKNOWN_SERVER_ERROR);
        *part->error_message = mr_arena_strdup(job->arena, job->err.message);
    }
    count_down(part->visit);
}

static void arrive(struct mr_task *task)
{
    struct mr_visit *visit = MR_CONTAINER(task, struct mr_visit, task);
    mr_coordinators_update(mr_coordinators_of(visit->req));
    struct part *part;
    STAILQ_FOREACH(part, &visit->parts, link)
        mr_state_run(visit->state, &part->job);
    count_down(visit);
}

struct mr_visit *mr_visit_new(struct mr_request *req, struct mr_state *state,
                              void (*done)(struct mr_request *req))
{
    struct mr_visit *visit = mr_arena_alloc(&req->arena, sizeof *visit);
    *visit = (struct mr_visit){req,
                               state,
                               done ? done : mr_request_reply,
                               mr_arena_strdup(&req->arena, mr_request_client_host(req)),
                               .unfinished = 1,
                               .task.run = arrive};
    STAILQ_INIT(&visit->parts);
    return visit;
}

void mr_visit_add(struct mr_visit *visit, struct mr_visit_job job)
{
    struct mr_request *req = visit->req;
    struct part *part = mr_arena_alloc(&req->arena, sizeof *part);
    *part = (struct part){{.key = job.key,
                           .partition = job.partition,
                           .run = run_job,
                           .done = on_job_done,
                           .in = job.in,
                           .out = job.out,
                           .arena = &req->arena,
                           .client_id = req->head.client_id ? req->head.client_id : "",
                           .client_host = visit->client_host,
                           .version = req->is_kafka ? req->head.kafka_version : MR_NATIVE_VERSION},
                          visit,
                          job.run,
                          job.error,
                          .error_message = job.error_message};
    STAILQ_INSERT_TAIL(&visit->parts, part, link);
    visit->unfinished++;
}

void mr_visit_add_led(struct mr_visit *visit, const char *topic, struct mr_visit_job job)
{
    const struct mr_image *image = mr_worker_view(mr_worker_of(visit->req))->image;
    ptrdiff_t at = mr_image_find_topic(image, topic);
    for (job.partition = 0; at >= 0 && job.partition < image->topics[at]->partition_count;
         job.partition++)
        if (image->topics[at]->partitions[job.partition].leader == mr_config_of(visit->req)->id)
            mr_visit_add(visit, job);
}

void mr_visit_start(struct mr_visit *visit)
{
    mr_loop_post(mr_coordinators_of(visit->req)->worker->loop, &visit->task);
}

void mr_visit(struct mr_request *req, struct mr_state *state, struct mr_visit_job job,
              void (*done)(struct mr_request *req))
{
    struct mr_visit *visit = mr_visit_new(req, state, done);
    mr_visit_add(visit, job);
    mr_visit_start(visit);
}
