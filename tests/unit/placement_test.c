/* Where the replicas of new partitions go. */
#include "tests/unit/world.h"

/* With a broker for each letter, which names its rack. */
static struct mr_world *with_racks(const char *racks, int32_t factor)
{
    struct mr_world *world = mr_world_new(0);
    for (int i = 0; racks[i]; i++)
        mr_world_launch(world, i, i, i)->self.rack =
            racks[i] == '-' ? NULL : mr_arena_copy(&world->arena, &racks[i], 1);
    mr_world_settle(world);
    world->replication_factor = factor;
    return world;
}

static const struct mr_image *image_of(const struct mr_world *world)
{
    return mr_core_image(world->core);
}

/* The most that a live broker has, less the least, of leaderships or else of replicas. */
static int64_t unevenness(const struct mr_world *world, bool of_leaders)
{
    const struct mr_image *image = image_of(world);
    int64_t led[MR_WORLD_BROKERS] = {0}, most = 0, least = INT64_MAX;
    for (size_t t = 0; t < image->topic_count; t++)
        for (int32_t p = 0; p < image->topics[t]->partition_count; p++)
            led[image->topics[t]->partitions[p].leader]++;
    for (size_t b = 0; b < image->broker_count; b++) {
        int64_t count = of_leaders ? led[b] : image->brokers[b].replica_count;
        if (image->brokers[b].is_live) {
            most = MR_MAX(most, count);
            least = MR_MIN(least, count);
        }
    }
    return most - least;
}

static const struct {
    const char *racks;
    int32_t factor;
    int racks_used;
} layouts[] = {{"---", 3, 1},    {"---", 2, 1},    {"-----", 3, 1},  {"------", 2, 1},
               {"------", 3, 1}, {"aabbcc", 3, 3}, {"abcabc", 2, 2}, {"aaabbb", 3, 2}};

/* Once as one topic, and once as a topic for each partition. */
TEST_EACH(replicas_and_leaders_are_even_and_stay_so_when_a_broker_dies, 2 * MR_COUNT(layouts))
{
    const char *racks = layouts[_i / 2].racks;
    struct mr_world *world = with_racks(racks, layouts[_i / 2].factor);
    for (int t = 0; t < (_i % 2 ? 120 : 1); t++)
        mr_world_create(world, mr_arena_printf(&world->arena, "t%d", t), _i % 2 ? 1 : 120);
    const struct mr_image *image = image_of(world);
    ck_assert_int_eq(image->partition_count, 120);
    for (size_t t = 0; t < image->topic_count; t++) {
        for (int32_t p = 0; p < image->topics[t]->partition_count; p++) {
            const struct mr_partition_info *partition = &image->topics[t]->partitions[p];
            uint64_t used = 0, brokers = 0;
            for (int i = 0; i < partition->replica_count; i++) {
                used |= 1ULL << racks[partition->replicas[i]] % 64;
                brokers |= 1ULL << partition->replicas[i];
            }
            ck_assert_int_eq(__builtin_popcountll(used), layouts[_i / 2].racks_used);
            ck_assert_int_eq(__builtin_popcountll(brokers), world->replication_factor);
        }
    }
    ck_assert_int_eq(unevenness(world, true), 0);
    ck_assert_int_le(unevenness(world, false), 2);
    mr_world_kill(world, 0);
    /* Its 20 cannot go to its own rack, so they go to 3 or 4 others. */
    ck_assert_int_le(unevenness(world, true), *racks == '-' ? 1 : 7);
    mr_world_free(world);
}

TEST_EACH(default_is_three_replicas_or_as_many_as_there_are_brokers, 4)
{
    static const int replicas[] = {1, 2, 3, 3}, needed[] = {1, 2, 2, 2};
    struct mr_world *world = with_racks(&"----"[3 - _i], -1);
    const Mr__TopicResult *result = mr_world_result(mr_world_create(world, "t", 1), 0);
    ck_assert_int_eq(result->replication_factor, replicas[_i]);
    ck_assert_int_eq(result->min_in_sync, needed[_i]);
    ck_assert_int_eq(mr_world_topic(world, "t")->partitions[0].in_sync, (1 << replicas[_i]) - 1);
    mr_world_free(world);
}

TEST_EACH(impossible_replication_factor_is_refused_with_the_cause, 4)
{
    static const int32_t factors[] = {3, 0, -2, MR_MAX_REPLICAS + 1};
    struct mr_world *world = with_racks("---", factors[_i]);
    mr_world_kill(world, 1);
    const Mr__TopicResult *result = mr_world_result(mr_world_create(world, "t", 1), 0);
    ck_assert_int_eq(result->error, MR_ERR_INVALID_REPLICATION_FACTOR);
    ck_assert_ptr_nonnull(strstr(result->error_message, _i ? "from 1 to 16" : "only 2 are live"));
    ck_assert_ptr_null(mr_world_topic(world, "t"));
    mr_world_free(world);
}

TEST(leaving_broker_gets_a_replica_only_to_make_up_the_number)
{
    struct mr_world *world = with_racks("---", 2);
    mr_world_launch(world, 0, 0, 0)->self.is_leaving = true;
    mr_world_settle(world);
    mr_world_create(world, "two", 6);
    ck_assert_int_eq(image_of(world)->brokers[0].replica_count, 0);
    world->replication_factor = -1;
    mr_world_create(world, "three", 1);
    const struct mr_partition_info *partition = mr_world_topic(world, "three")->partitions;
    ck_assert(partition->replica_count == 3 && partition->replicas[2] == 0);
    ck_assert_int_eq(partition->in_sync, 3);
    mr_world_free(world);
}
