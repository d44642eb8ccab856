#include "clients/c/gather.h"
#include "clients/c/survey.h"

enum { MOST_ITEMS = 500 };

struct gathering {
    struct mr_arena *arena;
    struct mr_transaction_info *transactions;
    struct mr_producer_info *producers;
    size_t count;
    bool only_open;
};

static struct mr_transaction_info transaction_info(const Mr__TransactionState *state,
                                                   struct mr_arena *arena)
{
    struct mr_transaction_info info = {
        .id = mr_arena_strdup(arena, state->transactional_id),
        .state = mr_arena_strdup(arena, state->state),
        .producer_id = state->producer_id,
        .producer_epoch = state->producer_epoch,
        .timeout_ms = state->timeout_ms,
        .started_ms = state->start_time_ms,
    };
    for (size_t i = 0; i < state->n_topics; i++)
        mr_partition_ids_add(&info.partitions, state->topics[i]->name, state->topics[i]->partitions,
                             state->topics[i]->n_partitions, arena);
    mr_partition_ids_keep(&info.partitions, arena);
    return info;
}

static int judge_list(void *context, void *body, struct mr_err *err)
{
    struct gathering *all = context;
    const Mr__ListTransactionsResponse *response = body;
    if (response->error)
        return mr_err_from_reply(err, response->error, response->error_message);
    for (size_t i = 0; i < response->n_transactions; i++)
        MR_PUSH(all->transactions, all->count,
                transaction_info(response->transactions[i], all->arena));
    return MR_OK;
}

const struct mr_transaction_list *mr_admin_list_transactions(mr_admin *admin,
                                                             const int64_t *producer_ids,
                                                             size_t count, struct mr_err *err)
{
    struct gathering all = {0};
    struct mr_transaction_list *list = mr_result_with_arena(sizeof *list, &all.arena);
    Mr__ListTransactionsRequest request = MR__LIST_TRANSACTIONS_REQUEST__INIT;
    request.producer_ids = (int64_t *)producer_ids;
    request.n_producer_ids = count;
    struct mr_question question = {MR_API_OF(LIST_TRANSACTIONS), &request, 0, judge_list,
                                   .context = &all};
    int rc = mr_ask_every_broker(admin, question, &all.count, err);
    list->count = all.count;
    list->transactions =
        mr_keep_by_name(all.arena, all.transactions, &list->count, sizeof *all.transactions);
    return mr_result_unless(list, rc);
}

static void *build_description(struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__DescribeTransactionsRequest *request = MR_MESSAGE(arena, describe_transactions_request);
    request->transactional_ids = mr_survey_run_names(survey, arena);
    request->n_transactional_ids = survey->run_count;
    return request;
}

static void take_transactions(struct mr_survey *survey, const void *body)
{
    const struct gathering *all = survey->context;
    const Mr__DescribeTransactionsResponse *response = body;
    for (size_t i = 0; i < response->n_transactions; i++) {
        const Mr__TransactionState *state = response->transactions[i];
        const struct mr_item *item = mr_survey_answer(survey, state->transactional_id, 0,
                                                      state->error, state->error_message);
        if (item)
            all->transactions[item->index] = transaction_info(state, all->arena);
    }
}

const struct mr_transaction_list *mr_admin_describe_transactions(mr_admin *admin,
                                                                 const char *const *ids,
                                                                 size_t count, struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(DESCRIBE_TRANSACTIONS), MR_TO_TRANSACTION,
                                               MOST_ITEMS, build_description, take_transactions};
    struct gathering all = {0};
    struct mr_transaction_list *list = mr_result_with_arena(sizeof *list, &all.arena);
    all.transactions = MR_ARENA_NEW(all.arena, struct mr_transaction_info, count + 1);
    *list = (struct mr_transaction_list){all.transactions, count};
    struct mr_survey survey = {&kind, admin, .context = &all};
    int rc = mr_survey_names(&survey, ids, count, err);
    if (rc == MR_OK)
        rc = mr_survey_run(&survey, err);
    for (size_t i = 0; rc == MR_OK && i < count; i++) {
        struct mr_transaction_info *info = &all.transactions[i];
        if (survey.items[i].code)
            *info = (struct mr_transaction_info){
                mr_arena_strdup(all.arena, ids[i]), "", -1,
                .failure = mr_survey_failure(&survey, &survey.items[i], all.arena)};
        info->coordinator_id = survey.items[i].broker_id;
    }
    mr_arena_free(&survey.arena);
    return mr_result_unless(list, rc);
}

static void *build_takeover(struct mr_survey *survey, struct mr_arena *arena)
{
    const struct mr_transaction_info *info = survey->context;
    Mr__InitProducerIdRequest *request = MR_MESSAGE(arena, init_producer_id_request);
    request->transactional_id = (char *)info->id;
    request->transaction_timeout_ms = info->timeout_ms;
    return request;
}

static void take_takeover(struct mr_survey *survey, const void *body)
{
    const Mr__InitProducerIdResponse *response = body;
    mr_survey_answer_all(survey, response->error, response->error_message);
}

/* Acts as the producer's successor. That would create an id that is mistyped, so it looks first. */
int mr_admin_abort_transaction(mr_admin *admin, const char *id, struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(INIT_PRODUCER_ID), MR_TO_TRANSACTION, 1,
                                               build_takeover, take_takeover};
    const struct mr_transaction_list *list = mr_admin_describe_transactions(admin, &id, 1, err);
    if (!list)
        return mr_err_failed(err);
    struct mr_survey survey = {&kind, admin, .context = (void *)list->transactions};
    if (list->transactions->failure)
        *err = *list->transactions->failure;
    int rc = list->transactions->failure ? err->code : mr_survey_names(&survey, &id, 1, err);
    if (rc == MR_OK)
        rc = mr_survey_run(&survey, err);
    mr_result_free(list);
    return mr_survey_end(&survey, rc, err);
}

static Mr__TxnTopic **list_partitions(const struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__TxnTopic **topics = mr_messages_new(arena, &mr__txn_topic__descriptor, survey->run_count);
    for (size_t t = 0; t < survey->run_count; t++) {
        const struct mr_item_run *run = &survey->runs[t];
        topics[t]->name = run->name;
        topics[t]->partitions = MR_ARENA_NEW(arena, int32_t, run->count);
        for (size_t p = 0; p < run->count; p++)
            topics[t]->partitions[topics[t]->n_partitions++] = run->items[p]->partition;
    }
    return topics;
}

static void *build_producers(struct mr_survey *survey, struct mr_arena *arena)
{
    Mr__DescribeProducersRequest *request = MR_MESSAGE(arena, describe_producers_request);
    request->topics = list_partitions(survey, arena);
    request->n_topics = survey->run_count;
    return request;
}

static void add_producers(struct gathering *all, const char *topic,
                          const Mr__ProducersPartition *partition)
{
    for (size_t i = 0; i < partition->n_producers; i++) {
        const Mr__ProducerState *p = partition->producers[i];
        if (p->transaction_offset >= 0 || !all->only_open)
            MR_PUSH(all->producers, all->count,
                    (struct mr_producer_info){topic, partition->index, p->producer_id,
                                              p->producer_epoch, p->last_sequence,
                                              p->coordinator_epoch, p->last_timestamp_ms,
                                              p->transaction_offset});
    }
}

static void take_producers(struct mr_survey *survey, const void *body)
{
    struct gathering *all = survey->context;
    const Mr__DescribeProducersResponse *response = body;
    for (size_t t = 0; t < response->n_topics; t++) {
        const char *topic = mr_arena_strdup(all->arena, response->topics[t]->name);
        for (size_t i = 0; i < response->topics[t]->n_partitions; i++) {
            const Mr__ProducersPartition *p = response->topics[t]->partitions[i];
            if (mr_survey_answer(survey, topic, p->index, p->error, p->error_message))
                add_producers(all, topic, p);
        }
    }
}

static int by_producer(const void *a, const void *b)
{
    const struct mr_producer_info *left = a, *right = b;
    int order = mr_by_partition(a, b);
    return order ? order : (left->id > right->id) - (left->id < right->id);
}

const struct mr_producer_list *mr_admin_describe_producers(mr_admin *admin, struct mr_place *places,
                                                           size_t count, bool only_open,
                                                           struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(DESCRIBE_PRODUCERS), MR_TO_LEADER,
                                               MOST_ITEMS, build_producers, take_producers};
    struct gathering all = {.only_open = only_open};
    struct mr_producer_list *list = mr_result_with_arena(sizeof *list, &all.arena);
    struct mr_survey survey = {&kind, admin, .context = &all};
    int rc = mr_survey_places(&survey, places, count, err);
    if (rc == MR_OK)
        rc = mr_survey_run(&survey, err);
    mr_survey_end_places(&survey, rc, places, count, err);
    list->producers =
        mr_keep_sorted(all.arena, all.producers, all.count, sizeof *all.producers, by_producer);
    list->count = all.count;
    return mr_result_unless(list, rc);
}

static void *build_marker(struct mr_survey *survey, struct mr_arena *arena)
{
    const struct mr_producer_info *producer = survey->context;
    Mr__WriteTxnMarkersRequest *request = MR_MESSAGE(arena, write_txn_markers_request);
    Mr__TxnMarker *marker = *MR_REPEAT(arena, request, markers, txn_marker, 1);
    marker->producer_id = producer->id;
    marker->producer_epoch = producer->epoch;
    marker->coordinator_epoch = MR_MAX(producer->coordinator_epoch, 0); /* -1 before any marker. */
    marker->topics = list_partitions(survey, arena);
    marker->n_topics = 1;
    return request;
}

static void take_marker(struct mr_survey *survey, const void *body)
{
    const Mr__WriteTxnMarkersResponse *response = body;
    if (response->n_markers != 1 || response->markers[0]->n_topics != 1)
        return;
    const Mr__TxnTopicResult *topic = response->markers[0]->topics[0];
    for (size_t i = 0; i < topic->n_partitions; i++)
        mr_survey_answer(survey, topic->name, topic->partitions[i]->index,
                         topic->partitions[i]->error, topic->partitions[i]->error_message);
}

int mr_admin_abort_in_partition(mr_admin *admin, const struct mr_producer_info *producer,
                                struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(WRITE_TXN_MARKERS), MR_TO_LEADER, 1,
                                               build_marker, take_marker};
    struct mr_survey survey = {&kind, admin, .context = (void *)producer};
    struct mr_place place = {producer->topic, .partition = producer->partition};
    int rc = mr_survey_places(&survey, &place, 1, err);
    if (rc == MR_OK)
        rc = mr_survey_run(&survey, err);
    return mr_survey_end(&survey, rc, err);
}
