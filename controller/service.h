/* Runs the core on a loop: brings it requests from brokers, the time and a store. */
#pragma once

#include "common/net/loop.h"
#include "controller/core.h"

struct mr_service;

/* The one reason for standing by that is no trouble. */
#define MR_ANOTHER_LEADS "another controller holds the post"

/* It stands by at first. Each connection must show the secret before anything else. */
struct mr_service *mr_service_new(struct mr_loop *loop, const struct mr_id *secret,
                                  int64_t silence_ms, bool keeps_leaders);
void mr_service_free(struct mr_service *service); /* Accepts NULL. */
void mr_service_adopt(struct mr_service *service, int fd);

/* Starts deciding, from what the store's log holds. Borrows the store until it resigns. */
MR_MUST_USE int mr_service_lead(struct mr_service *service, struct mr_store *store,
                                struct mr_bytes log, struct mr_err *err);
/* Forgets everything, and refuses requests with the reason, which it borrows. */
void mr_service_resign(struct mr_service *service, const char *reason);
void mr_service_node_gone(struct mr_service *service, int32_t broker_id);
