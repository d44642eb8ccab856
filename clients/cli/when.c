#include "clients/cli/when.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "clients/cli/flags.h"

#define DIGITS "0123456789"

static int64_t unit_ms(const char *word, size_t len)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1},          {"seconds", 1000},  {"secs", 1000},
                 {"minutes", 60000}, {"mins", 60000},    {"hours", 3600000},
                 {"hrs", 3600000},   {"days", 86400000}, {"weeks", 604800000}};
    if (len == 1 && tolower((uint8_t)*word) == 'm')
        return *word == 'm' ? 60000 : 0; /* Elsewhere, "M" is a month. */
    for (size_t i = 0; len && i < MR_COUNT(units); i++)
        if (strncasecmp(word, units[i].name, len) == 0)
            return units[i].ms;
    return 0;
}

/* Returns what follows the duration, or NULL. */
static const char *read_duration(const char *text, int64_t *total_ms)
{
    *total_ms = 0;
    do {
        size_t digits = strspn(text, DIGITS), letters = 0;
        const char *unit = text + digits + strspn(text + digits, " ");
        while (isalpha((uint8_t)unit[letters]))
            letters++;
        int64_t each_ms = unit_ms(unit, letters);
        if (!digits || digits > 9 || !each_ms || *total_ms > INT64_MAX / 4)
            return NULL;
        *total_ms += strtoll(text, NULL, 10) * each_ms;
        text = unit + letters + strspn(unit + letters, " ");
    } while (isdigit((uint8_t)*text));
    return text;
}

bool mr_parse_duration(const char *text, int64_t *duration_ms)
{
    const char *rest = read_duration(text, duration_ms);
    return rest && !*rest;
}

static const char *read_fraction(const char *text, int64_t *fraction_ms)
{
    if ((*text == '.' || *text == ',') && isdigit((uint8_t)text[1]))
        for (int64_t worth = 100; isdigit((uint8_t) * ++text); worth /= 10)
            *fraction_ms += (*text - '0') * worth;
    return text;
}

bool mr_parse_iso_duration(const char *text, int64_t *duration_ms)
{
    static const char letters[] = "DTHMS";
    static const int64_t each_ms[] = {86400000, 0, 3600000, 60000, 1000};
    bool has_part = false, in_time = false;
    *duration_ms = 0;
    if (toupper((uint8_t)*text++) != 'P')
        return false;
    for (size_t unit = 0; letters[unit]; unit++) {
        size_t digits = strspn(text, DIGITS);
        const char *end = text + digits;
        int64_t fraction_ms = 0;
        if (letters[unit] == 'S')
            end = read_fraction(end, &fraction_ms);
        if (toupper((uint8_t)*end) != letters[unit])
            continue;
        if (digits > 9 || !digits != (letters[unit] == 'T') || (unit > 1 && !in_time))
            return false;
        in_time |= !digits;
        has_part = digits;
        *duration_ms += (digits ? strtoll(text, NULL, 10) : 0) * each_ms[unit] + fraction_ms;
        text = end + 1;
    }
    return has_part && !*text;
}

static bool parse_relative(const char *text, int64_t now_ms, int64_t *time_ms)
{
    bool ahead = *text == '+';
    int64_t ms;
    const char *rest = read_duration(text + (ahead || *text == '-'), &ms);
    if (!rest || (*rest && (ahead || strcasecmp(rest, "ago") != 0)))
        return false;
    *time_ms = ahead ? now_ms + ms : now_ms - ms;
    return true;
}

/* Since 2001, seconds have had 10 digits and milliseconds 13. Other lengths would be a guess. */
static bool parse_unix(const char *text, int64_t *time_ms)
{
    size_t len = strlen(text);
    if (strspn(text, DIGITS) != len || (len != 10 && len != 13))
        return false;
    *time_ms = strtoll(text, NULL, 10) * (len == 10 ? 1000 : 1);
    return true;
}

/* Moves tm, which holds today, to the day that the text starts with, if any. */
static const char *read_day(const char *text, struct tm *tm)
{
    if (strncasecmp(text, "today", 5) == 0)
        return text + 5;
    if (strncasecmp(text, "yesterday", 9) == 0) {
        tm->tm_mday--;
        return text + 9;
    }
    if (strspn(text, DIGITS) != 4)
        return text;
    const char *rest = strptime(text, "%Y-%m-%d", tm);
    struct tm real = *tm;
    timegm(&real); /* Turns February 30 into a day of March. */
    return real.tm_mday == tm->tm_mday ? rest : NULL;
}

static const char *read_clock(const char *text, struct tm *tm, int64_t *fraction_ms)
{
    text = strptime(text, "%H:%M", tm);
    if (text && *text == ':')
        text = strptime(text, ":%S", tm);
    return text ? read_fraction(text, fraction_ms) : NULL;
}

static bool parse_calendar(const char *text, int64_t now_ms, int64_t *time_ms)
{
    struct tm tm, zone = {0};
    int64_t fraction_ms = 0;
    localtime_r(&(time_t){now_ms / 1000}, &tm);
    tm.tm_hour = tm.tm_min = tm.tm_sec = 0;
    const char *rest = read_day(text, &tm);
    if (rest && rest != text && (*rest == ' ' || toupper((uint8_t)*rest) == 'T'))
        rest++;
    if (rest && isdigit((uint8_t)*rest))
        rest = read_clock(rest, &tm, &fraction_ms);
    if (!rest || rest == text)
        return false;

    rest += strspn(rest, " ");
    if (*rest && strcasecmp(rest, "UTC") != 0 && strcasecmp(rest, "Z") != 0) {
        const char *end = strptime(rest, "%z", &zone);
        if (!end || *end)
            return false;
    }
    tm.tm_isdst = -1;
    *time_ms = (*rest ? timegm(&tm) - zone.tm_gmtoff : mktime(&tm)) * 1000 + fraction_ms;
    return true;
}

int mr_parse_time(const char *text, int64_t now_ms, int64_t *time_ms, struct mr_err *err)
{
    *time_ms = now_ms;
    if (strcasecmp(text, "now") != 0 && !parse_relative(text, now_ms, time_ms) &&
        !parse_unix(text, time_ms) && !parse_calendar(text, now_ms, time_ms))
        return mr_usage_error(
            err,
            "\"%.100s\" is not a time; write it like 15m, yesterday, 14:30, "
            "2027-01-04, 2027-01-04T14:30:00Z, or as Unix seconds or milliseconds",
            text);
    *time_ms = MR_MAX(*time_ms, 0); /* To a broker, a negative time means an end of the log. */
    return MR_OK;
}
