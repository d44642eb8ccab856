/* What a client makes of metadata from brokers that disagree. */
#include "clients/c/cluster.h"
#include "tests/unit/unit.h"

static void ignore_topic(MR_UNUSED struct mr_client *client, MR_UNUSED struct mr_topic *topic)
{
}

/* Stopped, so that the test stands in for its loop and nothing is sent. */
static struct mr_client *open_client(void)
{
    static const struct mr_client_role role = {.on_topic = ignore_topic};
    struct mr_client *client = MR_NEW(struct mr_client);
    ASSERT_OK(mr_client_open(client, "", &role, &err));
    mr_client_stop(client);
    return client;
}

static void close_client(struct mr_client *client)
{
    mr_timer_stop(&client->refresh_timer);
    mr_client_free(client);
    free(client);
}

struct news {
    int32_t leader, epoch;
    size_t partitions; /* With none, the topic is unknown. */
    uint8_t topic_id;
};

/* Returns whom the client then takes for the leader of the first partition, or -1. */
static int32_t tell(struct mr_client *client, struct news news)
{
    struct mr_arena arena = {0};
    Mr__MetadataResponse *metadata = MR_MESSAGE(&arena, metadata_response);
    MR_REPEAT(&arena, metadata, brokers, broker, 3);
    for (int32_t i = 0; i < 3; i++)
        metadata->brokers[i]->id = i;
    Mr__MetadataTopic *topic = *MR_REPEAT(&arena, metadata, topics, metadata_topic, 1);
    topic->name = "t";
    topic->topic_id = mr_id_bytes(&arena, &(struct mr_id){{1, news.topic_id}});
    topic->error = news.partitions ? MR_OK : MR_ERR_UNKNOWN_TOPIC_OR_PARTITION;
    MR_REPEAT(&arena, topic, partitions, metadata_partition, news.partitions);
    for (size_t i = 0; i < news.partitions; i++) {
        topic->partitions[i]->index = (int32_t)i;
        topic->partitions[i]->leader = news.leader;
        topic->partitions[i]->leader_epoch = news.epoch;
    }
    mr_cluster_learn(client, metadata);
    mr_arena_free(&arena);
    const struct mr_broker *leader = mr_topic_leader(mr_cluster_topic(client, "t"), 0);
    return leader ? leader->id : -1;
}

TEST(old_metadata_takes_back_no_election_and_no_partition)
{
    struct mr_client *client = open_client();
    ck_assert_int_eq(tell(client, (struct news){1, 5, .partitions = 2}), 1);
    ck_assert_int_eq(tell(client, (struct news){2, 4, .partitions = 1}), 1);
    ck_assert_int_eq(mr_cluster_topic(client, "t")->partition_count, 2);
    ck_assert_int_eq(tell(client, (struct news){-1, 6, .partitions = 2}), -1);
    ck_assert_int_eq(tell(client, (struct news){1, 5, .partitions = 2}), -1);
    ck_assert_int_eq(tell(client, (struct news){2, 0, .partitions = 1, .topic_id = 1}), 2);
    ck_assert_int_eq(mr_cluster_topic(client, "t")->partition_count, 1);
    close_client(client);
}

TEST(a_topic_is_gone_only_when_two_answers_in_a_row_say_so)
{
    struct mr_client *client = open_client();
    const struct news known = {1, .partitions = 1}, unknown = {0};
    ck_assert_int_eq(tell(client, known), 1);
    ck_assert_int_eq(tell(client, unknown), 1);
    ck_assert_int_eq(tell(client, known), 1);
    ck_assert_int_eq(tell(client, unknown), 1);
    ck_assert_int_eq(tell(client, unknown), -1);
    close_client(client);
}
