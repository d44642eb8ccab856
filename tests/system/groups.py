"""A consumer group, and members of both kinds, driven one Kafka request at a time."""

import contextlib
import struct
import uuid

from harness import wait_for
from kafka_client import SERVED, Client, Error, only

LONG_MS = 120_000  # A timeout that no test reaches.
SHORT_MS = 300  # One that a test waits for.
LEAVE, LEAVE_STATIC = -1, -2
SHORT_SESSIONS = {"group.min.session.timeout.ms": 100, "group.initial.rebalance.delay.ms": 0}
# Without the delays that Kafka puts into a rebalance, and with room for short timeouts.
PROMPT_KAFKA = SHORT_SESSIONS | {
    "offsets.topic.num.partitions": 2,
    "group.consumer.assignment.interval.ms": 0,
    "group.consumer.assignor.offload.enable": "false",
    "group.consumer.min.session.timeout.ms": 100,
    "group.consumer.min.heartbeat.interval.ms": 10,
}


def subscription(*topics):
    """Version 0 of what a classic consumer gives as its metadata."""
    names = b"".join(struct.pack(">h", len(topic)) + topic.encode() for topic in topics)
    return struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", -1)


def find_coordinator(address, name):
    """The broker's entry for the group, once it names a coordinator."""

    def found():
        entry = only(client.call("FindCoordinator", coordinator_keys=[name]).coordinators)
        return entry if entry.error_code == Error.NONE else None

    with Client(address) as client:
        return wait_for(found, f"a coordinator for {name}")


def errors_of(response):
    """By partition, for a request about one topic."""
    return {p.partition_index: p.error_code for p in only(response.topics).partitions}


class Group(contextlib.ExitStack):
    """Closes its own connection and those of its members."""

    def __init__(self, address, name):
        super().__init__()
        self.name = name
        self.members = []
        self.connect(address)

    def connect(self, address):
        """Asks this broker for the coordinator, and waits until that has loaded the group."""

        def loaded():
            found = find_coordinator(address, self.name)
            self.node_id, self.address = found.node_id, f"{found.host}:{found.port}"
            with contextlib.suppress(OSError), Client(self.address) as self.client:
                return self.fetch().error_code == Error.NONE

        wait_for(loaded, f"the coordinator to load {self.name}")
        for user in (self, *self.members):
            user.client = self.enter_context(Client(self.address))

    def call(self, api, version=None, **fields):
        return self.client.call(api, version, group_id=self.name, **fields)

    def try_commit(self, topic, offsets, version=None, member=None, each=None, **fields):
        """Returns the error of each partition. `each` holds fields that all partitions get."""
        partitions = [
            {"partition_index": n, "committed_offset": offset, **(each or {})}
            for n, offset in offsets.items()
        ]
        fields = (member.identity() if member else {}) | fields
        topics = [{"name": topic, "partitions": partitions}]
        return errors_of(self.call("OffsetCommit", version, topics=topics, **fields))

    def commit(self, topic, offsets, **how):
        assert self.try_commit(topic, offsets, **how) == dict.fromkeys(offsets, Error.NONE)

    def fetch(self, topic=None, partitions=(), version=None, **fields):
        """The group's part of the response. Without a topic, all of its offsets."""
        topics = topic and [{"name": topic, "partition_indexes": list(partitions)}]
        groups = [{"group_id": self.name, "topics": topics, **fields}]
        response = self.call("OffsetFetch", version, topics=topics, groups=groups)
        return only(response.groups) if (version or SERVED["OffsetFetch"][1]) >= 8 else response

    def offsets(self, version=None):
        response = self.fetch(version=version)
        assert response.error_code == Error.NONE
        return {
            (topic.name, p.partition_index): p.committed_offset
            for topic in response.topics
            for p in topic.partitions
        }

    def delete_offsets(self, topic, *partitions):
        entry = {"name": topic, "partitions": [{"partition_index": n} for n in partitions]}
        return self.call("OffsetDelete", topics=[entry])

    def delete(self, version=None):
        result = only(self.client.call("DeleteGroups", version, groups_names=[self.name]).results)
        assert result.group_id == self.name
        return result.error_code

    def listed(self, version=None, **filters):
        response = self.client.call("ListGroups", version, **filters)
        assert response.error_code == Error.NONE
        return next((group for group in response.groups if group.group_id == self.name), None)

    def describe_classic(self, version=None):
        return only(self.client.call("DescribeGroups", version, groups=[self.name]).groups)

    def describe(self, version=None):
        return only(
            self.client.call("ConsumerGroupDescribe", version, group_ids=[self.name]).groups
        )

    def wait_state(self, state):
        def reached():
            return (listed := self.listed()) and listed.group_state == state

        wait_for(reached, f"{self.name} to be {state}")

    def wait_members(self, count):
        """For a classic group. A member counts from when its join arrives."""
        wait_for(lambda: len(self.describe_classic().members) == count, f"{count} members")


class Member:
    """Has a connection of its own, since a request that waits holds up those behind it."""

    def __init__(self, group, instance):
        self.group, self.instance = group, instance
        self.client = group.enter_context(Client(group.address))
        self.id, self.epoch = "", -1
        group.members.append(self)

    def identity(self):
        return {
            "member_id": self.id,
            "generation_id_or_member_epoch": self.epoch,
            "group_instance_id": self.instance,
        }


class ClassicMember(Member):
    """`epoch` is its generation. `protocols` maps names to metadata, in order of preference."""

    def __init__(self, group, protocols=None, instance=None, **fields):
        super().__init__(group, instance)
        self.protocols = {"range": subscription("none")} if protocols is None else protocols
        timeouts = {"session_timeout_ms": LONG_MS, "rebalance_timeout_ms": LONG_MS}
        self.fields = {"protocol_type": "consumer", **timeouts, **fields}
        self.protocol = None

    def send(self, api, version=None, **fields):
        names = {"group_id": self.group.name, "member_id": self.id}
        self.client.send(api, version, **names | {"group_instance_id": self.instance} | fields)

    def send_join(self, version=None):
        protocols = [{"name": name, "metadata": data} for name, data in self.protocols.items()]
        self.send("JoinGroup", version, protocols=protocols, **self.fields)

    def try_join(self, version=None):
        self.send_join(version)
        return self.client.receive()

    def begin_join(self, version=None):
        """Gets a member id first, if it needs one."""
        if not self.id and not self.instance and (version is None or version >= 4):
            response = self.try_join(version)
            assert response.error_code == Error.MEMBER_ID_REQUIRED, response
            self.id = response.member_id
        self.send_join(version)

    def end_join(self):
        response = self.client.receive()
        assert response.error_code == Error.NONE, response
        self.id, self.epoch = response.member_id, response.generation_id
        self.protocol = response.protocol_name
        return response

    def join(self, version=None):
        self.begin_join(version)
        return self.end_join()

    def send_sync(self, shares=None, version=None, **fields):
        assignments = [{"member_id": m.id, "assignment": s} for m, s in (shares or {}).items()]
        names = {"protocol_type": self.fields["protocol_type"], "protocol_name": self.protocol}
        request = {"generation_id": self.epoch, "assignments": assignments, **names}
        self.send("SyncGroup", version, **request | fields)

    def try_sync(self, shares=None, version=None, **fields):
        self.send_sync(shares, version, **fields)
        return self.client.receive()

    def sync(self, shares=None, version=None):
        response = self.try_sync(shares, version)
        assert response.error_code == Error.NONE, response
        return response.assignment

    def heartbeat(self, version=None, **fields):
        self.send("Heartbeat", version, **{"generation_id": self.epoch} | fields)
        return self.client.receive().error_code

    def leave(self, version=None):
        members = [{"member_id": self.id, "group_instance_id": self.instance}]
        response = self.group.call("LeaveGroup", version, member_id=self.id, members=members)
        return response.error_code or max((m.error_code for m in response.members), default=0)


def gather(leader, *others):
    """Brings new members into a generation with the first, and returns the leader's response."""
    response = leader.join()
    for count, member in enumerate(others, 2):
        member.begin_join()
        leader.group.wait_members(count)
    if others:
        response = leader.join()
    for member in others:
        member.end_join()
    return response


def stabilize(*members):
    """The same, and then the nth member is assigned b"share n"."""
    gather(*members)
    shares = {member: b"share %d" % n for n, member in enumerate(members)}
    assert members[0].sync(shares) == shares[members[0]]
    for member in members[1:]:
        assert member.sync() == shares[member]
    return members


class ConsumerMember(Member):
    """Of KIP-848. `assigned` and `owned` are sets of (topic id, partition)."""

    def __init__(self, group, *topics, instance=None, **fields):
        super().__init__(group, instance)
        self.id, self.epoch = str(uuid.uuid4()), 0
        self.assigned, self.owned = set(), set()
        self.fields = {"subscribed_topic_names": topics, "rebalance_timeout_ms": LONG_MS, **fields}

    def try_beat(self, version=None, **fields):
        """Says all when it joins, and later only what it owns."""
        topic_ids = sorted({topic_id for topic_id, _ in self.owned})
        request = {
            "group_id": self.group.name,
            "member_id": self.id,
            "member_epoch": self.epoch,
            "instance_id": self.instance,
            "topic_partitions": [
                {"topic_id": topic_id, "partitions": [n for t, n in self.owned if t == topic_id]}
                for topic_id in topic_ids
            ],
        }
        request |= self.fields if self.epoch == 0 else {}
        return self.client.call("ConsumerGroupHeartbeat", version, **request | fields)

    def beat(self, version=None, **fields):
        response = self.try_beat(version, **fields)
        assert response.error_code == Error.NONE, response
        self.id, self.epoch = response.member_id or self.id, response.member_epoch
        if response.assignment:
            self.assigned = places(response.assignment)
        return response

    def obey(self):
        """Takes and gives up what it has been told to, and says so."""
        self.owned = self.assigned
        return self.beat()

    def leave(self, epoch=LEAVE):
        assert self.beat(member_epoch=epoch, topic_partitions=None).member_epoch == epoch

    @property
    def partitions(self):
        return sorted(n for _, n in self.assigned)


def places(assignment):
    return {(t.topic_id, n) for t in assignment.topic_partitions for n in t.partitions}


def settle(*members, total):
    """Heartbeats until they share `total` partitions. None may ever be given what another owns."""

    def settled():
        for member in members:
            member.obey()
            for other in members:
                assert other is member or not member.assigned & (other.owned | other.assigned)
        return (
            sum(len(m.owned) for m in members if m.owned == m.assigned) == total
            and members[0].group.describe().group_state == "Stable"
        )

    wait_for(settled, f"{len(members)} members to share {total} partitions")
    return members
