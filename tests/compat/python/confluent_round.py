"""Plays the round of test_clients.py with confluent-kafka: ADDRESS TOPIC [SETTING=VALUE]"""

import json
import sys

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

address, topic, *settings = sys.argv[1:]
common = {"bootstrap.servers": address}


def send(producer, kind, count):
    failures = []
    for n in range(count):
        value = f"{kind}-{n}"
        producer.produce(topic, value, value, on_delivery=lambda error, _: failures.append(error))
    producer.flush()
    assert failures == [None] * count, failures


admin = AdminClient(common)
admin.create_topics([NewTopic(topic, 3, 3, config={"retention.ms": "86400000"})])[topic].result()
send(Producer(common | {"enable.idempotence": True, "compression.type": "zstd"}), "plain", 300)

producer = Producer(common | {"transactional.id": topic})
producer.init_transactions()
for kind, end in (
    ("aborted", producer.abort_transaction),
    ("committed", producer.commit_transaction),
):
    producer.begin_transaction()
    send(producer, kind, 10)
    end()

own = dict(setting.split("=") for setting in settings)
consumer = Consumer(common | {"group.id": topic, "auto.offset.reset": "earliest", **own})
consumer.subscribe([topic])
read = []
while len(read) < 310:
    message = consumer.poll()
    assert not message.error(), message.error()
    read.append(message.value().decode())
consumer.commit(asynchronous=False)
offsets = consumer.committed([TopicPartition(topic, n) for n in range(3)])
consumer.close()

(described,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
retention = described.result()["retention.ms"].value
committed = sum(place.offset for place in offsets)
print(json.dumps({"read": read, "committed": committed, "retention": retention}))
