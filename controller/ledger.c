#include "controller/ledger.h"

enum {
    /* Loading costs a pass over the topics for each change, so both are bounded. */
    MAX_LOG_CHANGES = 256,
    MIN_LOG_BYTES = 1 << 20,
    /* An election takes under 36 bytes for a partition and 24 for its topic. */
    RESERVE_BYTES = 64 << 10,
    RESERVE_BYTES_PER_RECORD = 96,
};

struct mr_ledger_entry {
    TAILQ_ENTRY(mr_ledger_entry) link;
    int64_t version;
    bool is_essential;
    struct mr_buf packed;
};

int mr_ledger_open(struct mr_ledger *ledger, struct mr_bytes log, struct mr_err *err)
{
    *ledger = (struct mr_ledger){0};
    TAILQ_INIT(&ledger->entries);
    struct mr_image *empty = mr_image_new();
    int rc = mr_image_replay(empty, log, &ledger->stored, err);
    mr_image_release(empty);
    if (rc != MR_OK)
        return rc;
    ledger->latest = mr_image_retain(ledger->stored);

    /* Each change is a tag, a length and that many bytes. The first stands for the snapshot. */
    struct mr_reader changes = mr_reader(log.data, log.len);
    ledger->snapshot_version = ledger->stored->version;
    while (mr_read_uvarint(&changes) && mr_read_bytes(&changes, mr_read_uvarint(&changes))) {
        if (ledger->snapshot_bytes)
            ledger->snapshot_version--;
        else
            ledger->snapshot_bytes = log.len - mr_reader_left(&changes);
    }
    ledger->log_bytes = log.len - ledger->snapshot_bytes;
    return MR_OK;
}

static void drop_entries(struct mr_ledger *ledger, int64_t first, int64_t last)
{
    for (struct mr_ledger_entry *entry = TAILQ_FIRST(&ledger->entries), *next;
         entry && entry->version <= last; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->version >= first) {
            TAILQ_REMOVE(&ledger->entries, entry, link);
            mr_buf_free(&entry->packed);
            free(entry);
        }
    }
}

void mr_ledger_close(struct mr_ledger *ledger)
{
    drop_entries(ledger, 0, INT64_MAX);
    mr_image_release(ledger->stored);
    mr_image_release(ledger->writing);
    mr_image_release(ledger->latest);
    mr_buf_free(&ledger->write_bytes);
}

static void replace(const struct mr_image **image, const struct mr_image *with)
{
    const struct mr_image *old = *image;
    *image = with;
    mr_image_release(old);
}

void mr_ledger_add(struct mr_ledger *ledger, Mr__Change *change)
{
    if (!change->n_brokers && !change->n_topics && !change->n_deleted_topics &&
        !change->topic_defaults && !change->group_settings)
        return;
    change->version = ledger->latest->version + 1;
    const struct mr_image *next = NULL;
    MR_ASSERT(mr_image_apply(ledger->latest, change, &next, &(struct mr_err){0}) == MR_OK);

    struct mr_ledger_entry *entry = MR_NEW(struct mr_ledger_entry);
    entry->version = change->version;
    entry->is_essential = change->n_brokers || change->n_deleted_topics;
    mr_change_pack(change, &entry->packed);
    TAILQ_INSERT_TAIL(&ledger->entries, entry, link);
    replace(&ledger->latest, next); /* Last, since the change borrows from the old image. */
}

/* Returns whether any of them is essential. */
static bool join_entries(const struct mr_ledger *ledger, int64_t after, int64_t last,
                         struct mr_buf *out)
{
    bool is_essential = false;
    const struct mr_ledger_entry *entry;
    TAILQ_FOREACH(entry, &ledger->entries, link) {
        if (entry->version > after && entry->version <= last) {
            mr_put_bytes(out, entry->packed.data, entry->packed.len);
            is_essential |= entry->is_essential;
        }
    }
    return is_essential;
}

bool mr_ledger_next_write(struct mr_ledger *ledger, struct mr_write *write)
{
    const struct mr_image *stored = ledger->stored;
    /* A snapshot gives way to decisions, which may be a failover, until the log is twice as long.
     */
    int slack = ledger->latest == stored ? 1 : 2;
    bool is_long = stored->version - ledger->snapshot_version >= (int64_t)slack * MAX_LOG_CHANGES ||
                   ledger->log_bytes > (size_t)slack * (ledger->snapshot_bytes + MIN_LOG_BYTES);
    if (ledger->writing || (!is_long && ledger->latest == stored))
        return false;
    struct mr_buf *bytes = &ledger->write_bytes;
    const struct mr_image *image = ledger->writing =
        mr_image_retain(is_long ? stored : ledger->latest);
    *write = (struct mr_write){.replaces_log = is_long};
    if (is_long)
        mr_image_pack(stored, bytes);
    else
        write->is_essential = join_entries(ledger, stored->version, image->version, bytes);
    write->bytes = MR_BYTES(bytes->data, bytes->len);
    write->reserve_bytes =
        RESERVE_BYTES +
        RESERVE_BYTES_PER_RECORD * ((size_t)image->partition_count + image->topic_count);
    return true;
}

void mr_ledger_end_write(struct mr_ledger *ledger, bool succeeded)
{
    if (ledger->writing == ledger->stored) { /* A snapshot that failed waits as long again. */
        ledger->snapshot_version = ledger->stored->version;
        ledger->snapshot_bytes = ledger->write_bytes.len;
        ledger->log_bytes = 0;
    } else if (succeeded) {
        replace(&ledger->stored, mr_image_retain(ledger->writing));
        ledger->log_bytes += ledger->write_bytes.len;
    } else {
        replace(&ledger->latest, mr_image_retain(ledger->stored));
        drop_entries(ledger, ledger->stored->version + 1, INT64_MAX);
    }
    replace(&ledger->writing, NULL);
    mr_buf_free(&ledger->write_bytes);
}

void mr_ledger_read(const struct mr_ledger *ledger, int64_t version, struct mr_buf *out)
{
    const struct mr_ledger_entry *oldest = TAILQ_FIRST(&ledger->entries);
    if (version >= ledger->stored->version)
        return;
    if (oldest && oldest->version <= version + 1)
        join_entries(ledger, version, ledger->stored->version, out);
    else
        mr_image_pack(ledger->stored, out);
}

void mr_ledger_forget(struct mr_ledger *ledger, int64_t up_to_version)
{
    drop_entries(ledger, 0, MR_MIN(up_to_version, ledger->stored->version));
}
