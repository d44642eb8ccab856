#include "clients/cli/cli.h"
#include "clients/cli/report.h"

struct load {
    json_int_t leaders, replicas;
};

struct census {
    json_int_t partitions, offline, under_replicated;
    struct load *loads; /* One for each live broker. */
};

static void count_partition(const struct mr_cluster_info *cluster,
                            const struct mr_partition_info *partition, struct census *census)
{
    census->partitions++;
    census->offline += partition->leader < 0;
    census->under_replicated += partition->in_sync.count < partition->replicas.count;
    for (size_t b = 0; b < cluster->broker_count; b++) {
        census->loads[b].leaders += partition->leader == cluster->brokers[b].id;
        for (size_t r = 0; r < partition->replicas.count; r++)
            census->loads[b].replicas += partition->replicas.ids[r] == cluster->brokers[b].id;
    }
}

static json_t *describe(const struct mr_cluster_info *cluster, const struct mr_topic_list *topics,
                        struct mr_arena *arena)
{
    struct census census = {.loads = MR_ARENA_NEW(arena, struct load, cluster->broker_count)};
    json_t *ailing = json_array();
    for (size_t t = 0; t < topics->count; t++) {
        struct census before = census;
        for (size_t p = 0; p < topics->topics[t].partition_count; p++)
            count_partition(cluster, &topics->topics[t].partitions[p], &census);
        json_int_t offline = census.offline - before.offline;
        json_int_t under = census.under_replicated - before.under_replicated;
        if (offline || under)
            json_array_append_new(ailing, json_pack("{ss sI sI}", "topic", topics->topics[t].name,
                                                    "offline", offline, "under_replicated", under));
    }

    json_t *brokers = json_array();
    for (size_t b = 0; b < cluster->broker_count; b++) {
        const struct mr_broker_info *broker = &cluster->brokers[b];
        json_array_append_new(brokers, json_pack("{si ss si ss? sI sI}", "id", broker->id, "host",
                                                 broker->host, "port", broker->port, "rack",
                                                 broker->rack, "leaders", census.loads[b].leaders,
                                                 "replicas", census.loads[b].replicas));
    }
    return json_pack("{ss? sI sI sI sI so so}", "cluster_id", cluster->id, "topics",
                     (json_int_t)topics->count, "partitions", census.partitions, "offline",
                     census.offline, "under_replicated", census.under_replicated, "brokers",
                     brokers, "ailing_topics", ailing);
}

static int run(struct mr_cli *cli, MR_UNUSED void *options, struct mr_err *err)
{
    const struct mr_cluster_info *cluster = mr_admin_describe_cluster(cli->admin, err);
    const struct mr_topic_list *topics = cluster ? mr_admin_list_topics(cli->admin, err) : NULL;
    int rc = topics ? MR_OK : err->code;
    json_t *out = topics ? describe(cluster, topics, &cli->arena) : NULL;
    if (out && cli->json) {
        mr_print_json(json_incref(out));
    } else if (out) {
        mr_print_fields(
            out, MR_COLUMNS("cluster_id", "topics", "partitions", "offline", "under_replicated"));
        putchar('\n');
        mr_print_table(json_object_get(out, "brokers"),
                       MR_COLUMNS("id", "host", "port", "rack", "leaders", "replicas"));
        const json_t *ailing = json_object_get(out, "ailing_topics");
        if (json_array_size(ailing)) {
            putchar('\n');
            mr_print_table(ailing, MR_COLUMNS("topic", "offline", "under_replicated"));
        }
    }
    json_decref(out);
    mr_result_free(topics);
    mr_result_free(cluster);
    return rc;
}

const struct mr_command mr_cluster_command = {
    .name = "cluster",
    .summary = "Show the live brokers and the health of the partitions",
    .details = "See also `millrace cluster health` and `millrace cluster check`.\n\n"
               "Example:\n  millrace cluster --json | jq -e '.offline == 0'\n",
    .uses_admin = true,
    .run = run,
};
