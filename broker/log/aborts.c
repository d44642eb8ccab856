#include "broker/log/aborts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "broker/log/disk_state.h"
#include "broker/log/reader.h"
#include "common/base/file.h"
#include "common/base/say.h"

enum {
    NUMBERS_BYTES = 32,
    ENTRY_BYTES = NUMBERS_BYTES + 4, /* With a checksum. */
    ENTRIES_PER_READ = 128,
    MIN_ENTRIES_TO_FILE = 64, /* Fewer stay in the checkpoint, which saves a file's sync. */
};

static void put_abort(struct mr_buf *out, const struct mr_abort *abort)
{
    mr_put64(out, abort->producer_id);
    mr_put64(out, abort->first_offset);
    mr_put64(out, abort->marker_offset);
    mr_put64(out, abort->stable_offset);
}

static struct mr_abort load_abort(const uint8_t *at)
{
    return (struct mr_abort){mr_load64(at), mr_load64(at + 8), mr_load64(at + 16),
                             mr_load64(at + 24)};
}

static struct mr_path file_path(const struct mr_log *log)
{
    struct mr_path path = mr_log_path(&log->name);
    size_t len = strlen(path.text);
    snprintf(path.text + len, sizeof path.text - len, "/aborted");
    return path;
}

/* Unpin it afterwards, unless this returns -1. */
static int open_file(struct mr_log *log, int flags)
{
    if (mr_open_file_pin(&log->aborts.file))
        return log->aborts.file.fd;
    int fd = openat(log->disk->dir_fd, file_path(log).text, O_RDWR | O_CLOEXEC | flags, 0640);
    return fd < 0 ? -1 : mr_open_files_add(&log->disk->open_files, &log->aborts.file, fd);
}

/* Fails with CORRUPT_MESSAGE if the file is at fault. */
static int read_entries(struct mr_log *log, int64_t index, int64_t count, bool may_wait,
                        struct mr_abort *entries, struct mr_err *err)
{
    uint8_t bytes[ENTRIES_PER_READ * ENTRY_BYTES];
    size_t len = (size_t)count * ENTRY_BYTES;
    int fd = open_file(log, 0);
    if (fd < 0)
        return mr_err_set(err,
                          errno == ENOENT ? MR_ERR_CORRUPT_MESSAGE : MR_ERR_KAFKA_STORAGE_ERROR,
                          "open %s: %s", file_path(log).text, strerror(errno));
    ssize_t got = preadv2(fd, &(struct iovec){bytes, len}, 1, index * ENTRY_BYTES, RWF_NOWAIT);
    bool would_wait = !may_wait && got != (ssize_t)len && (got >= 0 || errno != EOPNOTSUPP);
    bool is_good =
        got == (ssize_t)len || (!would_wait && mr_pread_all(fd, bytes, len, index * ENTRY_BYTES));
    mr_open_file_unpin(&log->aborts.file);
    if (would_wait)
        return mr_err_set(err, MR_READ_WOULD_WAIT, "not in memory");
    for (const uint8_t *at = bytes; is_good && at < bytes + len; at += ENTRY_BYTES) {
        is_good = mr_load32(at + NUMBERS_BYTES) == (int32_t)mr_crc32c(0, at, NUMBERS_BYTES);
        *entries++ = load_abort(at);
    }
    return is_good ? MR_OK
                   : mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                                "%s is damaged; the broker's next start makes it again",
                                file_path(log).text);
}

static void suspect(struct mr_log *log, struct mr_err *err)
{
    if (err->code == MR_ERR_CORRUPT_MESSAGE && !log->aborts.is_suspect) {
        log->aborts.is_suspect = true;
        mr_error("%s", err->message);
        if (log->has_copies)
            log->disk->config.on_suspicion(log->disk->config.owner);
    }
    err->code = MR_ERR_KAFKA_STORAGE_ERROR;
}

/* Raises *low to the first entry below high whose marker is at the offset or after it. */
static int search_file(struct mr_log *log, int64_t *low, int64_t high, int64_t offset,
                       bool may_wait, struct mr_err *err)
{
    while (*low < high) {
        int64_t middle = (*low + high) / 2;
        struct mr_abort abort = {0};
        if (read_entries(log, middle, 1, may_wait, &abort, err) != MR_OK)
            return err->code;
        if (abort.marker_offset < offset)
            *low = middle + 1;
        else
            high = middle;
    }
    return MR_OK;
}

static size_t count_recent_before(const struct mr_aborts *aborts, int64_t offset)
{
    size_t low = 0;
    for (size_t high = aborts->recent_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (aborts->recent[middle].marker_offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct finding {
    int64_t to;
    struct mr_abort *list;
    size_t count;
};

/* Returns whether later entries can overlap too. */
static bool gather(struct finding *finding, const struct mr_abort *entries, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        if (entries[i].first_offset < finding->to)
            MR_PUSH(finding->list, finding->count, entries[i]);
        if (entries[i].stable_offset >= finding->to)
            return false;
    }
    return true;
}

static int gather_filed(struct mr_log *log, struct finding *finding, int64_t at, int64_t end,
                        int64_t from, bool may_wait, struct mr_err *err)
{
    int rc = search_file(log, &at, end, from, may_wait, err);
    for (; rc == MR_OK && at < end; at += ENTRIES_PER_READ) {
        struct mr_abort entries[ENTRIES_PER_READ] = {0};
        int64_t count = MR_MIN(end - at, ENTRIES_PER_READ);
        rc = read_entries(log, at, count, may_wait, entries, err);
        if (rc == MR_OK && !gather(finding, entries, 0, (size_t)count))
            break;
    }
    return rc;
}

static int compare_first_offsets(const void *left, const void *right)
{
    const struct mr_abort *a = left, *b = right;
    return (a->first_offset > b->first_offset) - (a->first_offset < b->first_offset);
}

int mr_log_find_aborts(struct mr_log *log, int64_t from, int64_t to, bool may_wait,
                       struct mr_abort **list, size_t *count, struct mr_err *err)
{
    struct mr_aborts *aborts = &log->aborts;
    struct finding finding = {.to = to};
    uint32_t era;
    int rc = MR_OK;
    pthread_mutex_lock(&log->lock);
    do {
        era = aborts->era;
        from = MR_MAX(from, aborts->from_offset);
        finding.count = 0;
        gather(&finding, aborts->recent, count_recent_before(aborts, from), aborts->recent_count);
        int64_t first = aborts->first, end = aborts->last_filed_offset < from ? 0 : aborts->filed;
        pthread_mutex_unlock(&log->lock);
        rc = gather_filed(log, &finding, first, end, from, may_wait, err);
        pthread_mutex_lock(&log->lock);
    } while (era != aborts->era);
    if (rc != MR_OK && rc != MR_READ_WOULD_WAIT)
        suspect(log, err);
    pthread_mutex_unlock(&log->lock);
    if (finding.count)
        qsort(finding.list, finding.count, sizeof *finding.list, compare_first_offsets);
    *list = finding.list;
    *count = rc == MR_OK ? finding.count : 0;
    return rc;
}

static void drop_recent(struct mr_aborts *aborts, size_t count)
{
    struct mr_abort *old = aborts->recent;
    size_t old_count = aborts->recent_count;
    if (!count)
        return;
    aborts->recent = NULL;
    aborts->recent_count = 0;
    for (size_t i = count; i < old_count; i++)
        MR_PUSH(aborts->recent, aborts->recent_count, old[i]);
    free(old);
}

void mr_log_forget_aborts(struct mr_log *log, int64_t offset)
{
    struct mr_aborts *aborts = &log->aborts;
    if (offset <= aborts->from_offset)
        return;
    aborts->from_offset = offset;
    aborts->era++;
    drop_recent(aborts, count_recent_before(aborts, offset));
}

bool mr_log_unabort(struct mr_log *log, int64_t offset, struct mr_abort *abort)
{
    struct mr_aborts *aborts = &log->aborts;
    struct mr_err err;
    aborts->era++;
    aborts->from_offset = MR_MIN(aborts->from_offset, offset);
    if (aborts->recent_count) {
        *abort = aborts->recent[aborts->recent_count - 1];
        aborts->recent_count -= abort->marker_offset >= offset;
        return abort->marker_offset >= offset;
    }
    if (aborts->first == aborts->filed || aborts->last_filed_offset < offset)
        return false;
    if (read_entries(log, aborts->filed - 1, 1, true, abort, &err) != MR_OK) {
        err.code = MR_ERR_CORRUPT_MESSAGE; /* Whatever the cause, the list is now wrong. */
        suspect(log, &err);
        return false;
    }
    aborts->last_filed_offset = abort->marker_offset;
    aborts->filed -= abort->marker_offset >= offset;
    return abort->marker_offset >= offset;
}

void mr_log_clear_aborts(struct mr_log *log)
{
    struct mr_aborts *aborts = &log->aborts;
    mr_open_files_forget(&log->disk->open_files, &aborts->file);
    free(aborts->recent);
    aborts->recent = NULL;
    aborts->recent_count = 0;
    aborts->first = aborts->filed;
    aborts->is_suspect = false;
    aborts->era++;
}

bool mr_log_aborts_are_whole(struct mr_log *log)
{
    const struct mr_aborts *aborts = &log->aborts;
    struct stat info;
    return !aborts->is_suspect &&
           (aborts->first == aborts->filed ||
            (fstatat(log->disk->dir_fd, file_path(log).text, &info, 0) == 0 &&
             info.st_size >= aborts->filed * ENTRY_BYTES));
}

/* A failure costs only memory: the entries stay in the checkpoint, and are written again. */
static bool extend_file(struct mr_log *log, const struct mr_buf *entries, int64_t index)
{
    int fd = open_file(log, O_CREAT);
    if (fd < 0)
        return false;
    bool is_stored =
        mr_pwrite_all(fd, entries->data, entries->len, index * ENTRY_BYTES) && fdatasync(fd) == 0 &&
        mr_dir_sync(log->disk->dir_fd, mr_log_path(&log->name).text, &(struct mr_err){0}) == MR_OK;
    mr_open_file_unpin(&log->aborts.file);
    return is_stored;
}

void mr_log_file_aborts(struct mr_log *log)
{
    struct mr_aborts *aborts = &log->aborts;
    struct mr_buf entries = {0};
    pthread_mutex_lock(&log->lock);
    mr_log_forget_aborts(log, log->start_offset);
    /* Until a cut is stored, the last checkpoint needs the entries that it took out of the file. */
    bool may_file = log->cut_stage == MR_CUT_NONE && !log->damage;
    size_t count = may_file ? count_recent_before(aborts, log->high_watermark) : 0;
    for (size_t i = 0; count >= MIN_ENTRIES_TO_FILE && i < count; i++) {
        put_abort(&entries, &aborts->recent[i]);
        mr_put32(&entries,
                 (int32_t)mr_crc32c(0, entries.data + entries.len - NUMBERS_BYTES, NUMBERS_BYTES));
    }
    int64_t first = aborts->first, filed = aborts->filed, from = aborts->from_offset;
    uint32_t era = aborts->era;
    pthread_mutex_unlock(&log->lock);

    bool has_searched =
        from && search_file(log, &first, filed, from, true, &(struct mr_err){0}) == MR_OK;
    bool has_filed = entries.len && extend_file(log, &entries, filed);
    mr_buf_free(&entries);

    pthread_mutex_lock(&log->lock);
    if (has_filed && era == aborts->era) {
        aborts->filed += (int64_t)count;
        aborts->last_filed_offset = aborts->recent[count - 1].marker_offset;
        drop_recent(aborts, count);
    }
    if (has_searched && first > aborts->first) {
        aborts->first = first;
        aborts->era++;
    }
    aborts->storing_first = aborts->first;
    pthread_mutex_unlock(&log->lock);
}

void mr_log_trim_aborts(struct mr_log *log)
{
    struct mr_aborts *aborts = &log->aborts;
    int fd = aborts->hole < aborts->storing_first ? open_file(log, 0) : -1;
    if (fd < 0)
        return;
    aborts->hole = aborts->storing_first;
    /* Where the file system has no holes, the space stays in use. */
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, aborts->hole * ENTRY_BYTES);
    mr_open_file_unpin(&aborts->file);
}

void mr_aborts_save(const struct mr_aborts *aborts, struct mr_buf *out)
{
    mr_put_uvarint(out, (uint64_t)aborts->from_offset);
    mr_put_uvarint(out, (uint64_t)aborts->first);
    mr_put_uvarint(out, (uint64_t)aborts->filed);
    mr_put_uvarint(out, (uint64_t)aborts->last_filed_offset);
    mr_put8(out, aborts->is_suspect);
    mr_put_uvarint(out, aborts->recent_count);
    for (size_t i = 0; i < aborts->recent_count; i++)
        put_abort(out, &aborts->recent[i]);
}

void mr_aborts_load(struct mr_aborts *aborts, struct mr_reader *r)
{
    aborts->from_offset = (int64_t)mr_read_uvarint(r);
    aborts->first = (int64_t)mr_read_uvarint(r);
    aborts->filed = (int64_t)mr_read_uvarint(r);
    aborts->last_filed_offset = (int64_t)mr_read_uvarint(r);
    aborts->is_suspect = mr_read8(r);
    const uint8_t *at;
    for (uint64_t left = mr_read_uvarint(r); left && (at = mr_read_bytes(r, NUMBERS_BYTES)); left--)
        MR_PUSH(aborts->recent, aborts->recent_count, load_abort(at));
}
