/* Reads a shard's log a piece at a time on the pool, and applies each piece on the loop. */
#include "broker/log/reader.h"
#include "broker/state/shard.h"

enum { PIECE_BYTES = 512 << 10 };

struct load {
    struct mr_task task;
    struct mr_shard *shard;
    struct mr_read read;
    struct mr_slice piece;
    struct mr_err err;
};

int mr_shard_apply(struct mr_shard *shard, const uint8_t *batch, struct mr_err *err)
{
    struct mr_records records;
    struct mr_entry entry;
    if (mr_records_open(&records, &shard->state->codecs, batch, err) != MR_OK)
        return err->code;
    while (mr_records_next(&records, &entry))
        if (!shard->state->config.kind->apply(
                shard->data, &(struct mr_state_record){batch, entry.key, entry.value}))
            return mr_err_set(err, MR_ERR_CORRUPT_MESSAGE,
                              "the record at offset %" PRId64 " is not one that this version reads",
                              entry.offset);
    return records.reader.failed ? mr_records_malformed(batch, records.left, err) : MR_OK;
}

static void read_piece(struct mr_task *task);

static void apply_piece(struct mr_task *task)
{
    struct load *load = MR_CONTAINER(task, struct load, task);
    struct mr_shard *shard = load->shard;
    bool is_wanted = shard->stage == MR_SHARD_LOADING;
    for (size_t at = 0; is_wanted && load->err.code == MR_OK && at < load->piece.len;) {
        const uint8_t *batch = load->piece.data + at;
        load->err.code = mr_shard_apply(shard, batch, &load->err);
        load->read.offset = mr_batch_next_offset(batch);
        at += mr_batch_size(batch);
    }
    if (load->piece.release)
        load->piece.release(load->piece.owner);
    load->piece = (struct mr_slice){0};
    if (is_wanted && load->err.code != MR_OK) {
        mr_shard_fail(shard, &load->err);
    } else if (is_wanted && load->read.offset < load->read.end_offset) {
        task->run = read_piece;
        mr_pool_run(shard->state->config.pool, task);
        return;
    } else if (is_wanted) {
        mr_shard_on_loaded(shard);
    }
    mr_shard_release(shard);
    free(load);
}

static void read_piece(struct mr_task *task)
{
    struct load *load = MR_CONTAINER(task, struct load, task);
    struct mr_range range;
    load->err.code =
        mr_log_find_range(load->shard->partition->log, &load->read, &range, &load->err);
    if (load->err.code == MR_OK)
        load->err.code = mr_range_load(&range, true, true, &load->piece, &load->err);
    task->run = apply_piece;
    mr_loop_post(mr_shard_loop(load->shard), task);
}

void mr_shard_load(struct mr_shard *shard, int64_t start_offset)
{
    struct load *load = MR_NEW(struct load);
    load->shard = shard;
    load->read = (struct mr_read){.offset = start_offset,
                                  .end_offset = shard->end_offset,
                                  .max_bytes = PIECE_BYTES,
                                  .at_least_one = true,
                                  .may_wait = true};
    shard->references++;
    if (start_offset < shard->end_offset) {
        load->task.run = read_piece;
        mr_pool_run(shard->state->config.pool, &load->task);
    } else {
        load->task.run = apply_piece;
        mr_loop_post(mr_shard_loop(shard), &load->task);
    }
}
