#include "broker/log/roster.h"

#include "broker/log/disk_state.h"
#include "common/base/clock.h"
#include "common/base/say.h"

/* Clients give up on a batch within this, by default. */
enum { RETRY_HORIZON_MS = 300000 };

struct candidate {
    int64_t rank;
    size_t bytes;
};

/* The lowest go first. A flood of producers that write once does not push out those at work. */
static int64_t rank_of(const struct mr_producer_state *state)
{
    return state->last_seen_ms + (state->batch_count > 1 ? RETRY_HORIZON_MS : 0);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* The rank up to which producers must go, to free this much. */
static int64_t find_cutoff(struct mr_log **logs, size_t log_count, size_t excess_bytes)
{
    struct candidate *candidates = NULL;
    size_t count = 0;
    for (size_t i = 0; i < log_count; i++) {
        pthread_mutex_lock(&logs[i]->lock);
        for (const struct mr_producer_state *s = logs[i]->producers.table; s; s = s->hh.next)
            if (!s->open)
                MR_PUSH(candidates, count, (struct candidate){rank_of(s), mr_producer_bytes(s)});
        pthread_mutex_unlock(&logs[i]->lock);
    }
    if (count)
        qsort(candidates, count, sizeof *candidates, compare_ranks);
    int64_t cutoff = INT64_MIN;
    for (size_t i = 0, freed = 0; i < count && freed < excess_bytes; freed += candidates[i++].bytes)
        cutoff = candidates[i].rank;
    free(candidates);
    return cutoff;
}

/* Returns the bytes that are left. */
static size_t forget(struct mr_log **logs, size_t count, int64_t seen_before_ms, int64_t max_rank)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct mr_producers *producers = &logs[i]->producers;
        pthread_mutex_lock(&logs[i]->lock);
        for (struct mr_producer_state *state = producers->table, *next; state; state = next) {
            next = state->hh.next;
            if (!state->open &&
                (state->last_seen_ms < seen_before_ms || rank_of(state) <= max_rank))
                mr_producers_forget(producers, state);
        }
        bytes += producers->bytes;
        pthread_mutex_unlock(&logs[i]->lock);
    }
    return bytes;
}

void mr_roster_note_growth(struct mr_disk *disk, size_t bytes)
{
    size_t limit = (size_t)disk->config.max_producer_bytes;
    size_t before = atomic_fetch_add_explicit(&disk->producer_bytes, bytes, memory_order_relaxed);
    if (disk->is_running && before < limit && before + bytes >= limit)
        mr_checkpointer_wake(&disk->checkpointer);
}

void mr_roster_trim(struct mr_disk *disk, struct mr_log **logs, size_t count)
{
    size_t limit = (size_t)disk->config.max_producer_bytes, target = limit / 4 * 3;
    int64_t now_ms = mr_wall_ms();
    disk->producer_bytes = 0;
    size_t bytes = forget(logs, count, now_ms - disk->config.producer_expiry_ms, INT64_MIN);
    if (bytes > target) {
        int64_t cutoff = find_cutoff(logs, count, bytes - target);
        bytes = forget(logs, count, INT64_MIN, cutoff);
        if (cutoff > now_ms - RETRY_HORIZON_MS &&
            now_ms - disk->warned_of_producers_ms > RETRY_HORIZON_MS) {
            disk->warned_of_producers_ms = now_ms;
            mr_warn("forgetting producers that wrote in the last 5 minutes, so a batch that one "
                    "sends again can be stored twice; reuse producers, or raise "
                    "producer.state.max.bytes");
        }
    }
    mr_roster_note_growth(disk, MR_MIN(bytes, target));
}
