/* The thread that makes appends durable, in rounds with no timer: what arrives during one round
 * forms the next. A log that gathered little goes through the journal; one that gathered much has
 * its segment synced, so that bulk data is written once. */
#pragma once

#include "broker/log/journal.h"

struct mr_syncer {
    struct mr_journal *journal;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct mr_log **waiting;
    size_t waiting_count;
    bool stopping;
    _Atomic uint64_t current_round; /* 0 while idle. */
};

void mr_syncer_start(struct mr_syncer *syncer, struct mr_journal *journal);
void mr_syncer_stop(struct mr_syncer *syncer); /* Finishes with the logs that wait. */

/* Takes over a reference. An idle thread starts on it only after mr_syncer_wake. */
void mr_syncer_add(struct mr_syncer *syncer, struct mr_log *log);
void mr_syncer_wake(struct mr_syncer *syncer);
