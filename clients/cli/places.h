/* Partitions as the command line names them, and where they start and end. */
#pragma once

#include "clients/cli/cli.h"

/* The array is on the heap. */
struct mr_places {
    struct mr_place *items;
    size_t count;
};

int mr_place_order(const void *a, const void *b); /* For what starts as mr_partition_id does. */
void mr_places_sort(struct mr_places *places);    /* Also drops repeats. */
/* The places must be sorted. NULL if it is not there. */
struct mr_place *mr_places_find(const struct mr_places *places, const char *topic,
                                int32_t partition);

/* Reads "0,2,5". */
MR_MUST_USE int mr_parse_partitions(struct mr_cli *cli, const char *list, int32_t **partitions,
                                    size_t *count, struct mr_err *err);
/* Adds partitions that exist: those of a list such as "0,2", or all if it is NULL. */
MR_MUST_USE int mr_places_add(struct mr_cli *cli, struct mr_places *places, const char *topic,
                              const char *list, struct mr_err *err);
/* The same for words such as "orders" or "orders:0,2", and then sorts. */
MR_MUST_USE int mr_places_add_words(struct mr_cli *cli, struct mr_places *places,
                                    struct mr_words words, struct mr_err *err);

/* Returns a copy in the arena with the offsets of a time, MR_OFFSET_BEGINNING or MR_OFFSET_END.
 * Sets err->code to MR_OK or to the first failure. An offset that was not found is -1. */
struct mr_place *mr_places_at(struct mr_cli *cli, const struct mr_places *places, int64_t time_ms,
                              struct mr_err *err);
/* Fails with the first code that is set. */
MR_MUST_USE int mr_places_check(const struct mr_places *places, struct mr_err *err);

/* "a:0,1;b:2", or "-". */
const char *mr_assignment_text(struct mr_partition_ids set, struct mr_arena *arena);
