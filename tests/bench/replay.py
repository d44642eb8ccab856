"""One broker under the replay load."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from .row import FORMS, Line, Row, Sample, Side, in_forms
from .systems import System, memory_mb

RUN_MS = 2000
LATENCY_RUN_MS = 3000
RUN_BYTES = 3e9
# Kafka first touches a partition's index after 4 KiB, at a cost that would dominate a short run.
LEAD_IN_BYTES = 7 * 1024


@dataclass(frozen=True)
class Shape:
    connections: int
    in_flight: int
    size: int
    records: int = 1
    batches: int = 1
    partitions: int = 6


SINGLE = Shape(1, 1, 100)
TINY = Shape(4, 5, 100)
MANY = Shape(200, 1, 1024, partitions=100)
BATCHED = Shape(4, 5, 100, records=150)
WIDE = Shape(4, 5, 1024, batches=100, partitions=1000)
BULK = Shape(4, 5, 1024, records=256, batches=4)


def with_rates(sample: Sample, size: int) -> Sample:
    rate = sample["records"] / sample["seconds"]
    return sample | {"rate": rate, "mb_rate": rate * size / 1e6}


def replay(system: System, shape: Shape, duration_ms: float, max_bytes: float) -> Sample:
    limits = {"duration_ms": round(duration_ms), "max_records": round(max_bytes / shape.size)}
    sample = system.write(lambda: system.load("produce", **asdict(shape), **limits))
    return with_rates(sample, shape.size)


def fill(system: System, shape: Shape, total_bytes: float) -> None:
    replay(system, shape, 300_000, total_bytes)


@contextmanager
def filled_topic(system: System, shape: Shape, total_bytes: float) -> Iterator[None]:
    with system.new_topic(shape.partitions, synced=system.name == "millrace"):
        fill(system, shape, total_bytes)
        os.sync()
        yield


def warming_pass(system: System) -> list[float]:
    with system.new_topic(MANY.partitions, synced=False):
        shapes = [replace(s, partitions=MANY.partitions) for s in (TINY, MANY, BATCHED, WIDE)]
        rates = [replay(system, shape, 1000, 1e9)["rate"] for shape in (*shapes, BULK)]
        system.load("fetch")
        system.load("latency", partitions=1, rate=10_000, in_flight=1000)
    return rates


def warm(system: System, one_pass: Callable[[System], list[float]], max_seconds: float) -> None:
    """Repeats every kind of load until two passes in a row gain less than 3% on the best."""
    deadline = time.monotonic() + max_seconds
    best, flat = 0.0, 0
    while flat < 2 and time.monotonic() < deadline:
        speed = statistics.geometric_mean(one_pass(system))
        flat = flat + 1 if speed < best * 1.03 else 0
        best = max(best, speed)
        print(f"warming {system.name}: {speed:,.0f} rec/s", flush=True)


def with_peak(system: System, sample: Sample) -> Sample:
    helpers = {f"{name}_mb": memory_mb(server, "VmHWM") for name, server in system.helpers.items()}
    return sample | helpers | {"peak_mb": system.memory_mb("VmHWM")}


def produce_row(
    name: str, label: str, shape: Shape, target: float, unit: str = "rec/s", form: str = "synced"
) -> Row:
    def measure(system: System, side: Side, scale: float) -> Sample:
        with system.new_topic(shape.partitions, side.synced):
            fill(system, shape, shape.partitions * LEAD_IN_BYTES)
            max_bytes = RUN_BYTES * scale / system.replicas**2  # Each leads, and all copy.
            return with_peak(system, replay(system, shape, RUN_MS * scale, max_bytes))

    targets = dict.fromkeys(FORMS) | {form: target}
    lines = in_forms(label, "rate" if unit == "rec/s" else "mb_rate", unit, targets)
    # With many partitions the lead-in is long enough to be the discarded run.
    return Row(name, lines, measure, discards_first=shape.partitions < 100)


def fetch(system: System, _side: Side, _scale: float) -> Sample:
    sample = system.read(lambda _: system.load("fetch"))
    return with_peak(system, sample | {"fetch_rate": sample["bytes"] / sample["seconds"] / 1e6})


def latency_row(name: str, rate: int, lines: list[Line]) -> Row:
    def measure(system: System, side: Side, scale: float) -> Sample:
        load = {"rate": rate, "size": 1024, "duration_ms": round(LATENCY_RUN_MS * scale)}
        with system.new_topic(1, side.synced):
            sample = system.write(lambda: system.load("latency", in_flight=1000, **load))
            return with_peak(system, sample)

    return Row(name, lines, measure)


PACED = dict.fromkeys(FORMS) | {"synced": 1}
ROWS = [
    produce_row("single", "One at a time", SINGLE, 1.5),
    produce_row("tiny", "Tiny requests", TINY, 5),
    produce_row("many", "Many producers", MANY, 10),
    produce_row("batched", "16 KiB batches", BATCHED, 5),
    produce_row("wide", "1,000 partitions", WIDE, 30),
    produce_row("bulk", "1 MiB requests", BULK, 2, "MB/s"),
    Row(
        "fetch",
        [Line("Fetch 3 GB from the page cache", "fetch_rate", "MB/s", target=0.9)],
        fetch,
        prepare=lambda system, scale: filled_topic(system, BULK, RUN_BYTES * scale),
    ),
    latency_row(
        "latency",
        1000,
        in_forms("Latency at 1,000/s, p50", "p50_ms", "ms", PACED)
        + in_forms("Latency at 1,000/s, p99", "p99_ms", "ms", PACED),
    ),
    # Synced, Kafka cannot take 10,000 a second, so its latency would only grow with the run.
    latency_row(
        "latency-busy",
        10_000,
        in_forms("Latency at 10,000/s, p99", "p99_ms", "ms", {"unsynced": None, "defaults": 2}),
    ),
]
