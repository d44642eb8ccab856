"""The clients of a run: two producers, two live consumers, and one that watches end offsets."""

import collections
import contextlib
import hashlib
import json
import random
import threading

import confluent_kafka
import libmillrace
from harness import Server, kafka_tool, wait_for
from harness.process import write_properties
from kafka_client import LATEST, Client, Error
from replicas import Partition, ask

from .history import History

TOPIC = "load"
PARTITIONS = 6
LIBMILLRACE, JAVA = 0, 1  # The writers.
RATE = 400  # Records a second, from each writer.
BURST = 8
FILLER = random.Random(0).randbytes(1 << 20)
# Shorter than most faults, so that producers send again what may already be stored.
REQUEST_TIMEOUT_MS = 2000


def value_of(writer, number):
    """Java's tool dictates the form. Now and then ours adds enough to bypass the journal."""
    name = b"%d.%d" % (writer, number)
    if writer == JAVA:
        return name
    start = number * 7919 % (len(FILLER) // 2)
    return name + b" " + FILLER[start : start + (300_000 if number % 2003 == 0 else number % 200)]


def identify(value):
    with contextlib.suppress(ValueError):
        writer, number = map(int, value.partition(b" ")[0].split(b"."))
        if value == value_of(writer, number):
            return writer, number
    return None


def spawn(job, errors):
    def guarded():
        try:
            job()
        except Exception as error:
            errors.append(f"{job.__name__}: {error!r}")

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread


class JavaProducer(Server):
    """Kafka's VerifiableProducer, which logs a line of JSON for each outcome."""

    def __init__(self, home, bootstrap):
        super().__init__(home)
        self.bootstrap = bootstrap
        settings = {"enable.idempotence": "true", "retries": 2**31 - 1}
        settings["request.timeout.ms"] = REQUEST_TIMEOUT_MS
        write_properties(home / "producer.properties", settings)

    def command(self):
        where = ("--bootstrap-server", self.bootstrap, "--topic", TOPIC)
        what = ("--value-prefix", JAVA, "--repeating-keys", 100, "--throughput", RATE)
        how = ("--acks", -1, "--command-config", "producer.properties")
        return [*kafka_tool("VerifiableProducer"), *where, *what, *how]

    def is_ready(self):
        return "producer_send_success" in self.log()

    def add_outcomes(self, history):
        for line in self.log().splitlines():
            event = json.loads(line) if line.startswith("{") else {"name": None}
            if event["name"] == "producer_send_success":
                history.acked[identify(event["value"].encode())] = (
                    event["partition"],
                    event["offset"],
                )
            elif event["name"] == "tool_data":
                history.sent[JAVA] = event["sent"] + 1  # It may report in mid-send.
            elif event["name"] == "producer_send_error" and "closed" in event["message"]:
                history.refused.add(identify(event["value"].encode()))
            elif event["name"] == "producer_send_error":
                history.errors.append(f"Java's producer: {event['exception']}: {event['message']}")


class Load:
    def __init__(self, site):
        self.site = site
        self.history = History()
        self.newest = collections.Counter()  # (partition, writer): the number last read live.
        self.stop_writing, self.stop_reading = threading.Event(), threading.Event()
        self.bootstrap = f"bootstrap.servers={site.bootstrap}"

    def __enter__(self):
        with Client(self.site.brokers[0].address) as client:
            configs = {"segment.bytes": 1 << 20, "retention.ms": -1}
            made = client.try_create(TOPIC, PARTITIONS, configs, replication_factor=-1)
        assert (made.error_code, made.replication_factor) == (Error.NONE, 3), made
        self.partitions = [Partition(TOPIC, made.topic_id, n) for n in range(PARTITIONS)]
        self.java = JavaProducer(self.site.home / "java-producer", self.site.bootstrap).start()
        self.writer = spawn(self.write, self.history.errors)
        jobs = (self.read, self.read_nearby, self.watch_ends)
        self.readers = [spawn(job, self.history.errors) for job in jobs]
        return self

    def __exit__(self, *_):
        self.java.kill()
        self.stop_writing.set()
        self.stop_reading.set()
        for thread in (self.writer, *self.readers):
            thread.join(5)

    def write(self):
        def note_reports():
            while reports:
                record, error = reports.pop()
                if error:
                    self.history.errors.append(f"libmillrace's producer: {error}")
                else:
                    self.history.acked[LIBMILLRACE, record.tag] = record.partition, record.offset

        options = f"partitioner=round_robin request.timeout.ms={REQUEST_TIMEOUT_MS}"
        with libmillrace.Producer(self.bootstrap, options) as producer:
            reports = producer.collect_reports()
            number = 0
            while not self.stop_writing.wait(BURST / RATE):
                self.history.sent[LIBMILLRACE] = number + BURST
                for _ in range(BURST):
                    producer.send(TOPIC, value_of(LIBMILLRACE, number), tag=number)
                    number += 1
                note_reports()
        note_reports()

    def read(self):
        with libmillrace.Consumer(self.bootstrap, "auto.offset.reset=none") as consumer:
            for partition in range(PARTITIONS):
                consumer.assign(TOPIC, partition, 0)
            while not self.stop_reading.is_set():
                try:
                    got = consumer.next(100)
                except libmillrace.MillraceError as error:
                    self.history.errors.append(f"libmillrace's consumer: {error}")
                    continue
                if got:
                    record = identify(got.value)
                    self.history.reads["libmillrace", got.partition].append((got.offset, record))
                    if record:
                        self.newest[got.partition, record[0]] = record[1]

    def read_nearby(self):
        """librdkafka, from broker 2 wherever it can. It reports every lost connection."""
        settings = {
            "bootstrap.servers": self.site.bootstrap,
            "client.rack": "rack-2",
            "group.id": "unused",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "check.crcs": True,
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 2000,
            "log_level": 0,
        }
        with contextlib.closing(confluent_kafka.Consumer(settings)) as consumer:
            consumer.assign(
                [confluent_kafka.TopicPartition(TOPIC, n, 0) for n in range(PARTITIONS)]
            )
            while not self.stop_reading.is_set():
                for got in consumer.consume(1000, 0.1):
                    if not got.error():
                        entry = got.offset(), identify(got.value())
                        self.history.reads["librdkafka", got.partition()].append(entry)
                    elif got.error().code() == confluent_kafka.KafkaError._BAD_MSG:
                        self.history.errors.append(f"librdkafka's consumer: {got.error()}")

    def watch_ends(self):
        def note_ends(client):
            for state in client.describe(TOPIC).partitions:
                index, epoch = state.partition_index, state.leader_epoch
                result = client.list_offset(TOPIC, LATEST, index, current_leader_epoch=epoch)
                if result.error_code == Error.NONE:
                    self.history.ends.append((index, epoch, result.offset))

        while not self.stop_reading.wait(0.1):
            for broker in self.site.brokers:
                ask(broker, note_ends, timeout=0.3)

    def wait_for_progress(self, timeout=60):
        """Until a new record of each writer has been read from each partition."""
        before = self.newest.copy()
        pairs = [(n, writer) for n in range(PARTITIONS) for writer in (LIBMILLRACE, JAVA)]

        def stuck():
            return [pair for pair in pairs if self.newest[pair] <= before[pair]]

        try:
            wait_for(lambda: not stuck(), "progress", timeout)
        except TimeoutError as error:
            error.add_note(f"nothing new from these (partition, writer): {stuck()}")
            raise

    def drain(self):
        """Stops the clients, and adds what the healed cluster holds to the history."""
        history = self.history
        self.stop_writing.set()
        self.java.stop()
        self.writer.join()
        self.java.add_outcomes(history)
        for partition in self.partitions:
            history.logs[partition.index] = [*map(identify, partition.values(*self.site.brokers))]

        def have_read_all():
            return all(
                reads and reads[-1][0] + 1 >= len(log)
                for index, log in history.logs.items()
                for reads in (history.reads[name, index] for name in ("libmillrace", "librdkafka"))
            )

        with contextlib.suppress(TimeoutError):  # The history will say which reader is stuck.
            wait_for(have_read_all, "the consumers")
        self.stop_reading.set()
        for thread in self.readers:
            thread.join()
        for partition in self.partitions:
            partition.wait(self.site.brokers[0], in_sync=self.site.brokers)
            history.copies[partition.index] = {
                broker.id: hashlib.sha1(partition.stored(self.site.data_dir(broker))).hexdigest()
                for broker in self.site.brokers
            }
