"""libmillrace's producer and consumer, at work while a test breaks things around them."""

import collections
import concurrent.futures
import itertools
import threading
import time

from harness import wait_for
from kafka_client import Client, Error
from libmillrace import Consumer, Producer


def create(broker, topic, partitions, configs=None):
    """With as many replicas as the cluster likes."""
    with Client(broker.address) as client:
        result = client.try_create(topic, partitions, configs, replication_factor=-1)
    assert result.error_code == Error.NONE, result


def partitions_of(broker, topic):
    with Client(broker.address) as client:
        return sorted(client.describe(topic).partitions, key=lambda p: p.partition_index)


def wait_until_in_sync(broker, topic):
    def is_whole():
        partitions = partitions_of(broker, topic)
        return partitions and all(len(p.isr_nodes) == len(p.replica_nodes) for p in partitions)

    wait_for(is_whole, f"every replica of {topic} to be in sync")


class Traffic:
    """Numbers each partition's records from 0. On leaving, insists that no error was seen, and that
    every record was acknowledged and read once, in order, at the offset that is its number."""

    def __init__(self, address, topic, partitions, *options):
        self.topic, self.partitions = topic, partitions
        self.producer = Producer(f"bootstrap.servers={address}", *options)
        self.consumer = Consumer(f"bootstrap.servers={address}", *options)
        self.reports = self.producer.collect_reports()
        self.read = collections.defaultdict(list)
        self.sent = 0  # To each partition.
        self.longest_wait = 0  # For an acknowledgement, in seconds.
        self.must_stop, self.has_stopped = threading.Event(), threading.Event()
        self.pool = concurrent.futures.ThreadPoolExecutor(2)

    def write(self):
        while not self.must_stop.is_set():
            began = time.monotonic()
            for number, partition in itertools.product(range(5), range(self.partitions)):
                self.producer.send(self.topic, b"%d" % (self.sent + number), partition=partition)
            self.producer.flush()
            self.sent += 5
            self.longest_wait = max(self.longest_wait, time.monotonic() - began)

    def follow(self):
        while not self.has_stopped.is_set():
            if record := self.consumer.next(100):
                self.read[record.partition].append((record.offset, int(record.value)))

    def wait_for_reader(self, count):
        def is_there():
            for job in self.jobs:
                if job.done():
                    job.result()
            return all(len(self.read[n]) >= count for n in range(self.partitions))

        wait_for(is_there, f"{count} records in each partition")

    def wait_for_flow(self):
        """Until records that are sent after this call have been read."""
        self.wait_for_reader(self.sent + 15)

    def __enter__(self):
        self.consumer.call("subscribe", self.topic)
        self.jobs = [self.pool.submit(self.write), self.pool.submit(self.follow)]
        return self

    def __exit__(self, failure, *_):
        self.must_stop.set()
        try:
            if not failure:
                self.jobs[0].result()
                self.wait_for_reader(self.sent)
        finally:
            self.has_stopped.set()
            self.pool.shutdown()
            self.consumer.close()
        self.producer.close()
        if not failure:
            assert len(self.reports) == self.sent * self.partitions > 0
            assert all(not error and r.offset == int(r.value) for r, error in self.reports)
            expected = [(n, n) for n in range(self.sent)]
            assert all(self.read[n] == expected for n in range(self.partitions))
