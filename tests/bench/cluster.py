"""Three brokers with three replicas of everything: under the replay load, and failing over."""

import concurrent.futures
import signal
import time
from dataclasses import replace

from confluent_kafka.admin import NewTopic
from harness import KAFKA_OWN_FLAGS, Cluster, Kafka, Server, ZooKeeper, wait_for

from .replay import Shape, latency_row, produce_row, replay
from .row import FORMS, Line, Row, Sample, Side, in_forms
from .systems import System

# What each broker gets.
MANY = Shape(66, 1, 1024, partitions=33)
BATCHED = Shape(2, 5, 100, records=150, partitions=2)
BULK = Shape(2, 5, 1024, records=256, batches=2, partitions=2)


class Trio(System):
    """Each broker leads a topic that the other two follow, so a load needs no routing."""

    replicas = 3

    def _make_brokers(self, kafka_settings: dict[str, int]) -> list[Server]:
        if self.name == "millrace":
            zookeeper = ZooKeeper(self.home / "zookeeper")
            ours = Cluster(self.home, zookeeper.address)
            self.helpers = {"zookeeper": zookeeper, "controller": ours.controller}
            return ours.brokers
        settings = kafka_settings | {"min.insync.replicas": 2}
        controller = Kafka(self.home / "controller", settings, KAFKA_OWN_FLAGS, "controller")
        self.helpers = {"controller": controller}
        return [
            Kafka(self.home / f"broker-{n}", settings, KAFKA_OWN_FLAGS, "broker", n, controller)
            for n in (1, 2, 3)
        ]

    @property
    def topics(self) -> list[str]:
        return [self.topic, f"{self.topic}-b", f"{self.topic}-c"]

    def create_topic(self, partitions: int, synced: bool) -> float:
        self.topics_made += 1
        self.partitions = partitions
        ids = [broker.id for broker in self.brokers]
        topics = [
            NewTopic(
                name,
                partitions,
                replica_assignment=[ids[n:] + ids[:n]] * partitions,
                config=self._topic_settings(synced),
            )
            for n, name in enumerate(self.topics)
        ]
        admin = self.admin()
        wait_for(lambda: len(admin.list_topics(timeout=60).brokers) == 3, "three live brokers")
        start = time.monotonic()
        for creation in admin.create_topics(topics, operation_timeout=60).values():
            creation.result()
        return self.load("await")["clock"] - start

    def load(self, command: str, **options: object) -> dict[str, float]:
        """Runs on all three at once, except that latency is that of one partition."""

        def on(broker: Server, topic: str) -> dict[str, float]:
            return System.load(self, command, port=broker.port, topic=topic, **options)

        if command == "latency":
            return on(self.server, self.topic)
        with concurrent.futures.ThreadPoolExecutor(len(self.brokers)) as pool:
            results = list(pool.map(on, self.brokers, self.topics))
        total = {"records": sum(result.get("records", 0) for result in results)}
        if command != "end":
            total["clock"] = max(result["clock"] for result in results)
        if command == "produce":
            total["seconds"] = total["clock"] - min(r["clock"] - r["seconds"] for r in results)
            self.check_in_sync()
        return total

    def check_in_sync(self) -> None:
        """A cluster that has dropped a follower is doing less work than the row says."""
        topics = self.admin().list_topics(timeout=60).topics
        for name in self.topics:
            if any(len(partition.isrs) < 3 for partition in topics[name].partitions.values()):
                raise RuntimeError(f"a replica of {name} fell out of sync")


def warming_pass(system: System) -> list[float]:
    with system.new_topic(MANY.partitions, synced=False):
        rates = [replay(system, shape, 3000, 2e8)["rate"] for shape in (MANY, BATCHED, BULK)]
        system.load("latency", partitions=1, rate=1000, size=1024, in_flight=1000)
    return rates


def failover(system: System, side: Side, _scale: float) -> Sample:
    leader, successor = system.brokers[:2]

    def after(number: int) -> float:
        with system.new_topic(MANY.partitions, side.synced):
            replay(system, MANY, 300, 1e8)
            seconds = system.until_written(lambda: leader.send_signal(number), port=successor.port)
            if number == signal.SIGSTOP:
                leader.send_signal(signal.SIGCONT)
            else:
                leader.wait()
                leader.start()
        return seconds

    return {name: after(signal.Signals[name]) for name in ("SIGTERM", "SIGKILL", "SIGSTOP")}


LOADS = [
    replace(row, kind=Trio)
    for row in (
        produce_row("cluster-many", "Many producers", MANY, 1.5, form="defaults"),
        produce_row("cluster-batched", "16 KiB batches", BATCHED, 1.5, "MB/s", "defaults"),
        produce_row("cluster-bulk", "512 KiB requests", BULK, 1, "MB/s", "defaults"),
        latency_row(
            "cluster-latency",
            1000,
            in_forms(
                "Latency at 1,000/s, p99", "p99_ms", "ms", dict.fromkeys(FORMS) | {"defaults": 1}
            ),
        ),
    )
]
FAILOVER = [
    Line("Another broker takes writes after SIGTERM", "SIGTERM", "s", limit=0.2),
    Line("The same after `kill -9`", "SIGKILL", "s", limit=1),
    Line("The same after SIGSTOP", "SIGSTOP", "s", limit=4),
]
# Failover comes last, since a restart leaves a Kafka broker cold.
ROWS = [*LOADS, Row("failover", FAILOVER, failover, discards_first=False, kind=Trio)]
PEAKS = [
    Line("Peak resident memory: a broker", "peak_mb", "MB", target=10),
    Line("Peak resident memory: the controller", "controller_mb", "MB"),
    Line("Peak resident memory: ZooKeeper", "zookeeper_mb", "MB"),
]
