#include "common/base/properties.h"

#include <ctype.h>
#include <fcntl.h>

#include "common/base/file.h"

#define BLANKS " \t\f"
enum { MAX_FILE_BYTES = 16 << 20 };

struct parser {
    const char *at;
    int line;
};

static bool at_line_end(const struct parser *p)
{
    return !*p->at || *p->at == '\r' || *p->at == '\n';
}

static void next_line(struct parser *p)
{
    p->at += strcspn(p->at, "\r\n");
    p->at += *p->at == '\r';
    p->at += *p->at == '\n';
    p->at += strspn(p->at, BLANKS);
    p->line++;
}

/* Joins continued lines into one, and leaves the other escapes in it. A comment gives none. */
static void read_logical_line(struct parser *p, struct mr_buf *line)
{
    line->len = 0;
    while (!at_line_end(p) && (line->len || !strchr("#!", *p->at))) {
        if (*p->at == '\\') {
            p->at++;
            if (at_line_end(p)) {
                next_line(p);
                continue;
            }
            mr_put8(line, '\\');
        }
        mr_put8(line, *p->at++);
    }
    mr_put8(line, '\0');
}

/* The UTF-16 unit that a \u escape stands for, or 0 if the text does not start with one. */
static uint32_t read_unit(const char *text)
{
    if (strncmp(text, "\\u", 2) != 0 || strspn(text + 2, "0123456789abcdefABCDEF") < 4)
        return 0;
    return (uint32_t)strtoul((char[]){text[2], text[3], text[4], text[5], 0}, NULL, 16);
}

/* Takes one \u escape, or a surrogate pair of them, and writes it as UTF-8. NULL if it is bad. */
static char *put_code_point(char *out, const char **text)
{
    uint32_t c = read_unit(*text);
    if (!c)
        return NULL;
    *text += 6;
    uint32_t low = read_unit(*text);
    if (c >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
        c = 0x10000 + ((c & 0x3ff) << 10 | (low & 0x3ff));
        *text += 6;
    }
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    *out++ = (char)((more ? 0xff80u >> more : 0) | c >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (c >> 6 * more & 0x3f));
    return out;
}

/* Unescapes up to one of the stops, and drops trailing blanks as Kafka does. */
static char *read_token(const char **text, const char *stops, struct mr_arena *arena)
{
    static const char letters[] = "tnrf", controls[] = "\t\n\r\f";
    char *token = mr_arena_strdup(arena, *text), *out = token;
    const char *c = *text;
    while (*c && !strchr(stops, *c)) {
        if (*c != '\\') {
            *out++ = *c++;
        } else if (c[1] != 'u') {
            const char *letter = strchr(letters, c[1]);
            *out++ = *(letter ? &controls[letter - letters] : &c[1]);
            c += 2;
        } else if (!(out = put_code_point(out, &c))) {
            return NULL;
        }
    }
    while (out > token && isblank((uint8_t)out[-1]))
        out--;
    *out = '\0';
    *text = c + strspn(c, BLANKS);
    return token;
}

static int parse_line(const char *line, struct mr_arena *arena, mr_property_fn *each, void *context,
                      struct mr_err *err)
{
    const char *key = read_token(&line, "=:" BLANKS, arena);
    if (*line == '=' || *line == ':')
        line += 1 + strspn(line + 1, BLANKS);
    const char *value = key ? read_token(&line, "", arena) : NULL;
    if (!value)
        return mr_err_set(
            err, MR_ERR_INVALID_CONFIG,
            "\\u needs four hexadecimal digits, not all 0; write a backslash as \\\\");
    return each(context, key, value, err);
}

int mr_properties_read(const char *path, struct mr_arena *arena, mr_property_fn *each,
                       void *context, struct mr_err *err)
{
    return mr_properties_read_lines(path, arena, &(int){0}, each, context, err);
}

int mr_properties_read_lines(const char *path, struct mr_arena *arena, int *line_number,
                             mr_property_fn *each, void *context, struct mr_err *err)
{
    struct mr_buf file = {0}, line = {0};
    int rc = mr_file_read_all(AT_FDCWD, path, MAX_FILE_BYTES, &file, err);
    if (rc == MR_OK && file.len && memchr(file.data, 0, file.len))
        rc = mr_err_set(err, MR_ERR_INVALID_CONFIG, "%s is not UTF-8 text; save it as UTF-8", path);
    mr_put8(&file, '\0');

    struct parser p = {(char *)file.data, 1};
    if (strncmp(p.at, "\xef\xbb\xbf", 3) == 0)
        p.at += 3;
    for (p.at += strspn(p.at, BLANKS); rc == MR_OK && *p.at; next_line(&p)) {
        *line_number = p.line;
        read_logical_line(&p, &line);
        if (line.len > 1 && parse_line((char *)line.data, arena, each, context, err) != MR_OK)
            rc = mr_err_wrap(err, "%s:%d", path, *line_number);
    }
    mr_buf_free(&file);
    mr_buf_free(&line);
    return rc;
}
