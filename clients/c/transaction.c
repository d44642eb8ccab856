/* A producer's transactions, on Kafka's second transaction protocol: a partition or a group joins
 * by being written to, and each ending gives the producer a new epoch, which fences whatever of
 * the last transaction is still under way. */
#include "clients/c/ask.h"
#include "clients/c/producer.h"
#include "clients/c/seat.h"

static void set_stage(mr_producer *producer, enum mr_stage stage)
{
    pthread_mutex_lock(&producer->client.lock);
    producer->stage = stage;
    pthread_mutex_unlock(&producer->client.lock);
    if (stage == MR_STAGE_ABORTING)
        mr_client_poke(&producer->client);
}

static int refuse_fenced(const mr_producer *producer, struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_PRODUCER_FENCED,
                      "a newer producer has taken over the transactional.id \"%.200s\"; close this "
                      "one, and give each running producer an id of its own",
                      producer->config->transactional_id);
}

int mr_ongoing_refuse(const mr_producer *producer, struct mr_err *err)
{
    const char *why = "no transaction is open; call mr_producer_begin first";
    if (!producer->config->transactional_id)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG, "transactions need transactional.id");
    switch (producer->stage) {
    case MR_STAGE_FENCED: return refuse_fenced(producer, err);
    case MR_STAGE_NAMELESS:
    case MR_STAGE_IDLE: break;
    case MR_STAGE_OPEN: why = "a transaction is open; commit or abort it first"; break;
    case MR_STAGE_COMMITTING:
        why = "the commit may have happened; call mr_producer_commit again";
        break;
    case MR_STAGE_FAILED:
    case MR_STAGE_UNDONE:
    case MR_STAGE_ABORTING: why = "the transaction has failed; call mr_producer_abort"; break;
    }
    return mr_err_set(err, MR_ERR_INVALID_TXN_STATE, "%s", why);
}

static int take_identity(mr_producer *producer, int code, const char *message, int64_t id,
                         int32_t epoch, struct mr_err *err)
{
    if (code != MR_OK)
        return mr_err_from_reply(err, code, message);
    if (id >= 0) {
        pthread_mutex_lock(&producer->client.lock);
        producer->id = id;
        producer->epoch = (int16_t)epoch;
        pthread_mutex_unlock(&producer->client.lock);
    }
    return MR_OK;
}

static int judge_init(void *producer, void *body, struct mr_err *err)
{
    const Mr__InitProducerIdResponse *r = body;
    return take_identity(producer, r->error, r->error_message, r->producer_id, r->producer_epoch,
                         err);
}

static int judge_end(void *producer, void *body, struct mr_err *err)
{
    const Mr__EndTxnResponse *r = body;
    return take_identity(producer, r->error, r->error_message, r->producer_id, r->producer_epoch,
                         err);
}

static bool means_fenced(int code)
{
    return code == MR_ERR_PRODUCER_FENCED || code == MR_ERR_INVALID_PRODUCER_EPOCH;
}

/* Fails with MR_ERR_TIMED_OUT if the coordinator may or may not have acted. */
static int ask_coordinator(mr_producer *producer, mr_api api, void *body, mr_judge_fn *judge,
                           int64_t timeout_ms, struct mr_err *err)
{
    struct mr_question question = {api,   body,     MR_TXN_COORDINATOR,
                                   judge, producer, producer->config->transactional_id};
    struct mr_response *response = mr_ask(&producer->client, &question, timeout_ms, err);
    if (!response && mr_code_is_retriable(err->code))
        err->code = MR_ERR_TIMED_OUT;
    int rc = response ? MR_OK : mr_err_failed(err);
    mr_response_free(response);
    return rc;
}

/* Gets a new epoch, and so aborts what is open. A producer that has an id shows it, and is refused
 * only if another has really taken over, not if its transaction merely timed out. */
static int renew(mr_producer *producer, int64_t timeout_ms, struct mr_err *err)
{
    Mr__InitProducerIdRequest request = MR__INIT_PRODUCER_ID_REQUEST__INIT;
    request.transactional_id = (char *)producer->config->transactional_id;
    request.transaction_timeout_ms = (int32_t)producer->config->transaction_timeout_ms;
    request.producer_id = producer->id;
    request.producer_epoch = producer->id < 0 ? -1 : producer->epoch;
    int rc = ask_coordinator(producer, MR_API_OF(INIT_PRODUCER_ID), &request, judge_init,
                             timeout_ms, err);
    if (!means_fenced(rc))
        return rc;
    set_stage(producer, MR_STAGE_FENCED);
    return refuse_fenced(producer, err);
}

static int end(mr_producer *producer, bool commit, int64_t timeout_ms, struct mr_err *err)
{
    if (!producer->has_written)
        return MR_OK;
    Mr__EndTxnRequest request = MR__END_TXN_REQUEST__INIT;
    request.transactional_id = (char *)producer->config->transactional_id;
    request.producer_id = producer->id;
    request.producer_epoch = producer->epoch;
    request.commit = commit;
    return ask_coordinator(producer, MR_API_OF(END_TXN), &request, judge_end, timeout_ms, err);
}

static enum mr_stage stage_of(mr_producer *producer)
{
    pthread_mutex_lock(&producer->client.lock);
    enum mr_stage stage = producer->stage;
    pthread_mutex_unlock(&producer->client.lock);
    return stage;
}

static int refuse(mr_producer *producer, struct mr_err *err)
{
    pthread_mutex_lock(&producer->client.lock);
    int rc = mr_ongoing_refuse(producer, err);
    pthread_mutex_unlock(&producer->client.lock);
    return rc;
}

int mr_producer_begin(mr_producer *producer, struct mr_err *err)
{
    enum mr_stage stage = stage_of(producer);
    if (!producer->config->transactional_id || stage > MR_STAGE_IDLE)
        return refuse(producer, err);
    if (stage == MR_STAGE_NAMELESS && renew(producer, producer->config->max_block_ms, err) != MR_OK)
        return mr_err_wrap(err, "begin a transaction");
    pthread_mutex_lock(&producer->client.lock);
    producer->has_written = false;
    producer->stage = MR_STAGE_OPEN;
    pthread_mutex_unlock(&producer->client.lock);
    return MR_OK;
}

struct offer {
    mr_consumer *consumer;
    Mr__TxnOffsetCommitRequest *request;
};

/* Under the consumer's lock. Output for a partition that has gone would be made a second time. */
static int vouch(const struct offer *offer, struct mr_err *err)
{
    const mr_consumer *consumer = offer->consumer;
    bool is_whole = !consumer->left_work_behind;
    const struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link)
        is_whole &= feed->tenure != MR_TENURE_LOST;
    if (!is_whole)
        return mr_err_set(err, MR_ERR_REBALANCE_IN_PROGRESS,
                          "the consumer has lost a partition whose records are in the transaction");
    if (mr_seat_is_subscribed(consumer->seat)) {
        offer->request->member_id = consumer->seat->member_id.text;
        offer->request->member_epoch = consumer->seat->epoch;
        offer->request->instance_id = (char *)consumer->config->instance_id;
    }
    return MR_OK;
}

static int judge_offsets(void *context, void *body, struct mr_err *err)
{
    const struct offer *offer = context;
    const Mr__OffsetCommitResponse *response = body;
    const Mr__CommitPartition *failed = NULL;
    for (size_t t = 0; t < response->n_topics; t++)
        for (size_t p = 0; p < response->topics[t]->n_partitions; p++)
            if (response->topics[t]->partitions[p]->error)
                failed = response->topics[t]->partitions[p];
    if (!failed)
        return MR_OK;
    if (failed->error != MR_ERR_ILLEGAL_GENERATION && failed->error != MR_ERR_STALE_MEMBER_EPOCH)
        return mr_err_from_reply(err, failed->error, failed->error_message);
    pthread_mutex_lock(&offer->consumer->client.lock);
    int rc = vouch(offer, err);
    pthread_mutex_unlock(&offer->consumer->client.lock);
    return rc != MR_OK ? rc : mr_err_from_reply(err, MR_ERR_STALE_MEMBER_EPOCH, NULL);
}

static int64_t pick_position(struct mr_feed *feed, MR_UNUSED void *context)
{
    if (!mr_feed_is_users(feed))
        return -1;
    feed->sent = feed->position;
    return feed->position == feed->committed ? -1 : feed->position;
}

static int add_offsets(mr_producer *producer, mr_consumer *consumer, struct mr_err *err)
{
    struct mr_arena arena = {0};
    Mr__TxnOffsetCommitRequest *request = MR_MESSAGE(&arena, txn_offset_commit_request);
    request->transactional_id = (char *)producer->config->transactional_id;
    request->producer_id = producer->id;
    request->producer_epoch = producer->epoch;
    request->group = (char *)consumer->config->group_id;
    struct offer offer = {consumer, request};
    pthread_mutex_lock(&consumer->client.lock);
    int rc = vouch(&offer, err);
    request->topics = mr_commits_list(consumer, pick_position, NULL, &arena, &request->n_topics);
    pthread_mutex_unlock(&consumer->client.lock);
    struct mr_question question = {MR_API_OF(TXN_OFFSET_COMMIT),
                                   request,
                                   MR_GROUP_COORDINATOR,
                                   judge_offsets,
                                   &offer,
                                   request->group};
    if (rc == MR_OK && request->n_topics) {
        producer->has_written = true;
        rc = mr_ask_only(&producer->client, &question, err);
    }
    mr_arena_free(&arena);
    return rc;
}

/* Makes what was committed the consumer's new start, or takes it back to the old one. */
static void settle(mr_consumer *consumer, bool is_committed)
{
    pthread_mutex_lock(&consumer->client.lock);
    struct mr_feed *feed;
    TAILQ_FOREACH(feed, &consumer->feeds, link) {
        if (!mr_feed_is_users(feed))
            continue;
        if (is_committed && feed->sent >= 0)
            feed->start_at = feed->committed = feed->sent;
        else if (!is_committed && feed->position != feed->start_at)
            mr_feed_restart(consumer, feed, feed->start_at);
    }
    consumer->left_work_behind &= is_committed;
    pthread_mutex_unlock(&consumer->client.lock);
    mr_client_poke(&consumer->client);
}

static int check_consumer(const mr_consumer *consumer, struct mr_err *err)
{
    if (consumer && (!consumer->seat || consumer->config->auto_commit))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "a consumer whose offsets are committed in transactions needs group.id "
                          "and enable.auto.commit=false");
    return MR_OK;
}

/* Stores all that the transaction holds. A failure dooms it even if a flush has told of that. */
static int prepare(mr_producer *producer, mr_consumer *consumer, struct mr_err *err)
{
    int rc = mr_producer_flush(producer, MR_FOREVER, err);
    pthread_mutex_lock(&producer->client.lock);
    if (rc == MR_OK && producer->stage == MR_STAGE_FAILED) {
        *err = producer->first_failure;
        rc = err->code;
    }
    pthread_mutex_unlock(&producer->client.lock);
    return rc == MR_OK && consumer ? add_offsets(producer, consumer, err) : rc;
}

/* A stale epoch means a successor or a timeout, and only the coordinator can tell which. */
static int fail_commit(mr_producer *producer, struct mr_err *err)
{
    struct mr_err cause = *err;
    pthread_mutex_lock(&producer->client.lock);
    producer->stage = MR_STAGE_FAILED;
    producer->first_failure = cause;
    pthread_mutex_unlock(&producer->client.lock);
    if (means_fenced(cause.code)) {
        int rc = renew(producer, producer->config->max_block_ms, err);
        if (rc == MR_ERR_PRODUCER_FENCED)
            return rc;
        mr_err_format(&cause, MR_ERR_TRANSACTION_ABORTABLE,
                      "the coordinator ended it, as it does after transaction.timeout.ms (%" PRId64
                      " ms)",
                      producer->config->transaction_timeout_ms);
        if (rc == MR_OK)
            set_stage(producer, MR_STAGE_UNDONE);
    }
    *err = cause;
    return mr_err_wrap(err, "the transaction was not committed, so abort it");
}

int mr_producer_commit(mr_producer *producer, mr_consumer *consumer, struct mr_err *err)
{
    enum mr_stage stage = stage_of(producer);
    if (stage != MR_STAGE_OPEN && stage != MR_STAGE_FAILED && stage != MR_STAGE_COMMITTING)
        return refuse(producer, err);
    if (check_consumer(consumer, err) != MR_OK)
        return err->code;
    if (stage != MR_STAGE_COMMITTING && prepare(producer, consumer, err) != MR_OK)
        return fail_commit(producer, err);
    set_stage(producer, MR_STAGE_COMMITTING);
    int rc = end(producer, true, producer->config->max_block_ms, err);
    if (rc == MR_ERR_TIMED_OUT || rc == MR_ERR_UNKNOWN_SERVER_ERROR)
        return mr_err_wrap(err, "the commit's outcome is not known, so commit again");
    if (rc != MR_OK)
        return fail_commit(producer, err);
    if (consumer)
        settle(consumer, true);
    set_stage(producer, MR_STAGE_IDLE);
    return MR_OK;
}

static int undo(mr_producer *producer, int64_t timeout_ms, struct mr_err *err)
{
    bool is_undone = stage_of(producer) == MR_STAGE_UNDONE;
    set_stage(producer, MR_STAGE_ABORTING);
    if (mr_producer_flush(producer, (int)timeout_ms, err) == MR_ERR_TIMED_OUT)
        return err->code;
    int rc = is_undone ? MR_OK : end(producer, false, timeout_ms, err);
    return rc == MR_OK || rc == MR_ERR_TIMED_OUT ? rc : renew(producer, timeout_ms, err);
}

int mr_producer_abort(mr_producer *producer, mr_consumer *consumer, struct mr_err *err)
{
    enum mr_stage stage = stage_of(producer);
    if (stage < MR_STAGE_OPEN || stage > MR_STAGE_ABORTING)
        return refuse(producer, err);
    if (undo(producer, producer->config->max_block_ms, err) != MR_OK)
        return mr_err_wrap(err, "abort the transaction");
    if (consumer)
        settle(consumer, false);
    set_stage(producer, MR_STAGE_IDLE);
    return MR_OK;
}

int mr_ongoing_close(mr_producer *producer, int timeout_ms, struct mr_err *err)
{
    enum mr_stage stage = stage_of(producer);
    if (stage == MR_STAGE_COMMITTING)
        return mr_err_set(err, MR_ERR_TIMED_OUT, "the last commit's outcome is not known");
    if (stage < MR_STAGE_OPEN || stage > MR_STAGE_ABORTING)
        return MR_OK;
    /* Should this fail, the coordinator aborts it after transaction.timeout.ms. */
    undo(producer, timeout_ms < 0 ? producer->config->max_block_ms : timeout_ms, err);
    if (stage != MR_STAGE_OPEN || !producer->has_written)
        return MR_OK;
    return mr_err_set(
        err, MR_ERR_INVALID_TXN_STATE,
        "the open transaction was aborted; commit before closing to keep its records");
}
