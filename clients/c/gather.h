/* Results that are copied together from many responses. */
#pragma once

#include "clients/c/admin.h"

/* Has each live broker's response judged. After a failure it starts again with all of them, since
 * what one held has moved to the others; it first clears *gathered, the judge's count. */
MR_MUST_USE int mr_ask_every_broker(mr_admin *admin, struct mr_question question, size_t *gathered,
                                    struct mr_err *err);

/* A zeroed value for mr_result_free, which frees *arena with it. */
void *mr_result_with_arena(size_t size, struct mr_arena **arena);
/* Returns the result if rc is MR_OK, or else frees it. */
void *mr_result_unless(void *result, int rc);
/* Moves a heap array, which may be NULL, into the arena, and sorts it. */
void *mr_keep_sorted(struct mr_arena *arena, void *array, size_t count, size_t size,
                     int (*order)(const void *, const void *));
/* The same, by name, and each name once: two brokers list what is moving between them. */
void *mr_keep_by_name(struct mr_arena *arena, void *array, size_t *count, size_t size);

int mr_by_partition(const void *a, const void *b); /* For what starts as mr_partition_id does. */
/* The first adds to an array on the heap, and the second moves it into the arena. */
void mr_partition_ids_add(struct mr_partition_ids *set, const char *topic,
                          const int32_t *partitions, size_t count, struct mr_arena *arena);
void mr_partition_ids_keep(struct mr_partition_ids *set, struct mr_arena *arena);
