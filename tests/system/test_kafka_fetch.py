"""Fetch and ListOffsets, on Kafka and on Millrace alike."""

import os
import random
import time

import batches
import pytest
from batches import CODECS, SOME_TIME, Record, batch
from kafka_client import (
    EARLIEST,
    EARLIEST_LOCAL,
    LATEST,
    LATEST_TIERED,
    MAX_TIMESTAMP,
    MIB,
    Client,
    Error,
    only,
    versions,
)

FOR_EVER_MS = 600_000  # Longer than the client waits, so only a wake-up can pass a test.
TRIPLE = batch(*[bytes(1000)] * 3)


def base_offsets(result):
    assert result.error_code == Error.NONE
    return [header.base_offset for header, _ in batches.split(result.records)]


def fill(client, topic, partitions=1):
    """Gives each partition batches at offsets 0, 3 and 6."""
    client.create(topic, partitions)
    for partition in list(range(partitions)) * 3:
        client.append(topic, TRIPLE, partition)


def timed(*deltas, codec="none"):
    return batch(*[Record(b"v", timestamp=SOME_TIME + delta) for delta in deltas], codec=codec)


@pytest.fixture
def producer(either):
    with Client(either.address) as second:
        yield second


@pytest.mark.parametrize("version", versions("Fetch"))
def test_fetch_answers_for_every_partition(client, topic, version):
    client.create(topic, 2)
    client.append(topic, TRIPLE)
    response = client.call("Fetch", version, **client.fetch_request(topic, {0: 0, 1: 0}))
    assert (response.error_code, response.session_id) == (Error.NONE, 0)
    found = only(response.responses)
    if version >= 13:
        assert found.topic_id == client.topic_id(topic)
    else:
        assert found.topic == topic
    full, empty = found.partitions
    assert (full.partition_index, base_offsets(full), len(full.records)) == (0, [0], len(TRIPLE))
    assert (empty.partition_index, empty.error_code, empty.records) == (1, Error.NONE, b"")
    for result, end in ((full, 3), (empty, 0)):
        assert result.high_watermark == result.last_stable_offset == end
        assert result.log_start_offset == (0 if version >= 5 else -1)
        assert result.preferred_read_replica == -1
        assert not result.aborted_transactions


def test_fetch_starts_with_the_whole_batch_that_holds_the_offset(client, topic):
    fill(client, topic)
    found = [base_offsets(client.fetch(topic, offset)) for offset in range(10)]
    assert found == [[0, 3, 6]] * 3 + [[3, 6]] * 3 + [[6]] * 3 + [[]]


def test_read_committed_sees_plain_records(client, topic):
    fill(client, topic)
    assert base_offsets(client.fetch(topic, 0, isolation_level=1)) == [0, 3, 6]


@pytest.mark.parametrize("option", ["limit", "max_bytes"])
def test_fetch_keeps_to_its_limit_but_always_gives_one_batch(client, topic, option):
    fill(client, topic)
    size = len(TRIPLE)
    for limit, expected in [(1, [0]), (2 * size - 1, [0]), (2 * size, [0, 3])]:
        result = client.fetch(topic, 0, **{option: limit})
        assert base_offsets(result) == expected
        assert len(result.records) <= max(limit, size)


@pytest.mark.parametrize("option", ["limit", "max_bytes"])
def test_only_the_first_partition_with_data_may_pass_the_limit(client, topic, option):
    fill(client, topic, 3)
    client.send("Fetch", **client.fetch_request(topic, {1: 9, 2: 0, 0: 0}, **{option: 10}))
    found = {p.partition_index: base_offsets(p) for p in client.receive_fetch()}
    assert found == {1: [], 2: [0], 0: []}


@pytest.mark.parametrize("offset", [10, -1, 2**63 - 1])
def test_offset_out_of_range_is_reported_at_once(client, topic, offset):
    fill(client, topic)
    result = client.fetch(topic, offset, min_bytes=1, max_wait_ms=FOR_EVER_MS)
    assert (result.error_code, result.records) == (Error.OFFSET_OUT_OF_RANGE, b"")


@pytest.mark.parametrize("version", [4, 12, 13, 18])
def test_fetch_from_what_does_not_exist(client, topic, version):
    client.create(topic)
    result = client.fetch(topic, 0, partition=1, version=version)
    assert (result.error_code, result.high_watermark) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1)
    client.topic_ids["no-such-topic"] = os.urandom(16)
    result = client.fetch("no-such-topic", 0, version=version)
    expected = Error.UNKNOWN_TOPIC_ID if version >= 13 else Error.UNKNOWN_TOPIC_OR_PARTITION
    assert (result.error_code, result.records) == (expected, b"")


def test_unknown_fetch_session_is_refused(client, topic):
    client.create(topic)
    request = client.fetch_request(topic, {0: 0}, session_id=12345, session_epoch=1)
    assert client.call("Fetch", **request).error_code == Error.FETCH_SESSION_ID_NOT_FOUND


def test_long_poll_waits_out_its_time(client, topic):
    client.create(topic)
    start = time.monotonic()
    assert base_offsets(client.fetch(topic, 0, min_bytes=1, max_wait_ms=200)) == []
    assert time.monotonic() - start > 0.19


def test_long_poll_is_woken_by_any_of_its_partitions(client, producer, topic):
    client.create(topic, 2)
    request = client.fetch_request(topic, {0: 0, 1: 0}, min_bytes=1, max_wait_ms=FOR_EVER_MS)
    client.send("Fetch", **request)
    client.send("Metadata", topics=[])
    assert not client.has_input(within=0.1)
    producer.append(topic, TRIPLE, partition=1)
    assert [base_offsets(p) for p in client.receive_fetch()] == [[], [0]]
    assert client.receive().brokers


def test_long_poll_waits_for_min_bytes(client, producer, topic):
    client.create(topic, 2)
    wait = {"min_bytes": len(TRIPLE) + 1, "max_wait_ms": FOR_EVER_MS}
    client.send("Fetch", **client.fetch_request(topic, {0: 0, 1: 0}, **wait))
    producer.append(topic, TRIPLE, partition=0)
    assert not client.has_input(within=0.1)
    producer.append(topic, TRIPLE, partition=1)
    assert [base_offsets(p) for p in client.receive_fetch()] == [[0], [0]]


def test_long_poll_short_of_min_bytes_gives_what_there_is(client, topic):
    fill(client, topic)
    assert base_offsets(client.fetch(topic, 6, min_bytes=MIB, max_wait_ms=50)) == [6]


def test_long_poll_ends_when_its_topic_is_deleted(client, producer, topic):
    client.create(topic)
    client.send(
        "Fetch", **client.fetch_request(topic, {0: 0}, min_bytes=1, max_wait_ms=FOR_EVER_MS)
    )
    assert not client.has_input(within=0.1)
    producer.delete(topic)
    gone = (Error.UNKNOWN_TOPIC_OR_PARTITION, Error.UNKNOWN_TOPIC_ID, Error.NOT_LEADER_OR_FOLLOWER)
    assert only(client.receive_fetch()).error_code in gone


def test_leader_epoch_from_the_future_is_refused(client, topic):
    fill(client, topic)
    epoch = only(client.describe(topic).partitions).leader_epoch
    for claimed, error in [(epoch, Error.NONE), (epoch + 1, Error.UNKNOWN_LEADER_EPOCH)]:
        assert client.fetch(topic, 0, leader_epoch=claimed).error_code == error
        assert client.list_offset(topic, LATEST, current_leader_epoch=claimed).error_code == error


@pytest.mark.parametrize("version", versions("ListOffsets"))
def test_list_offsets_by_position_and_time(client, topic, version):
    def find(timestamp):
        result = client.list_offset(topic, timestamp, version=version)
        assert result.error_code == Error.NONE
        return result.offset, result.timestamp

    client.create(topic)
    assert [find(EARLIEST), find(LATEST), find(0)] == [(0, -1), (0, -1), (-1, -1)]
    client.append(topic, timed(10, 20, 30))
    assert [find(EARLIEST), find(LATEST)] == [(0, -1), (3, -1)]
    assert find(0) == find(SOME_TIME + 10) == (0, SOME_TIME + 10)
    assert find(SOME_TIME + 11) == (1, SOME_TIME + 20)
    assert find(SOME_TIME + 31) == (-1, -1)
    if version >= 4:
        epoch = only(client.describe(topic).partitions).leader_epoch
        for timestamp in (EARLIEST, LATEST, 0):
            assert client.list_offset(topic, timestamp, version=version).leader_epoch == epoch
    if version >= 7:
        assert find(MAX_TIMESTAMP) == (2, SOME_TIME + 30)
    if version >= 8:
        assert find(EARLIEST_LOCAL) == (0, -1)
    if version >= 9:
        assert find(LATEST_TIERED) == (-1, -1)


@pytest.mark.parametrize("codec", [*CODECS, "xerial"])
def test_time_lookup_finds_the_first_record_in_offset_order(client, topic, codec):
    client.create(topic)
    assert client.list_offset(topic, MAX_TIMESTAMP).offset == -1
    for deltas in [(10, 50, 20), (5, 30), (40, 90, 90), (90, 60)]:
        client.append(topic, timed(*deltas, codec=codec))
    found = {d: client.list_offset(topic, SOME_TIME + d).offset for d in (5, 20, 50, 51, 90, 91)}
    assert found == {5: 0, 20: 1, 50: 1, 51: 6, 90: 6, 91: -1}
    assert client.list_offset(topic, MAX_TIMESTAMP).offset == 6


def test_list_offsets_of_what_does_not_exist(client, topic):
    client.create(topic)
    for name, partition in [(topic, 1), (f"{topic}-missing", 0)]:
        result = client.list_offset(name, LATEST, partition)
        assert (result.error_code, result.offset) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1)


def test_list_offsets_refuses_a_partition_that_is_named_twice(client, topic):
    client.create(topic, 2)
    asked = [{"partition_index": index, "timestamp": SOME_TIME} for index in (0, 1, 0)]
    topics = [{"name": topic, "partitions": asked}]
    response = client.call("ListOffsets", replica_id=-1, topics=topics)
    errors = {(p.partition_index, p.error_code) for t in response.topics for p in t.partitions}
    assert errors == {(0, Error.INVALID_REQUEST), (1, Error.NONE)}


def test_lookups_work_across_segments(client, topic):
    client.create(topic, configs={"segment.bytes": MIB, "retention.ms": -1})
    dice = random.Random(2)
    records = []
    while len(records) < 900:
        times = [SOME_TIME + 10 * len(records) + dice.randrange(900) for _ in range(3)]
        fresh = [Record(dice.randbytes(dice.randrange(12000)), timestamp=t) for t in times]
        client.append(topic, batch(*fresh))
        records += fresh
    assert client.values(topic) == [record.value for record in records]
    for offset in range(0, 900, 7):
        assert base_offsets(client.fetch(topic, offset, limit=1)) == [offset - offset % 3]
        wanted = records[offset].timestamp
        first = next(n for n, record in enumerate(records) if record.timestamp >= wanted)
        assert client.list_offset(topic, wanted).offset == first
    newest = max(range(900), key=lambda n: records[n].timestamp)
    assert client.list_offset(topic, MAX_TIMESTAMP).offset == newest
