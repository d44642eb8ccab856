/* Which records a log has kept long enough, and removing the segments that its start has passed. */
#pragma once

#include "broker/log/log.h"
#include "common/metadata/topic_config.h"

/* These three need the lock. */

/* Where retention would have the log start, which is never past its high watermark. Lowers *due_ms
 * to when time alone will next move that. */
int64_t mr_log_retained_offset(const struct mr_log *log, const struct mr_topic_config *config,
                               int64_t now_ms, int64_t *due_ms);
/* Asks for a checkpoint, if there is a segment to remove. */
void mr_log_trim_soon(struct mr_log *log);
/* For the checkpoint thread. False if it must be tried again, because a sync is in the way. */
bool mr_log_trim_in_memory(struct mr_log *log);

/* For the checkpoint thread, after it has tried to store a checkpoint. If there was no space for
 * that, only the files before the start go: the journal has the start, and they make the space. */
void mr_log_remove_dropped(struct mr_log *log, bool is_stored);
