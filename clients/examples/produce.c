/* Stores each argument as a record:
 *
 *     cc produce.c -o produce $(pkg-config --cflags --libs millrace)
 *     ./produce bootstrap.servers=localhost:9092 orders tea coffee */
#include <millrace.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc < 4) {
        fprintf(stderr, "usage: %s OPTIONS TOPIC VALUE...\n", argv[0]);
        return 2;
    }
    struct mr_err err;
    mr_producer *producer = mr_producer_open(argv[1], &err);
    bool ok = producer != NULL;
    for (int i = 3; ok && i < argc; i++) {
        struct mr_record record = {.topic = argv[2], .value = MR_STR(argv[i])};
        ok = mr_producer_send(producer, &record, &err) == MR_OK;
    }
    /* Closing waits for the acknowledgements, and fails if any record was not stored. */
    ok = mr_producer_close(producer, 10000, &err) == MR_OK && ok;
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
