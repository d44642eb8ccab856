#include "clients/c/outbox.h"

void mr_outbox_init(struct mr_outbox *box)
{
    *box = (struct mr_outbox){.producer_id = -1};
    TAILQ_INIT(&box->parcels);
}

void mr_outbox_enlist(struct mr_outbox *box, int64_t producer_id, int16_t epoch)
{
    if (box->producer_id == producer_id && box->epoch == epoch)
        return;
    box->is_transactional = true;
    box->producer_id = producer_id;
    box->epoch = epoch;
    box->next_sequence = 0;
    box->known = false;
    box->retry_at_ms = 0;
}

static bool has_failed(const struct mr_parcel *parcel)
{
    return parcel->state == MR_PARCEL_ANSWERED && parcel->answer.code != MR_OK;
}

struct mr_parcel *mr_outbox_peek(const struct mr_outbox *box, int64_t now_ms)
{
    if (now_ms < box->retry_at_ms)
        return NULL;
    int window = box->known ? MR_OUTBOX_WINDOW : 1;
    struct mr_parcel *parcel;
    TAILQ_FOREACH(parcel, &box->parcels, link) {
        if (window-- == 0 || parcel->state == MR_PARCEL_PACKING || has_failed(parcel))
            break;
        if (parcel->state == MR_PARCEL_READY)
            return parcel;
    }
    return NULL;
}

void mr_outbox_send(struct mr_outbox *box, struct mr_parcel *parcel)
{
    uint8_t *batch = mr_parcel_batch(parcel)->data;
    if (parcel->sequence < 0) {
        if (box->producer_id >= 0) {
            parcel->sequence = box->next_sequence;
            box->next_sequence = mr_sequence_add(parcel->sequence, parcel->plain.count);
            mr_batch_set_producer(batch, box->producer_id, box->epoch, parcel->sequence);
        }
        if (box->is_transactional)
            mr_batch_set_attributes(batch,
                                    (int16_t)(mr_batch_attributes(batch) | MR_BATCH_TRANSACTIONAL));
        mr_batch_seal(batch);
    }
    parcel->state = MR_PARCEL_SENT;
    box->in_flight++;
}

void mr_outbox_answered(struct mr_outbox *box, struct mr_parcel *parcel)
{
    if (parcel->answer.code == MR_ERR_DUPLICATE_SEQUENCE_NUMBER)
        parcel->answer.code = MR_OK;
    parcel->state = MR_PARCEL_ANSWERED;
    box->in_flight--;
}

static void renumber(struct mr_outbox *box)
{
    box->next_sequence = 0;
    if (box->is_transactional) { /* Each record keeps its number, so a late request does no harm. */
        box->next_sequence = TAILQ_FIRST(&box->parcels)->sequence;
    } else if (box->epoch == INT16_MAX - 1) {
        box->producer_id = -1;
        box->epoch = 0;
    } else {
        box->epoch++;
    }
    struct mr_parcel *parcel;
    TAILQ_FOREACH(parcel, &box->parcels, link)
        parcel->sequence = -1;
}

static enum mr_verdict judge_failure(struct mr_outbox *box, struct mr_parcel *first,
                                     const struct mr_producer_config *config, int64_t retry_at_ms)
{
    struct mr_parcel *parcel;
    TAILQ_FOREACH(parcel, &box->parcels, link)
        if (has_failed(parcel))
            parcel->state = MR_PARCEL_READY;
    box->known = false;
    switch (first->answer.code) {
    case MR_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
    case MR_ERR_UNKNOWN_PRODUCER_ID:
        /* At 0, no batch that failed before it explains this. */
        if (first->sequence <= 0 || box->is_transactional)
            break;
        renumber(box);
        return MR_VERDICT_WAIT;
    case MR_ERR_MESSAGE_TOO_LARGE:
    case MR_ERR_RECORD_LIST_TOO_LARGE:
    case MR_ERR_INVALID_RECORD:
    case MR_ERR_INVALID_TIMESTAMP:
        if (first->plain.count == 1)
            break;
        renumber(box);
        return MR_VERDICT_SPLIT;
    default:
        if (!mr_code_is_retriable(first->answer.code) || first->attempts++ == config->retries)
            break;
        box->retry_at_ms = retry_at_ms;
        return MR_VERDICT_WAIT;
    }
    return MR_VERDICT_DONE;
}

enum mr_verdict mr_outbox_judge(struct mr_outbox *box, const struct mr_producer_config *config,
                                int64_t backoff_ms, int64_t now_ms)
{
    struct mr_parcel *first = TAILQ_FIRST(&box->parcels);
    if (!first || first->state == MR_PARCEL_PACKING)
        return MR_VERDICT_WAIT;
    if (first->state == MR_PARCEL_ANSWERED && !has_failed(first)) {
        box->known = config->idempotent || config->acks == MR_ACKS_NONE;
        return MR_VERDICT_DONE;
    }
    if (box->in_flight > 0)
        return MR_VERDICT_WAIT;
    if (has_failed(first)) {
        enum mr_verdict verdict = judge_failure(
            box, first, config, now_ms + mr_first_pause_ms(backoff_ms, first->answer.code));
        if (verdict != MR_VERDICT_WAIT)
            return verdict;
    }
    if (now_ms - first->opened_ms < config->delivery_timeout_ms)
        return MR_VERDICT_WAIT;
    return MR_VERDICT_EXPIRED;
}
