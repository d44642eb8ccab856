/* Creates a topic of three partitions, unless it exists, and says who leads them:
 *
 *     cc admin.c -o admin $(pkg-config --cflags --libs millrace)
 *     ./admin bootstrap.servers=localhost:9092 orders */
#include <inttypes.h>
#include <millrace.h>
#include <stdio.h>

static const struct mr_topic_info *create(mr_admin *admin, const char *name, struct mr_err *err)
{
    struct mr_new_topic topic = {
        .name = name,
        .partitions = 3,
        .settings = &(struct mr_setting){.name = "max.message.bytes", .value = "4000000"},
        .setting_count = 1,
    };
    int rc = mr_admin_create_topic(admin, &topic, err);
    if (rc != MR_OK && rc != MR_ERR_TOPIC_ALREADY_EXISTS)
        return NULL;
    return mr_admin_describe_topic(admin, name, err);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s OPTIONS TOPIC\n", argv[0]);
        return 2;
    }
    struct mr_err err;
    mr_admin *admin = mr_admin_open(argv[1], &err);
    const struct mr_topic_info *topic = admin ? create(admin, argv[2], &err) : NULL;
    mr_admin_close(admin);
    if (!topic) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    for (size_t i = 0; i < topic->partition_count; i++)
        printf("%s-%zu is led by broker %" PRId32 "\n", topic->name, i,
               topic->partitions[i].leader);
    mr_result_free(topic);
    return 0;
}
