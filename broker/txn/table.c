#include "broker/txn/table.h"

#include "broker/txn/run.h"
#include "common/base/clock.h"
#include "common/base/say.h"
#include "common/metadata/internal.h"

enum { EXPIRED_PER_TURN = 1000, WARN_EVERY_MS = 300000 };

static struct mr_txn_entry *find(const struct mr_txn_table *table, struct mr_bytes id)
{
    struct mr_txn_entry *entry;
    HASH_FIND(hh, table->entries, id.data, id.len, entry);
    return entry;
}

struct mr_txn_entry *mr_txn_table_find(const struct mr_txn_table *table, const char *id)
{
    return find(table, MR_STR(id));
}

static int64_t bytes_of(const struct mr_txn_entry *entry)
{
    enum { OVERHEAD_BYTES = 24 }; /* In the allocator and the table. */
    return (int64_t)(sizeof *entry + entry->hh.keylen + OVERHEAD_BYTES);
}

static struct mr_txn_entry *add(struct mr_txn_table *table, struct mr_bytes id)
{
    struct mr_txn_entry *entry = mr_calloc(1, sizeof *entry + id.len + 1);
    entry->txn = mr_txn_unused();
    memcpy(entry->id, id.data, id.len);
    HASH_ADD_KEYPTR(hh, table->entries, entry->id, id.len, entry);
    table->txns->bytes += bytes_of(entry);
    return entry;
}

static void free_entry(struct mr_txn_table *table, struct mr_txn_entry *entry)
{
    table->txns->bytes -= bytes_of(entry);
    mr_txn_free(&entry->txn);
    free(entry);
}

static void drop(struct mr_txn_table *table, struct mr_txn_entry *entry)
{
    MR_ASSERT(table->entries && (entry == table->entries) == !entry->hh.prev);
    HASH_DELETE(hh, table->entries, entry);
    free_entry(table, entry);
}

static void forget(struct mr_txn_table *table, struct mr_txn_entry *entry)
{
    mr_shard_put(table->shard, MR_STR(entry->id), (struct mr_bytes){0});
    drop(table, entry);
}

static void move_to_end(struct mr_txn_table *table, struct mr_txn_entry *entry)
{
    unsigned len = entry->hh.keylen;
    if (!entry->hh.next)
        return;
    HASH_DELETE(hh, table->entries, entry);
    HASH_ADD_KEYPTR(hh, table->entries, entry->id, len, entry);
}

static struct mr_txn_entry *longest_idle(const struct mr_txn_table *table)
{
    struct mr_txn_entry *entry = table->entries;
    while (entry && entry->run)
        entry = entry->hh.next;
    return entry;
}

/* Ids spread evenly over the tables, so each makes room for its own. After a failover the broker
 * can be far over its limit, and one table must not pay for all. */
struct mr_txn_entry *mr_txn_table_add(struct mr_txn_table *table, const char *id)
{
    struct mr_txns *txns = table->txns;
    int64_t needed = (int64_t)(sizeof(struct mr_txn_entry) + strlen(id));
    int64_t goal = MR_MAX(txns->config.max_bytes, txns->bytes - 2 * needed);
    for (struct mr_txn_entry *oldest; txns->bytes > goal && (oldest = longest_idle(table));) {
        if (!txns->warned_ms || mr_now_ms() - txns->warned_ms > WARN_EVERY_MS) {
            txns->warned_ms = mr_now_ms();
            mr_warn("forgetting idle transactional ids before they expire, such as \"%s\"; reuse "
                    "ids, or raise producer.state.max.bytes",
                    oldest->id);
        }
        forget(table, oldest);
    }
    return add(table, MR_STR(id));
}

static void expire(struct mr_timer *timer)
{
    struct mr_txn_table *table = MR_CONTAINER(timer, struct mr_txn_table, expiry);
    int64_t expiry_ms = table->txns->config.id_expiry_ms;
    struct mr_txn_entry *entry;
    for (int count = 0; (entry = longest_idle(table)); count++) {
        int64_t left_ms = entry->txn.update_time_ms + expiry_ms - mr_wall_ms();
        if (left_ms > 0 || count == EXPIRED_PER_TURN) {
            mr_timer_start(timer, MR_MIN(MR_MAX(left_ms, 0), expiry_ms));
            return;
        }
        forget(table, entry);
    }
}

int mr_txn_table_moment(const struct mr_txn_table *table, const struct mr_txn *txn,
                        struct mr_txn_moment *now, struct mr_err *err)
{
    const struct mr_txns_config *config = &table->txns->config;
    *now = (struct mr_txn_moment){mr_wall_ms(), -1};
    return mr_txn_needs_id(txn) ? config->new_producer_id(config->owner, &now->fresh_id, err)
                                : MR_OK;
}

void mr_txn_table_store(struct mr_txn_table *table, struct mr_txn_entry *entry)
{
    struct mr_buf value = {0};
    if (!entry->txn.has_changed)
        return;
    entry->txn.has_changed = false;
    entry->txn.update_time_ms = mr_wall_ms();
    mr_txn_pack(&entry->txn, &value);
    mr_shard_put(table->shard, MR_STR(entry->id), MR_BYTES(value.data, value.len));
    mr_buf_free(&value);
    move_to_end(table, entry);
    if (!mr_timer_is_running(&table->expiry))
        mr_timer_start(&table->expiry, table->txns->config.id_expiry_ms);
    mr_txn_run_update(table, entry);
}

static void *open_table(void *owner, struct mr_shard *shard)
{
    struct mr_txn_table *table = MR_NEW(struct mr_txn_table);
    table->txns = owner;
    table->shard = shard;
    mr_timer_init(&table->expiry, mr_shard_loop(shard), expire);
    return table;
}

static bool apply(void *data, const struct mr_state_record *record)
{
    struct mr_txn_table *table = data;
    if (!record->key.data)
        return false;
    struct mr_txn_entry *entry = find(table, record->key);
    if (entry)
        drop(table, entry);
    return !record->value.data || mr_txn_unpack(record->value, &add(table, record->key)->txn);
}

static void on_loaded(void *data)
{
    struct mr_txn_table *table = data;
    for (struct mr_txn_entry *entry = table->entries; entry; entry = entry->hh.next)
        mr_txn_run_update(table, entry);
    if (table->entries)
        mr_timer_start(&table->expiry, 0);
}

static void on_view(void *data)
{
    mr_txn_runs_retry(data);
}

static void close_table(void *data)
{
    struct mr_txn_table *table = data;
    mr_timer_stop(&table->expiry);
    mr_txn_runs_stop(table);
    struct mr_txn_entry *entry = table->entries;
    HASH_CLEAR(hh, table->entries);
    for (struct mr_txn_entry *next; entry; entry = next) {
        next = entry->hh.next;
        free_entry(table, entry);
    }
    free(table);
}

struct mr_txns *mr_txns_new(const struct mr_txns_config *config)
{
    static const struct mr_state_kind kind = {.topic = MR_TRANSACTIONS_TOPIC,
                                              .open = open_table,
                                              .apply = apply,
                                              .on_loaded = on_loaded,
                                              .on_view = on_view,
                                              .close = close_table};
    struct mr_txns *txns = MR_NEW(struct mr_txns);
    txns->config = *config;
    txns->config.state.kind = &kind;
    txns->config.state.owner = txns;
    txns->state = mr_state_new(&txns->config.state);
    return txns;
}

void mr_txns_update(struct mr_txns *txns, struct mr_view *view)
{
    struct mr_view *old = txns->view;
    txns->view = view ? mr_view_retain(view) : NULL;
    mr_state_update(txns->state, view);
    if (!view)
        mr_txns_stop_marking(txns);
    mr_view_release(old);
}

void mr_txns_free(struct mr_txns *txns)
{
    MR_ASSERT(LIST_EMPTY(&txns->markings));
    mr_state_free(txns->state);
    free(txns);
}
