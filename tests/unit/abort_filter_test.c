#include "common/record/abort_filter.h"
#include "tests/unit/unit.h"

/* A letter for each batch names its producer; a capital is that producer's marker. Returns the
 * batches that a reader keeps, with a dash for the others. */
static const char *kept(struct mr_arena *arena, const char *log, int64_t base,
                        const int64_t (*aborted)[2], size_t count)
{
    Mr__FetchedPartition *fetched = MR_MESSAGE(arena, fetched_partition);
    MR_REPEAT(arena, fetched, aborted_transactions, aborted_transaction, count);
    for (size_t i = 0; i < count; i++) {
        fetched->aborted_transactions[i]->producer_id = aborted[i][0];
        fetched->aborted_transactions[i]->first_offset = aborted[i][1];
    }
    struct mr_abort_filter aborts = mr_abort_filter_new(arena, fetched);
    char *result = mr_arena_strdup(arena, log);
    for (int i = 0; log[i]; i++) {
        uint8_t batch[MR_BATCH_HEADER_BYTES] = {0};
        bool is_marker = log[i] < 'a';
        mr_batch_set_base_offset(batch, base + i);
        mr_batch_set_producer_id(batch, log[i] | ' ');
        mr_batch_set_attributes(batch, MR_BATCH_TRANSACTIONAL | (is_marker ? MR_BATCH_CONTROL : 0));
        if (mr_abort_filter_hides(&aborts, batch))
            result[i] = '-';
    }
    return result;
}

TEST(an_abort_covers_its_producer_from_its_first_offset_to_its_marker)
{
    struct mr_arena arena = {0};
    const int64_t unsorted[][2] = {{'a', 10}, {'b', 4}, {'a', 2}};
    ck_assert_str_eq(kept(&arena, "aAacbaAaBAaAbB", 0, unsorted, 3), "a--c---a----b-");
    ck_assert_str_eq(kept(&arena, "abAB", 0, NULL, 0), "ab--");
    mr_arena_free(&arena);
}

TEST(an_abort_may_have_begun_before_the_fetch)
{
    struct mr_arena arena = {0};
    const int64_t earlier[][2] = {{'a', 3}};
    ck_assert_str_eq(kept(&arena, "abAa", 100, earlier, 1), "-b-a");
    mr_arena_free(&arena);
}
