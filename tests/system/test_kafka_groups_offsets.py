"""Committing, fetching and deleting offsets, and deleting groups. Kafka is the judge."""

import pytest
from groups import (
    ClassicMember,
    ConsumerMember,
    Group,
    errors_of,
    gather,
    settle,
    stabilize,
    subscription,
)
from harness import Kafka, wait_for
from kafka_client import Error, only, versions


@pytest.fixture
def three(client, topic):
    """A topic of three partitions."""
    client.create(topic, 3)
    return topic


def entries(response):
    return {
        p.partition_index: (p.error_code, p.committed_offset, p.committed_leader_epoch, p.metadata)
        for p in only(response.topics).partitions
    }


@pytest.mark.parametrize("version", versions("OffsetCommit"))
def test_commit_comes_back(group, three, version):
    extras = {"committed_metadata": "naïve", "committed_leader_epoch": 7}
    group.commit(three, {0: 5, 2: 1 << 40}, version=version, each=extras)
    epoch = 7 if version >= 6 else -1
    assert entries(group.fetch(three, [0, 2])) == {
        0: (Error.NONE, 5, epoch, "naïve"),
        2: (Error.NONE, 1 << 40, epoch, "naïve"),
    }


@pytest.mark.parametrize("version", versions("OffsetFetch"))
def test_fetch_gives_minus_one_for_what_was_not_committed(group, three, version):
    nothing = (Error.NONE, -1, -1, "")
    assert entries(group.fetch(three, [0], version)) == {0: nothing}
    group.commit(three, {1: 4}, each={"committed_metadata": None, "committed_leader_epoch": 2})
    found = entries(group.fetch(three, [0, 1, 9], version))
    assert found == {0: nothing, 1: (Error.NONE, 4, 2 if version >= 5 else -1, ""), 9: nothing}
    assert entries(group.fetch("missing", [0], version)) == {0: nothing}


@pytest.mark.parametrize("version", versions("OffsetFetch", 2))
def test_fetch_of_all_topics_differs_from_a_fetch_of_none(client, group, three, version):
    assert group.offsets(version) == {}
    client.create(other := f"{three}-other")
    group.commit(three, {0: 1, 2: 3})
    group.commit(other, {0: 9})
    assert group.offsets(version) == {(three, 0): 1, (three, 2): 3, (other, 0): 9}
    groups = [{"group_id": group.name, "topics": []}]
    response = group.call("OffsetFetch", version, topics=[], groups=groups)
    assert (only(response.groups) if version >= 8 else response).topics == []


def test_one_fetch_serves_several_groups(either, group, three):
    group.commit(three, {0: 1})
    with Group(either.address, f"{three}-other") as other:
        other.commit(three, {0: 2})
        groups = [{"group_id": name, "topics": None} for name in (group.name, other.name)]
        response = group.client.call("OffsetFetch", groups=groups, require_stable=True)
    assert {g.group_id: entries(g)[0][1] for g in response.groups} == {group.name: 1, other.name: 2}


def test_last_commit_wins_even_if_it_goes_back(group, three):
    for offset in (9, 3, 1000, 0, 7):
        entry = {"name": three, "partitions": [{"partition_index": 0, "committed_offset": offset}]}
        group.client.send("OffsetCommit", group_id=group.name, topics=[entry])
    assert [errors_of(group.client.receive()) for _ in range(5)] == [{0: Error.NONE}] * 5
    assert group.offsets() == {(three, 0): 7}


def test_bad_partition_spoils_no_other(group, three):
    unknown = Error.UNKNOWN_TOPIC_OR_PARTITION
    assert group.try_commit(three, {0: 1, 3: 1, -1: 1}) == {0: Error.NONE, 3: unknown, -1: unknown}
    assert group.try_commit("missing", {0: 1}) == {0: unknown}
    group.commit(three, {1: 1}, each={"committed_metadata": "m" * 4096})
    refused = group.try_commit(three, {1: 2}, each={"committed_metadata": "m" * 4097})
    assert refused == {1: Error.OFFSET_METADATA_TOO_LARGE}
    assert group.offsets() == {(three, 0): 1, (three, 1): 1}


def test_commit_from_outside_makes_an_empty_classic_group(group, three):
    group.commit(three, {0: 1})
    found = group.listed()
    assert (found.group_state, found.group_type, found.protocol_type) == ("Empty", "classic", "")


@pytest.mark.parametrize("version", [8, 9])
def test_commit_by_a_member_of_a_missing_group_is_refused(group, three, version):
    member = {"member_id": "made-up", "generation_id_or_member_epoch": 1}
    error = Error.GROUP_ID_NOT_FOUND if version >= 9 else Error.ILLEGAL_GENERATION
    assert group.try_commit(three, {0: 1}, version, **member) == {0: error}
    assert group.listed() is None


def test_classic_member_commits_in_its_generation_except_while_it_awaits_its_share(group, three):
    def commit(offset, **fields):
        return group.try_commit(three, {0: offset}, **fields)[0]

    member = ClassicMember(group)
    gather(member)
    assert commit(1, member=member) == Error.REBALANCE_IN_PROGRESS
    member.sync()
    assert commit(2, member=member) == Error.NONE
    ClassicMember(group).begin_join()
    group.wait_state("PreparingRebalance")
    assert commit(3, member=member) == Error.NONE
    member.join()
    member.sync()
    assert commit(4, member=member, generation_id_or_member_epoch=1) == Error.ILLEGAL_GENERATION
    assert commit(5, member=member, member_id="made-up") == Error.UNKNOWN_MEMBER_ID
    assert commit(6) == Error.UNKNOWN_MEMBER_ID
    member.leave()
    assert commit(7, member=member) == Error.UNKNOWN_MEMBER_ID
    assert group.offsets() == {(three, 0): 3}


def test_member_cannot_commit_for_a_partition_that_has_moved_on(group, three):
    def commit(offset, **fields):
        return group.try_commit(three, {moved: offset}, **fields)[moved]

    [first] = settle(ConsumerMember(group, three), total=3)
    old, second = {"generation_id_or_member_epoch": first.epoch}, ConsumerMember(group, three)
    second.beat()
    first.beat()
    [(_, moved)] = first.owned - first.assigned
    assert commit(1, member=first) == Error.NONE  # As it gives the partition up.
    settle(first, second, total=3)
    assert commit(2, member=first, **old) == Error.STALE_MEMBER_EPOCH
    assert commit(3, member=first, generation_id_or_member_epoch=99) == Error.STALE_MEMBER_EPOCH
    assert commit(4, member=first, member_id="made-up") == Error.UNKNOWN_MEMBER_ID
    assert commit(5, member=second, version=8) == Error.UNSUPPORTED_VERSION
    assert commit(6) == Error.UNKNOWN_MEMBER_ID
    assert group.offsets() == {(three, moved): 1}


def test_commit_that_a_new_epoch_overtook_counts_for_a_partition_that_stayed(group, three):
    [first] = settle(ConsumerMember(group, three), total=3)
    old = first.epoch
    settle(first, ConsumerMember(group, three), total=3)
    group.commit(three, {first.partitions[0]: 1}, member=first, generation_id_or_member_epoch=old)


def test_fetch_that_names_a_member_checks_it(group, three):
    [member] = settle(ConsumerMember(group, three), total=3)
    for member_id, epoch, error in [
        (member.id, member.epoch, Error.NONE),
        (None, -1, Error.NONE),
        (member.id, member.epoch + 1, Error.STALE_MEMBER_EPOCH),
        ("made-up", member.epoch, Error.UNKNOWN_MEMBER_ID),
    ]:
        assert group.fetch(member_id=member_id, member_epoch=epoch).error_code == error


def join(kind, group, topic):
    if kind == "classic":
        return only(stabilize(ClassicMember(group, {"range": subscription(topic)})))
    return only(settle(ConsumerMember(group, topic), total=3))


both_kinds = pytest.mark.parametrize("kind", ["classic", "consumer"])


def test_empty_group_changes_protocol_and_keeps_its_offsets(group, three):
    group.commit(three, {0: 0})
    for n, kind in enumerate(["consumer", "classic", "consumer"]):
        member = join(kind, group, three)
        assert (group.listed().group_type, group.offsets()) == (kind, {(three, 0): n})
        group.commit(three, {0: n + 1}, member=member)
        member.leave()
    group.commit(three, {0: 9})
    assert group.offsets() == {(three, 0): 9}


@both_kinds
def test_group_with_members_admits_none_of_the_other_protocol(either, group, three, kind):
    """Kafka converts between the two, but only when the classic members are consumers."""
    name = "connect" if isinstance(either, Kafka) else "consumer"
    classic, consumer = ClassicMember(group, protocol_type=name), ConsumerMember(group, three)
    if kind == "classic":
        stabilize(classic)
        assert consumer.try_beat().error_code == Error.GROUP_ID_NOT_FOUND
    else:
        settle(consumer, total=3)
        assert classic.try_join().error_code == Error.INCONSISTENT_GROUP_PROTOCOL
    assert (group.listed().group_type, group.listed().group_state) == (kind, "Stable")


@both_kinds
def test_offsets_of_a_topic_in_use_cannot_be_deleted(client, group, three, kind):
    client.create(other := f"{three}-other", 2)
    group.commit(three, {0: 1, 1: 1})
    group.commit(other, {0: 1, 1: 1})
    member = join(kind, group, three)
    assert errors_of(group.delete_offsets(three, 0)) == {0: Error.GROUP_SUBSCRIBED_TO_TOPIC}
    assert errors_of(group.delete_offsets(other, 0)) == {0: Error.NONE}
    member.leave()
    deleted = errors_of(group.delete_offsets(three, 1, 2, 3))
    assert deleted == {1: Error.NONE, 2: Error.NONE, 3: Error.UNKNOWN_TOPIC_OR_PARTITION}
    assert group.offsets() == {(three, 0): 1, (other, 1): 1}


def test_offsets_of_a_missing_group_or_one_of_unknown_needs_cannot_be_deleted(group, three):
    assert group.delete_offsets(three, 0).error_code == Error.GROUP_ID_NOT_FOUND
    stabilize(ClassicMember(group, {"v1": b""}, protocol_type="connect"))
    assert group.delete_offsets(three, 0).error_code == Error.NON_EMPTY_GROUP


@both_kinds
@pytest.mark.parametrize("version", versions("DeleteGroups"))
def test_only_an_empty_group_is_deleted_and_its_offsets_go_too(group, three, kind, version):
    assert group.delete(version) == Error.GROUP_ID_NOT_FOUND
    member = join(kind, group, three)
    group.commit(three, {0: 1}, member=member)
    assert group.delete(version) == Error.NON_EMPTY_GROUP
    member.leave()
    assert group.delete(version) == Error.NONE
    assert (group.listed(), group.offsets()) == (None, {})
    assert group.delete(version) == Error.GROUP_ID_NOT_FOUND
    assert (join(kind, group, three).epoch <= 2, group.offsets()) == (True, {})


def test_topic_made_again_does_not_inherit_offsets(client, group, three):
    client.create(other := f"{three}-other")
    group.commit(three, {0: 5, 1: 5})
    group.commit(other, {0: 1})
    client.delete(three)
    wait_for(lambda: group.offsets() == {(other, 0): 1}, "the deleted topic's offsets to go")
    client.create(three, 2)
    assert entries(group.fetch(three, [0]))[0][1] == -1
    group.commit(three, {1: 2})
    assert group.offsets() == {(three, 1): 2, (other, 0): 1}
