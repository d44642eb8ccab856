/* Works out a server's listeners from Kafka's settings for them. */
#pragma once

#include "common/net/endpoint.h"

enum { MR_MAX_LISTENERS = 16 };

/* All but the first may be NULL. */
struct mr_listener_settings {
    const char *listeners, *advertised, *protocols, *inter_broker_name, *controller_names;
};

struct mr_listener_plan {
    struct mr_endpoint bound;
    /* The host is a wildcard if none was given. The port is 0 if it is the one that gets bound. */
    struct mr_address advertised;
};

struct mr_listener_plans {
    struct mr_listener_plan items[MR_MAX_LISTENERS];
    size_t count;
};

/* Each of these fails with a message that starts with the name of the setting to change. */

/* All but the controller's, with the one for other brokers first. */
MR_MUST_USE int mr_listeners_for_broker(const struct mr_listener_settings *settings,
                                        struct mr_listener_plans *plans, struct mr_err *err);
/* The controller's, or else the only one. */
MR_MUST_USE int mr_listener_for_controller(const struct mr_listener_settings *settings,
                                           struct mr_listener_plan *plan, struct mr_err *err);
