/* Reads settings from the variables that Kafka's container images take: KAFKA_LOG_DIRS or
 * KAFKA_CFG_LOG_DIRS for log.dirs. Other things use that prefix too, so a name that is no setting
 * and is close to none is passed over. */
#pragma once

#include "common/program/setup.h"

/* Errors name the variable. */
MR_MUST_USE int mr_environment_read(struct mr_setup *setup, struct mr_err *err);
/* Once every layer is in: fills in defaults, and makes a broker with no ZooKeeper standalone. */
MR_MUST_USE int mr_environment_finish(struct mr_setup *setup, struct mr_err *err);
