#include "common/net/conn.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    /* After a large frame another is likely, and what is read of it into scratch must be copied. */
    LARGE_FRAME_BYTES = 96 * 1024,
    SMALL_READ_BYTES = 4096,
    STALL_MS = 2000,
};

struct mr_budget {
    size_t held_bytes, max_bytes;
    TAILQ_HEAD(, mr_conn) holders; /* The oldest first. */
    TAILQ_HEAD(, mr_conn) starved;
    struct mr_timer stall_check;
};

struct mr_conn {
    struct mr_loop *loop;
    int fd;
    const struct mr_conn_owner *calls;
    void *owner;
    struct event readable, writable;
    struct mr_task turn_end;
    bool turn_end_queued, closed, paused, resuming, starved, blocked, progressed;

    /* The start of one frame or, when paused, all that was read and not taken. */
    struct mr_buf held;
    size_t frame_bytes; /* Of the frame in held, once known. */
    size_t last_frame_bytes;

    struct mr_budget *budget;
    size_t charged_bytes;
    TAILQ_ENTRY(mr_conn) holder_link, starved_link;

    /* Output goes to queued while sending is under way, so that a backlog is never moved. */
    struct mr_out sending, queued;
};

static void update_reading(struct mr_conn *conn)
{
    if (conn->paused || conn->starved || conn->closed)
        event_del(&conn->readable);
    else
        MR_ASSERT(event_add(&conn->readable, NULL) == 0);
}

static void set_starved(struct mr_conn *conn, bool starved)
{
    struct mr_budget *budget = conn->budget;
    if (starved)
        TAILQ_INSERT_TAIL(&budget->starved, conn, starved_link);
    else
        TAILQ_REMOVE(&budget->starved, conn, starved_link);
    conn->starved = starved;
    conn->progressed = true;
    update_reading(conn);
    if (starved && !mr_timer_is_running(&budget->stall_check))
        mr_timer_start(&budget->stall_check, STALL_MS);
}

/* A new frame goes to the back of the queue. */
static void charge(struct mr_conn *conn, size_t bytes)
{
    struct mr_budget *budget = conn->budget;
    if (!budget || bytes == conn->charged_bytes)
        return;
    if (!conn->charged_bytes)
        TAILQ_INSERT_TAIL(&budget->holders, conn, holder_link);
    if (!bytes)
        TAILQ_REMOVE(&budget->holders, conn, holder_link);
    budget->held_bytes += bytes - conn->charged_bytes;
    conn->charged_bytes = bytes;
    while (budget->held_bytes < budget->max_bytes && !TAILQ_EMPTY(&budget->starved))
        set_starved(TAILQ_FIRST(&budget->starved), false);
    if (!TAILQ_EMPTY(&budget->holders) && TAILQ_FIRST(&budget->holders)->starved)
        set_starved(TAILQ_FIRST(&budget->holders), false);
}

static void close_stalled(struct mr_timer *timer)
{
    struct mr_budget *budget = MR_CONTAINER(timer, struct mr_budget, stall_check);
    if (TAILQ_EMPTY(&budget->starved))
        return;
    mr_timer_start(timer, STALL_MS);
    for (struct mr_conn *conn = TAILQ_FIRST(&budget->holders), *next; conn; conn = next) {
        next = TAILQ_NEXT(conn, holder_link);
        if (conn->progressed || conn->starved)
            conn->progressed = false;
        else
            conn->calls->on_broken(conn->owner, ETIMEDOUT);
    }
}

struct mr_budget *mr_budget_new(struct mr_loop *loop, size_t max_bytes)
{
    struct mr_budget *budget = MR_NEW(struct mr_budget);
    budget->max_bytes = max_bytes;
    TAILQ_INIT(&budget->holders);
    TAILQ_INIT(&budget->starved);
    mr_timer_init(&budget->stall_check, loop, close_stalled);
    return budget;
}

void mr_budget_free(struct mr_budget *budget)
{
    mr_timer_stop(&budget->stall_check);
    free(budget);
}

/* Hands over the whole frames in data, and returns how many bytes they were. */
static size_t deliver(struct mr_conn *conn, uint8_t *data, size_t len)
{
    size_t used = 0;
    conn->frame_bytes = 0;
    while (used < len && !conn->paused && !conn->closed) {
        size_t size = conn->calls->frame_size(conn->owner, data + used, len - used);
        if (size == 0 || size > len - used) {
            conn->frame_bytes = size;
            break;
        }
        conn->last_frame_bytes = size;
        if (conn->calls->on_frame(conn->owner, data + used, size)) {
            used += size;
        } else {
            conn->paused = true;
            update_reading(conn);
        }
    }
    return used;
}

/* Makes room for all of the frame, whose pages cost nothing until they are read into. */
static void hold(struct mr_conn *conn, const uint8_t *data, size_t len)
{
    if (!len || conn->closed)
        return;
    mr_buf_reserve(&conn->held, MR_MAX(conn->frame_bytes, conn->held.len + len) - conn->held.len);
    mr_put_bytes(&conn->held, data, len);
}

static void deliver_held(struct mr_conn *conn)
{
    size_t len = conn->held.len, used = deliver(conn, conn->held.data, len);
    if (used == len) {
        mr_buf_free(&conn->held);
        charge(conn, 0);
    } else if (!conn->closed) {
        memmove(conn->held.data, conn->held.data + used, conn->held.len = len - used);
        mr_buf_reserve(&conn->held, MR_MAX(conn->frame_bytes, conn->held.len) - conn->held.len);
    }
}

static void take_input(struct mr_conn *conn, uint8_t *fresh, size_t len)
{
    if (conn->held.len && !conn->frame_bytes) { /* A header was split. */
        hold(conn, fresh, len);
        deliver_held(conn);
        return;
    }
    if (conn->held.len && conn->held.len == conn->frame_bytes)
        deliver_held(conn);
    size_t used = len ? deliver(conn, fresh, len) : 0;
    hold(conn, fresh + used, len - used);
}

static void on_readable(int fd, MR_UNUSED short what, void *argument)
{
    struct mr_conn *conn = argument;
    struct mr_budget *budget = conn->budget;
    if (conn->charged_bytes && budget->held_bytes >= budget->max_bytes &&
        conn != TAILQ_FIRST(&budget->holders)) {
        set_starved(conn, true);
        return;
    }
    size_t missing = conn->frame_bytes ? conn->frame_bytes - conn->held.len : 0;
    bool sparing = MR_MAX(conn->frame_bytes, conn->last_frame_bytes) >= LARGE_FRAME_BYTES ||
                   (budget && budget->held_bytes >= budget->max_bytes);
    struct iovec parts[] = {
        {missing ? conn->held.data + conn->held.len : NULL, missing},
        {mr_loop_scratch(conn->loop), sparing ? SMALL_READ_BYTES : MR_LOOP_SCRATCH_BYTES},
    };
    ssize_t got = missing ? readv(fd, parts, 2) : recv(fd, parts[1].iov_base, parts[1].iov_len, 0);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            conn->calls->on_broken(conn->owner, got ? errno : 0);
        return;
    }
    conn->progressed = true;
    conn->held.len += MR_MIN((size_t)got, missing);
    take_input(conn, parts[1].iov_base, (size_t)got - MR_MIN((size_t)got, missing));
    if (!conn->closed)
        charge(conn, conn->held.len);
}

static bool send_all(struct mr_conn *conn)
{
    if (!mr_out_send(&conn->sending, conn->fd))
        return false;
    struct mr_out empty = conn->sending;
    conn->sending = conn->queued;
    conn->queued = empty;
    return mr_out_send(&conn->sending, conn->fd);
}

static void on_writable(MR_UNUSED int fd, MR_UNUSED short what, void *argument)
{
    struct mr_conn *conn = argument;
    bool was_blocked = conn->blocked;
    conn->blocked = !send_all(conn);
    if (conn->blocked && errno != EAGAIN) {
        conn->calls->on_broken(conn->owner, errno);
    } else if (conn->blocked) {
        MR_ASSERT(event_add(&conn->writable, NULL) == 0);
    } else {
        if (was_blocked)
            event_del(&conn->writable);
        if (conn->calls->on_drained)
            conn->calls->on_drained(conn->owner);
    }
}

static void queue_turn_end(struct mr_conn *conn)
{
    if (!conn->turn_end_queued)
        mr_loop_post(conn->loop, &conn->turn_end);
    conn->turn_end_queued = true;
}

static void end_turn(struct mr_task *task)
{
    struct mr_conn *conn = MR_CONTAINER(task, struct mr_conn, turn_end);
    if (conn->resuming && !conn->closed) {
        conn->resuming = conn->paused = false;
        deliver_held(conn);
        update_reading(conn);
    }
    conn->turn_end_queued = false;
    if (conn->closed) {
        mr_buf_free(&conn->held);
        free(conn);
    } else if (!conn->blocked && mr_conn_unsent_bytes(conn)) {
        on_writable(conn->fd, 0, conn);
    }
}

struct mr_conn *mr_conn_new(struct mr_loop *loop, int fd, struct mr_budget *budget,
                            const struct mr_conn_owner *calls, void *owner)
{
    struct mr_conn *conn = MR_NEW(struct mr_conn);
    *conn = (struct mr_conn){loop, fd, calls, owner, .turn_end.run = end_turn, .budget = budget};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    struct event_base *base = mr_loop_base(loop);
    event_assign(&conn->readable, base, fd, EV_READ | EV_PERSIST, on_readable, conn);
    event_assign(&conn->writable, base, fd, EV_WRITE | EV_PERSIST, on_writable, conn);
    update_reading(conn);
    return conn;
}

/* The memory stays until the end of the turn, because a caller up the stack may be reading it. */
void mr_conn_close(struct mr_conn *conn)
{
    if (!conn)
        return;
    conn->closed = true;
    if (conn->starved)
        set_starved(conn, false);
    charge(conn, 0);
    event_del(&conn->readable);
    event_del(&conn->writable);
    send_all(conn);
    close(conn->fd);
    mr_out_free(&conn->sending);
    mr_out_free(&conn->queued);
    queue_turn_end(conn);
}

struct mr_out *mr_conn_out(struct mr_conn *conn)
{
    queue_turn_end(conn);
    return conn->blocked ? &conn->queued : &conn->sending;
}

size_t mr_conn_unsent_bytes(const struct mr_conn *conn)
{
    return mr_out_size(&conn->sending) + mr_out_size(&conn->queued);
}

void mr_conn_resume(struct mr_conn *conn)
{
    if (conn->paused) {
        conn->resuming = true;
        queue_turn_end(conn);
    }
}

uint8_t *mr_conn_take_frame(struct mr_conn *conn, uint8_t *frame, size_t len)
{
    if (frame != conn->held.data || len != conn->held.len)
        return memcpy(mr_alloc(len), frame, len);
    conn->held = (struct mr_buf){0};
    return frame;
}
