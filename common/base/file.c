#include "common/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool mr_pread_all(int fd, void *data, size_t len, int64_t position)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = pread(fd, (char *)data + done, len - done, position + (int64_t)done);
        if (n == 0)
            errno = ENODATA;
        if (n > 0)
            done += (size_t)n;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool mr_pwrite_all(int fd, const void *data, size_t len, int64_t position)
{
    for (size_t done = 0; done < len;) {
        ssize_t n = pwrite(fd, (const char *)data + done, len - done, position + (int64_t)done);
        if (n >= 0)
            done += (size_t)n;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool mr_file_exists(int dir_fd, const char *path)
{
    return faccessat(dir_fd, path, F_OK, 0) == 0 || errno != ENOENT;
}

int mr_file_read_all(int dir_fd, const char *path, size_t max_len, struct mr_buf *out,
                     struct mr_err *err)
{
    enum { STEP = 65536 };
    int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC), rc = MR_OK;
    if (fd < 0)
        return mr_err_errno(err, "open %s", path);
    for (ssize_t n; rc == MR_OK && (n = read(fd, mr_buf_reserve(out, STEP), STEP));) {
        if (n < 0)
            rc = mr_err_errno(err, "read %s", path);
        else if ((out->len += (size_t)n) > max_len)
            rc = mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "%s is over %zu bytes", path, max_len);
    }
    close(fd);
    return rc;
}

int mr_file_replace(int dir_fd, const char *name, const void *data, size_t len, struct mr_err *err)
{
    char draft[NAME_MAX];
    snprintf(draft, sizeof draft, "%s.new", name);
    int fd = openat(dir_fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
    if (fd < 0)
        return mr_err_errno(err, "create %s", draft);
    int rc = MR_OK;
    if (!mr_pwrite_all(fd, data, len, 0) || fsync(fd) != 0 ||
        renameat(dir_fd, draft, dir_fd, name) != 0 || fsync(dir_fd) != 0) {
        rc = mr_err_errno(err, "write %s", name);
        unlinkat(dir_fd, draft, 0);
    }
    close(fd);
    return rc;
}

int mr_dir_sync(int dir_fd, const char *path, struct mr_err *err)
{
    int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return mr_err_errno(err, "open %s", path);
    int rc = fsync(fd) == 0 ? MR_OK : mr_err_errno(err, "sync %s", path);
    close(fd);
    return rc;
}

int mr_dir_make(const char *path, struct mr_err *err)
{
    if (mr_file_exists(AT_FDCWD, path))
        return MR_OK;
    char *copy = mr_strdup(path);
    const char *parent = dirname(copy);
    int rc = strcmp(parent, path) == 0 ? MR_OK : mr_dir_make(parent, err);
    if (rc == MR_OK && mkdir(path, 0750) != 0 && errno != EEXIST)
        rc = mr_err_errno(err, "create %s", path);
    if (rc == MR_OK)
        rc = mr_dir_sync(AT_FDCWD, parent, err);
    free(copy);
    return rc;
}

static int is_content(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

int mr_dir_list(int dir_fd, const char *path, struct mr_arena *arena, char ***names, size_t *count,
                struct mr_err *err)
{
    struct dirent **entries = NULL;
    int found = scandirat(dir_fd, path, &entries, is_content, alphasort);
    if (found < 0 && errno != ENOENT)
        return mr_err_errno(err, "list %s", path);
    *count = (size_t)MR_MAX(found, 0);
    *names = MR_ARENA_NEW(arena, char *, *count);
    for (int i = 0; i < found; i++) {
        (*names)[i] = mr_arena_strdup(arena, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return MR_OK;
}

int mr_dir_remove(int dir_fd, const char *path, struct mr_err *err)
{
    struct mr_arena arena = {0};
    char **names;
    size_t count = 0;
    int rc = mr_dir_list(dir_fd, path, &arena, &names, &count, err);
    for (size_t i = 0; rc == MR_OK && i < count; i++)
        if (unlinkat(dir_fd, mr_arena_printf(&arena, "%s/%s", path, names[i]), 0) != 0)
            rc = mr_err_errno(err, "remove %s/%s", path, names[i]);
    if (rc == MR_OK && unlinkat(dir_fd, path, AT_REMOVEDIR) != 0 && errno != ENOENT)
        rc = mr_err_errno(err, "remove %s", path);
    mr_arena_free(&arena);
    return rc;
}
