/* The replica state machine, as traces. A, B and C hold a partition that needs two in sync, and the
 * test plays the controller. A row is one of the failure table in docs/replication.md. */
#include "broker/replica/replica.h"
#include "tests/unit/unit.h"

enum { A, B, C, REPLICAS };

/* A record is the digit of its leader epoch. */
static struct node {
    struct mr_replica replica;
    struct mr_epochs epochs;
    char log[32];
    int64_t stored;
    bool disk_is_stuck;
} nodes[REPLICAS];
static struct mr_broker_info brokers[REPLICAS];
static const struct mr_image image = {.brokers = brokers, .broker_count = REPLICAS};
static struct mr_partition_info record;

static int64_t end_of(int id)
{
    return (int64_t)strlen(nodes[id].log);
}

#define LOG(id) \
    (&(struct mr_log_state){end_of(id), nodes[id].stored, &nodes[id].epochs, .syncs = true})
#define EXPECT_LOG(id, text) ck_assert_str_eq(nodes[id].log, text)
#define EXPECT_MARK(id, offset) ck_assert_int_eq(nodes[id].replica.high_watermark, offset)
#define EXPECT_PROPOSAL(id, members) \
    ck_assert_int_eq(mr_replica_report(&nodes[id].replica, LOG(id)).in_sync, set_of(members))

static uint16_t set_of(const char *members)
{
    uint16_t set = 0;
    for (; *members; members++)
        set |= (uint16_t)(1 << (*members - 'A'));
    return set;
}

static void announce(const char *in_sync)
{
    record.partition_epoch++;
    record.in_sync = set_of(in_sync);
    for (int id = A; id < REPLICAS; id++)
        ck_assert(!mr_replica_on_record(&nodes[id].replica, &record, LOG(id)));
}

static void elect(int leader, const char *in_sync)
{
    record.leader = leader;
    record.leader_epoch++;
    announce(in_sync);
}

/* A leads, in epoch 1. */
#define TRACE(name, in_sync)                                                        \
    static void name##_trace(void);                                                 \
    TEST(name)                                                                      \
    {                                                                               \
        record = (struct mr_partition_info){                                        \
            .replica_count = REPLICAS, .min_in_sync = 2, .replicas = {A, B, C}};    \
        for (int id = A; id < REPLICAS; id++) {                                     \
            brokers[id] = (struct mr_broker_info){id, .epoch = 1, .is_live = true}; \
            nodes[id] = (struct node){0};                                           \
            mr_replica_init(&nodes[id].replica, id, 0, false);                      \
        }                                                                           \
        elect(A, in_sync);                                                          \
        name##_trace();                                                             \
        for (int id = A; id < REPLICAS; id++) {                                     \
            mr_replica_free(&nodes[id].replica);                                    \
            free(nodes[id].epochs.starts);                                          \
        }                                                                           \
    }                                                                               \
    static void name##_trace(void)

static void append(int id, const char *records)
{
    struct node *node = &nodes[id];
    for (; *records; records++) {
        mr_epochs_note(&node->epochs, *records - '0', end_of(id));
        node->log[end_of(id)] = *records;
    }
    if (!node->disk_is_stuck)
        node->stored = end_of(id);
    mr_replica_on_stored(&node->replica, LOG(id));
}

static void write_records(int count)
{
    while (count--)
        append(record.leader, (char[]){(char)('0' + record.leader_epoch), 0});
}

static void tick(int count)
{
    while (count--)
        mr_replica_on_tick(&nodes[record.leader].replica, &image, LOG(record.leader));
}

/* The leader takes a fetch. The follower has not yet seen the reply. */
static struct mr_replica_reply ask(int id)
{
    struct mr_replica_fetch fetch;
    struct mr_replica_reply reply;
    ck_assert(mr_replica_next_fetch(&nodes[id].replica, LOG(id), &fetch));
    fetch.broker_epoch = brokers[id].epoch;
    ck_assert_int_eq(mr_replica_on_fetch(&nodes[record.leader].replica, &image, LOG(record.leader),
                                         &fetch, &reply),
                     MR_OK);
    return reply;
}

static enum mr_reply_action hear(int id, struct mr_replica_reply reply)
{
    struct node *node = &nodes[id];
    const char *records = reply.diverges ? "" : nodes[record.leader].log + end_of(id);
    int64_t cut;
    enum mr_reply_action action =
        mr_replica_on_reply(&node->replica, LOG(id), &reply, *records, &cut);
    if (action == MR_REPLY_APPEND)
        append(id, records);
    if (action == MR_REPLY_CUT) {
        memset(node->log + cut, 0, sizeof node->log - (size_t)cut);
        mr_epochs_cut(&node->epochs, node->stored = cut);
        mr_replica_on_cut(&node->replica, LOG(id));
    }
    return action;
}

static enum mr_reply_action fetch(int id)
{
    return hear(id, ask(id));
}

/* It copies the leader's log and says so, but hears nothing of the commit that may follow. */
static void copy(int id)
{
    ck_assert_int_eq(fetch(id), MR_REPLY_APPEND);
    ask(id);
}

TRACE(row_02_restarted_follower_keeps_what_lies_past_its_high_watermark, "AB")
{
    write_records(2);
    copy(B);
    EXPECT_MARK(A, 2);
    EXPECT_MARK(B, 0);
    mr_replica_init(&nodes[B].replica, B, 0, false);
    elect(A, "AB");
    ck_assert_int_eq(fetch(B), MR_REPLY_APPEND);
    EXPECT_LOG(B, "11");
}

TRACE(row_02_follower_cuts_only_what_its_leader_lacks, "ABC")
{
    write_records(2);
    copy(C);
    write_records(1);
    copy(B);
    EXPECT_MARK(B, 0);
    elect(C, "BC");
    ck_assert_int_eq(fetch(B), MR_REPLY_CUT);
    EXPECT_LOG(B, "11");
}

TRACE(row_03_follower_cuts_until_the_logs_agree, "AB")
{
    write_records(1);
    for (int flip = 0; flip < 4; flip++) {
        elect(flip % 2 ? A : B, "AB");
        write_records(2);
    }
    EXPECT_LOG(A, "13355");
    EXPECT_LOG(B, "2244");
    ck_assert_int_eq(fetch(B), MR_REPLY_CUT);
    EXPECT_LOG(B, "22");
    ck_assert_int_eq(fetch(B), MR_REPLY_CUT);
    EXPECT_LOG(B, "");
    copy(B);
    EXPECT_LOG(B, "13355");
}

TRACE(row_04_epochs_without_records_cause_no_cut, "AB")
{
    write_records(2);
    copy(B);
    for (int flip = 0; flip < 7; flip++) {
        elect(flip % 2 ? A : B, "AB");
        ck_assert_int_eq(fetch(flip % 2 ? B : A), MR_REPLY_APPEND);
    }
    write_records(1);
    copy(A);
    EXPECT_LOG(A, "118");
    EXPECT_MARK(B, 3);
}

TRACE(row_06_proposed_replica_holds_the_commit_back, "AB")
{
    ask(C);
    EXPECT_PROPOSAL(A, "ABC");
    tick(1);
    write_records(1);
    copy(B);
    EXPECT_MARK(A, 0);
    copy(C);
    EXPECT_MARK(A, 1);
}

TRACE(row_07_proposal_stands_until_a_newer_record, "AB")
{
    ask(C);
    write_records(1);
    copy(B);
    tick(3 * MR_TICKS_OF_LAG);
    mr_replica_on_record(&nodes[A].replica, &record, LOG(A));
    EXPECT_PROPOSAL(A, "ABC");
    EXPECT_MARK(A, 0);
    announce("AB");
    EXPECT_PROPOSAL(A, "");
    EXPECT_MARK(A, 1);
}

TRACE(row_08_replica_joins_only_at_the_start_of_the_epoch, "AB")
{
    write_records(2);
    copy(B);
    elect(B, "B");
    EXPECT_MARK(B, 0);
    ask(C);
    EXPECT_PROPOSAL(B, "");
    copy(C);
    EXPECT_PROPOSAL(B, "BC");
}

TRACE(row_13_divergent_fetch_moves_no_high_watermark, "AB")
{
    write_records(2);
    elect(B, "BC");
    write_records(2);
    copy(C);
    EXPECT_MARK(B, 2);
    ck_assert_int_eq(fetch(A), MR_REPLY_CUT);
    EXPECT_MARK(A, 0);
    EXPECT_PROPOSAL(B, "");

    write_records(1);
    elect(C, "BC");
    write_records(1);
    ck_assert(ask(B).diverges);
    tick(1);
    EXPECT_MARK(C, 0);
}

TRACE(row_14_pending_write_commits_once_the_removal_is_stored, "ABC")
{
    write_records(1);
    copy(B);
    tick(MR_TICKS_OF_LAG);
    EXPECT_PROPOSAL(A, "AB");
    EXPECT_MARK(A, 0);
    announce("AB");
    EXPECT_MARK(A, 1);
}

TRACE(row_14_accepted_loss_lowers_the_high_watermark_with_the_log, "AB")
{
    write_records(2);
    copy(B);
    elect(C, "C");
    ck_assert_int_eq(fetch(A), MR_REPLY_HALT);
    EXPECT_LOG(A, "11");
    record.forced_epoch = record.leader_epoch + 1;
    elect(C, "C");
    ck_assert_int_eq(fetch(A), MR_REPLY_CUT);
    EXPECT_LOG(A, "");
    EXPECT_MARK(A, 0);
}

TRACE(follower_does_not_halt_when_a_forced_leader_loses_its_unsynced_log, "AB")
{
    nodes[C].disk_is_stuck = true;
    write_records(1);
    copy(B);
    fetch(C);
    record.forced_epoch = record.leader_epoch + 1;
    elect(C, "C");
    write_records(1);
    fetch(A);
    EXPECT_LOG(A, "12");
    EXPECT_MARK(A, 1);

    nodes[C].log[0] = nodes[C].log[1] = '\0';
    mr_epochs_cut(&nodes[C].epochs, 0);
    elect(C, "C");
    ck_assert_int_eq(fetch(A), MR_REPLY_CUT);
    EXPECT_LOG(A, "");
}

TRACE(accepted_loss_does_not_cover_what_is_committed_after_it, "AB")
{
    record.forced_epoch = record.leader_epoch;
    announce("AB");
    write_records(1);
    copy(B);
    elect(C, "C");
    ck_assert_int_eq(fetch(A), MR_REPLY_HALT);
}

TRACE(row_16_leader_with_a_stuck_disk_blames_no_follower, "ABC")
{
    ask(B);
    ask(C);
    nodes[A].disk_is_stuck = true;
    write_records(1);
    tick(3 * MR_TICKS_OF_LAG);
    EXPECT_PROPOSAL(A, "");
    nodes[A].disk_is_stuck = false;
    append(A, "");
    copy(B);
    tick(MR_TICKS_OF_LAG);
    EXPECT_PROPOSAL(A, "AB");
}

TRACE(row_05_fetch_from_an_earlier_leader_epoch_is_refused, "AB")
{
    struct mr_replica_fetch late;
    write_records(1);
    fetch(B);
    ck_assert(mr_replica_next_fetch(&nodes[B].replica, LOG(B), &late));
    elect(A, "AB");
    ck_assert_int_eq(mr_replica_on_fetch(&nodes[A].replica, &image, LOG(A), &late,
                                         &(struct mr_replica_reply){0}),
                     MR_ERR_FENCED_LEADER_EPOCH);
    EXPECT_MARK(A, 0);
}

TRACE(row_05_reply_from_an_earlier_leader_is_ignored, "ABC")
{
    write_records(1);
    struct mr_replica_reply late = ask(C);
    elect(B, "BC");
    ck_assert_int_eq(hear(C, late), MR_REPLY_IGNORE);
}

/* Its fetch stands at the end of the log, so no other would come to bring it back. */
TRACE(follower_that_catches_up_during_another_change_stays_in_sync, "AB")
{
    ask(B);
    ask(C);
    write_records(1);
    tick(MR_TICKS_OF_LAG + 1);
    EXPECT_PROPOSAL(A, "ABC");
    copy(B);
    announce("AB");
    copy(C);
    EXPECT_PROPOSAL(A, "ABC");
}

/* A cut that lands in a gap, or inside a batch, takes more than was asked. */
TRACE(record_during_a_cut_that_goes_below_the_high_watermark, "ABC")
{
    struct mr_replica *replica = &nodes[C].replica;
    write_records(3);
    for (int i = 0; i < 2; i++) {
        fetch(B);
        fetch(C);
    }
    fetch(C);
    EXPECT_MARK(C, 3);
    record.forced_epoch = record.leader_epoch + 1;
    elect(B, "B");
    struct mr_replica_reply reply = {replica->fetch_id, true, .common_end = {1, 2}};
    ck_assert_int_eq(mr_replica_on_reply(replica, LOG(C), &reply, false, &(int64_t){0}),
                     MR_REPLY_CUT);
    nodes[C].log[nodes[C].stored = 1] = '\0';
    announce("AB");
    mr_replica_on_cut(replica, LOG(C));
    EXPECT_MARK(C, 1);
}
