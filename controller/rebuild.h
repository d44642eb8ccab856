/* millrace-controller --rebuild-from: fills an empty ZooKeeper from the copies that brokers keep.
 */
#pragma once

#include "common/program/program.h"
#include "controller/config.h"

/* Each path is a data directory or a copy of its file. Runs the loop until it is done. */
MR_MUST_USE int mr_rebuild(const struct mr_controller_config *config, struct mr_loop *loop,
                           const struct mr_words *paths, struct mr_err *err);
