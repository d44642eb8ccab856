/* The commands that read. */
#include "tests/bench/load.h"

#include <poll.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/record/batch.h"

#define NS_PER_S ((int64_t)1000000000)

/* It asks for what Kafka's Java consumer asks for by default. */
struct consumer {
    const struct mr_load *load;
    struct mr_link link;
    struct mr_buf request;
    int64_t *offsets;
    int64_t records, bytes;
};

static void check_partition(const struct mr_load *load, int32_t partition, int code)
{
    if (code || partition < 0 || partition >= load->partitions)
        mr_fatal("partition %d: %s (%d)", partition, mr_code_name(code), code);
}

/* Stores each partition's end offset, and returns their sum. */
static int64_t list_ends(struct consumer *consumer, int64_t *ends)
{
    const struct mr_load *load = consumer->load;
    struct mr_buf *request = &consumer->request;
    size_t start = mr_link_start(request, MR_LINK_LIST_OFFSETS, 1);
    mr_put32(request, -1); /* Not a replica. */
    mr_link_put_topic(request, load->topic, load->partitions);
    for (int32_t partition = 0; partition < load->partitions; partition++) {
        mr_put32(request, partition);
        mr_put64(request, -1); /* The latest. */
    }
    mr_link_finish(request, start);

    struct mr_reader reply;
    if (!mr_link_call(&consumer->link, request, &reply))
        mr_fatal("the broker closed the connection");
    int64_t sum = 0;
    for (int32_t left = mr_link_read_topic(&reply); left > 0; left--) {
        int32_t partition = mr_read32(&reply);
        check_partition(load, partition, mr_read16(&reply));
        mr_read64(&reply); /* The timestamp. */
        sum += ends[partition] = mr_read64(&reply);
    }
    return sum;
}

/* It starts at the end of each partition, and *total is how many records lie before that. */
static struct consumer consumer_open(const struct mr_load *load, int64_t *total)
{
    struct consumer consumer = {.load = load,
                                .link = mr_link_open(load->port),
                                .offsets = mr_calloc((size_t)load->partitions, sizeof(int64_t))};
    *total = list_ends(&consumer, consumer.offsets);
    return consumer;
}

static void consumer_close(struct consumer *consumer)
{
    mr_link_close(&consumer->link);
    mr_buf_free(&consumer->request);
    free(consumer->offsets);
}

static void send_fetch(struct consumer *consumer)
{
    const struct mr_load *load = consumer->load;
    struct mr_buf *request = &consumer->request;
    request->len = 0;
    size_t start = mr_link_start(request, MR_LINK_FETCH, 4);
    mr_put32(request, -1);  /* Not a replica. */
    mr_put32(request, 500); /* The longest wait, in ms. */
    mr_put32(request, 1);   /* The fewest bytes. */
    mr_put32(request, 50 * MR_MIB);
    mr_put8(request, load->read_committed);
    mr_link_put_topic(request, load->topic, load->partitions);
    for (int32_t partition = 0; partition < load->partitions; partition++) {
        mr_put32(request, partition);
        mr_put64(request, consumer->offsets[partition]);
        mr_put32(request, MR_MIB);
    }
    mr_link_finish(request, start);
    if (!mr_link_send(&consumer->link, request))
        mr_fatal("the broker closed the consumer's connection");
}

/* Kafka cuts the last batch short at the byte limit; such a piece is not counted. */
static void take_batches(struct consumer *consumer, int32_t partition, struct mr_reader batches)
{
    while (mr_reader_left(&batches) >= MR_BATCH_HEADER_BYTES) {
        const uint8_t *batch = batches.at;
        if (!mr_read_bytes(&batches, mr_batch_size(batch)))
            break;
        if (mr_batch_base_offset(batch) != consumer->offsets[partition])
            mr_fatal("partition %d: a batch starts at %" PRId64 ", not at %" PRId64, partition,
                     mr_batch_base_offset(batch), consumer->offsets[partition]);
        consumer->offsets[partition] = mr_batch_next_offset(batch);
        consumer->records += mr_batch_count(batch);
        consumer->bytes += (int64_t)mr_batch_size(batch);
    }
}

/* Reads once, and returns whether that completed a reply. */
static bool receive_fetch(struct consumer *consumer)
{
    struct mr_reader reply;
    if (!mr_link_read(&consumer->link))
        mr_fatal("the broker closed the consumer's connection");
    if (!mr_link_next(&consumer->link, &reply))
        return false;
    mr_read32(&reply); /* The throttle time. */
    for (int32_t left = mr_link_read_topic(&reply); left > 0; left--) {
        int32_t partition = mr_read32(&reply);
        check_partition(consumer->load, partition, mr_read16(&reply));
        mr_read_bytes(&reply, 2 * sizeof(int64_t)); /* High watermark, last stable offset. */
        int32_t aborted = mr_read32(&reply);
        mr_read_bytes(&reply, (size_t)MR_MAX(aborted, 0) * 2 * sizeof(int64_t));
        size_t len = (uint32_t)mr_read32(&reply);
        const uint8_t *batches = mr_read_bytes(&reply, len);
        if (reply.failed)
            mr_fatal("a fetch reply is cut short");
        take_batches(consumer, partition, mr_reader(batches, len));
    }
    return true;
}

void mr_load_end(const struct mr_load *load)
{
    int64_t total;
    struct consumer consumer = consumer_open(load, &total);
    printf("{\"records\": %" PRId64 "}\n", total);
    consumer_close(&consumer);
}

void mr_load_fetch(const struct mr_load *load)
{
    int64_t total;
    struct consumer consumer = consumer_open(load, &total);
    memset(consumer.offsets, 0, (size_t)load->partitions * sizeof *consumer.offsets);
    int64_t start_ns = mr_clock_ns(CLOCK_MONOTONIC);
    while (consumer.records < total) {
        send_fetch(&consumer);
        while (!receive_fetch(&consumer))
            ;
    }
    printf("{\"records\": %" PRId64 ", \"bytes\": %" PRId64 ", \"seconds\": %f}\n",
           consumer.records, consumer.bytes,
           (double)(mr_clock_ns(CLOCK_MONOTONIC) - start_ns) / 1e9);
    consumer_close(&consumer);
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* One record a request, on one connection to one partition, so the nth record fetched is the nth
 * that was due. */
void mr_load_latency(const struct mr_load *load)
{
    if (load->partitions != 1 || load->records != 1)
        mr_fatal("latency needs partitions=1 and records=1");
    int64_t before, total = MR_MAX(1, load->rate * load->duration_ms / 1000);
    int64_t gap_ns = NS_PER_S / load->rate;
    int64_t *delays_ns = mr_calloc((size_t)total, sizeof *delays_ns);
    struct mr_replay replay = mr_replay_make(load);
    struct mr_replayer player = mr_replayer_open(load->port);
    struct consumer consumer = consumer_open(load, &before);
    send_fetch(&consumer);

    int64_t start_ns = mr_clock_ns(CLOCK_MONOTONIC);
    while (consumer.records < total || player.acks < total) {
        int64_t due = MR_MIN(total, (mr_clock_ns(CLOCK_MONOTONIC) - start_ns) / gap_ns + 1);
        mr_replayer_send(&player, &replay, due);
        int64_t wait_ns = MR_MAX(0, start_ns + due * gap_ns - mr_clock_ns(CLOCK_MONOTONIC));
        struct timespec wait = {wait_ns / NS_PER_S, wait_ns % NS_PER_S};
        struct pollfd ready[] = {{consumer.link.fd, POLLIN, 0},
                                 {player.link.fd, player.unsent ? POLLIN | POLLOUT : POLLIN, 0}};
        ppoll(ready, MR_COUNT(ready), due < total ? &wait : NULL, NULL);

        int64_t seen = consumer.records;
        if (ready[0].revents && receive_fetch(&consumer)) {
            int64_t now_ns = mr_clock_ns(CLOCK_MONOTONIC) - start_ns;
            if (consumer.records > player.requests)
                mr_fatal("more records came back than were sent");
            for (; seen < consumer.records; seen++)
                delays_ns[seen] = now_ns - seen * gap_ns;
            send_fetch(&consumer);
        }
        if (ready[1].revents & ~POLLOUT)
            mr_replayer_receive(&player, &replay);
    }

    qsort(delays_ns, (size_t)total, sizeof *delays_ns, compare_times);
    int64_t p50_ns = delays_ns[total / 2], p99_ns = delays_ns[total * 99 / 100];
    printf("{\"records\": %" PRId64 ", \"p50_ms\": %f, \"p99_ms\": %f}\n", total,
           (double)p50_ns / 1e6, (double)p99_ns / 1e6);
    consumer_close(&consumer);
    mr_link_close(&player.link);
    mr_replay_free(&replay);
    free(delays_ns);
}
