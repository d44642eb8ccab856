/* libmillrace: a producer, a consumer and an admin client for Millrace and Apache Kafka.
 *
 * Errors. A call that can fail returns MR_OK or an mr_code (or NULL, if it returns a pointer), and
 * on failure fills *err, which must not be NULL.
 *
 * Options. Each mr_*_open takes "name=value" pairs with white space between them, or NULL:
 *
 *     bootstrap.servers=a:9092,b:9092 client.id="night shift" config.file=client.properties
 *
 * Between double quotes a value may hold white space, and a backslash makes the next character
 * literal. config.file reads a .properties file at that point. The last value given wins. A name
 * that belongs to another kind of handle is ignored, so one file can serve all three; any other
 * unknown name is an error. docs/configuration.md lists the options.
 *
 * Connections. Opening a handle does not wait for the network. If no broker can be reached, the
 * first call that needs one fails within a few seconds. Each handle runs its own background thread,
 * which blocks all signals and does not survive fork(). */
#ifndef MILLRACE_H
#define MILLRACE_H

#include <millrace-types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In place of a timeout in milliseconds. */
enum { MR_FOREVER = -1 };

MR_API const char *mr_version(void);

/* When sending, a field left at zero takes its default: a null key or value, no headers, a
 * partition chosen by the partitioner, and the present time. Partition 0 and timestamp 0 therefore
 * need their has_ flag. The consumer sets both flags, so its records can be sent on as they are. */
struct mr_record {
    const char *topic;
    struct mr_bytes key, value;
    const struct mr_header *headers;
    size_t header_count;
    int64_t timestamp_ms; /* Since 1970; -1 for none. */
    int64_t offset;       /* Ignored when sending. */
    int32_t partition;    /* When sending, -1 also leaves it to the partitioner. */
    int32_t leader_epoch; /* Ignored when sending. */
    bool has_partition, has_timestamp;
    bool log_append_time; /* The broker, not the producer, set the timestamp. */
    void *tag;            /* Yours: it is not sent, and comes back in the delivery callback. */
};

/* Places in a partition. They stand wherever an offset or a time is asked for. */
enum { MR_OFFSET_END = -1, MR_OFFSET_BEGINNING = -2 };

/* ---- Producer. Any number of threads may share one, until it is closed. ---- */

typedef struct mr_producer mr_producer;

MR_API mr_producer *mr_producer_open(const char *options, struct mr_err *err);

/* Copies the record into a batch and returns; it is stored later, in order within its partition.
 * Waits, for at most max.block.ms, for a new topic's partitions or for room in buffer.memory.
 * A failure means that this record was not taken, and leaves all others unharmed. */
MR_API int mr_producer_send(mr_producer *producer, const struct mr_record *record,
                            struct mr_err *err);

/* Waits until every record taken so far is stored or has failed. Fails if any has failed since the
 * last flush, with their number and the first cause; or with MR_ERR_TIMED_OUT, in which case
 * delivery goes on. Even MR_FOREVER ends, since each record has delivery.timeout.ms. */
MR_API int mr_producer_flush(mr_producer *producer, int timeout_ms, struct mr_err *err);

/* Flushes, then frees the producer whatever the outcome. Accepts NULL. */
MR_API int mr_producer_close(mr_producer *producer, int timeout_ms, struct mr_err *err);

struct mr_producer_counts {
    int64_t taken;  /* By mr_producer_send. */
    int64_t stored; /* Acknowledged; with acks=0, written to the socket. */
    int64_t failed;
};
MR_API struct mr_producer_counts mr_producer_counts(mr_producer *producer);

/* Hears once of each record taken, on the producer's thread or in close: failure is NULL if it was
 * stored, and then its offset is set (-1 with acks=0). It must not block or call the producer. */
typedef void mr_delivery_fn(void *context, const struct mr_record *record,
                            const struct mr_err *failure);
/* Returns a partition below partition_count, or -1 for the built-in choice. It runs inside
 * mr_producer_send, for records that name no partition, and must not call the producer. */
typedef int32_t mr_partitioner_fn(void *context, const struct mr_record *record,
                                  int32_t partition_count);
/* Both are optional. Set them before the first send. */
MR_API void mr_producer_on_delivery(mr_producer *producer, mr_delivery_fn *report, void *context);
MR_API void mr_producer_set_partitioner(mr_producer *producer, mr_partitioner_fn *choose,
                                        void *context);

/* ---- Consumer. One thread at a time. ---- */

typedef struct mr_consumer mr_consumer;

MR_API mr_consumer *mr_consumer_open(const char *options, struct mr_err *err);
/* Unsubscribes, and frees the consumer whatever the outcome. Accepts NULL. */
MR_API void mr_consumer_close(mr_consumer *consumer);

/* Adds a topic. With group.id the consumer joins that group, and is given its share of the
 * partitions during mr_consumer_next; without, it has them all at once. A partition starts at the
 * group's offset, or else where auto.offset.reset says; one that the topic gains later, at its
 * beginning. Fails if the topic does not exist, unless allow.auto.create.topics is set. */
MR_API int mr_consumer_subscribe(mr_consumer *consumer, const char *topic, struct mr_err *err);
/* Adds every topic, present or future, whose whole name the regular expression matches. It replaces
 * an earlier pattern. The broker does the matching, so this needs group.id. */
MR_API int mr_consumer_subscribe_pattern(mr_consumer *consumer, const char *pattern,
                                         struct mr_err *err);
/* Gives up every partition, commits under enable.auto.commit, and leaves the group. Waits for at
 * most session.timeout.ms, and fails only if that commit does. */
MR_API int mr_consumer_unsubscribe(mr_consumer *consumer, struct mr_err *err);
/* Adds one partition, starting at an offset, MR_OFFSET_BEGINNING or MR_OFFSET_END. With group.id
 * the consumer commits without joining, so it cannot also subscribe. */
MR_API int mr_consumer_assign(mr_consumer *consumer, const char *topic, int32_t partition,
                              int64_t offset, struct mr_err *err);

/* The next record, valid until the next call of this function or close. Returns NULL with
 * err->code == MR_OK if none came in time, which a timeout of 0 tells without waiting. After an
 * error the consumer stays usable; a partition that cannot go on (a damaged batch, an offset out of
 * range under auto.offset.reset=none, a deleted topic) stops until it is sought or resumed.
 * An error whose code is retriable is news, and reading goes on: MR_ERR_RECORDS_MISSED counts
 * records that were deleted unread, and one that says "keeps trying" tells of a long outage. */
MR_API const struct mr_record *mr_consumer_next(mr_consumer *consumer, int timeout_ms,
                                                struct mr_err *err);
/* Whether every partition that is not paused has been read to the end that its broker last
 * reported; never, for a member of a group that has no partition. With enable.partition.eof=true,
 * mr_consumer_next does not wait while this holds. */
MR_API bool mr_consumer_at_end(mr_consumer *consumer);

/* Makes the mr_consumer_next that is waiting, or else the next one to wait, return NULL at once.
 * Safe in any thread and in a signal handler. */
MR_API void mr_consumer_wake(mr_consumer *consumer);

/* The next four act on partitions already added: one, or all of the topic's. */
enum { MR_ALL_PARTITIONS = -1 };
/* To an offset, MR_OFFSET_BEGINNING or MR_OFFSET_END, which is looked up before this returns. */
MR_API int mr_consumer_seek(mr_consumer *consumer, const char *topic, int32_t partition,
                            int64_t offset, struct mr_err *err);
/* To the first record at or after the time, or to the end if there is none. */
MR_API int mr_consumer_seek_time(mr_consumer *consumer, const char *topic, int32_t partition,
                                 int64_t timestamp_ms, struct mr_err *err);
/* Takes effect at once: no record of the partition is handed out until it is resumed. */
MR_API int mr_consumer_pause(mr_consumer *consumer, const char *topic, int32_t partition,
                             struct mr_err *err);
MR_API int mr_consumer_resume(mr_consumer *consumer, const char *topic, int32_t partition,
                              struct mr_err *err);

struct mr_position {
    int64_t offset;                   /* Of the next record to hand out. */
    int64_t start_offset, end_offset; /* As of the last fetch; -1 before the first. */
    bool at_end, paused;
    int64_t missed; /* Records deleted before this consumer, or its group, read them. */
};
/* Does not ask the broker. */
MR_API int mr_consumer_position(mr_consumer *consumer, const char *topic, int32_t partition,
                                struct mr_position *position, struct mr_err *err);

struct mr_offset {
    const char *topic;
    int32_t partition;
    int64_t offset; /* Of the next record to read. */
};

/* The partitions being read, with their positions. Valid until the next call of this function. */
MR_API const struct mr_offset *mr_consumer_assignment(mr_consumer *consumer, size_t *count);

/* Stores offsets for the group: those given, which must be of partitions being read, or with NULL
 * the position in each. Waits for at most default.api.timeout.ms. */
MR_API int mr_consumer_commit(mr_consumer *consumer, const struct mr_offset *offsets, size_t count,
                              struct mr_err *err);
/* The same without waiting. Commits never overtake each other, and are retried through outages. If
 * one is refused, a later mr_consumer_next returns the error. */
MR_API int mr_consumer_commit_async(mr_consumer *consumer, const struct mr_offset *offsets,
                                    size_t count, struct mr_err *err);
/* Asks for the group's offset in any partition; -1 if it has none. */
MR_API int mr_consumer_committed(mr_consumer *consumer, const char *topic, int32_t partition,
                                 int64_t *offset, struct mr_err *err);

enum mr_rebalance {
    MR_ASSIGNED, /* Before their first record. The moment to seek or pause. */
    MR_REVOKED,  /* After their last. The moment to commit: no other member has them yet. */
    MR_LOST      /* The group dropped this member. Others may have them, so commits fail. */
};
/* Hears of the partitions that come and go, with their positions. It runs on the caller's thread
 * inside mr_consumer_next, _unsubscribe and _close, and may make any call but these and _subscribe.
 */
typedef void mr_rebalance_fn(void *context, enum mr_rebalance event,
                             const struct mr_offset *partitions, size_t count);
MR_API void mr_consumer_on_rebalance(mr_consumer *consumer, mr_rebalance_fn *notify, void *context);

/* These two ask the cluster, about any topic. */
MR_API int mr_consumer_partition_count(mr_consumer *consumer, const char *topic, int32_t *count,
                                       struct mr_err *err);
/* The offset that mr_consumer_seek_time would pick, or that of MR_OFFSET_BEGINNING or _END. */
MR_API int mr_consumer_offset_at(mr_consumer *consumer, const char *topic, int32_t partition,
                                 int64_t timestamp_ms, int64_t *offset, struct mr_err *err);

/* ---- Transactions, for a producer with transactional.id. Make these calls from one thread, while
 * no other sends. ---- */

/* Records can be sent only between this and the commit or abort. The first call fences any earlier
 * producer with the same transactional.id, and ends the transaction that it left open. */
MR_API int mr_producer_begin(mr_producer *producer, struct mr_err *err);
/* Makes all the transaction's records visible and, in the same step, commits the positions of the
 * consumer, if that is not NULL. It must have group.id and enable.auto.commit=false. On failure:
 *
 *     MR_ERR_TIMED_OUT        the outcome is not known yet; call this again
 *     MR_ERR_PRODUCER_FENCED  a newer producer has taken over; close this one
 *     any other               nothing was committed; abort, and do the work again */
MR_API int mr_producer_commit(mr_producer *producer, mr_consumer *consumer, struct mr_err *err);
/* Discards the transaction's records, and takes the consumer, if that is not NULL, back to where it
 * last committed. After MR_ERR_TIMED_OUT, call it again. */
MR_API int mr_producer_abort(mr_producer *producer, mr_consumer *consumer, struct mr_err *err);

/* ---- Admin. One thread at a time. Each call waits, for at most default.api.timeout.ms. ---- */

typedef struct mr_admin mr_admin;

MR_API mr_admin *mr_admin_open(const char *options, struct mr_err *err);
MR_API void mr_admin_close(mr_admin *admin); /* Accepts NULL. */

/* Frees what an admin call returned, with all that it points to. Accepts NULL. */
MR_API void mr_result_free(const void *result);

enum mr_setting_op {
    MR_SETTING_SET,
    MR_SETTING_DELETE,  /* Back to the default; the value is ignored. */
    MR_SETTING_APPEND,  /* To a list. */
    MR_SETTING_SUBTRACT /* From a list. */
};

struct mr_setting {
    const char *name, *value;
    enum mr_setting_op op; /* Only for mr_admin_alter_configs. */
};

struct mr_new_topic {
    const char *name;
    int32_t partitions, replication_factor; /* 0 for the cluster's default. */
    const struct mr_setting *settings;
    size_t setting_count;
    /* Optional: partitions * replication_factor broker ids, a partition's replicas together. */
    const int32_t *assignment;
    bool validate_only;
};

MR_API int mr_admin_create_topic(mr_admin *admin, const struct mr_new_topic *topic,
                                 struct mr_err *err);
MR_API int mr_admin_delete_topic(mr_admin *admin, const char *topic, struct mr_err *err);
/* Raises the number of partitions to the given total. */
MR_API int mr_admin_grow_topic(mr_admin *admin, const char *topic, int32_t partitions,
                               struct mr_err *err);

struct mr_broker_ids {
    const int32_t *ids;
    size_t count;
};

struct mr_partition_info {
    int32_t partition;
    int32_t leader; /* -1 for none. */
    int32_t leader_epoch;
    struct mr_broker_ids replicas, in_sync, offline;
};

struct mr_topic_info {
    const char *name;
    uint8_t id[16];
    bool internal;
    const struct mr_partition_info *partitions; /* Indexed by partition. */
    size_t partition_count;
};

struct mr_topic_list {
    const struct mr_topic_info *topics; /* Sorted by name. */
    size_t count;
};

MR_API const struct mr_topic_list *mr_admin_list_topics(mr_admin *admin, struct mr_err *err);
/* Never creates the topic. */
MR_API const struct mr_topic_info *mr_admin_describe_topic(mr_admin *admin, const char *topic,
                                                           struct mr_err *err);

struct mr_offset_list {
    const int64_t *offsets; /* Indexed by partition. */
    size_t count;
};

/* For each partition: the offset of the first record at or after the time (the end, if there is
 * none), or that of MR_OFFSET_BEGINNING or MR_OFFSET_END. */
MR_API const struct mr_offset_list *mr_admin_list_offsets(mr_admin *admin, const char *topic,
                                                          int64_t timestamp_ms, struct mr_err *err);

/* The numbers are Kafka's. */
enum mr_election_kind {
    MR_ELECT_PREFERRED = 0, /* The first replica, if it is in sync. */
    /* Where there is no leader, the best live replica. Records that it lacks are lost. */
    MR_ELECT_ACCEPTING_LOSS = 1
};

struct mr_election_info {
    int32_t partition;
    int code; /* MR_OK for a new leader, MR_ERR_ELECTION_NOT_NEEDED, or why there is none. */
    const char *message;
};

struct mr_election_list {
    const struct mr_election_info *elections; /* Sorted by partition. */
    size_t count;
};

/* In one partition, or in MR_ALL_PARTITIONS. Each has its own outcome. */
MR_API const struct mr_election_list *mr_admin_elect_leaders(mr_admin *admin, const char *topic,
                                                             int32_t partition,
                                                             enum mr_election_kind kind,
                                                             struct mr_err *err);

struct mr_broker_info {
    int32_t id;
    const char *host;
    int32_t port;
    const char *rack; /* Or NULL. */
};

struct mr_cluster_info {
    const char *id;
    int32_t controller_id;                /* The broker that takes admin calls. */
    const struct mr_broker_info *brokers; /* The live ones, sorted by id. */
    size_t broker_count;
};

MR_API const struct mr_cluster_info *mr_admin_describe_cluster(mr_admin *admin, struct mr_err *err);

struct mr_listener_info {
    const char *name, *host;
    int32_t port;
};

struct mr_broker_status {
    int32_t id;
    bool is_leaving;                          /* It is stopping, or its disk is full or stuck. */
    const struct mr_listener_info *listeners; /* As advertised; the one for brokers comes first. */
    size_t listener_count;
};

/* Kafka's protocol tells less: there broker_id is -1, and each broker has one listener, named "".
 */
struct mr_server_status {
    const char *cluster_id;
    int32_t broker_id;    /* Of the broker that answered. */
    const char *listener; /* The one that the question came in on. */
    const char *trouble;  /* Why the server is out of touch with its cluster, or NULL. */
    const struct mr_broker_status *brokers; /* The live ones, sorted by id. */
    size_t broker_count;
};

enum mr_server_kind { MR_SERVER_BROKER, MR_SERVER_CONTROLLER };

/* Tries each of bootstrap.servers once, until one answers. A controller gives only its trouble. */
MR_API const struct mr_server_status *
mr_admin_server_status(mr_admin *admin, enum mr_server_kind kind, struct mr_err *err);

/* What holds settings. Its name is the topic's, the broker's id in decimal, or ignored. */
enum mr_config_scope { MR_SCOPE_TOPIC, MR_SCOPE_BROKER, MR_SCOPE_CLUSTER };

/* Where a value comes from. The numbers are Kafka's. */
enum mr_config_origin {
    MR_ORIGIN_UNKNOWN = 0,
    MR_ORIGIN_TOPIC = 1,   /* Set on the topic. */
    MR_ORIGIN_BROKER = 2,  /* Set on the broker, while it ran. */
    MR_ORIGIN_CLUSTER = 3, /* Set as the default of all brokers. */
    MR_ORIGIN_STARTUP = 4, /* The broker's file or command line. */
    MR_ORIGIN_DEFAULT = 5
};

struct mr_config_info {
    const char *name;
    const char *value; /* NULL if unset or sensitive. */
    enum mr_config_origin origin;
    bool read_only, sensitive;
    const char *doc; /* Or NULL. */
    /* Every place that sets it, the strongest first. These have only a name, value and origin. */
    const struct mr_config_info *synonyms;
    size_t synonym_count;
};

struct mr_config_list {
    const struct mr_config_info *configs; /* Sorted by name. */
    size_t count;
};

MR_API const struct mr_config_list *mr_admin_describe_configs(mr_admin *admin,
                                                              enum mr_config_scope scope,
                                                              const char *name, struct mr_err *err);
/* Makes all the changes or none, and leaves other settings alone. */
MR_API int mr_admin_alter_configs(mr_admin *admin, enum mr_config_scope scope, const char *name,
                                  const struct mr_setting *changes, size_t count,
                                  struct mr_err *err);

/* ---- Admin: many partitions at once, with a few requests to each broker. ----
 *
 * A call that takes places sets the code of every one. If any failed, it fails with the first such
 * code, and the others have still been served. It waits two seconds for a partition that has no
 * leader. Only mr_admin_find_times takes a partition twice. */
struct mr_place {
    const char *topic;
    int32_t partition;
    int64_t offset, timestamp_ms;
    int code;
};

/* Sets each offset from its timestamp, as mr_admin_list_offsets does. */
MR_API int mr_admin_find_offsets(mr_admin *admin, struct mr_place *places, size_t count,
                                 struct mr_err *err);
/* Sets each offset and timestamp to those of the first record at or after the offset, or both to -1
 * if there is none. It fetches the batches that hold those records. */
MR_API int mr_admin_find_times(mr_admin *admin, struct mr_place *places, size_t count,
                               struct mr_err *err);
/* Deletes the records before each offset, which may be MR_OFFSET_END, and sets the offset to where
 * the partition now starts. */
MR_API int mr_admin_delete_records(mr_admin *admin, struct mr_place *places, size_t count,
                                   struct mr_err *err);

/* ---- Admin: consumer groups. States and types have Kafka's names, such as "Stable". ---- */

struct mr_partition_id {
    const char *topic;
    int32_t partition;
};

struct mr_partition_ids {
    const struct mr_partition_id *ids; /* Sorted. */
    size_t count;
};

struct mr_member_info {
    const char *id, *client_id, *host;
    const char *instance_id; /* NULL unless it is a static member. */
    bool is_classic;         /* It speaks the classic protocol. */
    int32_t epoch;           /* -1 in a classic group, which has no target either. */
    struct mr_partition_ids assigned, target;
};

struct mr_group_info {
    const char *name, *state;
    const char *type;          /* "classic" or "consumer"; Kafka lists other types too. */
    const char *protocol_type; /* "consumer", "connect", or "" if it only holds offsets. */
    /* The rest is not set in a mere list. */
    const struct mr_err *failure; /* Or NULL. With MR_ERR_GROUP_ID_NOT_FOUND, for one. */
    const char *assignor;
    int32_t coordinator_id;
    int32_t epoch, target_epoch;          /* -1 for a classic group. */
    const struct mr_member_info *members; /* Sorted by id. */
    size_t member_count;
};

struct mr_group_list {
    const struct mr_group_info *groups;
    size_t count;
};

/* Sorted by name. */
MR_API const struct mr_group_list *mr_admin_list_groups(mr_admin *admin, struct mr_err *err);
/* In the order asked, and each with its own outcome. No call takes a name twice. */
MR_API const struct mr_group_list *mr_admin_describe_groups(mr_admin *admin,
                                                            const char *const *groups, size_t count,
                                                            struct mr_err *err);
/* Deletes groups that have no members, with their offsets. Sets a code for each, as for places. */
MR_API int mr_admin_delete_groups(mr_admin *admin, const char *const *groups, size_t count,
                                  int *codes, struct mr_err *err);

struct mr_group_offset {
    const char *topic;
    int32_t partition;
    int32_t leader_epoch; /* Or -1. */
    int64_t offset;
    /* Records that were deleted unread, and that commits have since passed over. Kafka says 0. */
    int64_t missed;
};

struct mr_group_offsets {
    const struct mr_group_offset *offsets; /* Sorted by topic and partition. */
    size_t count;
};

/* An array of all that each group has committed, in the order asked. */
MR_API const struct mr_group_offsets *mr_admin_list_group_offsets(mr_admin *admin,
                                                                  const char *const *groups,
                                                                  size_t count, struct mr_err *err);
/* Commits for a group that has no members, and creates it if need be. */
MR_API int mr_admin_set_group_offsets(mr_admin *admin, const char *group, struct mr_place *places,
                                      size_t count, struct mr_err *err);
/* For topics that no member subscribes to. */
MR_API int mr_admin_delete_group_offsets(mr_admin *admin, const char *group,
                                         struct mr_place *places, size_t count, struct mr_err *err);

/* ---- Admin: transactions. ---- */

struct mr_transaction_info {
    const char *id;    /* The transactional.id. */
    const char *state; /* Kafka's name, such as "Ongoing" or "CompleteCommit". */
    int64_t producer_id;
    /* The rest is not set in a mere list. */
    const struct mr_err *failure; /* Or NULL. With MR_ERR_TRANSACTIONAL_ID_NOT_FOUND, for one. */
    int32_t producer_epoch, coordinator_id, timeout_ms;
    int64_t started_ms; /* Since 1970, or -1. */
    struct mr_partition_ids partitions;
};

struct mr_transaction_list {
    const struct mr_transaction_info *transactions;
    size_t count;
};

/* Those of the given producers, or all if there are none. Sorted by id. */
MR_API const struct mr_transaction_list *mr_admin_list_transactions(mr_admin *admin,
                                                                    const int64_t *producer_ids,
                                                                    size_t count,
                                                                    struct mr_err *err);
/* In the order asked, and each with its own outcome. */
MR_API const struct mr_transaction_list *mr_admin_describe_transactions(mr_admin *admin,
                                                                        const char *const *ids,
                                                                        size_t count,
                                                                        struct mr_err *err);
/* Aborts the id's open transaction, if it has one, in all its partitions. Fences its producer. */
MR_API int mr_admin_abort_transaction(mr_admin *admin, const char *id, struct mr_err *err);

/* What a partition remembers of a producer. */
struct mr_producer_info {
    const char *topic;
    int32_t partition;
    int64_t id;
    int32_t epoch, last_sequence, coordinator_epoch;
    int64_t last_timestamp_ms;
    int64_t open_offset; /* Where its open transaction starts, or -1. */
};

struct mr_producer_list {
    const struct mr_producer_info *producers; /* Sorted by topic, partition and id. */
    size_t count;
};

/* A partition that cannot be asked has its code set, but does not fail the call. */
MR_API const struct mr_producer_list *mr_admin_describe_producers(mr_admin *admin,
                                                                  struct mr_place *places,
                                                                  size_t count, bool only_open,
                                                                  struct mr_err *err);
/* Ends a transaction in one partition, behind its coordinator's back. Use it only for one that the
 * coordinator has forgotten: it would break any other in two. */
MR_API int mr_admin_abort_in_partition(mr_admin *admin, const struct mr_producer_info *producer,
                                       struct mr_err *err);

#ifdef __cplusplus
}
#endif
#endif
