#include "clients/cli/cli.h"
#include "clients/cli/report.h"
#include "common/base/thread.h"
#include "common/net/address.h"

enum { MAX_DIALS_AT_ONCE = 32 };

struct options {
    bool all;
};

struct probe {
    struct mr_task task;
    const struct mr_server_status *cluster;
    int32_t broker_id;
    const char *listener;
    struct mr_address address;
    bool is_inter_broker;
    const char *client_options; /* NULL if the broker lacks the listener. */
    struct mr_err fault;
};

static void dial(struct mr_task *task)
{
    struct probe *probe = MR_CONTAINER(task, struct probe, task);
    struct mr_err *fault = &probe->fault;
    mr_admin *admin = mr_admin_open(probe->client_options, fault);
    const struct mr_server_status *found =
        admin ? mr_admin_server_status(admin, MR_SERVER_BROKER, fault) : NULL;
    if (found && strcmp(found->cluster_id, probe->cluster->cluster_id) != 0)
        mr_err_format(fault, MR_ERR_INVALID_CONFIG, "a broker of another cluster answers there");
    else if (found && found->broker_id >= 0 && found->broker_id != probe->broker_id)
        mr_err_format(fault, MR_ERR_INVALID_CONFIG, "broker %d answers there", found->broker_id);
    else if (found && strcmp(found->listener, probe->listener) != 0)
        mr_err_format(fault, MR_ERR_INVALID_CONFIG, "its listener %s answers there",
                      found->listener);
    else if (found)
        fault->code = MR_OK;
    mr_result_free(found);
    mr_admin_close(admin);
}

static struct probe *plan_probes(struct mr_cli *cli, const struct mr_server_status *cluster,
                                 size_t *count)
{
    struct probe *probes = NULL;
    for (size_t b = 0; b < cluster->broker_count; b++) {
        const struct mr_broker_status *broker = &cluster->brokers[b];
        bool has_ours = false;
        for (size_t i = 0; i < broker->listener_count; i++) {
            const struct mr_listener_info *listener = &broker->listeners[i];
            struct probe probe = {{.run = dial},
                                  cluster,
                                  broker->id,
                                  listener->name,
                                  .address.port = listener->port,
                                  .is_inter_broker = i == 0 && cluster->broker_count > 1};
            snprintf(probe.address.host, sizeof probe.address.host, "%s", listener->host);
            cli->brokers = mr_arena_strdup(&cli->arena, mr_address_text(&probe.address).text);
            probe.client_options = mr_cli_client_options(cli);
            has_ours |= strcmp(listener->name, cluster->listener) == 0;
            MR_PUSH(probes, *count, probe);
        }
        if (!has_ours)
            MR_PUSH(probes, *count,
                    (struct probe){.broker_id = broker->id,
                                   .listener = cluster->listener,
                                   .fault = {MR_ERR_INVALID_CONFIG, "it has no such listener"}});
    }
    return probes;
}

static void advise(const struct probe *probe, bool counts)
{
    if (!probe->client_options)
        mr_complain("broker %d has no listener %s, so clients of that listener cannot reach it; "
                    "add one to its listeners (KAFKA_LISTENERS in a container)",
                    probe->broker_id, probe->listener);
    else if (counts)
        mr_complain("broker %d advertises %s, which fails (%s); in its advertised.listeners "
                    "(KAFKA_ADVERTISED_LISTENERS in a container), give %s an address that leads to "
                    "it from here",
                    probe->broker_id, mr_address_text(&probe->address).text, probe->fault.message,
                    *probe->listener ? probe->listener : "this listener");
    else
        mr_complain("note: the listener %s of broker %d does not work from here; if it fails for "
                    "%s too, change it in that broker's advertised.listeners",
                    probe->listener, probe->broker_id,
                    probe->is_inter_broker ? "the other brokers" : "its own clients");
}

static void print_probes(const struct probe *probes, size_t count, bool as_json)
{
    json_t *rows = json_array();
    for (const struct probe *probe = probes; probe < probes + count; probe++)
        json_array_append_new(
            rows, json_pack("{si ss ss? sb ss}", "broker", probe->broker_id, "listener",
                            probe->listener, "address",
                            probe->client_options ? mr_address_text(&probe->address).text : NULL,
                            "ok", probe->fault.code == MR_OK, "result",
                            probe->fault.code == MR_OK ? "ok" : probe->fault.message));
    if (as_json)
        mr_print_json(json_incref(rows));
    else
        mr_print_table(rows, MR_COLUMNS("broker", "listener", "address", "result"));
    json_decref(rows);
    fflush(stdout);
}

static int run(struct mr_cli *cli, void *values, struct mr_err *err)
{
    const struct options *options = values;
    const struct mr_server_status *cluster =
        mr_admin_server_status(cli->admin, MR_SERVER_BROKER, err);
    if (!cluster)
        return mr_err_set(err, err->code, "%s; check the address, and that broker's listeners",
                          mr_arena_strdup(&cli->arena, err->message));
    size_t count = 0;
    struct probe *probes = plan_probes(cli, cluster, &count);
    struct mr_pool *pool = mr_pool_new(MAX_DIALS_AT_ONCE);
    for (size_t i = 0; i < count; i++)
        if (probes[i].client_options)
            mr_pool_run(pool, &probes[i].task);
    mr_pool_free(pool);

    print_probes(probes, count, cli->json);
    for (size_t i = 0; i < count; i++) {
        bool counts = options->all || strcmp(probes[i].listener, cluster->listener) == 0;
        if (probes[i].fault.code != MR_OK)
            advise(&probes[i], counts);
        if (probes[i].fault.code != MR_OK && counts)
            cli->status = EXIT_FAILURE;
    }
    free(probes);
    mr_result_free(cluster);
    return MR_OK;
}

#define MR_FLAGS_FILL struct options
const struct mr_command mr_cluster_check_command = {
    .name = "cluster check",
    .summary = "Dial every advertised address, and say what to change",
    .details = "Run it where the clients run. It fails if an address on the listener that it came\n"
               "in by does not lead to its broker. Other listeners may be meant for other\n"
               "networks, so their faults are only noted.\n\n"
               "Example:\n  millrace cluster check -b kafka.example.com:9092\n",
    .flags = MR_FLAGS({MR_SWITCH(all, "--all", NULL, "Fail for a fault on any listener")}),
    .options_size = sizeof(struct options),
    .uses_admin = true,
    .run = run,
};
