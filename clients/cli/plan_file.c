#include "clients/cli/plan_file.h"

#include <strings.h>

#include "common/base/options.h"

enum { MOST_FIELDS = 4 };

#define refuse(err, ...) mr_err_set((err), MR_ERR_INVALID_CONFIG, __VA_ARGS__)

struct parser {
    char *at; /* In a copy, which fields are written over. */
    size_t line;
    char separator; /* Whichever comes first. */
};

static bool ends_field(const struct parser *p, char c)
{
    return !c || c == '\r' || c == '\n' ||
           (p->separator ? c == p->separator : c == ',' || c == ';' || c == '\t');
}

/* Returns NULL if a quote is out of place. Sets *after to the character that ended the field. */
static char *read_field(struct parser *p, char *after)
{
    p->at += strspn(p->at, " ");
    char *field = p->at, *end = field;
    if (*p->at == '"') {
        for (p->at++; *p->at != '"' || *++p->at == '"'; *end++ = *p->at++) {
            if (!*p->at)
                return NULL;
            p->line += *p->at == '\n';
        }
        p->at += strspn(p->at, " ");
    } else {
        for (; !ends_field(p, *p->at); p->at++)
            end = *p->at == ' ' ? end : p->at + 1;
    }
    if (!ends_field(p, *after = *p->at))
        return NULL;
    p->at += (*after != '\0') + (*after == '\r' && p->at[1] == '\n');
    *end = '\0';
    return field;
}

/* Sets row->topic to NULL for a row that says nothing. */
static int read_row(struct parser *p, bool is_first, struct mr_plan_row *row, struct mr_err *err)
{
    const char *fields[MOST_FIELDS];
    size_t count = 0, filled = 0;
    *row = (struct mr_plan_row){.line = p->line};
    for (char after = ','; after && after != '\r' && after != '\n'; count++) {
        const char *field = read_field(p, &after);
        if (!field)
            return refuse(err, "a quote is not closed, or text follows it");
        if (after && after != '\r' && after != '\n')
            p->separator = after;
        if (count < MOST_FIELDS)
            fields[count] = field;
        filled = *field ? count + 1 : filled;
    }
    p->line++;
    if (!filled)
        return MR_OK;
    if (filled < MOST_FIELDS - 1 || filled > MOST_FIELDS)
        return refuse(err,
                      "write each row as TOPIC,PARTITION,OFFSET or GROUP,TOPIC,PARTITION,OFFSET, "
                      "and remove any title");
    int64_t partition;
    if (is_first && strcasecmp(fields[filled - 2], "partition") == 0)
        return MR_OK;
    if (!mr_parse_int(fields[filled - 2], 0, INT32_MAX, &partition))
        return refuse(err, "\"%.100s\" is not a partition's number", fields[filled - 2]);
    if (!mr_parse_int(fields[filled - 1], INT64_MIN, INT64_MAX, &row->offset))
        return refuse(err, "\"%.100s\" is not an offset; write it in plain digits",
                      fields[filled - 1]);
    if (!*fields[0] || !*fields[filled - 3])
        return refuse(err, "a name is empty");
    row->partition = (int32_t)partition;
    row->topic = fields[filled - 3];
    row->group = filled == MOST_FIELDS ? fields[0] : NULL;
    return MR_OK;
}

static int by_partition(const void *a, const void *b)
{
    const struct mr_plan_row *left = a, *right = b;
    int order = left->group && right->group ? strcmp(left->group, right->group) : 0;
    order = order ? order : strcmp(left->topic, right->topic);
    return order ? order
                 : (left->partition > right->partition) - (left->partition < right->partition);
}

static int check_repeats(const struct mr_plan_row *rows, size_t count, struct mr_err *err)
{
    for (const struct mr_plan_row *row = rows + 1; row < rows + count; row++)
        if (by_partition(row - 1, row) == 0)
            return refuse(err, "lines %zu and %zu are both about %.250s-%d; remove one",
                          MR_MIN(row[-1].line, row->line), MR_MAX(row[-1].line, row->line),
                          row->topic, row->partition);
    return MR_OK;
}

int mr_plan_parse(struct mr_bytes text, struct mr_arena *arena, struct mr_plan_row **rows,
                  size_t *count, struct mr_err *err)
{
    if (text.len && memchr(text.data, '\0', text.len))
        return refuse(err, "it is UTF-16, or not text; save it as CSV in UTF-8");
    struct parser p = {mr_arena_copy(arena, text.len ? text.data : "", text.len), .line = 1};
    p.at += strncmp(p.at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    struct mr_plan_row *found = NULL, row;
    int rc = MR_OK;
    for (*count = 0; rc == MR_OK && *p.at;) {
        rc = read_row(&p, !found, &row, err);
        if (rc == MR_OK && row.topic && found && !row.group != !found->group)
            rc = refuse(err, "give a group in every row or in none");
        if (rc != MR_OK)
            mr_err_prefix(err, "line %zu", row.line);
        else if (row.topic)
            MR_PUSH(found, *count, row);
    }
    if (!found)
        return rc == MR_OK ? refuse(err, "it holds no offsets") : rc;
    qsort(found, *count, sizeof *found, by_partition);
    *rows = mr_arena_copy(arena, found, *count * sizeof *found);
    free(found);
    return rc == MR_OK ? check_repeats(*rows, *count, err) : rc;
}

/* Quotes what Kafka's tool quotes, and the other separators that we read. */
static void print_field(const char *text, FILE *out)
{
    enum { LONGEST_UNQUOTED = 24 };
    bool quoted = strlen(text) > LONGEST_UNQUOTED;
    for (const char *c = text; *c; c++)
        quoted |= (uint8_t)*c <= ',' || *c == ';';
    fputs(quoted ? "\"" : "", out);
    for (const char *c = text; *c; c++) {
        if (*c == '"')
            putc('"', out);
        putc(*c, out);
    }
    fputs(quoted ? "\"," : ",", out);
}

void mr_plan_print(const struct mr_plan_row *row, FILE *out)
{
    if (row->group)
        print_field(row->group, out);
    print_field(row->topic, out);
    fprintf(out, "%d,%" PRId64 "\n", row->partition, row->offset);
}
