/* Finds the open transactions, as the partitions see them, and who answers for each. */
#pragma once

#include "clients/cli/places.h"

/* Readers of committed records stop at the lowest open offset of a partition. */
struct mr_hold {
    const struct mr_producer_info *producer;
    const struct mr_transaction_info *owner; /* NULL if no coordinator knows the producer. */
    bool is_orphaned;                        /* No coordinator is going to end it. */
};

struct mr_holds {
    struct mr_hold *items;
    size_t count;
    struct mr_err trouble; /* Why some partition could not be asked, or MR_OK. */
    const struct mr_producer_list *producers;
    const struct mr_transaction_list *owners;
};

/* In topics such as "orders:0,2", or in all if none is named. Free it even if this fails. */
MR_MUST_USE int mr_holds_find(struct mr_cli *cli, struct mr_words topics, struct mr_holds *holds,
                              struct mr_err *err);
void mr_holds_free(struct mr_holds *holds);

/* Lists and describes. One that has expired in between has its failure set. */
const struct mr_transaction_list *mr_transactions_of(struct mr_cli *cli,
                                                     const int64_t *producer_ids, size_t count,
                                                     struct mr_err *err);

static inline bool mr_transaction_is_open(const struct mr_transaction_info *info)
{
    return strcmp(info->state, "Ongoing") == 0 || strncmp(info->state, "Prepare", 7) == 0;
}
