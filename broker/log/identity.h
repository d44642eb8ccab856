/* Says whose data a directory holds, and in which format. */
#pragma once

#include "common/base/err.h"
#include "common/base/id.h"

#define MR_IDENTITY_FILE "identity"

struct mr_identity {
    int32_t broker_id;
    struct mr_id cluster_id, disk_id;
    bool is_standalone;
    /* Not in the file: this process's id, and that of the one before if it stopped cleanly. */
    struct mr_id process_id, clean_process_id;
};

MR_MUST_USE int mr_identity_load(const char *dir, struct mr_identity *identity, struct mr_err *err);
MR_MUST_USE int mr_identity_store(int dir_fd, const struct mr_identity *identity,
                                  struct mr_err *err);
