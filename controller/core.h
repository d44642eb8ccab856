/* The active controller, as a state machine. It does no I/O and reads no clock: report events, and
 * after any number of them call mr_core_step for what to store and what to answer. */
#pragma once

#include "controller/ledger.h"
#include "controller/plan.h"

struct mr_core;

struct mr_core_config {
    /* How long a broker may be silent, and how long its heartbeat is held when nothing is new.
     * With zeros no broker is ever fenced, which suits one in the same process. */
    int64_t silence_ms, hold_ms;
    struct mr_id_source ids;
    MR_PRINTF(2, 3) void (*say)(const char *level, const char *format, ...); /* Or NULL. */
    bool keeps_leaders; /* Leadership returns to the preferred replica only on request. */
};

/* A request. It belongs to the core until it comes back among the answers. */
struct mr_call {
    mr_api api;
    const void *connection;
    void *in, *out;
    struct mr_arena *arena; /* For what out points to. */
    struct mr_err err;      /* If its code is set, this is the answer in place of out. */
    int64_t joined_version; /* That of mr_core_image when the connection sent its Join. */

    int64_t version; /* The answer rests on this one. */
    int64_t due_ms;  /* Until then, the decision may wait for news. */
    TAILQ_ENTRY(mr_call) link;
};
TAILQ_HEAD(mr_calls, mr_call);

struct mr_core_actions {
    bool must_write; /* And then report it with mr_core_written. */
    struct mr_write write;
    int64_t step_at_ms; /* When to step again if nothing happens, or INT64_MAX. */
};

MR_MUST_USE int mr_core_open(const struct mr_core_config *config, struct mr_bytes log,
                             int64_t now_ms, struct mr_core **out, struct mr_err *err);
/* Answers every call that is left, with the reason. Accepts NULL. */
void mr_core_close(struct mr_core *core, const char *reason, struct mr_calls *answers);

void mr_core_call(struct mr_core *core, struct mr_call *call, int64_t now_ms);
void mr_core_written(struct mr_core *core, const struct mr_err *err); /* NULL for success. */
void mr_core_disconnected(struct mr_core *core, const void *connection);
/* A broker's node has left ZooKeeper. That halves the wait for one that is not connected. */
void mr_core_node_gone(struct mr_core *core, int32_t broker_id);

/* Appends to answers. */
struct mr_core_actions mr_core_step(struct mr_core *core, int64_t now_ms, struct mr_calls *answers);

const struct mr_image *mr_core_image(const struct mr_core *core); /* What is stored. */
