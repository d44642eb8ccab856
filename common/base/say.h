/* The servers' log: one line on standard error for each call, from any thread. Control
 * characters are escaped, so a peer's text cannot forge a line. */
#pragma once

#include "common/base/base.h"

MR_PRINTF(2, 3) void mr_say(const char *level, const char *format, ...);

#define mr_info(...) mr_say("INFO", __VA_ARGS__)
#define mr_warn(...) mr_say("WARN", __VA_ARGS__)
#define mr_error(...) mr_say("ERROR", __VA_ARGS__)
/* Ends the process at once, as a crash would. For when going on could lose data. */
#define mr_fatal(...) (mr_say("FATAL", __VA_ARGS__), _Exit(1))
