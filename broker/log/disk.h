/* A broker's data directory: its logs, and the threads that make them durable. */
#pragma once

#include "broker/log/identity.h"
#include "broker/log/log.h"

struct mr_disk;

struct mr_disk_config {
    const char *path;
    int32_t broker_id;
    bool is_standalone;
    int64_t journal_bytes, producer_expiry_ms;
    size_t max_open_files;
    /* From any thread: a read has met bad bytes in a log that has copies. Opening the disk again
     * checks that segment, and marks the log as damaged if it is. */
    void (*on_suspicion)(void *owner);
    void *owner;
    int64_t max_producer_bytes;
    int64_t least_stay_ms; /* For records that have expired when they arrive. */
};

/* Makes the directory if need be, locks it, checks that it is this broker's, and recovers. */
MR_MUST_USE int mr_disk_open(const struct mr_disk_config *config, struct mr_disk **out,
                             struct mr_err *err);
/* Makes everything durable and stops the threads; no append may follow. Accepts NULL. */
void mr_disk_stop(struct mr_disk *disk);
/* Stops it if need be. No reference to a log may remain. Accepts NULL. */
void mr_disk_close(struct mr_disk *disk);

int mr_disk_dir_fd(const struct mr_disk *disk);
/* Its cluster id is unset until mr_disk_join, which must come before the first append. */
const struct mr_identity *mr_disk_identity(const struct mr_disk *disk);
MR_MUST_USE int mr_disk_join(struct mr_disk *disk, const struct mr_id *cluster_id,
                             struct mr_err *err);

/* Finds a log, or adds an empty one, which gets its files with its first append. The disk holds a
 * reference until the log is deleted. One thread at a time may use these two. */
struct mr_log *mr_disk_log(struct mr_disk *disk, const struct mr_log_name *name);
void mr_disk_delete_log(struct mr_disk *disk, struct mr_log *log);
/* Returns how many there are. */
size_t mr_disk_retain_logs(struct mr_disk *disk, struct mr_log ***logs);
void mr_disk_release_logs(struct mr_log **logs, size_t count);

/* Call after a run of appends, so that they share a round. */
void mr_disk_start_sync(struct mr_disk *disk);
/* The number of the round that is under way, or 0. */
uint64_t mr_disk_sync_round(const struct mr_disk *disk);
bool mr_disk_is_full(struct mr_disk *disk);
