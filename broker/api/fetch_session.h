/* What a connection's fetches have asked for, so that each need name only what has changed and hear
 * only what is new. A partition with nothing to tell is watched, not looked at. So a fetch costs as
 * much as the partitions that move. A session ends with its connection. */
#pragma once

#include "broker/api/api.h"
#include "broker/log/reader.h"

/* One partition of one fetch. */
struct mr_fetch_part {
    const Mr__FetchTopic *topic;
    const Mr__FetchPartition *in;
    Mr__FetchedPartition *out;
    struct mr_partition *partition;
    int32_t leader_epoch;
    struct mr_range range;
    struct mr_slice slice;
};

/* Fires when there may be more to say than its response does. */
static inline struct mr_watch mr_fetch_part_watch(const struct mr_fetch_part *part)
{
    return (struct mr_watch){part->partition, MR_MARK_COMMITTED, part->out->high_watermark + 1,
                             .leader_epoch = part->leader_epoch};
}

struct mr_fetch_session;

/* Opens, changes or closes the connection's session, as the fetch asks. Returns an error code. If
 * it gives a session, that is the fetch's until mr_fetch_session_end. */
int mr_fetch_session_begin(struct mr_request *req, const Mr__FetchRequest *in,
                           struct mr_fetch_session **out);
/* All the parts that this fetch must look at so far. They are valid until the next call. */
struct mr_fetch_part *mr_fetch_session_gather(struct mr_fetch_session *session, size_t *count);
/* Calls done when there is more to gather, the time is up, or the client has gone. */
void mr_fetch_session_wait(struct mr_fetch_session *session, int64_t timeout_ms,
                           void (*done)(void *context), void *context);
/* Puts the parts that have news into the response. */
void mr_fetch_session_end(struct mr_fetch_session *session);
void mr_fetch_session_close(struct mr_fetch_session *session); /* Accepts NULL. */
