#include "clients/cli/payload.h"

#include <stdio.h>

#include "common/base/clock.h"

enum { POOL_BYTES = 16 << 20, MAX_VALUES = 1 << 20, MAX_FIELD_BYTES = 80 };

struct maker {
    struct mr_buf *pool;
    unsigned short seed[3];
    int64_t time_ms;
};

static unsigned below(struct maker *m, size_t limit)
{
    return (unsigned)(erand48(m->seed) * (double)limit);
}

#define PICK(m, words) (words)[below((m), MR_COUNT(words))]

static const char *const actions[] = {"view", "click", "search", "cart", "purchase", "login"};
static const char *const countries[] = {"US", "DE", "IN", "BR", "JP", "GB", "FR", "NG", "AU"};
static const char *const goods[] = {"shoes", "laptop", "coffee", "lamp",  "jacket", "novel",
                                    "tent",  "phone",  "kettle", "chair", "guitar", "bicycle"};

/* Writes an event's nth member after the time. Past the first few, they are items of a basket. */
static int print_member(struct maker *m, int n, char *at)
{
    switch (n) {
    case 0: return sprintf(at, ",\"user\":%u", below(m, 1000000));
    case 1: return sprintf(at, ",\"action\":\"%s\"", PICK(m, actions));
    case 2: return sprintf(at, ",\"page\":\"/%s/%u\"", PICK(m, goods), below(m, 10000));
    case 3: return sprintf(at, ",\"country\":\"%s\"", PICK(m, countries));
    case 4: return sprintf(at, ",\"ms\":%u", below(m, 2000));
    case 5: return sprintf(at, ",\"session\":\"%08x\"", below(m, UINT32_MAX));
    default:
        return sprintf(at, ",\"item%d\":{\"sku\":\"%s-%u\",\"cents\":%u}", n - 5, PICK(m, goods),
                       below(m, 10000), below(m, 50000));
    }
}

/* Adds members for as long as that brings the pool's length nearer to the goal. */
static void put_event(struct maker *m, size_t goal)
{
    struct mr_buf *pool = m->pool;
    m->time_ms += below(m, 4);
    pool->len += (size_t)sprintf((char *)mr_buf_reserve(pool, MAX_FIELD_BYTES), "{\"ts\":%" PRId64,
                                 m->time_ms);
    for (int n = 0;; n++) {
        size_t len = (size_t)print_member(m, n, (char *)mr_buf_reserve(pool, MAX_FIELD_BYTES));
        if (pool->len + len / 2 >= goal)
            break;
        pool->len += len;
    }
    mr_put8(pool, '}');
}

static void put_random(struct maker *m, size_t goal)
{
    while (m->pool->len < goal)
        mr_put32(m->pool, (int32_t)jrand48(m->seed));
    m->pool->len = goal;
}

void mr_payloads_init(struct mr_payloads *p, enum mr_payload_kind kind, size_t size_bytes,
                      int64_t records)
{
    *p = (struct mr_payloads){0};
    p->count = MR_MIN((size_t)MR_MIN(records, MAX_VALUES), POOL_BYTES / (size_bytes + 1) + 1);
    p->ends = mr_calloc(p->count, sizeof *p->ends);
    mr_buf_reserve(&p->pool, p->count * size_bytes + MAX_FIELD_BYTES);
    struct maker m = {&p->pool, {1, 2, 3}, mr_wall_ms()};
    for (size_t i = 0; i < p->count; i++) {
        (kind == MR_PAYLOAD_JSON ? put_event : put_random)(&m, (i + 1) * size_bytes);
        p->ends[i] = (uint32_t)p->pool.len;
    }
}

void mr_payloads_free(struct mr_payloads *p)
{
    mr_buf_free(&p->pool);
    free(p->ends);
}
