#include <jansson.h>
#include <resolv.h>

#include "clients/cli/forms.h"

static json_t *bytes_to_json(struct mr_bytes bytes)
{
    if (!bytes.data)
        return json_null();
    json_t *json = json_stringn(bytes.data, bytes.len); /* NULL unless it is UTF-8. */
    if (!json) {
        size_t size = bytes.len / 3 * 4 + 5;
        char *text = mr_alloc(size);
        b64_ntop((const uint8_t *)bytes.data, bytes.len, text, size);
        json = json_pack("{ss}", "base64", text);
        free(text);
    }
    return json;
}

static int append(const char *text, size_t len, void *out)
{
    mr_put_bytes(out, text, len);
    return 0;
}

void mr_put_json(const struct mr_record *r, struct mr_buf *out)
{
    json_t *headers = json_array();
    for (size_t i = 0; i < r->header_count; i++)
        json_array_append_new(headers, json_pack("{so so}", "key", bytes_to_json(r->headers[i].key),
                                                 "value", bytes_to_json(r->headers[i].value)));
    json_t *json =
        json_pack("{ss si sI sI so so so}", "topic", r->topic, "partition", r->partition, "offset",
                  (json_int_t)r->offset, "timestamp", (json_int_t)r->timestamp_ms, "key",
                  bytes_to_json(r->key), "value", bytes_to_json(r->value), "headers", headers);
    MR_ASSERT(json_dump_callback(json, append, out, JSON_COMPACT) == 0);
    mr_put8(out, '\n');
    json_decref(json);
}

static int read_bytes(const json_t *json, const char *name, struct mr_arena *arena,
                      struct mr_bytes *out, struct mr_err *err)
{
    if (!json || json_is_null(json))
        return MR_OK;
    if (json_is_string(json)) {
        size_t len = json_string_length(json);
        *out = MR_BYTES(mr_arena_copy(arena, json_string_value(json), len), len);
        return MR_OK;
    }
    const json_t *encoded = json_object_size(json) == 1 ? json_object_get(json, "base64") : NULL;
    if (!json_is_string(encoded))
        return mr_bad_record(err,
                             "%s must be a string, null or {\"base64\": \"...\"}; jq's tojson "
                             "makes a string of anything else",
                             name);
    size_t size = json_string_length(encoded) + 1;
    uint8_t *data = mr_arena_alloc(arena, size);
    int len = b64_pton(json_string_value(encoded), data, size);
    if (len < 0 || strlen(json_string_value(encoded)) != size - 1)
        return mr_bad_record(err, "%s is not base64; use the standard alphabet, padded", name);
    *out = MR_BYTES(data, (size_t)len);
    return MR_OK;
}

static int read_headers(json_t *json, struct mr_parsed *out, struct mr_err *err)
{
    static const char shape[] = "headers must look like [{\"key\": \"k\", \"value\": \"v\"}]";
    if (json && !json_is_null(json) && !json_is_array(json))
        return mr_bad_record(err, shape);
    size_t count = json_array_size(json);
    struct mr_header *headers = MR_ARENA_NEW(&out->arena, struct mr_header, count);
    for (size_t i = 0; i < count; i++) {
        json_t *key, *value;
        if (json_unpack(json_array_get(json, i), "{so so!}", "key", &key, "value", &value) != 0 ||
            json_is_null(key))
            return mr_bad_record(err, shape);
        if (read_bytes(key, "a header's key", &out->arena, &headers[i].key, err) != MR_OK ||
            read_bytes(value, "a header's value", &out->arena, &headers[i].value, err) != MR_OK)
            return err->code;
    }
    out->record.headers = headers;
    out->record.header_count = count;
    return MR_OK;
}

static int read_record(json_t *json, struct mr_parsed *out, struct mr_err *err)
{
    json_t *ignored, *key = NULL, *value, *headers = NULL;
    json_int_t partition = -1, timestamp = 0;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, JSON_STRICT, "{so s?o s?o s?I s?I s?o s?o}", "value", &value,
                       "key", &key, "headers", &headers, "partition", &partition, "timestamp",
                       &timestamp, "topic", &ignored, "offset", &ignored) != 0)
        return mr_bad_record(err,
                             "not a record (%s); give a value, and optionally a key, headers, "
                             "timestamp and partition, or drop --json to send lines as they are",
                             problem.text);
    if (partition < -1 || partition > INT32_MAX || timestamp < -1)
        return mr_bad_record(err, "the partition or the timestamp is out of range; leave it out");
    out->record.partition = (int32_t)partition;
    out->record.has_partition = partition >= 0;
    out->record.timestamp_ms = timestamp;
    out->record.has_timestamp = json_object_get(json, "timestamp");
    if (read_bytes(key, "the key", &out->arena, &out->record.key, err) != MR_OK ||
        read_bytes(value, "the value", &out->arena, &out->record.value, err) != MR_OK)
        return err->code;
    return read_headers(headers, out, err);
}

int mr_parse_json(struct mr_bytes line, struct mr_parsed *out, struct mr_err *err)
{
    json_error_t problem;
    json_t *json =
        json_loadb(line.data, line.len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (!json)
        return mr_bad_record(err, "not JSON at column %d (%s); put one whole object on each line",
                             problem.column, problem.text);
    int rc = read_record(json, out, err);
    json_decref(json);
    return rc;
}
