#include "broker/log/syncer.h"

#include "broker/log/retention.h"
#include "broker/log/segment_reader.h"
#include "common/base/say.h"
#include "common/net/loop.h"

/* The part of one segment that is not durable yet. */
struct piece {
    struct mr_segment *segment;
    int64_t from, to;
    bool name_is_durable;
};

/* One log's share of a round. */
struct share {
    struct mr_log *log;
    struct mr_log_end end;
    struct mr_epoch_end new_start; /* An offset of 0 if it has not moved. */
    size_t first_piece, end_piece;
    bool is_bulk;
};

struct round {
    struct mr_journal *journal;
    struct share *shares;
    struct piece *pieces;
    size_t share_count, piece_count;
};

/* Returns how many bytes they have. */
static int64_t add_pieces(struct round *round, struct mr_log *log)
{
    size_t first = log->segment_count - 1;
    while (first && log->segments[first - 1]->durable_size < log->segments[first - 1]->size)
        first--;
    int64_t bytes = 0;
    for (size_t i = first; i < log->segment_count; i++) {
        struct mr_segment *s = log->segments[i];
        bytes += s->size - s->durable_size;
        s->is_in_round = s->size > s->durable_size;
        if (s->is_in_round)
            MR_PUSH(round->pieces, round->piece_count,
                    (struct piece){s, s->durable_size, s->size, s->name_is_durable});
    }
    return bytes;
}

static void add_share(struct round *round, struct mr_log *log)
{
    pthread_mutex_lock(&log->lock);
    struct share share = {log, log->durable_end, .first_piece = round->piece_count};
    if (log->syncs_records) {
        share.end = log->end;
        share.is_bulk = add_pieces(round, log) > MR_JOURNAL_MAX_DATA_BYTES;
    }
    if (log->start_offset > log->durable_start_offset)
        share.new_start = mr_log_start(log);
    log->awaits_sync = log->syncs_records = false;
    pthread_mutex_unlock(&log->lock);
    share.end_piece = round->piece_count;
    MR_PUSH(round->shares, round->share_count, share);
    if (share.new_start.offset)
        mr_journal_add(round->journal, &(struct mr_journal_entry){log->name, MR_JOURNAL_NEW_START,
                                                                  share.new_start.offset,
                                                                  share.new_start.epoch, 0});
}

static void start_writing(MR_UNUSED struct mr_journal *journal, const struct piece *piece)
{
    mr_segment_start_sync(piece->segment);
}

static void copy_to_journal(struct mr_journal *journal, const struct piece *piece)
{
    struct mr_segment *segment = piece->segment;
    struct mr_journal_entry entry = {segment->log->name, segment->base_offset, piece->from,
                                     segment->generation, (size_t)(piece->to - piece->from)};
    struct mr_err err;
    if (mr_segment_read(segment, mr_journal_add(journal, &entry), entry.len, piece->from, true,
                        &err) != MR_OK)
        mr_fatal("%s; stopping, since what was just written cannot be read", err.message);
}

/* The journal notes the new end, so that recovery can tell damage from a torn tail. */
static void sync_in_place(struct mr_journal *journal, const struct piece *piece)
{
    struct mr_segment *segment = piece->segment;
    mr_segment_sync(segment, MR_SEGMENT_LOG, !piece->name_is_durable);
    mr_journal_add(journal, &(struct mr_journal_entry){segment->log->name, segment->base_offset,
                                                       piece->to, segment->generation, 0});
}

static void each_piece(const struct round *round, bool bulk,
                       void (*step)(struct mr_journal *, const struct piece *))
{
    for (size_t i = 0; i < round->share_count; i++) {
        const struct share *share = &round->shares[i];
        for (size_t j = share->first_piece; share->is_bulk == bulk && j < share->end_piece; j++)
            step(round->journal, &round->pieces[j]);
    }
}

static void announce(const struct round *round, const struct share *share)
{
    struct mr_log *log = share->log;
    pthread_mutex_lock(&log->lock);
    for (size_t i = share->first_piece; i < share->end_piece; i++) {
        struct mr_segment *segment = round->pieces[i].segment;
        segment->durable_size = MR_MAX(segment->durable_size, round->pieces[i].to);
        segment->name_is_durable |= share->is_bulk;
        segment->is_in_round = false;
    }
    log->durable_end = share->end;
    if (share->new_start.offset) {
        log->durable_start_offset = share->new_start.offset;
        mr_log_trim_soon(log);
    }
    log->syncs_under_way--;
    if (log->on_durable)
        log->on_durable(log->owner);
    pthread_mutex_unlock(&log->lock);
    mr_log_release(log);
}

static void commit(const struct round *round, bool bulk)
{
    mr_journal_commit(round->journal);
    mr_loop_hold_wakes();
    for (size_t i = 0; i < round->share_count; i++)
        if (round->shares[i].is_bulk == bulk)
            announce(round, &round->shares[i]);
    mr_loop_release_wakes();
}

static void *run(void *argument)
{
    struct mr_syncer *syncer = argument;
    struct round round = {.journal = syncer->journal, .pieces = MR_NEW(struct piece)};
    for (uint64_t rounds = 0;;) {
        pthread_mutex_lock(&syncer->lock);
        syncer->current_round = 0;
        while (!syncer->waiting_count && !syncer->stopping)
            pthread_cond_wait(&syncer->wake, &syncer->lock);
        struct mr_log **logs = syncer->waiting;
        size_t count = syncer->waiting_count;
        syncer->waiting = NULL;
        syncer->waiting_count = 0;
        syncer->current_round = ++rounds;
        pthread_mutex_unlock(&syncer->lock);
        if (!count)
            break;

        round.share_count = round.piece_count = 0;
        for (size_t i = 0; i < count; i++)
            add_share(&round, logs[i]);
        free(logs);
        /* Small writes go first, so that they do not wait for this round's bulk. */
        each_piece(&round, false, copy_to_journal);
        commit(&round, false);
        each_piece(&round, true, start_writing);
        each_piece(&round, true, sync_in_place);
        commit(&round, true);
    }
    free(round.shares);
    free(round.pieces);
    return NULL;
}

void mr_syncer_start(struct mr_syncer *syncer, struct mr_journal *journal)
{
    *syncer = (struct mr_syncer){.journal = journal};
    pthread_mutex_init(&syncer->lock, NULL);
    pthread_cond_init(&syncer->wake, NULL);
    syncer->thread = mr_thread_start("mr-sync", run, syncer);
}

void mr_syncer_stop(struct mr_syncer *syncer)
{
    pthread_mutex_lock(&syncer->lock);
    syncer->stopping = true;
    pthread_mutex_unlock(&syncer->lock);
    pthread_cond_signal(&syncer->wake);
    pthread_join(syncer->thread, NULL);
}

void mr_syncer_add(struct mr_syncer *syncer, struct mr_log *log)
{
    pthread_mutex_lock(&syncer->lock);
    MR_PUSH(syncer->waiting, syncer->waiting_count, log);
    pthread_mutex_unlock(&syncer->lock);
}

void mr_syncer_wake(struct mr_syncer *syncer)
{
    pthread_mutex_lock(&syncer->lock);
    bool has_work = syncer->waiting_count;
    pthread_mutex_unlock(&syncer->lock);
    if (has_work)
        pthread_cond_signal(&syncer->wake);
}
