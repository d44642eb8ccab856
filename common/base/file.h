/* Whole reads and writes, and files that survive a power cut. A path is relative to dir_fd. */
#pragma once

#include "common/base/arena.h"
#include "common/base/bytes.h"
#include "common/base/err.h"

/* These two set errno on failure. A read that meets the end of the file sets ENODATA. */
MR_MUST_USE bool mr_pread_all(int fd, void *data, size_t len, int64_t position);
MR_MUST_USE bool mr_pwrite_all(int fd, const void *data, size_t len, int64_t position);

bool mr_file_exists(int dir_fd, const char *path);
/* Appends the file to out, which the caller frees even on failure. */
MR_MUST_USE int mr_file_read_all(int dir_fd, const char *path, size_t max_len, struct mr_buf *out,
                                 struct mr_err *err);
/* After a crash the file holds the old bytes or the new. The name must be directly in dir_fd. */
MR_MUST_USE int mr_file_replace(int dir_fd, const char *name, const void *data, size_t len,
                                struct mr_err *err);

MR_MUST_USE int mr_dir_sync(int dir_fd, const char *path, struct mr_err *err);
/* Makes the directory and any missing parents, durably. */
MR_MUST_USE int mr_dir_make(const char *path, struct mr_err *err);
/* The names in a directory, sorted, without "." and "..". A missing directory is empty. */
MR_MUST_USE int mr_dir_list(int dir_fd, const char *path, struct mr_arena *arena, char ***names,
                            size_t *count, struct mr_err *err);
/* Removes a directory of plain files. */
MR_MUST_USE int mr_dir_remove(int dir_fd, const char *path, struct mr_err *err);
