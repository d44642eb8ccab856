"""Three brokers, a controller and ZooKeeper, as each of them comes and goes."""

import collections
import signal

import pytest
from batches import batch
from expect import refused_start
from harness import Broker, Cluster, Controller, ZooKeeper, wait_for
from kafka_client import LATEST, Client, Error, config_list, only

SHORT_SESSION = {"zookeeper.session.timeout.ms": 2000}
RETRIABLE = (Error.REQUEST_TIMED_OUT, Error.NOT_CONTROLLER)


def leaders(broker, topic):
    with Client(broker.address) as client:
        return {p.partition_index: p.leader_id for p in client.describe(topic).partitions}


def broker_ids(broker):
    with Client(broker.address) as client:
        return sorted(b.node_id for b in client.call("Metadata", topics=[]).brokers)


def spread(cluster, topic):
    """Makes a topic whose partition n is on cluster.brokers[n], with one record in each."""
    placed = [{"partition_index": n, "broker_ids": [b.id]} for n, b in enumerate(cluster.brokers)]
    with Client(cluster.address) as client:
        result = client.try_create(topic, -1, replication_factor=-1, assignments=placed)
        assert result.error_code == Error.NONE, result
    assert_serving(cluster, topic, 0)


def assert_serving(cluster, topic, count):
    """Each partition holds `count` records, and takes one more."""
    for partition, broker in enumerate(cluster.brokers):
        with Client(broker.address) as client:
            assert client.append(topic, batch(b"%d" % count), partition) == count
            assert client.values(topic, partition) == [b"%d" % n for n in range(count + 1)]


def try_admin(broker, topic, timeout_ms=1000):
    entry = {"name": topic, "num_partitions": 3, "replication_factor": 1}
    with Client(broker.address) as client:
        return only(client.call("CreateTopics", topics=[entry], timeout_ms=timeout_ms).topics)


def wait_for_admin(cluster, topic):
    """A try that timed out may still have taken effect."""
    done = (Error.NONE, Error.TOPIC_ALREADY_EXISTS)
    for broker in cluster.brokers:
        name = f"{topic}-{broker.id}"
        wait_for(lambda b=broker, n=name: try_admin(b, n).error_code in done, "admin calls")


def assert_admin_fails_clearly(broker):
    result = try_admin(broker, "refused")
    assert result.error_code in RETRIABLE
    assert "controller" in result.error_message or "ZooKeeper" in result.error_message


@pytest.fixture
def quick_cluster(tmp_path, cleanup, chroot):
    """One whose controller is replaced soon after it dies."""
    return cleanup.enter_context(Cluster(tmp_path, chroot, controller_settings=SHORT_SESSION))


def test_every_broker_describes_the_same_cluster(cluster):
    views = []
    for broker in cluster.brokers:
        with Client(broker.address) as client:
            views.append(client.call("DescribeCluster"))
        addresses = {b.broker_id: f"{b.host}:{b.port}" for b in views[-1].brokers}
        assert addresses == {b.id: b.address for b in cluster.brokers}
        assert views[-1].controller_id in addresses  # Admin clients send their calls there.
    assert len({view.cluster_id for view in views}) == 1


def test_admin_call_through_any_broker_shows_on_all_at_once(cluster, topic, cleanup):
    clients = [cleanup.enter_context(Client(broker.address)) for broker in cluster.brokers]
    for admin in clients * 3:
        assert admin.try_create(topic, 6).error_code == Error.NONE
        for broker, client in zip(cluster.brokers, clients, strict=True):
            for partition in client.describe(topic).partitions:
                result = client.produce(topic, batch(b"a"), partition.partition_index)
                here = partition.leader_id == broker.id
                assert result.error_code == (Error.NONE if here else Error.NOT_LEADER_OR_FOLLOWER)
                assert result.base_offset == (0 if here else -1)
        assert collections.Counter(leaders(cluster, topic).values()) == {1: 2, 2: 2, 3: 2}
        admin.alter("AlterConfigs", topic, config_list({"max.message.bytes": 99}))
        assert [client.config(topic, "max.message.bytes") for client in clients] == ["99"] * 3
        assert admin.delete(topic).error_code == Error.NONE
        assert [client.describe(topic).partitions for client in clients] == [[]] * 3


def test_only_the_leader_serves_reads(cluster, topic):
    spread(cluster, topic)
    with Client(cluster.brokers[0].address) as client:
        assert client.fetch(topic, 0, partition=1).error_code == Error.NOT_LEADER_OR_FOLLOWER
        assert client.list_offset(topic, LATEST, 1).error_code == Error.NOT_LEADER_OR_FOLLOWER


def test_brokers_never_give_out_the_same_producer_id(cluster):
    ids = []
    for broker in cluster.brokers * 2:
        with Client(broker.address) as client:
            ids.append(client.new_producer_id().producer_id)
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_broker_leaves_and_returns_with_its_records(own_cluster, ending):
    first, _, third = own_cluster.brokers
    spread(own_cluster, "t")
    getattr(third, ending)()
    wait_for(lambda: leaders(first, "t") == {0: 1, 1: 2, 2: -1}, "the partition to go offline")
    assert broker_ids(first) == [1, 2]
    assert try_admin(first, "meanwhile", 30000).error_code == Error.NONE
    assert set(leaders(first, "meanwhile").values()) == {1, 2}
    third.start()
    assert_serving(own_cluster, "t", 1)
    wait_for(lambda: leaders(first, "t") == {0: 1, 1: 2, 2: 3}, "the others to hear of it")
    assert leaders(third, "meanwhile") == leaders(first, "meanwhile")


def test_frozen_broker_is_fenced_and_comes_back(own_cluster):
    first, _, third = own_cluster.brokers
    spread(own_cluster, "t")
    third.send_signal(signal.SIGSTOP)
    wait_for(lambda: broker_ids(first) == [1, 2], "the fence")
    third.send_signal(signal.SIGCONT)
    wait_for(lambda: leaders(first, "t")[2] == 3, "its return")
    wait_for_admin(own_cluster, "later")
    assert_serving(own_cluster, "t", 1)


def test_topic_remade_while_a_broker_is_away_starts_empty(own_cluster):
    third = own_cluster.brokers[2]
    spread(own_cluster, "t")
    old_folder = only(list((third.data_dir / "logs").iterdir()))
    third.kill()
    with Client(own_cluster.address) as client:
        assert client.delete("t").error_code == Error.NONE
    third.start()
    spread(own_cluster, "t")
    wait_for(lambda: not old_folder.exists(), "the old records to be removed")


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_partitions_serve_while_the_controller_is_down(quick_cluster, ending):
    spread(quick_cluster, "t")
    getattr(quick_cluster.controller, ending)()
    assert_admin_fails_clearly(quick_cluster.brokers[0])
    assert_serving(quick_cluster, "t", 1)
    quick_cluster.controller.start()
    wait_for_admin(quick_cluster, "later")
    assert_serving(quick_cluster, "t", 2)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_standby_controller_takes_over(quick_cluster, tmp_path, number):
    spread(quick_cluster, "t")
    with Controller(tmp_path / "standby", quick_cluster.zookeeper):
        quick_cluster.controller.send_signal(number)
        wait_for_admin(quick_cluster, "second-reign")
        quick_cluster.controller.send_signal(signal.SIGCONT)
        wait_for_admin(quick_cluster, "beside-a-zombie")
        assert_serving(quick_cluster, "t", 1)
        assert all(leaders(broker, "second-reign-1") for broker in quick_cluster.brokers)


def test_partitions_serve_while_zookeeper_is_down(tmp_path, cleanup):
    zookeeper = cleanup.enter_context(ZooKeeper(tmp_path / "zookeeper"))
    cluster = cleanup.enter_context(Cluster(tmp_path, zookeeper.address, *[SHORT_SESSION] * 2))
    spread(cluster, "t")
    zookeeper.kill()
    for count, broker in enumerate(cluster.brokers, 1):  # Together these outlast the sessions.
        assert_admin_fails_clearly(broker)
        assert_serving(cluster, "t", count)
    zookeeper.start()
    wait_for_admin(cluster, "later")
    assert_serving(cluster, "t", 4)


def test_whole_cluster_comes_back_after_a_crash(quick_cluster):
    spread(quick_cluster, "t")
    for server in quick_cluster.servers:
        server.kill()
    for server in reversed(quick_cluster.servers):
        server.launch()
    for server in quick_cluster.servers:
        server.wait_ready()
    assert_serving(quick_cluster, "t", 1)


def test_second_broker_with_a_live_id_is_kept_out(own_cluster, tmp_path):
    spread(own_cluster, "t")
    twin = Broker(tmp_path / "twin", SHORT_SESSION, own_cluster.zookeeper, broker_id=2)
    refused_start(twin, "2", "--id")
    assert_serving(own_cluster, "t", 1)


def test_data_dir_of_another_broker_or_cluster_is_refused(own_cluster, cluster, tmp_path):
    spread(own_cluster, "t")
    third = own_cluster.brokers[2]
    assert third.stop() == 0
    for zookeeper, broker_id, word in [
        (own_cluster.zookeeper, 4, "broker 3"),
        (cluster.zookeeper, 3, "another cluster"),
        (None, 3, "--zookeeper"),
    ]:
        stranger = Broker(tmp_path / "stranger", None, zookeeper, broker_id)
        stranger.data_dir = third.data_dir
        refused_start(stranger, "data directory", word)
    third.start()
    assert_serving(own_cluster, "t", 1)
    assert broker_ids(cluster) == [1, 2, 3]
