#include "common/record/abort_filter.h"

struct mr_aborted {
    int64_t producer_id, first_offset;
    bool has_ended;
};

static int by_producer(const void *a, const void *b)
{
    const struct mr_aborted *left = a, *right = b;
    if (left->producer_id != right->producer_id)
        return left->producer_id < right->producer_id ? -1 : 1;
    return (left->first_offset > right->first_offset) - (left->first_offset < right->first_offset);
}

struct mr_abort_filter mr_abort_filter_new(struct mr_arena *arena,
                                           const Mr__FetchedPartition *fetched)
{
    struct mr_abort_filter aborts = {.count = fetched->n_aborted_transactions};
    if (!aborts.count)
        return aborts;
    aborts.list = MR_ARENA_NEW(arena, struct mr_aborted, aborts.count);
    for (size_t i = 0; i < aborts.count; i++) {
        aborts.list[i].producer_id = fetched->aborted_transactions[i]->producer_id;
        aborts.list[i].first_offset = fetched->aborted_transactions[i]->first_offset;
    }
    qsort(aborts.list, aborts.count, sizeof *aborts.list, by_producer);
    return aborts;
}

/* A producer has one transaction at a time, so only its last abort before the batch can cover it,
 * and its next marker ends that. */
static bool covers(struct mr_abort_filter *aborts, const uint8_t *batch)
{
    struct mr_aborted place = {mr_batch_producer_id(batch),
                               .first_offset = mr_wrapping_add(mr_batch_next_offset(batch), -1)};
    size_t low = 0, high = aborts->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_producer(&aborts->list[middle], &place) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct mr_aborted *last = low ? &aborts->list[low - 1] : NULL;
    if (!last || last->producer_id != place.producer_id || last->has_ended)
        return false;
    last->has_ended = mr_batch_has(batch, MR_BATCH_CONTROL);
    return true;
}

bool mr_abort_filter_hides(struct mr_abort_filter *aborts, const uint8_t *batch)
{
    return (mr_batch_has(batch, MR_BATCH_TRANSACTIONAL) && covers(aborts, batch)) ||
           mr_batch_has(batch, MR_BATCH_CONTROL);
}
