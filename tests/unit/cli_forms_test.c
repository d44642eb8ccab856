#include <jansson.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

#include "clients/cli/format.h"
#include "clients/cli/forms.h"
#include "clients/cli/input.h"
#include "clients/cli/payload.h"
#include "tests/unit/unit.h"

static void assert_same(struct mr_bytes got, struct mr_bytes wanted)
{
    ck_assert_int_eq(!got.data, !wanted.data);
    ck_assert_uint_eq(got.len, wanted.len);
    if (got.len)
        ck_assert_mem_eq(got.data, wanted.data, got.len);
}

/* Null, empty, ASCII with its control characters, or any bytes at all. */
static struct mr_bytes random_bytes(uint64_t *seed, struct mr_arena *arena, bool may_be_null)
{
    uint64_t kind = mr_test_random(seed, 4);
    if (kind == 0 && may_be_null)
        return (struct mr_bytes){0};
    size_t len = kind < 2 ? 0 : mr_test_random(seed, 300);
    uint8_t *data = mr_arena_alloc(arena, len + 1);
    for (size_t i = 0; i < len; i++)
        data[i] = (uint8_t)mr_test_random(seed, kind == 2 ? 128 : 256);
    return MR_BYTES(data, len);
}

TEST_EACH(json_and_frames_lose_nothing, 2)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct mr_parsed back = {0};
        struct mr_header headers[3];
        struct mr_record sent = {.topic = "t", .headers = headers, .partition = round};
        sent.key = random_bytes(&seed, &back.arena, true);
        sent.value = random_bytes(&seed, &back.arena, true);
        sent.header_count = mr_test_random(&seed, 4);
        sent.timestamp_ms = round < 2 ? -round : (int64_t)mr_test_random(&seed, INT64_MAX);
        for (size_t i = 0; i < sent.header_count; i++) {
            headers[i].key = random_bytes(&seed, &back.arena, false);
            headers[i].value = random_bytes(&seed, &back.arena, true);
        }
        struct mr_buf out = {0};
        (_i ? mr_put_frame : mr_put_json)(&sent, &out);
        size_t head = _i ? MR_FRAME_HEAD_BYTES : 0;
        ck_assert(_i || memchr(out.data, '\n', out.len) == out.data + out.len - 1);
        ASSERT_OK((_i ? mr_parse_frame : mr_parse_json)(MR_BYTES(out.data + head, out.len - head),
                                                        &back, &err));
        assert_same(back.record.key, sent.key);
        assert_same(back.record.value, sent.value);
        ck_assert(back.record.has_timestamp && back.record.has_partition);
        ck_assert_int_eq(back.record.timestamp_ms, sent.timestamp_ms);
        ck_assert_int_eq(back.record.partition, sent.partition);
        ck_assert_uint_eq(back.record.header_count, sent.header_count);
        for (size_t i = 0; i < sent.header_count; i++) {
            assert_same(back.record.headers[i].key, headers[i].key);
            assert_same(back.record.headers[i].value, headers[i].value);
        }
        size_t cut = mr_test_random(&seed, out.len - head - 1);
        ck_assert_int_eq((_i ? mr_parse_frame : mr_parse_json)(MR_BYTES(out.data + head, cut),
                                                               &back, &(struct mr_err){0}),
                         MR_ERR_INVALID_RECORD);
        mr_buf_free(&out);
        mr_arena_free(&back.arena);
    }
}

static const char *const bad_json[][2] = {
    {"hello", "not JSON at column"},
    {"{\"value\":\"a\",\"value\":\"b\"}", "duplicate"},
    {"{\"user\":1}", "drop --json"},
    {"{\"value\":\"v\",\"kye\":\"k\"}", "kye"},
    {"{\"value\":{\"a\":1}}", "the value must be a string"},
    {"{\"value\":{\"base64\":\"a!\"}}", "not base64"},
    {"{\"value\":\"v\",\"headers\":{\"a\":\"b\"}}", "headers must look like"},
    {"{\"value\":\"v\",\"headers\":[{\"key\":null,\"value\":\"b\"}]}", "headers must look like"},
    {"{\"value\":\"v\",\"partition\":4294967296}", "out of range"},
};

TEST_EACH(json_that_is_no_record_is_refused_with_the_cause, MR_COUNT(bad_json))
{
    struct mr_parsed out = {0};
    ASSERT_FAILS(mr_parse_json(MR_STR(bad_json[_i][0]), &out, &err), MR_ERR_INVALID_RECORD,
                 bad_json[_i][1]);
    mr_arena_free(&out.arena);
}

TEST(a_line_splits_at_its_first_separator)
{
    struct mr_line_syntax syntax = {MR_STR("::"), MR_STR("\t"), MR_STR(","),
                                    MR_STR("="),  MR_STR("-"),  false};
    struct mr_parsed out = {0};
    ASSERT_OK(mr_parse_line(&syntax, MR_STR("a=1=2,b=-\t::v::w"), &out, &err));
    assert_same(out.record.key, MR_STR(""));
    assert_same(out.record.value, MR_STR("v::w"));
    ck_assert_uint_eq(out.record.header_count, 2);
    assert_same(out.record.headers[0].value, MR_STR("1=2"));
    assert_same(out.record.headers[1].value, (struct mr_bytes){0});
    ASSERT_FAILS(mr_parse_line(&syntax, MR_STR("-\tk:v"), &out, &err), MR_ERR_INVALID_RECORD,
                 "no key separator \"::\" in \"k:v\"");
    ASSERT_FAILS(mr_parse_line(&syntax, MR_STR("a\tk::v"), &out, &err), MR_ERR_INVALID_RECORD,
                 "no header key separator");
    mr_arena_free(&out.arena);
}

TEST(a_format_prints_every_field)
{
    struct mr_format format = {.null_text = MR_STR("nil")};
    ASSERT_OK(mr_format_parse(&format, MR_STR("%t/%p@%o %k(%K)=%s(%S) %h %T %d %m 5%%"), &err));
    struct mr_header headers[] = {{MR_STR("a"), MR_STR("1")}, {MR_STR("b"), {0}}};
    struct mr_record record = {.topic = "t",
                               .value = MR_STR("%s"),
                               .headers = headers,
                               .header_count = 2,
                               .timestamp_ms = 86400007,
                               .offset = INT64_MAX};
    struct mr_buf out = {0};
    mr_format_record(&format, &record, &out);
    mr_put8(&out, '\0');
    ck_assert_str_eq((char *)out.data, "t/0@9223372036854775807 nil(-1)=%s(2) a:1,b:nil 86400007 "
                                       "1970-01-02T00:00:00.007Z CreateTime:86400007 5%");
    ASSERT_FAILS(mr_format_parse(&format, MR_STR("%n"), &err), MR_ERR_INVALID_ARGUMENT, "field %n");
    ASSERT_FAILS(mr_format_parse(&format, MR_STR("5%"), &err), MR_ERR_INVALID_ARGUMENT, "no field");
    mr_format_free(&format);
    mr_buf_free(&out);
}

/* An input whose every read returns the next piece_len bytes of the text. */
static struct mr_input in_pieces(struct mr_bytes text, size_t piece_len)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    for (size_t at = 0; at < text.len; at += piece_len)
        ck_assert_int_gt(write(ends[1], text.data + at, MR_MIN(piece_len, text.len - at)), 0);
    close(ends[1]);
    return (struct mr_input){.fd = ends[0], .stop_fd = -1, .max_item_bytes = 6, .delimiter = '\n'};
}

TEST_EACH(lines_do_not_depend_on_how_reads_cut_them, 40)
{
    struct mr_input in =
        in_pieces(MR_STR("a\r\n\n123456\nfar too long a line\n\nend"), (size_t)_i + 1);
    static const char *const lines[] = {"a\r", "", "123456", NULL, "", "end"};
    struct mr_bytes line;
    struct mr_err err;
    for (size_t i = 0; i < MR_COUNT(lines); i++) {
        ck_assert_int_eq(mr_input_line(&in, &line, &err),
                         lines[i] ? MR_INPUT_ITEM : MR_INPUT_TOO_LONG);
        if (lines[i])
            assert_same(line, MR_STR(lines[i]));
    }
    ck_assert_int_eq(mr_input_line(&in, &line, &err), MR_INPUT_END);
    mr_buf_free(&in.buf);
    close(in.fd);
}

TEST_EACH(a_frame_cut_short_is_an_error_and_not_the_end, 20)
{
    static const char stream[] = "MRR1\0\0\0\2abMRR1\0\0\0\2c";
    struct mr_input in = in_pieces(MR_BYTES(stream, sizeof stream - 1), (size_t)_i + 1);
    struct mr_bytes body;
    struct mr_err err;
    ck_assert_int_eq(mr_input_frame(&in, &body, &err), MR_INPUT_ITEM);
    assert_same(body, MR_STR("ab"));
    ck_assert_int_eq(mr_input_frame(&in, &body, &err), MR_INPUT_FAILED);
    mr_buf_free(&in.buf);
    close(in.fd);
}

static double compression_ratio(const struct mr_buf *pool)
{
    uLongf len = compressBound(pool->len);
    uint8_t *packed = mr_alloc(len);
    ck_assert_int_eq(compress2(packed, &len, pool->data, pool->len, 1), Z_OK);
    free(packed);
    return (double)pool->len / (double)len;
}

TEST_EACH(perf_values_have_the_size_asked_for_and_do_not_flatter_a_codec, 2)
{
    size_t size = _i ? 1000 : 100;
    struct mr_payloads noise, events;
    mr_payloads_init(&noise, MR_PAYLOAD_RANDOM, size, 500);
    mr_payloads_init(&events, MR_PAYLOAD_JSON, size, 500);
    size_t total = 0;
    for (int i = 0; i < 1000; i++) {
        ck_assert_uint_eq(mr_payloads_next(&noise).len, size);
        struct mr_bytes event = mr_payloads_next(&events);
        json_t *json = json_loadb(event.data, event.len, JSON_REJECT_DUPLICATES, NULL);
        ck_assert(json_is_object(json));
        json_decref(json);
        total += event.len;
    }
    ck_assert_double_eq_tol((double)total / 1000, (double)size, 1);
    ck_assert_double_lt(compression_ratio(&noise.pool), 1.001);
    ck_assert_double_eq_tol(compression_ratio(&events.pool), 4.5, 2);
    mr_payloads_free(&noise);
    mr_payloads_free(&events);
}
