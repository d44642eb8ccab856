"""What the tests of retention and compaction share."""

import time

import batches
from batches import Record, batch
from harness import wait_for
from kafka_client import EARLIEST, MIB, Error, config_list, only

# Kafka would look only every few minutes.
PROMPT_CLEANING = {
    "log.retention.check.interval.ms": 500,
    "log.initial.task.delay.ms": 0,
    "log.cleaner.backoff.ms": 300,
    "log.cleaner.dedupe.buffer.size": 4 * MIB,
}
SEGMENTED = {"segment.bytes": MIB}  # Kafka allows no less.
COMPACTED = SEGMENTED | {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0}
FILLER = b"filler"


def now_ms():
    return int(time.time() * 1000)


def keyed(*pairs, **options):
    """A batch of "key=value" records. A key alone is a tombstone."""
    parts = [pair.encode().partition(b"=") for pair in pairs]
    records = [Record(value if sign else None, key, (), now_ms()) for key, sign, value in parts]
    return batch(*records, **options)


def large(timestamp=None):
    """Two of these do not fit one segment."""
    return batch(Record(bytes(600_000), FILLER, (), timestamp or now_ms()))


def roll(client, topic):
    """Puts all that the topic holds into segments that have ended."""
    for _ in range(2):
        client.append(topic, large())


def start_of(client, topic):
    result = client.list_offset(topic, EARLIEST)
    assert result.error_code == Error.NONE, result
    return result.offset


def wait_for_start(client, topic, offset):
    wait_for(lambda: start_of(client, topic) >= offset, f"{topic} to start at {offset}")
    assert start_of(client, topic) == offset


def delete_records(client, topic, offset, partition=0, version=None, timeout_ms=30000):
    topics = [{"name": topic, "partitions": [{"partition_index": partition, "offset": offset}]}]
    response = client.call("DeleteRecords", version, topics=topics, timeout_ms=timeout_ms)
    result = only(only(response.topics).partitions)
    return result.error_code, result.low_watermark


def configure(client, topic, settings):
    result = client.alter("IncrementalAlterConfigs", topic, config_list(settings))
    assert result.error_code == Error.NONE, result


def fetch_all(client, topic, offset=0, **options):
    """The bytes of every batch. Each fetch must move on, whatever compaction has removed."""
    data = b""
    while True:
        result = client.fetch(topic, offset, limit=8 * MIB, **options)
        assert result.error_code == Error.NONE, result
        if offset >= result.high_watermark:
            return data
        headers = [header for header, _ in batches.split(result.records)]
        next_offset = headers[-1].base_offset + headers[-1].last_offset_delta + 1
        assert next_offset > offset
        data += result.records[: sum(12 + header.length for header in headers)]
        offset = next_offset


def pairs_in(data):
    """Maps offsets to records, as `keyed` takes them. Markers and filler are left out."""
    plain = (
        batches.HEADER.pack(*header) + body
        for header, body in batches.split(data)
        if not header.attributes & batches.CONTROL
    )
    return {
        r.offset: (r.key if r.value is None else r.key + b"=" + r.value).decode()
        for r in batches.records_in(b"".join(plain))
        if r.key != FILLER
    }


def wait_for_pairs(read, expected):
    """Until read() gives batches with just these."""
    try:
        wait_for(lambda: pairs_in(read()) == expected, "compaction")
    except TimeoutError:
        assert pairs_in(read()) == expected
        raise


def stored(partition, broker):
    """The bytes of a running broker's segments, which compaction may replace at any time."""

    def read():
        try:
            paths = partition.segments(broker.data_dir)
            data = b"".join(path.read_bytes() for path in paths)
            headers = [header for header, _ in batches.split(data)]
        except (FileNotFoundError, AssertionError):
            return None
        offsets = [header.base_offset for header in headers]
        is_whole = paths == partition.segments(broker.data_dir) and offsets == sorted(set(offsets))
        return [data] if is_whole else None

    return wait_for(read, "a whole set of segments")[0]
