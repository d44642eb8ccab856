#include "clients/c/client.h"

#include "clients/c/cluster.h"

enum { KAFKA_PORT = 9092, MAX_RESOLVERS = 4 };

const char *mr_version(void)
{
    return PACKAGE_VERSION;
}

static void run_pump(struct mr_task *task)
{
    struct mr_client *client = MR_CONTAINER(task, struct mr_client, pump);
    client->pump_queued = false;
    if (!client->stopped)
        client->role->pump(client);
}

void mr_client_poke(struct mr_client *client)
{
    if (client->role && !atomic_exchange(&client->pump_queued, true))
        mr_loop_post(client->loop, &client->pump);
}

static void on_alarm(struct mr_timer *timer)
{
    mr_client_poke(MR_CONTAINER(timer, struct mr_client, alarm));
}

void mr_client_set_alarm(struct mr_client *client, int64_t at_ms)
{
    if (at_ms == INT64_MAX)
        mr_timer_stop(&client->alarm);
    else
        mr_timer_start(&client->alarm, MR_MAX(at_ms - mr_now_ms(), 1));
}

static int parse_seeds(const char *list, struct mr_address **seeds, size_t *count,
                       struct mr_err *err)
{
    for (; *(list += strspn(list, ", ")); list += strcspn(list, ",")) {
        struct mr_address address;
        if (mr_address_parse(list, KAFKA_PORT, &address, err) != MR_OK)
            return mr_err_wrap(err, "bootstrap.servers");
        if (!*address.host)
            snprintf(address.host, sizeof address.host, "localhost");
        MR_PUSH(*seeds, *count, address);
    }
    if (!*count)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "bootstrap.servers is empty; give a broker as HOST:PORT");
    return MR_OK;
}

static void *run_loop(void *loop)
{
    mr_loop_run(loop);
    return NULL;
}

int mr_client_open(struct mr_client *client, const char *options, const struct mr_client_role *role,
                   struct mr_err *err)
{
    struct mr_address *seeds = NULL;
    if (mr_config_set_parse(&client->config, options, err) != MR_OK ||
        parse_seeds(client->config.client.bootstrap_servers, &seeds, &client->seed_count, err) !=
            MR_OK) {
        free(seeds);
        mr_arena_free(&client->config.arena);
        return mr_err_failed(err);
    }
    client->role = role;
    client->read_committed =
        client->config.names_isolation && client->config.consumer.isolation == MR_READ_COMMITTED;
    client->loop =
        mr_loop_new(client->config.producer.linger_ms ? MR_TIMERS_PRECISE : MR_TIMERS_COARSE);
    client->resolvers = mr_pool_new(MAX_RESOLVERS);
    client->pump.run = run_pump;
    mr_timer_init(&client->alarm, client->loop, on_alarm);
    /* The lock is held for nanoseconds at a time, so a short try beats going to sleep. */
    client->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    mr_cluster_init(client, seeds);
    free(seeds);
    client->thread = mr_thread_start("millrace", run_loop, client->loop);
    return MR_OK;
}

void mr_client_stop(struct mr_client *client)
{
    mr_loop_stop(client->loop);
    pthread_join(client->thread, NULL);
    client->stopped = true;
    for (size_t i = 0; i < client->broker_count; i++) {
        mr_link_reset(&client->brokers[i]->control);
        mr_link_reset(&client->brokers[i]->data);
    }
    mr_timer_stop(&client->alarm);
    mr_timer_stop(&client->refresh_timer);
    mr_timer_stop(&client->watch_timer);
}

void mr_client_free(struct mr_client *client)
{
    mr_pool_free(client->resolvers);
    mr_loop_free(client->loop);
    mr_cluster_free(client);
    for (size_t i = 0; i < MR_COUNT(client->coordinators); i++)
        free(client->coordinators[i].key);
    mr_arena_free(&client->config.arena);
}
