"""What the tests of libmillrace share."""

import contextlib

import pytest
from harness import wait_for
from libmillrace import Admin, Consumer, MillraceError, Producer

TO_THE_END = "auto.offset.reset=earliest enable.partition.eof=true"


class Site:
    """A server, and the options that lead to it."""

    def __init__(self, server, protocol="native"):
        self.address = server.address
        self.is_native = protocol == "native"
        self.options = f"bootstrap.servers={server.address} protocol={protocol}"

    def create(self, topic, partitions=1, configs=None):
        with Admin(self.options) as admin:
            admin.create(topic, partitions, configs)
            wait_for(lambda: unless_failing(admin.offsets, topic), "the topic's leaders")

    def write(self, topic, values, **fields):
        with Producer(self.options) as producer:
            for value in values:
                producer.send(topic, value, **fields)

    def read(self, topic, *options):
        with Consumer(self.options, TO_THE_END, *options) as consumer:
            consumer.call("subscribe", topic)
            return list(consumer)

    def values(self, topic):
        return [record.value for record in self.read(topic)]


def unless_failing(function, *arguments):
    """Kafka's admin calls return a moment before their effect shows."""
    with contextlib.suppress(MillraceError):
        return function(*arguments)


def numbers(*span):
    return [b"%d" % n for n in range(*span)]


def fails(words):
    return pytest.raises(MillraceError, match=words)


class Member(Consumer):
    """A consumer in the group, which remembers what it has read and heard."""

    def __init__(self, site, group, *options):
        quick = "auto.offset.reset=earliest heartbeat.interval.ms=50"
        super().__init__(site.options, f"group.id={group}", quick, *options)
        self.records, self.events = [], []
        self.on_rebalance(lambda *event: self.events.append(event))

    def poll(self, timeout_ms=10):
        record = self.next(timeout_ms)
        if record:
            self.records.append(record)
        return record

    def take(self, count):
        return [wait_for(self.poll, "a record").value for _ in range(count)]

    def partitions(self):
        return {partition for _, partition in self.assignment()}

    def heard(self, event):
        return [places for kind, places in self.events if kind == event]


def poll_until(members, condition, what):
    def holds():
        for member in members:
            while member.poll():
                pass
        return condition()

    wait_for(holds, what)
