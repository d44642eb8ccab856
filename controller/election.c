#include "controller/election.h"

#include "common/base/say.h"
#include "controller/zk_log.h"

/* From the thread to the loop. Each change of role starts a term. */
struct news {
    int64_t term;
    const char *standby_reason; /* NULL while we lead, from this log. */
    struct mr_buf log;
    bool is_written;
    int64_t *gone_brokers;
    size_t gone_count;
};

/* From the loop to the thread. One from an earlier term is dropped. */
struct order {
    int64_t term;
    struct mr_buf bytes;
    bool replaces_log;
};

struct mr_election {
    struct mr_candidate candidate;
    struct mr_zk *zk;

    /* The loop's. */
    struct mr_store store;
    int64_t term;

    /* The thread's. */
    const char *standby_reason;
    bool leads;
    struct mr_zk_log log;
    int64_t *brokers;
    size_t broker_count;

    pthread_mutex_t lock;
    struct news news;
    struct order order;
};

static void free_news(struct news *news)
{
    mr_buf_free(&news->log);
    free(news->gone_brokers);
}

/* Takes over the log. */
static void begin_term(struct mr_zk *zk, struct mr_election *election, const char *standby_reason,
                       struct mr_buf log)
{
    election->leads = !standby_reason;
    election->standby_reason = standby_reason;
    election->broker_count = 0;
    pthread_mutex_lock(&election->lock);
    free_news(&election->news);
    election->news = (struct news){election->news.term + 1, standby_reason, .log = log};
    pthread_mutex_unlock(&election->lock);
    mr_zk_notify(zk);
}

static void stand_by(struct mr_zk *zk, struct mr_election *election, const char *reason)
{
    if (election->standby_reason != reason)
        begin_term(zk, election, reason, (struct mr_buf){0});
}

static void on_cut_off(struct mr_zk *zk, void *election)
{
    stand_by(zk, election, "the controller is cut off from ZooKeeper");
}

static int write_order(struct mr_zk *zk, struct mr_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct order order = election->order;
    election->order = (struct order){0};
    bool is_due = order.bytes.len && order.term == election->news.term;
    pthread_mutex_unlock(&election->lock);
    int rc = ZOK;
    if (is_due)
        rc = mr_zk_log_write(zk, &election->log, MR_BYTES(order.bytes.data, order.bytes.len),
                             order.replaces_log);
    mr_buf_free(&order.bytes);
    if (is_due && rc == ZOK) {
        pthread_mutex_lock(&election->lock);
        election->news.is_written = true;
        pthread_mutex_unlock(&election->lock);
        mr_zk_notify(zk);
    }
    return rc;
}

static int watch_brokers(struct mr_zk *zk, struct mr_election *election)
{
    int64_t *ids;
    size_t count;
    int rc = mr_zk_list(zk, MR_ZK_BROKERS, true, &ids, &count);
    for (size_t old = 0; rc == ZOK && old < election->broker_count; old++) {
        size_t i = 0;
        while (i < count && ids[i] != election->brokers[old])
            i++;
        if (i < count)
            continue;
        pthread_mutex_lock(&election->lock);
        MR_PUSH(election->news.gone_brokers, election->news.gone_count, election->brokers[old]);
        pthread_mutex_unlock(&election->lock);
        mr_zk_notify(zk);
    }
    free(election->brokers);
    election->brokers = ids;
    election->broker_count = count;
    return rc;
}

/* Takes the ephemeral node if it is free, and watches it either way. */
static int contend(struct mr_zk *zk, struct mr_election *election, bool *won)
{
    struct mr_zk_node node;
    struct mr_zk_member holder;
    int rc = mr_zk_watch_member(zk, MR_ZK_CONTROLLER, &node, &holder);
    *won = rc == ZOK && node.is_ours;
    if (rc != ZNONODE || election->leads)
        return rc;
    struct mr_zk_member_text text = mr_zk_member_text(&election->candidate.self);
    rc = mr_zk_multi(
        zk, &(struct mr_zk_op){MR_ZK_CREATE_EPHEMERAL, MR_ZK_CONTROLLER, .data = MR_STR(text.text)},
        1);
    *won = rc == ZOK;
    return rc;
}

static int take_office(struct mr_zk *zk, struct mr_election *election)
{
    struct mr_buf log = {0};
    int rc = mr_zk_log_claim(zk, &election->log, &log);
    if (rc == ZOK)
        begin_term(zk, election, NULL, log);
    else
        mr_buf_free(&log);
    return rc;
}

static int reconcile(struct mr_zk *zk, void *owner)
{
    struct mr_election *election = owner;
    bool won = false;
    int rc = election->leads ? write_order(zk, election) : mr_zk_prepare(zk);
    if (rc == ZOK)
        rc = contend(zk, election, &won);
    if (won && !election->leads)
        rc = take_office(zk, election);
    if (won && rc == ZOK)
        rc = watch_brokers(zk, election);

    if (rc == ZOK && !won)
        stand_by(zk, election, MR_ANOTHER_LEADS);
    else if (rc != ZOK && rc != ZCONNECTIONLOSS && election->leads)
        stand_by(zk, election, "the controller has lost its post");
    return rc;
}

static void send_order(struct mr_store *store, const struct mr_write *write)
{
    struct mr_election *election = MR_CONTAINER(store, struct mr_election, store);
    struct order order = {election->term, .replaces_log = write->replaces_log};
    mr_put_bytes(&order.bytes, write->bytes.data, write->bytes.len);
    pthread_mutex_lock(&election->lock);
    mr_buf_free(&election->order.bytes);
    election->order = order;
    pthread_mutex_unlock(&election->lock);
    mr_zk_poke(election->zk);
}

static void on_failed(void *owner, const struct mr_err *err)
{
    const struct mr_candidate *candidate = &((struct mr_election *)owner)->candidate;
    candidate->on_failed(candidate->owner, err);
}

static void change_role(struct mr_election *election, const struct news *news)
{
    const struct mr_candidate *candidate = &election->candidate;
    struct mr_err err;
    mr_service_resign(candidate->service,
                      news->standby_reason ? news->standby_reason : "the controller is reloading");
    if (!news->standby_reason &&
        mr_service_lead(candidate->service, &election->store,
                        MR_BYTES(news->log.data, news->log.len), &err) != MR_OK) {
        on_failed(election, &err);
        return;
    }
    if (!election->term)
        candidate->on_reached(candidate->owner);
    election->term = news->term;
    if (news->standby_reason)
        mr_info("standing by: %s", news->standby_reason);
    else
        mr_info("this controller is active");
}

static void on_news(void *owner)
{
    struct mr_election *election = owner;
    pthread_mutex_lock(&election->lock);
    struct news news = election->news;
    election->news = (struct news){.term = news.term};
    pthread_mutex_unlock(&election->lock);
    if (news.term != election->term)
        change_role(election, &news);
    if (news.is_written)
        election->store.on_done(election->store.owner, NULL);
    for (size_t i = 0; i < news.gone_count; i++)
        mr_service_node_gone(election->candidate.service, (int32_t)news.gone_brokers[i]);
    free_news(&news);
}

struct mr_election *mr_election_enter(const struct mr_candidate *candidate)
{
    struct mr_election *election = MR_NEW(struct mr_election);
    election->candidate = *candidate;
    election->store.write = send_order;
    pthread_mutex_init(&election->lock, NULL);
    election->zk = mr_zk_start(&(struct mr_zk_config){.settings = candidate->config->zookeeper,
                                                      .loop = candidate->loop,
                                                      .owner = election,
                                                      .reconcile = reconcile,
                                                      .on_cut_off = on_cut_off,
                                                      .on_news = on_news,
                                                      .on_failed = on_failed});
    return election;
}

void mr_election_leave(struct mr_election *election)
{
    if (!election)
        return;
    mr_zk_stop(election->zk);
    free_news(&election->news);
    mr_buf_free(&election->order.bytes);
    free(election->brokers);
    free(election);
}
