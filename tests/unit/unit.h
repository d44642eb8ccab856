/* Check, with tests that register themselves. CK_RUN_CASE=name runs one. */
#pragma once

#include <check.h>

#include "common/base/base.h"

void mr_test_add(const char *file, const TTest *test, int runs);

/* A test that runs once for each _i below runs, which suits seeds and tables. */
#define TEST_EACH(name, runs)                                 \
    static void name##_body(int _i);                          \
    START_TEST(name)                                          \
    {                                                         \
        name##_body(_i);                                      \
    }                                                         \
    END_TEST                                                  \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        mr_test_add(__FILE__, name, (int)(runs));             \
    }                                                         \
    static void name##_body(MR_UNUSED int _i)
#define TEST(name) TEST_EACH(name, 1)

/* For a call that takes &err and returns its code. */
#define ASSERT_OK(call)                                               \
    do {                                                              \
        struct mr_err err = {0};                                      \
        int result = (call);                                          \
        ck_assert_msg(result == MR_OK, "%s: %s", #call, err.message); \
    } while (0)
#define ASSERT_FAILS(call, expected, words)                                                    \
    do {                                                                                       \
        struct mr_err err = {0};                                                               \
        ck_assert_int_eq((call), (expected));                                                  \
        ck_assert_msg(strstr(err.message, (words)), "no \"%s\" in: %s", (words), err.message); \
    } while (0)

/* A new empty directory, removed when the run ends. */
const char *mr_test_dir(void);

/* A number below limit, from a generator (SplitMix64) whose whole state is *seed. */
static inline uint64_t mr_test_random(uint64_t *seed, uint64_t limit)
{
    uint64_t z = *seed += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z ^ z >> 31) % limit;
}
