#include "broker/log/sieve.h"

#include "common/record/builder.h"

enum { ABORTS_WINDOW_OFFSETS = 1 << 18 };

/* Some records of a batch. */
struct group {
    size_t count;
    struct mr_bytes keys[MR_KEY_GROUP];
    int64_t timestamps_ms[MR_KEY_GROUP];
    const uint8_t *starts[MR_KEY_GROUP + 1];
    uint64_t tombstones; /* A bit for each. */
};

static bool next_group(struct mr_records *records, struct group *group)
{
    size_t count = 0;
    uint64_t tombstones = 0;
    group->starts[0] = records->reader.at;
    for (struct mr_entry entry; count < MR_KEY_GROUP && mr_records_next(records, &entry); count++) {
        group->keys[count] = entry.key;
        group->timestamps_ms[count] = entry.timestamp_ms;
        group->starts[count + 1] = records->reader.at;
        tombstones |= (uint64_t)(entry.key.data && !entry.value.data) << count;
    }
    group->tombstones = tombstones;
    group->count = count;
    return count;
}

void mr_sieve_free(struct mr_sieve *sieve)
{
    mr_key_map_free(&sieve->map);
    free(sieve->aborts);
    mr_codecs_free(&sieve->codecs);
    mr_buf_free(&sieve->plain);
    mr_buf_free(&sieve->packed);
}

/* By producer and then by offset. Two that overlap are equal; no two of the log's do. */
static int compare_aborts(const void *left, const void *right)
{
    const struct mr_abort *a = left, *b = right;
    if (a->producer_id != b->producer_id)
        return a->producer_id < b->producer_id ? -1 : 1;
    return (a->first_offset > b->marker_offset) - (a->marker_offset < b->first_offset);
}

static int load_aborts(struct mr_sieve *sieve, int64_t offset, struct mr_err *err)
{
    if (offset >= sieve->aborts_from && offset < sieve->aborts_to)
        return MR_OK;
    free(sieve->aborts);
    sieve->aborts_from = offset;
    sieve->aborts_to = offset + ABORTS_WINDOW_OFFSETS;
    int rc = mr_log_find_aborts(sieve->log, offset, sieve->aborts_to, true, &sieve->aborts,
                                &sieve->abort_count, err);
    if (sieve->abort_count)
        qsort(sieve->aborts, sieve->abort_count, sizeof *sieve->aborts, compare_aborts);
    return rc;
}

/* Whether its records count: they are data that is neither deleted nor aborted. */
static int judge(struct mr_sieve *sieve, const uint8_t *batch, bool *is_live, struct mr_err *err)
{
    int64_t last = mr_batch_next_offset(batch) - 1;
    *is_live = mr_batch_count(batch) && last >= sieve->start_offset &&
               !mr_batch_has(batch, MR_BATCH_CONTROL);
    if (!*is_live || !mr_batch_has(batch, MR_BATCH_TRANSACTIONAL))
        return MR_OK;
    if (load_aborts(sieve, last, err) != MR_OK)
        return mr_err_failed(err);
    struct mr_abort own = {mr_batch_producer_id(batch), last, .marker_offset = last};
    *is_live = !sieve->abort_count ||
               !bsearch(&own, sieve->aborts, sieve->abort_count, sizeof own, compare_aborts);
    /* Once the start has passed a transaction the list forgets it, and would call it committed. */
    pthread_mutex_lock(&sieve->log->lock);
    bool is_known = last >= sieve->log->start_offset;
    pthread_mutex_unlock(&sieve->log->lock);
    return is_known ? MR_OK : mr_err_set(err, MR_PASS_CALLED_OFF, "the log's start has moved");
}

int mr_sieve_learn(struct mr_sieve *sieve, const uint8_t *batch, struct mr_err *err)
{
    bool is_live;
    if (judge(sieve, batch, &is_live, err) != MR_OK)
        return mr_err_failed(err);
    if (is_live) {
        struct mr_records records;
        if (mr_records_open(&records, &sieve->codecs, batch, err) != MR_OK)
            return mr_err_failed(err);
        if (sieve->map.record_count && !mr_key_map_has_room(&sieve->map, (size_t)records.left,
                                                            mr_reader_left(&records.reader)))
            return MR_OK;
        for (struct group group; next_group(&records, &group);)
            mr_key_map_add(&sieve->map, group.keys, group.count);
        if (records.reader.failed)
            return mr_records_malformed(batch, records.left, err);
    }
    sieve->end_offset = mr_batch_next_offset(batch);
    return MR_OK;
}

const uint8_t *mr_sieve_bare(struct mr_sieve *sieve, const uint8_t *batch, bool with_producer)
{
    uint8_t *bare = memmove(sieve->bare, batch, MR_BATCH_HEADER_BYTES);
    mr_batch_set_length(bare, MR_BATCH_HEADER_BYTES - MR_BATCH_PREFIX_BYTES);
    mr_batch_set_attributes(bare, 0);
    mr_batch_set_base_timestamp(bare, -1);
    mr_batch_set_max_timestamp(bare, -1);
    mr_batch_set_count(bare, 0);
    if (!with_producer)
        mr_batch_set_producer(bare, -1, -1, -1);
    mr_batch_seal(bare);
    return bare;
}

/* What is left of a batch none of whose records are. */
static const uint8_t *remains(struct mr_sieve *sieve, const uint8_t *batch)
{
    struct mr_log *log = sieve->log;
    pthread_mutex_lock(&log->lock);
    bool starts_epoch =
        mr_epochs_at(&log->epochs, mr_batch_base_offset(batch) - 1) < mr_batch_leader_epoch(batch);
    bool is_needed = mr_producers_need(&log->producers, batch);
    pthread_mutex_unlock(&log->lock);
    if (is_needed && mr_batch_has(batch, MR_BATCH_CONTROL))
        return batch;
    return is_needed || starts_epoch ? mr_sieve_bare(sieve, batch, is_needed) : NULL;
}

static bool are_all_replaced(const struct mr_key_map *map, size_t first, size_t count)
{
    while (count && mr_key_map_is_replaced(map, first + count - 1))
        count--;
    return !count;
}

/* Returns a bit for each of the group's records that go. */
static uint64_t find_dead(struct mr_sieve *sieve, const struct group *group, int64_t next_offset)
{
    if (next_offset <= sieve->dirty_offset)
        return mr_key_map_find(&sieve->map, group->keys, group->count) |
               (next_offset <= sieve->purge_offset ? group->tombstones : 0);
    uint64_t dead = 0;
    for (size_t i = 0; i < group->count; i++)
        dead |= (uint64_t)mr_key_map_is_replaced(&sieve->map, sieve->next_record++) << i;
    sieve->leaves_graves |= (group->tombstones & ~dead) != 0;
    return dead;
}

/* Builds an uncompressed batch of the records that stay. Their bytes do not change, since the
 * header keeps the offset and the time that they count from. */
static int gather(struct mr_sieve *sieve, const uint8_t *batch, struct mr_err *err)
{
    struct mr_buf *plain = &sieve->plain;
    struct mr_records records;
    if (mr_records_open(&records, &sieve->codecs, batch, err) != MR_OK)
        return mr_err_failed(err);
    plain->len = 0;
    mr_put_bytes(plain, batch, MR_BATCH_HEADER_BYTES);
    int32_t count = 0;
    int64_t max_ms = INT64_MIN;
    for (struct group group; next_group(&records, &group);) {
        uint64_t dead = find_dead(sieve, &group, mr_batch_next_offset(batch));
        for (size_t i = 0; i < group.count; i++) {
            if (dead >> i & 1)
                continue;
            mr_put_bytes(plain, group.starts[i], (size_t)(group.starts[i + 1] - group.starts[i]));
            max_ms = MR_MAX(max_ms, group.timestamps_ms[i]);
            count++;
        }
    }
    mr_batch_set_length(plain->data, (int32_t)(plain->len - MR_BATCH_PREFIX_BYTES));
    mr_batch_set_count(plain->data, count);
    mr_batch_set_max_timestamp(plain->data, max_ms);
    return records.reader.failed ? mr_records_malformed(batch, records.left, err) : MR_OK;
}

/* A transaction's batch that gets here is committed for good, and becomes a plain one. So its
 * marker can go, and no replica that copies the batch alone is left waiting for that. */
static const uint8_t *repack(struct mr_sieve *sieve, const uint8_t *batch)
{
    uint8_t *left = sieve->plain.data;
    if (mr_batch_count(left) == mr_batch_count(batch)) {
        if (!mr_batch_has(batch, MR_BATCH_TRANSACTIONAL))
            return batch;
        sieve->packed.len = 0;
        mr_put_bytes(&sieve->packed, batch, mr_batch_size(batch));
        left = sieve->packed.data;
    } else if (mr_batch_codec(batch) != MR_CODEC_NONE) {
        mr_batch_compress(&sieve->codecs, mr_batch_codec(batch), 0, left, &sieve->packed);
        left = sieve->packed.data;
    }
    mr_batch_set_attributes(left, (int16_t)(mr_batch_attributes(batch) & ~MR_BATCH_TRANSACTIONAL));
    mr_batch_seal(left);
    return left;
}

int mr_sieve_sift(struct mr_sieve *sieve, const uint8_t *batch, const uint8_t **left,
                  struct mr_err *err)
{
    int64_t next_offset = mr_batch_next_offset(batch);
    size_t count = (size_t)mr_batch_count(batch);
    bool is_dirty = next_offset > sieve->dirty_offset;
    *left = batch;
    if (next_offset > sieve->end_offset)
        return MR_OK;
    bool is_live;
    if (judge(sieve, batch, &is_live, err) != MR_OK)
        return mr_err_failed(err);
    if (mr_batch_has(batch, MR_BATCH_CONTROL) && next_offset > sieve->purge_offset) {
        sieve->leaves_graves |= is_dirty;
    } else if (!is_live) {
        *left = remains(sieve, batch);
    } else if (is_dirty && are_all_replaced(&sieve->map, sieve->next_record, count)) {
        sieve->next_record += count;
        *left = remains(sieve, batch);
    } else if (gather(sieve, batch, err) != MR_OK) {
        return mr_err_failed(err);
    } else {
        *left = mr_batch_count(sieve->plain.data) ? repack(sieve, batch) : remains(sieve, batch);
    }
    return MR_OK;
}
