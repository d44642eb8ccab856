#include <fcntl.h>
#include <malloc.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "broker/broker.h"
#include "broker/cluster/numbering.h"
#include "common/base/file.h"
#include "common/base/say.h"
#include "common/program/program.h"
#include "common/zk/servers.h"
#include "controller/embedded.h"

static const char usage[] = "millrace-broker --standalone [--data-dir DIR] [--listen HOST:PORT]\n"
                            "millrace-broker --id N --zookeeper HOST:PORT[,...][/chroot] "
                            "--data-dir DIR [--listen HOST:PORT]";

static const struct mr_flag flags[] = {
    {"standalone", NULL, "standalone", .doc = "Run alone, with no ZooKeeper or controller."},
    {"id", "N", "broker.id", .doc = "This broker's number in its cluster."},
    {"zookeeper", "HOSTS", "zookeeper.connect",
     .doc = "Join the cluster that this ZooKeeper holds."},
    {"data-dir", "DIR", "log.dirs", .doc = "Where to keep the logs."},
    {"listen", "HOST:PORT", "listeners",
     .doc = "Where to serve clients; or a list, as in listeners."},
    {0},
};

static const char *const environment_defaults[] = {
    "listeners", ":9092", "broker.id.generation.enable", "true", "zookeeper.connection.timeout.ms",
    "60000",     NULL};

static int check(void *values, struct mr_address *listen, struct mr_err *err)
{
    struct mr_broker_config *config = values;
    if (mr_broker_config_finish(config, err) != MR_OK ||
        (!config->standalone && mr_zk_address_check(config->zookeeper.address, err) != MR_OK))
        return err->code;
    *listen = config->listeners.items[0].bound.address;
    return MR_OK;
}

static int find_id(struct mr_broker_config *config, struct mr_loop *loop, struct mr_err *err)
{
    struct mr_arena arena = {0};
    bool has_joined =
        mr_file_exists(AT_FDCWD, mr_arena_printf(&arena, "%s/" MR_IDENTITY_FILE, config->data_dir));
    mr_arena_free(&arena);
    if (!has_joined)
        return mr_number_broker(&config->zookeeper, loop, &config->id, err);
    struct mr_identity identity;
    if (mr_identity_load(config->data_dir, &identity, err) != MR_OK)
        return mr_err_wrap(err, "data directory %s", config->data_dir);
    config->id = identity.broker_id;
    return MR_OK;
}

static void on_ready(void)
{
    sd_notify(false, "READY=1");
}

static int run(struct mr_broker_config *config, struct mr_loop *loop, bool *restart,
               struct mr_err *err)
{
    if (config->id < 0 && find_id(config, loop, err) != MR_OK)
        return err->code;
    if (config->id < 0) /* A signal came first. */
        return MR_OK;
    struct mr_broker *broker;
    if (mr_broker_open(config, loop, &broker, err) != MR_OK)
        return err->code;
    struct mr_disk *disk = mr_broker_disk(broker);
    bool is_new = !mr_id_is_set(&mr_disk_identity(disk)->cluster_id);
    struct mr_embedded *controller = NULL;
    int controller_fd = -1, rc = MR_OK;
    if (config->standalone && mr_embedded_start(mr_disk_dir_fd(disk), is_new, &controller_fd,
                                                &controller, err) != MR_OK) {
        rc = mr_err_wrap(err, "data directory %s", config->data_dir);
    } else {
        mr_broker_start(broker, controller_fd, on_ready);
        bool was_signalled = mr_program_run(loop);
        /* After STOPPING, systemd would kill the process that takes our place. */
        sd_notify(false,
                  mr_broker_must_restart(broker) && !was_signalled ? "RELOADING=1" : "STOPPING=1");
        if (mr_broker_hand_over(broker))
            was_signalled |= mr_program_run(loop);
        *restart = mr_broker_must_restart(broker) && !was_signalled;
    }
    mr_embedded_stop(controller); /* First, because it writes where the broker holds the lock. */
    struct mr_err failure;
    if (mr_broker_close(broker, &failure) != MR_OK)
        rc = (*err = failure).code;
    return rc;
}

/* Keeps the process id, so that a supervisor notices nothing. Returns only on failure. */
static int run_again(char **argv, struct mr_err *err)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (program)
        execv(program, argv);
    mr_err_format_errno(err, "start the broker again by hand; it cannot restart itself");
    free(program);
    return err->code;
}

int main(MR_UNUSED int argc, char **argv)
{
    /* Large frames come and go all the time. Left alone, malloc maps fresh pages for each. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);

    struct mr_broker_config config = {0};
    const struct mr_settings_group groups[] = {
        {"Broker settings", mr_broker_options, &config, false},
        {"Defaults for topics", mr_topic_options, &config.topic_defaults, true},
        {0},
    };
    struct mr_arena arena = {0};
    mr_program_configure(&(struct mr_program){"millrace-broker", usage, flags, groups, check,
                                              .is_broker = true, environment_defaults},
                         argv, &arena);
    struct mr_loop *loop = mr_loop_new(MR_TIMERS_COARSE);
    struct mr_err err;
    bool restart = false;
    int status = 0;
    if (run(&config, loop, &restart, &err) != MR_OK ||
        (restart && run_again(argv, &err) != MR_OK)) {
        mr_error("%s", err.message);
        status = EXIT_FAILURE;
    }
    mr_loop_free(loop);
    mr_arena_free(&arena);
    return status;
}
