/* The forms that a record takes in a file or a pipe: a line of text, JSON, or a binary frame. */
#pragma once

#include <millrace.h>

#include "common/base/arena.h"
#include "common/base/bytes.h"
#include "common/base/err.h"

/* The record points into the input and the arena. It has a partition only if the input gave one. */
struct mr_parsed {
    struct mr_record record;
    struct mr_arena arena;
};

/* A line is "[headers DELIMITER][key SEPARATOR]value". A null member is not in use. */
struct mr_line_syntax {
    struct mr_bytes key_separator, headers_delimiter;
    struct mr_bytes header_separator, header_key_separator;
    struct mr_bytes null_text;
    bool lenient; /* A missing separator means a null, in place of an error. */
};

/* These fail with MR_ERR_INVALID_RECORD. */
MR_MUST_USE int mr_parse_line(const struct mr_line_syntax *syntax, struct mr_bytes line,
                              struct mr_parsed *out, struct mr_err *err);
MR_MUST_USE int mr_parse_json(struct mr_bytes line, struct mr_parsed *out, struct mr_err *err);
/* Takes a frame's body. */
MR_MUST_USE int mr_parse_frame(struct mr_bytes body, struct mr_parsed *out, struct mr_err *err);

/* The two forms that lose nothing. A JSON line has {"base64": "..."} for bytes that are not UTF-8.
 * A frame is the magic, the 32-bit length of the body, and the body. */
void mr_put_json(const struct mr_record *record, struct mr_buf *out);
void mr_put_frame(const struct mr_record *record, struct mr_buf *out);
#define MR_FRAME_MAGIC "MRR1"
enum { MR_FRAME_HEAD_BYTES = 8 };

#define mr_bad_record(err, ...) mr_err_set((err), MR_ERR_INVALID_RECORD, __VA_ARGS__)
