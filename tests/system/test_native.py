"""The native protocol, as a client in another language sees it."""

import time

import batches
import pytest
from batches import CODECS, SOME_TIME, Record, batch
from kafka_client import EARLIEST, LATEST, MIB, Client, Error, only
from native_client import NativeClient, envelope, fetch_body, frame, messages, produce_body

PLAIN = [
    {"key": b"k", "value": b"v", "headers": [{"key": b"h", "value": b"1"}, {"key": b"null"}]},
    {"key": b"tombstone"},
    {"key": b"", "value": b""},
    {"value": bytes(range(256))},
]
SAME_AS_RECORDS = [
    Record(b"v", b"k", ((b"h", b"1"), (b"null", None)), SOME_TIME, 0),
    Record(None, b"tombstone", (), SOME_TIME, 1),
    Record(b"", b"", (), SOME_TIME, 2),
    Record(bytes(range(256)), None, (), SOME_TIME, 3),
]


@pytest.fixture
def client(standalone, topic):
    """Kafka's protocol on the same port, with a topic of two partitions."""
    with Client(standalone.address) as connection:
        connection.create(topic, 2)
        yield connection


@pytest.fixture
def native(standalone, client):
    with NativeClient(standalone.address) as connection:
        yield connection


def test_no_message_contains_itself():
    """protobuf-c has no limit on depth, so a cycle would let a peer overflow the stack."""

    def walk(descriptor, path):
        assert descriptor.full_name not in path
        for field in descriptor.fields:
            if field.message_type:
                walk(field.message_type, [*path, descriptor.full_name])

    for message in messages().values():
        walk(message.DESCRIPTOR, [])


def test_plain_records_reach_kafka_clients(native, client, topic):
    records = {"list": [{**record, "timestamp_ms": SOME_TIME} for record in PLAIN]}
    result = only(native.partitions(produce=produce_body(topic, records)))
    assert (result.error, result.base_offset) == (Error.NONE, 0)
    assert client.read_all(topic) == SAME_AS_RECORDS


def test_record_without_a_time_gets_the_brokers(native, client, topic):
    before = time.time_ns() // 10**6
    native.call(produce=produce_body(topic, {"list": [{"value": b"v"}]}))
    assert before <= only(client.read_all(topic)).timestamp <= time.time_ns() // 10**6


@pytest.mark.parametrize("codec", [*CODECS, "xerial"])
def test_batches_come_back_as_plain_records_from_the_exact_offset(native, client, topic, codec):
    for _ in range(2):
        client.append(topic, batch(*SAME_AS_RECORDS, codec=codec))
    result = only(native.partitions(fetch=fetch_body(topic, 1, as_list=True)))
    record = messages()["mr.Record"]
    expected = [record(**r, timestamp_ms=SOME_TIME, offset=n) for n, r in enumerate(PLAIN * 2)]
    assert list(result.records.list) == expected[1:]
    assert (result.high_watermark, native.payload) == (8, b"")


def test_batches_travel_in_the_payload(native, client, topic):
    values = [bytes(200_000), b"small"]
    sent = [batch(value) for value in values]
    body = produce_body(topic, *[{"length": len(data)} for data in sent])
    assert [p.base_offset for p in native.partitions(b"".join(sent), produce=body)] == [0, 0]
    assert client.values(topic, 1) == [b"small"]
    fetched = native.partitions(fetch=fetch_body(topic, 0, 0))
    assert [p.records.length for p in fetched] == [len(data) for data in sent]
    assert [record.value for record in batches.records_in(native.payload)] == values


def test_replies_overtake_a_waiting_fetch(native, topic):
    fetch_id = native.send(fetch=fetch_body(topic, 0, max_wait_ms=600_000, as_list=True))
    assert native.call(metadata={}).brokers
    produce_id = native.send(produce=produce_body(topic, {"list": [{"value": b"v"}]}))
    replies = {response.id: response for response, _ in (native.receive(), native.receive())}
    assert set(replies) == {fetch_id, produce_id}
    assert replies[fetch_id].fetch.topics[0].partitions[0].records.list[0].value == b"v"


def test_no_acks_means_no_reply(native, topic):
    records = {"list": [{"value": b"v"}]}
    native.send(produce=produce_body(topic, records, acks=0))
    assert only(native.partitions(produce=produce_body(topic, records))).base_offset == 1


@pytest.mark.parametrize(
    ("payload", "records", "error", "words"),
    [
        (batch(b"a", crc=1), None, Error.CORRUPT_MESSAGE, "CRC"),
        (batch(bytes(2 * MIB)), None, Error.MESSAGE_TOO_LARGE, "max.message.bytes"),
        (b"", {"list": [{"value": bytes(MIB)}]}, Error.MESSAGE_TOO_LARGE, "max.message.bytes"),
        (b"", {}, Error.INVALID_RECORD, "no records"),
    ],
    ids=["bad crc", "large batch", "large record", "nothing"],
)
def test_refusal_names_its_cause_and_spares_the_rest(native, topic, payload, records, error, words):
    records = {"length": len(payload)} if records is None else records
    body = produce_body(topic, records, {"list": [{"value": b"good"}]})
    bad, good = native.partitions(payload, produce=body)
    assert (bad.error, bad.base_offset, good.error, good.base_offset) == (error, -1, Error.NONE, 0)
    assert words in bad.error_message


def test_errors_about_topics_and_offsets_come_with_a_sentence(native, topic):
    missing = only(native.partitions(produce=produce_body("no-such", {"list": [{}]})))
    assert (missing.error, "no-such" in missing.error_message) == (3, True)
    beyond = only(native.partitions(fetch=fetch_body(topic, 77)))
    assert (beyond.error, "77" in beyond.error_message) == (Error.OFFSET_OUT_OF_RANGE, True)
    invalid = only(native.call(create_topics={"topics": [{"name": "a b"}]}).topics)
    assert (invalid.error, "character 2" in invalid.error_message) == (Error.INVALID_TOPIC, True)


def test_request_from_a_newer_client_is_refused_on_an_open_connection(native):
    unknown_body = b"\xba\x3e\x00"  # Field 999, empty.
    native.socket.sendall(frame(envelope(id=9) + unknown_body))
    response, _ = native.receive()
    assert (response.id, response.WhichOneof("body")) == (9, None)
    assert response.error != Error.NONE and response.error_message
    assert native.call(metadata={}).brokers


def test_frame_that_is_not_protobuf_is_answered_without_an_id(native):
    native.socket.sendall(frame(b"\xff" * 20))
    response, _ = native.receive()
    assert (response.HasField("id"), response.error) == (False, Error.INVALID_REQUEST)
    assert native.call(metadata={}).brokers


@pytest.mark.parametrize("length", [1000, 2**32 - 1, 10])
def test_lengths_must_add_up_to_the_payload(native, client, topic, length):
    native.send(batch(b"a"), produce=produce_body(topic, {"length": length}))
    response, _ = native.receive()
    assert (response.error, "payload" in response.error_message) == (Error.INVALID_REQUEST, True)
    assert client.end_offset(topic) == 0


def test_a_topics_life(native, standalone, topic):
    def succeed(**body):
        result = only(native.call(**body).topics)
        assert result.error == Error.NONE, result
        return result

    def limit():
        resource = {"name": name, "keys": ["max.message.bytes"]}
        return native.call(describe_configs={"resources": [resource]}).resources[0].configs[0].value

    def setting(value):
        return {"name": name, "configs": [{"name": "max.message.bytes", "value": value}]}

    name = f"{topic}-native"
    by_id = {"topics": [{"topic_id": succeed(create_topics={"topics": [setting("500")]}).topic_id}]}
    assert limit() == "500"
    native.call(incremental_alter_configs={"resources": [setting("600")]})
    assert limit() == "600"
    native.call(alter_configs={"resources": [{"name": name}]})
    assert limit() == "1048588"
    succeed(create_partitions={"topics": [{"name": name, "partition_count": 3}]})
    assert [p.index for p in succeed(metadata=by_id).partitions] == [0, 1, 2]
    native.call(produce=produce_body(name, {"list": PLAIN}))
    for which, offset in [(EARLIEST, 0), (LATEST, 4)]:
        query = {"topics": [{"name": name, "partitions": [{"timestamp_ms": which}]}]}
        assert only(native.partitions(list_offsets=query)).offset == offset
    assert only(native.call(describe_cluster={}).brokers).port == standalone.port
    assert native.call(init_producer_id={}).producer_id >= 0
    succeed(delete_topics=by_id)
    assert name not in [t.name for t in native.call(metadata={"all_topics": True}).topics]
