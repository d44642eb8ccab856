/* Times as people type them. */
#pragma once

#include "common/base/err.h"

/* "500ms", "10s", "1h30m", "2 days". */
bool mr_parse_duration(const char *text, int64_t *duration_ms);
/* As Java reads ISO 8601: "PT15M", "P1DT2H", "PT0.5S". */
bool mr_parse_iso_duration(const char *text, int64_t *duration_ms);
/* Milliseconds since 1970 for "15m", "2h ago", "+10s", "now", "today", "yesterday", "14:30",
 * "2027-01-04", "2027-01-04T14:30:05.250+01:00", or Unix seconds or milliseconds. A time without a
 * zone is local. */
MR_MUST_USE int mr_parse_time(const char *text, int64_t now_ms, int64_t *time_ms,
                              struct mr_err *err);
