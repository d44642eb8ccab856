#include "clients/cli/report.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>

#include "common/base/bytes.h"

static void put_hex(struct mr_buf *buf, char byte)
{
    buf->len += (size_t)sprintf((char *)mr_buf_reserve(buf, 5), "\\x%02x", (uint8_t)byte);
}

static void put_escaped(struct mr_buf *buf, const char *text)
{
    for (; *text; text++) {
        if (iscntrl((uint8_t)*text))
            put_hex(buf, *text);
        else
            mr_put8(buf, *text);
    }
}

const char *mr_printable(const char *text, struct mr_arena *arena)
{
    struct mr_buf buf = {0};
    put_escaped(&buf, text);
    if (buf.len != strlen(text))
        text = mr_arena_copy(arena, buf.data, buf.len);
    mr_buf_free(&buf);
    return text;
}

json_t *mr_json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (value || !text)
        return value;
    struct mr_buf buf = {0};
    for (; *text; text++) {
        if (isascii(*text))
            mr_put8(&buf, *text);
        else
            put_hex(&buf, *text);
    }
    value = json_stringn((char *)buf.data, buf.len);
    mr_buf_free(&buf);
    return value;
}

json_t *mr_json_known(int64_t number)
{
    return number < 0 ? json_null() : json_integer(number);
}

json_t *mr_json_seconds(int64_t ms)
{
    return ms < 0 ? json_null() : json_real((double)ms / 1000);
}

static void print_line(struct mr_buf *line, FILE *out)
{
    while (line->len && line->data[line->len - 1] == ' ')
        line->len--;
    mr_put8(line, '\n');
    fwrite(line->data, 1, line->len, out);
    mr_buf_free(line);
}

void mr_complain(const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct mr_buf line = {0};
    put_escaped(&line, program_invocation_short_name);
    put_escaped(&line, ": ");
    put_escaped(&line, text);
    print_line(&line, stderr);
}

void mr_complain_if(int rc, const struct mr_err *err)
{
    if (rc != MR_OK)
        mr_complain("%s", err->message);
}

static void put_cell(struct mr_buf *buf, json_t *value)
{
    if (json_is_string(value)) {
        put_escaped(buf, json_string_value(value));
    } else if (json_is_integer(value)) {
        buf->len += (size_t)sprintf((char *)mr_buf_reserve(buf, 21), "%" JSON_INTEGER_FORMAT,
                                    json_integer_value(value));
    } else if (json_is_real(value)) { /* Always below 2^63. */
        buf->len +=
            (size_t)sprintf((char *)mr_buf_reserve(buf, 24), "%.1f", json_real_value(value));
    } else if (json_is_boolean(value)) {
        put_escaped(buf, json_is_true(value) ? "yes" : "no");
    } else if (!json_array_size(value) && !json_object_size(value)) {
        mr_put8(buf, '-');
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        put_escaped(buf, i ? "," : "");
        put_cell(buf, json_array_get(value, i));
    }
    for (void *it = json_object_iter(value); it; it = json_object_iter_next(value, it)) {
        put_escaped(buf, json_object_iter_key(it));
        mr_put8(buf, '=');
        put_cell(buf, json_object_iter_value(it));
        mr_put8(buf, ' ');
    }
}

static void pad(struct mr_buf *line, size_t len)
{
    while (line->len < len)
        mr_put8(line, ' ');
}

void mr_print_table(const json_t *rows, const char *const *columns)
{
    enum { MAX_COLUMNS = 16, GAP = 2 };
    size_t starts[MAX_COLUMNS + 1] = {0};
    struct mr_buf line = {0};
    for (size_t c = 0; columns[c]; c++) {
        MR_ASSERT(c < MAX_COLUMNS);
        size_t width = strlen(columns[c]);
        for (size_t r = 0; r < json_array_size(rows); r++, line.len = 0) {
            put_cell(&line, json_object_get(json_array_get(rows, r), columns[c]));
            width = MR_MAX(width, line.len);
        }
        starts[c + 1] = starts[c] + width + GAP;
    }
    for (size_t c = 0; columns[c]; c++) {
        pad(&line, starts[c]);
        for (const char *letter = columns[c]; *letter; letter++)
            mr_put8(&line, toupper((uint8_t)*letter));
    }
    print_line(&line, stdout);
    for (size_t r = 0; r < json_array_size(rows); r++) {
        for (size_t c = 0; columns[c]; c++) {
            pad(&line, starts[c]);
            put_cell(&line, json_object_get(json_array_get(rows, r), columns[c]));
        }
        print_line(&line, stdout);
    }
}

void mr_print_rows(json_t *rows, bool as_json, const char *const *columns)
{
    if (as_json)
        mr_print_json(json_incref(rows));
    else
        mr_print_table(rows, columns);
    json_decref(rows);
}

void mr_print_fields(const json_t *object, const char *const *names)
{
    size_t width = 0;
    for (size_t i = 0; names[i]; i++)
        width = MR_MAX(width, strlen(names[i]));
    for (size_t i = 0; names[i]; i++) {
        struct mr_buf line = {0};
        for (const char *c = names[i]; *c; c++)
            mr_put8(&line, *c == '_' ? ' ' : c == names[i] ? toupper((uint8_t)*c) : *c);
        mr_put8(&line, ':');
        pad(&line, width + 3);
        put_cell(&line, json_object_get(object, names[i]));
        print_line(&line, stdout);
    }
}

void mr_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_REAL_PRECISION(13));
    putchar('\n');
    json_decref(value);
}
