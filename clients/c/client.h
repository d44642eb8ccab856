/* What every handle has: a thread with a loop, and a view of the cluster that it keeps fresh.
 *
 * The network belongs to the loop. Brokers and topics are changed only there, under the lock, so
 * the loop reads them freely and other threads take the lock. Both live as long as the client. */
#pragma once

#include <stdatomic.h>
#include <uthash.h>

#include "clients/c/link.h"
#include "clients/c/millrace.h"
#include "clients/c/options.h"
#include "common/base/clock.h"

struct mr_broker {
    int32_t id; /* -1 for one of bootstrap.servers. */
    struct mr_address address;
    bool is_listed;   /* The latest metadata has it. */
    bool was_deposed; /* From a partition, by the metadata that is being learnt. */
    /* Records have a link of their own, so that no question waits behind a fetch. */
    struct mr_link control, data;
    int64_t in_flight;  /* Requests on data. */
    int64_t held;       /* Fetches that the user has yet to read. Under the lock. */
    bool may_be_parked; /* The fetch in flight may be waiting for records. */
    struct {
        int32_t id, epoch; /* With epoch 0, the next fetch names everything and starts a new one. */
        int64_t serial;
        size_t feed_count;
    } fetch_session;
    struct mr_errand refresh; /* Its body is NULL unless it is under way. */
    struct mr_arena refresh_arena;
};

struct mr_leader {
    struct mr_broker *broker; /* Or NULL. */
    int32_t epoch;
};

struct mr_topic {
    char *name;
    struct mr_id id;
    bool missing;    /* It existed once. */
    bool was_denied; /* By the last broker that was asked. */
    bool needed;     /* It is missing, and records wait for it. Only the loop looks. */
    int32_t partition_count;
    struct mr_leader *leaders;
    /* The handle's state for the topic, and for each partition that it ever had. */
    void *state, **slots;
    int32_t slot_count;
    UT_hash_handle hh;
};

struct mr_known_coordinator {
    char *key; /* Or NULL. */
    int32_t broker_id;
};

/* How a producer or a consumer fills in the client. */
struct mr_client_role {
    void (*pump)(struct mr_client *client); /* Does whatever has become possible. */
    /* After news of a topic, under the lock. Its new slots are NULL. */
    void (*on_topic)(struct mr_client *client, struct mr_topic *topic);
};

struct mr_client {
    struct mr_config_set config;
    const struct mr_client_role *role; /* NULL for an admin client, which keeps no topics. */
    struct mr_loop *loop;
    struct mr_pool *resolvers;
    pthread_t thread;
    bool stopped;

    struct mr_task pump;
    atomic_bool pump_queued;
    struct mr_timer alarm; /* Pokes. */

    pthread_mutex_t lock;
    struct mr_broker **brokers; /* Those of bootstrap.servers come first. */
    size_t broker_count, seed_count;
    size_t asked; /* The index of the broker that takes requests which any could. */
    struct mr_topic *topics;
    bool read_committed; /* A partition ends at its first open transaction. */
    struct mr_known_coordinator coordinators[2]; /* The last asked of each kind. The user's. */
    atomic_bool reached;                         /* A broker has answered. */

    bool create_topics, creating, refreshing, refresh_soon;
    size_t refreshed; /* The index of the broker that was last asked for news. */
    struct mr_timer refresh_timer, watch_timer;
    int64_t watch_at_ms;
    struct mr_backoff refresh_backoff;
};

/* Fills in a zeroed client and starts its thread. On failure there is nothing to free. */
MR_MUST_USE int mr_client_open(struct mr_client *client, const char *options,
                               const struct mr_client_role *role, struct mr_err *err);
/* Ends the thread and fails what is in flight. The caller then stands in for the loop. */
void mr_client_stop(struct mr_client *client);
/* Runs the tasks still queued, and frees each topic's state and slots. */
void mr_client_free(struct mr_client *client);
void mr_client_poke(struct mr_client *client); /* Has the pump run soon. From any thread. */
void mr_client_set_alarm(struct mr_client *client, int64_t at_ms); /* INT64_MAX for none. */

/* When a wait of timeout_ms, or MR_FOREVER, ends. */
static inline int64_t mr_deadline_ms(int64_t timeout_ms)
{
    return timeout_ms < 0 ? INT64_MAX : mr_now_ms() + timeout_ms;
}
