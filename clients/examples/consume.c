/* Prints a topic's records, until a second passes without one:
 *
 *     cc consume.c -o consume $(pkg-config --cflags --libs millrace)
 *     ./consume "bootstrap.servers=localhost:9092 auto.offset.reset=earliest" orders
 *
 * With group.id among the options, copies of it share the topic, and each run goes on where the
 * last one stopped. */
#include <inttypes.h>
#include <millrace.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s OPTIONS TOPIC\n", argv[0]);
        return 2;
    }
    struct mr_err err;
    mr_consumer *consumer = mr_consumer_open(argv[1], &err);
    if (consumer && mr_consumer_subscribe(consumer, argv[2], &err) == MR_OK) {
        /* A record is valid until the next call. */
        for (const struct mr_record *r; (r = mr_consumer_next(consumer, 1000, &err));)
            printf("%" PRId32 ":%" PRId64 " %.*s\n", r->partition, r->offset, (int)r->value.len,
                   r->value.data ? r->value.data : "");
    }
    mr_consumer_close(consumer);
    if (err.code != MR_OK)
        fprintf(stderr, "%s\n", err.message);
    return err.code != MR_OK;
}
