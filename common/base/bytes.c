#include "common/base/bytes.h"

#include <isa-l/crc.h>
#include <limits.h>

void mr_buf_grow(struct mr_buf *buf, size_t more)
{
    buf->capacity = MR_MAX(buf->len + more, MR_MAX(2 * buf->capacity, 256));
    buf->data = mr_realloc(buf->data, buf->capacity, 1);
}

void mr_buf_free(struct mr_buf *buf)
{
    free(buf->data);
    *buf = (struct mr_buf){0};
}

uint32_t mr_crc32c(uint32_t crc, const void *data, size_t len)
{
    MR_ASSERT(len <= INT_MAX);
    return ~crc32_iscsi((unsigned char *)data, (int)len, ~crc);
}
