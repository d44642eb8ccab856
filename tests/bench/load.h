/* The benchmark's replay load: ready-made batches over Kafka's protocol, to one broker. It shares
 * the machine with that broker, so it does next to nothing for each request. Any fault ends the
 * process. Each command prints one JSON object. */
#pragma once

#include "tests/bench/link.h"

struct mr_load {
    const char *topic;
    int64_t port, partitions, connections, in_flight, batches, records, size;
    int64_t duration_ms, max_records, rate;
    bool create, last_only, read_committed;
};

void mr_load_await(const struct mr_load *load);
void mr_load_produce(const struct mr_load *load);
void mr_load_flood(const struct mr_load *load);
void mr_load_end(const struct mr_load *load);
void mr_load_fetch(const struct mr_load *load);
void mr_load_latency(const struct mr_load *load);

/* Produce requests of one size that take the partitions in turn, laid out so that any in_flight
 * consecutive requests are one range of bytes. */
struct mr_replay {
    struct mr_buf bytes;
    int fd; /* The same bytes, for sendfile. */
    size_t request_len, cycle_len;
    int64_t in_flight, batches;
};

/* One connection's place in a replay. */
struct mr_replayer {
    struct mr_link link;
    size_t position, unsent;
    int64_t requests, acks;
};

struct mr_replay mr_replay_make(const struct mr_load *load);
void mr_replay_free(struct mr_replay *replay);
struct mr_replayer mr_replayer_open(int64_t port); /* Its socket never blocks. */
/* Sends until total requests have gone, the window is full, or the socket is. */
void mr_replayer_send(struct mr_replayer *player, const struct mr_replay *replay, int64_t total);
void mr_replayer_receive(struct mr_replayer *player, const struct mr_replay *replay);
