#include "broker/group/assignor.h"

#include "common/base/arena.h"

#define NOBODY SIZE_MAX

/* A topic that someone wants. Members are named by their places among the bids. */
struct lot {
    size_t topic;
    const struct mr_topic_info *info;
    size_t *bidders, bidder_count;
    size_t *owners;       /* By partition. */
    size_t cursor, level; /* No bidder has less than the level. */
};

struct auction {
    struct mr_arena arena;
    struct lot *lots; /* By topic. */
    size_t lot_count, partition_count;
    size_t *loads;
};

int mr_slot_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct mr_slot));
}

/* For anything that starts with a size_t. */
static int compare_sizes(const void *left, const void *right)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a > b) - (a < b);
}

void mr_bid_free(struct mr_bid *bid)
{
    free(bid->topics);
    free(bid->target);
}

bool mr_bid_has_topic(const struct mr_bid *bid, size_t topic)
{
    return bid->topic_count &&
           bsearch(&topic, bid->topics, bid->topic_count, sizeof topic, compare_sizes);
}

static struct lot *find_lot(const struct auction *auction, size_t topic)
{
    return bsearch(&topic, auction->lots, auction->lot_count, sizeof(struct lot), compare_sizes);
}

static void open_lots(struct auction *auction, const struct mr_image *image,
                      struct mr_bid *const *bids, size_t bid_count)
{
    size_t wish_count = 0;
    for (size_t b = 0; b < bid_count; b++)
        wish_count += bids[b]->topic_count;
    size_t *wishes = MR_ARENA_NEW(&auction->arena, size_t, wish_count + 1), *end = wishes;
    for (size_t b = 0; b < bid_count; b++)
        for (size_t i = 0; i < bids[b]->topic_count; i++)
            *end++ = bids[b]->topics[i];
    qsort(wishes, wish_count, sizeof *wishes, compare_sizes);
    auction->lots =
        MR_ARENA_NEW(&auction->arena, struct lot, MR_MIN(wish_count, image->topic_count) + 1);
    for (size_t *run = wishes; run < end; run++) {
        if (auction->lot_count && auction->lots[auction->lot_count - 1].topic == *run)
            continue;
        size_t size = (size_t)image->topics[*run]->partition_count;
        size_t *owners = mr_arena_alloc(&auction->arena, size * sizeof *owners);
        auction->lots[auction->lot_count++] = (struct lot){
            *run, image->topics[*run], run, .owners = memset(owners, 0xff, size * sizeof *owners)};
        auction->partition_count += size;
    }
    for (size_t b = 0; b < bid_count; b++) { /* Each run of wishes makes room for its bidders. */
        for (size_t i = 0; i < bids[b]->topic_count; i++) {
            struct lot *lot = find_lot(auction, bids[b]->topics[i]);
            lot->bidders[lot->bidder_count++] = b;
        }
    }
}

static void give(struct auction *auction, struct lot *lot, int32_t index, size_t to)
{
    if (lot->owners[index] != NOBODY)
        auction->loads[lot->owners[index]]--;
    lot->owners[index] = to;
    auction->loads[to]++;
}

static void keep_target(struct auction *auction, const struct mr_image *image,
                        const struct mr_bid *bid, size_t bidder)
{
    for (const struct mr_slot *slot = bid->target; slot < bid->target + bid->target_count; slot++) {
        ptrdiff_t topic = mr_image_find_topic_id(image, &slot->topic_id);
        int32_t index = mr_load32(slot->index);
        if (topic >= 0 && mr_bid_has_topic(bid, (size_t)topic) &&
            index < image->topics[topic]->partition_count)
            give(auction, find_lot(auction, (size_t)topic), index, bidder);
    }
}

static size_t least_loaded(const struct auction *auction, struct lot *lot)
{
    for (;; lot->level++)
        for (size_t tries = 0; tries < lot->bidder_count; tries++) {
            if (auction->loads[lot->bidders[lot->cursor]] <= lot->level)
                return lot->bidders[lot->cursor];
            lot->cursor = (lot->cursor + 1) % lot->bidder_count;
        }
}

/* Gives out what nobody has, and takes from those who have more than keep, wherever a bidder has
 * two fewer. Returns whether anything moved. */
static bool even_out(struct auction *auction, size_t keep)
{
    bool has_moved = false;
    for (struct lot *lot = auction->lots; lot < auction->lots + auction->lot_count; lot++) {
        lot->level = NOBODY;
        for (size_t i = 0; i < lot->bidder_count; i++)
            lot->level = MR_MIN(lot->level, auction->loads[lot->bidders[i]]);
        for (int32_t index = lot->info->partition_count; index--;) {
            size_t owner = lot->owners[index];
            if (owner != NOBODY && auction->loads[owner] <= keep)
                continue;
            size_t poorest = least_loaded(auction, lot);
            if (owner == NOBODY || auction->loads[owner] >= auction->loads[poorest] + 2) {
                give(auction, lot, index, poorest);
                has_moved = true;
            }
        }
    }
    return has_moved;
}

/* Taking first from those who are furthest over a fair share moves the fewest. The last step ends,
 * because each move lowers the sum of the squares of the loads. */
static void assign_uniformly(struct auction *auction, size_t bid_count)
{
    even_out(auction, NOBODY);
    even_out(auction, auction->partition_count / bid_count + 1);
    even_out(auction, auction->partition_count / bid_count);
    while (even_out(auction, 0))
        continue;
}

static void assign_ranges(struct auction *auction, struct lot *lot)
{
    size_t size = (size_t)lot->info->partition_count;
    int32_t index = 0;
    for (size_t i = 0; i < lot->bidder_count; i++)
        for (size_t left = size / lot->bidder_count + (i < size % lot->bidder_count); left; left--)
            give(auction, lot, index++, lot->bidders[i]);
}

static bool set_targets(struct auction *auction, struct mr_bid *const *bids, size_t bid_count)
{
    struct mr_slot **targets = MR_ARENA_NEW(&auction->arena, struct mr_slot *, bid_count);
    size_t *counts = MR_ARENA_NEW(&auction->arena, size_t, bid_count);
    for (size_t b = 0; b < bid_count; b++)
        targets[b] = mr_calloc(auction->loads[b] + 1, sizeof(struct mr_slot));
    for (struct lot *lot = auction->lots; lot < auction->lots + auction->lot_count; lot++)
        for (int32_t index = 0; index < lot->info->partition_count; index++)
            targets[lot->owners[index]][counts[lot->owners[index]]++] =
                mr_slot(&lot->info->id, index);
    bool has_changed = false;
    for (size_t b = 0; b < bid_count; b++) {
        qsort(targets[b], counts[b], sizeof(struct mr_slot), mr_slot_compare);
        has_changed |= counts[b] != bids[b]->target_count ||
                       (counts[b] && memcmp(targets[b], bids[b]->target,
                                            counts[b] * sizeof(struct mr_slot)) != 0);
        free(bids[b]->target);
        bids[b]->target = targets[b];
        bids[b]->target_count = counts[b];
    }
    return has_changed;
}

bool mr_assign(enum mr_assignor assignor, const struct mr_image *image, struct mr_bid *const *bids,
               size_t bid_count)
{
    if (!bid_count)
        return false;
    struct auction auction = {0};
    auction.loads = MR_ARENA_NEW(&auction.arena, size_t, bid_count);
    open_lots(&auction, image, bids, bid_count);
    if (assignor == MR_ASSIGN_RANGE) {
        for (size_t i = 0; i < auction.lot_count; i++)
            assign_ranges(&auction, &auction.lots[i]);
    } else {
        for (size_t b = 0; b < bid_count; b++)
            keep_target(&auction, image, bids[b], b);
        assign_uniformly(&auction, bid_count);
    }
    bool has_changed = set_targets(&auction, bids, bid_count);
    mr_arena_free(&auction.arena);
    return has_changed;
}
