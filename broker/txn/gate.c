#include "broker/txn/gate.h"

#include "broker/log/roster.h"
#include "common/base/clock.h"

static struct mr_producer_state *remember(struct mr_log *log, int64_t producer_id)
{
    size_t bytes = log->producers.bytes;
    struct mr_producer_state *state = mr_producers_find_or_add(&log->producers, producer_id);
    if (log->producers.bytes > bytes) {
        state->last_seen_ms = mr_wall_ms();
        mr_roster_note_growth(log->disk, log->producers.bytes - bytes);
    }
    return state;
}

bool mr_gate_is_shut(struct mr_partition *partition, int64_t producer_id, int16_t producer_epoch,
                     int32_t first_sequence)
{
    struct mr_log *log = partition->log;
    pthread_mutex_lock(&log->lock);
    struct mr_producer_state *state = remember(log, producer_id);
    /* The log refuses a fenced producer by itself. */
    bool is_shut = producer_epoch >= state->epoch && !mr_producer_is_inside(state, producer_epoch);
    if (is_shut && state->is_loose && first_sequence >= 0)
        state->next_sequence = MR_MIN(state->next_sequence, first_sequence);
    pthread_mutex_unlock(&log->lock);
    return is_shut;
}

static struct mr_ticket current_ticket(const struct mr_partition *partition)
{
    return (struct mr_ticket){partition->replica.record.leader_epoch,
                              partition->log->producers.era};
}

struct mr_ticket mr_gate_ticket(struct mr_partition *partition)
{
    pthread_mutex_lock(&partition->log->lock);
    struct mr_ticket ticket = current_ticket(partition);
    pthread_mutex_unlock(&partition->log->lock);
    return ticket;
}

static int admit(struct mr_partition *partition, struct mr_ticket ticket, int64_t producer_id,
                 int16_t producer_epoch, int64_t number)
{
    struct mr_ticket current = current_ticket(partition);
    if (ticket.leader_epoch != current.leader_epoch || ticket.era != current.era)
        return MR_ERR_NOT_LEADER_OR_FOLLOWER;
    struct mr_producer_state *state = remember(partition->log, producer_id);
    if (producer_epoch < state->epoch)
        return MR_ERR_INVALID_PRODUCER_EPOCH;
    if (state->stage > 2 * number)
        return MR_ERR_INVALID_TXN_STATE;
    state->stage = 2 * number;
    state->admitted_epoch = producer_epoch;
    return MR_OK;
}

int mr_gate_admit(struct mr_partition *partition, struct mr_ticket ticket, int64_t producer_id,
                  int16_t producer_epoch, int64_t number)
{
    pthread_mutex_lock(&partition->log->lock);
    int rc = admit(partition, ticket, producer_id, producer_epoch, number);
    pthread_mutex_unlock(&partition->log->lock);
    return rc;
}

static bool close_for_operator(const struct mr_producer_state *state, struct mr_marker *marker)
{
    if (!state || !state->open)
        return false;
    marker->producer_epoch = MR_MIN(marker->producer_epoch, state->epoch);
    marker->coordinator_epoch = MR_MIN(marker->coordinator_epoch, state->coordinator_epoch);
    return true;
}

static bool close_for_coordinator(struct mr_producer_state *state, int64_t number)
{
    if (state->stage > 2 * number + 1)
        return false;
    state->stage = 2 * number + 1;
    return true;
}

bool mr_gate_close(struct mr_partition *partition, struct mr_marker *marker, int64_t number)
{
    struct mr_log *log = partition->log;
    pthread_mutex_lock(&log->lock);
    bool is_needed =
        number < 0
            ? close_for_operator(mr_producers_find(&log->producers, marker->producer_id), marker)
            : close_for_coordinator(remember(log, marker->producer_id), number);
    pthread_mutex_unlock(&log->lock);
    return is_needed;
}
