#include "common/program/program.h"

#include <ctype.h>
#include <signal.h>

#include "common/base/properties.h"
#include "common/base/say.h"
#include "common/program/kafka_keys.h"

enum { MAX_GROUPS = 8, BAD_USAGE = 2 };

/* Kafka's coarser ways to give a duration. Of those for one setting, the first given here wins. */
static const struct duration {
    const char *key, *setting;
    int64_t unit_ms;
} durations[] = {
    {"log.retention.ms", "log.retention.ms", 1},
    {"log.retention.minutes", "log.retention.ms", 60000},
    {"log.retention.hours", "log.retention.ms", 3600000},
    {"log.roll.ms", "log.roll.ms", 1},
    {"log.roll.hours", "log.roll.ms", 3600000},
};

struct setup {
    const struct mr_program *program;
    struct mr_arena *arena;
    const struct mr_option *tables[MAX_GROUPS + 1]; /* One for each group. */
    bool durations_given[MR_COUNT(durations)];
    const char *listeners, *advertised_listeners, *protocols;
    const char *ignored; /* Each key between spaces. */
};

static const struct mr_option *find(const struct setup *setup, const char *key, void **config)
{
    for (size_t i = 0; setup->tables[i]; i++) {
        const struct mr_option *option = mr_options_find(setup->tables[i], key);
        *config = setup->program->groups[i].config;
        if (option)
            return option;
    }
    return NULL;
}

static int set_duration(struct setup *setup, size_t row, const char *value, struct mr_err *err)
{
    const struct duration *duration = &durations[row];
    int64_t count;
    if (!mr_parse_int(value, -1, INT64_MAX / duration->unit_ms, &count))
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%s must be a whole number from -1, not \"%.100s\"", duration->key,
                          value);
    setup->durations_given[row] = true;
    for (size_t i = 0; i < row; i++)
        if (setup->durations_given[i] && strcmp(durations[i].setting, duration->setting) == 0)
            return MR_OK;
    void *config = NULL;
    const struct mr_option *option = find(setup, duration->setting, &config);
    int64_t ms = count < 0 ? count : count * duration->unit_ms;
    return mr_option_set(option, config, mr_arena_printf(setup->arena, "%" PRId64, ms), err);
}

static int set_foreign(struct setup *setup, const char *key, const char *value, struct mr_err *err)
{
    switch (mr_kafka_key_kind(key, value)) {
    case MR_KAFKA_KEY_UNKNOWN: return mr_options_unknown(setup->tables, key, err);
    case MR_KAFKA_KEY_SECURITY:
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "%.100s is a security setting that this version cannot honour; remove "
                          "it to run without that protection",
                          key);
    case MR_KAFKA_KEY_HARMLESS: break;
    }
    if (!strstr(setup->ignored, mr_arena_printf(setup->arena, " %s ", key)))
        setup->ignored = mr_arena_printf(setup->arena, "%s%s ", setup->ignored, key);
    return MR_OK;
}

static int set(void *context, const char *key, const char *value, struct mr_err *err)
{
    struct setup *setup = context;
    size_t len = strlen(value);
    while (len && isspace((uint8_t)value[len - 1]))
        len--;
    value = mr_arena_copy(setup->arena, value, len);

    if (strcmp(key, "listeners") == 0)
        setup->listeners = value;
    else if (strcmp(key, "advertised.listeners") == 0)
        setup->advertised_listeners = value;
    else if (strcmp(key, "listener.security.protocol.map") == 0)
        setup->protocols = value;

    void *config;
    for (size_t i = 0; i < MR_COUNT(durations); i++)
        if (strcmp(key, durations[i].key) == 0 && find(setup, durations[i].setting, &config))
            return set_duration(setup, i, value, err);
    const struct mr_option *option = find(setup, key, &config);
    return option ? mr_option_set(option, config, value, err) : set_foreign(setup, key, value, err);
}

static const struct mr_flag
    config_flag = {"--config", "FILE", NULL, .doc = "Read settings from a .properties file."},
    set_flag = {"--set", "KEY=VALUE", NULL,
                .doc = "Give one setting. This and the flags win over --config."},
    help_flag = {"--help", NULL, NULL, .doc = "Print this and exit."},
    version_flag = {"--version", NULL, NULL, .doc = "Print the version and exit."};
static const struct mr_flag *const common_flags[] = {&config_flag, &set_flag, &help_flag,
                                                     &version_flag};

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

static void print_help(const struct setup *setup)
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
static int take_argument(const struct setup *setup, char ***words, struct argument *out,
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

static int apply_file(struct setup *setup, const struct argument *argument, struct mr_err *err)
{
    if (argument->flag != &config_flag)
        return MR_OK;
    return mr_properties_read(argument->value, setup->arena, set, setup, err);
}

static int apply_flag(struct setup *setup, const struct argument *argument, struct mr_err *err)
{
    struct mr_words *values = argument->flag->values;
    if (values) {
        mr_words_add(values, argument->value, setup->arena);
        for (char **word = argument->more; word < argument->more_end; word++)
            mr_words_add(values, *word, setup->arena);
    }
    if (argument->flag->setting)
        return set(setup, argument->flag->setting, argument->value, err);
    if (argument->flag != &set_flag)
        return MR_OK;
    const char *pair = argument->value, *equals = strchr(pair, '=');
    if (!equals)
        return mr_err_set(err, MR_ERR_INVALID_ARGUMENT, "--set takes KEY=VALUE, not \"%.100s\"",
                          pair);
    return set(setup, mr_arena_copy(setup->arena, pair, (size_t)(equals - pair)), equals + 1, err);
}

static int answer_question(struct setup *setup, const struct argument *argument,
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

static int read_arguments(struct setup *setup, char **argv, struct mr_err *err)
{
    static int (*const passes[])(struct setup *, const struct argument *,
                                 struct mr_err *) = {answer_question, apply_file, apply_flag};
    for (size_t i = 0; i < MR_COUNT(passes); i++) {
        memset(setup->durations_given, 0, sizeof setup->durations_given);
        for (char **words = argv + 1; *words;) {
            struct argument argument;
            if (take_argument(setup, &words, &argument, err) != MR_OK ||
                passes[i](setup, &argument, err) != MR_OK)
                return mr_err_failed(err);
        }
    }
    int rc = mr_kafka_listeners_check(setup->listeners, setup->protocols, err);
    if (rc == MR_OK)
        rc = mr_kafka_listeners_check(setup->advertised_listeners, setup->protocols, err);
    return rc;
}

void mr_program_configure(const struct mr_program *program, int argc, char **argv,
                          struct mr_arena *arena)
{
    struct setup setup = {program,         arena,
                          .listeners = "", .advertised_listeners = "",
                          .protocols = "", .ignored = " "};
    for (size_t i = 0; program->groups[i].options; i++) {
        const struct mr_settings_group *group = &program->groups[i];
        MR_ASSERT(i < MAX_GROUPS);
        mr_options_init(group->options, group->config);
        setup.tables[i] =
            group->by_alias ? mr_options_by_alias(group->options, arena) : group->options;
    }
    struct mr_err err;
    if (argc > 1 && read_arguments(&setup, argv, &err) != MR_OK) {
        mr_error("%s", err.message);
        exit(BAD_USAGE);
    }
    if (setup.ignored[1])
        mr_info("ignored settings of Kafka's that mean nothing here:%.*s",
                (int)strlen(setup.ignored) - 1, setup.ignored);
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
