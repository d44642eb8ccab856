"""A full disk refuses writes, keeps serving reads and deletes, and recovers unaided."""

import itertools

import pytest
from batches import batch
from cleaning import configure, delete_records, start_of
from disks import Mounts, needs_root
from harness import run, wait_for
from kafka_client import MIB, Client, Error

pytestmark = needs_root
DISK_MEGABYTES = 160


@pytest.fixture
def mounts(own_broker, tmp_path, cleanup):
    mounts = cleanup.enter_context(Mounts(tmp_path / "mounts"))
    mounts.house(own_broker, mounts.tmpfs("small", DISK_MEGABYTES))
    with Client(own_broker.start().address) as client:
        client.create("kept")
        client.create("hog", configs={"segment.bytes": 4 * MIB})
        client.append("kept", batch(b"early"))
    return mounts


def fill(client, topic, size):
    """Writes until refused, and returns what was acknowledged."""
    acked = []
    for n in itertools.count():
        value = str(n).encode().ljust(size)
        result = client.produce(topic, batch(value))
        if result.error_code != Error.NONE:
            assert result.error_code == Error.STORAGE_ERROR
            assert "full" in result.error_message or "space" in result.error_message
            return acked
        acked.append(value)
        assert len(acked) * size < DISK_MEGABYTES * MIB


def take_the_rest(broker, mounts):
    ballast = broker.data_dir.with_name("ballast")
    words = ("if=/dev/zero", f"of={ballast}", "bs=1M", "oflag=append", "conv=notrunc")
    assert run(*mounts.enter, "dd", *words, check=False).returncode != 0
    return ballast


def wait_for_room(client):
    def is_accepted():
        return client.produce("kept", batch(bytes(500_000))).error_code == Error.NONE

    wait_for(is_accepted, "writes to be accepted again")
    assert client.values("kept") == [b"early", bytes(500_000)]


@pytest.mark.parametrize("ending", [None, "stop", "kill"])
def test_deleting_a_topic_makes_room(own_broker, mounts, ending):
    with Client(own_broker.address) as client:
        acked = fill(client, "hog", 500_000) + fill(client, "hog", 5000)
        assert len(acked) > 20
    if ending:
        assert getattr(own_broker, ending)() in (0, None)
        own_broker.start()
    with Client(own_broker.address) as client:
        assert client.produce("kept", batch(bytes(500_000))).error_code == Error.STORAGE_ERROR
        assert client.values("hog") == acked
        assert client.delete("hog").error_code == Error.NONE
        wait_for_room(client)


@pytest.mark.parametrize("ending", [None, "stop", "kill"])
def test_another_program_takes_the_last_byte(own_broker, mounts, ending):
    ballast = take_the_rest(own_broker, mounts)
    with Client(own_broker.address) as client:
        acked = fill(client, "hog", 500_000)
    if ending:
        assert getattr(own_broker, ending)() in (0, None)
        own_broker.start()
    with Client(own_broker.address) as client:
        assert client.values("kept") == [b"early"]
        assert client.values("hog") == acked
        assert client.delete("hog").error_code == Error.NONE
        mounts.run("rm", ballast)
        wait_for_room(client)
    own_broker.kill()
    with Client(own_broker.start().address) as client:
        assert client.values("kept") == [b"early", bytes(500_000)]


@pytest.mark.parametrize("way", ["request", "retention"])
def test_deleting_records_makes_room(own_broker, mounts, way):
    with Client(own_broker.address) as client:
        end = len(fill(client, "hog", 500_000))
        if way == "request":
            take_the_rest(own_broker, mounts)
            assert delete_records(client, "hog", -1) == (Error.NONE, end)
        else:
            configure(client, "hog", {"retention.bytes": 0})
        wait_for_room(client)
    own_broker.kill()
    with Client(own_broker.start().address) as client:
        assert (start_of(client, "hog"), client.end_offset("hog")) == (end, end)
