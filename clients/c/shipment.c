#include "clients/c/producer.h"

/* A broker reads a whole request before it acts, so a larger one would only fall out of its cache.
 */
enum { FULL_REQUEST_BYTES = 768 * 1024 };

/* A produce request. It ends once the socket has let go of its batches and any answer has come. */
struct shipment {
    mr_producer *producer;
    struct mr_broker *broker;
    int awaited;
    struct mr_parcel **parcels; /* By topic and partition. */
    size_t count;
};

static void note(struct shipment *shipment, int code, const char *message)
{
    for (size_t i = 0; i < shipment->count; i++) {
        struct mr_parcel *parcel = shipment->parcels[i];
        parcel->base_offset = parcel->append_time_ms = -1;
        parcel->answer.code = code;
        if (code != MR_OK)
            mr_err_from_reply(&parcel->answer, code, message);
    }
}

static void arrive(struct shipment *shipment)
{
    if (--shipment->awaited)
        return;
    struct mr_client *client = &shipment->producer->client;
    for (size_t i = 0; i < shipment->count; i++) {
        struct mr_parcel *parcel = shipment->parcels[i];
        if (parcel->answer.code != MR_OK && mr_code_is_retriable(parcel->answer.code))
            mr_refresh_soon(client);
        mr_outbox_answered(&parcel->lane->outbox, parcel);
    }
    shipment->broker->in_flight--;
    mr_link_arrive(&shipment->broker->data);
    shipment->producer->busy--;
    free(shipment->parcels);
    free(shipment);
    mr_client_poke(client);
}

static void on_written(void *owner)
{
    struct shipment *shipment = owner;
    const struct mr_channel *channel = shipment->broker->data.channel;
    if (shipment->producer->config->acks == MR_ACKS_NONE && shipment->awaited == 1)
        note(shipment, channel && mr_channel_is_ready(channel) ? MR_OK : MR_ERR_NETWORK_EXCEPTION,
             NULL);
    arrive(shipment);
}

static int by_place(const void *a, const void *b)
{
    const struct mr_lane *left = (*(struct mr_parcel *const *)a)->lane;
    const struct mr_lane *right = (*(struct mr_parcel *const *)b)->lane;
    int order = strcmp(left->topic->name, right->topic->name);
    return order ? order : (left->index > right->index) - (left->index < right->index);
}

static void note_partition(struct shipment *shipment, char *topic,
                           const Mr__ProducedPartition *result)
{
    struct mr_lane lane = {.topic = &(struct mr_topic){.name = topic}, .index = result->index};
    struct mr_parcel wanted, *key = &wanted;
    wanted.lane = &lane;
    struct mr_parcel **found =
        bsearch(&key, shipment->parcels, shipment->count, sizeof(struct mr_parcel *), by_place);
    if (!found)
        return;
    (*found)->base_offset = result->base_offset;
    (*found)->append_time_ms = result->log_append_time_ms;
    (*found)->answer.code = result->error;
    if (result->error)
        mr_err_from_reply(&(*found)->answer, result->error, result->error_message);
}

static void on_produced(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct shipment *shipment = context;
    if (response) {
        note(shipment, MR_ERR_NETWORK_EXCEPTION, "the broker's answer left this partition out");
        const Mr__ProduceResponse *body = response->body;
        for (size_t t = 0; t < body->n_topics; t++)
            for (size_t p = 0; p < body->topics[t]->n_partitions; p++)
                note_partition(shipment, body->topics[t]->name, body->topics[t]->partitions[p]);
        mr_response_free(response);
    } else {
        note(shipment, err->code, err->message);
    }
    arrive(shipment);
}

static void ship(struct shipment *shipment, struct mr_channel *channel)
{
    mr_producer *producer = shipment->producer;
    int acks = producer->config->acks;
    int64_t timeout_ms = MR_MIN(producer->client.config.client.request_timeout_ms,
                                producer->config->delivery_timeout_ms);
    qsort(shipment->parcels, shipment->count, sizeof(struct mr_parcel *), by_place);
    max_align_t storage[128];
    struct mr_arena arena;
    mr_arena_init(&arena, storage, sizeof storage);
    Mr__ProduceRequest *request = MR_MESSAGE(&arena, produce_request);
    request->transactional_id = (char *)producer->config->transactional_id;
    request->acks = acks == MR_ACKS_ALL ? -1 : acks;
    request->timeout_ms = (int32_t)timeout_ms;
    request->topics = MR_ARENA_NEW(&arena, Mr__ProduceTopic *, shipment->count);
    Mr__ProducePartition **partitions =
        mr_messages_new(&arena, &mr__produce_partition__descriptor, shipment->count);
    Mr__ProduceTopic *topic = NULL;
    for (size_t i = 0; i < shipment->count; i++) {
        struct mr_parcel *parcel = shipment->parcels[i];
        if (!topic || topic->name != parcel->lane->topic->name) {
            topic = request->topics[request->n_topics++] = MR_MESSAGE(&arena, produce_topic);
            topic->name = parcel->lane->topic->name;
            topic->partitions = partitions + i;
        }
        topic->n_partitions++;
        const struct mr_buf *batch = mr_parcel_batch(parcel);
        partitions[i]->index = parcel->lane->index;
        partitions[i]->records =
            mr_records_new(&arena, (struct mr_slice){batch->data, batch->len, .release = on_written,
                                                     .owner = shipment});
    }
    shipment->awaited = (int)shipment->count + (acks != MR_ACKS_NONE);
    shipment->broker->in_flight++;
    mr_link_await(&shipment->broker->data, 0);
    producer->busy++;
    mr_channel_call(channel, MR_API_OF(PRODUCE), request, timeout_ms,
                    acks == MR_ACKS_NONE ? NULL : on_produced, shipment);
    mr_arena_free(&arena);
}

static void on_id(void *context, struct mr_response *response, const struct mr_err *err)
{
    mr_producer *producer = context;
    const Mr__InitProducerIdResponse *body = response ? response->body : NULL;
    producer->id_errand.body = NULL;
    producer->id_failure.code = MR_OK;
    if (body && !body->error) {
        producer->id = body->producer_id;
    } else {
        mr_err_from_reply(&producer->id_failure, body ? body->error : err->code,
                          body ? body->error_message : err->message);
        mr_err_prefix(&producer->id_failure, "get a producer id");
        producer->id_retry_at_ms = mr_deadline_ms(producer->client.config.client.retry_backoff_ms);
    }
    mr_response_free(response);
    mr_client_poke(&producer->client);
}

/* Gives the lane a producer id that it has not used up, or sets about getting one. */
static bool identify(mr_producer *producer, struct mr_lane *lane, int64_t now_ms)
{
    if (!producer->config->idempotent || lane->outbox.producer_id >= 0)
        return true;
    if (producer->id != lane->last_producer_id) {
        lane->outbox.producer_id = lane->last_producer_id = producer->id;
        return true;
    }
    if (producer->id_errand.body || now_ms < producer->id_retry_at_ms)
        return false;
    mr__init_producer_id_request__init(&producer->id_request);
    producer->id_errand = (struct mr_errand){
        .api = MR_API_OF(INIT_PRODUCER_ID),
        .body = &producer->id_request,
        .deadline_ms = now_ms + producer->client.config.client.request_timeout_ms,
        .on_reply = on_id,
        .context = producer,
    };
    mr_link_send(mr_any_link(&producer->client), &producer->id_errand);
    return false;
}

/* A new leader need not wait out a pause that the old one earned. But it gets nothing until the old
 * one's requests have ended, which could be overtaken. */
static struct mr_parcel *next_parcel(struct mr_lane *lane, const struct mr_broker *leader,
                                     int64_t now_ms)
{
    if (leader && leader != lane->last_leader) {
        if (lane->outbox.in_flight)
            return NULL;
        lane->outbox.retry_at_ms = 0;
    }
    return mr_outbox_peek(&lane->outbox, now_ms);
}

/* Sends one request, to the leader of the longest unserved lane that can be served. */
static bool send_one(mr_producer *producer, int64_t now_ms)
{
    struct shipment plan = {.producer = producer};
    struct mr_lanes served = TAILQ_HEAD_INITIALIZER(served);
    size_t bytes = 0;
    for (struct mr_lane *lane = TAILQ_FIRST(&producer->active), *next;
         lane && bytes < FULL_REQUEST_BYTES; lane = next) {
        next = TAILQ_NEXT(lane, link);
        struct mr_broker *leader = mr_topic_leader(lane->topic, lane->index);
        if (producer->config->transactional_id)
            mr_outbox_enlist(&lane->outbox, producer->id, producer->epoch);
        struct mr_parcel *parcel = next_parcel(lane, leader, now_ms);
        if (!parcel || (plan.broker && leader != plan.broker))
            continue;
        bool routed = mr_cluster_route(&producer->client, lane->topic, lane->index);
        if (!identify(producer, lane, now_ms) || !routed ||
            leader->in_flight >= producer->config->max_in_flight)
            continue;
        mr_outbox_send(&lane->outbox, parcel);
        plan.broker = lane->last_leader = leader;
        MR_PUSH(plan.parcels, plan.count, parcel);
        bytes += mr_parcel_batch(parcel)->len;
        TAILQ_REMOVE(&producer->active, lane, link);
        TAILQ_INSERT_TAIL(&served, lane, link);
    }
    TAILQ_CONCAT(&producer->active, &served, link);
    if (plan.broker)
        ship(memcpy(mr_alloc(sizeof plan), &plan, sizeof plan), plan.broker->data.channel);
    return plan.broker;
}

void mr_shipments_send(mr_producer *producer, int64_t now_ms)
{
    while (send_one(producer, now_ms)) {
    }
}
