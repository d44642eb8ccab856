/* Records as text, from a format string such as "%k\t%s\n". */
#pragma once

#include <millrace.h>

#include "clients/cli/flags.h"
#include "common/base/bytes.h"

struct mr_format_part {
    char field; /* The letter after "%", or 0 for the text. */
    struct mr_bytes text;
};

/* A zeroed struct prints nothing. */
struct mr_format {
    struct mr_format_part *parts;
    size_t count;
    struct mr_bytes null_text, no_headers_text;
    struct mr_bytes header_separator; /* A comma, if null. */
};

/* These add to the end. The text is borrowed. */
MR_MUST_USE int mr_format_parse(struct mr_format *format, struct mr_bytes text, struct mr_err *err);
void mr_format_add_text(struct mr_format *format, struct mr_bytes text);
void mr_format_add_field(struct mr_format *format, char field);
void mr_format_free(struct mr_format *format);

void mr_format_record(const struct mr_format *format, const struct mr_record *record,
                      struct mr_buf *out);
