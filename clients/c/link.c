#include "clients/c/link.h"

#include "clients/c/refresh.h"

enum { OVERDUE_MS = 500, FAILURE_MEMORY_MS = 5000 };

int64_t mr_backoff_next(struct mr_backoff *backoff, int64_t first_pause_ms)
{
    int64_t now_ms = mr_now_ms(), longest_ms = MR_MAX(first_pause_ms, 400);
    bool quiet = !backoff->pause_ms || now_ms - backoff->until_ms > longest_ms;
    backoff->pause_ms = quiet ? first_pause_ms : MR_MIN(2 * backoff->pause_ms, longest_ms);
    backoff->until_ms = now_ms + backoff->pause_ms;
    return backoff->pause_ms;
}

static void expect_life(struct mr_link *link, int64_t hold_ms)
{
    link->due_ms = mr_now_ms() + hold_ms + OVERDUE_MS;
    mr_refresh_watch(link->client, link->due_ms);
}

void mr_link_await(struct mr_link *link, int64_t hold_ms)
{
    if (!link->awaited++)
        expect_life(link, hold_ms);
}

void mr_link_arrive(struct mr_link *link)
{
    if (--link->awaited)
        expect_life(link, 0);
}

int64_t mr_link_due_ms(const struct mr_link *link)
{
    bool is_waiting = link->channel && (link->awaited || !mr_channel_is_ready(link->channel));
    return is_waiting ? link->due_ms : INT64_MAX;
}

bool mr_link_has_just_failed(const struct mr_link *link, int64_t now_ms)
{
    return link->failure.code != MR_OK && now_ms < link->backoff.until_ms + FAILURE_MEMORY_MS;
}

static void stop_waiting(struct mr_errand *errand)
{
    TAILQ_REMOVE(&errand->link->errands, errand, waiting);
    mr_timer_stop(&errand->timer);
}

static void fail_errand(struct mr_errand *errand, const struct mr_err *err)
{
    stop_waiting(errand);
    errand->on_reply(errand->context, NULL, err);
}

static void on_errand_timer(struct mr_timer *timer)
{
    struct mr_errand *errand = MR_CONTAINER(timer, struct mr_errand, timer);
    struct mr_err err;
    mr_err_format(&err, MR_ERR_NETWORK_EXCEPTION, "cannot connect to %s: it does not answer",
                  mr_address_text(errand->link->address).text);
    errand->link->failure = err;
    fail_errand(errand, &err);
}

static void on_errand_reply(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct mr_errand *errand = context;
    mr_link_arrive(errand->link);
    errand->on_reply(errand->context, response, err);
}

static void send_errands(struct mr_link *link)
{
    for (struct mr_errand *errand; (errand = TAILQ_FIRST(&link->errands));) {
        stop_waiting(errand);
        mr_link_await(link, 0);
        mr_channel_call(link->channel, errand->api, errand->body, errand->deadline_ms - mr_now_ms(),
                        on_errand_reply, errand);
    }
}

static void on_ready(void *owner)
{
    struct mr_link *link = owner;
    link->failure.code = MR_OK;
    send_errands(link);
    mr_client_poke(link->client);
}

static void on_closed(void *owner, const struct mr_err *err)
{
    struct mr_link *link = owner;
    link->channel = NULL;
    link->failure = *err;
    mr_timer_start(&link->rest,
                   mr_backoff_next(&link->backoff, link->client->config.client.retry_backoff_ms));
    while (!TAILQ_EMPTY(&link->errands))
        fail_errand(TAILQ_FIRST(&link->errands), err);
    mr_client_poke(link->client);
}

static void on_rested(struct mr_timer *timer)
{
    mr_client_poke(MR_CONTAINER(timer, struct mr_link, rest)->client);
}

void mr_link_init(struct mr_link *link, struct mr_client *client, const struct mr_address *address)
{
    *link = (struct mr_link){.client = client, .address = address};
    TAILQ_INIT(&link->errands);
    mr_timer_init(&link->rest, client->loop, on_rested);
}

void mr_link_reset(struct mr_link *link)
{
    struct mr_channel *channel = link->channel;
    link->channel = NULL;
    mr_timer_stop(&link->rest);
    while (!TAILQ_EMPTY(&link->errands))
        fail_errand(TAILQ_FIRST(&link->errands),
                    &(struct mr_err){MR_ERR_NETWORK_EXCEPTION, "the connection was closed"});
    mr_channel_close(channel);
}

static void open_channel(struct mr_link *link)
{
    struct mr_client *client = link->client;
    expect_life(link, 0);
    link->channel = mr_channel_open(&(struct mr_channel_config){
        .loop = client->loop,
        .pool = client->resolvers,
        .address = *link->address,
        .protocol = (enum mr_protocol)client->config.client.protocol,
        .client_id = client->config.client.client_id,
        .connect_timeout_ms = client->config.client.connect_timeout_ms,
        .on_ready = on_ready,
        .on_closed = on_closed,
        .owner = link,
    });
}

struct mr_channel *mr_link_channel(struct mr_link *link)
{
    if (!link->channel && !mr_timer_is_running(&link->rest))
        open_channel(link);
    return link->channel && mr_channel_is_ready(link->channel) ? link->channel : NULL;
}

void mr_link_send(struct mr_link *link, struct mr_errand *errand)
{
    errand->link = link;
    TAILQ_INSERT_TAIL(&link->errands, errand, waiting);
    mr_timer_init(&errand->timer, link->client->loop, on_errand_timer);
    mr_timer_start(&errand->timer, errand->deadline_ms - mr_now_ms());
    if (!link->channel) /* Whoever sends errands has a backoff of their own. */
        open_channel(link);
    else if (mr_channel_is_ready(link->channel))
        send_errands(link);
}
