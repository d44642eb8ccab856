#include "clients/cli/forms.h"

/* Moves what comes before the separator from rest to head, and drops the separator. */
static bool cut(struct mr_bytes *rest, struct mr_bytes separator, struct mr_bytes *head)
{
    const char *at = memmem(rest->data, rest->len, separator.data, separator.len);
    if (!at)
        return false;
    *head = MR_BYTES(rest->data, (size_t)(at - rest->data));
    *rest = MR_BYTES(at + separator.len, rest->len - head->len - separator.len);
    return true;
}

static struct mr_bytes or_null(const struct mr_line_syntax *syntax, struct mr_bytes text)
{
    bool null = syntax->null_text.data && text.len == syntax->null_text.len &&
                memcmp(text.data, syntax->null_text.data, text.len) == 0;
    return null ? (struct mr_bytes){0} : text;
}

static int missing(const char *what, struct mr_bytes separator, struct mr_bytes text,
                   struct mr_err *err)
{
    enum { SHOWN = 40 };
    return mr_bad_record(err, "no %s \"%.*s\" in \"%.*s%s\"; add one, or choose another separator",
                         what, (int)separator.len, separator.data, (int)MR_MIN(text.len, SHOWN),
                         text.data, text.len > SHOWN ? "..." : "");
}

static int parse_headers(const struct mr_line_syntax *syntax, struct mr_bytes text,
                         struct mr_parsed *out, struct mr_err *err)
{
    size_t count = 1;
    for (struct mr_bytes rest = text, pair; cut(&rest, syntax->header_separator, &pair);)
        count++;
    struct mr_header *headers = MR_ARENA_NEW(&out->arena, struct mr_header, count);
    for (struct mr_header *header = headers; header < headers + count; header++) {
        struct mr_bytes pair = text;
        cut(&text, syntax->header_separator, &pair);
        if (cut(&pair, syntax->header_key_separator, &header->key))
            header->value = or_null(syntax, pair);
        else if (syntax->lenient)
            header->key = pair;
        else
            return missing("header key separator", syntax->header_key_separator, pair, err);
    }
    out->record.headers = headers;
    out->record.header_count = count;
    return MR_OK;
}

int mr_parse_line(const struct mr_line_syntax *syntax, struct mr_bytes line, struct mr_parsed *out,
                  struct mr_err *err)
{
    struct mr_bytes head;
    if (syntax->headers_delimiter.data && cut(&line, syntax->headers_delimiter, &head)) {
        if (or_null(syntax, head).data && parse_headers(syntax, head, out, err) != MR_OK)
            return err->code;
    } else if (syntax->headers_delimiter.data && !syntax->lenient) {
        return missing("headers delimiter", syntax->headers_delimiter, line, err);
    }
    if (syntax->key_separator.data && cut(&line, syntax->key_separator, &head))
        out->record.key = or_null(syntax, head);
    else if (syntax->key_separator.data && !syntax->lenient)
        return missing("key separator", syntax->key_separator, line, err);
    out->record.value = or_null(syntax, line);
    return MR_OK;
}
