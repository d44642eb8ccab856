#include "broker/replica/fetcher.h"

#include "broker/replica/inbox.h"
#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/rpc/channel.h"

enum {
    CONNECT_TIMEOUT_MS = 3000,
    CALL_TIMEOUT_MS = 10 * MR_REPLICATE_KEEPALIVE_MS,
    FIRST_RETRY_MS = 5,
    LAST_RETRY_MS = 500,
    WARN_EVERY_MS = 30000,
};

/* One partition, in one leader epoch. */
struct follow {
    struct mr_log_name name;
    struct mr_fetcher *fetcher;
    enum { RESTING, WATCHING, FETCHING } state;
    struct mr_watch watch;
    struct mr_inbox_item ready;
    /* Fires when there is more to report than the last fetch did. */
    struct mr_watch news;
    struct mr_inbox_item reporting;
    bool awaits_news;
    int64_t fetch_id;
    bool is_wanted, got_bad_bytes;
    UT_hash_handle hh;
};

struct mr_fetcher {
    struct mr_fetchers *fetchers;
    int32_t leader;
    struct mr_address address;
    struct mr_id secret;
    int64_t broker_epoch;
    struct follow *follows;
    struct mr_inbox *ready, *reporting;

    struct mr_channel *channel;
    size_t open_calls;
    struct mr_timer retry; /* Connects if need be, and wakes those that rest. */
    int64_t retry_ms, retried_at_ms, quiet_until_ms;
    LIST_ENTRY(mr_fetcher) link;
};

static void on_may_fetch(struct mr_watch *watch)
{
    struct follow *follow = MR_CONTAINER(watch, struct follow, watch);
    mr_inbox_put(follow->fetcher->ready, &follow->ready);
}

static void on_news(struct mr_watch *watch)
{
    struct follow *follow = MR_CONTAINER(watch, struct follow, news);
    mr_inbox_put(follow->fetcher->reporting, &follow->reporting);
}

static void ignore_news(struct follow *follow)
{
    if (follow->awaits_news) {
        mr_watch_stop(&follow->news);
        mr_inbox_remove(follow->fetcher->reporting, &follow->reporting);
    }
    follow->awaits_news = false;
}

static void await_news(struct follow *follow, const struct mr_replica_fetch *fetch)
{
    if (follow->awaits_news)
        return;
    follow->awaits_news = true;
    follow->news = (struct mr_watch){follow->watch.partition,
                                     MR_MARK_NEWS,
                                     INT64_MAX,
                                     fetch->leader_epoch,
                                     on_news,
                                     .news = fetch->start_offset + fetch->compacted_offset};
    mr_watch_start(&follow->news);
}

static void rest(struct follow *follow)
{
    if (follow->state == WATCHING) {
        mr_watch_stop(&follow->watch);
        mr_inbox_remove(follow->fetcher->ready, &follow->ready);
    }
    follow->state = RESTING;
}

static void watch(struct follow *follow)
{
    follow->state = WATCHING;
    mr_watch_start(&follow->watch);
}

/* The first failures are usually news that the leader has not had yet, so the pause starts short.
 */
static void retry_later(struct mr_fetcher *fetcher, const char *cause)
{
    int64_t now_ms = mr_now_ms();
    if (mr_timer_is_running(&fetcher->retry))
        return;
    bool persists = now_ms - fetcher->retried_at_ms < CONNECT_TIMEOUT_MS + LAST_RETRY_MS;
    fetcher->retry_ms = persists ? MR_MIN(2 * fetcher->retry_ms, LAST_RETRY_MS) : FIRST_RETRY_MS;
    mr_timer_start(&fetcher->retry, fetcher->retry_ms);
    if (fetcher->retry_ms == LAST_RETRY_MS && now_ms >= fetcher->quiet_until_ms) {
        mr_warn("cannot copy records from broker %d: %s", fetcher->leader, cause);
        fetcher->quiet_until_ms = now_ms + WARN_EVERY_MS;
    }
}

/* Returns whether the fetch has ended well, and so another will follow. */
static bool take_reply(struct mr_fetcher *fetcher, const Mr__ReplicaReply *in)
{
    struct mr_log_name name = {mr_id_from(in->topic_id), in->index};
    struct follow *follow;
    HASH_FIND(hh, fetcher->follows, &name, sizeof name, follow);
    if (!follow || follow->state != FETCHING || follow->fetch_id != in->fetch_id)
        return false;
    struct mr_slice records = mr_records_slice(in->records);
    struct mr_replica_reply reply = {in->fetch_id,
                                     in->diverges,
                                     {in->common_epoch, in->common_end_offset},
                                     in->high_watermark,
                                     {in->start_offset, in->compacted_offset, in->purgeable_offset},
                                     in->resets};
    struct mr_err err = {0};
    if (in->error || mr_partition_on_reply(follow->watch.partition, &reply, records.data,
                                           records.len, in->allows_gaps, &err) != MR_OK) {
        follow->got_bad_bytes =
            err.code == MR_ERR_CORRUPT_MESSAGE || err.code == MR_ERR_INVALID_RECORD;
        rest(follow);
        retry_later(fetcher, in->error ? mr_code_meaning(in->error) : err.message);
    } else if (records.len || in->diverges) {
        watch(follow);
    }
    return follow->state == WATCHING && !in->diverges;
}

static void hang_up(struct mr_fetcher *fetcher)
{
    struct mr_channel *channel = fetcher->channel;
    fetcher->channel = NULL;
    mr_channel_close(channel);
    for (struct follow *follow = fetcher->follows; follow; follow = follow->hh.next)
        rest(follow);
}

static void send_fetches(void *owner);

static void on_response(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct mr_fetcher *fetcher = context;
    fetcher->open_calls--;
    if (!response) {
        if (fetcher->channel) {
            hang_up(fetcher);
            retry_later(fetcher, err->message);
        }
        return;
    }
    const Mr__ReplicateResponse *in = response->body;
    bool fetches_follow = false;
    for (size_t i = 0; i < in->n_replies; i++)
        fetches_follow |= take_reply(fetcher, in->replies[i]);
    mr_response_free(response);
    if (fetches_follow) /* They will open the next request. */
        mr_disk_start_sync(fetcher->fetchers->disk);
    else
        send_fetches(fetcher);
}

/* A report is only for a fetch that stands. Otherwise the next fetch has the news. */
static Mr__ReplicaFetch *next_fetch(struct follow *follow, bool is_report, struct mr_arena *arena)
{
    struct mr_replica_fetch fetch;
    struct mr_heard heard;
    if (is_report)
        ignore_news(follow);
    else
        rest(follow);
    if (is_report && follow->state != FETCHING)
        return NULL;
    if (!mr_partition_next_fetch(follow->watch.partition, follow->watch.leader_epoch, is_report,
                                 &fetch, &heard)) {
        retry_later(follow->fetcher, "the partition is changing");
        return NULL;
    }
    await_news(follow, &fetch);
    follow->state = FETCHING;
    follow->fetch_id = fetch.id;
    Mr__ReplicaFetch *out = MR_MESSAGE(arena, replica_fetch);
    out->is_report = is_report;
    out->high_watermark = heard.high_watermark;
    out->heard_news = heard.news;
    out->start_offset = fetch.start_offset;
    out->compacted_offset = fetch.compacted_offset;
    out->topic_id = (ProtobufCBinaryData){sizeof(struct mr_id), follow->name.topic_id.bytes};
    out->index = follow->name.partition;
    out->id = fetch.id;
    out->got_bad_bytes = follow->got_bad_bytes;
    follow->got_bad_bytes = false;
    out->leader_epoch = fetch.leader_epoch;
    out->last_epoch = fetch.log_end.epoch;
    out->end_offset = fetch.log_end.offset;
    return out;
}

static void send_fetches(void *owner)
{
    struct mr_fetcher *fetcher = owner;
    if (!fetcher->channel || !mr_channel_is_ready(fetcher->channel))
        return;
    struct mr_arena arena = {0};
    Mr__ReplicateRequest request = MR__REPLICATE_REQUEST__INIT;
    request.secret = (ProtobufCBinaryData){sizeof fetcher->secret, fetcher->secret.bytes};
    request.broker_id = fetcher->fetchers->broker_id;
    request.broker_epoch = fetcher->broker_epoch;
    for (struct mr_inbox_item *item; (item = mr_inbox_take(fetcher->ready));) {
        Mr__ReplicaFetch *fetch =
            next_fetch(MR_CONTAINER(item, struct follow, ready), false, &arena);
        if (fetch)
            MR_PUSH(request.fetches, request.n_fetches, fetch);
    }
    for (struct mr_inbox_item *item; (item = mr_inbox_take(fetcher->reporting));) {
        Mr__ReplicaFetch *report =
            next_fetch(MR_CONTAINER(item, struct follow, reporting), true, &arena);
        if (report)
            MR_PUSH(request.fetches, request.n_fetches, report);
    }
    for (; request.n_fetches || fetcher->open_calls < MR_REPLICATE_WINDOW; request.n_fetches = 0) {
        fetcher->open_calls++;
        mr_channel_call(fetcher->channel, MR_API_OF(REPLICATE), &request, CALL_TIMEOUT_MS,
                        on_response, fetcher);
    }
    free(request.fetches);
    mr_arena_free(&arena);
}

static void on_closed(void *owner, const struct mr_err *err)
{
    struct mr_fetcher *fetcher = owner;
    fetcher->channel = NULL;
    hang_up(fetcher);
    retry_later(fetcher, err->message);
}

static void resume(struct mr_fetcher *fetcher)
{
    for (struct follow *follow = fetcher->follows; follow; follow = follow->hh.next)
        if (follow->state == RESTING)
            watch(follow);
    if (!fetcher->channel)
        fetcher->channel =
            mr_channel_open(&(struct mr_channel_config){.loop = fetcher->fetchers->loop,
                                                        .pool = fetcher->fetchers->pool,
                                                        .address = fetcher->address,
                                                        .connect_timeout_ms = CONNECT_TIMEOUT_MS,
                                                        .on_ready = send_fetches,
                                                        .on_closed = on_closed,
                                                        .owner = fetcher});
}

static void on_retry(struct mr_timer *timer)
{
    struct mr_fetcher *fetcher = MR_CONTAINER(timer, struct mr_fetcher, retry);
    fetcher->retried_at_ms = mr_now_ms();
    resume(fetcher);
}

static struct mr_fetcher *fetcher_for(struct mr_fetchers *fetchers, int32_t leader)
{
    struct mr_fetcher *fetcher;
    LIST_FOREACH(fetcher, &fetchers->list, link)
        if (fetcher->leader == leader)
            return fetcher;
    fetcher = MR_NEW(struct mr_fetcher);
    *fetcher = (struct mr_fetcher){fetchers, leader, .retry_ms = FIRST_RETRY_MS};
    fetcher->ready = mr_inbox_new(fetchers->loop, send_fetches, fetcher);
    fetcher->reporting = mr_inbox_new(fetchers->loop, send_fetches, fetcher);
    mr_timer_init(&fetcher->retry, fetchers->loop, on_retry);
    LIST_INSERT_HEAD(&fetchers->list, fetcher, link);
    return fetcher;
}

static void want(struct mr_fetcher *fetcher, struct mr_partition *partition, int32_t leader_epoch)
{
    struct follow *follow;
    HASH_FIND(hh, fetcher->follows, &partition->log->name, sizeof follow->name, follow);
    if (!follow) {
        follow = MR_NEW(struct follow);
        *follow = (struct follow){
            partition->log->name, fetcher,
            .watch = {mr_partition_retain(partition), MR_MARK_MAY_FETCH, .fire = on_may_fetch}};
        HASH_ADD(hh, fetcher->follows, name, sizeof follow->name, follow);
    }
    if (follow->watch.leader_epoch != leader_epoch) {
        rest(follow);
        ignore_news(follow);
        follow->watch.leader_epoch = leader_epoch;
    }
    follow->is_wanted = true;
}

static void drop_unwanted(struct mr_fetcher *fetcher)
{
    struct follow *follow, *next, *dropped = NULL;
    HASH_ITER(hh, fetcher->follows, follow, next) {
        if (!follow->is_wanted) {
            HASH_DELETE(hh, fetcher->follows, follow);
            follow->hh.next = dropped;
            dropped = follow;
        }
        follow->is_wanted = false;
    }
    for (; dropped; dropped = next) {
        next = dropped->hh.next;
        rest(dropped);
        ignore_news(dropped);
        mr_partition_release(dropped->watch.partition);
        free(dropped);
    }
}

static void settle(struct mr_fetcher *fetcher, const struct mr_view *view)
{
    drop_unwanted(fetcher);
    mr_timer_stop(&fetcher->retry);
    if (!view || !fetcher->follows) {
        hang_up(fetcher);
        mr_inbox_free(fetcher->ready);
        mr_inbox_free(fetcher->reporting);
        LIST_REMOVE(fetcher, link);
        free(fetcher);
        return;
    }
    const struct mr_address *address = mr_image_inter_broker_address(view->image, fetcher->leader);
    if (address->port != fetcher->address.port || strcmp(address->host, fetcher->address.host) != 0)
        hang_up(fetcher);
    fetcher->address = *address;
    fetcher->secret = view->image->secret;
    fetcher->broker_epoch = mr_image_broker(view->image, fetcher->fetchers->broker_id)->epoch;
    fetcher->retried_at_ms = 0;
    resume(fetcher);
}

void mr_fetchers_update(struct mr_fetchers *fetchers, const struct mr_view *view)
{
    for (size_t t = 0; view && t < view->image->topic_count; t++) {
        const struct mr_topic *topic = view->topics[t];
        for (int32_t i = 0; i < topic->info->partition_count; i++) {
            const struct mr_partition_info *info = &topic->info->partitions[i];
            if (topic->partitions[i] && info->leader != MR_NO_BROKER &&
                info->leader != fetchers->broker_id &&
                (size_t)info->leader % fetchers->share_count == fetchers->share)
                want(fetcher_for(fetchers, info->leader), topic->partitions[i], info->leader_epoch);
        }
    }
    for (struct mr_fetcher *fetcher = LIST_FIRST(&fetchers->list), *next; fetcher; fetcher = next) {
        next = LIST_NEXT(fetcher, link);
        settle(fetcher, view);
    }
}
