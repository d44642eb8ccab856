#include "broker/broker.h"

#include <sys/resource.h>
#include <unistd.h>

#include "broker/api/coordinators.h"
#include "broker/cluster/copier.h"
#include "broker/entrance.h"
#include "broker/reporter.h"
#include "common/base/say.h"

enum { MAX_OPEN_SEGMENT_FILES = 4096, MAX_OTHER_FILES = 32, HAND_OVER_TIMEOUT_MS = 3000 };

struct server_thread {
    struct mr_worker worker;
    struct mr_server *server;
    struct mr_fetchers fetchers;
    pthread_t thread;
};

struct mr_broker {
    struct mr_services services;
    struct mr_entrance entrance;
    void (*on_ready)(void);
    struct mr_copier *copier; /* NULL if standalone. */
    struct server_thread *threads;
    size_t thread_count, next_thread;
    int64_t first_fd_for_files;
    bool is_turning_away;
    struct mr_reporter reporter;
    struct mr_cleaner *cleaner;
    struct mr_arena arena;
    atomic_bool must_recheck;
    struct mr_timer hand_over_deadline;
    struct mr_err failure;
};

/* From the control loop to a serving one: a new connection, or -1 to say that the view is new. */
struct handover {
    struct mr_task task;
    struct server_thread *to;
    int fd;
    const char *listener;
};

static void take_over(struct mr_task *task)
{
    struct handover *handover = MR_CONTAINER(task, struct handover, task);
    struct mr_coordinators *coordinators = handover->to->worker.services->coordinators;
    if (handover->fd >= 0)
        mr_server_adopt(handover->to->server, handover->fd, handover->listener);
    else
        mr_fetchers_update(&handover->to->fetchers, mr_worker_view(&handover->to->worker));
    if (handover->fd < 0 && coordinators->worker == &handover->to->worker)
        mr_coordinators_update(coordinators);
    free(handover);
}

static void hand_over(struct server_thread *to, int fd, const char *listener)
{
    struct handover *handover = MR_NEW(struct handover);
    *handover = (struct handover){{.run = take_over}, to, fd, listener};
    mr_loop_post(to->worker.loop, &handover->task);
}

/* The kernel gives out the lowest free descriptor, so refusing the highest keeps them for files. A
 * broker that cannot open a file to sync it has to stop. */
static void on_accepted(void *owner, int fd, const char *listener)
{
    struct mr_broker *broker = owner;
    bool is_full = fd >= broker->first_fd_for_files;
    if (is_full && !broker->is_turning_away)
        mr_warn("turning connections away, since few descriptors are left; raise ulimit -n");
    broker->is_turning_away = is_full;
    if (is_full)
        close(fd);
    else
        hand_over(&broker->threads[broker->next_thread++ % broker->thread_count], fd, listener);
}

static void *serve(void *argument)
{
    struct server_thread *self = argument;
    mr_loop_run(self->worker.loop);
    return NULL;
}

static void start_thread(struct mr_broker *broker, struct server_thread *thread)
{
    const struct mr_broker_config *config = broker->services.config;
    thread->worker.services = &broker->services;
    thread->worker.loop = mr_loop_new(MR_TIMERS_COARSE);
    thread->server = mr_server_new(&(struct mr_server_config){
        .loop = thread->worker.loop,
        .max_frame_bytes = (size_t)config->max_request_bytes,
        .max_buffered_bytes = (size_t)config->max_queued_bytes / (size_t)config->network_threads,
        .speaks_kafka = true,
        .handle = mr_api_handle,
        .on_session_closed = mr_api_end_session,
        .context = &thread->worker,
    });
    thread->fetchers = (struct mr_fetchers){.loop = thread->worker.loop,
                                            .pool = broker->services.pool,
                                            .disk = broker->services.disk,
                                            .broker_id = (int32_t)config->id,
                                            .share = (size_t)(thread - broker->threads),
                                            .share_count = broker->thread_count};
    if (thread == broker->threads)
        broker->services.coordinators = mr_coordinators_new(&thread->worker);
    thread->thread = mr_thread_start("mr-loop", serve, thread);
}

static void give_up(void *owner, const struct mr_err *err)
{
    struct mr_broker *broker = owner;
    if (broker->failure.code == MR_OK)
        broker->failure = *err;
    mr_loop_stop(broker->services.control_loop);
}

static int start_serving(struct mr_broker *broker, struct mr_err *err)
{
    const struct mr_broker_config *config = broker->services.config;
    broker->thread_count = (size_t)config->network_threads;
    broker->threads = mr_calloc(broker->thread_count, sizeof *broker->threads);
    for (size_t i = 0; i < broker->thread_count; i++)
        start_thread(broker, &broker->threads[i]);
    if (mr_entrance_open(&broker->entrance, broker->services.control_loop, err) != MR_OK)
        return err->code;
    mr_info("broker %" PRId64 " is ready on %s, with its data in %s", config->id,
            broker->entrance.summary, config->data_dir);
    broker->on_ready();
    return MR_OK;
}

static void on_image(void *owner, const struct mr_image *image)
{
    struct mr_broker *broker = owner;
    struct mr_services *services = &broker->services;
    struct mr_view *old = services->view;
    struct mr_err err;
    if (broker->failure.code != MR_OK)
        return;
    if (!old && mr_disk_join(services->disk, &image->cluster_id, &err) != MR_OK) {
        give_up(broker, &err);
        return;
    }
    mr_copier_offer(broker->copier, image);
    struct mr_host host = {(int32_t)services->config->id, services->disk,
                           &services->config->topic_defaults, broker->cleaner};
    struct mr_view *view = mr_view_next(&host, old, image);
    pthread_mutex_lock(&services->view_lock);
    services->view = view;
    pthread_mutex_unlock(&services->view_lock);
    mr_view_release(old);
    mr_reporter_on_view(&broker->reporter);
    if (!old && start_serving(broker, &err) != MR_OK)
        give_up(broker, &err);
    mr_cleaner_take_view(broker->cleaner, view);
    for (size_t i = 0; i < broker->thread_count; i++)
        hand_over(&broker->threads[i], -1, NULL);
    const struct mr_broker_info *self = mr_image_broker(image, host.broker_id);
    if (broker->reporter.is_stopping && (self->is_leaving || !self->is_live))
        mr_loop_stop(services->control_loop);
}

/* The controller hears of damage only from a new process, so that no race can hide it. */
static void on_suspicion(void *owner)
{
    struct mr_broker *broker = owner;
    if (atomic_exchange(&broker->must_recheck, true))
        return;
    mr_warn("restarting, to check that segment and repair it from another replica");
    mr_loop_stop(broker->services.control_loop);
}

static void on_start_moved(void *owner, const struct mr_log_name *name, int64_t start_offset)
{
    struct mr_broker *broker = owner;
    mr_announce_start(broker->services.coordinators->announcer, name, start_offset);
}

static void on_hand_over_deadline(struct mr_timer *timer)
{
    mr_loop_stop(MR_CONTAINER(timer, struct mr_broker, hand_over_deadline)->services.control_loop);
}

static int64_t raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)limit.rlim_cur;
}

int mr_broker_open(struct mr_broker_config *config, struct mr_loop *loop, struct mr_broker **out,
                   struct mr_err *err)
{
    struct mr_broker *broker = MR_NEW(struct mr_broker);
    int64_t descriptors = raise_descriptor_limit();
    int64_t segment_files = MR_MIN(descriptors / 4, MAX_OPEN_SEGMENT_FILES);
    broker->first_fd_for_files = descriptors - segment_files - MAX_OTHER_FILES;
    struct mr_disk_config disk = {config->data_dir,
                                  (int32_t)config->id,
                                  config->standalone,
                                  config->journal_bytes,
                                  config->producer_expiry_ms,
                                  (size_t)segment_files,
                                  on_suspicion,
                                  broker,
                                  config->max_producer_bytes,
                                  config->least_stay_ms};
    broker->entrance = (struct mr_entrance){.accepted = on_accepted, .owner = broker};
    if (mr_entrance_bind(&broker->entrance, config, err) != MR_OK ||
        mr_disk_open(&disk, &broker->services.disk, err) != MR_OK) {
        mr_entrance_close(&broker->entrance);
        mr_arena_free(&broker->entrance.arena);
        free(broker);
        return err->code;
    }
    broker->services.config = config;
    broker->services.control_loop = loop;
    broker->services.next_producer_number = (uint32_t)mr_load32(mr_id_random().bytes) / 2;
    broker->services.pool = mr_pool_new((size_t)config->io_threads);
    broker->cleaner = mr_cleaner_start(
        &(struct mr_cleaner_config){(size_t)config->compaction_bytes, on_start_moved, broker});
    pthread_mutex_init(&broker->services.view_lock, NULL);
    pthread_mutex_init(&broker->services.peers_lock, NULL);
    mr_reporter_init(&broker->reporter, &broker->services);
    mr_timer_init(&broker->hand_over_deadline, loop, on_hand_over_deadline);
    *out = broker;
    return MR_OK;
}

struct mr_disk *mr_broker_disk(struct mr_broker *broker)
{
    return broker->services.disk;
}

static size_t list_damaged(struct mr_broker *broker, Mr__PartitionName ***names)
{
    struct mr_log **logs;
    size_t log_count = mr_disk_retain_logs(broker->services.disk, &logs), count = 0;
    *names = MR_ARENA_NEW(&broker->arena, Mr__PartitionName *, log_count);
    for (size_t i = 0; i < log_count; i++) {
        if (logs[i]->damage) {
            Mr__PartitionName *name = (*names)[count++] =
                MR_MESSAGE(&broker->arena, partition_name);
            name->topic_id = mr_id_bytes(&broker->arena, &logs[i]->name.topic_id);
            name->index = logs[i]->name.partition;
        }
    }
    mr_disk_release_logs(logs, log_count);
    return count;
}

void mr_broker_start(struct mr_broker *broker, int controller_fd, void (*on_ready)(void))
{
    const struct mr_broker_config *config = broker->services.config;
    const struct mr_identity *identity = mr_disk_identity(broker->services.disk);
    Mr__PartitionName **damaged;
    size_t damaged_count = list_damaged(broker, &damaged);
    int64_t seen_version = 0;
    broker->on_ready = on_ready;
    if (!config->standalone)
        broker->copier = mr_copier_start(mr_disk_dir_fd(broker->services.disk), &seen_version);
    broker->services.link = mr_link_open(&(struct mr_link_config){
        .loop = broker->services.control_loop,
        .pool = broker->services.pool,
        .zookeeper = config->zookeeper,
        .controller_fd = controller_fd,
        .broker_id = (int32_t)config->id,
        .address = broker->entrance.inter_broker,
        .endpoints = broker->entrance.endpoints,
        .own_host = broker->entrance.own_host,
        .interfaces = broker->entrance.interfaces,
        .rack = config->rack,
        .cluster_id = identity->cluster_id,
        .seen_version = seen_version,
        .disk_id = identity->disk_id,
        .topic_defaults = &config->topic_defaults,
        .process_id = identity->process_id,
        .clean_process_id = identity->clean_process_id,
        .damaged = damaged,
        .damaged_count = damaged_count,
        .on_image = on_image,
        .on_refused = give_up,
        .owner = broker,
    });
}

bool mr_broker_hand_over(struct mr_broker *broker)
{
    struct mr_services *services = &broker->services;
    bool has_left = broker->reporter.is_unfit;
    mr_reporter_stop(&broker->reporter);
    if (services->config->standalone || !services->view || has_left ||
        broker->failure.code != MR_OK || !mr_link_is_in_touch(services->link))
        return false;
    mr_link_set_leaving(services->link, true);
    mr_timer_start(&broker->hand_over_deadline, HAND_OVER_TIMEOUT_MS);
    return true;
}

bool mr_broker_must_restart(const struct mr_broker *broker)
{
    return broker->must_recheck;
}

/* Requests that wait are answered into the void, as each thing that they wait for ends. */
int mr_broker_close(struct mr_broker *broker, struct mr_err *err)
{
    struct mr_services *services = &broker->services;
    struct server_thread *end = broker->threads + broker->thread_count;
    mr_reporter_stop(&broker->reporter);
    mr_timer_stop(&broker->hand_over_deadline);
    mr_entrance_close(&broker->entrance);
    for (struct server_thread *thread = broker->threads; thread < end; thread++) {
        mr_loop_stop(thread->worker.loop);
        pthread_join(thread->thread, NULL);
        mr_loop_drain(thread->worker.loop);
        mr_fetchers_update(&thread->fetchers, NULL);
        mr_server_free(thread->server);
    }
    if (services->coordinators)
        mr_coordinators_stop(services->coordinators);
    mr_link_close(services->link);
    services->link = NULL;
    mr_loop_drain(services->control_loop);
    mr_pool_free(services->pool);
    mr_copier_stop(broker->copier);
    mr_cleaner_stop(broker->cleaner);
    mr_disk_stop(services->disk);
    for (struct server_thread *thread = broker->threads; thread < end; thread++) {
        mr_loop_free(thread->worker.loop);
        mr_view_release(thread->worker.view);
        mr_codecs_free(&thread->worker.codecs);
    }
    mr_coordinators_free(services->coordinators);
    mr_view_release(services->view);
    mr_cleaner_free(broker->cleaner);
    mr_disk_close(services->disk);
    *err = broker->failure;
    mr_arena_free(&broker->entrance.arena);
    mr_arena_free(&broker->arena);
    free(broker->threads);
    free(broker);
    return err->code;
}
