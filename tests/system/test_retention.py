"""Old records go by time, by size and on request, and their offsets are never used again."""

from pathlib import Path

import pytest
from batches import Record, batch, records_in
from cleaning import (
    COMPACTED,
    SEGMENTED,
    configure,
    delete_records,
    keyed,
    large,
    now_ms,
    start_of,
    stored,
    wait_for_start,
)
from harness import run, wait_for
from kafka_client import MAX_TIMESTAMP, MIB, Client, Error, config_list, versions
from replicas import Partition

HOUR_MS = 3_600_000


def restart(broker):
    broker.kill()
    return Client(broker.start().address)


@pytest.mark.parametrize("version", versions("DeleteRecords"))
def test_deleting_moves_the_start_even_inside_a_batch(client, topic, version):
    client.create(topic)
    client.append(topic, batch(b"0", b"1", b"2"))
    client.append(topic, batch(b"3", b"4"))
    assert delete_records(client, topic, 2, version=version) == (Error.NONE, 2)
    assert start_of(client, topic) == client.fetch(topic, 2).log_start_offset == 2
    assert client.fetch(topic, 1).error_code == Error.OFFSET_OUT_OF_RANGE
    assert [r.value for r in client.read_all(topic, offset=2)] == [b"2", b"3", b"4"]
    assert delete_records(client, topic, 1, version=version) == (Error.NONE, 2)
    assert delete_records(client, topic, -1, version=version) == (Error.NONE, 5)
    result = client.produce(topic, batch(b"5"))
    assert (result.base_offset, result.log_start_offset) == (5, 5)


def test_bad_deletion_is_refused_and_deletes_nothing(client, topic):
    client.create(topic)
    client.create(f"{topic}-c", configs=COMPACTED)
    for name in (topic, f"{topic}-c"):
        client.append(name, keyed("k=v"))
    assert delete_records(client, topic, 2) == (Error.OFFSET_OUT_OF_RANGE, -1)
    assert delete_records(client, topic, -2) == (Error.OFFSET_OUT_OF_RANGE, -1)
    assert delete_records(client, topic, 0, partition=1) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1)
    assert delete_records(client, f"{topic}-x", 0) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1)
    assert delete_records(client, f"{topic}-c", 1) == (Error.POLICY_VIOLATION, -1)
    assert start_of(client, topic) == start_of(client, f"{topic}-c") == 0


def test_lookup_by_time_passes_deleted_records_over(either, client, topic):
    client.create(topic)
    for times in [(10, 90, 20), (30,), (50, 40)]:
        client.append(topic, batch(*[Record(b"v", timestamp=ms) for ms in times]))
    delete_records(client, topic, 2)
    found = {ms: client.list_offset(topic, ms).offset for ms in (0, 21, 45, 51)}
    assert found == {0: 2, 21: 3, 45: 4, 51: -1}
    if either.home.name != "kafka":  # Kafka names the deleted record.
        newest = client.list_offset(topic, MAX_TIMESTAMP)
        assert (newest.offset, newest.timestamp) == (4, 50)


def test_size_limit_keeps_at_least_that_much_and_can_change(client, topic):
    client.create(topic, configs=SEGMENTED | {"retention.bytes": 2 * MIB})
    for _ in range(7):
        client.append(topic, large())
    wait_for_start(client, topic, 3)
    configure(client, topic, {"retention.bytes": MIB})
    wait_for_start(client, topic, 5)


def test_quiet_topic_empties_once_all_has_expired(client, topic):
    client.create(topic, configs=SEGMENTED)
    client.append(topic, large())
    client.append(topic, large())
    configure(client, topic, {"retention.ms": 300})
    wait_for_start(client, topic, 2)
    assert client.append(topic, batch(b"next")) == 2


def test_segment_stays_until_its_newest_record_expires(client, topic):
    client.create(topic, configs=SEGMENTED | {"retention.ms": 1000})
    old, future = now_ms() - HOUR_MS, now_ms() + HOUR_MS // 2
    client.append(topic, large(old))
    client.append(topic, large(old))
    client.append(topic, batch(Record(b"v", timestamp=future)))
    client.append(topic, large(old))
    wait_for_start(client, topic, 1)


@pytest.mark.parametrize(
    "setting", ["retention.ms=-2", "retention.bytes=1GB", "cleanup.policy=purge"]
)
def test_nonsense_setting_is_refused(client, topic, setting):
    name, value = setting.split("=")
    assert client.try_create(topic, configs={name: value}).error_code == Error.INVALID_CONFIG


def test_default_of_the_broker_and_then_of_the_cluster_applies(own_broker):
    own_broker.settings = {"log.retention.bytes": 2 * MIB, "log.segment.bytes": MIB}
    with Client(own_broker.start().address) as client:
        client.create("t")
        for _ in range(5):
            client.append("t", large())
        wait_for_start(client, "t", 1)
        configs = config_list({"log.retention.ms": 1})
        resource = {"resource_type": 4, "resource_name": "", "configs": configs}
        client.call("IncrementalAlterConfigs", resources=[resource])
        wait_for_start(client, "t", 5)


@pytest.mark.parametrize("syncs", ["true", "false"])
def test_offsets_and_producers_outlive_every_segment_and_a_kill(own_broker, syncs):
    with Client(own_broker.start().address) as client:
        client.create("t", configs=SEGMENTED | {"sync.before.ack": syncs})
        partition = Partition("t", client.topic_id("t"))
        producer = {"producer_id": client.new_producer_id().producer_id, "producer_epoch": 0}
        client.append("t", batch(b"0", b"1", base_sequence=0, **producer))
        client.append("t", large())
        client.append("t", large())
        assert delete_records(client, "t", -1) == (Error.NONE, 4)
    with restart(own_broker) as client:
        assert start_of(client, "t") == client.end_offset("t") == 4
        wait_for(lambda: not stored(partition, own_broker), "the files to go")
    with restart(own_broker) as client:
        assert client.append("t", batch(b"0", b"1", base_sequence=0, **producer)) == 0
        skips = client.produce("t", batch(b"x", base_sequence=3, **producer))
        assert skips.error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    own_broker.kill()
    for name in ("journal", "checkpoint"):
        (own_broker.data_dir / name).unlink()
    with restart(own_broker) as client:
        assert client.append("t", batch(b"2", base_sequence=2, **producer)) == 4


def test_reader_that_is_being_sent_a_deleted_segment_gets_all_of_it(own_broker):
    values = [bytes([n]) * 900_000 for n in range(30)]
    with Client(own_broker.start().address) as client, Client(own_broker.address) as slow:
        client.create("t")
        partition = Partition("t", client.topic_id("t"))
        for value in values:
            client.append("t", batch(value))
        slow.send("Fetch", **slow.fetch_request("t", {0: 0}, limit=40 * MIB))
        wait_for(slow.has_input, "the fetch to be answered")
        delete_records(client, "t", -1)
        first = partition.folder(own_broker.data_dir) / f"{0:020}.log"
        wait_for(lambda: not first.exists(), "the segment to go")
        assert [r.value for r in records_in(slow.receive_fetch()[0].records)] == values
        links = Path(f"/proc/{own_broker.pid}/fd")
        wait_for(
            lambda: "deleted" not in run("ls", "-l", links, check=False, text=True).stdout,
            "a close",
        )
