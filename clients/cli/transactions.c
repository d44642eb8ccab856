#include "clients/cli/transactions.h"

#include "clients/cli/report.h"
#include "common/base/clock.h"

struct options {
    const char *partitions;
    int64_t producer_id;
    bool only_open;
};

static const char *partitions_text(struct mr_cli *cli, const struct mr_transaction_info *info)
{
    return info->partitions.count ? mr_assignment_text(info->partitions, &cli->arena) : NULL;
}

static json_t *to_json(struct mr_cli *cli, const struct mr_transaction_info *t, int64_t now_ms)
{
    return json_pack(
        "{so so sI si si so so so}", "transactional_id", mr_json_text(t->id), "state",
        mr_json_text(t->state), "producer_id", (json_int_t)t->producer_id, "epoch",
        t->producer_epoch, "coordinator", t->coordinator_id, "age_seconds",
        mr_json_seconds(mr_transaction_is_open(t) ? mr_age_ms(t->started_ms, now_ms) : -1),
        "timeout_seconds", mr_json_seconds(t->timeout_ms), "partitions",
        mr_json_text(partitions_text(cli, t)));
}

static int run_list(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    const struct mr_transaction_list *list = mr_transactions_of(cli, NULL, 0, err);
    if (!list)
        return err->code;
    json_t *rows = json_array();
    int64_t now_ms = mr_wall_ms();
    for (size_t i = 0; i < list->count; i++) {
        const struct mr_transaction_info *t = &list->transactions[i];
        if (!t->failure && (!options->only_open || mr_transaction_is_open(t)))
            json_array_append_new(rows, to_json(cli, t, now_ms));
    }
    mr_print_rows(rows, cli->json,
                  MR_COLUMNS("transactional_id", "state", "producer_id", "epoch", "age_seconds",
                             "timeout_seconds"));
    mr_result_free(list);
    return MR_OK;
}

static int explain(const struct mr_transaction_info *info, struct mr_err *err)
{
    *err = *info->failure;
    if (err->code == MR_ERR_TRANSACTIONAL_ID_NOT_FOUND)
        mr_err_format(err, err->code,
                      "transactional id \"%.200s\" does not exist; `millrace transactions list` "
                      "shows those that do",
                      info->id);
    return mr_err_failed(err);
}

static int run_describe(struct mr_cli *cli, MR_UNUSED void *options, struct mr_err *err)
{
    const struct mr_transaction_list *list =
        mr_admin_describe_transactions(cli->admin, cli->operands.items, cli->operands.count, err);
    if (!list)
        return err->code;
    int rc = MR_OK;
    for (size_t i = 0, shown = 0; i < list->count; i++) {
        const struct mr_transaction_info *info = &list->transactions[i];
        if (info->failure) {
            mr_complain_if(rc, err);
            rc = explain(info, err);
            continue;
        }
        json_t *out = to_json(cli, info, mr_wall_ms());
        if (cli->json) {
            mr_print_json(json_incref(out));
        } else {
            fputs(shown++ ? "\n" : "", stdout);
            mr_print_fields(out, MR_COLUMNS("transactional_id", "state", "producer_id", "epoch",
                                            "coordinator", "age_seconds", "timeout_seconds",
                                            "partitions"));
        }
        json_decref(out);
    }
    mr_result_free(list);
    return rc;
}

static int run_producers(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    struct mr_places places = {0};
    const struct mr_producer_list *list = NULL;
    if (mr_places_add(cli, &places, cli->operands.items[0], options->partitions, err) == MR_OK) {
        mr_places_sort(&places);
        list = mr_admin_describe_producers(cli->admin, places.items, places.count, false, err);
    }
    int rc = list ? mr_places_check(&places, err) : err->code;
    free(places.items);
    if (!list)
        return rc;
    json_t *rows = json_array();
    int64_t now_ms = mr_wall_ms();
    for (const struct mr_producer_info *p = list->producers; p < list->producers + list->count; p++)
        json_array_append_new(
            rows, json_pack("{si sI si so so so}", "partition", p->partition, "producer_id",
                            (json_int_t)p->id, "epoch", p->epoch, "last_sequence",
                            mr_json_known(p->last_sequence), "idle_seconds",
                            mr_json_seconds(mr_age_ms(p->last_timestamp_ms, now_ms)), "open_offset",
                            mr_json_known(p->open_offset)));
    mr_print_rows(rows, cli->json,
                  MR_COLUMNS("partition", "producer_id", "epoch", "last_sequence", "idle_seconds",
                             "open_offset"));
    mr_result_free(list);
    return rc;
}

static void report_abort(struct mr_cli *cli, const char *id, int64_t producer_id, size_t partitions)
{
    if (cli->json)
        mr_print_json(json_pack("{so sI sI}", "transactional_id", mr_json_text(id), "producer_id",
                                (json_int_t)producer_id, "partitions", (json_int_t)partitions));
    else
        printf("Aborted producer %" PRId64 "'s transaction in %zu partition%s%s.\n", producer_id,
               partitions, partitions == 1 ? "" : "s", id ? ", and fenced the producer" : "");
}

static int abort_by_id(struct mr_cli *cli, const struct mr_transaction_info *info,
                       struct mr_err *err)
{
    if (info->failure)
        return explain(info, err);
    if (strcmp(info->state, "Ongoing") != 0)
        return mr_err_set(
            err, MR_ERR_INVALID_TXN_STATE,
            "\"%.200s\" has no transaction to abort: its state is %s%s", info->id, info->state,
            mr_transaction_is_open(info) ? ", and it ends once all its partitions have leaders"
                                         : "");
    if (mr_admin_abort_transaction(cli->admin, info->id, err) != MR_OK)
        return err->code;
    report_abort(cli, info->id, info->producer_id, info->partitions.count);
    return MR_OK;
}

/* A marker is written by hand only where the coordinator has no transaction to end. */
static int abort_by_producer(struct mr_cli *cli, int64_t producer_id, struct mr_err *err)
{
    struct mr_holds holds;
    int rc = mr_holds_find(cli, (struct mr_words){0}, &holds, err);
    const struct mr_transaction_info *owner = NULL;
    size_t orphans = 0;
    for (size_t i = 0; rc == MR_OK && i < holds.count; i++) {
        const struct mr_hold *hold = &holds.items[i];
        if (hold->producer->id != producer_id)
            continue;
        if (!hold->is_orphaned)
            owner = hold->owner;
        else if ((rc = mr_admin_abort_in_partition(cli->admin, hold->producer, err)) == MR_OK)
            orphans++;
    }
    if (orphans)
        report_abort(cli, NULL, producer_id, orphans);
    if (rc == MR_OK && owner)
        rc = abort_by_id(cli, owner, err);
    if (rc == MR_OK && !owner && holds.trouble.code != MR_OK)
        rc = (*err = holds.trouble).code;
    if (rc == MR_OK && !owner && !orphans)
        rc = mr_err_set(err, MR_ERR_INVALID_TXN_STATE,
                        "producer %" PRId64 " has no open transaction; `millrace transactions` "
                        "shows those that do",
                        producer_id);
    mr_holds_free(&holds);
    return rc;
}

static int run_abort(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    if ((options->producer_id >= 0) == (cli->operands.count > 0))
        return mr_usage_error(err, "give a transactional id, or else --producer-id");
    if (options->producer_id >= 0)
        return abort_by_producer(cli, options->producer_id, err);
    const struct mr_transaction_list *list =
        mr_admin_describe_transactions(cli->admin, cli->operands.items, 1, err);
    int rc = list ? abort_by_id(cli, list->transactions, err) : err->code;
    mr_result_free(list);
    return rc;
}

#define MR_FLAGS_FILL struct options
#define ON_TRANSACTIONS .options_size = sizeof(struct options), .uses_admin = true

const struct mr_command mr_transactions_list_command = {
    .name = "transactions list",
    .summary = "List the transactional ids, with their states",
    .details = "Example:\n  millrace transactions list --open\n",
    .flags = MR_FLAGS({MR_SWITCH(only_open, "--open", NULL, "Only those in a transaction")}),
    .run = run_list,
    ON_TRANSACTIONS,
};

const struct mr_command mr_transactions_describe_command = {
    .name = "transactions describe",
    .operands = "ID...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Show a transactional id's state and partitions",
    .details = "Example:\n  millrace transactions describe billing-1\n",
    .run = run_describe,
    ON_TRANSACTIONS,
};

const struct mr_command mr_transactions_producers_command = {
    .name = "transactions producers",
    .operands = "TOPIC",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show the producers that a topic's partitions remember",
    .details = "Example:\n  millrace transactions producers orders --partition 2\n",
    .flags = MR_FLAGS({MR_TEXT(partitions, "--partition", "-p", "N[,...]", "Only these")}),
    .run = run_producers,
    ON_TRANSACTIONS,
};

const struct mr_command mr_transactions_abort_command = {
    .name = "transactions abort",
    .operands = "[ID]",
    .max_operands = 1,
    .summary = "Abort an open transaction, and fence its producer",
    .details = "--producer-id also ends a transaction that is orphaned, and so may have no id.\n\n"
               "Example:\n  millrace transactions abort billing-1\n",
    .flags = MR_FLAGS({MR_NUMBER(producer_id, "--producer-id", NULL, 0, INT64_MAX,
                                 "The transaction of this producer")}),
    .run = run_abort,
    ON_TRANSACTIONS,
};
