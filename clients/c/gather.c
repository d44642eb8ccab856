#include "clients/c/gather.h"

int mr_ask_every_broker(mr_admin *admin, struct mr_question question, size_t *gathered,
                        struct mr_err *err)
{
    struct mr_client *client = &admin->client;
    int64_t deadline_ms = mr_deadline_ms(client->config.client.api_timeout_ms);
    struct mr_backoff backoff = {0};
    int rc;
    do {
        const struct mr_cluster_info *cluster = mr_admin_describe_cluster(admin, err);
        if (!cluster)
            return mr_err_failed(err);
        *gathered = 0;
        rc = MR_OK;
        for (size_t i = 0; rc == MR_OK && i < cluster->broker_count; i++) {
            question.broker_id = cluster->brokers[i].id;
            struct mr_response *response = mr_ask_once(client, &question, deadline_ms, err);
            rc = response ? MR_OK : mr_err_wrap(err, "broker %d", question.broker_id);
            mr_response_free(response);
        }
        mr_result_free(cluster);
    } while (rc != MR_OK && mr_ask_may_retry(client, &backoff, deadline_ms, err));
    return rc;
}

void *mr_result_with_arena(size_t size, struct mr_arena **arena)
{
    struct mr_response *holder = MR_NEW(struct mr_response);
    *arena = &holder->arena;
    return mr_result_new(holder, size);
}

void *mr_result_unless(void *result, int rc)
{
    if (rc == MR_OK)
        return result;
    mr_result_free(result);
    return NULL;
}

void *mr_keep_sorted(struct mr_arena *arena, void *array, size_t count, size_t size,
                     int (*order)(const void *, const void *))
{
    void *kept = count ? mr_arena_copy(arena, array, count * size) : NULL;
    if (kept)
        qsort(kept, count, size, order);
    free(array);
    return kept;
}

void *mr_keep_by_name(struct mr_arena *arena, void *array, size_t *count, size_t size)
{
    char *sorted = mr_keep_sorted(arena, array, *count, size, mr_by_name);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (!kept || mr_by_name(sorted + (kept - 1) * size, sorted + i * size) != 0)
            memmove(sorted + kept++ * size, sorted + i * size, size);
    *count = kept;
    return sorted;
}

int mr_by_partition(const void *a, const void *b)
{
    const struct mr_partition_id *left = a, *right = b;
    int order = strcmp(left->topic, right->topic);
    return order ? order : mr_by_number(&left->partition, &right->partition);
}

void mr_partition_ids_add(struct mr_partition_ids *set, const char *topic,
                          const int32_t *partitions, size_t count, struct mr_arena *arena)
{
    struct mr_partition_id *ids = (struct mr_partition_id *)set->ids;
    topic = mr_arena_strdup(arena, topic);
    for (size_t i = 0; i < count; i++)
        MR_PUSH(ids, set->count, (struct mr_partition_id){topic, partitions[i]});
    set->ids = ids;
}

void mr_partition_ids_keep(struct mr_partition_ids *set, struct mr_arena *arena)
{
    set->ids =
        mr_keep_sorted(arena, (void *)set->ids, set->count, sizeof *set->ids, mr_by_partition);
}
