"""What was acknowledged survives kill -9 and a power cut, and a failed sync gives no ack."""

import contextlib
import random
import time

import pytest
from batches import batch
from checker import Checker
from disks import WRITES_AND_SYNCS, Ext4, FailingDisk, Mounts, needs_root
from kafka_client import MIB, Client, Error, config_list, only


@pytest.fixture(params=["defaults", "busy"])
def tuning(request, own_broker):
    """The smallest journal keeps a checkpoint under way, and several loops race for each log."""
    if request.param == "busy":
        own_broker.settings |= {"journal.bytes": 4 * MIB, "num.network.threads": 3}


def test_nothing_is_lost_over_50_kills(tuning, own_broker):
    dice = random.Random(50)
    checker = Checker(own_broker.start().address, "load")
    for kill in range(50):
        checker.load_until(own_broker.kill, acks=dice.randrange(120))
        if kill % 5 == 0:  # And once more, somewhere in recovery.
            own_broker.launch()
            time.sleep(dice.uniform(0, 0.03))
            own_broker.kill()
        own_broker.start()
    assert checker.faults() == []


def test_stop_under_load_is_clean(tuning, own_broker):
    checker = Checker(own_broker.start().address, "load")
    for _ in range(5):
        checker.load_until(own_broker.stop, acks=50)
        assert own_broker.wait() == 0, own_broker.log()
        own_broker.start()
    assert checker.faults() == []


@pytest.fixture
def cut_power(own_broker, tmp_path, cleanup):
    """Starts the broker on a disk of its own. Returns what cuts the power and restarts it."""
    mounts = cleanup.enter_context(Mounts(tmp_path / "mounts"))
    disk = Ext4(mounts, 1024)
    mounts.house(own_broker, disk.path)
    own_broker.start()

    def cut():
        own_broker.kill()
        disk.cut_power()
        own_broker.start()

    return cut


@needs_root
def test_nothing_is_lost_in_power_cuts(tuning, own_broker, cut_power):
    checker = Checker(own_broker.address, "load")
    for acks in (0, 200, 10, 50, 400, 0):
        checker.load_until(own_broker.kill, acks)
        cut_power()
    cut_power()  # What recovery rebuilt must be durable too.
    assert checker.faults() == []


@needs_root
def test_power_cut_loses_records_without_sync_before_ack(own_broker, cut_power):
    """The control: it shows that the cut and the checker can tell when syncs are missing."""
    checker = Checker(own_broker.address, "load", {"sync.before.ack": "false"})
    checker.load_until(own_broker.kill, acks=50)
    cut_power()
    kinds = {fault.split(":")[0] for fault in checker.faults()}
    assert kinds - {"changed after it was read"} == {"lost"}


@needs_root
def test_turning_sync_on_protects_earlier_records_too(own_broker, cut_power):
    with Client(own_broker.address) as client:
        client.create("t", configs={"sync.before.ack": "false"})
        client.append("t", batch(b"before"))
        result = client.alter("AlterConfigs", "t", config_list({"sync.before.ack": "true"}))
        assert result.error_code == Error.NONE
        client.append("t", batch(b"after"))
    cut_power()
    with Client(own_broker.address) as client:
        assert client.values("t") == [b"before", b"after"]


@needs_root
def test_admin_changes_survive_a_power_cut(own_broker, cut_power):
    with Client(own_broker.address) as client:
        for name in ("deleted", "remade"):
            client.create(name)
            client.append(name, batch(b"old"))
            assert client.delete(name).error_code == Error.NONE
        client.create("remade", 3, {"max.message.bytes": 5000})
        client.append("remade", batch(b"new"))
    cut_power()
    with Client(own_broker.address) as client:
        assert only(client.call("Metadata", topics=None).topics).name == "remade"
        assert [client.values("remade", n) for n in range(3)] == [[b"new"], [], []]
        assert client.config("remade", "max.message.bytes") == "5000"


@pytest.mark.parametrize("endings", ["stop", "kill", "kill kill", "stop kill", "kill stop"])
def test_producer_state_survives_restarts(own_broker, endings):
    def send(sequence, epoch=1):
        producer = {"producer_id": producer_id, "producer_epoch": epoch, "base_sequence": sequence}
        result = client.produce("t", batch(bytes(400_000), **producer))
        return result.error_code, result.base_offset

    with Client(own_broker.start().address) as client:
        client.create("t", configs={"segment.bytes": MIB})
        producer_id = client.new_producer_id().producer_id
        assert [send(n) for n in range(7)] == [(Error.NONE, n) for n in range(7)]
    for ending in endings.split():
        getattr(own_broker, ending)()
        own_broker.start()
    with Client(own_broker.address) as client:
        assert [send(n) for n in range(2, 7)] == [(Error.NONE, n) for n in range(2, 7)]
        assert send(8) == (Error.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)
        assert send(7, epoch=0) == (Error.INVALID_PRODUCER_EPOCH, -1)
        assert send(7) == (Error.NONE, 7)
        assert client.new_producer_id().producer_id != producer_id


def test_restart_raises_the_leader_epoch_and_fences_the_old(own_broker):
    with Client(own_broker.start().address) as client:
        client.create("t")
        before = client.describe("t")
    own_broker.kill()
    with Client(own_broker.start().address) as client:
        after = client.describe("t")
        old_epoch = only(before.partitions).leader_epoch
        assert after.topic_id == before.topic_id
        assert only(after.partitions).leader_epoch > old_epoch
        assert client.fetch("t", 0, leader_epoch=old_epoch).error_code == Error.FENCED_LEADER_EPOCH


@needs_root
@pytest.mark.parametrize(
    ("file", "calls", "size"),
    [
        ("journal", WRITES_AND_SYNCS, 10),
        ("logs/*/*.log", "fdatasync,fsync", 8 * MIB),
    ],
    ids=["journal", "segment"],
)
def test_failed_sync_is_never_acknowledged(own_broker, file, calls, size):
    with Client(own_broker.start().address) as client:
        client.create("t", configs={"max.message.bytes": 16 * MIB})
        client.append("t", batch(b"safe"))
        with FailingDisk(own_broker, only(list(own_broker.data_dir.glob(file))), calls) as disk:
            with contextlib.suppress(ConnectionError):
                assert client.produce("t", batch(bytes(size))).error_code != Error.NONE
            # A retry could succeed with the pages gone, so the only safe course is to stop.
            assert own_broker.wait() != 0
            assert "INJECTED" in disk.log()
    assert "Input/output error" in own_broker.log()
    with Client(own_broker.start().address) as client:
        client.append("t", batch(b"later"))
        assert client.values("t") in ([b"safe", b"later"], [b"safe", bytes(size), b"later"])
