"""A transactional producer, driven one Kafka request at a time, and a read_committed reader."""

import contextlib
import time

import batches
from groups import errors_of
from harness import wait_for
from kafka_client import LATEST, Client, Error, only

LONG_MS = 120_000  # A timeout that no test reaches.
# The versions that Kafka's two transaction protocols use.
VERSIONS = {
    1: {"Produce": 10, "EndTxn": 3, "TxnOffsetCommit": 3},
    2: {"Produce": 12, "EndTxn": 5, "TxnOffsetCommit": 5},
}
TRY_AGAIN = {
    Error.COORDINATOR_LOAD_IN_PROGRESS,
    Error.COORDINATOR_NOT_AVAILABLE,
    Error.NOT_COORDINATOR,
    Error.CONCURRENT_TRANSACTIONS,
}
ABORT, COMMIT = b"\0\0\0\0", b"\0\0\0\1"  # The keys of markers.
PROMPT_KAFKA = {
    "transaction.state.log.num.partitions": 2,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
}


def settled(ask, error_of=lambda response: response.error_code):
    """The first answer that does not say to try again."""

    def answer():
        response = ask()
        return None if error_of(response) in TRY_AGAIN else [response]

    return wait_for(answer, "an answer other than to try again")[0]


def worst(errors):
    return max(errors.values())


class Producer(contextlib.ExitStack):
    """`home` is the broker that it asks about the others. Set it anew if that one stops."""

    def __init__(self, home, name, protocol=2, timeout_ms=LONG_MS):
        super().__init__()
        self.home, self.name, self.protocol, self.timeout_ms = home, name, protocol, timeout_ms
        self.versions = VERSIONS[protocol]
        self.id = self.epoch = -1
        self.sequences, self.clients = {}, {}

    def connect(self, address):
        if address in self.clients and self.clients[address].has_input():  # It has hung up.
            del self.clients[address]
        if address not in self.clients:
            self.clients[address] = self.enter_context(Client(address))
        return self.clients[address]

    def coordinator(self):
        def find():
            request = {"key_type": 1, "coordinator_keys": [self.name]}
            return only(self.connect(self.home).call("FindCoordinator", **request).coordinators)

        found = settled(find)
        return f"{found.host}:{found.port}"

    def leader(self, topic, partition=0):
        return self.connect(self.connect(self.home).leader_address(topic, partition))

    def identity(self):
        return {"transactional_id": self.name, "producer_id": self.id, "producer_epoch": self.epoch}

    def call(self, api, version=None, **fields):
        return self.connect(self.coordinator()).call(api, version, **fields)

    def adopt(self, response):
        assert response.error_code == Error.NONE, response
        self.id, self.epoch, self.sequences = response.producer_id, response.producer_epoch, {}

    def try_init(self, version=None, **fields):
        request = self.identity() | {"transaction_timeout_ms": self.timeout_ms} | fields
        return settled(lambda: self.call("InitProducerId", version, **request))

    def init(self):
        self.adopt(self.try_init())
        return self

    def try_add(self, topics, version=None, **fields):
        """Takes partitions by topic, and returns errors by (topic, partition)."""
        request = self.identity() | fields
        request["topics"] = [{"name": name, "partitions": some} for name, some in topics.items()]

        def add():
            fields = {f"v3and_below_{key}": value for key, value in request.items()}
            results = self.call("AddPartitionsToTxn", version, **fields)
            return {
                (topic.name, p.partition_index): p.partition_error_code
                for topic in results.results_by_topic_v3and_below
                for p in topic.results_by_partition
            }

        return settled(add, worst)

    def batch(self, topic, *values, partition=0, **fields):
        """Uses up its sequence numbers."""
        first = self.sequences.get((topic, partition), 0)
        self.sequences[topic, partition] = first + len(values)
        header = {"producer_id": self.id, "producer_epoch": self.epoch, "base_sequence": first}
        records = [batches.Record(value, timestamp=int(time.time() * 1000)) for value in values]
        return batches.batch(*records, **{"attributes": batches.TRANSACTIONAL} | header | fields)

    def encode_batch(self, client, topic, batch, partition=0, version=None):
        topics = [{"name": topic, "partition_data": [{"index": partition, "records": batch}]}]
        request = {"transactional_id": self.name, "acks": -1, "timeout_ms": 30000}
        version = version or self.versions["Produce"]
        return client.encode("Produce", version, topic_data=topics, **request)

    def send_batch(self, client, topic, batch, partition=0, version=None):
        client.socket.sendall(self.encode_batch(client, topic, batch, partition, version))

    def try_write(self, topic, batch, partition=0, version=None):
        def write():
            leader = self.leader(topic, partition)
            self.send_batch(leader, topic, batch, partition, version)
            result = leader.receive_produce()
            return None if result.error_code == Error.NOT_ENOUGH_REPLICAS else result

        return wait_for(write, "the leader to reach the coordinator")

    def write(self, topic, *values, partition=0):
        """Returns the offset."""
        if self.protocol == 1:
            assert worst(self.try_add({topic: [partition]})) == Error.NONE
        result = self.try_write(topic, self.batch(topic, *values, partition=partition), partition)
        assert result.error_code == Error.NONE, result
        return result.base_offset

    def try_add_offsets(self, group, version=None, **fields):
        request = self.identity() | {"group_id": group} | fields
        return settled(lambda: self.call("AddOffsetsToTxn", version, **request)).error_code

    def try_commit_offset(self, group, topic, offset, version=None, **fields):
        partitions = [{"partition_index": 0, "committed_offset": offset}]
        request = self.identity() | {"topics": [{"name": topic, "partitions": partitions}]} | fields
        version = self.versions["TxnOffsetCommit"] if version is None else version
        return settled(lambda: errors_of(group.call("TxnOffsetCommit", version, **request))[0], int)

    def commit_offset(self, group, topic, offset, **fields):
        if self.protocol == 1:
            assert self.try_add_offsets(group.name) == Error.NONE
        assert self.try_commit_offset(group, topic, offset, **fields) == Error.NONE

    def try_end(self, commit, version=None, **fields):
        version = self.versions["EndTxn"] if version is None else version
        request = self.identity() | {"committed": commit} | fields
        return settled(lambda: self.call("EndTxn", version, **request))

    def end(self, commit, wait=True):
        """With wait, until every partition has its marker."""
        response = self.try_end(commit)
        assert response.error_code == Error.NONE, response
        if self.protocol == 2:
            self.adopt(response)
        if wait:
            self.wait_state("CompleteCommit" if commit else "CompleteAbort")

    def commit(self, wait=True):
        self.end(True, wait)

    def abort(self, wait=True):
        self.end(False, wait)

    def describe(self):
        def ask():
            response = self.call("DescribeTransactions", transactional_ids=[self.name])
            return only(response.transaction_states)

        return settled(ask)

    def wait_state(self, state):
        wait_for(lambda: self.describe().transaction_state == state, f"{self.name} to be {state}")


def stable_offset(client, topic, partition=0, timestamp=LATEST):
    topics = [
        {"name": topic, "partitions": [{"partition_index": partition, "timestamp": timestamp}]}
    ]
    response = client.call("ListOffsets", replica_id=-1, isolation_level=1, topics=topics)
    return only(only(response.topics).partitions).offset


def committed_values(client, topic, partition=0, offset=0, **options):
    """What a read_committed consumer hands out, by the rule that Kafka's own follows."""
    values = []
    while True:
        result = client.fetch(topic, offset, partition, isolation_level=1, **options)
        assert result.error_code == Error.NONE, result
        if offset >= result.last_stable_offset:
            assert not result.records
            return values
        coming = sorted((t.first_offset, t.producer_id) for t in result.aborted_transactions or ())
        aborted = set()
        for header, records in batches.with_records(result.records):
            while coming and coming[0][0] <= header.base_offset + header.last_offset_delta:
                aborted.add(coming.pop(0)[1])
            if header.attributes & batches.CONTROL:
                if records[0].key == ABORT:
                    aborted.discard(header.producer_id)
            elif not (header.attributes & batches.TRANSACTIONAL and header.producer_id in aborted):
                values += [record.value for record in records if record.offset >= offset]
            offset = header.base_offset + header.last_offset_delta + 1
        assert offset <= result.last_stable_offset


def active_producers(client, topic, partition=0):
    topics = [{"name": topic, "partition_indexes": [partition]}]
    result = only(only(client.call("DescribeProducers", topics=topics).topics).partitions)
    assert result.error_code == Error.NONE, result
    return {producer.producer_id: producer for producer in result.active_producers}


def write_marker(client, topic, producer_id, epoch, commit=False, coordinator_epoch=0):
    marker = {"producer_id": producer_id, "producer_epoch": epoch, "transaction_result": commit}
    marker |= {"topics": [{"name": topic, "partition_indexes": [0]}]}
    marker |= {"coordinator_epoch": coordinator_epoch}
    return errors_of(only(client.call("WriteTxnMarkers", markers=[marker]).markers))[0]
