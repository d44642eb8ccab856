#include "clients/c/options.h"

#include <ctype.h>

#include "common/base/properties.h"
#include "common/record/batch.h"

#define CLIENT(member) offsetof(struct mr_config_set, client.member)
#define PRODUCER(member) offsetof(struct mr_config_set, producer.member)
#define CONSUMER(member) offsetof(struct mr_config_set, consumer.member)

const struct mr_option mr_client_options[] = {
    {.name = "bootstrap.servers",
     .alias = "metadata.broker.list",
     .type = MR_OPTION_TEXT,
     .initial = "localhost:9092",
     .field = CLIENT(bootstrap_servers),
     .doc =
         "Brokers to ask first, as HOST:PORT with commas between. Any one that answers is enough."},
    {.name = "client.id",
     .type = MR_OPTION_TEXT,
     .initial = "millrace",
     .field = CLIENT(client_id),
     .doc = "The name that this client gives the brokers."},
    {.name = "protocol",
     .type = MR_OPTION_CHOICE,
     .initial = "native",
     .choices = "native|kafka",
     .field = CLIENT(protocol),
     .doc = "What to speak. kafka works with Apache Kafka too."},
    {.name = "security.protocol",
     .type = MR_OPTION_CHOICE,
     .initial = "PLAINTEXT",
     .choices = "PLAINTEXT",
     .field = CLIENT(security_protocol),
     .doc = "TLS and SASL are not supported, so asking for them is an error."},
    {.name = "socket.connection.setup.timeout.ms",
     .type = MR_OPTION_INT,
     .initial = "3000",
     .min = 1,
     .max = INT32_MAX,
     .field = CLIENT(connect_timeout_ms),
     .doc = "How long a connection may take, and how long a client that has never reached a broker "
            "keeps trying."},
    {.name = "request.timeout.ms",
     .type = MR_OPTION_INT,
     .initial = "30000",
     .min = 1,
     .max = INT32_MAX,
     .field = CLIENT(request_timeout_ms),
     .doc = "How long a broker may take to answer before the request is tried again."},
    {.name = "default.api.timeout.ms",
     .type = MR_OPTION_INT,
     .initial = "15000",
     .min = 1,
     .max = INT32_MAX,
     .field = CLIENT(api_timeout_ms),
     .doc = "How long an admin call or a consumer's look-up may take, with its retries."},
    {.name = "retry.backoff.ms",
     .type = MR_OPTION_INT,
     .initial = "50",
     .min = 1,
     .max = INT32_MAX,
     .field = CLIENT(retry_backoff_ms),
     .doc = "The pause before a request that failed is tried again."},
    {.name = "metadata.max.age.ms",
     .type = MR_OPTION_INT,
     .initial = "30000",
     .min = 1,
     .max = INT32_MAX,
     .field = CLIENT(metadata_max_age_ms),
     .doc = "How often to look for new partitions. A failed request prompts a look at once."},
    {0},
};

const struct mr_option mr_producer_options[] = {
    {.name = "acks",
     .alias = "request.required.acks",
     .type = MR_OPTION_CHOICE,
     .initial = "all",
     .choices = "0|1|all|-1",
     .field = PRODUCER(acks),
     .doc = "Who must store a record before it counts as stored: all in-sync replicas, the leader, "
            "or nobody."},
    {.name = "enable.idempotence",
     .type = MR_OPTION_BOOL,
     .initial = "true",
     .field = PRODUCER(idempotent),
     .doc = "Number the batches, so that a retry cannot store one twice. Without it, a partition "
            "has one batch in flight. acks=0 turns it off."},
    {.name = "compression.type",
     .alias = "compression.codec",
     .type = MR_OPTION_CHOICE,
     .initial = "none",
     .choices = MR_CODEC_CHOICES,
     .field = PRODUCER(codec),
     .doc = "The codec of each batch."},
    {.name = "compression.level",
     .type = MR_OPTION_INT,
     .initial = "0",
     .min = -7,
     .max = 22,
     .field = PRODUCER(compression_level),
     .doc = "The codec's level; 0 is its default."},
    {.name = "partitioner",
     .type = MR_OPTION_CHOICE,
     .initial = "murmur2",
     .choices = "murmur2|round_robin",
     .field = PRODUCER(partitioner),
     .doc = "murmur2 hashes a key as Java does, and spreads keyless records in runs. round_robin "
            "takes the partitions in turn, whatever the key."},
    {.name = "batch.size",
     .type = MR_OPTION_INT,
     .initial = "1000000",
     .max = 64 * MR_MIB,
     .field = PRODUCER(batch_bytes),
     .doc = "The most bytes in a batch, before compression. A larger record travels alone. It "
            "shrinks by itself for a topic with a lower limit."},
    {.name = "linger.ms",
     .alias = "queue.buffering.max.ms",
     .type = MR_OPTION_INT,
     .initial = "0",
     .max = INT32_MAX,
     .field = PRODUCER(linger_ms),
     .doc = "How long a batch waits to fill. At 0, records gather only while earlier ones are in "
            "flight."},
    {.name = "buffer.memory",
     .type = MR_OPTION_INT,
     .initial = "33554432",
     .min = 1,
     .max = INT64_MAX,
     .field = PRODUCER(buffer_bytes),
     .doc = "Bytes of records not yet stored at which sending waits."},
    {.name = "max.request.size",
     .alias = "message.max.bytes",
     .type = MR_OPTION_INT,
     .initial = "67108864",
     .min = 1,
     .max = MR_MIB * 1024,
     .field = PRODUCER(max_request_bytes),
     .doc = "The largest record that sending takes. The topic's max.message.bytes applies too."},
    {.name = "max.block.ms",
     .type = MR_OPTION_INT,
     .initial = "60000",
     .max = INT32_MAX,
     .field = PRODUCER(max_block_ms),
     .doc = "How long sending may wait for a topic's partitions or for buffer.memory."},
    {.name = "delivery.timeout.ms",
     .alias = "message.timeout.ms",
     .type = MR_OPTION_INT,
     .initial = "120000",
     .min = 1,
     .max = INT32_MAX,
     .field = PRODUCER(delivery_timeout_ms),
     .doc = "How long a record is tried before it fails."},
    {.name = "retries",
     .type = MR_OPTION_INT,
     .initial = "2147483647",
     .max = INT32_MAX,
     .field = PRODUCER(retries),
     .doc = "How often a batch is tried again, within delivery.timeout.ms."},
    {.name = "max.in.flight.requests.per.connection",
     .type = MR_OPTION_INT,
     .initial = "16",
     .min = 1,
     .max = 1000,
     .field = PRODUCER(max_in_flight),
     .doc = "Requests that a broker may owe an answer to. A partition has at most five batches "
            "among them."},
    {.name = "transactional.id",
     .type = MR_OPTION_TEXT,
     .field = PRODUCER(transactional_id),
     .doc = "Makes the producer send in transactions. A new producer with the same id fences the "
            "old, so give each instance its own, and keep it across restarts."},
    {.name = "transaction.timeout.ms",
     .type = MR_OPTION_INT,
     .initial = "60000",
     .min = 1,
     .max = INT32_MAX,
     .field = PRODUCER(transaction_timeout_ms),
     .doc = "How long a transaction may stay open before the coordinator aborts it. It also caps "
            "delivery.timeout.ms."},
    {.name = "auto.create.topics",
     .type = MR_OPTION_BOOL,
     .initial = "true",
     .field = PRODUCER(create_topics),
     .doc = "Have the broker create a missing topic, if it allows that."},
    {0},
};

const struct mr_option mr_consumer_options[] = {
    {.name = "group.id",
     .type = MR_OPTION_TEXT,
     .field = CONSUMER(group_id),
     .doc = "The group that shares the partitions and keeps the offsets. Without one, a "
            "subscription reads every partition."},
    {.name = "group.instance.id",
     .type = MR_OPTION_TEXT,
     .field = CONSUMER(instance_id),
     .doc = "Makes the member static: it gets its partitions back, and nobody else moves, if it "
            "restarts within session.timeout.ms."},
    {.name = "group.protocol",
     .type = MR_OPTION_CHOICE,
     .initial = "consumer",
     .choices = "consumer",
     .field = CONSUMER(group_protocol),
     .doc = "The coordinator assigns the partitions. Kafka's classic protocol is not spoken."},
    {.name = "group.remote.assignor",
     .type = MR_OPTION_TEXT,
     .field = CONSUMER(assignor),
     .doc = "Which of the coordinator's assignors to ask for: uniform or range."},
    {.name = "session.timeout.ms",
     .type = MR_OPTION_INT,
     .initial = "6000",
     .min = 1000,
     .max = INT32_MAX,
     .field = CONSUMER(session_timeout_ms),
     .doc = "How long a silent member keeps its partitions, and how long it hands out records "
            "without the coordinator's word. Apache Kafka sets the former itself."},
    {.name = "heartbeat.interval.ms",
     .type = MR_OPTION_INT,
     .initial = "3000",
     .min = 1,
     .max = INT32_MAX,
     .field = CONSUMER(heartbeat_ms),
     .doc = "The longest time between heartbeats, up to a quarter of the session."},
    {.name = "max.poll.interval.ms",
     .type = MR_OPTION_INT,
     .initial = "300000",
     .min = 1,
     .max = INT32_MAX,
     .field = CONSUMER(max_poll_ms),
     .doc =
         "How long a member may go without asking for a record before it gives up its partitions."},
    {.name = "enable.auto.commit",
     .type = MR_OPTION_BOOL,
     .initial = "true",
     .field = CONSUMER(auto_commit),
     .doc = "Commit the records that have been handed out and passed: as reading goes on, on "
            "giving up a partition, and on closing."},
    {.name = "auto.commit.interval.ms",
     .type = MR_OPTION_INT,
     .initial = "1000",
     .max = INT32_MAX,
     .field = CONSUMER(auto_commit_ms),
     .doc = "The least time between automatic commits."},
    {.name = "isolation.level",
     .type = MR_OPTION_CHOICE,
     .initial = "read_committed",
     .choices = "read_uncommitted|read_committed",
     .field = CONSUMER(isolation),
     .doc = "read_committed hands out no record of an aborted transaction, and waits for open "
            "ones. An admin handle heeds it only if it is given."},
    {.name = "auto.offset.reset",
     .type = MR_OPTION_CHOICE,
     .initial = "latest",
     .choices = "earliest|latest|none",
     .field = CONSUMER(reset),
     .doc =
         "Where a partition starts if no offset is committed, and goes on from an offset past its "
         "end. none makes an error of any offset out of range, and of a missing one in a group."},
    {.name = "enable.partition.eof",
     .type = MR_OPTION_BOOL,
     .initial = "false",
     .field = CONSUMER(stop_at_end),
     .doc = "Do not wait for more records once every partition is read to its end."},
    {.name = "allow.auto.create.topics",
     .type = MR_OPTION_BOOL,
     .initial = "false",
     .field = CONSUMER(create_topics),
     .doc = "Have the broker create a missing topic, if it allows that."},
    {.name = "check.crcs",
     .type = MR_OPTION_BOOL,
     .initial = "true",
     .field = CONSUMER(check_crcs),
     .doc = "Check each batch's CRC."},
    {.name = "client.rack",
     .type = MR_OPTION_TEXT,
     .field = CONSUMER(rack),
     .doc = "Where the consumer is. It reads from an in-sync replica with that broker.rack, if "
            "there is one."},
    {.name = "fetch.min.bytes",
     .type = MR_OPTION_INT,
     .initial = "1",
     .min = 1,
     .max = INT32_MAX,
     .field = CONSUMER(fetch_min_bytes),
     .doc = "Bytes that a broker gathers before it answers a fetch."},
    {.name = "fetch.max.wait.ms",
     .alias = "fetch.wait.max.ms",
     .type = MR_OPTION_INT,
     .initial = "500",
     .min = 1,
     .max = INT32_MAX,
     .field = CONSUMER(fetch_wait_ms),
     .doc = "How long a broker waits for fetch.min.bytes."},
    {.name = "fetch.max.bytes",
     .type = MR_OPTION_INT,
     .initial = "4194304",
     .min = 1,
     .max = 64 * MR_MIB,
     .field = CONSUMER(fetch_max_bytes),
     .doc = "Bytes in a fetch; a larger batch still comes, alone. At most three fetches from each "
            "broker are held."},
    {.name = "max.partition.fetch.bytes",
     .type = MR_OPTION_INT,
     .initial = "4194304",
     .min = 1,
     .max = INT32_MAX,
     .field = CONSUMER(partition_max_bytes),
     .doc = "One partition's share of a fetch."},
    {0},
};

static const struct mr_option *const tables[] = {mr_client_options, mr_producer_options,
                                                 mr_consumer_options, NULL};

/* Java's clients cannot run without these, so they are in most files; here all is bytes. */
static bool is_java_only(const char *name)
{
    static const char *const names[] = {"key.serializer", "value.serializer", "key.deserializer",
                                        "value.deserializer"};
    for (size_t i = 0; i < MR_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static int set(void *config, const char *name, const char *value, struct mr_err *err)
{
    for (const struct mr_option *const *table = tables; *table; table++) {
        const struct mr_option *option = mr_options_find(*table, name);
        if (!option)
            continue;
        ((struct mr_config_set *)config)->names_isolation |= option->field == CONSUMER(isolation);
        return mr_option_set(option, config, value, err);
    }
    return is_java_only(name) ? MR_OK : mr_options_unknown(tables, name, err);
}

/* Removes the quotes from the value at *text, in place, and moves *text past it. */
static bool unquote(char **text)
{
    char *from = *text, *to = from;
    bool quoted = false;
    for (; *from && (quoted || !isspace((uint8_t)*from)); from++) {
        if (*from == '"') {
            quoted = !quoted;
            continue;
        }
        from += quoted && *from == '\\' && from[1];
        *to++ = *from;
    }
    *text = from + (*from != '\0');
    *to = '\0';
    return !quoted;
}

static int check_name(const char *option, const char *name, struct mr_err *err)
{
    if (name && (!*name || strlen(name) > INT16_MAX))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG, "%s must have 1 to %d bytes, or be left out",
                          option, INT16_MAX);
    return MR_OK;
}

static int reconcile(struct mr_config_set *config, struct mr_err *err)
{
    struct mr_producer_config *producer = &config->producer;
    if (check_name("group.id", config->consumer.group_id, err) != MR_OK ||
        check_name("group.instance.id", config->consumer.instance_id, err) != MR_OK ||
        check_name("transactional.id", producer->transactional_id, err) != MR_OK)
        return err->code;
    if (!producer->transactional_id)
        return MR_OK;
    if (producer->acks != MR_ACKS_ALL || !producer->idempotent)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "transactional.id needs acks=all and enable.idempotence=true");
    producer->delivery_timeout_ms =
        MR_MIN(producer->delivery_timeout_ms, producer->transaction_timeout_ms);
    return MR_OK;
}

int mr_config_set_parse(struct mr_config_set *config, const char *options, struct mr_err *err)
{
    *config = (struct mr_config_set){0};
    for (const struct mr_option *const *table = tables; *table; table++)
        mr_options_init(*table, config);
    char *text = mr_arena_strdup(&config->arena, options ? options : "");
    while (*(text += strspn(text, " \t\r\n"))) {
        char *name = text;
        text += strcspn(text, "= \t\r\n");
        if (*text != '=')
            return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                              "the option \"%.*s\" has no value; write name=value, and put a value "
                              "that holds spaces in double quotes",
                              (int)MR_MIN(text - name, 100), name);
        *text++ = '\0';
        const char *value = text;
        if (!unquote(&text))
            return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                              "the value of %.100s lacks its closing quote", name);
        int rc = strcmp(name, "config.file") == 0
                     ? mr_properties_read(value, &config->arena, set, config, err)
                     : set(config, name, value, err);
        if (rc != MR_OK)
            return rc;
    }
    if (config->producer.acks > MR_ACKS_ALL)
        config->producer.acks = MR_ACKS_ALL;
    if (config->producer.acks == MR_ACKS_NONE) { /* Nothing tells whether a retry is needed. */
        config->producer.idempotent = false;
        config->producer.retries = 0;
    }
    return reconcile(config, err);
}
