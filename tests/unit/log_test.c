/* The log on a real disk, against a list of the batches that it should hold. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/log/disk.h"
#include "broker/log/reader.h"
#include "common/record/builder.h"
#include "tests/unit/unit.h"

static const struct mr_log_name name = {{{1, 2, 3}}, 7};

struct stored {
    int64_t offset, end_offset, timestamp_ms;
    size_t size;
    int32_t crc;
};

struct fixture {
    const char *dir;
    uint64_t seed;
    struct mr_log_policy policy;
    struct mr_disk *disk;
    struct mr_log *log;
    struct stored *batches;
    size_t count;
    int32_t sequence;
    int suspicions;
};

static struct fixture fixture(int seed, int64_t segment_bytes)
{
    return (struct fixture){mr_test_dir(), (uint64_t)seed,
                            .policy = {true, segment_bytes, INT64_MAX}};
}

static void count_suspicion(void *owner)
{
    ((struct fixture *)owner)->suspicions++;
}

static int try_open(struct fixture *f, struct mr_err *err)
{
    struct mr_disk_config config = {f->dir,          1, true,   4 * MR_MIB, INT32_MAX, 3,
                                    count_suspicion, f, MR_MIB, 0};
    if (mr_disk_open(&config, &f->disk, err) != MR_OK)
        return err->code;
    f->log = mr_disk_log(f->disk, &name);
    return mr_disk_join(f->disk, &name.topic_id, err);
}

static void finish(struct fixture *f)
{
    mr_disk_close(f->disk);
    free(f->batches);
}

/* Adds the next batch to the list, and to the log if that is open. */
static void append(struct fixture *f, size_t max_value_bytes)
{
    static char filler[700000];
    struct mr_builder builder = {0};
    int64_t timestamp_ms = (int64_t)(f->count * 10 + mr_test_random(&f->seed, 500));
    for (uint64_t left = 1 + mr_test_random(&f->seed, 3); left; left--)
        mr_builder_add(&builder, &(struct mr_content){
                                     timestamp_ms, MR_BYTES(&f->seed, sizeof f->seed),
                                     .value = {filler, mr_test_random(&f->seed, max_value_bytes)}});
    mr_builder_close(&builder);
    uint8_t *batch = builder.buf.data;
    mr_batch_set_base_offset(batch, f->sequence);
    mr_batch_set_producer(batch, 42, 0, f->sequence);
    mr_batch_seal(batch);
    MR_PUSH(f->batches, f->count,
            (struct stored){f->sequence, f->sequence + builder.count, timestamp_ms, builder.buf.len,
                            mr_batch_crc(batch)});
    f->sequence += builder.count;
    if (f->disk) {
        pthread_mutex_lock(&f->log->lock);
        ASSERT_OK(mr_log_append(f->log, batch, builder.buf.len, &f->policy, INT64_MAX / 2, &err));
        pthread_mutex_unlock(&f->log->lock);
    }
    mr_buf_free(&builder.buf);
}

static void signal_durable(void *condition)
{
    pthread_cond_signal(condition);
}

static void wait_until_durable(struct fixture *f)
{
    pthread_cond_t moved = PTHREAD_COND_INITIALIZER;
    mr_disk_start_sync(f->disk);
    pthread_mutex_lock(&f->log->lock);
    f->log->on_durable = signal_durable;
    f->log->owner = &moved;
    while (f->log->durable_end.offset < f->log->end.offset || f->log->cut_stage != MR_CUT_NONE)
        pthread_cond_wait(&moved, &f->log->lock);
    f->log->on_durable = NULL;
    pthread_mutex_unlock(&f->log->lock);
}

/* Keeps that many batches. */
static void cut(struct fixture *f, size_t kept)
{
    f->count = kept;
    f->sequence = (int32_t)f->batches[kept].offset;
    if (!f->disk)
        return;
    pthread_mutex_lock(&f->log->lock);
    mr_log_cut(f->log, f->sequence);
    pthread_mutex_unlock(&f->log->lock);
    wait_until_durable(f);
}

/* A child makes the batches durable one by one, with some cuts if asked, and dies without closing.
 * The parent lists them. */
static void work_and_crash(struct fixture *f, size_t count, size_t max_value_bytes, bool cuts)
{
    pid_t child = fork();
    if (child == 0)
        ASSERT_OK(try_open(f, &err));
    for (size_t i = 0; i < count; i++) {
        if (cuts && f->count && mr_test_random(&f->seed, 60) == 0)
            cut(f, f->count - 1 - mr_test_random(&f->seed, MR_MIN(f->count, 70)));
        append(f, max_value_bytes);
        if (child == 0)
            wait_until_durable(f);
    }
    if (child == 0)
        _exit(0);
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

static void append_and_crash(struct fixture *f, size_t count, size_t max_value_bytes)
{
    work_and_crash(f, count, max_value_bytes, false);
}

static void check_range(struct fixture *f, size_t first, size_t end, size_t max_bytes)
{
    struct mr_read read = {f->batches[first].end_offset - 1, f->batches[end - 1].end_offset,
                           max_bytes, true, true};
    struct mr_range range;
    ASSERT_OK(mr_log_find_range(f->log, &read, &range, &err));
    struct mr_slice slice;
    ASSERT_OK(mr_range_load(&range, true, true, &slice, &err));
    ck_assert_uint_eq(slice.len, range.len);
    const uint8_t *data = slice.data;
    size_t at = 0, next = first;
    for (; at < range.len; at += f->batches[next++].size)
        if (next == end || mr_batch_base_offset(data + at) != f->batches[next].offset ||
            mr_batch_compute_crc(data + at) != f->batches[next].crc)
            ck_abort_msg("batch %zu is wrong", next);
    ck_assert(at == range.len && next > first && (next == first + 1 || at <= max_bytes));
    ck_assert(range.more_follow == (next < end));
    ck_assert(next == end || at + f->batches[next].size > max_bytes ||
              mr_log_find_segment(f->log, range.end_offset));
    slice.release(slice.owner);
}

static void check_time(struct fixture *f, int64_t from_ms)
{
    size_t first = 0;
    while (first < f->count && f->batches[first].timestamp_ms < from_ms)
        first++;
    int64_t offset, timestamp_ms;
    ASSERT_OK(
        mr_log_find_time(f->log, &(struct mr_codecs){0}, from_ms, &offset, &timestamp_ms, &err));
    ck_assert_int_eq(offset, first < f->count ? f->batches[first].offset : -1);
}

static void check_log(struct fixture *f)
{
    ck_assert_pstr_eq(f->log->damage, NULL);
    ck_assert_int_eq(f->log->end.offset, f->sequence);
    for (size_t i = 0; i < f->count; i += 1 + f->count / 400) {
        size_t end = i + 1 + mr_test_random(&f->seed, f->count - i);
        check_range(f, i, end, mr_test_random(&f->seed, 1u << mr_test_random(&f->seed, 19)));
        check_time(f, (int64_t)mr_test_random(&f->seed, f->count * 10 + 600));
    }
    uint8_t skips[MR_BATCH_HEADER_BYTES] = {0};
    mr_batch_set_producer(skips, 42, 0, f->sequence + 1);
    ASSERT_FAILS(mr_producers_check(&f->log->producers, skips, &(struct mr_placement){0}, &err),
                 MR_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER, "comes next");
}

static int open_file(const struct fixture *f, const char *file)
{
    char path[300];
    snprintf(path, sizeof path, "%s/%s", f->dir, file);
    int fd = open(path, O_RDWR);
    ck_assert_msg(fd >= 0, "no %s", path);
    return fd;
}

static int open_first_segment(const struct fixture *f, const char *suffix)
{
    char path[200];
    snprintf(path, sizeof path, "%s/%020d.%s", mr_log_path(&name).text, 0, suffix);
    return open_file(f, path);
}

static void flip(int fd, off_t position)
{
    uint8_t byte;
    ck_assert(pread(fd, &byte, 1, position) == 1);
    ck_assert(pwrite(fd, &(uint8_t){byte ^ 1}, 1, position) == 1);
}

TEST_EACH(every_batch_is_found_by_offset_and_time_across_restarts, 6)
{
    struct fixture f = fixture(_i, _i % 2 ? 300000 : 1 << 30);
    for (int run = 0; run < 3; run++) {
        ASSERT_OK(try_open(&f, &err));
        for (int i = 0; i < 1200; i++)
            append(&f, _i < 2 ? 50 : _i < 4 ? 3000 : 9000);
        check_log(&f);
        mr_disk_close(f.disk);
    }
    ASSERT_OK(try_open(&f, &err));
    check_log(&f);
    finish(&f);
}

TEST_EACH(crashes_lose_nothing_durable_as_the_journal_wraps, 3)
{
    struct fixture f = fixture(_i, 3 << 20);
    for (int run = 0; run < 3; run++)
        append_and_crash(&f, _i ? 200 : 20, _i ? 40000 : 700000);
    ASSERT_OK(try_open(&f, &err));
    check_log(&f);
    finish(&f);
}

TEST_EACH(what_is_cut_never_comes_back, 6)
{
    struct fixture f = fixture(_i, _i % 2 ? 100000 : 1 << 30);
    for (int run = 0; run < 3; run++) {
        work_and_crash(&f, 250, _i < 2 ? 300 : 12000, true);
        ASSERT_OK(try_open(&f, &err));
        check_log(&f);
        cut(&f, f.count * 2 / 3);
        append(&f, 100);
        check_log(&f);
        mr_disk_close(f.disk);
        f.disk = NULL;
    }
    free(f.batches);
}

TEST(a_cut_of_ten_batches_leaves_a_producer_known)
{
    struct mr_producers producers = {0};
    uint8_t batch[MR_BATCH_HEADER_BYTES] = {0};
    for (int32_t i = 0; i < 20; i++) {
        mr_batch_set_base_offset(batch, 100 + i);
        mr_batch_set_producer(batch, 42, 0, i);
        mr_producers_note(&producers, batch, 0);
    }
    mr_producers_cut(&producers, 110);
    struct mr_placement earlier;
    for (int32_t i = 5; i <= 10; i++) {
        mr_batch_set_producer(batch, 42, 0, i);
        ASSERT_OK(mr_producers_check(&producers, batch, &earlier, &err));
        ck_assert_int_eq(earlier.base_offset, i < 10 ? 100 + i : -1);
    }
    mr_batch_set_producer(batch, 42, 0, 15);
    ASSERT_FAILS(mr_producers_check(&producers, batch, &earlier, &err),
                 MR_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER, "10 comes next");
    mr_producers_free(&producers);
}

TEST(old_rot_is_never_served_and_a_cut_mends_the_log)
{
    struct fixture f = fixture(6, 50000);
    ASSERT_OK(try_open(&f, &err));
    for (int i = 0; i < 300; i++)
        append(&f, 500);
    mr_disk_close(f.disk);
    flip(open_first_segment(&f, "log"), (off_t)f.batches[0].size + MR_BATCH_HEADER_BYTES);

    ASSERT_OK(try_open(&f, &err));
    f.log->has_copies = true;
    struct mr_range range;
    struct mr_slice slice;
    struct mr_read read = {0, f.sequence, 1 << 20, true, true};
    ASSERT_OK(mr_log_find_range(f.log, &read, &range, &err));
    ASSERT_OK(mr_range_load(&range, false, true, &slice, &err));
    ck_assert_uint_eq(slice.len, f.batches[0].size);
    slice.release(slice.owner);
    read.offset = f.batches[1].offset;
    ASSERT_OK(mr_log_find_range(f.log, &read, &range, &err));
    ASSERT_FAILS(mr_range_load(&range, false, true, &slice, &err), MR_ERR_KAFKA_STORAGE_ERROR,
                 "fails its checksum");
    ck_assert_int_eq(f.suspicions, 1);
    mr_disk_close(f.disk);

    ASSERT_OK(try_open(&f, &err));
    ck_assert(f.log->damage && f.log->end.offset == f.batches[1].offset);
    cut(&f, 1);
    append(&f, 500);
    mr_disk_close(f.disk);
    ASSERT_OK(try_open(&f, &err));
    check_log(&f);
    finish(&f);
}

TEST_EACH(a_cut_does_not_build_on_a_rotten_header, 2)
{
    struct fixture f = fixture(7, 1 << 30);
    ASSERT_OK(try_open(&f, &err));
    for (int i = 0; i < 3; i++)
        append(&f, 200000);
    mr_disk_close(f.disk);
    ck_assert_uint_ge(f.batches[1].size, MR_INDEX_INTERVAL_BYTES);
    enum { IN_LENGTH = 11, IN_LAST_OFFSET_DELTA = 25 };
    flip(open_first_segment(&f, "log"),
         (off_t)f.batches[0].size + (_i ? IN_LENGTH : IN_LAST_OFFSET_DELTA));

    ASSERT_OK(try_open(&f, &err));
    pthread_mutex_lock(&f.log->lock);
    mr_log_cut(f.log, f.batches[2].offset);
    pthread_mutex_unlock(&f.log->lock);
    mr_disk_close(f.disk);
    ck_assert_int_gt(f.suspicions, 0);
    ASSERT_OK(try_open(&f, &err));
    ck_assert(f.log->damage && f.log->end.offset == f.batches[1].offset);
    finish(&f);
}

TEST(the_journal_restores_what_a_power_cut_takes_from_a_segment)
{
    struct fixture f = fixture(1, 1 << 30);
    append_and_crash(&f, 50, 1000);
    ck_assert(ftruncate(open_first_segment(&f, "log"), 100) == 0);
    ASSERT_OK(try_open(&f, &err));
    check_log(&f);
    finish(&f);
}

TEST(a_torn_tail_is_cut_and_the_log_goes_on)
{
    struct fixture f = fixture(2, 1 << 30);
    append_and_crash(&f, 5, 1000);
    int fd = open_first_segment(&f, "log");
    off_t size = lseek(fd, 0, SEEK_END);
    ck_assert(pwrite(fd, (char[99]){1}, 99, size) == 99);
    ASSERT_OK(try_open(&f, &err));
    ck_assert_int_eq(lseek(fd, 0, SEEK_END), size);
    append(&f, 1000);
    check_log(&f);
    finish(&f);
}

TEST(damage_to_acknowledged_bytes_is_reported_at_every_start_and_nothing_is_cut)
{
    struct fixture f = fixture(3, 1 << 30);
    append_and_crash(&f, 6, 700000);
    size_t position = 100, i = 0;
    while (f.batches[i].size <= 512 * MR_KIB) /* The journal would mend a smaller batch. */
        position += f.batches[i++].size;
    int fd = open_first_segment(&f, "log");
    off_t size = lseek(fd, 0, SEEK_END);
    flip(fd, (off_t)position);
    for (int run = 0; run < 2; run++) {
        ASSERT_OK(try_open(&f, &err));
        ck_assert(f.log->damage && strstr(f.log->damage, "0000.log is damaged"));
        ck_assert_int_eq(lseek(fd, 0, SEEK_END), size);
        mr_disk_close(f.disk);
    }
    flip(fd, (off_t)position);
    ASSERT_OK(try_open(&f, &err));
    check_log(&f);
    finish(&f);
}

TEST(a_bad_journal_group_before_a_good_one_stops_the_start)
{
    struct fixture f = fixture(4, 1 << 30);
    append_and_crash(&f, 3, 100);
    flip(open_file(&f, "journal"), 4096 + 50);
    ASSERT_FAILS(try_open(&f, &err), MR_ERR_CORRUPT_MESSAGE, "the journal is damaged");
    int dir_fd = open(f.dir, O_RDONLY);
    ck_assert(unlinkat(dir_fd, "journal", 0) == 0 && unlinkat(dir_fd, "checkpoint", 0) == 0);
    ASSERT_OK(try_open(&f, &err));
    check_log(&f);
    finish(&f);
}

TEST(a_lost_index_is_rebuilt)
{
    struct fixture f = fixture(5, 1 << 20);
    ASSERT_OK(try_open(&f, &err));
    for (int i = 0; i < 600; i++)
        append(&f, 5000);
    mr_disk_close(f.disk);
    ck_assert(ftruncate(open_first_segment(&f, "index"), 0) == 0);
    for (int run = 0; run < 2; run++) {
        ASSERT_OK(try_open(&f, &err));
        check_log(&f);
        mr_disk_close(f.disk);
    }
    free(f.batches);
}
