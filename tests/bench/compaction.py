"""Compacting one partition. It is filled first, and its policy is then changed to compact."""

import os
import shlex
import time
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ConfigResource
from harness import run, wait_for

from .clients import kcat
from .row import Line, Row, Sample, Side
from .systems import System

SETTLE_SECONDS = 1


def shell(pipeline: str) -> bytes:
    return run("bash", "-o", "pipefail", "-c", pipeline, timeout=900).stdout


def configure(system: System, settings: dict[str, object]) -> None:
    resource = ConfigResource("topic", system.topic, {k: str(v) for k, v in settings.items()})
    admin = system.admin()
    admin.alter_configs([resource])[resource].result()


def write(system: System, records: int, key: str, value_bytes: int) -> None:
    """The key is an expression in awk, of the record's number n."""
    line = f'printf "key-%08d:%0{value_bytes}d\\n", {key}, n'
    lines = ["awk", f"BEGIN {{ for (n = 0; n < {records}; n++) {line} }}"]
    shell(f"{shlex.join(lines)} | {shlex.join(kcat(system, '-P', '-K', ':'))}")


def end_segment(system: System) -> int:
    """Returns the offset of the last record that compaction will remove."""
    last = system.end()
    write(system, 2, "-1", 1)
    configure(system, {"segment.ms": 1})
    time.sleep(SETTLE_SECONDS)
    write(system, 1, "-2", 1)
    configure(system, {})
    return last


def compact(system: System) -> Sample:
    records, size = system.end(), system.stored_bytes()
    last = end_segment(system)
    os.sync()
    time.sleep(SETTLE_SECONDS)
    settings = {"bootstrap.servers": system.server.address, "group.id": "unused"}
    settings |= {"enable.auto.commit": False, "fetch.wait.max.ms": 5}
    with closing(Consumer(settings)) as consumer:

        def is_done() -> bool:
            consumer.assign([TopicPartition(system.topic, 0, last)])
            return consumer.poll(60).offset() > last

        is_done()
        with system.using() as used:
            configure(system, {"cleanup.policy": "compact"})
            wait_for(is_done, f"{system.name} to compact", 600)
    return {
        "mb_rate": size / used.seconds / 1e6,
        "cpu_us": used.cpu_seconds / records * 1e6,
        "peak_mb": system.memory_mb("VmHWM"),
    }


def check_left(system: System, keys: int) -> None:
    read = shlex.join(kcat(system, "-C", "-e", "-o", "beginning", "-f", "%k\\n"))
    if (left := int(shell(f"{read} | grep -c key-0"))) != keys:
        raise RuntimeError(f"{keys} keys were written, but {left} records are left")


def rate(system: System, _side: Side, scale: float) -> Sample:
    keys = round(1e6 * scale)
    with system.new_topic(1, synced=system.name == "millrace"):
        # Every key once, and then at random.
        write(system, 9 * keys, f"n < {keys} ? n : int(rand() * {keys})", 90)
        sample = compact(system)
        check_left(system, keys)
    return sample


def memory(system: System, side: Side, scale: float) -> Sample:
    keys = round(10e6 * scale)
    system.start()
    system.create_topic(1, side.synced)
    write(system, keys + keys // 10, f"n % {keys}", 16)
    sample = compact(system)
    check_left(system, keys)
    return sample


ROWS = [
    Row("compact", [Line("Compact 1 GB: 9M records, 1M keys", "mb_rate", "MB/s", target=2)], rate),
    Row(
        "compact-keys",
        [Line("Compact 10M keys: resident memory, peak", "peak_mb", "MB", limit=128)],
        memory,
        discards_first=False,
        launches=True,
    ),
]
