#include "clients/cli/places.h"
#include "clients/cli/report.h"
#include "clients/cli/when.h"
#include "common/base/clock.h"

struct options {
    const char *time, *partitions;
    int64_t offset;
    bool all, executes;
};

/* Sets the offset of each place to the first that stays. */
static int plan(struct mr_cli *cli, const struct options *o, int64_t time_ms,
                struct mr_places *places, const struct mr_place **starts, struct mr_err *err)
{
    *starts = mr_places_at(cli, places, MR_OFFSET_BEGINNING, err);
    if (err->code != MR_OK)
        return err->code;
    const struct mr_place *limits = mr_places_at(cli, places, time_ms, err);
    for (size_t i = 0; err->code == MR_OK && i < places->count; i++) {
        if (o->offset > limits[i].offset)
            return mr_err_set(err, MR_ERR_OFFSET_OUT_OF_RANGE,
                              "offset %" PRId64
                              " is past the end of %s-%d; choose one up to %" PRId64
                              ", or name other partitions with --partition",
                              o->offset, limits[i].topic, limits[i].partition, limits[i].offset);
        places->items[i].offset =
            MR_MAX((*starts)[i].offset, o->offset >= 0 ? o->offset : limits[i].offset);
    }
    return err->code;
}

static void report(struct mr_cli *cli, const struct options *o, const struct mr_places *places,
                   const struct mr_place *starts)
{
    json_t *rows = json_array();
    int64_t total = 0;
    for (size_t i = 0; i < places->count; i++) {
        const struct mr_place *place = &places->items[i];
        if (place->code != MR_OK)
            continue;
        total += place->offset - starts[i].offset;
        json_array_append_new(rows,
                              json_pack("{si sI sI sI}", "partition", place->partition,
                                        "start_offset", (json_int_t)starts[i].offset,
                                        "new_start_offset", (json_int_t)place->offset, "records",
                                        (json_int_t)(place->offset - starts[i].offset)));
    }
    if (!json_array_size(rows)) {
        json_decref(rows);
    } else if (cli->json) {
        mr_print_json(json_pack("{ss sb sI so}", "name", starts->topic, "changed",
                                o->executes && total, "records", (json_int_t)total,
                                "partition_details", rows));
    } else {
        mr_print_rows(rows, false,
                      MR_COLUMNS("partition", "start_offset", "new_start_offset", "records"));
        printf(o->executes ? "\nDeleted %" PRId64 " records.\n"
                           : "\nThis is a preview; add --execute to delete %" PRId64
                             " records for good.\n",
               total);
    }
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *o = values;
    int64_t time_ms = MR_OFFSET_END;
    if (o->all + (o->offset >= 0) + !!o->time != 1)
        return mr_usage_error(err, "say which, with one of --before-offset, --before and --all");
    if (o->time && mr_parse_time(o->time, mr_wall_ms(), &time_ms, err) != MR_OK)
        return mr_err_wrap(err, "--before");
    struct mr_places places = {0};
    const struct mr_place *starts = NULL;
    int rc = mr_places_add(cli, &places, cli->operands.items[0], o->partitions, err);
    mr_places_sort(&places);
    if (rc == MR_OK && (rc = plan(cli, o, time_ms, &places, &starts, err)) == MR_OK) {
        if (o->executes)
            rc = mr_admin_delete_records(cli->admin, places.items, places.count, err);
        report(cli, o, &places, starts);
    }
    free(places.items);
    return rc;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_records_delete_command = {
    .name = "records delete",
    .operands = "TOPIC",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Delete a topic's oldest records, after a preview",
    .details = "Offsets are never used again. Without --execute, it changes nothing. TIME is like\n"
               "7d, yesterday, 14:30 or 2027-01-04T14:30:00Z.\n\n"
               "Examples:\n"
               "  millrace records delete orders --before '30 days ago'\n"
               "  millrace records delete orders --partition 2 --before-offset 5000 --execute\n",
    .flags = MR_FLAGS(
        {MR_NUMBER(offset, "--before-offset", NULL, 0, INT64_MAX, "Those before this offset")},
        {MR_TEXT(time, "--before", NULL, "TIME", "Those before the first at or after this time")},
        {MR_SWITCH(all, "--all", NULL, "All that there are now")},
        {MR_TEXT(partitions, "--partition", "-p", "N[,...]", "Only in these partitions")},
        {MR_SWITCH(executes, "--execute", NULL, "Do it")}),
    .options_size = sizeof(struct options),
    .uses_admin = true,
    .run = run,
};
