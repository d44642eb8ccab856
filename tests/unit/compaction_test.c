/* Compaction on a real disk, against a list of every record that was ever written. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/log/compactor.h"
#include "broker/log/cut.h"
#include "broker/log/disk.h"
#include "broker/log/key_map.h"
#include "broker/log/transactions.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/record/builder.h"
#include "common/record/marker.h"
#include "tests/unit/unit.h"

enum { KEYS = 400, PRODUCERS = 3, MAX_RECORDS = 4000, MAP_BYTES = 14000 };

/* These stand in for the C library's, so that a process can end just before its nth step. */
static atomic_int steps_left;

static void step(void)
{
    if (steps_left && --steps_left == 0)
        _exit(0);
}

int fsync(int fd)
{
    return step(), (int)syscall(SYS_fsync, fd);
}

int unlinkat(int fd, const char *name, int flag)
{
    return step(), (int)syscall(SYS_unlinkat, fd, name, flag);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    return step(), (int)syscall(SYS_renameat2, oldfd, old, newfd, new, 0);
}

struct model {
    const char *dir;
    uint64_t seed;
    struct mr_topic_config config;
    struct mr_disk *disk; /* While it is NULL, writes go only to the list. */
    struct mr_log *log;
    struct mr_codecs codecs;

    struct record {
        int key;
        enum { VALUE, TOMBSTONE, MARKER } kind;
        int producer; /* Of its transaction, or 0. */
        bool is_open, is_aborted, is_gone;
    } records[MAX_RECORDS];
    int64_t start, end;
    int64_t purged; /* No tombstone from here on may be gone. */
    int32_t epoch, sequences[PRODUCERS];
};

static struct mr_log_name name_of(int32_t partition)
{
    return (struct mr_log_name){{{1}}, partition};
}

static int below(struct model *m, int64_t limit)
{
    return (int)mr_test_random(&m->seed, (uint64_t)limit);
}

static struct model *new_model(int seed, int64_t segment_bytes)
{
    struct model *m = MR_NEW(struct model);
    mr_options_init(mr_topic_options, &m->config);
    m->dir = mr_test_dir();
    m->seed = (uint64_t)seed;
    m->config.cleanup_policy = MR_CLEANUP_COMPACT;
    m->config.segment_bytes = segment_bytes;
    m->config.min_cleanable_ratio = 0;
    m->config.delete_retention_ms = 0;
    return m;
}

static void open_log(struct model *m)
{
    struct mr_disk_config config = {
        m->dir, 1, true, 4 * MR_MIB, INT32_MAX, 5, .max_producer_bytes = MR_MIB};
    struct mr_log_name name = name_of(0);
    ASSERT_OK(mr_disk_open(&config, &m->disk, &err));
    ASSERT_OK(mr_disk_join(m->disk, &name.topic_id, &err));
    m->log = mr_disk_log(m->disk, &name);
    ck_assert_pstr_eq(m->log->damage, NULL);
}

static void close_log(struct model *m)
{
    mr_disk_close(m->disk);
    m->disk = NULL;
}

static void free_model(struct model *m)
{
    close_log(m);
    mr_codecs_free(&m->codecs);
    free(m);
}

static void append(struct model *m, struct mr_log *log, const uint8_t *batches, size_t len)
{
    struct mr_log_policy policy = {true, m->config.segment_bytes, INT64_MAX};
    pthread_mutex_lock(&log->lock);
    ASSERT_OK(mr_log_append(log, batches, len, &policy, mr_wall_ms(), &err));
    log->high_watermark = log->end.offset;
    pthread_mutex_unlock(&log->lock);
}

static void store(struct model *m, struct mr_buf *batch)
{
    m->epoch += !below(m, 25);
    mr_batch_set_base_offset(batch->data, m->end);
    mr_batch_set_leader_epoch(batch->data, m->epoch);
    mr_batch_seal(batch->data);
    m->end = mr_batch_next_offset(batch->data);
    if (m->disk)
        append(m, m->log, batch->data, batch->len);
    mr_buf_free(batch);
}

/* A record's bytes and time follow from its key and offset. */
static struct mr_content content_of(const struct model *m, int64_t offset, char text[static 200])
{
    const struct record *record = &m->records[offset];
    size_t key_len = (size_t)sprintf(text, "%0*d", 1 + record->key % 40, record->key);
    size_t len = (size_t)sprintf(text + key_len, "%0*" PRId64, (int)(offset % 150), offset);
    return (struct mr_content){offset * 10 + offset * 7 % 90,
                               {text, key_len},
                               .value = {record->kind == TOMBSTONE ? NULL : text + key_len,
                                         record->kind == TOMBSTONE ? 0 : len}};
}

/* Producer 0 is idempotent, and the others write in transactions. */
static void write_batch(struct model *m, int keys)
{
    struct mr_builder builder = {0};
    int producer = below(m, 2) ? -1 : below(m, PRODUCERS);
    for (int i = 0, count = 1 + below(m, below(m, 12) ? 5 : 90); i < count; i++) {
        char text[200];
        m->records[m->end + i] = (struct record){below(m, keys), below(m, 6) ? VALUE : TOMBSTONE,
                                                 MR_MAX(producer, 0), .is_open = producer > 0};
        struct mr_content content = content_of(m, m->end + i, text);
        mr_builder_add(&builder, &content);
    }
    mr_builder_finish(&builder, &m->codecs,
                      below(m, 2) ? MR_CODEC_NONE : (enum mr_codec)below(m, 5));
    uint8_t *batch = builder.buf.data;
    if (producer >= 0) {
        mr_batch_set_producer(batch, producer, 0, m->sequences[producer]);
        m->sequences[producer] += builder.count;
    }
    if (producer > 0)
        mr_batch_set_attributes(batch, mr_batch_attributes(batch) | MR_BATCH_TRANSACTIONAL);
    store(m, &builder.buf);
}

static void end_transaction(struct model *m, int producer)
{
    bool commits = below(m, 2);
    for (struct record *record = m->records; record < m->records + m->end; record++) {
        if (record->is_open && record->producer == producer) {
            record->is_open = false;
            record->is_aborted = !commits;
        }
    }
    struct mr_buf batch = {0};
    m->records[m->end] = (struct record){.kind = MARKER};
    mr_marker_build(&(struct mr_marker){.producer_id = producer, .commits = commits}, 0,
                    mr_buf_extend(&batch, MR_MARKER_BYTES));
    store(m, &batch);
}

static void write_some(struct model *m, int64_t records)
{
    int keys = below(m, 2) ? KEYS : 20;
    for (int64_t end = MR_MIN(m->end + records, MAX_RECORDS - 100); m->end < end;) {
        if (below(m, 6))
            write_batch(m, keys);
        else
            end_transaction(m, 1 + below(m, PRODUCERS - 1));
    }
}

static void signal_change(void *condition)
{
    pthread_cond_signal(condition);
}

static void wait_until_durable(struct model *m)
{
    struct mr_log *log = m->log;
    pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
    mr_disk_start_sync(m->disk);
    pthread_mutex_lock(&log->lock);
    log->on_durable = signal_change;
    log->owner = &changed;
    while (log->durable_end.offset < log->end.offset ||
           log->durable_start_offset < log->start_offset ||
           log->compaction.durable_offset < log->compaction.offset)
        pthread_cond_wait(&changed, &log->lock);
    log->on_durable = NULL;
    pthread_mutex_unlock(&log->lock);
}

/* Runs passes until none is due. */
static void compact(struct model *m, int64_t purgeable_offset)
{
    struct mr_log *log = m->log;
    wait_until_durable(m);
    pthread_mutex_lock(&log->lock);
    log->high_watermark = log->end.offset;
    struct mr_compaction_limits limits = {mr_log_stable_offset(log), purgeable_offset, -1};
    atomic_bool never = false;
    struct mr_pass pass = {log, &m->config, .max_map_bytes = MAP_BYTES, .must_stop = &never};
    while (
        mr_log_plan_compaction(log, &m->config, &limits, INT64_MAX / 2, &pass.plan, &(int64_t){0}))
        ASSERT_OK(mr_log_compact(&pass, &err));
    pthread_mutex_unlock(&log->lock);
    wait_until_durable(m);
}

static struct mr_slice read_at(struct mr_log *log, int64_t offset, size_t max_bytes)
{
    struct mr_read read = {offset, log->end.offset, max_bytes, true, true};
    struct mr_range range;
    struct mr_slice slice;
    ASSERT_OK(mr_log_find_range(log, &read, &range, &err));
    ASSERT_OK(mr_range_load(&range, true, true, &slice, &err));
    ck_assert(slice.len && mr_batch_next_offset(slice.data) > offset);
    return slice;
}

static bool bytes_equal(struct mr_bytes a, struct mr_bytes b)
{
    return !a.data == !b.data && a.len == b.len && (!a.len || memcmp(a.data, b.data, a.len) == 0);
}

/* Whether a read_committed reader would pass the batch over. */
static bool looks_aborted(struct mr_log *log, const uint8_t *batch)
{
    struct mr_abort *aborts;
    size_t count;
    int64_t end = mr_batch_next_offset(batch);
    bool does = false;
    ASSERT_OK(mr_log_find_aborts(log, end - 1, end, true, &aborts, &count, &err));
    for (size_t i = 0; i < count; i++)
        does |= aborts[i].producer_id == mr_batch_producer_id(batch);
    free(aborts);
    return does && mr_batch_has(batch, MR_BATCH_TRANSACTIONAL);
}

static void check_batch(struct model *m, struct mr_log *log, const uint8_t *batch, bool *is_there)
{
    struct mr_records records;
    ck_assert(mr_batch_compute_crc(batch) == mr_batch_crc(batch));
    ASSERT_OK(mr_records_open(&records, &m->codecs, batch, &err));
    bool is_hidden = looks_aborted(log, batch);
    for (struct mr_entry entry; mr_records_next(&records, &entry);) {
        const struct record *record = &m->records[entry.offset];
        char text[200];
        struct mr_content content = content_of(m, entry.offset, text);
        is_there[entry.offset] = true;
        if (record->kind != MARKER &&
            (!bytes_equal(entry.key, content.key) || !bytes_equal(entry.value, content.value) ||
             entry.timestamp_ms != content.timestamp_ms || is_hidden != record->is_aborted))
            ck_abort_msg("offset %" PRId64 " has changed", entry.offset);
    }
    ck_assert(!records.reader.failed);
}

/* Reads all of the log. Hands what it reads to the follower, if there is one. */
static void read_all(struct model *m, struct mr_log *log, bool *is_there, struct mr_log *follower)
{
    for (int64_t offset = m->start; offset < m->end;) {
        struct mr_slice slice = read_at(log, offset, 5000);
        for (size_t at = 0; at < slice.len; at += mr_batch_size(slice.data + at)) {
            check_batch(m, log, slice.data + at, is_there);
            offset = mr_batch_next_offset(slice.data + at);
        }
        if (follower)
            append(m, follower, slice.data, slice.len);
        slice.release(slice.owner);
    }
}

/* Goes from the end back, so that it knows what has come after each record. */
static void check_log(struct model *m, struct mr_log *log)
{
    bool is_there[MAX_RECORDS] = {0};
    bool is_replaced[KEYS] = {0}, is_compacted[KEYS] = {0}, is_forgotten[KEYS] = {0};
    ck_assert_int_eq(log->end.offset, m->end);
    read_all(m, log, is_there, NULL);
    for (int64_t offset = m->end - 1; offset >= m->start; offset--) {
        struct record *record = &m->records[offset];
        bool is_clean = offset < log->compaction.offset;
        bool may_go = record->is_aborted || (record->kind != MARKER && is_replaced[record->key]) ||
                      (record->kind != VALUE && offset < m->purged);
        bool must_go = record->is_gone || (record->is_aborted && is_clean) ||
                       (record->kind != MARKER && !record->is_aborted &&
                        (is_compacted[record->key] || is_forgotten[record->key]));
        if (is_there[offset] ? must_go : !may_go || record->is_open)
            ck_abort_msg("offset %" PRId64 " is %s", offset, is_there[offset] ? "there" : "gone");
        record->is_gone = !is_there[offset];
        if (record->kind == MARKER || record->is_aborted || record->is_open)
            continue;
        is_replaced[record->key] = true;
        is_compacted[record->key] |= is_clean;
        is_forgotten[record->key] |= record->is_gone;
    }
}

static void check_time(struct model *m)
{
    char text[200];
    int64_t from_ms = 1 + below(m, m->end * 10), first = m->start, offset, timestamp_ms;
    while (first < m->end && (m->records[first].is_gone || m->records[first].kind == MARKER ||
                              content_of(m, first, text).timestamp_ms < from_ms))
        first++;
    ASSERT_OK(mr_log_find_time(m->log, &m->codecs, from_ms, &offset, &timestamp_ms, &err));
    ck_assert_int_eq(offset, first < m->end ? first : -1);
}

static void check_no_file_is_left_over(struct model *m)
{
    struct mr_arena arena = {0};
    char **names;
    size_t count, segments = 0;
    ASSERT_OK(mr_dir_list(mr_disk_dir_fd(m->disk), mr_log_path(&m->log->name).text, &arena, &names,
                          &count, &err));
    for (size_t i = 0; i < count; i++)
        segments += mr_segment_name_parse(names[i], &(struct mr_segment_name){0});
    ck_assert_uint_le(segments, m->log->segment_count);
    mr_arena_free(&arena);
}

/* A child writes, deletes and compacts, and ends at a random step. The parent lists the records. */
static void work_and_crash(struct model *m)
{
    int64_t start = below(m, 5) ? m->start : m->start + below(m, 1 + (m->end - m->start) / 2);
    int64_t purgeable_offset = below(m, m->end + 1);
    int steps = 1 + below(m, 1 << (2 + below(m, 6)));
    pid_t child = fork();
    if (child == 0)
        open_log(m);
    write_some(m, below(m, 700));
    m->start = start;
    m->purged = MR_MAX(m->purged, purgeable_offset);
    if (child == 0) {
        pthread_mutex_lock(&m->log->lock);
        mr_log_set_start(m->log, start);
        pthread_mutex_unlock(&m->log->lock);
        wait_until_durable(m);
        steps_left = steps;
        compact(m, purgeable_offset);
        _exit(0);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

static void check_a_new_follower(struct model *m)
{
    struct mr_log_name name = name_of(1);
    struct mr_log *follower = mr_disk_log(m->disk, &name);
    pthread_mutex_lock(&follower->lock);
    mr_log_empty(follower, mr_log_start(m->log));
    pthread_mutex_unlock(&follower->lock);
    read_all(m, m->log, (bool[MAX_RECORDS]){0}, follower);
    close_log(m);
    open_log(m);
    follower = mr_disk_log(m->disk, &name);
    check_log(m, follower);
    ck_assert_int_eq(mr_log_stable_offset(follower), m->end);
    for (int64_t offset = m->start; offset < m->end; offset++)
        if (mr_epochs_at(&follower->epochs, offset) != mr_epochs_at(&m->log->epochs, offset))
            ck_abort_msg("the follower has another epoch at offset %" PRId64, offset);
    for (int producer = 0; producer < PRODUCERS; producer++) {
        uint8_t next[MR_BATCH_HEADER_BYTES] = {0};
        mr_batch_set_producer(next, producer, 0, m->sequences[producer]);
        ASSERT_OK(mr_producers_check(&follower->producers, next, &(struct mr_placement){0}, &err));
    }
}

TEST_EACH(compaction_matches_the_model_through_crashes, 12)
{
    struct model *m = new_model(_i, _i % 3 ? 4000 : 30000);
    for (int round = 0; round < 7; round++) {
        work_and_crash(m);
        open_log(m);
        ck_assert_int_eq(m->log->start_offset, m->start);
        check_log(m, m->log);
        check_time(m);
        check_no_file_is_left_over(m);
        close_log(m);
    }
    open_log(m);
    for (int producer = 1; producer < PRODUCERS; producer++)
        end_transaction(m, producer);
    compact(m, m->purged = INT64_MAX);
    ck_assert_int_eq(m->log->compaction.offset, m->end);
    check_log(m, m->log);
    int markers = 0;
    for (struct record *record = m->records + m->start; record < m->records + m->end; record++) {
        ck_assert(record->kind != TOMBSTONE || record->is_gone);
        markers += record->kind == MARKER && !record->is_gone;
    }
    ck_assert_int_eq(markers, PRODUCERS - 1);
    check_a_new_follower(m);
    free_model(m);
}

TEST_EACH(segments_alone_give_a_whole_log_after_a_crash, 6)
{
    struct model *m = new_model(100 + _i, 4000);
    for (int round = 0; round < 3; round++)
        work_and_crash(m);
    int dir_fd = open(m->dir, O_RDONLY);
    ck_assert(unlinkat(dir_fd, "journal", 0) == 0 && unlinkat(dir_fd, "checkpoint", 0) == 0);
    open_log(m);
    check_log(m, m->log);
    check_no_file_is_left_over(m);
    free_model(m);
}

TEST(readers_keep_their_files_and_places_while_those_are_replaced)
{
    struct model *m = new_model(1, MR_MIB);
    open_log(m);
    write_some(m, 3000);
    for (int producer = 1; producer < PRODUCERS; producer++)
        end_transaction(m, producer);
    struct mr_range range;
    struct mr_slice before = read_at(m->log, 0, MR_MIB), file, after;
    ASSERT_OK(
        mr_log_find_range(m->log, &(struct mr_read){0, m->end, MR_MIB, true, true}, &range, &err));
    ASSERT_OK(mr_range_load(&range, false, true, &file, &err));
    compact(m, 0);
    uint8_t *sent = mr_alloc(file.len);
    ck_assert(!file.data && mr_pread_all(file.fd, sent, file.len, file.position));
    ck_assert_mem_eq(sent, before.data, before.len);
    ASSERT_OK(mr_range_load(&range, true, true, &after, &err));
    ck_assert(after.len == (size_t)m->log->segments[0]->size && after.len < before.len / 2);
    free(sent);
    before.release(before.owner);
    file.release(file.owner);
    after.release(after.owner);
    free_model(m);
}

/* Among so many, about 40 pairs share all 32 bits of their hash. */
TEST(keys_with_one_hash_stay_apart)
{
    enum { COUNT = 600000 };
    struct mr_key_map map;
    mr_key_map_init(&map, 64 * MR_MIB);
    for (int64_t n = 0; n < 2 * (int64_t)COUNT; n++) {
        int64_t key = n % COUNT;
        mr_key_map_add(&map, &MR_BYTES(&key, sizeof key), 1);
    }
    size_t wrong = 0;
    for (size_t n = 0; n < map.record_count; n++)
        wrong += mr_key_map_is_replaced(&map, n) != (n < COUNT);
    ck_assert(map.key_count == COUNT && !wrong);
    mr_key_map_free(&map);
}
