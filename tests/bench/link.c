#include "tests/bench/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/say.h"

enum { MIN_READ = 64 * 1024 };

bool mr_link_try_open(struct mr_link *link, int64_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    *link = (struct mr_link){.fd = socket(AF_INET, SOCK_STREAM, 0)};
    if (link->fd < 0 || setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        mr_fatal("socket: %s", strerror(errno));
    return connect(link->fd, (struct sockaddr *)&address, sizeof address) == 0;
}

struct mr_link mr_link_open(int64_t port)
{
    struct mr_link link;
    if (!mr_link_try_open(&link, port))
        mr_fatal("connect to port %" PRId64 ": %s", port, strerror(errno));
    struct mr_buf request = {0};
    struct mr_reader reply;
    mr_link_finish(&request, mr_link_start(&request, MR_LINK_API_VERSIONS, 0));
    if (!mr_link_call(&link, &request, &reply))
        mr_fatal("the broker closed a new connection");
    mr_buf_free(&request);
    return link;
}

void mr_link_close(struct mr_link *link)
{
    close(link->fd);
    mr_buf_free(&link->in);
}

void mr_link_put_text(struct mr_buf *out, const char *text)
{
    mr_put16(out, (int16_t)strlen(text));
    mr_put_bytes(out, text, strlen(text));
}

size_t mr_link_start(struct mr_buf *out, enum mr_link_api api, int16_t version)
{
    size_t start = out->len;
    mr_put32(out, 0);
    mr_put16(out, (int16_t)api);
    mr_put16(out, version);
    mr_put32(out, 1); /* Replies come in order, so one correlation id serves. */
    mr_link_put_text(out, "load");
    return start;
}

void mr_link_finish(struct mr_buf *out, size_t start)
{
    mr_store32(out->data + start, (int32_t)(out->len - start - 4));
}

void mr_link_put_topic(struct mr_buf *out, const char *topic, int64_t partitions)
{
    mr_put32(out, 1);
    mr_link_put_text(out, topic);
    mr_put32(out, (int32_t)partitions);
}

int32_t mr_link_read_topic(struct mr_reader *reply)
{
    if (mr_read32(reply) != 1)
        mr_fatal("a reply does not name exactly one topic");
    mr_read_bytes(reply, (size_t)mr_read16(reply));
    return mr_read32(reply);
}

bool mr_link_send(struct mr_link *link, const struct mr_buf *request)
{
    return send(link->fd, request->data, request->len, 0) == (ssize_t)request->len;
}

bool mr_link_read(struct mr_link *link)
{
    struct mr_buf *in = &link->in;
    if (link->taken) {
        in->len -= link->taken;
        memmove(in->data, in->data + link->taken, in->len);
        link->taken = 0;
    }
    uint8_t *room = mr_buf_reserve(in, MIN_READ);
    ssize_t got = recv(link->fd, room, in->capacity - in->len, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    in->len += (size_t)got;
    return true;
}

bool mr_link_next(struct mr_link *link, struct mr_reader *reply)
{
    if (link->taken == link->in.len)
        return false;
    struct mr_reader in = mr_reader(link->in.data + link->taken, link->in.len - link->taken);
    size_t len = (uint32_t)mr_read32(&in);
    const uint8_t *frame = mr_read_bytes(&in, len);
    if (in.failed)
        return false;
    link->taken += 4 + len;
    *reply = mr_reader(frame, len);
    mr_read32(reply); /* The correlation id. */
    return true;
}

bool mr_link_call(struct mr_link *link, const struct mr_buf *request, struct mr_reader *reply)
{
    if (!mr_link_send(link, request))
        return false;
    while (!mr_link_next(link, reply))
        if (!mr_link_read(link))
            return false;
    return true;
}
