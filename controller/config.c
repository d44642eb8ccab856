#include "controller/config.h"

#define FIELD(member) .field = offsetof(struct mr_controller_config, member)

const struct mr_option mr_controller_options[] = {
    {"zookeeper.connect", .type = MR_OPTION_TEXT, FIELD(zookeeper.address),
     "The cluster's ZooKeeper servers, as HOST:PORT[,...][/chroot]."},
    {"zookeeper.credential", .type = MR_OPTION_SECRET, FIELD(zookeeper.credential),
     "USER:PASSWORD for ZooKeeper's digest scheme. It closes the cluster's nodes to all others."},
    {"zookeeper.credential.file", .type = MR_OPTION_TEXT, FIELD(zookeeper.credential_file),
     "A file that holds the credential, to keep it off the command line."},
    {"listeners", .type = MR_OPTION_TEXT, "127.0.0.1:9093", FIELD(listeners.listeners),
     "The HOST:PORT on which brokers are served; of a list, the controller's. An empty host is "
     "every interface, and port 0 any free one."},
    {"advertised.listeners", .type = MR_OPTION_TEXT, FIELD(listeners.advertised),
     "The HOST:PORT that brokers are told to use. Defaults to listeners; for every interface, to "
     "the "
     "address from which the controller reaches ZooKeeper."},
    {"listener.security.protocol.map", .type = MR_OPTION_TEXT, FIELD(listeners.protocols),
     "NAME:PLAINTEXT for each listener that has a name of your own."},
    {"controller.listener.names", .type = MR_OPTION_TEXT, FIELD(listeners.controller_names),
     "Which of several listeners is the controller's. Defaults to CONTROLLER."},
    {"zookeeper.session.timeout.ms", .type = MR_OPTION_INT, "6000", 100, INT32_MAX,
     FIELD(zookeeper.session_timeout_ms), "How long after a controller dies a standby takes over."},
    {"zookeeper.connection.timeout.ms", .type = MR_OPTION_INT, "10000", 1, INT32_MAX,
     FIELD(zookeeper.connect_timeout_ms), "How long to try to reach ZooKeeper at the start."},
    {"broker.session.timeout.ms", .type = MR_OPTION_INT, "3000", 100, 30000, FIELD(silence_ms),
     "How long a broker may be silent before it is fenced."},
    {"auto.leader.rebalance.enable", .type = MR_OPTION_BOOL, "true", FIELD(returns_leaders),
     "Whether leadership returns by itself to a partition's first replica."},
    {0},
};
