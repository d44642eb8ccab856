"""The group protocol in which the coordinator assigns (KIP-848). Kafka is the judge."""

import pytest
from groups import LEAVE_STATIC, SHORT_MS, ConsumerMember, Group, places, settle
from harness import wait_for
from kafka_client import Error, config_list, only, versions

GROUP_RESOURCE = 32


@pytest.fixture
def six(client, topic):
    """A topic of six partitions."""
    client.create(topic, 6)
    return topic


@pytest.fixture
def first(group, six):
    """A member that owns all six."""
    return only(settle(ConsumerMember(group, six), total=6))


@pytest.fixture
def pair(group, six, first):
    return settle(first, ConsumerMember(group, six), total=6)


@pytest.mark.parametrize("version", versions("ConsumerGroupHeartbeat"))
def test_first_member_gets_everything_at_once(client, group, six, version):
    member = ConsumerMember(group, six, "missing")
    joined = member.beat(version)
    assert (joined.member_id, joined.heartbeat_interval_ms) == (member.id, 5000)
    assert joined.member_epoch > 0
    assert member.assigned == {(client.topic_id(six), n) for n in range(6)}
    quiet = member.beat(version, topic_partitions=None)
    assert (quiet.member_epoch, quiet.assignment) == (joined.member_epoch, None)


def test_coordinator_makes_up_the_member_id_only_in_version_0(group, six):
    assert ConsumerMember(group, six).try_beat(1, member_id="").error_code == Error.INVALID_REQUEST
    member = ConsumerMember(group, six)
    assert member.beat(0, member_id="").member_id == only(group.describe().members).member_id != ""


def test_bad_heartbeat_is_refused_with_a_reason(client, group, six, first):
    owned = [{"topic_id": client.topic_id(six), "partitions": [0]}]
    for fields, error in [
        ({"group_id": ""}, Error.INVALID_REQUEST),
        ({"instance_id": ""}, Error.INVALID_REQUEST),
        ({"rack_id": ""}, Error.INVALID_REQUEST),
        ({"rebalance_timeout_ms": -1}, Error.INVALID_REQUEST),
        ({"subscribed_topic_names": None}, Error.INVALID_REQUEST),
        ({"topic_partitions": owned}, Error.INVALID_REQUEST),
        ({"member_epoch": LEAVE_STATIC}, Error.INVALID_REQUEST),
        ({"member_epoch": -3}, Error.INVALID_REQUEST),
        ({"server_assignor": "nonsense"}, Error.UNSUPPORTED_ASSIGNOR),
        ({"subscribed_topic_regex": "("}, Error.INVALID_REGULAR_EXPRESSION),
        ({"member_epoch": first.epoch}, Error.UNKNOWN_MEMBER_ID),
        ({"member_epoch": -1}, Error.UNKNOWN_MEMBER_ID),
        ({"member_epoch": 1, "group_id": "missing"}, Error.GROUP_ID_NOT_FOUND),
    ]:
        response = ConsumerMember(group, six).try_beat(**fields)
        assert response.error_code == error, fields
        assert response.error_message, fields
    found = group.describe()
    assert (found.group_state, found.group_epoch, len(found.members)) == ("Stable", first.epoch, 1)


def test_partition_moves_only_once_its_owner_has_given_it_up(group, six, first):
    old_epoch, second = first.epoch, ConsumerMember(group, six)
    second.beat()
    assert (second.epoch, second.assigned) == (old_epoch + 1, set())
    assert group.describe().group_state == "Reconciling"
    for _ in range(2):
        first.beat()
        second.beat()
        assert (first.epoch, len(first.assigned), second.assigned) == (old_epoch, 3, set())
    first.beat(topic_partitions=None)  # Silence about what it owns is no consent.
    second.beat()
    assert second.assigned == set()
    moved = first.owned - first.assigned
    first.obey()
    second.beat()
    assert (first.epoch, second.assigned) == (second.epoch, moved)
    assert group.describe().group_state == "Stable"


def test_shares_stay_even_and_few_partitions_move(group, six, first):
    members = [first]
    for count in range(2, 9):
        before = [member.owned for member in members]
        members = settle(*members, ConsumerMember(group, six), total=6)
        assert all(member.owned <= had for member, had in zip(members, before, strict=False))
        assert {len(member.owned) for member in members} == {6 // count, -(-6 // count)}
    while len(members) > 1:
        leaver, *members = members
        before = [member.owned for member in members]
        leaver.leave()
        settle(*members, total=6)
        assert all(member.owned >= had for member, had in zip(members, before, strict=True))
        sizes = [len(member.owned) for member in members]
        assert max(sizes) - min(sizes) <= 1


def test_member_gets_only_topics_that_it_subscribes_to(client, group, six):
    client.create(other := f"{six}-other", 2)
    narrow, wide = settle(ConsumerMember(group, other), ConsumerMember(group, six, other), total=8)
    assert narrow.owned == {(client.topic_id(other), n) for n in range(2)}
    wide.beat(subscribed_topic_names=[])
    narrow.beat(subscribed_topic_names=[six])
    settle(narrow, wide, total=6)
    assert narrow.owned == {(client.topic_id(six), n) for n in range(6)}


def test_range_assignor_gives_the_same_run_of_each_topic(client, group, six):
    client.create(other := f"{six}-other", 6)
    members = [ConsumerMember(group, six, other, server_assignor="range") for _ in range(3)]
    settle(*members, total=12)
    assert group.describe().assignor_name == "range"
    assert sorted(m.partitions for m in members) == [[0, 0, 1, 1], [2, 2, 3, 3], [4, 4, 5, 5]]


def test_assignment_follows_a_topic_that_is_made_grown_and_deleted(client, group, topic):
    [member] = settle(ConsumerMember(group, topic), total=0)
    client.create(topic, 2)
    settle(member, total=2)
    grown = [{"name": topic, "count": 5, "assignments": None}]
    assert not only(
        client.call("CreatePartitions", topics=grown, timeout_ms=30000).results
    ).error_code
    settle(member, total=5)
    client.delete(topic)
    settle(member, total=0)
    client.create(topic, 1)
    settle(member, total=1)
    assert member.owned == {(client.topic_id(topic), 0)}


def test_pattern_matches_whole_names(client, group, topic):
    for name in (f"{topic}-1", f"{topic}-22", f"{topic}-3x", f"x{topic}-4", f"{topic}-named"):
        client.create(name)
    pattern = rf"{topic}-\d+"
    [member] = settle(
        ConsumerMember(group, f"{topic}-named", subscribed_topic_regex=pattern), total=3
    )
    assert member.owned == {(client.topic_id(f"{topic}-{end}"), 0) for end in (1, 22, "named")}
    assert only(group.describe().members).subscribed_topic_regex == pattern
    member.beat(subscribed_topic_regex="")
    settle(member, total=1)


def test_internal_topic_is_read_by_name_and_not_by_pattern(standalone, topic):
    with Group(standalone.address, topic) as group:
        member = ConsumerMember(group, subscribed_topic_regex="__(consumer|transaction).*")
        member.beat()
        assert member.assigned == set()
        member.beat(subscribed_topic_names=["__consumer_offsets"])
        assert (group.client.topic_id("__consumer_offsets"), 0) in member.assigned


def test_pattern_finds_a_new_topic(standalone, topic):
    """Ours alone, because Kafka looks at most every ten seconds."""
    with Group(standalone.address, topic) as group:
        [member] = settle(ConsumerMember(group, subscribed_topic_regex=f"{topic}-.*"), total=0)
        group.client.create(f"{topic}-new", 2)
        settle(member, total=2)


def test_groups_are_independent(either, six, first):
    with Group(either.address, f"{six}-other") as other:
        assert only(settle(ConsumerMember(other, six), total=6)).owned == first.owned
    assert first.beat(topic_partitions=None).assignment is None


def test_wrong_epoch_is_fenced_and_the_member_joins_again(pair):
    first, second = pair
    assert first.try_beat(member_epoch=first.epoch + 1).error_code == Error.FENCED_MEMBER_EPOCH
    first.epoch, first.owned, first.assigned = 0, set(), set()
    first.beat()
    settle(first, second, total=6)
    assert len(first.owned) == 3


def test_previous_epoch_is_forgiven_only_to_one_that_has_given_up_what_it_had_to(group, six, first):
    """The response that raised its epoch may have been lost."""
    previous, everything = first.epoch, first.owned
    settle(first, ConsumerMember(group, six), total=6)
    current = first.epoch
    assert first.beat(member_epoch=previous).member_epoch == current > previous
    first.owned = everything
    assert first.try_beat(member_epoch=previous).error_code == Error.FENCED_MEMBER_EPOCH


def test_member_that_does_not_give_up_in_time_is_dropped(group, six):
    [slow] = settle(ConsumerMember(group, six, rebalance_timeout_ms=SHORT_MS), total=6)
    second = ConsumerMember(group, six)
    second.beat()
    wait_for(lambda: slow.try_beat().error_code == Error.UNKNOWN_MEMBER_ID, "the member to go")
    settle(second, total=6)


def test_silent_member_is_dropped_after_the_groups_session_timeout(client, group, six):
    timeouts = {"consumer.session.timeout.ms": 1500, "consumer.heartbeat.interval.ms": 100}
    entry = {"resource_type": GROUP_RESOURCE, "resource_name": group.name}
    resources = [entry | {"configs": config_list(timeouts)}]
    assert not only(
        client.call("IncrementalAlterConfigs", resources=resources).responses
    ).error_code
    lively, silent = ConsumerMember(group, six), ConsumerMember(group, six, instance="a")
    wait_for(lambda: lively.obey().heartbeat_interval_ms == 100, "the setting")
    settle(lively, silent, total=6)
    settle(lively, total=6)
    assert silent.try_beat().error_code == Error.UNKNOWN_MEMBER_ID


def test_last_member_leaves_an_empty_group(group, first):
    epoch = first.epoch
    first.leave()
    assert first.try_beat(member_epoch=epoch).error_code == Error.UNKNOWN_MEMBER_ID
    found = group.describe()
    assert (found.group_state, found.members, found.group_epoch) == ("Empty", [], epoch + 1)


def test_static_member_keeps_its_share_while_it_is_away(group, six, first):
    _, old = settle(first, ConsumerMember(group, six, instance="a"), total=6)
    epoch, new = old.epoch, ConsumerMember(group, six, instance="a")
    assert new.try_beat().error_code == Error.UNRELEASED_INSTANCE_ID
    old.leave(LEAVE_STATIC)
    first.beat()
    assert (first.epoch, len(first.assigned)) == (epoch, 3)
    new.beat()
    assert (new.epoch, new.assigned) == (epoch, old.owned)
    assert old.try_beat(member_epoch=epoch).error_code == Error.FENCED_INSTANCE_ID
    assert {m.member_id for m in group.describe().members} == {first.id, new.id}
    new.leave()
    settle(first, total=6)


def test_administrator_removes_a_static_member(group, six, first):
    _, static = settle(first, ConsumerMember(group, six, instance="a"), total=6)
    response = group.call("LeaveGroup", members=[{"group_instance_id": "a"}])
    assert (response.error_code, only(response.members).error_code) == (Error.NONE, Error.NONE)
    settle(first, total=6)
    assert static.try_beat().error_code == Error.UNKNOWN_MEMBER_ID


@pytest.mark.parametrize("version", versions("ConsumerGroupDescribe"))
def test_description_shows_what_a_member_has_and_will_have(group, six, first, version):
    second = ConsumerMember(group, six, instance="a", rack_id="east")
    second.beat()
    found = group.describe(version)
    assert (found.error_code, found.group_id, found.assignor_name) == (0, group.name, "uniform")
    assert found.group_epoch == found.assignment_epoch == second.epoch
    old, new = sorted(found.members, key=lambda member: member.member_epoch)
    assert (old.member_id, old.member_epoch, old.instance_id) == (first.id, first.epoch, None)
    assert (new.member_id, new.instance_id, new.rack_id) == (second.id, "a", "east")
    assert (new.client_id, new.client_host) == ("test", "/127.0.0.1")
    assert (new.subscribed_topic_names, new.member_type) == ([six], 1 if version else -1)
    assert (places(old.assignment), places(new.assignment)) == (first.owned, set())
    assert places(new.target_assignment) == first.owned - places(old.target_assignment)
    assert only(new.target_assignment.topic_partitions).topic_name == six


@pytest.mark.usefixtures("first")
def test_group_is_listed_by_its_type_and_is_no_classic_group(group):
    found = group.listed(types_filter=["consumer"], states_filter=["stable"])
    assert (found.protocol_type, found.group_type) == ("consumer", "consumer")
    assert group.listed(types_filter=["classic"]) is None
    assert group.describe_classic().error_code == Error.GROUP_ID_NOT_FOUND


def test_missing_or_classic_group_is_not_found(group, six):
    """Kafka's admin client then asks DescribeGroups."""
    assert group.describe().error_code == Error.GROUP_ID_NOT_FOUND
    group.commit(six, {0: 0})
    assert group.describe().error_code == Error.GROUP_ID_NOT_FOUND


def test_restarted_static_member_keeps_none_of_its_old_terms(standalone, topic):
    with Group(standalone.address, topic) as group:
        group.client.create(topic, 2)
        group.client.create(f"{topic}-old", 1)
        terms = {"subscribed_topic_regex": f"{topic}-old", "server_assignor": "range"}
        [old] = settle(ConsumerMember(group, instance="a", rack_id="east", **terms), total=1)
        old.leave(LEAVE_STATIC)
        new = ConsumerMember(group, topic, instance="a")
        new.beat()
        assert new.assigned == {(group.client.topic_id(topic), n) for n in range(2)}
        found = group.describe()
        assert (found.assignor_name, only(found.members).rack_id) == ("uniform", None)
