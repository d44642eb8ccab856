"""Groups outlive their coordinator's process."""

import signal

import pytest
from groups import (
    LEAVE_STATIC,
    PROMPT_KAFKA,
    SHORT_SESSIONS,
    ClassicMember,
    ConsumerMember,
    Group,
    errors_of,
    find_coordinator,
    settle,
    stabilize,
)
from harness import Broker, Cluster, Kafka, wait_for
from kafka_client import Client, Error, only
from replicas import QUICK_BROKER, QUICK_CONTROLLER, paused

TOPIC = "events"
RETRY_ELSEWHERE = {Error.NOT_COORDINATOR, Error.COORDINATOR_NOT_AVAILABLE}
KINDS = ["classic", "consumer", "away", "revoking"]


class Life:
    """A group with a past, and two members. In all but the classic one, the coordinator assigns.

    In "away" the second has left and keeps its place. In "revoking" it waits for the first to give
    up three partitions.
    """

    def __init__(self, group, kind):
        self.group, self.kind = group, kind
        group.commit(TOPIC, {5: 55})
        group.delete()
        group.commit(TOPIC, {4: 44})
        assert errors_of(group.delete_offsets(TOPIC, 4)) == {4: Error.NONE}
        if kind == "classic":
            self.first, _ = stabilize(ClassicMember(group), ClassicMember(group, instance="a"))
            self.second = ClassicMember(group, instance="a")
            self.second.join()
        else:
            [self.first] = settle(ConsumerMember(group, TOPIC), total=6)
            self.second = ConsumerMember(group, TOPIC, instance="a", rack_id="east")
            self.second.beat()
            self.first.beat()
        if kind in ("consumer", "away"):
            settle(self.first, self.second, total=6)
        if kind == "away":
            self.second.leave(LEAVE_STATIC)
            self.second = ConsumerMember(group, TOPIC, instance="a")
        extras = {"committed_metadata": "note", "committed_leader_epoch": 3}
        group.commit(TOPIC, {0: 10, 1: 11}, member=self.first, each=extras)
        self.before = self.state()

    def state(self):
        """We store what members hold, and work out again where a free partition is to go. That
        takes a new epoch of the group, but moves nothing."""
        found = self.group.describe_classic() if self.kind == "classic" else self.group.describe()
        found.members.sort(key=lambda member: member.member_id)
        is_stored = self.kind in ("classic", "consumer")
        return found if is_stored else found.members, self.group.fetch(TOPIC, range(6))

    def assert_goes_on(self, address):
        first, second = self.first, self.second
        self.group.connect(address)
        assert self.state() == self.before
        assert self.group.offsets() == {(TOPIC, 0): 10, (TOPIC, 1): 11}
        if self.kind == "classic":
            assert (first.heartbeat(), second.heartbeat()) == (Error.NONE, Error.NONE)
            assert second.sync() == b"share 1"
        else:
            kept = first.assigned
            first.beat()
            second.beat()
            assert len(second.assigned) == (0 if self.kind == "revoking" else 3)
            settle(first, second, total=6)
            assert first.owned == kept
        self.group.commit(TOPIC, {0: 20}, member=second)


@pytest.mark.parametrize("system", ["real", "ours"])
def test_restart_starts_no_rebalance(tmp_path, cleanup, system):
    """Kafka gets a clean stop, since after a kill it waits nine seconds for its old session."""
    server = Kafka(tmp_path / "kafka", PROMPT_KAFKA) if system == "real" else Broker(tmp_path / "b")
    with Client(cleanup.enter_context(server).address) as client:
        client.create(TOPIC, 6)
    lives = [Life(cleanup.enter_context(Group(server.address, kind)), kind) for kind in KINDS]
    gone = cleanup.enter_context(Group(server.address, "gone"))
    gone.commit(TOPIC, {0: 1})
    assert gone.delete() == Error.NONE
    server.send_signal(signal.SIGTERM if system == "real" else signal.SIGKILL)
    server.wait()
    server.start()
    for life in lives:
        life.assert_goes_on(server.address)
    gone.connect(server.address)
    assert (gone.listed(), gone.offsets()) == (None, {})


@pytest.fixture
def trio(tmp_path, cleanup, chroot):
    manual = QUICK_CONTROLLER | {"auto.leader.rebalance.enable": "false"}
    cluster = cleanup.enter_context(
        Cluster(tmp_path, chroot, QUICK_BROKER | SHORT_SESSIONS, manual)
    )
    with Client(cluster.address) as client:
        wait_for(lambda: len(client.call("Metadata", topics=[]).brokers) == 3, "three brokers")
        assert not client.try_create(TOPIC, 6, replication_factor=3).error_code
    return cluster


@pytest.fixture
def placed(trio, cleanup):
    """A group, its coordinator, and the other brokers."""
    group = cleanup.enter_context(Group(trio.address, "billing"))
    coordinator = only([broker for broker in trio.brokers if broker.id == group.node_id])
    return group, coordinator, [broker for broker in trio.brokers if broker is not coordinator]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_failover_starts_no_rebalance(placed, kind, how):
    group, coordinator, others = placed
    life = Life(group, kind)
    coordinator.send_signal(how)
    coordinator.wait()
    life.assert_goes_on(others[0].address)


def test_member_that_died_with_its_coordinator_is_dropped_by_the_next(placed):
    group, coordinator, others = placed
    stabilize(ClassicMember(group, session_timeout_ms=1500))
    coordinator.kill()
    group.connect(others[0].address)
    group.wait_state("Empty")


def test_other_brokers_send_every_request_to_the_coordinator(placed, cleanup):
    group, _, others = placed
    group.commit(TOPIC, {0: 1})
    classic, consumer = ClassicMember(group), ConsumerMember(group, TOPIC)
    classic.id = "someone"
    wrong = cleanup.enter_context(Client(others[0].address))
    group.client = classic.client = consumer.client = wrong
    responses = [
        *(classic.try_join(), classic.try_sync(), consumer.try_beat()),
        *(group.describe(), group.describe_classic(), group.delete_offsets(TOPIC, 0)),
        *(
            group.fetch(),
            group.fetch(version=2),
            group.fetch(TOPIC, [0], 1).topics[0].partitions[0],
        ),
    ]
    errors = [classic.heartbeat(), classic.leave(), classic.leave(0), group.delete()]
    errors += [group.try_commit(TOPIC, {0: 2})[0], *(r.error_code for r in responses)]
    assert errors == [Error.NOT_COORDINATOR] * len(errors)
    assert group.listed() is None


def test_deposed_coordinator_ends_its_waits_and_acknowledges_nothing(placed, cleanup):
    group, old, others = placed
    [member] = stabilize(ClassicMember(group))
    group.commit(TOPIC, {0: 1}, member=member)
    waiting = ClassicMember(group)
    waiting.begin_join()
    group.wait_members(2)
    entry = {"name": TOPIC, "partitions": [{"partition_index": 0, "committed_offset": 2}]}
    with paused(old):
        group.client.send("OffsetCommit", group_id=group.name, topics=[entry], **member.identity())
        wait_for(
            lambda: find_coordinator(others[0].address, group.name).node_id != old.id, "a move"
        )
        moved = cleanup.enter_context(Group(others[0].address, group.name))
    assert errors_of(group.client.receive())[0] in RETRY_ELSEWHERE
    assert waiting.client.receive().error_code in RETRY_ELSEWHERE
    assert moved.offsets() == {(TOPIC, 0): 1}


def test_commit_is_not_acknowledged_or_lost_for_want_of_replicas(placed):
    group, coordinator, others = placed
    group.commit(TOPIC, {0: 1})
    for broker in others:
        broker.kill()
    assert group.try_commit(TOPIC, {0: 2})[0] in {*RETRY_ELSEWHERE, Error.REQUEST_TIMED_OUT}
    others[0].start()

    def commits():
        group.connect(coordinator.address)
        return group.try_commit(TOPIC, {1: 3}) == {1: Error.NONE}

    wait_for(commits, "a commit")
    assert group.offsets() in [{(TOPIC, 0): n, (TOPIC, 1): 3} for n in (1, 2)]
