"""Three kinds of producer that write steadily to every partition, and note each acknowledgement."""

import collections
import concurrent.futures
import gc
import itertools
import json
import threading
import time

import confluent_kafka
import libmillrace
from faults.load import PARTITIONS, TOPIC, JavaProducer
from harness import CLI, run, wait_for

PAUSE_SECONDS = 0.01  # Between two records to one partition.
Ack = collections.namedtuple("Ack", "value partition offset time")


class Load:
    def __init__(self, home, bootstrap):
        self.bootstrap = bootstrap
        self.java = JavaProducer(home / "java", bootstrap)
        self.acks = {"libmillrace": [], "librdkafka": [], "Java": []}
        self.errors = []
        self.stopping = threading.Event()

    def __enter__(self):
        shape = "--partitions", PARTITIONS, "--replication-factor", 3
        run(CLI, "-b", self.bootstrap, "topics", "create", TOPIC, *shape)
        self.java.start()
        gc.disable()  # A collection would stop two of the producers, and look like a stall.
        self.pool = concurrent.futures.ThreadPoolExecutor()
        self.writers = [self.pool.submit(job) for job in (self.write_ours, self.write_librdkafka)]
        wait_for(lambda: self.acks["libmillrace"] and self.acks["librdkafka"], "the first writes")
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.java.stop()
        gc.enable()
        for writer in self.writers:
            writer.result()
        for line in self.java.log().splitlines():
            event = json.loads(line) if line.startswith("{") else {"name": None}
            if event["name"] == "producer_send_success":
                place = event["partition"], event["offset"]
                self.acks["Java"].append(Ack(event["value"], *place, event["timestamp"] / 1000))
            elif event["name"] == "producer_send_error" and "closed" not in event["message"]:
                self.errors.append(f"Java: {event['message']}")

    def records(self, name):
        for number in itertools.count():
            if self.stopping.wait(PAUSE_SECONDS):
                return
            for partition in range(PARTITIONS):
                yield f"{name}.{number}.{partition}", partition

    def note(self, name, error, value, partition, offset):
        if error:
            self.errors.append(f"{name}: {error}")
        else:
            self.acks[name].append(Ack(value.decode(), partition, offset, time.time()))

    def write_ours(self):
        def note_reports():
            while reports:
                record, error = reports.pop(0)
                self.note("libmillrace", error, record.value, record.partition, record.offset)

        with libmillrace.Producer(f"bootstrap.servers={self.bootstrap}") as producer:
            reports = producer.collect_reports()
            for value, partition in self.records("libmillrace"):
                producer.send(TOPIC, value.encode(), partition=partition)
                note_reports()
        note_reports()

    def write_librdkafka(self):
        def note(error, message):
            self.note("librdkafka", error, message.value(), message.partition(), message.offset())

        settings = {"bootstrap.servers": self.bootstrap, "enable.idempotence": True, "log_level": 0}
        producer = confluent_kafka.Producer(settings)
        for value, partition in self.records("librdkafka"):
            producer.produce(TOPIC, value, partition=partition, on_delivery=note)
            producer.poll(0)
        assert producer.flush(60) == 0

    def check_nothing_is_lost(self):
        """Each acknowledged record is where its producer was told, and none is there twice."""
        read = CLI, "-b", self.bootstrap, "consume", TOPIC, "-e", "--format", r"%p %o %s\n"
        rows = map(str.split, run(*read, text=True).stdout.splitlines())
        stored = {(int(partition), int(offset)): value for partition, offset, value in rows}
        acks = [ack for some in self.acks.values() for ack in some]
        assert self.errors == []
        assert [ack for ack in acks if stored.get((ack.partition, ack.offset)) != ack.value] == []
        assert len(set(stored.values())) == len(stored)
        return len(acks)

    def longest_stall(self, name, began, ended):
        """The length and start of a producer's longest time without word from some partition."""
        times = [[began] for _ in range(PARTITIONS)]
        for ack in self.acks[name]:
            if began < ack.time < ended:
                times[ack.partition].append(ack.time)
        return max((b - a, a) for some in times for a, b in itertools.pairwise([*some, ended]))
