/* A leader's side of replication. A follower's fetch stands until its partition has news, and the
 * requests that carried the fetches are held, to carry back whatever news comes first. So the cost
 * follows the partitions that move, and not those that exist. */
#include "broker/api/wait.h"
#include "broker/log/reader.h"
#include "broker/replica/inbox.h"
#include "common/base/clock.h"

enum {
    MAX_PARTITION_BYTES = 2 << 20,
    MAX_RESPONSE_BYTES = 4 << 20,
    MAX_HELD = MR_REPLICATE_WINDOW + 2,
    /* A high watermark goes with the next records. Without any, it waits this long for company. */
    WATERMARK_DELAY_MS = 8,
};

/* A fetch that stands. */
struct feed {
    struct mr_peer *peer;
    int64_t fetch_id;
    struct mr_watch appended, committed;
    struct mr_inbox_item urgent, casual;
    LIST_ENTRY(feed) link;
};

/* One follower's connection. */
struct mr_peer {
    struct mr_worker *worker;
    int32_t broker_id;
    _Atomic int64_t heard_ms;
    LIST_HEAD(, feed) feeds;
    struct mr_inbox *urgent, *casual; /* Feeds with records or errors; and with only offsets. */
    struct mr_request *held[MAX_HELD + 1]; /* The oldest first. */
    size_t held_count;
    struct mr_timer keepalive, watermark_delay;
    LIST_ENTRY(mr_peer) link;
};

/* Records to attach to a reply. It is apart from the feed, since a cold read outlasts that. */
struct shipment {
    struct mr_partition *partition;
    int64_t offset;
    int32_t leader_epoch;
    Mr__ReplicaReply *reply;
};

struct response {
    struct mr_errand errand;
    Mr__ReplicaReply **replies;
    struct shipment *cold;
    size_t reply_count, cold_count;
};

static Mr__ReplicaReply *add_reply(struct response *response, const struct mr_log_name *name,
                                   int64_t fetch_id)
{
    struct mr_arena *arena = &response->errand.request->arena;
    Mr__ReplicaReply *reply = MR_MESSAGE(arena, replica_reply);
    reply->topic_id = mr_id_bytes(arena, &name->topic_id);
    reply->index = name->partition;
    reply->fetch_id = fetch_id;
    MR_PUSH(response->replies, response->reply_count, reply);
    return reply;
}

/* The epoch is checked again afterwards: once it has ended, the log may be cut under the read. */
static int ship(const struct shipment *s, struct mr_arena *arena, bool may_wait)
{
    struct mr_bounds bounds;
    struct mr_err err;
    if (mr_partition_bounds(s->partition, s->leader_epoch, false, &bounds, &err) != MR_OK)
        return err.code;
    s->reply->high_watermark = bounds.high_watermark;
    s->reply->start_offset = bounds.cleaning.start_offset;
    s->reply->compacted_offset = bounds.cleaning.compacted_offset;
    s->reply->purgeable_offset = bounds.cleaning.purgeable_offset;
    if (s->offset >= bounds.end_offset)
        return MR_OK;
    struct mr_read read = {s->offset, bounds.end_offset, MAX_PARTITION_BYTES, true, may_wait};
    struct mr_range range;
    struct mr_slice slice;
    do {
        if (mr_log_find_range(s->partition->log, &read, &range, &err) != MR_OK ||
            mr_range_load(&range, false, may_wait, &slice, &err) != MR_OK)
            return err.code;
        if (!slice.len) /* It has just been compacted away. */
            slice.release(slice.owner);
    } while (!slice.len);
    s->reply->allows_gaps = mr_log_may_have_gaps(s->partition->log, s->offset);
    if (mr_partition_bounds(s->partition, s->leader_epoch, false, &bounds, &err) != MR_OK) {
        slice.release(slice.owner);
        return err.code;
    }
    s->reply->records = mr_records_new(arena, slice);
    return MR_OK;
}

static void ship_cold(struct mr_errand *errand)
{
    struct response *response = MR_CONTAINER(errand, struct response, errand);
    for (struct shipment *s = response->cold; s < response->cold + response->cold_count; s++) {
        s->reply->error = ship(s, &errand->request->arena, true);
        mr_partition_release(s->partition);
    }
}

static void send_response(struct mr_errand *errand)
{
    struct response *response = MR_CONTAINER(errand, struct response, errand);
    struct mr_request *req = errand->request;
    Mr__ReplicateResponse *out = req->out;
    out->n_replies = response->reply_count;
    out->replies = mr_arena_copy(&req->arena, response->replies, out->n_replies * sizeof(void *));
    free(response->replies);
    free(response->cold);
    mr_request_reply(req);
}

static void on_appended(struct mr_watch *watch)
{
    struct feed *feed = MR_CONTAINER(watch, struct feed, appended);
    mr_inbox_put(feed->peer->urgent, &feed->urgent);
}

static void on_committed(struct mr_watch *watch)
{
    struct feed *feed = MR_CONTAINER(watch, struct feed, committed);
    mr_inbox_put(feed->peer->casual, &feed->casual);
}

static void watch_commits(struct feed *feed, struct mr_heard heard)
{
    feed->committed = (struct mr_watch){feed->appended.partition, MR_MARK_NEWS,
                                        heard.high_watermark + 1, feed->appended.leader_epoch,
                                        .fire = on_committed,     .news = heard.news};
    mr_watch_start(&feed->committed);
}

static void end_feed(struct feed *feed)
{
    mr_watch_stop(&feed->committed);
    mr_watch_stop(&feed->appended);
    mr_inbox_remove(feed->peer->urgent, &feed->urgent);
    mr_inbox_remove(feed->peer->casual, &feed->casual);
    LIST_REMOVE(feed, link);
    free(feed);
}

/* Returns how many bytes that adds to the response. */
static size_t serve(struct feed *feed, struct response *response)
{
    struct mr_partition *partition = feed->appended.partition;
    struct shipment s = {partition, feed->appended.offset - 1, feed->appended.leader_epoch,
                         add_reply(response, &partition->log->name, feed->fetch_id)};
    int rc = ship(&s, &response->errand.request->arena, false);
    if (rc == MR_OK && !s.reply->records) {
        mr_watch_stop(&feed->committed);
        mr_inbox_remove(feed->peer->casual, &feed->casual);
        struct mr_cleaning told = {s.reply->start_offset, s.reply->compacted_offset,
                                   s.reply->purgeable_offset};
        watch_commits(feed, (struct mr_heard){s.reply->high_watermark, mr_cleaning_sum(&told)});
        return 0;
    }
    if (rc == MR_READ_WOULD_WAIT) {
        mr_partition_retain(partition);
        MR_PUSH(response->cold, response->cold_count, s);
    } else {
        s.reply->error = rc;
    }
    end_feed(feed);
    return rc == MR_READ_WOULD_WAIT ? MAX_PARTITION_BYTES : mr_records_slice(s.reply->records).len;
}

/* Adds the news to the response, and sends it. */
static void answer(struct mr_peer *peer, struct mr_request *req)
{
    struct response *response = req->state;
    size_t bytes = 0;
    for (struct mr_inbox_item *item; bytes < MAX_RESPONSE_BYTES;) {
        if ((item = mr_inbox_take(peer->urgent)))
            bytes += serve(MR_CONTAINER(item, struct feed, urgent), response);
        else if ((item = mr_inbox_take(peer->casual)))
            bytes += serve(MR_CONTAINER(item, struct feed, casual), response);
        else
            break;
    }
    if (response->cold_count)
        mr_errand_start(&response->errand);
    else
        send_response(&response->errand);
}

static struct mr_request *take_oldest(struct mr_peer *peer)
{
    struct mr_request *req = peer->held[0];
    memmove(peer->held, peer->held + 1, --peer->held_count * sizeof(struct mr_request *));
    return req;
}

static void on_news(void *owner)
{
    struct mr_peer *peer = owner;
    while (peer->held_count > (mr_inbox_is_empty(peer->urgent) ? MAX_HELD - 1 : 0))
        answer(peer, take_oldest(peer));
    if (!mr_inbox_is_empty(peer->casual) && !mr_timer_is_running(&peer->watermark_delay))
        mr_timer_start(&peer->watermark_delay, WATERMARK_DELAY_MS);
}

static void on_watermark_delay(struct mr_timer *timer)
{
    struct mr_peer *peer = MR_CONTAINER(timer, struct mr_peer, watermark_delay);
    if (peer->held_count && !mr_inbox_is_empty(peer->casual))
        answer(peer, take_oldest(peer));
}

/* Answers all, so that the follower asks again and both know that the other is there. */
static void on_keepalive(struct mr_timer *timer)
{
    struct mr_peer *peer = MR_CONTAINER(timer, struct mr_peer, keepalive);
    while (peer->held_count)
        answer(peer, take_oldest(peer));
    mr_timer_start(timer, MR_REPLICATE_KEEPALIVE_MS);
}

static struct mr_peer *add_peer(struct mr_worker *worker, int32_t broker_id)
{
    struct mr_peer *peer = MR_NEW(struct mr_peer);
    peer->worker = worker;
    peer->broker_id = broker_id;
    peer->urgent = mr_inbox_new(worker->loop, on_news, peer);
    peer->casual = mr_inbox_new(worker->loop, on_news, peer);
    mr_timer_init(&peer->watermark_delay, worker->loop, on_watermark_delay);
    mr_timer_init(&peer->keepalive, worker->loop, on_keepalive);
    mr_timer_start(&peer->keepalive, MR_REPLICATE_KEEPALIVE_MS);
    pthread_mutex_lock(&worker->services->peers_lock);
    LIST_INSERT_HEAD(&worker->services->peers, peer, link);
    pthread_mutex_unlock(&worker->services->peers_lock);
    return peer;
}

void mr_peer_free(struct mr_peer *peer)
{
    if (!peer)
        return;
    pthread_mutex_lock(&peer->worker->services->peers_lock);
    LIST_REMOVE(peer, link);
    pthread_mutex_unlock(&peer->worker->services->peers_lock);
    for (struct feed *feed = LIST_FIRST(&peer->feeds), *next; feed; feed = next) {
        next = LIST_NEXT(feed, link);
        end_feed(feed);
    }
    while (peer->held_count)
        mr_request_finish_silently(take_oldest(peer));
    mr_timer_stop(&peer->keepalive);
    mr_timer_stop(&peer->watermark_delay);
    mr_inbox_free(peer->urgent);
    mr_inbox_free(peer->casual);
    free(peer);
}

static bool hears_from(struct mr_services *services, int32_t broker_id)
{
    bool is_heard = false;
    const struct mr_peer *peer;
    pthread_mutex_lock(&services->peers_lock);
    LIST_FOREACH(peer, &services->peers, link)
        is_heard |= peer->broker_id == broker_id && mr_now_ms() - peer->heard_ms < MR_LEASE_MS;
    pthread_mutex_unlock(&services->peers_lock);
    return is_heard;
}

int mr_api_check_lease(struct mr_services *services, const struct mr_partition_info *info,
                       struct mr_err *err)
{
    if (info->replica_count == 1 || mr_now_ms() < services->lease_end_ms)
        return MR_OK;
    for (int i = 0; i < info->replica_count; i++)
        if (info->in_sync >> i & 1 && info->replicas[i] != services->config->id &&
            !hears_from(services, info->replicas[i]))
            return mr_err_set(err, MR_ERR_NOT_LEADER_OR_FOLLOWER,
                              "this broker is cut off from the controller and from broker %d, and "
                              "may no longer lead",
                              info->replicas[i]);
    return MR_OK;
}

static void take_fetch(struct mr_peer *peer, const struct mr_view *view, int64_t broker_epoch,
                       const Mr__ReplicaFetch *in, struct response *response)
{
    struct mr_log_name name = {mr_id_from(in->topic_id), in->index};
    struct mr_replica_fetch fetch = {in->id,
                                     peer->broker_id,
                                     in->leader_epoch,
                                     broker_epoch,
                                     {in->last_epoch, in->end_offset},
                                     in->start_offset,
                                     in->compacted_offset};
    struct mr_replica_reply verdict = {0};
    struct mr_err err;
    const struct mr_topic *topic = mr_view_topic(view, "", &name.topic_id, &err);
    struct mr_partition *partition = topic ? mr_topic_partition(topic, in->index, &err) : NULL;
    int rc = partition ? mr_partition_on_fetch(partition, view->image, &fetch, &verdict) : err.code;
    if (in->is_report)
        return;
    if (!partition || rc != MR_OK || verdict.diverges) {
        Mr__ReplicaReply *reply = add_reply(response, &name, in->id);
        reply->error = rc;
        reply->diverges = verdict.diverges;
        reply->resets = verdict.resets;
        reply->common_epoch = verdict.common_end.epoch;
        reply->common_end_offset = verdict.common_end.offset;
        return;
    }
    if (in->got_bad_bytes)
        mr_log_distrust_cache(partition->log);
    struct feed *feed = MR_NEW(struct feed);
    *feed = (struct feed){peer, in->id,
                          .appended = {partition, MR_MARK_APPENDED, in->end_offset + 1,
                                       in->leader_epoch, .fire = on_appended}};
    LIST_INSERT_HEAD(&peer->feeds, feed, link);
    mr_watch_start(&feed->appended);
    watch_commits(feed, (struct mr_heard){in->high_watermark, in->heard_news});
}

void mr_api_replicate(struct mr_request *req, const Mr__ReplicateRequest *in,
                      MR_UNUSED Mr__ReplicateResponse *out)
{
    struct mr_worker *worker = mr_worker_of(req);
    if (!mr_api_admit_broker(req, in->secret))
        return;
    const struct mr_view *view = mr_worker_view(worker);
    struct mr_peer **own = &mr_caller_of(req)->peer;
    struct mr_peer *peer = *own = *own ? *own : add_peer(worker, in->broker_id);
    peer->heard_ms = mr_now_ms();
    struct response *response = req->state = MR_ARENA_NEW(&req->arena, struct response, 1);
    response->errand = (struct mr_errand){req, ship_cold, .done = send_response};
    for (size_t i = 0; i < in->n_fetches; i++)
        take_fetch(peer, view, in->broker_epoch, in->fetches[i], response);
    if (response->reply_count)
        answer(peer, req);
    else
        peer->held[peer->held_count++] = req;
    on_news(peer);
}
