"""Brokers that meet the wrong ZooKeeper, and millrace-controller --rebuild-from."""

import shutil

import pytest
from expect import refused_start
from harness import BUILD, CLI, Cluster, Controller, ZooKeeper, run, wait_for
from kafka_client import Client
from libmillrace import Consumer, Producer
from test_cluster import wait_for_admin
from traffic import Traffic, create, partitions_of, wait_until_in_sync

COPY = "cluster-metadata"


def rebuild(zookeeper, *paths, check=True):
    program = BUILD / "controller/millrace-controller"
    return run(program, "--rebuild-from", *paths, "--zookeeper", zookeeper, check=check, text=True)


def data_dirs(cluster):
    return [broker.data_dir for broker in cluster.brokers]


def write(broker, topic, values, partitions=3):
    with Producer(f"bootstrap.servers={broker.address}") as producer:
        for value in values:
            for partition in range(partitions):
                producer.send(topic, value, partition=partition)


def assert_holds(broker, topic, values, partitions=3):
    with Consumer(f"bootstrap.servers={broker.address} auto.offset.reset=earliest") as consumer:
        consumer.call("subscribe", topic)
        records = [consumer.next() for _ in range(len(values) * partitions)]
    for n in range(partitions):
        assert [(r.offset, r.value) for r in records if r.partition == n] == list(enumerate(values))


def log_files(cluster):
    return {path: path.read_bytes() for d in data_dirs(cluster) for path in d.glob("logs/*/*.log")}


def kill(cluster):
    for server in cluster.servers:
        server.kill()


def restart(cluster, zookeeper):
    for server in reversed(cluster.servers):
        server.zookeeper = zookeeper
        server.launch()
    for server in cluster.servers:
        server.wait_ready()


def identities(cluster):
    with Client(cluster.address) as client:
        cluster_id = client.call("DescribeCluster").cluster_id
        return cluster_id, client.topic_id("t"), client.config("t", "max.message.bytes")


def producer_ids(cluster):
    for broker in cluster.brokers:
        with Client(broker.address) as client:
            yield client.new_producer_id().producer_id


def wait_for_copies(cluster, topic):
    copies = [d / COPY for d in data_dirs(cluster)]
    wait_for(lambda: all(c.exists() and topic in c.read_bytes() for c in copies), "the copies")


def test_empty_zookeeper_deletes_nothing_and_is_rebuilt(own_cluster, chroot):
    create(own_cluster, "t", 3, {"max.message.bytes": 4321})
    write(own_cluster, "t", [b"a", b"b"])
    before, old_ids = identities(own_cluster), list(producer_ids(own_cluster))
    epochs = [p.leader_epoch for p in partitions_of(own_cluster, "t")]
    wait_for_copies(own_cluster, b"4321")
    kill(own_cluster)
    files = log_files(own_cluster)

    own_cluster.controller.zookeeper = empty = f"{chroot}-empty"
    own_cluster.controller.start()
    for broker in own_cluster.brokers:
        broker.zookeeper = empty
        refused_start(broker, "--rebuild-from")
    assert files and log_files(own_cluster) == files

    assert "3 brokers, 1 topics and 3 partitions" in rebuild(empty, *data_dirs(own_cluster)).stderr
    for broker in own_cluster.brokers:  # Under the controller that was left running.
        broker.start()
    write(own_cluster, "t", [b"c"])
    assert_holds(own_cluster, "t", [b"a", b"b", b"c"])
    assert identities(own_cluster) == before
    assert min(producer_ids(own_cluster)) > max(old_ids)
    assert min(p.leader_epoch for p in partitions_of(own_cluster, "t")) > max(epochs)
    wait_until_in_sync(own_cluster, "t")


def test_brokers_serve_through_a_rebuild_in_place(tmp_path, cleanup):
    zookeeper = cleanup.enter_context(ZooKeeper(tmp_path / "zookeeper"))
    brief = {"zookeeper.session.timeout.ms": 1000}
    cluster = cleanup.enter_context(Cluster(tmp_path, zookeeper.address, brief))
    create(cluster, "busy", 3)
    wait_for_copies(cluster, b"busy")
    with Traffic(cluster.address, "busy", 3) as traffic:
        zookeeper.kill()
        cluster.controller.kill()
        shutil.rmtree(zookeeper.home / "data")
        zookeeper.start()
        traffic.wait_for_flow()
        rebuild(zookeeper.address, *data_dirs(cluster))
        cluster.controller.start()
        wait_for_admin(cluster, "later")
        traffic.wait_for_flow()


def test_old_copy_lets_no_stale_replica_lead(own_cluster, chroot, tmp_path):
    """The copy says that broker 1 leads a partition and is in sync with all three."""
    first, second, third = own_cluster.brokers
    create(own_cluster, "kept", 3)
    write(own_cluster, "kept", [b"a"])
    wait_for_copies(own_cluster, b"kept")
    old = shutil.copy(first.data_dir / COPY, tmp_path / "old")
    first.kill()
    write(second, "kept", [b"b", b"c"])
    create(second, "unheard-of", 1)
    write(second, "unheard-of", [b"x"], partitions=1)
    kill(own_cluster)
    files = log_files(own_cluster)
    shutil.copy(old, second.data_dir / COPY)

    said = rebuild(f"{chroot}-new", old, second.data_dir).stderr
    assert said.count("kept but not served") == 1
    for server in own_cluster.servers:
        server.zookeeper = f"{chroot}-new"
    own_cluster.controller.settings["broker.session.timeout.ms"] = 1000
    own_cluster.controller.start()
    first.start()
    with pytest.raises(TimeoutError):  # After an ordinary crash it would lead in 1 s.
        wait_for(lambda: any(p.leader_id == 1 for p in partitions_of(first, "kept")), "", 2.5)
    second.start()
    third.start()
    write(first, "kept", [b"d"])
    assert_holds(first, "kept", [b"a", b"b", b"c", b"d"])
    wait_until_in_sync(first, "kept")
    assert "belongs to no topic that the cluster knows" in second.log()
    assert all(path.read_bytes().startswith(data) for path, data in files.items())


def test_rebuilt_partition_goes_on_without_a_lost_broker_only_when_told(own_cluster, chroot):
    create(own_cluster, "kept", 3)
    write(own_cluster, "kept", [b"a"])
    wait_for_copies(own_cluster, b"kept")
    kill(own_cluster)
    own_cluster.servers.remove(own_cluster.brokers.pop())
    rebuild(f"{chroot}-new", *data_dirs(own_cluster))
    restart(own_cluster, f"{chroot}-new")
    assert {p.leader_id for p in partitions_of(own_cluster, "kept")} == {-1}
    run(CLI, "topics", "elect", "kept", "--accept-loss", "-b", own_cluster.address)
    write(own_cluster, "kept", [b"b"])
    assert_holds(own_cluster, "kept", [b"a", b"b"])


def test_newest_copy_wins_and_an_older_zookeeper_is_refused(own_cluster, chroot, tmp_path):
    first = own_cluster.brokers[0]
    wait_for_copies(own_cluster, b"")
    old = shutil.copy(first.data_dir / COPY, tmp_path / "old")
    create(own_cluster, "newer", 3)
    wait_for_copies(own_cluster, b"newer")
    kill(own_cluster)
    assert "1 topics" in rebuild(f"{chroot}-new", old, first.data_dir, old).stderr
    restart(own_cluster, f"{chroot}-new")
    assert first.stop() == 0
    rebuild(f"{chroot}-backup", old)
    with Controller(tmp_path / "restored", f"{chroot}-backup"):
        first.zookeeper = f"{chroot}-backup"
        refused_start(first, "older", "--rebuild-from")


def test_bad_rebuilds_are_refused_and_change_nothing(own_cluster, cluster, chroot, tmp_path):
    create(own_cluster, "t", 3)
    wait_for_copies(own_cluster, b"")
    wait_for_copies(cluster, b"")
    good = own_cluster.brokers[0].data_dir
    whole = (good / COPY).read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-1])
    (tmp_path / "flipped").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    for zookeeper, path, words in [
        (chroot, good, "already holds a cluster's metadata"),
        (f"{chroot}-new", tmp_path / "cut", "cut: it is damaged"),
        (f"{chroot}-new", tmp_path / "flipped", "flipped: it is damaged"),
        (f"{chroot}-new", good / "identity", f"not a {COPY} file"),
        (f"{chroot}-new", tmp_path, f"{COPY}: No such file"),
        (f"{chroot}-new", cluster.brokers[0].data_dir, "another cluster"),
    ]:
        done = rebuild(zookeeper, good, path, check=False)
        assert done.returncode == 1 and words in done.stderr.splitlines()[-1], done.stderr
    create(own_cluster, "undisturbed", 1)
    assert "standing by" not in own_cluster.controller.log()
    rebuild(f"{chroot}-new", good)


def test_copy_catches_up_after_it_could_not_be_written(own_cluster):
    first = own_cluster.brokers[0]
    wait_for_copies(own_cluster, b"")
    obstacle = first.data_dir / f"{COPY}.new"
    wait_for(lambda: not obstacle.exists(), "the last write to end")
    obstacle.mkdir()
    create(own_cluster, "meanwhile", 3)
    write(own_cluster, "meanwhile", [b"a"])
    wait_for(lambda: "falling behind" in first.log(), "the warning")
    obstacle.rmdir()
    wait_for_copies(own_cluster, b"meanwhile")
