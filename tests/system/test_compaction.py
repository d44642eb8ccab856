"""Compaction keeps each key's last record, at its offset, and readers get past what it removes."""

import contextlib
import random

import batches
import confluent_kafka
import pytest
from batches import CODECS, batch
from cleaning import (
    COMPACTED,
    FILLER,
    configure,
    fetch_all,
    keyed,
    pairs_in,
    roll,
    wait_for_pairs,
    wait_for_start,
)
from harness import CLI, run, wait_for
from kafka_client import Client, Error
from replicas import Partition, flip


def wait_until_left(client, topic, expected):
    wait_for_pairs(lambda: fetch_all(client, topic), expected)


def test_last_record_of_each_key_stays_at_its_offset(client, topic):
    client.create(topic, configs=COMPACTED)
    client.append(topic, keyed("a=1", "b=1", "a=2", "=empty"))
    client.append(topic, keyed("c=1"))
    client.append(topic, keyed("b=2", "c=2", "d"))
    roll(client, topic)
    client.append(topic, keyed("a=3"))  # In the last segment, which is left alone.
    left = {2: "a=2", 3: "=empty", 5: "b=2", 6: "c=2", 7: "d", 10: "a=3"}
    wait_until_left(client, topic, left)
    assert min(pairs_in(client.fetch(topic, 4).records)) == 5
    roll(client, topic)
    del left[2]
    wait_until_left(client, topic, left)


def test_tombstone_goes_in_a_later_pass(client, topic):
    client.create(topic, configs=COMPACTED | {"delete.retention.ms": 0})
    client.append(topic, keyed("a=1", "b=1", "a"))
    roll(client, topic)
    wait_for(lambda: 0 not in pairs_in(fetch_all(client, topic)), "the first pass")
    roll(client, topic)
    wait_until_left(client, topic, {1: "b=1"})


def test_record_without_a_key_is_refused(client, topic):
    client.create(topic, configs=COMPACTED)
    assert client.produce(topic, batch(b"v")).error_code == Error.INVALID_RECORD


def test_compacted_topic_can_also_be_deleted_from(client, topic):
    client.create(topic, configs=COMPACTED | {"cleanup.policy": "compact,delete"})
    client.append(topic, keyed("a=1", "a=2"))
    roll(client, topic)
    wait_until_left(client, topic, {1: "a=2"})
    configure(client, topic, {"retention.ms": 1})
    wait_for_start(client, topic, 4)


def test_minimum_lag_and_dirty_ratio_hold_compaction_back(client, topic):
    held = {"lag": {"min.compaction.lag.ms": 3_600_000}, "ratio": {}, "witness": {}}
    for name, settings in held.items():
        client.create(f"{topic}-{name}", configs=COMPACTED | settings)
    client.append(f"{topic}-ratio", keyed("x=1", "x=2"))
    roll(client, f"{topic}-ratio")
    wait_until_left(client, f"{topic}-ratio", {1: "x=2"})
    configure(client, f"{topic}-ratio", {"min.cleanable.dirty.ratio": 0.9})
    for value in "12":  # The witness's second pass begins after the others were passed over.
        for name in held if value == "1" else ["witness"]:
            offset = client.append(f"{topic}-{name}", keyed("a=0", f"a={value}"))
            roll(client, f"{topic}-{name}")
        wait_until_left(client, f"{topic}-witness", {offset + 1: f"a={value}"})
    for name in ("lag", "ratio"):
        assert "a=0" in pairs_in(fetch_all(client, f"{topic}-{name}")).values()
    configure(client, f"{topic}-lag", {"min.compaction.lag.ms": 200})
    wait_until_left(client, f"{topic}-lag", {1: "a=1"})
    configure(client, f"{topic}-ratio", {"max.compaction.lag.ms": 200})
    wait_until_left(client, f"{topic}-ratio", {1: "x=2", 5: "a=1"})


def test_librdkafka_reads_what_is_left_in_every_codec(either, client, topic):
    client.create(topic, configs=COMPACTED)
    dice, latest = random.Random(1), {}
    for codec in CODECS:
        producer = confluent_kafka.Producer(
            {"bootstrap.servers": either.address, "compression.type": codec, "linger.ms": 100}
        )
        for n in range(300):
            key, value = f"{codec}-{dice.randrange(40)}".encode(), f"{n:0100}".encode()
            latest[key] = (value, [("n", str(n).encode())], 1000 + n)
            producer.produce(topic, value, key, 0, timestamp=1000 + n, headers=latest[key][1])
        assert producer.flush(60) == 0
    roll(client, topic)

    def headers():
        return [header for header, _ in batches.split(fetch_all(client, topic))]

    wait_for(lambda: sum(h.count for h in headers()) <= len(latest) + 2, "compaction")
    assert {h.attributes & batches.CODEC_MASK for h in headers()} == set(range(len(CODECS)))
    settings = {"bootstrap.servers": either.address, "group.id": topic, "check.crcs": True}
    with contextlib.closing(
        confluent_kafka.Consumer(settings | {"enable.auto.commit": False})
    ) as c:
        c.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
        read = c.consume(len(latest) + 1, 60)
    assert read.pop().key() == FILLER
    assert {m.key(): (m.value(), m.headers(), m.timestamp()[1]) for m in read} == latest


@pytest.mark.parametrize("setting", ["segment.ms", "max.compaction.lag.ms"])
def test_quiet_topic_is_compacted_and_consumers_get_past_its_empty_tail(standalone, topic, setting):
    with Client(standalone.address) as client:
        client.create(topic, configs=COMPACTED | {setting: 200, "delete.retention.ms": 0})
        client.append(topic, keyed("a=1", "b=1", "b=2"))
        client.append(topic, keyed("b"))
        wait_until_left(client, topic, {0: "a=1"})
    consume = run(CLI, "consume", "-b", standalone.address, topic, "--from-beginning", "-e")
    assert consume.stdout == b"1\n"
    settings = {"bootstrap.servers": standalone.address, "group.id": topic}
    settings |= {"enable.partition.eof": True, "enable.auto.commit": False}
    with contextlib.closing(confluent_kafka.Consumer(settings)) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(topic, 0, 1)])
        end = consumer.poll(60)
    assert (end.error().code(), end.offset()) == (confluent_kafka.KafkaError._PARTITION_EOF, 4)


def test_transactions_are_compacted_once_they_end(either, client, topic):
    client.create(topic, configs=COMPACTED)
    settings = {"bootstrap.servers": either.address, "transactional.id": topic}
    producer = confluent_kafka.Producer(settings)
    producer.init_transactions(60)

    def begin(*pairs):
        producer.begin_transaction()
        for pair in pairs:
            producer.produce(topic, *reversed(pair.split("=")), 0)
        assert producer.flush(60) == 0

    def wait_until_values(expected):
        wait_for(lambda: list(pairs_in(fetch_all(client, topic)).values()) == expected, expected)

    begin("a=1", "a=2", "b=1")
    producer.commit_transaction(60)
    begin("a=aborted", "c=aborted")
    producer.abort_transaction(60)
    roll(client, topic)
    begin("b=open")
    roll(client, topic)
    wait_until_values(["a=2", "b=1", "b=open"])
    producer.commit_transaction(60)
    roll(client, topic)
    wait_until_values(["a=2", "b=open"])


def test_small_segments_are_merged_and_records_without_keys_stay(own_broker):
    with Client(own_broker.start().address) as client:
        client.create("t", configs={"segment.bytes": 1024})
        partition = Partition("t", client.topic_id("t"))
        client.append("t", batch(b"no key"))
        for n in range(200):
            client.append("t", keyed(f"{n % 3}={n:0300}"))
        assert len(partition.segments(own_broker.data_dir)) >= 100
        configure(client, "t", {"cleanup.policy": "compact"})
        wait_for(lambda: len(partition.segments(own_broker.data_dir)) <= 4, "merging")
        values = [record.value for record in batches.records_in(fetch_all(client, "t"))]
        assert values[0] == b"no key"
        assert [int(value) for value in values[1:]] == [195, 196, 197, 198, 199]


def test_damaged_partition_is_named_and_the_rest_are_cleaned(own_broker):
    with Client(own_broker.start().address) as client:
        for name in ("bad", "good"):
            client.create(name, configs=COMPACTED | {"cleanup.policy": "delete"})
            client.append(name, keyed("a=1", "a=2"))
            roll(client, name)
        bad = Partition("bad", client.topic_id("bad"))
        flip(bad.segments(own_broker.data_dir)[0], batches.HEADER.size + 3)
        before = bad.stored(own_broker.data_dir)
        configure(client, "bad", {"cleanup.policy": "compact"})
        wait_for(lambda: "cannot compact partition 0 of bad" in own_broker.log(), "the error")
        configure(client, "good", {"cleanup.policy": "compact"})
        wait_until_left(client, "good", {1: "a=2"})
        assert bad.stored(own_broker.data_dir) == before
