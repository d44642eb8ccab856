/* The settings of millrace-controller. */
#pragma once

#include "common/base/options.h"
#include "common/program/listeners.h"
#include "common/zk/settings.h"

struct mr_controller_config {
    struct mr_zk_settings zookeeper;
    struct mr_listener_settings listeners;
    int64_t silence_ms;
    bool returns_leaders;
};

extern const struct mr_option mr_controller_options[];
