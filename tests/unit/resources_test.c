#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/resources.h"
#include "tests/unit/unit.h"

#define NONE INT64_MAX
/* The mount points are relative, and so lie in the test's directory. */
#define V2(root) \
    "1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 " root " v2 rw shared:4 - cgroup2 none rw\n"
#define V1(root)                                                    \
    "3 1 0:3 " root " set rw - cgroup cgroup rw,cpuset\n"           \
    "4 1 0:4 " root " c\\040pu rw - cgroup cgroup rw,cpu,cpuacct\n" \
    "5 1 0:5 " root " mem rw - cgroup cgroup rw,memory\n"

static const struct {
    const char *cgroup, *mountinfo, *files[8];
    struct mr_limits expected;
} machines[] = {
    {"", "", {NULL}, {NONE, NONE}},
    {"0::/a\n", V2("/"), {"v2/a/cpu.max=max 100000\n", "v2/a/memory.max=max\n"}, {NONE, NONE}},
    {"0::/\n", V2("/"), {"v2/cpu.max=150000 100000\n", "v2/memory.max=4096\n"}, {2, 4096}},
    {"0::/a/b/c\n",
     V2("/"),
     {"v2/a/cpu.max=1000 100000\n", "v2/a/b/c/cpu.max=800000 100000\n", "v2/a/memory.max=900\n",
      "v2/a/b/memory.high=700\n", "v2/a/b/c/memory.max=800\n", "v2/other/memory.max=1\n"},
     {1, 700}},
    {"0::/x\\x2dy/in\n", V2("/x\\134x2dy"), {"v2/in/memory.max=5\n"}, {NONE, 5}},
    {"0::/ab\n", V2("/a"), {"v2/memory.max=5\n", "v2b/memory.max=5\n"}, {NONE, NONE}},
    {"4:cpuset:/z\n3:cpu,cpuacct:/a/b\n2:memory:/m\n0::/\n",
     V1("/") V2("/"),
     {"c pu/a/b/cpu.cfs_quota_us=-1\n", "c pu/a/b/cpu.cfs_period_us=100000\n",
      "c pu/a/cpu.cfs_quota_us=200000\n", "c pu/a/cpu.cfs_period_us=50000\n",
      "c pu/z/cpu.cfs_quota_us=1\n", "c pu/z/cpu.cfs_period_us=1\n",
      "mem/m/memory.stat=rss 1\nhierarchical_memory_limit 8192\n"},
     {4, 8192}},
    {"3:cpu,cpuacct:/docker/f0\n2:memory:/docker/f0\n",
     V1("/docker/f0"),
     {"c pu/cpu.cfs_quota_us=300000\n", "c pu/cpu.cfs_period_us=100000\n",
      "mem/memory.stat=hierarchical_memory_limit 12\n"},
     {3, 12}},
};

static void put_file(const char *path, const char *text)
{
    char copy[100];
    snprintf(copy, sizeof copy, "%s", path);
    ASSERT_OK(mr_dir_make(dirname(copy), &err));
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

TEST_EACH(the_tightest_limit_of_a_cgroup_and_its_parents_counts, MR_COUNT(machines))
{
    ck_assert_int_eq(chdir(mr_test_dir()), 0);
    put_file("proc/cgroup", machines[_i].cgroup);
    put_file("proc/mountinfo", machines[_i].mountinfo);
    for (const char *const *file = machines[_i].files; *file; file++) {
        char path[100];
        snprintf(path, sizeof path, "%.*s", (int)strcspn(*file, "="), *file);
        put_file(path, strchr(*file, '=') + 1);
    }
    struct mr_limits limits = mr_cgroup_limits("proc");
    ck_assert_int_eq(limits.cores, machines[_i].expected.cores);
    ck_assert_int_eq(limits.memory_bytes, machines[_i].expected.memory_bytes);
}
