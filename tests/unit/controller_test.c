/* Membership, and the order of storing, announcing and answering. */
#include "tests/unit/world.h"

static const struct mr_err disk_full = {MR_ERR_NO_SPACE, "no room"};

static bool is_live(const struct mr_world *world, int32_t id)
{
    return mr_image_broker(mr_core_image(world->core), id)->is_live;
}

static void assert_led(const struct mr_world *world, int32_t index, int32_t leader, int32_t epoch)
{
    const struct mr_partition_info *partition = &mr_world_topic(world, "t")->partitions[index];
    ck_assert_int_eq(partition->leader, leader);
    ck_assert_int_eq(partition->leader_epoch, epoch);
}

static void assert_refused(const struct mr_world_broker *broker, int code, const char *words)
{
    ck_assert_int_eq(broker->refusal.code, code);
    ck_assert_msg(strstr(broker->refusal.message, words), "%s", broker->refusal.message);
}

/* Partition n of "t" is on broker n. */
static struct mr_world *three_with_a_topic(void)
{
    struct mr_world *world = mr_world_new(3);
    mr_world_create(world, "t", 3);
    return world;
}

TEST(change_is_stored_then_announced_then_answered)
{
    struct mr_world *world = mr_world_new(2);
    world->store_is_slow = world->brokers[1].is_frozen = true;
    struct mr_world_call *call = mr_world_create(world, "t", 1);
    mr_world_pass(world, 2 * (int64_t)MR_WORLD_HOLD_MS);
    ck_assert_uint_eq(world->brokers[0].image->topic_count, 0);
    mr_world_finish_write(world, NULL);
    ck_assert_uint_eq(world->brokers[0].image->topic_count, 1);
    ck_assert(!call->is_answered);
    world->brokers[1].is_frozen = false;
    mr_world_settle(world);
    ck_assert_int_eq(mr_world_result(call, 0)->error, MR_OK);
    mr_world_free(world);
}

TEST(requests_during_a_write_share_the_next_and_see_each_other)
{
    struct mr_world *world = mr_world_new(1);
    world->store_is_slow = true;
    world->appends = 0;
    mr_world_create(world, "a", 1);
    mr_world_create(world, "b", 1);
    struct mr_world_call *again = mr_world_create(world, "b", 1);
    mr_world_delete(world, "a");
    mr_world_finish_write(world, NULL);
    ck_assert(!again->is_answered); /* "It exists" is not said before that is so. */
    mr_world_finish_write(world, NULL);
    ck_assert_int_eq(mr_world_result(again, 0)->error, MR_ERR_TOPIC_ALREADY_EXISTS);
    ck_assert(world->appends == 2 && !world->is_writing);
    ck_assert(!mr_world_topic(world, "a") && mr_world_topic(world, "b"));
    mr_world_free(world);
}

TEST(failed_write_fails_all_that_rested_on_it_and_nothing_else)
{
    struct mr_world *world = mr_world_new(1);
    world->store_is_slow = true;
    struct mr_world_call *calls[] = {mr_world_create(world, "t", 1), mr_world_delete(world, "t")};
    ck_assert(!world->write.is_essential);
    mr_world_finish_write(world, &disk_full);
    for (size_t i = 0; i < MR_COUNT(calls); i++) {
        ck_assert_int_eq(calls[i]->call.err.code, MR_ERR_KAFKA_STORAGE_ERROR);
        ck_assert(calls[i]->is_answered && strstr(calls[i]->call.err.message, "no room"));
    }
    world->store_is_slow = false;
    ck_assert_int_eq(mr_world_result(mr_world_create(world, "t", 1), 0)->error, MR_OK);
    mr_world_delete(world, "t");
    ck_assert(world->write.is_essential);
    mr_world_free(world);
}

TEST(closed_connection_fences_and_a_new_process_gets_the_partitions_back)
{
    struct mr_world *world = three_with_a_topic();
    int64_t epoch = world->brokers[1].self.epoch;
    mr_world_kill(world, 1);
    ck_assert(!is_live(world, 1));
    assert_led(world, 1, MR_NO_BROKER, 1);
    ck_assert_int_gt(mr_world_start(world, 1, 1, 1)->self.epoch, epoch);
    ck_assert(world->write.is_essential);
    assert_led(world, 1, 1, 2);
    assert_led(world, 0, 0, 0);
    mr_world_free(world);
}

TEST(silent_broker_is_fenced_frees_waiting_calls_and_returns_in_its_epoch)
{
    struct mr_world *world = three_with_a_topic();
    int64_t epoch = world->brokers[2].self.epoch;
    world->brokers[2].is_frozen = true;
    struct mr_world_call *call = mr_world_create(world, "u", 1);
    mr_world_pass(world, MR_WORLD_SILENCE_MS - 1);
    ck_assert(is_live(world, 2) && !call->is_answered);
    mr_world_pass(world, 1);
    ck_assert(!is_live(world, 2) && call->is_answered);
    world->brokers[2].is_frozen = false;
    mr_world_settle(world);
    assert_led(world, 2, 2, 2);
    ck_assert_int_eq(world->brokers[2].self.epoch, epoch);
    mr_world_free(world);
}

TEST(idle_cluster_writes_nothing)
{
    struct mr_world *world = three_with_a_topic();
    int appends = world->appends;
    mr_world_pass(world, 60000);
    mr_core_node_gone(world->core, 1); /* Its heartbeat outweighs that. */
    mr_world_replace_controller(world);
    mr_world_pass(world, 60000);
    ck_assert_int_eq(world->appends, appends);
    mr_world_free(world);
}

TEST(new_controller_waits_one_timeout_or_half_if_a_node_goes)
{
    struct mr_world *world = three_with_a_topic();
    world->brokers[1].is_frozen = world->brokers[2].is_frozen = true;
    mr_world_pass(world, MR_WORLD_SILENCE_MS);
    mr_world_replace_controller(world);
    mr_core_node_gone(world->core, 0);
    mr_core_node_gone(world->core, 1);
    mr_world_settle(world);
    mr_world_pass(world, MR_WORLD_SILENCE_MS / 2 - 1);
    ck_assert(is_live(world, 1));
    mr_world_pass(world, MR_WORLD_SILENCE_MS / 2);
    assert_led(world, 0, 0, 0);
    ck_assert(!is_live(world, 1) && is_live(world, 2));
    mr_world_pass(world, 1);
    ck_assert(!is_live(world, 2));
    mr_world_free(world);
}

TEST(controller_that_hears_nobody_waits_twice_as_long)
{
    struct mr_world *world = mr_world_new(2);
    world->brokers[0].is_frozen = world->brokers[1].is_frozen = true;
    mr_world_pass(world, MR_WORLD_HOLD_MS + 2 * MR_WORLD_SILENCE_MS - 1);
    ck_assert(is_live(world, 0) && is_live(world, 1));
    mr_world_pass(world, 1);
    ck_assert(!is_live(world, 0) && !is_live(world, 1));
    mr_world_free(world);
}

TEST(process_on_the_same_disk_takes_over_at_once_and_the_old_one_must_stop)
{
    struct mr_world *world = three_with_a_topic();
    ck_assert_int_eq(mr_world_start(world, 3, 1, 1)->refusal.code, MR_OK);
    assert_refused(&world->brokers[1], MR_ERR_DUPLICATE_BROKER_REGISTRATION, "taken over");
    mr_world_kill(world, 1);
    assert_led(world, 1, 1, 1);
    mr_world_free(world);
}

TEST(late_first_heartbeat_does_not_displace_a_later_process)
{
    struct mr_world *world = three_with_a_topic();
    mr_world_kill(world, 1);
    struct mr_world_broker *earlier = mr_world_launch(world, 3, 1, 1);
    earlier->is_frozen = true;
    struct mr_world_broker *later = mr_world_start(world, 1, 1, 1);
    int64_t version = mr_core_image(world->core)->version;
    earlier->is_frozen = false;
    mr_world_settle(world);
    assert_refused(earlier, MR_ERR_REQUEST_TIMED_OUT, "after this connection was made");
    ck_assert_int_eq(later->refusal.code, MR_OK);
    ck_assert_int_eq(mr_core_image(world->core)->version, version);
    mr_world_free(world);
}

TEST(id_goes_to_another_disk_only_when_free)
{
    struct mr_world *world = three_with_a_topic();
    int taken = MR_ERR_DUPLICATE_BROKER_REGISTRATION;
    assert_refused(mr_world_start(world, 3, 1, 9), taken, "in use by the broker at host:9001");
    mr_world_kill(world, 1);
    assert_refused(mr_world_start(world, 3, 5, 1), taken, "broker 1's");
    ck_assert_int_eq(mr_world_start(world, 3, 1, 9)->refusal.code, MR_OK);
    ck_assert(is_live(world, 1));
    assert_led(world, 1, MR_NO_BROKER, 1);
    mr_world_free(world);
}

TEST(controller_with_empty_or_older_metadata_gives_brokers_nothing)
{
    struct mr_world *world = mr_world_new(1);
    size_t before = world->log.len;
    mr_world_create(world, "t", 1);
    world->log.len = before;
    mr_world_replace_controller(world);
    assert_refused(&world->brokers[0], MR_ERR_NOT_CONTROLLER, "older");
    world->log.len = 0;
    mr_world_replace_controller(world);
    assert_refused(mr_world_start(world, 0, 0, 0), MR_ERR_INCONSISTENT_CLUSTER_ID,
                   "another cluster");
    ck_assert_uint_eq(world->log.len, 0);
    mr_world_free(world);
}

TEST(deposed_controller_does_not_stop_a_process_that_it_has_missed)
{
    struct mr_world *world = mr_world_new(1);
    size_t before = world->log.len;
    struct mr_world_broker *broker = mr_world_start(world, 0, 0, 0);
    world->log.len = before;
    world->store_is_slow = broker->is_frozen = true;
    mr_world_replace_controller(world);
    mr_world_create(world, "draft", 1);
    broker->is_frozen = false;
    mr_world_settle(world);
    assert_refused(broker, MR_ERR_NOT_CONTROLLER, "older");
    mr_world_free(world);
}

TEST(log_stays_short_across_restarts)
{
    struct mr_world *world = mr_world_new(1);
    size_t longest = 0;
    for (int i = 0; i < 2000; i++) {
        mr_world_replace_controller(world);
        mr_world_start(world, 0, 0, 0);
        longest = MR_MAX(longest, world->log.len);
    }
    ck_assert_int_eq(world->snapshots, 2000 / 256);
    ck_assert_uint_lt(longest, 20000);
    mr_world_free(world);
}

static void assert_same(const struct mr_image *a, const struct mr_image *b)
{
    struct mr_buf packed[2] = {0};
    mr_image_pack(a, &packed[0]);
    mr_image_pack(b, &packed[1]);
    ck_assert_uint_eq(packed[0].len, packed[1].len);
    ck_assert(memcmp(packed[0].data, packed[1].data, packed[0].len) == 0);
    mr_buf_free(&packed[0]);
    mr_buf_free(&packed[1]);
}

/* Counts add up, only live brokers lead, and no leader changes within an epoch. */
static void assert_sound(const struct mr_image *before, const struct mr_image *image)
{
    int64_t replicas[MR_WORLD_BROKERS] = {0}, total = 0;
    for (size_t t = 0; t < image->topic_count; t++) {
        const struct mr_topic_info *topic = image->topics[t];
        ptrdiff_t old = mr_image_find_topic_id(before, &topic->id);
        ck_assert_int_eq(mr_image_find_topic_id(image, &topic->id), (ptrdiff_t)t);
        for (int32_t p = 0; p < topic->partition_count; p++, total++) {
            const struct mr_partition_info *now = &topic->partitions[p];
            const struct mr_broker_info *home = mr_image_broker(image, now->replicas[0]);
            replicas[home->id]++;
            ck_assert_int_eq(now->leader, home->is_live ? home->id : MR_NO_BROKER);
            if (old < 0)
                continue;
            const struct mr_partition_info *then = &before->topics[old]->partitions[p];
            bool is_same =
                now->leader == then->leader &&
                (!home->is_live || home->epoch == mr_image_broker(before, home->id)->epoch);
            ck_assert_int_ge(now->leader_epoch, then->leader_epoch + !is_same);
        }
    }
    ck_assert_int_eq(image->partition_count, total);
    for (size_t b = 0; b < image->broker_count; b++)
        ck_assert_int_eq(image->brokers[b].replica_count, replicas[image->brokers[b].id]);
}

static void disturb(struct mr_world *world, uint64_t *seed)
{
    int slot = (int)mr_test_random(seed, MR_WORLD_BROKERS);
    char name[] = {(char)('a' + mr_test_random(seed, 12)), '\0'};
    switch (mr_test_random(seed, 12)) {
    case 0: mr_world_kill(world, slot); break;
    case 1: mr_world_start(world, slot, slot, slot); break;
    case 2: world->brokers[slot].is_frozen ^= true; break;
    case 3: mr_world_pass(world, (int64_t)mr_test_random(seed, MR_WORLD_SILENCE_MS)); break;
    case 4: mr_world_delete(world, name); break;
    case 5: mr_world_create(world, name, 1 + slot); break;
    case 6: world->brokers[slot].refusal.code = MR_OK; break;
    case 7:
        if (!mr_test_random(seed, 8))
            mr_world_replace_controller(world);
        break;
    default:
        if (world->is_writing)
            mr_world_finish_write(world, mr_test_random(seed, 10) ? NULL : &disk_full);
    }
    mr_world_settle(world);
}

TEST_EACH(brokers_and_store_agree_after_random_trouble, 20)
{
    uint64_t seed = (uint64_t)_i;
    struct mr_world *world = mr_world_new(MR_WORLD_BROKERS);
    world->store_is_slow = true;
    for (int i = 0; i < 2000; i++) {
        const struct mr_image *before = mr_image_retain(mr_core_image(world->core));
        disturb(world, &seed);
        assert_sound(before, mr_core_image(world->core));
        mr_image_release(before);
    }
    world->store_is_slow = false;
    for (int round = 0; round < 2; round++) { /* The first may only collect an old failure. */
        for (int i = 0; i < MR_WORLD_BROKERS; i++) {
            world->brokers[i].is_frozen = false;
            world->brokers[i].refusal.code = MR_OK;
            if (!world->brokers[i].image)
                mr_world_start(world, i, i, i);
        }
        mr_world_settle(world);
    }
    ck_assert_int_gt(world->snapshots, 0);
    ck_assert(mr_world_create(world, "last", 1)->is_answered);
    mr_world_replace_controller(world);
    for (int i = 0; i < MR_WORLD_BROKERS; i++) {
        ck_assert(is_live(world, i));
        assert_same(world->brokers[i].image, mr_core_image(world->core));
    }
    mr_world_free(world);
}
