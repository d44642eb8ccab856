#include "common/metadata/image.h"

struct mr_image *mr_image_new(void)
{
    struct mr_image *image = MR_NEW(struct mr_image);
    image->references = 1;
    return image;
}

static const struct mr_id *topic_id_at(const void *topics, size_t position)
{
    return &((struct mr_topic_info *const *)topics)[position]->id;
}

static const struct mr_id *id_at(const void *ids, size_t position)
{
    return (const struct mr_id *)ids + position;
}

void mr_image_index(struct mr_image *image)
{
    image->topics_by_id = mr_id_index_build(image->topics, image->topic_count, topic_id_at);
    struct mr_deleted_topics *deleted = image->deleted;
    if (deleted && !deleted->index.slots)
        deleted->index = mr_id_index_build(deleted->ids, deleted->count, id_at);
}

const struct mr_image *mr_image_retain(const struct mr_image *image)
{
    ((struct mr_image *)image)->references++;
    return image;
}

void mr_topic_info_release(struct mr_topic_info *topic)
{
    if (!topic || --topic->references)
        return;
    free(topic->settings.items);
    free(topic);
}

void mr_broker_info_free(struct mr_broker_info *broker)
{
    free((char *)broker->endpoints);
    free((char *)broker->own_host);
    free((char *)broker->interfaces);
    free((char *)broker->rack);
}

void mr_image_release(const struct mr_image *image)
{
    if (!image || --((struct mr_image *)image)->references)
        return;
    for (size_t i = 0; i < image->broker_count; i++)
        mr_broker_info_free(&image->brokers[i]);
    for (size_t i = 0; i < image->topic_count; i++)
        mr_topic_info_release(image->topics[i]);
    if (image->deleted && !--image->deleted->references) {
        free(image->deleted->index.slots);
        free(image->deleted);
    }
    free(image->brokers);
    free(image->topics);
    free(image->topic_defaults.items);
    free(image->group_settings.items);
    free(image->topics_by_id.slots);
    free((void *)image);
}

static int compare_topic(const void *name, const void *topic)
{
    return strcmp(name, (*(struct mr_topic_info *const *)topic)->name);
}

ptrdiff_t mr_image_find_topic(const struct mr_image *image, const char *name)
{
    if (!image->topic_count)
        return -1;
    struct mr_topic_info **found =
        bsearch(name, image->topics, image->topic_count, sizeof(void *), compare_topic);
    return found ? found - image->topics : -1;
}

ptrdiff_t mr_image_find_topic_id(const struct mr_image *image, const struct mr_id *id)
{
    return mr_id_index_find(&image->topics_by_id, image->topics, topic_id_at, id);
}

static int compare_broker(const void *key, const void *broker)
{
    int32_t wanted = *(const int32_t *)key, id = ((const struct mr_broker_info *)broker)->id;
    return (wanted > id) - (wanted < id);
}

const struct mr_broker_info *mr_image_broker(const struct mr_image *image, int32_t id)
{
    if (!image->broker_count)
        return NULL;
    return bsearch(&id, image->brokers, image->broker_count, sizeof *image->brokers,
                   compare_broker);
}

const struct mr_address *mr_image_inter_broker_address(const struct mr_image *image, int32_t id)
{
    const struct mr_broker_info *broker = mr_image_broker(image, id);
    return broker ? &broker->address : NULL;
}

bool mr_image_was_deleted(const struct mr_image *image, const struct mr_id *topic_id)
{
    const struct mr_deleted_topics *deleted = image->deleted;
    return deleted && mr_id_index_find(&deleted->index, deleted->ids, id_at, topic_id) >= 0;
}

const char *mr_settings_get(const struct mr_settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].name, name) == 0)
            return settings->items[i].value;
    return NULL;
}

int mr_topic_name_check(const char *name, struct mr_err *err)
{
    enum { LONGEST = 249 };
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (name[len])
        return mr_err_set(err, MR_ERR_INVALID_TOPIC_EXCEPTION,
                          "character %zu of the topic name is not allowed; use only ASCII "
                          "letters, digits, '.', '_' and '-'",
                          len + 1);
    if (!len || len > LONGEST)
        return mr_err_set(err, MR_ERR_INVALID_TOPIC_EXCEPTION,
                          "a topic name must have 1 to %d characters, not %zu", LONGEST, len);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return mr_err_set(err, MR_ERR_INVALID_TOPIC_EXCEPTION,
                          "a topic cannot be named \"%s\"; choose another name", name);
    return MR_OK;
}
