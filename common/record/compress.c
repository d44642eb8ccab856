#include "common/record/compress.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

enum {
    GZIP_WINDOW_BITS = 15 + 16, /* Adding 16 asks zlib for gzip's framing. */
    KEEP_BYTES = 8 << 20,
    STEP_BYTES = 128 << 10,    /* With room for a whole block, lz4 and zstd skip a copy. */
    SNAPPY_MAX_EXPANSION = 22, /* Its best element turns 3 bytes into 64. */
};

void mr_codecs_free(struct mr_codecs *codecs)
{
    if (codecs->inflater)
        inflateEnd(codecs->inflater);
    free(codecs->inflater);
    LZ4F_freeDecompressionContext(codecs->lz4_reader);
    ZSTD_freeDCtx(codecs->zstd_reader);
    ZSTD_freeCCtx(codecs->zstd_writer);
    mr_buf_free(&codecs->plain);
    *codecs = (struct mr_codecs){0};
}

void mr_codecs_trim(struct mr_codecs *codecs)
{
    if (codecs->plain.capacity > KEEP_BYTES)
        mr_codecs_free(codecs);
}

static void write_gzip(int level, const uint8_t *data, size_t len, struct mr_buf *out)
{
    z_stream z = {.next_in = data, .avail_in = (uInt)len};
    level = level ? MR_MAX(MR_MIN(level, Z_BEST_COMPRESSION), 1) : Z_DEFAULT_COMPRESSION;
    int rc = deflateInit2(&z, level, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY);
    MR_ASSERT(rc == Z_OK);
    z.avail_out = (uInt)deflateBound(&z, len);
    z.next_out = mr_buf_reserve(out, z.avail_out);
    rc = deflate(&z, Z_FINISH);
    MR_ASSERT(rc == Z_STREAM_END);
    out->len += z.total_out;
    deflateEnd(&z);
}

static void write_snappy(const uint8_t *data, size_t len, struct mr_buf *out)
{
    size_t size = snappy_max_compressed_length(len);
    char *room = (char *)mr_buf_reserve(out, size);
    snappy_status rc = snappy_compress((const char *)data, len, room, &size);
    MR_ASSERT(rc == SNAPPY_OK);
    out->len += size;
}

static void write_lz4(int level, const uint8_t *data, size_t len, struct mr_buf *out)
{
    const LZ4F_preferences_t format = {.frameInfo.blockMode = LZ4F_blockIndependent,
                                       .compressionLevel = level};
    size_t bound = LZ4F_compressFrameBound(len, &format);
    size_t size = LZ4F_compressFrame(mr_buf_reserve(out, bound), bound, data, len, &format);
    MR_ASSERT(!LZ4F_isError(size));
    out->len += size;
}

static void write_zstd(struct mr_codecs *codecs, int level, const uint8_t *data, size_t len,
                       struct mr_buf *out)
{
    if (!codecs->zstd_writer)
        codecs->zstd_writer = ZSTD_createCCtx();
    MR_ASSERT(codecs->zstd_writer);
    size_t bound = ZSTD_compressBound(len);
    size_t size =
        ZSTD_compressCCtx(codecs->zstd_writer, mr_buf_reserve(out, bound), bound, data, len, level);
    MR_ASSERT(!ZSTD_isError(size));
    out->len += size;
}

void mr_compress(struct mr_codecs *codecs, enum mr_codec codec, int level, const uint8_t *data,
                 size_t len, struct mr_buf *out)
{
    switch (codec) {
    case MR_CODEC_NONE: mr_put_bytes(out, data, len); break;
    case MR_CODEC_GZIP: write_gzip(level, data, len, out); break;
    case MR_CODEC_SNAPPY: write_snappy(data, len, out); break;
    case MR_CODEC_LZ4: write_lz4(level, data, len, out); break;
    case MR_CODEC_ZSTD: write_zstd(codecs, level, data, len, out); break;
    }
}

static int too_large(struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_MESSAGE_TOO_LARGE,
                      "the batch decompresses to more than %d MiB; send smaller batches",
                      MR_DECOMPRESSED_MAX_BYTES >> 20);
}

static int damaged(const char *codec, const char *why, struct mr_err *err)
{
    return mr_err_set(err, MR_ERR_INVALID_RECORD, "the batch is not valid %s: %s", codec, why);
}

/* Room for a stream's next output. It reaches one byte past the limit, so that an excess shows. */
static size_t make_room(struct mr_buf *plain)
{
    size_t allowed = MR_DECOMPRESSED_MAX_BYTES + 1 - plain->len;
    mr_buf_reserve(plain, MR_MIN(allowed, STEP_BYTES));
    return MR_MIN(allowed, plain->capacity - plain->len);
}

static int read_gzip(struct mr_codecs *codecs, struct mr_reader in, struct mr_err *err)
{
    if (!codecs->inflater) {
        codecs->inflater = MR_NEW(z_stream);
        int rc = inflateInit2(codecs->inflater, GZIP_WINDOW_BITS);
        MR_ASSERT(rc == Z_OK);
    }
    z_stream *z = codecs->inflater;
    struct mr_buf *plain = &codecs->plain;
    z->next_in = in.at;
    z->avail_in = (uInt)mr_reader_left(&in);
    for (int rc = Z_STREAM_END; plain->len <= MR_DECOMPRESSED_MAX_BYTES;) {
        if (rc == Z_STREAM_END) /* One member may follow another. */
            inflateReset(z);
        z->avail_out = (uInt)make_room(plain);
        z->next_out = plain->data + plain->len;
        rc = inflate(z, Z_NO_FLUSH);
        plain->len = (size_t)(z->next_out - plain->data);
        if (rc == Z_STREAM_END && z->avail_in == 0)
            break;
        if (rc != Z_OK && rc != Z_STREAM_END)
            return damaged("gzip", z->msg ? z->msg : "it is cut short", err);
    }
    return MR_OK;
}

static int read_snappy_block(struct mr_buf *plain, const uint8_t *data, size_t len,
                             struct mr_err *err)
{
    const char *block = (const char *)data;
    size_t size;
    if (snappy_uncompressed_length(block, len, &size) != SNAPPY_OK ||
        size > len * SNAPPY_MAX_EXPANSION)
        return damaged("snappy", "a block claims an impossible size", err);
    if (size > MR_DECOMPRESSED_MAX_BYTES - plain->len)
        return too_large(err);
    if (snappy_uncompress(block, len, (char *)mr_buf_reserve(plain, size), &size) != SNAPPY_OK)
        return damaged("snappy", "a block is damaged", err);
    plain->len += size;
    return MR_OK;
}

/* librdkafka writes one raw block. Java writes xerial's framing: a magic, two version numbers,
 * then blocks that each follow their length. */
static int read_snappy(struct mr_buf *plain, struct mr_reader in, struct mr_err *err)
{
    static const char xerial[8] = "\x82SNAPPY";
    enum { XERIAL_HEADER_BYTES = 16 };
    if (mr_reader_left(&in) < XERIAL_HEADER_BYTES || memcmp(in.at, xerial, sizeof xerial) != 0)
        return read_snappy_block(plain, in.at, mr_reader_left(&in), err);
    for (in.at += XERIAL_HEADER_BYTES; in.at < in.end;) {
        size_t len = (uint32_t)mr_read32(&in);
        const uint8_t *block = mr_read_bytes(&in, len);
        if (in.failed)
            return damaged("snappy", "it is cut short", err);
        if (read_snappy_block(plain, block, len, err) != MR_OK)
            return err->code;
    }
    return MR_OK;
}

static int read_lz4(struct mr_codecs *codecs, struct mr_reader in, struct mr_err *err)
{
    enum { FLAGS_AT = 4, INDEPENDENT_BLOCKS = 0x20 };
    static const uint8_t magic[] = {0x04, 0x22, 0x4d, 0x18};
    if (mr_reader_left(&in) <= FLAGS_AT || memcmp(in.at, magic, sizeof magic) != 0)
        return damaged("lz4", "it is not in the frame format", err);
    if (!(in.at[FLAGS_AT] & INDEPENDENT_BLOCKS))
        return damaged("lz4", "Kafka's clients can read only independent blocks", err);
    if (!codecs->lz4_reader)
        LZ4F_createDecompressionContext(&codecs->lz4_reader, LZ4F_VERSION);
    MR_ASSERT(codecs->lz4_reader);
    struct mr_buf *plain = &codecs->plain;
    while (plain->len <= MR_DECOMPRESSED_MAX_BYTES) {
        size_t made = make_room(plain), taken = mr_reader_left(&in);
        size_t rc = LZ4F_decompress(codecs->lz4_reader, plain->data + plain->len, &made, in.at,
                                    &taken, NULL);
        if (LZ4F_isError(rc))
            return damaged("lz4", LZ4F_getErrorName(rc), err);
        plain->len += made;
        in.at += taken;
        if (rc == 0)
            return in.at == in.end ? MR_OK : damaged("lz4", "bytes follow the frame", err);
        if (made == 0 && taken == 0)
            return damaged("lz4", "it is cut short", err);
    }
    return MR_OK;
}

static int read_zstd(struct mr_codecs *codecs, struct mr_reader in, struct mr_err *err)
{
    if (!codecs->zstd_reader)
        codecs->zstd_reader = ZSTD_createDCtx();
    MR_ASSERT(codecs->zstd_reader);
    struct mr_buf *plain = &codecs->plain;
    ZSTD_inBuffer from = {in.at, mr_reader_left(&in), 0};
    while (plain->len <= MR_DECOMPRESSED_MAX_BYTES) {
        size_t room = make_room(plain);
        ZSTD_outBuffer to = {plain->data + plain->len, room, 0};
        size_t rc = ZSTD_decompressStream(codecs->zstd_reader, &to, &from);
        if (ZSTD_isError(rc))
            return damaged("zstd", ZSTD_getErrorName(rc), err);
        plain->len += to.pos;
        if (from.pos == from.size && rc == 0)
            break;
        if (from.pos == from.size && to.pos < room)
            return damaged("zstd", "it is cut short", err);
    }
    return MR_OK;
}

static int read_any(struct mr_codecs *codecs, enum mr_codec codec, struct mr_reader in,
                    struct mr_err *err)
{
    switch (codec) {
    case MR_CODEC_NONE: mr_put_bytes(&codecs->plain, in.at, mr_reader_left(&in)); return MR_OK;
    case MR_CODEC_GZIP: return read_gzip(codecs, in, err);
    case MR_CODEC_SNAPPY: return read_snappy(&codecs->plain, in, err);
    case MR_CODEC_LZ4: return read_lz4(codecs, in, err);
    case MR_CODEC_ZSTD: return read_zstd(codecs, in, err);
    }
    return mr_err_set(err, MR_ERR_INVALID_RECORD,
                      "the batch names codec %d; use none, gzip, snappy, lz4 or zstd", (int)codec);
}

int mr_decompress(struct mr_codecs *codecs, enum mr_codec codec, const uint8_t *data, size_t len,
                  struct mr_err *err)
{
    codecs->plain.len = 0;
    int rc = read_any(codecs, codec, mr_reader(data, len), err);
    if (rc == MR_OK && codecs->plain.len > MR_DECOMPRESSED_MAX_BYTES)
        rc = too_large(err);
    if (rc != MR_OK) /* A reader that stopped inside a stream would spoil the next one. */
        mr_codecs_free(codecs);
    return rc;
}
