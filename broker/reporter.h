/* Tells the controller what it must know of this broker: proposals, the ends of logs that have no
 * leader, and whether the disk is fit to lead. Its timer also gives the replicas their ticks. Use
 * it on the control loop. */
#pragma once

#include "broker/api/api.h"

struct mr_reporter {
    struct mr_services *services;
    struct mr_timer timer;
    int64_t since_tick_ms, stuck_ms;
    uint64_t stuck_round;
    bool is_stopping, is_unfit;
};

void mr_reporter_init(struct mr_reporter *reporter, struct mr_services *services);
void mr_reporter_on_view(struct mr_reporter *reporter);
void mr_reporter_stop(struct mr_reporter *reporter); /* The broker is leaving for good. */
