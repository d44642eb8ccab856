#include "common/record/builder.h"

static void set_size(struct mr_buf *batch)
{
    MR_ASSERT(batch->len <= INT32_MAX);
    mr_batch_set_length(batch->data, (int32_t)(batch->len - MR_BATCH_PREFIX_BYTES));
}

void mr_builder_close(struct mr_builder *builder)
{
    MR_ASSERT(builder->count > 0);
    uint8_t *batch = builder->buf.data;
    memset(batch, 0, MR_BATCH_HEADER_BYTES);
    set_size(&builder->buf);
    mr_batch_set_leader_epoch(batch, -1);
    batch[MR_BATCH_MAGIC_AT] = MR_BATCH_MAGIC;
    mr_batch_set_last_offset_delta(batch, builder->count - 1);
    mr_batch_set_base_timestamp(batch, builder->base_timestamp_ms);
    mr_batch_set_max_timestamp(batch, builder->max_timestamp_ms);
    mr_batch_set_producer(batch, -1, -1, -1);
    mr_batch_set_count(batch, builder->count);
}

void mr_batch_compress(struct mr_codecs *codecs, enum mr_codec codec, int level,
                       const uint8_t *batch, struct mr_buf *out)
{
    out->len = 0;
    mr_put_bytes(out, batch, MR_BATCH_HEADER_BYTES);
    mr_compress(codecs, codec, level, batch + MR_BATCH_HEADER_BYTES,
                mr_batch_size(batch) - MR_BATCH_HEADER_BYTES, out);
    set_size(out);
    mr_batch_set_attributes(out->data, (int16_t)(mr_batch_attributes(batch) | (int)codec));
}

void mr_builder_finish(struct mr_builder *builder, struct mr_codecs *codecs, enum mr_codec codec)
{
    mr_builder_close(builder);
    if (codec != MR_CODEC_NONE) {
        struct mr_buf packed = {0};
        mr_batch_compress(codecs, codec, 0, builder->buf.data, &packed);
        mr_buf_free(&builder->buf);
        builder->buf = packed;
    }
    mr_batch_seal(builder->buf.data);
}
