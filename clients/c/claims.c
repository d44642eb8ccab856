/* Brings the partitions that the member holds in line with the coordinator's target, and finds
 * where each new one starts. */
#include "clients/c/seat.h"
#include "common/proto/native.h"

void mr_claims_aim(mr_consumer *consumer, Mr__GroupAssignment *target)
{
    struct mr_seat *seat = consumer->seat;
    struct mr_buf packed = {0}, old = seat->target;
    mr_message_pack(target, &packed);
    bool is_same = packed.len == old.len && (!old.len || !memcmp(packed.data, old.data, old.len));
    mr_buf_free(&old);
    seat->target = packed;
    if (is_same)
        return;
    struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link)
        feed->is_target = false;
    seat->has_claims = seat->owes_owned = true;
    seat->beat_pause_ms = seat->claim_at_ms = 0;
}

Mr__GroupAssignment *mr_claims_unpack(const struct mr_seat *seat, struct mr_arena *arena)
{
    void *target;
    int rc =
        mr_message_unpack((struct mr_decoding){arena, SIZE_MAX}, &mr__group_assignment__descriptor,
                          seat->target.data, seat->target.len, &target, &(struct mr_err){0});
    MR_ASSERT(rc == MR_OK);
    return target;
}

void mr_seat_lose(mr_consumer *consumer, const struct mr_err *cause)
{
    struct mr_seat *seat = consumer->seat;
    for (struct mr_feed *feed = TAILQ_FIRST(&consumer->feeds), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        if (mr_feed_is_users(feed))
            feed->tenure = MR_TENURE_LOST;
        else
            mr_feed_drop(consumer, feed);
    }
    if (seat->commits_done != seat->commits_asked || seat->quitting)
        seat->commit_failure = *cause;
    seat->commits_done = seat->commits_asked;
    mr_claims_aim(consumer, &(Mr__GroupAssignment)MR__GROUP_ASSIGNMENT__INIT);
    seat->epoch = 0;
    seat->owes_all = true;
    seat->first_valid_beat = seat->beats + 1;
    seat->lease_until_ms = mr_now_ms();
    mr_seat_alert(consumer);
}

static void pause_claims(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat;
    int64_t first_ms = consumer->client.config.client.retry_backoff_ms;
    seat->has_claims = true;
    if (seat->claim_at_ms <= mr_now_ms())
        seat->claim_at_ms = mr_deadline_ms(mr_backoff_next(&seat->claim_backoff, first_ms));
}

static void on_named(struct mr_chore *chore, MR_UNUSED void *body,
                     MR_UNUSED const struct mr_err *err)
{
    chore->consumer->seat->is_naming = false;
    chore->consumer->seat->has_claims = true;
}

static struct mr_topic *find_by_id(const mr_consumer *consumer, ProtobufCBinaryData bytes)
{
    struct mr_id id = mr_id_from(bytes);
    struct mr_topic *topic = consumer->client.topics;
    while (topic && !mr_id_equal(&topic->id, &id))
        topic = topic->hh.next;
    return topic;
}

/* Returns whether the client knows all of these partitions. */
static bool claim_topic(mr_consumer *consumer, const Mr__GroupTopic *wanted)
{
    struct mr_topic *topic = find_by_id(consumer, wanted->topic_id);
    bool is_known = topic;
    for (size_t i = 0; topic && i < wanted->n_partitions; i++) {
        int32_t index = wanted->partitions[i];
        if (index < 0 || index >= topic->partition_count) {
            is_known = false;
            continue;
        }
        struct mr_feed *feed = mr_feed_find(topic, index);
        if (!feed && !consumer->seat->quitting && !topic->missing) {
            feed = mr_feed_get(consumer, topic, index);
            feed->tenure = MR_TENURE_RESUMING;
        }
        if (feed)
            feed->is_target = mr_id_equal(&feed->topic_id, &topic->id);
    }
    return is_known;
}

/* The coordinator speaks of topics by id, and may know partitions that the client does not. */
static void claim_target(mr_consumer *consumer)
{
    struct mr_seat *seat = consumer->seat;
    struct mr_chore *chore = NULL;
    Mr__MetadataRequest *request = NULL;
    struct mr_arena arena = {0};
    const Mr__GroupAssignment *target = mr_claims_unpack(seat, &arena);
    for (size_t i = 0; i < target->n_topics; i++) {
        const Mr__GroupTopic *wanted = target->topics[i];
        if (claim_topic(consumer, wanted) || seat->is_naming)
            continue;
        if (!chore) {
            chore = mr_chore_new(consumer, on_named);
            request = MR_MESSAGE(&chore->arena, metadata_request);
            request->allow_auto_create = false;
            MR_REPEAT(&chore->arena, request, topics, topic_name, target->n_topics);
            request->n_topics = 0;
        }
        struct mr_id id = mr_id_from(wanted->topic_id);
        request->topics[request->n_topics]->name = NULL;
        request->topics[request->n_topics++]->topic_id = mr_id_bytes(&chore->arena, &id);
    }
    mr_arena_free(&arena);
    if (chore) {
        seat->is_naming = true;
        pause_claims(consumer);
        mr_chore_send(chore, mr_any_link(&consumer->client), MR_API_OF(METADATA), request, 0);
    }
}

static void match_target(mr_consumer *consumer)
{
    struct mr_feed *feed, *next;
    TAILQ_FOREACH(feed, &consumer->feeds, link)
        feed->is_target = false;
    claim_target(consumer);
    for (feed = TAILQ_FIRST(&consumer->feeds); feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        if (!feed->is_target && feed->tenure < MR_TENURE_READING) {
            mr_feed_drop(consumer, feed);
        } else if (!feed->is_target && feed->tenure == MR_TENURE_READING) {
            feed->tenure = MR_TENURE_REVOKED;
            mr_seat_alert(consumer);
        }
    }
}

static void place(mr_consumer *consumer, struct mr_feed *feed, int64_t offset)
{
    feed->start_at = offset;
    feed->tenure = MR_TENURE_PLACED;
    mr_seat_alert(consumer);
}

/* What came into being after the subscription has no past to skip. */
static bool is_new(const struct mr_seat *seat, const struct mr_feed *feed)
{
    const struct mr_interest *interest = feed->topic->state;
    if (seat->old_topics && !bsearch(&feed->topic_id, seat->old_topics, seat->old_topic_count,
                                     sizeof(struct mr_id), mr_ids_order))
        return true;
    return feed->index >= interest->first_count ||
           !mr_id_equal(&feed->topic_id, &interest->first_id);
}

static void resume(mr_consumer *consumer, struct mr_feed *feed, const Mr__CommitPartition *stored)
{
    feed->committed = stored->offset;
    feed->missed = stored->missed;
    if (stored->offset >= 0 || consumer->config->reset == MR_RESET_NONE) {
        place(consumer, feed, stored->offset);
        return;
    }
    feed->tenure = MR_TENURE_LOCATING;
    feed->start_at =
        is_new(consumer->seat, feed) ? MR_OFFSET_BEGINNING : mr_consumer_reset_point(consumer);
    consumer->seat->has_claims = true;
}

/* A partition may wait for its topic or for a transaction; the others go ahead. */
static void note_failure(mr_consumer *consumer, const struct mr_feed *feed, int code,
                         const char *message)
{
    struct mr_err err;
    mr_err_from_reply(&err, code, message);
    mr_err_prefix(&err, "find where to start in %s-%d", feed->topic->name, feed->index);
    pause_claims(consumer);
    if (!mr_code_is_retriable(code))
        mr_seat_stumble(consumer, &err);
}

static void on_stored(struct mr_chore *chore, void *body, const struct mr_err *err)
{
    mr_consumer *consumer = chore->consumer;
    const Mr__OffsetFetchResponse *response = body;
    const Mr__GroupOffsets *group = body && response->n_groups ? response->groups[0] : NULL;
    if (!group || group->error) {
        struct mr_err failure;
        mr_err_from_reply(&failure,
                          group  ? group->error
                          : body ? MR_ERR_UNKNOWN_SERVER_ERROR
                                 : err->code,
                          group  ? group->error_message
                          : body ? NULL
                                 : err->message);
        mr_seat_stumble(consumer, &failure);
        pause_claims(consumer);
        return;
    }
    for (size_t t = 0; t < group->n_topics; t++) {
        for (size_t p = 0; p < group->topics[t]->n_partitions; p++) {
            const Mr__CommitPartition *stored = group->topics[t]->partitions[p];
            struct mr_feed *feed = mr_chore_feed(chore, group->topics[t]->name, stored->index);
            if (feed && stored->error)
                note_failure(consumer, feed, stored->error, stored->error_message);
            else if (feed)
                resume(consumer, feed, stored);
        }
    }
}

static bool awaits(const struct mr_feed *feed, enum mr_tenure tenure)
{
    return feed && feed->tenure == tenure && !feed->chore;
}

/* It asks as an outsider, who cannot be refused for an epoch that changed on the way. */
static void ask_stored(mr_consumer *consumer)
{
    struct mr_chore *chore = mr_chore_new(consumer, on_stored);
    struct mr_arena *arena = &chore->arena;
    Mr__OffsetFetchRequest *request = MR_MESSAGE(arena, offset_fetch_request);
    Mr__OffsetFetchGroup *group = *MR_REPEAT(arena, request, groups, offset_fetch_group, 1);
    request->require_stable = true;
    group->group = (char *)consumer->config->group_id;
    group->topics =
        MR_ARENA_NEW(arena, Mr__OffsetFetchTopic *, HASH_COUNT(consumer->client.topics));
    for (struct mr_topic *topic = consumer->client.topics; topic; topic = topic->hh.next) {
        Mr__OffsetFetchTopic *asked = NULL;
        for (int32_t i = 0; i < topic->slot_count; i++) {
            struct mr_feed *feed = topic->slots[i];
            if (!awaits(feed, MR_TENURE_RESUMING))
                continue;
            if (!asked) {
                asked = group->topics[group->n_topics++] = MR_MESSAGE(arena, offset_fetch_topic);
                asked->name = topic->name;
                asked->partitions = MR_ARENA_NEW(arena, int32_t, (size_t)topic->slot_count);
            }
            asked->partitions[asked->n_partitions++] = i;
            feed->chore = chore;
        }
    }
    mr_chore_send(chore, &consumer->seat->link, MR_API_OF(OFFSET_FETCH), request, 0);
}

static void on_located(struct mr_chore *chore, void *body, MR_UNUSED const struct mr_err *err)
{
    mr_consumer *consumer = chore->consumer;
    const Mr__ListOffsetsResponse *response = body;
    bool is_whole = response && response->n_topics == 1;
    for (size_t p = 0; is_whole && p < response->topics[0]->n_partitions; p++) {
        const Mr__OffsetsPartition *found = response->topics[0]->partitions[p];
        struct mr_feed *feed = mr_chore_feed(chore, response->topics[0]->name, found->index);
        if (feed && (found->error || found->offset < 0)) {
            note_failure(consumer, feed, found->error ? found->error : MR_ERR_OFFSET_NOT_AVAILABLE,
                         found->error_message);
            mr_refresh_soon(&consumer->client);
        } else if (feed) {
            place(consumer, feed, found->offset);
        }
    }
    if (!is_whole) {
        pause_claims(consumer);
        mr_refresh_soon(&consumer->client);
    }
}

/* Asks the partition's leader about all that it leads of the topic. */
static void locate(mr_consumer *consumer, struct mr_topic *topic, struct mr_broker *leader)
{
    struct mr_chore *chore = mr_chore_new(consumer, on_located);
    Mr__ListOffsetsRequest *request = MR_MESSAGE(&chore->arena, list_offsets_request);
    Mr__OffsetsTopic *asked = *MR_REPEAT(&chore->arena, request, topics, offsets_topic, 1);
    request->read_committed = consumer->client.read_committed;
    asked->name = topic->name;
    asked->partitions =
        MR_ARENA_NEW(&chore->arena, Mr__OffsetsPartition *, (size_t)topic->slot_count);
    for (int32_t i = 0; i < topic->slot_count; i++) {
        struct mr_feed *feed = topic->slots[i];
        if (!awaits(feed, MR_TENURE_LOCATING) || mr_topic_leader(topic, i) != leader)
            continue;
        Mr__OffsetsPartition *partition = MR_MESSAGE(&chore->arena, offsets_partition);
        partition->index = i;
        partition->timestamp_ms = feed->start_at;
        partition->leader_epoch = topic->leaders[i].epoch;
        asked->partitions[asked->n_partitions++] = partition;
        feed->chore = chore;
    }
    mr_chore_send(chore, &leader->control, MR_API_OF(LIST_OFFSETS), request, 0);
}

int64_t mr_claims_pump(mr_consumer *consumer, int64_t now_ms)
{
    struct mr_seat *seat = consumer->seat;
    if (!seat->has_claims || seat->phase != MR_SEAT_INSIDE)
        return INT64_MAX;
    if (now_ms < seat->claim_at_ms)
        return seat->claim_at_ms;
    seat->has_claims = false;
    match_target(consumer);
    struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link) {
        struct mr_broker *leader = mr_topic_leader(feed->topic, feed->index);
        if (awaits(feed, MR_TENURE_RESUMING) && mr_seat_can_ask(consumer, now_ms)) {
            ask_stored(consumer);
        } else if (awaits(feed, MR_TENURE_RESUMING)) {
            pause_claims(consumer);
        } else if (awaits(feed, MR_TENURE_LOCATING) && leader) {
            locate(consumer, feed->topic, leader);
        } else if (awaits(feed, MR_TENURE_LOCATING)) { /* News of the topic brings it back here. */
            mr_refresh_soon(&consumer->client);
        }
    }
    return seat->has_claims ? seat->claim_at_ms : INT64_MAX;
}
