/* Writes records straight into a batch. */
#pragma once

#include "common/record/records.h"

/* A zeroed struct is empty. Free buf when done, or set count to 0 to build another batch in it. */
struct mr_builder {
    struct mr_buf buf;
    int32_t count;
    int64_t base_timestamp_ms, max_timestamp_ms;
};

/* The most that a record takes beyond its mr_content_size: length, attributes and two deltas. */
enum { MR_RECORD_OVERHEAD_BYTES = 5 + 1 + MR_VARINT_MAX_BYTES + 5 };

/* What a producer chooses of a record. The caller bounds its size, to less than 2 GiB a batch. */
struct mr_content {
    int64_t timestamp_ms;
    struct mr_bytes key, value;
    const struct mr_header *headers;
    size_t header_count;
};

MR_INLINE size_t mr_field_size(struct mr_bytes field)
{
    return field.data ? mr_varint_size((int64_t)field.len) + field.len : 1;
}

/* The encoded key, value and headers. */
MR_INLINE size_t mr_content_size(const struct mr_content *content)
{
    size_t size = mr_field_size(content->key) + mr_field_size(content->value) +
                  mr_varint_size((int64_t)content->header_count);
    for (size_t i = 0; i < content->header_count; i++)
        size += mr_field_size(content->headers[i].key) + mr_field_size(content->headers[i].value);
    return size;
}

MR_INLINE uint8_t *mr_store_field(uint8_t *at, struct mr_bytes field)
{
    if (!field.data)
        return mr_store_varint(at, -1);
    return mempcpy(mr_store_varint(at, (int64_t)field.len), field.data, field.len);
}

/* For a caller that already has the content's size. */
MR_INLINE void mr_builder_add_sized(struct mr_builder *builder, const struct mr_content *content,
                                    size_t content_size)
{
    int32_t index = builder->count++;
    if (index == 0) {
        builder->buf.len = 0;
        mr_buf_extend(&builder->buf, MR_BATCH_HEADER_BYTES);
        builder->base_timestamp_ms = builder->max_timestamp_ms = content->timestamp_ms;
    }
    builder->max_timestamp_ms = MR_MAX(builder->max_timestamp_ms, content->timestamp_ms);
    int64_t delta_ms =
        (int64_t)((uint64_t)content->timestamp_ms - (uint64_t)builder->base_timestamp_ms);
    size_t len = 1 + mr_varint_size(delta_ms) + mr_varint_size(index) + content_size;
    uint8_t *at = mr_buf_extend(&builder->buf, mr_varint_size((int64_t)len) + len);
    at = mr_store_varint(at, (int64_t)len);
    *at++ = 0;
    at = mr_store_varint(mr_store_varint(at, delta_ms), index);
    at = mr_store_field(mr_store_field(at, content->key), content->value);
    at = mr_store_varint(at, (int64_t)content->header_count);
    for (size_t i = 0; i < content->header_count; i++)
        at = mr_store_field(mr_store_field(at, content->headers[i].key), content->headers[i].value);
}

static inline void mr_builder_add(struct mr_builder *builder, const struct mr_content *content)
{
    mr_builder_add_sized(builder, content, mr_content_size(content));
}

/* Turns buf, which must hold a record, into a batch with no producer and no CRC. For a caller that
 * has more of the header to set before it calls mr_batch_seal. */
void mr_builder_close(struct mr_builder *builder);

/* Replaces out with a compressed copy of an uncompressed batch. It has no CRC yet. */
void mr_batch_compress(struct mr_codecs *codecs, enum mr_codec codec, int level,
                       const uint8_t *batch, struct mr_buf *out);

/* Closes, compresses and seals, leaving the batch in buf. MR_CODEC_NONE needs no codecs. */
void mr_builder_finish(struct mr_builder *builder, struct mr_codecs *codecs, enum mr_codec codec);
