/* Decides whether bytes from a disk or a producer are a batch. */
#pragma once

#include "common/record/compress.h"

/* Checks that data starts with a whole batch of version 2 whose CRC is right; more may follow it.
 * Fails with MR_ERR_CORRUPT_MESSAGE, or MR_ERR_INVALID_RECORD for an older version. */
MR_MUST_USE int mr_batch_check_crc(const uint8_t *data, size_t len, struct mr_err *err);

/* What the records themselves say. The header's max timestamp may differ: some clients omit it. */
struct mr_batch_summary {
    int64_t min_timestamp_ms, max_timestamp_ms;
    bool has_null_key;
};

/* Checks what a producer sent: exactly one batch, as above, that is not a control batch, has a
 * sequence number if it has a producer id, and holds as many well-formed records as it says, at
 * least one, with offset deltas from 0 up. Fails with MR_ERR_CORRUPT_MESSAGE,
 * MR_ERR_INVALID_RECORD or, past MR_DECOMPRESSED_MAX_BYTES, MR_ERR_MESSAGE_TOO_LARGE.
 * The attributes for time and transactions are left to the caller. */
MR_MUST_USE int mr_batch_check(struct mr_codecs *codecs, const uint8_t *data, size_t len,
                               struct mr_batch_summary *summary, struct mr_err *err);
