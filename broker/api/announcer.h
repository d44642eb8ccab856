/* Tells every broker's group coordinator where the logs that this broker leads now start. */
#pragma once

#include "broker/api/api.h"

struct mr_announcer;

struct mr_announcer *mr_announcer_new(struct mr_coordinators *coordinators);
void mr_announcer_update(struct mr_announcer *self, const struct mr_image *image); /* NULL stops. */
void mr_announcer_free(struct mr_announcer *self);

/* From any thread, even with a partition locked. */
void mr_announce_start(struct mr_announcer *self, const struct mr_log_name *name, int64_t offset);
