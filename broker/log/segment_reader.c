#include "broker/log/segment_reader.h"

#include <errno.h>
#include <sys/uio.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/record/check.h"

enum {
    ENTRIES_PER_READ = 170,
    CUT_SHADOW_MS = 5000,
    FIRST_WALK_BYTES = 8192,
    MAX_WALK_BYTES = 256 * 1024
};

/* A log that has copies gets repaired, and its clients may try again meanwhile. */
static int found_bad_bytes(struct mr_segment *segment, int code_if_alone, struct mr_err *err)
{
    struct mr_log *log = segment->log;
    pthread_mutex_lock(&log->lock);
    bool has_copies = log->has_copies;
    bool may_be_cut = log->cut_stage != MR_CUT_NONE || segment->is_dropped ||
                      (log->last_cut_ms && mr_now_ms() - log->last_cut_ms < CUT_SHADOW_MS);
    pthread_mutex_unlock(&log->lock);
    if (may_be_cut) /* A read that began before a cut can fail with nothing wrong. */
        return err->code = MR_ERR_NOT_LEADER_OR_FOLLOWER;
    mr_segment_fail(segment, err);
    if (has_copies)
        mr_segment_suspect(segment);
    return has_copies ? err->code : (err->code = code_if_alone);
}

static int read_file(struct mr_segment *segment, enum mr_segment_file which, void *to, size_t len,
                     int64_t position, bool may_wait, struct mr_err *err)
{
    int fd = mr_segment_open(segment, which, false, err), rc = MR_OK;
    if (fd < 0)
        return errno == ENOENT ? found_bad_bytes(segment, MR_ERR_KAFKA_STORAGE_ERROR, err)
                               : mr_segment_fail(segment, err);
    ssize_t got = preadv2(fd, &(struct iovec){to, len}, 1, position, RWF_NOWAIT);
    /* A file system that cannot tell (tmpfs, for one) is read as if the bytes were in memory. */
    bool is_cold = got != (ssize_t)len && (got >= 0 || errno != EOPNOTSUPP);
    if (is_cold && which == MR_SEGMENT_LOG) {
        pthread_mutex_lock(&segment->log->lock);
        segment->unchecked_size = segment->size;
        pthread_mutex_unlock(&segment->log->lock);
    }
    if (is_cold && !may_wait) {
        rc = err->code = MR_READ_WOULD_WAIT;
    } else if (got != (ssize_t)len && !mr_pread_all(fd, to, len, position)) {
        mr_err_format_errno(err, "read %s", mr_segment_path(segment, which).text);
        rc = found_bad_bytes(segment, MR_ERR_KAFKA_STORAGE_ERROR, err);
    }
    mr_segment_close(segment, which);
    return rc;
}

int mr_segment_read(struct mr_segment *segment, void *to, size_t len, int64_t position,
                    bool may_wait, struct mr_err *err)
{
    return read_file(segment, MR_SEGMENT_LOG, to, len, position, may_wait, err);
}

/* Counts the entries whose key is at most the value, and sets *best to the last, if there is one.
 */
static int64_t search(const struct mr_index_entry *entries, int64_t count, enum mr_index_key key,
                      int64_t value, struct mr_index_entry *best)
{
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (mr_index_get(&entries[middle], key) <= value)
            low = middle + 1;
        else
            high = middle;
    }
    if (low)
        *best = entries[low - 1];
    return low;
}

/* The same over the whole index. Keys rise about evenly, so every other read of the file is a guess
 * by proportion; the rest halve the span. */
static int look_up(struct mr_segment *segment, enum mr_index_key key, int64_t value, bool may_wait,
                   struct mr_index_entry *best, int64_t *found, struct mr_err *err)
{
    *best = mr_index_entry(segment->base_offset, 0, INT64_MIN);
    pthread_mutex_lock(&segment->log->lock);
    int64_t in_memory = search(segment->entries, (int64_t)segment->entry_count, key, value, best);
    int64_t high = segment->filed_entry_count + in_memory, low = in_memory ? high : 0;
    double high_key = low < high ? (double)mr_index_get(&segment->entries[0], key) : 0;
    pthread_mutex_unlock(&segment->log->lock);

    for (bool guess = true; low < high; guess = !guess) {
        struct mr_index_entry block[ENTRIES_PER_READ];
        double low_key = (double)mr_index_get(best, key), span = high_key - low_key;
        double share = guess && span > 0 ? ((double)value - low_key) / span : 0.5;
        int64_t count = MR_MIN(high - low, ENTRIES_PER_READ);
        int64_t first = low + (int64_t)(MR_MAX(MR_MIN(share, 1), 0) * (double)(high - low - count));
        if (read_file(segment, MR_SEGMENT_INDEX, block, (size_t)count * sizeof *block,
                      first * MR_INDEX_ENTRY_BYTES, may_wait, err) != MR_OK)
            return mr_err_failed(err);
        int64_t within = search(block, count, key, value, best);
        if (within)
            low = first + within;
        if (within < count) {
            high = first + within;
            high_key = (double)mr_index_get(&block[within], key);
        }
    }
    *found = low;
    return MR_OK;
}

int mr_segment_find_entry(struct mr_segment *segment, int64_t position,
                          struct mr_index_entry *entry, int64_t *count, struct mr_err *err)
{
    return look_up(segment, MR_INDEX_POSITION, position, true, entry, count, err);
}

static bool reaches_past(const uint8_t *batch, int64_t position, enum mr_index_key key,
                         int64_t value)
{
    switch (key) {
    case MR_INDEX_OFFSET: return mr_batch_next_offset(batch) > value;
    case MR_INDEX_POSITION: return position + (int64_t)mr_batch_size(batch) > value;
    case MR_INDEX_MAX_EARLIER_TIMESTAMP: return mr_batch_max_timestamp(batch) > value;
    }
    return false;
}

/* It starts within one interval of an index entry, or it would have an entry itself. */
int mr_snapshot_find(const struct mr_snapshot *s, enum mr_index_key key, int64_t value,
                     struct mr_batch_place *place, struct mr_err *err)
{
    struct mr_index_entry entry;
    if (look_up(s->segment, key, value, s->may_wait, &entry, &(int64_t){0}, err) != MR_OK)
        return mr_err_failed(err);
    int64_t start = mr_index_get(&entry, MR_INDEX_POSITION);
    int64_t offset = mr_index_get(&entry, MR_INDEX_OFFSET);
    uint8_t window[MR_INDEX_INTERVAL_BYTES + MR_BATCH_HEADER_BYTES];
    int64_t len = start < 0 ? 0 : MR_MIN(s->size - start, (int64_t)sizeof window);
    if (len > 0 && read_file(s->segment, MR_SEGMENT_LOG, window, (size_t)len, start, s->may_wait,
                             err) != MR_OK)
        return mr_err_failed(err);
    for (int64_t at = 0; at + MR_BATCH_HEADER_BYTES <= len; at += place->size) {
        const uint8_t *batch = window + at;
        *place = (struct mr_batch_place){start + at, (int64_t)mr_batch_size(batch),
                                         mr_batch_base_offset(batch), mr_batch_next_offset(batch)};
        if (!mr_segment_admits(s->segment, offset, batch) || place->size < MR_BATCH_HEADER_BYTES ||
            place->size > s->size - place->position)
            break;
        if (reaches_past(batch, place->position, key, value))
            return MR_OK;
        offset = mr_batch_next_offset(batch);
    }
    mr_err_format(err, MR_ERR_KAFKA_STORAGE_ERROR,
                  "%s or its index is damaged near offset %" PRId64
                  "; to rebuild the index, remove it while the broker is stopped",
                  mr_segment_path(s->segment, MR_SEGMENT_LOG).text, offset);
    return found_bad_bytes(s->segment, MR_ERR_KAFKA_STORAGE_ERROR, err);
}

/* A checksum covers neither the offset nor the leader epoch. */
static bool is_good(const struct mr_segment *segment, int64_t offset, const uint8_t *batch,
                    size_t len)
{
    if (mr_batch_check_crc(batch, len, &(struct mr_err){0}) != MR_OK ||
        !mr_segment_admits(segment, offset, batch))
        return false;
    struct mr_log *log = segment->log;
    pthread_mutex_lock(&log->lock);
    int64_t next_offset = mr_batch_next_offset(batch);
    /* What lies before the start is never served, and its epochs may be forgotten. */
    bool fits = next_offset <= log->start_offset ||
                (next_offset <= segment->end_offset &&
                 mr_batch_leader_epoch(batch) == mr_epochs_at(&log->epochs, next_offset - 1));
    pthread_mutex_unlock(&log->lock);
    return fits;
}

static int found_bad_batch(struct mr_segment *segment, const uint8_t *batch, struct mr_err *err)
{
    mr_err_format(err, MR_ERR_CORRUPT_MESSAGE,
                  "%s is damaged: the batch of offsets %" PRId64 " to %" PRId64
                  " fails its checksum",
                  mr_segment_path(segment, MR_SEGMENT_LOG).text, mr_batch_base_offset(batch),
                  mr_wrapping_add(mr_batch_next_offset(batch), -1));
    return found_bad_bytes(segment, MR_ERR_CORRUPT_MESSAGE, err);
}

int mr_segment_check(struct mr_segment *segment, const uint8_t *data, size_t *len,
                     struct mr_err *err)
{
    size_t good = 0;
    for (int64_t offset = mr_batch_base_offset(data);
         good < *len && is_good(segment, offset, data + good, *len - good);
         good += mr_batch_size(data + good))
        offset = mr_batch_next_offset(data + good);
    return (*len = good) ? MR_OK : found_bad_batch(segment, data, err);
}

int mr_walk_start(struct mr_walk *walk, struct mr_snapshot snapshot, int64_t offset,
                  struct mr_err *err)
{
    struct mr_batch_place first = {0, .base_offset = snapshot.segment->base_offset};
    if (offset >= snapshot.end_offset)
        first.position = snapshot.size;
    else if (offset > first.base_offset &&
             mr_snapshot_find(&snapshot, MR_INDEX_OFFSET, offset, &first, err) != MR_OK)
        return mr_err_failed(err);
    *walk = (struct mr_walk){snapshot, first.position, first.base_offset, walk->buf,
                             .read_bytes = FIRST_WALK_BYTES};
    walk->buf.len = 0;
    return MR_OK;
}

/* Gets that many bytes into the buffer after at, or all that the segment has left. */
static int fill(struct mr_walk *walk, size_t need, struct mr_err *err)
{
    struct mr_buf *buf = &walk->buf;
    size_t held = buf->len - walk->at;
    if (held >= need)
        return MR_OK;
    if (held)
        memmove(buf->data, buf->data + walk->at, held);
    walk->position += (int64_t)walk->at;
    walk->at = 0;
    buf->len = held;
    int64_t from = walk->position + (int64_t)held;
    size_t len =
        MR_MIN(MR_MAX(need - held, walk->read_bytes), (size_t)(walk->snapshot.size - from));
    walk->read_bytes = MR_MIN(2 * walk->read_bytes, MAX_WALK_BYTES);
    return mr_segment_read(walk->snapshot.segment, mr_buf_extend(buf, len), len, from, true, err);
}

const uint8_t *mr_walk_next(struct mr_walk *walk, struct mr_err *err)
{
    size_t left = (size_t)(walk->snapshot.size - walk->position) - walk->at;
    err->code = MR_OK;
    if (!left || fill(walk, MR_BATCH_HEADER_BYTES, err) != MR_OK)
        return NULL;
    size_t size = left < MR_BATCH_HEADER_BYTES ? left : mr_batch_size(walk->buf.data + walk->at);
    if (size <= left && fill(walk, size, err) != MR_OK)
        return NULL;
    const uint8_t *batch = walk->buf.data + walk->at;
    if (!is_good(walk->snapshot.segment, walk->offset, batch, walk->buf.len - walk->at)) {
        mr_buf_reserve(&walk->buf, MR_BATCH_HEADER_BYTES); /* The message reads a whole header. */
        found_bad_batch(walk->snapshot.segment, walk->buf.data + walk->at, err);
        return NULL;
    }
    walk->at += size;
    walk->offset = mr_batch_next_offset(batch);
    return batch;
}
