#include "common/record/records.h"

int mr_records_open(struct mr_records *records, struct mr_codecs *codecs, const uint8_t *batch,
                    struct mr_err *err)
{
    const uint8_t *data = batch + MR_BATCH_HEADER_BYTES;
    size_t len = mr_batch_size(batch) - MR_BATCH_HEADER_BYTES;
    if (mr_batch_codec(batch) != MR_CODEC_NONE) {
        if (mr_decompress(codecs, mr_batch_codec(batch), data, len, err) != MR_OK)
            return mr_err_failed(err);
        data = codecs->plain.data;
        len = codecs->plain.len;
    }
    bool stamped = mr_batch_has(batch, MR_BATCH_LOG_APPEND_TIME);
    *records = (struct mr_records){
        .reader = mr_reader(data, len),
        .base_offset = mr_batch_base_offset(batch),
        .base_timestamp_ms =
            stamped ? mr_batch_max_timestamp(batch) : mr_batch_base_timestamp(batch),
        .delta_mask = stamped ? 0 : -1,
        .left = mr_batch_count(batch),
    };
    return MR_OK;
}

int mr_records_malformed(const uint8_t *batch, int32_t left, struct mr_err *err)
{
    int32_t count = mr_batch_count(batch);
    if (left <= 0)
        return mr_err_set(err, MR_ERR_INVALID_RECORD,
                          "the batch holds more than the %d records that its header counts", count);
    return mr_err_set(err, MR_ERR_INVALID_RECORD,
                      "record %d of the batch's %d is missing, or its lengths do not add up",
                      count - left + 1, count);
}

int mr_batch_find_time(struct mr_codecs *codecs, const uint8_t *batch, int64_t from_ms,
                       int64_t *offset, int64_t *timestamp_ms, struct mr_err *err)
{
    struct mr_records records;
    if (mr_records_open(&records, codecs, batch, err) != MR_OK)
        return err->code;
    *offset = *timestamp_ms = -1;
    for (struct mr_entry entry; mr_records_next(&records, &entry);) {
        if (entry.timestamp_ms >= from_ms) {
            *offset = entry.offset;
            *timestamp_ms = entry.timestamp_ms;
            break;
        }
    }
    mr_codecs_trim(codecs);
    return records.reader.failed ? mr_records_malformed(batch, records.left, err) : MR_OK;
}
