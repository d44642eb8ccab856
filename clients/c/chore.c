/* The requests that the loop makes for a group, and the search for its coordinator. */
#include "clients/c/ask.h"
#include "clients/c/seat.h"

enum { FIND_TIMEOUT_MS = 2000, REFUSED_PAUSE_MS = 1000 };

struct mr_chore *mr_chore_new(mr_consumer *consumer,
                              void (*on_end)(struct mr_chore *, void *, const struct mr_err *))
{
    struct mr_chore *chore = MR_NEW(struct mr_chore);
    *chore = (struct mr_chore){consumer, on_end, .sent_ms = mr_now_ms()};
    return chore;
}

static void on_reply(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct mr_chore *chore = context;
    mr_consumer *consumer = chore->consumer;
    if (response && chore->errand.api == MR_API_OF(METADATA))
        mr_cluster_learn(&consumer->client, response->body);
    pthread_mutex_lock(&consumer->client.lock);
    chore->on_end(chore, response ? response->body : NULL, err);
    struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link)
        if (feed->chore == chore)
            feed->chore = NULL;
    pthread_mutex_unlock(&consumer->client.lock);
    mr_response_free(response);
    mr_arena_free(&chore->arena);
    free(chore);
    mr_client_poke(&consumer->client);
}

void mr_chore_send(struct mr_chore *chore, struct mr_link *link, mr_api api, void *body,
                   int64_t timeout_ms)
{
    if (!timeout_ms)
        timeout_ms = chore->consumer->client.config.client.request_timeout_ms;
    chore->errand =
        (struct mr_errand){api, body, chore->sent_ms + timeout_ms, on_reply, .context = chore};
    mr_link_send(link, &chore->errand);
}

struct mr_feed *mr_chore_feed(const struct mr_chore *chore, const char *topic, int32_t index)
{
    struct mr_feed *feed = mr_feed_find(mr_cluster_topic(&chore->consumer->client, topic), index);
    return feed && feed->chore == chore ? feed : NULL;
}

void mr_seat_alert(mr_consumer *consumer)
{
    consumer->seat->has_news = true;
    consumer->seat->attend_at_ms = 0;
    mr_consumer_nudge(consumer);
}

void mr_seat_report(mr_consumer *consumer, const struct mr_err *err)
{
    consumer->seat->report = *err;
    mr_err_prefix(&consumer->seat->report, "group \"%.100s\"", consumer->config->group_id);
    mr_seat_alert(consumer);
}

/* Tells the user, once in each request.timeout.ms, of a coordinator that cannot be reached. */
static void note_outage(mr_consumer *consumer, int64_t now_ms)
{
    struct mr_seat *seat = consumer->seat;
    int64_t patience_ms = consumer->client.config.client.request_timeout_ms;
    if (!seat->troubled_since_ms)
        seat->troubled_since_ms = now_ms;
    if (now_ms - seat->troubled_since_ms < patience_ms)
        return;
    seat->troubled_since_ms = now_ms;
    struct mr_err err = seat->trouble;
    mr_err_prefix(&err, "out of reach for %" PRId64 " ms, and the consumer keeps trying",
                  patience_ms);
    mr_seat_report(consumer, &err);
}

void mr_seat_stumble(mr_consumer *consumer, const struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    int64_t now_ms = mr_now_ms();
    seat->trouble = *err;
    seat->retry_at_ms =
        now_ms + mr_backoff_next(&seat->backoff, consumer->client.config.client.retry_backoff_ms);
    seat->is_found &= !mr_coordinator_may_have_moved(err->code);
    if (mr_code_is_retriable(err->code)) {
        note_outage(consumer, now_ms);
    } else if (err->code != MR_ERR_UNRELEASED_INSTANCE_ID ||
               now_ms - seat->lease_until_ms > 2 * consumer->config->session_timeout_ms) {
        /* A static member's last process keeps its place until its session ends. */
        seat->refusal = *err;
        seat->retry_at_ms = now_ms + REFUSED_PAUSE_MS;
        mr_seat_report(consumer, err);
    }
}

static void on_found(struct mr_chore *chore, void *body, const struct mr_err *err)
{
    struct mr_seat *seat = chore->consumer->seat;
    struct mr_err failure;
    const Mr__Coordinator *found = body ? mr_coordinator_in(body, &failure) : NULL;
    seat->is_finding = false;
    if (!found) {
        mr_seat_stumble(chore->consumer, body ? &failure : err);
        return;
    }
    if (found->port != seat->address.port || strcmp(found->host, seat->address.host) != 0) {
        /* What waits for the old one fails now, and its handlers take the lock. */
        pthread_mutex_unlock(&chore->consumer->client.lock);
        mr_link_reset(&seat->link);
        pthread_mutex_lock(&chore->consumer->client.lock);
        seat->address.port = found->port;
        snprintf(seat->address.host, sizeof seat->address.host, "%s", found->host);
    }
    seat->is_found = true;
}

bool mr_seat_can_ask(mr_consumer *consumer, int64_t now_ms)
{
    struct mr_seat *seat = consumer->seat;
    if (now_ms < seat->retry_at_ms || seat->is_finding)
        return false;
    if (seat->is_found)
        return true;
    struct mr_chore *chore = mr_chore_new(consumer, on_found);
    Mr__FindCoordinatorRequest *request = MR_MESSAGE(&chore->arena, find_coordinator_request);
    request->keys = (char **)&consumer->config->group_id;
    request->n_keys = 1;
    seat->is_finding = true;
    mr_chore_send(chore, mr_any_link(&consumer->client), MR_API_OF(FIND_COORDINATOR), request,
                  FIND_TIMEOUT_MS);
    return false;
}

int64_t mr_seat_pump(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat;
    pthread_mutex_lock(&consumer->client.lock);
    int64_t now_ms = mr_now_ms();
    /* In this order, what one settles the next can tell the coordinator. */
    int64_t commit_ms = mr_commits_pump(consumer, now_ms);
    int64_t claim_ms = mr_claims_pump(consumer, now_ms);
    int64_t alarm_ms = mr_heartbeat_pump(consumer, now_ms);
    if (seat->retry_at_ms > now_ms)
        alarm_ms = MR_MIN(alarm_ms, seat->retry_at_ms);
    if (seat->attend_at_ms <= now_ms)
        seat->attend_at_ms = 0;
    else if (seat->stride_mask)
        alarm_ms = MR_MIN(alarm_ms, seat->attend_at_ms);
    pthread_mutex_unlock(&consumer->client.lock);
    pthread_cond_broadcast(&seat->progress);
    return MR_MIN(alarm_ms, MR_MIN(commit_ms, claim_ms));
}
