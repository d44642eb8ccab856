"""Consumer groups: how long joining takes, how fast commits go, and what idle groups cost."""

import statistics
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from groups import Group, errors_of
from harness import Server, java_program, run, wait_for
from libmillrace import Consumer

from .chores import SETTLE_SECONDS
from .clients import OWN, PARTITIONS, TOOL_FLAGS
from .replay import TINY, fill
from .row import Line, Row, Sample, Side
from .systems import System

COMMITS_MS = 2500
IDLE_GROUPS = 10_000


class Coordinator(System):
    """Kafka keeps the delay before a group's first rebalance, as a user's does."""

    def _make_brokers(self, kafka_settings: dict[str, int]) -> list[Server]:
        kept = {key: n for key, n in kafka_settings.items() if not key.startswith("group.")}
        return super()._make_brokers(kept)


@contextmanager
def small_topic(system: System, _scale: float = 1) -> Iterator[None]:
    with system.new_topic(PARTITIONS, synced=system.name == "millrace"):
        fill(system, TINY, 60_000)
        yield


def java(system: System, *words: object) -> float:
    program = java_program(Path(__file__).with_name("Groups.java"), TOOL_FLAGS)
    return float(run(*program, system.server.address, system.topic, *words, timeout=600).stdout)


def consumer(system: System, group: object = None) -> Consumer:
    return Consumer(
        f"bootstrap.servers={system.server.address} group.id={group or uuid.uuid4()}",
        "auto.offset.reset=earliest enable.auto.commit=false",
        "protocol=kafka" if system.name == "kafka" else "",
    )


def seconds_to_join(system: System, member: Consumer) -> float:
    start = time.monotonic()
    member.subscribe(system.topic)
    if not member.next():
        raise RuntimeError("no record came")
    return time.monotonic() - start


def warming_pass(system: System) -> list[float]:
    with small_topic(system):
        java(system, "classic", "first-record")
        return [java(system, "classic", "commits", COMMITS_MS)]


def first_record(system: System, side: Side, _scale: float) -> Sample:
    def new_group() -> float:
        with consumer(system) as member:
            return seconds_to_join(system, member)

    if side.client == "millrace":
        return {"consumer": statistics.median(new_group() for _ in range(3))}
    return {name: java(system, name, "first-record") for name in ("classic", "consumer")}


def second_member(system: System, _side: Side, _scale: float) -> Sample:
    """Nothing is committed, so the second member has records as soon as it has a share."""
    group, done = uuid.uuid4(), threading.Event()

    def keep_reading() -> None:
        while not done.is_set():
            first.next(1000)

    with consumer(system, group) as first, ThreadPoolExecutor(1) as pool:
        seconds_to_join(system, first)
        reading = pool.submit(keep_reading)
        try:
            with consumer(system, group) as second:
                return {"seconds": seconds_to_join(system, second)}
        finally:
            done.set()
            first.wake()
            reading.result()


def commits(system: System, side: Side, scale: float) -> Sample:
    if side.client == "java":
        return {"rate": java(system, "classic", "commits", round(COMMITS_MS * scale))}
    with consumer(system) as member:
        seconds_to_join(system, member)
        count, start = 0, time.monotonic()
        while (seconds := time.monotonic() - start) < COMMITS_MS * scale / 1000:
            count += 1
            member.commit({(system.topic, 0): count})
        if member.committed(system.topic, 0) != count:
            raise RuntimeError("the last commit did not come back")
    return {"rate": count / seconds}


def idle_groups(system: System, side: Side, scale: float) -> Sample:
    """Each has an offset for every partition. The first group, made before, pays for the topic."""
    system.start()
    system.create_topic(PARTITIONS, side.synced)
    offsets = [{"partition_index": n, "committed_offset": 1} for n in range(PARTITIONS)]
    topics = [{"name": system.topic, "partitions": offsets}]
    count = round(IDLE_GROUPS * scale)
    with Group(system.server.address, "first") as first:
        client = first.client
        wait_for(lambda: not client.call("ListGroups").error_code, "every coordinator to load")
        first.commit(system.topic, {0: 1})
        time.sleep(SETTLE_SECONDS)
        before = system.memory_mb()
        for start in range(0, count, 100):
            for n in range(start, min(start + 100, count)):
                client.send("OffsetCommit", group_id=f"billing-service-{n}", topics=topics)
            while client.awaited:
                if any((errors := errors_of(client.receive())).values()):
                    raise RuntimeError(f"a commit failed: {errors}")
        time.sleep(SETTLE_SECONDS)
        grown = system.memory_mb() - before
        if (listed := len(client.call("ListGroups").groups)) != count + 1:
            raise RuntimeError(f"{count + 1} groups were made, but {listed} are listed")
    return {"grown_mb": grown}


def row(name: str, measure, *lines: Line) -> Row:
    return Row(name, list(lines), measure, small_topic, discards_first=False, kind=Coordinator)


JAVA, OURS = ("java", "java"), ("millrace", "millrace")
ROWS = [
    row(
        "first-record",
        first_record,
        Line("A new group's first record: Java, classic", "classic", "s", target=10, clients=JAVA),
        Line("The same: Java, KIP-848", "consumer", "s", target=1, clients=JAVA),
        Line("The same: libmillrace against Java, KIP-848", "consumer", "s", target=1, clients=OWN),
    ),
    row(
        "second-member",
        second_member,
        Line("A second libmillrace member gets its share", "seconds", "s", target=10, clients=OURS),
    ),
    row(
        "commits",
        commits,
        Line("Synchronous commits: Java on both", "rate", "commits/s", target=0.5, clients=JAVA),
        Line("The same: libmillrace against Java", "rate", "commits/s", target=0.5, clients=OWN),
    ),
    Row(
        "idle-groups",
        [Line("10,000 idle groups: added resident memory", "grown_mb", "MB", limit=20)],
        idle_groups,
        discards_first=False,
        launches=True,
    ),
]
