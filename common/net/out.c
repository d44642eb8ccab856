#include "common/net/out.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

enum { MAX_PARTS = 128, MAX_KEPT_BYTES = 16384 };

struct mr_out_slice {
    size_t at; /* How many of our own bytes go before it. */
    struct mr_slice slice;
};

void mr_out_add(struct mr_out *out, struct mr_slice slice)
{
    if (!slice.release) {
        mr_put_bytes(&out->bytes, slice.data, slice.len);
    } else if (!slice.len) {
        slice.release(slice.owner);
    } else {
        MR_PUSH(out->slices, out->slice_count, (struct mr_out_slice){out->bytes.len, slice});
        out->slice_bytes += slice.len;
    }
}

void mr_out_free(struct mr_out *out)
{
    for (size_t i = out->sent_slices; i < out->slice_count; i++)
        out->slices[i].slice.release(out->slices[i].slice.owner);
    free(out->slices);
    mr_buf_free(&out->bytes);
    *out = (struct mr_out){0};
}

static size_t bytes_before(const struct mr_out *out, size_t slice)
{
    return slice < out->slice_count ? out->slices[slice].at : out->bytes.len;
}

static void advance(struct mr_out *out, size_t sent)
{
    while (sent) {
        size_t step = MR_MIN(sent, bytes_before(out, out->sent_slices) - out->sent_bytes);
        out->sent_bytes += step;
        if (!(sent -= step))
            return;
        struct mr_slice *slice = &out->slices[out->sent_slices].slice;
        step = MR_MIN(sent, slice->len);
        sent -= step;
        out->slice_bytes -= step;
        slice->data = slice->data ? slice->data + step : NULL;
        slice->position += (int64_t)step;
        if (!(slice->len -= step)) {
            out->sent_slices++;
            slice->release(slice->owner);
        }
    }
}

/* Sends the memory up to the next file, or that file if it comes first. */
static ssize_t send_next(const struct mr_out *out, int socket_fd)
{
    struct iovec parts[MAX_PARTS];
    size_t count = 0, at = out->sent_bytes, i = out->sent_slices;
    for (; count + 2 <= MAX_PARTS; i++) {
        size_t end = bytes_before(out, i);
        if (end > at)
            parts[count++] = (struct iovec){out->bytes.data + at, end - at};
        at = end;
        if (i == out->slice_count || !out->slices[i].slice.data)
            break;
        parts[count++] =
            (struct iovec){(void *)out->slices[i].slice.data, out->slices[i].slice.len};
    }
    if (count)
        return sendmsg(socket_fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count},
                       MSG_NOSIGNAL | (i < out->slice_count ? MSG_MORE : 0));
    const struct mr_slice *file = &out->slices[i].slice;
    return sendfile(socket_fd, file->fd, &(off_t){file->position}, file->len);
}

bool mr_out_send(struct mr_out *out, int socket_fd)
{
    while (mr_out_size(out)) {
        ssize_t sent = send_next(out, socket_fd);
        if (sent == 0)
            errno = ENODATA; /* The file is shorter than its slice. */
        if (sent > 0)
            advance(out, (size_t)sent);
        else if (errno != EINTR)
            return false;
    }
    out->bytes.len = out->sent_bytes = out->slice_count = out->sent_slices = 0;
    if (out->bytes.capacity > MAX_KEPT_BYTES)
        mr_out_free(out);
    return true;
}
