/* Elections and in-sync sets, as traces. A, B and C hold the one partition of "t", in that order;
 * a row is one of the failure table. */
#include <stdio.h>

#include "tests/unit/world.h"

enum { A, B, C };
enum { PREFERRED, UNCLEAN };
enum { TOPIC = 2, CLUSTER = 4, SET = 0, DELETE = 1 };
enum { STEADY_MS = 5000, REVIEW_MS = 500 };

static struct mr_world *world;

static void begin(int replicas)
{
    world = mr_world_new(replicas);
    world->replication_factor = -1;
    mr_world_create(world, "t", 1);
}

static const struct mr_partition_info *record(void)
{
    return mr_world_topic(world, "t")->partitions;
}

static char *put_set(char *out, const char *label, uint16_t set)
{
    out = stpcpy(out, set ? label : "");
    for (int i = 0; i < record()->replica_count; i++)
        if (set >> i & 1)
            *out++ = (char)('A' + record()->replicas[i]);
    return out;
}

/* Such as "A leads A, eligible B, last known C". */
static const char *state(void)
{
    static char text[64];
    char *end = text + (record()->leader == MR_NO_BROKER
                            ? sprintf(text, "offline")
                            : sprintf(text, "%c leads", 'A' + record()->leader));
    end = put_set(end, " ", record()->in_sync);
    end = put_set(end, ", eligible ", record()->eligible);
    *put_set(end, ", last known ", record()->last_known) = '\0';
    return text;
}
#define EXPECT(text) ck_assert_str_eq(state(), text)

static Mr__PartitionReportsRequest *report_from(int broker)
{
    Mr__PartitionReportsRequest *request = MR_MESSAGE(&world->arena, partition_reports_request);
    request->broker_id = broker;
    request->broker_epoch = world->brokers[broker].self.epoch;
    MR_REPEAT(&world->arena, request, reports, partition_report, 1);
    request->reports[0]->topic_id = mr_id_bytes(&world->arena, &mr_world_topic(world, "t")->id);
    request->reports[0]->leader_epoch = record()->leader_epoch;
    request->reports[0]->partition_epoch = record()->partition_epoch;
    return request;
}

static void deliver(Mr__PartitionReportsRequest *request)
{
    struct mr_world_call *call = mr_world_call(world, MR_API_OF(PARTITION_REPORTS), request);
    ck_assert(call->is_answered && call->call.err.code == MR_OK);
}

/* From the present leader, for the present processes of the members. */
static Mr__PartitionReportsRequest *proposal(const char *members)
{
    Mr__PartitionReportsRequest *request = report_from(record()->leader);
    Mr__PartitionReport *report = request->reports[0];
    report->n_broker_epochs = MR_WORLD_BROKERS;
    report->broker_epochs = MR_ARENA_NEW(&world->arena, int64_t, MR_WORLD_BROKERS);
    for (; *members; members++) {
        report->in_sync |= 1U << (*members - 'A');
        report->broker_epochs[*members - 'A'] = world->brokers[*members - 'A'].self.epoch;
    }
    return request;
}

static void propose(const char *members)
{
    deliver(proposal(members));
}

static void tell_log_end(int broker, int32_t epoch, int64_t offset)
{
    Mr__PartitionReportsRequest *request = report_from(broker);
    request->reports[0]->last_epoch = epoch;
    request->reports[0]->end_offset = offset;
    deliver(request);
}

static void kill_each(const char *brokers)
{
    for (; *brokers; brokers++)
        mr_world_kill(world, *brokers - 'A');
}

static void back_from_crash(int broker)
{
    mr_world_start(world, broker, broker, broker);
}

static void back_from_clean_stop(int broker)
{
    struct mr_id marker = world->brokers[broker].self.process_id;
    mr_world_launch(world, broker, broker, broker)->clean_process_id = marker;
    mr_world_settle(world);
}

static void back_wiped(int broker)
{
    mr_world_start(world, broker, broker, 10 + broker);
}

/* With a clean marker too, which the damage outranks. */
static void back_damaged(int broker)
{
    struct mr_id marker = world->brokers[broker].self.process_id;
    struct mr_world_broker *process = mr_world_launch(world, broker, broker, broker);
    process->clean_process_id = marker;
    process->damaged = MR_MESSAGE(&world->arena, partition_name);
    process->damaged->topic_id = mr_id_bytes(&world->arena, &mr_world_topic(world, "t")->id);
    mr_world_settle(world);
}

static void set_leaving(int broker, bool is_leaving)
{
    world->brokers[broker].self.is_leaving = is_leaving;
    world->brokers[broker].heartbeat = NULL;
    mr_world_settle(world);
}

static void set(int type, const char *key, const char *value)
{
    ck_assert_int_eq(
        mr_world_alter(world, type, type == TOPIC ? "t" : "", value ? SET : DELETE, key, value),
        MR_OK);
}

/* For all topics if the name is NULL. */
static struct mr_world_call *ask_election(int type, const char *name, int32_t index)
{
    Mr__ElectLeadersRequest *request = MR_MESSAGE(&world->arena, elect_leaders_request);
    request->type = type;
    request->all_topics = !name;
    MR_REPEAT(&world->arena, request, topics, election_topic, name != NULL);
    if (name) {
        request->topics[0]->name = (char *)name;
        request->topics[0]->n_partitions = 1;
        request->topics[0]->partitions = mr_arena_copy(&world->arena, &index, sizeof index);
    }
    return mr_world_call(world, MR_API_OF(ELECT_LEADERS), request);
}

static const Mr__ElectionTopic *outcome(const struct mr_world_call *call)
{
    ck_assert(call->is_answered && call->call.err.code == MR_OK);
    return ((Mr__ElectLeadersResponse *)call->call.out)->topics[0];
}

static int elect(int type)
{
    return outcome(ask_election(type, "t", 0))->results[0]->error;
}

#define TRACE(name, replicas)       \
    static void name##_trace(void); \
    TEST(name)                      \
    {                               \
        begin(replicas);            \
        name##_trace();             \
        mr_world_free(world);       \
    }                               \
    static void name##_trace(void)

TRACE(leadership_follows_the_in_sync_set_and_then_the_eligible, 3)
{
    EXPECT("A leads ABC");
    ck_assert_int_eq(record()->min_in_sync, 2);
    kill_each("A");
    EXPECT("B leads BC");
    propose("B");
    EXPECT("B leads B, eligible C");
    ck_assert(record()->leader_epoch == 1 && record()->partition_epoch == 2);
    back_from_crash(A);
    kill_each("B");
    EXPECT("C leads C, eligible B");
    propose("AC");
    EXPECT("C leads AC");
}

TRACE(row_7_proposal_whose_outcome_was_missed_is_not_applied_again, 3)
{
    Mr__PartitionReportsRequest *shrink = proposal("AB");
    deliver(shrink);
    propose("ABC");
    deliver(shrink);
    EXPECT("A leads ABC");
    ck_assert_int_eq(record()->partition_epoch, 2);
}

TRACE(row_9_follower_that_was_reborn_empty_is_not_added_by_a_late_request, 3)
{
    propose("AB");
    Mr__PartitionReportsRequest *late = proposal("ABC");
    kill_each("C");
    back_wiped(C);
    ck_assert_int_eq(record()->partition_epoch, late->reports[0]->partition_epoch);
    deliver(late);
    EXPECT("A leads AB");
    propose("ABC");
    EXPECT("A leads ABC");
}

TRACE(row_10_leaving_or_fenced_replica_cannot_rejoin, 3)
{
    set_leaving(C, true);
    EXPECT("A leads AB");
    Mr__PartitionReportsRequest *refused = proposal("ABC");
    deliver(refused);
    EXPECT("A leads AB");
    set_leaving(C, false);
    deliver(refused); /* The leader has dropped it by now, and commits without C. */
    EXPECT("A leads AB");
    kill_each("C");
    propose("ABC");
    EXPECT("A leads AB");
}

TRACE(proposal_must_come_from_the_leader_and_make_sense, 3)
{
    Mr__PartitionReportsRequest *request = proposal("AB");
    request->broker_id = B;
    deliver(request);
    (request = proposal("AB"))->broker_epoch++;
    deliver(request);
    (request = proposal("AB"))->reports[0]->leader_epoch++;
    deliver(request);
    (request = proposal("AB"))->reports[0]->index = 1;
    deliver(request);
    propose("BC");
    propose("ABD");
    EXPECT("A leads ABC");
}

TRACE(row_11_last_replica_standing_does_not_lead_after_a_power_cut, 3)
{
    propose("AB");
    propose("A");
    kill_each("BA");
    back_from_crash(A);
    EXPECT("offline, eligible B, last known A");
    tell_log_end(A, 0, 5);
    tell_log_end(C, 0, 9);
    EXPECT("offline, eligible B, last known A");
    back_from_clean_stop(B);
    EXPECT("B leads B, last known A");
}

TRACE(after_all_crash_the_longest_last_known_log_leads, 3)
{
    kill_each("CBA");
    for (int broker = A; broker <= C; broker++)
        back_from_crash(broker);
    EXPECT("offline, last known AB");
    tell_log_end(C, 7, 99); /* It left while records were still being committed. */
    tell_log_end(A, 0, 50);
    back_from_crash(A); /* Its answer dies with it. */
    tell_log_end(B, 1, 10);
    EXPECT("offline, last known AB");
    tell_log_end(A, 0, 40);
    EXPECT("B leads B, last known A");
    ck_assert_int_eq(record()->forced_epoch, 0);
}

/* By default; with one broker that does not sync; with a topic that does not; with one that must.
 */
TEST_EACH(last_known_leads_after_a_timeout_only_if_it_syncs, 4)
{
    begin(3);
    if (_i == 1 || _i == 3)
        mr_world_launch(world, C, C, C)->self.skips_sync = true;
    if (_i >= 2)
        set(TOPIC, "sync.before.ack", _i == 3 ? "true" : "false");
    mr_world_settle(world);
    kill_each("CBA");
    back_from_crash(A);
    tell_log_end(A, 0, 5);
    mr_world_pass(world, MR_WORLD_SILENCE_MS - 1);
    EXPECT("offline, eligible B, last known A");
    mr_world_pass(world, REVIEW_MS);
    EXPECT(_i == 0 || _i == 3 ? "A leads A, eligible B" : "offline, eligible B, last known A");
    mr_world_free(world);
}

TRACE(marker_counts_only_from_the_last_process_that_was_admitted, 3)
{
    kill_each("CBA");
    mr_world_launch(world, A, A, A); /* It stops cleanly before it is heard of. */
    back_from_clean_stop(A);
    EXPECT("offline, eligible B, last known A");
}

TRACE(damaged_and_wiped_replicas_are_never_chosen, 3)
{
    kill_each("CBA");
    back_damaged(A);
    EXPECT("offline, eligible B");
    back_wiped(B);
    back_from_crash(C);
    tell_log_end(B, -1, 0);
    tell_log_end(C, 0, 3);
    mr_world_pass(world, 60000);
    EXPECT("offline");
}

TRACE(row_15_minimum_changes_in_the_record_and_the_eligible_with_it, 3)
{
    propose("A");
    EXPECT("A leads A, eligible BC");
    world->appends = 0;
    set(TOPIC, "min.insync.replicas", "1");
    EXPECT("A leads A");
    ck_assert(record()->min_in_sync == 1 && record()->partition_epoch == 2 && world->appends == 1);
    set(TOPIC, "min.insync.replicas", NULL);
    kill_each("A"); /* B and C lack what it committed alone. */
    EXPECT("offline, eligible A");
}

TRACE(minimum_is_the_topics_or_the_clusters_or_the_brokers_and_at_most_all, 3)
{
    for (int broker = A; broker <= C; broker++) {
        ck_assert_int_eq(record()->min_in_sync, 2);
        mr_world_launch(world, broker, broker, broker)->self.min_in_sync = 1;
        mr_world_settle(world);
    }
    ck_assert_int_eq(record()->min_in_sync, 1);
    set(CLUSTER, "min.insync.replicas", "9");
    ck_assert_int_eq(record()->min_in_sync, 3);
    set(TOPIC, "min.insync.replicas", "2");
    ck_assert_int_eq(record()->min_in_sync, 2);
}

TRACE(row_17_nothing_that_a_deposed_controller_decided_is_announced, 3)
{
    world->store_is_slow = true;
    Mr__PartitionReportsRequest *shrink = proposal("AB");
    deliver(shrink);
    mr_world_pass(world, 2 * (int64_t)MR_WORLD_HOLD_MS);
    ck_assert_int_eq(world->brokers[A].image->topics[0]->partitions[0].partition_epoch, 0);
    world->store_is_slow = false;
    mr_world_replace_controller(world); /* The fence keeps the old one's write out. */
    EXPECT("A leads ABC");
    deliver(shrink);
    EXPECT("A leads AB");
}

TRACE(row_18_restart_that_no_controller_saw_is_still_a_crash, 3)
{
    Mr__PartitionReportsRequest *from_old_process = proposal("A");
    mr_world_launch(world, A, A, A);
    mr_world_replace_controller(world);
    EXPECT("B leads BC");
    deliver(from_old_process);
    EXPECT("B leads BC");
}

TRACE(row_19_leader_that_missed_a_record_gets_it_and_goes_on, 3)
{
    Mr__PartitionReportsRequest *stale = proposal("AC");
    world->brokers[A].is_frozen = true;
    kill_each("C");
    deliver(stale);
    deliver(stale);
    ck_assert_int_eq(record()->partition_epoch, 1);
    world->brokers[A].heartbeat = NULL; /* The answer was lost. */
    world->brokers[A].is_frozen = false;
    mr_world_settle(world);
    ck_assert_int_eq(world->brokers[A].image->topics[0]->partitions[0].partition_epoch, 1);
    propose("A");
    EXPECT("A leads A, eligible B");
}

TRACE(row_21_sole_replica_leads_again_in_the_write_that_admits_it, 1)
{
    world->appends = 0;
    back_from_crash(A);
    EXPECT("A leads A");
    ck_assert(record()->leader_epoch == 1 && world->appends == 1);
}

TRACE(damaged_sole_replica_waits_for_an_operator, 1)
{
    back_damaged(A);
    back_from_clean_stop(A);
    mr_world_pass(world, 60000);
    EXPECT("offline");
    ck_assert_int_eq(elect(PREFERRED), MR_ERR_PREFERRED_LEADER_NOT_AVAILABLE);
    ck_assert_int_eq(elect(UNCLEAN), MR_OK);
    EXPECT("A leads A");
    ck_assert(record()->forced_epoch == 2 && record()->leader_epoch == 2);
    ck_assert_int_eq(elect(UNCLEAN), MR_ERR_ELECTION_NOT_NEEDED);
}

TRACE(unclean_election_waits_for_log_ends_and_takes_the_best, 3)
{
    set(TOPIC, "min.insync.replicas", "1");
    kill_each("BCA");
    ck_assert_int_eq(elect(UNCLEAN), MR_ERR_ELIGIBLE_LEADERS_NOT_AVAILABLE);
    back_wiped(B);
    back_damaged(C);
    struct mr_world_call *call = ask_election(UNCLEAN, "t", 0);
    tell_log_end(B, -1, 0);
    mr_world_pass(world, MR_WORLD_SILENCE_MS - 1);
    tell_log_end(C, 0, 3);
    EXPECT("offline, eligible A");
    mr_world_pass(world, 1);
    ck_assert_int_eq(outcome(call)->results[0]->error, MR_OK);
    EXPECT("C leads C");
}

TRACE(unclean_setting_elects_by_itself, 3)
{
    propose("AB");
    kill_each("BA");
    tell_log_end(C, 0, 3);
    mr_world_pass(world, 60000);
    EXPECT("offline, eligible AB");
    set(CLUSTER, "unclean.leader.election.enable", "true");
    EXPECT("C leads C");
    ck_assert_int_eq(record()->forced_epoch, record()->leader_epoch);
}

TRACE(leaving_broker_hands_over_as_soon_as_another_is_in_sync, 3)
{
    set_leaving(A, true);
    EXPECT("B leads BC");
    set_leaving(C, true);
    set_leaving(B, true);
    EXPECT("B leads B, eligible C");
    set_leaving(A, false);
    propose("AB");
    EXPECT("A leads A, eligible B");
}

TRACE(row_16_leaving_broker_leads_only_while_no_other_can, 3)
{
    propose("AB");
    propose("A");
    set_leaving(A, true);
    EXPECT("B leads B, eligible A");
    kill_each("B");
    EXPECT("A leads A, eligible B");
    back_from_clean_stop(B);
    EXPECT("B leads B, eligible A");
}

TRACE(preferred_replica_leads_again_once_it_has_been_steady, 3)
{
    for (int bounce = 0; bounce < 3; bounce++) {
        kill_each("A");
        back_from_crash(A);
        propose("ABC");
        mr_world_pass(world, STEADY_MS - 1);
        ck_assert_int_eq(record()->leader_epoch, 1);
    }
    mr_world_pass(world, REVIEW_MS);
    EXPECT("A leads ABC");
    back_from_crash(A);
    mr_world_pass(world, 60000);
    EXPECT("B leads BC");
    propose("ABC");
    mr_world_pass(world, REVIEW_MS);
    EXPECT("A leads ABC");
}

TRACE(preferred_election_gives_kafkas_errors, 3)
{
    ck_assert_int_eq(elect(PREFERRED), MR_ERR_ELECTION_NOT_NEEDED);
    ck_assert_uint_eq(outcome(ask_election(PREFERRED, NULL, 0))->n_results, 0);
    back_from_crash(A);
    ck_assert_int_eq(elect(PREFERRED), MR_ERR_PREFERRED_LEADER_NOT_AVAILABLE);
    propose("ABC");
    ck_assert_int_eq(outcome(ask_election(PREFERRED, NULL, 0))->results[0]->error, MR_OK);
    EXPECT("A leads ABC");
    int unknown = MR_ERR_UNKNOWN_TOPIC_OR_PARTITION;
    ck_assert_int_eq(outcome(ask_election(PREFERRED, "t", 1))->results[0]->error, unknown);
    ck_assert_int_eq(outcome(ask_election(UNCLEAN, "u", 0))->results[0]->error, unknown);
    ck_assert_int_eq(ask_election(2, "t", 0)->call.err.code, MR_ERR_INVALID_REQUEST);
}

TRACE(pause_of_the_controller_moves_no_leader, 3)
{
    world->brokers[A].is_frozen = true;
    world->now_ms += 20000;
    mr_core_disconnected(world->core, &world->brokers[A]); /* It gave up, and dials again. */
    mr_world_settle(world);
    mr_world_pass(world, MR_WORLD_HOLD_MS - 1);
    world->brokers[A].is_frozen = false;
    mr_world_settle(world);
    mr_world_pass(world, 60000);
    ck_assert_int_eq(record()->partition_epoch, 0);
}

TRACE(row_22_fencing_and_reports_take_one_write_each_however_many_partitions, 3)
{
    enum { COUNT = 30000 };
    mr_world_create(world, "wide", COUNT);
    world->appends = 0;
    kill_each("AC");
    back_from_crash(C);
    const struct mr_topic_info *topic = mr_world_topic(world, "wide");
    Mr__PartitionReportsRequest *request = report_from(B);
    MR_REPEAT(&world->arena, request, reports, partition_report, COUNT);
    for (int32_t p = 0; p < COUNT; p++) {
        const struct mr_partition_info *partition = &topic->partitions[p];
        Mr__PartitionReport *report = request->reports[p];
        int slot = mr_partition_slot(partition, C);
        MR_ASSERT(slot >= 0);
        report->topic_id = mr_id_bytes(&world->arena, &topic->id);
        report->index = p;
        report->leader_epoch = partition->leader_epoch;
        report->partition_epoch = partition->partition_epoch;
        report->in_sync = partition->in_sync | 1U << slot;
        report->n_broker_epochs = 3;
        report->broker_epochs = MR_ARENA_NEW(&world->arena, int64_t, 3);
        report->broker_epochs[slot] = world->brokers[C].self.epoch;
    }
    deliver(request);
    ck_assert_int_eq(world->appends, 4);
    topic = mr_world_topic(world, "wide");
    for (int32_t p = 0; p < COUNT; p++)
        ck_assert_int_eq(__builtin_popcount(topic->partitions[p].in_sync), 2);
}
