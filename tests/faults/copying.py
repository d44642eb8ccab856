"""The clients of a run with transactions: Kafka's TransactionalMessageCopier, twice, in one group.

They copy a growing topic and abort at random. They are also killed now and then.
"""

import collections
import contextlib
import random
import threading

import confluent_kafka
import libmillrace
from harness import Server, kafka_tool, wait_for
from kafka_client import Client, Error
from replicas import Partition, ask
from transactions import committed_values, stable_offset

from .load import BURST, PARTITIONS, RATE, REQUEST_TIMEOUT_MS, spawn

INPUT, OUTPUT = "input", "output"
# Few, so that each has records, and can rot.
INTERNAL = {"__consumer_offsets": 1, "__transaction_state": 2}
SETTINGS = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 2}
KILL_EVERY_SECONDS = 60


class Copier(Server):
    def __init__(self, home, bootstrap):
        super().__init__(home)
        self.bootstrap = bootstrap

    def command(self):
        where = ("--broker-list", self.bootstrap, "--output-topic", OUTPUT)
        what = ("--input-topic", INPUT, "--input-partition", -1, "--consumer-group", "copiers")
        who = ("--transactional-id", self.home.name, "--group-mode", "--use-group-metadata")
        how = ("--transaction-size", 50, "--transaction-timeout", 10_000, "--enable-random-aborts")
        return [*kafka_tool("TransactionalMessageCopier"), *where, *what, *who, *how]

    def is_ready(self):
        return "ProcessLoop" in self.log()


class Copies:
    """Values by partition, as read_committed consumers saw them."""

    def __init__(self):
        self.inputs, self.outputs, self.live = {}, {}, collections.defaultdict(list)
        self.open, self.errors = [], []
        self.aborted = self.kills = self.exits = 0

    def summary(self):
        return (
            f"Input: {sum(map(len, self.inputs.values()))} records. "
            f"Output: {sum(map(len, self.outputs.values()))}, and {self.aborted} aborted. "
            f"Copiers killed: {self.kills}, and ended by themselves: {self.exits}."
        )

    def violations(self):
        def differences(copies):
            for index, source in self.inputs.items():
                if (copy := copies[index]) != source:
                    pairs = enumerate(zip(source, copy, strict=False))
                    at = next((n for n, (a, b) in pairs if a != b), min(len(source), len(copy)))
                    yield f"partition {index}: {copy[at : at + 3]} for {source[at : at + 3]}"

        found = {
            "output differs from input": list(differences(self.outputs)),
            "live reader differs from input": list(differences(self.live)),
            "transaction hangs": self.open,
            "error reached the application": self.errors,
        }
        return {kind: cases for kind, cases in found.items() if cases}


class Copying:
    def __init__(self, site):
        self.site, self.history = site, Copies()
        self.stop_writing, self.stop_copying = threading.Event(), threading.Event()
        self.stop_reading = threading.Event()
        self.copiers = [Copier(site.home / f"copier-{n}", site.bootstrap) for n in (1, 2)]

    def __enter__(self):
        self.partitions = []
        with Client(self.site.brokers[0].address) as client:
            for topic, count in ({INPUT: PARTITIONS, OUTPUT: PARTITIONS} | INTERNAL).items():
                configs = {} if topic in INTERNAL else {"segment.bytes": 1 << 20}
                made = client.try_create(topic, count, configs, replication_factor=-1)
                assert (made.error_code, made.replication_factor) == (Error.NONE, 3), made
                self.partitions += [Partition(topic, made.topic_id, n) for n in range(count)]
        jobs = (self.write, self.supervise, self.read)
        self.threads = [spawn(job, self.history.errors) for job in jobs]
        try:
            wait_for(lambda: all(copier.is_ready() for copier in self.copiers), "the copiers", 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for event in (self.stop_writing, self.stop_copying, self.stop_reading):
            event.set()
        for thread in self.threads:
            thread.join(5)

    def write(self):
        options = f"partitioner=round_robin request.timeout.ms={REQUEST_TIMEOUT_MS}"
        with libmillrace.Producer(f"bootstrap.servers={self.site.bootstrap}", options) as producer:
            number = 0
            while not self.stop_writing.wait(BURST / RATE):
                for _ in range(BURST):
                    producer.send(INPUT, b"%d" % number)
                    number += 1

    def supervise(self):
        """A copier ends once it has copied what was there when it got its partitions."""
        with contextlib.ExitStack() as stack:
            for copier in self.copiers:
                copier.launch()
                stack.callback(copier.kill)
            while not self.stop_copying.wait(1):
                for copier in self.copiers:
                    if not copier.running:
                        self.history.exits += 1
                    elif random.random() < 1 / KILL_EVERY_SECONDS and self.may_kill():
                        self.history.kills += 1
                    else:
                        continue
                    copier.kill()
                    copier.launch()

    def may_kill(self):
        return not self.stop_writing.is_set() and all(c.is_ready() for c in self.copiers)

    def read(self):
        settings = {
            "bootstrap.servers": self.site.bootstrap,
            "client.rack": "rack-2",
            "group.id": "unused",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 2000,
            "log_level": 0,
        }
        with contextlib.closing(confluent_kafka.Consumer(settings)) as consumer:
            places = [confluent_kafka.TopicPartition(OUTPUT, n, 0) for n in range(PARTITIONS)]
            consumer.assign(places)
            while not self.stop_reading.is_set():
                for got in consumer.consume(1000, 0.1):
                    if not got.error():
                        self.history.live[got.partition()].append(got.value())

    def wait_until_read(self, counts, timeout):
        def stuck():
            return [n for n in range(PARTITIONS) if len(self.history.live[n]) < counts[n]]

        try:
            wait_for(lambda: not stuck(), "the copiers", timeout)
        except TimeoutError as error:
            error.add_note(f"nothing new is committed in these partitions: {stuck()}")
            raise

    def wait_for_progress(self):
        self.wait_until_read([len(self.history.live[n]) + 1 for n in range(PARTITIONS)], 120)

    def at_leader(self, partition, question):
        def answer():
            address = ask(self.site.brokers[0], lambda c: c.leader_address(*place))
            with contextlib.suppress(OSError, AssertionError), Client(address or ":0") as client:
                return [question(client, *place)]

        place = partition.topic, partition.index
        return wait_for(answer, f"the leader of {place}")[0]

    def drain(self):
        history, brokers = self.history, self.site.brokers
        self.stop_writing.set()
        self.threads[0].join()
        history.inputs = {p.index: p.values(*brokers) for p in self.partitions if p.topic == INPUT}
        with contextlib.suppress(TimeoutError):  # The history will say what is missing.
            self.wait_until_read([len(values) for values in history.inputs.values()], 120)
        self.stop_copying.set()
        self.threads[1].join()
        for partition in self.partitions:

            def is_stable(partition=partition):
                return self.at_leader(partition, stable_offset) == partition.end(*brokers)

            try:
                wait_for(is_stable, "every transaction to end", 30)
            except TimeoutError:
                history.open.append(f"in {partition.topic}-{partition.index}")
            if partition.topic == OUTPUT:
                history.outputs[partition.index] = self.at_leader(partition, committed_values)
                history.aborted += sum(value.isdigit() for value in partition.values(*brokers))
                history.aborted -= len(history.outputs[partition.index])
