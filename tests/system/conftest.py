"""Servers as fixtures. Tests share one of each kind, and keep apart by using their own topics.

A test that stops, breaks or configures a server makes its own: see `own_broker` and `own_cluster`.
"""

import contextlib
import itertools
import re
import shutil

import pytest
from harness import CLI, Broker, Cluster, Kafka, ZooKeeper

pytest.register_assert_rewrite(
    "batches",
    "checker",
    "cleaning",
    "expect",
    "groups",
    "kafka_client",
    "kafka_codec",
    "replicas",
    "shell",
    "traffic",
    "transactions",
)

import transactions  # noqa: E402
from cleaning import PROMPT_CLEANING  # noqa: E402
from groups import PROMPT_KAFKA, SHORT_SESSIONS, Group  # noqa: E402
from kafka_client import Client  # noqa: E402
from shell import Shell  # noqa: E402
from sites import Site  # noqa: E402

_serial = itertools.count()
KEEP_OLD = {"log.retention.ms": -1}  # Tests write records with old timestamps.


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the marks.
def pytest_collection_modifyitems(items):
    """Gives a worker whole files, and one worker all that needs the shared Kafka.

    Each worker has its own shared servers. Kafka is costly to start, and its tests are the longest
    share, so they go first.
    """

    def group(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        servers = [str(parameters.get(name)).partition("-")[0] for name in ("either", "site")]
        return "kafka" if "kafka" in (*item.fixturenames, *servers) else item.path.stem

    items.sort(key=lambda item: group(item) != "kafka")
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("shared")
    yield home
    remove_data(home)


@pytest.fixture(scope="session")
def zookeeper(shared_home):
    with ZooKeeper(shared_home / "zookeeper") as server:
        yield server


@pytest.fixture(scope="session")
def kafka(shared_home):
    """Real Kafka, as one node."""
    prompt = PROMPT_KAFKA | transactions.PROMPT_KAFKA | PROMPT_CLEANING
    with Kafka(shared_home / "kafka", KEEP_OLD | prompt) as server:
        yield server


@pytest.fixture(scope="session")
def standalone(shared_home):
    """Has two loops even on a small machine, so that one client's write wakes another loop."""
    settings = KEEP_OLD | SHORT_SESSIONS | {"num.network.threads": 2}
    with Broker(shared_home / "standalone", settings) as broker:
        yield broker
        assert broker.stop() == 0, broker.log()


@pytest.fixture(scope="session")
def cluster(shared_home, zookeeper):
    """A controller and three brokers."""
    with Cluster(shared_home, f"{zookeeper.address}/shared", KEEP_OLD) as running:
        yield running
        for server in reversed(running.servers):
            assert server.stop() == 0, server.log()


@pytest.fixture(scope="session", params=["standalone", "cluster"])
def millrace(request):
    """Runs a test on both ways of deploying Millrace. Either has an `address`."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["kafka", "standalone"])
def either(request):
    """Runs a test on real Kafka, which proves it right, and on our broker."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["kafka-kafka", "standalone-kafka", "standalone-native", "cluster-native"])
def site(request):
    """For libmillrace: each server, in each protocol that it speaks."""
    server, protocol = request.param.split("-")
    return Site(request.getfixturevalue(server), protocol)


@pytest.fixture
def client(either):
    """A connection in Kafka's protocol: to real Kafka, and then to our broker."""
    with Client(either.address) as connection:
        yield connection


@pytest.fixture
def topic(request):
    """A topic name that no other test uses. The topic is not created."""
    return f"{re.sub(r'[^a-z0-9]+', '-', request.node.originalname)[5:60]}-{next(_serial)}"


@pytest.fixture
def group(either, topic):
    """A consumer group that does not exist yet: on real Kafka, and then on our broker."""
    with Group(either.address, topic) as connected:
        yield connected


@pytest.fixture
def cleanup(tmp_path):
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        stack.callback(remove_data, tmp_path)
        yield stack


@pytest.fixture
def link(tmp_path):
    """Gives the CLI the name of one of Kafka's tools."""

    def make(name):
        path = tmp_path / name
        if not path.exists():
            path.symlink_to(CLI)
        return path

    return make


@pytest.fixture
def shell(either, cleanup):
    """The CLI: against real Kafka, and then against our broker."""
    return Shell(either, cleanup)


@pytest.fixture
def own_broker(tmp_path, cleanup):
    """A standalone broker for this test alone, not yet started."""
    broker = Broker(tmp_path / "broker")
    cleanup.callback(broker.kill)
    return broker


@pytest.fixture
def chroot(zookeeper):
    """The address of an empty corner of the shared ZooKeeper."""
    return f"{zookeeper.address}/own-{next(_serial)}"


@pytest.fixture
def own_cluster(tmp_path, cleanup, chroot):
    """A running cluster for this test alone."""
    return cleanup.enter_context(Cluster(tmp_path, chroot))


def remove_data(home):
    """Data directories are large. The logs beside them stay, to explain a failure."""
    for data in home.glob("*/data"):
        shutil.rmtree(data)
