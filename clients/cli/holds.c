#include "clients/cli/report.h"
#include "clients/cli/transactions.h"
#include "common/base/clock.h"

const struct mr_transaction_list *mr_transactions_of(struct mr_cli *cli,
                                                     const int64_t *producer_ids, size_t count,
                                                     struct mr_err *err)
{
    const struct mr_transaction_list *list =
        mr_admin_list_transactions(cli->admin, producer_ids, count, err);
    if (!list)
        return NULL;
    struct mr_words ids = {0};
    for (size_t i = 0; i < list->count; i++)
        mr_words_add(&ids, list->transactions[i].id, &cli->arena);
    const struct mr_transaction_list *described =
        mr_admin_describe_transactions(cli->admin, ids.items, ids.count, err);
    mr_result_free(list);
    for (size_t i = 0; described && i < described->count; i++) {
        const struct mr_err *failure = described->transactions[i].failure;
        if (failure && failure->code != MR_ERR_TRANSACTIONAL_ID_NOT_FOUND) {
            *err = *failure;
            mr_result_free(described);
            return NULL;
        }
    }
    return described;
}

/* Also tells whether every transactional id has a coordinator, without which a list of them can
 * be short and yet report no error. */
static int list_places(struct mr_cli *cli, struct mr_words topics, struct mr_places *places,
                       bool *all_coordinated, struct mr_err *err)
{
    const struct mr_topic_list *list = mr_admin_list_topics(cli->admin, err);
    if (!list)
        return mr_err_failed(err);
    *all_coordinated = true;
    for (const struct mr_topic_info *t = list->topics; t < list->topics + list->count; t++) {
        const char *name = mr_arena_strdup(&cli->arena, t->name);
        for (size_t p = 0; p < t->partition_count; p++) {
            if (t->partitions[p].leader < 0 && strcmp(name, "__transaction_state") == 0)
                *all_coordinated = false;
            if (!topics.count)
                MR_PUSH(places->items, places->count,
                        (struct mr_place){name, .partition = (int32_t)p});
        }
    }
    mr_result_free(list);
    return mr_places_add_words(cli, places, topics, err);
}

static int by_producer_id(const void *a, const void *b)
{
    int64_t left = (*(const struct mr_transaction_info *const *)a)->producer_id;
    int64_t right = (*(const struct mr_transaction_info *const *)b)->producer_id;
    return (left > right) - (left < right);
}

static int find_owners(struct mr_cli *cli, struct mr_holds *holds, struct mr_err *err)
{
    const struct mr_producer_list *open = holds->producers;
    int64_t *ids = MR_ARENA_NEW(&cli->arena, int64_t, open->count);
    for (size_t i = 0; i < open->count; i++)
        ids[i] = open->producers[i].id;
    if (!(holds->owners = mr_transactions_of(cli, ids, open->count, err)))
        return mr_err_failed(err);
    size_t count = holds->owners->count, size = sizeof(struct mr_transaction_info *);
    const struct mr_transaction_info **sorted = mr_arena_calloc(&cli->arena, count + 1, size);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &holds->owners->transactions[i];
    qsort(sorted, count, size, by_producer_id);
    holds->items = MR_ARENA_NEW(&cli->arena, struct mr_hold, open->count);
    for (const struct mr_producer_info *p = open->producers; p < open->producers + open->count;
         p++) {
        const struct mr_transaction_info *key = &(struct mr_transaction_info){.producer_id = p->id};
        const struct mr_transaction_info **found =
            bsearch(&key, sorted, count, size, by_producer_id);
        const struct mr_transaction_info *owner = found ? *found : NULL;
        /* While it is being ended, its list of partitions shrinks. */
        bool is_covered =
            owner && mr_transaction_is_open(owner) &&
            (strcmp(owner->state, "Ongoing") != 0 ||
             (owner->partitions.count && bsearch(p, owner->partitions.ids, owner->partitions.count,
                                                 sizeof *owner->partitions.ids, mr_place_order)));
        holds->items[holds->count++] = (struct mr_hold){p, owner, !is_covered};
    }
    return MR_OK;
}

static int by_open_offset(const void *a, const void *b)
{
    const struct mr_producer_info *left = a, *right = b;
    int order = mr_place_order(a, b);
    order = order ? order : (left->id > right->id) - (left->id < right->id);
    return order ? order
                 : (left->open_offset > right->open_offset) -
                       (left->open_offset < right->open_offset);
}

/* A transaction that ended between the two questions looks orphaned, so those are looked at again.
 */
static int drop_ended(struct mr_cli *cli, struct mr_holds *holds, struct mr_err *err)
{
    struct mr_places places = {0};
    for (const struct mr_hold *h = holds->items; h < holds->items + holds->count; h++)
        if (h->is_orphaned)
            MR_PUSH(places.items, places.count,
                    (struct mr_place){h->producer->topic, .partition = h->producer->partition});
    mr_places_sort(&places);
    const struct mr_producer_list *open =
        mr_admin_describe_producers(cli->admin, places.items, places.count, true, err);
    int rc = open ? mr_places_check(&places, err) : mr_err_failed(err);
    size_t kept = 0;
    for (const struct mr_hold *h = holds->items; open && h < holds->items + holds->count; h++)
        if (!h->is_orphaned || (open->count && bsearch(h->producer, open->producers, open->count,
                                                       sizeof *open->producers, by_open_offset)))
            holds->items[kept++] = *h;
    holds->count = kept;
    mr_result_free(open);
    free(places.items);
    return rc;
}

int mr_holds_find(struct mr_cli *cli, struct mr_words topics, struct mr_holds *holds,
                  struct mr_err *err)
{
    *holds = (struct mr_holds){0};
    struct mr_places places = {0};
    bool all_coordinated = false;
    if (list_places(cli, topics, &places, &all_coordinated, err) == MR_OK)
        holds->producers =
            mr_admin_describe_producers(cli->admin, places.items, places.count, true, err);
    if (holds->producers)
        holds->trouble.code = mr_places_check(&places, &holds->trouble);
    free(places.items);
    if (!holds->producers)
        return mr_err_failed(err);
    if (!holds->producers->count)
        return MR_OK;
    if (find_owners(cli, holds, err) != MR_OK)
        return mr_err_failed(err);
    for (size_t i = 0; !all_coordinated && i < holds->count; i++) {
        if (!holds->items[i].owner) {
            holds->items[i].is_orphaned = false;
            mr_err_format(&holds->trouble, MR_ERR_COORDINATOR_NOT_AVAILABLE,
                          "some transactions have no coordinator; bring its broker back");
        }
    }
    return drop_ended(cli, holds, err);
}

void mr_holds_free(struct mr_holds *holds)
{
    mr_result_free(holds->producers);
    mr_result_free(holds->owners);
}

struct options {
    struct mr_words topics;
};

/* Where the coordinator cannot tell when it began, its first record does. */
static json_t *to_json(struct mr_cli *cli, const struct mr_holds *holds)
{
    struct mr_places places = {0};
    struct mr_place *firsts = MR_ARENA_NEW(&cli->arena, struct mr_place, holds->count + 1);
    size_t first_count = 0;
    for (const struct mr_hold *h = holds->items; h < holds->items + holds->count; h++) {
        struct mr_place place = {h->producer->topic, h->producer->partition,
                                 .offset = h->producer->open_offset};
        MR_PUSH(places.items, places.count, place);
        if (h->is_orphaned || !h->owner)
            firsts[first_count++] = place;
    }
    mr_places_sort(&places);
    struct mr_err ignored; /* What is not known is shown as such. */
    const struct mr_place *ends = mr_places_at(cli, &places, MR_OFFSET_END, &ignored);
    mr_admin_find_times(cli->admin, firsts, first_count, &ignored);

    json_t *rows = json_array();
    int64_t now_ms = mr_wall_ms();
    for (const struct mr_hold *h = holds->items; h < holds->items + holds->count; h++) {
        const struct mr_producer_info *p = h->producer;
        const struct mr_transaction_info *owner = h->is_orphaned ? NULL : h->owner;
        int64_t end = ends[mr_places_find(&places, p->topic, p->partition) - places.items].offset;
        int64_t began_ms = owner ? owner->started_ms : firsts++->timestamp_ms;
        json_array_append_new(
            rows,
            json_pack("{ss si sI so sI so so so so}", "topic", p->topic, "partition", p->partition,
                      "offset", (json_int_t)p->open_offset, "held_back",
                      mr_json_known(end - p->open_offset), "producer_id", (json_int_t)p->id,
                      "transactional_id", mr_json_text(h->owner ? h->owner->id : NULL), "state",
                      mr_json_text(h->is_orphaned ? "Orphaned"
                                   : owner        ? owner->state
                                                  : NULL),
                      "age_seconds", mr_json_seconds(mr_age_ms(began_ms, now_ms)),
                      "timeout_seconds", mr_json_seconds(owner ? owner->timeout_ms : -1)));
    }
    free(places.items);
    return rows;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    struct mr_holds holds;
    int rc = mr_holds_find(cli, options->topics, &holds, err);
    if (rc == MR_OK && (holds.count || cli->json))
        mr_print_rows(to_json(cli, &holds), cli->json,
                      MR_COLUMNS("topic", "partition", "offset", "held_back", "producer_id",
                                 "transactional_id", "state", "age_seconds", "timeout_seconds"));
    else if (rc == MR_OK && holds.trouble.code == MR_OK)
        puts("No transaction holds readers back.");
    if (rc == MR_OK && holds.trouble.code != MR_OK) {
        *err = holds.trouble;
        rc = mr_err_wrap(err, "there may be more");
    }
    mr_holds_free(&holds);
    return rc;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_transactions_command = {
    .name = "transactions",
    .summary = "Name the producers whose open transactions hold readers back",
    .details =
        "Readers of committed records wait at OFFSET, and HELD_BACK counts the offsets from there\n"
        "to the end. The coordinator aborts a transaction when its age reaches its timeout, "
        "unless\n"
        "it is Orphaned. See also `millrace transactions list|describe|producers|abort`.\n\n"
        "Example:\n  millrace transactions --topic orders\n",
    .flags = MR_FLAGS({MR_TEXTS(topics, "--topic", "-t", "NAME[:N,...]", "Only here; repeatable")}),
    .options_size = sizeof(struct options),
    .uses_admin = true,
    .run = run,
};
