#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/metadata/topic_config.h"
#include "common/program/program.h"
#include "common/zk/servers.h"
#include "controller/config.h"
#include "tests/unit/unit.h"

static int check_nothing(MR_UNUSED void *config, MR_UNUSED struct mr_address *listen,
                         MR_UNUSED struct mr_err *err)
{
    return MR_OK;
}

/* In a child, which prints some settings unless it exits first. */
static void configure(char **argv)
{
    struct mr_controller_config server = {0};
    struct mr_topic_config topic = {0};
    const struct mr_flag flags[] = {{"--listen", "HOST:PORT", "listeners", .doc = ""}, {0}};
    const struct mr_settings_group groups[] = {{"Server", mr_controller_options, &server, false},
                                               {"Topics", mr_topic_options, &topic, true},
                                               {0}};
    struct mr_arena arena = {0};
    mr_program_configure(&(struct mr_program){"p", "Usage", flags, groups, .check = check_nothing},
                         argv, &arena);
    dprintf(STDOUT_FILENO, "[%s] %" PRId64 "\n", server.listeners.listeners, topic.retention_ms);
    _exit(0);
}

static const struct {
    const char *file, *arguments;
    int status;
    const char *output;
} runs[] = {
    {"", "", 0, "[127.0.0.1:9093] 604800000"},
    {"listeners=file  \r\n", "--config f", 0, "[file]"},
    {"listeners=file", "--listen flag --config f", 0, "[flag]"},
    {"listeners=file", "--set=listeners=a=b --config=f", 0, "[a=b]"},
    {"log.retention.hours=2", "--config f", 0, "] 7200000"},
    {"log.retention.hours=-1", "--config f", 0, "] -1"},
    {"log.retention.ms=5\nlog.retention.hours=2", "--config f", 0, "] 5"},
    {"log.retention.ms=5", "--config f --set log.retention.minutes=1", 0, "] 60000"},
    {"num.io.threads=8\ngroup.max.size=1\nnum.io.threads=9", "--config f", 0,
     "here: num.io.threads group.max.size\n"},
    {"security.inter.broker.protocol=PLAINTEXT\nssl.client.auth=none", "--config f", 0, "ignored"},
    {"log.retention.huors=1", "--config f", 2, "the nearest is log.retention.hours"},
    {"replica.fetch.max.byte=1", "--config f", 2, "the nearest is replica.fetch.max.bytes"},
    {"\nssl.keystore.location=x", "--config f", 2, "f:2: ssl.keystore.location is a security"},
    {"", "--set security.inter.broker.protocol=SSL", 2, "cannot honour"},
    {"", "--set segment.bytes=4096", 2, "the nearest is log.segment.bytes"},
    {"", "--set log.segment.bytes=1", 2, "log.segment.bytes must be"},
    {"", "--set listeners", 2, "KEY=VALUE"},
    {"", "--listen", 2, "needs a value"},
    {"", "--lisen x", 2, "the nearest is --listen"},
    {"", "f", 2, "after --config"},
    {"", "--config absent --help", 0, "log.sync.before.ack=true"},
    {"", "--version", 0, "p " PACKAGE_VERSION},
};

TEST_EACH(flags_and_files_configure_or_stop_the_program, MR_COUNT(runs))
{
    ck_assert_int_eq(chdir(mr_test_dir()), 0);
    int dir_fd = open(".", O_RDONLY), status;
    ASSERT_OK(mr_file_replace(dir_fd, "f", runs[_i].file, strlen(runs[_i].file), &err));
    char words[200], *argv[10] = {"p"}, *rest = words;
    snprintf(words, sizeof words, "%s", runs[_i].arguments);
    for (int n = 1; rest && *rest; n++)
        argv[n] = strsep(&rest, " ");
    if (!fork()) {
        dup2(open("out", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        configure(argv);
    }
    wait(&status);
    struct mr_buf out = {0};
    ASSERT_OK(mr_file_read_all(dir_fd, "out", 1 << 20, &out, &err));
    mr_put8(&out, 0);
    ck_assert_msg(strstr((char *)out.data, runs[_i].output), "%.500s", (char *)out.data);
    ck_assert_int_eq(status, W_EXITCODE(runs[_i].status, 0));
    mr_buf_free(&out);
}

static const struct {
    const char *address, *servers, *chroot;
} addresses[] = {
    {"127.0.0.1", "127.0.0.1:2181", ""},
    {"127.0.0.1:1/", "127.0.0.1:1", ""},
    {"127.0.0.1:1, [::1]:2/a/b.c/", "127.0.0.1:1,::1:2", "/a/b.c"},
    {.address = ""},
    {.address = "/a"},
    {.address = "127.0.0.1:x"},
    {.address = "127.0.0.1,,127.0.0.1"},
    {.address = "127.0.0.1/a//b"},
    {.address = "127.0.0.1/.."},
};

TEST_EACH(zookeeper_address_gives_numbers_and_a_chroot, MR_COUNT(addresses))
{
    char *chroot;
    const char *address = addresses[_i].address;
    if (!addresses[_i].servers) {
        ASSERT_FAILS(mr_zk_address_parse(address, &chroot, &err), MR_ERR_INVALID_CONFIG, "HOST:");
        return;
    }
    struct mr_buf servers = {0};
    ASSERT_OK(mr_zk_address_parse(address, &chroot, &err));
    ASSERT_OK(mr_zk_address_resolve(address, &servers, &err));
    ck_assert_str_eq(chroot, addresses[_i].chroot);
    ck_assert_str_eq((char *)servers.data, addresses[_i].servers);
    free(chroot);
    mr_buf_free(&servers);
}
