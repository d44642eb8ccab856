#include <fcntl.h>

#include "clients/c/millrace.h"
#include "clients/c/options.h"
#include "common/base/file.h"
#include "common/record/batch.h"
#include "tests/unit/unit.h"

TEST(options_take_quotes_and_files_and_the_last_value_wins)
{
    const char *dir = mr_test_dir();
    static const char file[] = "\xef\xbb\xbf"
                               "acks = 1\r\nlinger.ms=7\r\nkey.serializer=java.Only\r\n"
                               "compression.type: ZSTD\r\n";
    ASSERT_OK(mr_file_replace(open(dir, O_RDONLY), "a b", file, sizeof file - 1, &err));
    char options[4200];
    snprintf(options, sizeof options,
             " linger.ms=1\tconfig.file=\"%s/a b\"\nacks=-1 client.id=\"say \\\"hi\\\" \\\\\" ",
             dir);
    struct mr_config_set config;
    ASSERT_OK(mr_config_set_parse(&config, options, &err));
    ck_assert_str_eq(config.client.client_id, "say \"hi\" \\");
    ck_assert_int_eq(config.producer.linger_ms, 7);
    ck_assert_int_eq(config.producer.acks, MR_ACKS_ALL);
    ck_assert_int_eq(config.producer.codec, MR_CODEC_ZSTD);
    mr_arena_free(&config.arena);
}

static const char *const bad_options[][2] = {
    {"lingerms=5", "linger.ms"},
    {"acks=2", "acks must be one of 0, 1, all"},
    {"client.id=night shift", "\"shift\" has no value"},
    {"client.id=\"night\\", "closing quote"},
    {"security.protocol=SSL", "PLAINTEXT"},
    {"bootstrap.servers=,", "bootstrap.servers is empty"},
    {"bootstrap.servers=a:1,b:port", "\"b:port\" is not an address"},
    {"group.protocol=classic", "consumer"},
};

TEST_EACH(a_bad_option_is_named, MR_COUNT(bad_options))
{
    ASSERT_FAILS(mr_consumer_open(bad_options[_i][0], &err) ? MR_OK : err.code,
                 MR_ERR_INVALID_CONFIG, bad_options[_i][1]);
}

TEST(a_record_that_no_broker_would_take_is_refused_without_asking_one)
{
    mr_producer *producer = mr_producer_open("max.request.size=10", &(struct mr_err){0});
    struct mr_record record = {.value = MR_STR("far too many bytes")};
    ASSERT_FAILS(mr_producer_send(producer, &record, &err), MR_ERR_MESSAGE_TOO_LARGE,
                 "max.request.size");
    record = (struct mr_record){.timestamp_ms = -2};
    ASSERT_FAILS(mr_producer_send(producer, &record, &err), MR_ERR_INVALID_TIMESTAMP, "1970");
    record =
        (struct mr_record){.headers = &(struct mr_header){.value = MR_STR("v")}, .header_count = 1};
    ASSERT_FAILS(mr_producer_send(producer, &record, &err), MR_ERR_INVALID_ARGUMENT, "header");
    record = (struct mr_record){0};
    ASSERT_FAILS(mr_producer_send(producer, &record, &err), MR_ERR_INVALID_ARGUMENT, "topic");
    ASSERT_OK(mr_producer_close(producer, 0, &err));
}

TEST(a_wake_ends_the_next_wait)
{
    struct mr_err err = {.code = MR_ERR_SYSTEM};
    mr_consumer *consumer = mr_consumer_open(NULL, &err);
    mr_consumer_wake(consumer);
    ck_assert_ptr_null(mr_consumer_next(consumer, MR_FOREVER, &err));
    ck_assert_int_eq(err.code, MR_OK);
    mr_consumer_close(consumer);
}
