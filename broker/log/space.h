/* Keeps a full disk from stopping the broker. A reserve file holds some space back. When the disk
 * fills, the reserve is given up, so that checkpoints and deletions go on, and appends are refused
 * until it can be made again. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/err.h"

struct mr_space {
    int dir_fd;
    int64_t reserve_bytes;
    atomic_bool is_full;
    atomic_bool checkpoint_is_stuck; /* Appends wait for one to be stored. */
    pthread_mutex_t lock;
};

int64_t mr_space_total_bytes(int dir_fd);

/* Gives the reserve up, so that recovery can use it, and starts out as if full. */
void mr_space_init(struct mr_space *space, int dir_fd);
/* Whether an append may be tried. Fails with MR_ERR_KAFKA_STORAGE_ERROR. */
MR_MUST_USE int mr_space_check(struct mr_space *space, struct mr_err *err);
/* For a write that met ENOSPC. Sets the error that its client should get. */
int mr_space_ran_out(struct mr_space *space, struct mr_err *err);
