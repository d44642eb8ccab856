/* Kafka's four codecs, in the framings that its clients write and read. */
#pragma once

#include "common/base/err.h"
#include "common/record/batch.h"

enum { MR_DECOMPRESSED_MAX_BYTES = 128 << 20 };

/* Codec state, made on first use and kept for the next. A zeroed struct is ready. One thread at a
 * time. */
struct mr_codecs {
    struct z_stream_s *inflater;
    struct LZ4F_dctx_s *lz4_reader;
    struct ZSTD_DCtx_s *zstd_reader;
    struct ZSTD_CCtx_s *zstd_writer;
    struct mr_buf plain; /* What mr_decompress last gave. */
};

void mr_codecs_free(struct mr_codecs *codecs); /* Leaves it ready. */
/* Gives back the memory that an unusually large batch took. Ends the life of plain's bytes. */
void mr_codecs_trim(struct mr_codecs *codecs);

/* Appends to out. Level 0 is the codec's default, and one out of range is the nearest in range. */
void mr_compress(struct mr_codecs *codecs, enum mr_codec codec, int level, const uint8_t *data,
                 size_t len, struct mr_buf *out);

/* Replaces codecs->plain. Memory follows the bytes that come out, whatever size the input claims.
 * Fails with MR_ERR_INVALID_RECORD, or MR_ERR_MESSAGE_TOO_LARGE past MR_DECOMPRESSED_MAX_BYTES. */
MR_MUST_USE int mr_decompress(struct mr_codecs *codecs, enum mr_codec codec, const uint8_t *data,
                              size_t len, struct mr_err *err);
