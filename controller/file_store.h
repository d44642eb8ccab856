/* The store of a standalone broker: the file "metadata". A write is done when its call returns.
 *
 *     "millrace metadata 1\n" | entry | entry | ... | zeros, kept in reserve
 *     entry: length, CRC of the bytes, CRC of those two and the entry's position (4 each), bytes
 *
 * The file appears by a rename, with its first entry. After that only the last can be torn. */
#pragma once

#include "common/base/bytes.h"
#include "controller/store.h"

struct mr_file_store {
    struct mr_store store;
    int dir_fd;        /* Borrowed. */
    int64_t end, size; /* Of the entries and of the file. 0 until the first write makes it. */
};

/* Appends what the store holds to log, which the caller frees even on failure. Keeps nothing open,
 * so there is nothing to close. */
MR_MUST_USE int mr_file_store_open(struct mr_file_store *file, int dir_fd, bool may_create,
                                   struct mr_buf *log, struct mr_err *err);
