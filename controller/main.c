#include <systemd/sd-daemon.h>

#include "common/base/say.h"
#include "common/net/listener.h"
#include "common/program/program.h"
#include "common/zk/servers.h"
#include "controller/election.h"
#include "controller/rebuild.h"

struct controller {
    struct mr_controller_config config;
    struct mr_listener_plan plan;
    struct mr_listener *listener;
    struct mr_candidate candidate;
    struct mr_words copies;
    int status;
};

static void on_accepted(void *service, int fd)
{
    mr_service_adopt(service, fd);
}

static void on_failed(void *owner, const struct mr_err *err)
{
    struct controller *controller = owner;
    mr_error("%s", err->message);
    controller->status = EXIT_FAILURE;
    mr_loop_stop(controller->candidate.loop);
}

static void on_reached(void *owner)
{
    struct controller *controller = owner;
    struct mr_err err;
    if (mr_listener_start(controller->listener, controller->candidate.loop, on_accepted,
                          controller->candidate.service, &err) != MR_OK) {
        on_failed(controller, &err);
        return;
    }
    mr_info("ready on %s", mr_address_text(&controller->plan.bound.address).text);
    sd_notify(false, "READY=1");
}

static int check(void *config, struct mr_address *listen, struct mr_err *err)
{
    struct controller *controller = MR_CONTAINER(config, struct controller, config);
    if (!controller->config.zookeeper.address)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "say where ZooKeeper is, with --zookeeper HOST:PORT; --help has more");
    if (mr_zk_address_check(controller->config.zookeeper.address, err) != MR_OK ||
        mr_listener_for_controller(&controller->config.listeners, &controller->plan, err) != MR_OK)
        return err->code;
    *listen = controller->plan.bound.address;
    return MR_OK;
}

static int bind_address(struct controller *controller, struct mr_err *err)
{
    struct mr_address *bound = &controller->plan.bound.address;
    struct mr_address *advertised = &controller->candidate.self.address;
    if (mr_listener_bind(bound, &controller->listener, err) != MR_OK)
        return mr_err_failed(err);
    *advertised = controller->plan.advertised;
    if (!advertised->port)
        advertised->port = bound->port;
    if (mr_address_is_wildcard(advertised))
        mr_zk_find_own_host(controller->config.zookeeper.address,
                            strcmp(bound->host, "0.0.0.0") == 0, advertised);
    return MR_OK;
}

static void serve(struct controller *controller)
{
    struct mr_candidate *candidate = &controller->candidate;
    candidate->config = &controller->config;
    candidate->self.process_id = mr_id_random();
    candidate->self.key = mr_id_random();
    candidate->service =
        mr_service_new(candidate->loop, &candidate->self.key, controller->config.silence_ms,
                       !controller->config.returns_leaders);
    candidate->on_reached = on_reached;
    candidate->on_failed = on_failed;
    candidate->owner = controller;
    struct mr_election *election = mr_election_enter(candidate);
    mr_program_run(candidate->loop);
    sd_notify(false, "STOPPING=1");
    mr_service_free(candidate->service);
    mr_election_leave(election);
}

static int run(struct controller *controller, struct mr_err *err)
{
    if (controller->copies.count)
        return mr_rebuild(&controller->config, controller->candidate.loop, &controller->copies,
                          err);
    if (bind_address(controller, err) != MR_OK)
        return mr_err_failed(err);
    serve(controller);
    return MR_OK;
}

int main(MR_UNUSED int argc, char **argv)
{
    struct controller controller = {.candidate.loop = mr_loop_new(MR_TIMERS_COARSE)};
    const struct mr_program program = {
        .name = "millrace-controller",
        .usage = "Usage: millrace-controller --zookeeper HOST:PORT[,...][/chroot] [FLAG]...\n\n"
                 "Decides where a cluster's partitions live and who leads them. Run one or more;\n"
                 "one is active and the rest stand by.",
        .flags =
            (const struct mr_flag[]){
                {"--zookeeper", "HOST:PORT[,...][/chroot]", "zookeeper.connect",
                 .doc = "The cluster's ZooKeeper."},
                {"--listen", "HOST:PORT", "listeners", .doc = "Where to serve brokers."},
                {"--rebuild-from", "PATH...", NULL,
                 "Fill an empty ZooKeeper from brokers' data directories, or from copies of their "
                 "cluster-metadata files, and exit.",
                 &controller.copies},
                {0}},
        .groups =
            (const struct mr_settings_group[]){
                {"Settings", mr_controller_options, .config = &controller.config}, {0}},
        .check = check,
        /* Brokers find the port in ZooKeeper, and any fixed one might be the broker's. */
        .environment_defaults = (const char *const[]){
            "listeners", ":0", "zookeeper.connection.timeout.ms", "60000", NULL}};
    struct mr_arena arena = {0};
    mr_program_configure(&program, argv, &arena);

    struct mr_err err;
    if (run(&controller, &err) != MR_OK)
        on_failed(&controller, &err);
    mr_listener_close(controller.listener);
    mr_loop_free(controller.candidate.loop);
    mr_arena_free(&arena);
    return controller.status;
}
