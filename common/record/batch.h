/* The header of Kafka's record batch, version 2, read and written in place.
 *
 *   0 base offset | 8 length | 12 leader epoch | 16 magic | 17 CRC | 21 attributes ... | 61 records
 *                            '- the length counts from here         '- the CRC covers from here
 *
 * So the base offset and leader epoch can be set freely; any other change needs mr_batch_seal. */
#pragma once

#include "common/base/bytes.h"

enum {
    MR_BATCH_PREFIX_BYTES = 12, /* Enough to tell a batch's size. */
    MR_BATCH_MAGIC_AT = 16,
    MR_BATCH_CRC_FROM = 21,
    MR_BATCH_HEADER_BYTES = 61,
    MR_BATCH_MAGIC = 2,
};

enum mr_batch_attribute {
    MR_BATCH_CODEC_MASK = 0x07,
    MR_BATCH_LOG_APPEND_TIME = 0x08, /* Every record has the batch's max timestamp. */
    MR_BATCH_TRANSACTIONAL = 0x10,
    MR_BATCH_CONTROL = 0x20,
};

enum mr_codec { MR_CODEC_NONE, MR_CODEC_GZIP, MR_CODEC_SNAPPY, MR_CODEC_LZ4, MR_CODEC_ZSTD };
#define MR_CODEC_CHOICES "none|gzip|snappy|lz4|zstd"

/* Defines mr_batch_NAME(batch) and mr_batch_set_NAME(batch, value). */
#define MR_BATCH_FIELD(name, bits, position)                                    \
    static inline int##bits##_t mr_batch_##name(const uint8_t *batch)           \
    {                                                                           \
        return mr_load##bits(batch + (position));                               \
    }                                                                           \
    static inline void mr_batch_set_##name(uint8_t *batch, int##bits##_t value) \
    {                                                                           \
        mr_store##bits(batch + (position), value);                              \
    }

MR_BATCH_FIELD(base_offset, 64, 0)
MR_BATCH_FIELD(length, 32, 8)
MR_BATCH_FIELD(leader_epoch, 32, 12)
MR_BATCH_FIELD(crc, 32, 17)
MR_BATCH_FIELD(attributes, 16, 21)
MR_BATCH_FIELD(last_offset_delta, 32, 23)
MR_BATCH_FIELD(base_timestamp, 64, 27)
MR_BATCH_FIELD(max_timestamp, 64, 35)
MR_BATCH_FIELD(producer_id, 64, 43)
MR_BATCH_FIELD(producer_epoch, 16, 51)
MR_BATCH_FIELD(base_sequence, 32, 53)
MR_BATCH_FIELD(count, 32, 57)

static inline int mr_batch_magic(const uint8_t *batch)
{
    return batch[MR_BATCH_MAGIC_AT];
}

/* With the header, as the header claims. Damage can put it below MR_BATCH_HEADER_BYTES. */
static inline size_t mr_batch_size(const uint8_t *batch)
{
    return MR_BATCH_PREFIX_BYTES + (size_t)MR_MAX(mr_batch_length(batch), 0);
}

/* Sums that wrap, since damaged bytes can hold any value. */
static inline int64_t mr_wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* The offset that follows the batch's last. */
static inline int64_t mr_batch_next_offset(const uint8_t *batch)
{
    return mr_wrapping_add(mr_batch_base_offset(batch),
                           (int64_t)mr_batch_last_offset_delta(batch) + 1);
}

static inline enum mr_codec mr_batch_codec(const uint8_t *batch)
{
    return (enum mr_codec)(mr_batch_attributes(batch) & MR_BATCH_CODEC_MASK);
}

static inline bool mr_batch_has(const uint8_t *batch, enum mr_batch_attribute attribute)
{
    return (mr_batch_attributes(batch) & (int)attribute) != 0;
}

/* A producer's sequence numbers go from INT32_MAX back to 0. */
static inline int32_t mr_sequence_add(int32_t sequence, int32_t count)
{
    return (int32_t)(((uint32_t)sequence + (uint32_t)count) & INT32_MAX);
}

/* The rest need the whole batch in memory, with a size of at least MR_BATCH_HEADER_BYTES. */
static inline int32_t mr_batch_compute_crc(const uint8_t *batch)
{
    return (int32_t)mr_crc32c(0, batch + MR_BATCH_CRC_FROM,
                              mr_batch_size(batch) - MR_BATCH_CRC_FROM);
}

static inline void mr_batch_seal(uint8_t *batch)
{
    mr_batch_set_crc(batch, mr_batch_compute_crc(batch));
}

static inline void mr_batch_set_producer(uint8_t *batch, int64_t id, int16_t epoch,
                                         int32_t base_sequence)
{
    mr_batch_set_producer_id(batch, id);
    mr_batch_set_producer_epoch(batch, epoch);
    mr_batch_set_base_sequence(batch, base_sequence);
}
