#include "common/base/say.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "common/base/clock.h"

void mr_say(const char *level, const char *format, ...)
{
    char text[2048], line[4 * sizeof text + 64];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    int64_t now_ms = mr_wall_ms();
    struct tm utc;
    size_t len = strftime(line, sizeof line, "%FT%T", gmtime_r(&(time_t){now_ms / 1000}, &utc));
    len += (size_t)sprintf(line + len, ".%03dZ %s ", (int)(now_ms % 1000), level);
    for (const unsigned char *c = (unsigned char *)text; *c; c++)
        len += (size_t)sprintf(line + len, *c < ' ' || *c == 0x7f ? "\\x%02x" : "%c", *c);
    line[len++] = '\n';
    fwrite(line, 1, len, stderr);
}
