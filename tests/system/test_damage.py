"""Damage to files while the broker is down is repaired or reported. It is never hidden."""

import os
import random
import shutil

import pytest
from batches import SOME_TIME, Record, batch, records_in
from disks import needs_root
from expect import refused_start
from kafka_client import MIB, Client, Error, only

VALUES = [f"<value {n}>".encode().ljust(60_000) for n in range(50)]


@pytest.fixture
def folder(own_broker):
    """The directory of topic `hurt`, which has three segments. The broker is left running."""
    with Client(own_broker.start().address) as client:
        client.create("hurt", configs={"segment.bytes": MIB})
        for n, value in enumerate(VALUES):
            client.append("hurt", batch(Record(value, timestamp=SOME_TIME + n)))
        folder = only(list((own_broker.data_dir / "logs").iterdir()))
        client.create("whole")
        client.append("whole", batch(b"fine"))
    return folder


def segments(folder):
    return sorted(folder.glob("*.log"))


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 0x55
    path.write_bytes(data)


def assert_whole(broker):
    with Client(broker.start().address) as client:
        assert client.values("hurt") == VALUES
        for n in (0, 20, 49):
            assert client.list_offset("hurt", SOME_TIME + n).offset == n
            assert client.read_all("hurt", offset=n)[0].value == VALUES[n]
        assert client.append("hurt", batch(b"next")) == len(VALUES)


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0)])
def test_lost_index_is_rebuilt(own_broker, folder, harm):
    assert own_broker.stop() == 0
    harm(segments(folder)[1].with_suffix(".index"))
    assert_whole(own_broker)


def test_scrambled_index_gives_no_wrong_record_and_names_the_cure(own_broker, folder):
    assert own_broker.stop() == 0
    index = segments(folder)[1].with_suffix(".index")
    index.write_bytes(random.Random(3).randbytes(index.stat().st_size))
    with Client(own_broker.start().address) as client:
        results = [client.fetch("hurt", n, limit=1) for n in range(len(VALUES))]
    assert {result.error_code for result in results} == {Error.NONE, Error.STORAGE_ERROR}
    for value, result in zip(VALUES, results, strict=True):
        assert result.error_code or only(records_in(result.records)).value == value
    assert own_broker.stop() == 0
    assert "to rebuild the index, remove it" in own_broker.log()
    index.unlink()
    assert_whole(own_broker)


@pytest.mark.parametrize(
    "tail", [bytes(5000), batch(b"torn", base_offset=50)[:-3]], ids=["zeros", "half a batch"]
)
def test_torn_tail_is_cut_off(own_broker, folder, tail):
    own_broker.kill()
    with segments(folder)[-1].open("ab") as segment:
        segment.write(tail)
    assert_whole(own_broker)


def test_journal_repairs_recent_records(own_broker, folder):
    own_broker.kill()
    flip(segments(folder)[-1], -100)
    assert_whole(own_broker)


HARMS = {
    "last segment cut short": lambda folder: os.truncate(segments(folder)[-1], 100_000),
    "first segment cut short": lambda folder: os.truncate(segments(folder)[0], 100_000),
    "last segment missing": lambda folder: segments(folder)[-1].unlink(),
    "middle segment missing": lambda folder: segments(folder)[1].unlink(),
    "first segment missing": lambda folder: segments(folder)[0].unlink(),
    "directory missing": shutil.rmtree,
}


@pytest.mark.parametrize("harm", HARMS)
def test_lost_records_are_reported_and_other_topics_go_on(own_broker, folder, harm):
    assert own_broker.stop() == 0
    HARMS[harm](folder)
    left = {path: path.read_bytes() for path in segments(folder)}
    for _ in range(2):  # A restart must not make it forget.
        with Client(own_broker.start().address) as client:
            errors = {client.fetch("hurt", n, limit=1).error_code for n in range(len(VALUES))}
            assert errors - {Error.NONE, Error.OFFSET_OUT_OF_RANGE}
            result = client.produce("hurt", batch(b"next"))
            assert result.error_code != Error.NONE or result.base_offset >= len(VALUES)
            assert client.values("whole") == [b"fine"]
        assert own_broker.stop() == 0
        assert folder.name in own_broker.log()
    assert all(path.read_bytes().startswith(data) for path, data in left.items())


@needs_root
def test_unreadable_segment_takes_only_its_partition_offline(own_broker, folder):
    own_broker.kill()
    segment = segments(folder)[-1]
    size = segment.stat().st_size
    trace = ["strace", "-D", "-o", os.devnull, "-P", segment]
    own_broker.wrapper = [*trace, "-e", "inject=pread64:error=EIO"]
    with Client(own_broker.start().address) as client:
        assert client.fetch("hurt", 0).error_code == Error.STORAGE_ERROR
        assert client.values("whole") == [b"fine"]
    assert f"{segment.name} is damaged" in own_broker.log()
    assert segment.stat().st_size == size


def test_damage_inside_the_journal_is_not_taken_for_its_end(own_broker, folder):
    own_broker.kill()
    journal = own_broker.data_dir / "journal"
    flip(journal, journal.read_bytes().index(b"<value 45>"))
    refused_start(own_broker, str(own_broker.data_dir), "journal is damaged", "remove both")
    journal.unlink()
    journal.with_name("checkpoint").unlink()
    assert_whole(own_broker)


@pytest.mark.parametrize("harm", ["flipped", "deleted"])
@pytest.mark.parametrize("name", ["identity", "metadata", "checkpoint"])
def test_damaged_bookkeeping_stops_the_start_and_costs_no_records(own_broker, folder, name, harm):
    assert own_broker.stop() == 0
    path = own_broker.data_dir / name
    original = path.read_bytes()
    if harm == "deleted":
        path.unlink()
    else:
        path.write_bytes(bytes(byte ^ 0x55 for byte in original))
    refused_start(own_broker, name)
    path.write_bytes(original)
    assert_whole(own_broker)


def test_records_written_under_an_old_backup_of_the_metadata_stay_readable(own_broker, folder):
    assert own_broker.stop() == 0
    metadata = own_broker.data_dir / "metadata"
    backup = metadata.read_bytes()
    for run in range(5):
        if run == 3:
            metadata.write_bytes(backup)
        with Client(own_broker.start().address) as client:
            assert client.values("whole") == [b"fine"] + [b"more"] * run
            client.append("whole", batch(b"more"))
        assert own_broker.stop() == 0


def test_producer_ids_are_not_given_twice_under_an_old_backup_of_the_metadata(own_broker, folder):
    assert own_broker.stop() == 0
    metadata = own_broker.data_dir / "metadata"
    backup = metadata.read_bytes()
    ids = set()
    for _ in range(2):
        metadata.write_bytes(backup)
        with Client(own_broker.start().address) as client:
            ids.add(client.new_producer_id().producer_id)
        assert own_broker.stop() == 0
    assert len(ids) == 2
