"""libmillrace and the CLI on a cluster whose brokers fail. pytest -s shows the pauses."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import CLI, Cluster, run, wait_for
from libmillrace import Admin, Consumer, Producer
from traffic import Traffic, create, partitions_of, wait_until_in_sync

# So that a client which waits for a request to time out fails the test.
PATIENT = "request.timeout.ms=600000 default.api.timeout.ms=50000"


def wait_for_leaders(broker, topic, leaders):
    wait_for(lambda: {p.leader_id for p in partitions_of(broker, topic)} == leaders, "leaders")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_records_flow_through_the_loss_and_return_of_a_broker(own_cluster, number):
    first, second, _ = own_cluster.brokers
    create(first, "t", 6)
    with Traffic(first.address, "t", 6, PATIENT) as traffic:
        traffic.wait_for_flow()
        traffic.longest_wait = 0
        first.send_signal(number)
        wait_for_leaders(second, "t", {2, 3})
        traffic.wait_for_flow()
        print(f"\n{number.name}: writes paused for {traffic.longest_wait:.3f} s")
        if number == signal.SIGSTOP:
            first.send_signal(signal.SIGCONT)
        else:
            first.wait()
            first.start()
        wait_until_in_sync(second, "t")
        run(CLI, "topics", "elect", "t", "-b", second.address)
        wait_for_leaders(second, "t", {1, 2, 3})
        traffic.wait_for_flow()


def test_calls_that_meet_a_frozen_broker_go_to_another(own_cluster, cleanup):
    first = own_cluster.brokers[0]
    create(first, "t", 3)
    create(first, "u", 3)
    options = f"bootstrap.servers={first.address} {PATIENT}"
    admin, producer = (cleanup.enter_context(kind(options)) for kind in (Admin, Producer))
    producer.send("t", b"a", partition=0)
    producer.flush()
    assert admin.offsets("t") == [1, 0, 0]
    first.send_signal(signal.SIGSTOP)
    producer.send("u", b"b", partition=1)
    assert admin.offsets("t") == [1, 0, 0]
    producer.flush()
    assert admin.offsets("u") == [0, 1, 0]


def test_too_few_replicas_hold_writes_back_without_an_error(own_cluster):
    first, *others = own_cluster.brokers
    create(first, "t", 3)
    with Traffic(first.address, "t", 3) as traffic:
        traffic.wait_for_flow()
        for broker in others:
            broker.kill()
        wait_for(
            lambda: all(p.isr_nodes == [1] for p in partitions_of(first, "t")), "a lone broker"
        )
        others[0].start()
        traffic.wait_for_flow()


def test_broker_with_old_metadata_misleads_nobody(tmp_path, cleanup, chroot):
    """Broker 1 is left with a frozen controller, and goes on saying that it leads."""
    brief = {"zookeeper.session.timeout.ms": 1000, "broker.session.timeout.ms": 1000}
    cluster = cleanup.enter_context(Cluster(tmp_path, chroot, None, brief))
    first, second, _ = cluster.brokers
    create(first, "t", 3)
    with Traffic(first.address, "t", 3, PATIENT, "metadata.max.age.ms=5") as traffic:
        for _ in range(2):
            traffic.wait_for_flow()
            first.send_signal(signal.SIGSTOP)
            wait_for_leaders(second, "t", {2, 3})
            cluster.controller.send_signal(signal.SIGSTOP)
            first.send_signal(signal.SIGCONT)
            traffic.wait_for_flow()
            cluster.controller.send_signal(signal.SIGCONT)
            wait_until_in_sync(second, "t")


def bytes_sent(broker):
    """With sendfile or write."""
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{broker.pid}/io").read_text())[1])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_consumer_reads_in_its_rack_until_that_fails(tmp_path, cleanup, chroot, number):
    cluster = Cluster(tmp_path, chroot, None, {"broker.session.timeout.ms": 1000})
    for broker in cluster.brokers:
        broker.settings["broker.rack"] = f"rack-{broker.id}"
    cleanup.enter_context(cluster)
    run(CLI, "topics", "create", "t", "--replica-assignment", "1:2:3", "-b", cluster.address)
    values = [b"%d" % n * 100000 for n in range(10)]
    options = f"bootstrap.servers={cluster.address} {PATIENT}"
    with (
        Producer(options) as producer,
        Consumer(options, "client.rack=rack-3 auto.offset.reset=earliest") as consumer,
    ):
        for value in values:
            producer.send("t", value)
        producer.flush()
        before = [bytes_sent(broker) for broker in cluster.brokers]
        consumer.call("subscribe", "t")
        assert [consumer.next().value for _ in values] == values
        sent = [bytes_sent(b) - old for b, old in zip(cluster.brokers, before, strict=True)]
        assert sent[0] < 500000 < sent[2]
        cluster.brokers[2].send_signal(number)
        producer.send("t", b"last")
        assert consumer.next().value == b"last"


def test_cli_shows_trouble_and_elects(own_cluster):
    first, second, third = own_cluster.brokers

    def cli(*words, check=True):
        done = run(CLI, *words, "--json", "-b", third.address, check=check, text=True)
        assert check or done.returncode == 1
        return json.loads(done.stdout) if done.stdout else done.stderr

    def states():
        return [p["state"] for p in cli("topics", "describe", "t")["partition_details"]]

    def outcomes(*words, check=True):
        return [row["outcome"] for row in cli("topics", "elect", "t", *words, check=check)]

    cli("topics", "create", "default")
    assert cli("topics", "describe", "default")["replication_factor"] == 3
    cli("topics", "delete", "default")
    cli("topics", "create", "t", "--replica-assignment", "1:2,3:2", "-c", "min.insync.replicas=1")
    assert states() == ["ok", "ok"] and cli("cluster")["ailing_topics"] == []
    assert outcomes() == outcomes("--accept-loss") == ["unchanged", "unchanged"]
    assert "has no partition 2" in cli("topics", "elect", "t", "-p", 2, check=False)
    assert "does not exist" in cli("topics", "elect", "missing", check=False)

    second.kill()
    wait_for(lambda: states() == ["under-replicated"] * 2, "the fence")
    first.kill()
    second.start()
    wait_for(lambda: states() == ["offline", "ok"], "broker 2 to return")
    assert cli("cluster")["ailing_topics"] == [{"topic": "t", "offline": 1, "under_replicated": 1}]
    assert outcomes(check=False) == ["failed", "unchanged"]
    assert outcomes("--partition", 0, "--accept-loss") == ["elected"]
    assert states() == ["under-replicated", "ok"]
