"""OffsetForLeaderEpoch, with which a consumer learns that a log was cut. Kafka is the judge."""

import shutil

import pytest
from batches import batch, split
from harness import Broker, Kafka
from kafka_client import Client, Error, only

VERSIONS = (2, 3, 4)
TOPIC = "epochs"


@pytest.fixture(scope="module", params=[Kafka, Broker], ids=["kafka", "standalone"])
def history(request, tmp_path_factory):
    """A client, and the two epochs of a log that took three records in one and two in the next."""
    with request.param(tmp_path_factory.mktemp("epochs")) as server:
        with Client(server.address) as client:
            client.create(TOPIC, 2, {"retention.ms": -1})
            client.append(TOPIC, batch(b"a", b"b", b"c"))
        server.stop()
        with Client(server.start().address) as client:
            client.wait_for_partitions(TOPIC, 2)
            client.append(TOPIC, batch(b"d", b"e"))
            yield client, *(h.leader_epoch for h, _ in split(client.fetch(TOPIC, 0).records))
    shutil.rmtree(server.data_dir)


def end_of(client, version, epoch, topic=TOPIC, partition=0, current=-1):
    entry = {"partition": partition, "leader_epoch": epoch, "current_leader_epoch": current}
    topics = [{"topic": topic, "partitions": [entry]}]
    answer = only(client.call("OffsetForLeaderEpoch", version, replica_id=-1, topics=topics).topics)
    result = only(answer.partitions)
    assert (answer.topic, result.partition) == (topic, partition)
    return result.error_code, result.leader_epoch, result.end_offset


@pytest.mark.parametrize("version", VERSIONS)
def test_epoch_ends_where_the_next_begins(history, version):
    client, old, new = history
    assert old < new
    for epoch in range(old, new):
        assert end_of(client, version, epoch) == (Error.NONE, old, 3)
    assert end_of(client, version, new, current=new) == (Error.NONE, new, 5)


@pytest.mark.parametrize("version", VERSIONS)
def test_epoch_that_never_was_has_no_end(history, version):
    client, _, new = history
    assert end_of(client, version, new + 1) == (Error.NONE, -1, -1)
    assert end_of(client, version, -1) == (Error.NONE, -1, -1)


def test_epochs_of_an_empty_log_end_at_its_start(history):
    client, old, new = history
    assert end_of(client, 4, new, partition=1) == (Error.NONE, new, 0)
    assert end_of(client, 4, old, partition=1) == (Error.NONE, old, 0)


@pytest.mark.parametrize("version", VERSIONS)
def test_wrong_leader_epoch_or_partition_is_refused(history, version):
    client, old, new = history
    assert end_of(client, version, old, current=old) == (Error.FENCED_LEADER_EPOCH, -1, -1)
    assert end_of(client, version, old, current=new + 1) == (Error.UNKNOWN_LEADER_EPOCH, -1, -1)
    unknown = (Error.UNKNOWN_TOPIC_OR_PARTITION, -1, -1)
    assert end_of(client, version, old, partition=2) == unknown
    assert end_of(client, version, old, topic="missing") == unknown
