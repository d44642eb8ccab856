/* Keeps a bounded number of files open, so that an idle partition costs no descriptor. Any thread
 * may call these, and using a file that is open takes no lock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "common/base/bytes.h"
#include "common/base/err.h"

/* A zeroed struct is closed. */
struct mr_open_file {
    atomic_int pins; /* 0: closed. 1: open and idle. */
    atomic_bool used_lately;
    int fd;
    TAILQ_ENTRY(mr_open_file) link;
};

struct mr_open_files {
    pthread_mutex_t lock;
    TAILQ_HEAD(, mr_open_file) files;
    size_t count, max_count;
};

void mr_open_files_init(struct mr_open_files *files, size_t max_count);

/* False if it is closed. Otherwise fd is good until the unpin. */
bool mr_open_file_pin(struct mr_open_file *file);
void mr_open_file_unpin(struct mr_open_file *file);

/* Takes over the descriptor, pins the file and returns the descriptor to use. */
int mr_open_files_add(struct mr_open_files *files, struct mr_open_file *file, int fd);
/* Closes it now, unless it is pinned. */
void mr_open_files_forget(struct mr_open_files *files, struct mr_open_file *file);
