"""Offsets outlive idleness, and records deleted before a group read them are counted.

Kafka does neither, so these run on Millrace alone.
"""

import pytest
from batches import batch
from cleaning import delete_records
from groups import ConsumerMember, Group, settle
from harness import Cluster, wait_for
from kafka_client import Client, Error, only
from native_client import NativeClient
from replicas import Partition

TOPIC = "events"
OFTEN = {"offsets.retention.check.interval.ms": 50}


@pytest.fixture
def forgetful(own_broker, cleanup):
    """Opens groups on a broker with no offset retention and ten records in two partitions."""
    own_broker.settings |= {"offsets.retention.minutes": 0, **OFTEN}
    with Client(own_broker.start().address) as client:
        client.create(TOPIC, 2, {"retention.ms": -1})
        for n in (0, 1):
            client.append(TOPIC, batch(*[b"x"] * 10), n)
    return lambda name: cleanup.enter_context(Group(own_broker.address, name))


def delete_before(client, offset):
    assert delete_records(client, TOPIC, offset) == (Error.NONE, offset)


def test_offset_expires_only_when_its_group_is_idle_and_its_data_is_gone(forgetful, own_broker):
    """`passed` commits last, so the others have been looked at by the time that it expires."""
    idle, exact, busy, passed = map(forgetful, ("idle", "exact", "busy", "passed"))
    idle.commit(TOPIC, {0: 3, 1: 3})
    exact.commit(TOPIC, {0: 6})
    [member] = settle(ConsumerMember(busy, TOPIC), total=2)
    busy.commit(TOPIC, {0: 3}, member=member)
    delete_before(idle.client, 6)
    passed.commit(TOPIC, {0: 3})
    wait_for(lambda: passed.listed() is None, "a group with nothing left to go")
    wait_for(lambda: idle.offsets() == {(TOPIC, 1): 3}, "the passed offset alone to expire")
    assert (exact.offsets(), busy.offsets()) == ({(TOPIC, 0): 6}, {(TOPIC, 0): 3})

    own_broker.kill()
    own_broker.start()
    for group in (idle, exact, busy, passed):
        group.connect(own_broker.address)
    assert passed.listed() is None
    member.leave()
    wait_for(lambda: busy.offsets() == {}, "the offset to expire once its group is empty")
    assert (idle.offsets(), exact.offsets()) == ({(TOPIC, 1): 3}, {(TOPIC, 0): 6})


def test_offset_whose_data_is_gone_is_kept_for_the_retention_time(forgetful, own_broker):
    own_broker.kill()
    own_broker.settings["offsets.retention.minutes"] = 1
    own_broker.start()
    group = forgetful("recent")
    group.commit(TOPIC, {0: 3})
    delete_before(group.client, 6)
    assert not group.client.has_input(within=0.3)  # Several checks.
    assert group.offsets() == {(TOPIC, 0): 3}


def missed(group, partition=0):
    topics = [{"name": TOPIC, "partitions": [partition]}]
    with NativeClient(group.address) as native:
        response = native.call(offset_fetch={"groups": [{"group": group.name, "topics": topics}]})
    return only(only(only(response.groups).topics).partitions).missed


def wait_until_known(address, start):
    """A coordinator hears of a log's start a moment after it has moved."""

    def is_known():
        probe.delete()
        probe.commit(TOPIC, {0: 0})
        probe.commit(TOPIC, {0: 1000})
        return missed(probe) == start

    with Group(address, "probe") as probe:
        wait_for(is_known, f"the coordinator to know that the log starts at {start}")


def test_commit_that_passes_deleted_records_counts_them_for_any_client(own_broker, cleanup):
    def delete(start):
        delete_before(group.client, start)
        wait_until_known(own_broker.address, start)

    group = cleanup.enter_context(Group(own_broker.start().address, "slow"))
    group.client.create(TOPIC, 2)
    group.client.append(TOPIC, batch(*[b"x"] * 20))
    delete(1)
    group.commit(TOPIC, {0: 2, 1: 0})  # What went before the group began is not its loss.
    delete(2)
    group.commit(TOPIC, {0: 2})
    assert missed(group) == 0
    delete(7)
    for _ in range(2):
        group.commit(TOPIC, {0: 9, 1: 0})  # It has reset to the start, and read two.
        assert (missed(group), missed(group, 1)) == (5, 0)
    delete(12)
    own_broker.kill()
    group.connect(own_broker.start().address)
    assert missed(group) == 5
    wait_until_known(own_broker.address, 12)
    group.commit(TOPIC, {0: 20})
    assert missed(group) == 8


def test_count_covers_another_brokers_partition_and_outlives_a_failover(tmp_path, chroot, cleanup):
    cluster = cleanup.enter_context(Cluster(tmp_path, chroot, {"offsets.topic.num.partitions": 1}))
    group = cleanup.enter_context(Group(cluster.address, "slow"))
    others = [broker for broker in cluster.brokers if broker.id != group.node_id]
    Partition.create(TOPIC, others).append(others[0], *[b"x"] * 10)
    group.client.wait_for_partitions(TOPIC, 1)
    group.commit(TOPIC, {0: 2})
    leader = cleanup.enter_context(Client(others[0].address))
    delete_before(leader, 5)
    wait_until_known(others[0].address, 5)
    group.commit(TOPIC, {0: 6})
    delete_before(leader, 8)
    only([broker for broker in cluster.brokers if broker not in others]).kill()
    group.connect(others[0].address)
    assert missed(group) == 3
    wait_until_known(others[0].address, 8)
    group.commit(TOPIC, {0: 10})
    assert missed(group) == 5
