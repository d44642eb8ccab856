"""The classic group protocol, in which the leader assigns. Kafka is the judge."""

import pytest
from batches import batch
from groups import SHORT_MS, ClassicMember, gather, stabilize, subscription
from harness import wait_for
from kafka_client import Error, only, versions


@pytest.fixture
def pair(group):
    """The leader and the follower of a stable group."""
    return stabilize(ClassicMember(group), ClassicMember(group))


@pytest.mark.parametrize("version", versions("FindCoordinator"))
def test_coordinator_is_found(client, either, group, version):
    response = client.call(
        "FindCoordinator", version, key=group.name, coordinator_keys=[group.name]
    )
    found = only(response.coordinators) if version >= 4 else response
    assert (found.error_code, f"{found.host}:{found.port}") == (Error.NONE, either.address)
    assert found.node_id == only(client.call("Metadata", topics=[]).brokers).node_id


@pytest.mark.usefixtures("group")
def test_offsets_topic_is_internal_and_compacted_and_takes_no_writes(client):
    assert client.describe("__consumer_offsets").is_internal
    assert client.config("__consumer_offsets", "cleanup.policy") == "compact"
    refused = client.produce("__consumer_offsets", batch(b"forged"))
    assert refused.error_code == Error.INVALID_TOPIC


@pytest.mark.parametrize("version", versions("JoinGroup"))
def test_first_member_leads_the_first_generation(group, version):
    member = ClassicMember(group, {"range": subscription("a"), "sticky": subscription("b")})
    joined = member.join(version)
    assert member.id.startswith("test-")  # The client id.
    assert (joined.generation_id, joined.leader, joined.protocol_name) == (1, member.id, "range")
    assert joined.protocol_type == ("consumer" if version >= 7 else None)
    assert [(m.member_id, m.metadata) for m in joined.members] == [(member.id, subscription("a"))]
    assert not joined.skip_assignment


def test_member_that_only_got_its_id_is_not_in_the_group(group):
    asked = ClassicMember(group).try_join()
    assert (asked.error_code, asked.generation_id) == (Error.MEMBER_ID_REQUIRED, -1)
    assert asked.member_id != ClassicMember(group).try_join().member_id
    assert group.describe_classic().members == []


def test_id_that_is_never_used_holds_no_rebalance_up_for_long(group):
    ClassicMember(group, session_timeout_ms=SHORT_MS).try_join()
    assert len(ClassicMember(group).join().members) == 1


BAD_JOINS = {
    "short session": ({"session_timeout_ms": 1}, Error.INVALID_SESSION_TIMEOUT),
    "long session": ({"session_timeout_ms": 1_800_001}, Error.INVALID_SESSION_TIMEOUT),
    "no group": ({"group_id": ""}, Error.INVALID_GROUP_ID),
    "made-up member": ({"member_id": "made-up"}, Error.UNKNOWN_MEMBER_ID),
    "no type": ({"protocol_type": ""}, Error.INCONSISTENT_GROUP_PROTOCOL),
    "no protocol": ({"protocols": {}}, Error.INCONSISTENT_GROUP_PROTOCOL),
}
MISFITS = {
    "other type": ({"protocol_type": "connect"}, Error.INCONSISTENT_GROUP_PROTOCOL),
    "other protocol": ({"protocols": {"sticky": b""}}, Error.INCONSISTENT_GROUP_PROTOCOL),
}


@pytest.mark.parametrize("name", BAD_JOINS)
def test_bad_join_to_a_new_group_is_refused(group, name):
    fields, error = BAD_JOINS[name]
    for version in (0, None):
        assert ClassicMember(group, **fields).try_join(version).error_code == error


def test_bad_join_leaves_a_stable_group_alone(group, pair):
    for name, (fields, error) in (BAD_JOINS | MISFITS).items():
        assert ClassicMember(group, **fields).try_join().error_code == error, name
    assert [member.heartbeat() for member in pair] == [Error.NONE] * 2


@pytest.mark.parametrize("version", versions("SyncGroup"))
def test_follower_waits_for_the_leaders_assignment(group, version):
    leader, early, late, forgotten = members = [ClassicMember(group) for _ in range(4)]
    gather(*members)
    early.send_sync(version=version)
    assert group.describe_classic().group_state == "CompletingRebalance"
    assert not early.client.has_input(within=0.02)
    assert leader.sync({leader: b"\0a", early: b"b", late: b"c"}, version) == b"\0a"
    answer = early.client.receive()
    assert (answer.error_code, answer.assignment) == (Error.NONE, b"b")
    names = ("consumer", "range") if version >= 5 else (None, None)
    assert (answer.protocol_type, answer.protocol_name) == names
    assert late.sync({late: b"only the leader assigns"}, version) == b"c"
    assert forgotten.sync(version=version) == b""


def test_bad_sync_is_refused(pair):
    for fields, error in [
        ({"generation_id": 1}, Error.ILLEGAL_GENERATION),
        ({"generation_id": 3}, Error.ILLEGAL_GENERATION),
        ({"member_id": "made-up"}, Error.UNKNOWN_MEMBER_ID),
        ({"group_id": "missing"}, Error.UNKNOWN_MEMBER_ID),
        ({"group_id": ""}, Error.INVALID_GROUP_ID),
        ({"protocol_type": "connect"}, Error.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocol_name": None}, Error.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocol_name": "other"}, Error.INCONSISTENT_GROUP_PROTOCOL),
    ]:
        answer = pair[1].try_sync(**fields)
        assert (answer.error_code, answer.assignment) == (error, b""), fields
    assert pair[1].sync() == b"share 1"


@pytest.mark.parametrize("version", versions("Heartbeat"))
def test_heartbeat_says_where_a_member_stands(group, version):
    member = ClassicMember(group)
    member.join()
    assert member.heartbeat(version) == Error.NONE
    member.sync()
    assert member.heartbeat(version) == Error.NONE
    assert member.heartbeat(version, generation_id=2) == Error.ILLEGAL_GENERATION
    assert member.heartbeat(version, member_id="made-up") == Error.UNKNOWN_MEMBER_ID
    assert member.heartbeat(version, group_id="missing") == Error.UNKNOWN_MEMBER_ID
    assert member.heartbeat(version, group_id="") == Error.INVALID_GROUP_ID
    ClassicMember(group).begin_join()
    group.wait_state("PreparingRebalance")
    assert member.heartbeat(version) == Error.REBALANCE_IN_PROGRESS


def test_newcomer_waits_until_all_have_joined_again(group, pair):
    leader, follower = pair
    newcomer = ClassicMember(group, {"range": subscription("new")})
    newcomer.begin_join()
    group.wait_members(3)
    assert follower.try_sync().error_code == Error.REBALANCE_IN_PROGRESS
    follower.begin_join()
    assert not newcomer.client.has_input(within=0.02)
    led = leader.join()
    assert {m.member_id: m.metadata for m in led.members} == {
        member.id: member.protocols["range"] for member in (leader, follower, newcomer)
    }
    for joined in (follower.end_join(), newcomer.end_join()):
        assert (joined.generation_id, joined.leader, joined.members) == (3, leader.id, [])


def test_newcomer_ends_the_wait_for_an_assignment(group):
    leader, follower = ClassicMember(group), ClassicMember(group)
    gather(leader, follower)
    follower.send_sync()
    ClassicMember(group).begin_join()
    assert follower.client.receive().error_code == Error.REBALANCE_IN_PROGRESS
    assert leader.try_sync({leader: b"stale"}).error_code == Error.REBALANCE_IN_PROGRESS


def test_follower_that_joins_again_unchanged_starts_no_rebalance(pair):
    leader, follower = pair
    assert (follower.join().generation_id, follower.sync()) == (2, b"share 1")
    assert leader.heartbeat() == Error.NONE


def test_join_repeated_before_the_assignment_gets_the_same_answer(group):
    leader = ClassicMember(group)
    first = gather(leader, ClassicMember(group))
    assert leader.join() == first


@pytest.mark.parametrize("who", ["leader", "changed follower"])
def test_joining_again_starts_a_rebalance(group, pair, who):
    first, second = pair if who == "leader" else reversed(pair)
    if who != "leader":
        first.protocols = {"range": subscription("other")}
    first.begin_join()
    group.wait_state("PreparingRebalance")
    assert (second.join().generation_id, first.end_join().generation_id) == (3, 3)


def test_protocol_is_the_favourite_of_those_that_all_have(group):
    lists = ["x a b", "x b a", "b a"]
    members = [
        ClassicMember(group, {name: f"{name}{n}".encode() for name in names.split()})
        for n, names in enumerate(lists)
    ]
    led = gather(*members)
    assert led.protocol_name == "b"
    assert sorted(m.metadata for m in led.members) == [b"b0", b"b1", b"b2"]
    refused = ClassicMember(group, {"x": b""}).try_join()
    assert refused.error_code == Error.INCONSISTENT_GROUP_PROTOCOL


def test_other_protocol_types_are_passed_through(group):
    opaque = bytes(range(256)) * 100
    workers = [ClassicMember(group, {"v1": opaque}, protocol_type="connect") for _ in range(2)]
    stabilize(*workers)
    described = group.describe_classic()
    assert (described.protocol_type, described.protocol_data) == ("connect", "v1")
    assert [member.member_metadata for member in described.members] == [opaque] * 2
    assert group.listed().protocol_type == "connect"
    assert [worker.leave() for worker in workers] == [Error.NONE] * 2
    assert ClassicMember(group).join().protocol_type == "consumer"


@pytest.mark.parametrize("version", versions("LeaveGroup"))
def test_leader_leaves_and_the_follower_leads(group, pair, version):
    leader, follower = pair
    assert leader.leave(version) == Error.NONE
    assert leader.leave(version) == Error.UNKNOWN_MEMBER_ID
    assert leader.heartbeat() == Error.UNKNOWN_MEMBER_ID
    assert follower.heartbeat() == Error.REBALANCE_IN_PROGRESS
    joined = follower.join()
    assert (joined.generation_id, joined.leader, len(joined.members)) == (3, follower.id, 1)
    assert follower.leave(version) == Error.NONE
    assert group.describe_classic().group_state == "Empty"
    assert ClassicMember(group).join().generation_id == 5  # Becoming empty took one.


def test_leaving_completes_a_rebalance_that_waited_for_the_member(group, pair):
    leader, follower = pair
    leader.begin_join()
    group.wait_state("PreparingRebalance")
    assert follower.leave() == Error.NONE
    assert [m.member_id for m in leader.end_join().members] == [leader.id]


def test_each_leaver_gets_its_own_outcome(group):
    plain, static, stays = stabilize(*(ClassicMember(group, instance=i) for i in (None, "a", "b")))
    outcomes = {
        (plain.id, None): Error.NONE,
        ("", "a"): Error.NONE,
        ("made-up", None): Error.UNKNOWN_MEMBER_ID,
        ("", "made-up"): Error.UNKNOWN_MEMBER_ID,
        ("made-up", "b"): Error.FENCED_INSTANCE_ID,
    }
    members = [{"member_id": m, "group_instance_id": i, "reason": "done"} for m, i in outcomes]
    response = group.call("LeaveGroup", members=members)
    assert response.error_code == Error.NONE
    assert {(m.member_id, m.group_instance_id): m.error_code for m in response.members} == outcomes
    assert static.heartbeat() == Error.UNKNOWN_MEMBER_ID
    assert [m.member_id for m in stays.join().members] == [stays.id]


def test_silent_member_is_dropped_after_its_session(group, pair):
    leader, follower = pair
    follower.fields["session_timeout_ms"] = SHORT_MS
    leader.begin_join()
    group.wait_state("PreparingRebalance")
    follower.join()
    leader.end_join()
    wait_for(lambda: leader.heartbeat() == Error.REBALANCE_IN_PROGRESS, "the session to end")
    assert follower.heartbeat() == Error.UNKNOWN_MEMBER_ID
    assert len(leader.join().members) == 1


def test_session_does_not_end_while_a_join_waits(group):
    [leader] = stabilize(ClassicMember(group))
    newcomer = ClassicMember(group, session_timeout_ms=SHORT_MS)
    newcomer.begin_join(version=3)
    group.wait_members(2)
    assert not newcomer.client.has_input(within=2 * SHORT_MS / 1000)
    assert len(leader.join().members) == 2


def test_member_that_beats_but_does_not_join_again_is_left_out(group):
    """The rebalance timeout also limits the wait for a sync, so it cannot be very short."""
    [slow] = stabilize(ClassicMember(group, rebalance_timeout_ms=1500))
    newcomer = ClassicMember(group, rebalance_timeout_ms=1500)
    newcomer.begin_join()
    wait_for(lambda: slow.heartbeat() == Error.UNKNOWN_MEMBER_ID, "the rebalance to time out")
    assert [m.member_id for m in newcomer.end_join().members] == [newcomer.id]


def test_leader_that_beats_but_never_assigns_is_dropped(group):
    leader = ClassicMember(group, rebalance_timeout_ms=SHORT_MS)
    leader.join()
    wait_for(lambda: leader.heartbeat() == Error.UNKNOWN_MEMBER_ID, "the sync to time out")
    group.wait_state("Empty")


@pytest.fixture
def statics(group):
    return stabilize(ClassicMember(group, instance="a"), ClassicMember(group, instance="b"))


def test_static_follower_returns_to_its_share_and_fences_its_old_self(client, group, statics):
    client.create(group.name)
    leader, old = statics
    new = ClassicMember(group, instance="b")
    joined = new.join()
    assert (joined.generation_id, joined.leader, joined.members) == (2, leader.id, [])
    assert new.id != old.id
    assert (new.sync(), leader.heartbeat()) == (b"share 1", Error.NONE)
    commit = group.try_commit(group.name, {0: 1}, member=old)[0]
    answers = old.heartbeat(), old.try_sync().error_code, old.try_join().error_code, old.leave()
    assert {commit, *answers} == {Error.FENCED_INSTANCE_ID}
    assert new.heartbeat() == Error.NONE


@pytest.mark.parametrize("version", versions("JoinGroup", 5))
def test_static_leader_returns_and_does_not_assign(group, statics, version):
    old, follower = statics
    new = ClassicMember(group, instance="a")
    joined = new.join(version)
    if version >= 9:
        assert (joined.leader, joined.skip_assignment) == (new.id, True)
        named = {m.group_instance_id: m.member_id for m in joined.members}
        assert named == {"a": new.id, "b": follower.id}
    else:
        assert (joined.leader, joined.members) == (old.id, [])
    assert (new.epoch, new.sync(), follower.heartbeat()) == (2, b"share 0", Error.NONE)


def test_static_member_fences_the_waiting_join_of_its_old_self(group, statics):
    old, follower = statics
    old.begin_join()
    group.wait_state("PreparingRebalance")
    new = ClassicMember(group, instance="a")
    new.begin_join()
    assert old.client.receive().error_code == Error.FENCED_INSTANCE_ID
    assert follower.join().leader == new.end_join().member_id


def test_static_member_that_returns_before_the_assignment_starts_a_rebalance(group):
    leader = ClassicMember(group, instance="a")
    gather(leader, ClassicMember(group, instance="b"))
    ClassicMember(group, instance="b").begin_join()
    group.wait_state("PreparingRebalance")
    assert leader.join().generation_id == 3


def test_static_member_that_misses_a_rebalance_keeps_its_place(group):
    [away] = stabilize(ClassicMember(group, instance="a", rebalance_timeout_ms=1500))
    newcomer = ClassicMember(group, rebalance_timeout_ms=1500)
    joined = newcomer.join()
    assert joined.leader == newcomer.id
    assert {m.member_id for m in joined.members} == {away.id, newcomer.id}


def test_static_member_is_dropped_after_its_session_too(group):
    member = ClassicMember(group, instance="a", session_timeout_ms=SHORT_MS)
    member.join()
    group.wait_state("Empty")
    assert member.heartbeat() == Error.UNKNOWN_MEMBER_ID


@pytest.mark.parametrize("version", versions("DescribeGroups"))
def test_description_names_members_and_their_shares(group, statics, version):
    found = group.describe_classic(version)
    assert (found.error_code, found.group_id, found.group_state) == (0, group.name, "Stable")
    assert (found.protocol_type, found.protocol_data) == ("consumer", "range")
    assert {m.member_id: vars(m) for m in found.members} == {
        member.id: {
            "member_id": member.id,
            "group_instance_id": member.instance if version >= 4 else None,
            "client_id": "test",
            "client_host": "/127.0.0.1",
            "member_metadata": subscription("none"),
            "member_assignment": b"share %d" % n,
        }
        for n, member in enumerate(statics)
    }


def test_description_during_a_rebalance_has_the_old_shares_and_no_protocol(group, pair):
    pair[0].begin_join()
    group.wait_state("PreparingRebalance")
    found = group.describe_classic()
    assert (found.group_state, found.protocol_data) == ("PreparingRebalance", "")
    shown = sorted((m.member_metadata, m.member_assignment) for m in found.members)
    assert shown == [(b"", b"share 0"), (b"", b"share 1")]


@pytest.mark.parametrize("version", versions("DescribeGroups"))
def test_group_that_does_not_exist_is_dead(group, version):
    found = group.describe_classic(version)
    error = Error.GROUP_ID_NOT_FOUND if version >= 6 else Error.NONE
    assert (found.error_code, found.group_state, found.members) == (error, "Dead", [])
    assert group.listed() is None


@pytest.mark.usefixtures("pair")
@pytest.mark.parametrize("version", versions("ListGroups"))
def test_group_is_listed(group, version):
    found = group.listed(version)
    assert found.protocol_type == "consumer"
    assert found.group_state == ("Stable" if version >= 4 else "")
    assert found.group_type == ("classic" if version >= 5 else "")


@pytest.mark.usefixtures("pair")
def test_list_filters_ignore_letter_case(group):
    assert group.listed(states_filter=["Empty", "STABLE"], types_filter=["Classic"])
    assert not group.listed(states_filter=["Empty"])
    assert not group.listed(states_filter=["nonsense"])
    assert not group.listed(types_filter=["consumer"])
