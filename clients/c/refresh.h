/* When a client asks for metadata, and whom. Any broker may be frozen or cut off with old news, so
 * they are asked in turn, and one that keeps us waiting sends us to the others. On the loop. */
#pragma once

#include "clients/c/client.h"

void mr_refresh_init(struct mr_client *client);
/* Asks for news soon, and pokes the client when that ends, well or not. */
void mr_refresh_soon(struct mr_client *client);
void mr_refresh_when_old(struct mr_client *client);
/* Has the links looked at by then, and news asked for while any of them is overdue. */
void mr_refresh_watch(struct mr_client *client, int64_t at_ms);

/* The link for a request that any broker can answer: the last one used, while it does well. */
struct mr_link *mr_any_link(struct mr_client *client);
