/* The transactional ids of one partition of __transaction_state. */
#pragma once

#include "broker/txn/machine.h"
#include "broker/txn/txn.h"

struct mr_txn_table {
    struct mr_txns *txns;
    struct mr_shard *shard;
    struct mr_txn_entry *entries; /* The longest unchanged first. */
    struct mr_timer expiry;
    LIST_HEAD(, mr_txn_run) runs;
};

struct mr_txn_entry {
    struct mr_txn txn;
    struct mr_txn_run *run; /* From a transaction's start until it is complete. */
    UT_hash_handle hh;
    char id[];
};

struct mr_txn_entry *mr_txn_table_find(const struct mr_txn_table *table, const char *id);
struct mr_txn_entry *mr_txn_table_add(struct mr_txn_table *table, const char *id);
MR_MUST_USE int mr_txn_table_moment(const struct mr_txn_table *table, const struct mr_txn *txn,
                                    struct mr_txn_moment *now, struct mr_err *err);
/* Follows every event. If that changed the transaction, stores it and does what is due. */
void mr_txn_table_store(struct mr_txn_table *table, struct mr_txn_entry *entry);
