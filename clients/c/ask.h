/* Requests that wait for their answer, and are tried again until a deadline. Call them from any
 * thread but the loop's, without the lock. */
#pragma once

#include "clients/c/cluster.h"

/* Returns the error that a response carries, if any. */
typedef int mr_judge_fn(void *context, void *body, struct mr_err *err);

struct mr_question {
    mr_api api;
    void *body;
    int32_t broker_id; /* Or MR_ANY_BROKER, MR_GROUP_COORDINATOR or MR_TXN_COORDINATOR. */
    mr_judge_fn *judge;
    void *context;
    const char *key; /* For a coordinator: the group, or the transactional id. */
};

/* Returns a response, which the judge has passed, for the caller to free; or NULL. */
struct mr_response *mr_ask(struct mr_client *client, const struct mr_question *question,
                           int64_t timeout_ms, struct mr_err *err);

/* For a caller whose judge takes all that it needs. Waits for default.api.timeout.ms. */
MR_MUST_USE int mr_ask_only(struct mr_client *client, const struct mr_question *question,
                            struct mr_err *err);

/* The parts of mr_ask, for a caller that must aim each try afresh. The second pauses if another try
 * can help, and has time to bring a better answer than a timeout. */
struct mr_response *mr_ask_once(struct mr_client *client, const struct mr_question *question,
                                int64_t deadline_ms, struct mr_err *err);
bool mr_ask_may_retry(struct mr_client *client, struct mr_backoff *backoff, int64_t deadline_ms,
                      const struct mr_err *err);

/* The response holds one topic, with its partitions. The client learns of it too. */
struct mr_response *mr_ask_topic(struct mr_client *client, const char *name, bool create,
                                 int64_t timeout_ms, struct mr_err *err);

/* Fills offsets[i] for partition first + i, as mr_admin_list_offsets describes. */
MR_MUST_USE int mr_ask_offsets(struct mr_client *client, const char *topic, int32_t first,
                               int32_t count, int64_t timestamp_ms, int64_t *offsets,
                               struct mr_err *err);

/* The one coordinator that a response names, or NULL. */
const Mr__Coordinator *mr_coordinator_in(const Mr__FindCoordinatorResponse *response,
                                         struct mr_err *err);
bool mr_coordinator_may_have_moved(int code);

/* Refuses NULL, and text too long to send. */
MR_MUST_USE int mr_check_text(const char *what, const char *text, struct mr_err *err);
int mr_err_no_partition(struct mr_err *err, const char *topic, int32_t partition, int32_t count);
int mr_err_strange_reply(struct mr_err *err);
