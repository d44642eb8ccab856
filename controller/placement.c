/* Which brokers hold new partitions. */
#include "controller/plan.h"

enum { DEFAULT_REPLICAS = 3, KEY_COUNT = 5 };

/* What each broker has, by its place in the image, with what the plan has placed so far. */
struct mr_loads {
    struct load {
        int64_t replicas, firsts; /* The first replica is the one that leads when it can. */
        int64_t topic_replicas, topic_firsts;
        int32_t *heirs; /* For each broker, the partitions in which it comes second to this one. */
        size_t rack;    /* The first broker that shares it. */
    } * of;
    size_t live_count;
};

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
                            size_t factor, struct mr_err *err)
{
    size_t count = assignment->n_brokers;
    if (count != factor)
        return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                          "a new partition must have as many replicas as the others (%zu), not %zu",
                          factor, count);
    if (!count || count > MR_MAX_REPLICAS)
        return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                          "a partition is assigned to %zu brokers; name from 1 to %d", count,
                          MR_MAX_REPLICAS);
    bool has_live = false;
    for (size_t i = 0; i < count; i++) {
        int32_t id = assignment->brokers[i];
        const struct mr_broker_info *broker = mr_image_broker(image, id);
        if (!broker)
            return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                              "broker %d is not in the cluster; assign partitions to live brokers",
                              id);
        has_live |= broker->is_live;
        for (size_t j = 0; j < i; j++)
            if (assignment->brokers[j] == id)
                return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                                  "a partition is assigned to broker %d twice", id);
    }
    if (!has_live)
        return mr_err_set(
            err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
            "broker %d is down, and the partition has no other to lead it; include a live broker",
            assignment->brokers[0]);
    return MR_OK;
}

static struct load *load_of(const struct mr_plan *plan, int32_t broker_id) /* Or NULL. */
{
    const struct mr_broker_info *broker = mr_image_broker(plan->image, broker_id);
    return broker ? &plan->loads->of[broker - plan->image->brokers] : NULL;
}

static void count_in_cluster(struct mr_plan *plan, const struct mr_partition_info *partition)
{
    struct load *first = load_of(plan, partition->replicas[0]);
    const struct load *second =
        partition->replica_count > 1 ? load_of(plan, partition->replicas[1]) : NULL;
    if (first)
        first->firsts++;
    if (first && second)
        first->heirs[second - plan->loads->of]++;
}

static void count_in_topic(struct mr_plan *plan, const struct mr_partition_info *partition,
                           bool is_new)
{
    for (int i = 0; i < partition->replica_count; i++) {
        struct load *load = load_of(plan, partition->replicas[i]);
        if (load) {
            load->topic_replicas++;
            load->topic_firsts += i == 0;
            load->replicas += is_new;
        }
    }
}

static bool share_rack(const struct mr_broker_info *a, const struct mr_broker_info *b)
{
    return a == b || (a->rack && b->rack && strcmp(a->rack, b->rack) == 0);
}

static void count_cluster(struct mr_plan *plan)
{
    const struct mr_image *image = plan->image;
    plan->loads = MR_ARENA_NEW(plan->arena, struct mr_loads, 1);
    plan->loads->of = MR_ARENA_NEW(plan->arena, struct load, image->broker_count);
    for (size_t b = 0; b < image->broker_count; b++) {
        struct load *load = &plan->loads->of[b];
        load->replicas = image->brokers[b].replica_count;
        load->heirs = MR_ARENA_NEW(plan->arena, int32_t, image->broker_count);
        while (!share_rack(&image->brokers[load->rack], &image->brokers[b]))
            load->rack++;
        plan->loads->live_count += image->brokers[b].is_live;
    }
    for (size_t t = 0; t < image->topic_count; t++)
        for (int32_t p = 0; p < image->topics[t]->partition_count; p++)
            count_in_cluster(plan, &image->topics[t]->partitions[p]);
}

static void count_topic(struct mr_plan *plan, const struct mr_topic_info *old)
{
    for (size_t b = 0; b < plan->image->broker_count; b++)
        plan->loads->of[b].topic_replicas = plan->loads->of[b].topic_firsts = 0;
    for (int32_t p = 0; old && p < old->partition_count; p++)
        count_in_topic(plan, &old->partitions[p], false);
}

/* Puts the assignments in the order of the new partitions. */
static int sort_assignments(const struct mr_plan *plan, const struct mr_topic_info *old,
                            const Mr__TopicSpec *spec, const Mr__Assignment **sorted, size_t count,
                            struct mr_err *err)
{
    size_t factor = old ? old->partitions[0].replica_count : spec->assignments[0]->n_brokers;
    if (spec->n_assignments != count)
        return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                          "there are %zu assignments for %zu new partitions; give one for each",
                          spec->n_assignments, count);
    for (size_t i = 0; i < count; i++) {
        const Mr__Assignment *assignment = spec->assignments[i];
        size_t at = old ? i : (size_t)assignment->partition;
        if (at >= count || sorted[at])
            return mr_err_set(err, MR_ERR_INVALID_REPLICA_ASSIGNMENT,
                              "the assignments must name partitions 0 to %zu, once each",
                              count - 1);
        if (check_assignment(plan->image, assignment, factor, err) != MR_OK)
            return mr_err_failed(err);
        sorted[at] = assignment;
    }
    return MR_OK;
}

static int choose_factor(const struct mr_plan *plan, const struct mr_topic_info *old,
                         const Mr__TopicSpec *spec, size_t *factor, struct mr_err *err)
{
    size_t live = plan->loads->live_count;
    *factor = old                            ? old->partitions[0].replica_count
              : spec->replication_factor > 0 ? (size_t)spec->replication_factor
                                             : MR_MIN(live, DEFAULT_REPLICAS);
    if (!live)
        return mr_err_set(err, MR_ERR_INVALID_REPLICATION_FACTOR,
                          "no broker is live to hold the partitions; start one");
    if (*factor > live)
        return mr_err_set(err, MR_ERR_INVALID_REPLICATION_FACTOR,
                          "%zu replicas need as many brokers, but only %zu %s live; start more%s",
                          *factor, live, live == 1 ? "is" : "are", old ? "" : ", or ask for fewer");
    return MR_OK;
}

/* The broker with the lowest keys takes the next replica. The first goes where it evens out
 * leadership, and the rest to the racks least used. The second takes over when the first dies, so
 * each broker's are spread over all the others. */
struct rank {
    int64_t keys[KEY_COUNT];
};

static struct rank rank(const struct mr_plan *plan, const size_t *chosen, size_t count, size_t b)
{
    const struct load *loads = plan->loads->of, *load = &loads[b];
    bool is_leaving = plan->image->brokers[b].is_leaving;
    if (!count)
        return (struct rank){
            {is_leaving, load->topic_firsts, load->firsts, load->topic_replicas, load->replicas}};
    int64_t in_rack = 0;
    for (size_t i = 0; i < count; i++) {
        if (chosen[i] == b)
            return (struct rank){{INT64_MAX}};
        in_rack += loads[chosen[i]].rack == load->rack;
    }
    int64_t inherited = count == 1 ? loads[chosen[0]].heirs[b] : 0;
    return (struct rank){{is_leaving, in_rack, inherited, load->topic_replicas, load->replicas}};
}

static bool is_lower(const struct rank *a, const struct rank *b)
{
    int i = 0;
    while (i < KEY_COUNT - 1 && a->keys[i] == b->keys[i])
        i++;
    return a->keys[i] < b->keys[i];
}

/* Ties go to the next broker round from the last one chosen. */
static void spread(const struct mr_plan *plan, size_t factor, int32_t *replicas)
{
    const struct mr_image *image = plan->image;
    size_t chosen[MR_MAX_REPLICAS] = {0};
    for (size_t count = 0; count < factor; count++) {
        struct rank lowest = {{INT64_MAX}};
        for (size_t i = 0; i < image->broker_count; i++) {
            size_t b = (i + (count ? chosen[count - 1] : 0)) % image->broker_count;
            struct rank next = rank(plan, chosen, count, b);
            if (image->brokers[b].is_live && is_lower(&next, &lowest)) {
                lowest = next;
                chosen[count] = b;
            }
        }
        replicas[count] = image->brokers[chosen[count]].id;
    }
}

static struct mr_policy policy_for(struct mr_plan *plan, const struct mr_topic_info *old,
                                   const Mr__TopicSpec *spec)
{
    struct mr_settings own = {MR_ARENA_NEW(plan->arena, struct mr_setting, spec->n_configs), 0};
    for (size_t i = 0; i < spec->n_configs; i++)
        own.items[own.count++] =
            (struct mr_setting){spec->configs[i]->name, spec->configs[i]->value};
    return mr_policy_of(&plan->image->topic_defaults, old ? &old->settings : &own);
}

/* Empty logs are all in sync. */
static void start_partition(struct mr_plan *plan, const struct mr_policy *policy,
                            struct mr_partition_info *partition)
{
    struct mr_standing standing = mr_plan_standing(plan, policy, partition);
    partition->min_in_sync = standing.min_in_sync;
    partition->in_sync = standing.live;
    mr_rule_drop_absent(partition, &standing);
    mr_rule_lead(partition, __builtin_ctz(partition->in_sync));
    count_in_cluster(plan, partition);
    count_in_topic(plan, partition, true);
}

int mr_plan_place(struct mr_plan *plan, const struct mr_topic_info *old, const Mr__TopicSpec *spec,
                  int32_t count, Mr__TopicRecord **out, struct mr_err *err)
{
    int32_t first = old ? old->partition_count : 0;
    if (check_limits(plan, count, count - first, err) != MR_OK)
        return mr_err_failed(err);
    if (!plan->loads)
        count_cluster(plan);
    size_t added = (size_t)(count - first), factor = 0;
    const Mr__Assignment **assigned =
        MR_ARENA_NEW(plan->arena, const Mr__Assignment *, spec->n_assignments);
    if ((spec->n_assignments ? sort_assignments(plan, old, spec, assigned, added, err)
                             : choose_factor(plan, old, spec, &factor, err)) != MR_OK)
        return mr_err_failed(err);

    count_topic(plan, old);
    struct mr_policy policy = policy_for(plan, old, spec);
    struct mr_id *id = MR_ARENA_NEW(plan->arena, struct mr_id, 1);
    *id = old ? old->id : plan->ids.draw(plan->ids.context);
    *out = mr_topic_record(plan->arena, id, added);
    for (size_t i = 0; i < added; i++) {
        struct mr_partition_info partition = {
            .replica_count = (uint16_t)(factor ? factor : assigned[i]->n_brokers)};
        if (factor)
            spread(plan, factor, partition.replicas);
        else
            memcpy(partition.replicas, assigned[i]->brokers,
                   assigned[i]->n_brokers * sizeof(int32_t));
        start_partition(plan, &policy, &partition);
        mr_topic_record_add(plan->arena, *out, first + (int32_t)i, &partition);
    }
    plan->added_partitions += (int64_t)added;
    return MR_OK;
}
