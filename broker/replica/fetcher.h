/* A follower's side of replication: one connection to each leader, which carries the fetches of all
 * the partitions that it leads. A message names only those that have moved. Use it on its loop. */
#pragma once

#include "broker/replica/view.h"
#include "common/net/loop.h"

/* A follower keeps this many requests open, so that while it syncs one response's records the
 * leader can send those of other partitions. */
enum { MR_REPLICATE_WINDOW = 2, MR_REPLICATE_KEEPALIVE_MS = 1000 };

struct mr_fetchers {
    struct mr_loop *loop;
    struct mr_pool *pool;
    struct mr_disk *disk;
    int32_t broker_id;
    size_t share, share_count; /* It takes the leaders whose id leaves this remainder. */
    LIST_HEAD(, mr_fetcher) list;
};

/* Follows what the view says. NULL stops everything. */
void mr_fetchers_update(struct mr_fetchers *fetchers, const struct mr_view *view);
