#include "tests/unit/unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>

static SRunner *runner;
static char root[] = "/tmp/millrace-unit-XXXXXX";

void mr_test_add(const char *file, const TTest *test, int runs)
{
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, 120);
    tcase_add_loop_test(tcase, test, 0, runs);
    Suite *suite = suite_create(basename(file));
    suite_add_tcase(suite, tcase);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

const char *mr_test_dir(void)
{
    static char paths[16][PATH_MAX];
    static size_t count;
    char *path = paths[count++ % MR_COUNT(paths)];
    snprintf(path, PATH_MAX, "%s/XXXXXX", root);
    ck_assert_ptr_nonnull(mkdtemp(path));
    return path;
}

static int remove_entry(const char *path, MR_UNUSED const struct stat *info, MR_UNUSED int type,
                        MR_UNUSED struct FTW *walk)
{
    return remove(path);
}

int main(void)
{
    MR_ASSERT(mkdtemp(root));
    srunner_run_all(runner, CK_SILENT);
    int total = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    TestResult **failures = srunner_failures(runner);
    for (int i = 0; i < failed; i++)
        printf("%s:%d: %s: %s\n", tr_lfile(failures[i]), tr_lno(failures[i]),
               tr_tcname(failures[i]), tr_msg(failures[i]));
    free(failures);
    srunner_free(runner);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    printf("unit tests: %d ran, %d of them failed\n", total, failed);
    return failed || !total;
}
