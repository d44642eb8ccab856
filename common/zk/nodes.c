#include "common/zk/nodes.h"

struct mr_zk_member_text mr_zk_member_text(const struct mr_zk_member *member)
{
    struct mr_zk_member_text out;
    snprintf(out.text, sizeof out.text, "1 %s %s %s", mr_address_text(&member->address).text,
             mr_id_text(&member->process_id).text, mr_id_text(&member->key).text);
    return out;
}

int mr_zk_watch_member(struct mr_zk *zk, const char *path, struct mr_zk_node *node,
                       struct mr_zk_member *member)
{
    struct mr_address_text address;
    struct mr_id_text process_id, key;
    int rc = mr_zk_get(zk, path, true, node);
    if (rc == ZOK &&
        (sscanf(node->data, "1 %271s %36s %36s", address.text, process_id.text, key.text) != 3 ||
         mr_address_parse(address.text, 0, &member->address, &(struct mr_err){0}) != MR_OK ||
         !mr_id_parse(process_id.text, &member->process_id) ||
         !mr_id_parse(key.text, &member->key)))
        return mr_zk_fail(zk,
                          "%s in ZooKeeper was written by another program or a newer version; give "
                          "this cluster a chroot of its own, as in HOST:PORT/millrace",
                          path);
    return rc;
}

int mr_zk_prepare(struct mr_zk *zk)
{
    struct mr_zk_node node;
    int rc = mr_zk_get(zk, MR_ZK_BROKERS "/ids", false, &node);
    if (rc == ZOK)
        return mr_zk_fail(zk, "that ZooKeeper path holds a Kafka cluster; give this one a chroot "
                              "of its own, as in HOST:PORT/millrace");
    if (rc == ZNONODE)
        rc = mr_zk_get(zk, MR_ZK_BROKERS, false, &node);
    if (rc == ZNONODE)
        rc = mr_zk_multi(zk, &(struct mr_zk_op){.kind = MR_ZK_CREATE, .path = MR_ZK_BROKERS}, 1);
    return rc;
}
