/* The controller's log in ZooKeeper. For the ZooKeeper thread; results are ZooKeeper's.
 *
 *     /fence      "1 FIRST END": the format's version, and the pieces that make up the log
 *     /log/N      a piece, of at most 256 KiB
 *
 * Every multi first sets the fence, at the version that the last one left. So nothing lands once
 * another controller has claimed the log, and a write that spans several multis counts only when
 * its last moves END. */
#pragma once

#include "common/zk/zk.h"
#include "controller/store.h"

struct mr_zk_log {
    int32_t fence_version;
    int64_t first, end;
};

/* Shuts out every earlier writer, and then appends the log to out. A write whose outcome was
 * unknown is by then either in it or never will be. Closes nodes made without a credential. */
int mr_zk_log_claim(struct mr_zk *zk, struct mr_zk_log *log, struct mr_buf *out);
/* Writes a log's first bytes, and gives up if it has any. *may_be_written starts false, and lets a
 * later try know the outcome of this one. */
int mr_zk_log_found(struct mr_zk *zk, struct mr_bytes bytes, bool *may_be_written);
/* After a failure, claim the log again. */
int mr_zk_log_write(struct mr_zk *zk, struct mr_zk_log *log, struct mr_bytes bytes, bool replaces);
