#include "clients/cli/cli.h"

#include "common/base/bytes.h"

void mr_cli_set(struct mr_cli *cli, const char *key, const char *value)
{
    if (value)
        mr_words_add(&cli->settings, mr_arena_printf(&cli->arena, "%s=%s", key, value),
                     &cli->arena);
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
