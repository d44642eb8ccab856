#include <lz4frame.h>

#include "common/record/builder.h"
#include "common/record/check.h"
#include "tests/unit/unit.h"

enum { CODECS = MR_CODEC_ZSTD + 1, MAX_RECORDS = 300, MAX_HEADERS = 3 };

struct sample {
    struct mr_codecs codecs;
    struct mr_builder builder;
    struct mr_content contents[MAX_RECORDS];
    struct mr_header headers[MAX_RECORDS][MAX_HEADERS];
    char text[20000];
    size_t count;
};

static struct mr_bytes random_field(struct sample *s, uint64_t *seed, bool nullable)
{
    static const size_t limits[] = {1, 10, 10, 70, 200, 200, 10000};
    if (nullable && mr_test_random(seed, 5) == 0)
        return (struct mr_bytes){0};
    size_t limit = limits[mr_test_random(seed, MR_COUNT(limits) - (s->count < 20))];
    return MR_BYTES(s->text + mr_test_random(seed, 10000), mr_test_random(seed, limit));
}

static struct sample *sample_new(uint64_t *seed, enum mr_codec codec, size_t max_records)
{
    struct sample *s = MR_NEW(struct sample);
    for (size_t i = 0; i < sizeof s->text; i++)
        s->text[i] = (char)(mr_test_random(seed, 4) * 85);
    s->count = 1 + mr_test_random(seed, max_records);
    for (size_t i = 0; i < s->count; i++) {
        struct mr_content *content = &s->contents[i];
        content->timestamp_ms = (int64_t)mr_test_random(seed, 1ull << mr_test_random(seed, 63));
        content->key = random_field(s, seed, true);
        content->value = random_field(s, seed, true);
        content->headers = s->headers[i];
        content->header_count = mr_test_random(seed, MAX_HEADERS + 1);
        for (size_t h = 0; h < content->header_count; h++) {
            s->headers[i][h].key = random_field(s, seed, false);
            s->headers[i][h].value = random_field(s, seed, true);
        }
        mr_builder_add(&s->builder, content);
    }
    mr_builder_finish(&s->builder, &s->codecs, codec);
    return s;
}

static void sample_free(struct sample *s)
{
    mr_codecs_free(&s->codecs);
    mr_buf_free(&s->builder.buf);
    free(s);
}

static bool same(struct mr_bytes a, struct mr_bytes b)
{
    if (!a.data || !b.data)
        return a.data == b.data;
    return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

/* On a copy of the exact size, so that a sanitizer sees any read past the end. */
static int check(const uint8_t *data, size_t len, struct mr_err *err)
{
    struct mr_codecs codecs = {0};
    uint8_t *copy = memcpy(mr_alloc(len), data, len);
    int rc = mr_batch_check(&codecs, copy, len, &(struct mr_batch_summary){0}, err);
    free(copy);
    mr_codecs_free(&codecs);
    return rc;
}

/* Checks a sealed batch around the given record bytes. */
static int check_body(enum mr_codec codec, int32_t count, const void *body, size_t len,
                      struct mr_err *err)
{
    struct mr_builder builder = {.count = count};
    mr_buf_extend(&builder.buf, MR_BATCH_HEADER_BYTES);
    mr_put_bytes(&builder.buf, body, len);
    mr_builder_close(&builder);
    mr_batch_set_attributes(builder.buf.data, (int16_t)codec);
    mr_batch_seal(builder.buf.data);
    int rc = check(builder.buf.data, builder.buf.len, err);
    mr_buf_free(&builder.buf);
    return rc;
}

TEST_EACH(records_come_back_as_they_went_in, 10 * CODECS)
{
    uint64_t seed = (uint64_t)_i;
    struct sample *s = sample_new(&seed, _i % CODECS, MAX_RECORDS);
    uint8_t *batch = s->builder.buf.data;
    mr_batch_set_base_offset(batch, 1000);
    ck_assert_int_eq(mr_batch_codec(batch), _i % CODECS);
    ck_assert_int_eq(mr_batch_next_offset(batch), 1000 + (int64_t)s->count);

    struct mr_batch_summary got, want = {INT64_MAX, INT64_MIN, false};
    struct mr_records records;
    struct mr_entry entry;
    ASSERT_OK(mr_batch_check(&s->codecs, batch, s->builder.buf.len, &got, &err));
    ASSERT_OK(mr_records_open(&records, &s->codecs, batch, &err));
    for (size_t i = 0; i < s->count; i++) {
        const struct mr_content *content = &s->contents[i];
        ck_assert(mr_records_next(&records, &entry) && entry.offset == 1000 + (int64_t)i &&
                  entry.timestamp_ms == content->timestamp_ms && same(entry.key, content->key) &&
                  same(entry.value, content->value) &&
                  (size_t)entry.header_count == content->header_count);
        for (size_t h = 0; h < content->header_count; h++) {
            struct mr_header header = mr_read_header(&entry.headers);
            ck_assert(same(header.key, content->headers[h].key) &&
                      same(header.value, content->headers[h].value));
        }
        want.min_timestamp_ms = MR_MIN(want.min_timestamp_ms, content->timestamp_ms);
        want.max_timestamp_ms = MR_MAX(want.max_timestamp_ms, content->timestamp_ms);
        want.has_null_key |= !content->key.data;
    }
    ck_assert(!mr_records_next(&records, &entry) && !records.reader.failed);
    ck_assert_int_eq(got.min_timestamp_ms, want.min_timestamp_ms);
    ck_assert_int_eq(got.max_timestamp_ms, want.max_timestamp_ms);
    ck_assert_int_eq(mr_batch_max_timestamp(batch), want.max_timestamp_ms);
    ck_assert_int_eq(got.has_null_key, want.has_null_key);
    sample_free(s);
}

TEST_EACH(a_time_finds_the_first_record_that_reaches_it, CODECS)
{
    uint64_t seed = 77;
    struct sample *s = sample_new(&seed, _i, 40);
    uint8_t *batch = s->builder.buf.data;
    int64_t offset, found_ms, last_ms = mr_batch_max_timestamp(batch);
    for (size_t i = 0; i < s->count; i++) {
        int64_t from_ms = s->contents[i].timestamp_ms, first = 0;
        while (s->contents[first].timestamp_ms < from_ms)
            first++;
        ASSERT_OK(mr_batch_find_time(&s->codecs, batch, from_ms, &offset, &found_ms, &err));
        ck_assert(offset == first && found_ms == s->contents[first].timestamp_ms);
    }
    ASSERT_OK(mr_batch_find_time(&s->codecs, batch, last_ms + 1, &offset, &found_ms, &err));
    ck_assert(offset == -1 && found_ms == -1);
    mr_batch_set_attributes(batch, (int16_t)(_i | MR_BATCH_LOG_APPEND_TIME));
    ASSERT_OK(mr_batch_find_time(&s->codecs, batch, last_ms, &offset, &found_ms, &err));
    ck_assert(offset == 0 && found_ms == last_ms);
    sample_free(s);
}

TEST_EACH(any_flipped_bit_or_cut_is_refused, CODECS)
{
    uint64_t seed = (uint64_t)_i;
    struct sample *s = sample_new(&seed, _i, 4);
    struct mr_buf *batch = &s->builder.buf;
    struct mr_err err;
    int32_t length = mr_batch_length(batch->data);
    for (size_t at = 0; at < batch->len; at++) {
        uint8_t bit = (uint8_t)(1 << mr_test_random(&seed, 8));
        bool brokers_own = at < 8 || (at >= MR_BATCH_PREFIX_BYTES && at < MR_BATCH_MAGIC_AT);
        batch->data[at] ^= bit;
        int rc = check(batch->data, batch->len, &err);
        bool is_invalid = mr_batch_magic(batch->data) == 0 || mr_batch_length(batch->data) > length;
        batch->data[at] ^= bit;
        ck_assert_int_eq(rc, brokers_own  ? MR_OK
                             : is_invalid ? MR_ERR_INVALID_RECORD
                                          : MR_ERR_CORRUPT_MESSAGE);
        ck_assert_int_eq(check(batch->data, at, &err), MR_ERR_INVALID_RECORD);
        if (at >= MR_BATCH_HEADER_BYTES)
            ck_assert_int_eq(check_body(_i, (int32_t)s->count, batch->data + MR_BATCH_HEADER_BYTES,
                                        at - MR_BATCH_HEADER_BYTES, &err),
                             MR_ERR_INVALID_RECORD);
    }
    sample_free(s);
}

TEST_EACH(damage_under_a_good_crc_is_refused_or_reads_whole, 4 * CODECS)
{
    uint64_t seed = (uint64_t)_i;
    struct sample *s = sample_new(&seed, _i % CODECS, 8);
    size_t len = s->builder.buf.len, refused = 0;
    uint8_t *copy = mr_alloc(len);
    struct mr_batch_summary summary;
    for (int round = 0; round < 500; round++) {
        memcpy(copy, s->builder.buf.data, len);
        for (uint64_t n = 1 + mr_test_random(&seed, 3); n > 0; n--) {
            size_t at = MR_BATCH_CRC_FROM + mr_test_random(&seed, len - MR_BATCH_CRC_FROM);
            copy[at] = (uint8_t)mr_test_random(&seed, 256);
        }
        mr_batch_seal(copy);
        if (mr_batch_check(&s->codecs, copy, len, &summary, &(struct mr_err){0}) != MR_OK) {
            refused++;
            ASSERT_OK(mr_batch_check(&s->codecs, s->builder.buf.data, len, &summary, &err));
            continue;
        }
        struct mr_records records;
        ASSERT_OK(mr_records_open(&records, &s->codecs, copy, &err));
        size_t count = 0;
        for (struct mr_entry entry; mr_records_next(&records, &entry);)
            count++;
        ck_assert(count == s->count && !records.reader.failed);
    }
    ck_assert_uint_gt(refused, 0);
    free(copy);
    sample_free(s);
}

#define BODY(text) (text), sizeof(text) - 1
#define GOOD_RECORD "\x0e\0\0\0\x01\x02v\0"

static const struct {
    int32_t count;
    const char *body;
    size_t len;
    const char *words;
} malformed[] = {
    {2, BODY(GOOD_RECORD), "record 2 of the batch's 2"},
    {1, BODY(GOOD_RECORD "\0"), "more than the 1 records"},
    {2, BODY(GOOD_RECORD GOOD_RECORD), "offset delta 0 where 1 is due"},
    {1, BODY("\x10\0\0\0\x01\x02v\0\0"), "record 1"},                 /* A byte to spare. */
    {1, BODY("\x0e\0\0\0\x03\x02v\0"), "record 1"},                   /* A key of length -2. */
    {1, BODY("\x0e\0\0\0\x01\x02v\x01"), "record 1"},                 /* -1 headers. */
    {1, BODY("\x12\0\0\0\x01\x02v\x02\x01\x01"), "record 1"},         /* A null header key. */
    {1, BODY("\x8e\x80\x80\x80\x80\0\0\0\0\x01\x02v\0"), "record 1"}, /* A six-byte varint. */
};

TEST_EACH(a_malformed_record_is_named, MR_COUNT(malformed))
{
    ASSERT_OK(check_body(MR_CODEC_NONE, 1, BODY(GOOD_RECORD), &err));
    ASSERT_FAILS(
        check_body(MR_CODEC_NONE, malformed[_i].count, malformed[_i].body, malformed[_i].len, &err),
        MR_ERR_INVALID_RECORD, malformed[_i].words);
}

TEST_EACH(a_header_that_no_producer_may_send_is_refused, 5)
{
    static const char *const words[] = {"one batch", "control", "sequence", "delta 99", "codec 7"};
    struct mr_builder builder = {0};
    mr_builder_add(&builder, &(struct mr_content){0});
    mr_builder_close(&builder);
    switch (_i) {
    case 0: mr_put8(&builder.buf, 0); break;
    case 1: mr_batch_set_attributes(builder.buf.data, MR_BATCH_CONTROL); break;
    case 2: mr_batch_set_producer(builder.buf.data, 5, 0, -1); break;
    case 3: mr_batch_set_last_offset_delta(builder.buf.data, 99); break;
    default: mr_batch_set_attributes(builder.buf.data, 7);
    }
    mr_batch_seal(builder.buf.data);
    ASSERT_FAILS(check(builder.buf.data, builder.buf.len, &err), MR_ERR_INVALID_RECORD, words[_i]);
    mr_buf_free(&builder.buf);
}

TEST(snappy_is_read_in_javas_framing)
{
    ASSERT_OK(check_body(MR_CODEC_SNAPPY, 1,
                         BODY("\x82SNAPPY\0\0\0\0\1\0\0\0\1"
                              "\0\0\0\6\4\x0c\x0e\0\0\0"
                              "\0\0\0\6\4\x0c\x01\x02v\0"),
                         &err));
    ASSERT_FAILS(check_body(MR_CODEC_SNAPPY, 1, BODY("\xff\xff\xff\x30\0a"), &err),
                 MR_ERR_INVALID_RECORD, "impossible size");
}

TEST(lz4_that_java_could_not_read_is_refused)
{
    static const uint8_t zeros[200000];
    uint8_t linked[4096 + sizeof zeros];
    size_t len = LZ4F_compressFrame(linked, sizeof linked, zeros, sizeof zeros, NULL);
    ASSERT_FAILS(check_body(MR_CODEC_LZ4, 1, linked, len, &err), MR_ERR_INVALID_RECORD,
                 "independent blocks");
}

TEST_EACH(decompression_stops_at_its_limit, CODECS - 1)
{
    struct mr_codecs codecs = {0};
    struct mr_buf bomb = {0};
    uint8_t *zeros = mr_calloc(MR_DECOMPRESSED_MAX_BYTES + 1, 1);
    mr_compress(&codecs, _i + 1, 1, zeros, MR_DECOMPRESSED_MAX_BYTES + 1, &bomb);
    ASSERT_FAILS(mr_decompress(&codecs, _i + 1, bomb.data, bomb.len, &err),
                 MR_ERR_MESSAGE_TOO_LARGE, "128 MiB");
    ck_assert_uint_eq(codecs.plain.capacity, 0);
    free(zeros);
    mr_buf_free(&bomb);
}
