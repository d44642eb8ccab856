#include "clients/cli/plan_file.h"
#include "tests/unit/unit.h"

static const char *const same_plans[] = {
    "a,1,5\nb,0,7\n",
    "b,0,7\na,1,5",
    "\xef\xbb\xbf\"a\",\"1\",\"5\"\r\n\r\nb,0,7\r\n",
    "TOPIC;Partition;offset\r;;\ra;1;5\rb;0;7\r",
    " a \t 1 \t 5 \t\n\"b\" \t0\t7\t\n\n",
};

TEST_EACH(a_plan_reads_the_same_however_it_was_saved, MR_COUNT(same_plans))
{
    struct mr_arena arena = {0};
    struct mr_plan_row *rows;
    size_t count;
    ASSERT_OK(mr_plan_parse(MR_STR(same_plans[_i]), &arena, &rows, &count, &err));
    ck_assert_uint_eq(count, 2);
    ck_assert(!rows[0].group && !strcmp(rows[0].topic, "a") && !strcmp(rows[1].topic, "b"));
    ck_assert(rows[0].partition == 1 && rows[0].offset == 5);
    ck_assert(rows[1].partition == 0 && rows[1].offset == 7);
    mr_arena_free(&arena);
}

static const struct {
    const char *text, *cause;
} bad_plans[] = {
    {"", "no offsets"},
    {"topic,partition,offset\n", "no offsets"},
    {"My offsets\na,0,1\n", "line 1: write each row"},
    {"a,0,1\r\n\r\na,1,1.2E+07\r\n", "line 3: \"1.2E+07\" is not an offset"},
    {"a,-1,1", "not a partition"},
    {"a,0,1\ng,a,1,1", "line 2: give a group in every row or in none"},
    {"a,0,1\nb,0,1\na,0,2", "lines 1 and 3"},
    {"\"a,0,1", "quote"},
    {"\"a\"b,0,1", "quote"},
    {",0,1", "empty"},
    {"g,a,0,1,2", "write each row"},
};

TEST_EACH(a_bad_plan_is_refused_with_its_line, MR_COUNT(bad_plans))
{
    struct mr_arena arena = {0};
    struct mr_plan_row *rows;
    size_t count;
    ASSERT_FAILS(mr_plan_parse(MR_STR(bad_plans[_i].text), &arena, &rows, &count, &err),
                 MR_ERR_INVALID_CONFIG, bad_plans[_i].cause);
    ASSERT_FAILS(mr_plan_parse(MR_BYTES("\xff\xfet\0", 4), &arena, &rows, &count, &err),
                 MR_ERR_INVALID_CONFIG, "UTF-16");
    mr_arena_free(&arena);
}

static const char *const awkward_groups[] = {"a,b",    "a;b",  " a ", "say \"a\"",
                                             "a\r\nb", "a\tb", "é"};

TEST_EACH(any_group_survives_an_export, MR_COUNT(awkward_groups))
{
    char *text;
    size_t len, count;
    FILE *out = open_memstream(&text, &len);
    mr_plan_print(&(struct mr_plan_row){"t", 3, INT64_MAX, .group = awkward_groups[_i]}, out);
    fclose(out);
    struct mr_arena arena = {0};
    struct mr_plan_row *rows;
    ASSERT_OK(mr_plan_parse(MR_BYTES(text, len), &arena, &rows, &count, &err));
    ck_assert_str_eq(rows->group, awkward_groups[_i]);
    ck_assert(count == 1 && rows->partition == 3 && rows->offset == INT64_MAX);
    mr_arena_free(&arena);
    free(text);
}
