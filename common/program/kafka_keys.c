#include "common/program/kafka_keys.h"

#include <strings.h>

#include "common/base/options.h"

/* Each word is followed by a space. One that ends in '*' stands for all that start like it. */
static const char security_keys[] =
    "alter.config.policy.class.name authorizer.* create.topic.policy.class.name "
    "delegation.token.* listener.name.* principal.builder.class sasl.* security.* ssl.* "
    "super.users zookeeper.clientCnxnSocket zookeeper.clientcnxnsocket "
    "zookeeper.protocol zookeeper.set.acl zookeeper.ssl.* ";

/* The other keys of Kafka 2 to 4. */
static const char other_keys[] =
    "add.partitions.to.txn.* advertised.host.name advertised.listeners advertised.port "
    "allow.everyone.if.no.acl.found alter.log.dirs.* auto.create.topics.enable "
    "auto.include.jmx.reporter auto.leader.rebalance.enable background.threads "
    "broker.heartbeat.interval.ms broker.id broker.id.generation.enable broker.rack "
    "broker.session.timeout.ms client.quota.callback.class compression.gzip.level "
    "compression.lz4.level compression.type compression.zstd.level config.providers* confluent.* "
    "connection.failed.authentication.delay.ms connections.max.idle.ms connections.max.reauth.ms "
    "control.plane.listener.name controlled.shutdown.* controller.listener.names "
    "controller.performance.* controller.quorum.* controller.quota.* controller.socket.timeout.ms "
    "cordoned.log.dirs default.replication.factor "
    "delete.records.purgatory.purge.interval.requests delete.topic.enable early.start.listeners "
    "eligible.leader.replicas.enable errors.deadletterqueue.* fetch.max.bytes "
    "fetch.purgatory.purge.interval.requests follower.fetch.last.tiered.offset.enable "
    "group.consumer.* group.coordinator.* group.initial.rebalance.delay.ms "
    "group.max.session.timeout.ms group.max.size group.min.session.timeout.ms group.share.* "
    "group.streams.* host.name initial.broker.registration.timeout.ms inter.broker.listener.name "
    "inter.broker.protocol.version internal.metadata.* kafka.* leader.imbalance.* "
    "listener.security.protocol.map listeners log.cleaner.backoff.ms "
    "log.cleaner.dedupe.buffer.size log.cleaner.delete.retention.ms log.cleaner.enable "
    "log.cleaner.io.buffer.load.factor log.cleaner.io.buffer.size "
    "log.cleaner.io.max.bytes.per.second log.cleaner.max.compaction.lag.ms "
    "log.cleaner.min.cleanable.ratio log.cleaner.min.compaction.lag.ms log.cleaner.threads "
    "log.cleanup.policy log.dir log.dir.failure.timeout.ms log.dirs log.flush.interval.messages "
    "log.flush.interval.ms log.flush.offset.checkpoint.interval.ms "
    "log.flush.scheduler.interval.ms log.flush.start.offset.checkpoint.interval.ms "
    "log.index.interval.bytes log.index.size.max.bytes log.initial.task.delay.ms "
    "log.local.retention.bytes log.local.retention.ms log.message.downconversion.enable "
    "log.message.format.version log.message.timestamp.after.max.ms "
    "log.message.timestamp.before.max.ms log.message.timestamp.difference.max.ms "
    "log.message.timestamp.type log.preallocate log.remote.* log.retention.bytes "
    "log.retention.check.interval.ms log.retention.hours log.retention.minutes log.retention.ms "
    "log.roll.hours log.roll.jitter.hours log.roll.jitter.ms log.roll.ms log.segment.bytes "
    "log.segment.delete.delay.ms log.sync.before.ack max.connection.creation.rate max.connections "
    "max.connections.per.ip max.connections.per.ip.overrides max.decompressed.message.bytes "
    "max.incremental.fetch.session.cache.slots max.request.partition.size.limit message.max.bytes "
    "metadata.* metric.reporters metrics.* min.insync.replicas node.id num.io.threads "
    "num.network.threads num.partitions num.recovery.threads.per.data.dir "
    "num.replica.alter.log.dirs.threads num.replica.fetchers offset.metadata.max.bytes "
    "offsets.commit.required.acks offsets.commit.timeout.ms offsets.load.buffer.size "
    "offsets.retention.check.interval.ms offsets.retention.minutes "
    "offsets.topic.compression.codec offsets.topic.num.partitions "
    "offsets.topic.replication.factor offsets.topic.segment.bytes password.encoder.* port "
    "process.roles producer.id.expiration.check.interval.ms producer.id.expiration.ms "
    "producer.purgatory.purge.interval.requests queued.max.request.bytes queued.max.requests "
    "quota.* remote.* replica.fetch.backoff.ms replica.fetch.max.bytes replica.fetch.min.bytes "
    "replica.fetch.response.max.bytes replica.fetch.wait.max.ms "
    "replica.high.watermark.checkpoint.interval.ms replica.lag.time.max.ms replica.selector.class "
    "replica.socket.receive.buffer.bytes replica.socket.timeout.ms replication.quota.* "
    "request.timeout.ms reserved.broker.max.id server.max.startup.time.ms share.* "
    "socket.connection.setup.timeout.max.ms socket.connection.setup.timeout.ms "
    "socket.listen.backlog.size socket.receive.buffer.bytes socket.request.max.bytes "
    "socket.send.buffer.bytes telemetry.max.bytes "
    "transaction.abort.timed.out.transaction.cleanup.interval.ms transaction.max.timeout.ms "
    "transaction.partition.verification.enable "
    "transaction.remove.expired.transaction.cleanup.interval.ms "
    "transaction.state.log.load.buffer.size transaction.state.log.min.isr "
    "transaction.state.log.num.partitions transaction.state.log.replication.factor "
    "transaction.state.log.segment.bytes transaction.two.phase.commit.enable "
    "transactional.id.expiration.ms unclean.leader.election.enable "
    "unclean.leader.election.interval.ms unstable.* zookeeper.connect "
    "zookeeper.connection.timeout.ms zookeeper.max.in.flight.requests "
    "zookeeper.metadata.migration.* zookeeper.session.timeout.ms zookeeper.sync.time.ms ";

static bool is_among(const char *word, const char *words)
{
    for (size_t len; (len = strcspn(words, " ")); words += len + 1)
        if (words[len - 1] == '*' ? strncmp(word, words, len - 1) == 0
                                  : strncmp(word, words, len) == 0 && !word[len])
            return true;
    return false;
}

enum mr_kafka_key mr_kafka_key_kind(const char *key, const char *value)
{
    if (!is_among(key, security_keys))
        return is_among(key, other_keys) ? MR_KAFKA_KEY_HARMLESS : MR_KAFKA_KEY_UNKNOWN;
    static const char *const off[] = {"", "false", "none", "PLAINTEXT"};
    for (size_t i = 0; i < MR_COUNT(off); i++)
        if (strcasecmp(value, off[i]) == 0)
            return MR_KAFKA_KEY_HARMLESS;
    return MR_KAFKA_KEY_SECURITY;
}

const char *mr_kafka_key_nearest(const char *key, struct mr_arena *arena)
{
    const char *nearest = "", *words = other_keys;
    size_t best = SIZE_MAX;
    for (size_t len; (len = strcspn(words, " ")); words += len + 1) {
        const char *word = mr_arena_copy(arena, words, len);
        size_t distance = mr_edit_distance(key, word);
        if (word[len - 1] != '*' && distance < best) {
            best = distance;
            nearest = word;
        }
    }
    return nearest;
}

bool mr_kafka_key_is_old_address(const char *key)
{
    return is_among(key, "advertised.host.name advertised.port host.name port ");
}
