/* Groups and members, to the log and back. Compaction can leave a member's record before its
 * group's, so loading makes a group for whichever comes first. */
#include "broker/group/group.h"
#include "common/proto/native.h"
#include "common/record/marker.h"

static void put(struct mr_group *group, const struct mr_member *member, struct mr_bytes value)
{
    struct mr_catalog *catalog = group->catalog;
    struct mr_key key = {member ? MR_KEY_MEMBER : MR_KEY_GROUP, group->id,
                         .name = member ? member->id : NULL};
    mr_shard_put(catalog->shard, mr_key_write(&key, &catalog->key), value);
}

static void *unpack(const ProtobufCMessageDescriptor *type, struct mr_bytes value)
{
    return protobuf_c_message_unpack(type, NULL, value.len, (const uint8_t *)value.data);
}

/* Returns a copy of the draft, or NULL if it is the same as the old record. */
static void *store(struct mr_group *group, const struct mr_member *member, void *old,
                   ProtobufCMessage *draft)
{
    struct mr_buf *packed = &group->catalog->value;
    packed->len = 0;
    mr_buf_reserve(packed, 1); /* An empty value is no tombstone. */
    mr_message_pack(draft, packed);
    size_t len = packed->len;
    if (old)
        mr_message_pack(old, packed);
    if (old && packed->len == 2 * len && memcmp(packed->data, packed->data + len, len) == 0)
        return NULL;
    put(group, member, MR_BYTES(packed->data, len));
    void *copy = unpack(draft->descriptor, MR_BYTES(packed->data, len));
    MR_ASSERT(copy);
    return copy;
}

static void set_record(struct mr_group *group, Mr__GroupRecord *record)
{
    mr__group_record__free_unpacked(group->record, NULL);
    group->record = record;
}

void mr_group_store(struct mr_group *group, Mr__GroupRecord *draft)
{
    Mr__GroupRecord *record = store(group, NULL, group->record, &draft->base);
    if (record)
        set_record(group, record);
}

bool mr_member_store(struct mr_member *member, Mr__MemberRecord *draft)
{
    Mr__MemberRecord *record = store(member->group, member, member->record, &draft->base);
    if (record)
        mr_member_set_record(member, record);
    return record;
}

void mr_member_erase(struct mr_member *member)
{
    MR_ASSERT(!member->parked);
    put(member->group, member, (struct mr_bytes){0});
    mr_member_free(&member->group->members, member);
}

struct mr_member *mr_member_replace(struct mr_member *old, const char *id)
{
    struct mr_member *member = mr_member_new(old->group, &old->group->members, id);
    mr_member_store(member, old->record);
    member->has_synced = old->has_synced;
    member->bid = old->bid;
    old->bid = (struct mr_bid){0};
    mr_member_erase(old);
    return member;
}

void mr_group_erase(struct mr_group *group)
{
    MR_ASSERT(!group->members);
    mr_offsets_erase_if(group, NULL, NULL);
    put(group, NULL, (struct mr_bytes){0});
    mr_group_free(group);
}

static bool apply_member(struct mr_group *group, const char *id, struct mr_bytes value)
{
    struct mr_member *member = mr_member_find(group->members, id);
    if (!value.data) {
        if (member)
            mr_member_free(&group->members, member);
        return true;
    }
    Mr__MemberRecord *record = unpack(&mr__member_record__descriptor, value);
    if (record)
        mr_member_set_record(member ? member : mr_member_new(group, &group->members, id), record);
    return record;
}

static bool apply_group(struct mr_group *group, struct mr_bytes value)
{
    Mr__GroupRecord *record = unpack(&mr__group_record__descriptor, value);
    if (record)
        set_record(group, record);
    return record;
}

bool mr_catalog_apply(void *data, const struct mr_state_record *record)
{
    struct mr_catalog *catalog = data;
    struct mr_marker marker;
    if (mr_marker_read(record->batch, &marker))
        mr_offsets_end_transaction(catalog, marker.producer_id, marker.commits);
    if (mr_batch_has(record->batch, MR_BATCH_CONTROL))
        return true;

    struct mr_reader r = mr_reader(record->key.data, record->key.len);
    struct mr_key key;
    if (!mr_key_read(&r, &key, &catalog->key))
        return false;
    struct mr_group *group = mr_group_get(catalog, key.group);
    switch (key.kind) {
    case MR_KEY_OFFSET: return mr_offsets_apply(group, &key, record);
    case MR_KEY_MEMBER: return apply_member(group, key.name, record->value);
    case MR_KEY_GROUP: return apply_group(group, record->value); /* A tombstone resets it. */
    default: return false;
    }
}
