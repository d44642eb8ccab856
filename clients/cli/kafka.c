#include "clients/cli/kafka.h"

#include "common/base/properties.h"

int mr_kafka_match_topics(struct mr_cli *cli, const char *pattern, const struct mr_topic_list *list,
                          bool **matches, struct mr_err *err)
{
    char *text = mr_arena_strdup(&cli->arena, pattern ? pattern : ".*"), *end = text;
    for (const char *c = text; *c; c++)
        if (!strchr(" \"'", *c))
            *end++ = *c == ',' ? '|' : *c;
    *end = '\0';
    return mr_cli_match_topics(cli, text, list, matches, err);
}

struct target {
    const struct mr_option *table;
    void *config;
};

static int set_property(void *context, const char *key, const char *value, struct mr_err *err)
{
    struct target *target = context;
    return mr_options_set(target->table, target->config, key, value, err);
}

int mr_kafka_console_setup(struct mr_cli *cli, const struct mr_console_options *options,
                           const struct mr_option *table, void *config, struct mr_err *err)
{
    struct mr_setting *pairs;
    if (mr_cli_parse_settings(cli, options->client_settings, &pairs, err) != MR_OK)
        return err->code;
    for (size_t i = 0; i < options->client_settings.count; i++)
        mr_cli_set(cli, pairs[i].name, pairs[i].value);
    if (options->client_file)
        cli->settings_file = options->client_file;

    struct target target = {table, config};
    mr_options_init(table, config);
    if ((options->properties_file &&
         mr_properties_read(options->properties_file, &cli->arena, set_property, &target, err)) ||
        mr_cli_parse_settings(cli, options->properties, &pairs, err) != MR_OK)
        return err->code;
    for (size_t i = 0; i < options->properties.count; i++)
        if (set_property(&target, pairs[i].name, pairs[i].value, err) != MR_OK)
            return err->code;
    return MR_OK;
}

int mr_kafka_check_class(const char *name, const char *built_in, struct mr_err *err)
{
    const char *dot = name ? strrchr(name, '.') : NULL;
    const struct mr_option choice = {
        .name = "Java classes cannot be loaded: it", .type = MR_OPTION_CHOICE, .choices = built_in};
    return name ? mr_option_set(&choice, &(int){0}, dot ? dot + 1 : name, err) : MR_OK;
}
