"""A replicated partition as clients see it, and as the brokers' files hold it."""

import contextlib
import signal
import uuid
from pathlib import Path

import batches
from harness import wait_for
from kafka_client import LATEST, Client, Error

# So that a test waits a second or two for what takes up to ten by default.
QUICK_BROKER = {"replica.lag.time.max.ms": 1500, "zookeeper.session.timeout.ms": 2000}
QUICK_CONTROLLER = {"broker.session.timeout.ms": 1500, "zookeeper.session.timeout.ms": 2000}


def ids(brokers):
    return sorted(broker.id for broker in brokers)


@contextlib.contextmanager
def paused(*servers):
    for server in servers:
        server.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for server in servers:
            server.send_signal(signal.SIGCONT)


def flip(path, position):
    with path.open("r+b") as file:
        file.seek(position)
        byte = file.read(1)[0]
        file.seek(position)
        file.write(bytes([byte ^ 0x55]))


def ask(broker, question, timeout=60):
    """question(client), or None if the broker cannot be reached or hangs up."""
    with contextlib.suppress(OSError), Client(broker.address, timeout) as client:
        return question(client)


class Partition:
    """Each call names the broker to ask, since others may be paused, cut off or out of date."""

    def __init__(self, topic, topic_id, index=0):
        self.topic, self.topic_id, self.index = topic, topic_id, index

    @classmethod
    def create(cls, topic, replicas, configs=None, live=None):
        """A topic of one partition, which the first of the live replicas leads."""
        live = live or replicas
        placed = [{"partition_index": 0, "broker_ids": [broker.id for broker in replicas]}]
        with Client(live[0].address) as client:
            result = client.try_create(
                topic, -1, configs, replication_factor=-1, assignments=placed
            )
        assert result.error_code == Error.NONE, result
        partition = cls(topic, result.topic_id)
        partition.wait(live[0], leader=live[0], in_sync=live)
        return partition

    def state(self, broker):
        partitions = ask(broker, lambda client: client.describe(self.topic).partitions) or ()
        return next((p for p in partitions if p.partition_index == self.index), None)

    def wait(self, broker, leader=None, in_sync=None):
        """Until the broker reports this leader and this in-sync set, of those that are given."""

        def reached():
            state = self.state(broker)
            if not state or (leader and state.leader_id != leader.id):
                return None
            return state if in_sync is None or sorted(state.isr_nodes) == ids(in_sync) else None

        goal = f"leader {leader and leader.id} and in-sync set {in_sync and ids(in_sync)}"
        try:
            return wait_for(reached, goal)
        except TimeoutError as error:
            error.add_note(f"broker {broker.id} says of {self.topic}: {self.state(broker)}")
            raise

    def leader(self, broker, among):
        leader_id = self.state(broker).leader_id
        return next((candidate for candidate in among if candidate.id == leader_id), None)

    def restore(self, replicas):
        """Until all are in sync under the preferred leader, which would take 5 s unasked."""

        def is_restored():
            request = {"topic_partitions": [{"topic": self.topic, "partitions": [self.index]}]}
            ask(replicas[0], lambda client: client.call("ElectLeaders", 2, **request))
            # One that was cut off may still believe in an old leadership, so all must agree.
            states = [self.wait(broker, in_sync=replicas) for broker in replicas]
            agreed = all(state == states[0] for state in states)
            return states[0] if agreed and states[0].leader_id == replicas[0].id else None

        return wait_for(is_restored, "the preferred leader")

    def produce(self, broker, records, acks=-1):
        with Client(broker.address) as client:
            return client.produce(self.topic, records, self.index, acks)

    def append(self, leader, *values):
        """One batch for each value, all of which must be acknowledged."""
        with Client(leader.address) as client:
            for value in values:
                client.append(self.topic, batches.batch(value), self.index)

    def end(self, *brokers):
        """The high watermark, once one of the brokers leads and is sure of it."""

        def answer():
            for broker in brokers:
                result = ask(broker, lambda c: c.list_offset(self.topic, LATEST, self.index))
                if result and result.error_code == Error.NONE:
                    return result
            return None

        return wait_for(answer, f"one of {ids(brokers)} to give the end of {self.topic}").offset

    def values(self, *brokers):
        """All that is committed, from the first of the brokers. One of them must lead.

        It waits out any repair that reading sets off, and fails at once on a bad checksum.
        """
        end, values = self.end(*brokers), []

        def advance(client):
            while len(values) < end:
                result = client.fetch(self.topic, len(values), self.index, rack_id="none")
                if result.error_code or not result.records:
                    return False
                for record in batches.records_in(result.records):
                    assert record.offset == len(values)
                    values.append(record.value)
            return True

        wait_for(lambda: ask(brokers[0], advance), f"broker {brokers[0].id} to serve {self.topic}")
        return values

    def folder(self, data_dir):
        return Path(data_dir, "logs", f"{uuid.UUID(bytes=self.topic_id)}-{self.index}")

    def segments(self, data_dir):
        return sorted(self.folder(data_dir).glob("*.log"))

    def stored(self, data_dir):
        """The bytes of the log. Replicas hold the same, though they may divide them differently."""
        return b"".join(segment.read_bytes() for segment in self.segments(data_dir))

    def assert_healed(self, replicas, values, data_dirs=None):
        """The preferred replica leads again and serves these, and the others hold the same."""
        self.restore(replicas)
        assert self.values(*replicas) == values
        self.restore(replicas)
        copies = [self.stored(path) for path in data_dirs or [r.data_dir for r in replicas]]
        assert values[-1] in copies[0]
        assert len(set(copies)) == 1, f"they differ, and have {[len(c) for c in copies]} bytes"
