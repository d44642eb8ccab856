#include "broker/log/checkpoint_file.h"

#include "broker/log/disk_state.h"
#include "broker/log/transactions.h"
#include "common/base/file.h"

static const char magic[] = "millrace checkpoint 2\n";

void mr_checkpoint_begin(struct mr_buf *file, struct mr_journal_start start)
{
    mr_put_bytes(file, magic, strlen(magic));
    mr_put64(file, start.generation);
    mr_put64(file, start.sequence);
    mr_put64(file, start.first_needed);
    mr_put8(file, start.half);
}

void mr_checkpoint_put_log(struct mr_buf *file, const struct mr_log *log)
{
    mr_put_bytes(file, &log->name.topic_id, sizeof log->name.topic_id);
    mr_put32(file, log->name.partition);
    mr_put64(file, log->high_watermark);
    mr_put64(file, log->start_offset);
    mr_compaction_save(&log->compaction, file);
    mr_log_save_producers(log, file);
    mr_put32(file, (int32_t)log->epochs.count);
    for (size_t i = 0; i < log->epochs.count; i++) {
        mr_put32(file, log->epochs.starts[i].epoch);
        mr_put64(file, log->epochs.starts[i].offset);
    }
    mr_put32(file, (int32_t)log->segment_count);
}

void mr_checkpoint_put_segment(struct mr_buf *file, const struct mr_segment *segment,
                               size_t newly_filed)
{
    mr_put64(file, segment->base_offset);
    mr_put32(file, segment->generation);
    mr_put64(file, segment->end_offset);
    mr_put64(file, segment->max_timestamp_ms);
    mr_put64(file, segment->started_ms);
    mr_put64(file, segment->appended_ms);
    mr_put64(file, segment->size);
    /* More than the size only in a damaged log, which must still look damaged at the next start. */
    mr_put64(file, MR_MAX(segment->durable_size, segment->size));
    mr_put8(file, segment->is_suspect);
    mr_put64(file, segment->filed_entry_count + (int64_t)newly_filed);
    mr_put32(file, (int32_t)(segment->entry_count - newly_filed));
    for (size_t i = newly_filed; i < segment->entry_count; i++)
        mr_put_bytes(file, &segment->entries[i], MR_INDEX_ENTRY_BYTES);
}

int mr_checkpoint_store(int dir_fd, struct mr_buf *file, struct mr_err *err)
{
    mr_put32(file, (int32_t)mr_crc32c(0, file->data, file->len));
    return mr_file_replace(dir_fd, MR_CHECKPOINT_FILE, file->data, file->len, err);
}

static void read_segment(struct mr_log *log, struct mr_reader *r)
{
    struct mr_segment *segment = mr_log_segment(log, mr_read64(r));
    segment->generation = mr_read32(r);
    segment->end_offset = mr_read64(r);
    segment->max_timestamp_ms = mr_read64(r);
    segment->started_ms = mr_read64(r);
    segment->appended_ms = mr_read64(r);
    segment->size = segment->synced_size = mr_read64(r);
    segment->durable_size = mr_read64(r);
    segment->unchecked_size = segment->size;
    segment->is_suspect = mr_read8(r);
    segment->filed_entry_count = mr_read64(r);
    segment->name_is_durable = segment->size > 0;
    const struct mr_index_entry *entry;
    for (int32_t left = mr_read32(r);
         left > 0 && (entry = (const void *)mr_read_bytes(r, sizeof *entry)); left--)
        MR_PUSH(segment->entries, segment->entry_count, *entry);
}

static bool parse(struct mr_disk *disk, const struct mr_buf *file, struct mr_journal_start *start)
{
    if (file->len < strlen(magic) + 4 || memcmp(file->data, magic, strlen(magic)) != 0)
        return false;
    struct mr_reader r = {file->data + strlen(magic), file->data + file->len - 4, false};
    if (mr_load32(r.end) != (int32_t)mr_crc32c(0, file->data, file->len - 4))
        return false;
    start->generation = mr_read64(&r);
    start->sequence = mr_read64(&r);
    start->first_needed = mr_read64(&r);
    start->half = mr_read8(&r) != 0;
    for (const struct mr_id *id;
         mr_reader_left(&r) && (id = (const void *)mr_read_bytes(&r, sizeof *id));) {
        struct mr_log *log = mr_disk_log(disk, &(struct mr_log_name){*id, mr_read32(&r)});
        log->high_watermark = mr_read64(&r);
        log->start_offset = mr_read64(&r);
        mr_compaction_load(&log->compaction, &r);
        mr_log_load_producers(log, &r);
        for (int32_t left = mr_read32(&r); left > 0 && !r.failed; left--) {
            int32_t epoch = mr_read32(&r);
            mr_epochs_note(&log->epochs, epoch, mr_read64(&r));
        }
        for (int32_t left = mr_read32(&r); left > 0 && !r.failed; left--)
            read_segment(log, &r);
    }
    return !r.failed;
}

int mr_checkpoint_load(struct mr_disk *disk, struct mr_journal_start *start, struct mr_err *err)
{
    struct mr_buf file = {0};
    int rc = mr_file_read_all(disk->dir_fd, MR_CHECKPOINT_FILE, INT32_MAX, &file, err);
    if (rc == MR_OK && !parse(disk, &file, start))
        rc = mr_err_set(err, MR_ERR_CORRUPT_MESSAGE, "the checkpoint is damaged");
    mr_buf_free(&file);
    return rc;
}
