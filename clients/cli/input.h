/* Cuts a stream into lines or frames. It reads in large pieces, but never waits for more input
 * while it holds a whole line, so records that trickle in go out at once. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/err.h"

enum mr_input_result {
    MR_INPUT_ITEM,
    MR_INPUT_TOO_LONG, /* Told as soon as it is known. The next call skips the rest of the line. */
    MR_INPUT_END,      /* After a stop, an unfinished line is not an item. */
    MR_INPUT_FAILED,
};

struct mr_input {
    int fd;
    int stop_fd; /* Ends the input once it is readable; -1 for none. */
    size_t max_item_bytes;
    char delimiter;

    struct mr_buf buf;
    size_t start;   /* Of the first item not yet handed out. */
    size_t scanned; /* There is no delimiter from start up to here. */
    bool ended, stopped, skipping;
};

/* An item is valid until the next call. A line lacks its delimiter, and a frame its head. */
enum mr_input_result mr_input_line(struct mr_input *in, struct mr_bytes *item, struct mr_err *err);
enum mr_input_result mr_input_frame(struct mr_input *in, struct mr_bytes *item, struct mr_err *err);
