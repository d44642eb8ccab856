/* The settings of millrace-controller. */
#pragma once

#include "common/base/options.h"

struct mr_controller_config {
    const char *zookeeper, *listeners, *advertised_listeners;
    int64_t session_timeout_ms, connect_timeout_ms, silence_ms;
    bool returns_leaders;
};

extern const struct mr_option mr_controller_options[];
