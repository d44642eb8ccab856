/* A socket that carries frames, on one loop. Frames that arrive whole are handed over where they
 * were read; only a frame that spans reads gets a buffer. Output is sent at the end of the turn. */
#pragma once

#include "common/net/loop.h"
#include "common/net/out.h"

struct mr_conn;

/* Bounds the memory that the connections of one loop hold in unfinished frames. At the limit only
 * the connection that has waited longest reads on, and one that has stalled is closed. */
struct mr_budget *mr_budget_new(struct mr_loop *loop, size_t max_bytes);
void mr_budget_free(struct mr_budget *budget);

struct mr_conn_owner {
    /* The size of the frame that starts here, or 0 to see more of its header. May close. */
    size_t (*frame_size)(void *owner, const uint8_t *data, size_t len);
    /* The frame is valid until this returns. False puts it back and stops the reading until
     * mr_conn_resume. May close. */
    bool (*on_frame)(void *owner, uint8_t *frame, size_t len);
    void (*on_drained)(void *owner); /* All output has been sent. Optional. */
    /* The socket failed or the peer closed it; cause is an errno, or 0. The owner must close. */
    void (*on_broken)(void *owner, int cause);
};

/* Takes over the socket, which must not block. The budget may be NULL. */
struct mr_conn *mr_conn_new(struct mr_loop *loop, int fd, struct mr_budget *budget,
                            const struct mr_conn_owner *calls, void *owner);
/* Sends what the socket takes at once, and drops the rest. No callback follows. Accepts NULL. */
void mr_conn_close(struct mr_conn *conn);

struct mr_out *mr_conn_out(struct mr_conn *conn); /* To append to, during this turn. */
size_t mr_conn_unsent_bytes(const struct mr_conn *conn);
void mr_conn_resume(struct mr_conn *conn);
/* In on_frame: the frame as memory that the caller must free, uncopied if it has a buffer. */
uint8_t *mr_conn_take_frame(struct mr_conn *conn, uint8_t *frame, size_t len);
