/* Brings the logs back after any kind of stop: loads the checkpoint, writes the journal into the
 * segments, and checks what was appended since. Bad bytes that were never acknowledged are cut off.
 * Bad bytes that were mark their log as damaged, and its files are left as they are. */
#pragma once

#include "broker/log/disk.h"

/* Opens the disk's journal too. What it recovers is durable only after the next checkpoint's sync.
 */
MR_MUST_USE int mr_disk_recover(struct mr_disk *disk, bool is_new, struct mr_err *err);
