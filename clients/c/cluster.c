#include "clients/c/cluster.h"

static struct mr_broker *add_broker(struct mr_client *client, int32_t id,
                                    const struct mr_address *address)
{
    struct mr_broker *broker = MR_NEW(struct mr_broker);
    broker->id = id;
    broker->address = *address;
    mr_link_init(&broker->control, client, &broker->address);
    mr_link_init(&broker->data, client, &broker->address);
    MR_PUSH(client->brokers, client->broker_count, broker);
    return broker;
}

struct mr_broker *mr_cluster_broker(struct mr_client *client, int32_t id)
{
    for (size_t i = client->seed_count; i < client->broker_count; i++)
        if (client->brokers[i]->id == id)
            return client->brokers[i];
    return NULL;
}

struct mr_topic *mr_cluster_topic(struct mr_client *client, const char *name)
{
    struct mr_topic *topic;
    HASH_FIND_STR(client->topics, name, topic);
    return topic;
}

struct mr_link *mr_cluster_any_link(struct mr_client *client)
{
    if (client->brokers[client->asked]->control.failure.code != MR_OK)
        client->asked = (client->asked + 1) % client->broker_count;
    return &client->brokers[client->asked]->control;
}

static void learn_broker(struct mr_client *client, const Mr__Broker *news)
{
    struct mr_address address = {.port = news->port};
    snprintf(address.host, sizeof address.host, "%s", news->host);
    struct mr_broker *broker = mr_cluster_broker(client, news->id);
    if (broker) /* For its next connection. */
        broker->address = address;
    else
        add_broker(client, news->id, &address);
}

static void learn_partitions(struct mr_client *client, struct mr_topic *topic,
                             const Mr__MetadataTopic *news)
{
    topic->id = mr_id_from(news->topic_id);
    topic->partition_count = (int32_t)news->n_partitions;
    free(topic->leaders);
    topic->leaders = mr_calloc(news->n_partitions, sizeof(struct mr_broker *));
    for (size_t i = 0; i < news->n_partitions; i++) {
        const Mr__MetadataPartition *partition = news->partitions[i];
        if ((size_t)partition->index < news->n_partitions)
            topic->leaders[partition->index] = mr_cluster_broker(client, partition->leader);
    }
    if (topic->slot_count < topic->partition_count)
        topic->slots = mr_realloc(topic->slots, news->n_partitions, sizeof(void *));
    while (topic->slot_count < topic->partition_count)
        topic->slots[topic->slot_count++] = NULL;
}

static void learn_topic(struct mr_client *client, const Mr__MetadataTopic *news)
{
    struct mr_topic *topic = mr_cluster_topic(client, news->name);
    bool usable = news->error == MR_OK && news->n_partitions;
    if (!topic && usable) {
        topic = MR_NEW(struct mr_topic);
        topic->name = mr_strdup(news->name);
        HASH_ADD_STR(client->topics, name, topic);
    }
    if (!topic)
        return;
    topic->missing = news->error == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION;
    if (usable)
        learn_partitions(client, topic, news);
    client->role->on_topic(client, topic);
}

static void keep_fresh(struct mr_client *client)
{
    if (client->topics && !client->refreshing && !mr_timer_is_running(&client->refresh_timer))
        mr_timer_start(&client->refresh_timer, client->config.client.metadata_max_age_ms);
}

void mr_cluster_learn(struct mr_client *client, const Mr__MetadataResponse *metadata)
{
    pthread_mutex_lock(&client->lock);
    for (size_t i = 0; i < metadata->n_brokers; i++)
        learn_broker(client, metadata->brokers[i]);
    for (size_t i = 0; client->role && i < metadata->n_topics; i++)
        learn_topic(client, metadata->topics[i]);
    pthread_mutex_unlock(&client->lock);
    client->reached = true;
    keep_fresh(client);
    mr_client_poke(client);
}

static void on_refreshed(void *context, struct mr_response *response,
                         MR_UNUSED const struct mr_err *err)
{
    struct mr_client *client = context;
    mr_arena_free(&client->refresh_arena);
    client->refreshing = client->refresh_soon = false;
    if (response)
        mr_cluster_learn(client, response->body);
    mr_response_free(response);
    keep_fresh(client);
    mr_client_poke(client);
}

static void on_refresh_timer(struct mr_timer *timer)
{
    struct mr_client *client = MR_CONTAINER(timer, struct mr_client, refresh_timer);
    Mr__MetadataRequest *request = MR_MESSAGE(&client->refresh_arena, metadata_request);
    /* Only a topic that records wait for may come back from deletion. Permission to create covers a
     * whole request, so those take turns with the rest. */
    bool needed = false;
    for (struct mr_topic *topic = client->topics; topic; topic = topic->hh.next)
        needed |= topic->needed;
    client->creating = needed && client->create_topics && !client->creating;
    request->allow_auto_create = client->creating;
    MR_REPEAT(&client->refresh_arena, request, topics, topic_name, HASH_COUNT(client->topics));
    request->n_topics = 0;
    for (struct mr_topic *topic = client->topics; topic; topic = topic->hh.next) {
        if (topic->needed || !client->creating)
            request->topics[request->n_topics++]->name = topic->name;
        topic->needed = false;
    }
    client->refreshing = true;
    /* A broker that hangs must not keep us from asking the others for long. */
    client->refresh = (struct mr_errand){
        .api = MR_API_OF(METADATA),
        .body = request,
        .deadline_ms = mr_deadline_ms(client->config.client.connect_timeout_ms),
        .on_reply = on_refreshed,
        .context = client,
    };
    mr_link_send(mr_cluster_any_link(client), &client->refresh);
}

void mr_cluster_refresh(struct mr_client *client)
{
    if (client->refreshing || client->refresh_soon)
        return;
    int64_t first_ms = client->config.client.retry_backoff_ms;
    client->refresh_soon = true;
    mr_timer_start(&client->refresh_timer,
                   mr_backoff_next(&client->refresh_backoff, first_ms) - first_ms);
}

struct mr_channel *mr_cluster_route(struct mr_client *client, struct mr_topic *topic,
                                    int32_t partition)
{
    struct mr_broker *leader = mr_topic_leader(topic, partition);
    topic->needed = topic->missing;
    if (!leader || mr_timer_is_running(&leader->data.rest))
        mr_cluster_refresh(client);
    return leader ? mr_link_channel(&leader->data) : NULL;
}

const char *mr_cluster_obstacle(const struct mr_topic *topic, int32_t partition)
{
    const struct mr_broker *leader = mr_topic_leader(topic, partition);
    if (topic->missing || partition >= topic->partition_count)
        return mr_code_meaning(MR_ERR_UNKNOWN_TOPIC_OR_PARTITION);
    if (!leader)
        return mr_code_meaning(MR_ERR_LEADER_NOT_AVAILABLE);
    return leader->data.failure.code == MR_OK ? "" : leader->data.failure.message;
}

void mr_cluster_init(struct mr_client *client, const struct mr_address *seeds)
{
    for (size_t i = 0; i < client->seed_count; i++)
        add_broker(client, MR_ANY_BROKER, &seeds[i]);
    mr_timer_init(&client->refresh_timer, client->loop, on_refresh_timer);
}

void mr_cluster_free(struct mr_client *client)
{
    struct mr_topic *topic = client->topics;
    HASH_CLEAR(hh, client->topics);
    for (struct mr_topic *next; topic; topic = next) {
        next = topic->hh.next;
        for (int32_t i = 0; i < topic->slot_count; i++)
            free(topic->slots[i]);
        free(topic->slots);
        free(topic->state);
        free(topic->leaders);
        free(topic->name);
        free(topic);
    }
    for (size_t i = 0; i < client->broker_count; i++)
        free(client->brokers[i]);
    free(client->brokers);
}
