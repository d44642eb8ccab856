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

static void learn_broker(struct mr_client *client, const Mr__Broker *news)
{
    struct mr_address address = {.port = news->port};
    snprintf(address.host, sizeof address.host, "%s", news->host);
    struct mr_broker *broker = mr_cluster_broker(client, news->id);
    if (broker) /* For its next connection. */
        broker->address = address;
    else
        broker = add_broker(client, news->id, &address);
    broker->is_listed = true;
}

void mr_cluster_learn_coordinator(struct mr_client *client, const Mr__Coordinator *news)
{
    pthread_mutex_lock(&client->lock);
    learn_broker(client,
                 &(Mr__Broker){.id = news->broker_id, .host = news->host, .port = news->port});
    pthread_mutex_unlock(&client->lock);
}

/* A broker that has yet to hear of an election must not send us back to the old leader. */
static void learn_leader(struct mr_client *client, struct mr_leader *leader,
                         const Mr__MetadataPartition *news)
{
    if (news->leader_epoch >= 0 && news->leader_epoch < leader->epoch)
        return;
    struct mr_broker *broker = mr_cluster_broker(client, news->leader);
    if (leader->broker && leader->broker != broker)
        leader->broker->was_deposed = true;
    *leader = (struct mr_leader){broker, news->leader_epoch};
}

static void learn_partitions(struct mr_client *client, struct mr_topic *topic,
                             const Mr__MetadataTopic *news)
{
    struct mr_id id = mr_id_from(news->topic_id);
    if (!mr_id_is_set(&id) || !mr_id_equal(&id, &topic->id)) /* Its epochs may start again. */
        topic->partition_count = 0;
    topic->id = id;
    if ((size_t)topic->partition_count < news->n_partitions)
        topic->leaders = mr_realloc(topic->leaders, news->n_partitions, sizeof *topic->leaders);
    while ((size_t)topic->partition_count < news->n_partitions)
        topic->leaders[topic->partition_count++] = (struct mr_leader){.epoch = -1};
    for (size_t i = 0; i < news->n_partitions; i++) {
        const Mr__MetadataPartition *partition = news->partitions[i];
        if ((size_t)partition->index < news->n_partitions)
            learn_leader(client, &topic->leaders[partition->index], partition);
    }
    if (topic->slot_count < topic->partition_count)
        topic->slots = mr_realloc(topic->slots, news->n_partitions, sizeof(void *));
    while (topic->slot_count < topic->partition_count)
        topic->slots[topic->slot_count++] = NULL;
}

static void learn_topic(struct mr_client *client, const Mr__MetadataTopic *news, bool is_alone)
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
    /* One broker may have yet to hear of a new topic, so the next is asked too. */
    bool is_denied = news->error == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION;
    topic->missing = is_denied && (topic->was_denied || is_alone);
    topic->was_denied = is_denied;
    if (is_denied && !topic->missing)
        mr_refresh_soon(client);
    if (usable)
        learn_partitions(client, topic, news);
    client->role->on_topic(client, topic);
}

/* A frozen broker closes nothing, so its requests would wait out request.timeout.ms. */
static void forsake(struct mr_broker *broker, int64_t now_ms)
{
    if ((!broker->is_listed || broker->was_deposed) && mr_link_is_overdue(&broker->data, now_ms))
        mr_link_reset(&broker->data);
    if (!broker->is_listed && mr_link_is_overdue(&broker->control, now_ms))
        mr_link_reset(&broker->control);
    broker->was_deposed = false;
}

void mr_cluster_learn(struct mr_client *client, const Mr__MetadataResponse *metadata)
{
    pthread_mutex_lock(&client->lock);
    for (size_t i = 0; i < client->broker_count; i++)
        client->brokers[i]->is_listed = false;
    for (size_t i = 0; i < metadata->n_brokers; i++)
        learn_broker(client, metadata->brokers[i]);
    for (size_t i = 0; client->role && i < metadata->n_topics; i++)
        learn_topic(client, metadata->topics[i], metadata->n_brokers < 2);
    pthread_mutex_unlock(&client->lock);
    client->reached = true;
    for (size_t i = client->seed_count; i < client->broker_count; i++)
        forsake(client->brokers[i], mr_now_ms());
    mr_refresh_when_old(client);
    mr_client_poke(client);
}

struct mr_channel *mr_cluster_route(struct mr_client *client, struct mr_topic *topic,
                                    int32_t partition)
{
    struct mr_broker *leader = mr_topic_leader(topic, partition);
    topic->needed = topic->missing;
    if (!leader || leader->data.failure.code != MR_OK)
        mr_refresh_soon(client);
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
    mr_refresh_init(client);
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
