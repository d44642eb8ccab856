"""Small requests that would cost a coordinator without limits vast time or memory."""

import pytest
from groups import ClassicMember, ConsumerMember, Group, settle, stabilize
from kafka_client import MIB, Error, only


@pytest.fixture
def group(standalone, topic):
    with Group(standalone.address, topic) as connected:
        connected.client.create(topic, 20)
        yield connected


def test_commit_that_would_make_a_vast_batch_is_refused(standalone, group, topic):
    with Group(standalone.address, topic.ljust(32_000, "x")) as long:
        long.commit(topic, dict.fromkeys(range(20), 1))
        partitions = [{"partition_index": 0, "committed_offset": 2}] * 3000
        response = long.call("OffsetCommit", topics=[{"name": topic, "partitions": partitions}])
        errors = {partition.error_code for partition in only(response.topics).partitions}
        assert errors == {Error.INVALID_COMMIT_OFFSET_SIZE}
        assert set(long.offsets().values()) == {1}
        assert long.delete() == Error.NONE  # Its tombstones take several batches.
        assert long.offsets() == {}


def test_offset_that_is_asked_for_endlessly_is_refused(group, topic):
    group.commit(topic, {0: 1}, each={"committed_metadata": "m" * 4096})
    assert group.fetch(topic, [0] * 70_000).error_code == Error.INVALID_REQUEST
    assert group.offsets() == {(topic, 0): 1}


def test_group_that_is_named_endlessly_is_described_only_up_to_a_limit(group):
    stabilize(ClassicMember(group, {"range": bytes(10 * MIB)}))
    described = group.client.call("DescribeGroups", groups=[group.name] * 40).groups
    assert [described[n].error_code for n in (0, -1)] == [Error.NONE, Error.INVALID_REQUEST]


@pytest.mark.parametrize("pattern", ["(?:.?){3000}x", ".*(?=" * 8 + "x" + ")" * 8])
def test_pattern_that_would_hold_up_the_broker_is_refused(group, pattern):
    response = ConsumerMember(group, subscribed_topic_regex=pattern).try_beat()
    assert response.error_code == Error.INVALID_REGULAR_EXPRESSION
    assert "too complex" in response.error_message


@pytest.mark.parametrize(
    "form",
    ["(?=NAME)((?!private).)*", "(.*)*#|NAME", "|".join(f"t{n}" for n in range(500)) + "|NAME"],
    ids=["look-arounds", "endless for a backtracker", "long list"],
)
def test_demanding_pattern_matches(group, topic, form):
    member = ConsumerMember(group, subscribed_topic_regex=form.replace("NAME", topic))
    settle(member, total=20)
