"""A power cut at each call that makes, renames, removes or syncs a file.

The broker is standalone, so that no other replica can hide what it loses.
"""

import contextlib
import itertools
import signal

import pytest
from batches import batch
from disks import Ext4, Mounts, needs_root
from harness import wait_for
from kafka_client import MIB, Client

# They roll the segment twice, and go through the journal and past it.
VALUES = [b"small", bytes(600_000), b"between", bytes(700_000), bytes(800_000), b"last"]


@needs_root
@pytest.mark.parametrize("calls", ["/^mkdir", "/^rename", "/^unlink", "fsync", "fdatasync,syncfs"])
def test_power_cut_at_each_step_from_start_to_clean_stop(own_broker, tmp_path, cleanup, calls):
    def live(topic):
        """One life, after a clean stop. Returns the values acknowledged before it ended."""
        acked = []
        own_broker.launch()
        wait_for(lambda: own_broker.is_ready() or not own_broker.running, "the start")
        with contextlib.suppress(ConnectionError), Client(own_broker.address) as client:
            client.create(topic, configs={"segment.bytes": MIB})
            for value in VALUES:
                client.append(topic, batch(value))
                acked.append(value)
        own_broker.stop()
        return acked

    mounts = cleanup.enter_context(Mounts(tmp_path / "mounts"))
    disk = Ext4(mounts, 128)
    mounts.house(own_broker, disk.path)
    own_broker.settings["journal.bytes"] = 4 * MIB
    for nth in itertools.count(1):
        # With -D the broker stays our child. strace counts each thread's calls apart.
        trap = ("-e", f"trace={calls}", "-e", f"inject={calls}:signal=KILL:when={nth}")
        own_broker.wrapper = [*mounts.enter, "strace", "-D", "-f", "-o", "/dev/null", *trap]
        acked = live(f"t{nth}")
        status = own_broker.wait()
        assert status in (0, -signal.SIGKILL), own_broker.log()
        disk.cut_power()
        own_broker.wrapper = mounts.enter
        with Client(own_broker.start().address) as client:
            if acked:
                assert client.values(f"t{nth}") in (acked, VALUES[: len(acked) + 1])
            client.delete(f"t{nth}")
        assert own_broker.stop() == 0
        if status == 0:
            break
    assert nth > 1, "no such call was made"
