"""A start that cannot work ends with one line that names the cause."""

import signal
import socket

import pytest
from batches import batch
from expect import refused_start
from harness import Broker, Controller, free_port, run
from kafka_client import Client, only

# The keys that Kafka ships in its sample file, as an editor on Windows would save them.
KAFKA_PROPERTIES = """\ufeff# A single node
process.roles=broker,controller
node.id=7
controller.quorum.bootstrap.servers=localhost:{unused_port}

listeners=PLAINTEXT://{address},CONTROLLER://127.0.0.1:{unused_port}
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:{port},CONTROLLER://localhost:{unused_port}
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,\\
    SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs={data_dir}
num.partitions = 4
num.recovery.threads.per.data.dir=1
offsets.topic.replication.factor=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
#log.flush.interval.ms=1000
log.retention.hours=168
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
""".replace("\n", "\r\n")


@pytest.fixture(params=["broker", "controller"])
def server(request, tmp_path, cleanup):
    """Either program, not yet started."""
    if request.param == "broker":
        return request.getfixturevalue("own_broker")
    controller = Controller(tmp_path / "controller", request.getfixturevalue("chroot"))
    cleanup.callback(controller.kill)
    return controller


def test_help_and_version(server):
    program = server.command()[0]
    assert "--zookeeper" in run(program, "--help", text=True).stdout
    assert run(program, "--version", text=True).stdout.startswith(program.name)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_stops_it_cleanly(server, number):
    with Client(server.start().address):
        server.send_signal(number)
        assert server.wait() == 0


def test_port_in_use(server):
    with socket.create_server(("127.0.0.1", server.port)):
        refused_start(server, server.address, "in use", "--listen")
    server.start()


def test_unknown_flag(server):
    server.arguments = ["--lisen", "x"]
    refused_start(server, "--help")
    assert "--lisen" in server.log()


def test_missing_config_file(server):
    server.arguments = ["--config", server.home / "absent"]
    refused_start(server, "absent", "No such file")


def test_misspelt_setting_gets_file_line_and_nearest_name(own_broker):
    path = own_broker.home / "server.properties"
    path.write_text("# A comment\nnum.partitions=2\nlog.segmnet.bytes=2000000\n")
    own_broker.arguments = ["--config", path]
    refused_start(own_broker, f"{path}:3", "log.segmnet.bytes", "log.segment.bytes")
    assert not own_broker.data_dir.exists()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("num.partitions", "0"),
        ("num.partitions", "three"),
        ("log.sync.before.ack", "maybe"),
        ("ssl.keystore.location", "/etc/keystore.jks"),
        ("sasl.enabled.mechanisms", "PLAIN"),
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ],
)
def test_setting_that_we_cannot_honour(own_broker, key, value):
    own_broker.settings[key] = value
    refused_start(own_broker, key)


def test_kafkas_own_properties_file_loads(own_broker):
    path = own_broker.home / "server.properties"
    places = {name: getattr(own_broker, name) for name in ("address", "port", "data_dir")}
    path.write_text(KAFKA_PROPERTIES.format(unused_port=free_port(), **places))
    command = [own_broker.command()[0], "--standalone", "--config", path]
    own_broker.command = lambda: command
    with Client(own_broker.start().address) as client:
        broker = only(client.call("Metadata", topics=[]).brokers)
        assert (broker.node_id, broker.host, broker.port) == (7, "localhost", own_broker.port)
        assert len(client.describe("t", create=True).partitions) == 4
    assert (own_broker.data_dir / "journal").exists()
    assert own_broker.log().count("num.recovery.threads.per.data.dir") == 1


def test_auto_creation_can_be_turned_off(own_broker):
    own_broker.settings["auto.create.topics.enable"] = "false"
    with Client(own_broker.start().address) as client:
        assert client.describe("t", create=True).partitions == []
        assert client.call("Metadata", topics=None).topics == []


def test_data_dir_is_locked(own_broker, tmp_path):
    with Client(own_broker.start().address) as client:
        client.create("t")
        client.append("t", batch(b"before"))
        second = Broker(tmp_path / "second")
        second.data_dir = own_broker.data_dir
        refused_start(second, str(own_broker.data_dir), "--data-dir")
        client.append("t", batch(b"after"))
    own_broker.kill()
    with second, Client(second.address) as client:
        assert client.values("t") == [b"before", b"after"]


def test_data_dir_is_a_file(own_broker):
    own_broker.data_dir = own_broker.log_path
    refused_start(own_broker, str(own_broker.log_path))


def test_unreachable_zookeeper_is_named(server):
    server.zookeeper = f"127.0.0.1:{free_port()}"
    server.settings["zookeeper.connection.timeout.ms"] = 1000
    refused_start(server, "ZooKeeper", server.zookeeper, "--zookeeper")
