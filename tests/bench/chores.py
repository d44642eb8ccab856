"""Size, waiting and chores. Every run has a new broker with default settings."""

import time

from .replay import BULK, fill
from .row import Line, Row, Sample, Side
from .systems import System

SETTLE_SECONDS = 3
IDLE_SECONDS = 3


def idle(system: System) -> Sample:
    time.sleep(SETTLE_SECONDS)
    with system.using() as used:
        time.sleep(IDLE_SECONDS)
    return {
        "idle_percent": used.cpu_seconds / used.seconds * 100,
        "idle_mb": system.memory_mb(),
        "descriptors": system.descriptors(),
    }


def crash_and_restart(system: System, **options: object) -> Sample:
    before = system.end()
    system.server.kill()
    seconds = system.launch_until_written(**options) + system.until_all_answer()
    if (after := system.end()) <= before:
        raise RuntimeError(f"{before} records before the crash, but {after} after it")
    return {"restart_seconds": seconds}


def launch(system: System, _side: Side, _scale: float) -> Sample:
    return {"launch_ms": system.launch_until_written(create="true") * 1000} | idle(system)


def partitions(system: System, side: Side, scale: float) -> Sample:
    system.start()
    seconds = system.create_topic(round(10_000 * scale), side.synced, last_only="true")
    seconds += system.until_all_answer()
    return {"create_seconds": seconds} | idle(system) | crash_and_restart(system, last_only="true")


def restart(system: System, side: Side, scale: float) -> Sample:
    system.start()
    system.create_topic(BULK.partitions, side.synced)
    fill(system, BULK, 5e9 * scale)
    return crash_and_restart(system)


def row(measure, *lines: Line) -> Row:
    return Row(measure.__name__, list(lines), measure, discards_first=False, launches=True)


ROWS = [
    row(
        launch,
        Line("Launch, to the first acknowledged write", "launch_ms", "ms", target=20),
        Line("Resident memory, idle", "idle_mb", "MB", target=20),
        Line("Idle CPU", "idle_percent", "% of a core", target=10),
    ),
    row(
        partitions,
        Line("10,000 empty partitions: create", "create_seconds", "s", target=5),
        Line("10,000 empty partitions: resident memory", "idle_mb", "MB", target=10),
        Line("10,000 empty partitions: idle CPU", "idle_percent", "% of a core", target=10),
        Line("10,000 empty partitions: descriptors", "descriptors", ""),
        Line("10,000 empty partitions: serving after `kill -9`", "restart_seconds", "s", target=10),
    ),
    row(restart, Line("5 GB: serving after `kill -9`", "restart_seconds", "s", target=10)),
]
PEAKS = [Line("Resident memory, peak under the replay load", "peak_mb", "MB", target=10)]
