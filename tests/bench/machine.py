"""The hardware, the disk's speed and the versions that the figures come from."""

import mmap
import os
import platform
import random
import re
import time
from pathlib import Path

from harness import kafka_jars, run
from harness.java import java

CHUNK = 8 << 20


def durable_write_seconds(path: Path, size: int, count: int) -> float:
    """The time for one direct, synced write into a file that is already that long."""
    with mmap.mmap(-1, size) as block:  # Aligned, as O_DIRECT needs.
        block.write(random.randbytes(size))
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT | os.O_DSYNC, 0o600)
        try:
            for _ in range(2):
                start = time.monotonic()
                for index in range(count):
                    os.pwrite(fd, block, index * size)
            return (time.monotonic() - start) / count
        finally:
            os.close(fd)
            path.unlink()


def describe(work: Path, with_kafka: bool) -> dict[str, object]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = {
        "cores": len(os.sched_getaffinity(0)),
        "cpu": model[1] if model else platform.machine(),
        "memory_gib": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30,
        "linux": re.match(r"\d+\.\d+", platform.release())[0],
        "file_system": run("findmnt", "-no", "FSTYPE", "-T", work, text=True).stdout.split()[-1],
        "disk_mb_rate": CHUNK / durable_write_seconds(work / "probe", CHUNK, 64) / 1e6,
        "disk_sync_ms": durable_write_seconds(work / "probe", 4096, 500) * 1000,
    }
    if with_kafka:
        version = next(kafka_jars().glob("kafka_*.jar")).stem.split("-")[-1]
        jdk = re.search(r"\d+", run(java(), "--version", text=True).stdout)[0]
        machine["kafka"] = f"Apache Kafka {version} on JDK {jdk}"
    return machine
