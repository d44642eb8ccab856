/* One log's aborted transactions, in the order of their markers. The newest are in memory and in
 * the checkpoint; checkpoints move the rest to a file, so memory does not grow with the log.
 *
 *   file: [ hole | first ... filed )     memory: [ recent ... )
 *
 * The log's lock guards the fields. */
#pragma once

#include "broker/log/open_files.h"

struct mr_log;

struct mr_abort {
    int64_t producer_id, first_offset, marker_offset;
    int64_t stable_offset; /* No transaction with a later marker starts before it. */
};

/* A zeroed struct is empty. */
struct mr_aborts {
    int64_t from_offset; /* Those with markers before it are forgotten. */
    int64_t first, filed, last_filed_offset;
    int64_t hole, storing_first; /* The checkpoint thread's own. */
    struct mr_abort *recent;
    size_t recent_count;
    uint32_t era;    /* Changes whenever any is forgotten. */
    bool is_suspect; /* The next start makes the list again from the segments. */
    struct mr_open_file file;
};

/* These need the lock. */

/* For when no aborted records are left before the offset. */
void mr_log_forget_aborts(struct mr_log *log, int64_t offset);
/* Takes out the last, if its marker is at the offset or after it. Reads the file only for a cut
 * below the high watermark. */
bool mr_log_unabort(struct mr_log *log, int64_t offset, struct mr_abort *abort);
void mr_log_clear_aborts(struct mr_log *log);
void mr_aborts_save(const struct mr_aborts *aborts, struct mr_buf *out);
void mr_aborts_load(struct mr_aborts *aborts, struct mr_reader *r);

/* These take it. */

/* Sets *list, which the caller frees, to those that overlap the offsets from up to but not
 * including to, sorted by first offset. Can return MR_READ_WOULD_WAIT. */
MR_MUST_USE int mr_log_find_aborts(struct mr_log *log, int64_t from, int64_t to, bool may_wait,
                                   struct mr_abort **list, size_t *count, struct mr_err *err);
bool mr_log_aborts_are_whole(struct mr_log *log); /* As far as the file's size tells. */
/* For the checkpoint thread: before it reads the log's state, and once it has stored that. */
void mr_log_file_aborts(struct mr_log *log);
void mr_log_trim_aborts(struct mr_log *log);
