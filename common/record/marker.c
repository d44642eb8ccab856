#include "common/record/marker.h"

#include "common/record/builder.h"

/* Both start with a version of two bytes. The key goes on with the type, the value with the
 * coordinator's epoch. */
enum { KEY_BYTES = 4, VALUE_BYTES = 6, TYPE_ABORT = 0, TYPE_COMMIT = 1 };

void mr_marker_build(const struct mr_marker *marker, int64_t now_ms,
                     uint8_t batch[static MR_MARKER_BYTES])
{
    uint8_t key[KEY_BYTES] = {0}, value[VALUE_BYTES] = {0};
    mr_store16(key + 2, marker->commits ? TYPE_COMMIT : TYPE_ABORT);
    mr_store32(value + 2, marker->coordinator_epoch);
    struct mr_builder builder = {0};
    mr_builder_add(&builder, &(struct mr_content){now_ms, MR_BYTES(key, sizeof key),
                                                  .value = MR_BYTES(value, sizeof value)});
    mr_builder_close(&builder);
    MR_ASSERT(builder.buf.len == MR_MARKER_BYTES);
    memcpy(batch, builder.buf.data, MR_MARKER_BYTES);
    mr_buf_free(&builder.buf);
    mr_batch_set_attributes(batch, MR_BATCH_TRANSACTIONAL | MR_BATCH_CONTROL);
    mr_batch_set_producer(batch, marker->producer_id, marker->producer_epoch, -1);
    mr_batch_seal(batch);
}

bool mr_marker_read(const uint8_t *batch, struct mr_marker *marker)
{
    struct mr_records records;
    struct mr_entry entry;
    if (!mr_batch_has(batch, MR_BATCH_CONTROL) || mr_batch_codec(batch) != MR_CODEC_NONE ||
        mr_records_open(&records, NULL, batch, &(struct mr_err){0}) != MR_OK ||
        !mr_records_next(&records, &entry) || !entry.key.data || !entry.value.data ||
        entry.key.len < KEY_BYTES || entry.value.len < VALUE_BYTES)
        return false;
    int type = mr_load16((const uint8_t *)entry.key.data + 2);
    *marker =
        (struct mr_marker){mr_batch_producer_id(batch), mr_batch_producer_epoch(batch),
                           mr_load32((const uint8_t *)entry.value.data + 2), type == TYPE_COMMIT};
    return type == TYPE_COMMIT || type == TYPE_ABORT;
}
