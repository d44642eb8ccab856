#include "broker/cluster/link.h"

#include "broker/cluster/registry.h"
#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/metadata/change.h"

enum {
    CONNECT_TIMEOUT_MS = 3000,
    HEARTBEAT_TIMEOUT_MS = 10000,
    IN_TOUCH_MS = 6000,      /* Over the longest that a controller may hold a heartbeat. */
    CALL_TIMEOUT_MS = 90000, /* The controller may first have to fence a silent broker. */
    CONTROLLER_WAIT_MS = 5000,
    FIRST_RETRY_MS = 20,
    LAST_RETRY_MS = 500,
};

struct call {
    struct mr_link *link;
    mr_api api;
    void *body;
    mr_reply_fn *on_reply;
    void *context;
    struct mr_timer timer; /* Runs while it waits for a controller. */
    TAILQ_ENTRY(call) link_entry;
};

struct mr_link {
    struct mr_link_config config;
    struct mr_broker_info self;
    const struct mr_image *image; /* Empty until we are admitted. */
    struct mr_registry *registry;

    struct mr_zk_member controller; /* Its process id is unset if none is known. */
    struct mr_channel *channel;
    bool is_joined, is_refused;
    int open_heartbeats; /* One, but for a moment after news that could not wait. */
    int64_t answered_ms;
    struct mr_err trouble; /* Why we have no controller. Its code is MR_OK once one has answered. */
    struct mr_timer retry_timer;
    int64_t retry_ms;
    TAILQ_HEAD(, call) waiting;
};

/* A controller in our own process cannot be replaced, so there is no point in giving up on it. */
static int64_t patience_ms(const struct mr_link *link, int64_t in_cluster_ms)
{
    return link->registry ? in_cluster_ms : (int64_t)INT32_MAX * 1000;
}

static void hang_up(struct mr_link *link)
{
    struct mr_channel *channel = link->channel;
    link->channel = NULL;
    link->is_joined = false;
    mr_timer_stop(&link->retry_timer);
    mr_channel_close(channel);
}

static void refuse(void *owner, const struct mr_err *err)
{
    struct mr_link *link = owner;
    if (link->is_refused)
        return;
    link->is_refused = true;
    link->trouble = *err;
    hang_up(link);
    link->config.on_refused(link->config.owner, &link->trouble);
}

static void note_trouble(struct mr_link *link, const struct mr_err *err)
{
    if (link->trouble.code == MR_OK)
        mr_warn("waiting for a controller: %s", err->message);
    link->trouble = *err;
}

static void retry(struct mr_link *link, const struct mr_err *err)
{
    if (!link->registry) {
        refuse(link, err);
        return;
    }
    note_trouble(link, err);
    hang_up(link);
    link->retry_ms = MR_MIN(MR_MAX(2 * link->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
    mr_timer_start(&link->retry_timer, link->retry_ms);
}

static int take_changes(struct mr_link *link, ProtobufCBinaryData changes, struct mr_err *err)
{
    const struct mr_image *image;
    if (!changes.len)
        return MR_OK;
    if (mr_image_replay(link->image, MR_BYTES(changes.data, changes.len), &image, err) != MR_OK)
        return mr_err_wrap(err, "cannot read the controller's metadata");
    const struct mr_broker_info *self = mr_image_broker(image, link->self.id);
    bool is_ours = self && mr_id_equal(&self->process_id, &link->self.process_id);
    if (!is_ours || (!link->self.epoch && !self->is_live)) { /* The next heartbeat settles it. */
        mr_image_release(image);
        return MR_OK;
    }
    link->self.epoch = self->epoch;
    link->config.cluster_id = image->cluster_id;
    mr_image_release(link->image);
    link->image = image;
    link->config.on_image(link->config.owner, image);
    return MR_OK;
}

static void send_heartbeat(struct mr_link *link);

static void on_heartbeat(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct mr_link *link = context;
    struct mr_err failure;
    /* A later heartbeat asked from the same version, so its answer will repeat these changes. */
    if (--link->open_heartbeats || !link->channel) {
        mr_response_free(response);
        return;
    }
    if (!response) {
        if (mr_code_is_retriable(err->code))
            retry(link, err);
        else
            refuse(link, err);
        return;
    }
    if (link->trouble.code != MR_OK)
        mr_info("following the controller at %s", mr_address_text(&link->controller.address).text);
    link->trouble.code = MR_OK;
    link->retry_ms = 0;
    link->answered_ms = mr_now_ms();
    if (take_changes(link, ((Mr__BrokerHeartbeatResponse *)response->body)->changes, &failure) !=
        MR_OK)
        refuse(link, &failure);
    else if (!link->open_heartbeats)
        send_heartbeat(link);
    mr_response_free(response);
}

static void send_heartbeat(struct mr_link *link)
{
    struct mr_arena arena = {0};
    Mr__BrokerHeartbeatRequest request = MR__BROKER_HEARTBEAT_REQUEST__INIT;
    request.broker = mr_broker_record(&arena, &link->self);
    request.cluster_id = mr_id_bytes(&arena, &link->config.cluster_id);
    request.version = link->image->version;
    if (!link->self.epoch) {
        request.clean_process_id = mr_id_bytes(&arena, &link->config.clean_process_id);
        request.seen_version = link->config.seen_version;
        request.damaged = link->config.damaged;
        request.n_damaged = link->config.damaged_count;
    }
    link->open_heartbeats++;
    mr_channel_call(link->channel, MR_API_OF(BROKER_HEARTBEAT), &request,
                    patience_ms(link, HEARTBEAT_TIMEOUT_MS), on_heartbeat, link);
    mr_arena_free(&arena);
}

void mr_link_set_leaving(struct mr_link *link, bool is_leaving)
{
    if (link->self.is_leaving == is_leaving)
        return;
    link->self.is_leaving = is_leaving;
    if (link->is_joined)
        send_heartbeat(link);
}

bool mr_link_is_in_touch(const struct mr_link *link)
{
    return !link->registry || (link->answered_ms && mr_now_ms() - link->answered_ms < IN_TOUCH_MS);
}

bool mr_link_is_joined(const struct mr_link *link)
{
    return link->is_joined;
}

static void on_reported(MR_UNUSED void *context, struct mr_response *response,
                        MR_UNUSED const struct mr_err *err)
{
    mr_response_free(response);
}

void mr_link_report(struct mr_link *link, Mr__PartitionReport **reports, size_t count)
{
    if (!link->is_joined || !count)
        return;
    Mr__PartitionReportsRequest request = MR__PARTITION_REPORTS_REQUEST__INIT;
    request.broker_id = link->self.id;
    request.broker_epoch = link->self.epoch;
    request.reports = reports;
    request.n_reports = count;
    mr_channel_call(link->channel, MR_API_OF(PARTITION_REPORTS), &request,
                    patience_ms(link, CALL_TIMEOUT_MS), on_reported, NULL);
}

static void on_call_reply(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct call *call = context;
    struct mr_err unknown;
    if (!response && !call->link->channel) {
        mr_err_format(&unknown, MR_ERR_REQUEST_TIMED_OUT,
                      "the controller did not answer (%s); check whether the change was made",
                      call->link->trouble.code ? call->link->trouble.message : err->message);
        err = &unknown;
    }
    call->on_reply(call->context, response, err);
    free(call);
}

static void send_call(struct call *call)
{
    mr_channel_call(call->link->channel, call->api, call->body,
                    patience_ms(call->link, CALL_TIMEOUT_MS), on_call_reply, call);
}

static void stop_waiting(struct call *call)
{
    TAILQ_REMOVE(&call->link->waiting, call, link_entry);
    mr_timer_stop(&call->timer);
}

static void give_up(struct mr_timer *timer)
{
    struct call *call = MR_CONTAINER(timer, struct call, timer);
    const struct mr_err *trouble = &call->link->trouble;
    struct mr_err err;
    mr_err_format(&err, MR_ERR_NOT_CONTROLLER,
                  "no controller is active, so nothing was changed (%s); check that ZooKeeper and "
                  "a millrace-controller are running",
                  trouble->code ? trouble->message : "none has answered yet");
    stop_waiting(call);
    call->on_reply(call->context, NULL, &err);
    free(call);
}

static int64_t controller_wait_ms(mr_api api, const void *body)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(mr_request_type(api), "timeout_ms");
    int32_t asked_ms = 0;
    if (field)
        memcpy(&asked_ms, (const char *)body + field->offset, sizeof asked_ms);
    return asked_ms > 0 ? MR_MIN(asked_ms, CONTROLLER_WAIT_MS) : CONTROLLER_WAIT_MS;
}

void mr_link_call(struct mr_link *link, mr_api api, void *body, mr_reply_fn *on_reply,
                  void *context)
{
    struct call *call = mr_alloc(sizeof *call);
    *call = (struct call){link, api, body, on_reply, .context = context};
    if (link->is_joined) {
        send_call(call);
        return;
    }
    TAILQ_INSERT_TAIL(&link->waiting, call, link_entry);
    mr_timer_init(&call->timer, link->config.loop, give_up);
    mr_timer_start(&call->timer, controller_wait_ms(api, body));
}

static void on_joined(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct mr_link *link = context;
    if (!response) {
        if (link->channel)
            retry(link, err);
        return;
    }
    mr_response_free(response);
    link->is_joined = true;
    send_heartbeat(link);
    for (struct call *call; (call = TAILQ_FIRST(&link->waiting));) {
        stop_waiting(call);
        send_call(call);
    }
}

static void on_ready(void *owner)
{
    struct mr_link *link = owner;
    Mr__JoinRequest request = MR__JOIN_REQUEST__INIT;
    request.secret = (ProtobufCBinaryData){sizeof link->controller.key, link->controller.key.bytes};
    mr_channel_call(link->channel, MR_API_OF(JOIN), &request,
                    patience_ms(link, HEARTBEAT_TIMEOUT_MS), on_joined, link);
}

static void on_closed(void *owner, const struct mr_err *err)
{
    struct mr_link *link = owner;
    link->channel = NULL;
    retry(link, err);
}

static void dial(struct mr_timer *timer)
{
    struct mr_link *link = MR_CONTAINER(timer, struct mr_link, retry_timer);
    struct mr_channel_config config = {.loop = link->config.loop,
                                       .pool = link->config.pool,
                                       .address = link->controller.address,
                                       .connect_timeout_ms = CONNECT_TIMEOUT_MS,
                                       .on_ready = on_ready,
                                       .on_closed = on_closed,
                                       .owner = link};
    link->channel = link->registry ? mr_channel_open(&config)
                                   : mr_channel_adopt(&config, link->config.controller_fd);
}

/* With no successor yet we stay with the last controller, which may only have lost its session:
 * hanging up would have it fence us. */
static void on_controller(void *owner, const struct mr_zk_member *controller)
{
    struct mr_link *link = owner;
    if (link->is_refused)
        return;
    if (!controller) {
        if (!link->is_joined) {
            hang_up(link);
            note_trouble(link, &(struct mr_err){MR_ERR_NOT_CONTROLLER, "ZooKeeper lists none"});
        }
    } else if (!link->channel ||
               !mr_id_equal(&controller->process_id, &link->controller.process_id)) {
        hang_up(link);
        link->controller = *controller;
        link->retry_ms = 0;
        dial(&link->retry_timer);
    }
}

struct mr_link *mr_link_open(const struct mr_link_config *config)
{
    static const struct mr_registry_owner calls = {on_controller, refuse};
    struct mr_link *link = MR_NEW(struct mr_link);
    link->config = *config;
    link->self = (struct mr_broker_info){.id = config->broker_id,
                                         .address = config->address,
                                         .endpoints = config->endpoints,
                                         .own_host = config->own_host,
                                         .interfaces = config->interfaces,
                                         .rack = config->rack,
                                         .process_id = config->process_id,
                                         .disk_id = config->disk_id};
    if (config->topic_defaults) {
        link->self.min_in_sync = (int32_t)config->topic_defaults->min_in_sync_replicas;
        link->self.skips_sync = !config->topic_defaults->sync_before_ack;
        link->self.unclean_election = config->topic_defaults->unclean_election;
    }
    link->image = mr_image_new();
    TAILQ_INIT(&link->waiting);
    mr_timer_init(&link->retry_timer, config->loop, dial);
    if (config->zookeeper.address)
        link->registry = mr_registry_open(config, &link->self.process_id, &calls, link);
    else
        dial(&link->retry_timer);
    return link;
}

void mr_link_close(struct mr_link *link)
{
    if (!link)
        return;
    mr_err_format(&link->trouble, MR_ERR_NOT_CONTROLLER, "the broker is stopping");
    hang_up(link);
    for (struct call *call = TAILQ_FIRST(&link->waiting), *next; call; call = next) {
        next = TAILQ_NEXT(call, link_entry);
        give_up(&call->timer);
    }
    mr_registry_close(link->registry);
    mr_image_release(link->image);
    free(link);
}
