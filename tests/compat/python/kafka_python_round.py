"""Plays the round of test_clients.py with kafka-python: ADDRESS TOPIC"""

import itertools
import json
import sys

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, NewTopic

address, topic = sys.argv[1:]
common = {"bootstrap_servers": address}
# Debian's release has no transactions, so there the committed records are plain ones.
has_transactions = hasattr(KafkaProducer, "init_transactions")


def send(producer, kind, count):
    values = [f"{kind}-{n}".encode() for n in range(count)]
    for sent in [producer.send(topic, value, value) for value in values]:
        sent.get(60)


admin = KafkaAdminClient(**common)
admin.create_topics([NewTopic(topic, 3, 3, topic_configs={"retention.ms": "86400000"})])
plain = KafkaProducer(**common, acks="all", retries=50, compression_type="gzip")
send(plain, "plain", 300)
if has_transactions:
    producer = KafkaProducer(**common, transactional_id=topic)
    producer.init_transactions()
    for kind, end in (("aborted", "abort_transaction"), ("committed", "commit_transaction")):
        producer.begin_transaction()
        send(producer, kind, 10)
        getattr(producer, end)()
    producer.close()
else:
    send(plain, "committed", 10)
plain.close()

isolation = {"isolation_level": "read_committed"} if has_transactions else {}
consumer = KafkaConsumer(topic, **common, group_id=topic, auto_offset_reset="earliest", **isolation)
read = [message.value.decode() for message in itertools.islice(consumer, 310)]
consumer.commit()
committed = sum(consumer.committed(TopicPartition(topic, n)) for n in range(3))
consumer.close()

resource = ConfigResource(ConfigResourceType.TOPIC, topic, {"retention.ms": None})
described = admin.describe_configs([resource])
if has_transactions:
    retention = described["topic"][topic]["retention.ms"]["value"]
else:
    retention = described[0].resources[0][4][0][1]
admin.close()
print(json.dumps({"read": read, "committed": committed, "retention": retention}))
