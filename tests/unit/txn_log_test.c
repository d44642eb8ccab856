/* Transactions in a log on a real disk, against a list of its batches; and the gate before it. */
#include <unistd.h>

#include "broker/log/disk.h"
#include "broker/log/transactions.h"
#include "broker/txn/gate.h"
#include "common/base/clock.h"
#include "common/record/builder.h"
#include "tests/unit/unit.h"

enum { PRODUCERS = 5, MAX_BATCHES = 4000 };
enum kind { DATA, COMMIT, ABORT };

/* Each batch has one record, so its place in the list is its offset. */
struct fixture {
    const char *dir;
    struct mr_disk *disk;
    struct mr_log *log;
    struct {
        int64_t producer;
        enum kind kind;
    } batches[MAX_BATCHES];
    int64_t end, forgotten;
};

static void open_disk(struct fixture *f)
{
    static const struct mr_log_name name = {{{4}}, 0};
    struct mr_disk_config config = {.path = f->dir,
                                    .is_standalone = true,
                                    .journal_bytes = 4 * MR_MIB,
                                    .producer_expiry_ms = INT32_MAX,
                                    .max_open_files = 3,
                                    .max_producer_bytes = MR_MIB};
    mr_disk_close(f->disk);
    ASSERT_OK(mr_disk_open(&config, &f->disk, &err));
    f->log = mr_disk_log(f->disk, &name);
    ASSERT_OK(mr_disk_join(f->disk, &name.topic_id, &err));
}

static void build(uint8_t batch[static MR_MARKER_BYTES], int64_t producer, enum kind kind)
{
    mr_marker_build(&(struct mr_marker){producer, .commits = kind == COMMIT}, 0, batch);
    if (kind == DATA)
        mr_batch_set_attributes(batch, MR_BATCH_TRANSACTIONAL);
    mr_batch_seal(batch);
}

static void append(struct fixture *f, int64_t producer, enum kind kind)
{
    static const struct mr_log_policy policy = {false, 40000, INT64_MAX};
    uint8_t batch[MR_MARKER_BYTES];
    build(batch, producer, kind);
    mr_batch_set_base_offset(batch, f->end);
    mr_batch_set_leader_epoch(batch, 0);
    f->batches[f->end].producer = producer;
    f->batches[f->end++].kind = kind;
    pthread_mutex_lock(&f->log->lock);
    ASSERT_OK(mr_log_append(f->log, batch, sizeof batch, &policy, mr_wall_ms(), &err));
    pthread_mutex_unlock(&f->log->lock);
}

static void signal_done(void *condition)
{
    pthread_cond_signal(condition);
}

static void cut(struct fixture *f, int64_t offset)
{
    pthread_cond_t done = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&f->log->lock);
    f->log->on_durable = signal_done;
    f->log->owner = &done;
    mr_log_cut(f->log, f->end = offset);
    while (f->log->cut_stage != MR_CUT_NONE)
        pthread_cond_wait(&done, &f->log->lock);
    f->log->on_durable = NULL;
    pthread_mutex_unlock(&f->log->lock);
}

/* The marker of the transaction that starts at the offset: the end if it is open, and -1 if none
 * starts there. */
static int64_t marker_of(const struct fixture *f, int64_t first)
{
    int64_t producer = f->batches[first].producer, before = first - 1, after = first;
    while (before >= 0 && f->batches[before].producer != producer)
        before--;
    if (f->batches[first].kind != DATA || (before >= 0 && f->batches[before].kind == DATA))
        return -1;
    while (after < f->end &&
           (f->batches[after].producer != producer || f->batches[after].kind == DATA))
        after++;
    return after;
}

static void check(struct fixture *f, int64_t from, int64_t to)
{
    struct mr_abort *found;
    size_t count, seen = 0;
    ASSERT_OK(mr_log_find_aborts(f->log, from, to, true, &found, &count, &err));
    int64_t stable = f->log->high_watermark;
    for (int64_t first = 0; first < f->end; first++) {
        int64_t marker = marker_of(f, first);
        if (marker >= f->log->high_watermark)
            stable = MR_MIN(stable, first);
        if (marker < MR_MAX(from, f->forgotten) || marker == f->end || first >= to ||
            f->batches[marker].kind != ABORT)
            continue;
        ck_assert(seen < count && found[seen].first_offset == first &&
                  found[seen].marker_offset == marker &&
                  found[seen].producer_id == f->batches[first].producer);
        seen++;
    }
    ck_assert_uint_eq(seen, count);
    free(found);
    pthread_mutex_lock(&f->log->lock);
    ck_assert_int_eq(mr_log_stable_offset(f->log), stable);
    pthread_mutex_unlock(&f->log->lock);
}

static void commit_up_to(struct fixture *f, int64_t offset, int64_t forgotten)
{
    pthread_mutex_lock(&f->log->lock);
    f->log->high_watermark = MR_MAX(f->log->high_watermark, offset);
    mr_log_forget_aborts(f->log, f->forgotten = forgotten);
    pthread_mutex_unlock(&f->log->lock);
}

TEST_EACH(aborts_and_the_stable_offset_stay_right_through_cuts_and_restarts, 3)
{
    uint64_t seed = (uint64_t)_i;
    struct fixture *f = MR_NEW(struct fixture);
    f->dir = mr_test_dir();
    open_disk(f);
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < 300; i++) {
            int64_t producer = (int64_t)mr_test_random(&seed, PRODUCERS);
            bool ends = mr_test_random(&seed, producer ? 2 : 40) == 0;
            append(f, producer, !ends ? DATA : mr_test_random(&seed, 4) ? ABORT : COMMIT);
        }
        commit_up_to(f, f->end - 60, round < 6 ? 0 : round * 100);
        if (round % 3 == 1)
            open_disk(f);
        if (round % 2)
            cut(f, f->end - 1 - (int64_t)mr_test_random(&seed, 60));
        for (int i = 0; i < 5; i++) {
            int64_t from = (int64_t)mr_test_random(&seed, (uint64_t)f->end);
            check(f, i ? from : 0, i ? from + 1 + (int64_t)mr_test_random(&seed, 400) : f->end);
        }
    }
    const struct mr_aborts *aborts = &f->log->aborts;
    ck_assert(aborts->first > 0 && aborts->filed > 400 && aborts->recent_count < 100);
    mr_disk_close(f->disk);
    free(f);
}

TEST(a_cut_below_what_is_filed_opens_aborted_transactions_again)
{
    struct fixture *f = MR_NEW(struct fixture);
    f->dir = mr_test_dir();
    open_disk(f);
    for (int i = 0; i < 400; i++)
        append(f, 1, i % 2 ? ABORT : DATA);
    commit_up_to(f, f->end, 0);
    open_disk(f);
    ck_assert_int_eq(f->log->aborts.filed, 200);
    cut(f, 101);
    check(f, 0, f->end);
    for (int i = 0; i < 400; i++)
        append(f, 1, i % 4 == 3 ? ABORT : DATA);
    commit_up_to(f, f->end, 0);
    open_disk(f);
    check(f, 0, f->end);
    mr_disk_close(f->disk);
    free(f);
}

TEST(damage_before_the_start_costs_no_later_abort)
{
    struct fixture *f = MR_NEW(struct fixture);
    f->dir = mr_test_dir();
    open_disk(f);
    for (int i = 0; i < 700; i++)
        append(f, 1, i % 2 ? ABORT : DATA);
    append(f, 2, DATA);
    int64_t start = f->log->segments[1]->base_offset;
    commit_up_to(f, f->end, start);
    pthread_mutex_lock(&f->log->lock);
    f->log->compaction.is_running = true; /* That keeps the first segment in the log. */
    f->log->segments[0]->is_suspect = true;
    mr_log_set_start(f->log, start);
    struct mr_path path = mr_segment_path(f->log->segments[0], MR_SEGMENT_LOG);
    pthread_mutex_unlock(&f->log->lock);
    mr_disk_stop(f->disk);
    ck_assert_int_eq(unlinkat(mr_disk_dir_fd(f->disk), path.text, 0), 0);
    open_disk(f);
    check(f, start, f->end);
    mr_disk_close(f->disk);
    free(f);
}

static int try_write(struct fixture *f, struct mr_err *err)
{
    uint8_t batch[MR_MARKER_BYTES];
    build(batch, 1, DATA);
    return mr_producers_check(&f->log->producers, batch, &(struct mr_placement){0}, err);
}

/* All in one producer epoch, as under Kafka's first protocol. */
TEST(row_34_neither_a_late_admission_nor_a_late_marker_reaches_the_next_transaction)
{
    struct fixture *f = MR_NEW(struct fixture);
    f->dir = mr_test_dir();
    open_disk(f);
    struct mr_partition *partition = mr_partition_new(f->log, 0, NULL);
    struct mr_marker marker = {.producer_id = 1};
    struct mr_ticket ticket = mr_gate_ticket(partition);
    ck_assert(mr_gate_is_shut(partition, 1, 0, 0));

    /* The marker comes between the admission and the append. */
    ck_assert_int_eq(mr_gate_admit(partition, ticket, 1, 0, 1), MR_OK);
    ASSERT_OK(try_write(f, &err));
    ck_assert(mr_gate_close(partition, &marker, 1));
    append(f, 1, ABORT);
    ASSERT_FAILS(try_write(f, &err), MR_ERR_INVALID_TXN_STATE, "has ended");

    /* It overtakes the coordinator's word. */
    ck_assert_int_eq(mr_gate_admit(partition, ticket, 1, 0, 1), MR_ERR_INVALID_TXN_STATE);
    ASSERT_FAILS(try_write(f, &err), MR_ERR_INVALID_TXN_STATE, "has ended");

    /* It is sent again, before and after the next transaction starts. */
    ck_assert(mr_gate_close(partition, &marker, 1));
    ck_assert_int_eq(mr_gate_admit(partition, ticket, 1, 0, 2), MR_OK);
    ck_assert(!mr_gate_close(partition, &marker, 1));
    ASSERT_OK(try_write(f, &err));

    /* The leader cannot know of it, having followed or forgotten meanwhile. */
    partition->replica.record.leader_epoch++;
    ck_assert_int_eq(mr_gate_admit(partition, ticket, 1, 0, 2), MR_ERR_NOT_LEADER_OR_FOLLOWER);
    ticket = mr_gate_ticket(partition);
    mr_producers_forget(&f->log->producers, mr_producers_find(&f->log->producers, 1));
    ck_assert_int_eq(mr_gate_admit(partition, ticket, 1, 0, 1), MR_ERR_NOT_LEADER_OR_FOLLOWER);

    mr_partition_release(partition);
    mr_disk_close(f->disk);
    free(f);
}

TEST(a_deposed_coordinator_cannot_mark)
{
    struct mr_producers producers = {0};
    uint8_t batch[MR_MARKER_BYTES];
    mr_marker_build(&(struct mr_marker){1, .coordinator_epoch = 5}, 0, batch);
    mr_producers_note(&producers, batch, 0);
    mr_marker_build(&(struct mr_marker){1, .coordinator_epoch = 4}, 0, batch);
    ASSERT_FAILS(mr_producers_check(&producers, batch, &(struct mr_placement){0}, &err),
                 MR_ERR_TRANSACTION_COORDINATOR_FENCED, "epoch 5");
    mr_producers_free(&producers);
}
