"""Which addresses clients are told, and `millrace cluster check` and `health`."""

import json
import signal
import socket

import pytest
from disks import needs_root
from faults.site import Machine, ip, private_network
from harness import CLI, Broker, Controller, ZooKeeper, free_port, kafka_jars, run, wait_for
from kafka_client import Client, only

LISTENER_NOT_FOUND = 72
PROTOCOLS = "INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT"


def millrace(address, *words, **options):
    return run(CLI, *words, "-b", address, text=True, **options)


def told(address):
    """Each broker's address, which both requests must give alike."""
    with Client(address) as client:
        listed = {b.node_id: (b.host, b.port) for b in client.call("Metadata", topics=[]).brokers}
        described = client.call("DescribeCluster").brokers
        assert {b.broker_id: (b.host, b.port) for b in described} == listed
        return listed


def coordinator(address):
    def find():
        found = only(client.call("FindCoordinator", coordinator_keys=["g"]).coordinators)
        return not found.error_code and found

    with Client(address) as client:
        found = wait_for(find, "a coordinator")
        return found.node_id, (found.host, found.port)


def cli_brokers(address):
    brokers = json.loads(millrace(address, "cluster", "--json").stdout)["brokers"]
    return {broker["id"]: broker["host"] for broker in brokers}


def health(address, *flags):
    done = millrace(address, "cluster", "health", *flags, check=False)
    return done.returncode, done.stdout + done.stderr


def with_two_listeners(broker):
    """The inside one is on broker.port, and comes second so that only its name marks it."""
    broker.outside_port = free_port()
    broker.outside = f"127.0.0.2:{broker.outside_port}"
    broker.arguments = ["--listen", f"outside://{broker.outside}, INSIDE://{broker.address}"]
    broker.settings |= {
        "advertised.listeners": f"INSIDE://localhost:{broker.port}",
        "listener.security.protocol.map": PROTOCOLS,
        "inter.broker.listener.name": "inside",
    }
    return broker


@pytest.fixture
def trio(tmp_path, chroot, cleanup):
    """Three brokers with two listeners each, not yet started, and a running controller."""
    controller = cleanup.enter_context(Controller(tmp_path / "controller", chroot))
    brokers = [with_two_listeners(Broker(tmp_path / f"b{n}", None, chroot, n)) for n in (1, 2, 3)]
    for broker in brokers:
        broker.controller = controller
        cleanup.callback(broker.kill)
    return brokers


def start(brokers):
    for broker in brokers:
        broker.start()
    for broker in brokers:
        assert health(broker.address, "--wait", "--brokers", len(brokers)) == (0, "healthy\n")


def test_each_listener_gets_its_own_addresses(trio):
    start(trio)
    inside = {broker.id: ("localhost", broker.port) for broker in trio}
    outside = {broker.id: ("127.0.0.2", broker.outside_port) for broker in trio}
    for address, expected in [(trio[0].address, inside), (trio[1].outside, outside)]:
        assert told(address) == expected
        number, found = coordinator(address)
        assert found == expected[number]
    rows = json.loads(millrace(trio[0].outside, "cluster", "check", "--all", "--json").stdout)
    assert [(row["listener"], row["ok"]) for row in rows] == [
        ("INSIDE", True),
        ("OUTSIDE", True),
    ] * 3


def test_brokers_replicate_on_their_own_listener_and_check_names_the_broken_one(trio):
    dead = f"127.0.0.1:{free_port()}"
    for broker, wrong in zip(trio, [dead, trio[0].outside, trio[2].address], strict=True):
        broker.settings["advertised.listeners"] += f",OUTSIDE://{wrong}"
    start(trio)
    millrace(trio[0].address, "topics", "create", "t", "--config", "min.insync.replicas=3")
    millrace(trio[0].address, "produce", "t", input="copied\n")

    done = millrace(trio[0].outside, "cluster", "check", check=False)
    assert done.returncode == 1
    causes = ["Connection refused", "broker 1 answers there", "its listener INSIDE answers there"]
    for line, cause in zip(done.stderr.splitlines(), causes, strict=True):
        assert cause in line
        assert "advertised.listeners" in line
    assert millrace(trio[0].address, "cluster", "check").stderr.count("note:") == 3
    assert millrace(trio[0].address, "cluster", "check", "--all", check=False).returncode == 1
    assert health(trio[0].outside, "--this-broker")[0] == 0


def test_broker_without_the_listener_is_left_out(trio):
    trio[2].arguments = ["--listen", f"INSIDE://{trio[2].address}"]
    start(trio)
    millrace(trio[0].address, "topics", "create", "t", "--replica-assignment", "3")
    assert set(told(trio[0].outside)) == {1, 2}
    with Client(trio[0].outside) as client:
        partition = only(client.describe("t").partitions)
        assert (partition.leader_id, partition.error_code) == (-1, LISTENER_NOT_FOUND)
    done = millrace(trio[0].outside, "cluster", "check", check=False)
    assert done.returncode == 1
    assert "broker 3 has no listener OUTSIDE" in done.stderr


def test_check_finds_another_cluster(own_broker, standalone):
    own_broker.settings["advertised.listeners"] = standalone.address
    done = millrace(own_broker.start().address, "cluster", "check", check=False)
    assert done.returncode == 1
    assert "another cluster" in done.stderr


def test_check_and_health_work_on_kafka(kafka):
    millrace(kafka.address, "cluster", "check", "-X", "protocol=kafka")
    assert health(kafka.address, "--wait", "-X", "protocol=kafka") == (0, "healthy\n")


def test_health_follows_the_cluster(trio):
    one, two, three = trio
    assert health(one.address)[0] == 1
    start(trio)
    millrace(one.address, "topics", "create", "t")
    millrace(one.address, "topics", "create", "lone", "--replica-assignment", "2")
    assert health(one.address, "--brokers", "4") == (
        3,
        "degraded\nmillrace: live brokers: 3 of 4\n",
    )

    three.stop()
    wait_for(lambda: "out of sync: 1, such as t-0" in health(one.address)[1], "the replica to go")
    assert health(one.address, "--wait=1")[0] == 3
    assert health(one.address, "--this-broker")[0] == 0
    three.launch()
    assert health(three.address, "--wait")[0] == 0
    with Client(three.address) as client:
        assert len(only(client.describe("t").partitions).isr_nodes) == 3

    two.kill()
    wait_for(lambda: health(one.address)[0] == 4, "a partition to be offline")
    report = json.loads(health(one.address, "--json")[1])
    assert report["health"] == "offline"
    assert "lone-0" in report["problems"][0]
    two.launch()
    assert health(one.address, "--wait")[0] == 0

    one.controller.kill()
    wait_for(lambda: "no controller" in health(one.address)[1], "the controller to be missed")
    assert health(one.address, "--this-broker")[0] == 3


def test_health_of_controllers(tmp_path, cleanup):
    zookeeper = cleanup.enter_context(ZooKeeper(tmp_path / "zookeeper"))
    active, standby = [
        cleanup.enter_context(Controller(tmp_path / name, zookeeper.address)) for name in "ab"
    ]
    for controller in (active, standby):
        assert health(controller.address, "--controller") == (0, "healthy\n")
    assert "this is a controller" in health(active.address)[1]
    assert health(active.address, "--controller", "--brokers", "1")[0] == 2
    zookeeper.kill()
    for controller in (active, standby):
        wait_for(lambda c=controller: health(c.address, "--controller")[0] == 3, "the loss")


def test_frozen_broker_is_unreachable(own_broker):
    assert health(own_broker.start().address, "--this-broker") == (0, "healthy\n")
    own_broker.send_signal(signal.SIGSTOP)
    assert health(own_broker.address, "-X", "socket.connection.setup.timeout.ms=200")[0] == 1


@pytest.fixture
def network(cleanup):
    """Loopback and a switch, with both kinds of address, that nothing outside can reach."""
    kafka_jars()
    cleanup.enter_context(private_network())


@needs_root
@pytest.mark.usefixtures("network")
@pytest.mark.parametrize(
    ("host", "ways_in"),
    [("", ["127.0.0.9", "::1"]), ("[::]", ["127.0.0.9", "::1"]), ("0.0.0.0", ["10.0.0.254"])],
)
def test_with_none_advertised_a_client_gets_the_address_it_came_in_on(own_broker, host, ways_in):
    own_broker.arguments = ["--listen", f"{host}:{own_broker.port}"]
    own_broker.start()
    for way in ways_in:
        address = f"[{way}]:{own_broker.port}" if ":" in way else f"{way}:{own_broker.port}"
        assert cli_brokers(address) == {0: way}
        millrace(address, "produce", "t", input="x\n")
    with socket.socket(socket.AF_INET6) as probe:
        assert (probe.connect_ex(("::1", own_broker.port)) == 0) == ("::1" in ways_in)


@needs_root
@pytest.mark.usefixtures("network")
def test_machines_with_several_networks_and_nothing_advertised(tmp_path, cleanup):
    """Every machine also has the same address on a bridge of its own, as Docker gives it."""
    ip([], "address add 10.1.0.254/24 dev switch", "address add fd00::fe/64 dev switch nodad")
    zookeeper = cleanup.enter_context(ZooKeeper(tmp_path / "zookeeper", host="10.0.0.254"))
    servers = [Controller(tmp_path / "controller", zookeeper.address)]
    servers += [Broker(tmp_path / f"b{n}", None, zookeeper.address, n) for n in (1, 2)]
    for number, server in zip((9, 1, 2), servers, strict=True):
        machine = cleanup.enter_context(Machine(server.home / "machine"))
        machine.plug_in(number)
        ip(
            machine.enter,
            f"address add 10.1.0.{number}/24 dev eth0",
            f"address add fd00::{number}/64 dev eth0 nodad",
            "link add docker0 up type bridge",
            "address add 172.17.0.1/16 dev docker0",
        )
        server.host, server.wrapper = machine.host, machine.enter
        server.arguments = ["--listen", f":{server.port}"]
        cleanup.enter_context(server)

    first = servers[1]
    assert health(first.address, "--wait", "--brokers", "2")[0] == 0
    millrace(first.address, "topics", "create", "t", "--config", "min.insync.replicas=2")
    for way, prefix in [("10.0.0.1", "10.0.0."), ("10.1.0.1", "10.1.0."), ("[fd00::1]", "fd00::")]:
        address = f"{way}:{first.port}"
        assert cli_brokers(address) == {1: f"{prefix}1", 2: f"{prefix}2"}
        millrace(address, "cluster", "check")
        millrace(address, "produce", "t", input="x\n")
    for way in ("127.0.0.1", "172.17.0.1"):
        check = [CLI, "cluster", "check", "--json", "-b", f"{way}:{first.port}"]
        rows = json.loads(run(*first.wrapper, *check).stdout)
        assert [row["address"] for row in rows] == [f"{way}:{first.port}", servers[2].address]


@needs_root
@pytest.mark.usefixtures("network")
def test_cluster_on_ipv6(tmp_path, cleanup):
    zookeeper = cleanup.enter_context(ZooKeeper(tmp_path / "zookeeper"))
    servers = [Controller(tmp_path / "controller", zookeeper.address)]
    servers += [Broker(tmp_path / f"b{n}", None, zookeeper.address, n) for n in (1, 2)]
    for server in servers:
        server.host = "[::1]"
        server.is_ready = lambda server=server: "ready on [::1]:" in server.log()
        cleanup.enter_context(server)
    address = servers[1].address
    assert health(address, "--wait", "--brokers", "2")[0] == 0
    millrace(address, "topics", "create", "t", "--config", "min.insync.replicas=2")
    run("kcat", "-P", "-b", address, "-t", "t", input=b"six\n")
    assert millrace(address, "consume", "t", "--from-beginning", "-e").stdout == "six\n"
