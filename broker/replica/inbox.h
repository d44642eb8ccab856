/* Gathers items from any thread for one loop, which hears once about all that came in a turn.
 * Everything but mr_inbox_put is for that loop's thread. */
#pragma once

#include "common/net/loop.h"

/* Embed it in its owner. A zeroed struct is in no inbox. */
struct mr_inbox_item {
    TAILQ_ENTRY(mr_inbox_item) link;
    bool is_in;
};

struct mr_inbox *mr_inbox_new(struct mr_loop *loop, void (*on_news)(void *owner), void *owner);
void mr_inbox_free(struct mr_inbox *inbox); /* No put may follow, and no on_news will. */

void mr_inbox_put(struct mr_inbox *inbox, struct mr_inbox_item *item);    /* It must not be in. */
struct mr_inbox_item *mr_inbox_take(struct mr_inbox *inbox);              /* The oldest, or NULL. */
void mr_inbox_remove(struct mr_inbox *inbox, struct mr_inbox_item *item); /* If it is in. */
bool mr_inbox_is_empty(struct mr_inbox *inbox);
