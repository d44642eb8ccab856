/* A frame's body is the partition, the timestamp, the key, the value, the number of headers, and
 * each header's key and value. Numbers are zigzag varints. Bytes follow their length, which is -1
 * for null. */
#include "clients/cli/forms.h"

static void put_field(struct mr_buf *out, struct mr_bytes bytes)
{
    mr_put_uvarint(out, mr_zigzag(bytes.data ? (int64_t)bytes.len : -1));
    if (bytes.data)
        mr_put_bytes(out, bytes.data, bytes.len);
}

void mr_put_frame(const struct mr_record *record, struct mr_buf *out)
{
    memcpy(mr_buf_extend(out, MR_FRAME_HEAD_BYTES), MR_FRAME_MAGIC, sizeof(int32_t));
    size_t body = out->len;
    mr_put_uvarint(out, mr_zigzag(record->partition));
    mr_put_uvarint(out, mr_zigzag(record->timestamp_ms));
    put_field(out, record->key);
    put_field(out, record->value);
    mr_put_uvarint(out, mr_zigzag((int64_t)record->header_count));
    for (size_t i = 0; i < record->header_count; i++) {
        put_field(out, record->headers[i].key);
        put_field(out, record->headers[i].value);
    }
    mr_store32(out->data + body - sizeof(int32_t), (int32_t)(out->len - body));
}

static struct mr_bytes read_field(struct mr_reader *r)
{
    int64_t len = mr_read_varint(r);
    return len == -1 ? (struct mr_bytes){0} : MR_BYTES(mr_read_bytes(r, (size_t)len), (size_t)len);
}

int mr_parse_frame(struct mr_bytes body, struct mr_parsed *out, struct mr_err *err)
{
    struct mr_reader r = mr_reader(body.data, body.len);
    struct mr_record *record = &out->record;
    record->has_partition = record->has_timestamp = true;
    record->partition = (int32_t)mr_read_varint(&r);
    record->timestamp_ms = mr_read_varint(&r);
    record->key = read_field(&r);
    record->value = read_field(&r);
    size_t count = (size_t)mr_read_varint(&r);
    if (count > mr_reader_left(&r) / 2) {
        mr_reader_fail(&r);
    } else if (count) {
        struct mr_header *headers = MR_ARENA_NEW(&out->arena, struct mr_header, count);
        for (size_t i = 0; i < count; i++) {
            if (!(headers[i].key = read_field(&r)).data)
                mr_reader_fail(&r);
            headers[i].value = read_field(&r);
        }
        record->headers = headers;
        record->header_count = count;
    }
    if (r.failed || mr_reader_left(&r))
        return mr_bad_record(err, "it is damaged; make it again with `millrace consume --binary`");
    return MR_OK;
}
