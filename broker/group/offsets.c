#include "broker/group/group.h"
#include "common/record/batch.h"

/* Kafka's version 4 of the value, whose tag 0 is the topic's id. The other tag is ours. */
enum { VALUE_VERSION = 4, TOPIC_ID_TAG = 0, MISSED_TAG = 1000 };

struct mr_pending_commit {
    int64_t producer_id;
    struct mr_commit commit;
    struct mr_pending_commit *older;
};

/* What one transaction has committed to, as keys, since the offsets may move or go meanwhile. */
struct mr_open_commit {
    int64_t producer_id;
    struct mr_buf keys;
    UT_hash_handle hh;
};

struct mr_bytes mr_commit_write(const struct mr_commit *commit, struct mr_buf *room)
{
    room->len = 0;
    mr_put16(room, VALUE_VERSION);
    mr_put64(room, commit->offset);
    mr_put32(room, commit->leader_epoch);
    mr_put_uvarint(room, commit->metadata_len + 1);
    mr_put_bytes(room, commit->metadata, commit->metadata_len);
    mr_put64(room, commit->at_ms);
    mr_put_uvarint(room, commit->missed ? 2 : 1);
    mr_put_uvarint(room, TOPIC_ID_TAG);
    mr_put_uvarint(room, sizeof commit->topic_id);
    mr_put_bytes(room, &commit->topic_id, sizeof commit->topic_id);
    if (commit->missed) {
        mr_put_uvarint(room, MISSED_TAG);
        mr_put_uvarint(room, sizeof commit->missed);
        mr_put64(room, commit->missed);
    }
    return MR_BYTES(room->data, room->len);
}

static bool read_commit(struct mr_bytes value, struct mr_commit *commit)
{
    struct mr_reader r = mr_reader(value.data, value.len);
    int version = mr_read16(&r);
    *commit = (struct mr_commit){.offset = mr_read64(&r)};
    commit->leader_epoch = mr_read32(&r);
    commit->metadata_len = (uint32_t)mr_read_uvarint(&r) - 1;
    const uint8_t *metadata = mr_read_bytes(&r, commit->metadata_len);
    commit->at_ms = mr_read64(&r);
    for (uint64_t left = mr_read_uvarint(&r); left && !r.failed; left--) {
        uint64_t tag = mr_read_uvarint(&r), len = mr_read_uvarint(&r);
        const uint8_t *field = mr_read_bytes(&r, len);
        if (field && tag == TOPIC_ID_TAG && len == sizeof commit->topic_id)
            memcpy(&commit->topic_id, field, len);
        if (field && tag == MISSED_TAG && len == sizeof commit->missed)
            commit->missed = mr_load64(field);
    }
    if (r.failed || version != VALUE_VERSION)
        return false;
    if (metadata && commit->metadata_len)
        commit->metadata = memcpy(mr_alloc(commit->metadata_len), metadata, commit->metadata_len);
    return true;
}

/* These two give the place where it is, or would be. */

static size_t seek_topic(const struct mr_offsets *offsets, const char *name, bool *is_there)
{
    size_t at = 0;
    for (size_t end = offsets->count; at < end;) {
        size_t middle = (at + end) / 2;
        if (strcmp(offsets->topics[middle].name, name) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    *is_there = at < offsets->count && strcmp(offsets->topics[at].name, name) == 0;
    return at;
}

static size_t seek_index(const struct mr_topic_offsets *topic, int32_t index, bool *is_there)
{
    size_t at = 0;
    for (size_t end = topic->count; at < end;) {
        size_t middle = (at + end) / 2;
        if (topic->items[middle].index < index)
            at = middle + 1;
        else
            end = middle;
    }
    *is_there = at < topic->count && topic->items[at].index == index;
    return at;
}

struct mr_offset *mr_offsets_find(const struct mr_offsets *offsets, const char *topic,
                                  int32_t index)
{
    bool is_there;
    size_t t = seek_topic(offsets, topic, &is_there);
    size_t at = is_there ? seek_index(&offsets->topics[t], index, &is_there) : 0;
    return is_there ? &offsets->topics[t].items[at] : NULL;
}

#define INSERT(array, count, at, ...)                                                   \
    ((array) = mr_grow((array), (count), sizeof *(array)),                              \
     memmove((array) + (at) + 1, (array) + (at), ((count)++ - (at)) * sizeof *(array)), \
     (array)[at] = (__VA_ARGS__))
#define REMOVE(array, count, at) \
    memmove((array) + (at), (array) + (at) + 1, (--(count) - (at)) * sizeof *(array))

static struct mr_offset *find_or_add(struct mr_offsets *offsets, const struct mr_key *key)
{
    bool is_there;
    size_t t = seek_topic(offsets, key->name, &is_there);
    if (!is_there)
        INSERT(offsets->topics, offsets->count, t,
               (struct mr_topic_offsets){.name = mr_strdup(key->name)});
    struct mr_topic_offsets *topic = &offsets->topics[t];
    size_t at = seek_index(topic, key->index, &is_there);
    if (!is_there)
        INSERT(topic->items, topic->count, at, (struct mr_offset){.index = key->index});
    return &topic->items[at];
}

static void drop_pending(struct mr_pending_commit **from)
{
    for (struct mr_pending_commit *pending; (pending = *from);) {
        *from = pending->older;
        free(pending->commit.metadata);
        free(pending);
    }
}

static void clear(struct mr_offset *offset)
{
    drop_pending(&offset->pending);
    free(offset->commit.metadata);
}

static void remove_offset(struct mr_offsets *offsets, const char *name, struct mr_offset *offset)
{
    bool is_there;
    size_t t = seek_topic(offsets, name, &is_there);
    struct mr_topic_offsets *topic = &offsets->topics[t];
    size_t at = (size_t)(offset - topic->items);
    clear(offset);
    REMOVE(topic->items, topic->count, at);
    if (topic->count)
        return;
    free(topic->name);
    free(topic->items);
    REMOVE(offsets->topics, offsets->count, t);
}

void mr_offsets_free(struct mr_offsets *offsets)
{
    for (size_t t = 0; t < offsets->count; t++) {
        for (size_t i = 0; i < offsets->topics[t].count; i++)
            clear(&offsets->topics[t].items[i]);
        free(offsets->topics[t].name);
        free(offsets->topics[t].items);
    }
    free(offsets->topics);
}

/* The last in the log wins, as it will once the log is compacted. So older pending ones go. */
static void set_commit(struct mr_offset *offset, const struct mr_commit *commit,
                       struct mr_pending_commit **older)
{
    free(offset->commit.metadata);
    offset->commit = *commit;
    offset->is_set = true;
    drop_pending(older);
}

static struct mr_open_commit *find_open(const struct mr_catalog *catalog, int64_t producer_id)
{
    struct mr_open_commit *open;
    HASH_FIND(hh, catalog->open_commits, &producer_id, sizeof producer_id, open);
    return open;
}

static void add_pending(struct mr_catalog *catalog, struct mr_offset *offset,
                        const struct mr_commit *commit, const struct mr_state_record *record)
{
    int64_t producer_id = mr_batch_producer_id(record->batch);
    struct mr_pending_commit *pending = MR_NEW(struct mr_pending_commit);
    *pending = (struct mr_pending_commit){producer_id, *commit, offset->pending};
    offset->pending = pending;
    struct mr_open_commit *open = find_open(catalog, producer_id);
    if (!open) {
        open = MR_NEW(struct mr_open_commit);
        open->producer_id = producer_id;
        HASH_ADD(hh, catalog->open_commits, producer_id, sizeof producer_id, open);
    }
    mr_put_bytes(&open->keys, record->key.data, record->key.len);
}

bool mr_offsets_apply(struct mr_group *group, const struct mr_key *key,
                      const struct mr_state_record *record)
{
    struct mr_commit commit = {0};
    if (record->value.data && !read_commit(record->value, &commit))
        return false;
    struct mr_offset *offset = find_or_add(&group->offsets, key);
    if (!record->value.data)
        remove_offset(&group->offsets, key->name, offset);
    else if (record->batch && mr_batch_has(record->batch, MR_BATCH_TRANSACTIONAL))
        add_pending(group->catalog, offset, &commit, record);
    else
        set_commit(offset, &commit, &offset->pending);
    return true;
}

void mr_offsets_store(struct mr_group *group, const char *topic, int32_t index,
                      const struct mr_commit *commit)
{
    struct mr_catalog *catalog = group->catalog;
    struct mr_key key = {MR_KEY_OFFSET, group->id, topic, index};
    struct mr_state_record record = {.key = mr_key_write(&key, &catalog->key)};
    if (commit)
        record.value = mr_commit_write(commit, &catalog->value);
    mr_shard_put(catalog->shard, record.key, record.value);
    bool is_readable = mr_offsets_apply(group, &key, &record);
    MR_ASSERT(is_readable);
}

/* Backwards, since a removal moves what follows, and the last one removes its topic. */
void mr_offsets_erase_if(struct mr_group *group,
                         bool (*test)(const struct mr_group *group, const char *topic,
                                      const struct mr_offset *offset, const void *context),
                         const void *context)
{
    for (size_t t = group->offsets.count; t--;) {
        const struct mr_topic_offsets topic = group->offsets.topics[t];
        for (size_t i = topic.count; i--;) {
            if (!test || test(group, topic.name, &topic.items[i], context))
                mr_offsets_store(group, topic.name, topic.items[i].index, NULL);
            mr_shard_end_batch_if_full(group->catalog->shard);
        }
    }
}

/* Ends the producer's newest pending commit. A key comes here once for each time it was written. */
static void end_pending(struct mr_group *group, const struct mr_key *key, int64_t producer_id,
                        bool commits)
{
    struct mr_offset *offset = mr_offsets_find(&group->offsets, key->name, key->index);
    if (!offset)
        return;
    struct mr_pending_commit **at = &offset->pending;
    while (*at && (*at)->producer_id != producer_id)
        at = &(*at)->older;
    struct mr_pending_commit *pending = *at;
    if (!pending)
        return;
    *at = pending->older;
    if (commits)
        set_commit(offset, &pending->commit, at);
    else
        free(pending->commit.metadata);
    free(pending);
    if (!offset->is_set && !offset->pending)
        remove_offset(&group->offsets, key->name, offset);
}

static void free_open(struct mr_open_commit *open)
{
    mr_buf_free(&open->keys);
    free(open);
}

void mr_offsets_end_transaction(struct mr_catalog *catalog, int64_t producer_id, bool commits)
{
    struct mr_open_commit *open = find_open(catalog, producer_id);
    if (!open)
        return;
    struct mr_reader r = mr_reader(open->keys.data, open->keys.len);
    for (struct mr_key key; mr_reader_left(&r) && mr_key_read(&r, &key, &catalog->key);) {
        struct mr_group *group = mr_group_find(catalog, key.group);
        if (group)
            end_pending(group, &key, producer_id, commits);
    }
    HASH_DELETE(hh, catalog->open_commits, open);
    free_open(open);
}

void mr_offsets_forget_transactions(struct mr_catalog *catalog)
{
    struct mr_open_commit *open = catalog->open_commits;
    HASH_CLEAR(hh, catalog->open_commits);
    for (struct mr_open_commit *next; open; open = next) {
        next = open->hh.next;
        free_open(open);
    }
}
