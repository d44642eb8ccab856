/* The nodes that brokers and controllers share. Each holds a line of text, for operators to read:
 * the format's version, an address and two ids.
 *
 *     /controller      1 HOST:PORT PROCESS-ID SECRET
 *     /brokers/ID      1 HOST:PORT PROCESS-ID DISK-ID */
#pragma once

#include "common/base/id.h"
#include "common/net/address.h"
#include "common/zk/zk.h"

#define MR_ZK_CONTROLLER "/controller"
#define MR_ZK_BROKERS "/brokers"

struct mr_zk_member {
    struct mr_address address;
    struct mr_id process_id;
    struct mr_id key; /* The secret, or the disk's id. */
};

struct mr_zk_member_text {
    char text[sizeof(struct mr_address_text) + 2 * sizeof(struct mr_id_text) + 4];
};

struct mr_zk_member_text mr_zk_member_text(const struct mr_zk_member *member);
/* Like mr_zk_get with a watch. Gives up on a node that it cannot read. */
int mr_zk_watch_member(struct mr_zk *zk, const char *path, struct mr_zk_node *node,
                       struct mr_zk_member *member);
/* Makes /brokers if it is missing. Gives up where a Kafka cluster lives, whose nodes have the same
 * names. */
int mr_zk_prepare(struct mr_zk *zk);
