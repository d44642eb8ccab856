"""libmillrace's consumer in a group: against real Kafka, which proves it right, and our broker."""

import os
import signal
import subprocess
import sys
import time

import pytest
from harness import wait_for
from kafka_client import Client
from libmillrace import BEGINNING, Admin, Consumer, Producer
from replicas import paused
from sites import Member, Site, fails, numbers, poll_until, unless_failing

MANUAL = "enable.auto.commit=false"
# Only the first commit after an idle spell, and those on giving up a partition, are sent.
SELDOM = "auto.commit.interval.ms=600000"


@pytest.fixture
def join(site, topic, cleanup):
    def subscribed(*options):
        member = cleanup.enter_context(Member(site, topic, *options))
        member.subscribe(topic)
        return member

    return subscribed


@pytest.fixture
def stored(site, topic, cleanup):
    """The group's offset in a partition of the topic."""
    onlooker = cleanup.enter_context(Consumer(site.options, f"group.id={topic}"))
    return lambda partition=0: onlooker.committed(topic, partition)


def write_to_each(site, topic, partitions, values):
    with Producer(site.options) as producer:
        for partition in range(partitions):
            for value in values:
                producer.send(topic, value, partition=partition)


def places(*members):
    return sorted((r.partition, r.offset) for member in members for r in member.records)


def test_a_group_goes_on_where_it_stopped_and_another_starts_afresh(site, topic, join):
    site.write(topic, numbers(10))
    with join(SELDOM) as first:
        assert first.take(4) == numbers(4)
    assert first.events == [("assigned", {(topic, 0): 0}), ("revoked", {(topic, 0): 4})]
    assert [r.value for r in join("enable.partition.eof=true")] == numbers(4, 10)
    assert [r.value for r in site.read(topic, f"group.id={topic}-other")] == numbers(10)


def test_only_records_that_were_passed_are_committed(site, topic, join, stored):
    site.write(topic, numbers(10))
    member = join("auto.commit.interval.ms=0 session.timeout.ms=1000")

    def has_committed_something():
        member.take(1)
        site.write(topic, [b"more"])  # Time passes while the record is held.
        assert stored() < len(member.records)
        return stored() > 0

    wait_for(has_committed_something, "a commit")
    poll_until([member], lambda: member.at_end() and stored() == len(member.records), "the end")


def test_a_rebalance_moves_few_partitions_and_repeats_nothing(site, topic, join):
    site.create(topic, 4)
    write_to_each(site, topic, 4, numbers(20))
    first = join(SELDOM)
    poll_until([first], lambda: len(first.records) == 80, "the first records")
    second = join(SELDOM)
    poll_until([first, second], lambda: len(second.partitions()) == 2, "a fair share")
    assert first.partitions() | second.partitions() == {0, 1, 2, 3}
    assert sum(map(len, first.heard("revoked"))) == 2

    write_to_each(site, topic, 4, numbers(20))
    poll_until([first, second], lambda: len(places(first, second)) >= 160, "the later records")
    second.close()
    write_to_each(site, topic, 4, numbers(20))
    poll_until([first], lambda: len(places(first, second)) >= 240, "the last records")
    assert places(first, second) == [(p, offset) for p in range(4) for offset in range(60)]


def test_a_partition_waits_for_its_busy_owner_while_others_flow(site, topic, join):
    site.create(topic, 6)
    busy, steady = join(), join()
    poll_until([busy, steady], lambda: len(busy.partitions()) == len(steady.partitions()) == 3, "3")
    late = join()
    poll_until([steady, late], lambda: len(late.partitions()) == 1, "the steady member's gift")
    write_to_each(site, topic, 6, [b"x"])
    poll_until([steady, late], lambda: len(places(steady, late)) == 3, "records")
    assert not busy.partitions() & (steady.partitions() | late.partitions())
    poll_until([busy, late], lambda: len(places(busy, steady, late)) == 6, "the rest")
    assert places(busy, steady, late) == [(p, 0) for p in range(6)]


def test_a_spare_member_takes_over(site, topic, join):
    site.write(topic, numbers(6))
    owner = join()
    owner.take(2)
    spare = join("enable.partition.eof=true")
    assert spare.poll(100) is None
    assert not spare.at_end()
    owner.call("unsubscribe")
    assert owner.assignment() == {}
    assert spare.take(4) == numbers(2, 6)
    spare.close()
    owner.subscribe(topic)
    site.write(topic, [b"back"])
    assert owner.take(1) == [b"back"]


def test_commits_by_hand(site, topic, join, stored):
    site.write(topic, numbers(10))
    with join(MANUAL) as member:
        member.take(3)
        assert stored() == -1
        member.commit()
        assert stored() == 3
        member.commit({(topic, 0): 1})
        assert stored() == 1
        for _ in range(5):
            member.take(1)
            member.commit(wait=False)
        wait_for(lambda: stored() == 8, "the last of the commits")
        with fails(f"{topic}-1, which this consumer does not read"):
            member.commit({(topic, 0): 2, (topic, 1): 2})
        with fails("negative offset -1"):
            member.commit({(topic, 0): -1})
        member.take(1)
    assert stored() == 8


def test_the_callback_may_seek_and_commit(site, topic, join, stored):
    site.write(topic, numbers(10))
    refusals = []

    def notify(event, _):
        if event == "assigned":
            member.seek(topic, 0, 7)
            with fails("callback must not read") as refusal:
                member.next()
            refusals.append(refusal)
        else:
            member.commit()

    with join(MANUAL) as member:
        member.on_rebalance(notify)
        assert member.take(2) == numbers(7, 9)
    assert (stored(), len(refusals)) == (9, 1)


def test_assigned_partitions_commit_without_joining(site, topic, stored):
    site.write(topic, numbers(5))
    with Member(site, topic) as loner:
        loner.assign(topic, 0, BEGINNING)
        with fails("cannot join a group"):
            loner.subscribe(topic)
        loner.take(2)
    assert stored() == 2


def test_latest_skips_only_what_came_before_the_subscription(site, topic, join):
    site.write(topic, [b"old"])
    with join("auto.offset.reset=latest") as member:
        poll_until([member], member.partitions, "the partition")
    site.write(topic, [b"between"])
    member = join("auto.offset.reset=latest")
    assert member.take(1) == [b"between"]
    with Admin(site.options) as admin:
        admin.call("grow_topic", topic, 2)
        wait_for(lambda: len(unless_failing(admin.offsets, topic) or []) == 2, "the new partition")
    site.write(topic, [b"grown"], partition=1)
    assert member.take(1) == [b"grown"]


def test_none_waits_to_be_told_where_to_start(site, topic, join):
    site.write(topic, numbers(3))
    member = join("auto.offset.reset=none")
    with fails("the group has no offset here"):
        member.next()
    member.seek(topic, 0, 1)
    assert member.take(2) == numbers(1, 3)


def test_several_topics_and_a_pattern(site, topic, join):
    for name in topic, f"{topic}.named", f"{topic}.a1", f"{topic}.a1x":
        site.write(name, [b"old"])
    member = join("auto.offset.reset=latest")
    member.subscribe(f"{topic}.named")
    with fails("INVALID_REGULAR_EXPRESSION"):
        member.call("subscribe_pattern", "(")
    member.call("subscribe_pattern", rf"{topic}\.a\d")
    poll_until([member], lambda: len(member.assignment()) == 3, "three topics")
    assert member.assignment() == {(topic + end, 0): 1 for end in ("", ".named", ".a1")}
    if site.is_native:  # Kafka looks for new topics only every ten seconds.
        site.write(f"{topic}.a2", [b"first"])
        assert member.take(1) == [b"first"]


def test_a_recreated_topic_is_read_from_its_start(standalone, topic):
    site = Site(standalone)
    site.write(topic, numbers(5))
    with Member(site, topic) as member, Admin(site.options) as admin:
        member.subscribe(topic)
        member.take(5)
        admin.call("delete_topic", topic)
        site.write(topic, [b"anew"])
        assert wait_for(lambda: unless_failing(member.poll), "a record").value == b"anew"


def test_a_static_member_gets_its_partitions_back(site, topic, join):
    site.create(topic, 2)
    static, other = join("group.instance.id=a"), join()
    poll_until([static, other], lambda: static.partitions() and other.partitions(), "a share each")
    mine, heard = static.partitions(), list(other.events)
    with fails("UNRELEASED_INSTANCE_ID"):
        join("group.instance.id=a default.api.timeout.ms=500")
    static.close()
    other.poll(150)
    static = join("group.instance.id=a")
    poll_until([static, other], static.partitions, "its partitions")
    assert (static.partitions(), other.events) == (mine, heard)


def test_a_member_that_outstays_the_poll_interval_loses_its_place(site, topic, join):
    site.write(topic, numbers(10))
    slow = join(MANUAL, "max.poll.interval.ms=500")
    slow.take(2)
    with join() as quick:
        assert quick.take(5) == numbers(5)
        with fails("FENCED_MEMBER_EPOCH: .* the group dropped this member"):
            slow.commit()
    with fails("MAX_POLL_EXCEEDED: .* max.poll.interval.ms"):
        slow.next()
    assert slow.heard("lost") == [{(topic, 0): 2}]
    assert slow.take(5) == numbers(5, 10)


@pytest.mark.parametrize("reset", ["earliest", "latest", "none"])
def test_records_deleted_unread_are_counted(site, topic, join, stored, reset):
    site.write(topic, numbers(10))
    with join() as member:
        member.take(2)
    with Client(site.address) as client:
        leader = client.leader_address(topic, 0)
    with Client(leader) as client:
        cut = {"name": topic, "partitions": [{"partition_index": 0, "offset": 7}]}
        client.call("DeleteRecords", topics=[cut], timeout_ms=30000)
    with join(f"auto.offset.reset={reset}") as member:
        if reset == "none":
            with fails(f"OFFSET_OUT_OF_RANGE: read {topic}-0 at offset 2"):
                member.next()
            return
        with fails(rf"RECORDS_MISSED: 5 records of {topic}-0 \(offsets 2 to 6\)"):
            member.next()
        assert member.take(3) == numbers(7, 10)
        assert member.position(topic, 0).missed == 5
    assert stored() == 10
    if site.is_native:
        member = join()
        poll_until([member], member.partitions, "the partition")
        assert member.position(topic, 0).missed == 5


def test_mistakes_name_their_cure(site, topic, join):
    site.create(topic)
    with fails("group.id must have 1 to"):
        Consumer("group.id=")
    with Consumer(site.options) as consumer:
        with fails("committing needs a group; set group.id"):
            consumer.commit()
        with fails("a pattern needs a group"):
            consumer.call("subscribe_pattern", ".*")
    with fails("UNSUPPORTED_ASSIGNOR"):
        join("group.remote.assignor=fairest")
    with fails("cannot pick its partitions"):
        join().assign(topic, 0, 0)


def test_a_busy_member_outlives_its_session_timeout(standalone, topic):
    site = Site(standalone)
    site.write(topic, numbers(3))
    with Member(site, topic, "session.timeout.ms=1000") as busy, Member(site, topic) as spare:
        busy.subscribe(topic)
        busy.take(1)
        spare.subscribe(topic)
        assert spare.poll(1500) is None
        assert busy.take(2) == numbers(1, 3)
        assert busy.heard("lost") == []


def test_a_killed_member_gives_up_its_partitions(standalone, topic, cleanup):
    site = Site(standalone)
    site.write(topic, numbers(3))
    program = (
        "import sys; from libmillrace import Consumer; c = Consumer(sys.argv[1]);"
        "c.subscribe(sys.argv[2]); print(c.next().offset, flush=True); input()"
    )
    options = f"{site.options} group.id={topic} auto.offset.reset=earliest session.timeout.ms=1000"
    doomed = subprocess.Popen(
        [sys.executable, "-c", program, options, topic],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    cleanup.enter_context(doomed)
    cleanup.callback(doomed.kill)
    assert doomed.stdout.readline() == b"0\n"
    with Member(site, topic) as heir:
        heir.subscribe(topic)
        doomed.kill()
        assert heir.take(3) == numbers(3)  # The record in its hands was not committed.


def test_no_record_is_handed_out_while_the_session_may_have_lapsed(own_broker, topic):
    site = Site(own_broker.start())
    site.write(topic, numbers(10))
    with Member(site, topic, MANUAL, "session.timeout.ms=1000") as member:
        member.subscribe(topic)
        member.take(1)
        with paused(own_broker):
            lapse = time.monotonic() + 1
            wait_for(lambda: time.monotonic() > lapse, "the session's end")
            assert member.poll(50) is None
        # It goes on, or was dropped and starts again.
        (value,) = member.take(1)
        assert value == (b"0" if member.heard("lost") else b"1")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_members_ride_through_the_loss_of_their_coordinator(own_cluster, cleanup, number):
    site = Site(own_cluster)
    site.create("t", 4)
    members = [cleanup.enter_context(Member(site, "g", MANUAL)) for _ in range(2)]
    for member in members:
        member.subscribe("t")
    poll_until(members, lambda: all(len(m.partitions()) == 2 for m in members), "two each")
    write_to_each(site, "t", 4, numbers(5))
    poll_until(members, lambda: len(places(*members)) == 20, "the first records")
    heard = [list(member.events) for member in members]
    with Client(site.address) as client:
        (found,) = client.call("FindCoordinator", coordinator_keys=["g"]).coordinators
    victim = own_cluster.brokers[found.node_id - 1]
    survivor = Site(own_cluster.brokers[found.node_id % 3])
    victim.send_signal(number)
    for member in members:
        member.commit()
    write_to_each(survivor, "t", 4, numbers(5))
    poll_until(members, lambda: len(places(*members)) >= 40, "the later records")
    assert places(*members) == [(p, offset) for p in range(4) for offset in range(10)]
    assert [member.events for member in members] == heard
    with Consumer(survivor.options, "group.id=g") as onlooker:
        assert [onlooker.committed("t", p) for p in range(4)] == [5] * 4
