#include "broker/config.h"

#include "broker/log/journal.h"
#include "common/base/resources.h"

#define FIELD(member) .field = offsetof(struct mr_broker_config, member)
#define TEXT(member) .type = MR_OPTION_TEXT, FIELD(member)
#define BOOL(member, value) .type = MR_OPTION_BOOL, FIELD(member), .initial = #value
#define INT(member, value, low, high) \
    .type = MR_OPTION_INT, FIELD(member), .initial = #value, .min = (low), .max = (high)

const struct mr_option mr_broker_options[] = {
    {"standalone", BOOL(standalone, false),
     .doc = "Whether to run alone, with the controller built in and no ZooKeeper."},
    {"broker.id", "node.id", INT(id, -1, -1, INT32_MAX),
     .doc = "The broker's number, unique in its cluster. A standalone broker defaults to 0."},
    {"broker.id.generation.enable", BOOL(generates_id, false),
     .doc =
         "Whether a broker without an id takes its data directory's, or else draws one from 1001 "
         "up. With --from-env the default is true."},
    {"log.dirs", "log.dir", TEXT(data_dir),
     .doc = "The data directory; only one. A standalone broker defaults to ./millrace-data."},
    {"listeners", TEXT(listener_settings.listeners), .initial = "127.0.0.1:9092",
     .doc = "Where to listen, for both protocols: [NAME://]HOST:PORT[,...]. An empty host is every "
            "interface, and the name defaults to PLAINTEXT."},
    {"advertised.listeners", TEXT(listener_settings.advertised),
     .doc = "Where each listener's clients are told to connect. Defaults to listeners; for every "
            "interface, to the address that the client came in on."},
    {"listener.security.protocol.map", TEXT(listener_settings.protocols),
     .doc = "NAME:PLAINTEXT for each listener that has a name of your own."},
    {"inter.broker.listener.name", TEXT(listener_settings.inter_broker_name),
     .doc = "The listener at which other brokers reach this one. Defaults to PLAINTEXT, or to the "
            "only one."},
    {"controller.listener.names", TEXT(listener_settings.controller_names),
     .doc =
         "Listeners that are a controller's, which a broker passes over. Defaults to CONTROLLER."},
    {"broker.rack", TEXT(rack), .doc = "The rack that clients are told this broker is in."},
    {"zookeeper.connect", TEXT(zookeeper.address),
     .doc = "The cluster's ZooKeeper: HOST:PORT[,...][/chroot]."},
    {"zookeeper.credential", .type = MR_OPTION_SECRET, FIELD(zookeeper.credential),
     .doc = "USER:PASSWORD for ZooKeeper, if the controllers have one."},
    {"zookeeper.credential.file", TEXT(zookeeper.credential_file),
     .doc = "A file that holds the credential, to keep it off the command line."},
    {"zookeeper.session.timeout.ms", INT(zookeeper.session_timeout_ms, 6000, 100, INT32_MAX),
     .doc = "How long the broker's node in ZooKeeper outlives it."},
    {"zookeeper.connection.timeout.ms", INT(zookeeper.connect_timeout_ms, 10000, 100, INT32_MAX),
     .doc = "How long to try ZooKeeper at the start before giving up."},
    {"num.network.threads", INT(network_threads, 0, 0, 256),
     .doc = "How many event loops serve clients. 0 means one for every two cores that the CPU "
            "affinity and the cgroup's quota allow."},
    {"num.io.threads", INT(io_threads, 8, 1, 256),
     .doc = "The most threads that wait for reads from the disk. They start only when needed."},
    {"socket.request.max.bytes", INT(max_request_bytes, 104857600, 1024, 1 << 30),
     .doc = "The largest request."},
    {"queued.max.request.bytes", INT(max_queued_bytes, 0, -1, INT64_MAX),
     .doc = "The memory for requests that have partly arrived. Past it, each loop reads one such "
            "request at a time. 0 means an eighth of the memory that the machine and the cgroup "
            "allow, up to 64 MiB. -1 sets no limit."},
    {"fetch.max.bytes", INT(max_fetch_bytes, 57671680, 1024, 1 << 29),
     .doc = "The most that one fetch returns, though never less than one batch."},
    {"journal.bytes", INT(journal_bytes, 134217728, MR_JOURNAL_MIN_BYTES, 16384 * MR_MIB),
     .doc = "The size of the journal in a new data directory, up to an eighth of the disk."},
    {"log.cleaner.dedupe.buffer.size", INT(compaction_bytes, 83886080, 65536, INT32_MAX),
     .doc = "The most memory that compaction takes for keys. Keys that do not fit take further "
            "passes."},
    {"num.partitions", INT(default_partitions, 1, 1, INT32_MAX),
     .doc = "How many partitions a new topic gets, unless it asks."},
    {"default.replication.factor", INT(default_replicas, -1, -1, MR_MAX_REPLICAS),
     .doc = "How many replicas a new topic gets, unless it asks. -1 leaves it to the controller."},
    {"replica.lag.time.max.ms", INT(max_lag_ms, 10000, 100, INT32_MAX),
     .doc = "How long a follower may trail its leader before it leaves the in-sync set. A broker "
            "whose disk is stuck for half of this hands over its leaderships."},
    {"auto.create.topics.enable", BOOL(auto_create_topics, true),
     .doc = "Whether a topic is created when a producer first asks for it."},
    {"delete.topic.enable", BOOL(delete_topics, true), .doc = "Whether topics can be deleted."},
    {"transaction.max.timeout.ms", INT(max_txn_timeout_ms, 900000, 1, INT32_MAX),
     .doc = "The longest transaction.timeout.ms that a producer may ask for."},
    {"transactional.id.expiration.ms", INT(txn_id_expiry_ms, 604800000, 1, INT32_MAX),
     .doc = "How long an unused transactional id is remembered."},
    {"producer.state.max.bytes", INT(max_producer_bytes, 33554432, 65536, INT64_MAX),
     .doc = "Memory for remembering producers, at 184 to 520 bytes for each in each partition. "
            "Past it "
            "the longest idle are forgotten."},
    {"log.retention.check.interval.ms", INT(least_stay_ms, 300000, 1, INT32_MAX),
     .doc = "How long records stay that have expired when they arrive, unless retention.ms is "
            "less."},
    {"producer.id.expiration.ms", INT(producer_expiry_ms, 86400000, 1, INT32_MAX),
     .doc = "How long, at least, a partition remembers an idle producer, to detect its repeats."},
    {"group.min.session.timeout.ms", INT(groups.min_session_ms, 6000, 1, INT32_MAX),
     .doc = "The shortest session that a member of a classic group may ask for."},
    {"group.max.session.timeout.ms", INT(groups.max_session_ms, 1800000, 1, INT32_MAX),
     .doc = "The longest session that a member of any group may ask for."},
    {"group.initial.rebalance.delay.ms", INT(groups.initial_delay_ms, 0, 0, INT32_MAX),
     .doc = "How long the first member of a classic group waits for others that start with it."},
    {"group.max.size", INT(groups.max_classic_members, 10000, 1, INT32_MAX),
     .doc = "The most members of a classic group."},
    {"group.consumer.max.size", INT(groups.max_members, 10000, 1, INT32_MAX),
     .doc = "The most members of a group on the consumer protocol."},
    {"group.consumer.session.timeout.ms",
     INT(groups.each.session_timeout_ms, 45000, 1000, INT32_MAX),
     .doc = "How long a Kafka client on the consumer protocol may be silent. libmillrace brings "
            "its own."},
    {"group.consumer.heartbeat.interval.ms",
     INT(groups.each.heartbeat_interval_ms, 5000, 100, INT32_MAX),
     .doc = "How often such a client reports, and so how soon it hears of a rebalance."},
    {"offset.metadata.max.bytes", INT(groups.max_metadata_bytes, 4096, 0, INT16_MAX),
     .doc = "The most text that may be committed with an offset."},
    {"offsets.retention.minutes", INT(groups.retention_minutes, 10080, 0, INT32_MAX),
     .doc = "How long a group must be idle before it loses those offsets whose records are gone."},
    {"offsets.retention.check.interval.ms", INT(groups.retention_check_ms, 600000, 10, INT32_MAX),
     .doc = "How often such offsets, and groups that have none, are looked for."},
    {"offsets.topic.num.partitions", INT(offsets_topic.partitions, 50, 1, 10000),
     .doc = "How many partitions __consumer_offsets is created with."},
    {"offsets.topic.replication.factor", INT(offsets_topic.replicas, -1, -1, MR_MAX_REPLICAS),
     .doc = "How many replicas it is created with. -1: three, or one for each known broker."},
    {"offsets.topic.segment.bytes", INT(offsets_topic.segment_bytes, 16777216, MR_MIB, INT32_MAX),
     .doc = "Its segment.bytes. A new coordinator reads the last segment uncompacted."},
    {"transaction.state.log.num.partitions", INT(transactions_topic.partitions, 50, 1, 10000),
     .doc = "How many partitions __transaction_state is created with."},
    {"transaction.state.log.replication.factor",
     INT(transactions_topic.replicas, -1, -1, MR_MAX_REPLICAS),
     .doc = "How many replicas it is created with. -1: three, or one for each known broker."},
    {"transaction.state.log.segment.bytes",
     INT(transactions_topic.segment_bytes, 16777216, MR_MIB, INT32_MAX),
     .doc = "Its segment.bytes. A new coordinator reads the last segment uncompacted."},
    {0},
};

int mr_broker_config_finish(struct mr_broker_config *config, struct mr_err *err)
{
    if (config->standalone == (config->zookeeper.address != NULL))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "give either --standalone or --zookeeper HOST:PORT; see --help");
    if (!config->standalone && ((config->id < 0 && !config->generates_id) || !config->data_dir))
        return mr_err_set(
            err, MR_ERR_INVALID_CONFIG,
            "a broker in a cluster needs --id N and --data-dir DIR (broker.id and log.dirs)");
    if (config->standalone)
        config->id = MR_MAX(config->id, 0);
    config->data_dir = config->data_dir ? config->data_dir : "millrace-data";
    if (!*config->data_dir || strchr(config->data_dir, ','))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG, "log.dirs must name one directory");
    struct mr_limits limits = mr_own_limits();
    if (!config->network_threads)
        config->network_threads = MR_MAX(limits.cores / 2, 1);
    if (!config->max_queued_bytes)
        config->max_queued_bytes = MR_MIN(limits.memory_bytes / 8, 64 * MR_MIB);
    return mr_listeners_for_broker(&config->listener_settings, &config->listeners, err);
}
