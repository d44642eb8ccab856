#include "common/base/err.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static const struct code_info {
    const char *name, *meaning;
    int code;
    bool retriable;
} codes[] = {{"OK", "no error", MR_OK, false},
#define ROW(name, code, retriable, meaning) {#name, (meaning), (code), (retriable)},
             MR_ERRORS(ROW)};

static const struct code_info *info(int code)
{
    static const struct code_info unknown = {"UNKNOWN", "an error unknown to this version", 0, 0};
    for (size_t i = 0; i < MR_COUNT(codes); i++)
        if (codes[i].code == code)
            return &codes[i];
    return &unknown;
}

const char *mr_code_name(int code)
{
    return info(code)->name;
}

const char *mr_code_meaning(int code)
{
    return info(code)->meaning;
}

bool mr_code_is_retriable(int code)
{
    return info(code)->retriable;
}

/* Builds the message aside, because the arguments may point into the old one. */
MR_PRINTF(3, 0)
static void compose(struct mr_err *err, const char *cause, const char *format, va_list args)
{
    char text[sizeof err->message] = "";
    vsnprintf(text, sizeof text, format, args);
    size_t len = strlen(text);
    if (cause && snprintf(text + len, sizeof text - len, ": %s", cause) < 0)
        text[len] = '\0';
    memcpy(err->message, text, sizeof text);
}

void mr_err_format(struct mr_err *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    MR_ASSERT(code != MR_OK);
    err->code = code;
    compose(err, NULL, format, args);
    va_end(args);
}

void mr_err_format_errno(struct mr_err *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->code = errno == ENOSPC || errno == EDQUOT ? MR_ERR_NO_SPACE : MR_ERR_SYSTEM;
    compose(err, strerror(errno), format, args);
    va_end(args);
}

void mr_err_prefix(struct mr_err *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    MR_ASSERT(err->code != MR_OK);
    compose(err, err->message, format, args);
    va_end(args);
}
