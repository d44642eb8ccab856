"""Cut networks and cut power. Broker `a` is the preferred leader, and `b` is next in line."""

import pytest
from batches import batch
from disks import needs_root
from faults.site import Site
from groups import ConsumerMember, Group
from harness import wait_for
from kafka_client import Error, only
from replicas import QUICK_BROKER, QUICK_CONTROLLER, Partition, ask

pytestmark = needs_root
# Through the journal, and past it.
VALUES = [b"%d" % n * (500_000 if n % 5 == 3 else 10) for n in range(10)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """While it lasts, the tests cannot reach any other server."""
    with Site(tmp_path_factory.mktemp("site"), QUICK_BROKER, QUICK_CONTROLLER, 256) as running:
        yield running


def assert_healed(site, partition, values):
    partition.assert_healed(site.brokers, values, [site.data_dir(b) for b in site.brokers])


def test_leader_cut_off_from_its_followers_acknowledges_nothing_alone(site, topic):
    a, b, c = site.brokers
    partition = Partition.create(topic, site.brokers)
    partition.append(a, *VALUES)
    with site.severed([a], [b, c]):
        alone = partition.produce(a, batch(b"alone"))
        assert alone.error_code == Error.NOT_ENOUGH_REPLICAS_AFTER_APPEND
        with site.isolated(a):
            leader = wait_for(lambda: partition.leader(b, among=[b, c]), "a successor")
            partition.wait(leader, in_sync=[b, c])
            partition.append(leader, b"after")
    assert_healed(site, partition, [*VALUES, b"after"])


def test_isolated_leader_stops_taking_acks_1_and_its_tail_is_cut(site, topic):
    a, b, _ = site.brokers
    partition = Partition.create(topic, site.brokers)
    partition.append(a, b"before")
    far = ask(a, lambda client: client.fetch(topic, 1_000_000))
    assert far.error_code == Error.OFFSET_OUT_OF_RANGE
    with site.isolated(a):
        assert partition.produce(a, batch(b"doomed"), acks=1).error_code == Error.NONE
        partition.wait(b, leader=b)
        partition.append(b, b"after")
        far = ask(a, lambda client: client.fetch(topic, 1_000_000))  # It has not noticed yet.
        assert far.error_code == Error.NOT_LEADER_OR_FOLLOWER
        wait_for(lambda: partition.produce(a, batch(b"doomed"), acks=1).error_code, "a refusal")
        far = ask(a, lambda client: client.fetch(topic, 1_000_000))
        assert far.error_code == Error.NOT_LEADER_OR_FOLLOWER  # Not out of range.
    assert_healed(site, partition, [b"before", b"after"])


@pytest.mark.parametrize("syncs", ["true", "false"])
def test_last_replica_standing_loses_power(site, topic, syncs):
    """Unsynced, it comes back without its records, and an earlier clean stop must not vouch."""
    a, b, c = site.brokers
    partition = Partition.create(topic, site.brokers, {"sync.before.ack": syncs})
    assert a.stop() == 0
    a.start()
    partition.restore(site.brokers)
    with site.isolated(c):
        partition.wait(a, in_sync=[a, b])
        partition.append(a, *VALUES)
        with site.isolated(b):
            partition.wait(a, in_sync=[a])
            site.cut_power(a)
            if syncs == "false":
                assert VALUES[-1] not in partition.stored(site.data_dir(a))
            assert partition.state(a.start()).leader_id == -1
    assert_healed(site, partition, VALUES)


def test_every_machine_loses_power_at_once(site, topic):
    a = site.brokers[0]
    partition = Partition.create(topic, site.brokers, {"segment.bytes": 1 << 20})
    partition.append(a, *VALUES)
    site.cut_power(*site.servers)
    for server in site.servers:
        server.launch()
    for server in site.servers:
        server.wait_ready()
    assert_healed(site, partition, VALUES)


def test_isolated_coordinator_stops_renewing_sessions_and_giving_out_offsets(site, topic):
    Partition.create(topic, site.brokers)
    with Group(site.brokers[0].address, topic) as group:
        member = ConsumerMember(group, topic)
        member.beat()
        with site.isolated(only([b for b in site.brokers if b.id == group.node_id])):
            refusal = wait_for(lambda: member.try_beat().error_code, "a refusal", 30)
            assert refusal == group.fetch().error_code == Error.COORDINATOR_NOT_AVAILABLE
