#include <time.h>

#include "clients/cli/flags.h"
#include "clients/cli/when.h"
#include "tests/unit/unit.h"

struct values {
    int64_t count;
    const char *codec;
    struct mr_words headers;
    bool end;
};

#define MR_FLAGS_FILL struct values
static const struct mr_flag flags[] = {
    {MR_NUMBER(count, "--max-messages", "-n", 0, 9, "")},
    {MR_TEXT(codec, "--codec", NULL, "CODEC", ""), .implied = "gzip"},
    {MR_TEXTS(headers, "--header", "-H", "K=V", "")},
    {MR_SWITCH(end, "--exit-at-end", "-e", "")},
    {.option = {0}},
};

struct parsed {
    struct values values;
    struct mr_words operands;
    struct mr_arena arena;
};

static int parse(const char *line, struct parsed *out, struct mr_err *err)
{
    char *words[16] = {0}, *rest = mr_arena_strdup(&out->arena, line);
    for (size_t i = 0; rest; i++)
        words[i] = strsep(&rest, " ");
    return mr_flags_parse((struct mr_flag_set[]){{flags, &out->values}, {0}}, words, &out->arena,
                          &out->operands, err);
}

static const char *const spellings[] = {
    "t --max-messages 5 --exit-at-end --header a=1 --header b=2 --header c=3 --codec gzip",
    "--max-messages=5 --header=a=1 -H b=2 -Hc=3 --codec -e t",
    "-en5 -H a=1 -H b=2 -H c=3 t --codec",
    "-en 5 -H a=1 -H b=2 -H c=3 --codec=gzip -- t",
};

TEST_EACH(flags_mean_the_same_however_they_are_spelt, MR_COUNT(spellings))
{
    struct parsed p = {0};
    ASSERT_OK(parse(spellings[_i], &p, &err));
    ck_assert_int_eq(p.values.count, 5);
    ck_assert(p.values.end);
    ck_assert_str_eq(p.values.codec, "gzip");
    ck_assert_uint_eq(p.values.headers.count, 3);
    ck_assert_str_eq(p.values.headers.items[0], "a=1");
    ck_assert_str_eq(p.values.headers.items[2], "c=3");
    ck_assert_uint_eq(p.operands.count, 1);
    ck_assert_str_eq(p.operands.items[0], "t");
    mr_arena_free(&p.arena);
}

static const char *const mistakes[][2] = {
    {"--max-mesages 5", "did you mean --max-messages?"},
    {"--exit", "did you mean --exit-at-end?"},
    {"--zebra", "--help lists"},
    {"-ex", "unknown option -x"},
    {"-n 10", "from 0 to 9"},
    {"-n 5x", "not \"5x\""},
    {"t --header", "--header needs a value"},
    {"--header --exit-at-end", "--header needs a value"},
};

TEST_EACH(a_mistaken_flag_is_named_with_its_fix, MR_COUNT(mistakes))
{
    struct parsed p = {0};
    ASSERT_FAILS(parse(mistakes[_i][0], &p, &err), MR_ERR_INVALID_ARGUMENT, mistakes[_i][1]);
    mr_arena_free(&p.arena);
}

TEST(escapes_become_bytes)
{
    struct mr_arena arena = {0};
    struct mr_bytes bytes;
    ASSERT_OK(mr_unescape("a\\t\\0\\xfF\\\\n", &arena, &bytes, &err));
    ck_assert_uint_eq(bytes.len, 6);
    ck_assert_mem_eq(bytes.data, "a\t\0\xff\\n", 6);
    ASSERT_FAILS(mr_unescape("\\q", &arena, &bytes, &err), MR_ERR_INVALID_ARGUMENT, "\\q is not");
    ASSERT_FAILS(mr_unescape("a\\", &arena, &bytes, &err), MR_ERR_INVALID_ARGUMENT,
                 "not an escape");
    mr_arena_free(&arena);
}

/* 2026-03-29 12:00 in Central Europe, on the day that its clocks went forward. */
#define NOON INT64_C(1774778400000)
#define HOUR INT64_C(3600000)

static const struct {
    const char *text;
    int64_t ms;
} times[] = {
    {"now", NOON},
    {"15m", NOON - HOUR / 4},
    {"-1h30m", NOON - 3 * HOUR / 2},
    {"2 Hours ago", NOON - 2 * HOUR},
    {"+250ms", NOON + 250},
    {"9999w", 0},
    {"today", NOON - 11 * HOUR},
    {"Yesterday 12:00", NOON - 23 * HOUR},
    {"9:30", NOON - 5 * HOUR / 2},
    {"2026-03-29", NOON - 11 * HOUR},
    {"2026-03-29 12:00:01,5", NOON + 1500},
    {"2026-03-29T10:00:00.250999Z", NOON + 250},
    {"2026-03-29t10:00 utc", NOON},
    {"2026-03-29T04:30:00-05:30", NOON},
    {"1774778400", NOON},
    {"1774778400001", NOON + 1},
};

TEST_EACH(times_are_read_as_people_mean_them, MR_COUNT(times))
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    int64_t ms;
    ASSERT_OK(mr_parse_time(times[_i].text, NOON, &ms, &err));
    ck_assert_int_eq(ms, times[_i].ms);
}

static const char *const not_times[] = {
    "",      "5",          "20260329",      "1M",          "01/02/2026",
    "25:00", "2026-02-30", "2026-03-29 12", "12:00 pm",    "+5m ago",
    "1.5h",  "todays",     "2026-03-29 x",  "12:00 +01 x", "99999999999999999999d"};

TEST_EACH(an_unclear_time_is_refused, MR_COUNT(not_times))
{
    int64_t ms;
    ASSERT_FAILS(mr_parse_time(not_times[_i], NOON, &ms, &err), MR_ERR_INVALID_ARGUMENT,
                 "is not a time");
}

static const struct {
    const char *text;
    int64_t ms; /* -1 if it is refused. */
} iso_durations[] = {{"PT15M", 900000},  {"p1dt2h3m4.5s", 93784500},
                     {"P2D", 172800000}, {"PT0S", 0},
                     {"", -1},           {"P", -1},
                     {"PT", -1},         {"P1DT", -1},
                     {"P1M", -1},        {"PT1S1M", -1},
                     {"PT1.5H", -1},     {"15m", -1},
                     {"PTS", -1},        {"P99999999999999999999D", -1}};

TEST_EACH(a_duration_in_iso_form_is_read_or_refused, MR_COUNT(iso_durations))
{
    int64_t ms;
    ck_assert_int_eq(mr_parse_iso_duration(iso_durations[_i].text, &ms) ? ms : -1,
                     iso_durations[_i].ms);
}
