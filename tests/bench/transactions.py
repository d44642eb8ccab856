"""Committing transactions, reading what they wrote, and remembering producers."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from .row import Line, Row, Sample, Side, in_forms
from .systems import System

RECORDS = 10
RUN_SECONDS = 3
READ_BYTES = 1e9
READ_PARTITIONS = 6


def open_producer(system: System, **settings: object) -> Producer:
    where = {"bootstrap.servers": system.server.address, "transactional.id": system.topic}
    producer = Producer(where | settings)
    producer.list_topics(system.topic, 60)
    producer.init_transactions(60)
    return producer


def commit(system: System, side: Side, scale: float) -> Sample:
    with system.new_topic(1, side.synced):
        producer, value = open_producer(system), os.urandom(100)

        def transact() -> None:
            producer.begin_transaction()
            for _ in range(RECORDS):
                producer.produce(system.topic, value, partition=0)
            producer.commit_transaction(60)

        before = system.end()
        transact()
        count = 0
        with system.using() as used:
            deadline = time.monotonic() + RUN_SECONDS * scale
            while time.monotonic() < deadline:
                transact()
                count += 1
        # Each has a marker too, though the last one's may be on its way.
        if (missing := before + (count + 1) * (RECORDS + 1) - system.end()) not in (0, 1):
            raise RuntimeError(f"{count} transactions were committed, but {missing} offsets lack")
    return {"rate": count / used.seconds, "cpu_us": used.cpu_seconds / count / RECORDS * 1e6}


@contextmanager
def transactional_topic(system: System, scale: float) -> Iterator[None]:
    """Transactions of about 1 MB over all partitions. Every tenth is aborted."""
    with system.new_topic(READ_PARTITIONS, synced=system.name == "millrace"):
        producer, value = open_producer(system), os.urandom(10_000)
        for number in range(max(round(READ_BYTES * scale / 1e6), 10)):
            producer.begin_transaction()
            for n in range(100):
                producer.produce(system.topic, value, partition=n % READ_PARTITIONS)
            producer.flush(60)
            (producer.abort_transaction if number % 10 == 0 else producer.commit_transaction)(60)
        os.sync()
        yield


def read(system: System, _side: Side, _scale: float) -> Sample:
    def seconds(committed: str) -> float:
        return system.read(lambda _: system.load("fetch", read_committed=committed))["seconds"]

    first, second, third, fourth = map(seconds, ("false", "true", "true", "false"))
    return {"committed_percent": (second + third) / (first + fourth) * 100}


def flood(system: System, side: Side, scale: float) -> Sample:
    system.start()
    system.create_topic(100, side.synced)
    system.write(lambda: system.load("flood", max_records=round(1e6 * scale)))
    return {"flood_mb": system.memory_mb("VmHWM")}


ROWS = [
    Row(
        "transactions",
        in_forms(
            "Transactions of 10 records, one librdkafka producer",
            "rate",
            "txn/s",
            {"synced": None, "defaults": 1.3},
        ),
        commit,
    ),
    Row(
        "read-committed",
        [Line("Fetch 1 GB `read_committed`: time", "committed_percent", "% of plain", limit=110)],
        read,
        prepare=transactional_topic,
    ),
    Row(
        "producer-ids",
        [Line("A million producer ids: peak resident memory", "flood_mb", "MB", target=10)],
        flood,
        discards_first=False,
        launches=True,
    ),
]
