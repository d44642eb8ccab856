#include "clients/cli/flags.h"

#include <ctype.h>

void mr_guess_offer(struct mr_guess *guess, const char *word)
{
    size_t len = strlen(guess->typed), distance = mr_edit_distance(guess->typed, word);
    if (len > 3 && strncmp(guess->typed, word, len) == 0)
        distance = MR_MIN(distance, 2);
    if (distance <= 1 + len / 4 && (!guess->best || distance < guess->distance)) {
        guess->best = word;
        guess->distance = distance;
    }
}

const char *mr_guess_hint(const struct mr_guess *guess, const char *advice, struct mr_arena *arena)
{
    return guess->best ? mr_arena_printf(arena, "; did you mean %s?", guess->best)
                       : mr_arena_printf(arena, "; %s", advice);
}

int mr_split_setting(const char *text, struct mr_arena *arena, const char **key, const char **value,
                     struct mr_err *err)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return mr_usage_error(err, "write the setting \"%.100s\" as KEY=VALUE", text);
    *key = mr_arena_copy(arena, text, (size_t)(equals - text));
    *value = equals + 1;
    return MR_OK;
}

int mr_unescape(const char *text, struct mr_arena *arena, struct mr_bytes *out, struct mr_err *err)
{
    static const char letters[] = "nrt0\\", bytes[] = "\n\r\t\0\\";
    if (!text)
        return MR_OK;
    char *start = mr_arena_strdup(arena, text), *end = start;
    for (const char *c = text; *c; c++) {
        const char *letter = c[1] ? strchr(letters, c[1]) : NULL;
        if (*c != '\\') {
            *end++ = *c;
        } else if (letter) {
            *end++ = bytes[letter - letters];
            c++;
        } else if (c[1] == 'x' && isxdigit((uint8_t)c[2]) && isxdigit((uint8_t)c[3])) {
            *end++ = (char)strtol((char[]){c[2], c[3], 0}, NULL, 16);
            c += 3;
        } else {
            return mr_usage_error(
                err, "%.2s is not an escape; use \\n, \\r, \\t, \\0, \\xHH or \\\\", c);
        }
    }
    *out = MR_BYTES(start, (size_t)(end - start));
    return MR_OK;
}

struct parser {
    const struct mr_flag_set *sets;
    char *const *next;
    struct mr_arena *arena;
};

static const struct mr_flag *find(const struct parser *p, const char *name, void **values,
                                  struct mr_err *err)
{
    struct mr_guess guess = {.typed = name};
    for (const struct mr_flag_set *set = p->sets; set->flags; set++) {
        for (const struct mr_flag *flag = set->flags; flag->option.name; flag++) {
            const char *alias = flag->option.alias;
            if (strcmp(flag->option.name, name) == 0 || (alias && strcmp(alias, name) == 0)) {
                *values = set->values;
                return flag;
            }
            mr_guess_offer(&guess, flag->option.name);
        }
    }
    mr_err_format(err, MR_ERR_INVALID_ARGUMENT, "unknown option %.100s%s", name,
                  mr_guess_hint(&guess, "--help lists the options", p->arena));
    return NULL;
}

/* The value is NULL if none was joined to the flag. */
static int store(struct parser *p, const struct mr_flag *flag, void *values, const char *value,
                 struct mr_err *err)
{
    if (!value && !flag->argument)
        value = "true";
    if (!value && flag->implied && (!*p->next || **p->next == '-'))
        value = flag->implied;
    if (!value &&
        (!*p->next || (strncmp(*p->next, "--", 2) == 0 && isalpha((uint8_t)(*p->next)[2]))))
        return mr_usage_error(err, "%s needs a value, as in %s %s", flag->option.name,
                              flag->option.name, flag->argument);
    if (!value)
        value = *p->next++;
    if (flag->repeats)
        mr_words_add((void *)((char *)values + flag->option.field), value, p->arena);
    else if (mr_option_set(&flag->option, values, value, err) != MR_OK)
        return err->code = MR_ERR_INVALID_ARGUMENT;
    return MR_OK;
}

static int parse_long(struct parser *p, const char *word, struct mr_err *err)
{
    void *values;
    size_t len = strcspn(word, "=");
    const struct mr_flag *flag = find(p, mr_arena_copy(p->arena, word, len), &values, err);
    return flag ? store(p, flag, values, word[len] ? word + len + 1 : NULL, err) : err->code;
}

static int parse_letters(struct parser *p, const char *letters, struct mr_err *err)
{
    for (; *letters; letters++) {
        void *values;
        const struct mr_flag *flag = find(p, (char[]){'-', *letters, 0}, &values, err);
        if (!flag)
            return err->code;
        if (flag->argument)
            return store(p, flag, values, letters[1] ? letters + 1 : NULL, err);
        if (store(p, flag, values, NULL, err) != MR_OK)
            return err->code;
    }
    return MR_OK;
}

int mr_flags_parse(const struct mr_flag_set *sets, char *const *words, struct mr_arena *arena,
                   struct mr_words *operands, struct mr_err *err)
{
    for (const struct mr_flag_set *set = sets; set->flags; set++)
        for (const struct mr_flag *flag = set->flags; flag->option.name; flag++)
            if (flag->option.type == MR_OPTION_INT)
                memcpy((char *)set->values + flag->option.field, &(int64_t){-1}, sizeof(int64_t));

    struct parser p = {sets, words, arena};
    int rc = MR_OK;
    for (bool only_operands = false; rc == MR_OK && *p.next;) {
        const char *word = *p.next++;
        if (only_operands || word[0] != '-' || !word[1])
            mr_words_add(operands, word, arena);
        else if (strcmp(word, "--") == 0)
            only_operands = true;
        else
            rc = word[1] == '-' ? parse_long(&p, word, err) : parse_letters(&p, word + 1, err);
    }
    return rc;
}

void mr_flags_print(const struct mr_flag *flags, FILE *out)
{
    enum { DOC_COLUMN = 32 };
    for (const struct mr_flag *flag = flags; flag->option.name; flag++) {
        const char *alias = flag->option.alias;
        int width = fprintf(out, "  %s%s%s %s", alias ? alias : "", alias ? ", " : "    ",
                            flag->option.name, flag->argument ? flag->argument : "");
        if (width >= DOC_COLUMN - 1)
            width = fprintf(out, "\n") - 1;
        fprintf(out, "%*s%s\n", DOC_COLUMN - width, "", flag->option.doc);
    }
}
