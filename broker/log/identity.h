/* Says whose data a directory holds, and in which format. */
#pragma once

#include "common/base/err.h"
#include "common/base/id.h"

#define MR_IDENTITY_FILE "identity"

struct mr_identity {
    int32_t broker_id;
    struct mr_id cluster_id, disk_id;
    bool is_standalone;
};

MR_MUST_USE int mr_identity_load(const char *dir, struct mr_identity *identity, struct mr_err *err);
MR_MUST_USE int mr_identity_store(int dir_fd, const struct mr_identity *identity,
                                  struct mr_err *err);
