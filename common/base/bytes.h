/* Big-endian integers and varints: in place, appended to a buffer, or taken from a reader. */
#pragma once

#include <endian.h>

#include "common/base/base.h"

#define MR_FIXED_WIDTH(bits)                                                 \
    static inline int##bits##_t mr_load##bits(const uint8_t *at)             \
    {                                                                        \
        uint##bits##_t raw;                                                  \
        memcpy(&raw, at, sizeof raw);                                        \
        return (int##bits##_t)be##bits##toh(raw);                            \
    }                                                                        \
    static inline void mr_store##bits(uint8_t *at, int##bits##_t value)      \
    {                                                                        \
        uint##bits##_t raw = htobe##bits((uint##bits##_t)value);             \
        memcpy(at, &raw, sizeof raw);                                        \
    }                                                                        \
    static inline void mr_put##bits(struct mr_buf *buf, int##bits##_t value) \
    {                                                                        \
        mr_store##bits(mr_buf_extend(buf, (bits) / 8), value);               \
    }                                                                        \
    static inline int##bits##_t mr_read##bits(struct mr_reader *r)           \
    {                                                                        \
        const uint8_t *at = mr_read_bytes(r, (bits) / 8);                    \
        return at ? mr_load##bits(at) : 0;                                   \
    }

/* Growing bytes on the heap. A zeroed struct is empty. */
struct mr_buf {
    uint8_t *data;
    size_t len, capacity;
};

/* Stays failed once it fails, and then yields zeros. Check failed before acting on a field. */
struct mr_reader {
    const uint8_t *at, *end;
    bool failed;
};

void mr_buf_grow(struct mr_buf *buf, size_t more);
void mr_buf_free(struct mr_buf *buf); /* Leaves it empty and usable. */

/* Makes room after len, and returns it. */
static inline uint8_t *mr_buf_reserve(struct mr_buf *buf, size_t more)
{
    if (!MR_LIKELY(buf->data && more <= buf->capacity - buf->len))
        mr_buf_grow(buf, more);
    return buf->data + buf->len;
}

static inline uint8_t *mr_buf_extend(struct mr_buf *buf, size_t more)
{
    uint8_t *room = mr_buf_reserve(buf, more);
    buf->len += more;
    return room;
}

static inline void mr_put_bytes(struct mr_buf *buf, const void *data, size_t len)
{
    if (len)
        memcpy(mr_buf_extend(buf, len), data, len);
}

static inline void mr_put8(struct mr_buf *buf, int value)
{
    *mr_buf_extend(buf, 1) = (uint8_t)value;
}

static inline struct mr_reader mr_reader(const void *data, size_t len)
{
    return (struct mr_reader){data, len ? (const uint8_t *)data + len : data, false};
}

static inline size_t mr_reader_left(const struct mr_reader *r)
{
    return (size_t)(r->end - r->at);
}

static inline void mr_reader_fail(struct mr_reader *r)
{
    r->failed = true;
    r->at = r->end;
}

static inline const uint8_t *mr_read_bytes(struct mr_reader *r, size_t len)
{
    if (!MR_LIKELY(len <= mr_reader_left(r))) {
        mr_reader_fail(r);
        return NULL;
    }
    r->at += len;
    return r->at - len;
}

static inline int8_t mr_read8(struct mr_reader *r)
{
    const uint8_t *at = mr_read_bytes(r, 1);
    return at ? (int8_t)*at : 0;
}

/* mr_load16, mr_store16, mr_put16, mr_read16, and the same for 32 and 64. */
MR_FIXED_WIDTH(16)
MR_FIXED_WIDTH(32)
MR_FIXED_WIDTH(64)

enum { MR_VARINT_MAX_BYTES = 10 };

static inline uint8_t *mr_store_uvarint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void mr_put_uvarint(struct mr_buf *buf, uint64_t value)
{
    uint8_t *end = mr_store_uvarint(mr_buf_reserve(buf, MR_VARINT_MAX_BYTES), value);
    buf->len = (size_t)(end - buf->data);
}

static inline uint64_t mr_zigzag(int64_t value)
{
    return (uint64_t)value * 2 ^ -(uint64_t)(value < 0);
}

static inline uint8_t *mr_store_varint(uint8_t *at, int64_t value)
{
    return mr_store_uvarint(at, mr_zigzag(value));
}

static inline size_t mr_varint_size(int64_t value)
{
    return (size_t)(9 * (63 - __builtin_clzll(mr_zigzag(value) | 1)) + 73) / 64;
}

static inline __attribute__((always_inline)) uint64_t mr_read_uvarint(struct mr_reader *r)
{
    if (MR_LIKELY(r->at < r->end && r->at[0] < 0x80))
        return *r->at++;
    if (MR_LIKELY(mr_reader_left(r) >= 2 && r->at[1] < 0x80)) {
        r->at += 2;
        return (r->at[-2] & 0x7fu) | (uint64_t)r->at[-1] << 7;
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && r->at < r->end; shift += 7) {
        uint8_t byte = *r->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    mr_reader_fail(r);
    return 0;
}

static inline __attribute__((always_inline)) int64_t mr_read_varint(struct mr_reader *r)
{
    uint64_t raw = mr_read_uvarint(r);
    return (int64_t)(raw >> 1) ^ -(int64_t)(raw & 1);
}

/* The Castagnoli checksum. Pass 0 to start, or an earlier result to go on. */
uint32_t mr_crc32c(uint32_t crc, const void *data, size_t len);
