#include "broker/log/reader.h"

#include "common/record/records.h"

/* Below this, copying a range so that it leaves in one write with the others beats sendfile. */
enum { MIN_SENDFILE_BYTES = 32 * 1024 };

/* Takes a reference to the segment. */
static int snapshot_at(struct mr_log *log, int64_t offset, bool may_wait, struct mr_snapshot *s,
                       struct mr_err *err)
{
    int rc = MR_OK;
    pthread_mutex_lock(&log->lock);
    if (offset < log->start_offset)
        rc = mr_err_set(err, MR_ERR_OFFSET_OUT_OF_RANGE,
                        "offset %" PRId64 " has been deleted; the partition starts at %" PRId64,
                        offset, log->start_offset);
    else if (offset >= log->end.offset)
        rc = mr_err_set(err, MR_ERR_NOT_LEADER_OR_FOLLOWER, "the log was cut during the read");
    else
        *s = mr_segment_snapshot(
            mr_segment_retain(log->segments[mr_log_segment_index(log, offset)]), may_wait);
    pthread_mutex_unlock(&log->lock);
    return rc;
}

/* Gives the reference back. True if the read failed only because the segment has left the log. */
static bool must_retry(const struct mr_snapshot *s, int rc)
{
    bool is_gone = rc != MR_OK && s->segment->is_dropped;
    mr_segment_release(s->segment);
    return is_gone;
}

static int find_in(const struct mr_snapshot *s, const struct mr_read *read, struct mr_range *range,
                   struct mr_err *err)
{
    struct mr_batch_place first, limit = {s->size, .base_offset = s->end_offset};
    if (mr_snapshot_find(s, MR_INDEX_OFFSET, read->offset, &first, err) != MR_OK ||
        (read->end_offset < s->end_offset &&
         mr_snapshot_find(s, MR_INDEX_OFFSET, read->end_offset, &limit, err) != MR_OK))
        return mr_err_failed(err);
    struct mr_batch_place end = limit;
    int64_t max_bytes = (int64_t)read->max_bytes;
    bool is_over = limit.position - first.position > max_bytes;
    if (is_over && first.size > max_bytes && read->at_least_one)
        end =
            (struct mr_batch_place){first.position + first.size, .base_offset = first.next_offset};
    else if (is_over && first.size > max_bytes)
        end = first;
    else if (is_over &&
             mr_snapshot_find(s, MR_INDEX_POSITION, first.position + max_bytes, &end, err) != MR_OK)
        return mr_err_failed(err);
    *range = (struct mr_range){s->segment->log,
                               read->offset,
                               MR_MIN(end.base_offset, read->end_offset),
                               s->segment->serial,
                               first.position,
                               (size_t)(end.position - first.position),
                               end.position < limit.position || s->end_offset < read->end_offset};
    return MR_OK;
}

int mr_log_find_range(struct mr_log *log, const struct mr_read *read, struct mr_range *range,
                      struct mr_err *err)
{
    struct mr_snapshot s;
    int rc;
    do {
        if (snapshot_at(log, read->offset, read->may_wait, &s, err) != MR_OK)
            return mr_err_failed(err);
        rc = find_in(&s, read, range, err);
    } while (must_retry(&s, rc));
    return rc;
}

static int load_into_memory(struct mr_segment *segment, const struct mr_range *range, bool may_wait,
                            struct mr_slice *slice, struct mr_err *err)
{
    size_t len = range->len;
    uint8_t *data = mr_alloc(MR_MAX(len, 1));
    if (len && (mr_segment_read(segment, data, len, range->position, may_wait, err) != MR_OK ||
                (range->position < segment->unchecked_size &&
                 mr_segment_check(segment, data, &len, err) != MR_OK))) {
        free(data);
        return mr_err_failed(err);
    }
    *slice = (struct mr_slice){data, len, .release = free, .owner = data};
    return MR_OK;
}

static void unpin(void *owner)
{
    struct mr_segment *segment = owner;
    struct mr_log *log = segment->log;
    mr_segment_close(segment, MR_SEGMENT_LOG);
    mr_segment_release(segment);
    mr_log_release(log);
}

static int load(struct mr_segment *segment, const struct mr_range *range, bool as_memory,
                bool may_wait, struct mr_slice *slice, struct mr_err *err)
{
    as_memory |= range->len < MIN_SENDFILE_BYTES;
    /* Finding the range read its start. If its end is in memory too, the middle very likely is. */
    if (!as_memory &&
        mr_segment_read(segment, &(char){0}, 1, range->position + (int64_t)range->len - 1, may_wait,
                        err) != MR_OK)
        return mr_err_failed(err);
    if (as_memory || range->position < segment->unchecked_size)
        return load_into_memory(segment, range, may_wait, slice, err);
    int fd = mr_segment_open(segment, MR_SEGMENT_LOG, false, err);
    if (fd < 0)
        return segment->is_dropped ? mr_err_failed(err) : mr_segment_fail(segment, err);
    mr_log_retain(segment->log);
    *slice =
        (struct mr_slice){NULL, range->len, fd, range->position, unpin, mr_segment_retain(segment)};
    return MR_OK;
}

int mr_range_load(const struct mr_range *range, bool as_memory, bool may_wait,
                  struct mr_slice *slice, struct mr_err *err)
{
    struct mr_read again = {range->offset, range->end_offset, range->len, true, may_wait};
    struct mr_range found = *range;
    struct mr_snapshot s;
    int rc;
    do {
        if (snapshot_at(range->log, range->offset, may_wait, &s, err) != MR_OK)
            return mr_err_failed(err);
        rc = s.segment->serial == found.segment_serial ? MR_OK : find_in(&s, &again, &found, err);
        if (rc == MR_OK)
            rc = load(s.segment, &found, as_memory, may_wait, slice, err);
    } while (must_retry(&s, rc));
    return rc;
}

bool mr_log_may_have_gaps(struct mr_log *log, int64_t offset)
{
    pthread_mutex_lock(&log->lock);
    bool may = log->segments[mr_log_segment_index(log, offset)]->generation;
    pthread_mutex_unlock(&log->lock);
    return may;
}

void mr_log_distrust_cache(struct mr_log *log)
{
    pthread_mutex_lock(&log->lock);
    for (size_t i = 0; i < log->segment_count; i++)
        log->segments[i]->unchecked_size = log->segments[i]->size;
    pthread_mutex_unlock(&log->lock);
}

struct time_search {
    struct mr_codecs *codecs;
    int64_t from_ms, from_offset;
    int64_t offset, timestamp_ms; /* What it found. */
    int64_t greatest_ms;          /* Of the records that were too early. */
    struct mr_walk walk;
};

static int search_batch(struct time_search *search, const uint8_t *batch, struct mr_err *err)
{
    int64_t max_ms = mr_batch_max_timestamp(batch);
    if (max_ms < search->from_ms && mr_batch_base_offset(batch) >= search->from_offset) {
        search->greatest_ms = MR_MAX(search->greatest_ms, max_ms);
        return MR_OK;
    }
    struct mr_records records;
    if (mr_records_open(&records, search->codecs, batch, err) != MR_OK)
        return mr_err_failed(err);
    for (struct mr_entry entry; search->offset < 0 && mr_records_next(&records, &entry);) {
        if (entry.offset < search->from_offset)
            continue;
        if (entry.timestamp_ms >= search->from_ms) {
            search->offset = entry.offset;
            search->timestamp_ms = entry.timestamp_ms;
        }
        search->greatest_ms = MR_MAX(search->greatest_ms, entry.timestamp_ms);
    }
    return records.reader.failed ? mr_records_malformed(batch, records.left, err) : MR_OK;
}

/* The index gives the first batch that is late enough. Only if that lies before the log's start is
 * more than one read. */
static int search_segment(struct time_search *search, const struct mr_snapshot *s,
                          struct mr_err *err)
{
    struct mr_batch_place place = {0};
    if (mr_snapshot_find(s, MR_INDEX_MAX_EARLIER_TIMESTAMP, search->from_ms - 1, &place, err) !=
            MR_OK ||
        mr_walk_start(&search->walk, *s, MR_MAX(place.base_offset, search->from_offset), err) !=
            MR_OK)
        return mr_err_failed(err);
    for (const uint8_t *batch; search->offset < 0 && (batch = mr_walk_next(&search->walk, err));)
        if (search_batch(search, batch, err) != MR_OK)
            break;
    return err->code;
}

/* False if no segment from the search's offset on is late enough. */
static bool next_segment(struct mr_log *log, struct time_search *search, struct mr_snapshot *s)
{
    s->segment = NULL;
    pthread_mutex_lock(&log->lock);
    search->from_offset = MR_MAX(search->from_offset, log->start_offset);
    for (size_t i = 0; i < log->segment_count && !s->segment; i++) {
        struct mr_segment *segment = log->segments[i];
        if (segment->end_offset <= search->from_offset)
            continue;
        if (segment->max_timestamp_ms >= search->from_ms)
            *s = mr_segment_snapshot(mr_segment_retain(segment), true);
        else
            search->greatest_ms = MR_MAX(search->greatest_ms, segment->max_timestamp_ms);
    }
    pthread_mutex_unlock(&log->lock);
    return s->segment;
}

static int search_log(struct mr_log *log, struct time_search *search, struct mr_err *err)
{
    int rc = MR_OK;
    search->offset = search->timestamp_ms = search->greatest_ms = -1;
    for (struct mr_snapshot s;
         rc == MR_OK && search->offset < 0 && next_segment(log, search, &s);) {
        rc = search_segment(search, &s, err);
        if (must_retry(&s, rc))
            rc = MR_OK;
        else
            search->from_offset = s.end_offset;
    }
    mr_buf_free(&search->walk.buf);
    mr_codecs_trim(search->codecs);
    return rc;
}

int mr_log_find_time(struct mr_log *log, struct mr_codecs *codecs, int64_t from_ms, int64_t *offset,
                     int64_t *timestamp_ms, struct mr_err *err)
{
    struct time_search search = {codecs, .from_ms = from_ms};
    int rc = search_log(log, &search, err);
    *offset = search.offset;
    *timestamp_ms = search.timestamp_ms;
    return rc;
}

/* If the record with the bound has been deleted, each search finds a lower bound to try. */
int mr_log_find_newest(struct mr_log *log, struct mr_codecs *codecs, int64_t bound_ms,
                       int64_t *offset, int64_t *timestamp_ms, struct mr_err *err)
{
    struct time_search search = {.greatest_ms = MR_MAX(bound_ms, 0)};
    int rc;
    do {
        search = (struct time_search){codecs, .from_ms = search.greatest_ms};
        rc = search_log(log, &search, err);
    } while (rc == MR_OK && search.offset < 0 && search.greatest_ms >= 0);
    *offset = search.offset;
    *timestamp_ms = search.timestamp_ms;
    return rc;
}
