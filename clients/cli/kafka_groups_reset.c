/* kafka-consumer-groups --reset-offsets. */
#include "clients/cli/kafka_groups.h"
#include "clients/cli/report.h"
#include "clients/cli/reset.h"
#include "clients/cli/when.h"
#include "common/base/clock.h"

/* Unlike ours, Kafka's times are in UTC unless they name a zone. */
static int read_datetime(struct mr_cli *cli, const char *text, int64_t *time_ms, struct mr_err *err)
{
    const char *clock = strchr(text, 'T');
    if (!clock ||
        mr_parse_time(mr_arena_printf(&cli->arena, "%s%s", text, strpbrk(clock, "Z+-") ? "" : "Z"),
                      mr_wall_ms(), time_ms, err) != MR_OK)
        return mr_usage_error(err, "write --to-datetime like 2027-01-04T14:30:00.000");
    return MR_OK;
}

static int read_job(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                    struct mr_reset_job *job, struct mr_err *err)
{
    if (o->to_earliest + o->to_latest + o->to_current + !!o->to_offset + !!o->to_datetime +
            !!o->by_duration + !!o->shift_by + !!o->from_file !=
        1)
        return mr_usage_error(err,
                              "--reset-offsets takes exactly one of --to-earliest, --to-latest, "
                              "--to-current, --to-offset, --to-datetime, --by-duration, "
                              "--shift-by and --from-file");
    if (o->dry_run && o->execute)
        return mr_usage_error(err, "--reset-offsets takes only one of --execute and --dry-run");
    if (!o->from_file && o->all_topics == (o->topics.count > 0))
        return mr_usage_error(err,
                              "One of the reset scopes should be defined: --all-topics, --topic.");
    *job = (struct mr_reset_job){
        .kind = o->to_offset    ? MR_TO_OFFSET
                : o->to_current ? MR_TO_CURRENT
                : o->shift_by   ? MR_BY_SHIFT
                                : MR_TO_TIME,
        .amount = o->to_earliest ? MR_OFFSET_BEGINNING : MR_OFFSET_END,
        .topics = o->topics,
        .clamps = true,
    };
    const char *number = o->to_offset ? o->to_offset : o->shift_by;
    if (number && !mr_parse_int(number, INT64_MIN, INT64_MAX, &job->amount))
        return mr_usage_error(err, "\"%.100s\" is not a whole number", number);
    if (o->by_duration && !mr_parse_iso_duration(o->by_duration, &job->amount))
        return mr_usage_error(err, "write --by-duration like PT15M or P1DT2H");
    if (o->by_duration)
        job->amount = MR_MAX(mr_wall_ms() - job->amount, 0);
    if (o->to_datetime)
        return read_datetime(cli, o->to_datetime, &job->amount, err);
    return o->from_file ? mr_reset_read_file(cli, o->from_file, job, err) : MR_OK;
}

static void warn(const struct mr_kafka_groups_options *o, const struct mr_moves *moves)
{
    for (const struct mr_move *m = moves->items; m < moves->items + moves->count; m++) {
        if ((o->to_datetime || o->by_duration) && m->to == m->end) /* It would spoil the CSV. */
            fprintf(o->export ? stderr : stdout,
                    "\nWarn: Partition %d from topic %s is empty. Falling back to latest known "
                    "offset.\n",
                    m->partition, m->topic);
        else if (m->to != m->wanted)
            mr_complain("offset %" PRId64 " is outside %s-%d, so it becomes %" PRId64, m->wanted,
                        m->topic, m->partition, m->to);
    }
}

static void print_plans(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                        const struct mr_standings *all, const struct mr_moves *plans)
{
    struct mr_kafka_column columns[] = {{"GROUP", 15, true},
                                        {"TOPIC", 15, true},
                                        {"PARTITION", 10, false},
                                        {"NEW-OFFSET", 0, false}};
    struct mr_kafka_table table = MR_KAFKA_TABLE(columns, &cli->arena);
    for (size_t g = 0; g < all->count; g++) {
        const char *name = all->groups[g].info->name;
        if (o->export)
            mr_reset_export(o->groups.count == 1 ? NULL : name, &plans[g]);
        for (size_t i = 0; !o->export && i < plans[g].count; i++)
            MR_KAFKA_ROW(&table, name, plans[g].items[i].topic,
                         mr_kafka_number(&cli->arena, plans[g].items[i].partition),
                         mr_kafka_number(&cli->arena, plans[g].items[i].to));
    }
    putchar('\n');
    if (!o->export)
        mr_kafka_print(&table, "\n");
}

/* Sets *refusal, and goes on, for a group that Kafka's tool passes over. */
static int plan(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                const struct mr_reset_job *job, const struct mr_standing *group,
                struct mr_moves *moves, struct mr_err *refusal, struct mr_err *err)
{
    const char *name = mr_printable(group->info->name, &cli->arena);
    FILE *out = o->export ? stderr : stdout;
    int rc = mr_reset_plan(cli, job, group, moves, err);
    if (rc == MR_ERR_NON_EMPTY_GROUP) {
        fprintf(out,
                "\nError: Assignments can only be reset if the group '%s' is inactive, but the "
                "current state is %s.\n",
                name, group->info->state);
        *refusal = *err;
        return MR_OK;
    }
    if (rc == MR_OK && o->from_file && !moves->count) {
        fprintf(out, "\nError: No reset plan for group %s found.\n", name);
        mr_err_format(refusal, MR_ERR_INVALID_CONFIG, "%s has no row for group \"%.200s\"",
                      o->from_file, name);
    }
    warn(o, moves);
    return rc;
}

int mr_kafka_groups_reset(struct mr_cli *cli, const struct mr_kafka_groups_options *o,
                          struct mr_err *err)
{
    struct mr_reset_job job;
    struct mr_words names;
    if (read_job(cli, o, &job, err) || mr_group_names(cli, o->groups, o->all_groups, &names, err))
        return err->code;
    if (job.row_count && !job.rows->group && names.count > 1)
        return mr_usage_error(err, "%s names no groups, so it can serve only one", o->from_file);
    if (!o->dry_run && !o->execute)
        fputs("WARN: No action will be performed as the --execute option is missing.\n", stderr);
    struct mr_standings all;
    struct mr_moves *plans = MR_ARENA_NEW(&cli->arena, struct mr_moves, names.count + 1);
    struct mr_err refusal = {0};
    int rc = mr_standings_load(cli, names, MR_WITH_OFFSETS, &all, err);
    for (size_t i = 0; rc == MR_OK && i < all.count; i++)
        rc = plan(cli, o, &job, &all.groups[i], &plans[i], &refusal, err);
    bool is_planned = rc == MR_OK;
    for (size_t i = 0; is_planned && o->execute && i < all.count; i++) {
        struct mr_err failure;
        if (mr_reset_apply(cli, names.items[i], &plans[i], &failure) != MR_OK) {
            mr_complain_if(refusal.code, &refusal);
            refusal = failure;
            plans[i].count = 0;
        }
    }
    if (is_planned) {
        print_plans(cli, o, &all, plans);
        rc = (*err = refusal).code;
    }
    mr_standings_free(&all);
    return rc;
}
