"""What Millrace's transactions do beyond Kafka's: through crashes, at limits, and natively."""

import os
import shutil
from pathlib import Path

import batches
import pytest
from groups import Group
from harness import Cluster, kafka_tool, run, wait_for
from kafka_client import Client, Error, only, produce_request
from native_client import NativeClient, fetch_body
from replicas import QUICK_BROKER, QUICK_CONTROLLER, Partition, flip, paused
from transactions import Producer, active_producers, committed_values, stable_offset, write_marker

ONE_PARTITION = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}


@pytest.fixture
def client(standalone, topic):
    with Client(standalone.address) as connection:
        connection.create(topic)
        yield connection


@pytest.fixture
def start(cleanup, topic):
    def make(broker, protocol=2, name=topic, **options):
        return cleanup.enter_context(Producer(broker.address, name, protocol, **options)).init()

    return make


@pytest.fixture
def boot(own_broker, cleanup, topic):
    """Starts the test's own broker, after a crash if it runs. Returns a connection."""

    def boot(**settings):
        own_broker.kill()
        own_broker.settings |= ONE_PARTITION | {k.replace("_", "."): v for k, v in settings.items()}
        client = cleanup.enter_context(Client(own_broker.start().address))
        client.try_create(topic, configs={"retention.ms": -1})
        return client

    return boot


@pytest.fixture
def trio(tmp_path, cleanup, chroot):
    """Three brokers, of which the first coordinates every transaction, with a copy on each."""
    cluster = cleanup.enter_context(Cluster(tmp_path, chroot, QUICK_BROKER, QUICK_CONTROLLER))
    for name in ("__transaction_state", "__consumer_offsets"):
        Partition.create(name, cluster.brokers)
    return cluster.brokers


def test_a_client_can_neither_commit_by_marker_nor_act_as_a_broker(
    standalone, client, topic, start
):
    producer = start(standalone)
    producer.write(topic, b"open")
    refused = write_marker(client, topic, producer.id, producer.epoch, commit=True)
    assert refused == Error.CLUSTER_AUTHORIZATION_FAILED
    who = {"producer_id": producer.id, "producer_epoch": producer.epoch}
    who["places"] = [{"topic": topic}]
    with NativeClient(standalone.address) as native:
        for secret in ({}, {"secret": bytes(16)}):
            for body in (
                {"mark_txn": {"commit": True, "number": 1, **who, **secret}},
                {"join_txn": {"transactional_id": topic, "adds": True, **who, **secret}},
            ):
                native.send(**body)
                assert native.receive()[0].error == Error.CLUSTER_AUTHORIZATION_FAILED
    internal = producer.try_add({"__transaction_state": [0]})
    assert internal == {("__transaction_state", 0): Error.TOPIC_AUTHORIZATION_FAILED}
    assert (stable_offset(client, topic), client.end_offset(topic)) == (0, 1)


def test_an_operators_abort_fences_nobody(standalone, client, topic, start):
    producer = start(standalone)
    producer.write(topic, b"stuck")
    for _ in range(2):
        assert write_marker(client, topic, producer.id, 30000, coordinator_epoch=2**30) == 0
    assert client.end_offset(topic) == 2
    producer.abort()
    producer.write(topic, b"next")
    producer.commit()
    assert committed_values(client, topic) == [b"next"]


def test_a_list_of_plain_records_hides_markers_and_aborted_records(
    standalone, client, topic, start
):
    producer = start(standalone)
    for value, commit in ((b"no", False), (b"yes", True), (b"never", False)):
        producer.write(topic, value)
        producer.end(commit)
    producer.write(topic, b"open")

    def listed(offset, **options):
        body = fetch_body(topic, offset, as_list=True, max_wait_ms=0, **options)
        records = only(native.partitions(fetch=body)).records
        return [record.value for record in records.list], records.next_offset

    with NativeClient(standalone.address) as native:
        assert listed(0) == ([b"no", b"yes", b"never", b"open"], 7)
        assert listed(0, read_committed=True) == ([b"yes"], 6)
        assert listed(3, read_committed=True) == ([], 6)


@pytest.mark.parametrize("protocol", [1, 2])
def test_the_next_transaction_is_never_told_to_back_off(standalone, client, topic, start, protocol):
    producer = start(standalone, protocol)
    for n in range(50):
        if protocol == 1:
            fields = producer.identity() | {"topics": [{"name": topic, "partitions": [0]}]}
            added = client.call(
                "AddPartitionsToTxn", **{f"v3and_below_{k}": v for k, v in fields.items()}
            )
            result = only(only(added.results_by_topic_v3and_below).results_by_partition)
            assert result.partition_error_code == Error.NONE
        producer.send_batch(client, topic, producer.batch(topic, b"a"))
        assert client.receive_produce().base_offset == 2 * n
        ended = client.call(
            "EndTxn", producer.versions["EndTxn"], committed=True, **producer.identity()
        )
        assert ended.error_code == Error.NONE
        if protocol == 2:
            producer.adopt(ended)


def test_a_producer_gets_a_new_id_when_its_epochs_run_out(standalone, client, topic, start):
    producer = start(standalone)
    first_id = producer.id
    with NativeClient(standalone.address) as native:
        again = {"transactional_id": topic, "transaction_timeout_ms": 60_000}
        for count in [500] * 65 + [266]:
            for _ in range(count):
                native.send(init_producer_id=again)
            assert not any(native.receive()[0].init_producer_id.error for _ in range(count))
    producer.adopt(producer.describe())
    assert (producer.id, producer.epoch) == (first_id, 32766)
    producer.write(topic, b"last")
    ended = producer.try_end(True)
    assert producer.try_end(True) == ended
    producer.adopt(ended)
    assert (producer.id != first_id, producer.epoch) == (True, 0)
    producer.write(topic, b"first")
    producer.commit()
    assert committed_values(client, topic) == [b"last", b"first"]


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_producer_whose_transaction_timed_out_may_start_afresh(
    standalone, client, topic, start, protocol
):
    producer = start(standalone, protocol, timeout_ms=1000)
    producer.write(topic, b"overdue")
    producer.wait_state("CompleteAbort")
    producer.timeout_ms = 60_000
    producer.init().write(topic, b"in time")
    producer.commit()
    assert committed_values(client, topic) == [b"in time"]


def test_transactions_survive_crashes_and_a_damaged_list_of_aborts(own_broker, boot, topic, start):
    client = boot()
    producer, lingering = start(own_broker), start(own_broker, 1, "lingering")
    for n in range(200):
        producer.write(topic, b"%d" % n)
        producer.end(n % 2 == 0, wait=n == 199)
    lingering.write(topic, b"open")
    with Group(own_broker.address, topic) as group:
        lingering.commit_offset(group, topic, 9)
    expected = [b"%d" % n for n in range(0, 200, 2)]
    assert committed_values(boot(), topic) == expected
    assert own_broker.stop() == 0
    aborted = only(list(own_broker.data_dir.glob("logs/*/aborted")))
    assert committed_values(boot(), topic, limit=500) == expected

    flip(aborted, 100)
    assert boot().fetch(topic, 0, isolation_level=1).error_code == Error.STORAGE_ERROR
    assert own_broker.stop() == 0
    assert committed_values(boot(), topic) == expected
    assert own_broker.stop() == 0
    aborted.unlink()
    client = boot()
    assert committed_values(client, topic) == expected

    lingering.commit()
    assert committed_values(client, topic) == [*expected, b"open"]
    with Group(own_broker.address, topic) as group:
        assert group.offsets() == {(topic, 0): 9}


def test_an_overdue_transaction_is_aborted_though_the_clock_steps_back(
    own_broker, boot, topic, start, tmp_path
):
    clock = tmp_path / "clock"
    clock.write_text("+0")
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    own_broker.wrapper = [
        *("env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={clock}"),
        *("FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"),
        "ASAN_OPTIONS=verify_asan_link_order=0",
    ]
    client = boot()
    for step, crashes in (("-10m", False), ("-20m", True)):
        producer = start(own_broker, timeout_ms=1000)
        producer.write(topic, b"overdue")
        began_ms = producer.describe().transaction_start_time_ms
        (tmp_path / "next").write_text(step)
        os.replace(tmp_path / "next", clock)
        client = boot() if crashes else client
        producer.wait_state("CompleteAbort")
        assert active_producers(client, topic)[producer.id].last_timestamp < began_ms - 500_000
        assert stable_offset(client, topic) == client.end_offset(topic)


def test_transactions_work_with_no_limit_on_queued_requests(own_broker, boot, topic, start):
    client = boot(queued_max_request_bytes=-1)
    producer = start(own_broker)
    producer.write(topic, b"a")
    producer.commit()
    assert committed_values(client, topic) == [b"a"]


def test_a_write_that_finds_the_queue_full_is_not_overtaken(own_broker, boot, topic, start):
    client = boot(queued_max_request_bytes=1)
    other = f"{topic}-other"
    client.create(other)
    producer = start(own_broker, 1)
    assert set(producer.try_add({topic: [0], other: [0]}).values()) == {Error.NONE}
    first, second = producer.batch(other, b"first"), producer.batch(other, b"second")
    held = producer.encode_batch(client, topic, producer.batch(topic, b"held"))
    client.socket.sendall(held + producer.encode_batch(client, other, first))
    errors = [client.receive_produce().error_code for _ in range(2)]
    assert errors == [Error.NONE, Error.NOT_ENOUGH_REPLICAS]
    assert producer.try_write(other, second).error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert [producer.try_write(other, batch).base_offset for batch in (first, second)] == [0, 1]


def test_a_producer_outlives_the_deletion_of_its_records(own_broker, boot, topic, start):
    client = boot()
    producer = start(own_broker, 1)
    producer.write(topic, b"a", b"b")
    producer.commit()
    producer.write(topic, b"c")
    topics = [{"name": topic, "partitions": [{"partition_index": 0, "offset": -1}]}]
    deleted = client.call("DeleteRecords", topics=topics, timeout_ms=30_000)
    assert only(only(deleted.topics).partitions).low_watermark == 4
    assert own_broker.stop() == 0
    client = boot()
    skips = producer.batch(topic, b"d", base_sequence=9)
    assert producer.try_write(topic, skips).error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert producer.try_write(topic, producer.batch(topic, b"d", base_sequence=3)).base_offset == 4
    assert stable_offset(client, topic) == 4
    producer.abort()
    assert committed_values(client, topic, offset=4) == []


def test_idle_transactional_ids_expire_and_busy_ones_do_not(own_broker, boot, topic, start):
    boot(transactional_id_expiration_ms=1000)
    busy = start(own_broker)
    busy.write(topic, b"a")
    idle = start(own_broker, name="idle")
    wait_for(lambda: idle.describe().error_code == Error.TRANSACTIONAL_ID_NOT_FOUND, "the expiry")
    client = boot(transactional_id_expiration_ms=1_000_000)
    assert idle.try_end(False).error_code == Error.INVALID_PRODUCER_ID_MAPPING
    busy.commit()
    assert committed_values(client, topic) == [b"a"]


def test_a_flood_of_producers_is_forgotten_before_those_at_work(own_broker, boot, topic, start):
    client = boot(producer_state_max_bytes=65536)
    open_one = start(own_broker)
    open_one.write(topic, b"open")
    steady = [batches.batch(b"a", producer_id=1, producer_epoch=0, base_sequence=n) for n in (0, 1)]
    assert [client.append(topic, batch) for batch in steady] == [1, 2]
    for first in range(2, 2002, 100):
        for number in range(first, first + 100):
            once = batches.batch(b"a", producer_id=number, producer_epoch=0, base_sequence=0)
            client.send("Produce", **produce_request(topic, {0: once}))
        assert {client.receive_produce().error_code for _ in range(100)} == {Error.NONE}
    wait_for(lambda: len(active_producers(client, topic)) < 400, "the flood to be forgotten")
    assert client.append(topic, steady[1]) == 2
    with NativeClient(own_broker.address) as native:
        for n in range(500):
            native.call(init_producer_id={"transactional_id": f"{n}", "transaction_timeout_ms": 1})
    assert len(client.call("ListTransactions").transaction_states) < 400
    assert "raise producer.state.max.bytes" in own_broker.log()
    open_one.commit()
    assert committed_values(client, topic)[0] == b"open"


def test_a_commit_is_finished_by_the_next_coordinator(trio, topic, start):
    first, second, third = trio
    Partition.create(topic, [second, third, first])
    lonely = Partition.create(f"{topic}-lonely", [third])
    producer, rival = start(second), start(second, 1, "rival")
    rival.write(topic, b"rival")
    producer.write(topic, b"a")
    producer.write(lonely.topic, b"b")
    with Group(second.address, topic) as group:
        producer.commit_offset(group, topic, 3)
    third.kill()
    producer.commit(wait=False)
    assert producer.describe().transaction_state == "PrepareCommit"
    first.kill()
    third.start()
    wait_for(lambda: producer.coordinator() != first.address, "another coordinator")
    producer.wait_state("CompleteCommit")
    rival.abort()
    assert committed_values(producer.leader(lonely.topic), lonely.topic) == [b"b"]
    assert committed_values(producer.leader(topic), topic) == [b"a"]
    with Client(third.address) as follower:

        def has_all():
            return follower.fetch(topic, 0, rack_id="any").last_stable_offset >= 4

        wait_for(has_all, "the follower")
        assert committed_values(follower, topic, rack_id="any") == [b"a"]
    with Group(second.address, topic) as group:
        assert group.offsets() == {(topic, 0): 3}


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_write_that_is_held_past_the_abort_leaves_nothing_open(cluster, topic, start, protocol):
    """The leader wakes to the write and the marker together, and may take either first."""
    producer = start(cluster.brokers[0], protocol)
    held = next(
        broker for broker in cluster.brokers[1:] if broker.address != producer.coordinator()
    )
    Partition.create(topic, [held])
    leader = producer.leader(topic)
    for _ in range(10):
        assert producer.try_add({topic: [0]}) == {(topic, 0): Error.NONE}
        request = producer.identity() | {"committed": False}
        coordinator = producer.connect(producer.coordinator())
        with paused(held):
            producer.send_batch(leader, topic, producer.batch(topic, b"late"))
            coordinator.send("EndTxn", producer.versions["EndTxn"], **request)
            coordinator.has_input(within=0.02)  # It may need the paused broker's copy.
        assert coordinator.receive().error_code == Error.NONE
        leader.receive_produce()
        producer.wait_state("CompleteAbort")
        assert stable_offset(leader, topic) == leader.end_offset(topic)
        producer.init()
    assert committed_values(leader, topic) == []


def test_kafkas_tool_finds_and_aborts_a_transaction_that_hangs(own_broker, boot, topic, start):
    """Only the loss of the coordinator's log can leave one."""
    client = boot()
    producer = start(own_broker)
    long_ago = [batches.Record(b"stuck", timestamp=batches.SOME_TIME)]
    header = {"producer_id": producer.id, "producer_epoch": producer.epoch, "base_sequence": 0}
    stuck = batches.batch(*long_ago, attributes=batches.TRANSACTIONAL, **header)
    assert producer.try_write(topic, stuck).error_code == Error.NONE
    state = Partition("__transaction_state", client.topic_id("__transaction_state"))

    def tool(*words):
        command = (*kafka_tool("TransactionsCommand"), "--bootstrap-server", own_broker.address)
        return run(*command, *words, text=True, timeout=120).stdout

    assert own_broker.stop() == 0
    shutil.rmtree(state.folder(own_broker.data_dir))
    for name in ("journal", "checkpoint"):
        (own_broker.data_dir / name).unlink()
    client = boot()
    assert str(producer.id) in tool("find-hanging", "--topic", topic)
    tool("abort", "--topic", topic, "--partition", 0, "--start-offset", 0)
    assert (stable_offset(client, topic), committed_values(client, topic)) == (2, [])
