#include "common/base/options.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

bool mr_parse_int(const char *text, int64_t min, int64_t max, int64_t *out)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || end == text || end[strspn(end, " \t")] || value < min || value > max)
        return false;
    *out = value;
    return true;
}

size_t mr_edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 100 };
    size_t a_len = strnlen(a, LONGEST), b_len = strnlen(b, LONGEST), row[LONGEST + 1];
    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_len; j++) {
            size_t replace = diagonal + (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
            diagonal = row[j];
            row[j] = MR_MIN(replace, MR_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_len];
}

void mr_words_add(struct mr_words *words, const char *word, struct mr_arena *arena)
{
    if (!(words->count & (words->count - 1))) {
        const char **more = MR_ARENA_NEW(arena, const char *, 2 * words->count + 1);
        for (size_t i = 0; i < words->count; i++)
            more[i] = words->items[i];
        words->items = more;
    }
    words->items[words->count++] = word;
}

/* The index of a word among "a|b|c", or -1. */
static int find_choice(const char *choices, const char *word, size_t len)
{
    for (; len && isspace((uint8_t)*word); len--)
        word++;
    while (len && isspace((uint8_t)word[len - 1]))
        len--;
    for (int index = 0; *choices; index++) {
        size_t choice_len = strcspn(choices, "|");
        if (choice_len == len && strncasecmp(choices, word, len) == 0)
            return index;
        choices += choice_len + (choices[choice_len] == '|');
    }
    return -1;
}

static bool parse_list(const char *choices, const char *value, int *bits)
{
    int found = 0;
    while (*value) {
        size_t len = strcspn(value, ",");
        int index = find_choice(choices, value, len);
        if (index < 0)
            return false;
        found |= 1 << index;
        value += len + (value[len] == ',');
    }
    *bits = found;
    return true;
}

static bool parse(const struct mr_option *option, void *field, const char *value)
{
    switch (option->type) {
    case MR_OPTION_INT: return mr_parse_int(value, option->min, option->max, field);
    case MR_OPTION_SECRET:
    case MR_OPTION_TEXT: *(const char **)field = value; return true;
    case MR_OPTION_LIST: return parse_list(option->choices, value, field);
    case MR_OPTION_BOOL: {
        int index = find_choice("false|true", value, strlen(value));
        if (index >= 0)
            *(bool *)field = index;
        return index >= 0;
    }
    case MR_OPTION_CHOICE: {
        int index = find_choice(option->choices, value, strlen(value));
        if (index >= 0)
            *(int *)field = index;
        return index >= 0;
    }
    case MR_OPTION_RATIO: {
        char *end;
        double ratio = strtod(value, &end);
        bool valid = end != value && !*end && ratio >= 0 && ratio <= 1;
        if (valid)
            *(double *)field = ratio;
        return valid;
    }
    }
    return false;
}

struct wanted {
    char text[160];
};

static struct wanted describe_values(const struct mr_option *option)
{
    struct wanted out = {""};
    switch (option->type) {
    case MR_OPTION_BOOL: return (struct wanted){"true or false"};
    case MR_OPTION_SECRET:
    case MR_OPTION_TEXT: return (struct wanted){"text"};
    case MR_OPTION_RATIO: return (struct wanted){"a number from 0 to 1"};
    case MR_OPTION_INT:
        if (option->max == INT64_MAX)
            snprintf(out.text, sizeof out.text, "a whole number from %" PRId64, option->min);
        else
            snprintf(out.text, sizeof out.text, "a whole number from %" PRId64 " to %" PRId64,
                     option->min, option->max);
        break;
    case MR_OPTION_CHOICE:
    case MR_OPTION_LIST: {
        char *end = stpcpy(out.text, option->type == MR_OPTION_LIST ? "a list of " : "one of ");
        for (const char *c = option->choices; *c && end < out.text + sizeof out.text - 3; c++)
            end = *c == '|' ? stpcpy(end, ", ") : mempcpy(end, c, 1);
        break;
    }
    }
    return out;
}

int mr_option_set(const struct mr_option *option, void *config, const char *value,
                  struct mr_err *err)
{
    if (parse(option, (char *)config + option->field, value))
        return MR_OK;
    return mr_err_set(err, MR_ERR_INVALID_CONFIG, "%s must be %s, not \"%.100s\"", option->name,
                      describe_values(option).text, value);
}

void mr_options_init(const struct mr_option *table, void *config)
{
    for (const struct mr_option *option = table; option->name; option++)
        if (option->initial)
            MR_ASSERT(parse(option, (char *)config + option->field, option->initial));
}

const struct mr_option *mr_options_find(const struct mr_option *table, const char *name)
{
    for (const struct mr_option *option = table; option->name; option++)
        if (strcmp(option->name, name) == 0 || (option->alias && strcmp(option->alias, name) == 0))
            return option;
    return NULL;
}

const struct mr_option *mr_options_by_alias(const struct mr_option *table, struct mr_arena *arena)
{
    size_t count = 0;
    while (table[count].name)
        count++;
    struct mr_option *renamed = MR_ARENA_NEW(arena, struct mr_option, count + 1), *next = renamed;
    for (const struct mr_option *option = table; option->name; option++) {
        if (option->alias) {
            *next = *option;
            next->name = option->alias;
            next++->alias = NULL;
        }
    }
    return renamed;
}

const char *mr_options_nearest(const struct mr_option *const *tables, const char *name)
{
    const char *nearest = "";
    size_t best = SIZE_MAX;
    for (; *tables; tables++) {
        for (const struct mr_option *option = *tables; option->name; option++) {
            const char *names[] = {option->name, option->alias};
            for (size_t i = 0; i < 2 && names[i]; i++) {
                size_t distance = mr_edit_distance(name, names[i]);
                if (distance < best) {
                    best = distance;
                    nearest = names[i];
                }
            }
        }
    }
    return nearest;
}

int mr_options_refuse(const char *name, const char *nearest, struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_INVALID_CONFIG, "unknown setting \"%.100s\"; the nearest is %s",
                      name, nearest);
}

int mr_options_unknown(const struct mr_option *const *tables, const char *name, struct mr_err *err)
{
    return mr_options_refuse(name, mr_options_nearest(tables, name), err);
}

int mr_options_set(const struct mr_option *table, void *config, const char *name, const char *value,
                   struct mr_err *err)
{
    const struct mr_option *option = mr_options_find(table, name);
    if (!option)
        return mr_options_unknown((const struct mr_option *[]){table, NULL}, name, err);
    return mr_option_set(option, config, value, err);
}

static const char *join_choices(const char *choices, int bits, struct mr_arena *arena)
{
    const char *joined = "";
    for (; *choices; bits >>= 1) {
        int len = (int)strcspn(choices, "|");
        if (bits & 1)
            joined = mr_arena_printf(arena, "%s%s%.*s", joined, *joined ? "," : "", len, choices);
        choices += len + (choices[len] == '|');
    }
    return joined;
}

const char *mr_option_get(const struct mr_option *option, const void *config,
                          struct mr_arena *arena)
{
    const void *field = (const char *)config + option->field;
    switch (option->type) {
    case MR_OPTION_BOOL: return *(const bool *)field ? "true" : "false";
    case MR_OPTION_INT: return mr_arena_printf(arena, "%" PRId64, *(const int64_t *)field);
    case MR_OPTION_SECRET: return NULL;
    case MR_OPTION_TEXT: return *(const char *const *)field;
    case MR_OPTION_CHOICE: return join_choices(option->choices, 1 << *(const int *)field, arena);
    case MR_OPTION_LIST: return join_choices(option->choices, *(const int *)field, arena);
    case MR_OPTION_RATIO: return mr_arena_printf(arena, "%g", *(const double *)field);
    }
    return NULL;
}

void mr_options_print_help(const struct mr_option *table, FILE *out)
{
    for (const struct mr_option *option = table; option->name; option++) {
        fprintf(out, "  %s=%s", option->name, option->initial ? option->initial : "");
        if (option->alias)
            fprintf(out, "  (also %s)", option->alias);
        fprintf(out, "\n      %s\n", option->doc);
    }
}

void mr_options_print_markdown(const struct mr_option *table, FILE *out)
{
    fputs("| Setting | Default | Values | Meaning |\n|---|---|---|---|\n", out);
    for (const struct mr_option *option = table; option->name; option++) {
        fprintf(out, "| `%s`", option->name);
        if (option->alias)
            fprintf(out, ", `%s`", option->alias);
        fprintf(out, " | %s | %s | %s |\n", option->initial ? option->initial : "",
                describe_values(option).text, option->doc);
    }
}
