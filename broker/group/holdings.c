#include "broker/group/holdings.h"

/* As stored in the member's record. */
struct holding {
    struct mr_slot slot;
    uint8_t since_epoch[4], is_revoked;
};

struct mr_claim {
    struct mr_slot slot;
    UT_hash_handle hh;
};

#define EACH_HOLDING(each, member)                                            \
    for (const struct holding *(each) = next_holding((member), NULL); (each); \
         (each) = next_holding((member), (each)))

static size_t count_holdings(const struct mr_member *member)
{
    return member->record->holdings.len / sizeof(struct holding);
}

static const struct holding *next_holding(const struct mr_member *member,
                                          const struct holding *after)
{
    const struct holding *first = (const void *)member->record->holdings.data;
    size_t at = after ? (size_t)(after - first) + 1 : 0;
    return at < count_holdings(member) ? first + at : NULL;
}

static void *search(const struct mr_slot *slot, const void *items, size_t count, size_t size)
{
    return count ? bsearch(slot, items, count, size, mr_slot_compare) : NULL;
}

static const struct holding *find_holding(const struct mr_member *member,
                                          const struct mr_slot *slot)
{
    return search(slot, member->record->holdings.data, count_holdings(member),
                  sizeof(struct holding));
}

static bool is_targeted(const struct mr_member *member, const struct mr_slot *slot)
{
    return search(slot, member->bid.target, member->bid.target_count, sizeof *slot);
}

static bool may_own(struct mr_owned owned, const struct mr_slot *slot)
{
    return !owned.slots || search(slot, owned.slots, owned.count, sizeof *slot);
}

static struct mr_claim *find_claim(const struct mr_group *group, const struct mr_slot *slot)
{
    struct mr_claim *claim;
    HASH_FIND(hh, group->claims, slot, sizeof *slot, claim);
    return claim;
}

static bool try_claim(struct mr_group *group, const struct mr_slot *slot)
{
    if (find_claim(group, slot))
        return false;
    struct mr_claim *claim = MR_NEW(struct mr_claim);
    claim->slot = *slot;
    HASH_ADD(hh, group->claims, slot, sizeof *slot, claim);
    return true;
}

static void release(struct mr_group *group, const struct mr_slot *slot)
{
    struct mr_claim *claim = find_claim(group, slot);
    if (claim)
        HASH_DELETE(hh, group->claims, claim);
    free(claim);
}

void mr_claims_free(struct mr_group *group)
{
    struct mr_claim *claim = group->claims;
    HASH_CLEAR(hh, group->claims);
    for (struct mr_claim *next; claim; claim = next) {
        next = claim->hh.next;
        free(claim);
    }
}

void mr_member_resume_holdings(struct mr_member *member)
{
    EACH_HOLDING(holding, member) {
        try_claim(member->group, &holding->slot);
        if (!holding->is_revoked)
            MR_PUSH(member->bid.target, member->bid.target_count, holding->slot);
    }
}

void mr_member_release_holdings(struct mr_member *member)
{
    EACH_HOLDING(holding, member)
        release(member->group, &holding->slot);
}

struct mr_owned mr_owned_read(struct mr_arena *arena, const Mr__ConsumerGroupHeartbeatRequest *in)
{
    struct mr_owned owned = {0};
    if (in->same_owned)
        return owned;
    size_t count = 0;
    for (size_t t = 0; t < in->n_owned; t++)
        count += in->owned[t]->n_partitions;
    owned.slots = MR_ARENA_NEW(arena, struct mr_slot, count + 1);
    for (size_t t = 0; t < in->n_owned; t++) {
        struct mr_id topic_id = mr_id_from(in->owned[t]->topic_id);
        for (size_t p = 0; p < in->owned[t]->n_partitions; p++)
            owned.slots[owned.count++] = mr_slot(&topic_id, in->owned[t]->partitions[p]);
    }
    qsort(owned.slots, count, sizeof *owned.slots, mr_slot_compare);
    return owned;
}

bool mr_member_is_assigned_all(const struct mr_member *member, struct mr_owned owned)
{
    for (size_t i = 0; i < owned.count; i++)
        if (!find_holding(member, &owned.slots[i]))
            return false;
    return true;
}

bool mr_member_has_held(const struct mr_member *member, const struct mr_id *topic_id, int32_t index,
                        int32_t since_epoch)
{
    struct mr_slot slot = mr_slot(topic_id, index);
    const struct holding *holding = find_holding(member, &slot);
    return holding && mr_load32(holding->since_epoch) <= since_epoch;
}

bool mr_member_is_revoking(const struct mr_member *member)
{
    EACH_HOLDING(holding, member)
        if (holding->is_revoked)
            return true;
    return false;
}

bool mr_member_is_settled(const struct mr_member *member)
{
    const struct mr_slot *wanted = member->bid.target;
    if (member->record->epoch != member->group->record->epoch ||
        count_holdings(member) != member->bid.target_count)
        return false;
    EACH_HOLDING(holding, member)
        if (holding->is_revoked || mr_slot_compare(&holding->slot, wanted++) != 0)
            return false;
    return true;
}

struct mr_progress mr_member_reconcile(struct mr_member *member, struct mr_owned owned)
{
    struct mr_group *group = member->group;
    struct mr_progress progress = {0};
    if (mr_member_is_settled(member))
        return progress;
    EACH_HOLDING(holding, member)
        if (holding->is_revoked && may_own(owned, &holding->slot))
            return progress;

    struct holding *next =
        mr_calloc(count_holdings(member) + member->bid.target_count + 1, sizeof *next);
    size_t count = 0;
    bool must_revoke = false;
    EACH_HOLDING(holding, member) {
        bool stays = !holding->is_revoked && is_targeted(member, &holding->slot);
        progress.has_news |= !stays && !holding->is_revoked;
        if (stays || may_own(owned, &holding->slot)) {
            next[count] = *holding;
            must_revoke |= next[count++].is_revoked = !stays;
        } else {
            release(group, &holding->slot);
            progress.has_freed = true;
        }
    }
    Mr__MemberRecord draft = *member->record;
    if (!must_revoke && draft.epoch != group->record->epoch) {
        draft.previous_epoch = draft.epoch;
        draft.epoch = group->record->epoch;
        progress.has_news = true;
    }
    for (size_t i = 0; !must_revoke && i < member->bid.target_count; i++) {
        if (try_claim(group, &member->bid.target[i])) {
            next[count].slot = member->bid.target[i];
            mr_store32(next[count++].since_epoch, draft.epoch);
            progress.has_news = true;
        }
    }
    qsort(next, count, sizeof *next, mr_slot_compare);
    draft.holdings = (ProtobufCBinaryData){count * sizeof *next, count ? (uint8_t *)next : NULL};
    mr_member_store(member, &draft);
    free(next);
    return progress;
}

static Mr__GroupAssignment *list_slots(const struct mr_slot *slots, size_t count,
                                       const struct mr_image *image, struct mr_arena *arena)
{
    Mr__GroupAssignment *out = MR_MESSAGE(arena, group_assignment);
    out->topics = MR_ARENA_NEW(arena, Mr__GroupTopic *, count);
    int32_t *indexes = MR_ARENA_NEW(arena, int32_t, count);
    Mr__GroupTopic *topic = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!topic || !mr_id_equal(&slots[i].topic_id, &slots[i - 1].topic_id)) {
            ptrdiff_t at = image ? mr_image_find_topic_id(image, &slots[i].topic_id) : -1;
            topic = MR_MESSAGE(arena, group_topic);
            topic->topic_id = mr_id_bytes(arena, &slots[i].topic_id);
            topic->name = at < 0 ? "" : mr_arena_strdup(arena, image->topics[at]->name);
            topic->partitions = indexes + i;
            if (!image || at >= 0)
                out->topics[out->n_topics++] = topic;
        }
        topic->partitions[topic->n_partitions++] = mr_load32(slots[i].index);
    }
    return out;
}

Mr__GroupAssignment *mr_member_assignment(const struct mr_member *member,
                                          const struct mr_image *image, struct mr_arena *arena)
{
    struct mr_slot *slots = MR_ARENA_NEW(arena, struct mr_slot, count_holdings(member));
    size_t count = 0;
    EACH_HOLDING(holding, member)
        if (!holding->is_revoked)
            slots[count++] = holding->slot;
    return list_slots(slots, count, image, arena);
}

Mr__GroupAssignment *mr_member_target(const struct mr_member *member, const struct mr_image *image,
                                      struct mr_arena *arena)
{
    return list_slots(member->bid.target, member->bid.target_count, image, arena);
}
