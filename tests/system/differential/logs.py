"""Writing, reading, searching and trimming partitions."""

import batches
from batches import CODECS, SOME_TIME, Record, batch
from kafka_client import only, produce_request

FAR_FUTURE = 4_000_000_000_000


def shown_fetch(reply):
    """A control record's time is the broker's. Kafka may end with part of a batch."""
    for topic in reply.responses:
        for part in topic.partitions:
            found = batches.split(part.records or b"")
            part.records = {n: shown_batch(*pair) for n, pair in enumerate(found)}
            part.aborted_transactions = part.aborted_transactions or []
    return reply


def shown_batch(header, body):
    fields = header._asdict() | {"body": body}
    for name in (
        "crc",
        *("base_timestamp", "max_timestamp") * bool(header.attributes & batches.CONTROL),
    ):
        del fields[name]
    return fields


def fetch(play, topic, partition, offset, lowest=0, limit=1 << 20, leader_epoch=-1, **fields):
    part = {"partition": partition, "fetch_offset": offset, "partition_max_bytes": limit}
    part["current_leader_epoch"] = leader_epoch
    topics = [{"topic": topic, "topic_id": play.topic_id(topic), "partitions": [part]}]
    play.call("Fetch", play.version("Fetch", lowest), shown=shown_fetch, topics=topics, **fields)


def list_offset(play, topic, partition, timestamp, leader_epoch=-1, **fields):
    part = {"partition_index": partition, "timestamp": timestamp}
    topics = [{"name": topic, "partitions": [part | {"current_leader_epoch": leader_epoch}]}]
    play.call("ListOffsets", replica_id=-1, topics=topics, **fields)


def describe_producers(play, topic, partitions):
    play.call("DescribeProducers", topics=[{"name": topic, "partition_indexes": partitions}])


def some_records(play):
    def one():
        value = play.mostly(play.dice.randbytes(play.pick(0, 5, 200)), None)
        headers = play.pick((), ((b"h", b"v"), (b"", None)))
        return Record(
            value, play.mostly(b"key", None), headers, SOME_TIME + play.dice.randrange(100)
        )

    return [one() for _ in range(play.pick(1, 2, 5))]


def bad_batches(records):
    good = batch(*records)
    return {
        "empty": b"",
        "half a header": good[:40],
        "cut short": good[:-1],
        "two batches": good * 2,
        "wrong checksum": batch(*records, crc=1),
        "old format": batch(*records, magic=1),
        "future format": batch(*records, magic=3),
        "no records": batch(*records, count=0),
        "wrong count": batch(*records, count=len(records) + 1),
        "wrong last offset": batch(*records, last_offset_delta=9),
        "base offset": batch(*records, base_offset=5),
        "no greatest time": batch(*records, max_timestamp=-1),
        "unknown codec": batch(*records, attributes=7),
        "control": batch(*records, attributes=batches.CONTROL),
        "not gzip": batch(*records, attributes=1),
        "no sequence": batch(*records, producer_id=5, producer_epoch=0),
        "bad record": batch(b"a", body=b"\x7f"),
        "too late": batch(Record(b"a", b"key"), Record(b"late", b"key", timestamp=FAR_FUTURE)),
        "too large": batch(Record(b"x" * 3000, b"key")),
    }


def malformed(play):
    """Each batch gets a partition of its own, which must then hold the same on both servers."""
    found = some_records(play)
    cases = bad_batches(found) | {
        "trailing bytes": batch(*found) + b"\0\0",
        "broker's time": batch(*found, attributes=batches.LOG_APPEND_TIME),
        "repeated offset": batch(b"a", b"b", body=batches.encode_record(found[0], 0) * 2),
    }
    topic = play.topic(len(cases), {"max.message.bytes": 2500})
    for partition, (play.note, data) in enumerate(cases.items()):
        play.call("Produce", **produce_request(topic, {partition: data}))
        fetch(play, topic, partition, 0)


def records(play):
    configs = {"max.message.bytes": 2500, "min.compaction.lag.ms": 10**14}
    names = [play.topic(2, configs), play.topic(2, configs | {"cleanup.policy": "compact"})]

    def place():
        return play.mostly(play.pick(*names), names[0], play.name()), play.mostly(0, 1, 1, 9, -1)

    def offset():
        return play.mostly(play.dice.randrange(12), -1, -2, 1000)

    def epoch():
        return play.mostly(-1, 0, 0, 3)

    def write():
        (topic, partition), found = place(), some_records(play)
        data = batch(*found, codec=play.mostly("none", *CODECS, "xerial"))
        if play.chance(0.2):
            play.note, data = play.pick(*bad_batches(found).items())
        acks = play.mostly(-1, 1, 1, 2, -2)
        play.call("Produce", **produce_request(topic, {partition: data}, acks))
        play.note = ""
        play.client.append(play.barrier, batch(b"x"))  # With acks=1 it may not be readable yet.

    def read():
        limits = {"limit": play.mostly(1 << 20, 0, 1, 150), "max_bytes": play.mostly(1 << 20, 1)}
        session = play.mostly({}, {"session_id": 77, "session_epoch": 1}, {"isolation_level": 1})
        fetch(play, *place(), offset(), leader_epoch=epoch(), **limits, **session)

    def search():
        time = play.pick(-1, -2, -3, -4, -5, 0, SOME_TIME + play.dice.randrange(120), -9)
        list_offset(play, *place(), time, epoch(), isolation_level=play.pick(0, 1))

    def epoch_end():
        topic, partition = place()
        part = {"partition": partition, "current_leader_epoch": epoch()}
        topics = [{"topic": topic, "partitions": [part | {"leader_epoch": play.pick(0, 0, 4, -1)}]}]
        play.call("OffsetForLeaderEpoch", replica_id=-1, topics=topics)

    def trim():
        topic, partition = place()
        part = {
            "partition_index": partition,
            "offset": play.mostly(play.dice.randrange(6), -2, 1000),
        }
        play.call("DeleteRecords", topics=[{"name": topic, "partitions": [part]}], timeout_ms=30000)

    play.repeat(150, write, write, read, search, epoch_end)
    play.repeat(50, write, read, search, trim)


def sequences(play):
    """Idempotent producers repeat, skip, and change their epochs."""
    topic = play.topic(1)
    replies = [play.call("InitProducerId", transactional_id=None) for _ in range(2)]
    producers = [{"id": reply.producer_id, "epoch": 0, "next": 0, "sent": []} for reply in replies]

    def write():
        producer = play.pick(*producers)
        epoch, first, count = producer["epoch"], producer["next"], play.pick(1, 3)
        way = play.mostly("next", "repeat", "repeat", "gap", "newer", "newer gap", "older")
        if way == "repeat" and producer["sent"]:
            epoch, first, count = play.pick(*producer["sent"][-7:])
        elif way in ("gap", "newer gap", "older") and producer["sent"]:
            epoch, first = {"gap": (epoch, first + 2), "newer gap": (epoch + 1, 4)}.get(
                way, (epoch - 1, first)
            )
        else:
            epoch, first = (epoch + 1, 0) if way == "newer" else (epoch, first)
            producer.update(epoch=epoch, next=first + count)
            producer["sent"].append((epoch, first, count))
        data = batch(
            *[b"v"] * count, producer_id=producer["id"], producer_epoch=epoch, base_sequence=first
        )
        reply = play.call("Produce", **produce_request(topic, {0: data}))
        assert only(reply.responses).name == topic

    def describe():
        describe_producers(play, play.mostly(topic, play.name(), "a b"), play.mostly([0], [0, 4]))

    play.repeat(60, write, write, write, write, write, describe)
    fetch(play, topic, 0, 0)
