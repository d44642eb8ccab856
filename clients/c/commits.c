/* Each partition has an offset that is wanted and one that is committed, and one request at a time
 * makes them equal. So a retry carries the newest offsets, and none can overtake another. */
#include "clients/c/ask.h"
#include "clients/c/seat.h"

static bool is_committable(const struct mr_feed *feed)
{
    return feed->tenure >= MR_TENURE_READING && feed->tenure != MR_TENURE_LOST &&
           !feed->topic->missing && mr_id_equal(&feed->topic_id, &feed->topic->id);
}

Mr__CommitTopic **mr_commits_list(mr_consumer *consumer, int64_t (*pick)(struct mr_feed *, void *),
                                  void *context, struct mr_arena *arena, size_t *count)
{
    Mr__CommitTopic **topics =
        MR_ARENA_NEW(arena, Mr__CommitTopic *, HASH_COUNT(consumer->client.topics));
    *count = 0;
    for (struct mr_topic *topic = consumer->client.topics; topic; topic = topic->hh.next) {
        Mr__CommitTopic *listed = NULL;
        for (int32_t i = 0; i < topic->slot_count; i++) {
            struct mr_feed *feed = topic->slots[i];
            int64_t offset = feed && is_committable(feed) ? pick(feed, context) : -1;
            if (offset < 0)
                continue;
            if (!listed) {
                listed = topics[(*count)++] = MR_MESSAGE(arena, commit_topic);
                listed->name = topic->name;
                listed->partitions =
                    MR_ARENA_NEW(arena, Mr__CommitPartition *, (size_t)topic->slot_count);
            }
            Mr__CommitPartition *partition = MR_MESSAGE(arena, commit_partition);
            partition->index = i;
            partition->offset = offset;
            partition->missed = feed->missed;
            listed->partitions[listed->n_partitions++] = partition;
        }
    }
    return topics;
}

static bool is_behind(const struct mr_feed *feed)
{
    return feed->wanted >= 0 && feed->wanted != feed->committed && is_committable(feed);
}

/* A partition that was given up goes back to the coordinator once its offset is stored. */
static void release_settled(mr_consumer *consumer)
{
    for (struct mr_feed *feed = TAILQ_FIRST(&consumer->feeds), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        if (feed->tenure == MR_TENURE_RELEASING && !is_behind(feed))
            mr_feed_drop(consumer, feed);
    }
}

/* Returns whether to try again. */
static bool take_result(mr_consumer *consumer, struct mr_feed *feed,
                        const Mr__CommitPartition *result, struct mr_err *err)
{
    if (!result->error) {
        feed->committed = feed->sent;
        return false;
    }
    mr_err_from_reply(err, result->error, result->error_message);
    mr_err_prefix(err, "%s-%d", feed->topic->name, feed->index);
    if (mr_seat_is_dropped(consumer->seat, err->code))
        return true;
    if (mr_code_is_retriable(err->code) && err->code != MR_ERR_UNKNOWN_TOPIC_OR_PARTITION)
        return true;
    if (feed->wanted == feed->sent)
        feed->wanted = -1;
    consumer->seat->commit_failure = *err;
    mr_seat_alert(consumer);
    return false;
}

static void on_committed(struct mr_chore *chore, void *body, const struct mr_err *err)
{
    mr_consumer *consumer = chore->consumer;
    struct mr_seat *seat = consumer->seat;
    const Mr__OffsetCommitResponse *response = body;
    struct mr_err obstacle = body ? (struct mr_err){0} : *err, failure;
    for (size_t t = 0; body && t < response->n_topics; t++) {
        for (size_t p = 0; p < response->topics[t]->n_partitions; p++) {
            const Mr__CommitPartition *result = response->topics[t]->partitions[p];
            struct mr_feed *feed = mr_chore_feed(chore, response->topics[t]->name, result->index);
            if (feed && is_committable(feed) && take_result(consumer, feed, result, &failure))
                obstacle = failure;
        }
    }
    seat->is_committing = false;
    if (mr_seat_is_dropped(seat, obstacle.code)) {
        mr_seat_lose(consumer, &obstacle);
    } else if (obstacle.code != MR_OK) {
        mr_seat_stumble(consumer, &obstacle);
        seat->is_urgent = true;
    } else {
        seat->commits_done = MR_MAX(seat->commits_done, chore->serial);
        seat->troubled_since_ms = 0;
    }
    release_settled(consumer);
}

static int64_t pick_wanted(struct mr_feed *feed, void *chore)
{
    if (!is_behind(feed))
        return -1;
    feed->chore = chore;
    feed->committed = -1; /* Unknown, should the answer be lost. */
    return feed->sent = feed->wanted;
}

static void commit(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat;
    struct mr_chore *chore = mr_chore_new(consumer, on_committed);
    Mr__OffsetCommitRequest *request = MR_MESSAGE(&chore->arena, offset_commit_request);
    request->group = (char *)consumer->config->group_id;
    if (seat->phase == MR_SEAT_INSIDE) {
        request->member_id = seat->member_id.text;
        request->member_epoch = seat->epoch;
        request->instance_id = (char *)consumer->config->instance_id;
    }
    request->topics =
        mr_commits_list(consumer, pick_wanted, chore, &chore->arena, &request->n_topics);
    chore->serial = seat->commits_asked;
    seat->is_committing = true;
    mr_chore_send(chore, &seat->link, MR_API_OF(OFFSET_COMMIT), request, 0);
}

int64_t mr_commits_pump(mr_consumer *consumer, int64_t now_ms)
{
    struct mr_seat *seat = consumer->seat;
    if (seat->is_committing || !(seat->is_urgent || seat->has_offsets))
        return INT64_MAX;
    if (!seat->is_urgent && now_ms < seat->auto_commit_at_ms)
        return seat->auto_commit_at_ms;
    release_settled(consumer);
    bool has_work = false, has_progress = false;
    const struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link) {
        has_work |= is_behind(feed);
        has_progress |= is_behind(feed) && feed->committed >= 0;
    }
    if (has_work && !mr_seat_can_ask(consumer, now_ms))
        return INT64_MAX;
    if (has_work)
        commit(consumer);
    else
        seat->commits_done = seat->commits_asked;
    if (has_progress)
        seat->auto_commit_at_ms = now_ms + consumer->config->auto_commit_ms;
    seat->is_urgent = seat->has_offsets = false;
    return INT64_MAX;
}

void mr_commits_note_progress(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat;
    if (!consumer->config->auto_commit)
        return;
    bool has_moved = false;
    struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link) {
        if (mr_feed_is_users(feed) && feed->position != feed->noted) {
            feed->wanted = feed->noted = feed->position;
            has_moved = true;
        }
    }
    if (has_moved && !seat->has_offsets)
        mr_client_poke(&consumer->client);
    seat->has_offsets |= has_moved;
}

int mr_commits_take_failure(mr_consumer *consumer, struct mr_err *err)
{
    if (consumer->seat->commit_failure.code == MR_OK)
        return MR_OK;
    *err = consumer->seat->commit_failure;
    consumer->seat->commit_failure.code = MR_OK;
    return mr_err_wrap(err, "commit for group \"%.100s\"", consumer->config->group_id);
}

static int check_held(const struct mr_feed *feed, const char *topic, int32_t partition,
                      struct mr_err *err)
{
    if (!feed || !mr_feed_is_users(feed))
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "cannot commit for %.250s-%d, which this consumer does not read", topic,
                          partition);
    if (feed->tenure == MR_TENURE_LOST)
        return mr_err_set(err, MR_ERR_FENCED_MEMBER_EPOCH,
                          "cannot commit for %s-%d: the group dropped this member, so another will "
                          "read on from the last commit",
                          topic, partition);
    return MR_OK;
}

static struct mr_feed *feed_of(mr_consumer *consumer, const struct mr_offset *offset)
{
    return mr_feed_find(mr_cluster_topic(&consumer->client, offset->topic), offset->partition);
}

/* Takes all of the offsets or none. */
static int want(mr_consumer *consumer, const struct mr_offset *offsets, size_t count,
                struct mr_err *err)
{
    for (const struct mr_offset *o = offsets; o < offsets + count; o++) {
        if (mr_check_text("the topic's name", o->topic, err) != MR_OK ||
            check_held(feed_of(consumer, o), o->topic, o->partition, err) != MR_OK)
            return err->code;
        if (o->offset < 0)
            return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                              "cannot commit the negative offset %" PRId64 " for %s-%d", o->offset,
                              o->topic, o->partition);
    }
    for (const struct mr_offset *o = offsets; o < offsets + count; o++)
        feed_of(consumer, o)->wanted = feed_of(consumer, o)->start_at = o->offset;
    return MR_OK;
}

static int want_positions(mr_consumer *consumer, struct mr_err *err)
{
    struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link) {
        if (!mr_feed_is_users(feed))
            continue;
        if (check_held(feed, feed->topic->name, feed->index, err) != MR_OK)
            return err->code; /* They are all lost together. */
        feed->wanted = feed->start_at = feed->position;
    }
    return MR_OK;
}

static int await_commit(mr_consumer *consumer, struct mr_err *err)
{
    struct mr_seat *seat = consumer->seat;
    int64_t timeout_ms = consumer->client.config.client.api_timeout_ms;
    int64_t deadline_ms = mr_deadline_ms(timeout_ms);
    while (seat->commits_done != seat->commits_asked && mr_seat_await(consumer, deadline_ms)) {
    }
    if (seat->commits_done == seat->commits_asked)
        return mr_commits_take_failure(consumer, err);
    return mr_err_set(
        err, MR_ERR_TIMED_OUT,
        "the commit was not answered in %" PRId64 " ms, and is still being tried: %.400s",
        timeout_ms, seat->trouble.code ? seat->trouble.message : "the coordinator is slow");
}

static int ask_commit(mr_consumer *consumer, const struct mr_offset *offsets, size_t count,
                      bool waits, struct mr_err *err)
{
    if (mr_seat_require(consumer, "committing", err) != MR_OK)
        return err->code;
    pthread_mutex_lock(&consumer->client.lock);
    int rc = offsets ? want(consumer, offsets, count, err) : want_positions(consumer, err);
    if (rc == MR_OK) {
        consumer->seat->commits_asked++;
        consumer->seat->is_urgent = true;
        mr_client_poke(&consumer->client);
        rc = waits ? await_commit(consumer, err) : MR_OK;
    }
    pthread_mutex_unlock(&consumer->client.lock);
    return rc;
}

int mr_consumer_commit(mr_consumer *consumer, const struct mr_offset *offsets, size_t count,
                       struct mr_err *err)
{
    return ask_commit(consumer, offsets, count, true, err);
}

int mr_consumer_commit_async(mr_consumer *consumer, const struct mr_offset *offsets, size_t count,
                             struct mr_err *err)
{
    return ask_commit(consumer, offsets, count, false, err);
}

static int judge_stored(void *offset, void *body, struct mr_err *err)
{
    const Mr__OffsetFetchResponse *response = body;
    const Mr__GroupOffsets *group = response->n_groups == 1 ? response->groups[0] : NULL;
    if (group && group->error)
        return mr_err_from_reply(err, group->error, group->error_message);
    if (!group || group->n_topics != 1 || group->topics[0]->n_partitions != 1)
        return mr_err_strange_reply(err);
    const Mr__CommitPartition *stored = group->topics[0]->partitions[0];
    *(int64_t *)offset = stored->offset;
    return stored->error ? mr_err_from_reply(err, stored->error, stored->error_message) : MR_OK;
}

int mr_consumer_committed(mr_consumer *consumer, const char *topic, int32_t partition,
                          int64_t *offset, struct mr_err *err)
{
    if (mr_seat_require(consumer, "a committed offset", err) != MR_OK ||
        mr_check_text("the topic's name", topic, err) != MR_OK)
        return err->code;
    struct mr_arena arena = {0};
    Mr__OffsetFetchRequest *request = MR_MESSAGE(&arena, offset_fetch_request);
    Mr__OffsetFetchGroup *group = *MR_REPEAT(&arena, request, groups, offset_fetch_group, 1);
    Mr__OffsetFetchTopic *asked = *MR_REPEAT(&arena, group, topics, offset_fetch_topic, 1);
    request->require_stable = true;
    group->group = (char *)consumer->config->group_id;
    asked->name = (char *)topic;
    asked->partitions = &partition;
    asked->n_partitions = 1;
    struct mr_question question = {
        MR_API_OF(OFFSET_FETCH), request, MR_GROUP_COORDINATOR, judge_stored, offset, group->group};
    int rc = mr_ask_only(&consumer->client, &question, err);
    mr_arena_free(&arena);
    return rc;
}
