/* Bounds what all of a disk's logs remember of their producers, by age and by memory. */
#pragma once

#include "broker/log/disk.h"

/* From any thread. Brings on a checkpoint when the limit is reached. */
void mr_roster_note_growth(struct mr_disk *disk, size_t bytes);
/* For the checkpoint thread. Forgets the producers that have expired, and then others until a
 * quarter of the limit is free. One with an open transaction always stays. */
void mr_roster_trim(struct mr_disk *disk, struct mr_log **logs, size_t count);
