"""A load that remembers what it was promised, and holds the log to it afterwards.

Every record has a value of its own. A writer is an idempotent producer that, after a crash, sends
again only what was never answered. So the log must hold each record once, in its writer's order,
at the offset that was acknowledged, and must agree with all that a reader saw along the way.
"""

import concurrent.futures
import contextlib
import random
import struct

import batches
from harness import wait_for
from kafka_client import MIB, Client, Error, produce_request

PARTITIONS = 4
IN_FLIGHT = 5  # As many batches as a broker remembers for each producer.
TAG = struct.Struct(">ii")
FILLER = random.Random(0).randbytes(MIB)
# (partition, bytes in a value, records in a batch): small and bulk writes, apart and mixed.
SHAPES = [(0, 20, 1), (0, 300, 5), (1, 20_000, 3), (2, 50, 2), (2, 300_000, 3), (3, 450_000, 2)]


class Writer:
    def __init__(self, number, producer_id):
        self.number, self.producer_id = number, producer_id
        self.partition, self.size, self.count = SHAPES[number]
        self.acked = []  # The base offset of each batch.
        self.sent = 0

    def value(self, sequence):
        start = sequence * 7919 % (len(FILLER) - self.size)
        return TAG.pack(self.number, sequence) + FILLER[start : start + self.size]

    def send(self, client, topic, index):
        first = index * self.count
        values = [self.value(first + n) for n in range(self.count)]
        producer = {"producer_id": self.producer_id, "producer_epoch": 0, "base_sequence": first}
        self.sent = max(self.sent, index + 1)
        records = {self.partition: batches.batch(*values, **producer)}
        client.send("Produce", **produce_request(topic, records))

    def run(self, client, topic):
        while True:
            while len(client.awaited) < IN_FLIGHT:
                self.send(client, topic, len(self.acked) + len(client.awaited))
            result = client.receive_produce()
            assert result.error_code == Error.NONE, f"writer {self.number}: {result}"
            self.acked.append(result.base_offset)


class Checker:
    def __init__(self, address, topic, configs=None):
        self.address, self.topic = address, topic
        self.seen = []  # What the reader of partition 0 was shown.
        with Client(address) as client:
            configs = {"segment.bytes": MIB, "retention.ms": -1, **(configs or {})}
            client.create(topic, PARTITIONS, configs)
            ids = [client.new_producer_id().producer_id for _ in SHAPES]
        self.writers = [Writer(number, producer_id) for number, producer_id in enumerate(ids)]

    def follow(self, client, topic):
        while True:
            result = client.fetch(topic, len(self.seen), min_bytes=1, max_wait_ms=1000)
            assert result.error_code == Error.NONE, f"at offset {len(self.seen)}: {result}"
            self.seen += [record.value for record in batches.records_in(result.records)]

    def load_until(self, crash, acks):
        """Calls crash() in full flow: when every writer has had a new ack, and all have `acks`."""

        def work(job):
            with contextlib.suppress(ConnectionError), Client(self.address) as client:
                job(client, self.topic)

        def is_time():
            gains = [len(writer.acked) - before[writer.number] for writer in self.writers]
            return min(gains) > 0 and sum(gains) >= acks

        before = [len(writer.acked) for writer in self.writers]
        jobs = [self.follow, *(writer.run for writer in self.writers)]
        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
            futures = [pool.submit(work, job) for job in jobs]
            try:
                wait_for(lambda: is_time() or any(f.done() for f in futures), "acks")
            finally:
                crash()
        for future in futures:
            future.result()
        assert is_time(), "the broker dropped a connection before the crash"

    def faults(self):
        """Reads the whole topic, and returns a line for each kind of promise that was broken."""
        found = {}
        with Client(self.address) as client:
            for partition in range(PARTITIONS):
                for kind, example in self.compare(partition, client.values(self.topic, partition)):
                    found.setdefault(kind, f"{kind}: partition {partition}, {example}")
        return list(found.values())

    def compare(self, partition, log):
        offsets = {writer: [] for writer in self.writers if writer.partition == partition}
        for offset, value in enumerate(log):
            number, sequence = TAG.unpack_from(value)
            writer = self.writers[number]
            if value != writer.value(sequence) or sequence >= writer.sent * writer.count:
                yield "never written", f"offset {offset}"
            if sequence != len(offsets[writer]):
                yield "repeated or out of order", f"offset {offset}"
            offsets[writer].append(offset)
        for writer, stored in offsets.items():
            promised = [base + n for base in writer.acked for n in range(writer.count)]
            if len(stored) < len(promised):
                yield "lost", f"{len(promised) - len(stored)} records of writer {writer.number}"
            elif stored[: len(promised)] != promised:
                yield "moved", f"records of writer {writer.number}"
        if partition == 0 and log[: len(self.seen)] != self.seen:
            yield "changed after it was read", f"below offset {len(self.seen)}"
