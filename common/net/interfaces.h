/* This machine's addresses, for a server that listens on all of them and must name one. */
#pragma once

#include "common/base/arena.h"
#include "common/net/address.h"

/* Those that another machine could use, as "10.0.0.2/24,fd00::2/64". */
const char *mr_interfaces_list(struct mr_arena *arena);
/* Finds, in another machine's list, an address on the same subnet as one of ours. */
bool mr_interfaces_find_neighbour(const char *list, const struct mr_ip *ours, struct mr_ip *found);
/* The address from which packets would go to the peer; none is sent. Empty if it is a loopback or
 * link-local one, or there is no route. */
struct mr_ip mr_interfaces_route(const struct addrinfo *peer);
/* For when no route tells: the only address of IPv4 if there is just one, else the host's name. */
void mr_interfaces_guess_host(struct mr_address *address);
