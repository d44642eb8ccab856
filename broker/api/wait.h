/* The ways in which a request waits: for partitions, for the disk, or for the controller. Each
 * ends with one call on the request's own loop, never inside the call that began it. */
#pragma once

#include "broker/api/api.h"

/* Waiting for watches. Keep it in the request's arena. */
struct mr_wait {
    struct mr_request *request;
    void (*done)(struct mr_wait *wait);
    struct mr_wait_item {
        struct mr_watch watch;
        struct mr_wait *wait;
        void *tag; /* The handler's. */
    } * items;
    size_t count;

    atomic_long unfired;
    struct mr_task task;
    struct mr_timer deadline;
};

void mr_wait_init(struct mr_wait *wait, struct mr_request *request, size_t max_items,
                  void (*done)(struct mr_wait *wait));
/* The watch's partition must stay alive until mr_wait_start. */
void mr_wait_add(struct mr_wait *wait, struct mr_watch watch, void *tag);
enum mr_wait_for { MR_WAIT_FOR_ANY, MR_WAIT_FOR_ALL };
/* Calls done once the watches have fired, the time is up, or the client has gone. The items then
 * show their states, and their partitions must no longer be used. */
void mr_wait_start(struct mr_wait *wait, enum mr_wait_for which, int64_t timeout_ms);

/* Runs work on a thread that may wait for the disk, and then done on the loop. Work may use the
 * request's arena and messages, and nothing else of it. */
struct mr_errand {
    struct mr_request *request;
    void (*work)(struct mr_errand *errand);
    void (*done)(struct mr_errand *errand);
    struct mr_view *view; /* The current one, held until done has returned. */
    struct mr_task task;
};
void mr_errand_start(struct mr_errand *errand);
/* An errand that ends with the reply. */
void mr_reply_from_pool(struct mr_request *request, void (*work)(struct mr_errand *errand));

/* Gets the controller's response, or NULL and the cause. The response lives until this returns,
 * which is long enough to reply with it: only the reply to a produce can be held back. */
typedef void mr_forwarded_fn(struct mr_request *request, void *response, const struct mr_err *err);
/* The body must be in the request's arena. */
void mr_forward(struct mr_request *request, mr_api api, void *body, mr_forwarded_fn *done);
void mr_api_create_internal_topic(struct mr_request *req, const char *topic, mr_forwarded_fn *done);
