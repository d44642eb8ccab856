"""Three replicas on three brokers, as brokers stop, freeze, rot and return.

The tests share a cluster. In each, broker `a` is the preferred leader and `b` is next in line.
"""

import collections
import json
import os
import re
import shutil

import pytest
from batches import HEADER, batch, records_in
from disks import FailingDisk, needs_root
from harness import CLI, Cluster, run, wait_for
from kafka_client import LATEST, MIB, Client, Error, only, produce_request
from native_client import NativeClient
from replicas import QUICK_BROKER, QUICK_CONTROLLER, Partition, ask, flip, paused
from traffic import Traffic

RACKS = ("east", "east", "west")
VALUES = [f"<value {n}>".encode().ljust(60_000) for n in range(50)]  # Three segments.


@pytest.fixture(scope="module")
def trio(shared_home, zookeeper):
    address = f"{zookeeper.address}/replication"
    cluster = Cluster(shared_home / "trio", address, QUICK_BROKER, QUICK_CONTROLLER)
    for broker, rack in zip(cluster.brokers, RACKS, strict=True):
        broker.settings["broker.rack"] = rack
    with cluster:
        yield cluster
    for broker in cluster.brokers:
        shutil.rmtree(broker.data_dir)


@pytest.fixture
def brokers(trio, topic):
    """All three, running. Afterwards it starts those that the test left down."""
    yield trio.brokers
    start(*(broker for broker in trio.brokers if not broker.running))
    with Client(trio.address) as client:
        client.delete(topic)
        wait_for(lambda: len(client.call("Metadata", topics=[]).brokers) == 3, "three brokers")


@pytest.fixture
def partition(brokers, topic):
    return Partition.create(topic, brokers, {"segment.bytes": MIB})


def start(*brokers):
    for broker in brokers:
        broker.launch()
    for broker in brokers:
        broker.wait_ready()


def stop(*brokers):
    for broker in brokers:
        assert broker.stop() == 0, broker.log()


def numbered(broker, value, sequence=0, producer_id=None):
    if producer_id is None:
        producer_id = ask(broker, lambda client: client.new_producer_id().producer_id)
    return batch(value, producer_id=producer_id, producer_epoch=0, base_sequence=sequence)


def test_new_topic_gets_three_replicas_and_needs_two(brokers, topic):
    with Client(brokers[0].address) as client:
        state = wait_for(lambda: client.describe(topic, create=True).partitions, "the topic")[0]
        assert sorted(state.replica_nodes) == sorted(state.isr_nodes) == [1, 2, 3]
        assert client.config(topic, "min.insync.replicas") == "2"
        partition = Partition(topic, client.topic_id(topic))
    a, b, c = (brokers[n - 1] for n in state.replica_nodes)
    c.kill()
    partition.wait(a, leader=a, in_sync=[a, b])
    partition.append(a, b"on two")
    b.kill()
    partition.wait(a, in_sync=[a])
    assert partition.produce(a, batch(b"refused")).error_code == Error.NOT_ENOUGH_REPLICAS
    assert partition.produce(a, batch(b"unseen"), acks=1).base_offset == 1
    assert partition.values(a) == [b"on two"]
    start(b, c)
    partition.assert_healed([a, b, c], [b"on two", b"unseen"])


def test_more_replicas_than_brokers_are_refused(brokers, topic):
    with Client(brokers[0].address) as client:
        result = client.try_create(topic, replication_factor=4)
        assert result.error_code == Error.INVALID_REPLICATION_FACTOR
        assert {"3", "4"} <= set(re.findall(r"\d+", result.error_message))
        assert client.describe(topic).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION


def test_write_that_loses_its_followers_is_told_so_and_is_stored_once(brokers, partition):
    a, b, c = brokers
    records = numbered(a, b"once")
    with paused(b, c):
        assert partition.produce(a, records).error_code == Error.NOT_ENOUGH_REPLICAS_AFTER_APPEND
        assert partition.values(a) == []
    partition.restore(brokers)
    assert partition.produce(a, records).base_offset == 0
    partition.assert_healed(brokers, [b"once"])


def test_one_pending_write_is_acknowledged_when_a_frozen_follower_leaves(brokers, partition):
    a, b, c = brokers
    with paused(c):
        partition.append(a, b"pending")
        assert sorted(partition.state(a).isr_nodes) == [a.id, b.id]
    partition.assert_healed(brokers, [b"pending"])


def test_leader_that_wakes_after_its_successor_acknowledges_nothing_stale(brokers, partition):
    a, b, _ = brokers
    partition.append(a, b"first")
    with Client(a.address) as pinned:
        pinned.topic_id(partition.topic)
        with paused(a):
            partition.wait(b, leader=b)
            partition.append(b, b"second")
            pinned.send("Produce", **produce_request(partition.topic, {0: batch(b"zombie")}))
        assert pinned.receive_produce().error_code == Error.NOT_LEADER_OR_FOLLOWER
    partition.assert_healed(brokers, [b"first", b"second"])


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_repeats_are_detected_across_failover_and_restart(brokers, partition, ending):
    def assert_remembered(leader):
        partition.wait(leader, leader=leader)
        results = [partition.produce(leader, records) for records in sent[-5:]]
        assert [(r.error_code, r.base_offset) for r in results] == [(0, n) for n in range(2, 7)]
        gap = partition.produce(leader, numbered(leader, b"gap", 8, producer_id))
        assert gap.error_code == Error.OUT_OF_ORDER_SEQUENCE_NUMBER

    a, b, _ = brokers
    producer_id = ask(a, lambda client: client.new_producer_id().producer_id)
    values = [bytes([n]) * 400_000 for n in range(7)]
    sent = [numbered(a, value, n, producer_id) for n, value in enumerate(values)]
    assert [partition.produce(a, records).base_offset for records in sent] == list(range(7))
    getattr(a, ending)()
    assert_remembered(b)
    for broker in brokers[1:]:
        getattr(broker, ending)()
    start(*brokers)
    partition.assert_healed(brokers, values)
    assert_remembered(a)


def test_repeat_overtaken_in_a_failover_is_called_a_duplicate_only_if_it_is(brokers, partition):
    def send(leader, sequence):
        records = numbered(leader, b"%d" % sequence, sequence, producer_id)
        return partition.produce(leader, records).error_code

    a, b, _ = brokers
    producer_id = ask(a, lambda client: client.new_producer_id().producer_id)
    assert send(a, 1) == send(a, 2) == Error.NONE  # Number 0 never arrived.
    a.kill()
    partition.wait(b, leader=b)
    assert [send(b, n) for n in range(3, 9)] == [Error.NONE] * 6
    expected = [Error.OUT_OF_ORDER_SEQUENCE_NUMBER, *[Error.DUPLICATE_SEQUENCE_NUMBER] * 2]
    assert [send(b, n) for n in range(3)] == expected
    stop(a.start())
    a.start()
    partition.assert_healed(brokers, [b"%d" % n for n in range(1, 9)])
    assert [send(a, n) for n in range(3)] == expected


def test_rolling_restart_under_load_reaches_no_application(brokers, partition):
    with Traffic(brokers[0].address, partition.topic, 1) as traffic:
        for broker in brokers:
            others = [other for other in brokers if other is not broker]
            traffic.wait_for_flow()
            stop(broker)
            partition.wait(others[0], in_sync=others)
            traffic.wait_for_flow()
            partition.wait(broker.start(), in_sync=brokers)
    partition.assert_healed(brokers, [b"%d" % n for n in range(traffic.sent)])


def test_admin_call_that_runs_out_of_time_names_the_missing_controller(own_cluster):
    stop(own_cluster.controller)
    options = ("-b", own_cluster.address, "-X", "default.api.timeout.ms=7000")
    refusal = run(CLI, "topics", "create", "t", *options, check=False, text=True)
    assert refusal.returncode == 1
    assert "controller" in refusal.stderr


def test_stopping_leader_hands_over_before_it_exits(trio, brokers, partition):
    a, b, c = brokers
    earlier = len(trio.controller.log())
    stop(a)
    with paused(trio.controller):  # So whatever follows was decided before the exit.
        assert "moving leadership off broker 1" in trio.controller.log()[earlier:]
        partition.wait(b, leader=b, in_sync=[b, c])
        partition.append(b, b"handed over")


def test_leadership_returns_to_the_preferred_replica_by_itself(brokers, partition):
    a, b, _ = brokers
    a.kill()
    partition.wait(b, leader=b)
    partition.append(b, b"meanwhile")
    partition.wait(a.start(), leader=a, in_sync=brokers)
    assert partition.values(a) == [b"meanwhile"]


def test_latest_offset_never_falls_in_a_failover(brokers, partition):
    def latest(broker):
        result = ask(broker, lambda client: client.list_offset(partition.topic, LATEST))
        assert result.error_code or result.offset == 20, result
        return result.error_code

    a, b, c = brokers
    partition.append(a, *[b"x"] * 20)
    with paused(c):  # The new leader cannot learn that the last writes were committed.
        a.kill()
        wait_for(lambda: latest(b) != Error.NOT_LEADER_OR_FOLLOWER, "b to lead")
    wait_for(lambda: latest(b) == Error.NONE, "b to be sure")
    c.kill()
    partition.wait(b, in_sync=[b])
    b.kill()  # Its high watermark goes back to that of its checkpoint.
    b.start()
    assert latest(b) in (Error.NONE, Error.OFFSET_NOT_AVAILABLE, Error.NOT_LEADER_OR_FOLLOWER)
    start(c)
    wait_for(lambda: Error.NONE in (latest(b), latest(c)), "a leader that is sure")


@needs_root
def test_leader_with_a_stalled_disk_resigns_and_keeps_its_followers(brokers, partition):
    a, b, c = brokers
    records = numbered(a, b"stalled")
    with FailingDisk(a, a.data_dir / "journal", effect="delay_enter=600s"):
        assert partition.produce(a, records).error_code == Error.NOT_LEADER_OR_FOLLOWER
        partition.wait(b, leader=b, in_sync=[b, c])
        assert partition.produce(b, records).base_offset == 0
    partition.assert_healed(brokers, [b"stalled"])


def test_restart_that_the_controller_sleeps_through_is_noticed(trio, brokers, partition):
    def has_connected():
        sockets = run("ss", "-Htnp", "dport", f"{trio.controller.port}", text=True).stdout
        return f"pid={a.pid}," in sockets

    a = brokers[0]
    partition.append(a, b"before")
    epoch = partition.state(a).leader_epoch
    with paused(trio.controller):
        a.kill()
        a.launch()
        wait_for(has_connected, "the new process to call the controller")
    a.wait_ready()
    assert partition.restore(brokers).leader_epoch > epoch
    partition.append(a, b"after")
    partition.assert_healed(brokers, [b"before", b"after"])


def test_restarted_broker_replaces_the_node_of_its_last_process(zookeeper, brokers, partition):
    def owner():
        nodes = zookeeper.ask("dump").partition("Sessions with Ephemerals")[2]
        found = re.search(r"(0x\w+):\n\s+/replication/brokers/1\n", nodes)
        return found and found[1]

    a = brokers[0]
    partition.append(a, b"kept")
    old_session = wait_for(owner, "the node")
    a.kill()
    a.start()
    assert owner() not in (None, old_session)
    wait_for(lambda: old_session not in zookeeper.ask("dump"), "the old session to expire")
    assert owner()
    partition.assert_healed(brokers, [b"kept"])


def test_replica_that_missed_a_topics_deletion_leads_the_new_one_only(brokers, partition, topic):
    a, b, c = brokers
    partition.append(a, b"old", b"old too")
    c.kill()
    with Client(a.address) as client:
        assert client.delete(topic).error_code == Error.NONE
    remade = Partition.create(topic, [c, a, b], live=[a, b])
    remade.append(a, b"new")
    c.start()
    remade.assert_healed([c, a, b], [b"new"])
    wait_for(lambda: not partition.folder(c.data_dir).exists(), "the old records to be removed")


def test_replicas_are_spread_over_racks(brokers, topic):
    with Client(brokers[0].address) as client:
        assert client.try_create(topic, 12, replication_factor=2).error_code == Error.NONE
        placed = [state.replica_nodes for state in client.describe(topic).partitions]
    assert all({RACKS[n - 1] for n in nodes} == {"east", "west"} for nodes in placed), placed
    assert collections.Counter(n for nodes in placed for n in nodes) == {1: 6, 2: 6, 3: 12}


def test_consumer_reads_from_the_replica_in_its_rack(brokers, partition, topic):
    def sources(rack):
        options = ("-t", topic, "-o", "beginning", "-c", 2, "-J", "-X", f"client.rack={rack}")
        lines = run("kcat", "-C", "-b", a.address, *options).stdout.splitlines()
        return [(got["broker"], got["payload"]) for got in map(json.loads, lines)]

    a, _, c = brokers
    partition.append(a, b"one", b"two")
    assert sources("west") == [(c.id, "one"), (c.id, "two")]
    assert sources("east") == sources("nowhere") == [(a.id, "one"), (a.id, "two")]
    c.kill()
    partition.wait(a, in_sync=brokers[:2])
    assert sources("west") == [(a.id, "one"), (a.id, "two")]


def test_follower_shows_only_what_is_committed(brokers, topic):
    a, b, c = brokers
    partition = Partition.create(topic, brokers, {"min.insync.replicas": 3})
    partition.append(a, b"committed")
    b.kill()
    partition.wait(a, in_sync=[a, c])
    assert partition.produce(a, batch(b"uncommitted"), acks=1).error_code == Error.NONE
    wait_for(lambda: b"uncommitted" in partition.stored(c.data_dir), "the follower to copy it")
    assert partition.values(c, a) == [b"committed"]
    assert ask(c, lambda client: client.fetch(topic, 1, rack_id="west")).records == b""


@pytest.mark.parametrize("version", [4, 12, 15])
def test_client_posing_as_a_replica_is_refused(brokers, partition, topic, version):
    a, b, c = brokers
    b.kill()
    c.kill()
    state = partition.wait(a, in_sync=[a])
    assert partition.produce(a, batch(b"uncommitted"), acks=1).error_code == Error.NONE
    claim = {"replica_id": b.id, "replica_state": {"replica_id": b.id, "replica_epoch": 2**62}}
    with Client(a.address) as client:
        for offset in (0, 1):
            result = client.fetch(topic, offset, 0, version, **claim)
            assert result.error_code == Error.CLUSTER_AUTHORIZATION_FAILED
            assert not result.records
    fetch = {"topic_id": partition.topic_id, "leader_epoch": state.leader_epoch, "end_offset": 1}
    for secret in (None, bytes(16)):
        with NativeClient(a.address) as client:
            client.send(replicate={"secret": secret, "broker_id": b.id, "fetches": [fetch]})
            response, payload = client.receive()
            assert (response.error, payload) == (Error.CLUSTER_AUTHORIZATION_FAILED, b"")
    assert partition.state(a).isr_nodes == [a.id]
    assert partition.values(a) == []


def test_wiped_broker_refills_itself_and_never_leads_empty(brokers, partition):
    a, b, c = brokers
    partition.append(a, *VALUES)
    stop(c, b, a)  # The last to stop has the best claim to lead.
    shutil.rmtree(a.data_dir)
    a.start()
    assert partition.state(a).leader_id == -1
    start(b, c)
    partition.assert_healed(brokers, VALUES)


def scramble(path):
    path.write_bytes(bytes(byte ^ 0x55 for byte in path.read_bytes()))


HARMS = {
    "first segment flipped": lambda logs: flip(logs[0], 200_000),
    "last segment flipped": lambda logs: flip(logs[-1], 200_000),
    "last segment cut short": lambda logs: os.truncate(logs[-1], 100_000),
    "middle segment missing": lambda logs: logs[1].unlink(),
    "index scrambled": lambda logs: scramble(logs[1].with_suffix(".index")),
    "directory missing": lambda logs: shutil.rmtree(logs[0].parent),
    "checkpoint scrambled": lambda logs: scramble(logs[0].parents[2] / "checkpoint"),
    "journal missing": lambda logs: (logs[0].parents[2] / "journal").unlink(),
}


@pytest.mark.parametrize("harm", HARMS)
def test_rot_in_the_replica_with_the_best_claim_does_not_spread(brokers, partition, harm):
    a, b, c = brokers
    partition.append(a, *VALUES)
    stop(c, b, a)
    HARMS[harm](partition.segments(a.data_dir))
    a.start()
    start(b, c)
    partition.restore(brokers)

    def read_the_middle():  # Which needs the index.
        return ask(
            a, lambda client: client.fetch(partition.topic, 25, limit=1, rack_id="none").records
        )

    assert only(records_in(wait_for(read_the_middle, "a read"))).value == VALUES[25]
    partition.assert_healed(brokers, VALUES)


# The checksum of a batch covers none of the first three.
@pytest.mark.parametrize(
    "position", [7, 11, 15, HEADER.size + 99], ids=["offset", "length", "leader epoch", "value"]
)
def test_rot_under_a_running_leader_is_never_served_and_is_repaired(brokers, partition, position):
    a = brokers[0]
    partition.append(a, *VALUES)
    stop(a)  # The journal could otherwise mend it.
    a.start()
    partition.restore(brokers)
    flip(partition.segments(a.data_dir)[1], 3 * len(batch(VALUES[0])) + position)
    partition.assert_healed(brokers, VALUES)


def test_rot_in_the_leaders_page_cache_does_not_keep_a_follower_out(brokers, partition):
    a, _, c = brokers
    stop(c)
    partition.append(a, *VALUES)
    flip(partition.segments(a.data_dir)[1], HEADER.size + 99)
    c.start()
    partition.restore(brokers)
    partition.assert_healed(brokers, VALUES)


def test_damaged_sole_replica_waits_until_the_loss_is_accepted(brokers, topic):
    a, b, _ = brokers
    partition = Partition.create(topic, [a], {"segment.bytes": MIB})
    partition.append(a, *VALUES)
    stop(a)
    segment = partition.segments(a.data_dir)[-1]
    os.truncate(segment, 100_000)
    left = partition.stored(a.data_dir)
    a.start()
    assert partition.state(a).leader_id == -1
    assert segment.name in a.log()
    assert "--accept-loss" in a.log()
    elect = (CLI, "topics", "elect", topic, "-b", b.address)
    run(*elect, check=False)
    assert partition.state(a).leader_id == -1
    assert partition.stored(a.data_dir) == left
    run(*elect, "--accept-loss")
    kept = partition.values(a)
    assert int(segment.stem) <= len(kept) < len(VALUES)
    partition.append(a, b"next")
    assert partition.values(a) == [*VALUES[: len(kept)], b"next"]
