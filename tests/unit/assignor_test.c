/* Who gets which partition, over seeded histories of members coming and going. */
#include "broker/group/assignor.h"
#include "broker/state/state.h"
#include "tests/unit/world.h"

enum { TOPICS = 5, MAX_MEMBERS = 12, MAX_PARTITIONS = 24, NOBODY = -1 };

struct scene {
    struct mr_world *world;
    const struct mr_image *image;
    struct mr_bid bids[MAX_MEMBERS];
    bool is_present[MAX_MEMBERS];
    int owners[TOPICS][MAX_PARTITIONS];
};

static void open_scene(struct scene *scene, uint64_t *seed, int32_t fixed_size)
{
    *scene = (struct scene){.world = mr_world_new(1)};
    for (int t = 0; t < TOPICS; t++)
        mr_world_create(scene->world, mr_arena_printf(&scene->world->arena, "t%d", t),
                        fixed_size ? fixed_size
                                   : 1 + (int32_t)mr_test_random(seed, MAX_PARTITIONS));
    mr_world_settle(scene->world);
    scene->image = mr_core_image(scene->world->core);
    ck_assert_uint_eq(scene->image->topic_count, TOPICS);
    memset(scene->owners, NOBODY, sizeof scene->owners);
}

static void close_scene(struct scene *scene)
{
    for (int m = 0; m < MAX_MEMBERS; m++)
        mr_bid_free(&scene->bids[m]);
    mr_world_free(scene->world);
}

/* Topics has a bit for each. */
static void come_or_go(struct scene *scene, size_t member, uint64_t topics)
{
    struct mr_bid *bid = &scene->bids[member];
    mr_bid_free(bid);
    *bid = (struct mr_bid){0};
    scene->is_present[member] ^= true;
    for (size_t t = 0; scene->is_present[member] && t < TOPICS; t++)
        if (topics >> t & 1)
            MR_PUSH(bid->topics, bid->topic_count, t);
}

/* Checks that each wanted partition goes to one who wants it. Returns how many were taken from
 * members that are still there. */
static size_t assign(struct scene *scene, enum mr_assignor assignor)
{
    struct mr_bid *bids[MAX_MEMBERS];
    size_t count = 0, moved = 0;
    int owners[TOPICS][MAX_PARTITIONS];
    memset(owners, NOBODY, sizeof owners);
    for (int m = 0; m < MAX_MEMBERS; m++)
        if (scene->is_present[m])
            bids[count++] = &scene->bids[m];
    mr_assign(assignor, scene->image, bids, count);
    ck_assert(!mr_assign(assignor, scene->image, bids, count));
    for (int m = 0; m < MAX_MEMBERS; m++) {
        for (size_t i = 0; i < scene->bids[m].target_count; i++) {
            const struct mr_slot *slot = &scene->bids[m].target[i];
            size_t t = (size_t)mr_image_find_topic_id(scene->image, &slot->topic_id);
            int32_t index = mr_load32(slot->index), before = scene->owners[t][index];
            ck_assert(mr_bid_has_topic(&scene->bids[m], t) && owners[t][index] == NOBODY);
            owners[t][index] = m;
            moved += before != NOBODY && before != m && scene->is_present[before];
        }
    }
    for (size_t t = 0; t < TOPICS; t++)
        for (int m = 0; m < MAX_MEMBERS; m++)
            for (int32_t p = 0; p < scene->image->topics[t]->partition_count; p++)
                ck_assert(!mr_bid_has_topic(&scene->bids[m], t) || owners[t][p] != NOBODY);
    memcpy(scene->owners, owners, sizeof owners);
    return moved;
}

static void assert_no_move_would_help(const struct scene *scene)
{
    for (size_t t = 0; t < TOPICS; t++)
        for (int m = 0; m < MAX_MEMBERS; m++)
            for (int32_t p = 0; p < scene->image->topics[t]->partition_count; p++)
                ck_assert(!mr_bid_has_topic(&scene->bids[m], t) ||
                          scene->bids[scene->owners[t][p]].target_count <=
                              scene->bids[m].target_count + 1);
}

TEST_EACH(uniform_shares_are_as_even_as_the_subscriptions_allow, 20)
{
    uint64_t seed = (uint64_t)_i;
    struct scene scene;
    open_scene(&scene, &seed, 0);
    for (int step = 0; step < 30; step++) {
        size_t member = mr_test_random(&seed, MAX_MEMBERS);
        come_or_go(&scene, member, mr_test_random(&seed, 1 << TOPICS));
        assign(&scene, MR_ASSIGN_UNIFORM);
        assert_no_move_would_help(&scene);
    }
    close_scene(&scene);
}

TEST_EACH(among_equals_only_a_newcomers_share_moves, 20)
{
    uint64_t seed = (uint64_t)_i;
    struct scene scene;
    open_scene(&scene, &seed, 0);
    for (int step = 0, present = 0; step < 30; step++) {
        size_t member = mr_test_random(&seed, MAX_MEMBERS);
        come_or_go(&scene, member, UINT64_MAX);
        present += scene.is_present[member] ? 1 : -1;
        size_t moved = assign(&scene, MR_ASSIGN_UNIFORM);
        assert_no_move_would_help(&scene);
        ck_assert_int_eq((int64_t)moved, scene.is_present[member] && present > 1
                                             ? scene.image->partition_count / present
                                             : 0);
    }
    close_scene(&scene);
}

TEST(ranges_line_topics_up)
{
    static const int expected[] = {0, 0, 0, 1, 1, 2, 2};
    struct scene scene;
    open_scene(&scene, NULL, MR_COUNT(expected));
    for (size_t member = 0; member < 3; member++)
        come_or_go(&scene, member, UINT64_MAX);
    assign(&scene, MR_ASSIGN_RANGE);
    for (size_t t = 0; t < TOPICS; t++)
        ck_assert_mem_eq(scene.owners[t], expected, sizeof expected);
    close_scene(&scene);
}

/* Java's hash codes of these are 97, -2147483648, 233 and 1772899. */
TEST(a_key_goes_to_the_partition_that_kafka_would_choose)
{
    ck_assert_int_eq(mr_state_partition("a", 50), 47);
    ck_assert_int_eq(mr_state_partition("polygenelubricants", 50), 0);
    ck_assert_int_eq(mr_state_partition("é", 50), 33);
    ck_assert_int_eq(mr_state_partition("😀", 50), 49);
}
