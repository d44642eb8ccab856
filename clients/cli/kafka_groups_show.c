/* kafka-consumer-groups --list and --describe. */
#include <ctype.h>
#include <strings.h>

#include "clients/cli/kafka_groups.h"
#include "clients/cli/report.h"

void mr_kafka_row(struct mr_kafka_table *table, const char *const *cells)
{
    for (size_t c = 0; c < table->column_count; c++) {
        const char *cell = mr_printable(cells[c], table->arena);
        if (table->columns[c].grows)
            table->columns[c].least = MR_MAX(table->columns[c].least, (int)strlen(cell));
        mr_words_add(&table->cells, cell, table->arena);
    }
}

const char *mr_kafka_number(struct mr_arena *arena, int64_t number)
{
    return number < 0 ? "-" : mr_arena_printf(arena, "%" PRId64, number);
}

void mr_kafka_print(struct mr_kafka_table *table, const char *line_end)
{
    size_t count = table->column_count;
    for (size_t at = 0; at < count + table->cells.count; at++) {
        const struct mr_kafka_column *column = &table->columns[at % count];
        if (column->title)
            printf("%s%-*s", at % count ? " " : "", column->least,
                   at < count ? column->title : table->cells.items[at - count]);
        if (at % count == count - 1)
            fputs(line_end, stdout);
    }
}

/* Whether a list of choices, in any letter case, is empty or holds the value. */
static bool passes(const char *list, const char *value)
{
    if (!list || !*list)
        return true;
    for (; *(list += strspn(list, ", ")); list += strcspn(list, ", "))
        if (strcspn(list, ", ") == strlen(value) && strncasecmp(list, value, strlen(value)) == 0)
            return true;
    return false;
}

static int check_filter(const char *name, const char *list, const char *choices, struct mr_err *err)
{
    const struct mr_option option = {name, .type = MR_OPTION_LIST, .choices = choices};
    return list && *list ? mr_option_set(&option, &(int){0}, list, err) : MR_OK;
}

int mr_kafka_groups_list(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                         struct mr_err *err)
{
    const struct mr_group_list *list = NULL;
    if (check_filter("--state", o->state, MR_GROUP_STATES, err) != MR_OK ||
        check_filter("--type", o->type, "Classic|Consumer", err) != MR_OK ||
        !(list = mr_admin_list_groups(cli->admin, err)))
        return err->code;
    struct mr_kafka_column columns[] = {{"GROUP", 15, true},
                                        {o->type ? "TYPE" : NULL, 20, false},
                                        {o->state ? "STATE" : NULL, 20, false}};
    struct mr_kafka_table table = MR_KAFKA_TABLE(columns, &cli->arena);
    for (const struct mr_group_info *g = list->groups; g < list->groups + list->count; g++) {
        if (!mr_group_has_consumers(g) || !passes(o->state, g->state) || !passes(o->type, g->type))
            continue;
        if (o->state || o->type)
            MR_KAFKA_ROW(
                &table, g->name,
                mr_arena_printf(&cli->arena, "%c%s", toupper((uint8_t)*g->type), g->type + 1),
                g->state);
        else
            puts(mr_printable(g->name, &cli->arena));
    }
    columns[0].least += 10;
    if (o->state || o->type)
        mr_kafka_print(&table, "\n");
    mr_result_free(list);
    return MR_OK;
}

static const char *host_of(struct mr_arena *arena, const struct mr_member_info *member)
{
    return member ? mr_arena_printf(arena, "/%s", member->host) : "-";
}

static void print_offsets(struct mr_arena *arena, const struct mr_standing *group, bool verbose)
{
    struct mr_kafka_column columns[] = {{"GROUP", 15, true},
                                        {"TOPIC", 15, true},
                                        {"PARTITION", 10, false},
                                        {verbose ? "LEADER-EPOCH" : NULL, 15, false},
                                        {"CURRENT-OFFSET", 15, false},
                                        {"LOG-END-OFFSET", 15, false},
                                        {"LAG", 15, false},
                                        {"CONSUMER-ID", 15, true},
                                        {"HOST", 15, true},
                                        {"CLIENT-ID", 0, false}};
    struct mr_kafka_table table = MR_KAFKA_TABLE(columns, arena);
    for (const struct mr_progress *r = group->rows; r < group->rows + group->count; r++)
        MR_KAFKA_ROW(&table, group->info->name, r->topic, mr_kafka_number(arena, r->partition),
                     mr_kafka_number(arena, r->leader_epoch), mr_kafka_number(arena, r->committed),
                     mr_kafka_number(arena, r->end),
                     r->committed < 0 || r->end < 0
                         ? "-"
                         : mr_arena_printf(arena, "%" PRId64, r->end - r->committed),
                     r->owner ? r->owner->id : "-", host_of(arena, r->owner),
                     r->owner ? r->owner->client_id : "-");
    if (!group->count)
        return;
    putchar('\n');
    mr_kafka_print(&table, "\n");
}

static void print_members(struct mr_arena *arena, const struct mr_group_info *group, bool verbose)
{
    const struct mr_member_info *end = group->members + group->member_count;
    bool has_static = false, has_classic = false, has_upgraded = false;
    for (const struct mr_member_info *m = group->members; m < end; m++) {
        has_static |= m->instance_id != NULL;
        has_classic |= m->is_classic;
        has_upgraded |= !m->is_classic;
    }
    struct mr_kafka_column columns[] = {
        {"GROUP", 15, true},
        {"CONSUMER-ID", 15, true},
        {has_static ? "GROUP-INSTANCE-ID" : NULL, 17, true},
        {"HOST", 15, true},
        {"CLIENT-ID", 15, true},
        {"#PARTITIONS", 15, false},
        {verbose ? "CURRENT-EPOCH" : NULL, 15, false},
        {verbose ? "CURRENT-ASSIGNMENT" : NULL, 20, true},
        {verbose ? "TARGET-EPOCH" : NULL, 15, false},
        {verbose ? "TARGET-ASSIGNMENT" : NULL, 20, true},
        {verbose && has_classic && has_upgraded ? "UPGRADED" : NULL, 0, false}};
    struct mr_kafka_table table = MR_KAFKA_TABLE(columns, arena);
    for (const struct mr_member_info *m = group->members; m < end; m++)
        MR_KAFKA_ROW(&table, group->name, m->id, m->instance_id ? m->instance_id : "",
                     host_of(arena, m), m->client_id,
                     mr_kafka_number(arena, (int64_t)m->assigned.count),
                     mr_kafka_number(arena, m->epoch), mr_assignment_text(m->assigned, arena),
                     mr_kafka_number(arena, group->target_epoch),
                     mr_assignment_text(m->target, arena), m->is_classic ? "false" : "true");
    putchar('\n');
    mr_kafka_print(&table, verbose ? "\n" : " \n");
}

static void print_state(struct mr_arena *arena, const struct mr_group_info *group, bool verbose,
                        const struct mr_cluster_info *cluster)
{
    struct mr_kafka_column columns[] = {{"GROUP", 15, true},
                                        {"COORDINATOR (ID)", 25, true},
                                        {"ASSIGNMENT-STRATEGY", 20, false},
                                        {"STATE", 20, false},
                                        {verbose ? "GROUP-EPOCH" : NULL, 15, false},
                                        {verbose ? "TARGET-ASSIGNMENT-EPOCH" : NULL, 25, false},
                                        {"#MEMBERS", 0, false}};
    struct mr_kafka_table table = MR_KAFKA_TABLE(columns, arena);
    const char *coordinator = "-";
    for (const struct mr_broker_info *b = cluster->brokers;
         b < cluster->brokers + cluster->broker_count; b++)
        if (b->id == group->coordinator_id)
            coordinator = mr_arena_printf(arena, "%s:%d  (%d)", b->host, b->port, b->id);
    MR_KAFKA_ROW(&table, group->name, coordinator, *group->assignor ? group->assignor : "-",
                 group->state, mr_kafka_number(arena, group->epoch),
                 mr_kafka_number(arena, group->target_epoch),
                 mr_kafka_number(arena, (int64_t)group->member_count));
    putchar('\n');
    mr_kafka_print(&table, "\n");
}

int mr_kafka_groups_describe(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                             struct mr_err *err)
{
    if (o->offsets + o->members + !!o->state > 1)
        return mr_usage_error(err,
                              "--describe takes at most one of --members, --offsets and --state");
    if (o->state && *o->state)
        return mr_usage_error(err, "--describe does not take a value for --state");
    struct mr_words names;
    struct mr_standings all = {0};
    const struct mr_cluster_info *cluster = NULL;
    enum mr_depth depth = o->members || o->state ? MR_WITH_MEMBERS : MR_WITH_ENDS;
    bool is_loaded = mr_group_names(cli, o->groups, o->all_groups, &names, err) == MR_OK &&
                     mr_standings_load(cli, names, depth, &all, err) == MR_OK &&
                     (cluster = mr_admin_describe_cluster(cli->admin, err));
    int rc = is_loaded ? MR_OK : err->code;
    for (size_t i = 0; is_loaded && i < all.count; i++) {
        const struct mr_group_info *group = all.groups[i].info;
        const char *name = mr_printable(group->name, &cli->arena);
        if (group->failure) {
            if (group->failure->code == MR_ERR_GROUP_ID_NOT_FOUND)
                printf("\nError: Executing consumer group command failed due to " MR_JAVA_ERRORS
                       "GroupIdNotFoundException: Group %s not found.\n",
                       name);
            mr_complain_if(rc, err);
            rc = mr_explain_group(cli, group->name, group->failure, err);
            continue;
        }
        if (!group->member_count)
            fprintf(stderr, "\nConsumer group '%s' has no active members.\n", name);
        else if (strcmp(group->state, "Stable") != 0)
            fprintf(stderr, "\nWarning: Consumer group '%s' is rebalancing.\n", name);
        if (o->members)
            print_members(&cli->arena, group, o->verbose);
        else if (o->state)
            print_state(&cli->arena, group, o->verbose, cluster);
        else
            print_offsets(&cli->arena, &all.groups[i], o->verbose);
    }
    mr_complain_if(all.trouble.code, &all.trouble);
    mr_result_free(cluster);
    mr_standings_free(&all);
    return rc;
}
