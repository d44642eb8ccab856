"""Kafka's command-line tools do their jobs."""

import json
import re

import pytest
import records
from confluent_kafka import Producer
from harness import kafka_tool, run, wait_for
from kafka_client import Client, only

GROUPS = "consumer.group.ConsumerGroupCommand"


@pytest.fixture
def tool(address):
    def call(name, *words, first=("--bootstrap-server", address)):
        done = run(*kafka_tool(name), *first, *words, text=True, timeout=300)
        assert "Exception" not in done.stdout, done.stdout  # Some fail with a status of 0.
        return done.stdout

    return call


@pytest.fixture
def filled(address, topic):
    """A topic of one partition that holds ten records, a second apart."""
    records.create(address, topic, 1, {"retention.ms": "-1"})
    records.write(address, topic, [("k", str(n), 1000 * (n + 1)) for n in range(10)])
    return topic


def rows(text, word):
    return [line.split() for line in text.splitlines() if word in line]


def test_topics(tool, topic):
    def topics(*words):
        return tool("TopicCommand", "--topic", topic, *words)

    topics("--create", "--partitions", 2, "--replication-factor", 3, "--config", "segment.ms=90000")
    topics("--alter", "--partitions", 4)
    description = topics("--describe")
    assert re.search(r"PartitionCount: 4\s+ReplicationFactor: 3\s.*segment.ms=90000", description)
    assert (
        len(re.findall(r"Leader: \d\s+Replicas: \d,\d,\d\s+Isr: \d,\d,\d\s+Elr: \s", description))
        == 4
    )
    topics("--delete")
    assert topic not in tool("TopicCommand", "--list")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("topics", "retention.ms"),
        ("groups", "consumer.session.timeout.ms"),
        ("brokers", "log.roll.ms"),
    ],
)
def test_configs(tool, filled, kind, key):
    def configs(*words):
        entity = ["--entity-default"] if kind == "brokers" else ["--entity-name", filled]
        return tool("ConfigCommand", "--entity-type", kind, *entity, *words)

    configs("--alter", "--add-config", f"{key}=55000")
    assert f"{key}=55000" in configs("--describe")
    assert f"{key}=55000" in tool("ConfigCommand", "--entity-type", kind, "--describe")
    configs("--alter", "--delete-config", key)
    assert f"{key}=" not in configs("--describe")


@pytest.mark.slow
def test_configs_of_one_broker(tool):
    described = tool("ConfigCommand", "--describe", "--all", "--broker", 2)
    assert "broker.id=2 " in described


def test_consumer_groups(tool, address, filled):
    def groups(*words):
        return tool(GROUPS, "--group", filled, *words)

    records.commit(address, filled, filled, [4])
    assert only(rows(groups("--describe"), f"{filled} {filled}"))[2:6] == ["0", "4", "10", "6"]
    groups(
        "--reset-offsets",
        "--topic",
        filled,
        "--to-datetime",
        "1970-01-01T00:00:08.000Z",
        "--execute",
    )
    assert records.committed(address, filled, filled, 1) == [7]
    groups("--delete")
    assert filled not in tool(GROUPS, "--list")


@pytest.mark.slow
def test_consumer_groups_with_a_member(tool, address, filled):
    def groups(*words):
        return only(rows(tool(GROUPS, "--group", filled, "--describe", *words), filled))

    with records.consumer_in(address, filled, {"client.id": "worker"}) as consumer:
        consumer.subscribe([filled])
        wait_for(lambda: consumer.poll(0.1) or consumer.assignment(), "an assignment")
        assert groups("--members")[2:] == ["/127.0.0.1", "worker", "1"]
        assert groups("--state")[-3:] == ["range", "Stable", "1"]
    records.commit(address, filled, filled, [4])
    tool(GROUPS, "--group", filled, "--delete-offsets", "--topic", filled)
    assert records.committed(address, filled, filled, 1)[0] < 0


def test_delete_records_and_get_offsets(tool, filled, tmp_path):
    def offset(time):
        return tool("GetOffsetShell", "--topic", filled, "--time", time).strip()

    plan = tmp_path / "plan.json"
    plan.write_text(
        json.dumps({"partitions": [{"topic": filled, "partition": 0, "offset": 3}], "version": 1})
    )
    assert "low_watermark: 3" in tool("DeleteRecordsCommand", "--offset-json-file", plan)
    assert [offset(time) for time in ("earliest", 5500)] == [f"{filled}:0:3", f"{filled}:0:5"]


def test_log_dirs(tool, address, filled):
    with (
        Client(address.partition(",")[0]) as client,
        Client(client.leader_address(filled, 0)) as leader,
    ):
        size = len(leader.fetch(filled, 0).records)
    report = json.loads(
        tool("LogDirsCommand", "--describe", "--topic-list", filled).splitlines()[-1]
    )
    held = [only(only(broker["logDirs"])["partitions"]) for broker in report["brokers"]]
    assert [(replica["partition"], replica["size"]) for replica in held] == [
        (f"{filled}-0", size)
    ] * 3


@pytest.mark.slow
def test_leader_election(tool, site, address, filled):
    def leader():
        with Client(other.address) as client:
            return client.leader_address(filled, 0)

    other = site.brokers[0]
    preferred = only([broker for broker in site.brokers if broker.address == leader()])
    other = next(broker for broker in site.brokers if broker is not preferred)
    preferred.stop()
    try:
        wait_for(lambda: leader() not in (None, preferred.address), "another leader")
    finally:
        preferred.start()
    records.wait_in_sync(address)
    words = ("--election-type", "preferred", "--topic", filled, "--partition", 0)
    assert re.search(
        "Successfully completed|already elected", tool("LeaderElectionCommand", *words)
    )
    wait_for(lambda: leader() == preferred.address, "the preferred leader")


@pytest.mark.slow
def test_transactions(tool, address, filled):
    def transactions(*words):
        return tool("TransactionsCommand", *words)

    producer = Producer(
        records.settings(address, {"transactional.id": filled, "transaction.timeout.ms": 900000})
    )
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(filled, "open")
    producer.flush()
    records.write(address, filled, [("k", "after")])
    place = ("--topic", filled, "--partition", 0)
    _, _, producer_id, state = only(rows(transactions("list"), filled))
    assert state == "Ongoing"
    assert (
        only(rows(transactions("describe", "--transactional-id", filled), filled))[-1]
        == f"{filled}-0"
    )
    writers = [line.split() for line in transactions("describe-producers", *place).splitlines()]
    assert [writer[-1] for writer in writers if writer[0] == producer_id] == ["10"]
    assert not rows(transactions("find-hanging", *place, "--max-transaction-timeout", 0), filled)
    transactions("abort", *place, "--start-offset", 10)
    assert records.read(address, filled, 11)[-1].value == "after"
    transactions("forceTerminateTransaction", "--transactionalId", filled)
    assert "Ongoing" not in transactions("describe", "--transactional-id", filled)


@pytest.mark.slow
def test_perf_tools(tool, address, topic):
    records.create(address, topic)
    load = ("--topic", topic, "--num-records", 5000, "--record-size", 100, "--throughput", -1)
    assert "5000 records sent" in tool("ProducerPerformance", *load)
    assert "5000 records sent" in tool(
        "ProducerPerformance", *load, "--transaction-duration-ms", 50
    )
    report = tool(
        "ConsumerPerformance", "--topic", topic, "--num-records", 10000, "--timeout", 120000
    )
    assert report.splitlines()[-1].split(", ")[4] == "10000"
    trip = ("--topic", topic, "--num-records", 50, "--producer-acks", "all", "--record-size", 100)
    assert "Avg latency" in tool("EndToEndLatency", *trip)


@pytest.mark.slow
def test_tools_that_describe_the_cluster(tool, address):
    words = ("cluster-id", "--bootstrap-server", address)
    assert re.fullmatch(r"Cluster ID: [\w-]{22,}\n", tool("ClusterTool", *words, first=()))
    assert tool("BrokerApiVersionsCommand").count("Produce(0): 0 to ") == 3
    assert "No partition reassignments" in tool("reassign.ReassignPartitionsCommand", "--list")
