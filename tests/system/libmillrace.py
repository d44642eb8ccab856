"""The shared library through ctypes, so that tests use exactly what it exports."""

import ctypes as c
import functools
from collections import namedtuple

from harness import BUILD

END, BEGINNING, ALL_PARTITIONS = -1, -2, -1
TOPIC, BROKER, CLUSTER = range(3)
i32, i64, size, text, flag = c.c_int32, c.c_int64, c.c_size_t, c.c_char_p, c.c_bool

Got = namedtuple("Got", "topic partition offset timestamp key value headers log_append_time tag")


class MillraceError(Exception):
    """Reads as "CODE_NAME: message"."""


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def array_of(item):
    return struct(items=c.POINTER(item), count=size)


def items(array):
    return array.items[: array.count]


Err = struct(code=c.c_int, message=c.c_char * 508)
Bytes = struct(data=c.POINTER(c.c_char), len=size)
Header = struct(key=Bytes, value=Bytes)
Record = struct(
    **{"topic": text, "key": Bytes, "value": Bytes, "headers": array_of(Header)},
    **{"timestamp": i64, "offset": i64, "partition": i32, "leader_epoch": i32},
    **{"has_partition": flag, "has_timestamp": flag, "log_append_time": flag, "tag": size},
)
Counts = struct(taken=i64, stored=i64, failed=i64)
Position = struct(offset=i64, start=i64, end=i64, at_end=flag, paused=flag, missed=i64)
Offset = struct(topic=text, partition=i32, offset=i64)
Setting = struct(name=text, value=text, op=c.c_int)
NewTopic = struct(
    **{"name": text, "partitions": i32, "replicas": i32, "settings": array_of(Setting)},
    **{"assignment": c.POINTER(i32), "validate_only": flag},
)
Ids = array_of(i32)
Partition = struct(index=i32, leader=i32, epoch=i32, replicas=Ids, in_sync=Ids, offline=Ids)
Topic = struct(name=text, id=c.c_uint8 * 16, internal=flag, partitions=array_of(Partition))
Node = struct(id=i32, host=text, port=i32, rack=text)
ClusterInfo = struct(id=text, controller=i32, brokers=array_of(Node))
Config = struct(
    name=text, value=text, origin=c.c_int, read_only=flag, sensitive=flag, doc=text, synonyms=Ids
)
DeliveryFn = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(Record), c.POINTER(Err))
RebalanceFn = c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.POINTER(Offset), size)
PartitionerFn = c.CFUNCTYPE(i32, c.c_void_p, c.POINTER(Record), i32)


@functools.cache
def function(name, returns=c.c_int):
    found = c.CDLL(str(BUILD / "clients/c/.libs/libmillrace.so"))[f"mr_{name}"]
    found.restype = returns
    return found


def error(err):
    return MillraceError(
        f"{function('code_name', text)(err.code).decode()}: {err.message.decode()}"
    )


def call(name, *arguments, returns=c.c_int):
    err = Err()
    arguments = [a.encode() if isinstance(a, str) else a for a in arguments]
    result = function(name, returns)(*arguments, c.byref(err))
    if result if returns is c.c_int else not result and err.code:
        raise error(err)
    return result


def to_bytes(data):
    return Bytes() if data is None else Bytes(c.create_string_buffer(data), len(data))


def from_bytes(field):
    return field.data[: field.len] if field.data else None


def fill(array, values):
    array.items = (array.items._type_ * len(values))(*values)
    array.count = len(values)


def got(r):
    headers = [(from_bytes(h.key), from_bytes(h.value)) for h in items(r.headers)]
    place = r.topic.decode(), r.partition, r.offset, r.timestamp
    return Got(*place, from_bytes(r.key), from_bytes(r.value), headers, r.log_append_time, r.tag)


def places(array, count):
    return {(o.topic.decode(), o.partition): o.offset for o in array[:count]}


def settings(values):
    """None deletes a setting."""
    return [Setting(k.encode(), str(v).encode(), v is None) for k, v in values.items()]


class Handle:
    def __init__(self, *options):
        self.handle = c.c_void_p(call(f"{self.kind}_open", " ".join(options), returns=c.c_void_p))

    def call(self, name, *arguments, **how):
        return call(f"{self.kind}_{name}", self.handle, *arguments, **how)

    def close(self):
        function(f"{self.kind}_close", None)(self.handle)
        self.handle = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Producer(Handle):
    kind = "producer"

    def send(self, topic, value, key=None, headers=(), partition=None, timestamp=None, tag=0):
        record = Record(topic.encode(), to_bytes(key), to_bytes(value), tag=tag)
        fill(record.headers, [Header(to_bytes(k), to_bytes(v)) for k, v in headers])
        record.partition, record.has_partition = partition or 0, partition is not None
        record.timestamp, record.has_timestamp = timestamp or 0, timestamp is not None
        self.call("send", c.byref(record))

    def flush(self, timeout_ms=60000):
        self.call("flush", timeout_ms)

    def close(self, timeout_ms=60000):
        handle, self.handle = self.handle, None
        call("producer_close", handle, timeout_ms)

    def begin(self):
        self.call("begin")

    def commit(self, consumer=None):
        self.call("commit", consumer and consumer.handle)

    def abort(self, consumer=None):
        self.call("abort", consumer and consumer.handle)

    def counts(self):
        counts = function("producer_counts", Counts)(self.handle)
        return counts.taken, counts.stored, counts.failed

    def collect_reports(self):
        """Returns a list that gains (record, error or None) for each delivery."""
        reports = []
        self.report = DeliveryFn(
            lambda _, r, e: reports.append((got(r[0]), error(e[0]) if e else None))
        )
        function("producer_on_delivery", None)(self.handle, self.report, None)
        return reports

    def set_partitioner(self, choose):
        self.choose = PartitionerFn(lambda _, record, count: choose(got(record[0]), count))
        function("producer_set_partitioner", None)(self.handle, self.choose, None)


class Consumer(Handle):
    kind = "consumer"

    def next(self, timeout_ms=60000):
        record = self.call("next", timeout_ms, returns=c.POINTER(Record))
        return got(record[0]) if record else None

    def __iter__(self):
        return iter(self.next, None)

    def subscribe(self, *topics):
        for topic in topics:
            self.call("subscribe", topic)

    def on_rebalance(self, notify):
        """Calls notify("assigned", "revoked" or "lost", {(topic, partition): position})."""
        events = "assigned", "revoked", "lost"
        self.notify = RebalanceFn(
            lambda _, e, array, count: notify(events[e], places(array, count))
        )
        function("consumer_on_rebalance", None)(self.handle, self.notify, None)

    def assignment(self):
        count = size()
        array = function("consumer_assignment", c.POINTER(Offset))(self.handle, c.byref(count))
        return places(array, count.value)

    def commit(self, offsets=None, wait=True):
        """Commits {(topic, partition): offset}, or else the positions."""
        rows = [Offset(t.encode(), p, offset) for (t, p), offset in (offsets or {}).items()]
        array = (Offset * len(rows))(*rows) if offsets else None
        self.call("commit" if wait else "commit_async", array, size(len(rows)))

    def committed(self, topic, partition):
        offset = i64()
        self.call("committed", topic, partition, c.byref(offset))
        return offset.value

    def assign(self, topic, partition, offset):
        self.call("assign", topic, partition, i64(offset))

    def seek(self, topic, partition, offset):
        self.call("seek", topic, partition, i64(offset))

    def seek_time(self, topic, partition, timestamp):
        self.call("seek_time", topic, partition, i64(timestamp))

    def position(self, topic, partition):
        position = Position()
        self.call("position", topic, partition, c.byref(position))
        return position

    def at_end(self):
        return function("consumer_at_end", flag)(self.handle)

    def wake(self):
        function("consumer_wake", None)(self.handle)


class Admin(Handle):
    """Results are copied into plain values, and freed."""

    kind = "admin"

    def ask(self, name, kind, convert, *arguments):
        result = self.call(name, *arguments, returns=c.POINTER(kind))
        try:
            return convert(result[0])
        finally:
            function("result_free", None)(result)

    def create(self, name, partitions=0, configs=None, assignment=None, validate_only=False):
        topic = NewTopic(name.encode(), partitions, validate_only=validate_only)
        fill(topic.settings, settings(configs or {}))
        if assignment:
            topic.replicas, topic.assignment = 1, (i32 * partitions)(*assignment)
        self.call("create_topic", c.byref(topic))

    def topics(self):
        return self.ask(
            "list_topics", array_of(Topic), lambda r: [t.name.decode() for t in items(r)]
        )

    def leaders(self, topic):
        return self.ask(
            "describe_topic", Topic, lambda t: [p.leader for p in items(t.partitions)], topic
        )

    def offsets(self, topic, timestamp=END):
        return self.ask("list_offsets", array_of(i64), items, topic, i64(timestamp))

    def brokers(self):
        def convert(cluster):
            return {b.id: f"{b.host.decode()}:{b.port}" for b in items(cluster.brokers)}

        return self.ask("describe_cluster", ClusterInfo, convert)

    def configs(self, scope, name):
        def convert(configs):
            return {
                e.name.decode(): (e.value and e.value.decode(), e.origin) for e in items(configs)
            }

        return self.ask("describe_configs", array_of(Config), convert, scope, name)

    def alter(self, scope, name, changes):
        array = (Setting * len(changes))(*settings(changes))
        self.call("alter_configs", scope, name, array, size(len(changes)))
