#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/options.h"
#include "common/base/properties.h"
#include "tests/unit/unit.h"

struct config {
    int64_t size_bytes;
    const char *name;
    bool safe;
};

static const struct mr_option table[] = {
    {.name = "size.bytes", .type = MR_OPTION_INT, .initial = "5", .min = 1, .max = 9},
    {.name = "name", .type = MR_OPTION_TEXT, .field = offsetof(struct config, name)},
    {.name = "safe", .type = MR_OPTION_BOOL, .field = offsetof(struct config, safe)},
    {0},
};

static int set(void *config, const char *key, const char *value, struct mr_err *err)
{
    return mr_options_set(table, config, key, value, err);
}

static int load(const char *text, struct config *config, struct mr_arena *arena, struct mr_err *err)
{
    const char *dir = mr_test_dir();
    if (mr_file_replace(open(dir, O_RDONLY), "a.properties", text, strlen(text), err) != MR_OK)
        return err->code;
    return mr_properties_read(mr_arena_printf(arena, "%s/a.properties", dir), arena, set, config,
                              err);
}

static const char *const spellings[] = {
    "size.bytes=7\nname=a b\nsafe=true\n",
    "\xef\xbb\xbfsize.bytes=7\r\n\r\nname=a b\r\nsafe=TRUE",
    "# Title\r  size.bytes : 7  \rname a\\u0020b\r! Note\rsafe\t= True\r",
    "size.bytes=7\nname=a \\\n    b\nsafe=true\n",
};

TEST_EACH(a_file_means_the_same_however_it_was_saved, MR_COUNT(spellings))
{
    struct config config = {0};
    struct mr_arena arena = {0};
    ASSERT_OK(load(spellings[_i], &config, &arena, &err));
    ck_assert_int_eq(config.size_bytes, 7);
    ck_assert_str_eq(config.name, "a b");
    ck_assert(config.safe);
    mr_arena_free(&arena);
}

TEST(a_bad_setting_is_named_with_its_line_and_fix)
{
    struct config config = {0};
    struct mr_arena arena = {0};
    ASSERT_FAILS(load("safe=true\n\nsize.byte=7", &config, &arena, &err), MR_ERR_INVALID_CONFIG,
                 "a.properties:3: unknown setting \"size.byte\"; the nearest is size.bytes");
    ASSERT_FAILS(load("size.bytes=10", &config, &arena, &err), MR_ERR_INVALID_CONFIG,
                 "a.properties:1: size.bytes must be a whole number from 1 to 9");
    mr_arena_free(&arena);
}
