/* The commands that write, and the replay that they send. */
#include "tests/bench/load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/say.h"
#include "common/record/builder.h"

enum {
    SENDFILE_MIN = 16 * 1024, /* Below this, copying costs less than lending pages. */
    AWAIT_BATCHES = 500,
    TIMEOUT_MS = 60000,
};

static void put_batch(struct mr_buf *out, const struct mr_load *load)
{
    size_t size = (size_t)load->size, len = size * (size_t)load->records;
    char *values = mr_alloc(len);
    if (getrandom(values, len, 0) != (ssize_t)len)
        mr_fatal("getrandom: %s", strerror(errno));
    struct mr_builder builder = {0};
    for (size_t at = 0; at < len; at += size)
        mr_builder_add(&builder, &(struct mr_content){.timestamp_ms = mr_wall_ms(),
                                                      .value = {values + at, size}});
    mr_builder_finish(&builder, NULL, MR_CODEC_NONE);
    mr_put32(out, (int32_t)builder.buf.len);
    mr_put_bytes(out, builder.buf.data, builder.buf.len);
    mr_buf_free(&builder.buf);
    free(values);
}

static void put_request(struct mr_buf *out, const struct mr_load *load, int64_t first_partition,
                        int64_t batches)
{
    size_t start = mr_link_start(out, MR_LINK_PRODUCE, 7);
    mr_put16(out, -1); /* No transactional id. */
    mr_put16(out, -1); /* acks=all */
    mr_put32(out, TIMEOUT_MS);
    mr_link_put_topic(out, load->topic, batches);
    for (int64_t i = 0; i < batches; i++) {
        mr_put32(out, (int32_t)((first_partition + i) % load->partitions));
        put_batch(out, load);
    }
    mr_link_finish(out, start);
}

/* Returns the error of a partition that refused its batch, if any did. */
static int read_acks(struct mr_reader *reply, int64_t batches)
{
    int code = MR_OK;
    int32_t count = mr_link_read_topic(reply);
    for (int32_t i = 0; i < count && !code; i++) {
        mr_read32(reply); /* The partition. */
        code = mr_read16(reply);
        mr_read_bytes(reply, 3 * sizeof(int64_t)); /* Base offset, append time, log start. */
    }
    if (count != batches || reply->failed)
        mr_fatal("a produce reply does not answer for each of its %" PRId64 " batches", batches);
    return code;
}

struct mr_replay mr_replay_make(const struct mr_load *load)
{
    struct mr_replay replay = {.in_flight = load->in_flight, .batches = load->batches};
    int64_t cycle = 1;
    while (cycle * load->batches % load->partitions)
        cycle++;
    for (int64_t i = 0; i < cycle; i++)
        put_request(&replay.bytes, load, i * load->batches, load->batches);
    replay.cycle_len = replay.bytes.len;
    replay.request_len = replay.cycle_len / (size_t)cycle;
    for (int64_t i = 0; i < load->in_flight; i++) {
        uint8_t *copy = mr_buf_extend(&replay.bytes, replay.request_len);
        memcpy(copy, copy - replay.cycle_len, replay.request_len);
    }
    replay.fd = memfd_create("replay", 0);
    if (!mr_pwrite_all(replay.fd, replay.bytes.data, replay.bytes.len, 0))
        mr_fatal("store the requests: %s", strerror(errno));
    return replay;
}

void mr_replay_free(struct mr_replay *replay)
{
    mr_buf_free(&replay->bytes);
    close(replay->fd);
}

struct mr_replayer mr_replayer_open(int64_t port)
{
    struct mr_replayer player = {.link = mr_link_open(port)};
    if (fcntl(player.link.fd, F_SETFL, O_NONBLOCK))
        mr_fatal("fcntl: %s", strerror(errno));
    return player;
}

void mr_replayer_send(struct mr_replayer *player, const struct mr_replay *replay, int64_t total)
{
    int64_t more = MR_MIN(total, player->acks + replay->in_flight) - player->requests;
    player->requests += more;
    player->unsent += (size_t)more * replay->request_len;
    if (!player->unsent)
        return;
    int fd = player->link.fd;
    ssize_t sent =
        replay->request_len < SENDFILE_MIN
            ? send(fd, replay->bytes.data + player->position, player->unsent, 0)
            : sendfile(fd, replay->fd, &(off_t){(off_t)player->position}, player->unsent);
    if (sent < 0 && errno == EAGAIN)
        return;
    if (sent < 0)
        mr_fatal("send: %s", strerror(errno));
    player->unsent -= (size_t)sent;
    player->position = (player->position + (size_t)sent) % replay->cycle_len;
}

void mr_replayer_receive(struct mr_replayer *player, const struct mr_replay *replay)
{
    if (!mr_link_read(&player->link))
        mr_fatal("the broker closed a producer's connection");
    for (struct mr_reader reply; mr_link_next(&player->link, &reply); player->acks++) {
        int code = read_acks(&reply, replay->batches);
        if (code)
            mr_fatal("the broker refused a batch: %s (%d)", mr_code_name(code), code);
    }
}

void mr_load_flood(const struct mr_load *load)
{
    struct mr_buf request = {0}, batch = {0};
    struct mr_link link = mr_link_open(load->port);
    put_request(&request, load, 0, load->partitions);
    put_batch(&batch, load);
    size_t stride = sizeof(int32_t) + batch.len, batch_bytes = batch.len - sizeof(int32_t);
    int64_t id = 0;
    while (id < load->max_records) {
        for (size_t i = 0; i < (size_t)load->partitions; i++) {
            uint8_t *at = request.data + request.len - i * stride - batch_bytes;
            mr_batch_set_producer(at, id++, 0, 0);
            mr_batch_seal(at);
        }
        struct mr_reader reply;
        if (!mr_link_call(&link, &request, &reply) || read_acks(&reply, load->partitions))
            mr_fatal("the broker refused a batch");
    }
    printf("{\"records\": %" PRId64 "}\n", id);
    mr_link_close(&link);
    mr_buf_free(&request);
    mr_buf_free(&batch);
}

static void watch(int epoll_fd, int operation, struct mr_replayer *player)
{
    struct epoll_event event = {EPOLLIN | (player->unsent ? EPOLLOUT : 0), {.ptr = player}};
    if (epoll_ctl(epoll_fd, operation, player->link.fd, &event))
        mr_fatal("epoll_ctl: %s", strerror(errno));
}

void mr_load_produce(const struct mr_load *load)
{
    struct mr_replay replay = mr_replay_make(load);
    size_t count = (size_t)load->connections;
    struct mr_replayer *players = mr_calloc(count, sizeof *players);
    struct epoll_event *events = mr_calloc(count, sizeof *events);
    int epoll_fd = epoll_create1(0);
    for (size_t i = 0; i < count; i++) {
        players[i] = mr_replayer_open(load->port);
        players[i].position = i * replay.request_len % replay.cycle_len;
        watch(epoll_fd, EPOLL_CTL_ADD, &players[i]);
        events[i] = (struct epoll_event){EPOLLOUT, {.ptr = &players[i]}};
    }

    int64_t request_records = load->batches * load->records;
    int64_t limit = (load->max_records - 1) / request_records + 1, requests = 0, acks = 0;
    int64_t start_ns = mr_clock_ns(CLOCK_MONOTONIC), elapsed_ns;
    for (int ready = (int)count;;) {
        for (int i = 0; i < ready; i++) {
            struct mr_replayer *player = events[i].data.ptr, before = *player;
            if (events[i].events != EPOLLOUT)
                mr_replayer_receive(player, &replay);
            mr_replayer_send(player, &replay, player->requests + limit - requests);
            requests += player->requests - before.requests;
            acks += player->acks - before.acks;
            if (!player->unsent != !before.unsent)
                watch(epoll_fd, EPOLL_CTL_MOD, player);
        }
        elapsed_ns = mr_clock_ns(CLOCK_MONOTONIC) - start_ns;
        if (elapsed_ns > load->duration_ms * 1000000)
            limit = requests;
        if (acks == limit)
            break;
        ready = epoll_wait(epoll_fd, events, (int)count, TIMEOUT_MS);
        if (!ready)
            mr_fatal("the broker has been silent for %d ms", TIMEOUT_MS);
    }
    printf("{\"records\": %" PRId64 ", \"seconds\": %f, \"clock\": %f}\n", acks * request_records,
           (double)elapsed_ns / 1e9, (double)(start_ns + elapsed_ns) / 1e9);
    for (size_t i = 0; i < count; i++)
        mr_link_close(&players[i].link);
    free(players);
    free(events);
    mr_replay_free(&replay);
}

/* A Metadata request that names a missing topic creates it. */
static bool ask_for_topic(struct mr_link *link, const char *topic)
{
    struct mr_buf request = {0};
    struct mr_reader reply;
    size_t start = mr_link_start(&request, MR_LINK_METADATA, 4);
    mr_put32(&request, 1);
    mr_link_put_text(&request, topic);
    mr_put8(&request, true);
    mr_link_finish(&request, start);
    bool answered = mr_link_call(link, &request, &reply);
    mr_buf_free(&request);
    return answered;
}

/* Returns the first partition that has not taken a write. It starts with one alone, so that
 * failing tries cost the broker little. */
static int64_t write_each(struct mr_link *link, const struct mr_load *load, int64_t partition)
{
    struct mr_buf request = {0};
    struct mr_reader reply;
    for (int64_t batches = 1; batches; request.len = 0) {
        put_request(&request, load, partition, batches);
        if (!mr_link_call(link, &request, &reply))
            break;
        int code = read_acks(&reply, batches);
        if (code && !mr_code_is_retriable(code))
            mr_fatal("the broker refused a batch: %s (%d)", mr_code_name(code), code);
        if (code)
            break;
        partition += batches;
        batches = MR_MIN(AWAIT_BATCHES, load->partitions - partition);
    }
    mr_buf_free(&request);
    return partition;
}

/* It may be started before the broker: it prints an empty line once it is trying, and then the
 * monotonic clock's reading at the last acknowledgement. */
void mr_load_await(const struct mr_load *load)
{
    int64_t start_ns = mr_clock_ns(CLOCK_MONOTONIC), now_ns;
    printf("\n");
    fflush(stdout);
    for (int64_t partition = load->last_only ? load->partitions - 1 : 0;;) {
        struct mr_link link;
        if (mr_link_try_open(&link, load->port) &&
            (!load->create || ask_for_topic(&link, load->topic)))
            partition = write_each(&link, load, partition);
        now_ns = mr_clock_ns(CLOCK_MONOTONIC);
        mr_link_close(&link);
        if (partition == load->partitions)
            break;
        if (now_ns - start_ns > 4 * (int64_t)TIMEOUT_MS * 1000000)
            mr_fatal("partition %" PRId64 " takes no write", partition);
        /* A pause of 1% of the wait so far keeps the error at 1%, and the broker undisturbed. */
        usleep((useconds_t)MR_MAX(100, (now_ns - start_ns) / 100000));
    }
    printf("{\"clock\": %f}\n", (double)now_ns / 1e9);
}
