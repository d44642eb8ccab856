#include "broker/api/plain_records.h"

#include "common/record/abort_filter.h"
#include "common/record/check.h"

static struct mr_bytes borrow(ProtobufCBinaryData bytes)
{
    return MR_BYTES(bytes.data, bytes.len);
}

int mr_plain_to_batch(const Mr__Records *records, int64_t now_ms, struct mr_builder *builder,
                      struct mr_err *err)
{
    if (records->length)
        return mr_err_set(err, MR_ERR_INVALID_RECORD, "send either a batch or a list, not both");
    struct mr_header *headers = NULL;
    for (size_t i = 0; i < records->n_list; i++) {
        const Mr__Record *record = records->list[i];
        size_t count = 0;
        while (count < record->n_headers) {
            const Mr__Header *header = record->headers[count];
            MR_PUSH(headers, count,
                    (struct mr_header){header->key.data ? borrow(header->key) : MR_STR(""),
                                       borrow(header->value)});
        }
        mr_builder_add(builder, &(struct mr_content){
                                    record->timestamp_ms < 0 ? now_ms : record->timestamp_ms,
                                    borrow(record->key), borrow(record->value), headers, count});
    }
    free(headers);
    mr_builder_finish(builder, NULL, MR_CODEC_NONE);
    return MR_OK;
}

static ProtobufCBinaryData copy(struct mr_arena *arena, struct mr_bytes bytes)
{
    return (ProtobufCBinaryData){bytes.len,
                                 bytes.data ? mr_arena_copy(arena, bytes.data, bytes.len) : NULL};
}

static Mr__Record *to_plain(struct mr_arena *arena, struct mr_entry *entry)
{
    Mr__Record *record = MR_MESSAGE(arena, record);
    record->offset = entry->offset;
    record->timestamp_ms = entry->timestamp_ms;
    record->key = copy(arena, entry->key);
    record->value = copy(arena, entry->value);
    MR_REPEAT(arena, record, headers, header, (size_t)entry->header_count);
    for (size_t i = 0; i < record->n_headers; i++) {
        struct mr_header header = mr_read_header(&entry->headers);
        record->headers[i]->key = copy(arena, header.key);
        record->headers[i]->value = copy(arena, header.value);
    }
    return record;
}

int mr_plain_from_batches(struct mr_arena *arena, const uint8_t *batches, size_t len,
                          int64_t from_offset, size_t max_bytes, Mr__FetchedPartition *out,
                          struct mr_err *err)
{
    enum { MAX_HEADERS = 100000 }; /* Two stored bytes make a header, which takes 72 in a list. */
    struct mr_codecs codecs = {0};
    Mr__Record **list = NULL;
    struct mr_abort_filter aborts = mr_abort_filter_new(arena, out);
    size_t count = 0, limit = arena->used_bytes + max_bytes;
    int64_t next_offset = from_offset;
    int rc = MR_OK;
    for (size_t at = 0; at < len && (!count || arena->used_bytes < limit);
         at += mr_batch_size(batches + at)) {
        struct mr_records records;
        struct mr_entry entry;
        if ((rc = mr_batch_check_crc(batches + at, len - at, err)) != MR_OK)
            break;
        if (mr_abort_filter_hides(&aborts, batches + at)) {
            next_offset = MR_MAX(next_offset, mr_batch_next_offset(batches + at));
            continue;
        }
        if ((rc = mr_records_open(&records, &codecs, batches + at, err)) != MR_OK)
            break;
        while (rc == MR_OK && (!count || arena->used_bytes < limit) &&
               mr_records_next(&records, &entry)) {
            if (entry.offset >= from_offset && entry.header_count > MAX_HEADERS)
                rc = mr_err_set(err, MR_ERR_MESSAGE_TOO_LARGE,
                                "offset %" PRId64 " has over %d headers; fetch it as a batch",
                                entry.offset, MAX_HEADERS);
            else if (entry.offset >= from_offset)
                MR_PUSH(list, count, to_plain(arena, &entry));
        }
        if (rc != MR_OK)
            break;
        if (!records.left)
            next_offset = MR_MAX(next_offset, mr_batch_next_offset(batches + at));
    }
    out->records = mr_records_new(arena, (struct mr_slice){0});
    out->records->list = mr_arena_copy(arena, list, count * sizeof(Mr__Record *));
    out->records->n_list = count;
    out->records->next_offset = MR_MAX(next_offset, count ? list[count - 1]->offset + 1 : 0);
    free(list);
    mr_codecs_free(&codecs);
    return count ? MR_OK : rc; /* What comes before a bad batch is served first. */
}
