/* Keeps the newest image in the data directory (common/metadata/copy.h), from a thread of its own.
 * Images that come during a write share the next. A failure is logged and tried again. */
#pragma once

#include "common/metadata/image.h"

struct mr_copier;

/* Borrows dir_fd. Sets *version to that of the copy that is there, or to 0. */
struct mr_copier *mr_copier_start(int dir_fd, int64_t *version);
/* These two accept NULL. Stopping writes the last image first. */
void mr_copier_offer(struct mr_copier *copier, const struct mr_image *image);
void mr_copier_stop(struct mr_copier *copier);
