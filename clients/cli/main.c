#include <errno.h>
#include <fcntl.h>

#include "clients/cli/cli.h"
#include "clients/cli/report.h"
#include "clients/cli/stop.h"

enum { EXIT_USAGE = 2 };

static const struct mr_command *const commands[] = {&mr_topics_list_command,
                                                    &mr_topics_create_command,
                                                    &mr_topics_describe_command,
                                                    &mr_topics_alter_command,
                                                    &mr_topics_delete_command,
                                                    &mr_topics_elect_command,
                                                    &mr_produce_command,
                                                    &mr_consume_command,
                                                    &mr_groups_list_command,
                                                    &mr_groups_describe_command,
                                                    &mr_groups_reset_command,
                                                    &mr_groups_delete_command,
                                                    &mr_records_delete_command,
                                                    &mr_transactions_list_command,
                                                    &mr_transactions_describe_command,
                                                    &mr_transactions_producers_command,
                                                    &mr_transactions_abort_command,
                                                    &mr_transactions_command,
                                                    &mr_configs_describe_command,
                                                    &mr_configs_get_command,
                                                    &mr_configs_set_command,
                                                    &mr_configs_unset_command,
                                                    &mr_cluster_check_command,
                                                    &mr_cluster_health_command,
                                                    &mr_cluster_command,
                                                    &mr_perf_produce_command,
                                                    &mr_perf_consume_command};

/* These are chosen by the name that the program is run under. */
static const struct mr_command *const kafka_commands[] = {
    &mr_kafka_topics_command, &mr_kafka_configs_command, &mr_kafka_producer_command,
    &mr_kafka_consumer_command, &mr_kafka_groups_command};

#define MR_FLAGS_FILL struct mr_cli
static const struct mr_flag common_flags[] = {
    {MR_TEXT(brokers, "--bootstrap-server", "-b", "HOST:PORT[,...]",
             "Default: $MILLRACE_BROKERS, then localhost:9092")},
    {MR_TEXTS(settings, "--command-property", "-X", "KEY=VALUE", "A client setting; repeatable")},
    {MR_TEXT(settings_file, "--command-config", "-F", "FILE",
             "A .properties file of client settings")},
    {MR_SWITCH(help, "--help", "-h", "Show this help")},
    {MR_SWITCH(version, "--version", NULL, "Show the version")},
    {.option = {0}},
};
static const struct mr_flag json_flags[] = {
    {MR_SWITCH(json, "--json", NULL, "Use JSON, for scripts")},
    {.option = {0}},
};
static const struct mr_flag no_flags[] = {{.option = {0}}};

/* What follows the word in a command's name, or NULL if the name does not start with it. */
static const char *after_word(const char *name, const char *word)
{
    size_t len = strcspn(name, " ");
    return strlen(word) == len && strncmp(name, word, len) == 0 ? name + len + (name[len] == ' ')
                                                                : NULL;
}

static void print_overview(const char *group, FILE *out)
{
    fputs("Usage: millrace COMMAND [OPTION]...\n\nCommands:\n", out);
    for (size_t i = 0; i < MR_COUNT(commands); i++)
        if (!group || after_word(commands[i]->name, group))
            fprintf(out, "  %-24s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nEvery command takes:\n", out);
    mr_flags_print(json_flags, out);
    mr_flags_print(common_flags, out);
    if (!group)
        fputs("\nExamples:\n"
              "  millrace topics create orders --partitions 3\n"
              "  echo hello | millrace produce orders\n"
              "  millrace consume orders --from-beginning --exit-at-end\n",
              out);
    fputs("\n`millrace COMMAND --help` gives a command's options and examples.\n", out);
}

static void print_help(const struct mr_command *command, bool as_kafka,
                       const struct mr_flag_set *sets)
{
    printf("Usage: %s%s%s%s [OPTION]...\n\n%s.\n\nOptions:\n", as_kafka ? "" : "millrace ",
           command->name, command->operands ? " " : "", command->operands ? command->operands : "",
           command->summary);
    for (; sets->flags; sets++)
        mr_flags_print(sets->flags, stdout);
    printf("\n%s", command->details);
}

static const struct mr_command *find_kafka_command(const char *program)
{
    for (size_t i = 0; i < MR_COUNT(kafka_commands); i++) {
        size_t len = strlen(kafka_commands[i]->name);
        if (strncmp(program, kafka_commands[i]->name, len) == 0 &&
            (!program[len] || strcmp(program + len, ".sh") == 0))
            return kafka_commands[i];
    }
    return NULL;
}

/* Sets *found to the index of the command that the operands start with. If they name none, sets
 * *group when the first word starts several, and fails unless they merely stop short. */
static int find_command(struct mr_cli *cli, size_t *found, const char **group, struct mr_err *err)
{
    const char *first = cli->operands.items[0];
    const char *second = cli->operands.count > 1 ? cli->operands.items[1] : NULL;
    struct mr_guess first_guess = {.typed = first}, second_guess = {.typed = second};
    for (size_t i = 0; i < MR_COUNT(commands); i++) {
        const char *name = commands[i]->name, *rest = after_word(name, first);
        mr_guess_offer(&first_guess, mr_arena_copy(&cli->arena, name, strcspn(name, " ")));
        if (rest && (!*rest || (second && strcmp(rest, second) == 0))) {
            *found = i;
            return MR_OK;
        }
        if (rest)
            *group = first;
        if (rest && second)
            mr_guess_offer(&second_guess, rest);
    }
    if (!*group)
        return mr_usage_error(err, "unknown command \"%.100s\"%s", first,
                              mr_guess_hint(&first_guess, "--help lists them", &cli->arena));
    if (second)
        return mr_usage_error(err, "unknown command \"%s %.100s\"%s", first, second,
                              mr_guess_hint(&second_guess, "--help lists them", &cli->arena));
    return MR_OK;
}

static int check_operands(struct mr_cli *cli, const struct mr_command *command, struct mr_err *err)
{
    if (cli->operands.count < command->min_operands)
        return mr_usage_error(err, "something is missing; the usage is `millrace %s %s`",
                              command->name, command->operands);
    if (cli->operands.count > command->max_operands)
        return mr_usage_error(err, "unexpected argument \"%.100s\"; --help shows the usage",
                              cli->operands.items[command->max_operands]);
    struct mr_setting *checked;
    return mr_cli_parse_settings(cli, cli->settings, &checked, err);
}

static int run_command(struct mr_cli *cli, const struct mr_command *command, bool as_kafka,
                       char **words, struct mr_err *err)
{
    void *options = mr_arena_calloc(&cli->arena, 1, command->options_size);
    const struct mr_flag_set sets[] = {{command->flags ? command->flags : no_flags, options},
                                       {as_kafka ? no_flags : json_flags, cli},
                                       {common_flags, cli},
                                       {0}};
    cli->operands = cli->settings = (struct mr_words){0};
    if (mr_flags_parse(sets, words, &cli->arena, &cli->operands, err) != MR_OK)
        return err->code;
    if (cli->help)
        print_help(command, as_kafka, sets);
    if (cli->help || cli->version)
        return MR_OK;
    size_t name_words = as_kafka ? 0 : strchr(command->name, ' ') ? 2 : 1;
    for (; name_words && cli->operands.count; name_words--, cli->operands.count--)
        cli->operands.items++;
    if (check_operands(cli, command, err) != MR_OK ||
        (command->uses_admin && mr_cli_open_admin(cli, err) != MR_OK))
        return err->code;
    return command->run(cli, options, err);
}

static int run_millrace(struct mr_cli *cli, char **words, struct mr_err *err)
{
    if (*words && strcmp(*words, "help") == 0) {
        cli->help = true;
        words++;
    }
    /* The common flags may come before the command's name. This pass ends at the first flag that
     * is the command's own, by which time the name has been seen. */
    struct mr_err flag_error = {0};
    const struct mr_flag_set sets[] = {{json_flags, cli}, {common_flags, cli}, {0}};
    int flags_rc = mr_flags_parse(sets, words, &cli->arena, &cli->operands, &flag_error);

    size_t found = SIZE_MAX;
    const char *group = NULL;
    if (cli->operands.count && find_command(cli, &found, &group, err) != MR_OK)
        return err->code;
    if (found != SIZE_MAX)
        return run_command(cli, commands[found], false, words, err);
    if (flags_rc != MR_OK && !group) {
        *err = flag_error;
        return flags_rc;
    }
    if (cli->version)
        return MR_OK;
    print_overview(group, cli->help ? stdout : stderr);
    return cli->help ? MR_OK : mr_usage_error(err, "name one of the commands above");
}

int main(MR_UNUSED int argc, char **argv)
{
    /* If one of the three were closed, a socket would take its number and receive our output. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) < 0)
            return EXIT_FAILURE;

    struct mr_cli cli = {0};
    struct mr_err err = {0};
    const struct mr_command *kafka = find_kafka_command(program_invocation_short_name);
    int rc =
        kafka ? run_command(&cli, kafka, true, argv + 1, &err) : run_millrace(&cli, argv + 1, &err);
    if (rc == MR_OK && cli.version)
        printf("millrace %s\n", mr_version());
    if ((fflush(stdout) != 0 || ferror(stdout)) && rc == MR_OK)
        rc = mr_err_errno(&err, "write to standard output");
    if (rc != MR_OK)
        mr_complain("%s", err.message);
    mr_cli_free(&cli);
    if (cli.signal)
        mr_die_of(cli.signal);
    if (rc == MR_ERR_INVALID_ARGUMENT && !kafka) /* Kafka's tools have one code for all failures. */
        return EXIT_USAGE;
    return rc == MR_OK ? cli.status : EXIT_FAILURE;
}
