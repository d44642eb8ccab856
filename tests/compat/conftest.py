"""A cluster of three brokers: Millrace's or, to prove a test right, Kafka's."""

import contextlib
import itertools
import os
import re
import shutil

import pytest
from harness import Cluster, Fleet, Kafka, ZooKeeper

_serial = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--kafka", action="store_true", help="run against real Kafka instead")


class KafkaCluster(Fleet):
    def __init__(self, home):
        settings = {"min.insync.replicas": 2, "transaction.state.log.min.isr": 2}
        settings |= {"broker.session.timeout.ms": 6000, "group.initial.rebalance.delay.ms": 0}
        for topic in ("offsets.topic", "transaction.state.log"):
            settings |= {f"{topic}.replication.factor": 3, f"{topic}.num.partitions": 3}
        controller = Kafka(home / "controller", settings, roles="controller")
        self.brokers = [
            Kafka(home / f"broker-{n}", settings, roles="broker", node_id=n, controller=controller)
            for n in (1, 2, 3)
        ]
        self.servers = [controller, *self.brokers]


@pytest.fixture(scope="session")
def site(request, tmp_path_factory):
    """A test that kills a broker starts it again."""
    home = tmp_path_factory.mktemp("site")
    with contextlib.ExitStack() as stack:
        if request.config.getoption("kafka"):
            cluster = KafkaCluster(home)
        else:
            cluster = Cluster(home, stack.enter_context(ZooKeeper(home / "zookeeper")).address)
        stack.enter_context(cluster)
        yield cluster
        assert all(server.running for server in cluster.servers), f"a server has died: see {home}"
    for data in home.glob("*/data"):
        shutil.rmtree(data)


@pytest.fixture
def address(site):
    return ",".join(broker.address for broker in site.brokers)


@pytest.fixture
def topic(request):
    """A name that no other test uses. The topic is not created."""
    words = re.sub(r"[^a-z0-9]+", "-", request.node.originalname)[5:40]
    return f"{words}-{os.getpid()}-{next(_serial)}"


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack
