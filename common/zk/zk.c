#include "common/zk/zk.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/options.h"
#include "common/base/say.h"
#include "common/zk/servers.h"

enum { REDIAL_MS = 50, RESOLVE_AGAIN_MS = 500 };

struct mr_zk {
    struct mr_zk_config config;
    pthread_t thread;
    int poke_fd, news_fd;
    struct event news_event;
    atomic_bool is_stopping, has_failed;
    struct mr_err failure; /* The loop's to read once has_failed. */

    /* The rest is the thread's. */
    char *chroot;
    struct mr_buf credential;
    zhandle_t *handle;
    clientid_t session;
    bool is_stale; /* Something may have changed since reconcile last began. */
    struct {
        bool is_done;
        int rc;
        struct mr_buf data;
        struct Stat stat;
        bool is_open;
        int64_t *numbers;
        size_t count;
    } reply;
};

static bool is_connected(const struct mr_zk *zk)
{
    return zk->handle && zoo_state(zk->handle) == ZOO_CONNECTED_STATE;
}

/* Waits for one thing to happen. The client reuses descriptor numbers, so it is asked each time. */
static void turn(struct mr_zk *zk, int64_t max_wait_ms)
{
    int fd = -1, interest = 0;
    struct timeval wait = {0};
    if (zk->handle) {
        bool was_connected = is_connected(zk);
        if (zookeeper_interest(zk->handle, &fd, &interest, &wait) == ZOK) {
            max_wait_ms = MR_MIN(max_wait_ms, wait.tv_sec * 1000 + (wait.tv_usec + 999) / 1000);
        } else {
            max_wait_ms = was_connected ? 0 : MR_MIN(max_wait_ms, REDIAL_MS);
            fd = -1;
        }
    }
    struct pollfd fds[] = {{.fd = zk->poke_fd, .events = POLLIN},
                           {.fd = fd,
                            .events = (short)((interest & ZOOKEEPER_READ ? POLLIN : 0) |
                                              (interest & ZOOKEEPER_WRITE ? POLLOUT : 0))}};
    if (poll(fds, MR_COUNT(fds), (int)MR_MAX(MR_MIN(max_wait_ms, INT32_MAX), 0)) <= 0)
        return;
    if (fds[0].revents) {
        eventfd_read(zk->poke_fd, &(eventfd_t){0});
        zk->is_stale = true;
    }
    short seen = fds[1].revents & (POLLERR | POLLHUP) ? fds[1].events : fds[1].revents;
    if (seen)
        zookeeper_process(zk->handle, (seen & POLLIN ? ZOOKEEPER_READ : 0) |
                                          (seen & POLLOUT ? ZOOKEEPER_WRITE : 0));
}

/* The session ends with it only if it is connected. */
static void drop_handle(struct mr_zk *zk)
{
    if (zk->handle)
        zookeeper_close(zk->handle);
    zk->handle = NULL;
}

static void on_event(MR_UNUSED zhandle_t *handle, MR_UNUSED int type, MR_UNUSED int state,
                     MR_UNUSED const char *path, void *zk)
{
    ((struct mr_zk *)zk)->is_stale = true;
}

static void on_done(int rc, const void *context)
{
    struct mr_zk *zk = (struct mr_zk *)context;
    zk->reply.is_done = true;
    zk->reply.rc = rc;
}

/* Takes the result of starting a call. The client can lose its socket without failing what is in
 * flight, so then it is closed, which leaves no call behind to be sent later. */
static int await(struct mr_zk *zk, int rc)
{
    for (zk->reply.is_done = false; rc == ZOK && !zk->reply.is_done && is_connected(zk);)
        turn(zk, INT32_MAX);
    if (is_connected(zk))
        return rc == ZOK ? zk->reply.rc : rc;
    drop_handle(zk);
    return ZCONNECTIONLOSS;
}

static void on_stat(int rc, MR_UNUSED const struct Stat *stat, const void *zk)
{
    on_done(rc, zk);
}

static void on_data(int rc, const char *data, int len, const struct Stat *stat, const void *context)
{
    struct mr_zk *zk = (struct mr_zk *)context;
    if (rc == ZOK) {
        zk->reply.stat = *stat;
        zk->reply.data.len = 0;
        mr_put_bytes(&zk->reply.data, data, (size_t)MR_MAX(len, 0));
        *mr_buf_reserve(&zk->reply.data, 1) = '\0';
    }
    on_done(rc, zk);
}

static void on_children(int rc, const struct String_vector *names, const void *context)
{
    struct mr_zk *zk = (struct mr_zk *)context;
    int64_t number;
    for (int i = 0; rc == ZOK && i < names->count; i++)
        if (mr_parse_int(names->data[i], 0, INT64_MAX, &number))
            MR_PUSH(zk->reply.numbers, zk->reply.count, number);
    on_done(rc, zk);
}

int mr_zk_get(struct mr_zk *zk, const char *path, bool watch, struct mr_zk_node *node)
{
    struct mr_arena arena = {0};
    path = mr_arena_printf(&arena, "%s%s", zk->chroot, path);
    int rc = zk->handle ? ZOK : ZCONNECTIONLOSS;
    if (rc == ZOK && watch)
        rc = await(zk, zoo_aexists(zk->handle, path, 1, on_stat, zk));
    if (rc == ZOK)
        rc = await(zk, zoo_aget(zk->handle, path, 0, on_data, zk));
    *node = (struct mr_zk_node){(const char *)zk->reply.data.data, zk->reply.data.len,
                                zk->reply.stat.version,
                                zk->reply.stat.ephemeralOwner == zk->session.client_id};
    mr_arena_free(&arena);
    return rc;
}

int mr_zk_list(struct mr_zk *zk, const char *path, bool watch, int64_t **numbers, size_t *count)
{
    struct mr_arena arena = {0};
    path = mr_arena_printf(&arena, "%s%s", zk->chroot, path);
    zk->reply.numbers = NULL;
    zk->reply.count = 0;
    int rc = zk->handle ? await(zk, zoo_aget_children(zk->handle, path, watch, on_children, zk))
                        : ZCONNECTIONLOSS;
    *numbers = zk->reply.numbers;
    *count = zk->reply.count;
    mr_arena_free(&arena);
    return rc;
}

/* The "auth" scheme stands for the credential that the session has shown. */
static struct ACL_vector *own_acl(const struct mr_zk *zk)
{
    return zk->credential.len ? &ZOO_CREATOR_ALL_ACL : &ZOO_OPEN_ACL_UNSAFE;
}

static void on_acl(int rc, struct ACL_vector *acl, MR_UNUSED struct Stat *stat, const void *context)
{
    struct mr_zk *zk = (struct mr_zk *)context;
    zk->reply.is_open = rc == ZOK && acl->count == 1 && acl->data[0].perms == ZOO_PERM_ALL &&
                        strcmp(acl->data[0].id.scheme, "world") == 0;
    on_done(rc, zk);
}

int mr_zk_close_node(struct mr_zk *zk, const char *path)
{
    if (!zk->credential.len || (!*zk->chroot && !*path))
        return ZOK;
    struct mr_arena arena = {0};
    path = mr_arena_printf(&arena, "%s%s", zk->chroot, path);
    int rc = zk->handle ? await(zk, zoo_aget_acl(zk->handle, path, on_acl, zk)) : ZCONNECTIONLOSS;
    if (rc == ZOK && zk->reply.is_open)
        rc = await(zk, zoo_aset_acl(zk->handle, path, -1, own_acl(zk), on_done, zk));
    mr_arena_free(&arena);
    return rc;
}

int mr_zk_multi(struct mr_zk *zk, struct mr_zk_op *ops, size_t count)
{
    if (!zk->handle)
        return ZCONNECTIONLOSS;
    struct mr_arena arena = {0};
    zoo_op_t *calls = MR_ARENA_NEW(&arena, zoo_op_t, count);
    zoo_op_result_t *results = MR_ARENA_NEW(&arena, zoo_op_result_t, count);
    struct Stat *stats = MR_ARENA_NEW(&arena, struct Stat, count);
    for (size_t i = 0; i < count; i++) {
        const struct mr_zk_op *op = &ops[i];
        const char *path = mr_arena_printf(&arena, "%s%s", zk->chroot, op->path);
        const char *data = op->data.len ? op->data.data : "";
        if (op->kind == MR_ZK_SET)
            zoo_set_op_init(&calls[i], path, data, (int)op->data.len, op->version, &stats[i]);
        else if (op->kind == MR_ZK_DELETE)
            zoo_delete_op_init(&calls[i], path, op->version);
        else
            zoo_create_op_init(&calls[i], path, data, (int)op->data.len, own_acl(zk),
                               op->kind == MR_ZK_CREATE ? 0 : ZOO_EPHEMERAL, NULL, 0);
    }
    int rc = await(zk, zoo_amulti(zk->handle, (int)count, calls, results, on_done, zk));
    for (size_t i = 0; rc == ZOK && i < count; i++)
        if (ops[i].kind == MR_ZK_SET)
            ops[i].version = stats[i].version;
    mr_arena_free(&arena);
    return rc;
}

void mr_zk_notify(struct mr_zk *zk)
{
    eventfd_write(zk->news_fd, 1);
}

int mr_zk_fail(struct mr_zk *zk, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    zk->failure.code = MR_ERR_NETWORK_EXCEPTION;
    vsnprintf(zk->failure.message, sizeof zk->failure.message, format, args);
    va_end(args);
    return ZSYSTEMERROR;
}

static void ignore_log(MR_UNUSED const char *message)
{
}

/* Tries until the deadline, to resume the session if there is one. Its handle is always new, since
 * an old one would keep old addresses, and be refused by a server that has lost its data. */
static void connect_until(struct mr_zk *zk, int64_t deadline_ms, struct mr_err *err)
{
    struct mr_buf servers = {0};
    drop_handle(zk);
    if (mr_zk_address_resolve(zk->config.settings.address, &servers, err) == MR_OK) {
        zk->handle = zookeeper_init2((char *)servers.data, on_event,
                                     (int)zk->config.settings.session_timeout_ms, &zk->session, zk,
                                     0, ignore_log);
        mr_err_format(err, MR_ERR_NETWORK_EXCEPTION, "%s",
                      zk->handle ? "no server answered" : strerror(errno));
    }
    mr_buf_free(&servers);
    if (zk->handle && zk->credential.len) /* It goes out ahead of the first request. */
        zoo_add_auth(zk->handle, "digest", (char *)zk->credential.data, (int)zk->credential.len,
                     NULL, NULL);
    if (!zk->handle)
        deadline_ms = MR_MIN(deadline_ms, mr_now_ms() + RESOLVE_AGAIN_MS);
    while (!is_connected(zk) && !zk->is_stopping && mr_now_ms() < deadline_ms) {
        turn(zk, deadline_ms - mr_now_ms());
        if (zk->handle && is_unrecoverable(zk->handle)) {
            mr_warn("the ZooKeeper session expired; starting another");
            zk->session = (clientid_t){0};
            return;
        }
    }
    if (is_connected(zk))
        zk->session = *zoo_client_id(zk->handle);
}

static void on_created(int rc, MR_UNUSED const char *path, const void *zk)
{
    on_done(rc, zk);
}

static int make_chroot(struct mr_zk *zk)
{
    int rc = ZOK;
    for (char *end = zk->chroot; rc == ZOK && *end;) {
        end += 1 + strcspn(end + 1, "/");
        char *path = strndup(zk->chroot, (size_t)(end - zk->chroot));
        MR_ASSERT(path);
        rc = await(zk, zoo_aexists(zk->handle, path, 0, on_stat, zk));
        /* Others may want to live beside us, so the nodes above the chroot are open. */
        struct ACL_vector *acl = *end ? &ZOO_OPEN_ACL_UNSAFE : own_acl(zk);
        if (rc == ZNONODE)
            rc = await(zk, zoo_acreate(zk->handle, path, "", 0, acl, 0, on_created, zk));
        free(path);
    }
    return rc;
}

static void note_refusal(struct mr_zk *zk, int rc)
{
    const char *why = zerror(rc);
    if (rc == ZNOAUTH)
        why = zk->credential.len
                  ? "the credential is wrong; give the zookeeper.credential that the cluster's "
                    "other servers have"
                  : "its nodes need a credential; set zookeeper.credential.file or "
                    "zookeeper.credential";
    mr_zk_fail(zk, "ZooKeeper at %.300s refused a request: %s", zk->config.settings.address, why);
}

static void serve_connection(struct mr_zk *zk)
{
    bool has_chroot = false;
    for (zk->is_stale = true; is_connected(zk) && !zk->is_stopping && !zk->failure.code;) {
        if (!zk->is_stale) {
            turn(zk, INT32_MAX);
            continue;
        }
        zk->is_stale = false;
        int rc = has_chroot ? ZOK : make_chroot(zk);
        if ((has_chroot = rc == ZOK))
            rc = zk->config.reconcile(zk, zk->config.owner);
        bool is_ending = !zk->handle || rc == ZSESSIONEXPIRED || rc == ZSESSIONMOVED;
        if (rc == ZNONODE || rc == ZNODEEXISTS || rc == ZBADVERSION) {
            zk->is_stale = true;
            has_chroot = false;
        } else if (rc != ZOK && !is_ending && !zk->failure.code) {
            note_refusal(zk, rc);
        }
    }
}

static void *run(void *argument)
{
    struct mr_zk *zk = argument;
    const struct mr_zk_config *config = &zk->config;
    int64_t give_up_ms = mr_now_ms() + config->settings.connect_timeout_ms;
    bool is_valid =
        mr_zk_address_parse(config->settings.address, &zk->chroot, &zk->failure) == MR_OK &&
        mr_zk_credential_read(&config->settings, &zk->credential, &zk->failure) == MR_OK;
    while (is_valid && !zk->is_stopping && !zk->failure.code) {
        struct mr_err err;
        connect_until(zk, MR_MIN(give_up_ms, mr_now_ms() + 2 * config->settings.session_timeout_ms),
                      &err);
        if (is_connected(zk)) {
            if (give_up_ms == INT64_MAX)
                mr_info("connected to ZooKeeper again");
            give_up_ms = INT64_MAX;
            serve_connection(zk);
            if (zk->is_stopping || zk->failure.code)
                break;
            mr_warn("lost the connection to ZooKeeper at %s", config->settings.address);
            if (config->on_cut_off)
                config->on_cut_off(zk, config->owner);
        } else if (mr_now_ms() >= give_up_ms) {
            mr_zk_fail(zk,
                       "cannot reach ZooKeeper at %.200s within %" PRId64
                       " ms: %.150s; start it, or correct --zookeeper",
                       config->settings.address, config->settings.connect_timeout_ms, err.message);
        }
    }
    drop_handle(zk);
    zk->has_failed = zk->failure.code != MR_OK;
    mr_zk_notify(zk);
    return NULL;
}

static void on_news(int fd, MR_UNUSED short what, void *argument)
{
    struct mr_zk *zk = argument;
    eventfd_read(fd, &(eventfd_t){0});
    if (zk->has_failed) {
        event_del(&zk->news_event);
        zk->config.on_failed(zk->config.owner, &zk->failure);
    } else {
        zk->config.on_news(zk->config.owner);
    }
}

struct mr_zk *mr_zk_start(const struct mr_zk_config *config)
{
    struct mr_zk *zk = MR_NEW(struct mr_zk);
    zk->config = *config;
    zk->poke_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    zk->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    MR_ASSERT(zk->poke_fd >= 0 && zk->news_fd >= 0);
    event_assign(&zk->news_event, mr_loop_base(config->loop), zk->news_fd, EV_READ | EV_PERSIST,
                 on_news, zk);
    MR_ASSERT(event_add(&zk->news_event, NULL) == 0);
    zk->thread = mr_thread_start("zookeeper", run, zk);
    return zk;
}

void mr_zk_poke(struct mr_zk *zk)
{
    eventfd_write(zk->poke_fd, 1);
}

void mr_zk_stop(struct mr_zk *zk)
{
    if (!zk)
        return;
    zk->is_stopping = true;
    mr_zk_poke(zk);
    pthread_join(zk->thread, NULL);
    event_del(&zk->news_event);
    close(zk->poke_fd);
    close(zk->news_fd);
    mr_buf_free(&zk->reply.data);
    mr_buf_free(&zk->credential);
    free(zk->chroot);
    free(zk);
}
