/* A broker's link and the embedded controller together, over a real socket and a real file. */
#include <fcntl.h>
#include <unistd.h>

#include "broker/cluster/link.h"
#include "controller/embedded.h"
#include "tests/unit/unit.h"

struct rig {
    struct mr_loop *loop;
    struct mr_embedded *embedded;
    struct mr_link *link;
    const struct mr_image *image;
    struct mr_err refusal;
    struct mr_arena arena;
    size_t open_calls, created;
};

static void on_image(void *owner, const struct mr_image *image)
{
    struct rig *rig = owner;
    if (!rig->image)
        mr_loop_stop(rig->loop);
    mr_image_release(rig->image);
    rig->image = mr_image_retain(image);
}

static void on_refused(void *owner, const struct mr_err *err)
{
    struct rig *rig = owner;
    rig->refusal = *err;
    mr_loop_stop(rig->loop);
}

static void start(struct rig *rig, int dir_fd, struct mr_id cluster_id)
{
    *rig = (struct rig){.loop = mr_loop_new(MR_TIMERS_COARSE)};
    struct mr_link_config config = {.loop = rig->loop,
                                    .broker_id = 7,
                                    .address = {"here", 1234},
                                    .cluster_id = cluster_id,
                                    .disk_id = {{1}},
                                    .process_id = mr_id_random(),
                                    .on_image = on_image,
                                    .on_refused = on_refused,
                                    .owner = rig};
    ASSERT_OK(mr_embedded_start(dir_fd, true, &config.controller_fd, &rig->embedded, &err));
    rig->link = mr_link_open(&config);
    mr_loop_run(rig->loop);
}

static void stop(struct rig *rig)
{
    mr_link_close(rig->link);
    mr_embedded_stop(rig->embedded);
    mr_loop_free(rig->loop);
    mr_image_release(rig->image);
    mr_arena_free(&rig->arena);
}

static void on_created(void *context, struct mr_response *response, const struct mr_err *err)
{
    struct rig *rig = context;
    if (response) {
        const Mr__TopicResult *result = ((Mr__TopicResults *)response->body)->topics[0];
        ck_assert_int_eq(result->error, MR_OK);
        ck_assert_int_ge(mr_image_find_topic(rig->image, result->name), 0);
        rig->created++;
    } else {
        rig->refusal = *err;
    }
    mr_response_free(response);
    if (!--rig->open_calls)
        mr_loop_stop(rig->loop);
}

static void create(struct rig *rig, size_t number)
{
    Mr__CreateTopicsRequest *request = MR_MESSAGE(&rig->arena, create_topics_request);
    MR_REPEAT(&rig->arena, request, topics, topic_spec, 1);
    request->topics[0]->name = mr_arena_printf(&rig->arena, "t%zu", number);
    request->topics[0]->partition_count = 2;
    rig->open_calls++;
    mr_link_call(rig->link, MR_API_OF(CREATE_TOPICS), request, on_created, rig);
}

TEST(topics_are_usable_when_answered_and_survive_a_restart)
{
    enum { TOPICS = 1500 }; /* More than a server would keep open for a client. */
    int dir_fd = open(mr_test_dir(), O_RDONLY | O_DIRECTORY);
    struct rig rig;
    start(&rig, dir_fd, (struct mr_id){{0}});
    struct mr_id cluster_id = rig.image->cluster_id;
    ck_assert(mr_id_is_set(&cluster_id) && mr_image_broker(rig.image, 7)->is_live);
    for (size_t i = 0; i < TOPICS; i++)
        create(&rig, i);
    mr_loop_run(rig.loop);
    ck_assert_uint_eq(rig.created, TOPICS);
    stop(&rig);

    start(&rig, dir_fd, cluster_id);
    ck_assert_uint_eq(rig.image->topic_count, TOPICS);
    ck_assert_int_eq(rig.image->topics[0]->partitions[1].leader, 7);
    ck_assert_int_eq(rig.image->topics[0]->partitions[1].leader_epoch, 1);
    stop(&rig);
    close(dir_fd);
}

static void on_answered(void *rig, struct mr_response *response, MR_UNUSED const struct mr_err *err)
{
    ck_assert_ptr_nonnull(response);
    mr_response_free(response);
    mr_loop_stop(((struct rig *)rig)->loop);
}

/* Each word sends a heartbeat of its own, while answers to earlier ones are on their way. */
TEST(controller_hears_the_last_word_on_leaving)
{
    int dir_fd = open(mr_test_dir(), O_RDONLY | O_DIRECTORY);
    struct rig rig;
    start(&rig, dir_fd, (struct mr_id){{0}});
    Mr__ElectLeadersRequest nothing = MR__ELECT_LEADERS_REQUEST__INIT;
    for (size_t i = 1; i <= 20; i++) {
        for (size_t word = 1; word <= i; word++)
            mr_link_set_leaving(rig.link, word % 2);
        mr_link_call(rig.link, MR_API_OF(ELECT_LEADERS), &nothing, on_answered, &rig);
        mr_loop_run(rig.loop);
        ck_assert(mr_image_broker(rig.image, 7)->is_leaving == i % 2);
    }
    ck_assert(mr_link_is_in_touch(rig.link));
    stop(&rig);
    close(dir_fd);
}

TEST(broker_of_another_cluster_is_told_to_stop)
{
    int dir_fd = open(mr_test_dir(), O_RDONLY | O_DIRECTORY);
    struct rig rig;
    start(&rig, dir_fd, (struct mr_id){{9}});
    ck_assert_ptr_null(rig.image);
    ck_assert_int_eq(rig.refusal.code, MR_ERR_INCONSISTENT_CLUSTER_ID);
    create(&rig, 0);
    stop(&rig);
    ck_assert_uint_eq(rig.open_calls, 0);
    ck_assert_int_eq(rig.refusal.code, MR_ERR_NOT_CONTROLLER);
    close(dir_fd);
}
