#include "clients/cli/places.h"

#include "common/base/bytes.h"

int mr_place_order(const void *a, const void *b)
{
    const struct mr_partition_id *left = a, *right = b;
    int order = left->topic == right->topic ? 0 : strcmp(left->topic, right->topic);
    return order ? order
                 : (left->partition > right->partition) - (left->partition < right->partition);
}

void mr_places_sort(struct mr_places *places)
{
    if (!places->count)
        return;
    qsort(places->items, places->count, sizeof *places->items, mr_place_order);
    size_t kept = 1;
    for (size_t i = 1; i < places->count; i++)
        if (mr_place_order(&places->items[kept - 1], &places->items[i]) != 0)
            places->items[kept++] = places->items[i];
    places->count = kept;
}

struct mr_place *mr_places_find(const struct mr_places *places, const char *topic,
                                int32_t partition)
{
    struct mr_partition_id key = {topic, partition};
    return places->count
               ? bsearch(&key, places->items, places->count, sizeof *places->items, mr_place_order)
               : NULL;
}

int mr_parse_partitions(struct mr_cli *cli, const char *list, int32_t **partitions, size_t *count,
                        struct mr_err *err)
{
    *partitions = MR_ARENA_NEW(&cli->arena, int32_t, list ? strlen(list) : 0);
    *count = 0;
    for (char *rest = mr_arena_strdup(&cli->arena, list), *word; (word = strsep(&rest, ","));) {
        int64_t partition;
        if (!mr_parse_int(word, 0, INT32_MAX, &partition))
            return mr_usage_error(
                err, "\"%.100s\" is not a list of partitions; use numbers, as in 0 or 0,2,5", list);
        (*partitions)[(*count)++] = (int32_t)partition;
    }
    return MR_OK;
}

int mr_places_add(struct mr_cli *cli, struct mr_places *places, const char *topic, const char *list,
                  struct mr_err *err)
{
    int32_t *named;
    size_t count;
    if (mr_parse_partitions(cli, list, &named, &count, err) != MR_OK)
        return mr_err_failed(err);
    const struct mr_topic_info *info = mr_admin_describe_topic(cli->admin, topic, err);
    if (!info)
        return mr_cli_explain_topic(cli, topic, err);
    size_t existing = info->partition_count;
    mr_result_free(info);
    for (size_t i = 0; i < (list ? count : existing); i++) {
        int32_t partition = list ? named[i] : (int32_t)i;
        if ((size_t)partition >= existing)
            return mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                              "topic %s has no partition %d; choose from 0 to %zu", topic,
                              partition, existing - 1);
        MR_PUSH(places->items, places->count, (struct mr_place){topic, .partition = partition});
    }
    return MR_OK;
}

int mr_places_add_words(struct mr_cli *cli, struct mr_places *places, struct mr_words words,
                        struct mr_err *err)
{
    for (size_t i = 0; i < words.count; i++) {
        char *list = mr_arena_strdup(&cli->arena, words.items[i]);
        const char *topic = strsep(&list, ":");
        if (mr_places_add(cli, places, topic, list, err) != MR_OK)
            return mr_err_failed(err);
    }
    mr_places_sort(places);
    return MR_OK;
}

struct mr_place *mr_places_at(struct mr_cli *cli, const struct mr_places *places, int64_t time_ms,
                              struct mr_err *err)
{
    struct mr_place *found = MR_ARENA_NEW(&cli->arena, struct mr_place, places->count + 1);
    for (size_t i = 0; i < places->count; i++)
        found[i] = (struct mr_place){places->items[i].topic, places->items[i].partition,
                                     .timestamp_ms = time_ms};
    err->code = mr_admin_find_offsets(cli->admin, found, places->count, err);
    return found;
}

int mr_places_check(const struct mr_places *places, struct mr_err *err)
{
    for (const struct mr_place *p = places->items; p < places->items + places->count; p++)
        if (p->code != MR_OK)
            return mr_err_set(err, p->code, "%s-%d: %s", p->topic, p->partition,
                              mr_code_meaning(p->code));
    return MR_OK;
}

const char *mr_assignment_text(struct mr_partition_ids set, struct mr_arena *arena)
{
    struct mr_buf text = {0};
    for (size_t i = 0; i < set.count; i++) {
        bool same_topic = i && strcmp(set.ids[i - 1].topic, set.ids[i].topic) == 0;
        if (i)
            mr_put8(&text, same_topic ? ',' : ';');
        if (!same_topic) {
            mr_put_bytes(&text, set.ids[i].topic, strlen(set.ids[i].topic));
            mr_put8(&text, ':');
        }
        text.len += (size_t)sprintf((char *)mr_buf_reserve(&text, 12), "%d", set.ids[i].partition);
    }
    const char *kept = text.len ? mr_arena_copy(arena, text.data, text.len) : "-";
    mr_buf_free(&text);
    return kept;
}
