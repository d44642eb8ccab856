"""What test_differential.py cannot compare: whole lists, restarts, delays and our limits."""

from harness import wait_for
from kafka_client import Client, Error, config_list, only

GROUP = 32
POLICY_VIOLATION = 44


def set_group(client, group, configs):
    resource = {"resource_type": GROUP, "resource_name": group, "configs": config_list(configs)}
    return only(client.call("AlterConfigs", resources=[resource]).responses).error_code


def groups_with_settings(client):
    listed = client.call("ListConfigResources", resource_types=[GROUP]).config_resources
    return [resource.resource_name for resource in listed]


def test_pages_list_every_partition_once(own_broker):
    counts = {"a": 3, "b": 4, "c": 1, "d": 2100}
    with own_broker, Client(own_broker.address) as client:
        for topic, count in counts.items():
            assert client.try_create(topic, count).error_code == Error.NONE
        for limit, most in ((7, 7), (10**6, 2000)):
            found, sizes, cursor = [], [], None
            while cursor or not found:
                page = client.call(
                    "DescribeTopicPartitions", response_partition_limit=limit, cursor=cursor
                )
                places = [(t.name, p.partition_index) for t in page.topics for p in t.partitions]
                found += places
                sizes.append(len(places))
                cursor = page.next_cursor and vars(page.next_cursor)
            assert found == [(topic, n) for topic, count in counts.items() for n in range(count)]
            assert set(sizes[:-1]) == {most}


def test_a_groups_settings_are_obeyed_and_outlive_a_restart(own_broker):
    def interval(group):
        client.call("FindCoordinator", coordinator_keys=[group])
        fields = {"group_id": group, "member_id": "m", "rebalance_timeout_ms": 1000}
        fields |= {"subscribed_topic_names": ["t"], "topic_partitions": []}
        return wait_for(
            lambda: client.call("ConsumerGroupHeartbeat", **fields).heartbeat_interval_ms, "a join"
        )

    with own_broker, Client(own_broker.address) as client:
        assert set_group(client, "b b", {"consumer.heartbeat.interval.ms": 700}) == Error.NONE
        assert set_group(client, "a", {"consumer.session.timeout.ms": 3000}) == Error.NONE
        assert set_group(client, "b", {"consumer.heartbeat.interval.ms": 900}) == Error.NONE
        assert set_group(client, "b", {}) == Error.NONE
    with own_broker, Client(own_broker.address) as client:
        assert groups_with_settings(client) == ["a", "b b"]
        assert [interval(group) for group in ("a", "b", "b b")] == [1500, 5000, 700]


def test_the_settings_of_all_groups_are_bounded(own_broker):
    names = [str(n) * 30_000 for n in range(9)]
    with own_broker, Client(own_broker.address) as client:
        errors = [set_group(client, name, {"consumer.session.timeout.ms": 9000}) for name in names]
        assert errors == [Error.NONE] * 8 + [POLICY_VIOLATION]
        assert groups_with_settings(client) == names[:8]


def test_a_console_learns_which_release_to_speak_to(standalone):
    with Client(standalone.address) as client:
        described = client.describe_configs("0", 4, ["inter.broker.protocol.version"])
    assert only(described.configs).value == "4.0"


def test_classic_members_that_start_together_share_the_first_generation(own_broker):
    own_broker.settings = {"group.initial.rebalance.delay.ms": 3000}
    join = {"group_id": "g", "session_timeout_ms": 60_000, "protocol_type": "consumer"}
    join["protocols"] = [{"name": "range", "metadata": b""}]
    with own_broker, Client(own_broker.address) as first, Client(own_broker.address) as second:
        first.call("FindCoordinator", coordinator_keys=["g"])
        wait_for(
            lambda: only(first.call("DescribeGroups", 0, groups=["g"]).groups).group_state, "g"
        )
        first.send("JoinGroup", 0, **join)
        wait_for(
            lambda: only(second.call("DescribeGroups", 0, groups=["g"]).groups).members, "a join"
        )
        second.send("JoinGroup", 0, **join)
        assert [client.receive().generation_id for client in (first, second)] == [1, 1]
