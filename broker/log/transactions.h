/* Keeps a log's producers and aborted transactions in step with its batches, and says what a
 * read_committed reader may see. */
#pragma once

#include "broker/log/reader.h"

/* These need the lock. */

/* A batch below one that has been noted is passed over: its segment is being read again. */
void mr_log_note_producer(struct mr_log *log, const uint8_t *batch, int64_t now_ms);
void mr_log_cut_producers(struct mr_log *log, int64_t end_offset);
void mr_log_reset_producers(struct mr_log *log); /* As if it had never held a batch. */
void mr_log_save_producers(const struct mr_log *log, struct mr_buf *out);
void mr_log_load_producers(struct mr_log *log, struct mr_reader *r);
/* Every record before it is committed, and so is the marker of its transaction. */
int64_t mr_log_stable_offset(struct mr_log *log);

/* These do not. */

/* Before recovery reads the segments. Has it read all of them, if the aborted list is damaged. */
void mr_log_check_aborts(struct mr_log *log);
/* As mr_log_find_range, with the aborted transactions that go with the range. The read must end at
 * or before the stable offset. The caller frees *aborts, even on failure. */
MR_MUST_USE int mr_log_find_committed(struct mr_log *log, const struct mr_read *read,
                                      struct mr_range *range, struct mr_abort **aborts,
                                      size_t *count, struct mr_err *err);
