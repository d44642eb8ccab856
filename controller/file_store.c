#include "controller/file_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/say.h"

#define NAME "metadata"
#define KIND "millrace metadata "
#define HEADING KIND "1\n"
enum { HEADING_BYTES = sizeof HEADING - 1, ENTRY_HEADER_BYTES = 12 };

static int32_t header_crc(const uint8_t *header, size_t position)
{
    return (int32_t)mr_crc32c((uint32_t)position, header, 8);
}

static void put_entry(struct mr_buf *out, size_t position, struct mr_bytes bytes)
{
    uint8_t *header = mr_buf_extend(out, ENTRY_HEADER_BYTES);
    mr_store32(header, (int32_t)bytes.len);
    mr_store32(header + 4, (int32_t)mr_crc32c(0, bytes.data, bytes.len));
    mr_store32(header + 8, header_crc(header, position));
    mr_put_bytes(out, bytes.data, bytes.len);
}

/* The length of the bytes of the entry that starts there, or 0 if no whole entry does. */
static size_t entry_len(const struct mr_buf *file, size_t position)
{
    const uint8_t *header = file->data + position;
    if (file->len - position < ENTRY_HEADER_BYTES)
        return 0;
    size_t len = (uint32_t)mr_load32(header);
    bool is_whole =
        len && len <= file->len - position - ENTRY_HEADER_BYTES &&
        mr_load32(header + 8) == header_crc(header, position) &&
        (uint32_t)mr_load32(header + 4) == mr_crc32c(0, header + ENTRY_HEADER_BYTES, len);
    return is_whole ? len : 0;
}

static ino_t inode_of(const struct mr_file_store *file)
{
    struct stat status;
    return fstatat(file->dir_fd, NAME, &status, 0) == 0 ? status.st_ino : 0;
}

static int replace(struct mr_file_store *file, const struct mr_write *write, struct mr_err *err)
{
    struct mr_buf whole = {0};
    mr_put_bytes(&whole, HEADING, HEADING_BYTES);
    put_entry(&whole, HEADING_BYTES, write->bytes);
    size_t end = whole.len;
    memset(mr_buf_extend(&whole, write->reserve_bytes), 0, write->reserve_bytes);
    ino_t before = inode_of(file);
    int rc = mr_file_replace(file->dir_fd, NAME, whole.data, whole.len, err);
    if (rc == MR_OK) {
        file->end = (int64_t)end;
        file->size = (int64_t)whole.len;
    } else if (inode_of(file) != before) { /* Which of the two would survive is unknown. */
        mr_fatal("%s", err->message);
    }
    mr_buf_free(&whole);
    return rc;
}

static bool make_room(struct mr_file_store *file, int fd, int64_t size)
{
    if (size > file->size && (errno = posix_fallocate(fd, file->size, size - file->size)))
        return false;
    file->size = MR_MAX(file->size, size);
    return true;
}

/* A write that fails part of the way leaves a torn entry, which the next one overwrites. */
static int append(struct mr_file_store *file, const struct mr_write *write, struct mr_err *err)
{
    int fd = openat(file->dir_fd, NAME, O_WRONLY | O_CLOEXEC), rc = MR_OK;
    if (fd < 0)
        return mr_err_errno(err, "open " NAME);
    struct mr_buf entry = {0};
    put_entry(&entry, (size_t)file->end, write->bytes);
    int64_t end = file->end + (int64_t)entry.len;
    bool has_room = make_room(file, fd, end + (int64_t)write->reserve_bytes) ||
                    (write->is_essential && make_room(file, fd, end));
    if (!has_room || !mr_pwrite_all(fd, entry.data, entry.len, file->end))
        rc = mr_err_errno(err, "write " NAME);
    else if (fdatasync(fd) != 0) /* The kernel drops the pages, so a retry would prove nothing. */
        mr_fatal("sync " NAME ": %s", strerror(errno));
    else
        file->end = end;
    mr_buf_free(&entry);
    close(fd);
    return rc;
}

static void write_file(struct mr_store *store, const struct mr_write *write)
{
    struct mr_file_store *file = MR_CONTAINER(store, struct mr_file_store, store);
    struct mr_err err;
    int rc =
        write->replaces_log || !file->end ? replace(file, write, &err) : append(file, write, &err);
    if (rc == MR_ERR_NO_SPACE)
        mr_err_format(&err, rc, "%s; free some, or delete a topic", err.message);
    store->on_done(store->owner, rc == MR_OK ? NULL : &err);
}

static int damaged(size_t position, struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                      "the file " NAME " is damaged at byte %zu; restore it from a backup",
                      position);
}

/* What follows the last entry is zeros, a torn entry, or proof of damage. */
static int clear_tail(struct mr_file_store *file, struct mr_buf *bytes, struct mr_err *err)
{
    size_t end = (size_t)file->end, used = bytes->len;
    while (used > end && !bytes->data[used - 1])
        used--;
    if (used == end)
        return MR_OK;
    for (size_t position = end + 1; position < used; position++)
        if (entry_len(bytes, position))
            return damaged(end, err);
    mr_warn("dropping an unfinished write of %zu bytes from the end of " NAME, used - end);
    memset(bytes->data + end, 0, used - end);
    int fd = openat(file->dir_fd, NAME, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return mr_err_errno(err, "open " NAME);
    int rc = mr_pwrite_all(fd, bytes->data + end, used - end, file->end)
                 ? MR_OK
                 : mr_err_errno(err, "write " NAME);
    close(fd);
    return rc;
}

static int load(struct mr_file_store *file, struct mr_buf *bytes, struct mr_buf *log,
                struct mr_err *err)
{
    if (bytes->len < HEADING_BYTES || memcmp(bytes->data, KIND, strlen(KIND)) != 0)
        return damaged(0, err);
    if (memcmp(bytes->data, HEADING, HEADING_BYTES) != 0)
        return mr_err_set(err, MR_ERR_UNSUPPORTED_VERSION,
                          "the file " NAME " has a newer format; run the version that wrote it");
    size_t end = HEADING_BYTES;
    for (size_t len; (len = entry_len(bytes, end)); end += ENTRY_HEADER_BYTES + len)
        mr_put_bytes(log, bytes->data + end + ENTRY_HEADER_BYTES, len);
    file->end = (int64_t)end;
    file->size = (int64_t)bytes->len;
    return end == HEADING_BYTES ? damaged(end, err) : clear_tail(file, bytes, err);
}

int mr_file_store_open(struct mr_file_store *file, int dir_fd, bool may_create, struct mr_buf *log,
                       struct mr_err *err)
{
    *file = (struct mr_file_store){.store.write = write_file, .dir_fd = dir_fd};
    if (!mr_file_exists(dir_fd, NAME))
        return may_create ? MR_OK
                          : mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                                       "the file " NAME " is missing from a data directory that is "
                                       "in use; restore it, or, if the directory is a cluster "
                                       "broker's, start with --zookeeper");
    struct mr_buf bytes = {0};
    int rc = mr_file_read_all(dir_fd, NAME, INT32_MAX, &bytes, err);
    if (rc == MR_OK)
        rc = load(file, &bytes, log, err);
    mr_buf_free(&bytes);
    /* The last process may have been killed between renaming a snapshot and syncing that. */
    return rc == MR_OK ? mr_dir_sync(dir_fd, ".", err) : rc;
}
