"""A producer that outruns the followers is held back, and loses nothing by it."""

import concurrent.futures

from batches import batch
from harness import Cluster, wait_for
from kafka_client import MIB, Client, Error, only, produce_request
from replicas import Partition, paused

PATIENT = 120_000


def test_leader_stops_reading_a_producer_that_is_32_mib_ahead(tmp_path, chroot, cleanup, topic):
    def stored_bytes():
        (directory,) = observer.call("DescribeLogDirs", topics=None).results
        return only(only(directory.topics).partitions).partition_size

    of_brokers = {"replica.lag.time.max.ms": PATIENT, "zookeeper.session.timeout.ms": 40_000}
    of_controller = {"broker.session.timeout.ms": 30_000}
    cluster = cleanup.enter_context(Cluster(tmp_path, chroot, of_brokers, of_controller))
    leader, *followers = cluster.brokers
    Partition.create(topic, cluster.brokers)
    producer, observer = (cleanup.enter_context(Client(leader.address)) for _ in range(2))
    request = produce_request(topic, {0: batch(bytes(1_000_000))}) | {"timeout_ms": PATIENT}
    frames = b"".join(producer.encode("Produce", **request) for _ in range(50))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with paused(*followers):
            sending = pool.submit(producer.socket.sendall, frames)
            wait_for(lambda: stored_bytes() > 32 * MIB, "the leader to take what it may")
            # Each of these gives the leader's loop a turn in which it could read on.
            assert max(stored_bytes() for _ in range(500)) < 34 * MIB
        sending.result()
    results = [producer.receive_produce() for _ in range(50)]
    assert [(r.error_code, r.base_offset) for r in results] == [(Error.NONE, n) for n in range(50)]
