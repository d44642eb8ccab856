/* Copies each record of one topic to another exactly once, whatever is killed on the way. It stops
 * when a second passes without one. Copies that share a group.id share the work:
 *
 *     cc copy.c -o copy $(pkg-config --cflags --libs millrace)
 *     ./copy "group.id=copy transactional.id=copy-1 auto.offset.reset=earliest" orders backup */
#include <millrace.h>
#include <stdio.h>

enum { RECORDS_PER_TRANSACTION = 10000 };

/* Copies the record, and those that are ready behind it. */
static int copy_run(mr_consumer *consumer, mr_producer *producer, const struct mr_record *record,
                    const char *to, struct mr_err *err)
{
    for (int count = 1; record; count++) {
        struct mr_record out = *record;
        out.topic = to;
        out.partition = -1;
        if (mr_producer_send(producer, &out, err) != MR_OK)
            return err->code;
        if (count == RECORDS_PER_TRANSACTION)
            break;
        if (!(record = mr_consumer_next(consumer, 0, err)) && err->code != MR_OK)
            fprintf(stderr, "%s\n", err->message);
    }
    int rc;
    do
        rc = mr_producer_commit(producer, consumer, err);
    while (rc == MR_ERR_TIMED_OUT);
    return rc;
}

static int copy(mr_consumer *consumer, mr_producer *producer, const char *to, struct mr_err *err)
{
    for (int failures = 0; failures < 5;) {
        /* First, since it ends a crashed run's transaction, for which the consumer would wait. */
        if (mr_producer_begin(producer, err) != MR_OK)
            break;
        const struct mr_record *record;
        while (!(record = mr_consumer_next(consumer, 1000, err)) && mr_code_is_retriable(err->code))
            fprintf(stderr, "%s\n", err->message);
        if (!record)
            break;
        if (copy_run(consumer, producer, record, to, err) == MR_OK) {
            failures = 0;
            continue;
        }
        /* A rebalance, say. The abort takes the consumer back, so the records come again. */
        struct mr_err cause = *err;
        if (mr_producer_abort(producer, consumer, err) != MR_OK)
            break;
        *err = cause;
        failures++;
    }
    return err->code;
}

int main(int argc, char **argv)
{
    char options[4096];
    if (argc != 4 || snprintf(options, sizeof options, "%s enable.auto.commit=false", argv[1]) >=
                         (int)sizeof options) {
        fprintf(stderr, "usage: %s OPTIONS FROM TO\n", argv[0]);
        return 2;
    }
    struct mr_err err, ignored;
    mr_producer *producer = mr_producer_open(options, &err);
    mr_consumer *consumer = producer ? mr_consumer_open(options, &err) : NULL;
    if (consumer && mr_consumer_subscribe(consumer, argv[2], &err) == MR_OK)
        copy(consumer, producer, argv[3], &err);
    mr_producer_close(producer, 10000, &ignored);
    mr_consumer_close(consumer);
    if (err.code != MR_OK)
        fprintf(stderr, "%s\n", err.message);
    return err.code != MR_OK;
}
