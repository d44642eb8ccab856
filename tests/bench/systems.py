"""The two brokers behind one interface: topics, the replay load, and what the process uses."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from harness import BUILD, CLI, KAFKA_OWN_FLAGS, Broker, Kafka, Server, run, wait_for

LOAD = BUILD / "tests/bench/load"
TOPIC = "bench"
# Kafka's controller refuses to make 10,000 partitions in one call.
PARTITIONS_A_CALL = 5000
# Kafka would keep a deleted topic's files for a minute, and write them out under the next run.
# It would also make a new group wait 3 s, and a compaction 15 s, which no row counts.
KAFKA_PROMPT = {
    "log.segment.delete.delay.ms": 100,
    "log.initial.task.delay.ms": 100,
    "log.cleaner.backoff.ms": 100,
    "group.initial.rebalance.delay.ms": 0,
}


@dataclass
class Used:
    seconds: float = 0
    cpu_seconds: float = 0


def memory_mb(server: Server, field: str) -> float:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024 / 1e6


class System:
    """A broker with at most one topic, so that no run sees another's data."""

    replicas = 1

    def __init__(self, name: str, home: Path, shared: bool) -> None:
        self.name = name
        self.home = home
        self.helpers: dict[str, Server] = {}  # What the brokers need beside them.
        self.brokers = self._make_brokers(KAFKA_PROMPT if shared else {})
        self.server = self.brokers[0]
        self.topics_made = 0
        self.partitions = 1

    def _make_brokers(self, kafka_settings: dict[str, int]) -> list[Server]:
        if self.name == "millrace":
            return [Broker(self.home)]
        return [Kafka(self.home, kafka_settings, KAFKA_OWN_FLAGS)]

    def start(self) -> None:
        for server in (*self.helpers.values(), *self.brokers):
            server.start()

    def close(self) -> None:
        for server in (*self.brokers, *self.helpers.values()):
            server.kill()
        folders = [Path(folder) for folder, inner, _ in os.walk(self.home) if not inner]
        with ThreadPoolExecutor(16) as pool:  # Each unlink can wait for the disk.
            list(pool.map(shutil.rmtree, folders))
        shutil.rmtree(self.home, ignore_errors=True)  # It may have been among them.
        os.sync()

    @property
    def topic(self) -> str:
        return f"{TOPIC}-{self.topics_made}"

    @property
    def topics(self) -> list[str]:
        return [self.topic]

    def _topic_settings(self, synced: bool) -> dict[str, str]:
        return {
            ("millrace", False): {"sync.before.ack": "false"},
            ("kafka", True): {"flush.messages": "1"},
        }.get((self.name, synced), {})

    def admin(self) -> AdminClient:
        """Drop it after use: it talks to the broker for as long as it lives."""
        admin = AdminClient({"bootstrap.servers": self.server.address})
        admin.list_topics(timeout=60)
        return admin

    def create_topic(self, partitions: int, synced: bool, **options: object) -> float:
        """Returns the seconds until the load's await, given the options, is done."""
        self.topics_made += 1
        self.partitions = partitions
        counts = [*range(PARTITIONS_A_CALL, partitions, PARTITIONS_A_CALL), partitions]
        admin = self.admin()
        start = time.monotonic()
        topic = NewTopic(self.topic, counts[0], 1, config=self._topic_settings(synced))
        admin.create_topics([topic], operation_timeout=60)[self.topic].result()
        for count in counts[1:]:
            more = NewPartitions(self.topic, count)
            admin.create_partitions([more], operation_timeout=60)[self.topic].result()
        return self.load("await", **options)["clock"] - start

    def _internal_prefixes(self) -> tuple[str, ...]:
        """Kafka names a partition's folder by its topic, and Millrace by the topic's id."""
        if self.name == "kafka":
            return ("__",)
        command = (CLI, "topics", "list", "--json", "-b", self.server.address)
        topics = json.loads(run(*command).stdout)
        return tuple(topic["id"] for topic in topics if topic["internal"])

    def _segments(self) -> list[Path]:
        """The topic's, leaving out those of the internal topics."""
        internal = self._internal_prefixes()
        return [
            Path(folder, name)
            for broker in self.brokers
            for folder, _, names in os.walk(broker.data_dir)
            if not Path(folder).name.startswith(internal)
            for name in names
            if name.endswith(".log")
        ]

    def stored_bytes(self) -> int:
        return sum(segment.stat().st_size for segment in self._segments())

    @contextmanager
    def new_topic(self, partitions: int, synced: bool) -> Iterator[None]:
        """A failure leaves the topic, since the whole broker is then thrown away."""
        self.create_topic(partitions, synced)
        yield
        admin = self.admin()
        for deletion in admin.delete_topics(self.topics, operation_timeout=60).values():
            deletion.result()
        wait_for(lambda: not self._segments(), f"{self.name} to delete the topic's files")
        os.sync()

    def _load_command(self, command: str, **options: object) -> list[str]:
        where = {"port": self.server.port, "topic": self.topic, "partitions": self.partitions}
        return [str(LOAD), command, *(f"{key}={value}" for key, value in (where | options).items())]

    def load(self, command: str, **options: object) -> dict[str, float]:
        return json.loads(run(*self._load_command(command, **options), timeout=300).stdout)

    def launch_until_written(self, **options: object) -> float:
        """Returns the seconds from launch until the load's await, given the options, is done."""
        return self.until_written(self.server.launch, **options)

    def until_written(self, event: Callable[[], None], **options: object) -> float:
        command = self._load_command("await", **options)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as waiter:
            try:
                waiter.stdout.readline()
                start = time.monotonic()
                event()
                result = waiter.stdout.read()
            finally:
                waiter.kill()
        if not result:
            raise RuntimeError(f"{self.name} took no write:\n{self.server.log()}")
        return json.loads(result)["clock"] - start

    def until_all_answer(self) -> float:
        """Returns the seconds until every partition gives its end offset."""
        start = time.monotonic()
        command = self._load_command("end")
        wait_for(lambda: run(*command, check=False).returncode == 0, "every partition", 300)
        return time.monotonic() - start

    def end(self) -> int:
        return int(self.load("end")["records"])

    def write(self, produce: Callable[[], dict[str, float]]) -> dict[str, float]:
        """Adds the broker's CPU to what produce returns, and checks its count of records."""
        before = self.end()
        with self.using() as used:
            result = produce()
        stored = self.end() - before
        if stored != result["records"]:
            raise RuntimeError(f"{result['records']} records were sent, but {stored} were stored")
        return result | {"cpu_us": used.cpu_seconds / stored * 1e6}

    def read(self, consume: Callable[[int], dict[str, float]]) -> dict[str, float]:
        """The same for reading the whole topic, whose count of records consume is given."""
        stored = self.end()
        with self.using() as used:
            result = consume(stored)
        if stored != result["records"]:
            raise RuntimeError(f"{stored} records are stored, but {result['records']} were read")
        return result | {"cpu_us": used.cpu_seconds / stored * 1e6}

    @contextmanager
    def using(self) -> Iterator[Used]:
        # What clock_getcpuclockid returns: the user and system time of /proc/PID/stat, but in
        # nanoseconds, where that has ticks of 10 ms.
        def cpu_seconds() -> float:
            return sum(time.clock_gettime((~broker.pid << 3) | 2) for broker in self.brokers)

        used = Used()
        start, start_cpu = time.monotonic(), cpu_seconds()
        yield used
        used.seconds = time.monotonic() - start
        used.cpu_seconds = cpu_seconds() - start_cpu

    def memory_mb(self, field: str = "VmRSS") -> float:
        """Of the broker that has the most."""
        return max(memory_mb(broker, field) for broker in self.brokers)

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.server.pid}/fd"))
