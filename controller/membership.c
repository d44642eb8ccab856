/* Admitting and fencing brokers, and the elections that follow. */
#include "controller/plan.h"

/* The first live replica that is in sync, once the broker is as its record says. */
static int32_t choose_leader(const struct mr_image *image, const Mr__BrokerRecord *changed,
                             const struct mr_partition_info *partition)
{
    for (int i = 0; i < partition->replica_count; i++) {
        int32_t id = partition->replicas[i];
        if (partition->in_sync >> i & 1 &&
            (id == changed->id ? changed->is_live : mr_image_broker(image, id)->is_live))
            return id;
    }
    return MR_NO_BROKER;
}

/* Holds an election wherever the broker led or nobody did. A process that takes over from a live
 * one thus never goes on in its leader epoch. NULL if the topic stays as it is. */
static Mr__TopicRecord *elect(struct mr_plan *plan, const struct mr_topic_info *topic,
                              const Mr__BrokerRecord *changed)
{
    Mr__TopicRecord *record = NULL;
    for (int32_t i = 0; i < topic->partition_count; i++) {
        const struct mr_partition_info *old = &topic->partitions[i];
        if (old->leader != changed->id && old->leader != MR_NO_BROKER)
            continue;
        struct mr_partition_info partition = *old;
        partition.leader = choose_leader(plan->image, changed, old);
        if (partition.leader == MR_NO_BROKER && old->leader == MR_NO_BROKER)
            continue;
        partition.leader_epoch++;
        partition.partition_epoch++;
        if (!record)
            record = mr_topic_record(plan->arena, &topic->id, (size_t)(topic->partition_count - i));
        mr_topic_record_add(plan->arena, record, i, &partition);
    }
    return record;
}

static void put_broker(struct mr_plan *plan, Mr__BrokerRecord *broker)
{
    Mr__Change *change = &plan->change;
    change->brokers = MR_ARENA_NEW(plan->arena, Mr__BrokerRecord *, 1);
    change->brokers[change->n_brokers++] = broker;
    change->topics = MR_ARENA_NEW(plan->arena, Mr__TopicRecord *, plan->image->topic_count);
    for (size_t i = 0; i < plan->image->topic_count; i++) {
        Mr__TopicRecord *record = elect(plan, plan->image->topics[i], broker);
        if (record)
            change->topics[change->n_topics++] = record;
    }
}

void mr_plan_fence(struct mr_plan *plan, const struct mr_broker_info *broker)
{
    Mr__BrokerRecord *record = mr_broker_record(plan->arena, broker);
    record->is_live = false;
    put_broker(plan, record);
}

static int check_cluster(const struct mr_image *image, const Mr__BrokerHeartbeatRequest *in,
                         struct mr_err *err)
{
    struct mr_id cluster_id = mr_id_from(in->cluster_id);
    if (mr_id_is_set(&cluster_id) && !mr_id_equal(&cluster_id, &image->cluster_id))
        return mr_err_set(err, MR_ERR_INCONSISTENT_CLUSTER_ID,
                          "the data directory belongs to another cluster (%s); point the broker at "
                          "that cluster's ZooKeeper and chroot, or give it an empty directory",
                          mr_id_text(&cluster_id).text);
    if (in->version > image->version)
        return mr_err_set(err, MR_ERR_NOT_CONTROLLER,
                          "the controller's metadata (version %" PRId64
                          ") is older than the broker's (%" PRId64 ")",
                          image->version, in->version);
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
    if (known->replica_count)
        return mr_err_set(err, MR_ERR_DUPLICATE_BROKER_REGISTRATION,
                          "broker id %d has %" PRId64 " partitions in another data directory; use "
                          "that directory, choose another --id, or delete their topics first",
                          known->id, known->replica_count);
    if (known->is_live)
        return mr_err_set(err, MR_ERR_REQUEST_TIMED_OUT,
                          "broker id %d may still be in use by the broker at %s", known->id,
                          mr_address_text(&known->address).text);
    return MR_OK;
}

int mr_plan_admit(struct mr_plan *plan, const Mr__BrokerHeartbeatRequest *in, bool is_heard,
                  struct mr_err *err)
{
    const struct mr_image *image = plan->image;
    if (check_cluster(image, in, err) != MR_OK)
        return mr_err_failed(err);
    const struct mr_broker_info *known = mr_image_broker(image, in->broker->id);
    struct mr_id process_id = mr_id_from(in->broker->process_id);
    bool is_same = known && mr_id_equal(&known->process_id, &process_id);
    if (is_same && known->is_live)
        return MR_OK;
    if (known && !is_same && in->broker->epoch)
        return mr_err_set(err, MR_ERR_DUPLICATE_BROKER_REGISTRATION,
                          "a newer process, at %s, has taken over broker id %d; give each broker "
                          "an id and a data directory of its own",
                          mr_address_text(&known->address).text, known->id);
    if (check_disk(image, in->broker, is_heard, err) != MR_OK)
        return mr_err_failed(err);

    Mr__BrokerRecord *record = mr_arena_copy(plan->arena, in->broker, sizeof *record);
    record->is_live = true;
    record->epoch = is_same ? known->epoch : image->version + 1;
    put_broker(plan, record);
    if (!mr_id_is_set(&image->cluster_id)) {
        struct mr_id cluster_id = plan->ids.draw(plan->ids.context);
        plan->change.cluster_id = mr_id_bytes(plan->arena, &cluster_id);
    }
    return MR_OK;
}
