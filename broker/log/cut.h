/* Cutting off the end of a log, for the checkpoint thread. The log is cut in memory, a checkpoint
 * stores that and frees the journal of the old bytes, and only then are the files cut. A crash
 * before that brings the old end back, as if the cut had not been asked for.
 *
 * The log goes on in a new segment, so bytes that a reader may hold are never written again. */
#pragma once

#include "broker/log/log.h"

/* False if it must be tried again, because a sync of the log is still under way. */
bool mr_log_cut_in_memory(struct mr_log *log);
void mr_log_cut_files(struct mr_log *log); /* Once that is stored. */
/* Drops every segment and what is known of them, so that the log starts anew. Hold its lock. */
void mr_log_empty(struct mr_log *log, struct mr_epoch_end start);
