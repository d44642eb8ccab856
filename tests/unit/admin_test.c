/* What the controller makes of requests about topics and settings. */
#include "common/metadata/topic_config.h"
#include "tests/unit/world.h"

enum { TOPIC = 2, BROKER = 4 };
enum { SET, DELETE, APPEND, SUBTRACT };

static int create_error(struct mr_world *world, const char *name, int32_t count)
{
    return mr_world_result(mr_world_create(world, name, count), 0)->error;
}

static int grow(struct mr_world *world, const char *name, int32_t count)
{
    Mr__CreatePartitionsRequest request = MR__CREATE_PARTITIONS_REQUEST__INIT;
    request.n_topics = 1;
    request.topics = mr_world_topics(world, name, count)->topics;
    return mr_world_result(mr_world_call(world, MR_API_OF(CREATE_PARTITIONS), &request), 0)->error;
}

static const char *many_names(struct mr_world *world, int count)
{
    char *names = MR_ARENA_NEW(&world->arena, char, 8 * (size_t)count), *end = names;
    for (int i = 0; i < count; i++)
        end += sprintf(end, "%st.%d", i ? " " : "", i);
    return names;
}

TEST(partitions_spread_evenly_over_live_brokers)
{
    struct mr_world *world = mr_world_new(4);
    mr_world_kill(world, 2);
    mr_world_create(world, "a b c d", 1);
    mr_world_create(world, "e", 1);
    mr_world_create(world, "wide", 2);
    ck_assert_int_eq(grow(world, "wide", 3), MR_OK);
    ck_assert_int_eq(grow(world, "e", 2), MR_OK);
    const struct mr_partition_info *wide = mr_world_topic(world, "wide")->partitions;
    ck_assert_int_eq(1 << wide[0].leader | 1 << wide[1].leader | 1 << wide[2].leader, 0xb);
    for (int32_t id = 0; id < 4; id++)
        ck_assert_int_eq(mr_image_broker(world->brokers[0].image, id)->replica_count,
                         id == 2 ? 0 : 3);
    mr_world_free(world);
}

static const struct {
    int32_t partition, brokers[2];
    size_t count;
    int error;
} assignments[] = {
    {0, {1}, 1, MR_OK},
    {1, {1}, 1, MR_ERR_INVALID_REPLICA_ASSIGNMENT},
    {-1, {1}, 1, MR_ERR_INVALID_REPLICA_ASSIGNMENT},
    {0, {0}, 0, MR_ERR_INVALID_REPLICA_ASSIGNMENT},
    {0, {2}, 1, MR_ERR_INVALID_REPLICA_ASSIGNMENT},
    {0, {9}, 1, MR_ERR_INVALID_REPLICA_ASSIGNMENT},
    {0, {1, 1}, 2, MR_ERR_INVALID_REPLICA_ASSIGNMENT},
    {0, {1, 0}, 2, MR_OK},
};

TEST_EACH(assignment_must_name_distinct_live_brokers, MR_COUNT(assignments))
{
    struct mr_world *world = mr_world_new(3);
    mr_world_kill(world, 2);
    Mr__CreateTopicsRequest *request = mr_world_topics(world, "t", -1);
    request->topics[0]->replication_factor = -1;
    MR_REPEAT(&world->arena, request->topics[0], assignments, assignment, 1);
    Mr__Assignment *assignment = request->topics[0]->assignments[0];
    assignment->partition = assignments[_i].partition;
    assignment->n_brokers = assignments[_i].count;
    assignment->brokers = (int32_t *)assignments[_i].brokers;
    struct mr_world_call *call = mr_world_call(world, MR_API_OF(CREATE_TOPICS), request);
    ck_assert_int_eq(mr_world_result(call, 0)->error, assignments[_i].error);
    const struct mr_topic_info *topic = mr_world_topic(world, "t");
    ck_assert(assignments[_i].error ? !topic : topic->partitions[0].leader == 1);
    mr_world_free(world);
}

TEST(names_that_differ_only_in_dots_and_underscores_collide)
{
    struct mr_world *world = mr_world_new(1);
    mr_world_create(world, "a.b_c a.b a-b.c a_b_cd aZb_c", 1);
    static const char *const colliding[] = {"a_b", "a.b.c", "a_b_c", "a_b.c", "a.b.cd", "x.y x_y"};
    for (size_t i = 0; i < MR_COUNT(colliding); i++)
        ck_assert_int_eq(create_error(world, colliding[i], 1), MR_ERR_INVALID_TOPIC_EXCEPTION);
    static const char *const distinct[] = {"a_b_", "a.", "a.b.ce", "a-b-c"};
    for (size_t i = 0; i < MR_COUNT(distinct); i++)
        ck_assert_int_eq(create_error(world, distinct[i], 1), MR_OK);
    mr_world_free(world);
}

TEST(each_item_is_judged_alone)
{
    struct mr_world *world = mr_world_new(1);
    static const int created[] = {MR_ERR_INVALID_REQUEST, MR_OK, MR_ERR_INVALID_TOPIC_EXCEPTION,
                                  MR_ERR_INVALID_REQUEST};
    static const int deleted[] = {MR_ERR_INVALID_REQUEST, MR_OK, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION,
                                  MR_ERR_INVALID_REQUEST};
    struct mr_world_call *creation = mr_world_create(world, "twice good .. twice", 1);
    mr_world_create(world, "twice", 1);
    struct mr_world_call *deletion = mr_world_delete(world, "twice good .. twice");
    for (size_t i = 0; i < MR_COUNT(created); i++) {
        ck_assert_int_eq(mr_world_result(creation, i)->error, created[i]);
        ck_assert_int_eq(mr_world_result(deletion, i)->error, deleted[i]);
    }
    ck_assert(mr_world_topic(world, "twice") && !mr_world_topic(world, "good"));
    mr_world_free(world);
}

TEST(partition_limits_hold_for_a_topic_a_request_and_the_cluster)
{
    struct mr_world *world = mr_world_new(1);
    ck_assert_int_eq(create_error(world, "t", INT32_MAX), MR_ERR_POLICY_VIOLATION);
    struct mr_world_call *call = mr_world_create(world, "t u", MR_MAX_TOPIC_PARTITIONS);
    ck_assert_int_eq(mr_world_result(call, 0)->partition_count, MR_MAX_TOPIC_PARTITIONS);
    ck_assert_int_eq(mr_world_result(call, 1)->error, MR_ERR_POLICY_VIOLATION);
    ck_assert_int_eq(grow(world, "t", MR_MAX_TOPIC_PARTITIONS + 1), MR_ERR_POLICY_VIOLATION);

    struct mr_image nearly_full = *mr_core_image(world->core);
    nearly_full.partition_count = MR_MAX_CLUSTER_PARTITIONS - 1;
    struct mr_plan plan = {&nearly_full, .arena = &world->arena, .reply_arena = &world->arena};
    Mr__TopicResults results = MR__TOPIC_RESULTS__INIT;
    mr_plan_create_topics(&plan, mr_world_topics(world, "v", 2), &results);
    ck_assert_int_eq(results.topics[0]->error, MR_ERR_POLICY_VIOLATION);
    mr_world_free(world);
}

TEST(no_deletion_is_forgotten_before_brokers_can_see_it)
{
    struct mr_world *world = mr_world_new(1);
    const char *names = many_names(world, MR_MAX_DELETED_TOPICS + 1);
    struct mr_world_call *creation = mr_world_create(world, names, 1);
    struct mr_id first = mr_id_from(mr_world_result(creation, 0)->topic_id);
    struct mr_id second = mr_id_from(mr_world_result(creation, 1)->topic_id);
    ck_assert(!mr_image_was_deleted(world->brokers[0].image, &first));
    struct mr_world_call *deletion = mr_world_delete(world, names);
    ck_assert_int_eq(mr_world_result(deletion, MR_MAX_DELETED_TOPICS)->error,
                     MR_ERR_POLICY_VIOLATION);
    ck_assert(mr_image_was_deleted(world->brokers[0].image, &first));
    mr_world_delete(world, "t.10000");
    const struct mr_image *snapshot = mr_world_start(world, 0, 0, 0)->image;
    ck_assert(!mr_image_was_deleted(snapshot, &first) && mr_image_was_deleted(snapshot, &second));
    ck_assert_uint_eq(snapshot->topic_count, 0);
    mr_world_free(world);
}

TEST(change_shares_the_topics_that_it_leaves_alone)
{
    struct mr_world *world = mr_world_new(1);
    mr_world_create(world, "b d", 1);
    const struct mr_image *old = mr_image_retain(world->brokers[0].image);
    mr_world_create(world, "e a c", 1);
    ck_assert_int_eq(grow(world, "d", 2), MR_OK);
    const struct mr_image *image = world->brokers[0].image;
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(image->topics[i]->name[0], 'a' + i);
    ck_assert_ptr_eq(image->topics[1], old->topics[0]);
    ck_assert(old->topics[1]->partition_count == 1 && image->topics[3]->partition_count == 2);
    mr_image_release(old);
    mr_world_free(world);
}

TEST_EACH(change_that_does_not_fit_is_refused, 5)
{
    struct mr_world *world = mr_world_new(1);
    mr_world_create(world, "t", 1);
    const struct mr_image *image = world->brokers[0].image, *next;
    Mr__TopicRecord *topic = mr_topic_record(&world->arena, &(struct mr_id){{1}}, 1);
    topic->name = _i == 0 ? "t" : _i == 1 ? NULL : "u";
    mr_topic_record_add(&world->arena, topic, _i == 2,
                        &(struct mr_partition_info){.replica_count = _i != 3});
    Mr__Change change = MR__CHANGE__INIT;
    change.version = image->version + 1 + (_i == 4);
    change.n_topics = 1;
    change.topics = &topic;
    ASSERT_FAILS(mr_image_apply(image, &change, &next, &err), MR_ERR_CORRUPT_MESSAGE, "change");
    mr_world_free(world);
}

TEST(topic_setting_wins_over_the_clusters_and_that_over_the_brokers)
{
    struct mr_world *world = mr_world_new(1);
    mr_world_create(world, "t", 1);
    ck_assert_int_eq(mr_world_alter(world, BROKER, "", SET, "message.max.bytes", "10"), MR_OK);
    ck_assert_int_eq(mr_world_alter(world, BROKER, "", SET, "log.sync.before.ack", "false"), MR_OK);
    ck_assert_int_eq(mr_world_alter(world, TOPIC, "t", SET, "max.message.bytes", "20"), MR_OK);
    ck_assert_int_eq(grow(world, "t", 2), MR_OK);
    struct mr_topic_config broker = {0};
    mr_options_init(mr_topic_options, &broker);
    const struct mr_image *image = mr_world_start(world, 0, 0, 0)->image;
    struct mr_topic_config config =
        mr_topic_config_resolve(&broker, &image->topic_defaults, &image->topics[0]->settings);
    ck_assert(broker.sync_before_ack && !config.sync_before_ack);
    ck_assert_int_eq(config.max_message_bytes, 20);
    ck_assert_int_eq(config.segment_bytes, 1 << 30);
    ck_assert_int_eq(mr_world_alter(world, TOPIC, "t", DELETE, "max.message.bytes", NULL), MR_OK);
    ck_assert_uint_eq(mr_world_topic(world, "t")->settings.count, 0);
    mr_world_free(world);
}

TEST(lists_take_appends_and_subtractions)
{
    static const char key[] = "leader.replication.throttled.replicas";
    struct mr_world *world = mr_world_new(1);
    mr_world_create(world, "t", 1);
    ck_assert_int_eq(mr_world_alter(world, TOPIC, "t", APPEND, key, "0:1, 0:11"), MR_OK);
    ck_assert_int_eq(mr_world_alter(world, TOPIC, "t", APPEND, key, "0:11,2:3,2:3"), MR_OK);
    ck_assert_int_eq(mr_world_alter(world, TOPIC, "t", SUBTRACT, key, "0:1,7:7"), MR_OK);
    ck_assert_int_eq(mr_world_alter(world, TOPIC, "t", APPEND, key, "soon"), MR_ERR_INVALID_CONFIG);
    ck_assert_str_eq(mr_settings_get(&mr_world_topic(world, "t")->settings, key), "0:11,2:3");
    mr_world_free(world);
}

static const struct {
    int type;
    const char *name;
    int operation;
    const char *key, *value;
    int error;
} bad_edits[] = {
    {TOPIC, "t", SET, "log.segment.bytes", "4096", MR_ERR_INVALID_CONFIG},
    {TOPIC, "t", SET, "segment.bytes", "1023", MR_ERR_INVALID_CONFIG},
    {TOPIC, "t", SET, "segment.bytes", NULL, MR_ERR_INVALID_REQUEST},
    {TOPIC, "t", APPEND, "segment.bytes", "4096", MR_ERR_INVALID_CONFIG},
    {TOPIC, "t", 4, "segment.bytes", "4096", MR_ERR_INVALID_REQUEST},
    {TOPIC, "u", SET, "segment.bytes", "4096", MR_ERR_UNKNOWN_TOPIC_OR_PARTITION},
    {BROKER, "", SET, "segment.bytes", "4096", MR_ERR_INVALID_CONFIG},
    {BROKER, "0", SET, "log.segment.bytes", "4096", MR_ERR_INVALID_REQUEST},
    {8, "0", SET, "root", "DEBUG", MR_ERR_INVALID_REQUEST},
};

TEST_EACH(bad_edit_changes_nothing, MR_COUNT(bad_edits))
{
    struct mr_world *world = mr_world_new(1);
    mr_world_create(world, "t", 1);
    size_t stored = world->log.len;
    ck_assert_int_eq(mr_world_alter(world, bad_edits[_i].type, bad_edits[_i].name,
                                    bad_edits[_i].operation, bad_edits[_i].key,
                                    bad_edits[_i].value),
                     bad_edits[_i].error);
    ck_assert_uint_eq(world->log.len, stored);
    mr_world_free(world);
}
