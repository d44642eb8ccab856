#include "clients/cli/cli.h"

#include <regex.h>

#include "common/base/bytes.h"
#include "common/base/properties.h"

void mr_cli_set(struct mr_cli *cli, const char *key, const char *value)
{
    if (value)
        mr_words_add(&cli->settings, mr_arena_printf(&cli->arena, "%s=%s", key, value),
                     &cli->arena);
}

static int note_setting(void *wanted, const char *key, const char *value,
                        MR_UNUSED struct mr_err *err)
{
    struct mr_setting *setting = wanted;
    if (strcmp(key, setting->name) == 0)
        setting->value = value;
    return MR_OK;
}

static void read_settings(struct mr_cli *cli, const char *file, struct mr_setting *wanted)
{
    struct mr_err err; /* The library reads the file too, and reports what is wrong with it. */
    if (file && mr_properties_read(file, &cli->arena, note_setting, wanted, &err) != MR_OK)
        wanted->value = NULL;
}

const char *mr_cli_setting(struct mr_cli *cli, const char *key)
{
    struct mr_setting wanted = {.name = key}, *given;
    read_settings(cli, cli->settings_file, &wanted);
    struct mr_err err;
    size_t count =
        mr_cli_parse_settings(cli, cli->settings, &given, &err) ? 0 : cli->settings.count;
    for (size_t i = 0; i < count; i++) {
        note_setting(&wanted, given[i].name, given[i].value, &err);
        if (strcmp(given[i].name, "config.file") == 0)
            read_settings(cli, given[i].value, &wanted);
    }
    return wanted.value;
}

static void put_option(struct mr_buf *text, const char *key, size_t key_len, const char *value)
{
    mr_put_bytes(text, key, key_len);
    mr_put_bytes(text, "=\"", 2);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            mr_put8(text, '\\');
        mr_put8(text, *value);
    }
    mr_put_bytes(text, "\" ", 2);
}

static void put_named(struct mr_buf *text, const char *key, const char *value)
{
    if (value)
        put_option(text, key, strlen(key), value);
}

static void put_pairs(struct mr_buf *text, struct mr_words pairs)
{
    for (size_t i = 0; i < pairs.count; i++) {
        size_t key_len = strcspn(pairs.items[i], "=");
        MR_ASSERT(pairs.items[i][key_len]);
        put_option(text, pairs.items[i], key_len, pairs.items[i] + key_len + 1);
    }
}

const char *mr_cli_client_options(struct mr_cli *cli)
{
    const char *from_environment = getenv("MILLRACE_BROKERS");
    struct mr_buf text = {0};
    if (from_environment && *from_environment)
        put_named(&text, "bootstrap.servers", from_environment);
    put_pairs(&text, cli->defaults);
    put_named(&text, "config.file", cli->settings_file);
    put_pairs(&text, cli->settings);
    put_named(&text, "bootstrap.servers", cli->brokers);
    const char *options = mr_arena_copy(&cli->arena, text.data, text.len);
    mr_buf_free(&text);
    return options;
}

int mr_cli_open_admin(struct mr_cli *cli, struct mr_err *err)
{
    if (!cli->admin)
        cli->admin = mr_admin_open(mr_cli_client_options(cli), err);
    return cli->admin ? MR_OK : mr_err_failed(err);
}

int mr_cli_explain_topic(struct mr_cli *cli, const char *topic, struct mr_err *err)
{
    struct mr_err ignored;
    if (err->code != MR_ERR_UNKNOWN_TOPIC_OR_PARTITION || mr_cli_open_admin(cli, &ignored) != MR_OK)
        return mr_err_failed(err);
    const struct mr_topic_list *list = mr_admin_list_topics(cli->admin, &ignored);
    struct mr_guess guess = {.typed = topic};
    for (size_t i = 0; list && i < list->count; i++)
        mr_guess_offer(&guess, list->topics[i].name);
    if (list && !(guess.best && strcmp(guess.best, topic) == 0))
        mr_err_format(
            err, err->code, "topic \"%.250s\" does not exist%s", topic,
            mr_guess_hint(&guess, "`millrace topics list` shows those that do", &cli->arena));
    mr_result_free(list);
    return mr_err_failed(err);
}

int mr_cli_match_topics(struct mr_cli *cli, const char *pattern, const struct mr_topic_list *list,
                        bool **matches, struct mr_err *err)
{
    struct mr_buf text = {0};
    for (const char *c = pattern; *c; c++) {
        if (c[0] == '\\' && c[1] == 'd') { /* POSIX lacks it, and would take it for a "d". */
            mr_put_bytes(&text, "[0-9]", 5);
            c++;
        } else {
            mr_put8(&text, *c);
        }
    }
    mr_put8(&text, '\0');
    regex_t regex;
    int problem = regcomp(&regex, (char *)text.data, REG_EXTENDED);
    mr_buf_free(&text);
    if (problem)
        return mr_usage_error(err, "%.200s is an invalid regex; use POSIX's extended syntax",
                              pattern);
    *matches = MR_ARENA_NEW(&cli->arena, bool, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->topics[i].name;
        regmatch_t longest;
        (*matches)[i] =
            regexec(&regex, name, 1, &longest, 0) == 0 && !longest.rm_so && !name[longest.rm_eo];
    }
    regfree(&regex);
    return MR_OK;
}

int mr_cli_parse_settings(struct mr_cli *cli, struct mr_words words, struct mr_setting **settings,
                          struct mr_err *err)
{
    struct mr_setting *each = *settings = MR_ARENA_NEW(&cli->arena, struct mr_setting, words.count);
    for (size_t i = 0; i < words.count; i++, each++)
        if (mr_split_setting(words.items[i], &cli->arena, &each->name, &each->value, err) != MR_OK)
            return mr_err_failed(err);
    return MR_OK;
}

void mr_cli_free(struct mr_cli *cli)
{
    mr_admin_close(cli->admin);
    mr_arena_free(&cli->arena);
}
