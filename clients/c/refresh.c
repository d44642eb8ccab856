#include "clients/c/refresh.h"

#include "clients/c/cluster.h"

enum { OVERDUE_REFRESH_MS = 200 };

/* How likely a broker is to answer. */
enum promise { HANGING, FAILED, UNLISTED, SOUND };

static enum promise promise_of(const struct mr_broker *broker, int64_t now_ms)
{
    if (mr_link_is_overdue(&broker->control, now_ms) || mr_link_is_overdue(&broker->data, now_ms))
        return HANGING;
    if (mr_link_has_just_failed(&broker->control, now_ms) ||
        mr_link_has_just_failed(&broker->data, now_ms))
        return FAILED;
    return broker->is_listed ? SOUND : UNLISTED;
}

/* Moves *turn to the first of the most promising brokers, starting with that one. */
static struct mr_broker *choose(const struct mr_client *client, size_t *turn)
{
    int64_t now_ms = mr_now_ms();
    size_t first = *turn % client->broker_count, best = first;
    for (size_t i = 1; i < client->broker_count; i++) {
        size_t next = (first + i) % client->broker_count;
        if (promise_of(client->brokers[next], now_ms) > promise_of(client->brokers[best], now_ms))
            best = next;
    }
    return client->brokers[*turn = best];
}

struct mr_link *mr_any_link(struct mr_client *client)
{
    client->asked += client->brokers[client->asked]->control.failure.code != MR_OK;
    return &choose(client, &client->asked)->control;
}

void mr_refresh_when_old(struct mr_client *client)
{
    if (client->topics && !mr_timer_is_running(&client->refresh_timer))
        mr_timer_start(&client->refresh_timer, client->config.client.metadata_max_age_ms);
}

static void on_refreshed(void *context, struct mr_response *response,
                         MR_UNUSED const struct mr_err *err)
{
    struct mr_broker *broker = context;
    struct mr_client *client = broker->control.client;
    mr_arena_free(&broker->refresh_arena);
    broker->refresh.body = NULL;
    client->refreshing = false;
    if (response)
        mr_cluster_learn(client, response->body);
    mr_response_free(response);
    mr_refresh_when_old(client);
    mr_client_poke(client);
}

static Mr__MetadataRequest *build_request(struct mr_client *client, struct mr_arena *arena)
{
    Mr__MetadataRequest *request = MR_MESSAGE(arena, metadata_request);
    /* Only a topic that records wait for may come back from deletion. Permission to create covers a
     * whole request, so those take turns with the rest. */
    bool needed = false;
    for (struct mr_topic *topic = client->topics; topic; topic = topic->hh.next)
        needed |= topic->needed;
    client->creating = needed && client->create_topics && !client->creating;
    request->allow_auto_create = client->creating;
    MR_REPEAT(arena, request, topics, topic_name, HASH_COUNT(client->topics));
    request->n_topics = 0;
    for (struct mr_topic *topic = client->topics; topic; topic = topic->hh.next) {
        if (topic->needed || !client->creating)
            request->topics[request->n_topics++]->name = topic->name;
        topic->needed = false;
    }
    return request;
}

static void ask_next(struct mr_client *client)
{
    client->refreshed++;
    struct mr_broker *broker = choose(client, &client->refreshed);
    if (broker->refresh.body)
        return;
    client->refreshing = true;
    broker->refresh = (struct mr_errand){
        .api = MR_API_OF(METADATA),
        .body = build_request(client, &broker->refresh_arena),
        .deadline_ms = mr_deadline_ms(client->config.client.request_timeout_ms),
        .on_reply = on_refreshed,
        .context = broker,
    };
    mr_link_send(&broker->control, &broker->refresh);
}

static void on_refresh_timer(struct mr_timer *timer)
{
    struct mr_client *client = MR_CONTAINER(timer, struct mr_client, refresh_timer);
    client->refresh_soon = false;
    ask_next(client);
}

void mr_refresh_soon(struct mr_client *client)
{
    if (client->refreshing || client->refresh_soon)
        return;
    int64_t first_ms = client->config.client.retry_backoff_ms;
    client->refresh_soon = true;
    mr_timer_start(&client->refresh_timer,
                   mr_backoff_next(&client->refresh_backoff, first_ms) - first_ms);
}

void mr_refresh_watch(struct mr_client *client, int64_t at_ms)
{
    if (at_ms < client->watch_at_ms) {
        client->watch_at_ms = at_ms;
        mr_timer_start(&client->watch_timer, MR_MAX(at_ms - mr_now_ms(), 1));
    }
}

static void on_watch_timer(struct mr_timer *timer)
{
    struct mr_client *client = MR_CONTAINER(timer, struct mr_client, watch_timer);
    int64_t now_ms = mr_now_ms(), due_ms = INT64_MAX;
    bool has_other = false;
    for (size_t i = 0; i < client->broker_count; i++) {
        const struct mr_broker *broker = client->brokers[i];
        due_ms = MR_MIN(due_ms, mr_link_due_ms(&broker->control));
        due_ms = MR_MIN(due_ms, mr_link_due_ms(&broker->data));
        has_other |= promise_of(broker, now_ms) != HANGING;
    }
    client->watch_at_ms = INT64_MAX;
    mr_refresh_watch(client, due_ms > now_ms ? due_ms : now_ms + OVERDUE_REFRESH_MS);
    if (due_ms <= now_ms && has_other && client->reached)
        ask_next(client);
}

void mr_refresh_init(struct mr_client *client)
{
    client->watch_at_ms = INT64_MAX;
    mr_timer_init(&client->refresh_timer, client->loop, on_refresh_timer);
    mr_timer_init(&client->watch_timer, client->loop, on_watch_timer);
}
