#include "broker/log/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/say.h"

/* A group: CRC of the rest (4), length (4), generation (8), sequence (8), and then entries.
 * An entry: topic id (16), partition (4), base offset (8), position (8), length (4), data. */
enum {
    BLOCK_BYTES = 4096,
    GROUP_HEADER_BYTES = 24,
    ENTRY_HEADER_BYTES = 44,
    MAX_GROUP_BYTES = MR_JOURNAL_MIN_BYTES / 2,
    ZEROS_BYTES = 1 << 20,
    LOOK_AHEAD_BYTES = 8 * MAX_GROUP_BYTES,
};

struct mr_journal {
    int fd;
    int64_t half_bytes;
    void (*on_filling)(void *owner);
    void *owner;
    uint8_t *group; /* Followed by ZEROS_BYTES that are never touched, and so cost no memory. */
    size_t group_bytes;
    int64_t written_bytes[2];

    pthread_mutex_t lock;
    pthread_cond_t freed;
    struct mr_journal_start start; /* Of the half in use. */
    int64_t next_sequence, used_bytes;
    bool other_half_is_free;
};

static int64_t padded(size_t len)
{
    return (int64_t)((len + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES);
}

int mr_journal_open(int dir_fd, int64_t size_bytes, void (*on_filling)(void *owner), void *owner,
                    struct mr_journal **out, struct mr_err *err)
{
    int fd = openat(dir_fd, MR_JOURNAL_FILE, O_RDWR | O_CREAT | O_DSYNC | O_CLOEXEC, 0640);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return mr_err_errno(err, "open " MR_JOURNAL_FILE);
    if (info.st_size >= MR_JOURNAL_MIN_BYTES) {
        size_bytes = info.st_size;
    } else if ((errno = posix_fallocate(fd, 0, size_bytes)) || fsync(fd) != 0) {
        mr_err_format_errno(err, "make a journal of %" PRId64 " MiB", size_bytes / MR_MIB);
        unlinkat(dir_fd, MR_JOURNAL_FILE, 0);
        close(fd);
        return mr_err_failed(err);
    }
    struct mr_journal *journal = *out = MR_NEW(struct mr_journal);
    *journal = (struct mr_journal){fd, size_bytes / 2 / BLOCK_BYTES * BLOCK_BYTES, on_filling,
                                   .owner = owner};
    journal->group = mmap(NULL, MAX_GROUP_BYTES + ZEROS_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MR_ASSERT(journal->group != MAP_FAILED);
    pthread_mutex_init(&journal->lock, NULL);
    pthread_cond_init(&journal->freed, NULL);
    return MR_OK;
}

void mr_journal_close(struct mr_journal *journal)
{
    if (!journal)
        return;
    munmap(journal->group, MAX_GROUP_BYTES + ZEROS_BYTES);
    close(journal->fd);
    free(journal);
}

static int32_t group_crc(const uint8_t *group, size_t len)
{
    return (int32_t)mr_crc32c(0, group + 4, len - 4);
}

/* Reads a group of this generation with this sequence number or a later one. Sets group_bytes to 0
 * if there is none at the position. */
static int read_group(struct mr_journal *journal, struct mr_journal_start at, int64_t position,
                      struct mr_err *err)
{
    uint8_t *group = journal->group;
    int64_t room = journal->half_bytes - position;
    journal->group_bytes = 0;
    position += at.half * journal->half_bytes;
    if (room <= 0)
        return MR_OK;
    if (!mr_pread_all(journal->fd, group, GROUP_HEADER_BYTES, position))
        return mr_err_errno(err, "read " MR_JOURNAL_FILE);
    int32_t len = mr_load32(group + 4);
    if (mr_load64(group + 8) != at.generation || mr_load64(group + 16) < at.sequence ||
        len < GROUP_HEADER_BYTES || len > MR_MIN(room, MAX_GROUP_BYTES))
        return MR_OK;
    if (!mr_pread_all(journal->fd, group, (size_t)len, position))
        return mr_err_errno(err, "read " MR_JOURNAL_FILE);
    if (mr_load32(group) == group_crc(group, (size_t)len))
        journal->group_bytes = (size_t)len;
    return MR_OK;
}

static int apply_group(const struct mr_journal *journal, mr_replay_fn *apply, void *context,
                       struct mr_err *err)
{
    struct mr_reader r =
        mr_reader(journal->group + GROUP_HEADER_BYTES, journal->group_bytes - GROUP_HEADER_BYTES);
    int rc = MR_OK;
    while (rc == MR_OK && mr_reader_left(&r)) {
        const uint8_t *id = mr_read_bytes(&r, sizeof(struct mr_id));
        struct mr_journal_entry entry = {.log.partition = mr_read32(&r)};
        entry.base_offset = mr_read64(&r);
        entry.position = mr_read64(&r);
        entry.generation = mr_read32(&r);
        entry.len = (uint32_t)mr_read32(&r);
        const uint8_t *data = mr_read_bytes(&r, entry.len);
        if (r.failed)
            return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "the journal has a malformed group");
        memcpy(&entry.log.topic_id, id, sizeof(struct mr_id));
        rc = apply(context, &entry, data, err);
    }
    return rc;
}

/* Applies one half's groups, and checks that no later group lies past the first bad one. */
static int replay_half(struct mr_journal *journal, struct mr_journal_start *at, mr_replay_fn *apply,
                       void *context, struct mr_err *err)
{
    int64_t good_bytes = 0;
    for (int64_t position = 0; position < good_bytes + LOOK_AHEAD_BYTES;) {
        if (read_group(journal, *at, position, err) != MR_OK)
            return err->code;
        if (!journal->group_bytes) {
            position += BLOCK_BYTES;
            continue;
        }
        if (position != good_bytes || mr_load64(journal->group + 16) != at->sequence)
            return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                              "the journal is damaged before byte %" PRId64,
                              at->half * journal->half_bytes + position);
        if (at->sequence >= at->first_needed && apply_group(journal, apply, context, err) != MR_OK)
            return err->code;
        position = good_bytes += padded(journal->group_bytes);
        at->sequence++;
    }
    return MR_OK;
}

int mr_journal_replay(struct mr_journal *journal, struct mr_journal_start start,
                      mr_replay_fn *apply, void *context, struct mr_err *err)
{
    int rc = replay_half(journal, &start, apply, context, err);
    start.half = !start.half;
    if (rc == MR_OK)
        rc = replay_half(journal, &start, apply, context, err);
    journal->group_bytes = 0;
    posix_fadvise(journal->fd, 0, 0, POSIX_FADV_DONTNEED);
    return rc;
}

uint8_t *mr_journal_add(struct mr_journal *journal, const struct mr_journal_entry *entry)
{
    MR_ASSERT(entry->len <= MR_JOURNAL_MAX_DATA_BYTES);
    if (journal->group_bytes + ENTRY_HEADER_BYTES + entry->len > MAX_GROUP_BYTES)
        mr_journal_commit(journal);
    uint8_t *at = journal->group + MR_MAX(journal->group_bytes, GROUP_HEADER_BYTES);
    memcpy(at, &entry->log.topic_id, sizeof(struct mr_id));
    mr_store32(at + 16, entry->log.partition);
    mr_store64(at + 20, entry->base_offset);
    mr_store64(at + 28, entry->position);
    mr_store32(at + 36, entry->generation);
    mr_store32(at + 40, (int32_t)entry->len);
    journal->group_bytes = (size_t)(at - journal->group) + ENTRY_HEADER_BYTES + entry->len;
    return at + ENTRY_HEADER_BYTES;
}

static void turn(struct mr_journal *journal)
{
    journal->start.half = !journal->start.half;
    journal->start.sequence = journal->next_sequence;
    journal->used_bytes = 0;
    journal->other_half_is_free = false;
}

/* Returns the position in the half, and numbers the group. */
static int64_t reserve(struct mr_journal *journal, int64_t len, int *half)
{
    bool turned = false;
    pthread_mutex_lock(&journal->lock);
    while (journal->used_bytes + len > journal->half_bytes) {
        if ((turned = journal->other_half_is_free))
            turn(journal);
        else
            pthread_cond_wait(&journal->freed, &journal->lock);
    }
    int64_t position = journal->used_bytes;
    journal->used_bytes += len;
    *half = journal->start.half;
    mr_store64(journal->group + 8, journal->start.generation);
    mr_store64(journal->group + 16, journal->next_sequence++);
    pthread_mutex_unlock(&journal->lock);
    if (turned)
        journal->on_filling(journal->owner);
    return position;
}

void mr_journal_commit(struct mr_journal *journal)
{
    size_t len = journal->group_bytes;
    if (!len)
        return;
    int half;
    int64_t size = padded(len), position = reserve(journal, size, &half);
    memset(journal->group + len, 0, (size_t)size - len);
    mr_store32(journal->group + 4, (int32_t)len);
    mr_store32(journal->group, group_crc(journal->group, len));

    /* The first write to a block also changes the file's metadata, which doubles its cost. So a
     * small group that reaches new blocks writes those of the next few hundred as well. */
    int64_t end = position + size, zeros = 0;
    if (end > journal->written_bytes[half]) {
        zeros = size > ZEROS_BYTES / 8 ? 0 : MR_MIN(ZEROS_BYTES, journal->half_bytes - end);
        journal->written_bytes[half] = end + zeros;
    }
    struct iovec parts[] = {{journal->group, (size_t)size},
                            {journal->group + MAX_GROUP_BYTES, (size_t)zeros}};
    errno = EIO; /* For a short write. */
    if (pwritev(journal->fd, parts, 2, half * journal->half_bytes + position) != size + zeros)
        mr_fatal("write " MR_JOURNAL_FILE
                 ": %s; stopping, so as to acknowledge nothing that may not be on disk",
                 strerror(errno));
    journal->group_bytes = 0;
}

struct mr_journal_start mr_journal_turn(struct mr_journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    if (!journal->start.generation) {
        journal->start.generation = mr_load64(mr_id_random().bytes + 8);
        /* Only speed rests on this: O_DSYNC makes a write durable on any file system. */
        fcntl(journal->fd, F_SETFL, O_DIRECT);
    }
    if (journal->other_half_is_free)
        turn(journal);
    struct mr_journal_start start = journal->start;
    start.first_needed = journal->next_sequence;
    pthread_mutex_unlock(&journal->lock);
    return start;
}

void mr_journal_free_half(struct mr_journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    journal->other_half_is_free = true;
    pthread_mutex_unlock(&journal->lock);
    pthread_cond_signal(&journal->freed);
}
