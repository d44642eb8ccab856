/* What is waiting to be sent on a socket: bytes of our own, with slices set in between them. */
#pragma once

#include "common/base/bytes.h"

/* Bytes that belong to someone else: in memory, or, if data is NULL, in a file. */
struct mr_slice {
    const uint8_t *data;
    size_t len;
    int fd;
    int64_t position;
    /* Called once the slice is sent or dropped. Without it, the memory is copied at once. */
    void (*release)(void *owner);
    void *owner;
};

/* A zeroed struct is empty. Append to bytes directly. */
struct mr_out {
    struct mr_buf bytes;
    struct mr_out_slice *slices;
    size_t slice_count, slice_bytes;
    size_t sent_bytes, sent_slices;
};

void mr_out_add(struct mr_out *out, struct mr_slice slice);
void mr_out_free(struct mr_out *out); /* Leaves it empty and usable. */

/* Sends what the socket takes. Returns false, with errno set, unless that was everything, which
 * leaves out empty. EAGAIN means call again. To send a file, the process must ignore SIGPIPE. */
bool mr_out_send(struct mr_out *out, int socket_fd);

static inline size_t mr_out_size(const struct mr_out *out)
{
    return out->bytes.len - out->sent_bytes + out->slice_bytes;
}
