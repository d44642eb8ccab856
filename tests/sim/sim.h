/* A cluster in one thread. The replicas, the controller's core and the metadata are the product's;
 * the clock, disks, network, ZooKeeper, clients and the code that joins them are models. A seed
 * decides everything. Times are in made-up milliseconds. */
#pragma once

#include <stdio.h>

#include "broker/replica/replica.h"
#include "controller/core.h"
#include "tests/sim/paths.h"

/* A broker's id is its node's number. */
enum {
    MR_SIM_BROKERS = 5,
    MR_SIM_CONTROLLERS = 2,
    MR_SIM_ZOOKEEPER = MR_SIM_BROKERS + MR_SIM_CONTROLLERS,
    MR_SIM_WORLD, /* Where clients and faults run. */
    MR_SIM_NODES,
    MR_SIM_NOBODY = -1,
};
enum { MR_SIM_TOPICS = 2, MR_SIM_RECORDS = 255, MR_SIM_BATCH = 8 };
enum { MR_SIM_TICK_MS = 25, MR_SIM_SILENCE_MS = 180, MR_SIM_NEVER = 1 << 30 };

struct mr_sim;
struct mr_sim_event;
typedef void mr_sim_handler(struct mr_sim *sim, const struct mr_sim_event *event);

/* Each direction keeps its order. End 0 dialled. */
struct mr_sim_connection {
    struct mr_sim_end {
        int node, process;
        int last_arrival_ms;
        bool is_closed;
        mr_sim_handler *on_closed; /* Or NULL. */
    } ends[2];
    int64_t joined_version; /* If it leads to a controller. */
    int waking_ms; /* How long after a pause it is read, so that connections overtake each other. */
    struct mr_sim_connection *next;
};

struct mr_sim_event {
    mr_sim_handler *run;
    int node, process; /* It is dropped if that process has ended. */
    struct mr_sim_connection *connection;
    int topic, error;
    int64_t number;
    union {
        struct mr_sim_event *next_free;
        struct mr_replica_fetch fetch;
        struct {
            struct mr_replica_reply head;
            int count;
            uint8_t records[MR_SIM_BATCH]; /* With a reset, the one before the start. */
            uint8_t sifted_to[MR_SIM_BATCH];
        } reply;
        struct {
            struct mr_bytes bytes;
            int from, term;
            bool replaces_log;
        } store;
        struct mr_sim_call *call;
    };
};

struct mr_sim_node {
    int process; /* No two share a number. 0 while it is down. */
    int paused_until_ms;
    int blocked_until_ms[MR_SIM_NODES]; /* What it sends to each other node is held until then. */
};

/* What is on a broker's disk, or in its page cache, of one partition. */
struct mr_sim_log {
    uint8_t records[MR_SIM_RECORDS]; /* Indexes in the topic's records. */
    /* Up to which offset compaction has held each against later ones, here or before it was copied.
     * Those before the start stay in both arrays, for the checks alone. */
    uint8_t sifted_to[MR_SIM_RECORDS];
    int start, durable_start, compacted;
    int end, durable_end, high_watermark;
    int rot_offset;  /* Of a bad record that nobody has read yet, or -1. */
    bool is_damaged; /* The stored mark. */
    bool is_lost;    /* It counts as a lost disk until it is in sync again. */
};

/* What a broker's process holds of one partition. */
struct mr_sim_replica {
    bool is_open;
    struct mr_replica state;
    struct mr_epochs epochs;
    int syncing_end, cut_offset; /* The second is -1 unless a cut is under way. */
    int syncing_start;
    bool resets; /* The cut does, after these: */
    int32_t reset_epoch;
    uint8_t reset_record;
    int64_t reported_news;
    int cuts;               /* In this leader epoch. */
    int32_t reported_epoch; /* The partition epoch of the last report since the last tick. */
    int32_t proposed_epoch; /* The one that its last proposal would lead to. */
    int64_t checked_high_watermark;
    struct mr_sim_connection *fetching_on; /* Or NULL. */
    bool backs_off;
    struct mr_sim_standing {
        struct mr_sim_connection *connection; /* NULL if that broker has no fetch standing here. */
        struct mr_replica_fetch fetch;
        int64_t sent_high_watermark, sent_news;
    } standing[MR_SIM_BROKERS];
    /* The writers of the records from each of the first two, up to the third, are waiting. */
    int awaits_disk, awaits_commit, written_end;
};

struct mr_sim_broker {
    struct mr_sim_log logs[MR_SIM_TOPICS];
    struct mr_id disk_id, cluster_id, clean_marker;
    int stuck_until_ms;

    struct mr_sim_process {
        struct mr_broker_info self;
        struct mr_id clean_process_id;
        const struct mr_image *image; /* NULL until it is admitted. */
        struct mr_sim_replica replicas[MR_SIM_TOPICS];
        struct mr_sim_connection *leaders[MR_SIM_BROKERS], *link;
        int controller, term, heartbeats, silent_ticks, busy_ticks, stopping_ticks;
        bool is_joined, is_syncing, is_stopping;
    } process;
};

struct mr_sim_controller {
    struct mr_core *core; /* NULL while it stands by. */
    int term, clock_skew_ms;
    int64_t fence, step_at_ms;
    bool is_writing;
};

struct mr_sim_zookeeper {
    struct mr_buf log;
    int64_t fence;
    int holder, holder_process,
        term;                       /* Of the controllers' lock. Each change of hands is a term. */
    const struct mr_image **images; /* By version. */
    size_t image_count;
};

/* A topic of one partition, and the truth about it. */
struct mr_sim_topic {
    const char *name;
    bool syncs;
    int replica_count, least_minimum; /* min.insync.replicas never goes below that. */
    int32_t replicas[MR_SIM_BROKERS];
    struct mr_id id;
    const struct mr_partition_info *record; /* As in ZooKeeper, or NULL. */

    /* The first stands for the start of the log. */
    struct mr_sim_record {
        int32_t epoch;
        uint8_t previous, stored_on; /* The second has a bit for each broker that ever stored it. */
        bool wants_all, is_acked;
    } records[MR_SIM_RECORDS + 1];
    int record_count;
    uint8_t committed[MR_SIM_RECORDS], read[MR_SIM_RECORDS];
    int committed_end;
    int deleted_end, purged_end; /* By an acknowledged request; and of tombstones, anywhere. */
    int32_t deleted_epoch;
    int *leaders; /* The process that has led in each leader epoch, or 0. */
    size_t leader_count;
    int32_t latest_epoch; /* Of the newest leader that has named the latest offset. */
    int64_t latest_offset;
    bool is_beyond_promise; /* Too many disks were lost, or the operator would accept a loss. */
    unsigned overruled;     /* A bit for each broker that may still hold what was given up. */
    int probe;              /* The record written after healing, or 0. */
};

enum { MR_SIM_FAULT_KINDS = 24 };

/* How this seed differs from the others. */
struct mr_sim_weather {
    int latency_ms, sync_ms, write_gap_ms, fault_gap_ms, fault_ms, batch;
    int stall_odds, ambush_odds;           /* One in so many. */
    int clean_odds;                        /* The same, for a tick; or 0 for never. */
    int ambushes;                          /* That are left. */
    int fault_weights[MR_SIM_FAULT_KINDS]; /* As running sums. */
    bool is_reckless; /* It may lose more disks than the promise covers, or accept a loss. */
};

struct mr_sim {
    uint64_t seed, random;
    bool is_tracing, is_done;
    int now_ms, heal_at_ms; /* The second is 0 until the topics exist. */
    struct mr_arena arena;
    struct mr_sim_due {
        uint64_t order; /* The time, and then the order of making. */
        struct mr_sim_event *event;
    } * queue;
    size_t queue_count, queue_room;
    struct mr_sim_event *free_events;
    uint32_t event_count;
    int process_count;
    struct mr_sim_connection *connections;

    struct mr_sim_weather weather;
    struct mr_sim_node nodes[MR_SIM_NODES];
    struct mr_sim_broker brokers[MR_SIM_BROKERS];
    struct mr_sim_controller controllers[MR_SIM_CONTROLLERS];
    struct mr_sim_zookeeper zookeeper;
    struct mr_sim_topic topics[MR_SIM_TOPICS];
    int broker_count, topic_count;
    /* The broker whose fault never heals, and if that is a cut path, the one at its other end. */
    int victim, victims_peer;
    bool victim_is_dead, victim_is_shunned; /* The second: by all the other brokers. */
    uint32_t paths[MR_SIM_PATH_COUNT];
};

#define MR_TRACE(sim, node, ...) ((sim)->is_tracing ? mr_sim_say(sim, node, __VA_ARGS__) : (void)0)
#define MR_REACHED(sim, path) ((void)(sim)->paths[MR_PATH_##path]++)
#define MR_REQUIRE(sim, condition, ...) \
    (MR_LIKELY(condition) ? (void)0 : mr_sim_fail(sim, __VA_ARGS__))
#define MR_EVENT(handler, ...) (&(struct mr_sim_event){.run = (handler), __VA_ARGS__})

/* events.c */
int mr_sim_below(struct mr_sim *sim, int limit);
bool mr_sim_one_in(struct mr_sim *sim, int odds);
int mr_sim_spread(struct mr_sim *sim, int limit); /* From 1, with each magnitude as likely. */
struct mr_id mr_sim_id(void *sim);
void mr_sim_at(struct mr_sim *sim, int at_ms, const struct mr_sim_event *event);
/* For the process that runs on the node now. */
void mr_sim_after(struct mr_sim *sim, int node, int delay_ms, struct mr_sim_event *event);
void mr_sim_step(struct mr_sim *sim);
MR_PRINTF(3, 4) void mr_sim_say(const struct mr_sim *sim, int node, const char *format, ...);
MR_PRINTF(2, 3) _Noreturn void mr_sim_fail(const struct mr_sim *sim, const char *format, ...);

/* network.c */
int mr_sim_delay(struct mr_sim *sim, int usual_ms);
void mr_sim_post(struct mr_sim *sim, int from, int to, struct mr_sim_event *event); /* Unordered. */
struct mr_sim_connection *mr_sim_dial(struct mr_sim *sim, int from, int to,
                                      mr_sim_handler *on_closed, mr_sim_handler *on_closed_there);
void mr_sim_send(struct mr_sim *sim, struct mr_sim_connection *connection, int from,
                 struct mr_sim_event *event);
void mr_sim_hang_up(struct mr_sim *sim, struct mr_sim_connection *connection, int node);
/* The node finds its connections to a peer, or to all if that is MR_SIM_NOBODY, broken. */
void mr_sim_break(struct mr_sim *sim, int node, int peer, int delay_ms);
/* What the node sends on some connections comes late, after it has given them up for new ones. */
void mr_sim_hold(struct mr_sim *sim, int node, int until_ms);
/* Without a farewell, its peers are left to time out. */
void mr_sim_end_process(struct mr_sim *sim, int node, bool says_farewell);

static inline struct mr_sim_end *mr_sim_end_at(struct mr_sim_connection *connection, int node)
{
    return &connection->ends[connection->ends[1].node == node];
}

/* zookeeper.c */
mr_sim_handler mr_sim_on_claim, mr_sim_on_write;
void mr_sim_notify(struct mr_sim *sim, int node); /* Of who holds the lock. */
void mr_sim_expire_lock(struct mr_sim *sim);
void mr_sim_watch_session(struct mr_sim *sim, int node); /* It has just fallen silent. */

static inline const struct mr_image *mr_sim_stored(const struct mr_sim *sim)
{
    return sim->zookeeper.images[sim->zookeeper.image_count - 1];
}

/* controller.c */
struct mr_sim_call {
    struct mr_call call;
    struct mr_sim_connection *connection; /* NULL from an operator. */
};
struct mr_sim_call *mr_sim_call_new(struct mr_sim *sim, mr_api api, void *request);
void mr_sim_operate(struct mr_sim *sim, mr_api api, void *request); /* It may well be lost. */
mr_sim_handler mr_sim_on_join, mr_sim_on_call, mr_sim_on_link_closed, mr_sim_on_node_gone;
mr_sim_handler mr_sim_on_lock_news, mr_sim_on_granted, mr_sim_on_written;
void mr_sim_start_controller(struct mr_sim *sim, int node);
void mr_sim_resign(struct mr_sim *sim, int node);
void mr_sim_claim(struct mr_sim *sim, int node);
void mr_sim_step_controller(struct mr_sim *sim, int node);

/* link.c */
mr_sim_handler mr_sim_on_controller_news, mr_sim_on_joined, mr_sim_on_heartbeat_reply;
void mr_sim_tick_link(struct mr_sim *sim, int id);
void mr_sim_set_leaving(struct mr_sim *sim, int id, bool is_leaving);
void mr_sim_report(struct mr_sim *sim, int id, int topic);

/* broker.c */
void mr_sim_start_later(struct mr_sim *sim, int node, int delay_ms); /* A controller too. */
void mr_sim_stop(struct mr_sim *sim, int id);
void mr_sim_crash(struct mr_sim *sim, int id, bool says_farewell);
void mr_sim_free_process(struct mr_sim_process *process);
void mr_sim_take_image(struct mr_sim *sim, int id, const struct mr_image *image);
void mr_sim_tick(struct mr_sim *sim, int id);

/* disk.c */
struct mr_log_state mr_sim_log_state(const struct mr_sim *sim, int id, int topic);
void mr_sim_append(struct mr_sim *sim, int id, int topic, uint8_t index, uint8_t sifted_to);
bool mr_sim_read(struct mr_sim *sim, int id, int topic, int offset); /* False at rot. */
void mr_sim_sync(struct mr_sim *sim, int id);
void mr_sim_start_cut(struct mr_sim *sim, int id, int topic, int offset);
void mr_sim_finish_cut(struct mr_sim *sim, int id, int topic);
void mr_sim_checkpoint(struct mr_sim *sim, int id);
void mr_sim_recover(struct mr_sim *sim, int id, int topic);
/* Whether the event must wait for a disk that is stuck, in which case it will come again. */
bool mr_sim_waits_for_disk(struct mr_sim *sim, int id, const struct mr_sim_event *event);
/* The first needs a broker that is down. They do as much harm as the promise allows. */
void mr_sim_drop_cache(struct mr_sim *sim, int id);
void mr_sim_wipe(struct mr_sim *sim, int id);
void mr_sim_rot(struct mr_sim *sim, int id, int topic);

/* replication.c */
/* After anything has happened to a replica: checks it, and sends what has become due. */
void mr_sim_settle(struct mr_sim *sim, int id, int topic);
void mr_sim_end_term(struct mr_sim *sim, int id, int topic);

/* cleaner.c */
void mr_sim_clean(struct mr_sim *sim, int id, int topic); /* On a tick. */
void mr_sim_set_start(struct mr_sim *sim, int id, int topic, int offset);
void mr_sim_check_cleaning(struct mr_sim *sim, int id, int topic);
const char *mr_sim_find_uncleaned(const struct mr_sim *sim, int topic, unsigned healthy_slots);

/* clients.c */
mr_sim_handler mr_sim_use_cluster;
bool mr_sim_write(struct mr_sim *sim, int id, int topic, bool wants_all);
void mr_sim_acknowledge(struct mr_sim *sim, int id, int topic);

/* operator.c */
void mr_sim_create_topics(struct mr_sim *sim);
void mr_sim_set_minimum(struct mr_sim *sim, int topic, int minimum);
void mr_sim_elect(struct mr_sim *sim, int topic, bool accepts_loss);

/* faults.c */
void mr_sim_plan_faults(struct mr_sim *sim);
/* The broker is at a delicate point, so a fault may be aimed at it. */
void mr_sim_ambush(struct mr_sim *sim, int id);

/* oracle.c */
void mr_sim_check_replica(struct mr_sim *sim, int id, int topic);
void mr_sim_check_image(struct mr_sim *sim, const struct mr_image *old);
void mr_sim_check_minimums(struct mr_sim *sim); /* After a whole write. */
struct mr_sim_set_text {
    char text[2 * MR_SIM_BROKERS + 2];
};
struct mr_sim_set_text mr_sim_set_text(const struct mr_sim_topic *topic, unsigned slots);
/* Past the promise, a topic that does not sync may lose anything. */
bool mr_sim_may_lose(const struct mr_sim_topic *topic);
/* Whether what lies below the replica's high watermark must last. After an accepted loss, that is
 * so only once it has been in sync again. */
bool mr_sim_is_bound(const struct mr_sim *sim, int id, int topic);

/* run.c. Exits at the first broken invariant. */
void mr_sim_run(struct mr_sim *sim, uint64_t seed, bool is_tracing);
