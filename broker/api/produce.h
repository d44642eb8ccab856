/* The two halves of a produce. One in a transaction may be held between them. */
#pragma once

#include "broker/api/api.h"

/* For a request with a transactional id. Stores it, now or once its coordinator has admitted it. */
void mr_produce_in_transaction(struct mr_request *req);
/* Refusals is NULL, or has an error or NULL for each of the request's partitions. */
void mr_produce_store(struct mr_request *req, const struct mr_err *const *refusals);
