/* The controller of a standalone broker: the same code, on a thread, over a file. */
#pragma once

#include "common/base/err.h"

struct mr_embedded;

/* Opens the store in the directory; a missing one is made only if may_create. Sets *broker_fd to
 * the broker's end of a socket that leads to the controller. */
MR_MUST_USE int mr_embedded_start(int dir_fd, bool may_create, int *broker_fd,
                                  struct mr_embedded **out, struct mr_err *err);
void mr_embedded_stop(struct mr_embedded *embedded); /* Accepts NULL. */
