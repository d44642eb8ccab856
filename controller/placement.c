/* Which brokers hold new partitions. */
#include "controller/plan.h"

int mr_plan_check_factor(int64_t factor, struct mr_err *err)
{
    if (factor > 1)
        return mr_err_set(err, MR_ERR_INVALID_REPLICATION_FACTOR,
                          "this version keeps one replica of a partition, not %" PRId64
                          "; use a replication factor of 1",
                          factor);
    if (factor != 1 && factor != -1)
        return mr_err_set(err, MR_ERR_INVALID_REPLICATION_FACTOR,
                          "the replication factor must be 1, or -1 for the default, not %" PRId64,
                          factor);
    return MR_OK;
}

static int check_limits(const struct mr_plan *plan, int32_t count, int32_t added,
                        struct mr_err *err)
{
    int64_t in_request = plan->added_partitions + added;
    if (count > MR_MAX_TOPIC_PARTITIONS)
        return mr_err_set(err, MR_ERR_POLICY_VIOLATION,
                          "a topic may have at most %d partitions, not %d", MR_MAX_TOPIC_PARTITIONS,
                          count);
    if (in_request > MR_MAX_REQUEST_PARTITIONS)
        return mr_err_set(err, MR_ERR_POLICY_VIOLATION,
                          "one request may add at most %d partitions; send the rest in another",
                          MR_MAX_REQUEST_PARTITIONS);
    if (plan->image->partition_count + in_request > MR_MAX_CLUSTER_PARTITIONS)
        return mr_err_set(err, MR_ERR_POLICY_VIOLATION,
                          "a cluster may have at most %d partitions; delete some topics first",
                          MR_MAX_CLUSTER_PARTITIONS);
    return MR_OK;
}

static int check_assignment(const struct mr_image *image, const Mr__Assignment *assignment,
                            const struct mr_topic_info *old, struct mr_err *err)
{
    size_t count = assignment->n_brokers, most = old ? old->partitions[0].replica_count : 0;
    if (old && count != most)
        return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                          "a new partition must have as many replicas as the others (%zu), not %zu",
                          most, count);
    if (!count || count > MR_MAX_REPLICAS)
        return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                          "a partition is assigned to %zu brokers; name one", count);
    for (size_t i = 0; i < count; i++) {
        int32_t id = assignment->brokers[i];
        const struct mr_broker_info *broker = mr_image_broker(image, id);
        if (!broker || !broker->is_live)
            return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                              "broker %d is %s; assign partitions to live brokers", id,
                              broker ? "down" : "not in the cluster");
        for (size_t j = 0; j < i; j++)
            if (assignment->brokers[j] == id)
                return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                                  "a partition is assigned to broker %d twice", id);
    }
    return mr_plan_check_factor((int64_t)count, err);
}

static size_t position_of(const struct mr_image *image, int32_t broker_id)
{
    return (size_t)(mr_image_broker(image, broker_id) - image->brokers);
}

/* Fills in the position of a broker for each new partition. So does spread. */
static int follow(struct mr_plan *plan, const struct mr_topic_info *old, const Mr__TopicSpec *spec,
                  size_t *homes, size_t count, struct mr_err *err)
{
    if (spec->n_assignments != count)
        return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                          "there are %zu assignments for %zu new partitions; give one for each",
                          spec->n_assignments, count);
    bool *seen = MR_ARENA_NEW(plan->arena, bool, count);
    for (size_t i = 0; i < count; i++) {
        const Mr__Assignment *assignment = spec->assignments[i];
        size_t at = old ? i : (size_t)assignment->partition;
        if (at >= count || seen[at])
            return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                              "the assignments must name partitions 0 to %zu, once each",
                              count - 1);
        if (check_assignment(plan->image, assignment, old, err) != MR_OK)
            return mr_err_failed(err);
        seen[at] = true;
        homes[at] = position_of(plan->image, assignment->brokers[0]);
    }
    for (size_t i = 0; i < count; i++)
        plan->loads[homes[i]]++;
    return MR_OK;
}

/* Each goes to the live broker that has the least of this topic, and then the least of all. */
static int spread(struct mr_plan *plan, const struct mr_topic_info *old, size_t *homes,
                  size_t count, struct mr_err *err)
{
    const struct mr_image *image = plan->image;
    int32_t *shares = MR_ARENA_NEW(plan->arena, int32_t, image->broker_count);
    for (int32_t p = 0; old && p < old->partition_count; p++)
        shares[position_of(image, old->partitions[p].replicas[0])]++;
    for (size_t i = 0; i < count; i++) {
        size_t best = SIZE_MAX;
        for (size_t b = 0; b < image->broker_count; b++)
            if (image->brokers[b].is_live &&
                (best == SIZE_MAX || shares[b] < shares[best] ||
                 (shares[b] == shares[best] && plan->loads[b] < plan->loads[best])))
                best = b;
        if (best == SIZE_MAX)
            return mr_err_set(err, MR_ERR_INVALID_REPLICATION_FACTOR,
                              "no broker is live to hold the partitions; start one");
        homes[i] = best;
        shares[best]++;
        plan->loads[best]++;
    }
    return MR_OK;
}

int mr_plan_place(struct mr_plan *plan, const struct mr_topic_info *old, const Mr__TopicSpec *spec,
                  int32_t count, Mr__TopicRecord **out, struct mr_err *err)
{
    const struct mr_image *image = plan->image;
    int32_t first = old ? old->partition_count : 0;
    if (check_limits(plan, count, count - first, err) != MR_OK)
        return mr_err_failed(err);
    if (!plan->loads) {
        plan->loads = MR_ARENA_NEW(plan->arena, int64_t, image->broker_count);
        for (size_t b = 0; b < image->broker_count; b++)
            plan->loads[b] = image->brokers[b].replica_count;
    }
    size_t added = (size_t)(count - first), *homes = mr_alloc(added * sizeof *homes);
    int rc = spec->n_assignments ? follow(plan, old, spec, homes, added, err)
                                 : spread(plan, old, homes, added, err);
    if (rc == MR_OK) {
        struct mr_id *id = MR_ARENA_NEW(plan->arena, struct mr_id, 1);
        *id = old ? old->id : plan->ids.draw(plan->ids.context);
        *out = mr_topic_record(plan->arena, id, added);
        for (size_t i = 0; i < added; i++) {
            int32_t home = image->brokers[homes[i]].id;
            mr_topic_record_add(
                plan->arena, *out, first + (int32_t)i,
                &(struct mr_partition_info){
                    .leader = home, .replica_count = 1, .in_sync = 1, .replicas = {home}});
        }
        plan->added_partitions += (int64_t)added;
    }
    free(homes);
    return rc;
}
