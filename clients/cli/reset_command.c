#include "clients/cli/report.h"
#include "clients/cli/reset.h"
#include "clients/cli/when.h"
#include "common/base/clock.h"

struct options {
    struct mr_words topics;
    const char *time, *shift, *file;
    int64_t offset;
    bool to_start, to_end, to_current, clamps, executes, exports;
};

static int read_job(struct mr_cli *cli, const struct options *o, struct mr_reset_job *job,
                    struct mr_err *err)
{
    if (o->to_start + o->to_end + o->to_current + (o->offset >= 0) + !!o->time + !!o->shift +
            !!o->file !=
        1)
        return mr_usage_error(err,
                              "say where to go, with one of --to-start, --to-end, --to-offset, "
                              "--to-time, --shift-by, --to-current and --from-file");
    if (o->file && o->topics.count)
        return mr_usage_error(err, "the file names the partitions; leave out --topic");
    if (o->exports && cli->json)
        return mr_usage_error(err, "choose one form of output: --json or --export");
    *job = (struct mr_reset_job){
        .kind = o->offset >= 0  ? MR_TO_OFFSET
                : o->to_current ? MR_TO_CURRENT
                : o->shift      ? MR_BY_SHIFT
                                : MR_TO_TIME,
        .amount = o->to_start ? MR_OFFSET_BEGINNING
                  : o->to_end ? MR_OFFSET_END
                              : o->offset,
        .topics = o->topics,
        .clamps = o->clamps,
    };
    if (o->shift && !mr_parse_int(o->shift, INT64_MIN, INT64_MAX, &job->amount))
        return mr_usage_error(err, "--shift-by needs a number of records, such as -100 or 5");
    if (o->time && mr_parse_time(o->time, mr_wall_ms(), &job->amount, err) != MR_OK)
        return mr_err_wrap(err, "--to-time");
    return o->file ? mr_reset_read_file(cli, o->file, job, err) : MR_OK;
}

static void report(struct mr_cli *cli, const struct options *o, const struct mr_group_info *group,
                   const struct mr_moves *moves)
{
    json_t *rows = json_array();
    int64_t again = 0, skipped = 0;
    for (const struct mr_move *m = moves->items; m < moves->items + moves->count; m++) {
        int64_t unread = MR_MAX(m->from, m->start);
        if (m->from >= 0) {
            again += MR_MAX(MR_MIN(m->from, m->end) - m->to, 0);
            skipped += MR_MAX(m->to - unread, 0);
        }
        json_array_append_new(
            rows, json_pack("{ss si so sI so sI}", "topic", m->topic, "partition", m->partition,
                            "committed", mr_json_known(m->from), "new_offset", (json_int_t)m->to,
                            "change", m->from < 0 ? json_null() : json_integer(m->to - m->from),
                            "new_lag", (json_int_t)MR_MAX(m->end - MR_MAX(m->to, m->start), 0)));
    }
    if (cli->json) {
        mr_print_json(json_pack("{so sb sI sI so}", "name", mr_json_text(group->name), "changed",
                                o->executes, "read_again", (json_int_t)again, "skipped",
                                (json_int_t)skipped, "partition_details", rows));
        return;
    }
    mr_print_rows(rows, false,
                  MR_COLUMNS("topic", "partition", "committed", "new_offset", "change", "new_lag"));
    const char *name = mr_printable(group->name, &cli->arena);
    if (group->failure)
        printf("\nGroup %s %s.\n", name, o->executes ? "was created" : "would be created");
    else
        printf("\nGroup %s %s read %" PRId64 " records again and skip %" PRId64 ".\n", name,
               o->executes ? "will" : "would", again, skipped);
    if (!o->executes)
        puts("This is a preview; add --execute to reset the offsets.");
}

static int reset(struct mr_cli *cli, const struct options *o, const struct mr_reset_job *job,
                 const struct mr_standing *group, struct mr_err *err)
{
    const char *name = group->info->name;
    struct mr_moves moves;
    if (mr_reset_plan(cli, job, group, &moves, err) != MR_OK)
        return err->code;
    if (!moves.count && o->file)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG, "%s has no row for group \"%.200s\"", o->file,
                          name);
    if (!moves.count && group->info->failure)
        return mr_explain_group(cli, name, group->info->failure, err);
    if (!moves.count)
        return mr_usage_error(err, "group \"%.200s\" has no offsets yet; name a --topic", name);
    if (o->executes && mr_reset_apply(cli, name, &moves, err) != MR_OK)
        return err->code;
    if (o->exports)
        mr_reset_export(NULL, &moves);
    else
        report(cli, o, group->info, &moves);
    return MR_OK;
}

static int run(struct mr_cli *cli, void *options, struct mr_err *err)
{
    struct mr_reset_job job;
    struct mr_words names;
    struct mr_standings all = {0};
    bool failed = read_job(cli, options, &job, err) ||
                  mr_group_names(cli, cli->operands, false, &names, err) ||
                  mr_standings_load(cli, names, MR_WITH_OFFSETS, &all, err) ||
                  reset(cli, options, &job, all.groups, err);
    mr_standings_free(&all);
    return failed ? err->code : MR_OK;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_groups_reset_command = {
    .name = "groups reset",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Move a stopped group's offsets, after a preview",
    .details =
        "Without --topic, it moves every offset that the group has. Without --execute, it changes\n"
        "nothing. TIME is like 15m, yesterday, 14:30 or 2027-01-04T14:30:00Z.\n\n"
        "Examples:\n"
        "  millrace groups reset billing --to-time '2h ago'\n"
        "  millrace groups reset billing --topic orders:0,2 --shift-by -100 --execute\n"
        "  millrace groups reset billing --to-current --export > billing.csv\n",
    .flags = MR_FLAGS(
        {MR_SWITCH(to_start, "--to-start", "--to-earliest", "To the oldest record")},
        {MR_SWITCH(to_end, "--to-end", "--to-latest", "Past the newest record")},
        {MR_NUMBER(offset, "--to-offset", NULL, 0, INT64_MAX, "To this offset")},
        {MR_TEXT(time, "--to-time", NULL, "TIME", "To the first record at or after this time")},
        {MR_TEXT(shift, "--shift-by", NULL, "N", "N records on, or back if N is negative")},
        {MR_SWITCH(to_current, "--to-current", NULL, "To where it is, or else to the end")},
        {MR_TEXT(file, "--from-file", NULL, "FILE", "To the offsets in a file from --export")},
        {MR_TEXTS(topics, "--topic", "-t", "NAME[:N,...]", "In these partitions; repeatable")},
        {MR_SWITCH(clamps, "--clamp", NULL, "Take the nearest offset for one out of range")},
        {MR_SWITCH(exports, "--export", NULL, "Print the new offsets as CSV")},
        {MR_SWITCH(executes, "--execute", NULL, "Do it")}),
    .options_size = sizeof(struct options),
    .uses_admin = true,
    .run = run,
};
