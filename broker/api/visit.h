/* A request's visit to the coordinators, which live on the first loop. It is made of jobs, one for
 * each group or transactional id that the request names, and ends on the request's own loop. */
#pragma once

#include "broker/api/api.h"
#include "broker/state/state.h"

struct mr_visit;

/* A job, and where its error goes. */
struct mr_visit_job {
    const char *key; /* Or NULL, with a partition. */
    int32_t partition;
    int (*run)(struct mr_job *job, void *data);
    void *in, *out;
    int32_t *error;
    char **error_message;
};
/* For a part of the response that has the usual two fields. */
#define MR_VISIT_JOB(key, run, in, out) \
    ((struct mr_visit_job){(key), 0, (run), (in), (out), &(out)->error, &(out)->error_message})

/* Done replies, and may be NULL if there is no more to it than that. */
struct mr_visit *mr_visit_new(struct mr_request *req, struct mr_state *state,
                              void (*done)(struct mr_request *req));
void mr_visit_add(struct mr_visit *visit, struct mr_visit_job job);
/* Once for each partition of the state's topic that this broker leads. */
void mr_visit_add_led(struct mr_visit *visit, const char *topic, struct mr_visit_job job);
/* Until done, the request's arena and messages belong to the jobs. */
void mr_visit_start(struct mr_visit *visit);

/* All three, for a request that is one job. */
void mr_visit(struct mr_request *req, struct mr_state *state, struct mr_visit_job job,
              void (*done)(struct mr_request *req));
