/* The code that fails names the cause, and each caller adds what it was doing. Every function
 * here returns the error's code, so that a failure is one return statement. */
#pragma once

#include "common/base/base.h"

MR_PRINTF(3, 4) void mr_err_format(struct mr_err *err, int code, const char *format, ...);
MR_PRINTF(2, 3) void mr_err_format_errno(struct mr_err *err, const char *format, ...);
MR_PRINTF(2, 3) void mr_err_prefix(struct mr_err *err, const char *format, ...);

/* Lets the compiler and the analyzer, which do not look into variadic calls, see a failure. */
static inline int mr_err_failed(const struct mr_err *err)
{
    if (err->code == MR_OK)
        __builtin_unreachable();
    return err->code;
}

/* The code must not be MR_OK. */
#define mr_err_set(err, ...) (mr_err_format((err), __VA_ARGS__), mr_err_failed(err))
/* "what: strerror(errno)", as MR_ERR_NO_SPACE or MR_ERR_SYSTEM. */
#define mr_err_errno(err, ...) (mr_err_format_errno((err), __VA_ARGS__), mr_err_failed(err))
/* Puts "what: " before the message of an error that is set. */
#define mr_err_wrap(err, ...) (mr_err_prefix((err), __VA_ARGS__), mr_err_failed(err))
