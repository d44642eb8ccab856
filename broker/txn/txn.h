/* Transactions in one broker. It coordinates the transactional ids in the partitions of
 * __transaction_state that it leads, and guards and marks the other partitions that it leads. All
 * of it is used on the coordinators' loop. */
#pragma once

#include "broker/state/mesh.h"
#include "broker/state/state.h"

struct mr_txns_config {
    struct mr_state_config state; /* Without a kind or an owner. */
    int32_t broker_id;
    struct mr_mesh *mesh;
    struct mr_state *offsets; /* The groups'. */
    int64_t max_timeout_ms, id_expiry_ms, max_bytes;
    int (*new_producer_id)(void *owner, int64_t *id, struct mr_err *err);
    void *owner;
};

struct mr_txns {
    struct mr_txns_config config;
    struct mr_state *state;
    struct mr_view *view; /* NULL before the first and once stopped. */
    int64_t bytes, warned_ms;
    LIST_HEAD(, mr_marking) markings;
};

struct mr_txns *mr_txns_new(const struct mr_txns_config *config);
/* With NULL it fails all that is under way. Free it after that, once the loop has drained. */
void mr_txns_update(struct mr_txns *txns, struct mr_view *view);
void mr_txns_free(struct mr_txns *txns);

/* Jobs for txns->state. In and out are the messages of the request with that name. */
int mr_txn_job_init_producer_id(struct mr_job *job, void *data);
int mr_txn_job_end_txn(struct mr_job *job, void *data);
int mr_txn_job_join_txn(struct mr_job *job, void *data);
int mr_txn_job_describe(struct mr_job *job, void *data); /* Out is one TransactionState. */
/* Pushes onto an array on the heap. The producer ids must be sorted by mr_compare_ids. */
int mr_txn_job_list_transactions(struct mr_job *job, void *data);
int mr_compare_ids(const void *left, const void *right);
bool mr_txn_is_state_name(const char *name);

/* Work for the leader of some partitions. */
struct mr_txn_call {
    struct mr_arena *arena;
    void *in;
    Mr__TxnPlaceResults out;
    void (*done)(struct mr_txn_call *call); /* Exactly once, and never inside the start. */
    void *owner;
};

/* In is a JoinTxnRequest. Asks the coordinator, and opens the places' gates if it agrees. */
void mr_txns_admit(struct mr_txns *txns, struct mr_txn_call *call);
/* In is a MarkTxnRequest. Appends the markers, and waits until they are committed. */
void mr_txns_mark(struct mr_txns *txns, struct mr_txn_call *call);
enum { MR_TXN_BY_OPERATOR = -1 }; /* As its number: aborts whichever transaction is open. */

static inline int mr_txn_result(const Mr__TxnPlaceResults *results, size_t place)
{
    return results->error              ? results->error
           : place < results->n_errors ? results->errors[place]
                                       : MR_ERR_UNKNOWN_SERVER_ERROR;
}

/* NULL, with the cause, unless this broker leads the place. */
struct mr_partition *mr_txn_led_partition(const struct mr_view *view, const Mr__TxnPlace *place,
                                          struct mr_err *err);
/* Calls another broker. Copies its answer, or the failure, to call->out. */
void mr_txns_call_broker(struct mr_txns *txns, int32_t broker_id, mr_api api,
                         struct mr_txn_call *call);
void mr_txns_stop_marking(struct mr_txns *txns);
