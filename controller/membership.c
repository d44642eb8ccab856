/* Admitting and fencing brokers, and the elections that follow. */
#include "controller/draft.h"

static void put_broker(struct mr_plan *plan, struct mr_broker_info broker)
{
    Mr__Change *change = &plan->change;
    plan->broker = mr_arena_copy(plan->arena, &broker, sizeof broker);
    change->brokers = MR_ARENA_NEW(plan->arena, Mr__BrokerRecord *, 1);
    change->brokers[change->n_brokers++] = mr_broker_record(plan->arena, plan->broker);
}

/* restart is NULL if the broker's process is the same as before. A new one never goes on in the
 * old one's leader epoch. */
static void revise_replica(struct mr_plan *plan, ptrdiff_t topic_at, int32_t index,
                           const enum mr_restart *restart)
{
    struct mr_draft draft;
    if (!mr_draft_open(&draft, plan, topic_at, index))
        return;
    int slot = mr_partition_slot(&draft.record, plan->broker->id);
    if (slot < 0)
        return;
    if (restart) {
        draft.raises_leader_epoch = draft.record.leader == plan->broker->id;
        mr_rule_restart(&draft.record, slot, *restart);
    }
    mr_draft_settle(&draft);
    mr_draft_close(&draft);
}

static void revise_replicas(struct mr_plan *plan, const enum mr_restart *restart)
{
    for (size_t t = 0; t < plan->image->topic_count; t++)
        for (int32_t p = 0; p < plan->image->topics[t]->partition_count; p++)
            revise_replica(plan, (ptrdiff_t)t, p, restart);
}

void mr_plan_fence(struct mr_plan *plan, const struct mr_broker_info *broker)
{
    struct mr_broker_info fenced = *broker;
    fenced.is_live = fenced.is_leaving = false;
    put_broker(plan, fenced);
    revise_replicas(plan, NULL);
}

/* Judged against the last process that was admitted, since one that was not may have died in the
 * middle of anything. */
static enum mr_restart judge_restart(const struct mr_broker_info *known,
                                     const Mr__BrokerHeartbeatRequest *in)
{
    struct mr_id disk_id = mr_id_from(in->broker->disk_id);
    struct mr_id clean_process_id = mr_id_from(in->clean_process_id);
    if (!known || !mr_id_equal(&known->disk_id, &disk_id))
        return MR_RESTART_DAMAGED;
    return mr_id_is_set(&clean_process_id) && mr_id_equal(&clean_process_id, &known->process_id)
               ? MR_RESTART_CLEAN
               : MR_RESTART_CRASHED;
}

/* The damaged come first, and a plan changes a partition only once. */
static void revise_for_new_process(struct mr_plan *plan, const struct mr_broker_info *known,
                                   const Mr__BrokerHeartbeatRequest *in)
{
    for (size_t i = 0; i < in->n_damaged; i++) {
        struct mr_id topic_id = mr_id_from(in->damaged[i]->topic_id);
        revise_replica(plan, mr_image_find_topic_id(plan->image, &topic_id), in->damaged[i]->index,
                       &(enum mr_restart){MR_RESTART_DAMAGED});
    }
    revise_replicas(plan, &(enum mr_restart){judge_restart(known, in)});
}

static ProtobufCBinaryData draw_unless_set(struct mr_plan *plan, const struct mr_id *id)
{
    if (mr_id_is_set(id))
        return (ProtobufCBinaryData){0};
    struct mr_id drawn = plan->ids.draw(plan->ids.context);
    return mr_id_bytes(plan->arena, &drawn);
}

static int check_cluster(const struct mr_plan *plan, const Mr__BrokerHeartbeatRequest *in,
                         struct mr_err *err)
{
    const struct mr_image *image = plan->image;
    struct mr_id cluster_id = mr_id_from(in->cluster_id);
    if (mr_id_is_set(&cluster_id) && !mr_id_equal(&cluster_id, &image->cluster_id))
        return mr_err_set(err, MR_ERR_INCONSISTENT_CLUSTER_ID,
                          "the data directory belongs to another cluster (%s); point the broker at "
                          "that cluster's ZooKeeper and chroot, or give it an empty directory; if "
                          "ZooKeeper lost its data, run millrace-controller --rebuild-from",
                          mr_id_text(&cluster_id).text);
    if (in->seen_version > image->version)
        return mr_err_set(err, MR_ERR_INCONSISTENT_CLUSTER_ID,
                          "ZooKeeper's metadata (version %" PRId64 ") is older than what the data "
                          "directory has seen (%" PRId64 "); run millrace-controller "
                          "--rebuild-from with an empty chroot",
                          image->version, in->seen_version);
    /* A deposed controller's drafts reuse the numbers of changes that it has never seen. */
    if (in->version > plan->stored_version)
        return mr_err_set(err, MR_ERR_NOT_CONTROLLER,
                          "the controller's metadata (version %" PRId64
                          ") is older than the broker's (%" PRId64 ")",
                          plan->stored_version, in->version);
    return MR_OK;
}

static int check_disk(const struct mr_image *image, const Mr__BrokerRecord *asking, bool is_heard,
                      struct mr_err *err)
{
    struct mr_id disk_id = mr_id_from(asking->disk_id);
    for (size_t i = 0; i < image->broker_count; i++)
        if (image->brokers[i].id != asking->id && mr_id_equal(&image->brokers[i].disk_id, &disk_id))
            return mr_err_set(
                err, MR_ERR_DUPLICATE_BROKER_REGISTRATION,
                "the data directory is broker %d's; use that id, or another directory",
                image->brokers[i].id);
    const struct mr_broker_info *known = mr_image_broker(image, asking->id);
    if (!known || mr_id_equal(&known->disk_id, &disk_id))
        return MR_OK;
    if (known->is_live && is_heard)
        return mr_err_set(err, MR_ERR_DUPLICATE_BROKER_REGISTRATION,
                          "broker id %d is in use by the broker at %s; choose another --id",
                          known->id, mr_address_text(&known->address).text);
    if (known->is_live)
        return mr_err_set(err, MR_ERR_REQUEST_TIMED_OUT,
                          "broker id %d may still be in use by the broker at %s", known->id,
                          mr_address_text(&known->address).text);
    return MR_OK;
}

int mr_plan_admit(struct mr_plan *plan, const Mr__BrokerHeartbeatRequest *in,
                  int64_t joined_version, bool is_heard, struct mr_err *err)
{
    const struct mr_image *image = plan->image;
    if (check_cluster(plan, in, err) != MR_OK)
        return mr_err_failed(err);
    const struct mr_broker_info *known = mr_image_broker(image, in->broker->id);
    struct mr_id process_id = mr_id_from(in->broker->process_id);
    bool is_same = known && mr_id_equal(&known->process_id, &process_id);
    if (is_same && known->is_live && known->is_leaving == !!in->broker->is_leaving)
        return MR_OK;
    if (known && !is_same && in->broker->epoch)
        return mr_err_set(err, MR_ERR_DUPLICATE_BROKER_REGISTRATION,
                          "a newer process, at %s, has taken over broker id %d; give each broker "
                          "an id and a data directory of its own",
                          mr_address_text(&known->address).text, known->id);
    /* It may be a dead process's, with old news of its disk. Only a live one can connect again. */
    if (known && !is_same && joined_version < known->epoch)
        return mr_err_set(err, MR_ERR_REQUEST_TIMED_OUT,
                          "another process took broker id %d after this connection was made",
                          known->id);
    if (check_disk(image, in->broker, is_heard, err) != MR_OK)
        return mr_err_failed(err);

    struct mr_broker_info broker = mr_broker_from(in->broker);
    broker.is_live = true;
    broker.epoch = is_same ? known->epoch : image->version + 1;
    put_broker(plan, broker);
    if (is_same)
        revise_replicas(plan, NULL);
    else
        revise_for_new_process(plan, known, in);
    plan->change.cluster_id = draw_unless_set(plan, &image->cluster_id);
    plan->change.secret = draw_unless_set(plan, &image->secret);
    return MR_OK;
}
