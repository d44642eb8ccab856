#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/file.h"
#include "controller/file_store.h"
#include "tests/unit/unit.h"

enum { RESERVE_BYTES = 100 };

static void on_done(void *code, const struct mr_err *err)
{
    *(int *)code = err ? err->code : MR_OK;
}

static int put(struct mr_file_store *file, const char *text, struct mr_write write)
{
    int code = MR_ERR_TIMED_OUT;
    write.bytes = MR_STR(text);
    write.reserve_bytes = RESERVE_BYTES;
    file->store.on_done = on_done;
    file->store.owner = &code;
    file->store.write(&file->store, &write);
    return code;
}

static void append(struct mr_file_store *file, const char *text)
{
    ck_assert_int_eq(put(file, text, (struct mr_write){0}), MR_OK);
}

static int reopen(struct mr_file_store *file, const char *expected, struct mr_err *err)
{
    struct mr_buf log = {0};
    int rc = mr_file_store_open(file, file->dir_fd, false, &log, err);
    mr_put8(&log, 0);
    if (rc == MR_OK)
        ck_assert_str_eq((char *)log.data, expected);
    mr_buf_free(&log);
    return rc;
}

static struct mr_file_store new_store(void)
{
    struct mr_file_store file;
    int dir_fd = open(mr_test_dir(), O_RDONLY | O_DIRECTORY);
    ASSERT_OK(mr_file_store_open(&file, dir_fd, true, &(struct mr_buf){0}, &err));
    return file;
}

static void flip(const struct mr_file_store *file, int64_t position)
{
    int fd = openat(file->dir_fd, "metadata", O_RDWR);
    uint8_t byte;
    ck_assert(mr_pread_all(fd, &byte, 1, position));
    byte ^= 0x40;
    ck_assert(mr_pwrite_all(fd, &byte, 1, position));
    close(fd);
}

TEST(appends_add_up_and_a_snapshot_replaces_them)
{
    struct mr_file_store file = new_store();
    ASSERT_FAILS(reopen(&file, "", &err), MR_ERR_CORRUPT_MESSAGE, "missing");
    append(&file, "one ");
    append(&file, "two");
    ASSERT_OK(reopen(&file, "one two", &err));
    ck_assert_int_eq(put(&file, "all ", (struct mr_write){.replaces_log = true}), MR_OK);
    append(&file, "three");
    ASSERT_OK(reopen(&file, "all three", &err));
}

TEST(any_bad_byte_before_the_last_entry_stops_the_start)
{
    struct mr_file_store file = new_store();
    append(&file, "one ");
    append(&file, "two ");
    int64_t last = file.end;
    append(&file, "three");
    for (int64_t position = 0; position < last; position++) {
        flip(&file, position);
        ck_assert_int_ne(reopen(&file, "", &(struct mr_err){0}), MR_OK);
        flip(&file, position);
    }
    ASSERT_OK(reopen(&file, "one two three", &err));
}

TEST(first_entry_is_never_taken_for_a_torn_one)
{
    struct mr_file_store file = new_store();
    append(&file, "one");
    flip(&file, file.end - 1);
    ASSERT_FAILS(reopen(&file, "", &err), MR_ERR_CORRUPT_MESSAGE, "damaged");
}

TEST_EACH(torn_last_entry_is_dropped_and_written_over, 2)
{
    struct mr_file_store file = new_store();
    append(&file, "one ");
    append(&file, "a long entry that is torn");
    int fd = openat(file.dir_fd, "metadata", O_WRONLY);
    if (_i)
        ck_assert_int_eq(ftruncate(fd, file.end - 3), 0);
    else
        flip(&file, file.end - 3);
    ASSERT_OK(reopen(&file, "one ", &err));
    append(&file, "two");
    ASSERT_OK(reopen(&file, "one two", &err));
}

TEST(file_that_cannot_grow_takes_only_essential_writes_and_recovers)
{
    struct mr_file_store file = new_store();
    static char large[1 << 16]; /* So that the limit leaves room for Check's own files. */
    memset(large, 'x', sizeof large - 8);
    append(&file, large);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)file.size, usual.rlim_max});
    ck_assert_int_ne(put(&file, "refused", (struct mr_write){0}), MR_OK);
    ck_assert_int_eq(put(&file, "a", (struct mr_write){.is_essential = true}), MR_OK);
    ck_assert_int_ne(put(&file, large, (struct mr_write){.is_essential = true}), MR_OK);
    memcpy(large + strlen(large), "ab", 3);
    ck_assert_int_ne(put(&file, large, (struct mr_write){.replaces_log = true}), MR_OK);
    setrlimit(RLIMIT_FSIZE, &usual);
    append(&file, "b");
    ASSERT_OK(reopen(&file, large, &err));
}
