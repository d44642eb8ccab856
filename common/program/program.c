#include "common/program/program.h"

#include <signal.h>

#include "common/base/properties.h"
#include "common/base/say.h"
#include "common/program/environment.h"

enum { BAD_USAGE = 2 };

static const struct mr_flag
    config_flag = {"--config", "FILE", NULL, .doc = "Read settings from a .properties file."},
    environment_flag = {"--from-env", NULL, NULL,
                        .doc = "Read settings from KAFKA_ and KAFKA_CFG_ variables, as Kafka's "
                               "container images do. They win over --config."},
    check_flag = {"--check-config", NULL, NULL,
                  .doc = "Check the settings, print an address at which this machine would reach "
                         "the server, and exit."},
    set_flag = {"--set", "KEY=VALUE", NULL,
                .doc = "Give one setting. This and the flags win over --config and --from-env."},
    help_flag = {"--help", NULL, NULL, .doc = "Print this and exit."},
    version_flag = {"--version", NULL, NULL, .doc = "Print the version and exit."};
static const struct mr_flag *const common_flags[] = {
    &config_flag, &environment_flag, &set_flag, &check_flag, &help_flag, &version_flag};

/* The program's own flags and then the common ones. NULL after the last. */
static const struct mr_flag *flag_at(const struct mr_program *program, size_t position)
{
    for (const struct mr_flag *flag = program->flags; flag->name; flag++)
        if (!position--)
            return flag;
    return position < MR_COUNT(common_flags) ? common_flags[position] : NULL;
}

static const char *undashed(const char *name)
{
    return name + strspn(name, "-");
}

static void print_help(const struct mr_setup *setup)
{
    const struct mr_program *program = setup->program;
    printf("%s\n\nFlags:\n", program->usage);
    const struct mr_flag *flag;
    for (size_t i = 0; (flag = flag_at(program, i)); i++)
        printf("  --%s%s%s\n      %s\n", undashed(flag->name), flag->value_name ? " " : "",
               flag->value_name ? flag->value_name : "", flag->doc);
    for (size_t i = 0; setup->tables[i]; i++) {
        printf("\n%s:\n", program->groups[i].title);
        mr_options_print_help(setup->tables[i], stdout);
    }
}

struct argument {
    const struct mr_flag *flag;
    const char *value;
    char **more, **more_end;
};

/* Takes --name VALUE or --name=VALUE from the NULL-terminated words. */
static int take_argument(const struct mr_setup *setup, char ***words, struct argument *out,
                         struct mr_err *err)
{
    const char *word = *(*words)++, *equals = strchr(word, '=');
    const char *name = mr_arena_copy(setup->arena, word, strcspn(word, "="));
    const struct mr_flag *flag, *nearest = &help_flag;
    for (size_t i = 0; strcmp(name, "-h") != 0 && (flag = flag_at(setup->program, i)); i++)
        if (mr_edit_distance(undashed(name), undashed(flag->name)) <
            mr_edit_distance(undashed(name), undashed(nearest->name)))
            nearest = flag;
    *out = (struct argument){nearest, .value = equals ? equals + 1 : "true"};
    if (*word != '-')
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "unexpected argument \"%.100s\"; a settings file goes after --config",
                          word);
    if (strcmp(name, "-h") != 0 && strcmp(undashed(name), undashed(nearest->name)) != 0)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                          "unknown flag %.100s; the nearest is --%s, and --help lists them all",
                          name, undashed(nearest->name));
    if (nearest->value_name && !equals) {
        if (!**words || strncmp(**words, "--", 2) == 0)
            return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "%s needs a value: %s %s", name, name,
                              nearest->value_name);
        out->value = *(*words)++;
    }
    for (out->more = *words; nearest->values && **words && ***words != '-';)
        ++*words;
    out->more_end = *words;
    return MR_OK;
}

struct file {
    struct mr_setup *setup;
    const char *path;
    int line;
};

static int apply_line(void *context, const char *key, const char *value, struct mr_err *err)
{
    const struct file *file = context;
    return mr_setup_set(file->setup, key, value,
                        mr_arena_printf(file->setup->arena, "%s:%d", file->path, file->line), err);
}

static int apply_file(struct mr_setup *setup, const struct argument *argument, struct mr_err *err)
{
    if (argument->flag != &config_flag)
        return MR_OK;
    struct file file = {setup, argument->value, 0};
    setup->layer++;
    return mr_properties_read_lines(file.path, setup->arena, &file.line, apply_line, &file, err);
}

static int apply_environment(struct mr_setup *setup, const struct argument *argument,
                             struct mr_err *err)
{
    return argument->flag == &environment_flag ? mr_environment_read(setup, err) : MR_OK;
}

static int apply_flag(struct mr_setup *setup, const struct argument *argument, struct mr_err *err)
{
    struct mr_words *values = argument->flag->values;
    if (values) {
        mr_words_add(values, argument->value, setup->arena);
        for (char **word = argument->more; word < argument->more_end; word++)
            mr_words_add(values, *word, setup->arena);
    }
    if (argument->flag->setting)
        return mr_setup_set(setup, argument->flag->setting, argument->value, NULL, err);
    if (argument->flag != &set_flag)
        return MR_OK;
    const char *pair = argument->value, *equals = strchr(pair, '=');
    if (!equals)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "--set takes KEY=VALUE, not \"%.100s\"",
                          pair);
    return mr_setup_set(setup, mr_arena_copy(setup->arena, pair, (size_t)(equals - pair)),
                        equals + 1, NULL, err);
}

static int answer_question(struct mr_setup *setup, const struct argument *argument,
                           MR_UNUSED struct mr_err *err)
{
    if (argument->flag == &help_flag)
        print_help(setup);
    else if (argument->flag == &version_flag)
        printf("%s %s\n", setup->program->name, PACKAGE_VERSION);
    else
        return MR_OK;
    exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int read_arguments(struct mr_setup *setup, char **argv, bool *only_checks,
                          struct mr_err *err)
{
    static int (*const passes[])(struct mr_setup *, const struct argument *, struct mr_err *) = {
        answer_question, apply_file, apply_environment, apply_flag};
    bool uses_environment = false;
    for (size_t i = 0; i < MR_COUNT(passes); i++) {
        setup->layer++;
        for (char **words = argv + 1; *words;) {
            struct argument argument;
            if (take_argument(setup, &words, &argument, err) != MR_OK ||
                passes[i](setup, &argument, err) != MR_OK)
                return mr_err_failed(err);
            uses_environment |= argument.flag == &environment_flag;
            *only_checks |= argument.flag == &check_flag;
        }
    }
    return uses_environment ? mr_environment_finish(setup, err) : MR_OK;
}

void mr_program_configure(const struct mr_program *program, char **argv, struct mr_arena *arena)
{
    struct mr_setup setup;
    mr_setup_init(&setup, program, arena);
    struct mr_address listen;
    struct mr_err err;
    bool only_checks = false;
    int rc = read_arguments(&setup, argv, &only_checks, &err);
    if (rc == MR_OK && (rc = program->check(program->groups[0].config, &listen, &err)) != MR_OK)
        mr_setup_locate(&setup, &err);
    if (rc != MR_OK) {
        mr_error("%s", err.message);
        exit(BAD_USAGE);
    }
    if (setup.ignored[1])
        mr_info("ignored settings of Kafka's that mean nothing here:%.*s",
                (int)strlen(setup.ignored) - 1, setup.ignored);
    if (only_checks) {
        if (mr_address_is_wildcard(&listen))
            snprintf(listen.host, sizeof listen.host, "127.0.0.1");
        puts(mr_address_text(&listen).text);
        exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
}

struct run {
    struct mr_loop *loop;
    bool was_signalled;
};

static void on_signal(MR_UNUSED int number, MR_UNUSED short what, void *argument)
{
    struct run *run = argument;
    run->was_signalled = true;
    mr_loop_stop(run->loop);
}

bool mr_program_run(struct mr_loop *loop)
{
    struct run run = {loop, false};
    static const int numbers[] = {SIGTERM, SIGINT};
    struct event events[MR_COUNT(numbers)];
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < MR_COUNT(numbers); i++) {
        evsignal_assign(&events[i], mr_loop_base(loop), numbers[i], on_signal, &run);
        MR_ASSERT(event_add(&events[i], NULL) == 0);
    }
    mr_loop_run(loop);
    for (size_t i = 0; i < MR_COUNT(numbers); i++)
        event_del(&events[i]);
    return run.was_signalled;
}
