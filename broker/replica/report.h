#pragma once

#include "broker/replica/replica.h"
#include "common/proto/message.h"

/* The report as the controller takes it. Its kind must not be MR_REPORT_NOTHING. */
Mr__PartitionReport *mr_report_message(struct mr_arena *arena, const struct mr_id *topic_id,
                                       int32_t index, const struct mr_report *report);
