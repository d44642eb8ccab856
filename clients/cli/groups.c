#include "clients/cli/groups.h"

#include <strings.h>

#include "clients/cli/report.h"
#include "common/base/clock.h"

struct options {
    struct mr_words topics;
    const char *state;
    bool names_only, all, summary, if_exists;
};

static int run_list(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    int state = 0;
    const struct mr_option states = {"--state", .type = MR_OPTION_CHOICE,
                                     .choices = MR_GROUP_STATES};
    if (options->state && mr_option_set(&states, &state, options->state, err) != MR_OK)
        return err->code = MR_ERR_INVALID_ARGUMENT;
    const struct mr_group_list *list = mr_admin_list_groups(cli->admin, err);
    if (!list)
        return err->code;
    json_t *rows = json_array();
    for (const struct mr_group_info *g = list->groups; g < list->groups + list->count; g++) {
        if (options->state && strcasecmp(options->state, g->state) != 0)
            continue;
        if (options->names_only && !cli->json)
            puts(mr_printable(g->name, &cli->arena));
        else
            json_array_append_new(rows,
                                  json_pack("{so so so so}", "name", mr_json_text(g->name), "type",
                                            mr_json_text(g->type), "state", mr_json_text(g->state),
                                            "protocol_type", mr_json_text(g->protocol_type)));
    }
    if (cli->json || !options->names_only)
        mr_print_rows(json_incref(rows), cli->json, MR_COLUMNS("name", "type", "state"));
    json_decref(rows);
    mr_result_free(list);
    return MR_OK;
}

/* Records that are still there to be read. */
static int64_t lag_of(const struct mr_progress *row)
{
    if (row->committed < 0 || row->end < 0)
        return -1;
    return MR_MAX(row->end - MR_MAX(row->committed, row->start), 0);
}

static int64_t lag_ms_of(const struct mr_progress *row, int64_t now_ms)
{
    return row->is_caught_up ? 0 : mr_age_ms(row->oldest_ms, now_ms);
}

static json_t *members_to_json(const struct mr_group_info *group)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < group->member_count; i++) {
        const struct mr_member_info *m = &group->members[i];
        json_array_append_new(rows,
                              json_pack("{so so so so sI}", "member", mr_json_text(m->id),
                                        "instance_id", mr_json_text(m->instance_id), "client_id",
                                        mr_json_text(m->client_id), "host", mr_json_text(m->host),
                                        "partitions", (json_int_t)m->assigned.count));
    }
    return rows;
}

static json_t *group_to_json(const struct mr_standing *group, bool with_details, int64_t now_ms)
{
    const struct mr_group_info *info = group->info;
    json_t *rows = with_details ? json_array() : NULL;
    int64_t lag = -1, lag_ms = -1, missed = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct mr_progress *row = &group->rows[i];
        if (lag_of(row) >= 0)
            lag = MR_MAX(lag, 0) + lag_of(row);
        lag_ms = MR_MAX(lag_ms, lag_ms_of(row, now_ms));
        missed += row->missed;
        if (rows)
            json_array_append_new(
                rows,
                json_pack("{so si so so so so so sI so}", "topic", mr_json_text(row->topic),
                          "partition", row->partition, "committed", mr_json_known(row->committed),
                          "start_offset", mr_json_known(row->start), "end_offset",
                          mr_json_known(row->end), "lag", mr_json_known(lag_of(row)), "lag_seconds",
                          mr_json_seconds(lag_ms_of(row, now_ms)), "missed",
                          (json_int_t)row->missed, "owner",
                          mr_json_text(row->owner ? row->owner->id : NULL)));
    }
    return json_pack("{so so so so si sI so so sI so* so*}", "name", mr_json_text(info->name),
                     "type", mr_json_text(info->type), "state", mr_json_text(info->state),
                     "assignor", mr_json_text(*info->assignor ? info->assignor : NULL),
                     "coordinator", info->coordinator_id, "members", (json_int_t)info->member_count,
                     "lag", mr_json_known(lag), "lag_seconds", mr_json_seconds(lag_ms), "missed",
                     (json_int_t)missed, "partition_details", rows, "member_details",
                     with_details ? members_to_json(info) : NULL);
}

static void print_group(const json_t *group)
{
    const json_t *partitions = json_object_get(group, "partition_details");
    const json_t *members = json_object_get(group, "member_details");
    mr_print_fields(group, MR_COLUMNS("name", "type", "state", "coordinator", "members", "lag",
                                      "lag_seconds", "missed"));
    if (json_array_size(partitions)) {
        putchar('\n');
        mr_print_table(partitions, MR_COLUMNS("topic", "partition", "committed", "end_offset",
                                              "lag", "lag_seconds", "missed", "owner"));
    }
    if (json_array_size(members)) {
        putchar('\n');
        mr_print_table(members,
                       MR_COLUMNS("member", "instance_id", "client_id", "host", "partitions"));
    }
}

static void warn_of_stray_offsets(const struct mr_standing *group)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct mr_progress *row = &group->rows[i];
        if (row->end >= 0 && row->committed > row->end)
            mr_complain("group %s has offset %" PRId64 " in %s-%d, which ends at %" PRId64
                        "; `millrace groups reset` moves it",
                        group->info->name, row->committed, row->topic, row->partition, row->end);
    }
}

static int run_describe(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    if (options->all == (cli->operands.count > 0))
        return mr_usage_error(err, "name the groups, or give --all");
    struct mr_words names;
    struct mr_standings all = {0};
    int rc = mr_group_names(cli, cli->operands, options->all, &names, err);
    if (rc == MR_OK)
        rc = mr_standings_load(cli, names, MR_WITH_TIMES, &all, err);
    bool is_loaded = rc == MR_OK;
    json_t *summaries = json_array();
    int64_t now_ms = mr_wall_ms();
    for (size_t i = 0, shown = 0; is_loaded && i < all.count; i++) {
        const struct mr_err *failure = all.groups[i].info->failure;
        if (failure && !(options->all && failure->code == MR_ERR_GROUP_ID_NOT_FOUND)) {
            mr_complain_if(rc, err);
            rc = mr_explain_group(cli, names.items[i], failure, err);
        }
        if (failure)
            continue;
        json_t *group = group_to_json(&all.groups[i], !options->summary, now_ms);
        if (options->summary) {
            json_array_append(summaries, group);
        } else if (cli->json) {
            mr_print_json(json_incref(group));
        } else {
            fputs(shown++ ? "\n" : "", stdout);
            print_group(group);
        }
        json_decref(group);
        warn_of_stray_offsets(&all.groups[i]);
    }
    if (is_loaded && options->summary)
        mr_print_rows(json_incref(summaries), cli->json,
                      MR_COLUMNS("name", "state", "members", "lag", "lag_seconds", "missed"));
    json_decref(summaries);
    if (all.trouble.code != MR_OK) {
        mr_complain_if(rc, err);
        *err = all.trouble;
        rc = mr_err_wrap(err, "some of the lag is not known");
    }
    mr_standings_free(&all);
    return rc;
}

static int delete_offsets(struct mr_cli *cli, const struct options *options, const char *group,
                          struct mr_err *err)
{
    struct mr_places places = {0};
    int rc = mr_places_add_words(cli, &places, options->topics, err);
    if (rc == MR_OK)
        rc = mr_admin_delete_group_offsets(cli->admin, group, places.items, places.count, err);
    size_t deleted = rc == MR_OK ? places.count : 0;
    free(places.items);
    if (rc == MR_ERR_GROUP_ID_NOT_FOUND && options->if_exists)
        rc = MR_OK;
    if (rc == MR_ERR_GROUP_ID_NOT_FOUND || rc == MR_ERR_NON_EMPTY_GROUP)
        return mr_explain_group(cli, group, err, err);
    if (rc != MR_OK)
        return rc;
    if (cli->json)
        mr_print_json(json_pack("{so sb}", "name", mr_json_text(group), "changed", deleted > 0));
    else if (deleted)
        printf("Deleted group %s's offsets in %zu partition%s.\n", mr_printable(group, &cli->arena),
               deleted, deleted == 1 ? "" : "s");
    return MR_OK;
}

/* One group's failure does not hold up the others, as with rm. */
static int run_delete(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    struct mr_words names;
    if (mr_group_names(cli, cli->operands, false, &names, err) != MR_OK)
        return err->code;
    if (options->topics.count)
        return names.count == 1 ? delete_offsets(cli, options, names.items[0], err)
                                : mr_usage_error(err, "with --topic, name only one group");
    int *codes = MR_ARENA_NEW(&cli->arena, int, names.count);
    struct mr_err first;
    mr_admin_delete_groups(cli->admin, names.items, names.count, codes, &first);
    int rc = MR_OK;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (codes[i] != MR_OK && !(codes[i] == MR_ERR_GROUP_ID_NOT_FOUND && options->if_exists)) {
            struct mr_err cause = first;
            if (rc != MR_OK || codes[i] != first.code)
                mr_err_format(&cause, codes[i], "group \"%.200s\": %s", name,
                              mr_code_meaning(codes[i]));
            mr_complain_if(rc, err);
            rc = mr_explain_group(cli, name, &cause, err);
        } else if (cli->json) {
            mr_print_json(json_pack("{so sb}", "name", mr_json_text(name), "changed", !codes[i]));
        } else if (codes[i] == MR_OK) {
            printf("Deleted group %s.\n", mr_printable(name, &cli->arena));
        }
    }
    return rc;
}

#define MR_FLAGS_FILL struct options
#define ON_GROUPS .options_size = sizeof(struct options), .uses_admin = true

const struct mr_command mr_groups_list_command = {
    .name = "groups list",
    .summary = "List the consumer groups",
    .details = "Example:\n  millrace groups list --state empty --names\n",
    .flags =
        MR_FLAGS({MR_SWITCH(names_only, "--names", "-q", "Print only the names")},
                 {MR_TEXT(state, "--state", NULL, "STATE", "Only those in it, such as empty")}),
    .run = run_list,
    ON_GROUPS,
};

const struct mr_command mr_groups_describe_command = {
    .name = "groups describe",
    .operands = "[GROUP...]",
    .max_operands = SIZE_MAX,
    .summary = "Show a group's members, offsets and lag",
    .details =
        "LAG counts the offsets that are left to read, LAG_SECONDS is the age of the oldest\n"
        "unread record, and MISSED counts records that were deleted before they were read.\n\n"
        "Examples:\n"
        "  millrace groups describe billing\n"
        "  millrace groups describe --all --summary\n",
    .flags = MR_FLAGS({MR_SWITCH(all, "--all", "-a", "Every group")},
                      {MR_SWITCH(summary, "--summary", "-s", "One line for each group")}),
    .run = run_describe,
    ON_GROUPS,
};

const struct mr_command mr_groups_delete_command = {
    .name = "groups delete",
    .operands = "GROUP...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Delete groups that have no members, or some of a group's offsets",
    .details = "Examples:\n"
               "  millrace groups delete billing\n"
               "  millrace groups delete billing --topic refunds\n",
    .flags =
        MR_FLAGS({MR_TEXTS(topics, "--topic", "-t", "NAME[:N,...]",
                           "Delete only these offsets; repeatable")},
                 {MR_SWITCH(if_exists, "--if-exists", NULL, "Succeed if there is no such group")}),
    .run = run_delete,
    ON_GROUPS,
};
