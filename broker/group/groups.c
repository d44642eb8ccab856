/* A shard's life: loading, changes to the topics, and forgetting what is of no more use. */
#include "broker/group/group.h"
#include "broker/group/starts.h"
#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/metadata/internal.h"

/* An offset lasts as long as the records that it points at, however long its group is idle. */
static bool has_expired(const struct mr_group *group, const char *topic,
                        const struct mr_offset *offset, const void *now_ms)
{
    const struct mr_catalog *catalog = group->catalog;
    const struct mr_commit *commit = &offset->commit;
    const struct mr_image *image = mr_catalog_image(catalog);
    if (offset->pending)
        return false;
    if (mr_image_was_deleted(image, &commit->topic_id))
        return true;
    int64_t idle_ms =
        *(const int64_t *)now_ms - MR_MAX(commit->at_ms, group->record->empty_since_ms);
    if (group->members || idle_ms < catalog->config->retention_minutes * 60000)
        return false;
    int64_t start = mr_starts_get(catalog->owner->starts, &commit->topic_id, offset->index);
    if (commit->offset >= 0 && start > commit->offset)
        mr_warn("the idle group %s loses its offset in partition %d of %s, where %" PRId64
                " more records were deleted before it read them",
                group->id, offset->index, topic, start - commit->offset);
    return start > commit->offset || mr_image_find_topic_id(image, &commit->topic_id) < 0;
}

static void sweep(struct mr_timer *timer)
{
    struct mr_catalog *catalog = MR_CONTAINER(timer, struct mr_catalog, sweep);
    int64_t now_ms = mr_wall_ms();
    for (struct mr_group *group = catalog->groups, *next; group; group = next) {
        next = group->hh.next;
        mr_offsets_erase_if(group, has_expired, &now_ms);
        if (!group->members && !group->newcomers && !group->offsets.count)
            mr_group_erase(group);
    }
    mr_timer_start(timer, catalog->config->retention_check_ms);
}

static void *open_catalog(void *owner, struct mr_shard *shard)
{
    struct mr_catalog *catalog = MR_NEW(struct mr_catalog);
    catalog->owner = owner;
    catalog->config = catalog->owner->config;
    catalog->shard = shard;
    mr_timer_init(&catalog->sweep, mr_shard_loop(shard), sweep);
    return catalog;
}

static void on_loaded(void *data)
{
    struct mr_catalog *catalog = data;
    catalog->topics_digest = catalog->owner->topics_digest;
    for (struct mr_group *group = catalog->groups, *next; group; group = next) {
        next = group->hh.next;
        if (group->members)
            (group->record->is_classic ? mr_classic_resume : mr_consumers_resume)(group);
        else if (!group->offsets.count && !group->record->epoch) /* Only tombstones named it. */
            mr_group_free(group);
    }
    mr_timer_start(&catalog->sweep, catalog->config->retention_check_ms);
}

static void on_view(void *data)
{
    struct mr_catalog *catalog = data;
    if (catalog->topics_digest == catalog->owner->topics_digest)
        return;
    catalog->topics_digest = catalog->owner->topics_digest;
    for (struct mr_group *group = catalog->groups; group; group = group->hh.next)
        if (group->members && !group->record->is_classic)
            mr_consumers_on_topics(group);
}

static void close_catalog(void *data)
{
    struct mr_catalog *catalog = data;
    for (struct mr_group *group = catalog->groups, *next; group; group = next) {
        next = group->hh.next;
        mr_group_free(group);
    }
    mr_offsets_forget_transactions(catalog);
    mr_timer_stop(&catalog->sweep);
    mr_buf_free(&catalog->key);
    mr_buf_free(&catalog->value);
    free(catalog);
}

struct mr_groups *mr_groups_new(const struct mr_groups_config *config, struct mr_state_config where)
{
    static const struct mr_state_kind kind = {MR_OFFSETS_TOPIC, open_catalog, mr_catalog_apply,
                                              on_loaded,        on_view,      close_catalog};
    struct mr_groups *groups = MR_NEW(struct mr_groups);
    where.kind = &kind;
    where.owner = groups;
    groups->config = config;
    groups->state = mr_state_new(&where);
    return groups;
}

/* Ids are random, so a sum of them will do. */
static uint64_t digest_topics(const struct mr_image *image)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < image->topic_count; i++)
        digest += ((uint64_t)mr_load64(image->topics[i]->id.bytes + 8) | 1) *
                  (uint64_t)image->topics[i]->partition_count;
    return digest;
}

void mr_groups_update(struct mr_groups *groups, struct mr_view *view)
{
    uint64_t digest = view ? digest_topics(view->image) : 0;
    if (view && digest != groups->topics_digest)
        mr_starts_prune(&groups->starts, view->image);
    groups->topics_digest = digest;
    mr_state_update(groups->state, view);
}

void mr_groups_free(struct mr_groups *groups)
{
    mr_starts_prune(&groups->starts, NULL);
    mr_state_free(groups->state);
    free(groups);
}
