#include "clients/cli/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "clients/cli/forms.h"

enum { READ_BYTES = 128 * 1024 }; /* Small enough to be still in the cache when it is scanned. */

static int fill(struct mr_input *in, struct mr_err *err)
{
    if (in->start) {
        in->buf.len -= in->start;
        in->scanned -= in->start;
        memmove(in->buf.data, in->buf.data + in->start, in->buf.len);
        in->start = 0;
    }
    uint8_t *room = mr_buf_reserve(&in->buf, READ_BYTES);
    struct pollfd fds[] = {{in->stop_fd, POLLIN, 0}, {in->fd, POLLIN, 0}};
    int ready = poll(fds, MR_COUNT(fds), -1);
    if (fds[0].revents) {
        in->ended = in->stopped = true;
        return MR_OK;
    }
    ssize_t got = ready < 0 ? -1 : read(in->fd, room, READ_BYTES);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN ? MR_OK : mr_err_errno(err, "read the input");
    in->buf.len += (size_t)got;
    in->ended = got == 0;
    return MR_OK;
}

enum mr_input_result mr_input_line(struct mr_input *in, struct mr_bytes *item, struct mr_err *err)
{
    for (;;) {
        uint8_t *data = in->buf.data, *found = NULL;
        if (in->scanned < in->buf.len)
            found = memchr(data + in->scanned, in->delimiter, in->buf.len - in->scanned);
        size_t start = in->start, len = (found ? (size_t)(found - data) : in->buf.len) - start;
        in->scanned = start + len + (found != NULL);

        if (in->skipping || len > in->max_item_bytes) {
            bool told = in->skipping;
            in->start = in->scanned;
            in->skipping = !found;
            if (!told)
                return MR_INPUT_TOO_LONG;
            if (found)
                continue;
        } else if (found || (len && in->ended && !in->stopped)) {
            in->start = in->scanned;
            *item = MR_BYTES(data + start, len);
            return MR_INPUT_ITEM;
        }
        if (in->ended)
            return MR_INPUT_END;
        if (fill(in, err) != MR_OK)
            return MR_INPUT_FAILED;
    }
}

enum mr_input_result mr_input_frame(struct mr_input *in, struct mr_bytes *item, struct mr_err *err)
{
    for (;;) {
        size_t held = in->buf.len - in->start;
        if (held >= MR_FRAME_HEAD_BYTES) {
            const uint8_t *head = in->buf.data + in->start;
            size_t len = (uint32_t)mr_load32(head + sizeof(int32_t));
            if (memcmp(head, MR_FRAME_MAGIC, sizeof(int32_t)) != 0 || len > in->max_item_bytes)
                break;
            if (len <= held - MR_FRAME_HEAD_BYTES) {
                in->scanned = in->start += MR_FRAME_HEAD_BYTES + len;
                *item = MR_BYTES(head + MR_FRAME_HEAD_BYTES, len);
                return MR_INPUT_ITEM;
            }
        }
        if (in->ended && (in->stopped || !held))
            return MR_INPUT_END;
        if (in->ended)
            break;
        if (fill(in, err) != MR_OK)
            return MR_INPUT_FAILED;
    }
    mr_err_format(err, MR_ERR_INVALID_RECORD,
                  "the input is cut short, damaged, or not from `millrace consume --binary`");
    return MR_INPUT_FAILED;
}
