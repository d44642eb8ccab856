#include "common/base/resources.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "common/base/file.h"

enum { MAX_FILE_BYTES = 16 << 20 };

/* Empty if it cannot be read: a controller that is off has no files. */
static char *read_text(struct mr_arena *arena, const char *dir, const char *name)
{
    struct mr_buf text = {0};
    if (mr_file_read_all(AT_FDCWD, mr_arena_printf(arena, "%s/%s", dir, name), MAX_FILE_BYTES,
                         &text, &(struct mr_err){0}) != MR_OK)
        text.len = 0;
    char *copy = mr_arena_copy(arena, text.data, text.len);
    mr_buf_free(&text);
    return copy;
}

/* "max" and -1 both mean no limit. */
static void limit_memory(struct mr_limits *limits, const char *text)
{
    int64_t bytes = strtoll(text, NULL, 10);
    if (bytes > 0)
        limits->memory_bytes = MR_MIN(limits->memory_bytes, bytes);
}

static void limit_cores(struct mr_limits *limits, const char *quota, const char *period)
{
    int64_t quota_us = strtoll(quota, NULL, 10), period_us = strtoll(period, NULL, 10);
    if (quota_us > 0 && period_us > 0)
        limits->cores = MR_MIN(limits->cores, (quota_us - 1) / period_us + 1);
}

static void read_group(struct mr_arena *arena, const char *dir, bool is_v1,
                       struct mr_limits *limits)
{
    if (is_v1) {
        /* It covers the groups above a container's, which the container cannot see. */
        static const char key[] = "hierarchical_memory_limit ";
        const char *line = strstr(read_text(arena, dir, "memory.stat"), key);
        limit_memory(limits, line ? line + strlen(key) : "");
        limit_cores(limits, read_text(arena, dir, "cpu.cfs_quota_us"),
                    read_text(arena, dir, "cpu.cfs_period_us"));
    } else {
        limit_memory(limits, read_text(arena, dir, "memory.max"));
        limit_memory(limits, read_text(arena, dir, "memory.high"));
        const char *cpu = read_text(arena, dir, "cpu.max");
        limit_cores(limits, cpu, cpu + strcspn(cpu, " "));
    }
}

/* Takes a field of mountinfo, where a space or a backslash is three octal digits. */
static char *take_field(char **line)
{
    char *field = *line ? strsep(line, " ") : NULL, *out = field;
    for (const char *at = field; at && *at; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            *out++ = *at;
        }
    }
    if (out)
        *out = '\0';
    return field;
}

/* A line of /proc/self/cgroup. Version 2 names no controllers. */
struct membership {
    const char *controllers, *path;
};

/* A mount shows the hierarchy from its root down, so only the rest of the path is below it. */
static void read_mount(struct mr_arena *arena, char *line, struct membership member,
                       struct mr_limits *limits)
{
    bool is_v1 = *member.controllers;
    const char *type = strstr(line, is_v1 ? " - cgroup " : " - cgroup2 ");
    if (!type || (is_v1 && !strstr(mr_arena_printf(arena, "%s,", strrchr(type, ' ')),
                                   mr_arena_printf(arena, ",%s,", member.controllers))))
        return;
    for (int i = 0; i < 3; i++)
        take_field(&line);
    const char *root = take_field(&line), *mount_point = take_field(&line);
    if (!root || !mount_point)
        return;
    size_t root_len = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(member.path, root, root_len) != 0 || !strchr("/", member.path[root_len]))
        return;
    char *dir = mr_arena_printf(arena, "%s%s/", mount_point, member.path + root_len);
    for (char *slash; (slash = strrchr(dir + strlen(mount_point), '/'));) {
        *slash = '\0';
        read_group(arena, dir, is_v1, limits);
    }
}

struct mr_limits mr_cgroup_limits(const char *proc_dir)
{
    struct mr_limits limits = {INT64_MAX, INT64_MAX};
    struct mr_arena arena = {0};
    const char *mounts = read_text(&arena, proc_dir, "mountinfo");
    for (char *groups = read_text(&arena, proc_dir, "cgroup"); groups;) {
        char *rest = strsep(&groups, "\n");
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest ||
            (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory")))
            continue;
        for (char *lines = mr_arena_strdup(&arena, mounts); lines;)
            read_mount(&arena, strsep(&lines, "\n"), (struct membership){controllers, rest},
                       &limits);
    }
    mr_arena_free(&arena);
    return limits;
}

struct mr_limits mr_own_limits(void)
{
    struct mr_limits limits = mr_cgroup_limits("/proc/self");
    cpu_set_t cpus; /* Only a machine with more cores than this can hold makes the call fail. */
    int64_t cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    int64_t memory_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return (struct mr_limits){MR_MIN(limits.cores, cores),
                              MR_MIN(limits.memory_bytes, memory_bytes)};
}
