#include "clients/c/survey.h"

/* An election takes less, and a report on a sick cluster must not wait for it to heal. */
enum { LEADERLESS_PATIENCE_MS = 2000, MOST_KEYS = 5000 };

static int compare(const struct mr_item *a, const struct mr_item *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : mr_by_number(&a->partition, &b->partition);
}

static int by_key(const void *a, const void *b)
{
    return compare(*(struct mr_item *const *)a, *(struct mr_item *const *)b);
}

static int by_broker(const void *a, const void *b)
{
    const struct mr_item *left = *(struct mr_item *const *)a, *right = *(struct mr_item *const *)b;
    int order = mr_by_number(&left->broker_id, &right->broker_id);
    return order ? order : compare(left, right);
}

/* Sorted by key, in an array for the caller to free. */
static size_t list_unsettled(const struct mr_survey *survey, struct mr_item ***items)
{
    size_t count = 0;
    *items = mr_calloc(survey->count + 1, sizeof(struct mr_item *));
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->items[i].is_settled)
            (*items)[count++] = &survey->items[i];
    qsort(*items, count, sizeof(struct mr_item *), by_key);
    return count;
}

static int name_item(const struct mr_survey *survey, const struct mr_item *item, struct mr_err *err)
{
    if (survey->group || survey->kind->route == MR_TO_LEADER)
        return mr_err_wrap(err, "%.250s-%d", item->name, item->partition);
    return mr_err_wrap(err, "%s \"%.200s\"",
                       survey->kind->route == MR_TO_GROUP ? "group" : "transactional id",
                       item->name);
}

static int check_items(const struct mr_survey *survey, struct mr_err *err)
{
    for (size_t i = 0; i < survey->count; i++)
        if (mr_check_text("a name", survey->items[i].name, err) != MR_OK)
            return mr_err_failed(err);
    struct mr_item **items;
    int rc = MR_OK;
    for (size_t count = list_unsettled(survey, &items), i = 1; rc == MR_OK && i < count; i++) {
        if (compare(items[i - 1], items[i]) == 0) {
            mr_err_format(err, MR_ERR_INVALID_ARGUMENT, "it is named twice; name it only once");
            rc = name_item(survey, items[i], err);
        }
    }
    free(items);
    return rc;
}

int mr_survey_names(struct mr_survey *survey, const char *const *names, size_t count,
                    struct mr_err *err)
{
    survey->items = MR_ARENA_NEW(&survey->arena, struct mr_item, count + 1);
    survey->count = count;
    for (size_t i = 0; i < count; i++)
        survey->items[i] = (struct mr_item){(char *)names[i], .index = i};
    return check_items(survey, err);
}

int mr_survey_places(struct mr_survey *survey, const struct mr_place *places, size_t count,
                     struct mr_err *err)
{
    survey->items = MR_ARENA_NEW(&survey->arena, struct mr_item, count + 1);
    survey->count = count;
    for (size_t i = 0; i < count; i++)
        survey->items[i] =
            (struct mr_item){(char *)places[i].topic, places[i].partition, .index = i};
    return check_items(survey, err);
}

static void find_runs(struct mr_survey *survey, struct mr_item **items, size_t count,
                      struct mr_arena *arena)
{
    survey->runs = MR_ARENA_NEW(arena, struct mr_item_run, count);
    survey->run_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(items[i - 1]->name, items[i]->name) != 0)
            survey->runs[survey->run_count++] = (struct mr_item_run){items[i]->name, items + i, 0};
        survey->runs[survey->run_count - 1].count++;
    }
}

static struct mr_item_run *find_run(const struct mr_survey *survey, const char *name)
{
    return name ? bsearch(&name, survey->runs, survey->run_count, sizeof *survey->runs, mr_by_name)
                : NULL;
}

static struct mr_item *find_item(const struct mr_item_run *run, int32_t partition)
{
    const struct mr_item *key = &(struct mr_item){run->name, .partition = partition};
    struct mr_item **found =
        bsearch(&key, run->items, run->count, sizeof(struct mr_item *), by_key);
    return found ? *found : NULL;
}

char **mr_survey_run_names(const struct mr_survey *survey, struct mr_arena *arena)
{
    char **names = MR_ARENA_NEW(arena, char *, survey->run_count);
    for (size_t i = 0; i < survey->run_count; i++)
        names[i] = survey->runs[i].name;
    return names;
}

static bool may_pass(int code)
{
    return code == MR_ERR_BROKER_NOT_AVAILABLE ||
           (mr_code_is_retriable(code) && code != MR_ERR_UNKNOWN_TOPIC_OR_PARTITION &&
            code != MR_ERR_CORRUPT_MESSAGE);
}

static void note(struct mr_item *item, int code, const char *message)
{
    item->code = code;
    item->message = message;
    item->is_settled = !may_pass(code);
}

static void note_run(const struct mr_item_run *run, int code, const char *message)
{
    for (size_t i = 0; i < run->count; i++)
        note(run->items[i], code, message);
}

struct mr_item *mr_survey_answer(struct mr_survey *survey, const char *name, int32_t partition,
                                 int code, const char *message)
{
    const struct mr_item_run *run = find_run(survey, name);
    struct mr_item *item = run ? find_item(run, partition) : NULL;
    if (code == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION && survey->kind->route == MR_TO_LEADER)
        code = MR_ERR_NOT_LEADER_OR_FOLLOWER; /* It has yet to hear what the metadata says. */
    if (item)
        note(item, code, code ? mr_arena_strdup(&survey->arena, message) : NULL);
    return code ? NULL : item;
}

void mr_survey_answer_all(struct mr_survey *survey, int code, const char *message)
{
    message = mr_arena_strdup(&survey->arena, message);
    for (size_t i = 0; i < survey->run_count; i++)
        note_run(&survey->runs[i], code, message);
}

/* An item with a route is unsettled and has no code. */
static void aim(struct mr_item *item, int32_t broker_id, int code_if_none)
{
    note(item, broker_id < 0 ? code_if_none : MR_OK, NULL);
    item->is_settled = false;
    item->broker_id = broker_id;
}

static void aim_at_leaders(struct mr_survey *survey, const Mr__MetadataResponse *metadata)
{
    mr_survey_answer_all(survey, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION, NULL);
    for (size_t t = 0; t < metadata->n_topics; t++) {
        const Mr__MetadataTopic *topic = metadata->topics[t];
        const struct mr_item_run *run = find_run(survey, topic->name);
        if (run && topic->error)
            note_run(run, topic->error, NULL);
        for (size_t p = 0; run && !topic->error && p < topic->n_partitions; p++) {
            struct mr_item *item = find_item(run, topic->partitions[p]->index);
            if (item) {
                aim(item, topic->partitions[p]->leader, MR_ERR_LEADER_NOT_AVAILABLE);
                item->topic_id = mr_id_from(topic->topic_id);
            }
        }
    }
}

static void aim_at_coordinators(struct mr_survey *survey, const Mr__FindCoordinatorResponse *found)
{
    for (size_t c = 0; c < found->n_coordinators; c++) {
        const Mr__Coordinator *one = found->coordinators[c];
        const struct mr_item_run *run = survey->group ? survey->runs : find_run(survey, one->key);
        for (size_t r = 0; run && r < (survey->group ? survey->run_count : 1); r++) {
            if (one->error)
                note_run(run + r, one->error, mr_arena_strdup(&survey->arena, one->error_message));
            for (size_t i = 0; !one->error && i < run[r].count; i++)
                aim(run[r].items[i], one->broker_id, MR_ERR_COORDINATOR_NOT_AVAILABLE);
        }
    }
}

static int find_coordinators(struct mr_survey *survey, char **names, struct mr_err *err)
{
    struct mr_client *client = &survey->admin->client;
    size_t count = survey->group ? 1 : survey->run_count;
    mr_survey_answer_all(survey, MR_ERR_COORDINATOR_NOT_AVAILABLE, NULL);
    for (size_t at = 0; at < count; at += MOST_KEYS) {
        Mr__FindCoordinatorRequest request = MR__FIND_COORDINATOR_REQUEST__INIT;
        request.key_type = (int32_t)survey->kind->route;
        request.keys = survey->group ? (char **)&survey->group : names + at;
        request.n_keys = MR_MIN(count - at, MOST_KEYS);
        struct mr_question question = {MR_API_OF(FIND_COORDINATOR), &request,
                                       .broker_id = MR_ANY_BROKER};
        struct mr_response *response =
            mr_ask(client, &question, client->config.client.api_timeout_ms, err);
        if (!response)
            return mr_err_failed(err);
        aim_at_coordinators(survey, response->body);
        mr_response_free(response);
    }
    return MR_OK;
}

/* Metadata is asked for in any case, since it tells the client where the brokers are. */
static int route(struct mr_survey *survey, struct mr_item **items, size_t count, struct mr_err *err)
{
    struct mr_client *client = &survey->admin->client;
    bool to_leaders = survey->kind->route == MR_TO_LEADER;
    struct mr_arena arena = {0};
    find_runs(survey, items, count, &arena);
    Mr__MetadataRequest *request = MR_MESSAGE(&arena, metadata_request);
    request->allow_auto_create = false;
    MR_REPEAT(&arena, request, topics, topic_name, to_leaders ? survey->run_count : 0);
    for (size_t i = 0; i < request->n_topics; i++)
        request->topics[i]->name = survey->runs[i].name;
    struct mr_question question = {MR_API_OF(METADATA), request, .broker_id = MR_ANY_BROKER};
    struct mr_response *response =
        mr_ask(client, &question, client->config.client.api_timeout_ms, err);
    int rc = response ? MR_OK : mr_err_failed(err);
    if (response && to_leaders)
        aim_at_leaders(survey, response->body);
    else if (response)
        rc = find_coordinators(survey, mr_survey_run_names(survey, &arena), err);
    mr_response_free(response);
    mr_arena_free(&arena);
    return rc;
}

/* Once a broker has failed, as *failure then says, the rest of its items fail without a try. */
static void send_request(struct mr_survey *survey, struct mr_item **items, size_t count,
                         struct mr_err *failure)
{
    struct mr_client *client = &survey->admin->client;
    struct mr_arena arena = {0};
    struct mr_response *response = NULL;
    find_runs(survey, items, count, &arena);
    if (failure->code == MR_OK) {
        struct mr_question question = {survey->kind->api, survey->kind->build(survey, &arena),
                                       .broker_id = items[0]->broker_id};
        response = mr_ask_once(client, &question,
                               mr_deadline_ms(client->config.client.api_timeout_ms), failure);
    }
    struct mr_err cause = *failure;
    if (response)
        mr_err_strange_reply(&cause); /* For what it leaves out. */
    mr_survey_answer_all(survey, cause.code, cause.message);
    if (response)
        survey->kind->take(survey, response->body);
    mr_response_free(response);
    mr_arena_free(&arena);
}

/* Sends the items that have a route, until each is settled or has failed. */
static void send_all(struct mr_survey *survey, struct mr_item **items, size_t count)
{
    qsort(items, count, sizeof(struct mr_item *), by_broker);
    while (count) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (!items[i]->is_settled && items[i]->code == MR_OK)
                items[kept++] = items[i];
        count = kept;
        struct mr_err failure = {0};
        for (size_t at = 0, end = 0; at < count; at = end) {
            while (end < count && end - at < survey->kind->most &&
                   items[end]->broker_id == items[at]->broker_id)
                end++;
            if (at && items[at - 1]->broker_id != items[at]->broker_id)
                failure.code = MR_OK;
            send_request(survey, items + at, end - at, &failure);
        }
    }
}

int mr_survey_run(struct mr_survey *survey, struct mr_err *err)
{
    struct mr_client *client = &survey->admin->client;
    int64_t deadline_ms = mr_deadline_ms(client->config.client.api_timeout_ms);
    int64_t leaderless_ms = mr_deadline_ms(LEADERLESS_PATIENCE_MS);
    struct mr_backoff backoff = {0};
    int rc = MR_OK;
    for (bool again = true; again;) {
        struct mr_item **items;
        size_t count = list_unsettled(survey, &items);
        if (count && (rc = route(survey, items, count, err)) == MR_OK)
            send_all(survey, items, count);
        again = false;
        for (size_t i = 0; rc == MR_OK && i < count; i++)
            again |= !items[i]->is_settled &&
                     (items[i]->code != MR_ERR_LEADER_NOT_AVAILABLE || mr_now_ms() < leaderless_ms);
        free(items);
        again = again && mr_ask_may_retry(client, &backoff, deadline_ms,
                                          &(struct mr_err){.code = MR_ERR_NETWORK_EXCEPTION});
    }
    for (size_t i = 0; i < survey->count; i++) {
        if (rc != MR_OK && !survey->items[i].is_settled)
            note(&survey->items[i], rc, NULL);
        survey->items[i].is_settled = true;
    }
    return rc;
}

struct mr_err *mr_survey_failure(const struct mr_survey *survey, const struct mr_item *item,
                                 struct mr_arena *arena)
{
    if (item->code == MR_OK)
        return NULL;
    struct mr_err *failure = MR_ARENA_NEW(arena, struct mr_err, 1);
    mr_err_from_reply(failure, item->code, item->message);
    name_item(survey, item, failure);
    return failure;
}

int mr_survey_end(struct mr_survey *survey, int rc, struct mr_err *err)
{
    for (size_t i = 0; rc == MR_OK && i < survey->count; i++)
        if ((rc = survey->items[i].code) != MR_OK)
            *err = *mr_survey_failure(survey, &survey->items[i], &survey->arena);
    mr_arena_free(&survey->arena);
    return rc;
}

int mr_survey_end_places(struct mr_survey *survey, int rc, struct mr_place *places, size_t count,
                         struct mr_err *err)
{
    for (size_t i = 0; i < count; i++)
        places[i].code =
            i < survey->count && survey->items[i].is_settled ? survey->items[i].code : rc;
    return mr_survey_end(survey, rc, err);
}

int mr_survey_over_places(struct mr_survey *survey, struct mr_place *places, size_t count,
                          struct mr_err *err)
{
    survey->context = places;
    int rc = mr_survey_places(survey, places, count, err);
    if (rc == MR_OK)
        rc = mr_survey_run(survey, err);
    return mr_survey_end_places(survey, rc, places, count, err);
}
