#include "clients/cli/cli.h"
#include "clients/cli/report.h"
#include "common/base/clock.h"

enum { PAUSE_MS = 200 };

/* Each is an exit status. */
enum health { HEALTHY = 0, UNREACHABLE = 1, DEGRADED = 3, OFFLINE = 4 };
static const char *const health_names[] = {[HEALTHY] = "healthy",
                                           [UNREACHABLE] = "unreachable",
                                           [DEGRADED] = "degraded",
                                           [OFFLINE] = "offline"};

struct options {
    int64_t wait_seconds, brokers;
    bool this_broker, controller;
};

struct verdict {
    enum health health;
    json_t *problems;
};

MR_PRINTF(3, 4)
static void complain(struct verdict *verdict, enum health health, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *problem = json_vsprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(verdict->problems, problem ? problem : json_string("not UTF-8"));
    verdict->health = health == UNREACHABLE ? health : MR_MAX(verdict->health, health);
}

static bool has_id(struct mr_broker_ids list, int32_t id)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.ids[i] == id)
            return true;
    return false;
}

struct tally {
    size_t count;
    const char *topic; /* Of the first. */
    int32_t partition;
};

static void count(struct tally *tally, const char *topic, int32_t partition)
{
    if (!tally->count++)
        *tally = (struct tally){1, topic, partition};
}

/* Judges the replicas of one broker, or of all if that is -1. */
static void judge_partitions(const struct mr_topic_list *list, int32_t only,
                             struct verdict *verdict)
{
    struct tally offline = {0}, behind = {0};
    for (const struct mr_topic_info *topic = list->topics; topic < list->topics + list->count;
         topic++) {
        for (size_t p = 0; p < topic->partition_count; p++) {
            const struct mr_partition_info *info = &topic->partitions[p];
            if (only >= 0 && !has_id(info->replicas, only))
                continue;
            if (info->leader < 0)
                count(&offline, topic->name, info->partition);
            else if (only >= 0 ? !has_id(info->in_sync, only)
                               : info->in_sync.count < info->replicas.count)
                count(&behind, topic->name, info->partition);
        }
    }
    if (offline.count)
        complain(verdict, OFFLINE, "partitions without a leader: %zu, such as %s-%d", offline.count,
                 offline.topic, offline.partition);
    if (behind.count)
        complain(verdict, DEGRADED, "partitions with a replica out of sync: %zu, such as %s-%d",
                 behind.count, behind.topic, behind.partition);
}

static void judge_brokers(const struct mr_server_status *status, int32_t only, int64_t expected,
                          struct verdict *verdict)
{
    bool is_live = only < 0;
    for (size_t i = 0; i < status->broker_count; i++) {
        const struct mr_broker_status *broker = &status->brokers[i];
        is_live |= broker->id == only;
        if (broker->is_leaving && (only < 0 || broker->id == only))
            complain(verdict, DEGRADED, "broker %d is stopping, or its disk is full or stuck",
                     broker->id);
    }
    if (!is_live)
        complain(verdict, DEGRADED, "the controller has fenced broker %d", only);
    if ((int64_t)status->broker_count < expected)
        complain(verdict, DEGRADED, "live brokers: %zu of %" PRId64, status->broker_count,
                 expected);
}

static int examine(mr_admin *admin, const struct options *options, struct verdict *verdict,
                   struct mr_err *err)
{
    const struct mr_server_status *status = mr_admin_server_status(
        admin, options->controller ? MR_SERVER_CONTROLLER : MR_SERVER_BROKER, err);
    if (!status)
        return mr_err_failed(err);
    int rc = MR_OK;
    if (status->trouble)
        complain(verdict, DEGRADED, "%s", status->trouble);
    if (options->this_broker && status->broker_id < 0) {
        rc = mr_usage_error(err, "--this-broker needs a Millrace broker and its own protocol");
    } else if (!options->controller) {
        int32_t only = options->this_broker ? status->broker_id : -1;
        judge_brokers(status, only, options->brokers, verdict);
        const struct mr_topic_list *topics = mr_admin_list_topics(admin, err);
        if (topics)
            judge_partitions(topics, only, verdict);
        rc = topics ? MR_OK : mr_err_failed(err);
        mr_result_free(topics);
    }
    mr_result_free(status);
    return rc;
}

/* With a new client each time, so that the server named is the one asked. Fails only for a bad
 * command line. */
static int examine_afresh(struct mr_cli *cli, const struct options *options,
                          struct verdict *verdict, struct mr_err *err)
{
    verdict->health = HEALTHY;
    json_array_clear(verdict->problems);
    mr_admin *admin = mr_admin_open(mr_cli_client_options(cli), err);
    if (!admin)
        return mr_err_failed(err);
    int rc = examine(admin, options, verdict, err);
    mr_admin_close(admin);
    if (rc == MR_OK || rc == MR_ERR_INVALID_ARGUMENT)
        return rc;
    complain(verdict, UNREACHABLE, "%s", err->message);
    return MR_OK;
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    if (options->controller && (options->this_broker || options->brokers >= 0))
        return mr_usage_error(err, "--controller goes with neither --this-broker nor --brokers");
    if (options->controller)
        mr_words_add(&cli->defaults, "bootstrap.servers=localhost:9093", &cli->arena);
    mr_words_add(&cli->defaults, "default.api.timeout.ms=3000", &cli->arena);

    int64_t deadline_ms = mr_now_ms() + 1000 * options->wait_seconds;
    struct verdict verdict = {.problems = json_array()};
    int rc;
    while ((rc = examine_afresh(cli, options, &verdict, err)) == MR_OK &&
           verdict.health != HEALTHY && mr_now_ms() < deadline_ms) {
        struct timespec pause = mr_timespec(PAUSE_MS);
        nanosleep(&pause, NULL);
    }
    const char *name = health_names[verdict.health];
    if (rc == MR_OK && cli->json) {
        mr_print_json(json_pack("{ss sO}", "health", name, "problems", verdict.problems));
    } else if (rc == MR_OK) {
        puts(name);
        fflush(stdout);
        for (size_t i = 0; i < json_array_size(verdict.problems); i++)
            mr_complain("%s", json_string_value(json_array_get(verdict.problems, i)));
    }
    cli->status = (int)verdict.health;
    json_decref(verdict.problems);
    return rc;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_cluster_health_command = {
    .name = "cluster health",
    .summary = "Say by the exit status whether all is well",
    .details = "Exit status:\n"
               "  0  healthy\n"
               "  1  unreachable: the server does not answer\n"
               "  2  the command line is wrong\n"
               "  3  degraded: a replica is out of sync, a broker is missing or stopping, or no\n"
               "     controller is in touch\n"
               "  4  offline: a partition has no leader\n\n"
               "Examples:\n"
               "  millrace cluster health --wait=300 --brokers 3\n"
               "  millrace cluster health --this-broker -b localhost:9092\n",
    .flags = MR_FLAGS(
        {MR_FLAG(MR_OPTION_INT, wait_seconds, "--wait", NULL,
                 "Ask until it is healthy, for this long; 60 if no time is given", .min = 0,
                 .max = INT32_MAX),
         .argument = "SECONDS", .implied = "60"},
        {MR_NUMBER(brokers, "--brokers", NULL, 1, INT32_MAX, "Expect at least N live brokers")},
        {MR_SWITCH(this_broker, "--this-broker", NULL,
                   "Judge only the broker that is asked, and its replicas")},
        {MR_SWITCH(controller, "--controller", NULL,
                   "Ask a controller instead; by default localhost:9093")}),
    .options_size = sizeof(struct options),
    .run = run,
};
