/* What the broker's first loop runs besides its connections. Other loops reach it by a visit. */
#pragma once

#include "broker/api/announcer.h"
#include "broker/group/groups.h"
#include "broker/state/mesh.h"

struct mr_coordinators {
    struct mr_worker *worker;
    struct mr_mesh *mesh;
    struct mr_groups *groups;
    struct mr_announcer *announcer;
    struct mr_txns *txns;
    bool is_stopped;
    int64_t version; /* Of the image in use. */
};

static inline struct mr_coordinators *mr_coordinators_of(const struct mr_request *req)
{
    return mr_worker_of(req)->services->coordinators;
}

struct mr_coordinators *mr_coordinators_new(struct mr_worker *worker);
void mr_coordinators_update(struct mr_coordinators *self); /* To the newest view. */
/* Fails every job, now and later. Free it once the pool and the loops have drained. */
void mr_coordinators_stop(struct mr_coordinators *self);
void mr_coordinators_free(struct mr_coordinators *self); /* Accepts NULL. */
