/* The thread that syncs the segments in the background and stores what each log then held. That
 * frees the journal, and bounds how much a recovery must read. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/base.h"

struct mr_checkpointer {
    struct mr_disk *disk;
    atomic_size_t appended_bytes;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool is_due, stopping;
};

/* Each of these two takes a checkpoint before it returns. */
void mr_checkpointer_start(struct mr_checkpointer *checkpointer, struct mr_disk *disk);
void mr_checkpointer_stop(struct mr_checkpointer *checkpointer);

void mr_checkpointer_wake(void *checkpointer);
void mr_checkpointer_note_append(struct mr_checkpointer *checkpointer, size_t bytes);
