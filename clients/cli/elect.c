#include "clients/cli/cli.h"
#include "clients/cli/report.h"

struct options {
    int64_t partition;
    bool accepts_loss;
};

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    const char *topic = cli->operands.items[0];
    const struct mr_election_list *list = mr_admin_elect_leaders(
        cli->admin, topic, options->partition < 0 ? MR_ALL_PARTITIONS : (int32_t)options->partition,
        options->accepts_loss ? MR_ELECT_ACCEPTING_LOSS : MR_ELECT_PREFERRED, err);
    if (!list)
        return mr_cli_explain_topic(cli, topic, err);
    json_t *rows = json_array();
    size_t failures = 0;
    int code = MR_OK;
    for (const struct mr_election_info *e = list->elections; e < list->elections + list->count;
         e++) {
        bool has_failed = e->code != MR_OK && e->code != MR_ERR_ELECTION_NOT_NEEDED;
        failures += has_failed;
        code = has_failed ? e->code : code;
        const char *outcome = has_failed ? "failed" : e->code == MR_OK ? "elected" : "unchanged";
        json_array_append_new(rows, json_pack("{si ss ss?}", "partition", e->partition, "outcome",
                                              outcome, "reason", e->code ? e->message : NULL));
    }
    mr_print_rows(rows, cli->json, MR_COLUMNS("partition", "outcome", "reason"));
    if (failures)
        mr_err_format(err, code, "the election failed in %zu of %zu partitions", failures,
                      list->count);
    mr_result_free(list);
    return code;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_topics_elect_command = {
    .name = "topics elect",
    .summary = "Move leadership to the preferred replicas, or revive leaderless partitions",
    .details =
        "A partition has no leader while every replica that is sure to be complete is down or\n"
        "damaged. --accept-loss has the best live one lead; records that it lacks are lost\n"
        "for good. Partitions that have a leader are left alone.\n\n"
        "Example:\n  millrace topics elect orders --partition 2 --accept-loss\n",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .flags =
        MR_FLAGS({MR_NUMBER(partition, "--partition", "-p", 0, INT32_MAX, "Only this partition")},
                 {MR_SWITCH(accepts_loss, "--accept-loss", NULL,
                            "Elect a replica that may lack acknowledged records")}),
    .options_size = sizeof(struct options),
    .uses_admin = true,
    .run = run,
};
