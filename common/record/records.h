/* Walks the records of a batch. Any bytes are safe to walk.
 *
 * A record: length, attributes, timestamp delta, offset delta, key, value, header count, headers.
 * Numbers are zigzag varints, and bytes follow their length, which is -1 for null. */
#pragma once

#include "common/record/compress.h"

#define MR_INLINE static inline __attribute__((always_inline))

/* One record. Its bytes point into the batch or, if that is compressed, into the codecs. */
struct mr_entry {
    int64_t offset, timestamp_ms;
    struct mr_bytes key, value;
    int32_t header_count;
    struct mr_reader headers; /* Already checked: call mr_read_header header_count times. */
};

struct mr_records {
    struct mr_reader reader; /* Failed once a record, or their number, proves wrong. */
    int64_t base_offset, base_timestamp_ms;
    int64_t delta_mask; /* Zero when the broker's time stands for all the records. */
    int32_t left;
};

/* The whole batch must be in memory; its CRC is not checked. Fails as mr_decompress does. */
MR_MUST_USE int mr_records_open(struct mr_records *records, struct mr_codecs *codecs,
                                const uint8_t *batch, struct mr_err *err);

/* Java refuses a 32-bit varint of more than five bytes, so we must not store one. */
MR_INLINE int32_t mr_read_varint32(struct mr_reader *r)
{
    const uint8_t *start = r->at;
    uint64_t raw = mr_read_uvarint(r);
    if (!MR_LIKELY(raw <= UINT32_MAX && r->at - start <= 5))
        mr_reader_fail(r);
    return (int32_t)((uint32_t)raw >> 1) ^ -(int32_t)(raw & 1);
}

MR_INLINE struct mr_bytes mr_read_field(struct mr_reader *r)
{
    int32_t len = mr_read_varint32(r);
    if (len == -1)
        return (struct mr_bytes){0};
    return MR_BYTES(mr_read_bytes(r, (size_t)len), (size_t)len);
}

MR_INLINE struct mr_header mr_read_header(struct mr_reader *r)
{
    struct mr_header header = {.key = mr_read_field(r)};
    header.value = mr_read_field(r);
    if (!header.key.data)
        mr_reader_fail(r);
    return header;
}

/* False at the end, and then records->reader.failed tells whether the batch was malformed. */
MR_INLINE bool mr_records_next(struct mr_records *records, struct mr_entry *entry)
{
    struct mr_reader r = records->reader;
    if (!MR_LIKELY(records->left > 0)) {
        records->reader.failed |= records->left < 0 || r.at != r.end;
        return false;
    }
    size_t len = (size_t)mr_read_varint32(&r);
    if (MR_LIKELY(len <= mr_reader_left(&r)))
        r.end = r.at + len;
    else
        mr_reader_fail(&r);
    mr_read8(&r);
    entry->timestamp_ms =
        mr_wrapping_add(records->base_timestamp_ms, mr_read_varint(&r) & records->delta_mask);
    entry->offset = mr_wrapping_add(records->base_offset, mr_read_varint32(&r));
    entry->key = mr_read_field(&r);
    entry->value = mr_read_field(&r);
    entry->header_count = mr_read_varint32(&r);
    entry->headers = r;
    for (uint32_t i = (uint32_t)entry->header_count; i > 0 && !r.failed; i--)
        mr_read_header(&r);
    if (!MR_LIKELY(!r.failed && r.at == r.end)) {
        mr_reader_fail(&records->reader);
        return false;
    }
    records->reader.at = r.end;
    records->left--;
    return true;
}

/* The entry's headers as an array, which lives in room until its next use. */
MR_INLINE const struct mr_header *mr_entry_headers(const struct mr_entry *entry,
                                                   struct mr_buf *room)
{
    size_t count = (size_t)entry->header_count;
    if (!count)
        return NULL;
    struct mr_header *headers = (void *)mr_buf_reserve(room, count * sizeof *headers);
    struct mr_reader reader = entry->headers;
    for (size_t i = 0; i < count; i++)
        headers[i] = mr_read_header(&reader);
    return headers;
}

/* Sets *offset and *timestamp_ms to those of the batch's first record at or after from_ms, or both
 * to -1 if it has none. */
MR_MUST_USE int mr_batch_find_time(struct mr_codecs *codecs, const uint8_t *batch, int64_t from_ms,
                                   int64_t *offset, int64_t *timestamp_ms, struct mr_err *err);

/* Fails with MR_ERR_INVALID_RECORD, for a walk whose reader has failed. */
int mr_records_malformed(const uint8_t *batch, int32_t left, struct mr_err *err);
