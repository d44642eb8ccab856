"""millrace transactions, and what consume makes of transactions."""

import time

import pytest
from harness import wait_for
from kafka_client import Error
from shell import Shell
from transactions import Producer, stable_offset


@pytest.fixture
def producer(either, client, topic):
    """Has committed offset 0 of partition 0, and has a transaction open there from offset 2."""
    client.create(topic, 2)
    with Producer(either.address, topic).init() as opened:
        opened.write(topic, b"kept")
        opened.commit()
        opened.began = time.time()
        opened.write(topic, b"open", b"open")
        yield opened


def test_it_names_who_holds_readers_back_and_aborts_them(shell, client, producer, topic):
    shell("produce", topic, "-p", 0, input=b"plain\n")
    (hold,) = shell.json("transactions", "--topic", topic)
    assert 0 <= hold.pop("age_seconds") <= time.time() - producer.began + 0.01
    assert hold == {
        "topic": topic,
        "partition": 0,
        "offset": 2,
        "held_back": 3,
        "producer_id": producer.id,
        "transactional_id": topic,
        "state": "Ongoing",
        "timeout_seconds": 120,
    }
    assert topic.encode() in shell("transactions").split()
    assert topic in [t["transactional_id"] for t in shell.json("transactions", "list", "--open")]
    assert shell.json("transactions", "describe", topic)["partitions"] == f"{topic}:0"
    producers = shell.json("transactions", "producers", topic, "-p", 0)
    assert [p["producer_id"] for p in producers if p["open_offset"] == 2] == [producer.id]
    assert shell("consume", topic, "-e") == b"kept\n"

    assert b"fenced" in shell("transactions", "abort", topic)
    wait_for(lambda: stable_offset(client, topic) == 6, "readers to be let through")
    assert shell("transactions", "-t", topic) == b"No transaction holds readers back.\n"
    assert producer.try_end(True).error_code == Error.PRODUCER_FENCED
    assert shell("consume", topic, "-e") == b"kept\nplain\n"
    everything = shell("consume", topic, "-e", "--isolation-level", "read_uncommitted")
    assert everything == b"kept\nopen\nopen\nplain\n"


def test_abort_by_producer_goes_through_the_coordinator(shell, client, producer, topic):
    producer.write(topic, b"open", partition=1)
    aborted = shell.json("transactions", "abort", "--producer-id", producer.id)
    assert (aborted["transactional_id"], aborted["partitions"]) == (topic, 2)
    wait_for(lambda: stable_offset(client, topic, 1) == 2, "the second partition's marker")
    assert producer.try_end(True).error_code == Error.PRODUCER_FENCED


def test_abort_leaves_alone_what_is_not_open(shell, producer, topic):
    producer.commit()
    assert "its state is CompleteCommit" in shell.fails("transactions", "abort", topic)
    assert "no open transaction" in shell.fails(
        "transactions", "abort", "--producer-id", producer.id
    )
    assert "does not exist" in shell.fails("transactions", "abort", topic + "x")
    assert topic + "x" not in [t["transactional_id"] for t in shell.json("transactions", "list")]
    producer.write(topic, b"not fenced")
    producer.commit()


def test_a_marker_is_no_unread_record(shell, producer, topic):
    producer.commit()
    assert shell("consume", topic, "-g", topic, "-e") == b"kept\nopen\nopen\n"
    assert shell.json("groups", "describe", topic)["lag"] == 0
    for offset, is_late in [(1, True), (4, False)]:
        shell("groups", "reset", topic, "-t", f"{topic}:0", "--to-offset", offset, "--execute")
        report = shell.json("groups", "describe", topic)
        assert (report["lag"], report["lag_seconds"] > 0) == (5 - offset, is_late)


def test_an_orphan_is_named_and_ended_in_its_partition(kafka, cleanup, topic):
    """Only Kafka can be made to keep one: by writing to it without asking the coordinator."""
    cli = Shell(kafka, cleanup)
    cli("topics", "create", topic)
    producer = cleanup.enter_context(Producer(kafka.address, topic, protocol=1).init())
    check = "transaction.partition.verification.enable"
    cli("configs", "set", "--cluster", f"{check}=false")
    get = ("configs", "get", "--broker", kafka.id, check)
    cleanup.callback(wait_for, lambda: cli(*get) == b"true\n", "the check to be back")
    cleanup.callback(cli, "configs", "unset", "--cluster", check)
    batch = producer.batch(topic, b"stray")
    wait_for(lambda: producer.try_write(topic, batch).error_code == Error.NONE, "the stray write")

    (hold,) = cli.json("transactions", "--topic", topic)
    assert (hold["state"], hold["offset"], hold["transactional_id"]) == ("Orphaned", 0, topic)
    assert hold["age_seconds"] >= 0
    assert cli.json("transactions", "abort", "--producer-id", producer.id)["partitions"] == 1
    assert cli.json("transactions", "--topic", topic) == []
    assert cli("consume", topic, "-e") == b""
