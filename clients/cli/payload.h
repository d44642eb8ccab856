/* Values for `millrace perf produce`, made before the clock starts. The pool is far larger than a
 * batch or a codec's window, so compression finds no repeat that real data would lack. */
#pragma once

#include "common/base/bytes.h"

enum mr_payload_kind { MR_PAYLOAD_RANDOM, MR_PAYLOAD_JSON };

struct mr_payloads {
    struct mr_buf pool;
    uint32_t *ends; /* Of each value in the pool. */
    size_t count, next;
};

/* Random values have exactly size_bytes. JSON events average it, if it is 40 or more. */
void mr_payloads_init(struct mr_payloads *payloads, enum mr_payload_kind kind, size_t size_bytes,
                      int64_t records);
void mr_payloads_free(struct mr_payloads *payloads);

static inline struct mr_bytes mr_payloads_next(struct mr_payloads *p)
{
    if (p->next == p->count)
        p->next = 0;
    uint32_t start = p->next ? p->ends[p->next - 1] : 0;
    return MR_BYTES(p->pool.data + start, p->ends[p->next++] - start);
}
