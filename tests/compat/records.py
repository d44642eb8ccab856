"""Feeds and reads topics through librdkafka, which finds its own way around dead brokers."""

import collections
import contextlib

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic
from harness import wait_for

PATIENCE_S = 600
Record = collections.namedtuple("Record", "key value partition")


def settings(address, more=None):
    return {"bootstrap.servers": address, "log_level": 0, **(more or {})}


def create(address, topic, partitions=3, configs=None, replicas=3):
    admin = AdminClient(settings(address))
    admin.create_topics([NewTopic(topic, partitions, replicas, config=configs or {})])[
        topic
    ].result()
    wait_for(lambda: partitions_of(admin, topic), f"{topic} to show")


def partitions_of(client, topic):
    found = client.list_topics(timeout=60).topics.get(topic)  # Asking by name could create it.
    return found.partitions if found else {}


def setting(address, topic, key):
    admin = AdminClient(settings(address))
    (described,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    return described.result()[key].value


def write(address, topic, records):
    """Takes tuples of a key, a value and perhaps a timestamp."""
    producer = Producer(settings(address, {"enable.idempotence": True, "partitioner": "murmur2"}))
    errors = []
    for key, value, *time in records:
        when = time[0] if time else 0
        producer.produce(
            topic, value, key, timestamp=when, on_delivery=lambda e, _: errors.append(e)
        )
    assert producer.flush(PATIENCE_S) == 0
    assert not any(errors), set(errors)


def consumer_in(address, group, more=None):
    own = {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 100}
    return contextlib.closing(Consumer(settings(address, own | (more or {}))))


class Reader(contextlib.ExitStack):
    """Follows a topic from its start, and keeps what is committed."""

    def __init__(self, address, topic, isolation="read_committed"):
        super().__init__()
        self.topic = topic
        self.records = []
        self.consumer = self.enter_context(
            consumer_in(address, "reader", {"isolation.level": isolation})
        )
        partitions = wait_for(lambda: partitions_of(self.consumer, topic), topic, PATIENCE_S)
        self.consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in partitions])

    def poll(self):
        for message in self.consumer.consume(10_000, 0.1):
            if not message.error():
                parts = (message.key(), message.value())
                key, value = (part and part.decode(errors="replace") for part in parts)
                self.records.append(Record(key, value, message.partition()))
        return self.records

    def until(self, count):
        wait_for(lambda: len(self.poll()) >= count, f"{count} records in {self.topic}", PATIENCE_S)
        return self.records


def read(address, topic, count):
    with Reader(address, topic) as reader:
        return reader.until(count)


def commit(address, group, topic, offsets):
    with consumer_in(address, group) as consumer:
        places = [TopicPartition(topic, n, offset) for n, offset in enumerate(offsets)]
        consumer.commit(offsets=places, asynchronous=False)


def committed(address, group, topic, partitions=3):
    """Below 0 where there is no offset."""
    with consumer_in(address, group) as consumer:
        places = [TopicPartition(topic, n) for n in range(partitions)]
        return [place.offset for place in consumer.committed(places, PATIENCE_S)]


def wait_in_sync(address):
    def is_whole():
        topics = admin.list_topics(timeout=60).topics.values()
        parts = [part for topic in topics for part in topic.partitions.values()]
        return all(len(part.isrs) == len(part.replicas) for part in parts)

    admin = AdminClient(settings(address))
    wait_for(is_whole, "every replica to be in sync", PATIENCE_S)
