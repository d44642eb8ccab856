"""ElectLeaders, and the min.insync.replicas that a topic is said to have."""

import pytest
from harness import Cluster, wait_for
from kafka_client import Client, Error, only, versions

PREFERRED, UNCLEAN = 0, 1
MINIMUM = "min.insync.replicas"


def elect(client, topic, partitions, kind=PREFERRED, version=None):
    named = [{"topic": topic, "partitions": partitions}]
    reply = client.call("ElectLeaders", version, election_type=kind, topic_partitions=named)
    results = only(reply.replica_election_results).partition_result
    return {result.partition_id: result.error_code for result in results}


@pytest.mark.parametrize("version", versions("ElectLeaders"))
def test_each_partition_gets_its_own_outcome(client, topic, version):
    client.create(topic)
    assert elect(client, topic, [0, 1], version=version) == {
        0: Error.ELECTION_NOT_NEEDED,
        1: Error.UNKNOWN_TOPIC_OR_PARTITION,
    }
    assert elect(client, "missing", [0], version=version) == {0: Error.UNKNOWN_TOPIC_OR_PARTITION}


@pytest.mark.parametrize("kind", [PREFERRED, UNCLEAN])
def test_election_for_all_topics_leaves_out_partitions_that_need_none(client, topic, kind):
    client.create(topic)
    assert elect(client, topic, [0], kind) == {0: Error.ELECTION_NOT_NEEDED}
    reply = client.call("ElectLeaders", election_type=kind, topic_partitions=None)
    assert (
        only([t for t in reply.replica_election_results if t.topic == topic]).partition_result == []
    )


def test_preferred_replica_leads_on_request(tmp_path, chroot, topic):
    manual = {"auto.leader.rebalance.enable": "false"}
    with Cluster(tmp_path, chroot, {MINIMUM: 3}, manual) as cluster:
        first, other = cluster.brokers[:2]
        with Client(other.address) as client:
            placed = [{"partition_index": 0, "broker_ids": [1, 2, 3]}]
            client.try_create(topic, -1, replication_factor=-1, assignments=placed)
            assert client.config(topic, MINIMUM) == "3"
            assert first.stop() == 0
            assert elect(client, topic, [0]) == {0: Error.PREFERRED_LEADER_NOT_AVAILABLE}
            first.start()
            wait_for(lambda: elect(client, topic, [0]) == {0: Error.NONE}, "the election")
            assert only(client.describe(topic).partitions).leader_id == first.id


@pytest.mark.parametrize(("replicas", "minimum"), [(1, "1"), (3, "2"), (-1, "2")])
def test_minimum_is_described_as_a_majority(cluster, topic, replicas, minimum):
    with Client(cluster.address) as client:
        created = client.try_create(topic, replication_factor=replicas)
        assert only([c.value for c in created.configs if c.name == MINIMUM]) == minimum
        assert client.config(topic, MINIMUM) == minimum
