#include "clients/c/ask.h"

#include <semaphore.h>

enum { KAFKA_CREATION_MS = 3000, SHORTEST_TRY_MS = 100 };

struct waiter {
    struct mr_client *client;
    int32_t broker_id;
    struct mr_task task;
    struct mr_errand errand;
    struct mr_response *response;
    struct mr_err *err;
    sem_t done;
};

static void learn(const struct waiter *waiter, const void *body)
{
    const Mr__Coordinator *coordinator;
    if (waiter->errand.api == MR_API_OF(METADATA)) {
        Mr__MetadataResponse news = *(const Mr__MetadataResponse *)body;
        if (((Mr__MetadataRequest *)waiter->errand.body)
                ->all_topics) /* Or it would watch them all. */
            news.n_topics = 0;
        mr_cluster_learn(waiter->client, &news);
    } else if (waiter->errand.api == MR_API_OF(FIND_COORDINATOR) &&
               (coordinator = mr_coordinator_in(body, &(struct mr_err){0}))) {
        mr_cluster_learn_coordinator(waiter->client, coordinator);
    }
}

static void on_reply(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct waiter *waiter = context;
    if (!response)
        *waiter->err = *err;
    else
        learn(waiter, response->body);
    waiter->response = response;
    sem_post(&waiter->done);
}

static void start(struct mr_task *task)
{
    struct waiter *waiter = MR_CONTAINER(task, struct waiter, task);
    struct mr_broker *broker = mr_cluster_broker(waiter->client, waiter->broker_id);
    if (broker || waiter->broker_id == MR_ANY_BROKER) {
        mr_link_send(broker ? &broker->control : mr_any_link(waiter->client), &waiter->errand);
        return;
    }
    mr_err_format(waiter->err, MR_ERR_BROKER_NOT_AVAILABLE, "the cluster has no live broker %d",
                  waiter->broker_id);
    sem_post(&waiter->done);
}

static struct mr_response *ask_broker(struct mr_client *client, const struct mr_question *question,
                                      int64_t deadline_ms, struct mr_err *err)
{
    int64_t limit_ms = mr_deadline_ms(client->config.client.request_timeout_ms);
    deadline_ms = MR_MAX(deadline_ms, mr_deadline_ms(SHORTEST_TRY_MS));
    struct waiter waiter = {client, question->broker_id, .task.run = start, .err = err};
    waiter.errand = (struct mr_errand){question->api, question->body, MR_MIN(deadline_ms, limit_ms),
                                       on_reply, .context = &waiter};
    sem_init(&waiter.done, 0, 0);
    mr_loop_post(client->loop, &waiter.task);
    while (sem_wait(&waiter.done) != 0) {
    }
    sem_destroy(&waiter.done);
    if (waiter.response && question->judge &&
        question->judge(question->context, waiter.response->body, err) != MR_OK) {
        mr_response_free(waiter.response);
        return NULL;
    }
    return waiter.response;
}

const Mr__Coordinator *mr_coordinator_in(const Mr__FindCoordinatorResponse *response,
                                         struct mr_err *err)
{
    const Mr__Coordinator *found = response->n_coordinators == 1 ? response->coordinators[0] : NULL;
    if (found && !found->error)
        return found;
    if (found)
        mr_err_from_reply(err, found->error, found->error_message);
    else
        mr_err_strange_reply(err);
    return NULL;
}

bool mr_coordinator_may_have_moved(int code)
{
    return code == MR_ERR_NOT_COORDINATOR || code == MR_ERR_COORDINATOR_NOT_AVAILABLE ||
           code == MR_ERR_NETWORK_EXCEPTION || code == MR_ERR_REQUEST_TIMED_OUT;
}

static int judge_coordinator(void *broker_id, void *body, struct mr_err *err)
{
    const Mr__Coordinator *found = mr_coordinator_in(body, err);
    if (!found)
        return mr_err_wrap(err, "find the coordinator");
    *(int32_t *)broker_id = found->broker_id;
    return MR_OK;
}

struct mr_response *mr_ask_once(struct mr_client *client, const struct mr_question *question,
                                int64_t deadline_ms, struct mr_err *err)
{
    if (question->broker_id >= MR_ANY_BROKER)
        return ask_broker(client, question, deadline_ms, err);
    Mr__FindCoordinatorRequest request = MR__FIND_COORDINATOR_REQUEST__INIT;
    request.key_type = question->broker_id == MR_TXN_COORDINATOR;
    request.keys = (char **)&question->key;
    request.n_keys = 1;
    struct mr_known_coordinator *known = &client->coordinators[request.key_type];
    if (!known->key || strcmp(known->key, question->key) != 0) {
        struct mr_question search = {MR_API_OF(FIND_COORDINATOR), &request, MR_ANY_BROKER,
                                     judge_coordinator, .context = &known->broker_id};
        struct mr_response *found = ask_broker(client, &search, deadline_ms, err);
        if (!found)
            return NULL;
        mr_response_free(found);
        free(known->key);
        known->key = mr_strdup(question->key);
    }
    struct mr_question aimed = *question;
    aimed.broker_id = known->broker_id;
    struct mr_response *response = ask_broker(client, &aimed, deadline_ms, err);
    if (!response && mr_coordinator_may_have_moved(err->code)) {
        free(known->key);
        known->key = NULL;
    }
    return response;
}

bool mr_ask_may_retry(struct mr_client *client, struct mr_backoff *backoff, int64_t deadline_ms,
                      const struct mr_err *err)
{
    int64_t pause_ms = mr_backoff_next(
        backoff, mr_first_pause_ms(client->config.client.retry_backoff_ms, err->code));
    if (!mr_code_is_retriable(err->code) || err->code == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION ||
        backoff->until_ms + SHORTEST_TRY_MS > deadline_ms)
        return false;
    struct timespec pause = mr_timespec(pause_ms);
    nanosleep(&pause, NULL);
    return true;
}

/* A wrong address looks like an outage, but only a client that once had an answer can hope that it
 * will pass. So the first contact gives up early. */
static int reach(struct mr_client *client, int64_t deadline_ms, struct mr_err *err)
{
    const struct mr_client_config *config = &client->config.client;
    Mr__MetadataRequest request = MR__METADATA_REQUEST__INIT;
    struct mr_question question = {MR_API_OF(METADATA), &request, .broker_id = MR_ANY_BROKER};
    int64_t patience_ms = MR_MIN(deadline_ms, mr_deadline_ms(config->connect_timeout_ms));
    struct mr_backoff backoff = {0};
    for (size_t tries = 1; !client->reached; tries++) {
        int64_t limit_ms = mr_deadline_ms(config->connect_timeout_ms);
        mr_response_free(mr_ask_once(client, &question, MR_MIN(deadline_ms, limit_ms), err));
        if (client->reached || tries % client->seed_count ||
            mr_ask_may_retry(client, &backoff, patience_ms, err))
            continue;
        struct mr_err cause = *err;
        bool maybe_kafka =
            config->protocol == MR_PROTOCOL_NATIVE && !strstr(cause.message, "cannot connect");
        return mr_err_set(err, cause.code,
                          "%s; check that a broker is running at %s, or give its address "
                          "(bootstrap.servers)%s",
                          cause.message, config->bootstrap_servers,
                          maybe_kafka ? "; if it is Apache Kafka, set protocol=kafka" : "");
    }
    return MR_OK;
}

struct mr_response *mr_ask(struct mr_client *client, const struct mr_question *question,
                           int64_t timeout_ms, struct mr_err *err)
{
    int64_t deadline_ms = mr_deadline_ms(timeout_ms);
    if (reach(client, deadline_ms, err) != MR_OK)
        return NULL;
    struct mr_backoff backoff = {0};
    struct mr_response *response;
    struct mr_err earlier = {0};
    while (!(response = mr_ask_once(client, question, deadline_ms, err)) &&
           mr_ask_may_retry(client, &backoff, deadline_ms, err))
        earlier = *err;
    /* A try that the deadline cut short does not show the cause, and its outcome is unknown. */
    if (!response && earlier.code && err->code == MR_ERR_REQUEST_TIMED_OUT)
        mr_err_format(err, err->code, "%.400s; a last try got no answer in time", earlier.message);
    return response;
}

int mr_ask_only(struct mr_client *client, const struct mr_question *question, struct mr_err *err)
{
    struct mr_response *response =
        mr_ask(client, question, client->config.client.api_timeout_ms, err);
    int rc = response ? MR_OK : mr_err_failed(err);
    mr_response_free(response);
    return rc;
}

/* Kafka calls a topic unknown while it creates it, so that is believed only after *context. */
static int judge_topic(void *context, void *body, struct mr_err *err)
{
    const Mr__MetadataResponse *metadata = body;
    if (metadata->n_topics != 1)
        return mr_err_strange_reply(err);
    const Mr__MetadataTopic *topic = metadata->topics[0];
    if (topic->error == MR_OK && topic->n_partitions)
        return MR_OK;
    if (topic->error == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION && mr_now_ms() >= *(int64_t *)context)
        return mr_err_set(err, topic->error,
                          "the topic \"%.250s\" does not exist; check its name, or create it",
                          topic->name);
    if (topic->error == MR_OK || topic->error == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION)
        mr_err_format(err, MR_ERR_LEADER_NOT_AVAILABLE, "it is still being created");
    else
        mr_err_from_reply(err, topic->error, topic->error_message);
    return mr_err_wrap(err, "topic \"%.100s\"", topic->name);
}

struct mr_response *mr_ask_topic(struct mr_client *client, const char *name, bool create,
                                 int64_t timeout_ms, struct mr_err *err)
{
    if (mr_check_text("the topic's name", name, err) != MR_OK)
        return NULL;
    Mr__TopicName topic = MR__TOPIC_NAME__INIT;
    topic.name = (char *)name;
    Mr__MetadataRequest request = MR__METADATA_REQUEST__INIT;
    request.n_topics = 1;
    request.topics = (Mr__TopicName *[]){&topic};
    request.allow_auto_create = create;
    bool slow = create && client->config.client.protocol == MR_PROTOCOL_KAFKA;
    int64_t known_by_ms = slow ? mr_deadline_ms(KAFKA_CREATION_MS) : 0;
    struct mr_question question = {MR_API_OF(METADATA), &request, MR_ANY_BROKER, judge_topic,
                                   .context = &known_by_ms};
    return mr_ask(client, &question, timeout_ms, err);
}

struct search {
    const char *topic;
    int32_t first, count;
    int64_t timestamp_ms;
    int32_t *leaders;
    int64_t *offsets; /* Negative until found. */
    int64_t tries;
};

static int judge_offsets(void *context, void *body, struct mr_err *err)
{
    struct search *search = context;
    const Mr__ListOffsetsResponse *response = body;
    if (response->n_topics != 1)
        return mr_err_strange_reply(err);
    for (size_t i = 0; i < response->topics[0]->n_partitions; i++) {
        const Mr__OffsetsPartition *found = response->topics[0]->partitions[i];
        if (found->index < search->first || found->index - search->first >= search->count)
            return mr_err_strange_reply(err);
        if (found->error == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION) /* Its leader has yet to hear. */
            return mr_err_from_reply(err, MR_ERR_NOT_LEADER_OR_FOLLOWER, NULL);
        if (found->error)
            return mr_err_from_reply(err, found->error, found->error_message);
        if (found->offset >= 0)
            search->offsets[found->index - search->first] = found->offset;
    }
    return MR_OK;
}

static int ask_leader(struct mr_client *client, struct search *search, int32_t leader,
                      int64_t deadline_ms, struct mr_err *err)
{
    struct mr_arena arena = {0};
    Mr__ListOffsetsRequest *request = MR_MESSAGE(&arena, list_offsets_request);
    Mr__OffsetsTopic *topic = *MR_REPEAT(&arena, request, topics, offsets_topic, 1);
    request->read_committed = client->read_committed;
    topic->name = (char *)search->topic;
    MR_REPEAT(&arena, topic, partitions, offsets_partition, (size_t)search->count);
    topic->n_partitions = 0;
    for (int32_t i = 0; i < search->count; i++) {
        if (search->leaders[i] != leader)
            continue;
        Mr__OffsetsPartition *partition = topic->partitions[topic->n_partitions++];
        partition->index = search->first + i;
        /* The end comes first. Were it asked for last, records could slip in before it. */
        partition->timestamp_ms = MR_MIN(search->timestamp_ms, MR_OFFSET_END);
    }
    struct mr_question question = {MR_API_OF(LIST_OFFSETS), request, leader, judge_offsets,
                                   .context = search};
    struct mr_response *response = mr_ask_once(client, &question, deadline_ms, err);
    if (response && search->timestamp_ms >= 0) {
        mr_response_free(response);
        for (size_t i = 0; i < topic->n_partitions; i++)
            topic->partitions[i]->timestamp_ms = search->timestamp_ms;
        response = mr_ask_once(client, &question, deadline_ms, err);
    }
    int rc = response ? MR_OK : mr_err_failed(err);
    mr_response_free(response);
    mr_arena_free(&arena);
    return rc;
}

static int find_leaders(struct mr_client *client, struct search *search, int64_t deadline_ms,
                        struct mr_err *err)
{
    int64_t left_ms = MR_MAX(deadline_ms - mr_now_ms(), 0);
    struct mr_response *response = mr_ask_topic(client, search->topic, false, left_ms, err);
    if (!response)
        return mr_err_failed(err);
    const Mr__MetadataTopic *topic = ((Mr__MetadataResponse *)response->body)->topics[0];
    int32_t count = (int32_t)topic->n_partitions;
    for (int32_t i = 0; i < search->count; i++)
        search->leaders[i] = -1;
    for (int32_t i = 0; i < count; i++) {
        int64_t at = (int64_t)topic->partitions[i]->index - search->first;
        if (at >= 0 && at < search->count)
            search->leaders[at] = topic->partitions[i]->leader;
    }
    mr_response_free(response);
    if (search->first < 0 || search->first > count - search->count)
        return mr_err_no_partition(err, search->topic, search->first, count);
    return MR_OK;
}

/* Saves asking about a whole topic for each of its partitions. */
static bool recall_leaders(struct mr_client *client, struct search *search)
{
    pthread_mutex_lock(&client->lock);
    const struct mr_topic *topic = search->topic ? mr_cluster_topic(client, search->topic) : NULL;
    bool known = topic && search->first >= 0;
    for (int32_t i = 0; known && i < search->count; i++) {
        const struct mr_broker *leader = mr_topic_leader(topic, search->first + i);
        known = leader != NULL;
        search->leaders[i] = leader ? leader->id : -1;
    }
    pthread_mutex_unlock(&client->lock);
    return known;
}

static int search_once(struct mr_client *client, struct search *search, int64_t deadline_ms,
                       struct mr_err *err)
{
    bool first_try = search->tries++ == 0;
    if (!(first_try && recall_leaders(client, search)) &&
        find_leaders(client, search, deadline_ms, err) != MR_OK)
        return err->code;
    memset(search->offsets, -1, (size_t)search->count * sizeof *search->offsets);
    for (int32_t i = 0; i < search->count; i++) {
        int rc = MR_OK;
        if (search->leaders[i] < 0)
            rc = mr_err_from_reply(err, MR_ERR_LEADER_NOT_AVAILABLE, NULL);
        else if (search->offsets[i] < 0)
            rc = ask_leader(client, search, search->leaders[i], deadline_ms, err);
        if (rc != MR_OK || (search->offsets[i] < 0 && mr_err_strange_reply(err)))
            return mr_err_wrap(err, "find an offset in %s-%d", search->topic, search->first + i);
    }
    return MR_OK;
}

int mr_ask_offsets(struct mr_client *client, const char *topic, int32_t first, int32_t count,
                   int64_t timestamp_ms, int64_t *offsets, struct mr_err *err)
{
    if (timestamp_ms < MR_OFFSET_BEGINNING)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "%" PRId64 " is negative, but neither the beginning nor the end",
                          timestamp_ms);
    int64_t deadline_ms = mr_deadline_ms(client->config.client.api_timeout_ms);
    struct search search = {
        topic, first, count, timestamp_ms, mr_calloc((size_t)count, sizeof(int32_t)), offsets, 0};
    struct mr_backoff backoff = {0};
    int rc;
    do
        rc = search_once(client, &search, deadline_ms, err);
    while (rc != MR_OK && client->reached && mr_ask_may_retry(client, &backoff, deadline_ms, err));
    free(search.leaders);
    return rc;
}

int mr_check_text(const char *what, const char *text, struct mr_err *err)
{
    if (!text)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "%s is NULL", what);
    if (strlen(text) > MR_STRING_MAX_BYTES)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "%s is longer than %d bytes", what,
                          MR_STRING_MAX_BYTES);
    return MR_OK;
}

int mr_err_no_partition(struct mr_err *err, const char *topic, int32_t partition, int32_t count)
{
    return mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                      "the topic \"%s\" has no partition %d; its partitions are 0 to %d", topic,
                      partition, count - 1);
}

int mr_err_strange_reply(struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_UNKNOWN_SERVER_ERROR,
                      "the broker's answer does not match what was asked");
}
