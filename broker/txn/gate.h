/* Keeps writes inside their transactions, in one partition.
 *
 * A transaction's first write needs the coordinator's word that the partition is part of it. That
 * word can be overtaken by the marker, and a marker that was sent twice by the next transaction. So
 * both carry the transaction's number, and the leader keeps a producer's *stage*, which only rises:
 * twice the number once it is admitted, and one more once it is closed. A stage is not replicated.
 * It need not be, as the word and the marker each count in one leader epoch only.
 *
 * The log itself refuses a write that is not admitted, under the lock that appends it. */
#pragma once

#include "broker/replica/partition.h"
#include "common/record/marker.h"

/* From any thread. Whether the coordinator must be asked before this batch is appended. If so, a
 * producer that is not known may start no later than at this sequence number, so that its next
 * batch cannot take this one's place. */
bool mr_gate_is_shut(struct mr_partition *partition, int64_t producer_id, int16_t producer_epoch,
                     int32_t first_sequence);

/* The rest are for the coordinators' loop. */

struct mr_ticket {
    int32_t leader_epoch;
    uint32_t era;
};

struct mr_ticket mr_gate_ticket(struct mr_partition *partition); /* Before asking. */
MR_MUST_USE int mr_gate_admit(struct mr_partition *partition, struct mr_ticket ticket,
                              int64_t producer_id, int16_t producer_epoch, int64_t number);
/* Returns whether the marker is still needed. If so, append it before the loop does anything else.
 * A negative number stands for an operator, whose marker is changed so as to fence nobody. */
bool mr_gate_close(struct mr_partition *partition, struct mr_marker *marker, int64_t number);
