"""Produce and InitProducerId, on Kafka and on Millrace alike."""

import random
import time

import batches
import pytest
from batches import CODECS, SOME_TIME, Record, batch, encode_record, varint
from harness import Kafka
from kafka_client import MAX_TIMESTAMP, MIB, Error, only, produce_request, versions

VARIED = [
    Record(b"value", b"key", ((b"h", b"1"), (b"h", None), (b"", b"")), SOME_TIME, 0),
    Record(None, b"tombstone", (), SOME_TIME + 5000, 1),
    Record(b"", b"", (), SOME_TIME - 5000, 2),
    Record(bytes(range(256)) * 300, None, (), SOME_TIME, 3),
]
ONE = encode_record(Record(b"a"), 0)


def stored(client, topic):
    return batches.split(client.fetch(topic, 0).records)


@pytest.mark.parametrize("version", versions("Produce"))
def test_produce_assigns_offsets_and_keeps_every_field(client, topic, version):
    client.create(topic)
    for base_offset in (0, 4):
        result = client.produce(topic, batch(*VARIED), version=version)
        assert (result.index, result.error_code, result.base_offset) == (0, Error.NONE, base_offset)
        assert result.log_append_time_ms == -1
        assert result.log_start_offset == (0 if version >= 5 else -1)
        assert (result.record_errors, result.error_message) == ([], None)
    assert client.read_all(topic) == VARIED + [r._replace(offset=r.offset + 4) for r in VARIED]


def test_every_acks_setting_stores_and_only_0_is_silent(client, topic):
    client.create(topic)
    client.send("Produce", **produce_request(topic, {0: batch(b"0")}, acks=0))
    assert client.produce(topic, batch(b"1"), acks=1).base_offset == 1
    assert client.produce(topic, batch(b"all"), acks=-1).base_offset == 2
    assert client.values(topic) == [b"0", b"1", b"all"]


@pytest.mark.parametrize("acks", [2, -2])
def test_other_acks_are_refused(client, topic, acks):
    client.create(topic)
    result = client.produce(topic, batch(b"a"), acks=acks)
    assert (result.error_code, result.base_offset) == (Error.INVALID_REQUIRED_ACKS, -1)
    assert client.end_offset(topic) == 0


def test_failure_without_acks_closes_the_connection(client, topic):
    client.send("Produce", **produce_request(topic, {0: batch(b"a")}, acks=0))
    assert client.read_until_closed() == b""


CORRUPT, INVALID = Error.CORRUPT_MESSAGE, Error.INVALID_RECORD
BAD_BATCHES = {
    "bad crc": (batch(b"a", crc=1), CORRUPT),
    "flipped bit": (batch(b"a")[:-2] + b"c\0", CORRUPT),
    "length below a header": (batch(b"a", length=10), CORRUPT),
    "negative length": (batch(b"a", length=-1), CORRUPT),
    "unknown magic": (batch(b"a", magic=3), CORRUPT),
    "old magic": (batch(b"a", magic=1), INVALID),
    "no bytes": (b"", INVALID),
    "cut short": (batch(b"a")[:-1], INVALID),
    "cut inside the header": (batch(b"a")[:30], INVALID),
    "cut inside the length": (batch(b"a")[:10], INVALID),
    "two batches": (batch(b"a") + batch(b"b"), INVALID),
    "no records": (batch(b"a", body=b"", count=0, last_offset_delta=-1), INVALID),
    "negative count": (batch(b"a", count=-1), INVALID),
    "count against last offset": (batch(b"a", b"b", last_offset_delta=5), INVALID),
    "fewer records than counted": (batch(b"a", b"b", body=ONE), INVALID),
    "huge count": (batch(b"a", count=2**31 - 1, last_offset_delta=2**31 - 2), INVALID),
    "bytes after the records": (batch(b"a", body=ONE + b"x"), INVALID),
    "record longer than the batch": (batch(b"a", body=varint(50) + ONE[1:]), INVALID),
    "value longer than the record": (batch(b"a", body=ONE[:5] + varint(9) + ONE[6:]), INVALID),
    "negative header count": (batch(b"a", body=ONE[:-1] + varint(-2)), INVALID),
    "null header key": (batch(Record(b"a", headers=((None, b"v"),))), INVALID),
    "control batch": (batch(b"a", attributes=batches.CONTROL), INVALID),
    "producer without sequence": (batch(b"a", producer_id=7, producer_epoch=0), INVALID),
    "compressed, too few": (batch(b"a", codec="gzip", count=2, last_offset_delta=1), INVALID),
}

# Kafka gives up on the whole request for these. We must not.
SPOIL_THE_REQUEST = ("length below a header", "negative length", "unknown magic")


@pytest.mark.parametrize("name", BAD_BATCHES)
def test_bad_batch_is_refused_alone(either, client, topic, name):
    records, error = BAD_BATCHES[name]
    client.create(topic, 2)
    response = client.call("Produce", **produce_request(topic, {0: records, 1: batch(b"good")}))
    results = {r.index: r for r in only(response.responses).partition_responses}
    assert (results[0].error_code, results[0].base_offset) == (error, -1)
    if not (isinstance(either, Kafka) and name in SPOIL_THE_REQUEST):
        assert (results[1].error_code, results[1].base_offset) == (Error.NONE, 0)
    assert client.append(topic, batch(b"next")) == 0


@pytest.mark.parametrize("codec", [*CODECS[1:], "xerial"])
def test_broken_compression_is_refused(client, topic, codec):
    """Kafka's code for this depends on which library throws, so any error will do."""
    client.create(topic)
    whole = batches.compress(codec, encode_record(VARIED[3], 0))
    for body in (b"not compressed at all", whole[: len(whole) // 2], b""):
        assert client.produce(topic, batch(b"a", codec=codec, body=body)).error_code != Error.NONE
    assert client.produce(topic, batch(b"a", attributes=5)).error_code != Error.NONE
    assert client.append(topic, batch(b"next")) == 0


@pytest.mark.parametrize("codec", [*CODECS, "xerial"])
def test_compressed_batch_is_stored_as_sent(client, topic, codec):
    client.create(topic)
    sent = batch(*VARIED, codec=codec)
    assert [client.append(topic, sent), client.append(topic, sent)] == [0, 4]
    header, body = only(batches.split(sent))
    epoch = only(client.describe(topic).partitions).leader_epoch
    expected = [(header._replace(base_offset=n, leader_epoch=epoch), body) for n in (0, 4)]
    assert stored(client, topic) == expected


def test_zstd_needs_version_7(client, topic):
    client.create(topic)
    errors = [
        client.produce(topic, batch(b"a", codec="zstd"), version=v).error_code for v in (6, 7)
    ]
    assert errors == [Error.UNSUPPORTED_COMPRESSION_TYPE, Error.NONE]


@pytest.mark.parametrize("limit", [None, 1000, 3 * MIB])
def test_size_limit_is_exact(client, topic, limit):
    client.create(topic, configs={"max.message.bytes": limit} if limit else None)
    limit = limit or MIB + 12
    overhead = len(batch(bytes(limit - 80))) - (limit - 80)
    largest = batch(bytes(limit - overhead))
    assert len(largest) == limit
    result = client.produce(topic, batch(bytes(limit - overhead + 1)))
    assert (result.error_code, result.base_offset) == (Error.MESSAGE_TOO_LARGE, -1)
    assert client.append(topic, largest) == 0


def test_size_limit_counts_compressed_bytes(client, topic):
    client.create(topic)
    assert client.append(topic, batch(bytes(4 * MIB), codec="zstd")) == 0


def test_produce_to_what_does_not_exist(client, topic):
    client.create(topic)
    for name, partition in [(topic, 1), (topic, -1), (f"{topic}-missing", 0)]:
        result = client.produce(name, batch(b"a"), partition)
        assert (result.index, result.base_offset) == (partition, -1)
        assert result.error_code == Error.UNKNOWN_TOPIC_OR_PARTITION


@pytest.mark.parametrize("codec", ["none", "gzip"])
@pytest.mark.parametrize("claimed", [-1, SOME_TIME + 9999])
def test_broker_works_out_the_max_timestamp(client, topic, codec, claimed):
    client.create(topic)
    client.append(topic, batch(*VARIED, codec=codec, max_timestamp=claimed))
    header, _ = only(stored(client, topic))
    assert header.max_timestamp == SOME_TIME + 5000
    assert client.list_offset(topic, MAX_TIMESTAMP).offset == 1


@pytest.mark.parametrize("codec", ["none", "lz4"])
def test_log_append_time_replaces_the_producers(client, topic, codec):
    client.create(topic, configs={"message.timestamp.type": "LogAppendTime"})
    before = time.time_ns() // 10**6
    stamp = client.produce(topic, batch(*VARIED, codec=codec)).log_append_time_ms
    assert before <= stamp <= time.time_ns() // 10**6
    header, _ = only(stored(client, topic))
    assert header.attributes & batches.LOG_APPEND_TIME
    assert header.max_timestamp == stamp
    found = client.list_offset(topic, before)
    assert (found.offset, found.timestamp) == (0, stamp)


def test_producer_cannot_claim_log_append_time(client, topic):
    client.create(topic)
    assert client.append(topic, batch(*VARIED, attributes=batches.LOG_APPEND_TIME)) == 0
    header, _ = only(stored(client, topic))
    assert not header.attributes & batches.LOG_APPEND_TIME


def test_time_far_in_the_future_is_refused(client, topic):
    client.create(topic)
    tomorrow = Record(b"a", timestamp=time.time_ns() // 10**6 + 86_400_000)
    assert client.produce(topic, batch(tomorrow)).error_code == Error.INVALID_TIMESTAMP
    assert client.append(topic, batch(Record(b"no time at all", timestamp=-1))) == 0


def test_compacted_topic_needs_keys(client, topic):
    client.create(topic, configs={"cleanup.policy": "compact"})
    assert client.produce(topic, batch(b"no key")).error_code == Error.INVALID_RECORD
    assert client.append(topic, batch(Record(b"value", b"key"))) == 0


def test_transactional_batch_outside_a_transaction_is_refused(client, topic):
    client.create(topic)
    producer = {"producer_id": 7, "producer_epoch": 0, "base_sequence": 0}
    result = client.produce(topic, batch(b"a", attributes=batches.TRANSACTIONAL, **producer))
    assert result.error_code != Error.NONE
    assert client.end_offset(topic) == 0


def test_batch_must_fit_in_a_segment(client, topic):
    client.create(topic, configs={"segment.bytes": MIB, "max.message.bytes": 3 * MIB})
    assert client.produce(topic, batch(bytes(2 * MIB))).error_code == Error.RECORD_LIST_TOO_LARGE


def test_pipelined_requests_are_applied_and_answered_in_order(client, topic):
    client.create(topic)
    dice = random.Random(1)
    values = [dice.randbytes(dice.choice([1, 100, 200_000])) for _ in range(100)]
    frames = []
    for value in values:
        frames.append(client.encode("Produce", **produce_request(topic, {0: batch(value)})))
        frames.append(client.encode("Metadata", topics=[]))  # Ready long before the produce is.
    client.socket.sendall(b"".join(frames))
    for offset in range(len(values)):
        assert client.receive_produce().base_offset == offset
        assert client.receive().brokers
    assert client.values(topic) == values


def test_one_request_writes_to_many_topics(client, topic):
    names = [f"{topic}-a", f"{topic}-b"]
    entries = []
    for name in names:
        client.create(name, 5)
        data = {n: batch(f"{name}-{n}".encode()) for n in range(5)}
        entries += produce_request(name, data)["topic_data"]
    response = client.call("Produce", acks=-1, timeout_ms=30000, topic_data=entries)
    assert sorted(t.name for t in response.responses) == names
    for name in names:
        for n in range(5):
            assert client.values(name, n) == [f"{name}-{n}".encode()]


@pytest.mark.parametrize("version", versions("InitProducerId"))
def test_producer_ids_are_new_each_time(client, version):
    first, second = client.new_producer_id(version), client.new_producer_id(version)
    assert 0 <= first.producer_id != second.producer_id >= 0
    assert first.producer_epoch == second.producer_epoch == 0


def test_asking_to_bump_an_epoch_gives_a_new_id(client):
    old = client.new_producer_id().producer_id
    assert client.new_producer_id(producer_id=old, producer_epoch=0).producer_id != old


@pytest.fixture
def send(client, topic):
    """Sends as one idempotent producer, and returns the base offset or the error."""
    client.create(topic, 2)
    producer_id = client.new_producer_id().producer_id

    def send_batch(sequence, count=1, epoch=0, partition=0):
        producer = {"producer_id": producer_id, "producer_epoch": epoch, "base_sequence": sequence}
        result = client.produce(topic, batch(*[b"v"] * count, **producer), partition)
        return Error(result.error_code).name if result.error_code else result.base_offset

    return send_batch


def test_duplicates_of_the_last_five_batches_get_their_first_offsets(client, topic, send):
    assert [send(n, count=2) for n in range(0, 12, 2)] == [0, 2, 4, 6, 8, 10]
    assert [send(n, count=2) for n in range(2, 12, 2)] == [2, 4, 6, 8, 10]
    assert send(0, count=2) == "OUT_OF_ORDER_SEQUENCE_NUMBER"
    assert client.end_offset(topic) == 12


def test_gap_or_overlap_in_sequences_is_refused(send):
    assert send(0, count=3) == 0
    assert send(4) == send(2, count=2) == send(0, count=2) == "OUT_OF_ORDER_SEQUENCE_NUMBER"
    assert send(3) == 3


def test_each_partition_has_its_own_sequence(send):
    assert [send(0), send(1), send(0, partition=1), send(2)] == [0, 1, 0, 2]


def test_new_epoch_starts_at_0_and_fences_the_old(send):
    assert send(0) == 0
    assert send(1, epoch=1) == "OUT_OF_ORDER_SEQUENCE_NUMBER"
    assert send(0, epoch=1) == 1
    assert send(1, epoch=0) == send(0, epoch=0) == "INVALID_PRODUCER_EPOCH"
    assert send(1, epoch=1) == 2


def test_unknown_producer_may_start_anywhere_and_sequences_wrap(client, topic, send):
    client.append(topic, batch(b"from someone else"))
    assert send(2**31 - 2, count=3) == 1
    assert send(2**31 - 2, count=3) == 1
    assert send(1) == 4
