"""One blocking connection in Kafka's protocol. It never retries, so a test sees every answer."""

import collections
import enum
import itertools
import select
import socket
import struct

import batches
from harness import wait_for
from kafka_codec import NO_ID, decode_response, encode_request

# The lowest and highest version that Millrace serves. Kafka serves all of these too.
SERVED = {
    "Produce": (3, 12),
    "Fetch": (4, 18),
    "ListOffsets": (1, 9),
    "Metadata": (0, 13),
    "FindCoordinator": (0, 6),
    "OffsetCommit": (2, 9),
    "OffsetFetch": (1, 9),
    "JoinGroup": (0, 9),
    "Heartbeat": (0, 4),
    "LeaveGroup": (0, 5),
    "SyncGroup": (0, 5),
    "DescribeGroups": (0, 6),
    "ListGroups": (0, 5),
    "DeleteGroups": (0, 2),
    "OffsetDelete": (0, 0),
    "ConsumerGroupHeartbeat": (0, 1),
    "ConsumerGroupDescribe": (0, 1),
    "ApiVersions": (0, 4),
    "CreateTopics": (2, 7),
    "DeleteTopics": (1, 6),
    "DeleteRecords": (0, 2),
    "InitProducerId": (0, 5),
    "OffsetForLeaderEpoch": (2, 4),
    "AddPartitionsToTxn": (0, 3),
    "AddOffsetsToTxn": (0, 4),
    "EndTxn": (0, 5),
    "WriteTxnMarkers": (1, 1),
    "TxnOffsetCommit": (0, 5),
    "DescribeProducers": (0, 0),
    "DescribeTransactions": (0, 0),
    "ListTransactions": (0, 1),
    "DescribeAcls": (1, 3),
    "CreateAcls": (1, 3),
    "DeleteAcls": (1, 3),
    "AlterReplicaLogDirs": (1, 2),
    "DescribeLogDirs": (1, 4),
    "ListPartitionReassignments": (0, 0),
    "ListConfigResources": (0, 1),
    "DescribeTopicPartitions": (0, 0),
    "DescribeConfigs": (1, 4),
    "AlterConfigs": (0, 2),
    "CreatePartitions": (0, 3),
    "ElectLeaders": (0, 2),
    "IncrementalAlterConfigs": (0, 1),
    "DescribeCluster": (0, 2),
}
LATEST, EARLIEST, MAX_TIMESTAMP, EARLIEST_LOCAL, LATEST_TIERED = -1, -2, -3, -4, -5
TOPIC_RESOURCE, BROKER_RESOURCE = 2, 4
MIB = 1 << 20


class Error(enum.IntEnum):
    NONE = 0
    OFFSET_OUT_OF_RANGE = 1
    CORRUPT_MESSAGE = 2
    UNKNOWN_TOPIC_OR_PARTITION = 3
    NOT_LEADER_OR_FOLLOWER = 6
    REQUEST_TIMED_OUT = 7
    MESSAGE_TOO_LARGE = 10
    OFFSET_METADATA_TOO_LARGE = 12
    COORDINATOR_LOAD_IN_PROGRESS = 14
    COORDINATOR_NOT_AVAILABLE = 15
    NOT_COORDINATOR = 16
    INVALID_TOPIC = 17
    RECORD_LIST_TOO_LARGE = 18
    NOT_ENOUGH_REPLICAS = 19
    NOT_ENOUGH_REPLICAS_AFTER_APPEND = 20
    INVALID_REQUIRED_ACKS = 21
    ILLEGAL_GENERATION = 22
    INCONSISTENT_GROUP_PROTOCOL = 23
    INVALID_GROUP_ID = 24
    UNKNOWN_MEMBER_ID = 25
    INVALID_SESSION_TIMEOUT = 26
    REBALANCE_IN_PROGRESS = 27
    INVALID_COMMIT_OFFSET_SIZE = 28
    TOPIC_AUTHORIZATION_FAILED = 29
    CLUSTER_AUTHORIZATION_FAILED = 31
    INVALID_TIMESTAMP = 32
    UNSUPPORTED_VERSION = 35
    TOPIC_ALREADY_EXISTS = 36
    INVALID_PARTITIONS = 37
    INVALID_REPLICATION_FACTOR = 38
    INVALID_REPLICA_ASSIGNMENT = 39
    INVALID_CONFIG = 40
    NOT_CONTROLLER = 41
    INVALID_REQUEST = 42
    POLICY_VIOLATION = 44
    OUT_OF_ORDER_SEQUENCE_NUMBER = 45
    DUPLICATE_SEQUENCE_NUMBER = 46
    INVALID_PRODUCER_EPOCH = 47
    INVALID_TXN_STATE = 48
    INVALID_PRODUCER_ID_MAPPING = 49
    INVALID_TRANSACTION_TIMEOUT = 50
    CONCURRENT_TRANSACTIONS = 51
    TRANSACTIONAL_ID_AUTHORIZATION_FAILED = 53
    OPERATION_NOT_ATTEMPTED = 55
    STORAGE_ERROR = 56
    NON_EMPTY_GROUP = 68
    GROUP_ID_NOT_FOUND = 69
    FETCH_SESSION_ID_NOT_FOUND = 70
    INVALID_FETCH_SESSION_EPOCH = 71
    FENCED_LEADER_EPOCH = 74
    UNKNOWN_LEADER_EPOCH = 75
    UNSUPPORTED_COMPRESSION_TYPE = 76
    OFFSET_NOT_AVAILABLE = 78
    MEMBER_ID_REQUIRED = 79
    PREFERRED_LEADER_NOT_AVAILABLE = 80
    FENCED_INSTANCE_ID = 82
    ELIGIBLE_LEADERS_NOT_AVAILABLE = 83
    ELECTION_NOT_NEEDED = 84
    GROUP_SUBSCRIBED_TO_TOPIC = 86
    INVALID_RECORD = 87
    UNSTABLE_OFFSET_COMMIT = 88
    PRODUCER_FENCED = 90
    UNKNOWN_TOPIC_ID = 100
    TRANSACTIONAL_ID_NOT_FOUND = 105
    FENCED_MEMBER_EPOCH = 110
    UNRELEASED_INSTANCE_ID = 111
    UNSUPPORTED_ASSIGNOR = 112
    STALE_MEMBER_EPOCH = 113
    MISMATCHED_ENDPOINT_TYPE = 114
    TRANSACTION_ABORTABLE = 120
    INVALID_REGULAR_EXPRESSION = 128


def versions(api, lowest=0):
    low, high = SERVED[api]
    return range(max(low, lowest), high + 1)


def only(items):
    assert len(items) == 1, items
    return items[0]


def config_list(configs):
    return [{"name": name, "value": str(value)} for name, value in (configs or {}).items()]


def produce_request(topic, records_by_partition, acks=-1):
    partitions = [{"index": n, "records": data} for n, data in records_by_partition.items()]
    topics = [{"name": topic, "partition_data": partitions}]
    return {"acks": acks, "timeout_ms": 30000, "topic_data": topics}


class Connection:
    """A socket with the few operations that either protocol needs."""

    def __init__(self, address, timeout=60):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def read(self, count):
        parts = []
        while count:
            parts.append(self.socket.recv(min(count, MIB)))
            if not parts[-1]:
                raise ConnectionError("the server closed the connection")
            count -= len(parts[-1])
        return b"".join(parts)

    def has_input(self, within=0):
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(within * 1000))

    def read_until_closed(self):
        """Returns what the server sent before it hung up, and times out if it does not."""
        data = b""
        try:
            while part := self.socket.recv(MIB):
                data += part
        except ConnectionError:
            pass
        return data


class Client(Connection):
    def __init__(self, address, timeout=60):
        super().__init__(address, timeout)
        self.correlation_ids = itertools.count(1)
        self.awaited = collections.deque()
        self.topic_ids = {}

    def encode(self, api, version=None, **fields):
        """The frame of a request. The caller sends it; `receive` expects the replies in order."""
        version = SERVED[api][1] if version is None else version
        correlation_id = next(self.correlation_ids)
        if fields.get("acks") != 0:
            self.awaited.append((api, version, correlation_id))
        return encode_request(api, version, correlation_id, fields)

    def send(self, api, version=None, **fields):
        self.socket.sendall(self.encode(api, version, **fields))

    def read_frame(self):
        return self.read(*struct.unpack(">i", self.read(4)))

    def receive(self):
        api, version, expected_id = self.awaited.popleft()
        correlation_id, response = decode_response(api, version, self.read_frame())
        assert correlation_id == expected_id
        return response

    def call(self, api, version=None, **fields):
        self.send(api, version, **fields)
        return self.receive()

    def describe(self, topic, version=None, create=False):
        request = {"topics": [{"name": topic}], "allow_auto_topic_creation": create}
        return only(self.call("Metadata", version, **request).topics)

    def topic_id(self, topic):
        if self.topic_ids.get(topic, NO_ID) == NO_ID:
            self.topic_ids[topic] = self.describe(topic).topic_id
        return self.topic_ids[topic]

    def try_create(self, topic, partitions=1, configs=None, version=None, **fields):
        entry = {"name": topic, "num_partitions": partitions, "replication_factor": 1}
        entry |= {"configs": config_list(configs), **fields}
        return only(self.call("CreateTopics", version, topics=[entry]).topics)

    def create(self, topic, partitions=1, configs=None):
        result = self.try_create(topic, partitions, configs)
        assert result.error_code == Error.NONE, result
        self.topic_ids[topic] = result.topic_id
        self.wait_for_partitions(topic, partitions)

    def wait_for_partitions(self, topic, count):
        """Kafka answers an admin call before its effect shows. Millrace never keeps us here."""
        wait_for(lambda: len(self.describe(topic).partitions) == count, f"{topic} to show")
        for n in range(count):
            wait_for(lambda n=n: self.is_served(topic, n), f"{topic}-{n} to be served")

    def is_served(self, topic, partition):
        """In a cluster, a partition that this broker knows to be led elsewhere counts too."""
        if self.list_offset(topic, LATEST, partition).error_code == Error.NONE:
            return True
        return len(self.call("Metadata", topics=[]).brokers) > 1

    def delete(self, topic, version=None):
        request = {"topics": [{"name": topic}], "topic_names": [topic], "timeout_ms": 30000}
        self.topic_ids.pop(topic, None)
        return only(self.call("DeleteTopics", version, **request).responses)

    def receive_produce(self):
        return only(only(self.receive().responses).partition_responses)

    def produce(self, topic, records, partition=0, acks=-1, version=None):
        self.send("Produce", version, **produce_request(topic, {partition: records}, acks))
        return self.receive_produce()

    def append(self, topic, records, partition=0):
        """A produce that must succeed. Returns the base offset."""
        result = self.produce(topic, records, partition)
        assert result.error_code == Error.NONE, result
        return result.base_offset

    def fetch_request(self, topic, offsets, limit=MIB, leader_epoch=-1, **fields):
        """`offsets` maps partitions to offsets. `limit` is each partition's."""
        common = {"partition_max_bytes": limit, "current_leader_epoch": leader_epoch}
        partitions = [{"partition": n, "fetch_offset": at, **common} for n, at in offsets.items()]
        entry = {"topic": topic, "topic_id": self.topic_id(topic), "partitions": partitions}
        return {"topics": [entry], **fields}

    def receive_fetch(self):
        """The partitions of a fetch from one topic."""
        response = self.receive()
        assert response.error_code == Error.NONE
        return only(response.responses).partitions

    def fetch(self, topic, offset, partition=0, version=None, **options):
        self.send("Fetch", version, **self.fetch_request(topic, {partition: offset}, **options))
        return only(self.receive_fetch())

    def read_all(self, topic, partition=0, offset=0):
        """Every record from `offset` to the end, with a check that the offsets have no gaps."""
        records = []
        while True:
            result = self.fetch(topic, offset, partition, limit=8 * MIB)
            assert result.error_code == Error.NONE, result
            if offset == result.high_watermark:
                return records
            found = [r for r in batches.records_in(result.records) if r.offset >= offset]
            assert found, f"nothing at offset {offset}, below {result.high_watermark}"
            assert [r.offset for r in found] == list(range(offset, offset + len(found)))
            records += found
            offset += len(found)

    def values(self, topic, partition=0):
        return [record.value for record in self.read_all(topic, partition)]

    def list_offset(self, topic, timestamp, partition=0, version=None, **fields):
        entry = {"partition_index": partition, "timestamp": timestamp, **fields}
        topics = [{"name": topic, "partitions": [entry]}]
        response = self.call("ListOffsets", version, replica_id=-1, topics=topics)
        return only(only(response.topics).partitions)

    def end_offset(self, topic, partition=0):
        result = self.list_offset(topic, LATEST, partition)
        assert result.error_code == Error.NONE, result
        return result.offset

    def new_producer_id(self, version=None, **fields):
        def granted():  # Kafka is not ready for this in its first moments.
            response = self.call("InitProducerId", version, transactional_id=None, **fields)
            return response if response.error_code == Error.NONE else None

        return wait_for(granted, "a producer id")

    def describe_configs(self, name, kind=TOPIC_RESOURCE, keys=None, version=None, **fields):
        resource = {"resource_type": kind, "resource_name": name, "configuration_keys": keys}
        return only(self.call("DescribeConfigs", version, resources=[resource], **fields).results)

    def config(self, topic, key):
        return only(self.describe_configs(topic, keys=[key]).configs).value

    def alter(self, api, topic, configs, version=None, **fields):
        resource = {"resource_type": TOPIC_RESOURCE, "resource_name": topic, "configs": configs}
        return only(self.call(api, version, resources=[resource], **fields).responses)

    def leader_address(self, topic, partition):
        """None while the partition has no leader."""
        response = self.call("Metadata", topics=[{"name": topic}], allow_auto_topic_creation=False)
        leaders = {p.partition_index: p.leader_id for p in only(response.topics).partitions}
        addresses = {b.node_id: f"{b.host}:{b.port}" for b in response.brokers}
        return addresses.get(leaders[partition])
