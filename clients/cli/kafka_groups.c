#include "clients/cli/kafka_groups.h"

#include "clients/cli/report.h"

/* Scripts look for the names of these exceptions. */
static const char *reason(int code, struct mr_arena *arena)
{
    const char *exception = code == MR_ERR_GROUP_ID_NOT_FOUND          ? "GroupIdNotFound"
                            : code == MR_ERR_NON_EMPTY_GROUP           ? "GroupNotEmpty"
                            : code == MR_ERR_GROUP_SUBSCRIBED_TO_TOPIC ? "GroupSubscribedToTopic"
                                                                       : NULL;
    return exception ? mr_arena_printf(arena, MR_JAVA_ERRORS "%sException: %s", exception,
                                       mr_code_meaning(code))
                     : mr_code_meaning(code);
}

static void print_deleted(struct mr_words names, const int *codes, struct mr_arena *arena)
{
    for (size_t i = 0, shown = 0; i < names.count; i++)
        if (codes[i] == MR_OK)
            printf("%s'%s'", shown++ ? ", " : "", mr_printable(names.items[i], arena));
}

static int delete_groups(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                         struct mr_err *err)
{
    struct mr_words names;
    if (o->topics.count)
        return mr_usage_error(err, "--delete takes no --topic; use --delete-offsets");
    if (mr_group_names(cli, o->groups, o->all_groups, &names, err) != MR_OK)
        return err->code;
    int *codes = MR_ARENA_NEW(&cli->arena, int, names.count + 1);
    if (mr_admin_delete_groups(cli->admin, names.items, names.count, codes, err) == MR_OK) {
        fputs("Deletion of requested consumer groups (", stdout);
        print_deleted(names, codes, &cli->arena);
        puts(") was successful.");
        return MR_OK;
    }
    puts("\nError: Deletion of some consumer groups failed:");
    bool some_deleted = false;
    for (size_t i = 0; i < names.count; i++) {
        some_deleted |= codes[i] == MR_OK;
        if (codes[i] != MR_OK)
            printf("* Group '%s' could not be deleted due to: %s\n",
                   mr_printable(names.items[i], &cli->arena), reason(codes[i], &cli->arena));
    }
    if (some_deleted) {
        fputs("\nThese consumer groups were deleted successfully: ", stdout);
        print_deleted(names, codes, &cli->arena);
        putchar('\n');
    }
    return err->code;
}

static int delete_offsets(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                          struct mr_err *err)
{
    if (o->groups.count != 1 || !o->topics.count)
        return mr_usage_error(err, "--delete-offsets takes one --group, and --topic");
    struct mr_places places = {0};
    if (mr_places_add_words(cli, &places, o->topics, err) != MR_OK) {
        free(places.items);
        return err->code;
    }
    const char *group = o->groups.items[0];
    int rc = mr_admin_delete_group_offsets(cli->admin, group, places.items, places.count, err);
    if (rc == MR_OK)
        printf("Request succeeded for deleting offsets from group %s.\n\n",
               mr_printable(group, &cli->arena));
    else
        puts("\nError: Encountered some partition-level error, see the follow-up details.\n");
    struct mr_kafka_column columns[] = {
        {"TOPIC", 15, true}, {"PARTITION", 10, false}, {"STATUS", 15, false}};
    struct mr_kafka_table table = MR_KAFKA_TABLE(columns, &cli->arena);
    for (const struct mr_place *p = places.items; p < places.items + places.count; p++)
        MR_KAFKA_ROW(&table, p->topic, mr_kafka_number(&cli->arena, p->partition),
                     p->code
                         ? mr_arena_printf(&cli->arena, "Error: %s", reason(p->code, &cli->arena))
                         : "Successful");
    mr_kafka_print(&table, "\n");
    free(places.items);
    return rc;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct mr_kafka_groups_options *o = values;
    if (o->list + o->describe + o->delete + o->reset + o->delete_offsets != 1)
        return mr_usage_error(err, "Command must include exactly one action: --list, --describe, "
                                   "--delete, --reset-offsets or --delete-offsets");
    if (o->list ? o->groups.count > 0 : o->all_groups == (o->groups.count > 0))
        return mr_usage_error(err, o->list ? "--list takes no --group"
                                           : "give either --group or --all-groups");
    if (!o->reset && (o->dry_run || o->export))
        return mr_usage_error(err, "--dry-run and --export go only with --reset-offsets");
    if (o->topics.count && (o->list || o->describe))
        return mr_usage_error(err, "--topic goes only with --reset-offsets and --delete-offsets");
    if (o->timeout_ms > 0)
        mr_cli_set(cli, "default.api.timeout.ms", mr_kafka_number(&cli->arena, o->timeout_ms));
    if (mr_cli_open_admin(cli, err) != MR_OK)
        return err->code;
    return (o->list       ? mr_kafka_groups_list
            : o->describe ? mr_kafka_groups_describe
            : o->reset    ? mr_kafka_groups_reset
            : o->delete   ? delete_groups
                          : delete_offsets)(cli, o, err);
}

#define MR_FLAGS_FILL struct mr_kafka_groups_options
const struct mr_command mr_kafka_groups_command = {
    .name = "kafka-consumer-groups",
    .summary = "List, describe, reset or delete consumer groups, with Kafka's spelling",
    .details =
        "Examples:\n"
        "  kafka-consumer-groups --describe --group billing\n"
        "  kafka-consumer-groups --reset-offsets --group billing --all-topics --to-earliest\n",
    .flags = MR_FLAGS(
        {MR_SWITCH(list, "--list", NULL, "List groups")},
        {MR_SWITCH(describe, "--describe", NULL, "Show offsets and lag, members or state")},
        {MR_SWITCH(delete, "--delete", NULL, "Delete groups")},
        {MR_SWITCH(reset, "--reset-offsets", NULL, "Move the offsets of stopped groups")},
        {MR_SWITCH(delete_offsets, "--delete-offsets", NULL, "Delete a group's offsets in topics")},
        {MR_TEXTS(groups, "--group", NULL, "ID", "A group; repeatable")},
        {MR_SWITCH(all_groups, "--all-groups", NULL, "Every group")},
        {MR_TEXTS(topics, "--topic", NULL, "NAME[:N,...]", "Partitions; repeatable")},
        {MR_SWITCH(all_topics, "--all-topics", NULL, "Wherever the group has an offset")},
        {MR_SWITCH(offsets, "--offsets", NULL, "Describe offsets and lag (the default)")},
        {MR_SWITCH(members, "--members", NULL, "Describe the members")},
        {MR_TEXT(state, "--state", NULL, "[STATE,...]", "Show the state; list only these"),
         .implied = ""},
        {MR_TEXT(type, "--type", NULL, "[TYPE,...]", "List the type; list only these"),
         .implied = ""},
        {MR_SWITCH(verbose, "--verbose", NULL, "Describe epochs and assignments too")},
        {MR_SWITCH(to_earliest, "--to-earliest", NULL, "Reset to the oldest record")},
        {MR_SWITCH(to_latest, "--to-latest", NULL, "Reset to the end")},
        {MR_SWITCH(to_current, "--to-current", NULL, "Reset to where it is, or else to the end")},
        {MR_TEXT(to_offset, "--to-offset", NULL, "N", "Reset to this offset, or the nearest")},
        {MR_TEXT(to_datetime, "--to-datetime", NULL, "TIME",
                 "Such as 2027-01-04T14:30:00.000, in UTC")},
        {MR_TEXT(by_duration, "--by-duration", NULL, "DURATION", "That long ago, such as PT15M")},
        {MR_TEXT(shift_by, "--shift-by", NULL, "N", "N records on, or back if N is negative")},
        {MR_TEXT(from_file, "--from-file", NULL, "FILE", "Reset to the offsets in a CSV file")},
        {MR_SWITCH(dry_run, "--dry-run", NULL, "Only show the reset (the default)")},
        {MR_SWITCH(execute, "--execute", NULL, "Do the reset")},
        {MR_SWITCH(export, "--export", NULL, "Print the reset as CSV")},
        {MR_NUMBER(timeout_ms, "--timeout", NULL, 0, INT32_MAX,
                   "Milliseconds to wait for brokers")}),
    .options_size = sizeof(struct mr_kafka_groups_options),
    .run = run,
};
