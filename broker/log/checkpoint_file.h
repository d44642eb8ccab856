/* The checkpoint's format: a name and version, where the journal starts, each log with its
 * start, compaction, producers, epochs and segments, and a CRC of all that. */
#pragma once

#include "broker/log/journal.h"

#define MR_CHECKPOINT_FILE "checkpoint"

void mr_checkpoint_begin(struct mr_buf *file, struct mr_journal_start start);
/* Hold the log's lock, and follow it with each of its segments. */
void mr_checkpoint_put_log(struct mr_buf *file, const struct mr_log *log);
/* Counts the first newly_filed entries in memory as being in the index file. */
void mr_checkpoint_put_segment(struct mr_buf *file, const struct mr_segment *segment,
                               size_t newly_filed);
MR_MUST_USE int mr_checkpoint_store(int dir_fd, struct mr_buf *file, struct mr_err *err);

/* Adds the logs to the disk. */
MR_MUST_USE int mr_checkpoint_load(struct mr_disk *disk, struct mr_journal_start *start,
                                   struct mr_err *err);
