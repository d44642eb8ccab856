/* Creating, growing and deleting topics. */
#include "common/metadata/internal.h"
#include "controller/plan.h"

static void refuse(struct mr_plan *plan, Mr__TopicResult *result, const struct mr_err *err)
{
    result->error = err->code;
    result->error_message = mr_arena_strdup(plan->reply_arena, err->message);
}

static int named_twice(struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_INVALID_REQUEST, "the request names this topic more than once");
}

/* Of the topics from low to high, which agree up to depth, the first with at least that there. */
static size_t first_from(const struct mr_image *image, size_t low, size_t high, size_t depth,
                         int character)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (image->topics[middle]->name[depth] < character)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Kafka's metrics take '.' for '_', so it lets no two names differ only in those. This narrows
 * the sorted topics one character at a time, and tries both where there is a choice. */
static const char *find_lookalike(const struct mr_image *image, const char *name, size_t low,
                                  size_t high, size_t depth)
{
    if (low == high)
        return NULL;
    if (!name[depth])
        return image->topics[low]->name[depth] ? NULL : image->topics[low]->name;
    const char *found = NULL, same[] = {name[depth], '\0'};
    for (const char *c = strchr("._", *same) ? "._" : same; *c && !found; c++)
        found = find_lookalike(image, name, first_from(image, low, high, depth, *c),
                               first_from(image, low, high, depth, *c + 1), depth + 1);
    return found;
}

static int check_name(const struct mr_image *image, const char *name, bool collides,
                      struct mr_err *err)
{
    if (mr_topic_name_check(name, err) != MR_OK)
        return mr_err_failed(err);
    if (mr_image_find_topic(image, name) >= 0)
        return mr_err_set(err, MR_ERR_TOPIC_ALREADY_EXISTS, "Topic '%s' already exists.", name);
    const char *other = collides ? "another in the request"
                        : strpbrk(name, "._")
                            ? find_lookalike(image, name, 0, image->topic_count, 0)
                            : NULL;
    if (other)
        return mr_err_set(err, MR_ERR_INVALID_TOPIC_EXCEPTION,
                          "the name collides with %s, since '.' and '_' count as the same; choose "
                          "another",
                          other);
    return MR_OK;
}

static int check_size(const Mr__TopicSpec *spec, struct mr_err *err)
{
    if (spec->n_assignments && (spec->partition_count != -1 || spec->replication_factor != -1))
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "with assignments, the partition count and the replication factor must "
                          "both be -1");
    int32_t factor = spec->replication_factor;
    if (factor != -1 && (factor < 1 || factor > MR_MAX_REPLICAS))
        return mr_err_set(
            err, MR_ERR_INVALID_REPLICATION_FACTOR,
            "the replication factor must be from 1 to %d, or -1 for the default, not %d",
            MR_MAX_REPLICAS, factor);
    if (!spec->n_assignments && spec->partition_count < 1)
        return mr_err_set(err, MR_ERR_INVALID_PARTITIONS,
                          "a topic needs at least 1 partition, not %d", spec->partition_count);
    return MR_OK;
}

static int create(struct mr_plan *plan, const Mr__TopicSpec *spec, bool collides,
                  Mr__TopicResult *result, struct mr_err *err)
{
    int32_t count = spec->n_assignments ? (int32_t)spec->n_assignments : spec->partition_count;
    Mr__SettingsRecord *settings;
    Mr__TopicRecord *record;
    if (check_name(plan->image, spec->name, collides, err) != MR_OK ||
        mr_plan_topic_settings(plan, spec, &settings, err) != MR_OK ||
        check_size(spec, err) != MR_OK ||
        mr_plan_place(plan, NULL, spec, count, &record, err) != MR_OK)
        return mr_err_failed(err);
    record->name = spec->name;
    record->settings = settings;
    plan->change.topics[plan->change.n_topics++] = record;

    struct mr_id id = mr_id_from(record->id);
    result->topic_id = mr_id_bytes(plan->reply_arena, &id);
    result->partition_count = count;
    result->replication_factor = (int32_t)record->partitions[0]->n_replicas;
    result->min_in_sync = (int32_t)record->partitions[0]->min_in_sync;
    return MR_OK;
}

/* Readies the results and the change, and returns the names. */
static const char **begin(struct mr_plan *plan, Mr__TopicSpec *const *specs, size_t count,
                          Mr__TopicResults *out)
{
    const char **names = MR_ARENA_NEW(plan->arena, const char *, count);
    plan->change.topics = MR_ARENA_NEW(plan->arena, Mr__TopicRecord *, count);
    MR_REPEAT(plan->reply_arena, out, topics, topic_result, count);
    for (size_t i = 0; i < count; i++)
        names[i] = out->topics[i]->name = specs[i]->name;
    return names;
}

void mr_plan_create_topics(struct mr_plan *plan, const Mr__CreateTopicsRequest *in,
                           Mr__TopicResults *out)
{
    const char **names = begin(plan, in->topics, in->n_topics, out);
    const bool *repeated = mr_plan_find_repeats(plan, names, in->n_topics);
    for (size_t i = 0; i < in->n_topics; i++) {
        char *plain = mr_arena_strdup(plan->arena, names[i]);
        for (char *dot = plain; (dot = strchr(dot, '.'));)
            *dot = '_';
        names[i] = plain;
    }
    const bool *collides = mr_plan_find_repeats(plan, names, in->n_topics);
    for (size_t i = 0; i < in->n_topics; i++) {
        struct mr_err err;
        if ((repeated[i] ? named_twice(&err)
                         : create(plan, in->topics[i], collides[i], out->topics[i], &err)) != MR_OK)
            refuse(plan, out->topics[i], &err);
    }
    if (in->validate_only)
        plan->change.n_topics = 0;
}

static int grow(struct mr_plan *plan, const Mr__TopicSpec *spec, struct mr_err *err)
{
    const struct mr_topic_info *topic;
    if (mr_plan_find_topic(plan, spec->name, &topic, err) != MR_OK)
        return mr_err_failed(err);
    if (mr_topic_is_internal(topic->name))
        return mr_err_set(
            err, MR_ERR_INVALID_PARTITIONS,
            "an internal topic cannot grow: its keys would be sought in other partitions");
    if (spec->partition_count <= topic->partition_count)
        return mr_err_set(err, MR_ERR_INVALID_PARTITIONS,
                          "the topic has %d partitions and can only grow; ask for more, not %d",
                          topic->partition_count, spec->partition_count);
    int rc = mr_plan_place(plan, topic, spec, spec->partition_count,
                           &plan->change.topics[plan->change.n_topics], err);
    plan->change.n_topics += rc == MR_OK;
    return rc;
}

void mr_plan_create_partitions(struct mr_plan *plan, const Mr__CreatePartitionsRequest *in,
                               Mr__TopicResults *out)
{
    const bool *repeated =
        mr_plan_find_repeats(plan, begin(plan, in->topics, in->n_topics, out), in->n_topics);
    for (size_t i = 0; i < in->n_topics; i++) {
        struct mr_err err;
        if ((repeated[i] ? named_twice(&err) : grow(plan, in->topics[i], &err)) != MR_OK)
            refuse(plan, out->topics[i], &err);
    }
    if (in->validate_only)
        plan->change.n_topics = 0;
}

/* Gives the result both the name and the id of the topic that is meant. */
static int identify(struct mr_plan *plan, const Mr__TopicName *wanted, Mr__TopicResult *result,
                    struct mr_err *err)
{
    const struct mr_topic_info *topic;
    struct mr_id id = mr_id_from(wanted->topic_id);
    result->name = wanted->name;
    result->topic_id = mr_id_bytes(plan->reply_arena, &id);
    if (mr_id_is_set(&id) == (*wanted->name != '\0'))
        return mr_err_set(err, MR_ERR_INVALID_REQUEST,
                          "give either the topic's name or its id, and not both");
    if (mr_id_is_set(&id)) {
        ptrdiff_t at = mr_image_find_topic_id(plan->image, &id);
        if (at < 0)
            return mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_ID, "no topic has the id %s",
                              mr_id_text(&id).text);
        result->name = mr_arena_strdup(plan->reply_arena, plan->image->topics[at]->name);
        return MR_OK;
    }
    if (mr_plan_find_topic(plan, wanted->name, &topic, err) != MR_OK)
        return mr_err_failed(err);
    result->topic_id = mr_id_bytes(plan->reply_arena, &topic->id);
    return MR_OK;
}

void mr_plan_delete_topics(struct mr_plan *plan, const Mr__DeleteTopicsRequest *in,
                           Mr__TopicResults *out)
{
    Mr__Change *change = &plan->change;
    const char **names = MR_ARENA_NEW(plan->arena, const char *, in->n_topics);
    change->deleted_topics = MR_ARENA_NEW(plan->arena, ProtobufCBinaryData, in->n_topics);
    MR_REPEAT(plan->reply_arena, out, topics, topic_result, in->n_topics);
    struct mr_err err;
    for (size_t i = 0; i < in->n_topics; i++) {
        if (identify(plan, in->topics[i], out->topics[i], &err) != MR_OK)
            refuse(plan, out->topics[i], &err);
        names[i] = *out->topics[i]->name ? out->topics[i]->name : NULL;
    }
    const bool *repeated = mr_plan_find_repeats(plan, names, in->n_topics);
    for (size_t i = 0; i < in->n_topics; i++) {
        Mr__TopicResult *result = out->topics[i];
        if (repeated[i]) {
            named_twice(&err);
            refuse(plan, result, &err);
        } else if (!result->error && change->n_deleted_topics == MR_MAX_DELETED_TOPICS) {
            mr_err_format(&err, MR_ERR_POLICY_VIOLATION,
                          "one request may delete at most %d topics; send the rest in another",
                          MR_MAX_DELETED_TOPICS);
            refuse(plan, result, &err);
        } else if (!result->error) {
            change->deleted_topics[change->n_deleted_topics++] = result->topic_id;
        }
    }
}
