#include "clients/cli/format.h"

#include <time.h>

void mr_format_add_text(struct mr_format *format, struct mr_bytes text)
{
    MR_PUSH(format->parts, format->count, (struct mr_format_part){.text = text});
}

void mr_format_add_field(struct mr_format *format, char field)
{
    MR_PUSH(format->parts, format->count, (struct mr_format_part){.field = field});
}

int mr_format_parse(struct mr_format *format, struct mr_bytes text, struct mr_err *err)
{
    for (const char *at = text.data, *end = at + text.len; at < end;) {
        const char *percent = memchr(at, '%', (size_t)(end - at));
        if (percent != at)
            mr_format_add_text(format, MR_BYTES(at, (size_t)((percent ? percent : end) - at)));
        if (!percent)
            break;
        char field = (char)(percent + 1 < end ? percent[1] : 0);
        if (!field || !strchr("%skhtpoTdmSK", field))
            return mr_usage_error(err,
                                  "the format has no field %%%.1s; --help lists them, and %%%% "
                                  "is a percent sign",
                                  &field);
        if (field == '%')
            mr_format_add_text(format, MR_STR("%"));
        else
            mr_format_add_field(format, field);
        at = percent + 2;
    }
    return MR_OK;
}

void mr_format_free(struct mr_format *format)
{
    free(format->parts);
}

static void put_text(struct mr_buf *out, struct mr_bytes text)
{
    if (text.len == 1) /* Most separators, and much faster than a call of memcpy. */
        mr_put8(out, *text.data);
    else
        mr_put_bytes(out, text.data, text.len);
}

static void put_nullable(struct mr_buf *out, const struct mr_format *format, struct mr_bytes bytes)
{
    put_text(out, bytes.data ? bytes : format->null_text);
}

static void put_number(struct mr_buf *out, int64_t number)
{
    char digits[20], *end = digits + sizeof digits, *start = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--start = '-';
    mr_put_bytes(out, start, (size_t)(end - start));
}

static void put_date(struct mr_buf *out, int64_t time_ms)
{
    enum { ROOM = 64 };
    struct tm tm;
    char *at = (char *)mr_buf_reserve(out, ROOM);
    size_t len = strftime(at, ROOM, "%FT%T", gmtime_r(&(time_t){time_ms / 1000}, &tm));
    out->len += len + (size_t)snprintf(at + len, ROOM - len, ".%03dZ", (int)(time_ms % 1000));
}

static void put_headers(struct mr_buf *out, const struct mr_format *format,
                        const struct mr_record *record)
{
    if (!record->header_count)
        put_text(out, format->no_headers_text);
    for (size_t i = 0; i < record->header_count; i++) {
        if (i)
            put_text(out, format->header_separator.data ? format->header_separator : MR_STR(","));
        put_text(out, record->headers[i].key);
        mr_put8(out, ':');
        put_nullable(out, format, record->headers[i].value);
    }
}

static void put_detail(struct mr_buf *out, const struct mr_format *format, char field,
                       const struct mr_record *r)
{
    switch (field) {
    case 'k': put_nullable(out, format, r->key); break;
    case 'h': put_headers(out, format, r); break;
    case 't': put_text(out, MR_STR(r->topic)); break;
    case 'p': put_number(out, r->partition); break;
    case 'o': put_number(out, r->offset); break;
    case 'T': put_number(out, r->timestamp_ms); break;
    case 'S': put_number(out, r->value.data ? (int64_t)r->value.len : -1); break;
    case 'K': put_number(out, r->key.data ? (int64_t)r->key.len : -1); break;
    case 'd':
        if (r->timestamp_ms < 0)
            put_text(out, format->null_text);
        else
            put_date(out, r->timestamp_ms);
        break;
    case 'm':
        if (r->timestamp_ms < 0) {
            put_text(out, MR_STR("NO_TIMESTAMP"));
        } else {
            put_text(out, MR_STR(r->log_append_time ? "LogAppendTime:" : "CreateTime:"));
            put_number(out, r->timestamp_ms);
        }
        break;
    }
}

void mr_format_record(const struct mr_format *format, const struct mr_record *record,
                      struct mr_buf *out)
{
    for (size_t i = 0; i < format->count; i++) {
        const struct mr_format_part *part = &format->parts[i];
        if (!part->field)
            put_text(out, part->text);
        else if (part->field == 's')
            put_nullable(out, format, record->value);
        else
            put_detail(out, format, part->field, record);
    }
}
