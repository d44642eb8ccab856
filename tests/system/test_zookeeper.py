"""Real ZooKeeper: an ensemble, standby controllers, credentials, and metadata of great size."""

import contextlib
import signal
import time

import pytest
from expect import refused_start
from harness import Broker, Cluster, Controller, Ensemble, ZooKeeper, wait_for
from kafka_client import BROKER_RESOURCE, Client, Error, only
from libmillrace import Admin
from test_cluster import SHORT_SESSION, wait_for_admin
from traffic import Traffic, create, partitions_of, wait_until_in_sync
from zookeeper_client import GET_DATA, NO_AUTH, ZooKeeperClient

PASSWORD = "open: sesame"
CREDENTIAL = f"millrace:{PASSWORD}"
LOCKED = {"zookeeper.credential": CREDENTIAL}


def is_active(controller):
    roles = [line for line in controller.log().splitlines() if "active" in line or "by:" in line]
    return controller.running and roles and roles[-1].endswith("this controller is active")


def active_among(controllers):
    return only(wait_for(lambda: [c for c in controllers if is_active(c)], "an active controller"))


def topic_names(broker):
    with Admin(f"bootstrap.servers={broker.address}") as admin:
        return admin.topics()


def leader_epochs(broker, topic):
    return [p.leader_epoch for p in partitions_of(broker, topic)]


def test_ensemble_loses_its_leader_under_load(tmp_path, cleanup):
    ensemble = cleanup.enter_context(Ensemble(tmp_path))
    cluster = cleanup.enter_context(Cluster(tmp_path, f"{ensemble.address}/a/b", LOCKED, LOCKED))
    create(cluster, "t", 3)
    epochs = leader_epochs(cluster, "t")
    with Traffic(cluster.address, "t", 3) as traffic:
        for reign in range(2):
            traffic.wait_for_flow()
            leader = ensemble.leader()
            leader.kill()
            wait_for_admin(cluster, f"reign-{reign}")
            leader.start()
        assert leader_epochs(cluster, "t") == epochs  # Nobody was fenced.
        cluster.brokers[2].kill()
        traffic.wait_for_flow()


def test_each_standby_takes_over_in_turn(tmp_path, cleanup, chroot):
    cluster = cleanup.enter_context(Cluster(tmp_path, chroot, None, SHORT_SESSION))
    controllers = [cluster.controller] + [
        cleanup.enter_context(Controller(tmp_path / f"standby-{n}", chroot, SHORT_SESSION))
        for n in range(3)
    ]
    create(cluster, "t", 3)
    with Traffic(cluster.address, "t", 3) as traffic:
        for reign, ending in enumerate(["stop", "kill", "stop"]):
            getattr(active_among(controllers), ending)()
            wait_for_admin(cluster, f"reign-{reign}")
        cluster.brokers[2].kill()
        traffic.wait_for_flow()
    assert len(topic_names(cluster)) == 1 + 3 * 3


def test_zombie_controller_changes_nothing(tmp_path, cleanup, chroot):
    """It wakes with a request to serve, and with every broker's connection closed."""
    cluster = cleanup.enter_context(Cluster(tmp_path, chroot, None, SHORT_SESSION))
    zombie = cluster.controller
    standby = cleanup.enter_context(Controller(tmp_path / "standby", chroot))
    create(cluster, "t", 3)
    zombie.send_signal(signal.SIGSTOP)
    with Client(cluster.address) as client:
        assert client.try_create("late").error_code == Error.REQUEST_TIMED_OUT
    wait_for_admin(cluster, "second-reign")
    epochs = leader_epochs(cluster, "t")
    zombie.send_signal(signal.SIGCONT)
    wait_for(lambda: "another controller holds the post" in zombie.log(), "the zombie to yield")
    assert is_active(standby)
    assert standby.stop() == 0
    wait_for_admin(cluster, "third-reign")  # From what is stored.
    assert "late" not in topic_names(cluster)
    assert len(topic_names(cluster)) == 1 + 2 * 3
    assert leader_epochs(cluster, "t") == epochs


def test_sessions_that_expire_amid_changes_leave_nothing_half_done(tmp_path, cleanup):
    zookeeper = cleanup.enter_context(ZooKeeper(tmp_path / "zookeeper"))
    brief = {"zookeeper.session.timeout.ms": 1000}
    cluster = cleanup.enter_context(Cluster(tmp_path, f"{zookeeper.address}/m", brief, brief))
    third = cluster.brokers[2]
    create(cluster, "t", 6)
    with Traffic(cluster.address, "t", 6) as traffic:
        traffic.wait_for_flow()
        zookeeper.send_signal(signal.SIGSTOP)
        third.kill()  # The write that fences it gets no answer.
        wait_for(lambda: "cut off" in cluster.controller.log(), "the controller to resign")
        for server in cluster.servers[:3]:
            server.send_signal(signal.SIGSTOP)
        zookeeper.send_signal(signal.SIGCONT)
        with ZooKeeperClient(cluster.zookeeper) as nodes:
            owned = ["/controller", "/brokers/1", "/brokers/2"]
            wait_for(lambda: all(nodes.call(GET_DATA, path)[0] for path in owned), "the expiry")
            for server in cluster.servers[:3]:
                server.send_signal(signal.SIGCONT)
            traffic.wait_for_flow()
            third.start()
            wait_until_in_sync(cluster, "t")
            wait_for(lambda: set(owned) < set(nodes.walk("/brokers")) | {owned[0]}, "new nodes")
    assert "session expired" in cluster.controller.log()


def assert_closed(address):
    with ZooKeeperClient(address, CREDENTIAL) as member:
        paths = member.walk()
    assert {"", "/controller", "/fence", "/log/0", "/brokers/1"} < set(paths)
    for credential in None, "millrace:guess":
        with ZooKeeperClient(address, credential) as other:
            assert [path for path in paths if other.call(GET_DATA, path)[0] != NO_AUTH] == []
            assert [path for path in paths[1:] if other.delete(path) != NO_AUTH] == []


def test_credential_closes_every_node_and_is_never_shown(tmp_path, cleanup, chroot):
    saved = tmp_path / "credential"
    saved.write_bytes(f"\ufeff{CREDENTIAL}\r\n\r\n".encode())
    from_file = {"zookeeper.credential.file": saved}
    cluster = cleanup.enter_context(Cluster(tmp_path, f"{chroot}/one", LOCKED, from_file))
    create(cluster, "t", 3)
    assert_closed(cluster.zookeeper)
    with Client(cluster.address) as client:
        configs = client.describe_configs("1", BROKER_RESOURCE, include_synonyms=True).configs
    assert only([c for c in configs if c.name == "zookeeper.credential"]).is_sensitive
    assert "sesame" not in repr(configs) + "".join(server.log() for server in cluster.servers)
    with Controller(tmp_path / "neighbour", f"{chroot}/two"):
        pass

    for settings, words in [
        ({}, "need a credential; set zookeeper.credential.file"),
        ({"zookeeper.credential": "millrace:sesame"}, "the credential is wrong"),
        ({"zookeeper.credential": "sesame"}, "USER:PASSWORD"),
        ({"zookeeper.credential.file": tmp_path / "missing"}, "missing: No such file"),
        ({"zookeeper.credential.file": cluster.controller.log_path}, "must hold one line"),
        (LOCKED | from_file, "not both"),
    ]:
        for stranger in (
            Controller(tmp_path / "stranger", cluster.zookeeper, settings),
            Broker(tmp_path / "stranger", settings, cluster.zookeeper, 4),
        ):
            refused_start(stranger, words)
            assert "sesame" not in stranger.log()


def test_running_cluster_gains_a_credential_brokers_first(own_cluster):
    create(own_cluster, "t", 3)
    for server in [*own_cluster.brokers, own_cluster.controller]:
        assert server.stop() == 0
        server.settings |= LOCKED
        server.start()
    wait_for_admin(own_cluster, "later")
    assert_closed(own_cluster.zookeeper)


@contextlib.contextmanager
def timed(what):
    """Shown by pytest -s."""
    began = time.monotonic()
    yield
    print(f"\n{what}: {time.monotonic() - began:.2f} s")


def test_failover_of_many_partitions_takes_few_writes(tmp_path, cleanup, chroot):
    cluster = cleanup.enter_context(Cluster(tmp_path, chroot, None, SHORT_SESSION))
    cleanup.enter_context(Controller(tmp_path / "standby", chroot))
    admin = cleanup.enter_context(Admin(f"bootstrap.servers={cluster.address}"))
    nodes = cleanup.enter_context(ZooKeeperClient(chroot))
    create(cluster, "t", 12000)
    assert set(admin.leaders("t")) == {1, 2, 3}
    before = int(nodes.get("/fence").split()[2])
    with timed("new leaders for 4,000 of 12,000 partitions"):
        cluster.brokers[2].kill()
        wait_for(lambda: set(admin.leaders("t")) == {1, 2}, "new leaders")
    assert int(nodes.get("/fence").split()[2]) - before < 20
    with timed("an admin call after the controller's death, with a 2 s session"):
        cluster.controller.kill()
        admin.create("later")
    assert set(admin.leaders("t")) == {1, 2}
    with timed("the broker's return to 12,000 in-sync sets"):
        cluster.brokers[2].start()
        wait_until_in_sync(cluster, "t")


@pytest.mark.parametrize(("topics", "partitions"), [(50000, 1), (1, 100000)])
def test_metadata_far_past_zookeepers_request_limit(own_cluster, topics, partitions):
    names = [f"{n:05}".ljust(249, "x") for n in range(topics)]
    shape = {"num_partitions": partitions, "replication_factor": 1}
    with Client(own_cluster.address) as client:
        for at in range(0, topics, 10000):
            entries = [{"name": name, **shape} for name in names[at : at + 10000]]
            results = client.call("CreateTopics", 4, topics=entries, timeout_ms=60000).topics
            assert {result.error_code for result in results} == {Error.NONE}
    assert "lost the connection" not in own_cluster.controller.log()

    third = own_cluster.brokers[2]
    for server in own_cluster.controller, third:  # So that it all comes from ZooKeeper.
        assert server.stop() == 0
        server.start()
    assert topic_names(third) == names
    with Admin(f"bootstrap.servers={third.address}") as admin:
        assert len(admin.leaders(names[-1])) == partitions
    with ZooKeeperClient(own_cluster.zookeeper) as nodes:
        sizes = [len(nodes.get(path)) for path in nodes.walk("/log")]
    assert sum(sizes) > 1 << 20 and max(sizes) <= 256 << 10
