"""Retention and compaction on three replicas, of which one is away. `a` is the preferred leader."""

import shutil
import struct

import batches
import confluent_kafka
import pytest
from batches import batch
from cleaning import (
    COMPACTED,
    SEGMENTED,
    configure,
    delete_records,
    fetch_all,
    keyed,
    large,
    pairs_in,
    roll,
    start_of,
    stored,
    wait_for_pairs,
    wait_for_start,
)
from harness import Cluster, wait_for
from kafka_client import Client, Error
from replicas import QUICK_BROKER, QUICK_CONTROLLER, Partition, paused

HASTY = COMPACTED | {"delete.retention.ms": 0}


@pytest.fixture(scope="module")
def trio(shared_home, zookeeper):
    address = f"{zookeeper.address}/cleaning"
    with Cluster(shared_home / "cleaning", address, QUICK_BROKER, QUICK_CONTROLLER) as cluster:
        yield cluster
    for broker in cluster.brokers:
        shutil.rmtree(broker.data_dir)


@pytest.fixture
def brokers(trio):
    for broker in trio.brokers:
        if not broker.running:
            broker.start()
    with Client(trio.address) as client:
        wait_for(lambda: len(client.call("Metadata", topics=[]).brokers) == 3, "three brokers")
    return trio.brokers


def send_away(partition, leader, broker, brokers):
    broker.kill()
    partition.wait(leader, in_sync=[other for other in brokers if other is not broker])


def make_leader(partition, broker, brokers):
    """The last of the three, once it is in sync. The first is left stopped."""
    a, b, _ = brokers
    partition.wait(broker, in_sync=brokers)
    for other in (a, b):
        assert other.stop() == 0, other.log()
    b.start()
    partition.wait(broker, leader=broker, in_sync=[b, broker])
    partition.end(broker)


def test_retention_never_passes_what_is_committed(brokers, topic):
    a, b, c = brokers
    partition = Partition.create(topic, brokers, SEGMENTED | {"min.insync.replicas": 3})
    with Client(a.address) as client:
        client.append(topic, large())
        with paused(b, c):
            for _ in range(3):
                assert client.produce(topic, large(), acks=1).error_code == Error.NONE
            configure(client, topic, {"retention.bytes": 0})
            wait_for_start(client, topic, 1)
            assert delete_records(client, topic, 2)[0] == Error.OFFSET_OUT_OF_RANGE
        wait_for_start(client, topic, 4)
    for broker in brokers:
        wait_for(lambda broker=broker: not stored(partition, broker), "the files to go")


def test_deletion_waits_for_the_replicas_and_survives_the_leader(brokers, topic):
    a, b, c = brokers
    partition = Partition.create(topic, brokers)
    partition.append(a, b"0", b"1", b"2")
    with Client(a.address) as client:
        assert delete_records(client, topic, 2) == (Error.NONE, 2)
    for broker in brokers:
        broker.kill()
    b.launch()
    c.start()
    b.wait_ready()
    assert partition.end(b, c) == 3
    with Client(partition.leader(b, brokers).address) as client:
        assert start_of(client, topic) == 2


@pytest.mark.parametrize("start", [4, 6])
def test_follower_that_the_start_has_passed_begins_anew_there(brokers, topic, start):
    a, _, c = brokers
    partition = Partition.create(topic, brokers)
    partition.append(a, b"0")
    send_away(partition, a, c, brokers)
    with Client(a.address) as client:
        client.append(topic, batch(b"1", b"2"))
        client.append(topic, batch(b"3", b"4", b"5"))
        assert delete_records(client, topic, start) == (Error.NONE, start)
    partition.wait(c.start(), in_sync=brokers)
    assert "emptying" in c.log()
    c.kill()
    make_leader(partition, c.start(), brokers)
    with Client(c.address) as client:
        assert start_of(client, topic) == start
        assert client.append(topic, batch(b"6")) == 6
        assert [int(r.value) for r in client.read_all(topic, offset=start)] == [*range(start, 7)]


def test_tombstone_waits_for_a_replica_that_is_away(brokers, topic):
    a, _, c = brokers
    partition = Partition.create(topic, brokers, HASTY)
    with Client(a.address) as client:
        client.append(topic, keyed("gone=1", "kept=1"))
        send_away(partition, a, c, brokers)
        client.append(topic, keyed("gone"))
        for n in (1, 2):  # The second pass would purge what the first has left.
            offset = client.append(topic, keyed("n=0", f"n={n}"))
            roll(client, topic)
            expected = {1: "kept=1", 2: "gone", offset + 1: f"n={n}"}
            wait_for_pairs(lambda: fetch_all(client, topic), expected)
    c.start()
    del expected[2]
    for broker in brokers:
        wait_for_pairs(lambda broker=broker: stored(partition, broker), expected)
    make_leader(partition, c, brokers)
    with Client(c.address) as client:
        assert pairs_in(fetch_all(client, topic)) == expected


def test_marker_waits_for_a_replica_that_is_away(brokers, topic):
    a, b, c = brokers
    partition = Partition.create(topic, brokers, HASTY)
    servers = {"bootstrap.servers": f"{a.address},{b.address}"}
    producer = confluent_kafka.Producer(servers | {"transactional.id": topic})
    producer.init_transactions(60)

    def markers(broker):
        headers = [header for header, _ in batches.split(stored(partition, broker))]
        return [h.base_offset for h in headers if h.attributes & batches.CONTROL]

    producer.begin_transaction()
    producer.produce(topic, "aborted", "k", 0)
    assert producer.flush(60) == 0
    send_away(partition, a, c, brokers)
    producer.abort_transaction(60)
    with Client(a.address) as client:
        for n in (1, 2):
            producer.begin_transaction()
            producer.produce(topic, str(n), "n", 0)
            producer.commit_transaction(60)
            wait_for(lambda n=n: len(markers(a)) == n + 1, "the marker")
            roll(client, topic)
            expected = {4 * n - 2: f"n={n}"}
            wait_for_pairs(lambda: fetch_all(client, topic), expected)
    assert markers(a) == [1, 3, 7]
    c.start()
    for broker in brokers:  # The last tells a new replica the producer's epoch.
        wait_for(lambda broker=broker: markers(broker) == [7], "the markers to go")
    make_leader(partition, c, brokers)
    with Client(c.address) as client:
        result = client.fetch(topic, 0, isolation_level=1)
        assert result.last_stable_offset == result.high_watermark == 10
        assert pairs_in(fetch_all(client, topic, isolation_level=1)) == expected


def test_gap_of_over_two_billion_offsets_is_copied_and_compacted(brokers, topic):
    """The leader is given the files that years of writing and compacting would have left."""
    a, b, c = brokers
    far = 5 << 31
    settings = HASTY | {"cleanup.policy": "delete", "min.insync.replicas": 1}
    partition = Partition.create(topic, brokers, settings)
    for broker in (c, b, a):
        assert broker.stop() == 0, broker.log()

    def placed(offset, data):
        return struct.pack(">q", offset) + data[8:12] + struct.pack(">i", 0) + data[16:]

    partition.folder(a.data_dir).mkdir()
    old = placed(0, keyed("a=1", "b=1")) + placed(far, keyed("a=2"))
    (partition.folder(a.data_dir) / f"{0:020}.1.log").write_bytes(old)
    partition.wait(a.start(), leader=a)
    for broker in (b, c):
        partition.wait(broker.start(), leader=a)
    with Client(a.address) as client:
        assert client.append(topic, keyed("c=1")) == far + 1
        roll(client, topic)
        configure(client, topic, {"cleanup.policy": "compact"})
    expected = {1: "b=1", far: "a=2", far + 1: "c=1"}
    for broker in brokers:
        wait_for_pairs(lambda broker=broker: stored(partition, broker), expected)
    c.kill()
    make_leader(partition, c.start(), brokers)
    with Client(c.address) as client:
        assert pairs_in(fetch_all(client, topic)) == expected
