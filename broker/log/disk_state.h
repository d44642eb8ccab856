/* The inside of a disk, for the files in this folder. */
#pragma once

#include "broker/log/checkpointer.h"
#include "broker/log/disk.h"
#include "broker/log/space.h"
#include "broker/log/syncer.h"
#include "common/base/thread.h"

struct mr_disk {
    struct mr_disk_config config;
    int dir_fd; /* Holds the lock. */
    struct mr_identity identity;
    struct mr_space space;
    struct mr_open_files open_files;
    struct mr_journal *journal;
    struct mr_syncer syncer;
    struct mr_checkpointer checkpointer;
    struct mr_pool *janitor; /* Removes deleted logs, and closes removed files. */
    _Atomic bool is_running;
    atomic_size_t producer_bytes; /* About what the logs remember of producers. */
    int64_t warned_of_producers_ms;

    pthread_mutex_t logs_lock;
    struct mr_log *logs;
};

void mr_disk_forget_logs(struct mr_disk *disk); /* While none of its threads run. */
