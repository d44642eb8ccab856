"""Whatever one client sends, or fails to read, the broker and its other clients are unharmed."""

import contextlib
import gzip
import random
import socket
import struct

import batches
import pytest
from batches import CODECS, CRC_END, Record, batch
from expect import descriptors, peak_megabytes
from harness import wait_for
from kafka_client import MIB, SERVED, Client, Connection, Error, produce_request, versions
from kafka_codec import encode_request, framed, uvarint
from native_client import GREETING, LENGTHS, envelope, fetch_body, frame, produce_body

RECORDS = [Record(b"value " * 9, b"key", ((b"h", b"v"),)), Record(None)]
SETTING = [{"name": "retention.ms", "value": "99999999"}]


@pytest.fixture
def broker(own_broker):
    """Has a topic `t` to abuse. Afterwards a bystander must be served, and the stop be clean."""
    with Client(own_broker.start().address) as bystander:
        bystander.create("t", 2)
        bystander.create("bystander")
        bystander.append("bystander", batch(b"before"))
        yield own_broker
        assert own_broker.running, own_broker.log()[-4000:]
        bystander.append("bystander", batch(b"after"))
        assert bystander.values("bystander") == [b"before", b"after"]
    assert own_broker.stop() == 0, own_broker.log()[-4000:]


def assert_serves_others(broker):
    with Client(broker.address) as client:
        offset = client.append("t", batch(bytes(MIB - 100)), partition=1)
        assert client.read_all("t", 1, offset)[0].value == bytes(MIB - 100)


def send_what_fits(connection, data):
    connection.socket.settimeout(0.5)
    with contextlib.suppress(TimeoutError, ConnectionError):
        connection.socket.sendall(data)


METADATA_V1 = struct.pack(">hhih", 3, 1, 1, -1)
METADATA_V12 = struct.pack(">hhih", 3, 12, 1, -1) + b"\0"
MALFORMED = {
    "http": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "tls": bytes.fromhex("1603010200010001fc0303") + bytes(100),
    "negative length": struct.pack(">i", -1) + bytes(20),
    "huge length": struct.pack(">i", 2**31 - 1) + bytes(20),
    "empty frame": framed(b"") + bytes(4),
    "half a header": framed(METADATA_V1[:5]),
    "no body": framed(METADATA_V1),
    "huge array": framed(METADATA_V1 + struct.pack(">i", 2**31 - 1)),
    "string past the end": framed(METADATA_V1 + struct.pack(">ih", 1, 30000) + b"t"),
    "null string": framed(METADATA_V1 + struct.pack(">ih", 1, -1)),
    "endless varint": framed(METADATA_V12 + b"\xff" * 20),
    "native huge envelope": GREETING + LENGTHS.pack(2**32 - 1, 0),
    "native huge payload": GREETING + LENGTHS.pack(0, 2**32 - 1),
    "native lengths that wrap": GREETING + LENGTHS.pack(2**31, 2**31),
}


def test_malformed_frame_closes_its_connection(broker):
    for name, data in MALFORMED.items():
        with Connection(broker.address) as connection:
            connection.socket.sendall(data)
            assert connection.has_input(within=30), name
            connection.read_until_closed()
    assert peak_megabytes(broker) < 100


def kafka_requests(topic_id):
    topic = {"name": "t", "topic_id": topic_id}
    resources = [{"resource_type": 2, "resource_name": "t", "configs": SETTING}]
    new = {"name": "new", "num_partitions": 1, "replication_factor": 1, "configs": SETTING}
    partitions = [{"partition": 0, "partition_max_bytes": 1000}]
    bodies = {
        "Produce": produce_request("t", {0: batch(*RECORDS), 1: batch(*RECORDS, codec="lz4")}),
        "Fetch": {"topics": [{"topic": "t", "topic_id": topic_id, "partitions": partitions}]},
        "ListOffsets": {"topics": [{"name": "t", "partitions": [{"timestamp": 5}]}]},
        "Metadata": {"topics": [topic]},
        "FindCoordinator": {"key": "g", "coordinator_keys": ["g"]},
        "CreateTopics": {"topics": [new], "validate_only": True},
        "DeleteTopics": {"topics": [{"name": "new"}], "topic_names": ["new"]},
        "DescribeConfigs": {"resources": [{"resource_type": 2, "resource_name": "t"}]},
        "AlterConfigs": {"resources": resources},
        "IncrementalAlterConfigs": {"resources": resources},
        "CreatePartitions": {"topics": [{"name": "t", "count": 3}], "validate_only": True},
    }
    return [encode_request(a, v, 1, bodies.get(a, {}))[4:] for a in SERVED for v in versions(a)]


def native_requests(topic_id):
    placed = {"name": "new", "assignments": [{"partition": 0, "brokers": [0]}], "configs": SETTING}
    plain = {"list": [{"key": b"k", "value": b"v", "headers": [{"key": b"h"}], "timestamp_ms": 1}]}
    bodies = [
        {"produce": produce_body("t", plain, plain)},
        {"produce": produce_body("t", {"length": len(batch(*RECORDS))})},
        {"fetch": fetch_body("t", 0, 0, max_wait_ms=0, as_list=True)},
        {"fetch": {"topics": [{"topic_id": topic_id, "partitions": [{}]}], "max_wait_ms": 0}},
        {"list_offsets": {"topics": [{"name": "t", "partitions": [{"timestamp_ms": 5}]}]}},
        {"metadata": {"topics": [{"name": "t"}, {"topic_id": topic_id}]}},
        {"find_coordinator": {"keys": ["g"]}},
        {"create_topics": {"topics": [placed]}},
        {"create_partitions": {"topics": [{**placed, "partition_count": 2}]}},
        {"delete_topics": {"topics": [{"name": "new"}, {"topic_id": bytes(16)}]}},
        {"init_producer_id": {"producer_id": 1, "producer_epoch": 1}},
        {"describe_configs": {"resources": [{"name": "t", "keys": ["retention.ms"]}]}},
        {"alter_configs": {"resources": [{"name": "t", "configs": SETTING}]}},
        {"incremental_alter_configs": {"resources": [{"name": "t", "configs": SETTING}]}},
        {"describe_cluster": {"endpoint_type": 1}},
    ]
    return [envelope(id=1, **body) for body in bodies]


def mutate(dice, data):
    data = bytearray(data)
    for _ in range(dice.choice([1, 1, 1, 2, 5])):
        at = dice.randrange(len(data) + 1)
        edge = dice.choice(
            [b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff\xff", b"\x7f\xff\xff\xff"]
        )
        new = dice.choice([edge, dice.randbytes(1)])
        replaced = dice.choice([len(new)] * 4 + [0, dice.randrange(8)])
        data[at : at + replaced] = new
    return bytes(data)


@pytest.mark.parametrize("protocol", ["kafka", "native"])
def test_mutated_requests(broker, protocol):
    dice = random.Random(protocol)
    with Client(broker.address) as client:
        seeds = (kafka_requests if protocol == "kafka" else native_requests)(client.topic_id("t"))
    answered = 0
    for _ in range(4000):
        seed = dice.choice(seeds)
        request = mutate(dice, seed)
        if protocol == "kafka":
            data = framed(request)
        else:
            data = GREETING + frame(request, batch(*RECORDS) if seed is seeds[1] else b"")
        with Connection(broker.address) as connection, contextlib.suppress(ConnectionError):
            connection.socket.sendall(data)
            if connection.has_input(within=0.02):  # Not if it now has acks=0, or a long wait.
                answered += len(connection.read(1))
        assert broker.running, f"{data!r}\n{broker.log()[-4000:]}"
    assert answered > 400, "too few mutants got past the decoder to test anything behind it"


def test_mutated_batches_with_a_true_crc_are_refused_or_readable(broker):
    dice = random.Random(4)
    accepted = 0
    with Client(broker.address) as client:
        for codec in [*CODECS, "xerial"] * 500:
            sound = batch(*RECORDS, codec=codec)
            tail = mutate(dice, sound[CRC_END:])
            head = sound[:8] + struct.pack(">i", CRC_END - 12 + len(tail)) + sound[12:CRC_END]
            result = client.produce("t", batches.with_crc(head + tail))
            accepted += result.error_code == Error.NONE
        assert 0 < accepted < 1500
        stored = batches.split(client.fetch("t", 0).records)
        assert len(stored) == accepted
        assert sum(header.count for header, _ in stored) == client.end_offset("t")
        for header, body in stored:
            if not header.attributes & batches.CODEC_MASK:
                records = batches.records_in(batches.HEADER.pack(*header) + body)
                assert records[-1].offset == header.base_offset + header.count - 1


def test_compression_bombs_take_little_memory(broker):
    value_of_a_gigabyte = batches.varint(2**30 + 9) + b"\0\0\0\1" + batches.varint(2**30)
    bombs = {
        "snappy": uvarint(2**32 - 1) + b"\0a",
        "gzip": gzip.compress(value_of_a_gigabyte) + gzip.compress(bytes(MIB)) * 900,
        "zstd": batches.compress("zstd", value_of_a_gigabyte)
        + batches.compress("zstd", bytes(MIB)) * 900,
    }
    with Client(broker.address) as client:
        for codec, body in bombs.items():
            assert client.produce("t", batch(b"a", codec=codec, body=body)).error_code != Error.NONE
    assert peak_megabytes(broker) < 300


@pytest.mark.parametrize(
    "start", [struct.pack(">i", 50 * MIB), GREETING + LENGTHS.pack(10, 50 * MIB), b"MI", b""]
)
def test_clients_that_stall_in_mid_frame(broker, start):
    before = descriptors(broker)
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            connection = stack.enter_context(Connection(broker.address))
            connection.socket.sendall(start + bytes(1000) * (len(start) >= 4))
        assert_serves_others(broker)
        assert peak_megabytes(broker) < 100
    wait_for(lambda: descriptors(broker) < before + 10, "the connections to be closed")


@pytest.mark.parametrize("kind", ["fetch", "small fetch", "metadata", "native fetch", "list fetch"])
def test_client_that_never_reads(broker, kind):
    with Client(broker.address) as client:
        client.append("t", batch(bytes(3000 if kind == "small fetch" else 900_000)))
        client.create("wide", 200)
        if kind == "metadata":
            flood = client.encode("Metadata", topics=None) * 200_000
        elif kind in ("fetch", "small fetch"):
            flood = client.encode("Fetch", **client.fetch_request("t", {0: 0})) * 200_000
        else:
            body = fetch_body("t", 0, as_list=kind == "list fetch")
            flood = GREETING + frame(envelope(fetch=body)) * 200_000
    with Connection(broker.address) as deaf:
        send_what_fits(deaf, flood)
        assert deaf.has_input(within=60)
        assert_serves_others(broker)
        assert peak_megabytes(broker) < 200


def test_clients_that_vanish_with_requests_waiting(broker):
    before = descriptors(broker)
    for n in range(300):
        with Client(broker.address) as client:
            wait = {"min_bytes": 100 * MIB, "max_wait_ms": 600_000}
            fetch = client.encode("Fetch", 12, topics=[{"topic": "t", "partitions": [{}]}], **wait)
            client.send("Produce", **produce_request("t", {0: batch(b"v")}))
            client.socket.sendall(fetch)
            reset_on_close = struct.pack("ii", n % 2, 0)
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset_on_close)
    assert_serves_others(broker)
    wait_for(lambda: descriptors(broker) < before + 10, "the connections to be closed")


def test_request_too_large_for_the_controller_is_refused(broker):
    count = 1_500_000
    elect_leaders = struct.pack(">hhih", 43, 0, 1, -1) + struct.pack(">ih1si", 1, 1, b"t", count)
    with Connection(broker.address) as connection:
        connection.socket.sendall(framed(elect_leaders + bytes(4 * count + 4)))
        reply = connection.socket.recv(29, socket.MSG_WAITALL)
    assert struct.unpack(">iih", reply[19:]) == (count, 0, Error.INVALID_REQUEST)


def test_clients_text_cannot_forge_a_log_line(broker):
    forged = "x\nFORGED \x1b[31m"
    with Client(broker.address) as client:
        client.try_create(forged)
        client.try_create("named", configs={forged: forged})
        client.socket.sendall(encode_request("Metadata", 99, 1, {}, client_id=forged))
        client.read_until_closed()
    assert "\nFORGED" not in broker.log()
    assert "\x1b" not in broker.log()


def test_connections_cannot_take_the_descriptors_that_logs_need(own_broker):
    own_broker.wrapper = ["prlimit", "--nofile=256:256"]
    with Client(own_broker.start().address) as client:
        client.create("t", 300)
        with contextlib.ExitStack() as stack:
            for _ in range(300):
                stack.enter_context(Connection(own_broker.address))
            wait_for(lambda: "ulimit" in own_broker.log(), "a warning")
            for partition in range(300):
                client.append("t", batch(b"v"), partition)
            assert client.append("t", batch(bytes(MIB - 100))) == 1  # Opens a directory, to sync.
    wait_for(lambda: descriptors(own_broker) < 100, "the connections to be closed")
    assert_serves_others(own_broker)
