/* One transactional id, through the orders of events that a network rarely brings about. */
#include "broker/txn/machine.h"
#include "tests/unit/unit.h"

static const struct mr_txn_producer newcomer = {-1, -1};
static const struct mr_txn_moment now = {.wall_ms = 1000, .fresh_id = 7};

static int add(struct mr_txn *txn, struct mr_txn_producer who, char *topic, int32_t index,
               struct mr_err *err)
{
    Mr__TxnPlace place = MR__TXN_PLACE__INIT;
    place.topic = topic;
    place.index = index;
    return mr_txn_add(txn, who, (Mr__TxnPlace *[]){&place, &place}, 2, now, err);
}

static struct mr_txn ongoing(void)
{
    struct mr_txn txn = mr_txn_unused();
    ASSERT_OK(mr_txn_init(&txn, newcomer, 500, now, &err));
    ASSERT_OK(add(&txn, txn.producer, "b", 1, &err));
    return txn;
}

TEST(nothing_starts_until_the_last_transaction_is_marked)
{
    struct mr_txn txn = ongoing();
    ASSERT_OK(mr_txn_end(&txn, txn.producer, true, true, now, &err));
    const int busy = MR_ERR_CONCURRENT_TRANSACTIONS;
    ASSERT_FAILS(add(&txn, txn.producer, "a", 0, &err), busy, "not yet marked");
    ASSERT_FAILS(mr_txn_end(&txn, txn.producer, false, true, now, &err), busy, "not yet marked");
    ASSERT_FAILS(mr_txn_init(&txn, newcomer, 500, now, &err), busy, "not yet marked");
    ck_assert(txn.phase == MR_TXN_PREPARE_COMMIT && txn.number == 1 && txn.place_count == 1);
    mr_txn_complete(&txn);
    ASSERT_OK(add(&txn, txn.producer, "a", 0, &err));
    ck_assert(txn.number == 2 && !mr_txn_find(&txn, "b", 1));
    mr_txn_free(&txn);
}

TEST(a_fenced_producer_can_neither_abort_its_successor_nor_take_its_epoch)
{
    struct mr_txn txn = ongoing();
    struct mr_txn_producer zombie = txn.producer;
    mr_txn_time_out(&txn, now);
    mr_txn_complete(&txn);
    ASSERT_OK(mr_txn_init(&txn, newcomer, 500, now, &err));
    ASSERT_FAILS(mr_txn_end(&txn, zombie, false, true, now, &err), MR_ERR_PRODUCER_FENCED, "newer");
    ASSERT_OK(add(&txn, txn.producer, "a", 0, &err));
    ASSERT_FAILS(mr_txn_init(&txn, zombie, 500, now, &err), MR_ERR_PRODUCER_FENCED, "newer");
    ck_assert_int_eq(txn.phase, MR_TXN_ONGOING);
    mr_txn_free(&txn);
}

TEST(a_timeout_in_the_last_epoch_marks_the_old_id_and_gives_a_new_one)
{
    struct mr_txn txn = ongoing();
    txn.producer.epoch = INT16_MAX - 1;
    struct mr_txn_producer old = txn.producer;
    mr_txn_time_out(&txn, (struct mr_txn_moment){2000, 8});
    ck_assert(txn.marker.id == 7 && txn.marker.epoch == INT16_MAX);
    ck_assert(txn.producer.id == 8 && txn.producer.epoch == 0);
    ASSERT_FAILS(mr_txn_end(&txn, old, true, true, now, &err), MR_ERR_INVALID_TXN_STATE, "500");
    ASSERT_OK(mr_txn_end(&txn, old, false, true, now, &err));
    mr_txn_free(&txn);
}

TEST(the_next_coordinator_reads_what_this_one_stored)
{
    struct mr_txn txn = ongoing(), read;
    struct mr_txn_producer before = txn.producer;
    ASSERT_OK(add(&txn, before, "b", 0, &err));
    ASSERT_OK(add(&txn, before, "a", 5, &err));
    ASSERT_OK(mr_txn_end(&txn, before, true, true, now, &err));
    struct mr_buf value = {0};
    mr_txn_pack(&txn, &value);
    ck_assert(!mr_txn_unpack(MR_BYTES(value.data, value.len - 1), &read));
    ck_assert(mr_txn_unpack(MR_BYTES(value.data, value.len), &read));
    ck_assert(read.place_count == 3 && mr_txn_find(&read, "a", 5) && mr_txn_find(&read, "b", 0) &&
              mr_txn_find(&read, "b", 1));
    ck_assert(read.marker.id == 7 && read.marker.epoch == 1 && read.number == 1);
    ck_assert(read.timeout_ms == 500 && read.start_time_ms == 1000);
    ASSERT_OK(mr_txn_end(&read, before, true, true, now, &err));
    mr_buf_free(&value);
    mr_txn_free(&txn);
    mr_txn_free(&read);
}
