#include "broker/log/reader.h"

#include <errno.h>
#include <sys/uio.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/record/check.h"
#include "common/record/records.h"

enum {
    ENTRIES_PER_READ = 170,
    /* Below this, copying a range so that it leaves in one write with the others beats sendfile. */
    MIN_SENDFILE_BYTES = 32 * 1024,
    CUT_SHADOW_MS = 5000,
};

/* A segment as it was at one moment. Those bytes never change, so reading them needs no lock. */
struct snapshot {
    struct mr_segment *segment;
    int64_t size, end_offset;
    bool may_wait;
};

struct batch_place {
    int64_t position, size, base_offset, next_offset;
};

static struct snapshot snapshot_of(struct mr_segment *segment, bool may_wait)
{
    return (struct snapshot){segment, segment->size, segment->end_offset, may_wait};
}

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

/* Finds the first batch that reaches past an offset, position or time. The segment must have one.
 * It starts within one interval of an index entry, or it would have an entry itself. */
static int find_batch(const struct snapshot *s, enum mr_index_key key, int64_t value,
                      struct batch_place *place, struct mr_err *err)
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
        *place = (struct batch_place){start + at, (int64_t)mr_batch_size(batch),
                                      mr_batch_base_offset(batch), mr_batch_next_offset(batch)};
        if (mr_batch_base_offset(batch) != offset || place->size < MR_BATCH_HEADER_BYTES ||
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

static struct mr_segment *segment_holding(const struct mr_log *log, int64_t offset)
{
    size_t low = 0;
    for (size_t high = log->segment_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (log->segments[middle]->end_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return log->segments[low];
}

int mr_log_find_range(struct mr_log *log, const struct mr_read *read, struct mr_range *range,
                      struct mr_err *err)
{
    pthread_mutex_lock(&log->lock);
    struct snapshot s = snapshot_of(segment_holding(log, read->offset), read->may_wait);
    pthread_mutex_unlock(&log->lock);

    struct batch_place first, limit = {s.size, .base_offset = s.end_offset};
    if (find_batch(&s, MR_INDEX_OFFSET, read->offset, &first, err) != MR_OK ||
        (read->end_offset < s.end_offset &&
         find_batch(&s, MR_INDEX_OFFSET, read->end_offset, &limit, err) != MR_OK))
        return mr_err_failed(err);
    struct batch_place end = limit;
    int64_t max_bytes = (int64_t)read->max_bytes;
    if (first.size > max_bytes)
        end = (struct batch_place){first.position + (read->at_least_one ? first.size : 0),
                                   .base_offset = first.next_offset};
    else if (limit.position - first.position > max_bytes &&
             find_batch(&s, MR_INDEX_POSITION, first.position + max_bytes, &end, err) != MR_OK)
        return mr_err_failed(err);
    *range = (struct mr_range){s.segment, first.position, (size_t)(end.position - first.position),
                               end.position < limit.position || s.end_offset < read->end_offset,
                               end.base_offset};
    return MR_OK;
}

int mr_range_copy(const struct mr_range *range, uint8_t *to, bool may_wait, struct mr_err *err)
{
    return read_file(range->segment, MR_SEGMENT_LOG, to, range->len, range->position, may_wait,
                     err);
}

static bool has_its_epoch(struct mr_log *log, const uint8_t *batch)
{
    pthread_mutex_lock(&log->lock);
    int32_t epoch = mr_epochs_at(&log->epochs, mr_batch_base_offset(batch));
    pthread_mutex_unlock(&log->lock);
    return mr_batch_leader_epoch(batch) == epoch;
}

/* Shortens *len to the good batches at the start of the range, and fails if there are none.
 * A checksum covers neither the offset nor the leader epoch. */
static int check_batches(const struct mr_range *range, const uint8_t *data, size_t *len,
                         struct mr_err *err)
{
    size_t good = 0;
    for (int64_t offset = mr_batch_base_offset(data);
         good < *len && mr_batch_check_crc(data + good, *len - good, err) == MR_OK &&
         mr_batch_base_offset(data + good) == offset &&
         has_its_epoch(range->segment->log, data + good);
         good += mr_batch_size(data + good))
        offset = mr_batch_next_offset(data + good);
    if ((*len = good))
        return MR_OK;
    mr_err_format(err, MR_ERR_CORRUPT_MESSAGE,
                  "%s is damaged: the batch of offsets %" PRId64 " to %" PRId64
                  " fails its checksum",
                  mr_segment_path(range->segment, MR_SEGMENT_LOG).text, mr_batch_base_offset(data),
                  mr_batch_next_offset(data) - 1);
    return found_bad_bytes(range->segment, MR_ERR_CORRUPT_MESSAGE, err);
}

static int load_into_memory(const struct mr_range *range, bool may_wait, struct mr_slice *slice,
                            struct mr_err *err)
{
    uint8_t *data = mr_alloc(range->len);
    size_t len = range->len;
    if (mr_range_copy(range, data, may_wait, err) != MR_OK ||
        (range->position < range->segment->unchecked_size &&
         check_batches(range, data, &len, err) != MR_OK)) {
        free(data);
        return mr_err_failed(err);
    }
    *slice = (struct mr_slice){data, len, .release = free, .owner = data};
    return MR_OK;
}

static void unpin(void *segment)
{
    mr_segment_close(segment, MR_SEGMENT_LOG);
    mr_log_release(((struct mr_segment *)segment)->log);
}

int mr_range_load(const struct mr_range *range, bool as_memory, bool may_wait,
                  struct mr_slice *slice, struct mr_err *err)
{
    struct mr_segment *segment = range->segment;
    as_memory |= range->len < MIN_SENDFILE_BYTES;
    /* Finding the range read its start. If its end is in memory too, the middle very likely is. */
    if (!as_memory && read_file(segment, MR_SEGMENT_LOG, &(char){0}, 1,
                                range->position + (int64_t)range->len - 1, may_wait, err) != MR_OK)
        return mr_err_failed(err);
    if (as_memory || range->position < segment->unchecked_size)
        return load_into_memory(range, may_wait, slice, err);
    int fd = mr_segment_open(segment, MR_SEGMENT_LOG, false, err);
    if (fd < 0)
        return mr_segment_fail(segment, err);
    mr_log_retain(segment->log);
    *slice = (struct mr_slice){NULL, range->len, fd, range->position, unpin, segment};
    return MR_OK;
}

void mr_log_distrust_cache(struct mr_log *log)
{
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->segment_count; i++)
        log->segments[i]->unchecked_size = log->segments[i]->size;
    pthread_mutex_unlock(&log->lock);
}

int mr_log_find_time(struct mr_log *log, struct mr_codecs *codecs, int64_t from_ms, int64_t *offset,
                     int64_t *timestamp_ms, struct mr_err *err)
{
    *offset = *timestamp_ms = -1;
    struct snapshot s = {0};
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->segment_count && !s.segment; i++)
        if (log->segments[i]->max_timestamp_ms >= from_ms)
            s = snapshot_of(log->segments[i], true);
    pthread_mutex_unlock(&log->lock);
    if (!s.segment)
        return MR_OK;

    struct batch_place place = {0};
    if (find_batch(&s, MR_INDEX_MAX_EARLIER_TIMESTAMP, from_ms - 1, &place, err) != MR_OK)
        return mr_err_failed(err);
    struct mr_range range = {s.segment, place.position, .len = (size_t)place.size};
    struct mr_slice batch;
    if (load_into_memory(&range, true, &batch, err) != MR_OK)
        return mr_err_failed(err);
    int rc = mr_batch_find_time(codecs, batch.data, from_ms, offset, timestamp_ms, err);
    batch.release(batch.owner);
    return rc;
}
