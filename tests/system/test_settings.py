"""Settings from files as people save them, and from the variables of Kafka's container images."""

import os
import random

import pytest
from harness import BUILD, ROOT, Broker, Controller, free_port, run
from harness.kafka import java_program
from kafka_client import Client, only

BROKER = BUILD / "broker/millrace-broker"
CONTROLLER = BUILD / "controller/millrace-controller"

SAVED_FILES = [
    "a=1\r\nb : 2\r\nc 3\rd\t=\t4",
    "# note \\\na=1\n! note\n  b=2 # no note",
    "a=1,\\\r\n    2,\\\n\t#3\nb=\\\n\nc",
    "a\\ b\\:c\\==d\\\\\ne=\\u00e9\\u20AC\\ud83d\\ude00é\\t\\q",
    "a==1\nb=:2\nc = = 3\na=last\\",
    "log.dirs=C:\\users\\kafka",
]
PIECES = [*"ab=: \t\f#!\\\\\n\n\rtné", "\r\n", "\\\n", "\\\r\n", "\\u0041", "\\u20ac"]


def parse(line):
    """Kafka trims what Java reads. A lone backslash gives Java an entry of nothing at all."""
    if line.endswith("refused"):
        return None
    pairs = [
        [bytes.fromhex(half).rstrip(b" \t") for half in pair.split("=")] for pair in line.split()
    ]
    return {key: value for key, value in pairs if key}


@pytest.fixture(scope="module")
def read_by_java(tmp_path_factory):
    """The names of Kafka's settings, and for each of many files the line that Java prints."""
    home, dice = tmp_path_factory.mktemp("properties"), random.Random(1)
    texts = SAVED_FILES + ["".join(dice.choices(PIECES, k=dice.randrange(16))) for _ in range(3000)]
    paths = [home / str(number) for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    source = ROOT / "tests/system/PrintSettings.java"
    printed = run(*java_program(source), *paths, text=True).stdout
    names, *lines = printed.splitlines()
    return names.split(), dict(zip(paths, lines, strict=True))


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"], ids=["plain", "byte-order mark"])
def test_files_read_as_in_java(read_by_java, tmp_path, mark):
    expected = read_by_java[1]
    for path in expected:
        (tmp_path / path.name).write_bytes(mark + path.read_bytes())
    names = [path.name for path in expected]
    ours = run(BUILD / "tests/unit/print_properties", *names, cwd=tmp_path, text=True).stdout
    for (path, javas), line in zip(expected.items(), ours.splitlines(), strict=True):
        assert parse(line) == parse(javas), path.read_bytes()


def check(*arguments, program=BROKER, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("KAFKA_")} | variables
    return run(program, "--check-config", *arguments, env=environment, check=False, text=True)


def test_no_setting_of_kafkas_is_unknown(read_by_java):
    assert len(read_by_java[0]) > 300
    for name in read_by_java[0]:
        assert "unknown setting" not in check("--standalone", "--set", f"{name}=1").stderr


# The keys that Kafka 3.9 sets in its two sample files.
COMMON_SAMPLE = """
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=/tmp/kafka-logs
num.partitions=1
num.recovery.threads.per.data.dir=1
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.retention.hours=168
log.retention.check.interval.ms=300000
"""
ZOOKEEPER_SAMPLE = """broker.id=0
zookeeper.connect=localhost:2181
zookeeper.connection.timeout.ms=18000
group.initial.rebalance.delay.ms=0"""
KRAFT_SAMPLE = """process.roles=broker,controller
node.id=1
controller.quorum.voters=1@localhost:9093
listeners=PLAINTEXT://:9092,CONTROLLER://:9093
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,\
SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
log.segment.bytes=1073741824"""


@pytest.mark.parametrize(
    ("sample", "program", "flags", "port"),
    [
        (ZOOKEEPER_SAMPLE, BROKER, [], 9092),
        (ZOOKEEPER_SAMPLE, CONTROLLER, [], 9093),
        (KRAFT_SAMPLE, BROKER, ["--standalone"], 9092),
        (KRAFT_SAMPLE, CONTROLLER, ["--zookeeper", "localhost"], 9093),
    ],
    ids=["zookeeper-broker", "zookeeper-controller", "kraft-broker", "kraft-controller"],
)
def test_samples_of_kafka_3_9_load(tmp_path, sample, program, flags, port):
    (tmp_path / "f").write_text(sample + COMMON_SAMPLE)
    done = check("--config", tmp_path / "f", *flags, program=program)
    assert (done.returncode, done.stdout) == (0, f"127.0.0.1:{port}\n"), done.stderr


TWO = "listener.security.protocol.map=A:PLAINTEXT, b : plaintext\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("replica.lag.time.max.mss=1", "the nearest is replica.lag.time.max.ms"),
        ("Num.Partitions=1", "the nearest is num.partitions"),
        ("num.partitions=\\\n 3x", "num.partitions must be a whole number"),
        ("log.dirs=/a,/b", "one directory"),
        ("log.dirs=C:\\users", "write a backslash as"),
        ("listeners=localhost:99999", "is not an address"),
        ("listeners=::1:9092", "IPv6 host in brackets"),
        ('listeners="PLAINTEXT://:9092"', "is not an address"),
        ("advertised.listeners=PLAINTEXT://a b:1", "is not an address"),
        ("listeners=SSL://:1", "SSL asks for TLS"),
        ("listeners=PLAINTEXT://:1,sasl_plaintext://:2", "SASL_PLAINTEXT asks for TLS or SASL"),
        ("listener.security.protocol.map=A:SASL_SSL\nlisteners=A://:1", "A asks for TLS"),
        ("listener.security.protocol.map=PLAINTEXT:SSL\nlisteners=:1", "PLAINTEXT asks for TLS"),
        ("listener.security.protocol.map=A:PLAINTXT", "write NAME:PROTOCOL"),
        ("listeners=INSIDE://:1", "add INSIDE:PLAINTEXT"),
        ("listeners=:1,:2", "two listeners named PLAINTEXT"),
        ("listeners=CONTROLLER://:1", "none for clients"),
        (f"listeners=A://:1,B://localhost:1\n{TWO}", "port 1 to both A and B"),
        (f"listeners=A://:1,B://:2\n{TWO}", "set inter.broker.listener.name"),
        (f"advertised.listeners=B://h:1\nlisteners=A://:1\n{TWO}", "B, which is not in listeners"),
        ("inter.broker.listener.name=INSIDE", "not a broker's listener"),
    ],
)
def test_bad_setting_gets_file_and_line(tmp_path, text, words):
    (tmp_path / "f").write_text(f"# A title\n\n{text}\n", newline="\r\n")
    done = check("--standalone", "--config", tmp_path / "f")
    assert done.returncode == 2
    assert f"{tmp_path}/f:3: " in done.stderr
    assert words in done.stderr


def test_file_in_utf16_is_named(tmp_path):
    (tmp_path / "f").write_text("num.partitions=1", encoding="utf-16")
    assert "save it as UTF-8" in check("--standalone", "--config", tmp_path / "f").stderr


NOT_SETTINGS = {
    "KAFKA_HEAP_OPTS": "-Xmx1g",
    "KAFKA_OPTS": "-Dpassword=hidden",
    "KAFKA_JMX_PORT": "9101",
    "KAFKA_LOG4J_ROOT_LOGLEVEL": "WARN",
    "KAFKA_CONFLUENT_LICENSE_TOPIC_REPLICATION_FACTOR": "1",
    "KAFKA_ENABLE_KRAFT": "no",
    "KAFKA_CREATE_TOPICS": "a:1:1",
    "KAFKA_NUM_PARTITIONS": "",
    "KAFKA_PORT": "tcp://10.0.0.1:1",
    "KAFKA_PORT_9092_TCP_PORT": "9092",
    "KAFKA_SSL_SERVICE_HOST": "10.0.0.1",
    "KAFKA_SSL_PORT": "tcp://10.0.0.1:1",
}


def test_variables_that_are_no_settings_are_passed_over():
    done = check("--from-env", **NOT_SETTINGS)
    assert (done.returncode, done.stdout) == (0, "127.0.0.1:9092\n"), done.stderr
    assert "KAFKA_HEAP_OPTS" in done.stderr
    assert "hidden" not in done.stderr


def test_variables_beat_the_file_and_lose_to_flags(tmp_path):
    (tmp_path / "f").write_text("listeners=:1")
    file = ["--standalone", "--config", tmp_path / "f"]
    plain = {"KAFKA_LISTENERS": ":2"}
    for port, done in [
        (1, check(*file, **plain)),
        (1, check("--from-env", *file)),
        (2, check("--from-env", *file, **plain)),
        (3, check("--from-env", *file, KAFKA_CFG_LISTENERS=":3", **plain)),
        (4, check("--listen", ":4", "--from-env", *file, **plain)),
    ]:
        assert done.stdout == f"127.0.0.1:{port}\n", done.stderr


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("KAFKA_ADVERTISED_LISTENER", "PLAINTEXT://a:1", "the nearest is advertised.listeners"),
        ("KAFKA_CFG_NUM_PARTITIONS", "many", "whole number"),
        ("KAFKA_LISTENERS", "INSIDE://:1", "add INSIDE:PLAINTEXT"),
        ("KAFKA_ADVERTISED_LISTENERS", "SSL://a:1", "asks for TLS"),
        ("KAFKA_ADVERTISED_PORT", "x", "must be a port"),
        ("KAFKA_SSL_KEYSTORE_LOCATION", "/k", "security setting"),
        ("KAFKA_ZOOKEEPER_PROTOCOL", "SASL", "security setting"),
        ("KAFKA_ZOOKEEPER_CONNECT", "zk:x", "not a ZooKeeper address"),
        ("KAFKA_CONTROLLER_QUORUM_VOTERS", "1@a:1,2@b:1", "set KAFKA_ZOOKEEPER_CONNECT"),
        ("KAFKA_CFG_PROCESS_ROLES", "broker", "set KAFKA_ZOOKEEPER_CONNECT"),
    ],
)
def test_bad_variable_is_named(name, value, words):
    done = check("--from-env", "--data-dir", "d", **{name: value})
    assert done.returncode == 2
    assert f"ERROR {name}" in done.stderr
    assert words in done.stderr


def from_environment(server, variables, *flags):
    program = server.command()[0]
    server.wrapper = ["env", *(f"{name}={value}" for name, value in variables.items())]
    server.command = lambda: [program, "--from-env", *flags]
    server.is_ready = lambda: "ready on " in server.log()
    return server


COMPOSE_FILES = {
    "confluent": {
        "KAFKA_BROKER_ID": "7",
        "KAFKA_ZOOKEEPER_CONNECT": "{zookeeper}",
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT",
        "KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://127.0.0.2:{other},HOST://localhost:{port}",
        "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
        "KAFKA_JMX_HOSTNAME": "localhost",
    },
    "bitnami": {
        "KAFKA_CFG_ZOOKEEPER_CONNECT": "{zookeeper}",
        "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP": "CLIENT:PLAINTEXT,EXTERNAL:PLAINTEXT",
        "KAFKA_CFG_LISTENERS": "CLIENT://:{other},EXTERNAL://:{port}",
        "KAFKA_CFG_ADVERTISED_LISTENERS": "CLIENT://127.0.0.2:{other},EXTERNAL://localhost:{port}",
        "KAFKA_INTER_BROKER_LISTENER_NAME": "CLIENT",
    },
    "wurstmeister": {
        "KAFKA_ZOOKEEPER_CONNECT": "{zookeeper}",
        "KAFKA_ADVERTISED_HOST_NAME": "localhost",
        "KAFKA_PORT": "{port}",
    },
    "kraft": {
        "KAFKA_NODE_ID": "7",
        "KAFKA_PROCESS_ROLES": "broker,controller",
        "KAFKA_CONTROLLER_QUORUM_VOTERS": "7@localhost:{other}",
        "KAFKA_CONTROLLER_LISTENER_NAMES": "QUORUM",
        "KAFKA_LISTENERS": "PLAINTEXT://:{port},QUORUM://:{other}",
        "KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://localhost:{port}",
    },
}


@pytest.mark.parametrize(
    ("style", "number"),
    [("confluent", 7), ("bitnami", 1001), ("wurstmeister", 1001), ("kraft", 7)],
)
def test_compose_variables_start_a_broker(own_broker, chroot, tmp_path, cleanup, style, number):
    places = {"zookeeper": chroot, "port": own_broker.port, "other": free_port()}
    variables = {name: value.format(**places) for name, value in COMPOSE_FILES[style].items()}
    variables |= {"KAFKA_NUM_PARTITIONS": 3, "KAFKA_LOG_DIRS": own_broker.data_dir}
    if style != "kraft":
        cleanup.enter_context(from_environment(Controller(tmp_path / "c", chroot), variables))
    with Client(from_environment(own_broker, variables).start().address) as client:
        told = only(client.call("Metadata", topics=[]).brokers)
        assert (told.node_id, told.host, told.port) == (number, "localhost", own_broker.port)
        assert len(client.describe("t", create=True).partitions) == 3


def test_drawn_ids_differ_and_last(chroot, tmp_path, cleanup):
    cleanup.enter_context(Controller(tmp_path / "controller", chroot))
    variables = {"KAFKA_ZOOKEEPER_CONNECT": chroot, "KAFKA_LOG_DIRS": "data"}
    first, second, third = [
        from_environment(broker, variables, "--listen", broker.address)
        for broker in (Broker(tmp_path / name) for name in "abc")
    ]
    cleanup.enter_context(Broker(tmp_path / "numbered", zookeeper=chroot, broker_id=1002))
    for broker, number in [(first, 1001), (second, 1003), (first, 1001), (third, 1004)]:
        with broker:
            assert f"broker {number} is ready" in broker.log()
