#include "common/record/check.h"

#include "common/record/records.h"

int mr_batch_check_crc(const uint8_t *data, size_t len, struct mr_err *err)
{
    /* The older formats keep their magic in the same place, and can be shorter than our header. */
    int magic = len > MR_BATCH_CRC_FROM ? mr_batch_magic(data) : MR_BATCH_MAGIC;
    bool is_old = magic == 0 || magic == 1;
    if (magic != MR_BATCH_MAGIC)
        return mr_err_set(err, is_old ? MR_ERR_INVALID_RECORD : MR_ERR_CORRUPT_MESSAGE,
                          "the batch has format version %d; only version 2, which Kafka's clients "
                          "write since 0.11, is supported",
                          magic);
    if (len < MR_BATCH_HEADER_BYTES)
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                          "the batch has %zu bytes, too few for its %d-byte header", len,
                          MR_BATCH_HEADER_BYTES);
    if (mr_batch_size(data) < MR_BATCH_HEADER_BYTES || mr_batch_size(data) > len)
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                          "the batch gives its length as %d, where %zu bytes follow",
                          mr_batch_length(data), len - MR_BATCH_PREFIX_BYTES);
    int32_t crc = mr_batch_compute_crc(data);
    if (crc != mr_batch_crc(data))
        return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                          "the batch's CRC is %08x but its bytes give %08x: it was damaged after "
                          "it was made",
                          (unsigned)mr_batch_crc(data), (unsigned)crc);
    return MR_OK;
}

static int check_header(const uint8_t *batch, size_t len, struct mr_err *err)
{
    int32_t count = mr_batch_count(batch);
    if (mr_batch_size(batch) != len)
        return mr_err_set(err, MR_ERR_INVALID_RECORD,
                          "%zu bytes follow the batch; send one batch for each partition",
                          len - mr_batch_size(batch));
    if (count < 1 || mr_batch_last_offset_delta(batch) != count - 1)
        return mr_err_set(err, MR_ERR_INVALID_RECORD,
                          "the batch counts %d records and ends at offset delta %d; it needs at "
                          "least one, numbered from 0",
                          count, mr_batch_last_offset_delta(batch));
    if (mr_batch_has(batch, MR_BATCH_CONTROL))
        return mr_err_set(err, MR_ERR_INVALID_RECORD, "only a broker may write a control batch");
    if (mr_batch_producer_id(batch) >= 0 && mr_batch_base_sequence(batch) < 0)
        return mr_err_set(err, MR_ERR_INVALID_RECORD,
                          "the batch has a producer id but no sequence number");
    return MR_OK;
}

/* Walks and sums in locals, so that all of it stays in registers. */
static int check_records(const uint8_t *batch, struct mr_reader reader,
                         struct mr_batch_summary *summary, struct mr_err *err)
{
    struct mr_records records = {.reader = {reader.at, reader.end, false},
                                 .base_timestamp_ms = mr_batch_base_timestamp(batch),
                                 .delta_mask = -1,
                                 .left = mr_batch_count(batch)};
    int64_t min_ms = INT64_MAX, max_ms = INT64_MIN, expected = 0;
    bool has_null_key = false;
    for (struct mr_entry entry; mr_records_next(&records, &entry); expected++) {
        if (!MR_LIKELY(entry.offset == expected))
            return mr_err_set(err, MR_ERR_INVALID_RECORD,
                              "a record has offset delta %" PRId64 " where %" PRId64 " is due",
                              entry.offset, expected);
        min_ms = MR_MIN(min_ms, entry.timestamp_ms);
        max_ms = MR_MAX(max_ms, entry.timestamp_ms);
        has_null_key |= !entry.key.data;
    }
    *summary = (struct mr_batch_summary){min_ms, max_ms, has_null_key};
    return records.reader.failed ? mr_records_malformed(batch, records.left, err) : MR_OK;
}

int mr_batch_check(struct mr_codecs *codecs, const uint8_t *data, size_t len,
                   struct mr_batch_summary *summary, struct mr_err *err)
{
    struct mr_records records;
    if (mr_batch_check_crc(data, len, err) != MR_OK) {
        /* As in Kafka: a batch that was sent cut short is not worth sending again. */
        if (len < MR_BATCH_PREFIX_BYTES || (mr_batch_length(data) > 0 && mr_batch_size(data) > len))
            err->code = MR_ERR_INVALID_RECORD;
        return mr_err_failed(err);
    }
    if (check_header(data, len, err) != MR_OK ||
        mr_records_open(&records, codecs, data, err) != MR_OK)
        return mr_err_failed(err);
    int rc = check_records(data, records.reader, summary, err);
    mr_codecs_trim(codecs);
    return rc;
}
