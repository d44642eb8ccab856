#include "broker/api/coordinators.h"

#include "broker/txn/txn.h"

struct mr_coordinators *mr_coordinators_new(struct mr_worker *worker)
{
    struct mr_coordinators *self = MR_NEW(struct mr_coordinators);
    self->worker = worker;
    const struct mr_services *services = worker->services;
    struct mr_state_config where = {
        .loop = worker->loop, .pool = services->pool, .disk = services->disk};
    self->mesh = mr_mesh_new(worker->loop, services->pool);
    self->groups = mr_groups_new(&services->config->groups, where);
    self->announcer = mr_announcer_new(self);
    const struct mr_broker_config *config = services->config;
    struct mr_txns_config txns = {.state = where,
                                  .broker_id = (int32_t)config->id,
                                  .mesh = self->mesh,
                                  .offsets = self->groups->state,
                                  .max_timeout_ms = config->max_txn_timeout_ms,
                                  .id_expiry_ms = config->txn_id_expiry_ms,
                                  .max_bytes = config->max_producer_bytes,
                                  .new_producer_id = mr_api_new_producer_id,
                                  .owner = worker};
    self->txns = mr_txns_new(&txns);
    return self;
}

static void use_view(struct mr_coordinators *self, struct mr_view *view)
{
    mr_txns_update(self->txns, view);
    mr_mesh_update(self->mesh, view ? view->image : NULL);
    mr_groups_update(self->groups, view);
    mr_announcer_update(self->announcer, view ? view->image : NULL);
}

void mr_coordinators_update(struct mr_coordinators *self)
{
    struct mr_view *view = mr_worker_view(self->worker);
    if (self->is_stopped || view->image->version == self->version)
        return;
    self->version = view->image->version;
    use_view(self, view);
}

void mr_coordinators_stop(struct mr_coordinators *self)
{
    self->is_stopped = true;
    use_view(self, NULL);
}

void mr_coordinators_free(struct mr_coordinators *self)
{
    if (!self)
        return;
    mr_announcer_free(self->announcer);
    mr_groups_free(self->groups);
    mr_txns_free(self->txns);
    mr_mesh_free(self->mesh);
    free(self);
}
