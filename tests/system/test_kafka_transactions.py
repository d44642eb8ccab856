"""Transactions in both of Kafka's protocols. Each test runs on real Kafka, and then on Millrace."""

import batches
import confluent_kafka
import pytest
from groups import ClassicMember, ConsumerMember
from harness import wait_for
from kafka_client import Client, Error, only, versions
from transactions import (
    ABORT,
    COMMIT,
    Producer,
    active_producers,
    committed_values,
    stable_offset,
    write_marker,
)


@pytest.fixture(params=[1, 2], ids=["protocol1", "protocol2"])
def protocol(request):
    return request.param


@pytest.fixture
def start(either, client, topic, cleanup):
    """Makes the topic, with two partitions. Returns a maker of producers."""
    client.create(topic, 2)

    def make(protocol, name=topic, **options):
        return cleanup.enter_context(Producer(either.address, name, protocol, **options)).init()

    return make


@pytest.fixture
def producer(start, protocol):
    return start(protocol)


def test_the_second_protocol_is_a_finalized_feature(client):
    response = client.call("ApiVersions", client_software_name="a", client_software_version="1")
    levels = {feature.name: feature.max_version_level for feature in response.finalized_features}
    assert levels["transaction.version"] == 2
    assert response.finalized_features_epoch >= 0


def test_records_show_only_once_committed(client, topic, producer):
    client.append(topic, batches.batch(b"before"))
    producer.write(topic, b"a", b"b")
    producer.write(topic, b"c", partition=1)
    client.append(topic, batches.batch(b"behind"))
    assert committed_values(client, topic) == [b"before"]
    assert (stable_offset(client, topic), client.end_offset(topic)) == (1, 4)
    assert stable_offset(client, topic, timestamp=batches.SOME_TIME + 1) == -1
    assert client.fetch(topic, 0).last_stable_offset == 1
    assert client.values(topic) == [b"before", b"a", b"b", b"behind"]

    producer.commit()
    assert committed_values(client, topic) == [b"before", b"a", b"b", b"behind"]
    assert committed_values(client, topic, 1) == [b"c"]
    assert stable_offset(client, topic) == 5
    assert stable_offset(client, topic, timestamp=batches.SOME_TIME + 1) == 1
    header, (marker,) = only(batches.with_records(client.fetch(topic, 4).records))
    assert header.attributes == batches.TRANSACTIONAL | batches.CONTROL
    assert (header.producer_id, header.producer_epoch) == (producer.id, producer.epoch)
    assert (header.base_sequence, marker.key, len(marker.value)) == (-1, COMMIT, 6)


def test_aborted_records_never_show(client, topic, start, protocol):
    slow, quick = start(protocol), start(protocol, f"{topic}-quick")
    slow.write(topic, b"slow")
    for n in range(4):
        quick.write(topic, b"quick %d" % n)
        quick.end(n % 2 == 1)
    slow.abort()
    slow.write(topic, b"last")
    slow.commit()
    for limit in (1, 1 << 20):
        assert committed_values(client, topic, limit=limit) == [b"quick 1", b"quick 3", b"last"]
    assert committed_values(client, topic, offset=5) == [b"quick 3", b"last"]

    def aborted(offset, **options):
        listed = client.fetch(topic, offset, **options).aborted_transactions or ()
        return sorted((entry.first_offset, entry.producer_id) for entry in listed)

    assert aborted(0, isolation_level=1) == [(0, slow.id), (1, quick.id), (5, quick.id)]
    assert aborted(3, isolation_level=1) == [(0, slow.id), (5, quick.id)]
    assert aborted(10, isolation_level=1) == aborted(0) == []
    assert client.read_all(topic)[2].key == ABORT


def test_a_waiting_fetch_is_woken_by_the_commit(client, topic, producer):
    producer.write(topic, b"a")
    waits = {"isolation_level": 1, "min_bytes": 1, "max_wait_ms": 50_000}
    client.send("Fetch", **client.fetch_request(topic, {0: 0}, **waits))
    producer.write(topic, b"b")
    assert not client.has_input()
    producer.commit()
    assert batches.records_in(only(client.receive_fetch()).records)[0].value == b"a"


def test_writes_in_flight_keep_their_order(client, topic, producer):
    for round_ in range(3):
        if producer.protocol == 1:
            producer.try_add({topic: [0]})
        for n in range(5):
            producer.send_batch(client, topic, producer.batch(topic, b"%d" % n))
        offsets = [client.receive_produce().base_offset for _ in range(5)]
        assert offsets == list(range(6 * round_, 6 * round_ + 5))
        producer.commit()


def test_a_repeated_batch_is_stored_once_and_a_gap_is_refused(client, topic, producer):
    producer.write(topic, b"a")
    second = producer.batch(topic, b"b")
    assert [producer.try_write(topic, second).base_offset for _ in range(2)] == [1, 1]
    skips = producer.batch(topic, b"c", base_sequence=5)
    assert producer.try_write(topic, skips).error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert client.end_offset(topic) == 2


def test_a_transaction_of_the_second_protocol_starts_at_sequence_zero(client, topic, start):
    producer = start(2)
    refused = producer.try_write(topic, producer.batch(topic, b"a", base_sequence=3))
    assert refused.error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert client.end_offset(topic) == 0


@pytest.mark.parametrize(
    ("version", "error"), [(10, Error.INVALID_TXN_STATE), (11, Error.TRANSACTION_ABORTABLE)]
)
def test_a_write_to_a_partition_that_was_not_added_is_refused(client, topic, start, version, error):
    producer = start(1)
    stray = producer.batch(topic, b"stray")
    assert producer.try_write(topic, stray, version=version).error_code == error
    producer.write(topic, b"inside", partition=1)
    assert producer.try_write(topic, stray, version=version).error_code == error
    assert client.end_offset(topic) == 0


def test_a_write_that_arrives_after_the_abort_is_refused(client, topic, producer):
    producer.write(topic, b"a")
    late = producer.batch(topic, b"late")
    producer.abort()
    error = {1: Error.INVALID_TXN_STATE, 2: Error.INVALID_PRODUCER_EPOCH}[producer.protocol]
    assert producer.try_write(topic, late).error_code == error
    assert stable_offset(client, topic) == client.end_offset(topic) == 2


def test_writes_of_the_wrong_kind_are_refused(client, topic, producer):
    producer.write(topic, b"a")
    nameless = client.produce(topic, producer.batch(topic, b"b"))
    assert nameless.error_code == Error.TRANSACTIONAL_ID_AUTHORIZATION_FAILED
    outside = producer.batch(topic, b"b", attributes=0, base_sequence=1)
    assert client.produce(topic, outside).error_code == Error.INVALID_TXN_STATE
    forged = producer.batch(topic, b"b", attributes=batches.TRANSACTIONAL | batches.CONTROL)
    assert producer.try_write(topic, forged).error_code == Error.INVALID_RECORD
    assert client.end_offset(topic) == 1


def test_a_new_producer_aborts_and_fences_the_old(client, topic, start, protocol):
    old = start(protocol)
    old.write(topic, b"old")
    new = start(protocol)
    assert new.id == old.id
    assert new.epoch > old.epoch
    assert stable_offset(client, topic) == 2
    for partition in (0, 1):
        refused = old.try_write(topic, old.batch(topic, b"zombie", partition=partition), partition)
        assert refused.error_code == Error.INVALID_PRODUCER_EPOCH
    new.write(topic, b"new")

    def fenced(version, since=2):
        return Error.PRODUCER_FENCED if version >= since else Error.INVALID_PRODUCER_EPOCH

    for version in versions("AddPartitionsToTxn"):
        assert old.try_add({topic: [0]}, version) == {(topic, 0): fenced(version)}
    for version in versions("AddOffsetsToTxn"):
        assert old.try_add_offsets(topic, version) == fenced(version)
    for version in versions("EndTxn"):
        assert old.try_end(True, version).error_code == fenced(version)
    new.commit()
    assert committed_values(client, topic) == [b"new"]
    for version in versions("InitProducerId", 3):
        assert old.try_init(version).error_code == fenced(version, since=4)


@pytest.mark.parametrize("commit", [True, False])
def test_an_end_may_be_repeated_but_not_reversed(client, topic, producer, commit):
    producer.write(topic, b"a")
    first = producer.try_end(commit)
    assert first.error_code == Error.NONE
    producer.wait_state("CompleteCommit" if commit else "CompleteAbort")
    assert producer.try_end(commit) == first
    assert producer.try_end(not commit).error_code == Error.INVALID_TXN_STATE
    assert client.end_offset(topic) == 2


def test_a_late_end_does_not_reach_the_next_transaction(client, topic, start):
    producer = start(2)
    producer.write(topic, b"first")
    late = producer.identity()
    producer.commit()
    producer.write(topic, b"second")
    for commit in (True, False):
        assert producer.try_end(commit, **late).error_code == Error.PRODUCER_FENCED
    assert producer.describe().transaction_state == "Ongoing"
    producer.abort()
    assert committed_values(client, topic) == [b"first"]


def test_ending_when_no_transaction_is_open(producer):
    assert producer.try_end(True).error_code == Error.INVALID_TXN_STATE
    aborted = producer.try_end(False)
    if producer.protocol == 1:
        assert aborted.error_code == Error.INVALID_TXN_STATE
    else:
        assert (aborted.error_code, aborted.producer_epoch) == (Error.NONE, producer.epoch + 1)


def test_a_producer_may_raise_its_own_epoch_and_ask_twice(topic, producer):
    first = producer.try_init()
    assert (first.producer_id, first.producer_epoch) == (producer.id, producer.epoch + 1)
    assert producer.try_init() == first
    producer.adopt(first)
    assert producer.write(topic, b"a") == 0


def test_an_overdue_transaction_is_aborted(client, topic, start, protocol):
    producer = start(protocol, timeout_ms=1000)
    producer.write(topic, b"overdue")
    client.append(topic, batches.batch(b"behind"))
    wait_for(lambda: committed_values(client, topic) == [b"behind"], "the abort")
    producer.wait_state("CompleteAbort")
    late = producer.try_write(topic, producer.batch(topic, b"late"))
    assert late.error_code == Error.INVALID_PRODUCER_EPOCH
    error = {1: Error.PRODUCER_FENCED, 2: Error.INVALID_TXN_STATE}[protocol]
    assert producer.try_end(True).error_code == error
    if protocol == 2:
        epoch = producer.epoch
        producer.abort()
        assert producer.epoch == epoch + 1


def test_bad_requests_to_the_coordinator(topic, producer):
    for timeout_ms in (0, -1, 900_001):
        refused = producer.try_init(transaction_timeout_ms=timeout_ms)
        assert (refused.error_code, refused.producer_id) == (Error.INVALID_TRANSACTION_TIMEOUT, -1)
    assert producer.try_init(transactional_id="").error_code == Error.INVALID_REQUEST
    assert producer.try_init(producer_epoch=-1).error_code == Error.INVALID_REQUEST
    stranger = Error.INVALID_PRODUCER_ID_MAPPING
    for wrong in ({"producer_id": producer.id + 1}, {"transactional_id": f"{topic}-unknown"}):
        assert producer.try_add({topic: [0]}, **wrong) == {(topic, 0): stranger}
        assert producer.try_end(True, **wrong).error_code == stranger
    assert producer.try_add({topic: [0, 2], "no-such-topic": [0]}) == {
        (topic, 0): Error.OPERATION_NOT_ATTEMPTED,
        (topic, 2): Error.UNKNOWN_TOPIC_OR_PARTITION,
        ("no-such-topic", 0): Error.UNKNOWN_TOPIC_OR_PARTITION,
    }
    assert producer.describe().transaction_state == "Empty"


def test_a_transaction_outlives_a_deleted_topic(client, topic, producer):
    client.create(f"{topic}-gone")
    producer.write(f"{topic}-gone", b"gone")
    producer.write(topic, b"kept")
    assert client.delete(f"{topic}-gone").error_code == Error.NONE
    producer.commit()
    assert committed_values(client, topic) == [b"kept"]


def test_transactions_and_producers_are_described_and_listed(client, topic, producer):
    client.append(topic, batches.batch(b"before"))
    producer.write(topic, b"a", b"b")
    state = producer.describe()
    assert (state.transaction_state, state.transaction_timeout_ms) == ("Ongoing", 120_000)
    assert (state.producer_id, state.producer_epoch) == (producer.id, producer.epoch)
    assert [(entry.topic, entry.partitions) for entry in state.topics] == [(topic, [0])]
    active = only(list(active_producers(client, topic).values()))
    assert (active.producer_id, active.producer_epoch) == (producer.id, producer.epoch)
    assert (active.last_sequence, active.current_txn_start_offset) == (1, 1)
    assert active.coordinator_epoch == -1
    assert abs(active.last_timestamp - state.transaction_start_time_ms) < 60_000

    def listed(**filters):
        response = client.call("ListTransactions", producer_id_filters=[producer.id], **filters)
        assert response.error_code == Error.NONE
        states = [(s.transactional_id, s.transaction_state) for s in response.transaction_states]
        return states, response.unknown_state_filters

    assert listed() == ([(topic, "Ongoing")], [])
    assert listed(state_filters=["Ongoing", "Odd"]) == ([(topic, "Ongoing")], ["Odd"])
    assert listed(state_filters=["Empty"]) == listed(duration_filter=100_000) == ([], [])

    producer.commit()
    assert producer.describe().topics == []
    active = active_producers(client, topic)[producer.id]
    assert active.current_txn_start_offset == -1
    assert active.coordinator_epoch >= 0
    unknown = client.call("DescribeTransactions", transactional_ids=[f"{topic}-unknown"])
    assert only(unknown.transaction_states).error_code == Error.TRANSACTIONAL_ID_NOT_FOUND


def test_an_operator_can_abort(client, topic, start):
    producer = start(1).init()
    producer.write(topic, b"stuck")
    old_epoch = write_marker(client, topic, producer.id, producer.epoch - 1)
    assert (old_epoch, stable_offset(client, topic)) == (Error.INVALID_PRODUCER_EPOCH, 0)
    assert write_marker(client, topic, producer.id, producer.epoch) == Error.NONE
    assert (stable_offset(client, topic), committed_values(client, topic)) == (2, [])


def stable_error(group, topic):
    groups = [{"group_id": group.name, "topics": [{"name": topic, "partition_indexes": [0]}]}]
    response = group.client.call("OffsetFetch", groups=groups, require_stable=True)
    return only(only(only(response.groups).topics).partitions).error_code


def test_pending_offsets_hold_back_a_stable_fetch_and_count_once_committed(group, topic, producer):
    group.commit(topic, {0: 1})
    for offset, commit, kept in ((5, False, 1), (7, True, 7)):
        before = group.offsets()
        producer.commit_offset(group, topic, offset)
        assert group.offsets() == before
        assert stable_error(group, topic) == Error.UNSTABLE_OFFSET_COMMIT
        producer.end(commit)
        assert stable_error(group, topic) == Error.NONE
        assert group.offsets() == {(topic, 0): kept}


def test_offsets_outside_a_transaction_are_refused(group, topic, start):
    producer = start(1)
    for version in range(5):
        error = Error.TRANSACTION_ABORTABLE if version == 4 else Error.INVALID_TXN_STATE
        assert producer.try_commit_offset(group, topic, 1, version) == error
    start(1)
    assert producer.try_commit_offset(group, topic, 1) == Error.INVALID_PRODUCER_EPOCH
    assert stable_error(group, topic) == Error.NONE


def test_offsets_from_a_member_that_was_rebalanced_away_are_refused(group, topic, producer):
    def join():
        member = ClassicMember(group)
        member.join()
        member.sync(version=3)
        return member

    member = join()
    producer.commit_offset(group, topic, 1, **member.identity())
    stale = member.identity()
    assert member.leave() == Error.NONE
    successor = join()
    assert stable_error(group, topic) == Error.UNSTABLE_OFFSET_COMMIT
    assert producer.try_commit_offset(group, topic, 2, **stale) == Error.UNKNOWN_MEMBER_ID
    stale["member_id"] = successor.id
    assert producer.try_commit_offset(group, topic, 2, **stale) == Error.ILLEGAL_GENERATION
    producer.commit()
    assert group.offsets() == {(topic, 0): 1}


def test_offsets_from_a_member_with_a_wrong_epoch_are_refused(group, topic, producer):
    member = ConsumerMember(group, topic)
    member.beat()
    producer.commit_offset(group, topic, 1, **member.identity())
    member.epoch += 5
    refused = producer.try_commit_offset(group, topic, 2, **member.identity())
    assert refused == Error.ILLEGAL_GENERATION


def test_librdkafka_commits_and_aborts(either, topic):
    with Client(either.address) as client:
        client.create(topic)
    where = {"bootstrap.servers": either.address}
    producer = confluent_kafka.Producer(where | {"transactional.id": topic})
    producer.list_topics(topic, 60)
    producer.init_transactions(60)
    for n in range(7):
        producer.begin_transaction()
        producer.produce(topic, b"%d" % n)
        assert producer.flush(60) == 0
        (producer.abort_transaction if n % 2 else producer.commit_transaction)(60)
    consumer = confluent_kafka.Consumer(where | {"group.id": topic, "enable.auto.commit": False})
    consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
    assert [record.value() for record in consumer.consume(4, 60)] == [b"0", b"2", b"4", b"6"]
    consumer.close()
